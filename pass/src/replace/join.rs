//! Combines the plugins' modules with the translation unit, so that each symbol has one meaning.

use super::Answer;
use crate::session::Session;
use docc_codegen::{binding_symbol, define_constant, define_global};
use docc_llvm::Host;
use docc_plugin::{Failure, Outcome};
use docc_sdfg::{Effects, GlobalKind, LoopKind, Module, Node, Sdfg, combine, parse, visit};
use std::collections::{BTreeMap, BTreeSet};

/// No C or C++ name has it, so a helper cannot capture a call that lowering adds later, of `printf`
/// or `memcpy` say.
const PRIVATE: &str = ".docc";

/// An SDFG under its name in the translation unit, and the position of the answer that it is from.
pub struct Joined {
    pub sdfg: Sdfg,
    pub answer: usize,
}

/// Defines the globals, and returns the functions that are left to define.
pub fn join(host: &Host, session: &Session, answers: &[Answer]) -> Outcome<Vec<Joined>> {
    let mut inputs: Vec<Module> = answers.iter().map(with_private_names).collect();
    let externals = host.module().symbols().into_iter().map(|symbol| symbol.name()).collect();
    inputs.push(Module { name: host.module().source_name(), externals, ..Module::default() });

    let mut renames = vec![BTreeMap::new(); inputs.len()];
    let mut listener = |input: usize, old: &str, new: &str| {
        renames[input].insert(old.to_owned(), new.to_owned());
    };
    let mut module = combine(&inputs, &mut listener)
        .map_err(|error| Failure::Fatal(format!("cannot combine the plugins' modules: {error}")))?;

    // A replacement made way for the function that it replaces, and now takes its name back.
    let (mut owners, mut final_names) = (BTreeMap::new(), BTreeMap::new());
    for (position, (answer, input)) in answers.iter().zip(&inputs).enumerate() {
        let combined = |symbol: &String| renames[position].get(symbol).unwrap_or(symbol).clone();
        owners.extend(input.defined().map(|symbol| (combined(symbol), position)));
        final_names.insert(combined(&answer.function.name()), answer.function.name());
    }
    for global in &module.globals {
        if let GlobalKind::Bound { set, binding } = global.kind {
            final_names.insert(global.symbol.clone(), binding_symbol(set, binding));
        }
    }
    let owners: Vec<usize> = module.defined().map(|symbol| owners[symbol]).collect();
    module.rename(&|symbol| final_names.get(symbol).cloned());

    for (global, &owner) in module.globals.iter().zip(&owners[module.functions.len()..]) {
        let machine = crate::machine::machine(host, answers[owner].function);
        define_global(host.module(), global, &machine)
            .map_err(|cause| answers[owner].blame(cause))?;
    }
    for constant in &module.spec_constants {
        let chosen = session.settings.spec_constants.get(&constant.id);
        let value = chosen.map(|text| parse::constant(constant.default.ty(), text)).transpose();
        let value = value.map_err(|error| {
            Failure::Fatal(format!("`-docc-spec-constant={}=...`: {error}", constant.id))
        })?;
        define_constant(
            host.module(),
            &constant.symbol,
            value.as_ref().unwrap_or(&constant.default),
        );
    }
    keep_output_in_order(&mut module.functions);
    Ok(module
        .functions
        .into_iter()
        .zip(owners)
        .map(|(sdfg, answer)| Joined { sdfg, answer })
        .collect())
}

fn with_private_names(answer: &Answer) -> Module {
    let (replaced, mut module) = (answer.function.name(), answer.module.clone());
    let private: BTreeSet<&String> =
        answer.module.defined().filter(|name| **name != replaced).collect();
    let taken: BTreeSet<String> = module.imports().into_iter().chain([replaced.clone()]).collect();
    let mut suffix = PRIVATE.to_owned();
    while private.iter().any(|name| taken.contains(&format!("{name}{suffix}"))) {
        suffix += PRIVATE;
    }
    module.rename(&|symbol| {
        private.contains(&symbol.to_owned()).then(|| format!("{symbol}{suffix}"))
    });
    module
}

/// A dispatcher sees a loop's own `printf` nodes, but not those of the functions that it calls.
fn keep_output_in_order(functions: &mut [Sdfg]) {
    let calls_any = |body: &[Node], names: &BTreeSet<String>| {
        visit::operations(body)
            .iter()
            .any(|op| op.callee().is_some_and(|name| names.contains(name)))
    };
    let mut printing = BTreeSet::new();
    while let Some(next) = functions.iter().find(|function| {
        let prints = || function.operations().iter().any(|op| op.effects() == Effects::Output);
        !printing.contains(&function.name) && (prints() || calls_any(&function.body, &printing))
    }) {
        printing.insert(next.name.clone());
    }
    for function in functions {
        visit::nodes_mut(&mut function.body, &mut |node| match node {
            Node::Loop(counted) if calls_any(&counted.body, &printing) => {
                counted.kind = LoopKind::For
            }
            _ => {}
        });
        // Nor may analysis take such a call for a pure one.
        function.for_each_operation_mut(&mut |operation| {
            let is_printing = operation.callee().is_some_and(|name| printing.contains(name));
            if let docc_sdfg::OperationKind::Call(call) = &mut operation.kind
                && is_printing
            {
                call.effects = Effects::Unknown;
            }
        });
    }
}
