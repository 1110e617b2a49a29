//! AMD's `printf`: a thread begins a message, appends its format and values, and marks the last.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use docc_standin_device::printf::{self, Values};
use docc_standin_device::{Caller, External, Fault, Status};

type Result<T> = std::result::Result<T, Box<Fault>>;

pub fn function(name: &str) -> Option<External> {
    match name {
        "__ockl_printf_begin" => Some(Box::new(begin)),
        "__ockl_printf_append_args" => Some(Box::new(append_scalars)),
        "__ockl_printf_append_string_n" => Some(Box::new(append_string)),
        _ => None,
    }
}

enum Item {
    Scalar(u64),
    String(Vec<u8>),
}

#[derive(Default)]
struct Message(VecDeque<Item>);

/// The unfinished messages, by descriptor.
fn messages() -> MutexGuard<'static, BTreeMap<u64, Message>> {
    static MESSAGES: Mutex<BTreeMap<u64, Message>> = Mutex::new(BTreeMap::new());
    MESSAGES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn begin(_: &mut Caller, _version: &[u64]) -> Result<u64> {
    let mut messages = messages();
    let descriptor = messages.keys().next_back().map_or(1, |last| last + 1);
    messages.insert(descriptor, Message::default());
    Ok(descriptor)
}

fn append_scalars(_: &mut Caller, arguments: &[u64]) -> Result<u64> {
    let &[descriptor, count @ 0..=7, ref values @ .., is_last] = arguments else {
        return Err(misuse("more than 7 values at once"));
    };
    append(descriptor, values[..count as usize].iter().copied().map(Item::Scalar), is_last)
}

fn append_string(caller: &mut Caller, arguments: &[u64]) -> Result<u64> {
    let &[descriptor, start, length, is_last] = arguments else {
        return Err(misuse("a wrong signature"));
    };
    let bytes = (start..start + length).map(|address| Ok(caller.read(address, 1)? as u8));
    let mut bytes = bytes.collect::<Result<Vec<_>>>()?;
    if bytes.pop().is_some_and(|last| last != 0) {
        return Err(misuse("a string whose length leaves out its NUL"));
    }
    append(descriptor, [Item::String(bytes)], is_last)
}

fn append(descriptor: u64, items: impl IntoIterator<Item = Item>, is_last: u64) -> Result<u64> {
    let mut messages = messages();
    let mut message = messages.remove(&descriptor).ok_or_else(|| misuse("no such message"))?;
    message.0.extend(items);
    if is_last == 0 {
        messages.insert(descriptor, message);
    } else {
        printf::print(&message.string()?, &mut message)?;
    }
    Ok(descriptor)
}

impl Values for Message {
    fn scalar(&mut self, _size: u64) -> Result<u64> {
        let Some(Item::Scalar(bits)) = self.0.pop_front() else {
            return Err(misuse("a missing number"));
        };
        Ok(bits)
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        let Some(Item::String(bytes)) = self.0.pop_front() else {
            return Err(misuse("a missing string"));
        };
        Ok(bytes)
    }
}

fn misuse(what: &str) -> Box<Fault> {
    Fault::new(Status::LAUNCH_FAILED, format!("printf: {what}"))
}
