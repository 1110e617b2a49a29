//! AMD's GPUs: a linked code object for each architecture.

use super::vendor::{Facts, Needs, Vendor, chosen_architectures, is_bitcode, link_library, locate};
use docc_llvm::{
    AtomicOrdering, Attribute, Backend, Builder, DeviceModule, Linkage, Opcode, Value,
};
use docc_plugin::{Context, OptionKind, Options, Plugin, Registered};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const PLUGIN: Plugin = Plugin { name: FACTS.target, description: "AMD GPUs", register };

const FACTS: Facts = Facts {
    target: "rocm",
    device: "an AMD GPU",
    id: 2,
    kernel_convention: 91,
    block: "amdgcn.workgroup.id.x",
    thread: "amdgcn.workitem.id.x",
    library_prefixes: &["__ocml_", "__ockl_"],
};

const ARCH: &str = "rocm-arch";
const LIBRARIES: &str = "rocm-device-libs";
const EMBED_IR: &str = "rocm-embed-ir";

const ARCHITECTURES: &[&str] = &[
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1012", "gfx1030",
    "gfx1031", "gfx1032", "gfx1035", "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103",
    "gfx1150", "gfx1151", "gfx1200", "gfx1201",
];
const DEFAULT: &[&str] = &["gfx90a", "gfx942", "gfx1100"];

const USUAL_PLACES: &[&str] = &[
    "/opt/rocm/amdgcn/bitcode",
    "/opt/rocm/lib/llvm/lib/clang/bitcode",
    "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode",
    "/usr/lib64/amdgcn/bitcode",
];

/// Version 5 is the one that every runtime since ROCm 5.3 loads.
const CODE_OBJECT_VERSION: i128 = 500;
/// How many arguments one message to the host carries.
const PRINTED_AT_ONCE: usize = 7;

fn register(context: &mut Context) -> Registered {
    let text = |placeholder: &str| OptionKind::Text(placeholder.into());
    context.options.declare(ARCH, text("gfxN,..."), "The AMD architectures to embed code for.")?;
    let help = "The folder with ROCm's ocml.bc, for maths functions and printf.";
    context.options.declare(LIBRARIES, text("DIR"), help)?;
    let help = "For testing: keep the kernels' LLVM IR in each code object.";
    context.options.declare(EMBED_IR, OptionKind::Switch, help)?;
    super::add_target(context, &Rocm)
}

/// In the order in which to link them. Some releases no longer have every control library.
fn libraries(options: &Options, architecture: &str) -> Result<Vec<PathBuf>, String> {
    let isa = format!("oclc_isa_version_{}", architecture.trim_start_matches("gfx"));
    let required = ["ocml", "ockl", &isa];
    let file = |folder: &Path, name: &str| folder.join(format!("{name}.bc"));
    let has_all = |folder: &PathBuf| required.iter().all(|name| is_bitcode(&file(folder, name)));
    let folder = locate(options, LIBRARIES, USUAL_PLACES, has_all).ok_or(format!(
        "it needs ROCm's device libraries for {architecture}; install rocm-device-libs, and if need \
         be name the folder of ocml.bc with -docc-{LIBRARIES}="
    ))?;
    let wavefront = if architecture.starts_with("gfx9") { "on" } else { "off" };
    let controls = [
        &format!("oclc_abi_version_{CODE_OBJECT_VERSION}"),
        &format!("oclc_wavefrontsize64_{wavefront}"),
        "oclc_daz_opt_off",
        "oclc_finite_only_off",
        "oclc_unsafe_math_off",
        "oclc_correctly_rounded_sqrt_on",
    ];
    let all = required.into_iter().chain(controls).map(|name| file(&folder, name));
    Ok(all.filter(|path| is_bitcode(path)).collect())
}

fn linker() -> Result<PathBuf, String> {
    let linker = Path::new(docc_llvm::TOOLS).join("ld.lld");
    let advice = "code for AMD GPUs is linked by ld.lld; install lld-22";
    linker.is_file().then_some(linker).ok_or(advice.into())
}

/// Without `--no-undefined`, a missing function would fail only on the device.
fn link(object: &[u8]) -> Result<Vec<u8>, String> {
    let failure = |error: std::io::Error| format!("cannot run ld.lld: {error}");
    let mut child = Command::new(linker()?)
        .args(["-shared", "--no-undefined", "--threads=1", "/dev/stdin", "-o", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failure)?;
    // It reads all of its input before it writes anything.
    child.stdin.take().expect("it is piped").write_all(object).map_err(failure)?;
    let output = child.wait_with_output().map_err(failure)?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

struct Rocm;

impl Vendor for Rocm {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn architectures(&self, options: &Options) -> Result<Vec<String>, String> {
        chosen_architectures(options, ARCH, ARCHITECTURES, DEFAULT)
    }

    fn check_installed(&self, options: &Options, needs: Needs) -> Result<(), String> {
        linker()?;
        let architectures = self.architectures(options)?;
        let mut wanted = architectures.iter().filter(|_| needs != Needs::Nothing);
        wanted.try_for_each(|architecture| libraries(options, architecture).map(drop))
    }

    fn maths_symbol(&self, name: &str, bits: u32) -> String {
        format!("__ocml_{name}_f{bits}")
    }

    fn backend(&self, architecture: &str) -> Result<Backend, String> {
        Backend::new("amdgcn-amd-amdhsa", architecture, "")
    }

    fn block_size(&self, threads: &str) -> Attribute {
        Attribute::text("amdgpu-flat-work-group-size", &format!("1,{threads}"))
    }

    fn barrier(&self, builder: &Builder) {
        builder.scoped_fence(AtomicOrdering::LLVMAtomicOrderingRelease, "workgroup");
        builder.call_function(builder.module().intrinsic("amdgcn.s.barrier", &[]), &[]);
        builder.scoped_fence(AtomicOrdering::LLVMAtomicOrderingAcquire, "workgroup");
    }

    fn printf(&self, builder: &Builder, format: Value, length: u64, arguments: &[Value]) {
        let (word, int) = (builder.module().int(64), builder.module().int(32));
        let call = |name: &str, arguments: &[Value]| {
            builder.call_symbol(&format!("__ockl_printf_{name}"), word, arguments)
        };
        let as_word = |&value: &Value| match value.ty().int_bits() {
            Some(64) => value,
            Some(_) => builder.cast(Opcode::LLVMZExt, value, word),
            None => builder.cast(Opcode::LLVMBitCast, value, word),
        };
        let (groups, begun) = (arguments.chunks(PRINTED_AT_ONCE), call("begin", &[word.zero()]));
        let is_last =
            |sent: usize| int.int((sent == arguments.len().div_ceil(PRINTED_AT_ONCE)).into());
        let mut message =
            call("append_string_n", &[begun, format, word.int(length.into()), is_last(0)]);
        for (sent, group) in (1..).zip(groups) {
            let mut words: Vec<Value> = group.iter().map(as_word).collect();
            words.resize(PRINTED_AT_ONCE, word.zero());
            let head = [message, int.int(group.len() as i128)];
            message = call("append_args", &[&head[..], &words, &[is_last(sent)]].concat());
        }
    }

    fn compile(
        &self,
        options: &Options,
        architecture: &str,
        module: DeviceModule,
        uses_libraries: bool,
    ) -> Result<Vec<u8>, String> {
        let (backend, text) =
            (self.backend(architecture)?, options.is_set(EMBED_IR).then(|| module.text()));
        module.set_flag("amdhsa_code_object_version", CODE_OBJECT_VERSION);
        if uses_libraries {
            let libraries = libraries(options, architecture)?;
            libraries.iter().try_for_each(|path| link_library(&module, path))?;
            super::code::absorb_libraries(&module, &backend);
        }
        if let Some(text) = text {
            let kept = module.move_variable(module.add_string(&text), super::code::GLOBAL_SPACE);
            kept.set_linkage(Linkage::LLVMExternalLinkage);
            kept.set_section(".docc.ir");
        }
        link(&backend.object(module)?)
    }
}
