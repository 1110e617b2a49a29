//! The core's `-docc-` flags.

use docc_llvm::Host;
use docc_plugin::{Context, OptionKind, Options};
use regex_lite::Regex;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const NO_TARGET: &str = "none";

pub struct Settings {
    pub target: String,
    /// Lower every loop unscheduled, through JSON.
    pub roundtrip: bool,
    pub strict: bool,
    pub blacklist: Vec<Regex>,
    /// Functions in which to panic, to test the recovery.
    pub faulty: Vec<Regex>,
    pub dump_dir: Option<PathBuf>,
    pub runtime_dir: String,
}

pub fn declare(context: &mut Context) {
    let targets =
        [NO_TARGET.to_owned()].into_iter().chain(context.schedulers.targets.keys().cloned());
    let flags = [
        ("tune", OptionKind::Choice(targets.collect())),
        ("func-blacklist", OptionKind::Text("REGEX")),
        ("noop", OptionKind::Switch),
        ("dump-sdfg", OptionKind::Switch),
        ("work-dir", OptionKind::Text("DIR")),
        ("roundtrip", OptionKind::Switch),
        ("strict", OptionKind::Switch),
        ("runtime-dir", OptionKind::Text("DIR")),
        ("inject-panic", OptionKind::Text("REGEX")),
    ];
    flags.into_iter().for_each(|(name, kind)| context.options.declare(name, kind));
}

impl Settings {
    /// `None` if there is nothing to do.
    pub fn read(host: &Host, context: &Context) -> Result<Option<Settings>, String> {
        let options = context.options.parse(&host.flags()).map_err(|error| error.to_string())?;
        let default =
            context.schedulers.default_target.clone().filter(|_| host.optimises_for_speed());
        let asked = options.value("tune").map(|name| name.to_string_lossy().into_owned());
        let work_dir = || options.value("work-dir").map_or("docc-work".into(), PathBuf::from);
        let runtime_dir = options
            .value("runtime-dir")
            .map(PathBuf::from)
            .or_else(own_directory)
            .unwrap_or_default();
        // A program may run from anywhere.
        let runtime_dir = std::path::absolute(&runtime_dir).unwrap_or(runtime_dir);
        let settings = Settings {
            target: asked.or(default).unwrap_or(NO_TARGET.into()),
            roundtrip: options.is_set("roundtrip"),
            strict: options.is_set("strict"),
            blacklist: patterns(&options, "func-blacklist")?,
            faulty: patterns(&options, "inject-panic")?,
            dump_dir: options.is_set("dump-sdfg").then(work_dir),
            runtime_dir: runtime_dir.to_string_lossy().into_owned(),
        };
        let is_idle = options.is_set("noop") || settings.target == NO_TARGET && !settings.roundtrip;
        Ok((!is_idle).then_some(settings))
    }
}

fn patterns(options: &Options, name: &str) -> Result<Vec<Regex>, String> {
    let compile = |text: &std::ffi::OsString| {
        let text = text.to_string_lossy();
        Regex::new(&text)
            .map_err(|error| format!("`-docc-{name}={text}` is no regular expression: {error}"))
    };
    options.values(name).iter().map(compile).collect()
}

/// The directory that this library was loaded from.
fn own_directory() -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain data, and `dladdr` fills it with a string that the loader keeps.
    let file = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(own_directory as *const libc::c_void, &mut found) != 0;
        (is_found && !found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))?
    };
    Some(Path::new(OsStr::from_bytes(file.to_bytes())).canonicalize().ok()?.parent()?.to_owned())
}
