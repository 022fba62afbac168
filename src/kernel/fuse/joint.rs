//! Launches that compute several steps at once. Each step's output is still written, and so is checked as ever.

use crate::{
    Result,
    device::Target,
    kernel::{Lowered, ops},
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
    pub lower: fn(&[&Step], &Target, &mut Tensors) -> Result<Lowered>,
}

/// The first that suits is taken.
pub const JOINTS: &[Joint] = &[
    // Turning the queries, and writing the keys and the values to the cache.
    Joint { name: Some("rope"), count: 3, suits: ops::rope::suits_together, lower: ops::rope::lower_together },
];
