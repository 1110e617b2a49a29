//! The state of one function that is being generated: where each container's value is.

use crate::debug::Locations;
use crate::entry::Request;
use crate::operations::ordering;
use crate::types::{llvm_constant, llvm_type};
use crate::verification::Witness;
use docc_llvm::{Block, Builder, IntPredicate, Metadata, Module, Ty, Value};
use docc_opt::Variables;
use docc_plugin::{Emitter, Failure, Outcome, Outlined, Piece};
use docc_sdfg::{
    AliasClass, ContainerId, Expr, Label, LocationId, Loop, Memlet, Node, Operand, Place, Sdfg,
    Storage, Type,
};
use std::collections::{BTreeMap, HashMap};

pub struct FunctionEmitter<'a> {
    pub request: &'a Request<'a>,
    pub sdfg: &'a Sdfg,
    pub builder: &'a Builder,
    pub locations: Locations,
    pub region: Value,
    pub workers: Value,
    /// Containers that keep one value throughout.
    pub fixed: HashMap<ContainerId, Value>,
    /// Where a `Break` and a `Continue` of each enclosing label go.
    pub jumps: Vec<(Label, Block, Option<Block>)>,
    /// Where a `Return` goes, and the phis that take its values.
    pub exit: Option<(Block, Vec<Value>)>,
    /// Where an offloaded region gives up, and the phi that takes the reason.
    pub refusal: Option<(Block, Value)>,
    /// By class: its own scope, and the scopes that it is disjoint from.
    pub scopes: BTreeMap<AliasClass, [Metadata; 2]>,
    /// In a region's reference, which no plugin has a say in.
    pub witness: Option<Witness>,
    parameters: Variables,
    /// LLVM promotes these to registers before it optimises.
    slots: HashMap<ContainerId, Value>,
}

impl<'a> FunctionEmitter<'a> {
    pub fn new(
        request: &'a Request<'a>,
        builder: &'a Builder,
        region: Value,
    ) -> FunctionEmitter<'a> {
        FunctionEmitter {
            request,
            sdfg: request.sdfg,
            builder,
            locations: Locations::default(),
            region,
            workers: builder.index(1),
            fixed: HashMap::new(),
            jumps: Vec::new(),
            exit: None,
            refusal: None,
            scopes: BTreeMap::new(),
            witness: None,
            parameters: request.sdfg.parameters(),
            slots: HashMap::new(),
        }
    }

    /// For a function of its own, which gets debug locations and alias scopes.
    pub fn generating(request: &'a Request<'a>, builder: &'a Builder, region: Value) -> Self {
        let mut emitter = FunctionEmitter::new(request, builder, region);
        emitter.locations =
            Locations::describing(builder.block().function(), request.parent, request.sdfg);
        emitter.scopes = alias_scopes(builder.module(), request.sdfg);
        emitter.locate(request.sdfg.location);
        emitter
    }

    pub fn module(&self) -> Module {
        self.builder.module()
    }

    /// Code that has no location of its own keeps the one before it.
    pub fn locate(&mut self, location: Option<LocationId>) {
        if let Some(found) = location.and_then(|id| self.locations.get(self.sdfg, id)) {
            self.builder.set_location(Some(found));
        }
    }

    fn slot(&mut self, id: ContainerId) -> Value {
        let ty = self.llvm_type(self.sdfg.ty(id));
        *self.slots.entry(id).or_insert_with(|| self.builder.stack_slot(ty))
    }

    pub fn value(&mut self, id: ContainerId) -> Value {
        if let Some(&value) = self.fixed.get(&id) {
            return value;
        }
        match self.sdfg.storage(id) {
            Storage::Variable => self.builder.load(self.llvm_type(self.sdfg.ty(id)), self.slot(id)),
            Storage::Workers => self.workers,
            Storage::Global { symbol } => {
                self.module().declare_variable(symbol, self.module().int(8))
            }
            Storage::Stack { bytes, align } => {
                let array = self.builder.stack_slot(self.module().int(8).array(*bytes));
                array.set_alignment(*align);
                self.fixed.insert(id, array);
                array
            }
            Storage::Argument | Storage::Heap { .. } | Storage::Scratch { .. } => {
                panic!("{id} was not passed in")
            }
        }
    }

    /// Gives a load or a store what its memlet says of it.
    pub fn describe_access(&self, access: Value, memlet: &Memlet) {
        access.set_alignment(memlet.align);
        if memlet.volatile {
            access.set_volatile();
        }
        if let Some([own, others]) = memlet.class.and_then(|class| self.scopes.get(&class)) {
            access.set_metadata("alias.scope", *own);
            access.set_metadata("noalias", *others);
        }
    }
}

fn alias_scopes(module: Module, sdfg: &Sdfg) -> BTreeMap<AliasClass, [Metadata; 2]> {
    let domain = module.unique_metadata_node(&[]);
    let mut scopes = BTreeMap::new();
    let mut others = BTreeMap::<AliasClass, Vec<Metadata>>::new();
    for (a, b) in sdfg.disjoint_classes.iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
        let scope = *scopes.entry(b).or_insert_with(|| module.unique_metadata_node(&[domain]));
        others.entry(a).or_default().push(scope);
    }
    let lists = |(class, own)| {
        (class, [module.metadata_node(&[own]), module.metadata_node(&others[&class])])
    };
    scopes.into_iter().map(lists).collect()
}

impl Emitter for FunctionEmitter<'_> {
    fn sdfg(&self) -> &Sdfg {
        self.sdfg
    }

    fn builder(&self) -> &Builder {
        self.builder
    }

    fn llvm_type(&self, ty: &Type) -> Ty {
        llvm_type(self.module(), ty)
    }

    fn region(&self) -> Value {
        self.region
    }

    fn workers(&self) -> Value {
        self.workers
    }

    fn expr(&mut self, expr: &Expr) -> Value {
        self.evaluate(expr, &mut None)
    }

    fn read(&mut self, operand: &Operand) -> Value {
        match operand {
            Operand::Scalar(id) => self.value(*id),
            Operand::Constant(constant) => llvm_constant(self.module(), constant),
            Operand::Symbolic(expr, bits) => {
                self.builder.resize(self.expr(expr), self.module().int(*bits))
            }
            Operand::Memory(memlet) => {
                let load = self.builder.load(self.llvm_type(&memlet.ty), self.address(memlet));
                self.describe_access(load, memlet);
                memlet.ordering.inspect(|&order| load.set_ordering(ordering(order)));
                load
            }
        }
    }

    fn assign(&mut self, variable: ContainerId, value: Value) {
        if self.parameters.contains(&variable) || *self.sdfg.storage(variable) != Storage::Variable
        {
            self.fixed.insert(variable, value);
        } else {
            self.builder.store(self.slot(variable), value);
        }
    }

    fn write(&mut self, place: &Place, value: Value) {
        match place {
            Place::Scalar(id) => self.assign(*id, value),
            Place::Memory(memlet) => {
                let store = self.builder.store(self.address(memlet), value);
                self.describe_access(store, memlet);
                memlet.ordering.inspect(|&order| store.set_ordering(ordering(order)));
            }
        }
    }

    fn address(&mut self, memlet: &Memlet) -> Value {
        let (base, start) = (self.value(memlet.base), memlet.subset.start());
        match (start.is_zero(), memlet.in_bounds) {
            (true, _) => base,
            (false, true) => self.builder.offset_in_bounds(base, self.expr(&start)),
            (false, false) => self.builder.offset(base, self.expr(&start)),
        }
    }

    fn nodes(&mut self, nodes: &[Node]) -> Outcome {
        nodes.iter().try_for_each(|node| self.node(node))
    }

    fn lower_plainly(&mut self, node: &Node) -> Outcome {
        self.plain_node(node)
    }

    fn note_plugin(&mut self, name: &str) {
        self.request.last_plugin.replace(Some(name.into()));
    }

    fn refuse_for(&mut self, reason: Value) -> Outcome {
        let misplaced =
            || Failure::Fatal("only an offloaded region can use a device's nodes".into());
        let ((refused, phi), builder) = (self.refusal.ok_or_else(misplaced)?, self.builder);
        phi.add_incoming(reason, builder.block());
        builder
            .require(builder.compare(IntPredicate::LLVMIntEQ, reason, reason.ty().zero()), refused);
        Ok(())
    }

    fn count(
        &mut self,
        begin: Value,
        end: Value,
        body: &mut dyn FnMut(&mut dyn Emitter, Value) -> Outcome,
    ) -> Outcome {
        self.counted_loop(begin, end, body).map(drop)
    }

    fn outline(
        &mut self,
        counted: &Loop,
        passed: &[Value],
        body: &mut dyn FnMut(&mut dyn Emitter, Piece) -> Outcome,
    ) -> Outcome<Outlined> {
        self.outline_loop(counted, passed, body)
    }
}
