//! How fast a device's units are, as far as has been measured.

use crate::format::Dtype;

/// Rates are for a microsecond, and for the whole device.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Peaks {
    /// In f32 multiply-adds, which count as two.
    pub plain_flops: Option<f64>,
    /// On the matrix units, by the types of the inputs and of the accumulator.
    pub matrix_flops: Vec<([Dtype; 2], f64)>,
    pub memory_bytes: Option<f64>,
    pub launch_us: Option<f64>,
}

/// Matrices must be this much faster than plain arithmetic. Where both run on the same units, two runs could otherwise
/// disagree about which is.
const MATRIX_MARGIN: f64 = 1.05;

impl Peaks {
    pub fn of_matrices(&self, types: [Dtype; 2]) -> Option<f64> {
        self.matrix_flops.iter().find(|(of, _)| *of == types).map(|&(_, flops)| flops)
    }

    /// Whether matrices of `types` were measured, and gain nothing. AMD's own drivers emulate them before RDNA 3.
    pub fn matrices_are_slow(&self, types: [Dtype; 2]) -> bool {
        self.of_matrices(types).zip(self.plain_flops).is_some_and(|(matrix, plain)| matrix < MATRIX_MARGIN * plain)
    }
}
