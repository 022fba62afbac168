//! The step that turns tokens into vectors.

use std::ops::Range;

use super::{
    Constant, Exact, Fill, HostInput, Inputs, Operand, Operation, Round, Step, View, Weights, weights::scales_for,
};
use crate::format::{Dtype, Precision};

/// y = scale · table[token] + places[position] + segment + carry.
#[derive(Debug, Clone, PartialEq)]
pub struct EmbedStep {
    /// One column of whole numbers in f32.
    pub tokens: View,
    /// A row for each token from `first_token` on. Other tokens get nothing from it.
    pub table: Weights,
    pub first_token: u64,
    pub scale: f32,
    /// Learned vectors for the positions, as GPT-2 and BERT have.
    pub places: Option<View>,
    /// Holds the row of `places` for the first token, on the device.
    pub position: Option<View>,
    /// One row that every token gets, as in BERT.
    pub segment: Option<View>,
    /// What an earlier part of the table gave, when the planner has split it.
    pub carry: Option<View>,
    pub y: View,
}

impl EmbedStep {
    /// The step that only looks the `tokens` up, and scales their rows.
    pub fn new(tokens: View, table: Weights, scale: f32, y: View) -> Self {
        Self { tokens, table, first_token: 0, scale, places: None, position: None, segment: None, carry: None, y }
    }

    fn over_tokens(&self, range: &Range<u64>) -> Self {
        Self { table: self.table.narrow(View::ROW, range), first_token: self.first_token + range.start, ..self.clone() }
    }
}

impl Operation for EmbedStep {
    fn name(&self) -> &'static str {
        "embed"
    }

    fn inputs(&self) -> Vec<Operand> {
        let optional = [
            ("table_scales", self.table.scales),
            ("places", self.places),
            ("segment", self.segment),
            ("carry", self.carry),
            ("position", self.position),
        ];
        let given = optional.into_iter().filter_map(|(name, view)| Some((name, view?)));
        [("tokens", self.tokens), ("table", self.table.values)].into_iter().chain(given).collect()
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.table.values.dtype(), acc: Dtype::F32, output: self.y.dtype() }
    }

    fn flops(&self) -> f64 {
        self.y.elements() as f64
    }

    fn bytes_moved(&self) -> f64 {
        (self.table.values.format.bytes(self.y.elements()) + self.y.format.bytes(self.y.elements())) as f64
    }

    fn at(&self, position: u64) -> Option<Step> {
        let places = self.places.map(|places| places.narrow(View::ROW, &(position..position + self.y.rows())));
        self.position.map(|_| Step::Embed(Self { places, position: None, ..self.clone() }))
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let own = [("FIRST_TOKEN", Constant::Size(self.first_token)), ("SCALE", Constant::Real(self.scale))];
        [Constant::outer(&self.y), own].concat()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let cut = |view: View| view.narrow(dim, range);
        let places = match dim {
            View::BATCH => self.places,
            View::ROW if self.position.is_none() => self.places.map(cut),
            _ => return None,
        };
        Some(Step::Embed(Self {
            tokens: cut(self.tokens),
            places,
            carry: self.carry.map(cut),
            y: cut(self.y),
            ..self.clone()
        }))
    }

    fn depth(&self) -> u64 {
        self.table.values.rows()
    }

    fn split_depth(&self, at: u64, carry: &mut dyn FnMut([u64; 4]) -> View) -> Option<[Step; 2]> {
        let carry = carry(self.y.shape);
        let first = Self { y: carry, places: None, position: None, segment: None, ..self.over_tokens(&(0..at)) };
        let rest = Self { carry: Some(carry), ..self.over_tokens(&(at..self.depth())) };
        Some([first, rest].map(Step::Embed))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Embed(Self { y: output, ..self.clone() })
    }

    fn rounds(&self) -> Vec<Round> {
        let values = Fill::Uniform { range: 4.0 };
        let fill = |(name, _): &Operand| match *name {
            "tokens" => Fill::Indices { from: 0, below: self.depth() as u32 },
            "table_scales" => scales_for(self.table.values.format, values),
            _ => values,
        };
        vec![Round {
            name: "values up to 4",
            fills: self.inputs().iter().map(fill).collect(),
            inputs: Inputs::Ordinary,
        }]
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let input =
            |wanted: &str| self.inputs().iter().position(|(name, _)| *name == wanted).map(|index| &inputs[index]);
        let [scales, places, segment] = ["table_scales", "places", "segment"].map(input);
        let group = self.table.values.format.scale_group().unwrap_or(1);
        Exact::of_elements(self.y.positions().map(|[batch, _, row, col]| {
            let token = inputs[0]([batch, 0, row, 0]) as u64 - self.first_token;
            let weight =
                inputs[1]([0, 0, token, col]) * scales.map_or(1.0, |scales| scales([0, 0, token, col / group]));
            let added = [(places, row), (segment, 0)]
                .map(|(from, row)| from.map_or(0.0, |from| f64::from(from([0, 0, row, col]))));
            let terms = [f64::from(weight) * f64::from(self.scale), added[0], added[1]];
            (terms.iter().sum(), terms.iter().map(|term| term * term).sum::<f64>().sqrt())
        }))
    }
}
