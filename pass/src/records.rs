//! `-docc-records=DIR`: each unit's remarks and regions, for `docc-tool report`.

use crate::remarks::Verdict;
use docc_codegen::Description;
use docc_llvm::{DebugLocation, Function, Host};
use docc_sdfg::record::{EXTENSION, Position, Record, Region, Remark, checksum};
use docc_sdfg::{Sdfg, json, visit};
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Nobody would read a larger drawing.
const MAX_OPERATIONS: usize = 3_000;
const MAX_NAME: usize = 100;

pub struct Recorder {
    folder: PathBuf,
    record: RefCell<Record>,
}

impl Recorder {
    pub fn new(folder: PathBuf) -> Recorder {
        Recorder { folder, record: RefCell::default() }
    }

    /// `None` for a source that is no file, such as standard input.
    fn position(&self, at: Option<DebugLocation>) -> Option<Position> {
        let at = at?.position();
        let file = Path::new(&at.directory)
            .join(&at.file)
            .canonicalize()
            .ok()
            .filter(|it| it.is_file())?;
        let (path, sources) = (file.to_str()?.to_owned(), &mut self.record.borrow_mut().sources);
        if !sources.contains_key(&path) {
            sources.insert(path.clone(), checksum(&fs::read(&file).ok()?));
        }
        Some(Position { path, line: at.line, column: at.column })
    }

    pub fn add_remark(&self, function: Function, at: Option<DebugLocation>, verdict: &Verdict) {
        let Some(at) = self.position(at) else { return };
        self.record.borrow_mut().remarks.push(Remark {
            at,
            function: docc_lift::demangle(&function.name()),
            is_optimised: verdict.is_optimised,
            name: verdict.name.clone(),
            sentence: verdict.sentence.clone(),
        });
    }

    pub fn add_region(
        &self,
        at: Option<DebugLocation>,
        description: &Description,
        graphs: [&Sdfg; 2],
    ) {
        let Some(at) = self.position(at) else { return };
        let is_small =
            graphs.iter().all(|sdfg| visit::operations(&sdfg.body).len() <= MAX_OPERATIONS);
        self.record.borrow_mut().regions.push(Region {
            at,
            location: description.location.clone(),
            summary: description.summary.clone(),
            graphs: is_small.then(|| graphs.map(json::write)),
        });
    }

    /// The file is named after its contents, so compilations that differ never share one.
    pub fn finish_unit(&self, host: &Host) {
        let record = self.record.take();
        if record.remarks.is_empty() {
            return;
        }
        let (source, text) = (host.module().source_name(), record.write());
        let name = Path::new(&source).file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii).take(MAX_NAME).collect();
        let path = self.folder.join(format!("{name}.{}.{EXTENSION}", checksum(text.as_bytes())));
        if let Err(error) = write_whole(&path, &text) {
            host.error(&format!("docc: cannot write {}: {error}", path.display()));
        }
    }
}

fn write_whole(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = path.with_extension(format!("{}.tmp", std::process::id()));
    fs::write(&draft, text).and_then(|()| fs::rename(&draft, path))
}
