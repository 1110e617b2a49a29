//! A grid as a program: its pages, their circular buffers, and the reader and writer that walk them.

use super::launch::{self, FIRST_OWN_ARGUMENT, Pages};
use super::program::{Buffer, FIRST_OUTPUT, L1_BYTES, MOST_PAGE_BYTES, Program};
use super::scalar::Code;
use super::streams::{self, Stream, Streamed, stride};
use super::tasklets::{self, stored, wrapped};
use super::vector::{Lanes, TILE};
use crate::device::lower::Lowering;
use crate::device::reduce::{State, result_bytes};
use crate::device::step::{Axis, Grid};
use docc_opt::{Variables, liveness};
use docc_sdfg::{
    Builder, Condition, ContainerId, Expr, Node, Operand, Operation, Sdfg, Type, visit,
};

/// One is filled while the other is used.
const PAGES_PER_BUFFER: u64 = 2;
/// Pages are multiples of this many iterations, which keeps whole ones aligned for the network.
const GRAIN: i128 = 64;
/// A short grid is cut into about this many pages, so that every core has one.
const CORES: i128 = 64;

/// Adds the launch of a grid, on the vector unit if that `may` be used and takes it.
pub fn launch(
    lowering: &mut Lowering,
    builder: &mut Builder,
    grid: Grid,
    own: &Variables,
    may_use_vectors: bool,
) {
    let mut streamed = Streamed::of(builder.sdfg(), &grid);
    let lanes = may_use_vectors.then(|| Lanes::of(builder.sdfg(), &streamed, &grid.reductions));
    let lanes = lanes.flatten();
    builder.extend(lanes.iter().flat_map(|lanes| lanes.on_host.clone()));
    fit(lowering, builder.sdfg(), &mut streamed, own);

    let (state, block) =
        (State::of(&grid.reductions), builder.sdfg().add_variable("block", Type::INDEX));
    let results = (!grid.reductions.is_empty())
        .then(|| lowering.arrays.scratch(builder.sdfg(), result_bytes(&grid.reductions).into()));
    let before = vec![Node::Block(state.neutral(builder))];
    let after = Builder::nodes(builder.sdfg(), |builder| {
        results.inspect(|&results| state.store(builder, results, &block.into()));
    });

    let lengths: Vec<Expr> =
        streamed.axes.iter().map(|axis| builder.define("length", axis.length())).collect();
    let points = lengths.iter().fold(Expr::constant(1), |total, length| total * length);
    let points = builder.define("points", points);
    let capacity = if lanes.is_some() { TILE } else { capacity(&streamed) };
    let length = match lanes {
        Some(_) => i128::from(capacity).into(),
        None => (points.ceil_div(&(CORES * GRAIN).into()).maximum(&1.into()) * GRAIN)
            .minimum(&i128::from(capacity).into()),
    };
    let pages = Pages { points, width: lengths[0].clone(), length: builder.define("page", length) };

    let kernels = Kernels { streamed, lanes, lengths, own, block, before, after, capacity };
    let parameters = kernels.parameters();
    let program = kernels.program(builder.sdfg(), &parameters);
    let session = lowering.arrays.session;
    let blocks =
        launch::add(builder, session, &program, pages, parameters.into_iter().map(Operand::from));
    results.inspect(|&results| state.gather(builder, session, results, blocks));
}

fn fit(lowering: &mut Lowering, sdfg: &mut Sdfg, streamed: &mut Streamed, own: &Variables) {
    lowering.fit(sdfg, &mut streamed.body, own);
    for Stream { element, variable } in streamed.inputs.iter_mut().chain(&mut streamed.outputs) {
        let mut load = vec![Operation::load(*variable, element.clone()).into()];
        lowering.fit(sdfg, &mut load, own);
        *element = visit::operations(&load)[0].as_load().expect("it stays a load").1.clone();
    }
}

fn element_bytes(stream: &Stream) -> u64 {
    stream.element.ty.bytes().expect("it is a scalar")
}

/// The most iterations in a page, if all buffers are to fit in L1.
fn capacity(streamed: &Streamed) -> u64 {
    let sizes = || streamed.inputs.iter().chain(&streamed.outputs).map(element_bytes);
    let in_l1 = L1_BYTES / PAGES_PER_BUFFER / sizes().sum::<u64>().max(1);
    let most = in_l1.min(MOST_PAGE_BYTES / sizes().max().unwrap_or(1));
    most - most % GRAIN as u64
}

struct Kernels<'a> {
    streamed: Streamed,
    lanes: Option<Lanes>,
    /// Of the axes.
    lengths: Vec<Expr>,
    own: &'a Variables,
    /// What comes before and after each block's pages, and the variable with its number.
    block: ContainerId,
    before: Vec<Node>,
    after: Vec<Node>,
    capacity: u64,
}

impl Kernels<'_> {
    fn counters(&self) -> Variables {
        self.streamed.axes.iter().map(|axis| axis.counted.counter).collect()
    }

    /// What they take from the host.
    fn parameters(&self) -> Vec<ContainerId> {
        let Streamed { axes, inputs, body, outputs } = &self.streamed;
        let mut read = match &self.lanes {
            Some(lanes) => &lanes.parameters | &visit::read(&self.after),
            None => {
                let after = liveness::exposed(&self.after);
                liveness::before(&self.before, &(&liveness::before(body, &after) | &after))
            }
        };
        for stream in inputs.iter().chain(outputs) {
            stream.element.for_each_read(&mut |id| read.extend([id]));
        }
        let bounds = axes.iter().flat_map(|one| [&one.first, &one.counted.start, &one.counted.end]);
        read.extend(bounds.chain(&self.lengths).flat_map(Expr::symbols));
        let own = [self.counters(), streams::variables(inputs), self.own.clone()];
        read.retain(|id| *id != self.block && own.iter().all(|set| !set.contains(id)));
        read.into_iter().collect()
    }

    fn program(&self, sdfg: &Sdfg, parameters: &[ContainerId]) -> Program {
        let Streamed { inputs, body, outputs, .. } = &self.streamed;
        let start = |mut variables: Variables| {
            let mut code = Code::new(sdfg);
            for (number, &id) in (FIRST_OWN_ARGUMENT..).zip(parameters) {
                code.line(tasklets::declaration(sdfg, id, &format!("argument({number})")));
                variables.remove(&id);
            }
            code.declare(&variables);
            code
        };
        let all = [&self.before, body, &self.after].into_iter();
        let all = all.flat_map(|nodes| &visit::assigned(nodes) | &visit::read(nodes));
        let all = all.chain(self.counters()).chain(streams::variables(inputs)).chain([self.block]);
        let (mut reader, mut writer) = (start(self.counters()), start(all.collect()));
        self.read(&mut reader);
        self.write(&mut writer);

        // A reduction on the vector unit takes a mask, and gives one tile.
        let folds = self.lanes.as_ref().is_some_and(|lanes| lanes.fold.is_some());
        let buffers = |first: usize, streams: &[Stream]| {
            let sizes = streams.iter().map(element_bytes).chain(folds.then_some(4));
            let buffer = |(number, bytes)| Buffer {
                number,
                page_bytes: bytes * self.capacity,
                pages: PAGES_PER_BUFFER,
            };
            (first..).zip(sizes).map(buffer).collect::<Vec<_>>()
        };
        Program {
            unit: if self.lanes.is_some() { "vector" } else { "scalar" },
            buffers: [buffers(0, inputs), buffers(FIRST_OUTPUT, outputs)]
                .into_iter()
                .flatten()
                .collect(),
            formats: std::mem::take(&mut writer.formats),
            reader: reader.finish(),
            writer: writer.finish(),
            compute: self.lanes.as_ref().map(|lanes| lanes.kernel(parameters)),
        }
    }

    /// Runs `fill` for each `span` of iterations in the page, with the counters at its first.
    fn spans(&self, code: &mut Code, fill: impl FnOnce(&mut Code)) {
        let (inner, outer) = self.streamed.axes.split_first().expect("there is one");
        code.block("for (Run run = pages.first_run(); run.count(); run.advance())", |code| {
            code.line("i64 row = run.row;");
            for (Axis { counted, first, .. }, length) in outer.iter().zip(&self.lengths[1..]) {
                let [first, length] = [first, length].map(|expr| code.expr(expr));
                code.line(format!("{} = {first} + take_digit(row, {length});", counted.counter));
            }
            let [first, start, end] =
                [&inner.first, &inner.counted.start, &inner.counted.end].map(|at| code.expr(at));
            let is_row = Condition::all(outer.iter().map(Axis::is_iteration));
            let is_row = tasklets::condition(code.sdfg(), &is_row);
            code.line(format!("const Span span = run.within({first}, {start}, {end});"));
            code.block(format!("if ({is_row} && span.count)"), |code| {
                code.line(format!("{} = span.begin;", inner.counted.counter));
                fill(code);
            });
        });
    }

    /// `function` is `gather` or `scatter`.
    fn transfer(&self, code: &mut Code, function: &str, first: usize, streams: &[Stream]) {
        for (number, Stream { element, .. }) in (first..).zip(streams) {
            let stride = stride(element, self.streamed.axes[0].counted.counter);
            let stride = code.expr(&stride.expect("it is a stream"));
            let (ty, address) = (stored(&element.ty), code.address(element));
            code.line(format!("{function}<{ty}>(page{number}, span, {address}, {stride});"));
        }
    }

    fn read(&self, code: &mut Code) {
        let inputs = &self.streamed.inputs;
        let mask = self.lanes.as_ref().and_then(|lanes| lanes.fold).map(|_| inputs.len());
        let buffers = 0..inputs.len() + mask.iter().len();
        mask.inspect(|_| code.line("Mask mask;"));
        code.line("for (Pages pages; pages.next_block();)");
        code.block("while (pages.next_page())", |code| {
            take_pages(code, "page_to_fill", buffers.clone());
            self.spans(code, |code| {
                self.transfer(code, "gather", 0, inputs);
                mask.inspect(|mask| code.line(format!("mask.add(page{mask}, span);")));
            });
            mask.inspect(|mask| code.line(format!("mask.finish(page{mask});")));
            code.line("finish_reading();");
            buffers.for_each(|number| code.line(format!("hand_on({number});")));
        });
    }

    fn write(&self, code: &mut Code) {
        let outputs = FIRST_OUTPUT..FIRST_OUTPUT + self.streamed.outputs.len();
        code.block("for (Pages pages; pages.next_block();)", |code| {
            code.line(format!("{} = pages.block;", self.block));
            code.nodes(&self.before);
            match &self.lanes {
                Some(Lanes { fold: Some(fold), .. }) => code.line(fold.collect()),
                Some(_) => code.block("while (pages.next_page())", |code| {
                    take_pages(code, "page_to_use", outputs.clone());
                    self.spans(code, |code| self.scatter(code));
                    code.line("finish_writing();");
                    outputs.for_each(|number| code.line(format!("hand_back({number});")));
                }),
                None => code.block("while (pages.next_page())", |code| self.compute_page(code)),
            }
            code.nodes(&self.after);
        });
        if !code.formats.is_empty() {
            code.line("docc_print_finish();");
        }
    }

    fn scatter(&self, code: &mut Code) {
        self.transfer(code, "scatter", FIRST_OUTPUT, &self.streamed.outputs);
    }

    /// The exact path. One page's results leave while the next one's are computed.
    fn compute_page(&self, code: &mut Code) {
        let Streamed { axes, inputs, body, outputs } = &self.streamed;
        let lane = |number: usize, stream: &Stream| {
            format!("lane_of<{}>(page{number}, lane)", stored(&stream.element.ty))
        };
        take_pages(code, "page_to_use", 0..inputs.len());
        take_pages(code, "page_to_fill", FIRST_OUTPUT..FIRST_OUTPUT + outputs.len());
        self.spans(code, |code| {
            let counter = axes[0].counted.counter;
            let head = format!(
                "for (u32 lane = span.lane; lane < span.lane + span.count; lane++, {counter}++)"
            );
            code.block(head, |code| {
                for (number, input) in inputs.iter().enumerate() {
                    let value = wrapped(&input.element.ty, &lane(number, input));
                    code.line(format!("{} = {value};", input.variable));
                }
                code.nodes(body);
                for (number, output) in (FIRST_OUTPUT..).zip(outputs) {
                    code.line(format!("{} = {};", lane(number, output), output.variable));
                }
            });
        });
        code.line("finish_writing();");
        self.spans(code, |code| self.scatter(code));
        (0..inputs.len()).for_each(|number| code.line(format!("hand_back({number});")));
        for number in (FIRST_OUTPUT..).take(outputs.len()) {
            code.line(format!("hand_on({number}), hand_back({number});"));
        }
    }
}

fn take_pages(code: &mut Code, function: &str, buffers: std::ops::Range<usize>) {
    buffers.for_each(|number| code.line(format!("const u32 page{number} = {function}({number});")));
}
