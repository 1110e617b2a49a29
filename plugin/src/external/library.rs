//! Loads a plugin's shared library, and asks it for replacements.

use super::call::{self, Entry, Misuse, handle_functions, invoke, text};
use super::registering;
use crate::options::Chosen;
use crate::{Context, Failure, Outcome};
use docc_plugin_abi::{self as abi, ABI_VERSION, Callback, Text};
use docc_sdfg::Module;
use libloading::os::unix::{self as loader, RTLD_LOCAL, RTLD_NOW};
use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;

const ENTRY: &str = "register_docc_plugin";

/// What each entry of a plugin knows of that plugin.
pub struct Owner {
    pub name: String,
    pub uses_llvm: bool,
    pub(crate) chosen: Rc<OnceCell<Chosen>>,
}

impl Owner {
    pub fn blame(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::of_plugin(&self.name, cause)
    }
}

/// A plugin that has registered its entries. It is never unloaded.
pub struct Library {
    pub version: String,
    pub description: String,
    owner: Rc<Owner>,
    lookup: Callback<abi::Lookup>,
}

/// Loads the libraries in some comma-separated lists, in order, and each only once.
pub fn load_libraries(context: &mut Context, lists: &[OsString]) -> Outcome<Vec<Library>> {
    let (mut entries, mut libraries) = (Vec::new(), Vec::new());
    for name in lists.iter().flat_map(|list| list.as_bytes().split(|&byte| byte == b',')) {
        let name = OsStr::from_bytes(name);
        let blame = |cause| Failure::of_plugin(&name.to_string_lossy(), cause);
        let entry = find_entry(Path::new(name)).map_err(blame)?;
        if !entries.contains(&(entry as usize)) {
            entries.push(entry as usize);
            let (library, register) = describe(context, entry).map_err(blame)?;
            registering::register(context, &library.owner, register)?;
            libraries.push(library);
        }
    }
    Ok(libraries)
}

fn find_entry(name: &Path) -> Result<Entry, String> {
    if name.as_os_str().is_empty() {
        return Err("the list of plugins has an empty name".into());
    }
    // The loader searches for a bare name, but not in the working directory.
    let path = if name.exists() { Path::new(".").join(name) } else { name.to_owned() };
    if name.exists() && (!name.is_file() || is_cut_short(name) == Some(true)) {
        return Err("cannot load it: it is not a whole shared library".into());
    }
    let cause = |error: libloading::Error| format!("cannot load it: {error}");
    // SAFETY: loading runs the library's own code, which the user has asked for.
    let library =
        unsafe { loader::Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }.map_err(cause)?;
    // SAFETY: the ABI gives the symbol this type, and the library stays loaded.
    let entry = unsafe { library.get::<Entry>(ENTRY.as_bytes()) }.map(|symbol| *symbol);
    std::mem::forget(library);
    entry.map_err(|_| format!("it does not export `{ENTRY}`, which needs C linkage"))
}

/// Whether a 64-bit ELF file ends before its section headers do. The loader would crash on it.
fn is_cut_short(path: &Path) -> Option<bool> {
    let (file, mut header) = (File::open(path).ok()?, [0; 64]);
    file.read_exact_at(&mut header, 0).ok().filter(|()| header.starts_with(b"\x7fELF\x02"))?;
    let table = u64::from_ne_bytes(header[0x28..0x30].try_into().ok()?);
    Some(table > file.metadata().ok()?.len())
}

fn describe(context: &Context, entry: Entry) -> Result<(Library, Callback<abi::Context>), String> {
    let plugin = call::enter(entry).map_err(|cause| format!("`{ENTRY}` {cause}"))?;
    if plugin.abi_version != ABI_VERSION {
        return Err(format!(
            "its ABI version is {}, and this docc's is {ABI_VERSION}; rebuild it with this docc's headers",
            plugin.abi_version
        ));
    }
    let llvm_major = docc_llvm::major_version();
    if ![0, llvm_major].contains(&plugin.llvm_major) {
        return Err(format!(
            "it is built for LLVM {}, and docc for LLVM {llvm_major}",
            plugin.llvm_major
        ));
    }
    let callbacks = [
        ("register_plugin_callback", plugin.register_plugin_callback.function.is_some()),
        ("sdfg_lookup", plugin.sdfg_lookup.function.is_some()),
    ];
    if let Some((missing, _)) = callbacks.iter().find(|(_, is_present)| !is_present) {
        return Err(format!("its `{missing}` is missing; both callbacks are required"));
    }
    // SAFETY: with this version, each is null or a C string.
    let [name, version, description] = [plugin.name, plugin.version, plugin.description]
        .map(|field| unsafe { text(field) }.unwrap_or_default().to_owned());
    if name.is_empty() {
        return Err("it has no name".into());
    }
    let chosen = context.options.chosen.clone();
    let owner = Rc::new(Owner { name, uses_llvm: plugin.llvm_major != 0, chosen });
    let library = Library { version, description, owner, lookup: plugin.sdfg_lookup };
    Ok((library, plugin.register_plugin_callback))
}

struct Question<'a> {
    context: &'a Context,
    function: &'a str,
    answer: Option<Module>,
}

handle_functions! {
    abi::Lookup, Question;

    fn answer(question, _, json: Text) {
        let part = question.context.read_module(text(json)?).map_err(|cause| {
            Misuse::from(format!("its answer for `{}`: {cause}", question.function))
        })?;
        question.answer.get_or_insert_default().absorb(part);
        Ok(())
    }
}

impl Library {
    pub fn name(&self) -> &str {
        &self.owner.name
    }

    /// The module, named for this plugin, whose SDFG `function` replaces that function.
    pub fn lookup(
        &self,
        context: &Context,
        function: &str,
        signature: &str,
    ) -> Outcome<Option<Module>> {
        let question = Question { context, function, answer: None };
        let (_, question) = invoke(&self.owner, self.lookup, question, |call, own| abi::Lookup {
            call,
            name: own.lend(function),
            signature: own.lend(signature),
            answer,
        })?;
        let Some(module) = question.answer else { return Ok(None) };
        let blame =
            |cause: String| self.owner.blame(format!("its answer for `{function}`: {cause}"));
        docc_sdfg::verify_module(&module).map_err(|problem| blame(problem.to_string()))?;
        module.function(function).ok_or_else(|| blame("no SDFG in it has that name".into()))?;
        Ok(Some(Module { name: self.name().into(), ..module }))
    }
}
