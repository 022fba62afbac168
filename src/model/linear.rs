//! The matrices that a model has: their sizes, and their names in a checkpoint.

use std::collections::BTreeMap;

use super::{Layer, Matrix, Model};

/// Marks a tensor as a later part of the checkpoint's tensor whose name comes before the mark.
pub const LATER_PART: &str = " (rest)";

/// A linear layer or a table of a checkpoint.
#[derive(Debug, Clone)]
pub struct Linear {
    /// Without the layout's root. That of an expert has `*` in place of its number.
    pub name: String,
    pub matrix: Matrix,
    /// The length of a row, along which the blocks of a quantised matrix lie.
    pub inputs: u64,
    pub outputs: u64,
    /// Stored as [out, in], or else as [in, out]. A quantised matrix is always the former.
    pub transposed: bool,
    pub bias: bool,
    /// How many experts have such a matrix, if it is theirs.
    pub experts: Option<u64>,
}

pub type Linears = BTreeMap<Matrix, Linear>;

impl Linear {
    /// One of PyTorch's `Linear` that has no bias.
    pub fn new(name: impl Into<String>, matrix: Matrix, [inputs, outputs]: [u64; 2]) -> Self {
        Self { name: name.into(), matrix, inputs, outputs, transposed: true, bias: false, experts: None }
    }
}

impl Model {
    /// Those of a `layer`, or else those outside the layers.
    pub fn linears(&self, layer: Option<usize>) -> Linears {
        let linears = match layer {
            Some(number) => {
                let within = |it: Linear| Linear { name: format!("{}.{number}.{}", self.layout.layers, it.name), ..it };
                let layer = &self.layers[number];
                self.of_mixer(layer).into_iter().chain(self.of_ffn(layer)).map(within).collect()
            }
            None => self.of_ends(),
        };
        linears.into_iter().map(|linear| (linear.matrix, linear)).collect()
    }

    /// Every matrix, with its layer if it is in one.
    pub(super) fn all_linears(&self) -> Vec<(Option<usize>, Linear)> {
        let places = [None].into_iter().chain((0..self.layers.len()).map(Some));
        places.flat_map(|layer| self.linears(layer).into_values().map(move |linear| (layer, linear))).collect()
    }

    fn of_ends(&self) -> Vec<Linear> {
        let sizes = [self.hidden, self.vocabulary.unwrap_or(1)];
        let head = (!self.tied).then(|| Linear::new(self.layout.head, Matrix::Head, sizes));
        [Linear::new(self.layout.embedding, Matrix::Embedding, sizes)].into_iter().chain(head).collect()
    }

    fn of_mixer(&self, Layer { attention, .. }: &Layer) -> Vec<Linear> {
        let (layout, hidden, [q, kv]) = (self.layout, self.hidden, attention.widths());
        let linear = |name: &str, matrix, sizes, bias| Linear {
            transposed: layout.transposed,
            bias,
            ..Linear::new(name, matrix, sizes)
        };
        let widths = if layout.qkv.len() == 1 { [q + 2 * kv; 3] } else { [q, kv, kv] };
        let inputs = layout.qkv.iter().zip([Matrix::Q, Matrix::K, Matrix::V]).zip(widths);
        let inputs = inputs.map(|((name, matrix), width)| linear(name, matrix, [hidden, width], attention.qkv_bias));
        inputs.chain([linear(layout.out, Matrix::Out, [q, hidden], attention.out_bias)]).collect()
    }

    fn of_ffn(&self, Layer { ffn, .. }: &Layer) -> Vec<Linear> {
        let (layout, [wider, narrower]) =
            (self.layout, [[self.hidden, ffn.intermediate], [ffn.intermediate, self.hidden]]);
        let linear = |name: &str, matrix, sizes| Linear {
            transposed: ffn.gated || layout.ungated_transposed,
            bias: ffn.bias,
            experts: ffn.experts.map(|experts| experts.count),
            ..Linear::new(format!("{}{}{name}", layout.ffn, ffn.experts.map_or("", |_| "experts.*.")), matrix, sizes)
        };
        if !ffn.gated {
            return vec![
                linear(layout.ungated[0], Matrix::Up, wider),
                linear(layout.ungated[1], Matrix::Down, narrower),
            ];
        }
        let [gate, up] = layout.gate_up;
        let up = format!("{up}{}", if up == gate { LATER_PART } else { "" });
        vec![
            linear(gate, Matrix::Gate, wider),
            linear(&up, Matrix::Up, wider),
            linear(layout.down, Matrix::Down, narrower),
        ]
    }
}
