//! What lasts for the whole run of clang: the plugins, their registries and the flags.

use crate::settings::{self, Settings};
use docc_llvm::Host;
use docc_plugin::{Context, Failure, Library, Offloader, Outcome};
use std::cell::OnceCell;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;

pub struct Session {
    pub context: Context,
    pub settings: Settings,
    pub libraries: Vec<Library>,
}

impl Session {
    /// `None` if it cannot start, which is reported the first time.
    pub fn get(host: &Host) -> Option<&'static Session> {
        thread_local! {
            static SESSION: OnceCell<Option<&'static Session>> = const { OnceCell::new() };
        }
        let start = || match crate::failure::catch(|| Session::start(host)) {
            Ok(session) => Some(&*Box::leak(Box::new(session))),
            Err(failure) => {
                host.error(&format!("docc: {failure}"));
                None
            }
        };
        SESSION.with(|session| *session.get_or_init(start))
    }

    /// That of the chosen target, if it has a device.
    pub fn offloader(&self) -> Option<&dyn Offloader> {
        let target = self.context.schedulers.targets.get(&self.settings.target)?;
        target.offloader.as_deref().filter(|_| !self.settings.roundtrip)
    }

    fn start(host: &Host) -> Outcome<Session> {
        let (flags, mut context) = (host.flags(), Context::with(docc_builtins::PLUGINS));
        settings::declare(&mut context);
        // The other flags cannot be parsed until the plugins have declared theirs.
        let lists = flags.iter().filter_map(|flag| flag.strip_prefix(b"plugins="));
        let lists: Vec<OsString> = lists.map(|list| OsString::from_vec(list.into())).collect();
        let libraries = docc_plugin::load_libraries(&mut context, &lists)?;
        for library in &libraries {
            let (name, Library { version, description, .. }) = (library.name(), library);
            _ = writeln!(std::io::stderr(), "docc: loaded plugin {name} {version}: {description}");
        }
        let settings = Settings::read(host, &mut context, &flags).map_err(Failure::Fatal)?;
        for offloader in context.schedulers.targets.iter().flat_map(|(_, one)| &one.offloader) {
            offloader.check(context.options.given()).map_err(Failure::Fatal)?;
        }
        Ok(Session { context, settings, libraries })
    }
}
