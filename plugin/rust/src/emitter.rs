//! The handle through which a dispatcher appends code.

use crate::call::{Brand, c_string, derefs_to_call, request};
use crate::trampoline::borrowed;
use crate::views::{library_node, only_node};
use crate::{Call, Outcome};
use docc_plugin_abi as abi;
use docc_sdfg::{Expr, Node, Operand, Operation, Place, Sdfg, Type, spell};
use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomData;

/// A value in generated code. It cannot outlive the callback that made it:
///
/// ```compile_fail,E0521
/// # use docc_plugin_api::Dispatcher;
/// let kept = std::cell::Cell::new(None);
/// Dispatcher::emitting(move |emitter| Ok(kept.set(Some(emitter.workers()))));
/// ```
///
/// Nor can it reach another function:
///
/// ```compile_fail,E0521
/// # use docc_plugin_api::Dispatcher;
/// Dispatcher::emitting(|emitter| {
///     let (begin, end) = emitter.bounds()?;
///     emitter.outline(|inner| Ok(inner.iterate(begin, end)));
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy)]
pub struct Value<'a>(abi::Value, Brand<'a>);

/// A function `void (void *context, int64_t begin, int64_t end, int64_t worker)`, and its context.
#[derive(Clone, Copy)]
pub struct Outlined<'a> {
    pub function: Value<'a>,
    pub context: Value<'a>,
    pub context_bytes: u64,
}

/// Lowers a node to code, which each method appends.
pub struct Emitter<'a> {
    call: Call<'a, abi::Emitter>,
    sdfg: &'a Sdfg,
    node: &'a Node,
}
derefs_to_call!(Emitter);

impl Value<'_> {
    fn new(raw: abi::Value) -> Self {
        Value(raw, PhantomData)
    }

    fn present(raw: abi::Value) -> Option<Self> {
        (raw != 0).then(|| Value::new(raw))
    }
}

impl<'a> Emitter<'a> {
    pub(crate) fn open(
        call: Call<abi::Emitter>,
        work: impl FnOnce(&mut Emitter) -> Outcome,
    ) -> Outcome {
        let sdfg = &call.view(|raw| raw.sdfg)?;
        work(&mut Emitter { call: call.shortened(), sdfg, node: only_node(sdfg)? })
    }

    /// A view of the node.
    pub fn sdfg(&self) -> &'a Sdfg {
        self.sdfg
    }

    pub fn node(&self) -> &'a Node {
        self.node
    }

    /// The node with its edges, if it is a library node.
    pub fn operation(&self) -> Outcome<&'a Operation> {
        library_node(self.node)
    }

    /// The bounds of a counted loop. Inside [`Emitter::outline`], those of the piece to run.
    pub fn bounds(&self) -> Outcome<(Value<'a>, Value<'a>)> {
        let [begin, end] = self.field(|raw| [raw.begin, raw.end]).map(Value::present);
        begin.zip(end).ok_or("the node is no counted loop".into())
    }

    /// How many workers may run the loop at once.
    pub fn workers(&self) -> Value<'a> {
        Value::new(self.field(|raw| raw.workers))
    }

    /// Inside [`Emitter::outline`], which worker this is.
    pub fn worker(&self) -> Option<Value<'a>> {
        Value::present(self.field(|raw| raw.worker))
    }

    pub fn read(&mut self, operand: &Operand) -> Value<'a> {
        let operand = c_string(&spell::operand(operand));
        Value::new(request!(self.call, read, operand.as_ptr()))
    }

    /// An expression, as an `i64`.
    pub fn index(&mut self, expr: impl Into<Expr>) -> Value<'a> {
        self.read(&Operand::index(expr.into()))
    }

    pub fn write(&mut self, place: &Place, value: Value<'a>) {
        let place = c_string(&match place {
            Place::Scalar(id) => id.to_string(),
            Place::Memory(memlet) => spell::memlet(memlet),
        });
        request!(self.call, write, place.as_ptr(), value.0);
    }

    /// The value of one of a library node's inputs.
    pub fn input(&mut self, index: usize) -> Value<'a> {
        Value::new(request!(self.call, input, index))
    }

    /// The address of an input that is a memlet.
    pub fn input_address(&mut self, index: usize) -> Value<'a> {
        Value::new(request!(self.call, input_address, index))
    }

    pub fn set_output(&mut self, value: Value<'a>) {
        request!(self.call, set_output, value.0);
    }

    /// The address of an output that is a memlet.
    pub fn output_address(&mut self) -> Value<'a> {
        Value::new(request!(self.call, output_address))
    }

    /// The address of a constant C string.
    pub fn string(&mut self, text: &str) -> Value<'a> {
        if text.contains('\0') {
            self.fail("a C string cannot hold a null character");
        }
        Value::new(request!(self.call, string, c_string(text).as_ptr()))
    }

    /// Calls a C function that the program links.
    pub fn call(&mut self, symbol: &str, result: &Type, arguments: &[Value<'a>]) -> Value<'a> {
        Value::new(self.call_function(symbol, Some(result), arguments))
    }

    /// Calls one that returns nothing.
    pub fn call_void(&mut self, symbol: &str, arguments: &[Value<'a>]) {
        self.call_function(symbol, None, arguments);
    }

    fn call_function(
        &mut self,
        symbol: &str,
        result: Option<&Type>,
        arguments: &[Value],
    ) -> abi::Value {
        let (symbol, result) = (c_string(symbol), result.map(|ty| c_string(&ty.to_string())));
        let result = result.as_ref().map_or(std::ptr::null(), |ty| ty.as_ptr());
        let values: Vec<abi::Value> = arguments.iter().map(|value| value.0).collect();
        request!(self.call, call_function, symbol.as_ptr(), result, values.as_ptr(), values.len())
    }

    /// The node as docc lowers it by itself. A map or reduction runs in order.
    pub fn lower(&mut self) {
        request!(self.call, lower);
    }

    /// Some iterations of a counted loop, in order.
    pub fn iterate(&mut self, begin: Value<'a>, end: Value<'a>) {
        request!(self.call, iterate, begin.0, end.0);
    }

    /// A new function for pieces of a counted loop, whose code `body` emits. The context holds a
    /// copy of each value that iterations need. No two pieces may run at once as the same worker.
    pub fn outline(&mut self, body: impl FnOnce(&mut Emitter) -> Outcome) -> Outlined<'a> {
        let body = Cell::new(Some(body));
        let once = |call: Call<abi::Emitter>| {
            Emitter::open(call, body.take().ok_or("docc asked twice for one outlined function")?)
        };
        let abi::Outlined { function, context, context_bytes } =
            request!(self.call, outline, borrowed(&once));
        Outlined { function: Value::new(function), context: Value::new(context), context_bytes }
    }

    /// For plugins that set `llvm_major`: an `LLVMBuilderRef` at the end of the code so far, where
    /// it must be left. Null after a failure.
    pub fn llvm_builder(&mut self) -> *mut c_void {
        request!(self.call, llvm_builder)
    }

    /// For plugins that set `llvm_major`: the `LLVMValueRef`. Null after a failure.
    pub fn to_llvm(&mut self, value: Value<'a>) -> *mut c_void {
        request!(self.call, to_llvm, value.0)
    }

    /// For plugins that set `llvm_major`, which call LLVM's C API and so are unsafe already.
    ///
    /// # Safety
    /// `value` is a live `LLVMValueRef` of the module that is being generated.
    pub unsafe fn adopt_llvm(&mut self, value: *mut c_void) -> Value<'a> {
        Value::new(request!(self.call, from_llvm, value))
    }
}
