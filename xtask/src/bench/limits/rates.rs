//! What this machine can do at best, as `peak-rates.c` measures it.

use anyhow::{Context, Result};

use crate::bench::contender::Contender;
use crate::bench::{FLAGS, machine, yardstick};
use crate::table::Table;

/// Elements or bytes a second, on all threads together.
pub struct Rates {
    pub double_fma: f64,
    /// Multiply-adds and additions side by side, for which some cores have separate units.
    pub double_mixed: f64,
    pub float_fma: f64,
    pub float_mixed: f64,
    /// Additions and minima of 32 bits.
    pub int: f64,
    /// Of doubles.
    pub division: f64,
    /// On one thread, each waiting for the one before.
    pub chained_fma: f64,
    pub l2: f64,
    pub l3: f64,
    pub memory: f64,
    /// Capacities: an L2 for each thread, and one L3 for all.
    pub l2_bytes: f64,
    pub l3_bytes: f64,
}

impl Rates {
    pub fn probe() -> Result<Self> {
        let threads = machine::threads()? as f64;
        let (l2, l3) = (threads * machine::cache_bytes(2)?, machine::cache_bytes(3)?);
        let probe = Contender::CLANG.build(&yardstick("peak-rates.c")?, &FLAGS)?;
        let arguments = [threads, l2, l3].map(|number| number.to_string());
        Self::parse(&probe.run().args(&arguments).output()?.succeeded()?.stdout_text(), l2, l3)
    }

    pub fn parse(printed: &str, l2_bytes: f64, l3_bytes: f64) -> Result<Self> {
        let rate = |name: &str| {
            let mut lines = printed.lines().filter_map(|line| line.split_once(' '));
            let found = lines.find(|(key, _)| *key == name).and_then(|(_, rate)| rate.parse().ok());
            found.with_context(|| format!("the probe printed no rate for `{name}`"))
        };
        Ok(Self {
            double_fma: rate("double-fma")?,
            double_mixed: rate("double-mixed")?,
            float_fma: rate("float-fma")?,
            float_mixed: rate("float-mixed")?,
            int: rate("int")?,
            division: rate("division")?,
            chained_fma: rate("chained-fma")?,
            l2: rate("l2")?,
            l3: rate("l3")?,
            memory: rate("memory")?,
            l2_bytes,
            l3_bytes,
        })
    }

    pub fn table(&self) -> Table {
        let cache =
            |name, bytes: f64| format!("bytes read from {name} ({} MiB)", bytes / 1048576.0);
        let mut table = Table::new(["on all threads", "billions a second"]);
        for (name, rate) in [
            ("double multiply-adds", self.double_fma),
            ("double multiply-adds and additions", self.double_mixed),
            ("float multiply-adds", self.float_fma),
            ("float multiply-adds and additions", self.float_mixed),
            ("int additions and minima", self.int),
            ("double divisions", self.division),
            ("multiply-adds in one chain", self.chained_fma),
            (&cache("L2", self.l2_bytes), self.l2),
            (&cache("L3", self.l3_bytes), self.l3),
            ("bytes read from memory", self.memory),
        ] {
            table.push([name.into(), format!("{:.1}", rate / 1e9)]);
        }
        table
    }
}
