//! The dispatchers of a kernel's two maps: one over the blocks of a grid, around one over the
//! threads of a block.

use docc_llvm::{Attribute, AttributeSlot, Builder, Function, Linkage, Module, Opcode, Ty, Value};
use docc_plugin::{Context, Emitter, Failure, LoopDispatcher, Outcome, Outlined, Registered};
use docc_sdfg::{ContainerId, Loop, Schedule, Type};

const BLOCKS: &str = "gpu.blocks";
const THREADS: &str = "gpu.threads";
/// A setting of the former: the variable that holds the session.
const SESSION: &str = "session";

/// Stand in the host's module for the device's intrinsics.
pub const BLOCK: &str = "docc.gpu.block";
pub const THREAD: &str = "docc.gpu.thread";
/// The attribute of a kernel, with the threads of its blocks; and of the function that it calls.
pub const KERNEL: &str = "docc-kernel";
const BODY: &str = "docc-kernel-body";

/// `DOCC_MAX_BLOCKS_X` in `runtime/stub/device.h`. A block runs several iterations beyond that.
const MAX_BLOCKS: i128 = 4_194_303;
const MAX_NAME: usize = 80;

pub fn register(context: &mut Context) -> Registered {
    context.map_dispatchers.add(BLOCKS, Box::new(Blocks))?;
    context.map_dispatchers.add(THREADS, Box::new(Threads))
}

pub fn over_blocks(session: ContainerId) -> Schedule {
    let mut schedule = Schedule::new(BLOCKS);
    schedule.settings.insert(SESSION.into(), session.as_u32().into());
    schedule
}

pub fn over_threads() -> Schedule {
    Schedule::new(THREADS)
}

pub fn device_functions(module: Module) -> Vec<Function> {
    let is_marked =
        |function: &Function| function.has_attribute(KERNEL) || function.has_attribute(BODY);
    module.functions().into_iter().filter(is_marked).collect()
}

fn malformed() -> Failure {
    Failure::Fatal(format!("the schedules `{BLOCKS}` and `{THREADS}` are for docc's own kernels"))
}

struct Blocks;

impl LoopDispatcher for Blocks {
    fn emit(&self, emitter: &mut dyn Emitter, map: &Loop) -> Outcome {
        let threads =
            map.only_child().and_then(|inner| inner.end.as_constant()).ok_or_else(malformed)?;
        let session = session_of(emitter, map).ok_or_else(malformed)?;
        let (session, blocks) = (emitter.read(&session.into()), emitter.expr(&map.end));
        let grid = emitter
            .builder()
            .call_intrinsic("smin", &[blocks, emitter.builder().index(MAX_BLOCKS)]);
        let outlined = emitter.outline(map, &[blocks, grid], &mut |inner, piece| {
            let ([blocks, grid], builder) = ([piece.passed[0], piece.passed[1]], inner.builder());
            let own = builder.call_symbol(BLOCK, blocks.ty(), &[]);
            let (before, head, after) = (builder.block(), builder.add_block(), builder.add_block());
            builder.jump(head);
            builder.move_to(head);
            let block = builder.phi(own.ty());
            block.add_incoming(own, before);
            inner.assign(map.counter, block);
            inner.nodes(&map.body)?;
            let builder = inner.builder();
            let next = builder.binary(Opcode::LLVMAdd, block, grid);
            block.add_incoming(next, builder.block());
            builder.branch(
                builder.compare(docc_llvm::IntPredicate::LLVMIntSLT, next, blocks),
                head,
                after,
            );
            builder.move_to(after);
            Ok(())
        })?;
        let (builder, name) = (emitter.builder(), add_kernel(&outlined, threads));
        let [one, threads, bytes] =
            [1, threads, outlined.context_bytes.into()].map(|n| builder.index(n));
        let name = builder.module().add_string(&name);
        let arguments = [session, name, grid, one, one, threads, outlined.context, bytes];
        builder.call_symbol("__docc_v1_device_launch", builder.module().void(), &arguments);
        Ok(())
    }
}

fn session_of(emitter: &dyn Emitter, map: &Loop) -> Option<ContainerId> {
    let number = map.schedule()?.settings.get(SESSION)?.as_u64()?;
    let (id, container) = emitter.sdfg().containers.iter().nth(number as usize)?;
    (container.ty == Type::Pointer).then_some(id)
}

/// Adds a function whose parameters are the words of the context, and returns its name. A back end
/// takes a kernel's pointers to be to global memory, which it could not tell of a struct's.
fn add_kernel(outlined: &Outlined, threads: i128) -> String {
    let (body, layout, module) = (outlined.function, outlined.layout, outlined.function.module());
    let mut words: Vec<Ty> = vec![module.int(64); outlined.context_bytes as usize / 8];
    for (field, ty) in (0..).zip(layout.fields()).filter(|(_, ty)| ty.is_pointer()) {
        words[module.field_offset(layout, field) as usize / 8] = ty;
    }
    // PTX allows no other characters in a name.
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
    let stem: String = body.name().chars().map(plain).take(MAX_NAME).collect();
    let free = (0..).map(|number| format!("docc_{stem}_{number}"));
    let name =
        { free }.find(|name| module.symbol(name).is_none()).expect("there is no last number");

    let kernel = module.add_function(&name, module.void().function(&words));
    kernel.value().set_linkage(Linkage::LLVMInternalLinkage);
    let mark = |function: Function, name, text: &str| {
        function.add_attribute(AttributeSlot::Function, &Attribute::text(name, text));
    };
    mark(kernel, "target-features", &body.text_attribute("target-features").unwrap_or_default());
    mark(kernel, KERNEL, &threads.to_string());
    mark(body, BODY, "");
    let builder = Builder::at_end(kernel.add_block());
    let context = builder.stack_slot(layout);
    for (position, word) in (0..).zip(kernel.parameters()) {
        builder.store(builder.offset_in_bounds(context, builder.index(8 * position)), word);
    }
    let unused: Value = builder.index(0);
    builder.call_function(body, &[context, unused, unused, unused]);
    builder.return_void();
    name
}

struct Threads;

impl LoopDispatcher for Threads {
    fn emit(&self, emitter: &mut dyn Emitter, map: &Loop) -> Outcome {
        let builder = emitter.builder();
        let thread = builder.call_symbol(THREAD, builder.module().int(64), &[]);
        emitter.assign(map.counter, thread);
        emitter.nodes(&map.body)
    }
}
