//! `-docc-records=DIR`: each unit's remarks and regions, for `docc-tool report`.

use crate::remarks::Verdict;
use docc_codegen::Description;
use docc_llvm::{DebugLocation, Function, Host};
use docc_sdfg::record::{EXTENSION, Position, Record, Region, Remark, checksum};
use docc_sdfg::{Sdfg, json, visit};
use std::cell::RefCell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Nobody would read a larger drawing.
const MAX_OPERATIONS: usize = 3_000;
const MAX_NAME: usize = 100;

pub struct Recorder {
    folder: PathBuf,
    record: RefCell<Record>,
    /// Why some loop is not in it.
    omission: RefCell<Option<String>>,
}

impl Recorder {
    pub fn new(folder: PathBuf) -> Recorder {
        Recorder { folder, record: RefCell::default(), omission: RefCell::default() }
    }

    fn position(&self, function: Function, at: Option<DebugLocation>) -> Option<Position> {
        let position = self.find_position(function, at);
        position.map_err(|why| _ = self.omission.borrow_mut().get_or_insert(why)).ok()
    }

    fn find_position(
        &self,
        function: Function,
        at: Option<DebugLocation>,
    ) -> Result<Position, String> {
        let at = at.ok_or("clang kept no lines for them; use docc-cc, or add -g1")?.position();
        let unreadable = || format!("it cannot read {}", at.file);
        let spelled = Path::new(&at.directory).join(&at.file);
        let file =
            locate(&spelled, Path::new(&function.module().source_name())).ok_or_else(unreadable)?;
        let path = file.to_str().ok_or_else(unreadable)?.to_owned();
        let sources = &mut self.record.borrow_mut().sources;
        if !sources.contains_key(&path) {
            sources.insert(path.clone(), checksum(&fs::read(&file).map_err(|_| unreadable())?));
        }
        Ok(Position { path, line: at.line, column: at.column })
    }

    pub fn add_remark(&self, function: Function, at: Option<DebugLocation>, verdict: &Verdict) {
        let Some(at) = self.position(function, at) else { return };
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
        function: Function,
        at: Option<DebugLocation>,
        description: &Description,
        graphs: [&Sdfg; 2],
    ) {
        let Some(at) = self.position(function, at) else { return };
        let is_small =
            graphs.iter().all(|sdfg| visit::operations(&sdfg.body).len() <= MAX_OPERATIONS);
        self.record.borrow_mut().regions.push(Region {
            at,
            function: description.function.clone(),
            location: description.location.clone(),
            summary: description.summary.clone(),
            graphs: is_small.then(|| graphs.map(json::write)),
        });
    }

    /// The file is named after its contents, so compilations that differ never share one.
    pub fn finish_unit(&self, host: &Host) {
        let (record, source) = (self.record.take(), host.module().source_name());
        if let Some(why) = self.omission.take() {
            // Not through clang's diagnostics, where -Werror would fail the build.
            _ = writeln!(
                io::stderr(),
                "{source}: warning: docc's record leaves out some loops: {why}"
            );
        }
        if record.remarks.is_empty() {
            return;
        }
        let text = record.write();
        let name = Path::new(&source).file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii).take(MAX_NAME).collect();
        let path = self.folder.join(format!("{name}.{}.{EXTENSION}", checksum(text.as_bytes())));
        if let Err(error) = write_whole(&path, &text) {
            host.error(&format!("docc: cannot write {}: {error}", path.display()));
        }
    }
}

/// `-ffile-prefix-map` may have replaced the start of a path. Its longest end that names a file from
/// some folder above the unit's source is then taken.
fn locate(spelled: &Path, source: &Path) -> Option<PathBuf> {
    let existing = |path: &Path| path.canonicalize().ok().filter(|it| it.is_file());
    existing(spelled).or_else(|| {
        let (source, parts) = (existing(source)?, spelled.iter().collect::<Vec<_>>());
        let mut ends = (1..parts.len()).map(|first| parts[first..].iter().collect::<PathBuf>());
        ends.find_map(|end| {
            source.ancestors().skip(1).find_map(|above| existing(&above.join(&end)))
        })
    })
}

fn write_whole(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = path.with_extension(format!("{}.tmp", std::process::id()));
    fs::write(&draft, text).and_then(|()| fs::rename(&draft, path))
}
