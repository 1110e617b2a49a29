//! The kernels' prelude for the current Metalium. Its wheel has headers but no compiler, so the
//! data-movement kernels are compiled with 0.59's, and the compute prelude is only looked up.
//! That compiler is too old for the debug print, which is left switched off.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use docc_integration::{layout, process, toolkits};
use tempfile::TempDir;

use crate::support::{PLAIN, build, program};

const INCLUDES: &str = ". hw/inc hostdevcommon/api api hw/inc/internal/tt-1xx hw/inc/internal/tt-1xx/wormhole \
    hw/inc/internal/tt-1xx/wormhole/wormhole_b0_defines hw/inc/internal/tt-1xx/wormhole/noc \
    hw/ckernels/wormhole_b0/metal/common hw/ckernels/wormhole_b0/metal/llk_io tt-llk/common \
    tt-llk/tt_llk_wormhole_b0/common/inc tt-llk/tt_llk_wormhole_b0/llk_lib";
/// What Metalium's host library and docc's worker would define.
const DEFINES: &str = "ARCH_WORMHOLE IS_NOT_POW2_NUM_DRAM_BANKS=1 LOG_BASE_2_OF_NUM_L1_BANKS=0 NUM_DRAM_BANKS=12 \
    NUM_L1_BANKS=1 PCIE_NOC_X=0 PCIE_NOC_Y=3 TENSIX_FIRMWARE LOCAL_MEM_EN=0 KERNEL_BUILD DISPATCH_MESSAGE_ADDR=0 \
    NOC_INDEX=0 NOC_MODE=0 PROCESSOR_INDEX=0 PROGRAMMABLE_CORE_TYPE=0 COMPILE_FOR_BRISC \
    DOCC_DRAM_PAGE_BYTES=4096 DOCC_HOST_FUSES=1";

pub fn check() -> Result<()> {
    let headers = toolkits::current_metalium()?;
    let prelude = fs::read_to_string(layout::checkout().join("runtime/metalium/versions.h"))?;
    compile_data_movement(&headers, &prelude)?;
    look_up_compute(&headers, &prelude)
}

fn compile_data_movement(headers: &Path, prelude: &str) -> Result<()> {
    let binary = fs::read(build(&program("printing")?, PLAIN, &["-docc-tt-printf"])?.path())?;
    let text = |start: &str, inside: &str| {
        let mut strings = binary.split(|&byte| byte == 0).map(String::from_utf8_lossy);
        strings
            .find(|one| one.starts_with(start) && one.contains(inside))
            .context("it is not embedded")
    };
    let source =
        [prelude, &text("#define DOCC_", "")?, &text("// docc program", "// format")?].concat();
    let folder = TempDir::new()?;
    fs::write(
        folder.path().join("kernel_includes.hpp"),
        source + "static_assert(DOCC_METALIUM == 81);",
    )?;

    let compiler = "metalium/libexec/tt-metalium/runtime/sfpi/compiler/bin/riscv32-tt-elf-g++";
    for role in ["-DDOCC_READER", "-DDOCC_WRITER"] {
        let mut command = Command::new(toolkits::tenstorrent()?.join(compiler));
        command.current_dir(headers).args(["-O2", "-mcpu=tt-wh", "-std=c++17", "-c", role]);
        command.args(INCLUDES.split(' ').map(|folder| format!("-I{folder}")));
        command.args(DEFINES.split(' ').map(|define| format!("-D{define}")));
        command.arg("-I").arg(folder.path()).arg("-o").arg(folder.path().join("kernel.o"));
        process::capture(
            command.arg("hw/firmware/src/tt-1xx/brisck.cc"),
            Duration::from_secs(300),
        )?
        .succeeded()?;
    }
    Ok(())
}

/// Each function that the prelude calls is declared by a header that it includes.
fn look_up_compute(headers: &Path, prelude: &str) -> Result<()> {
    let (_, rest) = prelude.split_once("#elif DOCC_METALIUM == 81").context("no such part")?;
    let (part, _) = rest.split_once("#else").context("it has no end")?;
    let mut declarations = String::new();
    for name in part.lines().filter_map(|line| line.strip_prefix("#include \"")?.strip_suffix('"'))
    {
        let found = INCLUDES
            .split(' ')
            .find_map(|folder| fs::read_to_string(headers.join(folder).join(name)).ok());
        declarations += &found.with_context(|| format!("{name} is missing"))?;
    }
    let calls: Vec<&str> =
        part.lines().filter_map(|line| line.strip_prefix("  ")?.split(['(', '<']).next()).collect();
    let missing: Vec<_> =
        calls.iter().filter(|name| !declarations.contains(&format!("void {name}("))).collect();
    ensure!(!calls.is_empty() && missing.is_empty(), "{missing:?} are not declared");
    Ok(())
}
