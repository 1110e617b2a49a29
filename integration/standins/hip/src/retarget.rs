//! Turns LLVM IR for AMD GPUs into PTX. The two targets number their address spaces alike, so
//! little but names has to change.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;

const RENAMINGS: &[(&str, &str)] = &[
    (r"(?m)^target (datalayout|triple) .*$", ""),
    (r"\bamdgpu_kernel\b", "ptx_kernel"),
    (r"@llvm\.amdgcn\.workgroup\.id\.", "@llvm.nvvm.read.ptx.sreg.ctaid."),
    (r"@llvm\.amdgcn\.workitem\.id\.", "@llvm.nvvm.read.ptx.sreg.tid."),
    (r"@llvm\.amdgcn\.s\.barrier\(", "@llvm.nvvm.barrier0("),
    (r#"syncscope\("workgroup(-one-as)?"\)"#, r#"syncscope("block")"#),
    (r#"syncscope\("agent(-one-as)?"\)"#, r#"syncscope("device")"#),
    (r#""amdgpu-flat-work-group-size"="\d+,"#, r#""nvvm.maxntid"=""#),
    // NVIDIA's back end wants its allocas generic.
    (r"addrspacecast (ptr addrspace\(5\) |ptr \S+ to ptr addrspace\(5\))", "bitcast $1"),
    (r",? addrspace\(5\)", ""),
    // Only AMD's back end can lower these.
    (r"@llvm\.ldexp\.(f32|f64)\.i32\(", "@__intrinsic_ldexp_$1("),
    (r"@llvm\.(exp|exp2|exp10|log|log2|log10|sin|cos|pow)\.f32\(", "@__intrinsic_${1}_f32("),
];

pub fn to_ptx(ir: &str) -> Result<String> {
    let mut ir = ir.to_owned();
    for &(pattern, replacement) in RENAMINGS {
        ir = Regex::new(pattern)?.replace_all(&ir, replacement).into_owned();
    }
    let mut llc = Command::new("llc-22")
        .args(["-O1", "-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_70", "-mattr=+ptx78"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot start llc-22")?;
    // llc reads all its input before it writes, so no pipe fills.
    llc.stdin.take().context("no pipe to llc")?.write_all(ir.as_bytes())?;
    let output = llc.wait_with_output()?;
    ensure!(
        output.status.success(),
        "cannot run the IR: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    // On AMD's GPUs constant memory is global memory, and the optimiser counts on that.
    Ok(String::from_utf8(output.stdout)?.replace(".const", ".global"))
}

pub fn kernels(ir: &str) -> Vec<&str> {
    let definitions = ir.lines().filter(|line| line.starts_with("define "));
    let rests = definitions.filter_map(|line| line.split_once(" amdgpu_kernel void @"));
    rests.filter_map(|(_, rest)| Some(rest.split_once('(')?.0.trim_matches('"'))).collect()
}
