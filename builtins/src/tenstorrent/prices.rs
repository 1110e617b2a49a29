//! What a card's units take, in hundredths of a cycle. These are estimates from instruction counts
//! and published rates: none has been measured on a card.

use crate::device::cost::Prices;
use docc_sdfg::{BinaryOp, MathFn, Operation, Sdfg, Tasklet, Type};

const CYCLE: i128 = 100;
/// With 64 cores at 1 GHz, as in the runtime's `choice.rs`.
const WORK_PER_NANOSECOND: f64 = 64.0 * CYCLE as f64;
/// Of one thread of the host, in `docc_opt::work`'s units, once docc has optimised the loop.
const HOST_WORK_PER_NANOSECOND: f64 = 23.0;

/// Whether the card would be slower than one thread of the host, with no transfers counted.
pub fn loses(work: f64, host_work: f64) -> bool {
    work / WORK_PER_NANOSECOND > host_work / HOST_WORK_PER_NANOSECOND
}

pub fn of_scalar_core(sdfg: &Sdfg) -> Prices<'_> {
    const ACCESS: i128 = 12;
    let operation = move |operation: &Operation| {
        CYCLE * (cycles(sdfg, operation) + ACCESS * operation.memlets().count() as i128)
    };
    Prices { operation: Box::new(operation), point: 6 * CYCLE, contention: 1, launches: 1 }
}

/// The cores have 32-bit integers, and nothing else.
fn cycles(sdfg: &Sdfg, operation: &Operation) -> i128 {
    let output = operation.output.iter().map(|place| sdfg.place_type(place).clone());
    let types: Vec<Type> =
        operation.inputs.iter().map(|input| sdfg.operand_type(input)).chain(output).collect();
    let words = if types.iter().any(|ty| ty.bytes() > Some(4)) { 2 } else { 1 };
    let has_floats = types.iter().any(|ty| matches!(ty, Type::Float(_)));
    words
        * match operation.as_tasklet() {
            Some(Tasklet::Copy | Tasklet::Freeze | Tasklet::Select | Tasklet::FNeg) => 1,
            Some(Tasklet::Binary(op)) if op.is_integer_division() => 35 * words * words,
            _ if !has_floats => 1,
            Some(Tasklet::CompareFloat(_)) => 15,
            Some(Tasklet::Binary(BinaryOp::FDiv)) => 180,
            Some(Tasklet::Math(MathFn::FMulAdd | MathFn::Fma)) => 200,
            Some(Tasklet::Math(MathFn::Sqrt)) | None => 500,
            Some(_) => 60,
        }
}

/// An instruction takes two cycles for 32 lanes, and each core's share of DRAM gives an element in one.
pub fn of_vector_unit() -> Prices<'static> {
    let operation =
        |operation: &Operation| CYCLE / 16 + CYCLE * operation.memlets().count() as i128;
    Prices { operation: Box::new(operation), point: 0, contention: 1, launches: 1 }
}

/// The reader sets the pace. Scalar cores pack both operands and finish each element.
pub fn of_matrix_unit() -> Prices<'static> {
    Prices { operation: Box::new(|_| 8), point: 100 * CYCLE, contention: 1, launches: 4 }
}
