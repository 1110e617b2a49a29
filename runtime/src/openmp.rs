//! Which OpenMP libraries the process has. The program may load one at any time.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use once_cell::race::OnceBox;

use crate::libgomp::Libgomp;
use crate::libomp::{Libomp, Owner};
use crate::libraries::{self, Library};

static LIBOMP: OnceBox<Libomp> = OnceBox::new();
static LIBGOMP: OnceBox<Libgomp> = OnceBox::new();
/// Set before loading libomp, since another thread's search may find it first.
static LOADING: AtomicBool = AtomicBool::new(false);

/// The libraries that are loaded now.
pub fn present() -> (Option<&'static Libomp>, Option<&'static Libgomp>) {
    static SEARCHED_AT: AtomicU64 = AtomicU64::new(0);
    let loads = libraries::load_count();
    if SEARCHED_AT.load(Ordering::Acquire) != loads {
        search();
        SEARCHED_AT.store(loads, Ordering::Release);
    }
    (LIBOMP.get(), LIBGOMP.get())
}

/// Loads libomp, for a process that has none: a second copy would make it abort.
pub fn load_libomp() -> Option<&'static Libomp> {
    static MISSING: AtomicBool = AtomicBool::new(false);
    if MISSING.load(Ordering::Relaxed) {
        return None;
    }
    LOADING.store(true, Ordering::SeqCst);
    let libomp = LIBOMP.get_or_try_init(|| Libomp::load().map(Box::new).ok_or(())).ok();
    if libomp.is_none() {
        MISSING.store(true, Ordering::Relaxed);
        LOADING.store(false, Ordering::SeqCst);
    }
    libomp
}

fn search() {
    // By prefix, since Python wheels append a hash to the name.
    let mut candidates = libraries::loaded(&["libomp", "libiomp5", "libgomp"]);
    // Last, because here one library's `omp_*` functions may hide the other's. It finds a library
    // that was linked statically and exported.
    candidates.push(Library::global_scope());
    let owner = if LOADING.load(Ordering::SeqCst) { Owner::Docc } else { Owner::Program };
    // A cell that is already set keeps its library.
    if let Some(libomp) = candidates.iter().find_map(|found| Libomp::new(found, owner)) {
        let _ = LIBOMP.set(Box::new(libomp));
    }
    if let Some(libgomp) = candidates.iter().find_map(Libgomp::new) {
        let _ = LIBGOMP.set(Box::new(libgomp));
    }
}
