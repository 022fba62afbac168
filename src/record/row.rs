//! One result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use super::figures;
use crate::{Workload, device::Sensors, kernel::native::LIBRARIES};

/// One workload, run by one kernel on one back end. Only a row that is [`Status::Ok`] has times
/// and rates. Times are in milliseconds, for one run of the workload.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Row {
    /// The workload alone: equal across back ends and devices.
    pub id: String,
    pub(crate) op: String,
    pub(crate) shape: Map<String, Value>,
    pub(crate) dtype: String,
    pub(crate) acc: String,
    pub(crate) out_dtype: String,
    /// Such as `wgpu`.
    pub backend: String,
    /// Left out where no kernel was chosen.
    pub kernel: Option<String>,
    #[serde(default)]
    pub(crate) params: Map<String, Value>,
    /// The parameters that were swept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sweep: Vec<String>,
    pub(crate) tuned: Option<bool>,
    pub(crate) rung: Option<String>,
    pub(crate) rung_base: Option<String>,
    pub(crate) arithmetic: Option<String>,
    pub(crate) storage: Option<String>,
    pub(crate) shader_hash: Option<String>,
    pub(crate) launches: Option<u64>,
    pub(crate) seed: u64,
    pub(crate) input_range: f64,
    pub(crate) cache: Cache,
    pub(crate) portable: bool,
    /// For a user's shader.
    pub(crate) runtime_checks: Option<bool>,
    pub(crate) stopped_by: Option<String>,
    /// Whether it ran, and gave the right answer.
    pub status: Status,
    /// Why it is not [`Status::Ok`].
    pub reason: Option<String>,
    /// Doubts about its figures.
    #[serde(default)]
    pub warnings: Vec<Note>,
    /// How far its output was from the answer.
    pub error: Option<Accuracy>,
    /// The figure from which the rates come.
    pub median_ms: Option<f64>,
    /// The mean of the samples.
    pub mean_ms: Option<f64>,
    /// The fastest sample.
    pub min_ms: Option<f64>,
    /// The median's 95% interval.
    pub ci95_ms: Option<[f64; 2]>,
    /// Every sample, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples_ms: Vec<f64>,
    pub(crate) timer: Option<String>,
    pub(crate) wall_ms: Option<f64>,
    pub(crate) first_ms: Option<f64>,
    pub(crate) compile_ms: Option<f64>,
    pub(crate) check_ms: Option<f64>,
    /// 10¹² floating-point operations a second.
    pub tflops: Option<f64>,
    /// 10⁹ bytes a second, counting each operand once.
    pub gbps: Option<f64>,
    pub(crate) intensity: Option<f64>,
    pub(crate) peak_share: Option<f64>,
    pub(crate) bound_by: Option<String>,
    pub(crate) sensors: Option<Sensors>,
    pub(crate) tflops_per_watt: Option<f64>,
    pub(crate) peak_mem_mb: Option<f64>,
    /// `kept` or `flushed`.
    pub(crate) subnormals: Option<String>,
    pub(crate) tokens_per_s: Option<f64>,
    pub(crate) images_per_s: Option<f64>,
    pub(crate) steps_sum_ms: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) steps: Vec<StepResult>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

impl Row {
    /// Whether its type was emulated with the arithmetic of another.
    pub(crate) fn is_emulated(&self) -> bool {
        matches!(self.arithmetic.as_deref(), Some("split-f16-matrix" | "soft-float"))
    }

    /// Whether a vendor's library ran it, directly or through PyTorch.
    pub fn is_vendor(&self) -> bool {
        self.backend == "torch" || self.kernel.as_deref().is_some_and(|name| LIBRARIES.contains(&name))
    }

    /// Whether a user's file ran it. No built-in kernel has a dot in its name.
    pub(crate) fn is_users(&self) -> bool {
        self.kernel.as_ref().is_some_and(|name| name.contains('.'))
    }

    /// Whether it is one of the experiments of `run arith`, whose rate is no workload's.
    pub(crate) fn is_experiment(&self) -> bool {
        self.op == "divergence" || self.shape.get("inputs").is_some_and(|inputs| inputs != "random")
    }

    /// Its speed as a multiple of our best kernel's among `rows`, if a user's file ran it.
    pub(crate) fn against_ours(&self, rows: &[Self]) -> Option<f64> {
        if !self.is_users() {
            return None;
        }
        self.against(rows, |other| !other.is_users() && !other.is_vendor())
    }

    /// Whether it ran to a verdict.
    pub(crate) fn has_result(&self) -> bool {
        matches!(self.status, Status::Ok | Status::Wrong)
    }

    /// Whether its answer is wrong, or the driver gave an error.
    pub(crate) fn is_broken(&self) -> bool {
        matches!(self.status, Status::Wrong | Status::Failed)
    }

    fn has_code_of(&self, other: &Self) -> bool {
        (&self.id, &self.backend, &self.kernel) == (&other.id, &other.backend, &other.kernel)
    }

    /// Whether both are measurements of the same thing.
    pub(crate) fn has_key_of(&self, other: &Self) -> bool {
        let settings = |row: &Self| (row.cache, row.portable, row.runtime_checks);
        self.has_code_of(other) && self.params == other.params && settings(self) == settings(other)
    }

    pub(crate) fn is_swept_with(&self, other: &Self) -> bool {
        !self.sweep.is_empty() && self.sweep == other.sweep && self.has_code_of(other)
    }

    /// Such as `tile_k=8`: each parameter that was swept, or that sets it apart from others of `rows`.
    pub(crate) fn telling_params(&self, rows: &[Self]) -> Vec<String> {
        let twins = || rows.iter().filter(|other| self.rung.is_none() && self.has_code_of(other));
        let tells = |(key, value): &(&String, &Value)| match self.sweep[..] {
            [] => twins().any(|other| other.params.get(*key).is_some_and(|other| other != *value)),
            _ => self.sweep.contains(key),
        };
        self.params.iter().filter(tells).map(|(key, value)| format!("{key}={value}")).collect()
    }

    /// Its speed as a multiple of the fastest `rival`'s among `rows` on the same workload and cache.
    pub(crate) fn against(&self, rows: &[Self], rival: fn(&Self) -> bool) -> Option<f64> {
        let rivals = rows.iter().filter(|other| other.id == self.id && other.cache == self.cache && rival(other));
        Some(rivals.filter_map(figures::time_ms).reduce(f64::min)? / figures::time_ms(self)?)
    }

    /// A short name for tables. The id stands in for a workload that this version does not know.
    pub(crate) fn label(&self) -> String {
        self.id.parse::<Workload>().map_or_else(|_| self.id.clone(), |workload| workload.label())
    }
}

/// How a row ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It ran, and every element is right.
    Ok,
    /// It ran, and the answer is wrong.
    Wrong,
    /// It was not run.
    #[default]
    Skipped,
    /// The driver gave an error.
    Failed,
}

/// Where the inputs come from during the timed launches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cache {
    /// From memory: launches rotate through copies of small inputs.
    #[default]
    Cold,
    /// From wherever the previous launch left them.
    Hot,
}

/// A warning, as a record keeps it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Note {
    /// A fixed name, for scripts.
    pub code: String,
    /// What happened and what to try, for people.
    pub message: String,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

/// The largest relative error of any element, and the most that was allowed.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Accuracy {
    /// Left out if any element was no finite number.
    pub value: Option<f64>,
    /// The error above which the row is wrong.
    pub bound: f64,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

/// One step of a workload that has several.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct StepResult {
    pub name: String,
    pub kernel: String,
    #[serde(default)]
    pub params: Map<String, Value>,
    pub median_ms: Option<f64>,
    pub error: Option<Accuracy>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}
