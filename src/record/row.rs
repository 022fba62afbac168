//! One result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use super::migrate::Implied;
use crate::{
    Workload,
    device::{Resources, Sensors},
    kernel::{Origin, registry},
    measure::Warning,
    plan::USUAL_IN_FLIGHT,
    shader::Arithmetic,
};

/// One workload, run by one kernel on one back end. Only a row that is [`Status::Ok`] has times
/// and rates. Times are in milliseconds, for one run of the workload.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Row {
    /// The workload alone: equal across back ends and devices.
    pub id: String,
    /// The operation, such as `gemm`.
    pub op: String,
    /// A whole model's name: that of its preset, its file or its folder, and never a path.
    pub model: Option<String>,
    /// The format of its weights, or the name of their mix.
    pub weights_format: Option<String>,
    /// The size of those weights.
    pub weights_bytes: Option<u64>,
    /// Every size and option of the workload, defaults included.
    pub shape: Map<String, Value>,
    /// The type of the inputs.
    pub dtype: String,
    /// The type of the accumulator.
    pub acc: String,
    /// The type of the output.
    pub out_dtype: String,
    /// Such as `wgpu`.
    pub backend: String,
    /// Left out where no kernel was chosen.
    pub kernel: Option<String>,
    /// Who wrote the kernel. Early records lack it.
    pub(crate) origin: Option<Origin>,
    /// The kernel's parameters.
    #[serde(default)]
    pub params: Map<String, Value>,
    /// The parameters that were swept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sweep: Vec<String>,
    /// How a built-in kernel got its parameters: from the cost `model`, by `timing` its best few, from `tune`, or from the
    /// `user`. Of several steps, it has the last of these that any has. Early records lack it.
    pub chosen_by: Option<String>,
    /// Whether the parameters came from `wgbench tune`.
    pub tuned: Option<bool>,
    /// Whether `--param`, a sweep or a suite replaced any of a built-in kernel's own parameters.
    pub overridden: Option<bool>,
    /// Whether it ran some of a model's steps unfused, as the user's kernel or the HIP twin beside it had to.
    pub unfused: Option<bool>,
    /// Whether `--kernel` or a suite named its built-in kernel, which may then not be the default. Early records lack it.
    pub(crate) named: Option<bool>,
    /// Whether `--no-matrix` kept it from the matrix units. `portable` rules them out too.
    pub no_matrix: Option<bool>,
    /// Its name in a ladder.
    pub rung: Option<String>,
    /// The rung that its gain is measured from.
    pub rung_base: Option<String>,
    /// The unit that multiplied, such as `f16-matrix`.
    pub arithmetic: Option<String>,
    /// `packed` where 16-bit values were held two to a word.
    pub storage: Option<String>,
    /// A hash of the source that ran.
    pub shader_hash: Option<String>,
    /// How many launches one run takes.
    pub launches: Option<u64>,
    /// How often a program made this call, by its log or profile.
    pub calls: Option<u64>,
    /// What the compiler made of its kernel; of the one that takes longest, if it has several.
    pub resources: Option<Resources>,
    /// What picked the input values.
    pub seed: u64,
    /// The inputs were uniform between plus and minus this.
    pub input_range: f64,
    /// Where the timed launches found their inputs.
    pub cache: Cache,
    /// Whether it ran only as a browser would allow.
    pub portable: bool,
    /// Whether a user's shader ran with bounds checks.
    pub runtime_checks: Option<bool>,
    /// Why sampling ended: `precision`, `budget` or `iters`.
    pub stopped_by: Option<String>,
    /// Whether it ran, and gave the right answer.
    pub status: Status,
    /// Why it is not [`Status::Ok`].
    pub reason: Option<String>,
    /// Doubts about its figures.
    #[serde(default)]
    pub warnings: Vec<Note>,
    /// How far its output was from the answer.
    pub error: Option<Accuracy>,
    /// The error bound of the workload on typical inputs, to which another stack can be held. Every row has it.
    pub typical_bound: Option<f64>,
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
    /// `device` or `wall`.
    pub timer: Option<String>,
    /// The median by the wall clock.
    pub wall_ms: Option<f64>,
    /// For a whole model, whose time is the wall clock's: the part of it for which the device worked.
    pub device_ms: Option<f64>,
    /// For a model that generates, how many tokens could be submitted and not yet read back. Early records had 1.
    pub tokens_in_flight: Option<u32>,
    /// For a model's prompt, the most tokens that went through the layers at once. Early records had all of them.
    pub prompt_chunk: Option<u64>,
    /// The very first run.
    pub first_ms: Option<f64>,
    /// Compiling its kernels.
    pub compile_ms: Option<f64>,
    /// Compiling and timing the rivals of its tilings, if it had any.
    pub choose_ms: Option<f64>,
    /// Checking its answers.
    pub check_ms: Option<f64>,
    /// 10¹² floating-point operations a second.
    pub tflops: Option<f64>,
    /// 10⁹ bytes a second, counting each operand once.
    pub gbps: Option<f64>,
    /// FLOPs for each byte moved.
    pub intensity: Option<f64>,
    /// Its speed as a share of the device's measured roofline.
    pub peak_share: Option<f64>,
    /// `compute`, `memory` or `launches`.
    pub bound_by: Option<String>,
    /// The state of the card while it was sampled.
    pub sensors: Option<Sensors>,
    /// Its rate over the power that the card drew.
    pub tflops_per_watt: Option<f64>,
    /// The most memory that the workload needs at once, in MiB.
    pub peak_mem_mb: Option<f64>,
    /// `kept` or `flushed`.
    pub subnormals: Option<String>,
    /// Tokens a second through the layers that ran.
    pub tokens_per_s: Option<f64>,
    /// The energy that the whole card drew for each of those tokens.
    pub joules_per_token: Option<f64>,
    /// The tokens of the user's own prompt.
    pub prompt_tokens: Option<Vec<u32>>,
    /// The model's continuation of that prompt, up to and with its end token.
    pub generated_tokens: Option<Vec<u32>>,
    /// The same as text.
    pub generated_text: Option<String>,
    /// That of the user's text, under this row's weights, cache and activations.
    pub perplexity: Option<f64>,
    /// An encoder's sequences a second.
    pub sentences_per_s: Option<f64>,
    /// Images a second.
    pub images_per_s: Option<f64>,
    /// The sum of the steps' times.
    pub steps_sum_ms: Option<f64>,
    /// Each step of a workload that has several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepResult>,
    #[serde(skip)]
    pub(crate) implied: Implied,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

impl Row {
    /// Whether its type, or that of any of its steps, was emulated with the arithmetic of another.
    pub(crate) fn is_emulated(&self) -> bool {
        let by_unit =
            self.arithmetic.as_deref().and_then(|unit| unit.parse().ok()).is_some_and(Arithmetic::is_emulation);
        by_unit || self.kernel.iter().flat_map(|names| names.split('+')).any(registry::emulates)
    }

    /// Whether its inputs were of the default range, and came from memory.
    pub(crate) fn has_usual_inputs(&self) -> bool {
        self.cache == Cache::Cold && self.input_range == 1.0
    }

    /// Who wrote its kernel.
    pub fn origin(&self) -> Origin {
        self.origin.or(self.implied.origin).unwrap_or(Origin::BuiltIn)
    }

    /// Whether its built-in kernel was named, and not left for wgbench to choose.
    pub fn is_named(&self) -> bool {
        self.named.unwrap_or(self.implied.named)
    }

    /// Whether it kept as many tokens in flight as its release does unasked.
    pub(crate) fn has_usual_flight(&self) -> bool {
        self.tokens_in_flight.is_none_or(|count| count == USUAL_IN_FLIGHT)
    }

    /// How many tokens were submitted and not yet read back, if it generated any.
    pub(crate) fn tokens_in_flight(&self) -> Option<u32> {
        self.tokens_in_flight.or(self.implied.tokens_in_flight)
    }

    /// How many tokens went through the layers at once, if it read a prompt.
    pub(crate) fn prompt_chunk(&self) -> Option<u64> {
        self.prompt_chunk.or(self.implied.prompt_chunk)
    }

    /// Whether its user's file could not be read or compiled.
    pub fn has_invalid_kernel(&self) -> bool {
        self.warnings.iter().any(|warning| warning.code == Warning::InvalidKernel.code())
    }

    /// Whether a browser ran it on its experimental subgroup matrices.
    pub(crate) fn is_experimental(&self) -> bool {
        self.warnings.iter().any(|warning| warning.code == Warning::Experimental.code())
    }

    /// Whether a vendor's library ran it, directly or through PyTorch.
    pub fn is_vendor(&self) -> bool {
        self.origin() == Origin::Vendor
    }

    pub(crate) fn is_users(&self) -> bool {
        self.origin() == Origin::User
    }

    /// Whether it is one of the experiments of `run arith`, whose rate is no workload's.
    pub(crate) fn is_experiment(&self) -> bool {
        self.op == "divergence" || self.shape.get("inputs").is_some_and(|inputs| inputs != "random")
    }

    /// Whether it ran to a verdict.
    pub(crate) fn has_result(&self) -> bool {
        matches!(self.status, Status::Ok | Status::Wrong)
    }

    /// Whether its answer is wrong, or the driver gave an error.
    pub(crate) fn is_broken(&self) -> bool {
        matches!(self.status, Status::Wrong | Status::Failed)
    }

    /// A short name for tables. The id stands in for a workload that this version does not know.
    pub fn label(&self) -> String {
        match self.model.as_ref().and(self.as_model()) {
            Some(model) => model.to_string(),
            None => self.id.parse::<Workload>().map_or_else(|_| self.id.clone(), |workload| workload.label()),
        }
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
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
#[non_exhaustive]
pub struct StepResult {
    /// Its name, after the number of its layer.
    pub name: String,
    /// The kernel that ran it.
    pub kernel: String,
    /// That kernel's parameters.
    #[serde(default)]
    pub params: Map<String, Value>,
    /// How it got them, as for a row.
    pub chosen_by: Option<String>,
    /// Its time in a submission of its own.
    pub median_ms: Option<f64>,
    /// How far its output was from the answer.
    pub error: Option<Accuracy>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

impl From<Warning> for Note {
    fn from(warning: Warning) -> Self {
        Self { code: warning.code().to_owned(), message: warning.to_string(), unknown: Map::new() }
    }
}
