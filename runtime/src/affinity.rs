//! The CPUs that the calling thread may run on.

use std::mem;

const CAPACITY: usize = libc::CPU_SETSIZE as usize;

#[derive(Clone, Copy)]
pub struct CpuSet(libc::cpu_set_t);

impl CpuSet {
    /// `None` on a machine with more CPUs than a set holds.
    pub fn current() -> Option<Self> {
        let mut set = Self::from_iter([]);
        // SAFETY: the size is that of the set.
        let status = unsafe { libc::sched_getaffinity(0, size_of_val(&set.0), &mut set.0) };
        (status == 0).then_some(set)
    }

    /// Confines the calling thread to this set. A refusal costs only speed, so it is ignored.
    pub fn install(&self) {
        // SAFETY: the size is that of the set.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), &self.0) };
    }

    pub fn count(&self) -> u32 {
        // SAFETY: it only reads the set.
        unsafe { libc::CPU_COUNT(&self.0) }.unsigned_abs()
    }

    /// The member `steps` places after the member `cpu`, wrapping around.
    pub fn after(&self, cpu: usize, steps: u32) -> Option<usize> {
        let steps = steps.checked_rem(self.count())?;
        (cpu..CAPACITY)
            .chain(0..cpu.min(CAPACITY))
            // SAFETY: `other` is below the capacity.
            .filter(|&other| unsafe { libc::CPU_ISSET(other, &self.0) })
            .nth(steps as usize)
    }
}

impl FromIterator<usize> for CpuSet {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> Self {
        // SAFETY: all zeroes is the empty set.
        let mut set = unsafe { mem::zeroed() };
        for cpu in cpus.into_iter().filter(|&cpu| cpu < CAPACITY) {
            // SAFETY: `cpu` is below the capacity.
            unsafe { libc::CPU_SET(cpu, &mut set) };
        }
        Self(set)
    }
}

/// The CPU that the calling thread is on at this moment.
pub fn current_cpu() -> Option<usize> {
    // SAFETY: it has no preconditions.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stepping_skips_gaps_and_wraps_around() {
        let set = CpuSet::from_iter([2, 5, 700, CAPACITY]);
        assert_eq!(set.count(), 3);
        assert_eq!([1, 2, 3].map(|steps| set.after(5, steps)), [Some(700), Some(2), Some(5)]);
        assert_eq!(CpuSet::from_iter([]).after(0, 1), None);
    }
}
