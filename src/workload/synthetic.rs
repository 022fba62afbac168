//! Synthetic loads, which keep one unit of the device busy.
//!
//! Their size follows from the device, so their graphs are empty. `kernel/synthetic/` gives each its tensors,
//! its launches and its exact answer.

use std::{str::FromStr, sync::Arc};

use strum::VariantNames;

use super::{Graph, Kind, Shape, Workload};
use crate::{
    Result,
    fields::{Field, Fields, SpecError},
    format::{Dtype, Precision},
};

pub(super) const PEAK: Kind = Kind { name: "peak", keys: &["kind"], parse: peak };
pub(super) const SUBNORMAL: Kind = Kind { name: "subnormal", keys: &["inputs"], parse: subnormal };
pub(super) const DIVERGENCE: Kind = Kind { name: "divergence", keys: &["ways"], parse: divergence };

/// The branches of `shaders/probe/divergence.wgsl`.
pub const MAX_WAYS: u32 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Synthetic {
    Peak(Peak),
    /// Multiply-adds on numbers of this kind.
    Subnormal(Numbers),
    /// Multiply-adds behind a branch that sends neighbouring invocations this many ways.
    Divergence(u32),
    /// The load of the f32 peak at a given size, for the clock watch and for counting compute units.
    Chains(Chains),
}

/// Chains of multiply-adds, run by `groups` workgroups of `threads` invocations for `trips` trips of their loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Chains {
    pub groups: u32,
    pub threads: u32,
    pub trips: u32,
}

impl From<Chains> for Workload {
    fn from(chains: Chains) -> Self {
        let precision = Precision { input: Dtype::F32, acc: Dtype::F32, output: Dtype::F32 };
        Self {
            op: PEAK.name,
            precision,
            shape: Arc::new(Synthetic::Chains(chains)),
            is_int8: false,
            names: Default::default(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Numbers {
    Normal,
    Subnormal,
    /// Every other invocation has subnormal ones.
    Mixed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Peak {
    Fma,
    Matrix,
    Int32,
    Int8,
    Read,
    Write,
    Copy,
    Upload,
    Download,
    Launch,
}

fn one_of<T: FromStr + VariantNames>(fields: &Fields, key: &str) -> Result<T, SpecError> {
    let missing = || SpecError::new(key, format!("`{key}` is missing; choose from: {}", T::VARIANTS.join(", ")));
    fields.choice(key, T::VARIANTS)?.and_then(|name| name.parse().ok()).ok_or_else(missing)
}

fn peak(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
    let peak = one_of(fields, "kind")?;
    Synthetic::Peak(peak).typed(precision, matches!(peak, Peak::Fma | Peak::Matrix))
}

fn subnormal(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
    Synthetic::Subnormal(one_of(fields, "inputs")?).typed(precision, true)
}

fn divergence(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
    let ways = fields.size_up_to("ways", MAX_WAYS.into())?.unwrap_or(1);
    Synthetic::Divergence(ways as u32).typed(precision, false)
}

impl Synthetic {
    fn typed(self, precision: Precision, has_f16: bool) -> Result<Arc<dyn Shape>, SpecError> {
        if !(precision.input == Dtype::F32 || (has_f16 && precision.input == Dtype::F16)) {
            let (dtype, name) = (precision.input, self.label());
            let why = format!("there is no {dtype} `{name}` row; leave `dtype` out, or pick rows with --filter");
            return Err(SpecError::new("dtype", why));
        }
        Ok(Arc::new(self))
    }

    /// What a record calls its kernel.
    pub fn kernel(self) -> String {
        if let Self::Peak(peak) = self { peak } else { Peak::Fma }.to_string()
    }
}

impl Shape for Synthetic {
    fn fields(&self) -> Vec<Field> {
        vec![match *self {
            Self::Peak(peak) => Field::always("kind", peak.to_string()),
            Self::Subnormal(numbers) => Field::always("inputs", numbers.to_string()),
            Self::Divergence(ways) => Field::always("ways", ways),
            Self::Chains(_) => Field::always("kind", self.kernel()),
        }]
    }

    fn label(&self) -> String {
        match self {
            Self::Peak(peak) => peak.to_string(),
            Self::Subnormal(numbers) => format!("on {numbers}"),
            Self::Chains(_) => self.kernel(),
            Self::Divergence(1) => "uniform branch".to_owned(),
            Self::Divergence(ways) => format!("{ways}-way branch"),
        }
    }

    fn synthetic(&self) -> Option<Synthetic> {
        Some(*self)
    }

    fn graph(&self, _: Precision, _: f32) -> Result<Graph> {
        Ok(Graph::default())
    }
}
