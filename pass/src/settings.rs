//! The core's `-docc-` flags.

use crate::records::Recorder;
use docc_llvm::{Function, Host};
use docc_plugin::{Context, NO_TARGET, OptionKind, Options};
use regex_lite::Regex;
use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Each flag's name, the placeholder of its value if it has one, and its help.
const FLAGS: &[(&str, &str, &str)] = &[
    ("tune", "TARGET", "The target to schedule loops for."),
    ("plugins", "LIBRARY,...", "Load these plugins."),
    ("spec-constant", "ID=VALUE", "Set a specialisation constant of the plugins' SDFGs."),
    ("func-blacklist", "REGEX", "Skip the functions whose mangled names match."),
    ("noop", "", "Skip every function."),
    ("no-inline-functions", "", "Look at the calls in loops as calls."),
    ("records", "DIR", "Write what became of each loop there, for docc-tool report."),
    ("dump-sdfg", "", "Write each region after each stage."),
    ("save-temps", "", "Write those, and the LLVM IR that docc leaves."),
    ("work-dir", "DIR", "Where to write them."),
    ("roundtrip", "", "For testing: lower every loop unscheduled, through JSON."),
    ("strict", "", "Fail the build on an internal error."),
    ("runtime-dir", "DIR", "Where programs look for the runtime last."),
    ("inject-panic", "REGEX", "For testing: cause an internal error in the matching functions."),
    ("help", "", "List these flags."),
];

pub struct Settings {
    pub target: String,
    pub noop: bool,
    /// Lower every loop unscheduled, through JSON.
    pub roundtrip: bool,
    pub strict: bool,
    blacklist: Vec<Regex>,
    /// Functions in which to panic, to test the recovery.
    pub faulty: Vec<Regex>,
    pub recorder: Option<Recorder>,
    pub inlines: bool,
    pub saves_ir: bool,
    pub dump_dir: Option<PathBuf>,
    pub runtime_dir: String,
    /// By id. What a value means depends on the constant's type.
    pub spec_constants: BTreeMap<u32, String>,
}

pub fn declare(context: &mut Context) {
    for &(name, placeholder, help) in FLAGS {
        let kind = if placeholder.is_empty() {
            OptionKind::Switch
        } else {
            OptionKind::Text(placeholder.into())
        };
        context.options.declare(name, kind, help).expect("no built-in plugin has this flag");
    }
}

impl Settings {
    /// Call it once every plugin has registered.
    pub fn read(host: &Host, context: &mut Context, flags: &[Vec<u8>]) -> Result<Settings, String> {
        let targets = context.schedulers.targets.iter().map(|(name, _)| name.clone());
        context.options.restrict("tune", [NO_TARGET.into()].into_iter().chain(targets).collect());
        let options = context.options.parse(flags).map_err(|error| error.to_string())?;
        if options.is_set("help") {
            for (usage, help) in context.options.list() {
                _ = writeln!(std::io::stdout(), "  {usage}\n      {help}");
            }
        }
        let default =
            context.schedulers.default_target.clone().filter(|_| host.optimises_for_speed());
        let asked = options.value("tune").map(|name| name.to_string_lossy().into_owned());
        let target = asked.or(default).unwrap_or(NO_TARGET.into());
        context.options.publish(&target, &options);
        let work_dir = || options.value("work-dir").map_or("docc-work".into(), PathBuf::from);
        let runtime_dir = options
            .value("runtime-dir")
            .map(PathBuf::from)
            .or_else(own_directory)
            .unwrap_or_default();
        // A program may run from anywhere.
        let runtime_dir = std::path::absolute(&runtime_dir).unwrap_or(runtime_dir);
        Ok(Settings {
            target,
            noop: options.is_set("noop"),
            roundtrip: options.is_set("roundtrip"),
            strict: options.is_set("strict"),
            blacklist: patterns(&options, "func-blacklist")?,
            faulty: patterns(&options, "inject-panic")?,
            recorder: options.value("records").map(|folder| Recorder::new(folder.into())),
            inlines: !options.is_set("no-inline-functions"),
            saves_ir: options.is_set("save-temps"),
            dump_dir: (options.is_set("dump-sdfg") || options.is_set("save-temps")).then(work_dir),
            runtime_dir: runtime_dir.to_string_lossy().into_owned(),
            spec_constants: spec_constants(&options)?,
        })
    }

    pub fn optimises_loops(&self) -> bool {
        !self.noop && (self.target != NO_TARGET || self.roundtrip)
    }

    /// Whether it has a body that docc may change.
    pub fn admits(&self, function: Function) -> bool {
        let name = function.name();
        !function.value().is_declaration()
            && !name.starts_with("__docc_")
            && !self.blacklist.iter().any(|pattern| pattern.is_match(&name))
            && !function.has_attribute(crate::generate::DONE)
    }
}

fn spec_constants(options: &Options) -> Result<BTreeMap<u32, String>, String> {
    let read = |text: &std::ffi::OsString| {
        let text = text.to_string_lossy();
        let pair =
            text.split_once('=').and_then(|(id, value)| Some((id.parse().ok()?, value.into())));
        pair.ok_or(format!(
            "`-docc-spec-constant` does not take `{text}`; write -docc-spec-constant=ID=VALUE"
        ))
    };
    options.values("spec-constant").iter().map(read).collect()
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
