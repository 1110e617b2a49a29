//! Source locations. C numbers them from 1, so that a zeroed field means none.

use crate::boundary::{Done, Given, Lent, exports};
use crate::graph::Graph;
use crate::tree::{Item, NodeId};
use docc_sdfg::{Location, LocationId, Loop, Node, Operation, SourceFunction};

/// A `docc_location`.
#[derive(Default)]
#[repr(C)]
struct Position<Text> {
    directory: Text,
    file: Text,
    function: Text,
    line: u32,
    column: u32,
    function_line: u32,
    inlined_at: u32,
}

fn id_of(graph: &Graph, number: u32) -> Done<Option<LocationId>> {
    if number as usize > graph.sdfg.locations.len() {
        return Err(format!("location {number} is not declared").into());
    }
    Ok(number.checked_sub(1).map(LocationId::from_u32))
}

fn number_of(id: Option<LocationId>) -> u32 {
    id.map_or(0, |id| id.as_u32() + 1)
}

fn field(graph: &mut Graph, node: NodeId) -> Done<Option<&mut Option<LocationId>>> {
    if node == graph.tree.root() {
        return Ok(Some(&mut graph.sdfg.location));
    }
    Ok(match graph.tree.item_mut(node)? {
        Item::Operation(Operation { location, .. })
        | Item::Control(Node::Loop(Loop { location, .. }) | Node::While { location, .. }) => {
            Some(location)
        }
        _ => None,
    })
}

exports! {
    fn docc_sdfg_add_location(graph, at: Position<Given>) -> u32 {
        let name = at.function.or_empty()?.into();
        let location = Location {
            directory: at.directory.or_empty()?.into(),
            file: at.file.or_empty()?.into(),
            line: at.line,
            column: at.column,
            function: SourceFunction { name, line: at.function_line },
            inlined_at: id_of(graph, at.inlined_at)?,
        };
        Ok(number_of(Some(graph.sdfg.locations.push(location))))
    }

    fn docc_sdfg_location(graph, number: u32) -> Position<Lent> {
        let Some(id) = id_of(graph, number)? else { return Ok(Position::default()) };
        let at = &graph.sdfg.locations[id];
        Ok(Position {
            directory: graph.lend(&at.directory),
            file: graph.lend(&at.file),
            function: graph.lend(&at.function.name),
            line: at.line,
            column: at.column,
            function_line: at.function.line,
            inlined_at: number_of(at.inlined_at),
        })
    }

    fn docc_sdfg_location_of(graph, node: NodeId) -> u32 {
        Ok(number_of(field(graph, node)?.and_then(|location| *location)))
    }

    fn docc_sdfg_set_location(graph, node: NodeId, number: u32) {
        let id = id_of(graph, number)?;
        *field(graph, node)?.ok_or("only the root, loops and operations have locations")? = id;
        Ok(())
    }
}
