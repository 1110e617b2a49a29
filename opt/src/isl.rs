//! A small safe wrapper over isl's sets. Every call has a budget of operations, and answers `None`
//! past it, so that a build does not depend on the machine's speed.

use std::ffi::{CString, c_char, c_int, c_long, c_uint, c_ulong, c_void};
use std::marker::PhantomData;
use std::ptr::NonNull;

type Raw = *mut c_void;

/// From `enum isl_dim_type`.
const CONSTANT: c_int = 0;
const PARAMETER: c_int = 1;
const SET: c_int = 3;
const DIVISION: c_int = 4;
const ISL_ON_ERROR_CONTINUE: c_int = 1;

const MAX_OPERATIONS: c_ulong = 30_000;

unsafe extern "C" {
    fn isl_ctx_alloc() -> Raw;
    fn isl_ctx_free(context: Raw);
    fn isl_ctx_set_max_operations(context: Raw, operations: c_ulong);
    fn isl_ctx_reset_operations(context: Raw);
    fn isl_options_set_on_error(context: Raw, action: c_int) -> c_int;
    fn isl_set_read_from_str(context: Raw, text: *const c_char) -> Raw;
    fn isl_set_copy(set: Raw) -> Raw;
    fn isl_set_free(set: Raw) -> Raw;
    fn isl_set_is_empty(set: Raw) -> c_int;
    fn isl_set_is_subset(a: Raw, b: Raw) -> c_int;
    fn isl_set_subtract(a: Raw, b: Raw) -> Raw;
    fn isl_set_project_out(set: Raw, kind: c_int, first: c_uint, count: c_uint) -> Raw;
    fn isl_set_dim(set: Raw, kind: c_int) -> c_int;
    fn isl_set_params(set: Raw) -> Raw;
    fn isl_set_remove_divs(set: Raw) -> Raw;
    fn isl_set_coalesce(set: Raw) -> Raw;
    fn isl_set_gist(set: Raw, context: Raw) -> Raw;
    fn isl_set_foreach_basic_set(
        set: Raw,
        visit: extern "C" fn(Raw, Raw) -> c_int,
        user: Raw,
    ) -> c_int;
    fn isl_basic_set_free(set: Raw) -> Raw;
    fn isl_basic_set_equalities_matrix(set: Raw, a: c_int, b: c_int, c: c_int, d: c_int) -> Raw;
    fn isl_basic_set_inequalities_matrix(set: Raw, a: c_int, b: c_int, c: c_int, d: c_int) -> Raw;
    fn isl_mat_rows(matrix: Raw) -> c_int;
    fn isl_mat_cols(matrix: Raw) -> c_int;
    fn isl_mat_get_element_val(matrix: Raw, row: c_int, column: c_int) -> Raw;
    fn isl_mat_free(matrix: Raw) -> Raw;
    fn isl_val_get_d(value: Raw) -> f64;
    fn isl_val_get_num_si(value: Raw) -> c_long;
    fn isl_val_free(value: Raw) -> Raw;
}

macro_rules! isl {
    ($call:expr) => {
        // SAFETY: each object is live and of this context. What isl takes is a copy or is not used
        // again, and isl accepts null for any object, passing the failure on.
        unsafe { $call }
    };
}

pub struct Context(NonNull<c_void>);

pub struct Set<'a>(NonNull<c_void>, PhantomData<&'a Context>);

/// A conjunction. Each row is a constant, then a coefficient for each parameter.
pub struct Constraints {
    pub zero: Vec<Vec<i64>>,
    pub non_negative: Vec<Vec<i64>>,
}

impl Context {
    pub fn new() -> Context {
        let raw = NonNull::new(isl!(isl_ctx_alloc())).expect("isl is out of memory");
        isl!(isl_options_set_on_error(raw.as_ptr(), ISL_ON_ERROR_CONTINUE));
        isl!(isl_ctx_set_max_operations(raw.as_ptr(), MAX_OPERATIONS));
        Context(raw)
    }

    /// Parses a set, and starts a new budget.
    pub fn set(&self, text: &str) -> Option<Set<'_>> {
        let text = CString::new(text).ok()?;
        isl!(isl_ctx_reset_operations(self.0.as_ptr()));
        Set::new(isl!(isl_set_read_from_str(self.0.as_ptr(), text.as_ptr())))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        isl!(isl_ctx_free(self.0.as_ptr()));
    }
}

fn answer(isl_bool: c_int) -> Option<bool> {
    (isl_bool >= 0).then_some(isl_bool > 0)
}

impl<'a> Set<'a> {
    fn new(raw: Raw) -> Option<Set<'a>> {
        NonNull::new(raw).map(|raw| Set(raw, PhantomData))
    }

    fn copy(&self) -> Raw {
        isl!(isl_set_copy(self.0.as_ptr()))
    }

    pub fn is_empty(&self) -> Option<bool> {
        answer(isl!(isl_set_is_empty(self.0.as_ptr())))
    }

    pub fn is_subset(&self, other: &Set<'a>) -> Option<bool> {
        answer(isl!(isl_set_is_subset(self.0.as_ptr(), other.0.as_ptr())))
    }

    pub fn without(&self, other: &Set<'a>) -> Option<Set<'a>> {
        Set::new(isl!(isl_set_subtract(self.copy(), other.copy())))
    }

    /// The first `kept` coordinates of its points.
    pub fn projected(&self, kept: u32) -> Option<Set<'a>> {
        let dropped =
            u32::try_from(isl!(isl_set_dim(self.0.as_ptr(), SET))).ok()?.checked_sub(kept)?;
        Set::new(isl!(isl_set_project_out(self.copy(), SET, kept, dropped)))
    }

    /// At least all the values of the parameters for which the set has a point.
    pub fn parameters(&self) -> Option<Set<'a>> {
        Set::new(isl!(isl_set_coalesce(isl_set_remove_divs(isl_set_params(self.copy())))))
    }

    /// The same, if that is no more than those values.
    pub fn exact_parameters(&self) -> Option<Set<'a>> {
        let (simple, exact) = (self.parameters()?, Set::new(isl!(isl_set_params(self.copy())))?);
        simple.is_subset(&exact)?.then_some(simple)
    }

    /// A simpler set that agrees with this one inside `known`.
    pub fn given(&self, known: &Set<'a>) -> Option<Set<'a>> {
        Set::new(isl!(isl_set_remove_divs(isl_set_gist(self.copy(), known.copy()))))
    }

    /// A set of parameter values, as alternatives.
    pub fn alternatives(&self) -> Option<Vec<Constraints>> {
        extern "C" fn collect(piece: Raw, list: Raw) -> c_int {
            // SAFETY: `list` is the vector below, which nothing else uses during the walk.
            unsafe { &mut *list.cast::<Vec<Option<Constraints>>>() }.push(constraints(piece));
            isl!(isl_basic_set_free(piece));
            0
        }
        let mut list: Vec<Option<Constraints>> = Vec::new();
        let status =
            isl!(isl_set_foreach_basic_set(self.0.as_ptr(), collect, (&raw mut list).cast()));
        if status == 0 { list.into_iter().collect() } else { None }
    }
}

impl Drop for Set<'_> {
    fn drop(&mut self) {
        isl!(isl_set_free(self.0.as_ptr()));
    }
}

fn constraints(piece: Raw) -> Option<Constraints> {
    let zero = isl!(isl_basic_set_equalities_matrix(piece, CONSTANT, PARAMETER, SET, DIVISION));
    let rest = isl!(isl_basic_set_inequalities_matrix(piece, CONSTANT, PARAMETER, SET, DIVISION));
    let (zero, non_negative) = (take_rows(zero), take_rows(rest));
    Some(Constraints { zero: zero?, non_negative: non_negative? })
}

/// `None` if an entry is too large to compute with.
fn take_rows(matrix: Raw) -> Option<Vec<Vec<i64>>> {
    let entry = |row, column| {
        let value = isl!(isl_mat_get_element_val(matrix, row, column));
        let fits = !value.is_null() && isl!(isl_val_get_d(value)).abs() < 1e15;
        let number = fits.then(|| isl!(isl_val_get_num_si(value)));
        isl!(isl_val_free(value));
        number
    };
    let (rows, columns) = (isl!(isl_mat_rows(matrix)), isl!(isl_mat_cols(matrix)));
    let row = |row| (0..columns).map(|column| entry(row, column)).collect();
    let all = if rows < 0 { None } else { (0..rows).map(row).collect() };
    isl!(isl_mat_free(matrix));
    all
}
