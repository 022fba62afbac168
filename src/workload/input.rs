//! Input values. Each is a hash of the seed, the tensor's name and the element's logical position,
//! so every back end gets the same data and the host can recompute any element without holding it.
//! `shaders/check/fill.wgsl` is the device's twin, and `shaders/hip/check/fill.hip` that in HIP.

use crate::format::Dtype;

/// What a tensor holds before a launch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fill {
    /// Uniform in (−range, range).
    Uniform {
        range: f32,
    },
    /// −1, 0 or 1: sums of their products are exact in every accumulator.
    Ternary,
    /// 0 or 1, where `ones` is the share of ones.
    Binary {
        ones: f32,
    },
    /// Every bit of the mantissa is random, and so is the exponent: sizes lie in the `binades` powers of two
    /// below 2^`top`. Along any row or column one element in `one_in` is such a number, and the others are 0.
    Floats {
        top: i32,
        binades: u32,
        signed: bool,
        one_in: u32,
    },
    /// Uniform, except in the first column of each `matrix`, which is given as rows and columns. That column holds
    /// `inside` from the first of `rows` up to the second, and `outside` elsewhere.
    Marked {
        range: f32,
        matrix: [u32; 2],
        rows: [u32; 2],
        inside: f32,
        outside: f32,
    },
    /// Whole numbers from `from` up to `below`, such as tokens.
    Indices {
        from: u32,
        below: u32,
    },
    /// All bits set, which is NaN in every format, so that an unwritten element shows.
    Poison,
    Zero,
}

/// A bijection on 32 bits in which every input bit reaches every output bit. The constants are
/// those of Chris Wellons's `lowbias32`.
pub fn mix(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

/// The part of the hash that all elements of a tensor share.
pub fn tensor_key(seed: u64, name: &str) -> u32 {
    let bytes = seed.to_le_bytes().into_iter().chain(name.bytes());
    bytes.fold(0x9e37_79b9, |key, byte| mix(key ^ u32::from(byte)))
}

/// Says that a tensor is up to three others in one, and holds the values that those would. So a fused layer computes on
/// the same numbers as a plain one.
#[derive(Debug, Clone)]
pub struct Joined {
    pub names: Vec<String>,
    /// Whether they lie side by side, or else one below the other.
    pub by_cols: bool,
    /// Where the second and the third start, or 0 if two take turns.
    pub starts: [u32; 2],
}

impl Joined {
    /// A tensor that is only itself.
    pub fn alone(name: &str) -> Self {
        Self { names: vec![name.to_owned()], by_cols: false, starts: [u32::MAX; 2] }
    }

    pub fn keys(&self, seed: u64) -> [u32; 3] {
        std::array::from_fn(|part| self.names.get(part).map_or(0, |name| tensor_key(seed, name)))
    }

    /// The first line of `part`, and how far apart its lines are.
    pub fn lines_of(&self, part: usize) -> (u64, u64) {
        match (self.starts, part) {
            ([0, _], _) => (part as u64, 2),
            (_, 0) => (0, 1),
            (starts, _) => (starts[part - 1].into(), 1),
        }
    }

    /// The part that an element comes from, and its row and column there.
    pub fn origin(&self, row: u64, col: u64) -> (usize, u64, u64) {
        let (line, [second, third]) = (if self.by_cols { col } else { row }, self.starts.map(u64::from));
        let (part, own) = match line {
            _ if second == 0 => ((line % 2) as usize, line / 2),
            _ if line >= third => (2, line - third),
            _ if line >= second => (1, line - second),
            _ => (0, line),
        };
        if self.by_cols { (part, row, own) } else { (part, own, col) }
    }
}

impl Fill {
    /// Every element is `value`.
    pub fn constant(value: f32) -> Self {
        Self::Marked { range: 0.0, matrix: [1, 1], rows: [0, 0], inside: value, outside: value }
    }

    /// The element at `row` (counted over all leading dimensions) and `col`, as stored in `dtype`.
    pub fn value(self, key: u32, row: u64, col: u64, dtype: Dtype) -> f32 {
        // Hashing the column on its own keeps one row from being a shifted copy of another.
        let hash = mix(mix(key ^ row as u32).wrapping_add(mix(col as u32)));
        let value = match self {
            Self::Marked { matrix: [height, width], rows: [first, end], inside, outside, .. }
                if (col as u32).is_multiple_of(width) =>
            {
                if (first..end).contains(&(row as u32 % height)) {
                    inside
                } else {
                    outside
                }
            }
            Self::Uniform { range } | Self::Marked { range, .. } => {
                // An odd 24-bit numerator: exact in f32, symmetric, and never 0 or ±1.
                ((hash >> 8 | 1) as i32 - (1 << 23)) as f32 / (1 << 23) as f32 * range
            }
            Self::Ternary => (hash % 3) as f32 - 1.0,
            Self::Binary { ones } => f32::from(hash < threshold(ones)),
            Self::Floats { top, binades, signed, one_in } if (row + col).is_multiple_of(one_in.into()) => {
                let exponent = ((126 + top) as u32).wrapping_sub(mix(hash) % binades);
                f32::from_bits(hash & (u32::from(signed) << 31 | 0x7f_ffff) | exponent << 23)
            }
            Self::Indices { from, below } => (from + hash % (below - from)) as f32,
            Self::Poison => f32::NAN,
            Self::Floats { .. } | Self::Zero => 0.0,
        };
        // No input is subnormal, since an MI250X's matrix units read such an f16 as zero.
        if f64::from(value.abs()) < dtype.normal_range().0 { 0.0 } else { dtype.round(value) }
    }

    /// How the fill kernels are told of it: its kind, and then that kind's parameters.
    pub fn words(self) -> [u32; 8] {
        let given: &[u32] = match self {
            Self::Uniform { range } => &[0, range.to_bits()],
            Self::Ternary => &[1],
            Self::Poison => &[2],
            Self::Zero => &[3],
            Self::Indices { from, below } => &[9, from, below],
            Self::Binary { ones } => &[4, threshold(ones)],
            Self::Floats { top, binades, signed, one_in } => {
                &[5, (126 + top) as u32, binades, u32::from(signed) << 31, one_in]
            }
            Self::Marked { range, matrix: [height, width], rows: [first, end], inside, outside } => {
                &[6, range.to_bits(), height, width, first, end, inside.to_bits(), outside.to_bits()]
            }
        };
        std::array::from_fn(|index| given.get(index).copied().unwrap_or(0))
    }
}

/// The number below which this `share` of all hashes lie.
fn threshold(share: f32) -> u32 {
    (f64::from(share) * f64::from(u32::MAX)) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(seed: u64, name: &str) -> Vec<f64> {
        let key = tensor_key(seed, name);
        let value = |i: u64| Fill::Uniform { range: 2.0 }.value(key, i / 300, i % 300, Dtype::F32);
        (0..90_000).map(|i| f64::from(value(i))).collect()
    }

    fn mean_product(x: &[f64], y: &[f64]) -> f64 {
        x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>() / x.len() as f64
    }

    #[test]
    fn uniform_inputs_fill_their_range_evenly() {
        let a = values(0, "a");
        assert!(a.iter().all(|v| v.abs() < 2.0 && *v != 0.0));
        assert!((a.iter().sum::<f64>() / a.len() as f64).abs() < 0.02);
        assert!((mean_product(&a, &a) - 4.0 / 3.0).abs() < 0.02);
    }

    #[test]
    fn no_f16_input_is_subnormal() {
        let sizes = (0..10_000).map(|col| Fill::Uniform { range: 1e-3 }.value(1, 0, col, Dtype::F16).abs());
        let (zeros, others): (Vec<f32>, Vec<f32>) = sizes.partition(|&size| size == 0.0);
        assert!(!zeros.is_empty() && others.iter().all(|&size| size >= 2f32.powi(-14)));
    }

    #[test]
    fn seeds_tensors_and_rows_are_uncorrelated() {
        let a = values(0, "a");
        for other in [&values(1, "a")[..], &values(1 << 40, "a"), &values(0, "b"), &a[300..]] {
            assert!(mean_product(other, &a).abs() < 0.02);
        }
    }
}
