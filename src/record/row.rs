//! One result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use crate::Workload;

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
        self.arithmetic.as_deref() == Some("split-f16-matrix")
    }

    /// Whether a vendor's library ran it, directly or through PyTorch.
    pub fn is_vendor(&self) -> bool {
        self.backend == "torch" || matches!(self.kernel.as_deref(), Some("cublas" | "rocblas"))
    }

    /// Its speed as a multiple of the fastest vendor's among `rows` on the same workload and cache.
    pub(crate) fn against_vendor(&self, rows: &[Self]) -> Option<f64> {
        let vendors = rows.iter().filter(|other| other.is_vendor() && other.id == self.id && other.cache == self.cache);
        Some(vendors.filter_map(|vendor| vendor.median_ms).reduce(f64::min)? / self.median_ms?)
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
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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
    /// Left out if no element was a finite number.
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

/// The state of the card while a row was sampled.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Sensors {
    pub clock_mhz: Option<f64>,
    pub temperature_c: Option<f64>,
    pub power_w: Option<f64>,
    /// What held the clock down.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub throttle: Vec<String>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}
