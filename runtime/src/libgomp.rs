//! GCC's OpenMP library, when the program uses it. No loop runs on it, because it hangs after
//! `fork`, but libomp knows nothing of its regions, its settings or the threads it has bound.

use std::ffi::c_int;

use crate::affinity::CpuSet;
use crate::libraries::Library;

type Query = extern "C" fn() -> c_int;

pub struct Libgomp {
    level: Query,
    max_threads: Query,
    place_count: Query,
    place_size: extern "C" fn(c_int) -> c_int,
    place_cpus: unsafe extern "C" fn(c_int, *mut c_int),
}

impl Libgomp {
    pub fn new(library: &Library) -> Option<Self> {
        // libomp imitates libgomp, and is even installed under its name.
        if !library.defines(c"GOMP_parallel") || library.defines(c"__kmpc_fork_call") {
            return None;
        }
        // SAFETY: the signatures are those of <omp.h>.
        unsafe {
            Some(Self {
                level: library.function(c"omp_get_level")?,
                max_threads: library.function(c"omp_get_max_threads")?,
                place_count: library.function(c"omp_get_num_places")?,
                place_size: library.function(c"omp_get_place_num_procs")?,
                place_cpus: library.function(c"omp_get_place_proc_ids")?,
            })
        }
    }

    pub fn is_in_region(&self) -> bool {
        (self.level)() > 0
    }

    pub fn max_threads(&self) -> u32 {
        (self.max_threads)().unsigned_abs()
    }

    /// Every CPU that it binds threads to, if it binds them. It has then confined the main thread
    /// to the first place, and only it remembers what the process was given.
    pub fn bound_cpus(&self) -> Option<CpuSet> {
        let places = 0..(self.place_count)();
        (!places.is_empty()).then(|| places.flat_map(|place| self.cpus_of(place)).collect())
    }

    fn cpus_of(&self, place: c_int) -> impl Iterator<Item = usize> {
        let mut cpus = vec![0; (self.place_size)(place).unsigned_abs() as usize];
        // SAFETY: there is room for each of the place's CPUs.
        unsafe { (self.place_cpus)(place, cpus.as_mut_ptr()) };
        cpus.into_iter().filter_map(|cpu| cpu.try_into().ok())
    }
}
