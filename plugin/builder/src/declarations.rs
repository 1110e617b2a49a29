//! A function's signature and containers, and its module's globals.

use crate::boundary::{Done, Given, Lent, exports};
use crate::graph::Graph;
use docc_sdfg::{Global, GlobalKind, Module, ObjectFacts, SpecConstant, Storage, Type, parse};

/// A `docc_facts`.
#[derive(Default)]
#[repr(C)]
struct Facts {
    readable_bytes: u64,
    unescaped: bool,
    constant: bool,
    may_fold: bool,
}

/// A `docc_container`.
#[derive(Default)]
#[repr(C)]
struct Description {
    id: Lent,
    name: Lent,
    ty: Lent,
    symbol: Lent,
    bytes: u64,
    storage: u32,
    facts: Facts,
}

fn declare(graph: &mut Graph, name: &str, ty: Type, storage: Storage) -> Done<Lent> {
    let id = graph.sdfg.add_container(name, ty, storage);
    Ok(graph.lend(id))
}

fn address(graph: &mut Graph, symbol: &str) -> Done<Lent> {
    declare(graph, symbol, Type::Pointer, Storage::Global { symbol: symbol.into() })
}

/// The module, if `symbol` can be added to it.
fn module_for<'a>(graph: &'a mut Graph, symbol: &str) -> Done<&'a mut Module> {
    if graph.is_view {
        return Err("a view cannot have a module's declarations".into());
    }
    let mut taken = graph.module.defined().chain(&graph.module.externals).chain([&graph.sdfg.name]);
    if taken.any(|known| known == symbol) {
        return Err(format!("`{symbol}` is already declared").into());
    }
    drop(taken);
    Ok(&mut graph.module)
}

fn global(graph: &mut Graph, symbol: &str, ty: Type, kind: GlobalKind) -> Done<Lent> {
    module_for(graph, symbol)?.globals.push(Global { symbol: symbol.into(), ty, kind });
    address(graph, symbol)
}

exports! {
    fn docc_sdfg_name(graph) -> Lent {
        Ok(graph.lend(&graph.sdfg.name))
    }

    fn docc_sdfg_set_name(graph, name: Given) {
        graph.sdfg.name = name.name()?.into();
        Ok(())
    }

    fn docc_sdfg_signature(graph) -> Lent {
        Ok(graph.lend(graph.sdfg.signature()))
    }

    fn docc_sdfg_set_results(graph, types: Given) {
        let types = parse::items(types.or_empty()?).map(parse::ty);
        graph.sdfg.results = types.collect::<Result<_, _>>()?;
        Ok(())
    }

    fn docc_sdfg_add_argument(graph, name: Given, ty: Given) -> Lent {
        declare(graph, name.or_empty()?, parse::ty(ty.required()?)?, Storage::Argument)
    }

    fn docc_sdfg_add_variable(graph, name: Given, ty: Given) -> Lent {
        declare(graph, name.or_empty()?, parse::ty(ty.required()?)?, Storage::Variable)
    }

    fn docc_sdfg_add_stack_array(graph, name: Given, bytes: u64, align: u32) -> Lent {
        if !align.is_power_of_two() {
            return Err(format!("the alignment {align} is no power of two").into());
        }
        declare(graph, name.or_empty()?, Type::Pointer, Storage::Stack { bytes, align })
    }

    fn docc_sdfg_add_heap_array(graph, name: Given, bytes: u64) -> Lent {
        declare(graph, name.or_empty()?, Type::Pointer, Storage::Heap { bytes })
    }

    fn docc_sdfg_add_scratch_array(graph, name: Given, bytes: Given, is_shared: bool) -> Lent {
        let storage = Storage::Scratch { bytes: graph.expr(bytes)?, is_shared };
        declare(graph, name.or_empty()?, Type::Pointer, storage)
    }

    fn docc_sdfg_scratch_bytes(graph, array: Given) -> Lent {
        let text = array.required()?;
        match graph.sdfg.storage(graph.container(text)?) {
            Storage::Scratch { bytes, .. } => Ok(graph.lend(bytes)),
            _ => Err(format!("`{text}` is no scratch array").into()),
        }
    }

    fn docc_sdfg_add_address(graph, symbol: Given) -> Lent {
        address(graph, symbol.name()?)
    }

    fn docc_sdfg_workers(graph) -> Lent {
        let id = graph.sdfg.workers();
        Ok(graph.lend(id))
    }

    fn docc_sdfg_add_global(graph, symbol: Given, initial: Given, is_constant: bool) -> Lent {
        let initial = parse::typed_constant(initial.required()?)?;
        let ty = initial.ty().clone();
        let kind = GlobalKind::Private { initial: Some(initial), is_constant };
        global(graph, symbol.name()?, ty, kind)
    }

    fn docc_sdfg_add_binding(graph, symbol: Given, ty: Given, set: u32, binding: u32) -> Lent {
        let kind = GlobalKind::Bound { set, binding };
        global(graph, symbol.name()?, parse::ty(ty.required()?)?, kind)
    }

    fn docc_sdfg_add_built_in(graph, symbol: Given, ty: Given, built_in: Given) -> Lent {
        let kind = GlobalKind::BuiltIn(built_in.name()?.into());
        global(graph, symbol.name()?, parse::ty(ty.required()?)?, kind)
    }

    fn docc_sdfg_add_spec_constant(graph, symbol: Given, id: u32, otherwise: Given) -> Lent {
        let (symbol, default) = (symbol.name()?, parse::typed_constant(otherwise.required()?)?);
        let constant = SpecConstant { symbol: symbol.into(), id, default };
        module_for(graph, symbol)?.spec_constants.push(constant);
        address(graph, symbol)
    }

    fn docc_sdfg_add_external(graph, symbol: Given) {
        let symbol = symbol.name()?;
        module_for(graph, symbol)?.externals.insert(symbol.into());
        Ok(())
    }

    fn docc_sdfg_container_count(graph) -> usize {
        Ok(graph.sdfg.containers.len())
    }

    fn docc_sdfg_container(graph, container: Given) -> Description {
        let id = graph.container(container.required()?)?;
        let container = &graph.sdfg.containers[id];
        let (storage, symbol, bytes) = match &container.storage {
            Storage::Argument => (1, "", 0),
            Storage::Variable => (2, "", 0),
            Storage::Global { symbol } => (3, symbol.as_str(), 0),
            Storage::Stack { bytes, .. } => (4, "", *bytes),
            Storage::Heap { bytes } => (5, "", *bytes),
            Storage::Workers => (6, "", 0),
            Storage::Scratch { is_shared: false, .. } => (7, "", 0),
            Storage::Scratch { is_shared: true, .. } => (8, "", 0),
        };
        let ObjectFacts { readable_bytes, unescaped, constant, may_fold } = container.object;
        Ok(Description {
            id: graph.lend(id),
            name: graph.lend(&container.name),
            ty: graph.lend(&container.ty),
            symbol: graph.lend(symbol),
            bytes,
            storage,
            facts: Facts { readable_bytes, unescaped, constant, may_fold },
        })
    }

    fn docc_sdfg_set_facts(graph, pointer: Given, facts: Facts) {
        let id = graph.container(pointer.required()?)?;
        let Facts { readable_bytes, unescaped, constant, may_fold } = facts;
        let facts = ObjectFacts { readable_bytes, unescaped, constant, may_fold };
        graph.sdfg.containers[id].object = facts;
        Ok(())
    }

    fn docc_sdfg_set_distinct(graph, first: Given, second: Given) {
        let first = graph.container(first.required()?)?;
        let second = graph.container(second.required()?)?;
        graph.sdfg.distinct_objects.insert(first, second);
        Ok(())
    }

    fn docc_sdfg_add_class(graph) -> u32 {
        Ok(graph.sdfg.add_class().as_u32())
    }

    fn docc_sdfg_set_disjoint_classes(graph, first: u32, second: u32) {
        let (first, second) = (graph.class(first)?, graph.class(second)?);
        graph.sdfg.disjoint_classes.insert(first, second);
        Ok(())
    }
}
