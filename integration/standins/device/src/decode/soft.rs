//! The arithmetic that the host lacks: directed rounding and half precision.

use std::cmp::Ordering;

use anyhow::Result;
use rustc_apfloat::ieee::{Double, Half, Quad};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::Decoder;
use crate::lanes::Register;

pub trait Soft: Float + FloatConvert<Double> + FloatConvert<Quad> + Send + 'static {}
impl<F: Float + FloatConvert<Double> + FloatConvert<Quad> + Send + 'static> Soft for F {}

impl Decoder<'_, '_> {
    pub(super) fn in_software<F: Soft>(
        &mut self,
        name: &str,
        round: Round,
        all: &[Register],
    ) -> Result<()>
    where
        Double: FloatConvert<F>,
    {
        let one = F::from_u128(1).value;
        let get = read::<F>;
        match name {
            "add" => self.apply(all, move |[a, b]| bits(get(a).add_r(get(b), round).value)),
            "sub" => self.apply(all, move |[a, b]| bits(get(a).sub_r(get(b), round).value)),
            "mul" => self.apply(all, move |[a, b]| bits(get(a).mul_r(get(b), round).value)),
            "div" => self.apply(all, move |[a, b]| bits(get(a).div_r(get(b), round).value)),
            "fma" => self
                .apply(all, move |[a, b, c]| bits(get(a).mul_add_r(get(b), get(c), round).value)),
            "rcp" => self.apply(all, move |[a]| bits(one.div_r(get(a), round).value)),
            _ => self.apply(all, move |[a]| bits(square_root(get(a), round))),
        }
    }
}

pub fn half(bits: u64) -> f64 {
    to_host(read::<Half>(bits))
}

pub fn narrow<F: Float>(value: f64, round: Round) -> u64
where
    Double: FloatConvert<F>,
{
    bits::<F>(read::<Double>(value.to_bits()).convert_r(round, &mut false).value)
}

pub fn from_integer<F: Float>(value: i128, round: Round) -> u64 {
    bits(F::from_i128_r(value, round).value)
}

/// Corrects the nearest root, whose square is exact in quadruple precision.
fn square_root<F: Soft>(value: F, round: Round) -> F
where
    Double: FloatConvert<F>,
{
    let root = read::<F>(narrow::<F>(to_host(value).sqrt(), Round::NearestTiesToEven));
    let exact = |value: F| -> Quad { value.convert(&mut false).value };
    match ((exact(root) * exact(root)).value.partial_cmp(&exact(value)), round) {
        (Some(Ordering::Less), Round::TowardPositive) => root.next_up().value,
        (Some(Ordering::Greater), Round::TowardZero | Round::TowardNegative) => {
            root.next_down().value
        }
        _ => root,
    }
}

fn to_host<F: Soft>(value: F) -> f64 {
    f64::from_bits(bits::<Double>(value.convert(&mut false).value))
}

fn read<F: Float>(bits: u64) -> F {
    F::from_bits((bits & u64::MAX >> (64 - F::BITS)).into())
}

fn bits<F: Float>(value: F) -> u64 {
    value.to_bits() as u64
}
