//! The functions that `stub/device.c` calls, and the C types they take.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicPtr;
use std::{ptr, slice};

use super::admission::admit;
use super::choice::Estimate;
use super::driver::{Address, Grid, Kind};
use super::modules::{Code, Module};
use super::plan::Range;
use super::reason::{Reason, Result};
use super::session::Session;
use super::symbols::Vendor;
use crate::abi::{Region, string};
use crate::ambient::preserving;
use crate::message::die;
use crate::offload::{self, Policy};
use crate::profile::Record;

const PROFILING: u32 = 1;
/// `DOCC_MIN_WORK` is 0.
const FORCED: u32 = 2;

/// `struct docc_device_runtime`.
#[repr(C)]
pub struct Table {
    open: Open,
    copy_in: extern "C" fn(&mut Call, i64) -> Address,
    scratch: extern "C" fn(&mut Call, i64) -> Address,
    launch: unsafe extern "C" fn(&mut Call, *const c_char, i64, i64, i64, i64, *const u8, i64),
    fetch: unsafe extern "C" fn(&mut Call, *mut u8, Address, i64) -> i32,
    copy_out: extern "C" fn(&mut Call, i64),
    close: unsafe extern "C" fn(Box<Call>, *const c_char) -> *const c_char,
}

type Open = unsafe extern "C" fn(
    &'static Region,
    &RawModule,
    *const Range,
    i64,
    &Estimate,
    u32,
    *mut *mut Call,
) -> *const c_char;

pub const TABLE: Table = Table { open, copy_in, scratch, launch, fetch, copy_out, close };

/// `struct docc_device_code`.
#[repr(C)]
struct RawCode {
    architecture: *const c_char,
    bytes: *const c_void,
    size: i64,
}

/// `struct docc_device_module`. Its pointers are valid for as long as it is.
#[repr(C)]
struct RawModule {
    vendor: u64,
    count: i64,
    codes: *const RawCode,
    state: AtomicPtr<Result<Module>>,
}

impl RawModule {
    fn kind(&self) -> Result<Kind> {
        match (self.vendor, self.count) {
            (1, 1..) => Ok(Kind::Gpu(Vendor::Cuda)),
            (2, 1..) => Ok(Kind::Gpu(Vendor::Rocm)),
            (3, 1..) => Ok(Kind::Tenstorrent),
            _ => Err(Reason::NO_CODE),
        }
    }

    fn codes(&self) -> impl Iterator<Item = Code<'_>> {
        // SAFETY: the type's invariant.
        unsafe {
            array(self.codes, self.count).iter().map(|code| Code {
                architecture: string(code.architecture).unwrap_or_default(),
                bytes: array(code.bytes.cast(), code.size),
            })
        }
    }
}

/// # Safety
/// If `count` is positive, so many values lie at `first` for `'a`.
unsafe fn array<'a, T>(first: *const T, count: i64) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count > 0 { unsafe { slice::from_raw_parts(first, count as usize) } } else { &[] }
}

/// `struct docc_session`: a session, and the first thing that went wrong in it.
struct Call {
    /// Outlives the call, which is all that it is used for.
    region: &'static Region,
    record: Option<&'static Record>,
    session: Session,
    failure: Option<Reason>,
}

impl Call {
    /// Runs `work` unless the session has failed.
    fn step<T>(&mut self, work: impl FnOnce(&mut Session) -> Result<T>) -> Option<T> {
        if self.failure.is_some() {
            return None;
        }
        let result = preserving(Err(Reason::BUG), |_| work(&mut self.session));
        result.inspect_err(|&reason| self.failure = Some(reason)).ok()
    }
}

/// Hands a region to the host, unless that is forbidden.
fn fall_back(region: &Region, reason: Reason) -> *const c_char {
    if reason.is_fault() && offload::policy() == Policy::Mandatory {
        give_up(region, "DOCC_OFFLOAD is mandatory, but the device cannot be used", reason);
    }
    reason.text().as_ptr()
}

fn give_up(region: &Region, trouble: &str, reason: Reason) -> ! {
    die(&format!("{}: {trouble}: {}", region.label(), reason.text().to_string_lossy()))
}

/// # Safety
/// As `device.h` says.
unsafe extern "C" fn open(
    region: &'static Region,
    module: &RawModule,
    ranges: *const Range,
    count: i64,
    estimate: &Estimate,
    settings: u32,
    call: *mut *mut Call,
) -> *const c_char {
    let opened = preserving(Err(Reason::BUG), |caller| {
        // SAFETY: the caller's promise.
        let ranges = unsafe { array(ranges, count) };
        let forced = settings & FORCED != 0;
        let device = admit(module.kind(), ranges, estimate, forced, caller.float)?;
        let module = device.module(&module.state, module.codes())?;
        let record = (settings & PROFILING != 0).then(|| region.record());
        // SAFETY: the ranges' flags are true of the program's memory until the close.
        let session = unsafe { Session::open(device, module, ranges, estimate, record.is_some()) }?;
        Ok(Box::new(Call { region, record, session, failure: None }))
    });
    match opened {
        Ok(opened) => {
            // SAFETY: the caller's promise.
            unsafe { call.write(Box::into_raw(opened)) };
            ptr::null()
        }
        Err(reason) => fall_back(region, reason),
    }
}

extern "C" fn copy_in(call: &mut Call, range: i64) -> Address {
    call.step(|session| session.copy_in(range as usize)).unwrap_or(0)
}

extern "C" fn scratch(call: &mut Call, bytes: i64) -> Address {
    call.step(|session| session.scratch(bytes)).unwrap_or(0)
}

/// # Safety
/// As `device.h` says.
unsafe extern "C" fn launch(
    call: &mut Call,
    kernel: *const c_char,
    x: i64,
    y: i64,
    z: i64,
    threads: i64,
    arguments: *const u8,
    bytes: i64,
) {
    if x > 0 && y > 0 && z > 0 {
        let grid = Grid { blocks: [x, y, z], threads };
        // SAFETY: the caller's promise.
        call.step(|session| unsafe {
            session.launch(CStr::from_ptr(kernel), grid, array(arguments.cast(), bytes))
        });
    }
}

/// # Safety
/// `bytes` may be written at `to`.
unsafe extern "C" fn fetch(call: &mut Call, to: *mut u8, from: Address, bytes: i64) -> i32 {
    let to = ptr::slice_from_raw_parts_mut(to, bytes.max(0) as usize);
    // SAFETY: the caller's promise.
    call.step(|session| unsafe { session.fetch(to, from) }).is_some().into()
}

extern "C" fn copy_out(call: &mut Call, range: i64) {
    call.step(|session| {
        session.copy_out(range as usize);
        Ok(())
    });
}

/// # Safety
/// As `device.h` says.
unsafe extern "C" fn close(mut call: Box<Call>, discard: *const c_char) -> *const c_char {
    call.step(if discard.is_null() { Session::bring_back } else { Session::wait });
    if call.failure.is_none() && discard.is_null() {
        let record = call.record;
        let committed = call.step(|session| {
            session.commit();
            record.inspect(|record| record.note_device(session.device_name(), session.usage()));
            Ok(())
        });
        if committed.is_none() {
            give_up(call.region, "the results may be partly stored", Reason::BUG);
        }
    }
    let Call { region, session, failure, .. } = *call;
    let has_printed = session.may_have_printed();
    preserving((), |_| drop(session));
    match failure {
        None => discard,
        Some(reason) if has_printed => {
            give_up(region, "the device may have printed, so the host cannot run the loop", reason)
        }
        Some(reason) => fall_back(region, reason),
    }
}
