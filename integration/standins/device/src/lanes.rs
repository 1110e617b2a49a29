//! What an instruction works on: the registers of one warp, and which of its lanes take part.

use crate::Fault;
use crate::memory::{Memory, Reach};

pub const WARP: usize = 32;

/// A register in every lane. The bits above its width mean nothing, so each reader drops them.
pub type Row = [u64; WARP];

/// A row of a warp's registers. Constants have rows too.
#[derive(Clone, Copy)]
pub struct Register(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mask(pub u32);

impl Mask {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    #[inline(always)]
    pub fn lanes(self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lane = (rest != 0).then(|| rest.trailing_zeros() as usize % WARP)?;
            rest &= rest - 1;
            Some(lane)
        })
    }

    /// Those lanes in which a predicate is as `wanted`.
    #[inline(always)]
    pub fn matching(self, predicate: &Row, wanted: bool) -> Self {
        let add = |bits, lane: usize| bits | (predicate[lane] as u32 & 1) << lane;
        let set =
            if self == Self::ALL { (0..WARP).fold(0, add) } else { self.lanes().fold(0, add) };
        Self(self.0 & if wanted { set } else { !set })
    }
}

pub struct Lanes<'a> {
    pub registers: &'a mut [Row],
    pub memory: &'a mut Memory,
    pub first_thread: usize,
}

pub type Operation = Box<dyn Fn(&mut Lanes, Mask) -> Result<(), Box<Fault>> + Send>;

/// Sets `result` to a function of `sources` in each lane.
pub fn lanewise<const N: usize>(
    result: Register,
    sources: [Register; N],
    function: impl Fn([u64; N]) -> u64 + Send + 'static,
) -> Operation {
    #[cfg(target_arch = "x86_64")]
    let has_vectors = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    let has_vectors = true;
    Box::new(move |lanes, mask| {
        let registers = &mut *lanes.registers;
        if mask == Mask::ALL && has_vectors {
            // SAFETY: the processor has the features that the function is compiled for.
            unsafe { whole_warp(registers, result, sources, &function) };
        } else {
            for lane in mask.lanes() {
                registers[result.0][lane] = function(sources.map(|one| registers[one.0][lane]));
            }
        }
        Ok(())
    })
}

/// # Safety
/// On x86-64, the processor must have AVX2 and FMA.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
unsafe fn whole_warp<const N: usize>(
    registers: &mut [Row],
    result: Register,
    sources: [Register; N],
    function: &impl Fn([u64; N]) -> u64,
) {
    let rows = sources.map(|source| &registers[source.0]);
    let mut values = [0; WARP];
    for (lane, value) in values.iter_mut().enumerate() {
        let mut inputs = [0; N];
        for (input, row) in inputs.iter_mut().zip(&rows) {
            *input = row[lane];
        }
        *value = function(inputs);
    }
    registers[result.0] = values;
}

/// A function that the driver supplies to kernels. It takes and gives the bits of scalars.
pub type External = Box<dyn Fn(&mut Caller, &[u64]) -> Result<u64, Box<Fault>> + Send>;

/// Memory as one thread sees it.
pub struct Caller<'a> {
    pub(crate) memory: &'a mut Memory,
    pub(crate) thread: usize,
}

impl Caller<'_> {
    /// Reads 1, 2, 4 or 8 bytes.
    pub fn read(&mut self, address: u64, size: u64) -> Result<u64, Box<Fault>> {
        match self.memory.aligned(Reach::READABLE, address, size, self.thread) {
            Some(bytes) => Ok(bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))),
            None => Err(self.memory.fault(address, size, self.thread)),
        }
    }

    pub fn write(&mut self, address: u64, size: u64, value: u64) -> Result<(), Box<Fault>> {
        match self.memory.aligned(Reach::WRITABLE, address, size, self.thread) {
            Some(bytes) => bytes.copy_from_slice(&value.to_le_bytes()[..size as usize]),
            None => return Err(self.memory.fault(address, size, self.thread)),
        }
        Ok(())
    }

    /// The bytes before the next NUL.
    pub fn string(&mut self, address: u64) -> Result<Vec<u8>, Box<Fault>> {
        let bytes = (address..).map(|address| self.read(address, 1).map(|byte| byte as u8));
        bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
    }
}
