//! A handle's life, and its conversions from and to JSON.

use crate::boundary::{Done, Given, Handle, Lent, exports};
use crate::graph::Graph;
use docc_sdfg::{Module, Sdfg, json, verify, verify_module, verify_view};
use std::ffi::c_char;

#[unsafe(no_mangle)]
extern "C" fn docc_sdfg_new(name: Given) -> Handle {
    Handle::open("docc_sdfg_new", |graph| graph.load(Sdfg::new(name.name()?)))
}

#[unsafe(no_mangle)]
extern "C" fn docc_sdfg_from_json(text: Given, function: Given) -> Handle {
    Handle::open("docc_sdfg_from_json", |graph| {
        graph.module = json::read_module(text.required()?)?;
        let mut all = std::mem::take(&mut graph.module.functions);
        let position = match function.optional()? {
            Some(name) => all
                .iter()
                .position(|one| one.name == name)
                .ok_or(format!("no SDFG in it is named `{name}`"))?,
            None if all.len() == 1 => 0,
            None => return Err(format!("it has {} SDFGs, so name one", all.len()).into()),
        };
        graph.load(all.swap_remove(position))
    })
}

#[unsafe(no_mangle)]
extern "C" fn docc_sdfg_from_view(text: Given) -> Handle {
    Handle::open("docc_sdfg_from_view", |graph| {
        graph.is_view = true;
        graph.load(json::read_view(text.required()?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn docc_sdfg_free(handle: Handle) {
    handle.close();
}

#[unsafe(no_mangle)]
extern "C" fn docc_sdfg_error(handle: Handle) -> *const c_char {
    handle.error()
}

enum Document {
    Sdfg(Box<Sdfg>),
    Module(Module),
}

fn verified(graph: &Graph) -> Done<Document> {
    let (function, name) = (graph.function()?, graph.sdfg.name.clone());
    let Module { globals, spec_constants, externals, .. } = &graph.module;
    if globals.is_empty() && spec_constants.is_empty() && externals.is_empty() {
        let verified = if graph.is_view { verify_view(&function) } else { verify(&function) };
        verified.map_err(|problem| format!("SDFG `{name}` is invalid: {problem}"))?;
        return Ok(Document::Sdfg(function.into()));
    }
    let module = Module { name, functions: vec![function], ..graph.module.clone() };
    verify_module(&module)?;
    Ok(Document::Module(module))
}

exports! {
    fn docc_sdfg_verify(graph) -> bool {
        verified(graph).map(|_| true)
    }

    fn docc_sdfg_to_json(graph) -> Lent {
        Ok(graph.lend(match verified(graph)? {
            Document::Sdfg(function) => json::write(&function),
            Document::Module(module) => json::write_module(&module),
        }))
    }

    fn docc_sdfg_to_text(graph) -> Lent {
        Ok(graph.lend(graph.function()?))
    }

    fn docc_sdfg_keep(graph, text: Given) -> Lent {
        Ok(graph.lend(text.required()?))
    }
}
