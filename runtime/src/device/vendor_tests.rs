//! Checks [`super::symbols`] against the vendors' own headers, and NVIDIA's own library.

use std::ffi::CStr;
use std::path::Path;
use std::process::Command;

use docc_integration::toolkits;

use super::symbols::{self, Common, Cuda, Hip, Pinning, Vendor};
use crate::libraries::Library;

/// A type's shape is its size, or 100 more than the size of the number or pointer that it points to.
const PRELUDE: &str = r"
    #include <string_view>
    #include <type_traits>
    template <class T> constexpr int shape() {
      using Target = std::remove_pointer_t<T>;
      static_assert(std::is_scalar_v<T> && !std::is_floating_point_v<T>);
      if constexpr (std::is_pointer_v<T> && std::is_scalar_v<Target>) return 100 + sizeof(Target);
      else return sizeof(T);
    }
    template <int...> struct Shapes;
    template <class R, class... P> Shapes<shape<R>(), shape<P>()...> *shapes(R (*)(P...));
    #define QUOTE(name) #name
    #define EXPANDED(name) std::string_view(QUOTE(name))
";

fn shape(rust: &str) -> usize {
    match rust.strip_prefix("*mut ").or(rust.strip_prefix("*const ")) {
        Some("c_void") => 8,
        Some("*const c_char") => 108,
        Some(target) => 100 + shape(target),
        None => match rust {
            "u8" | "c_char" => 1,
            "c_int" | "c_uint" | "Status" => 4,
            "usize" | "Handle" | "Address" => 8,
            _ => panic!("{rust} has no shape"),
        },
    }
}

fn check(
    vendor: Vendor,
    own: &[(&[&'static CStr], &[&str])],
    include: &str,
    folder: &Path,
    constants: &[(&str, i64)],
) {
    let mut source = format!("{include}\n{PRELUDE}");
    for (names, types) in [Common::DECLARED, Pinning::DECLARED, own].concat() {
        let name = symbols::name(names, vendor).to_str().unwrap();
        let shapes: Vec<_> = types.iter().map(|rust| shape(rust).to_string()).collect();
        let (shapes, plain) = (shapes.join(", "), name.trim_end_matches("_v2"));
        source += &format!("Shapes<{shapes}> *check_{name} = shapes({name});\n");
        // An older version of a function has the plain name, which the header redefines.
        source += &format!("static_assert(EXPANDED({plain}) == \"{name}\");\n");
    }
    for (name, value) in constants {
        // Some are pointers, which only clang's folding can compare.
        source += &format!(
            "static_assert(__builtin_constant_p((long){name}) ? (long){name} == {value} : 0);\n"
        );
    }
    let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let mut clang = Command::new("clang++-22");
    let output =
        clang.args(["-fsyntax-only", "-isystem"]).args([folder, file.path()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn cuda_is_as_its_header_says() {
    let [x, y, z] = Vendor::Cuda.grid_attributes();
    let [major, minor] = symbols::CUDA_CAPABILITY;
    let constants = [
        ("CUDA_ERROR_OUT_OF_MEMORY", symbols::OUT_OF_MEMORY.into()),
        ("CUDA_ERROR_DEINITIALIZED", symbols::DEINITIALISED.into()),
        ("CUDA_ERROR_STUB_LIBRARY", symbols::CUDA_STUB_LIBRARY.into()),
        ("CUDA_ERROR_NO_DEVICE", symbols::NO_DEVICE.into()),
        ("CUDA_ERROR_NO_BINARY_FOR_GPU", symbols::NO_BINARY.into()),
        ("CUDA_ERROR_UNSUPPORTED_PTX_VERSION", symbols::CUDA_PTX_TOO_NEW.into()),
        ("CUDA_ERROR_ILLEGAL_ADDRESS", symbols::ILLEGAL_ADDRESS.into()),
        ("CUDA_ERROR_LAUNCH_FAILED", symbols::LAUNCH_FAILED.into()),
        ("CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X", x.into()),
        ("CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y", y.into()),
        ("CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z", z.into()),
        ("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR", major.into()),
        ("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR", minor.into()),
        ("CU_LAUNCH_PARAM_BUFFER_POINTER", symbols::PARAMETER_BUFFER as i64),
        ("CU_LAUNCH_PARAM_BUFFER_SIZE", symbols::PARAMETER_SIZE as i64),
        ("CU_LAUNCH_PARAM_END", Vendor::Cuda.parameters_end() as i64),
        ("CU_STREAM_DEFAULT", 0),
    ];
    let folder = toolkits::cuda_include_dir().unwrap();
    check(Vendor::Cuda, Cuda::DECLARED, "#include <cuda.h>", &folder, &constants);
}

#[test]
fn hip_is_as_its_header_says() {
    let [x, y, z] = Vendor::Rocm.grid_attributes();
    let constants = [
        ("hipErrorOutOfMemory", symbols::OUT_OF_MEMORY.into()),
        ("hipErrorDeinitialized", symbols::DEINITIALISED.into()),
        ("hipErrorInsufficientDriver", symbols::HIP_INSUFFICIENT_DRIVER.into()),
        ("hipErrorNoDevice", symbols::NO_DEVICE.into()),
        ("hipErrorNoBinaryForGpu", symbols::NO_BINARY.into()),
        ("hipErrorIllegalAddress", symbols::ILLEGAL_ADDRESS.into()),
        ("hipErrorLaunchFailure", symbols::LAUNCH_FAILED.into()),
        ("hipDeviceAttributeMaxGridDimX", x.into()),
        ("hipDeviceAttributeMaxGridDimY", y.into()),
        ("hipDeviceAttributeMaxGridDimZ", z.into()),
        ("HIP_LAUNCH_PARAM_BUFFER_POINTER", symbols::PARAMETER_BUFFER as i64),
        ("HIP_LAUNCH_PARAM_BUFFER_SIZE", symbols::PARAMETER_SIZE as i64),
        ("HIP_LAUNCH_PARAM_END", Vendor::Rocm.parameters_end() as i64),
        ("hipHostRegisterDefault", 0),
    ];
    let include = "#define __HIP_PLATFORM_AMD__\n\
        #define __HIP_DISABLE_CPP_FUNCTIONS__\n\
        #include <hip/hip_runtime_api.h>";
    check(Vendor::Rocm, Hip::DECLARED, include, &toolkits::hip_include_dir().unwrap(), &constants);
}

#[test]
fn nvidia_exports_every_function() {
    let stub = toolkits::cuda_stub_driver().unwrap();
    let library = Library::load(stub.to_str().unwrap()).unwrap();
    Common::find(&library, Vendor::Cuda).unwrap();
    Pinning::find(&library, Vendor::Cuda).unwrap();
    Cuda::find(&library, Vendor::Cuda).unwrap();
    assert!(Hip::find(&library, Vendor::Rocm).is_err());
}
