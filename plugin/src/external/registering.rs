//! `docc_context`: a plugin adds its entries to the registries.

use super::call::{Misuse, Served, handle_functions, invoke, list, text};
use super::library::Owner;
use crate::{ANY_TARGET, Context, NO_TARGET, NodeKind, OptionKind, Outcome, Registered, Target};
use docc_plugin_abi::{self as abi, Callback, Text};
use std::rc::Rc;

/// Callbacks of one plugin, which implement the trait of the registry that they are in.
pub struct External<Callbacks> {
    pub owner: Rc<Owner>,
    pub callbacks: Callbacks,
}

pub struct Serializer {
    pub read: Callback<abi::Payload>,
    pub write: Callback<abi::Payload>,
}

struct Registration<'a> {
    context: &'a mut Context,
    owner: &'a Rc<Owner>,
}

pub fn register(
    context: &mut Context,
    owner: &Rc<Owner>,
    callback: Callback<abi::Context>,
) -> Outcome {
    invoke(owner, callback, Registration { context, owner }, |call, _| abi::Context {
        call,
        add_library_node_serializer,
        add_library_node_dispatcher,
        add_map_dispatcher,
        add_reduce_dispatcher,
        add_node_dispatcher,
        add_scheduler,
        add_target,
        add_tile_target,
        add_option,
    })?;
    // Earlier plugins' targets have passed already.
    for (name, target) in context.schedulers.targets.iter() {
        let is_unknown =
            |scheduler: &&String| context.schedulers.schedulers.get(*scheduler).is_none();
        let scheduler = target.schedulers.iter().find(is_unknown).map(|name| ("scheduler", name));
        let tiles = context.tile_targets.get(&target.tiles).is_none();
        if let Some((kind, part)) = scheduler.or(tiles.then_some(("tile target", &target.tiles))) {
            return Err(
                owner.blame(format!("its target `{name}` needs the unknown {kind} `{part}`"))
            );
        }
    }
    Ok(())
}

impl Registration<'_> {
    fn entry<T>(&self, callbacks: T) -> Box<External<T>> {
        Box::new(External { owner: self.owner.clone(), callbacks })
    }

    fn callback<H>(&self, callback: Callback<H>) -> Served<Box<External<Callback<H>>>> {
        callback
            .function
            .map(|_| self.entry(callback))
            .ok_or("it registered a null callback".into())
    }

    fn dispatcher(&self, given: &[abi::Dispatcher]) -> Served<Box<External<abi::Dispatcher>>> {
        let abi::Dispatcher { rewrite, emit } = given[0];
        match (rewrite.function, emit.function) {
            (None, None) => Err("it registered a dispatcher with neither callback".into()),
            _ => Ok(self.entry(given[0])),
        }
    }
}

fn unique(registered: Registered) -> Served {
    registered.map_err(|duplicate| duplicate.to_string().into())
}

/// Keys appear in flags, remarks and the text form.
fn key(name: &str) -> Served<String> {
    let is_plain = |character: char| character.is_alphanumeric() || "-_.:".contains(character);
    match !name.is_empty() && name.chars().all(is_plain) {
        true => Ok(name.into()),
        false => Err(format!("the name `{name}` must be letters, digits and any of `-_.:`").into()),
    }
}

fn target_key(name: &str) -> Served<String> {
    if name == ANY_TARGET { Ok(name.into()) } else { key(name) }
}

handle_functions! {
    abi::Context, Registration;

    fn add_library_node_serializer(
        this, _, code: Text, read: Callback<abi::Payload>, write: Callback<abi::Payload>,
    ) {
        let entry = this.entry(Serializer { read: this.callback(read)?.callbacks, write });
        unique(this.context.library_serializers.add(key(text(code)?)?, entry))
    }

    fn add_library_node_dispatcher(this, _, code: Text, target: Text, given: *const abi::Dispatcher) {
        let key = (key(text(code)?)?, target_key(text(target)?)?);
        unique(this.context.library_dispatchers.add(key, this.dispatcher(list(given, 1)?)?))
    }

    fn add_map_dispatcher(this, _, schedule: Text, given: *const abi::Dispatcher) {
        let entry = this.dispatcher(list(given, 1)?)?;
        unique(this.context.map_dispatchers.add(key(text(schedule)?)?, entry))
    }

    fn add_reduce_dispatcher(this, _, schedule: Text, given: *const abi::Dispatcher) {
        let entry = this.dispatcher(list(given, 1)?)?;
        unique(this.context.reduce_dispatchers.add(key(text(schedule)?)?, entry))
    }

    fn add_node_dispatcher(this, _, kind: u32, target: Text, given: *const abi::Dispatcher) {
        let kind = match kind {
            abi::NODE_BLOCK => NodeKind::Block,
            abi::NODE_FOR => NodeKind::For,
            abi::NODE_IF_ELSE => NodeKind::IfElse,
            abi::NODE_WHILE => NodeKind::While,
            abi::NODE_SEQUENCE => NodeKind::Sequence,
            _ => return Err(format!("{kind} is no kind of node").into()),
        };
        let entry = this.dispatcher(list(given, 1)?)?;
        unique(this.context.node_dispatchers.add((kind, target_key(text(target)?)?), entry))
    }

    fn add_scheduler(this, _, name: Text, callback: Callback<abi::Nest>) {
        let entry = this.callback(callback)?;
        unique(this.context.schedulers.schedulers.add(key(text(name)?)?, entry))
    }

    fn add_target(
        this, _, name: Text, schedulers: *const Text, count: usize, tiles: Text, is_parallel: bool,
    ) {
        let name = Some(key(text(name)?)?).filter(|name| name != NO_TARGET);
        let name = name.ok_or(format!("no target can be named `{NO_TARGET}`"))?;
        let schedulers = list(schedulers, count)?.iter().map(|&name| key(text(name)?));
        let schedulers = schedulers.collect::<Result<_, Misuse>>()?;
        let target = Target { schedulers, tiles: key(text(tiles)?)?, is_parallel, takes_rows: false, offloader: None };
        unique(this.context.schedulers.targets.add(name, Box::new(target)))
    }

    fn add_tile_target(this, _, name: Text, callback: Callback<abi::Tiling>) {
        let entry = this.callback(callback)?;
        unique(this.context.tile_targets.add(key(text(name)?)?, entry))
    }

    fn add_option(this, _, name: Text, kind: u32, detail: Text, help: Text) {
        let kind = match kind {
            abi::OPTION_SWITCH => OptionKind::Switch,
            abi::OPTION_INTEGER => OptionKind::Integer,
            abi::OPTION_REAL => OptionKind::Real,
            abi::OPTION_TEXT => OptionKind::Text(text(detail)?.into()),
            abi::OPTION_CHOICE => OptionKind::Choice(text(detail)?.split('|').map(String::from).collect()),
            _ => return Err(format!("{kind} is no kind of option").into()),
        };
        unique(this.context.options.declare(&key(text(name)?)?, kind, text(help)?))
    }
}
