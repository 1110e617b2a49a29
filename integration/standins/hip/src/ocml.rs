//! AMD's maths library, by way of the host's.

use std::ffi::{CString, c_int, c_void};
use std::mem::transmute_copy;

use docc_standin_device::External;

const UNARY: &str = "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 \
    expm1 fabs floor j0 j1 lgamma log log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan \
    tanh tgamma trunc y0 y1";
const BINARY: &str = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder";

pub fn function(name: &str) -> Option<External> {
    let name = name.strip_prefix("__ocml_").or_else(|| name.strip_prefix("__intrinsic_"))?;
    match name.rsplit_once('_')? {
        (name, "f32") => bind::<f32>(name),
        (name, "f64") => bind::<f64>(name),
        _ => None,
    }
}

fn bind<T: Real>(name: &str) -> Option<External> {
    let is_in = |list: &str| list.split(' ').any(|known| known == name);
    let real = T::from_register;
    // SAFETY: each of these has this signature in C.
    Some(unsafe {
        match name {
            _ if is_in(UNARY) => {
                let host: extern "C" fn(T) -> T = find::<T, _>(name)?;
                Box::new(move |_, all| Ok(host(real(all[0])).to_register()))
            }
            _ if is_in(BINARY) => {
                let host: extern "C" fn(T, T) -> T = find::<T, _>(name)?;
                Box::new(move |_, all| Ok(host(real(all[0]), real(all[1])).to_register()))
            }
            "fma" => {
                let host: extern "C" fn(T, T, T) -> T = find::<T, _>(name)?;
                Box::new(move |_, all| {
                    Ok(host(real(all[0]), real(all[1]), real(all[2])).to_register())
                })
            }
            "ldexp" | "scalbn" => {
                let host: extern "C" fn(T, c_int) -> T = find::<T, _>(name)?;
                Box::new(move |_, all| Ok(host(real(all[0]), all[1] as c_int).to_register()))
            }
            "ilogb" => {
                let host: extern "C" fn(T) -> c_int = find::<T, _>(name)?;
                Box::new(move |_, all| Ok(host(real(all[0])) as u64))
            }
            "pown" => {
                let pow: extern "C" fn(f64, f64) -> f64 = find::<f64, _>("pow")?;
                Box::new(move |_, all| {
                    let power = pow(real(all[0]).into(), (all[1] as c_int).into());
                    Ok(T::nearest(power).to_register())
                })
            }
            _ => return None,
        }
    })
}

/// The C library's function for `T`.
///
/// # Safety
/// `F` is a pointer to a function of that one's signature.
unsafe fn find<T: Real, F>(name: &str) -> Option<F> {
    let name = CString::new(format!("{name}{}", T::SUFFIX)).ok()?;
    // SAFETY: both names are C strings, and the library is never closed.
    let address: *mut c_void =
        unsafe { libc::dlsym(libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW), name.as_ptr()) };
    // SAFETY: the caller's promise.
    (!address.is_null()).then(|| unsafe { transmute_copy(&address) })
}

trait Real: Into<f64> + 'static {
    const SUFFIX: &str;
    fn from_register(bits: u64) -> Self;
    fn to_register(self) -> u64;
    fn nearest(value: f64) -> Self;
}

impl Real for f32 {
    const SUFFIX: &str = "f";

    fn from_register(bits: u64) -> Self {
        Self::from_bits(bits as u32)
    }

    fn to_register(self) -> u64 {
        self.to_bits().into()
    }

    fn nearest(value: f64) -> Self {
        value as Self
    }
}

impl Real for f64 {
    const SUFFIX: &str = "";

    fn from_register(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    fn to_register(self) -> u64 {
        self.to_bits()
    }

    fn nearest(value: f64) -> Self {
        value
    }
}
