//! What is known of each variable at one point. A variable without an entry stands for itself.

use super::value::Value;
use crate::Variables;
use docc_sdfg::{ContainerId, Operand};
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Default)]
pub struct Environment {
    values: BTreeMap<ContainerId, Rc<Value>>,
    /// A constant or a parameter that has the same bits.
    twins: BTreeMap<ContainerId, Operand>,
    /// The symbols that any value has mentioned.
    mentioned: Variables,
}

impl Environment {
    pub fn value(&self, id: ContainerId) -> Option<&Value> {
        self.values.get(&id).map(Rc::as_ref)
    }

    pub fn twin(&self, id: ContainerId) -> Option<&Operand> {
        self.twins.get(&id)
    }

    pub fn set(&mut self, id: ContainerId, value: Option<Value>, twin: Option<Operand>) {
        self.forget(&[id].into());
        if let Some(value) = value.filter(|v| v.is_small() && !v.mentions(&|other| other == id)) {
            value.for_each_symbol(&mut |symbol| self.mentioned.extend([symbol]));
            self.values.insert(id, Rc::new(value));
        }
        self.twins.extend(twin.map(|twin| (id, twin)));
    }

    /// These variables have changed, and so has the meaning of any value that mentions them.
    pub fn forget(&mut self, changed: &Variables) {
        let mut was_mentioned = false;
        for id in changed {
            self.values.remove(id);
            self.twins.remove(id);
            was_mentioned |= self.mentioned.remove(id);
        }
        if was_mentioned {
            self.values.retain(|_, value| !value.mentions(&|id| changed.contains(&id)));
        }
    }
}
