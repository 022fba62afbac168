//! Subgroup sizes: what the API claims, what shaders saw, and whether that fits together.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use super::NativeInfo;

/// How many invocations run in lockstep.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Subgroup {
    /// The smallest size that a pipeline may get.
    pub min: u32,
    /// The largest size that a pipeline may get.
    pub max: u32,
    /// The size that a shader got, in the largest workgroup tried.
    pub observed: Option<u32>,
    /// HIP's or CUDA's.
    pub(crate) warp_size: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) observations: Vec<Observation>,
    pub(crate) conflict: Option<bool>,
    pub(crate) verdict: Option<String>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

/// The size that one shader found, in three ways.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    pub workgroup: u32,
    pub builtin: u32,
    pub ballot: u32,
    pub sum: u32,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl std::fmt::Display for Subgroup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.min == self.max { write!(f, "{}", self.min) } else { write!(f, "{}–{}", self.min, self.max) }
    }
}

impl Subgroup {
    pub(super) fn judge(&mut self, native: Option<&NativeInfo>) {
        self.observed = self.observations.last().map(|seen| seen.ballot);
        self.warp_size = native.map(|native| native.warp_size);
        let runtime = native.map(|native| native.runtime.to_string().to_uppercase()).unwrap_or_default();
        let outside = |size: u32| !(self.min..=self.max).contains(&size);
        let odd = self.observations.iter().find(|it| [it.ballot, it.sum] != [it.builtin; 2] || outside(it.builtin));
        let conflict = match (odd, self.warp_size) {
            (Some(Observation { workgroup, builtin, ballot, sum, .. }), _) => Some(format!(
                "conflict: the API claims {self}, and in a workgroup of {workgroup} the built-in says {builtin}, a \
                 ballot {ballot} and a sum {sum}; try a newer driver"
            )),
            (_, Some(warp)) if outside(warp) => Some(format!(
                "conflict: the API claims {self}, and {runtime} says {warp}; unset HSA_OVERRIDE_GFX_VERSION, or try a \
                 newer driver"
            )),
            _ => None,
        };
        let Self { min, max, .. } = *self;
        let shaders = self.observed.map_or("no shader observed it".to_owned(), |size| format!("shaders got {size}"));
        let warp = self.warp_size.map(|size| format!(", and {runtime} uses {size}")).unwrap_or_default();
        let both = if max / 2 == min { format!("{min} and {max} are both") } else { format!("{min} to {max} are all") };
        self.conflict = Some(conflict.is_some());
        self.verdict = conflict.or(Some(if min == max {
            format!("the API claims {min}; {shaders}{warp}")
        } else {
            format!("{both} right: the compiler picks a size for each shader. Here {shaders}{warp}")
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Backend;

    fn judged([min, max]: [u32; 2], [builtin, ballot, sum]: [u32; 3], warp_size: u32) -> (bool, String) {
        let observations = vec![Observation { workgroup: 256, builtin, ballot, sum, unknown: Map::new() }];
        let mut sizes = Subgroup { min, max, observations, ..Subgroup::default() };
        let architecture = String::new();
        sizes.judge(Some(&NativeInfo {
            runtime: Backend::Hip,
            architecture,
            multiprocessors: 1,
            warp_size,
            clock_khz: 1,
        }));
        (sizes.conflict.unwrap(), sizes.verdict.unwrap())
    }

    #[test]
    fn two_sizes_within_the_range_are_both_right_and_any_other_is_a_conflict() {
        let (conflict, verdict) = judged([32, 64], [64; 3], 32);
        assert!(!conflict && verdict.starts_with("32 and 64 are both right") && verdict.contains("HIP uses 32"));
        assert!(judged([32, 64], [64, 32, 32], 32).0);
        assert!(judged([32, 64], [16; 3], 32).0);
        assert!(judged([64, 64], [64; 3], 32).0);
    }
}
