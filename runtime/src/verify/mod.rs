//! `DOCC_VERIFY=1`: one call of a region, run both ways.
//!
//! The region's reference runs first, and announces each store. Those are then undone, the optimised
//! code runs, and what it leaves is compared with what the reference left.

mod shadow;

use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::abi::{Region, string};
use crate::ambient::{Ambient, preserving};
use crate::errno;
use crate::message::say;
use crate::profile::Record;
use shadow::{Difference, Lane, Shadow};

const TOO_LARGE: &CStr = c"it writes to over 1 GiB";

/// `struct docc_verifier`.
#[repr(C)]
pub struct Table {
    begin: unsafe extern "C" fn(&Region, *const c_char, i32) -> Option<Box<Check>>,
    store: unsafe extern "C" fn(&mut Check, Option<&'static Store>, usize, i64, usize) -> i32,
    undo: unsafe extern "C" fn(&mut Check),
    end: unsafe extern "C" fn(Box<Check>, i32),
}

pub static TABLE: Table = Table { begin, store, undo, end };

/// `struct docc_store`.
#[repr(C)]
pub struct Store {
    what: *const c_char,
    lane: Lane,
}

pub struct Check {
    record: &'static Record,
    shadow: Shadow<&'static Store>,
    before: Ambient,
    /// What the reference left there, if it can set it at all.
    errno: Option<c_int>,
    is_whole: bool,
}

/// # Safety
/// `obstacle` is null or a C string.
unsafe extern "C" fn begin(
    region: &Region,
    obstacle: *const c_char,
    sets_errno: i32,
) -> Option<Box<Check>> {
    preserving(None, |caller| {
        let record = region.record();
        // SAFETY: the caller's promise.
        if let Some(obstacle) = unsafe { string(obstacle) } {
            record.note_unverified(obstacle);
            return None;
        }
        let (before, errno) = (caller.clone(), (sets_errno != 0).then_some(0));
        Some(Box::new(Check { record, shadow: Shadow::default(), before, errno, is_whole: true }))
    })
}

/// It runs for every store, and so saves only `errno`: it touches no floating-point state.
///
/// # Safety
/// The bytes may be read and written until the check ends. Those of no `site` are never touched.
unsafe extern "C" fn store(
    check: &mut Check,
    site: Option<&'static Store>,
    at: usize,
    bytes: i64,
    object: usize,
) -> i32 {
    let (saved, range) = (errno::get(), at..at.saturating_add(bytes.max(0) as usize));
    let note = || match site {
        // SAFETY: the caller's promise.
        Some(site) => unsafe { check.shadow.note(site, site.lane, range, object) },
        None => {
            check.shadow.ignore(range);
            true
        }
    };
    check.is_whole &= catch_unwind(AssertUnwindSafe(note)).unwrap_or(false);
    errno::set(saved);
    check.is_whole.into()
}

impl PartialEq for Store {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// # Safety
/// As [`store`].
unsafe extern "C" fn undo(check: &mut Check) {
    preserving((), |caller| {
        check.errno = check.errno.map(|_| caller.errno);
        // SAFETY: the caller's promise.
        unsafe { check.shadow.undo() };
        *caller = check.before.clone();
    });
}

/// # Safety
/// As [`store`].
unsafe extern "C" fn end(check: Box<Check>, has_run: i32) {
    preserving((), move |caller| {
        if has_run == 0 {
            return;
        } else if !check.is_whole {
            return check.record.note_unverified(TOO_LARGE);
        }
        // SAFETY: the caller's promise.
        let in_memory = unsafe { check.shadow.compare() }.map(|found| describe(&found));
        let in_errno = check.errno.filter(|&expected| expected != caller.errno).map(|expected| {
            format!("in errno: the original leaves {expected}, and docc {}", caller.errno)
        });
        let difference = in_memory.or(in_errno);
        let is_first = check.record.count_verified(difference.is_none());
        if let Some(difference) = difference.filter(|_| is_first) {
            say(&format!("{}: DIFFERENCE {difference}", check.record.label()));
        }
    });
}

fn describe(difference: &Difference<&Store>) -> String {
    let Difference { site, offset, expected, found, is_stray, bytes } = difference;
    // SAFETY: generated code gives each store a constant string.
    let what = unsafe { string(site.what) }.unwrap_or_default().to_string_lossy();
    let offset = offset.map_or(String::new(), |offset| format!(", at byte {offset}"));
    let [expected, found] = [expected, found].map(|value| site.lane.spell(*value));
    let values = match is_stray {
        true => format!("the original keeps {expected}, and docc or another thread stores {found}"),
        false => format!("the original leaves {expected}, and docc {found}"),
    };
    format!("in {what}{offset}: {values}; bytes that differ: {bytes}")
}
