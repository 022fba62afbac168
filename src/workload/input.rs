//! Input values. Each is a hash of the seed, the tensor's name and the element's logical position,
//! so every back end gets the same data and the host can recompute any element without holding it.
//! `shaders/check/fill.wgsl` is the device's twin.

use super::Dtype;

/// What a tensor holds before a launch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fill {
    /// Uniform in (−range, range).
    Uniform {
        range: f32,
    },
    /// −1, 0 or 1: sums of their products are exact in every accumulator.
    Ternary,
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

impl Fill {
    /// The element at `row` (counted over all leading dimensions) and `col`, as stored in `dtype`.
    pub fn value(self, key: u32, row: u64, col: u64, dtype: Dtype) -> f32 {
        // Hashing the column on its own keeps one row from being a shifted copy of another.
        let hash = mix(mix(key ^ row as u32).wrapping_add(mix(col as u32)));
        match self {
            Self::Uniform { range } => {
                // An odd 24-bit numerator: exact in f32, symmetric, and never 0 or ±1.
                let unit = ((hash >> 8 | 1) as i32 - (1 << 23)) as f32 / (1 << 23) as f32;
                dtype.round(unit * range)
            }
            Self::Ternary => (hash % 3) as f32 - 1.0,
            Self::Poison => f32::NAN,
            Self::Zero => 0.0,
        }
    }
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
    fn seeds_tensors_and_rows_are_uncorrelated() {
        let a = values(0, "a");
        for other in [&values(1, "a")[..], &values(1 << 40, "a"), &values(0, "b"), &a[300..]] {
            assert!(mean_product(other, &a).abs() < 0.02);
        }
    }
}
