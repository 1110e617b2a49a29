//! A grid of `float`s as a compute kernel for the vector unit.

use super::FLOAT;
use super::launch::FIRST_OWN_ARGUMENT;
use super::program::FIRST_OUTPUT;
use super::sfpi::{Line, Value};
use super::streams::{self, Streamed};
use crate::device::step::Grid;
use docc_opt::{Variables, liveness};
use docc_sdfg::{ContainerId, Operation, Reducer, Reduction, Sdfg, visit};

/// The elements of a tile.
pub const TILE: u64 = 1024;
/// The tiles that the destination registers hold.
const SLOTS: usize = 8;
/// The unit has eight registers, and its compiler cannot spill them.
const REGISTERS: usize = 7;

#[derive(Clone, Copy)]
pub struct Fold {
    variable: ContainerId,
    /// The bits that each lane starts from, and the function of `library/floats.h` that joins lanes.
    neutral: u32,
    join: &'static str,
}

impl Fold {
    fn of(reduction: &Reduction) -> Option<Fold> {
        let Reduction::Fold { variable, reducer } = *reduction else { return None };
        let (neutral, join) = match reducer {
            Reducer::FAdd => (0.0, "fadd"),
            Reducer::FMul => (1.0, "fmul"),
            Reducer::FMin => (f32::INFINITY, "minnum"),
            Reducer::FMax => (f32::NEG_INFINITY, "maxnum"),
            _ => return None,
        };
        Some(Fold { variable, neutral: neutral.to_bits(), join })
    }

    /// For the writer, after a block.
    pub fn collect(&self) -> String {
        let Fold { variable, join, .. } = self;
        format!(
            "{variable} = fold_first_row(page_to_use({FIRST_OUTPUT}), {join}), hand_back({FIRST_OUTPUT});"
        )
    }
}

pub struct Lanes {
    /// What is the same in every iteration.
    pub on_host: Vec<Operation>,
    pub parameters: Variables,
    pub fold: Option<Fold>,
    /// With a fold, the last is a mask of the lanes that are iterations.
    inputs: usize,
    outputs: usize,
    set_parameters: String,
    /// For one row of lanes.
    statements: Vec<String>,
}

pub fn takes(sdfg: &Sdfg, grid: &Grid) -> bool {
    let mut sdfg = sdfg.around(Vec::new());
    let streamed = Streamed::of(&mut sdfg, grid);
    Lanes::of(&mut sdfg, &streamed, &grid.reductions).is_some()
}

impl Lanes {
    pub fn of(sdfg: &mut Sdfg, streamed: &Streamed, reductions: &[Reduction]) -> Option<Lanes> {
        let Streamed { axes, inputs, body, outputs } = streamed;
        let fold = match reductions {
            [] if !outputs.is_empty() => None,
            // The total stays in the destination registers, which no result could then leave.
            [only] if outputs.is_empty() => Some(Fold::of(only)?),
            _ => return None,
        };
        let folded = fold.map(|fold| fold.variable);
        let lanes = [inputs, outputs].into_iter().flat_map(|all| streams::variables(all));
        let is_float = lanes.chain(folded).all(|id| *sdfg.ty(id) == FLOAT);
        let slots = (inputs.len() + 2 * fold.iter().len()).max(outputs.len());
        (is_float && !inputs.is_empty() && slots <= SLOTS).then_some(())?;

        let mut varying = &visit::assigned(body) | &streams::variables(inputs);
        varying.extend(axes.iter().map(|axis| axis.counted.counter));
        let fixed = &(&visit::assigned_once(body) - &liveness::exposed(body))
            - &(&streams::variables(outputs) | &streams::variables(inputs));
        let mut line = Line::new(varying, fixed);
        for (slot, input) in inputs.iter().enumerate() {
            line.values
                .insert(input.variable, Value::fetched(format!("vFloat(dst_reg[{slot} * ROWS])")));
        }
        line.values.extend(folded.map(|id| (id, Value::fetched("total".into()))));
        let live_after = streams::variables(outputs).into_iter().chain(folded).collect();
        line.nodes(sdfg, body, &live_after)?;
        line.has_arithmetic.then_some(())?;

        // A result may take the slot of an input that another result copies.
        let results = folded.into_iter().chain(outputs.iter().map(|output| output.variable));
        let results: Vec<Value> = results
            .map(|id| line.read(&id.into()).map(|value| line.define(value.text.clone(), &[&value])))
            .collect::<Option<_>>()?;
        for (slot, result) in results.iter().enumerate() {
            let text = match fold {
                Some(_) => format!(
                    "v_if (vFloat(dst_reg[{} * ROWS]) != 0.0f) {{ total = {}; }} v_endif;",
                    inputs.len(),
                    result.text
                ),
                None => format!("dst_reg[{slot} * ROWS] = {};", result.text),
            };
            line.add(text, &[result]);
        }
        (line.pressure() + fold.iter().len() <= REGISTERS).then(|| Lanes {
            set_parameters: line.set_parameters(),
            on_host: line.on_host,
            parameters: line.parameters.into_iter().collect(),
            fold,
            inputs: inputs.len() + fold.iter().len(),
            outputs: outputs.len(),
            statements: line.statements.into_iter().map(|statement| statement.text).collect(),
        })
    }

    /// The functions that the kernel calls, and its body.
    pub fn kernel(&self, parameters: &[ContainerId]) -> [String; 2] {
        let (inputs, outputs) = (self.inputs, self.outputs);
        let own =
            (FIRST_OWN_ARGUMENT..).zip(parameters).filter(|(_, id)| self.parameters.contains(id));
        let arguments: String =
            own.map(|(number, id)| format!("  const u32 {id} = argument({number});\n")).collect();
        let arguments = arguments + &self.set_parameters;
        let row: String = self.statements.iter().map(|text| format!("    {text}\n")).collect();
        let rows = format!(
            "#pragma GCC unroll 0\n  for (u32 row = 0; row < ROWS; row++) {{\n{row}    dst_reg++;\n  }}\n"
        );
        let (take, run) =
            (format!("take_tiles({inputs});"), "MATH((docc_on_vector_unit(each_row)));");
        let (functions, block) = match self.fold {
            // After the rows, slots count from the second.
            Some(Fold { neutral, .. }) => (
                format!(
                    "inline void begin() {{ dst_reg[{inputs} * ROWS] = number({neutral:#x}); }}\n\
                     inline void each_row() {{\n{arguments}  vFloat total = dst_reg[{inputs} * ROWS];\n\
                     {rows}  dst_reg[{} * ROWS] = total;\n}}\n",
                    inputs - 1
                ),
                // Until the first tile has come, the unpacker may not have set the registers' format.
                format!(
                    "tile_regs_acquire();\n    for (bool is_first = true; pages.next_page(); is_first = false) {{\n      \
                     {take}\n      if (is_first) {{ MATH((docc_on_vector_unit(begin))); }}\n      \
                     {run}\n    }}\n    give_tiles({inputs}, 1);"
                ),
            ),
            None => (
                format!("inline void each_row() {{\n{arguments}{rows}}}\n"),
                format!(
                    "while (pages.next_page()) {{\n      tile_regs_acquire();\n      {take}\n      {run}\n      \
                     give_tiles(0, {outputs});\n    }}"
                ),
            ),
        };
        let body = format!(
            "  docc_start_vector_unit(0, {FIRST_OUTPUT});\n  \
             for (Pages pages; pages.next_block();) {{\n    {block}\n  }}\n"
        );
        [format!("#ifdef TRISC_MATH\n{functions}#endif\n"), body]
    }
}
