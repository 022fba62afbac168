//! What has been chosen for a device's steps, so that later runs make the same choices.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How a step got its tiling. Each overrules those before it.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChosenBy {
    /// It is the first of the kernel's own order that does not spill, and nothing was timed against it.
    Model,
    /// It was timed against the few that the cost model could not tell from it.
    Timing,
    /// `wgbench tune` found it.
    Tune,
    /// The user or a suite gave some of its parameters.
    User,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Chosen {
    pub kernel: String,
    pub params: BTreeMap<String, u32>,
    pub by: ChosenBy,
}

/// The tilings that have been chosen on one device, each for one exact step. Keep them between runs, as JSON for
/// example, and give them to [`crate::Device::use_choices`]. They hold for one [`crate::Device::choices_version`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices(pub(crate) BTreeMap<String, Chosen>);

impl Choices {
    /// Adds `later` choices, which replace any for the same steps.
    pub fn add(&mut self, later: &Self) {
        self.0.extend(later.0.clone());
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
