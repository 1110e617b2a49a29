//! What the reports need to know about the machine that they were taken on.

use std::{env, fs, thread};

use anyhow::{Context, Result};

/// As many as docc's programs will use.
pub fn threads() -> Result<usize> {
    let asked = env::var("OMP_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    Ok(asked.map_or_else(thread::available_parallelism, Ok)?.get())
}

/// The processor, the threads and the flags, for a caption.
pub fn describe(flags: &[&str]) -> Result<String> {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let threads = threads()?;
    let plural = if threads == 1 { "" } else { "s" };
    Ok(format!("{}, {threads} thread{plural}, {}", processor(&info), flags.join(" ")))
}

/// A virtual machine often gives a bare brand, so the family and the model go with it.
fn processor(info: &str) -> String {
    let fields = || info.lines().filter_map(|line| line.split_once(':'));
    let field = |name| fields().find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim());
    let name = field("model name").unwrap_or(env::consts::ARCH);
    match field("cpu family").zip(field("model")) {
        Some((family, model)) => format!("{name} (family {family}, model {model})"),
        None => name.into(),
    }
}

/// The bytes in the first core's cache of `level`, from 2 up.
pub fn cache_bytes(level: u32) -> Result<f64> {
    let mut caches = fs::read_dir("/sys/devices/system/cpu/cpu0/cache")?.flatten();
    let kibibytes = caches.find_map(|cache| {
        let read = |file| fs::read_to_string(cache.path().join(file)).ok();
        read("level").filter(|found| found.trim().parse() == Ok(level))?;
        read("size")?.trim().strip_suffix('K')?.parse::<f64>().ok()
    });
    Ok(1024.0 * kibibytes.with_context(|| format!("the system lists no L{level} cache"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processor_is_named_as_well_as_the_system_allows() {
        let info = "cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n";
        assert_eq!(processor(info), "AMD EPYC (family 25, model 1)");
        assert_eq!(processor(""), env::consts::ARCH);
    }
}
