//! `docc_emitter`: a plugin's dispatchers append code.

use super::call::{Misuse, Served, handle_functions, invoke, list, text};
use super::library::Owner;
use super::registering::External;
use super::views::view;
use crate::{Emitter, LibraryDispatcher, LoopDispatcher, NodeDispatcher, Outcome, Piece, Rewriter};
use docc_llvm::{Ty, Value};
use docc_opt::{Variables, liveness, private_arrays};
use docc_plugin_abi::{self as abi, Callback, Text};
use docc_sdfg::{
    LibraryNode, Loop, Node, Operand, Operation, OperationKind, Place, Storage, Tasklet, parse,
    visit,
};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};

/// A value's low bits are its position, and its high bits tell which emitter made it.
const POSITION_BITS: u32 = 32;

struct Emitting<'a> {
    emitter: &'a mut dyn Emitter,
    node: &'a Node,
    /// The node stands for the library node in it, not for a block.
    is_library_node: bool,
    serial: u64,
    values: Vec<Value>,
    /// Inside `outline`, the only containers other than globals that can have a value.
    in_reach: Option<Variables>,
}

impl<'a> Emitting<'a> {
    fn new(emitter: &'a mut dyn Emitter, node: &'a Node, is_library_node: bool) -> Emitting<'a> {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        Emitting { emitter, node, is_library_node, serial, values: Vec::new(), in_reach: None }
    }

    fn run(
        mut self,
        owner: &Owner,
        callback: Callback<abi::Emitter>,
        piece: Option<Piece>,
    ) -> Outcome {
        let bounds = match (&piece, self.node) {
            (Some(piece), _) => Some([piece.begin, piece.end]),
            (None, Node::Loop(counted)) => {
                Some([&counted.start, &counted.end].map(|at| self.emitter.expr(at)))
            }
            _ => None,
        };
        let [begin, end] = bounds.map_or([0; 2], |bounds| bounds.map(|value| self.lend(value)));
        let workers = self.lend(piece.as_ref().map_or(self.emitter.workers(), |at| at.passed[0]));
        let worker = piece.map_or(0, |piece| self.lend(piece.worker));
        let shown = view(self.emitter.sdfg(), vec![self.node.clone()]);
        let (_, done) = invoke(owner, callback, self, |call, own| abi::Emitter {
            call,
            sdfg: own.lend(shown),
            begin,
            end,
            workers,
            worker,
            read,
            write,
            input,
            input_address,
            set_output,
            output_address,
            string,
            call_function,
            lower,
            iterate,
            outline,
            llvm_builder,
            to_llvm,
            from_llvm,
        })?;
        done.emitter.note_plugin(&owner.name);
        Ok(())
    }

    fn lend(&mut self, value: Value) -> abi::Value {
        self.values.push(value);
        self.serial << POSITION_BITS | (self.values.len() as u64 - 1)
    }

    fn value(&self, handle: abi::Value) -> Served<Value> {
        let own = self
            .values
            .get(handle as u32 as usize)
            .filter(|_| handle >> POSITION_BITS == self.serial);
        own.copied().ok_or("it passed a value that this emitter did not make".into())
    }

    fn typed(&self, handle: abi::Value, wanted: Ty) -> Served<Value> {
        let value = self.value(handle)?;
        match value.ty() == wanted {
            true => Ok(value),
            false => {
                Err(format!("it passed a value of type {} where {wanted} is needed", value.ty())
                    .into())
            }
        }
    }

    fn library_node(&self) -> Served<&'a Operation> {
        match self.node {
            Node::Block(operations) if self.is_library_node => Ok(&operations[0]),
            _ => Err("only a library node has inputs and an output".into()),
        }
    }

    fn input(&self, index: usize) -> Served<&'a Operand> {
        self.library_node()?
            .inputs
            .get(index)
            .ok_or(format!("the node has no input {index}").into())
    }

    fn output(&self) -> Served<&'a Place> {
        self.library_node()?.output.as_ref().ok_or("the node has no output".into())
    }

    fn counted(&self) -> Served<&'a Loop> {
        self.node.as_loop().ok_or("the node is no counted loop".into())
    }

    /// Holds a plugin's own edge to the verifier's rules.
    fn check(&self, input: Operand, output: Option<Place>) -> Served {
        let kind = match output {
            Some(_) => OperationKind::Tasklet(Tasklet::Copy),
            None => OperationKind::Library(LibraryNode::plain("read")),
        };
        let probe =
            self.emitter.sdfg().around(vec![Operation::new(kind, vec![input], output).into()]);
        docc_sdfg::verify_view(&probe).map_err(|problem| problem.to_string())?;
        let Some(in_reach) = &self.in_reach else { return Ok(()) };
        let is_global = |id| matches!(probe.storage(id), Storage::Global { .. });
        match visit::read(&probe.body).difference(in_reach).find(|&&id| !is_global(id)) {
            Some(id) => {
                Err(format!("it read {id} inside `outline`, which has only what iterations need")
                    .into())
            }
            None => Ok(()),
        }
    }

    fn store(&mut self, place: &Place, value: abi::Value) -> Served {
        let ty = self.emitter.llvm_type(self.emitter.sdfg().place_type(place));
        let value = self.typed(value, ty)?;
        self.emitter.write(place, value);
        Ok(())
    }
}

fn parsed<T>(result: Result<T, parse::ParseError>) -> Served<T> {
    result.map_err(|error| error.to_string().into())
}

fn require_llvm(owner: &Owner) -> Served {
    owner.uses_llvm.then_some(()).ok_or("it must set `llvm_major` to use LLVM's values".into())
}

handle_functions! {
    abi::Emitter, Emitting;

    fn read(this, _, operand: Text) -> abi::Value {
        let operand = parsed(parse::operand(this.emitter.sdfg(), text(operand)?))?;
        this.check(operand.clone(), None)?;
        let value = this.emitter.read(&operand);
        Ok(this.lend(value))
    }

    fn write(this, _, place: Text, value: abi::Value) {
        let place = parsed(parse::place(this.emitter.sdfg(), text(place)?))?;
        let stand_in = docc_sdfg::Constant::Zero(this.emitter.sdfg().place_type(&place).clone());
        this.check(Operand::Constant(stand_in), Some(place.clone()))?;
        if let (Some(in_reach), Place::Scalar(id)) = (&mut this.in_reach, &place) {
            in_reach.insert(*id);
        }
        this.store(&place, value)
    }

    fn input(this, _, index: usize) -> abi::Value {
        let value = this.emitter.read(this.input(index)?);
        Ok(this.lend(value))
    }

    fn input_address(this, _, index: usize) -> abi::Value {
        let Operand::Memory(memlet) = this.input(index)? else {
            return Err(format!("input {index} is no memlet, so it has no address").into());
        };
        let address = this.emitter.address(memlet);
        Ok(this.lend(address))
    }

    fn set_output(this, _, value: abi::Value) {
        this.store(this.output()?, value)
    }

    fn output_address(this, _) -> abi::Value {
        let Place::Memory(memlet) = this.output()? else {
            return Err("the output is no memlet, so it has no address".into());
        };
        let address = this.emitter.address(memlet);
        Ok(this.lend(address))
    }

    fn string(this, _, contents: Text) -> abi::Value {
        Ok(this.lend(this.emitter.builder().module().add_string(text(contents)?)))
    }

    fn call_function(
        this, _, symbol: Text, result: Text, arguments: *const abi::Value, count: usize,
    ) -> abi::Value {
        let symbol = Some(text(symbol)?).filter(|name| !name.is_empty());
        let symbol = symbol.filter(|name| !name.starts_with("llvm."));
        let symbol = symbol.ok_or("it can call only a C function, by its name")?;
        let arguments = list(arguments, count)?.iter().map(|&argument| this.value(argument));
        let arguments = arguments.collect::<Served<Vec<Value>>>()?;
        let returned = match result.is_null() {
            true => this.emitter.builder().module().void(),
            false => this.emitter.llvm_type(&parsed(parse::ty(text(result)?))?),
        };
        let made = this.emitter.builder().call_symbol(symbol, returned, &arguments);
        Ok(if result.is_null() { 0 } else { this.lend(made) })
    }

    fn lower(this, _) {
        if this.is_library_node {
            return Err("docc has no lowering of its own for a library node".into());
        }
        if this.in_reach.is_some() {
            return Err("inside `outline`, it must `iterate` over the piece, not `lower`".into());
        }
        this.emitter.lower_plainly(this.node).map_err(Misuse::Failed)
    }

    fn iterate(this, _, begin: abi::Value, end: abi::Value) {
        let index = this.emitter.builder().module().int(64);
        let (begin, end) = (this.typed(begin, index)?, this.typed(end, index)?);
        this.emitter.iterations(this.counted()?, begin, end).map_err(Misuse::Failed)
    }

    fn outline(this, call, body: Callback<abi::Emitter>) -> abi::Outlined {
        let (node, counted) = (this.node, this.counted()?);
        let workers = this.emitter.workers();
        let own = &visit::assigned(std::slice::from_ref(node)) | &private_arrays(counted);
        let outlined = this.emitter.outline(counted, &[workers], &mut |inner, piece| {
            let in_reach = Some(&own | &liveness::entering(counted));
            let emitting = Emitting { in_reach, ..Emitting::new(inner, node, false) };
            emitting.run(call.owner, body, Some(piece))
        });
        let outlined = outlined.map_err(Misuse::Failed)?;
        Ok(abi::Outlined {
            function: this.lend(outlined.function.value()),
            context: this.lend(outlined.context),
            context_bytes: outlined.context_bytes,
        })
    }

    fn llvm_builder(this, call) -> *mut c_void {
        require_llvm(call.owner).map(|()| this.emitter.builder().as_foreign())
    }

    fn to_llvm(this, call, value: abi::Value) -> *mut c_void {
        require_llvm(call.owner).and(this.value(value)).map(Value::as_foreign)
    }

    fn from_llvm(this, call, value: *mut c_void) -> abi::Value {
        require_llvm(call.owner)?;
        Ok(this.lend(Value::from_foreign(value).ok_or("it passed null for a value")?))
    }
}

impl External<abi::Dispatcher> {
    fn own_rewriter(&self) -> Option<&dyn Rewriter> {
        self.callbacks.rewrite.function.map(|_| self as &dyn Rewriter)
    }

    /// A node that a rewrite has declined is lowered as if there were no dispatcher.
    fn emit_node(&self, emitter: &mut dyn Emitter, node: &Node) -> Outcome {
        match self.callbacks.emit.function {
            Some(_) => {
                Emitting::new(emitter, node, false).run(&self.owner, self.callbacks.emit, None)
            }
            None => emitter.lower_plainly(node),
        }
    }
}

impl LibraryDispatcher for External<abi::Dispatcher> {
    fn rewriter(&self) -> Option<&dyn Rewriter> {
        self.own_rewriter()
    }

    fn emit(&self, emitter: &mut dyn Emitter, node: &LibraryNode, edges: &Operation) -> Outcome {
        if self.callbacks.emit.function.is_none() {
            return Err(self
                .owner
                .blame(format!("it neither rewrote nor emitted `{}`", node.code)));
        }
        Emitting::new(emitter, &edges.clone().into(), true).run(
            &self.owner,
            self.callbacks.emit,
            None,
        )
    }
}

impl LoopDispatcher for External<abi::Dispatcher> {
    fn rewriter(&self) -> Option<&dyn Rewriter> {
        self.own_rewriter()
    }

    fn emit(&self, emitter: &mut dyn Emitter, counted: &Loop) -> Outcome {
        self.emit_node(emitter, &counted.clone().into())
    }
}

impl NodeDispatcher for External<abi::Dispatcher> {
    fn rewriter(&self) -> Option<&dyn Rewriter> {
        self.own_rewriter()
    }

    fn emit(&self, emitter: &mut dyn Emitter, node: &Node) -> Outcome {
        self.emit_node(emitter, node)
    }
}
