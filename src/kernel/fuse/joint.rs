//! Launches that compute several steps at once. Each step's output is still written, and so is checked as ever.

use crate::{
    Result,
    device::Target,
    error::unsupported,
    kernel::{Lowered, attention::one_token, gemm::gemv_row, ops},
    shader::Launch,
    workload::{Step, Tensors},
};

pub struct Joint {
    /// What a row calls the steps together, unless they go by the name of the last.
    pub name: Option<&'static str>,
    /// How many steps in a row it computes.
    pub count: usize,
    /// Whether these are such steps, and of sizes at which it gains.
    pub suits: fn(&[&Step], &Target) -> bool,
    /// [`crate::Error::Unsupported`] leaves the steps to launches of their own.
    lower: fn(&[&Step], &Target, &mut Tensors) -> Result<Lowered>,
}

/// The first that suits is taken.
pub const JOINTS: &[Joint] = &[
    // A norm, and the product of one row that follows it.
    Joint { name: None, count: 2, suits: gemv_row::suits_after_norm, lower: gemv_row::lower_after_norm },
    // The next one, and the attention of a single token.
    Joint { name: None, count: 4, suits: one_token::suits, lower: one_token::lower },
    // Turning the queries, and writing the keys and the values to the cache.
    Joint { name: Some("rope"), count: 3, suits: ops::rope::suits_together, lower: ops::rope::lower_together },
    // Writing those two where nothing turns.
    Joint { name: Some("kv_cache"), count: 2, suits: ops::copy_both::suits, lower: ops::copy_both::lower },
    // A norm and its sum with the residual, with a layer's scalar after it and without.
    Joint { name: None, count: 3, suits: ops::norm_and_sum::suits, lower: ops::norm_and_sum::lower },
    Joint { name: None, count: 2, suits: ops::norm_and_sum::suits, lower: ops::norm_and_sum::lower },
];

impl Joint {
    /// The launches of `steps`. They cannot be split, and so must fit the device as they are.
    pub fn launches(&self, steps: &[&Step], target: &Target, tensors: &mut Tensors) -> Result<Lowered> {
        let code = (self.lower)(steps, target, tensors)?;
        let fits = |launch: &Launch| match launch {
            Launch::Dispatch(it) => {
                it.grid.iter().all(|&side| side <= target.limits.workgroups_per_dimension)
                    && it.bindings.iter().all(|it| it.bytes.end - it.bytes.start <= target.limits.binding_bytes)
            }
            _ => true,
        };
        if code.launches.iter().all(fits) { Ok(code) } else { unsupported("is too large for one launch") }
    }
}
