//! What some code would hold if its calls were inlined.

use crate::prepare::MAX_ONLY_CALLED;
use docc_llvm::{Function, Value};
use std::cell::RefCell;
use std::collections::HashMap;

/// In levels of calls.
const MAX_DEPTH: usize = 4;

/// What is known of each function, by how many further levels were looked at.
pub type Memory<T> = RefCell<HashMap<(Function, usize), T>>;

#[derive(Default)]
pub struct Callees {
    floats: Memory<bool>,
    sizes: Memory<Option<usize>>,
}

impl Callees {
    pub fn have_floats(&self, code: &[Value]) -> bool {
        self.floats_within(code, MAX_DEPTH)
    }

    /// In instructions. `None` if a callee has a loop, or cannot be seen.
    pub fn straight_size(&self, code: &[Value]) -> Option<usize> {
        self.size_within(code, MAX_DEPTH)
    }

    fn floats_within(&self, code: &[Value], depth: usize) -> bool {
        let in_callee = |callee: Function| {
            remembered(&self.floats, (callee, depth), || {
                inlinable_body(callee).is_some_and(|body| self.floats_within(&body, depth - 1))
            })
        };
        has_floats(code)
            || depth > 0 && code.iter().filter_map(|one| one.called_function()).any(in_callee)
    }

    fn size_within(&self, code: &[Value], depth: usize) -> Option<usize> {
        let of_call = |call: &Value| match call.intrinsic_name() {
            Some(name) => (!name.starts_with("mem")).then_some(0),
            None => {
                let callee = call.called_function().filter(|_| depth > 0)?;
                remembered(&self.sizes, (callee, depth), || {
                    let body = inlinable_body(callee).filter(|_| !callee.has_loop())?;
                    self.size_within(&body, depth - 1)
                })
            }
        };
        let mut calls = code.iter().filter(|one| one.is_call());
        calls.try_fold(code.len(), |size, call| size.checked_add(of_call(call)?))
    }
}

pub fn remembered<T: Copy>(
    known: &Memory<T>,
    key: (Function, usize),
    find: impl FnOnce() -> T,
) -> T {
    let earlier = known.borrow().get(&key).copied();
    earlier.unwrap_or_else(|| {
        let found = find();
        known.borrow_mut().insert(key, found);
        found
    })
}

fn inlinable_body(callee: Function) -> Option<Vec<Value>> {
    let body: Vec<Value> = callee.instructions().take(MAX_ONLY_CALLED + 1).collect();
    (1..=MAX_ONLY_CALLED).contains(&body.len()).then_some(body)
}

fn has_floats(code: &[Value]) -> bool {
    code.iter().any(|one| one.stored_value().unwrap_or(*one).ty().has_floats())
}
