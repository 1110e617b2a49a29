//! `sdfg_lookup`: docc asks whether to replace a function.

use crate::Call;
use crate::call::{c_string, derefs_to_call, request};
use docc_plugin_abi as abi;
use docc_sdfg::{Module, Sdfg, Signature, json};

pub struct Lookup<'a> {
    call: Call<'a, abi::Lookup>,
}
derefs_to_call!(Lookup);

impl<'a> Lookup<'a> {
    pub(crate) fn new(call: Call<'a, abi::Lookup>) -> Self {
        Lookup { call }
    }

    /// Mangled.
    pub fn name(&self) -> &'a str {
        self.text(|raw| raw.name)
    }

    /// What a replacement must take and return. `None` if no SDFG can.
    pub fn signature(&self) -> Option<Signature> {
        crate::text::signature(self.text(|raw| raw.signature))
    }

    /// Adds to the answer. One SDFG must be called [`Lookup::name`]; the others are helpers.
    pub fn answer(&mut self, sdfg: &Sdfg) {
        request!(self.call, answer, c_string(&json::write(sdfg)).as_ptr());
    }

    /// Adds several functions to the answer, with their globals.
    pub fn answer_module(&mut self, module: &Module) {
        request!(self.call, answer, c_string(&json::write_module(module)).as_ptr());
    }
}
