//! The commands that read SDFGs and modules.

use crate::files;
use crate::terminal::{Outcome, complain, note, print};
use docc_plugin::{Context, load_libraries};
use docc_sdfg::Module;
use docc_sdfg::json::ReadError;
use docc_sdfg::limits::MAX_JSON_BYTES;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Inputs {
    /// The JSON of an SDFG or a module; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The plugins that define the files' library nodes, as for -docc-plugins
    #[arg(long, value_name = "A.so,B.so")]
    plugins: Vec<OsString>,
}

impl Inputs {
    fn context(&self) -> Outcome<Context> {
        let mut context = Context::with(docc_builtins::PLUGINS);
        load_libraries(&mut context, &self.plugins).map_err(complain)?;
        Ok(context)
    }

    /// Goes on past a bad file, so that one run reports them all.
    fn for_each(
        &self,
        context: &Context,
        mut visit: impl FnMut(&str, Module) -> Outcome,
    ) -> Outcome {
        if self.files.iter().filter(|path| files::is_standard(path)).count() > 1 {
            return Err(complain("standard input can be read only once"));
        }
        let mut outcome = Ok(());
        for path in &self.files {
            let (name, text) = (files::name(path), files::read(path));
            match text.map_err(|error| error.to_string()).and_then(|t| context.read_module(&t)) {
                Ok(module) => visit(&name, module)?,
                Err(problem) => outcome = Err(complain(format!("{name}: {problem}"))),
            }
        }
        outcome
    }
}

pub fn show(inputs: &Inputs) -> Outcome {
    inputs.for_each(&inputs.context()?, |name, module| {
        let text = match module.functions.as_slice() {
            [only] if module == only.clone().into() => only.to_string(),
            _ => module.to_string(),
        };
        match inputs.files.len() {
            1 => print(&text),
            _ => print(&format!("# {name}\n{text}\n")),
        }
    })
}

pub fn verify(inputs: &Inputs) -> Outcome {
    inputs.for_each(&inputs.context()?, |name, _| print(&format!("{name}: valid\n")))
}

pub fn combine(inputs: &Inputs, output: &Path) -> Outcome {
    let (context, mut modules, mut renames) = (inputs.context()?, Vec::new(), Vec::new());
    inputs.for_each(&context, |_, module| {
        modules.push(module);
        Ok(())
    })?;
    let mut listener = |input: usize, old: &str, new: &str| {
        renames.push((files::name(&inputs.files[input]), old.to_owned(), new.to_owned()));
    };
    let combined = docc_sdfg::combine(&modules, &mut listener).map_err(complain)?;
    let text = context.write_module(&combined).map_err(complain)? + "\n";
    if text.len() > MAX_JSON_BYTES {
        return Err(complain(format!("the combined module: {}", ReadError::TooLarge)));
    }
    if files::is_standard(output) {
        print(&text)?;
    } else {
        let failed = |error| complain(format!("{}: cannot write it: {error}", files::name(output)));
        files::replace(output, &text).map_err(failed)?;
    }
    let kept: BTreeSet<&String> = combined.defined().collect();
    for (file, old, new) in &renames {
        let fate = if kept.contains(new) { "" } else { ", then merged with an earlier one" };
        note(format!("{file}: `{old}` is renamed to `{new}`{fate}"));
    }
    Ok(())
}
