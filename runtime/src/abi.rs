//! The functions that `stub/stub.c` calls, and the C types they take.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicPtr;

use crate::ambient::preserving;
use crate::parallel::{self, Body, Loop};
use crate::schedule::Balance;
use crate::team::{self, Alone};
use crate::{backoff, device, lifecycle, names, profile, trace, verify};

const DOCC_UNEVEN: u32 = 1;
/// `FORCED` in `stub/stub.c`.
const DOCC_FORCED: u32 = 2;
const DOCC_MAX_WORKERS: u32 = 256;
/// `MOST_WANTED` in `stub/stub.c`.
const MOST_WANTED: i64 = 4096;

/// `struct docc_region`. Its strings are null or valid for as long as it is.
#[repr(C)]
pub struct Region {
    function: *const c_char,
    location: *const c_char,
    summary: *const c_char,
    runtime_dir: *const c_char,
    state: AtomicPtr<profile::Record>,
}

impl Region {
    pub fn record(&self) -> &'static profile::Record {
        profile::record(&self.state, || self.label())
    }

    pub fn label(&self) -> String {
        let [function, location, summary] =
            [self.function, self.location, self.summary].map(|text| {
                // SAFETY: the type's invariant.
                unsafe { string(text) }.map_or("?".into(), CStr::to_string_lossy)
            });
        format!("{function} at {location}: {summary}")
    }
}

/// # Safety
/// `text` is null, or a C string that lives for `'a`.
pub unsafe fn string<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// `struct docc_runtime`. A region is passed only while profiling.
#[repr(C)]
struct Table {
    begin: extern "C" fn(&Region) -> u64,
    end: unsafe extern "C" fn(&Region, u64, *const c_char),
    workers: extern "C" fn(Option<&Region>, i64) -> i64,
    parallel_for:
        unsafe extern "C" fn(Option<&Region>, Body, *mut c_void, i64, i64, i64, u32) -> i32,
    device: &'static device::Table,
    verifier: &'static verify::Table,
}

const TABLE: &Table =
    &Table { begin, end, workers, parallel_for, device: &device::TABLE, verifier: &verify::TABLE };

/// Overrides the start of the stub's section when the runtime is linked in. See `stub/stub.c`.
#[unsafe(export_name = "__start_docc_v1_linked")]
static LINKED: extern "C" fn(&mut Clash) -> Option<&'static Table> = offer;

/// How the stub reaches the shared runtime.
#[unsafe(export_name = "__docc_v1_attach")]
extern "C" fn attach(clash: &mut Clash) -> Option<&'static Table> {
    lifecycle::mark_resident();
    offer(clash)
}

/// `struct docc_clash`.
#[repr(C)]
struct Clash {
    name: *const u8,
    length: usize,
}

extern "C" fn offer(clash: &mut Clash) -> Option<&'static Table> {
    preserving(None, |_| {
        let Some(name) = names::basic_clash() else { return Some(TABLE) };
        *clash = Clash { name: name.as_ptr(), length: name.len() };
        None
    })
}

extern "C" fn begin(_region: &Region) -> u64 {
    preserving(0, |_| profile::now())
}

/// # Safety
/// `refusal` is null or a C string.
unsafe extern "C" fn end(region: &Region, begun: u64, refusal: *const c_char) {
    preserving((), |_| {
        let elapsed = profile::now().saturating_sub(begun);
        // SAFETY: the caller's promise.
        match unsafe { string(refusal) } {
            None => {
                trace::note("region", begun, || region.label());
                region.record().count_optimised(elapsed);
            }
            Some(refusal) => region.record().count_original(refusal),
        }
        lifecycle::report_late_calls();
    });
}

extern "C" fn workers(region: Option<&Region>, wanted: i64) -> i64 {
    preserving(1, |caller| {
        // A region that wants the most is long enough to try again, or is forced.
        if wanted >= MOST_WANTED {
            backoff::end_rest();
        }
        let limit = backoff::limit().min(DOCC_MAX_WORKERS);
        let team = if wanted == 0 {
            Err(Alone::NotStarted)
        } else if limit == 1 {
            Err(Alone::Contended)
        } else {
            team::available(caller.float)
        };
        if let (Some(region), Err(why)) = (region, &team) {
            region.record().note_team(Err(*why));
        }
        team.map_or(1, |team| wanted.clamp(1, team.limit().min(limit).into()))
    })
}

/// Returns 0 if it ran nothing, which leaves the loop to the stub.
///
/// # Safety
/// As [`Loop::new`].
unsafe extern "C" fn parallel_for(
    region: Option<&Region>,
    body: Body,
    context: *mut c_void,
    begin: i64,
    end: i64,
    workers: i64,
    flags: u32,
) -> i32 {
    // Outside the closure, so that a later panic cannot make the stub run the loop again.
    let mut ran = false;
    preserving((), |caller| {
        let balance = if flags & DOCC_UNEVEN == 0 { Balance::Even } else { Balance::Uneven };
        // SAFETY: the caller's promise.
        let work = unsafe { Loop::new(body, context, begin..end, balance) };
        let workers = u32::try_from(workers.max(1)).unwrap_or(u32::MAX);
        // A region may fork many times, and begin to lose between two of them.
        let limit = if flags & DOCC_FORCED == 0 { backoff::limit() } else { u32::MAX };
        let team = if limit == 1 { Err(Alone::Contended) } else { team::available(caller.float) };
        let threads = team.and_then(|team| {
            ran = true;
            parallel::run(&work, &team, workers.min(limit), caller)
        });
        if let Some(region) = region {
            region.record().note_team(threads);
        }
    });
    ran.into()
}
