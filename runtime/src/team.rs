//! Decides how many threads the calling thread may use here and now, and introduces each calling
//! thread to libomp without letting libomp move it.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::affinity::CpuSet;
use crate::ambient::preserving;
use crate::libgomp::Libgomp;
use crate::libomp::{Libomp, Owner};
use crate::{float, libraries, lifecycle, names, openmp, worker};

/// Why a loop that deserves threads runs on one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alone {
    Nested,
    NoLibomp,
    Clash(&'static str),
    OneThreadAllowed,
    OneCpu,
    Quota,
    OneThreadGranted,
    Contended,
    NotStarted,
    FloatTraps,
    Exiting,
}

impl fmt::Display for Alone {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Nested => "inside a parallel region",
            Self::NoLibomp => "libomp not found",
            Self::Clash(name) => {
                return write!(formatter, "the program defines `{name}`, which libomp calls");
            }
            Self::OneThreadAllowed => "the OpenMP settings allow one thread",
            Self::OneCpu => "the affinity mask allows one CPU",
            Self::Quota => "the CPU quota is less than two CPUs",
            Self::OneThreadGranted => "libomp granted one thread",
            Self::Contended => "threads did not pay on busy CPUs",
            Self::NotStarted => "too little work so far to start threads",
            Self::FloatTraps => "floating-point traps are enabled",
            Self::Exiting => "the program is exiting",
        })
    }
}

/// Leave to fork a team of two or more threads.
pub struct Team {
    libomp: &'static Libomp,
    limit: u32,
}

impl Team {
    pub fn libomp(&self) -> &'static Libomp {
        self.libomp
    }

    pub fn limit(&self) -> u32 {
        self.limit
    }
}

/// What a thread learnt when it was introduced to libomp.
#[derive(Clone, Copy)]
struct Caller {
    libomp: &'static Libomp,
    /// The size of a team when the user has not chosen one.
    default_threads: u32,
    /// What this thread's own affinity, or its cgroup's quota, cuts that default down to.
    own_cpus: u32,
}

thread_local! {
    static CALLER: Cell<Option<Caller>> = const { Cell::new(None) };
    static CPUS_AT_FORK: Cell<Option<CpuSet>> = const { Cell::new(None) };
}

pub fn available(float: float::Environment) -> Result<Team, Alone> {
    if float.traps() {
        // The signal must reach the calling thread, at the first iteration that raises it.
        return Err(Alone::FloatTraps);
    }
    if lifecycle::is_finalised() {
        return Err(Alone::Exiting);
    }
    if let Some(name) = names::libomp_clash() {
        return Err(Alone::Clash(name));
    }
    let (libomp, libgomp) = openmp::present();
    // libgomp first, so that libomp never has to register libgomp's threads.
    if libgomp.is_some_and(Libgomp::is_in_region) || libomp.is_some_and(Libomp::is_in_region) {
        return Err(Alone::Nested);
    }
    let caller = match CALLER.get() {
        Some(caller) => caller,
        None => introduce(libomp, libgomp).inspect(|&caller| CALLER.set(Some(caller)))?,
    };
    let libomp = caller.libomp;
    let chosen = match (libgomp, libomp.owner()) {
        (None, _) => libomp.max_threads(),
        // The program's `omp_set_num_threads` went to libgomp.
        (Some(libgomp), Owner::Docc) => libgomp.max_threads(),
        (Some(libgomp), Owner::Program) => libgomp.max_threads().min(libomp.max_threads()),
    };
    let cpus = if chosen == caller.default_threads { caller.own_cpus } else { u32::MAX };
    match chosen.min(cpus).min(libomp.thread_limit()) {
        limit @ 2.. => Ok(Team { libomp, limit }),
        _ if cpus == 1 => Err(why_one_cpu()),
        _ => Err(Alone::OneThreadAllowed),
    }
}

/// In CPUs, or 0 until it is read. That takes some tens of microseconds, so it is done once.
static QUOTA: AtomicU32 = AtomicU32::new(0);

fn why_one_cpu() -> Alone {
    if QUOTA.load(Ordering::Relaxed) == 1 { Alone::Quota } else { Alone::OneCpu }
}

/// The CPUs that this thread may keep busy.
fn usable_cpus(own: CpuSet) -> u32 {
    if own.count() > 1 && QUOTA.load(Ordering::Relaxed) == 0 {
        // It is the lesser of the quota and the affinity.
        let usable = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
        let quota = u32::try_from(usable).ok().filter(|&cpus| cpus < own.count());
        QUOTA.store(quota.unwrap_or(u32::MAX), Ordering::Relaxed);
    }
    own.count().min(QUOTA.load(Ordering::Relaxed)).max(1)
}

/// libomp starts afresh in a forked child, so the forking thread is new to it.
pub fn forget_after_fork() {
    CALLER.set(None);
}

#[cold]
fn introduce(libomp: Option<&'static Libomp>, libgomp: Option<&Libgomp>) -> Result<Caller, Alone> {
    let own = CpuSet::current();
    let places = libgomp.and_then(Libgomp::bound_cpus);
    let requested = std::env::var_os("OMP_NUM_THREADS").filter(|value| !value.is_empty());
    // More threads than the quota would use it up early in each period, and then all would wait.
    let own_cpus = match own {
        Some(own) if requested.is_none() && places.is_none() => usable_cpus(own),
        _ => u32::MAX,
    };
    let libomp = match libomp {
        Some(libomp) => libomp,
        // Starting libomp takes milliseconds, and it would keep this one CPU for all its teams.
        None if own_cpus == 1 => return Err(why_one_cpu()),
        None if libgomp.is_none() && requested.is_some_and(|value| value == "1") => {
            return Err(Alone::OneThreadAllowed);
        }
        None => openmp::load_libomp().ok_or(Alone::NoLibomp)?,
    };

    if let Some(places) = places {
        places.install();
    }
    // For its effect: libomp reads this thread's affinity, and then overwrites it.
    libomp.max_threads();
    // It also looks for optional libraries, and leaves the failure behind.
    libraries::clear_error();
    worker::limit_spinning(libomp);
    let default_threads = libomp.cpu_count();
    if places.is_none() && libomp.binds_threads() {
        return Ok(Caller { libomp, default_threads, own_cpus: u32::MAX });
    }
    if let Some(own) = own {
        own.install();
    }
    if libomp.owner() == Owner::Docc {
        keep_affinity_across_fork();
    }
    Ok(Caller { libomp, default_threads, own_cpus })
}

/// libomp widens a forked child's affinity to what it saw at start-up, which a program that never
/// asked for libomp does not expect. Registered after libomp's handler, this runs after it.
fn keep_affinity_across_fork() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn save() {
        preserving((), |_| CPUS_AT_FORK.set(CpuSet::current()));
    }
    extern "C" fn restore() {
        preserving((), |_| CPUS_AT_FORK.take().iter().for_each(CpuSet::install));
    }
    if !REGISTERED.swap(true, Ordering::Relaxed) {
        lifecycle::at_fork(Some(save), None, Some(restore));
    }
}
