//! NVIDIA's GPUs: PTX, which the driver assembles for the device that it finds.

use super::vendor::{Facts, Needs, Vendor, chosen_architectures, is_bitcode, link_library, locate};
use docc_llvm::{Attribute, Backend, Builder, DeviceModule, Value};
use docc_plugin::{Context, OptionKind, Options, Plugin, Registered};
use std::path::PathBuf;

pub const PLUGIN: Plugin = Plugin { name: FACTS.target, description: "NVIDIA GPUs", register };

const FACTS: Facts = Facts {
    target: "cuda",
    device: "an NVIDIA GPU",
    id: 1,
    kernel_convention: 71,
    block: "nvvm.read.ptx.sreg.ctaid.x",
    thread: "nvvm.read.ptx.sreg.tid.x",
    library_prefixes: &["__nv_"],
};

const ARCH: &str = "cuda-arch";
const LIBDEVICE: &str = "cuda-libdevice";

const ARCHITECTURES: &[&str] = &[
    "sm_50", "sm_52", "sm_53", "sm_60", "sm_61", "sm_62", "sm_70", "sm_72", "sm_75", "sm_80",
    "sm_86", "sm_87", "sm_89", "sm_90", "sm_100", "sm_103", "sm_120", "sm_121",
];
/// PTX runs on every later device, and kernels use nothing that a later one adds.
const DEFAULT: &[&str] = &["sm_50"];

const USUAL_PLACES: &[&str] = &[
    "/usr/local/cuda/nvvm/libdevice/libdevice.10.bc",
    "/opt/cuda/nvvm/libdevice/libdevice.10.bc",
    "/usr/lib/cuda/nvvm/libdevice/libdevice.10.bc",
    "/usr/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc",
];

fn register(context: &mut Context) -> Registered {
    let text = |placeholder: &str| OptionKind::Text(placeholder.into());
    context.options.declare(
        ARCH,
        text("sm_N,..."),
        "The NVIDIA architectures to embed PTX for.",
    )?;
    context.options.declare(
        LIBDEVICE,
        text("FILE"),
        "CUDA's libdevice.10.bc, for maths functions.",
    )?;
    super::add_target(context, &Cuda)
}

fn libdevice(options: &Options) -> Result<PathBuf, String> {
    locate(options, LIBDEVICE, USUAL_PLACES, |path| is_bitcode(path)).ok_or(format!(
        "its maths functions need libdevice.10.bc; install the CUDA toolkit or PyPI's \
         nvidia-cuda-nvcc-cu12, and if need be name the file with -docc-{LIBDEVICE}="
    ))
}

struct Cuda;

impl Vendor for Cuda {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn architectures(&self, options: &Options) -> Result<Vec<String>, String> {
        chosen_architectures(options, ARCH, ARCHITECTURES, DEFAULT)
    }

    fn check_installed(&self, options: &Options, needs: Needs) -> Result<(), String> {
        if needs == Needs::Maths { libdevice(options).map(drop) } else { Ok(()) }
    }

    fn maths_symbol(&self, name: &str, bits: u32) -> String {
        format!("__nv_{name}{}", if bits == 32 { "f" } else { "" })
    }

    fn backend(&self, architecture: &str) -> Result<Backend, String> {
        Backend::new("nvptx64-nvidia-cuda", architecture, "")
    }

    fn block_size(&self, threads: &str) -> Attribute {
        Attribute::text("nvvm.maxntid", threads)
    }

    fn barrier(&self, builder: &Builder) {
        let module = builder.module();
        let barrier = module.intrinsic("nvvm.barrier.cta.sync.aligned.all", &[]);
        builder.call_function(barrier, &[module.int(32).zero()]);
    }

    fn printf(&self, builder: &Builder, format: Value, _: u64, arguments: &[Value]) {
        let module = builder.module();
        let layout = module.structure(&arguments.iter().map(|one| one.ty()).collect::<Vec<_>>());
        let packed = builder.stack_slot(layout);
        builder.store(packed, builder.structure(layout, arguments));
        builder.call_symbol("vprintf", module.int(32), &[format, packed]);
    }

    fn compile(
        &self,
        options: &Options,
        architecture: &str,
        module: DeviceModule,
        uses_libraries: bool,
    ) -> Result<Vec<u8>, String> {
        let backend = self.backend(architecture)?;
        if uses_libraries {
            link_library(&module, &libdevice(options)?)?;
            super::code::absorb_libraries(&module, &backend);
        }
        let ptx =
            String::from_utf8(backend.assembly(module)?).map_err(|error| error.to_string())?;
        let mut ptx = super::ptx::narrow_stored_registers(&ptx).into_bytes();
        ptx.push(0);
        Ok(ptx)
    }
}
