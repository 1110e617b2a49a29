//! Merges modules into one, in two phases: it renames symbols that conflict, then keeps one of
//! each global and constant that several modules share.

use crate::{GlobalKind, Module, ModuleError, Type, verify_module};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CombineError {
    #[error("in `{module}`: {problem}")]
    Invalid { module: String, problem: ModuleError },
    #[error("`{}` in `{}` is {}, but `{}` in `{}` is {}, and both are {identity}",
        .both[0].symbol, .both[0].module, .both[0].ty, .both[1].symbol, .both[1].module, .both[1].ty)]
    TypesDiffer { identity: Identity, both: Box<[Declaration; 2]> },
}

/// What makes two declarations one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Identity {
    Binding { set: u32, binding: u32 },
    BuiltIn(String),
    SpecConstant(u32),
}

/// A global or constant, as its input names it.
#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub module: String,
    pub symbol: String,
    pub ty: Type,
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Identity::Binding { set, binding } => write!(f, "set {set}, binding {binding}"),
            Identity::BuiltIn(name) => write!(f, "the built-in `{name}`"),
            Identity::SpecConstant(id) => write!(f, "specialisation constant {id}"),
        }
    }
}

/// For one input, the symbols that change.
type Renames = BTreeMap<String, String>;

/// The listener gets the position of an input, a symbol of it, and that symbol's new name. It
/// hears nothing if combining fails, and nothing of the second phase, which may drop that name.
///
/// What any input takes from outside keeps its name and its meaning. Otherwise a function keeps its
/// name before anything else, and an earlier input before a later one. Of shared declarations the
/// first is kept, and so its default value.
pub fn combine(
    inputs: &[Module],
    rename_listener: &mut dyn FnMut(usize, &str, &str),
) -> Result<Module, CombineError> {
    for input in inputs {
        let invalid = |problem| CombineError::Invalid { module: input.name.clone(), problem };
        verify_module(input).map_err(invalid)?;
    }
    let renames = resolve_conflicts(inputs);
    let duplicates = find_duplicates(inputs, &renames)?;

    let names: Vec<&str> = inputs.iter().map(|input| input.name.as_str()).collect();
    let mut combined = Module { name: names.join("+"), ..Module::default() };
    for (position, (input, renames)) in inputs.iter().zip(&renames).enumerate() {
        renames.iter().for_each(|(old, new)| rename_listener(position, old, new));
        let mut part = input.clone();
        part.rename(&|symbol| renames.get(symbol).cloned());
        part.globals.retain(|global| !duplicates.contains_key(&global.symbol));
        part.spec_constants.retain(|constant| !duplicates.contains_key(&constant.symbol));
        combined.functions.extend(part.functions);
        combined.globals.extend(part.globals);
        combined.spec_constants.extend(part.spec_constants);
        combined.externals.extend(part.externals);
    }
    combined.rename(&|symbol| duplicates.get(symbol).cloned());
    Ok(combined)
}

fn resolve_conflicts(inputs: &[Module]) -> Vec<Renames> {
    let mut claimed: BTreeSet<String> = inputs.iter().flat_map(Module::imports).collect();
    let mut known = claimed.clone();
    known.extend(inputs.iter().flat_map(Module::defined).cloned());
    let mut last_suffix = BTreeMap::<String, usize>::new();
    let mut renames = vec![Renames::new(); inputs.len()];
    let mut claim = |position: usize, symbol: &String| {
        if claimed.insert(symbol.clone()) {
            return;
        }
        let suffix = last_suffix.entry(symbol.clone()).or_default();
        let mut candidates = std::iter::repeat_with(|| {
            *suffix += 1;
            format!("{symbol}.{suffix}")
        });
        let fresh = candidates.find(|name| known.insert(name.clone())).expect("they never end");
        renames[position].insert(symbol.clone(), fresh);
    };
    for (position, input) in inputs.iter().enumerate() {
        input.functions.iter().for_each(|function| claim(position, &function.name));
    }
    for (position, input) in inputs.iter().enumerate() {
        input.defined().skip(input.functions.len()).for_each(|symbol| claim(position, symbol));
    }
    renames
}

/// For each declaration that goes, the one that stays; both by their names after renaming.
fn find_duplicates(inputs: &[Module], renames: &[Renames]) -> Result<Renames, CombineError> {
    let mut kept = BTreeMap::<Identity, (String, Declaration)>::new();
    let mut duplicates = Renames::new();
    for (input, renames) in inputs.iter().zip(renames) {
        for (identity, declaration) in shareable(input) {
            let name = renames.get(&declaration.symbol).unwrap_or(&declaration.symbol).clone();
            match kept.entry(identity) {
                Entry::Vacant(place) => drop(place.insert((name, declaration))),
                Entry::Occupied(first) if first.get().1.ty == declaration.ty => {
                    duplicates.insert(name, first.get().0.clone());
                }
                Entry::Occupied(first) => {
                    let (identity, (_, first)) = first.remove_entry();
                    let both = Box::new([first, declaration]);
                    return Err(CombineError::TypesDiffer { identity, both });
                }
            }
        }
    }
    Ok(duplicates)
}

fn shareable(module: &Module) -> impl Iterator<Item = (Identity, Declaration)> {
    let declaration = |symbol: &String, ty: &Type| Declaration {
        module: module.name.clone(),
        symbol: symbol.clone(),
        ty: ty.clone(),
    };
    let globals = module.globals.iter().filter_map(move |global| {
        let identity = match &global.kind {
            GlobalKind::Private { .. } => return None,
            &GlobalKind::Bound { set, binding } => Identity::Binding { set, binding },
            GlobalKind::BuiltIn(name) => Identity::BuiltIn(name.clone()),
        };
        Some((identity, declaration(&global.symbol, &global.ty)))
    });
    globals.chain(module.spec_constants.iter().map(move |constant| {
        (Identity::SpecConstant(constant.id), declaration(&constant.symbol, constant.default.ty()))
    }))
}
