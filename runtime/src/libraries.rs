//! Finds libraries that the program has loaded itself, and opens others.
//!
//! A lookup in the global scope is not enough: it misses libraries opened with `RTLD_LOCAL`, as
//! Python's extensions are, and cannot tell libomp's `omp_*` functions from libgomp's.

use std::ffi::{CStr, OsStr, OsString, c_int, c_ulong, c_void};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use libloading::os::unix::{self, RTLD_LAZY};

/// A library that stays loaded for good, so that its functions can be kept.
pub struct Library(unix::Library);

impl Library {
    /// The executable and the libraries in the global scope.
    pub fn global_scope() -> Self {
        Self(unix::Library::this())
    }

    /// Loads an OpenMP library or a GPU driver. Its symbols stay out of the global scope.
    pub fn load(name: &str) -> Option<Self> {
        Self::open(name.as_ref(), 0)
    }

    fn open(name: &OsStr, flags: c_int) -> Option<Self> {
        let flags = flags | RTLD_LAZY | libc::RTLD_NODELETE;
        // SAFETY: those libraries' initialisers may run at any time, and no other library is
        // opened without `RTLD_NOLOAD`.
        unsafe { unix::Library::open(Some(name), flags) }.ok().map(Self)
    }

    /// # Safety
    /// `F` is a pointer to a function with the signature of `name`.
    pub unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the caller's promise.
        unsafe { self.0.get::<F>(name.to_bytes_with_nul()) }.ok().map(|symbol| *symbol)
    }

    pub fn defines(&self, name: &CStr) -> bool {
        // SAFETY: the function is never called.
        unsafe { self.function::<unsafe extern "C" fn()>(name) }.is_some()
    }
}

/// The loaded libraries whose file names start with one of `prefixes`.
pub fn loaded(prefixes: &[&str]) -> Vec<Library> {
    let mut paths = Vec::<OsString>::new();
    visit(&mut |_, path| {
        let name = path.file_name().unwrap_or_default().as_bytes();
        if prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes())) {
            paths.push(path.into());
        }
        ControlFlow::Continue(())
    });
    // Only now: opening during the visit would take the loader's two locks in the wrong order.
    paths.iter().filter_map(|path| Library::open(path, libc::RTLD_NOLOAD)).collect()
}

/// How many libraries the process has ever loaded: a cheap way to notice a new one.
pub fn load_count() -> u64 {
    let mut count = 0;
    visit(&mut |loads, _| {
        count = loads;
        ControlFlow::Break(())
    });
    count
}

/// Discards what `dlerror` would say.
pub fn clear_error() {
    // SAFETY: it has no preconditions.
    unsafe { libc::dlerror() };
}

/// Whether the process runs with more privilege than its user, and so must load nothing.
pub fn is_privileged() -> bool {
    unsafe extern "C" {
        /// glibc's `getauxval`, by a name that no program may take.
        safe fn __getauxval(kind: c_ulong) -> c_ulong;
    }
    __getauxval(libc::AT_SECURE) != 0
}

/// A visit holds a lock of the loader's that `fork` does not release in the child, so `fork` waits
/// for this flag.
static VISITING: AtomicBool = AtomicBool::new(false);

pub extern "C" fn block_visits() {
    while VISITING.swap(true, Ordering::Acquire) {
        std::thread::yield_now();
    }
}

pub extern "C" fn allow_visits() {
    VISITING.store(false, Ordering::Release);
}

/// Takes the load count and a library's path.
type Visitor<'a> = &'a mut dyn FnMut(u64, &Path) -> ControlFlow<()>;

fn visit(mut visitor: Visitor) {
    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: `data` is the visitor below, and the loader passes a valid entry with a name.
        let (visitor, loads, name) = unsafe {
            (&mut *data.cast::<Visitor>(), (*info).dlpi_adds, CStr::from_ptr((*info).dlpi_name))
        };
        visitor(loads, OsStr::from_bytes(name.to_bytes()).as_ref()).is_break().into()
    }
    block_visits();
    // SAFETY: the visitor outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visitor).cast()) };
    allow_visits();
}
