//! Peaks: loads that keep one unit of the device busy. They have no steps; `run::peak` builds them.

use std::sync::Arc;

use strum::VariantNames;

use super::{Dtype, Field, Fields, Graph, Kind, Precision, Shape, SpecError};
use crate::Result;

pub(super) const KIND: Kind = Kind { name: "peak", keys: &["kind"], parse };

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Peak {
    Fma,
    Matrix,
    Int32,
    Read,
    Write,
    Copy,
    Upload,
    Download,
    Launch,
}

fn parse(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
    let peak = fields.choice("kind", Peak::VARIANTS)?.and_then(|name| name.parse().ok()).ok_or_else(|| {
        SpecError::new("kind", format!("`kind` is missing; choose from: {}", Peak::VARIANTS.join(", ")))
    })?;
    let typed = matches!(peak, Peak::Fma | Peak::Matrix);
    if !(precision.input == Dtype::F32 || (typed && precision.input == Dtype::F16)) {
        let why =
            format!("there is no {} `{peak}` peak; leave `dtype` out, or pick rows with --filter", precision.input);
        return Err(SpecError::new("dtype", why));
    }
    Ok(Arc::new(peak))
}

impl Shape for Peak {
    fn fields(&self) -> Vec<Field> {
        vec![Field::always("kind", self.to_string())]
    }

    fn label(&self) -> String {
        self.to_string()
    }

    fn peak(&self) -> Option<Peak> {
        Some(*self)
    }

    fn graph(&self, _: Precision, _: f32) -> Result<Graph> {
        Ok(Graph::default())
    }
}
