//! Rebuilds source locations inside a generated function.

use docc_llvm::{DebugFunction, DebugLocation, Function, SourcePosition};
use docc_sdfg::{LocationId, Sdfg, SourceFunction};
use std::collections::HashMap;

#[derive(Default)]
pub struct Locations {
    /// The generated function, and the one whose compile unit it shares. Absent without `-g`.
    own: Option<(DebugFunction, Function)>,
    inlined: HashMap<(String, SourceFunction), DebugFunction>,
    made: HashMap<LocationId, DebugLocation>,
}

fn position(sdfg: &Sdfg, id: LocationId) -> SourcePosition {
    let location = sdfg.locations[id].clone();
    SourcePosition {
        directory: location.directory,
        file: location.file,
        line: location.line,
        column: location.column,
        function: location.function.name,
        function_line: location.function.line,
        inlined_at: None,
    }
}

impl Locations {
    /// Describes `generated` to debuggers as the source function that the region came from.
    pub fn describing(generated: Function, parent: Function, sdfg: &Sdfg) -> Locations {
        let chain = std::iter::successors(sdfg.location, |&id| sdfg.locations[id].inlined_at);
        let own = chain
            .last()
            .and_then(|outermost| DebugFunction::new(parent, &position(sdfg, outermost)));
        own.inspect(|&described| generated.set_debug_function(described));
        Locations { own: own.map(|described| (described, parent)), ..Locations::default() }
    }

    pub fn get(&mut self, sdfg: &Sdfg, id: LocationId) -> Option<DebugLocation> {
        let (own, parent) = self.own?;
        if let Some(&made) = self.made.get(&id) {
            return Some(made);
        }
        let (location, mut position) = (&sdfg.locations[id], position(sdfg, id));
        let mut function = own;
        if let Some(call) = location.inlined_at {
            position.inlined_at = self.get(sdfg, call);
            let key = (location.file.clone(), location.function.clone());
            function = self
                .inlined
                .get(&key)
                .copied()
                .or_else(|| DebugFunction::new(parent, &position))?;
            self.inlined.insert(key, function);
        }
        Some(*self.made.entry(id).insert_entry(function.location(&position)).get())
    }
}
