//! The eight registries. No key may be registered twice, by any plugin.

use crate::call::{c_string, derefs_to_call, request};
use crate::flag::Detail;
use crate::trampoline::lasting;
use crate::{Call, Emitter, Flag, Nest, Outcome, Payload, Rewrite, Tiling};
use docc_plugin_abi::{self as abi, Blocking, Callback};

pub struct Context<'a> {
    call: Call<'a, abi::Context>,
}
derefs_to_call!(Context);

/// How to lower a node.
#[derive(Clone, Copy)]
pub struct Dispatcher(abi::Dispatcher);

impl Dispatcher {
    /// To other nodes.
    pub fn rewriting(rewrite: impl Fn(&mut Rewrite) -> Outcome + 'static) -> Dispatcher {
        let rewrite = lasting(move |call| Rewrite::open(call, &rewrite));
        Dispatcher(abi::Dispatcher { rewrite, emit: Callback::NONE })
    }

    /// To code.
    pub fn emitting(emit: impl Fn(&mut Emitter) -> Outcome + 'static) -> Dispatcher {
        let emit = lasting(move |call| Emitter::open(call, &emit));
        Dispatcher(abi::Dispatcher { rewrite: Callback::NONE, emit })
    }

    /// To other nodes, and to code where `rewrite` replaces nothing.
    pub fn rewriting_or_emitting(
        rewrite: impl Fn(&mut Rewrite) -> Outcome + 'static,
        emit: impl Fn(&mut Emitter) -> Outcome + 'static,
    ) -> Dispatcher {
        let emit = Dispatcher::emitting(emit).0.emit;
        Dispatcher(abi::Dispatcher { emit, ..Dispatcher::rewriting(rewrite).0 })
    }
}

/// The nodes whose lowering a target can replace, other than maps, reductions and library nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum NodeKind {
    Block = abi::NODE_BLOCK,
    For = abi::NODE_FOR,
    IfElse = abi::NODE_IF_ELSE,
    While = abi::NODE_WHILE,
    Sequence = abi::NODE_SEQUENCE,
}

/// What `-docc-tune` selects.
pub struct Target<'a> {
    /// By name, in the order in which they run.
    pub schedulers: &'a [&'a str],
    /// The name of its tile target.
    pub tiles: &'a str,
    /// Schedulers shape the outermost map to be shared out.
    pub is_parallel: bool,
}

impl<'a> Context<'a> {
    pub(crate) fn new(call: Call<'a, abi::Context>) -> Self {
        Context { call }
    }

    /// `read` checks a node from outside, and may bring its payload up to date. The payload is
    /// written as it is.
    pub fn add_library_node_serializer(
        &mut self,
        code: &str,
        read: impl Fn(&mut Payload) -> Outcome + 'static,
    ) {
        let (code, read) = (c_string(code), lasting(move |call| Payload::open(call, &read)));
        request!(self.call, add_library_node_serializer, code.as_ptr(), read, Callback::NONE);
    }

    /// The same for a payload that is stored in another form. `read` must accept both forms.
    pub fn add_converting_serializer(
        &mut self,
        code: &str,
        read: impl Fn(&mut Payload) -> Outcome + 'static,
        write: impl Fn(&mut Payload) -> Outcome + 'static,
    ) {
        let read = lasting(move |call| Payload::open(call, &read));
        let write = lasting(move |call| Payload::open(call, &write));
        request!(self.call, add_library_node_serializer, c_string(code).as_ptr(), read, write);
    }

    /// `target` may be [`ANY_TARGET`](crate::ANY_TARGET).
    pub fn add_library_node_dispatcher(&mut self, code: &str, target: &str, lower: Dispatcher) {
        let (code, target) = (c_string(code), c_string(target));
        request!(self.call, add_library_node_dispatcher, code.as_ptr(), target.as_ptr(), &lower.0);
    }

    pub fn add_map_dispatcher(&mut self, schedule: &str, lower: Dispatcher) {
        request!(self.call, add_map_dispatcher, c_string(schedule).as_ptr(), &lower.0);
    }

    pub fn add_reduce_dispatcher(&mut self, schedule: &str, lower: Dispatcher) {
        request!(self.call, add_reduce_dispatcher, c_string(schedule).as_ptr(), &lower.0);
    }

    /// `target` may be [`ANY_TARGET`](crate::ANY_TARGET).
    pub fn add_node_dispatcher(&mut self, kind: NodeKind, target: &str, lower: Dispatcher) {
        request!(self.call, add_node_dispatcher, kind as u32, c_string(target).as_ptr(), &lower.0);
    }

    pub fn add_scheduler(&mut self, name: &str, schedule: impl Fn(&mut Nest) -> Outcome + 'static) {
        let schedule = lasting(move |call| Nest::open(call, &schedule));
        request!(self.call, add_scheduler, c_string(name).as_ptr(), schedule);
    }

    /// Adds `-docc-tune=NAME`.
    pub fn add_target(&mut self, name: &str, target: &Target) {
        let (name, tiles) = (c_string(name), c_string(target.tiles));
        let owned: Vec<_> = target.schedulers.iter().copied().map(c_string).collect();
        let schedulers: Vec<_> = owned.iter().map(|scheduler| scheduler.as_ptr()).collect();
        let (first, count) = (schedulers.as_ptr(), schedulers.len());
        request!(
            self.call,
            add_target,
            name.as_ptr(),
            first,
            count,
            tiles.as_ptr(),
            target.is_parallel
        );
    }

    pub fn add_tile_target(
        &mut self,
        name: &str,
        cut: impl Fn(&Tiling) -> Outcome<Blocking> + 'static,
    ) {
        let cut = lasting(move |call| Tiling::open(call, &cut));
        request!(self.call, add_tile_target, c_string(name).as_ptr(), cut);
    }

    pub fn add_option<T>(&mut self, flag: &Flag<T>) {
        let detail = match flag.detail {
            Detail::None => String::new(),
            Detail::Placeholder(placeholder) => placeholder.into(),
            Detail::Choices(all) if all.is_empty() || all.iter().any(|one| one.contains('|')) => {
                return self.fail(&format!("`-docc-{}` needs choices, none with a `|`", flag.name));
            }
            Detail::Choices(all) => all.join("|"),
        };
        let [name, detail, help] = [flag.name, &detail, flag.help].map(c_string);
        request!(self.call, add_option, name.as_ptr(), flag.kind, detail.as_ptr(), help.as_ptr());
    }
}
