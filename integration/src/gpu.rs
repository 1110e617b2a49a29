//! What the tests and the bundle share in building for a GPU.

use anyhow::Result;

use crate::standins::Vendor;
use crate::{Source, layout, toolkits};

/// What the programs of [`features`] need besides.
pub const FEATURE_FLAG: &str = "-docc-gpu-printf";
/// With it, every output is clang's to the bit.
pub const EXACT_FLAG: &str = "-docc-gpu-maths=host";

/// The programs that try what only a device does, by name. Each prints clang's lines, in some order.
pub fn features() -> Result<Vec<(String, Source)>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(layout::integration_dir().join("gpu/programs"))? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        found.push((name, Source::file(path)?));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// For NVIDIA, they suit a real device too. For AMD, they suit the stand-in's one architecture.
pub fn flags(vendor: Vendor) -> Result<Vec<String>> {
    Ok(match vendor {
        Vendor::Cuda => vec![
            "-docc-tune=cuda".into(),
            format!("-docc-cuda-libdevice={}", toolkits::libdevice()?.display()),
        ],
        Vendor::Rocm => vec![
            "-docc-tune=rocm".into(),
            format!("-docc-rocm-device-libs={}", toolkits::rocm_device_libs()?.display()),
            "-docc-rocm-arch=gfx90a".into(),
            "-docc-rocm-embed-ir".into(),
        ],
    })
}
