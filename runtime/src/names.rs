//! ISO C lets a program have its own `read` or `times`, which then takes libc's place for the
//! runtime and libomp too. This finds such a clash before either calls anything.
//!
//! The lists leave out the names that ISO C reserves, and `posix_memalign`, which belongs with
//! `malloc`. `tests/runtime/names.rs` checks them against the real imports.

use std::ffi::CStr;
use std::num::NonZeroUsize;

use once_cell::race::OnceNonZeroUsize;

use crate::objects::{self, Object};

/// A name, and what this copy of the runtime was linked to by it. A definition that is hidden
/// from the loader shows only there.
type Import = (&'static str, *const ());

macro_rules! imports {
    ($($function:ident)* $(; $data:ident)?) => {
        &[
            $((stringify!($function), c::$function as *const ()),)*
            $((stringify!($data), (&raw const c::$data).cast()))?
        ]
    };
}

mod c {
    pub use libc::*;

    unsafe extern "C" {
        pub fn bcmp(one: *const c_void, other: *const c_void, bytes: usize) -> c_int;
        pub static mut environ: *const *mut c_char;
    }
}

macro_rules! names {
    ($($name:ident)*) => { &[$(stringify!($name)),*] };
}

/// The runtime does nothing without these.
const BASIC: &[Import] = imports!(
    bcmp clock_gettime close dl_iterate_phdr dlclose dlerror dlopen dlsym fcntl flock fstat64
    ftruncate64 getcwd getpid gettid lseek64 mmap64 munmap open64 pread64 pthread_key_create
    pthread_key_delete pthread_setspecific pthread_sigmask pwrite64 read readlink realpath
    sched_getaffinity sched_getcpu sched_setaffinity sched_yield sigdelset sigemptyset sigfillset
    stat64 statx syscall sysconf write writev
);

const FOR_DEVICES: &[Import] = imports!(
    madvise mmap posix_spawn posix_spawn_file_actions_addclosefrom_np
    posix_spawn_file_actions_adddup2 posix_spawn_file_actions_destroy posix_spawn_file_actions_init
    posix_spawnattr_destroy posix_spawnattr_init posix_spawnattr_setflags
    posix_spawnattr_setsigdefault posix_spawnattr_setsigmask process_vm_readv recv send setsockopt
    shutdown sigaction socketpair waitpid; environ
);

/// Those that are not basic.
const FOR_LIBOMP: &[&str] = names!(
    catclose catgets catopen closedir dladdr environ ftruncate gethostname getrlimit getrusage
    gettimeofday getuid mmap open opendir pthread_attr_destroy pthread_attr_getstack
    pthread_attr_init pthread_attr_setdetachstate pthread_attr_setstacksize pthread_cancel
    pthread_cond_destroy pthread_cond_init pthread_cond_signal pthread_cond_wait
    pthread_condattr_destroy pthread_condattr_init pthread_create pthread_exit pthread_getattr_np
    pthread_getspecific pthread_join pthread_mutex_destroy pthread_mutex_init pthread_mutex_lock
    pthread_mutex_trylock pthread_mutex_unlock pthread_mutexattr_destroy pthread_mutexattr_init
    pthread_mutexattr_settype pthread_self pthread_setcancelstate pthread_setcanceltype readdir
    sem_init sem_post sem_wait setenv shm_open shm_unlink sigaction sigaddset sigismember sleep
    times unlink unsetenv
);

/// A name that the program has taken, and without which the runtime can do nothing.
pub fn basic_clash() -> Option<&'static str> {
    static FOUND: OnceNonZeroUsize = OnceNonZeroUsize::new();
    remember(&FOUND, || first_taken(BASIC)).map(|index| BASIC[index].0)
}

pub fn libomp_clash() -> Option<&'static str> {
    static FOUND: OnceNonZeroUsize = OnceNonZeroUsize::new();
    let search = || first_exported(FOR_LIBOMP.iter().copied());
    remember(&FOUND, search).map(|index| FOR_LIBOMP[index])
}

/// Devices use threads too, and their drivers call much of what libomp does.
pub fn device_clash() -> Option<&'static str> {
    first_taken(FOR_DEVICES).map(|index| FOR_DEVICES[index].0).or_else(libomp_clash)
}

fn remember(cell: &OnceNonZeroUsize, search: impl FnOnce() -> Option<usize>) -> Option<usize> {
    let encode = || NonZeroUsize::MIN.saturating_add(search().map_or(0, |index| index + 1));
    cell.get_or_init(encode).get().checked_sub(2)
}

fn first_taken(imports: &[Import]) -> Option<usize> {
    first_exported(imports.iter().map(|import| import.0)).or_else(|| {
        let libc = objects::up_to_libc().find(Object::is_libc);
        imports.iter().position(|&(name, address)| {
            let address = address as usize;
            let exports_it =
                |object: Object| object.export("", name).is_some_and(|it| it.address == address);
            !libc.as_ref().is_some_and(|libc| libc.has_code_at(address))
                && !objects::up_to_libc().any(exports_it)
        })
    })
}

/// The first of `names` that the loader would find in the program before it came to libc.
fn first_exported(names: impl Iterator<Item = &'static str> + Clone) -> Option<usize> {
    // What lies between the executable and its first library is the kernel's, or was preloaded.
    let needed = objects::up_to_libc().next()?.first_needed().unwrap_or_default();
    let first_library = objects::up_to_libc().position(|object| object.is_called(needed));
    objects::up_to_libc()
        .enumerate()
        .filter(|(place, _)| !(1..first_library.unwrap_or(0)).contains(place))
        .filter(|(_, object)| !object.is_libc() && !is_in_ld_preload(object))
        .find_map(|(_, object)| names.clone().position(|name| takes(&object, name)))
}

/// This also covers a library that is both linked and preloaded.
fn is_in_ld_preload(object: &Object) -> bool {
    // SAFETY: `getenv` returns null or a C string, which is used at once.
    let list = unsafe { crate::abi::string(libc::getenv(c"LD_PRELOAD".as_ptr())) };
    let list = list.map_or(&[][..], CStr::to_bytes);
    list.split(|byte| matches!(byte, b':' | b' ')).any(|path| object.is_called(path))
}

/// Whether `object` defines `name`, other than to stand in for libc's.
fn takes(object: &Object, name: &str) -> bool {
    let Some(own) = object.export("", name).filter(|it| it.is_defined) else { return false };
    // A sanitizer's interceptor, or an executable's copy of libc's `environ`.
    let is_alias = ["__interceptor_trampoline_", "__interceptor_", "__"]
        .iter()
        .any(|prefix| object.export(prefix, name).is_some_and(|it| it.address == own.address));
    // tcmalloc and its like watch mappings.
    let is_allocators = own.is_function
        && ["mmap", "mmap64", "munmap"]
            .iter()
            .any(|it| objects::same(it.as_bytes(), name.as_bytes()))
        && object.export("", "malloc").is_some_and(|it| it.is_defined);
    !is_alias && !is_allocators
}
