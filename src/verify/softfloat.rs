//! The number format of the `softfloat` kernels, and the twin that they must match bit for bit.
//!
//! A number is a sign, an unsigned magnitude of 24 bits, and an exponent. It has no subnormals (they
//! read and store as zero), no infinities and no NaN. A multiply-add goes like this:
//!
//! 1. The 48-bit product of the magnitudes loses its low 18 bits. The sum gains 6 zero bits.
//! 2. The term with the lower exponent is shifted right to meet the other, and loses what falls off.
//! 3. The magnitudes are added or subtracted, and rounded to 24 bits: to nearest, ties to even.

use crate::workload::{GemmStep, HostInput};

const BITS: u32 = 24;
const PRODUCT_LOSES: u32 = 18;
const SUM_GAINS: u32 = 6;

/// ± magnitude · 2^exponent.
#[derive(Debug, Clone, Copy)]
struct Soft {
    negative: bool,
    magnitude: u64,
    exponent: i32,
}

impl Soft {
    /// `None` is zero.
    fn of(value: f32) -> Option<Self> {
        let bits = value.to_bits();
        let (magnitude, exponent) = (u64::from(bits & 0x7f_ffff | 0x80_0000), (bits >> 23 & 0xff) as i32 - 150);
        value.is_normal().then_some(Self { negative: value < 0.0, magnitude, exponent })
    }

    fn value(self) -> f32 {
        let size = (self.magnitude as f64 * 2f64.powi(self.exponent)) as f32;
        match size {
            ..f32::MIN_POSITIVE => 0.0,
            _ if self.negative => -size,
            _ => size,
        }
    }

    fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            magnitude: (self.magnitude * other.magnitude) >> PRODUCT_LOSES,
            exponent: self.exponent + other.exponent + PRODUCT_LOSES as i32,
        }
    }

    fn widened(self) -> Self {
        Self { magnitude: self.magnitude << SUM_GAINS, exponent: self.exponent - SUM_GAINS as i32, ..self }
    }

    fn plus(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        let [x, y] = [self, other].map(|term| term.magnitude.unbounded_shr(exponent.abs_diff(term.exponent)));
        let magnitude = if self.negative == other.negative { x + y } else { x.abs_diff(y) };
        Self { negative: if x >= y { self.negative } else { other.negative }, magnitude, exponent }
    }

    fn rounded(self) -> Option<Self> {
        let excess = (self.magnitude.checked_ilog2()? + 1) as i32 - BITS as i32;
        // Exact in f64, which holds far more than the 31 bits of a sum.
        let magnitude = (self.magnitude as f64 / 2f64.powi(excess)).round_ties_even() as u64;
        let carried = magnitude >> BITS;
        Some(Self { magnitude: magnitude >> carried, exponent: self.exponent + excess + carried as i32, ..self })
    }
}

/// The sum of the products of `pairs`, in order.
fn dot(pairs: impl Iterator<Item = (f32, f32)>) -> f32 {
    let products = pairs.filter_map(|(x, y)| Some(Soft::of(x)?.times(Soft::of(y)?)));
    let add = |sum: Option<Soft>, product: Soft| sum.map_or(product, |sum| sum.widened().plus(product)).rounded();
    products.fold(None, add).map_or(0.0, Soft::value)
}

/// op(A)·op(B), in the order of [`crate::workload::View::positions`].
pub fn product(step: &GemmStep, inputs: &[HostInput]) -> Vec<f64> {
    step.each_element(inputs, |_, left, rights| dot(left.iter().copied().zip(rights[0].iter().copied())).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: &[f32]) -> f32 {
        dot(terms.iter().map(|&term| (term, 1.0)))
    }

    #[test]
    fn it_rounds_to_nearest_and_ties_to_even() {
        let ulp = f32::EPSILON;
        assert_eq!(sum(&[1.0, 0.5 * ulp]), 1.0);
        assert_eq!(sum(&[1.0 + ulp, 0.5 * ulp]), 1.0 + 2.0 * ulp);
        assert_eq!(sum(&[-1.0, -0.75 * ulp]), -1.0 - ulp);
        assert_eq!(sum(&[2.0 - ulp, 0.5 * ulp]), 2.0);
    }

    #[test]
    fn it_differs_from_ieee_only_where_it_says() {
        let just_over_half = f32::EPSILON * (0.5 + 1.0 / 1024.0);
        assert_eq!((sum(&[1.0, just_over_half]), 1.0 + just_over_half), (1.0, 1.0 + f32::EPSILON));
        assert_eq!(sum(&[1e-40]), 0.0);
        assert_eq!(sum(&[3.5, 0.0, -3.5]).to_bits(), 0);
        assert_eq!(dot([(3.0, -7.0), (0.25, 2.0), (1e20, 1e-20)].into_iter()), -19.5);
    }
}
