//! What generating a region and generating a replacement have in common.

use crate::session::Session;
use docc_codegen::{Description, Request};
use docc_llvm::{Attribute, AttributeSlot, DebugLocation, Function, Host};
use docc_plugin::{Failure, Outcome};
use docc_sdfg::Sdfg;
use std::cell::RefCell;

/// Marks a function that has been through docc, should a pass meet it again.
/// `llvm/bridge/divisions.cpp` looks for it too.
pub const DONE: &str = "docc-done";

pub struct Generator<'a> {
    session: &'a Session,
    last_plugin: RefCell<Option<String>>,
}

impl<'a> Generator<'a> {
    pub fn new(session: &'a Session) -> Generator<'a> {
        Generator { session, last_plugin: RefCell::new(None) }
    }

    pub fn request(
        &'a self,
        sdfg: &'a Sdfg,
        parent: Function,
        description: &'a Description,
    ) -> Request<'a> {
        let Generator { session: Session { context, settings, .. }, last_plugin } = self;
        let (target, runtime_dir) = (&settings.target, &settings.runtime_dir);
        Request {
            context,
            target,
            sdfg,
            offloaded: None,
            reference: Err("a plugin supplies it"),
            parent,
            description,
            runtime_dir,
            last_plugin,
        }
    }

    /// Verifies and marks those of the functions that have bodies.
    pub fn finish(&self, functions: impl Iterator<Item = Function>) -> Outcome {
        for function in functions.filter(|function| !function.value().is_declaration()) {
            function.verify().map_err(|problem| match self.last_plugin.take() {
                Some(plugin) => {
                    Failure::of_plugin(&plugin, format!("it emitted invalid code: {problem}"))
                }
                None => Failure::Internal(problem),
            })?;
            function.add_attribute(AttributeSlot::Function, &Attribute::text(DONE, ""));
        }
        Ok(())
    }
}

/// Generated code repeats itself, and LLVM would spend longer on compiling that than this takes.
pub fn shrink_if_unoptimised(host: &Host, function: Function) {
    if function.has_attribute("optnone") {
        function.value().remove_attribute("optnone");
        host.run_passes(function, "mem2reg,early-cse,simplifycfg");
        function.add_attribute(AttributeSlot::Function, &Attribute::flag("optnone"));
    }
}

/// Without a location, a region goes by its number in its function.
pub fn describe(
    function: Function,
    at: Option<DebugLocation>,
    number: usize,
    summary: &str,
) -> Description {
    Description {
        function: docc_lift::demangle(&function.name()),
        location: at.map(DebugLocation::position).map_or(format!("loop {number}"), |at| {
            format!("{}:{}:{}", at.file, at.line, at.column)
        }),
        summary: summary.into(),
    }
}
