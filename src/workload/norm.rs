//! RMSNorm and LayerNorm over each row.

use std::{ops::Range, sync::Arc};

use super::{
    Constant, Exact, Fill, Graph, HostInput, Kind, Operand, Operation, Role, Shape, Step, Tensor, Tensors, View,
};
use crate::{
    Result,
    fields::{Field, Fields, SpecError},
    format::{Dtype, Precision},
    model::{DEFAULT_EPS, MAX_HIDDEN},
};

pub(super) const KIND: Kind = Kind { name: "norm", keys: &["rows", "hidden", "kind"], parse: Norm::parse };

/// Below this many columns, a row's values can all lie close to their mean by chance.
const MIN_COLS_FOR_SPREAD: u64 = 8;

#[derive(Debug)]
struct Norm {
    rows: u64,
    hidden: u64,
    layer: bool,
}

impl Norm {
    fn parse(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
        precision.require_f32_acc(KIND.name)?;
        fields.size_up_to("hidden", MAX_HIDDEN)?;
        let layer = fields.choice("kind", &["rms", "layer"])? == Some("layer");
        Ok(Arc::new(Self { rows: fields.required_size("rows")?, hidden: fields.required_size("hidden")?, layer }))
    }

    fn kind(&self) -> &'static str {
        if self.layer { "layer" } else { "rms" }
    }
}

impl Shape for Norm {
    fn fields(&self) -> Vec<Field> {
        vec![
            Field::always("rows", self.rows),
            Field::always("hidden", self.hidden),
            Field::unless("kind", self.kind(), "rms"),
        ]
    }

    fn label(&self) -> String {
        format!("{} {}×{}", self.kind(), self.rows, self.hidden)
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        let mut tensors = Tensors::default();
        let mut input = |name, shape: &[u64], range| {
            tensors.add(Tensor::new(name, precision.input, shape, Role::Input(Fill::Uniform { range })))
        };
        let x = input("x", &[self.rows, self.hidden], range);
        let (weight, bias) =
            (input("weight", &[self.hidden], 1.0), self.layer.then(|| input("bias", &[self.hidden], 1.0)));
        let y = tensors.add(Tensor::new("y", precision.output, &[self.rows, self.hidden], Role::Output));
        Ok(Graph {
            tensors,
            steps: vec![(KIND.name.to_owned(), Step::Norm(NormStep { x, weight, bias, y, eps: DEFAULT_EPS }))],
            ..Graph::default()
        })
    }
}

/// y = x / √(mean(x²) + eps) · weight. With a `bias` it is LayerNorm: x less its mean, and the bias added.
#[derive(Debug, Clone, PartialEq)]
pub struct NormStep {
    pub x: View,
    pub weight: View,
    pub bias: Option<View>,
    pub y: View,
    pub eps: f32,
}

impl Operation for NormStep {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn inputs(&self) -> Vec<Operand> {
        [("x", self.x), ("weight", self.weight)].into_iter().chain(self.bias.map(|view| ("bias", view))).collect()
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.x.dtype(), acc: Dtype::F32, output: self.y.dtype() }
    }

    fn flops(&self) -> f64 {
        self.y.elements() as f64 * if self.bias.is_some() { 7.0 } else { 4.0 }
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        [
            Constant::outer(&self.y),
            [("EPS", Constant::Real(self.eps)), ("CENTRED", Constant::Flag(self.bias.is_some()))],
        ]
        .concat()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        (dim != View::COL)
            .then(|| Step::Norm(Self { x: self.x.narrow(dim, range), y: self.y.narrow(dim, range), ..self.clone() }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Norm(Self { y: output, ..self.clone() })
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let (cols, eps) = (self.x.cols(), f64::from(self.eps));
        let mut exact = Exact::default();
        for [batch, head, row, _] in self.x.narrow(View::COL, &(0..1)).positions() {
            let x: Vec<f64> = (0..cols).map(|col| inputs[0]([batch, head, row, col]).into()).collect();
            let mean_of = |value: &dyn Fn(f64) -> f64| x.iter().map(|&x| value(x)).sum::<f64>() / cols as f64;
            let mean = if self.bias.is_some() { mean_of(&|x| x) } else { 0.0 };
            let deviation = (mean_of(&|x| (x - mean).powi(2)) + eps).sqrt();
            let least = if self.bias.is_some() && cols < MIN_COLS_FOR_SPREAD { eps.sqrt() } else { deviation };
            exact.gain = exact.gain.max(mean_of(&|x| x * x).sqrt() / least);
            for (col, x) in (0..).zip(&x) {
                let parameter = |input: &HostInput| f64::from(input([0, 0, 0, col]));
                exact.magnitude += parameter(&inputs[1]).powi(2);
                exact
                    .values
                    .push((x - mean) / deviation * parameter(&inputs[1]) + inputs.get(2).map_or(0.0, parameter));
            }
        }
        Exact { magnitude: (exact.magnitude / exact.values.len() as f64).sqrt(), ..exact }
    }
}
