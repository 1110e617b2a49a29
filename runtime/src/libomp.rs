//! LLVM's OpenMP library, driven through the calls that clang emits for `#pragma omp parallel`.

use std::ffi::{c_char, c_int, c_void};

use crate::libraries::{self, Library};

/// libomp's `ident_t`.
#[repr(C)]
struct Location {
    reserved_1: i32,
    flags: i32,
    reserved_2: i32,
    reserved_3: i32,
    source: *const c_char,
}

/// What clang passes for a region that has no debug location.
const NOWHERE: &Location = &Location {
    reserved_1: 0,
    flags: 2,
    reserved_2: 0,
    reserved_3: 22,
    source: c";unknown;unknown;0;0;;".as_ptr(),
};

type Query = extern "C" fn() -> c_int;
/// Takes a thread's number in the process, its number in the team, and the fork's argument.
type Microtask = unsafe extern "C" fn(&i32, &i32, *const c_void);

/// Who brought libomp into the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Program,
    Docc,
}

pub struct Libomp {
    owner: Owner,
    level: Query,
    max_threads: Query,
    thread_limit: Query,
    cpu_count: Query,
    binding: Query,
    thread_id: extern "C" fn(&'static Location) -> i32,
    request_threads: unsafe extern "C" fn(&'static Location, i32, i32),
    fork: unsafe extern "C" fn(&'static Location, i32, Microtask, ...),
    team_size: Query,
    set_blocktime: extern "C" fn(c_int),
}

impl Libomp {
    pub fn load() -> Option<Self> {
        if libraries::is_privileged() {
            return None;
        }
        // The second is its soname as LLVM builds it; distributions add the version.
        let library = ["libomp.so.5", "libomp.so"].into_iter().find_map(Library::load)?;
        Self::new(&library, Owner::Docc)
    }

    pub fn new(library: &Library, owner: Owner) -> Option<Self> {
        // SAFETY: the signatures are those of <omp.h>, and of the calls that clang emits.
        unsafe {
            Some(Self {
                owner,
                fork: library.function(c"__kmpc_fork_call")?,
                thread_id: library.function(c"__kmpc_global_thread_num")?,
                request_threads: library.function(c"__kmpc_push_num_threads")?,
                level: library.function(c"omp_get_level")?,
                max_threads: library.function(c"omp_get_max_threads")?,
                thread_limit: library.function(c"omp_get_thread_limit")?,
                cpu_count: library.function(c"omp_get_num_procs")?,
                binding: library.function(c"omp_get_proc_bind")?,
                team_size: library.function(c"omp_get_num_threads")?,
                set_blocktime: library.function(c"kmp_set_blocktime")?,
            })
        }
    }

    pub fn owner(&self) -> Owner {
        self.owner
    }

    pub fn is_in_region(&self) -> bool {
        (self.level)() > 0
    }

    /// The first call in a process makes libomp take the calling thread's CPUs for the process's.
    /// The first on each thread sets that thread's affinity.
    pub fn max_threads(&self) -> u32 {
        (self.max_threads)().unsigned_abs()
    }

    /// Asking for more than this makes libomp print a warning.
    pub fn thread_limit(&self) -> u32 {
        (self.thread_limit)().unsigned_abs()
    }

    pub fn cpu_count(&self) -> u32 {
        (self.cpu_count)().unsigned_abs()
    }

    /// Whether the user asked for threads to be bound to CPUs.
    pub fn binds_threads(&self) -> bool {
        (self.binding)() != 0
    }

    /// Sets how long the calling thread's idle workers spin before they sleep.
    pub fn set_blocktime(&self, milliseconds: u16) {
        (self.set_blocktime)(milliseconds.into());
    }

    /// Calls `task(worker, team size)` on each of at most `threads` threads, and waits for them.
    /// The calling thread is worker 0. A panic in `task` aborts, as the loop is then half done.
    pub fn fork<F: Fn(u32, u32) + Sync>(&self, threads: u32, task: F) {
        unsafe extern "C" fn enter<F: Fn(u32, u32)>(_: &i32, worker: &i32, data: *const c_void) {
            // SAFETY: `data` is `shared`, which outlives the fork.
            let (team_size, task) = unsafe { &*data.cast::<(Query, F)>() };
            task(worker.unsigned_abs(), team_size().unsigned_abs());
        }
        let shared = (self.team_size, task);
        let threads = threads.try_into().unwrap_or(i32::MAX);
        // SAFETY: the id is this thread's, and `enter` takes the one pointer that is passed.
        unsafe {
            (self.request_threads)(NOWHERE, (self.thread_id)(NOWHERE), threads);
            (self.fork)(NOWHERE, 1, enter::<F>, (&raw const shared).cast::<c_void>());
        }
    }
}
