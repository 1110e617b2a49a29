//! `-docc-dump-sdfg`: each region after each stage, as text and as JSON.

use crate::session::Session;
use docc_llvm::Host;
use docc_plugin::Context;
use docc_sdfg::Sdfg;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

/// Leaves room for the stage within a file name's 255 bytes.
const MAX_NAME: usize = 120;

pub struct Dumper<'a> {
    host: &'a Host,
    context: &'a Context,
    /// The path of the files, up to the stage.
    prefix: Option<PathBuf>,
}

impl<'a> Dumper<'a> {
    pub fn new(host: &'a Host, session: &'a Session, region: &str) -> Dumper<'a> {
        let prefix = session.settings.dump_dir.as_ref().map(|directory| {
            let source = host.module().source_name();
            let file = Path::new(&source).file_name().unwrap_or_default().to_string_lossy();
            let plain =
                |c: char| if c.is_ascii_alphanumeric() || c == '.' || c == '-' { c } else { '_' };
            let name: String =
                format!("{file}.{region}").chars().map(plain).take(MAX_NAME).collect();
            // Sources in different directories, and names that were cut, must not collide.
            let mut hasher = DefaultHasher::new();
            (&source, region).hash(&mut hasher);
            directory.join(format!("{name}.{:06x}", hasher.finish() >> 40))
        });
        Dumper { host, context: &session.context, prefix }
    }

    pub fn dump(&self, position: usize, stage: &str, sdfg: &Sdfg) {
        let Some(prefix) = &self.prefix else { return };
        let json = match self.context.write_sdfg(sdfg) {
            Ok(json) => json,
            Err(problem) => {
                return self.host.error(&format!("docc: cannot dump `{}`: {problem}", sdfg.name));
            }
        };
        let path =
            |extension| prefix.with_added_extension(format!("{position}-{stage}.{extension}"));
        self.write([(path("txt"), sdfg.to_string()), (path("json"), json)]);
    }

    pub fn dump_module(&self) {
        if let Some(prefix) = &self.prefix {
            self.write([(prefix.with_added_extension("ll"), self.host.module().text())]);
        }
    }

    /// Stops at the first failure.
    fn write(&self, files: impl IntoIterator<Item = (PathBuf, String)>) {
        for (path, text) in files {
            let made = std::fs::create_dir_all(path.parent().unwrap_or(Path::new(".")));
            if let Err(error) = made.and_then(|()| std::fs::write(&path, text)) {
                return self.host.error(&format!("docc: cannot write {}: {error}", path.display()));
            }
        }
    }
}
