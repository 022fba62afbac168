//! What to compute: shapes, FLOPs, inputs and f64 answers. Nothing here knows a GPU.

mod attention;
mod attention_step;
mod blend;
mod clamped_gate;
mod conv;
mod delta_rule;
mod embed;
mod epilogue;
mod gemm;
mod gemm_step;
mod graph;
mod input;
mod norm;
mod pointwise;
mod quantise;
mod rope;
mod rounds;
mod short_conv;
mod spec;
mod step;
mod store_blocks;
mod stored;
mod synthetic;
mod tensor;
mod top;
mod transformer;
mod weights;

use std::{fmt, str::FromStr, sync::Arc};

use serde_json::{Map, Value};

pub(crate) use self::{
    attention_step::AttentionStep,
    blend::BlendStep,
    clamped_gate::ClampedGateStep,
    conv::ConvStep,
    delta_rule::DeltaRuleStep,
    embed::EmbedStep,
    epilogue::Epilogue,
    gemm_step::GemmStep,
    graph::{Form, Graph, Named, Turns},
    input::{Fill, Joined, mix, tensor_key},
    norm::NormStep,
    pointwise::{Function, PointwiseStep},
    quantise::QuantiseStep,
    rope::RopeStep,
    rounds::{Inputs, Round},
    short_conv::ShortConvStep,
    spec::MAX_ROWS,
    step::{Constant, Exact, HostInput, Operand, Operation, Step},
    store_blocks::{KvType, StoreBlocksStep},
    stored::Given,
    synthetic::{Chains, MAX_WAYS, Numbers, Peak, Synthetic},
    tensor::{ALIGN_BYTES, Role, Tensor, TensorId, Tensors, View},
    top::TopStep,
    transformer::Whole,
    weights::{BlockFill, Weights},
};
pub use self::{spec::Spec, stored::Stored};
use crate::{
    Error, Result,
    fields::{Field, Fields, SpecError},
    format::{Dtype, Format, Precision},
};

/// Keys that every operation takes.
const COMMON_KEYS: [&str; 4] = ["op", "dtype", "acc", "out_dtype"];

/// The key by which an operation with products asks for their activations in int8, and its values.
const ACTIVATIONS: &str = "activations";
const ACTIVATION_TYPES: [&str; 2] = ["float", "int8"];

/// The key by which a whole model gets a name for tables.
pub(crate) const NAME: &str = "name";

/// An operation as a spec names it.
struct Kind {
    name: &'static str,
    keys: &'static [&'static str],
    parse: ParseShape,
}

type ParseShape = fn(&Fields, Precision) -> Result<Arc<dyn Shape>, SpecError>;

const KINDS: &[Kind] = &[
    gemm::KIND,
    attention::KIND,
    norm::KIND,
    conv::KIND,
    synthetic::PEAK,
    synthetic::SUBNORMAL,
    synthetic::DIVERGENCE,
];

/// The validated sizes and options of one operation.
trait Shape: fmt::Debug + Send + Sync {
    /// In the order of the id.
    fn fields(&self) -> Vec<Field>;

    /// The sizes, in few words.
    fn label(&self) -> String;

    fn items(&self) -> Option<Items> {
        None
    }

    fn synthetic(&self) -> Option<Synthetic> {
        None
    }

    fn whole(&self) -> Option<&Whole> {
        None
    }

    /// What the model that it came from does, and it does not.
    fn caveats(&self) -> Vec<String> {
        Vec::new()
    }

    /// The work, on inputs in (−range, range). Refuses a range that the types cannot hold.
    fn graph(&self, precision: Precision, range: f32) -> Result<Graph>;
}

/// What one run gets through, in the unit that its users count.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Items {
    Tokens(u64),
    Images(u64),
    /// An encoder's sequences, with all their tokens.
    Sentences {
        count: u64,
        tokens: u64,
    },
}

/// A valid piece of work to measure. It parses from its id, and prints as it.
///
/// ```
/// let workload: wgbench::Workload = "gemm/half/m=64".parse()?;
/// assert_eq!(workload.to_string(), "gemm/f16/m=64,n=64,k=64");
/// # Ok::<(), wgbench::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Workload {
    op: &'static str,
    precision: Precision,
    shape: Arc<dyn Shape>,
    /// Whether products with quantised weights quantise their activations too.
    is_int8: bool,
    /// What its user called the model, and its weights. Neither is part of the id.
    names: [Option<String>; 2],
}

impl Workload {
    fn new(op: &'static str, precision: Precision, shape: Arc<dyn Shape>, fields: &Fields) -> Result<Self, SpecError> {
        let is_int8 = fields.choice(ACTIVATIONS, &ACTIVATION_TYPES)? == Some("int8");
        let weights = fields.text("weights").filter(|name| name != Format::DENSE && !fields.has("mix"));
        Ok(Self { op, precision, shape, is_int8, names: [fields.text(NAME), weights.map(|name| name.to_lowercase())] })
    }

    /// For a whole model, what to call it and the format of its weights.
    pub(crate) fn model_names(&self) -> Option<[String; 2]> {
        let ([name, format], [own, stored]) = (self.names.clone(), self.shape.whole()?.names());
        let format =
            format.or(Some(stored).filter(|it| !it.is_empty())).unwrap_or_else(|| self.precision.input.to_string());
        Some([name.unwrap_or(own), format])
    }

    pub(crate) fn from_spec(spec: &Spec) -> Result<Self, SpecError> {
        let fields = spec.fields();
        let names = || KINDS.iter().map(|kind| kind.name).chain(transformer::names());
        let op = fields.text("op").ok_or_else(|| {
            SpecError::new("op", format!("`op` is missing; choose from: {}", names().collect::<Vec<_>>().join(", ")))
        })?;
        if let Some(workload) = transformer::parse(&op, spec) {
            return workload;
        }
        let kind = KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(&op));
        let kind = kind.ok_or_else(|| SpecError::new("op", Error::unknown("op", &op, names())))?;
        fields.only(&[&COMMON_KEYS, kind.keys].concat())?;
        let precision = parse_precision(&fields, Dtype::F32)?;
        Self::new(kind.name, precision, (kind.parse)(&fields, precision)?, &fields)
    }

    /// The operation, such as `gemm`.
    pub fn op(&self) -> &'static str {
        self.op
    }

    pub(crate) fn precision(&self) -> Precision {
        self.precision
    }

    /// In the order of the id.
    fn fields(&self) -> impl Iterator<Item = Field> {
        self.shape.fields().into_iter().chain(self.is_int8.then(|| Field::always(ACTIVATIONS, "int8")))
    }

    /// Every size and option, defaults included.
    pub(crate) fn shape(&self) -> Map<String, Value> {
        self.fields().map(|field| (field.key.to_owned(), field.value)).collect()
    }

    /// A short name for tables, such as `gemm f16→f32 4096³`.
    pub fn label(&self) -> String {
        if let Some(Synthetic::Peak(peak)) = self.synthetic()
            && !matches!(peak, Peak::Fma | Peak::Matrix)
        {
            return format!("peak {peak}");
        }
        let Precision { input, acc, output } = self.precision;
        let output = if output == input.stored() { String::new() } else { format!("→{output}") };
        let acc = if acc == Dtype::F32 { String::new() } else { format!(" acc {acc}") };
        let is_probe = matches!(self.synthetic(), Some(Synthetic::Subnormal(_) | Synthetic::Divergence(_)));
        let int8 = if self.is_int8 { " × int8" } else { "" };
        format!("{} {input}{output}{acc} {}{int8}", if is_probe { "fma" } else { self.op }, self.shape.label())
    }

    /// The names that the field `weights` takes, such as `q4_0`.
    pub fn weight_formats() -> Vec<String> {
        Format::quantised_names()
    }

    /// The bytes of device memory that its inputs, weights and outputs take.
    pub fn memory_bytes(&self) -> Result<u64> {
        let graph = self.graph(1.0)?;
        // A whole model's activations share their memory.
        Ok(if graph.turns.is_some() { graph.peak_bytes() } else { graph.tensors.bytes() })
    }

    /// The names of the models that `model` in a spec may name.
    pub fn presets() -> Vec<&'static str> {
        crate::model::preset_names().collect()
    }

    pub(crate) fn items(&self) -> Option<Items> {
        self.shape.items()
    }

    pub(crate) fn synthetic(&self) -> Option<Synthetic> {
        self.shape.synthetic()
    }

    /// The whole model that it is, if it is one.
    pub(crate) fn whole(&self) -> Option<&Whole> {
        self.shape.whole()
    }

    pub(crate) fn caveats(&self) -> Vec<String> {
        self.shape.caveats()
    }

    pub(crate) fn graph(&self, input_range: f32) -> Result<Graph> {
        let graph = self.shape.graph(self.precision, input_range)?;
        if self.is_int8 { graph.with_int8_activations() } else { Ok(graph) }
    }

    /// The same work with its activations in int8, unless it has them so already.
    pub(crate) fn in_int8(&self) -> Option<Self> {
        (!self.is_int8).then(|| Self { is_int8: true, ..self.clone() })
    }

    /// The work that gives its perplexity, if it is to have one.
    pub(crate) fn for_perplexity(&self) -> Option<Self> {
        Some(Self { shape: Arc::new(self.whole()?.for_perplexity()?), ..self.clone() })
    }

    /// The same work with f16 throughout, if its weights are quantised.
    pub(crate) fn in_f16(&self) -> Option<Self> {
        let spec = Spec::from_id(&self.to_string()).ok().filter(|spec| spec.0.contains_key("weights"))?;
        let spec = ["weights", "group_size", "mix", "out_dtype", ACTIVATIONS]
            .into_iter()
            .fold(spec, Spec::without)
            .with("dtype", "f16");
        Self::from_spec(&if self.op == gemm::KIND.name { spec.with("trans_b", true) } else { spec }).ok()
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Precision { input, acc, output } = self.precision;
        let types = [
            Field::unless("acc", acc.to_string(), Dtype::F32.to_string()),
            Field::unless("out_dtype", output.to_string(), input.stored().to_string()),
        ];
        let fields = self.fields().chain(types).filter(|field| field.in_id);
        let fields: Vec<String> = fields
            .map(|Field { key, value, .. }| match value {
                Value::String(text) => format!("{key}={text}"),
                Value::Number(number) if number.is_f64() => format!("{key}={}", number.as_f64().unwrap_or_default()),
                other => format!("{key}={other}"),
            })
            .collect();
        write!(f, "{}/{input}/{}", self.op, fields.join(","))
    }
}

impl TryFrom<&Spec> for Workload {
    type Error = Error;

    fn try_from(spec: &Spec) -> Result<Self> {
        Ok(Self::from_spec(spec)?)
    }
}

impl FromStr for Workload {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        Ok(Self::from_spec(&Spec::from_id(id)?)?)
    }
}

impl Precision {
    pub(crate) fn require_f32_acc(self, op: &str) -> Result<(), SpecError> {
        (self.acc == Dtype::F32)
            .then_some(())
            .ok_or_else(|| SpecError::new("acc", format!("{op} accumulates in f32 only; leave `acc` out")))
    }
}

/// The inputs are of the `usual` type, unless `fields` give another.
fn parse_precision(fields: &Fields, usual: Dtype) -> Result<Precision, SpecError> {
    let input = fields.named::<Dtype>("dtype")?.unwrap_or(usual);
    let acc = fields.named::<Dtype>("acc")?.unwrap_or(Dtype::F32);
    let output = fields.named::<Dtype>("out_dtype")?.unwrap_or(input.stored());
    let check = |key: &str, given: Dtype, narrow: Dtype| {
        if given == Dtype::F32 || given == narrow {
            return Ok(());
        }
        let valid = if narrow == Dtype::F32 { "f32".to_owned() } else { format!("f32 or {narrow}") };
        Err(SpecError::new(key, format!("with {input} inputs `{key}` must be {valid}, not {given}")))
    };
    check("acc", acc, if input == Dtype::F16 { input } else { Dtype::F32 })?;
    check("out_dtype", output, input.stored())?;
    Ok(Precision { input, acc, output })
}

/// Refuses values of RMS `typical`, and at most `largest`, that `dtype` would overflow or blur.
fn check_representable(what: &str, dtype: Dtype, typical: f64, largest: f64) -> Result<()> {
    // The verifier squares values in f32, which halves the exponents that it can take.
    let (min, max) = dtype.normal_range();
    let (min, max) = (min.max(1e-15), max.min(1e15));
    let (problem, size, limit, remedy) = match () {
        () if largest > max => ("large", largest, max, "lower"),
        () if typical > 0.0 && typical < min => ("small", typical, min, "raise"),
        () => return Ok(()),
    };
    Err(Error::Input(format!(
        "{what} would be about {size:.1e}, too {problem} to check in {dtype} (the limit is {limit:.1e}); \
         {remedy} --input-range or the scale factors, or use a wider type"
    )))
}

#[cfg(test)]
mod tests;
