//! The matrices that a model has: their sizes, and their names in a checkpoint.

use std::collections::BTreeMap;

use super::{Attention, AttentionExtra, DeltaNet, ExpertStorage, Ffn, KvSource, Matrix, Mixer, Model};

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
                let mixer = match &layer.mixer {
                    Mixer::Attention(attention) => self.of_attention(attention),
                    Mixer::DeltaNet(net) => self.of_delta_net(net),
                };
                [mixer, self.of_ffn(&layer.ffn), self.of_layer_input()].into_iter().flatten().map(within).collect()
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
        let (layout, rows) = (self.layout, self.vocabulary.unwrap_or(1));
        let of_layers = |width| [width * self.layers.len() as u64, rows];
        let linears = [
            Some(Linear::new(layout.embedding, Matrix::Embedding, [self.hidden, rows])),
            (self.has_head && !self.tied).then(|| Linear::new(layout.head, Matrix::Head, [self.hidden, rows])),
            self.layer_inputs.map(|width| Linear::new("embed_tokens_per_layer", Matrix::InputTable, of_layers(width))),
        ];
        linears.into_iter().flatten().collect()
    }

    fn of_attention(&self, attention: &Attention) -> Vec<Linear> {
        let (layout, hidden, [q, kv]) = (self.layout, self.hidden, attention.widths());
        let linear = |name: &str, matrix, sizes, bias| Linear {
            transposed: layout.transposed,
            bias,
            ..Linear::new(name, matrix, sizes)
        };
        let with_gates = if layout.attention_extra == Some(AttentionExtra::OutputGate) { 2 * q } else { q };
        let widths = match (layout.qkv, attention.kv_source) {
            ([_], _) => vec![q + 2 * kv],
            (_, KvSource::OwnMatrices) => vec![with_gates, kv, kv],
            (_, KvSource::KeysAsValues) => vec![with_gates, kv],
            (_, KvSource::EarlierLayer) => vec![with_gates],
        };
        let inputs = layout.qkv.iter().zip([Matrix::Q, Matrix::K, Matrix::V]).zip(widths);
        let inputs = inputs.map(|((name, matrix), width)| linear(name, matrix, [hidden, width], attention.qkv_bias));
        inputs.chain([linear(layout.out, Matrix::Out, [q, hidden], attention.out_bias)]).collect()
    }

    fn of_delta_net(&self, net: &DeltaNet) -> Vec<Linear> {
        let (hidden, [_, values]) = (self.hidden, net.widths());
        vec![
            Linear::new("linear_attn.in_proj_qkv", Matrix::DeltaQkv, [hidden, net.channels()]),
            Linear::new("linear_attn.in_proj_z", Matrix::DeltaGate, [hidden, values]),
            Linear::new("linear_attn.in_proj_a", Matrix::DeltaAlpha, [hidden, net.heads]),
            Linear::new("linear_attn.in_proj_b", Matrix::DeltaBeta, [hidden, net.heads]),
            Linear::new("linear_attn.out_proj", Matrix::DeltaOut, [values, hidden]),
        ]
    }

    fn of_ffn(&self, ffn: &Ffn) -> Vec<Linear> {
        let (layout, hidden, width) = (self.layout, self.hidden, ffn.intermediate);
        let gated = |prefix: &str, [gate, up, down]: [&str; 3], kinds: [Matrix; 3], width| {
            let mark = if up == gate { LATER_PART } else { "" };
            vec![
                Linear::new(format!("{prefix}{gate}"), kinds[0], [hidden, width]),
                Linear::new(format!("{prefix}{up}{mark}"), kinds[1], [hidden, width]),
                Linear::new(format!("{prefix}{down}"), kinds[2], [width, hidden]),
            ]
        };
        let (names, kinds) =
            ([layout.gate_up[0], layout.gate_up[1], layout.down], [Matrix::Gate, Matrix::Up, Matrix::Down]);
        let own = match (ffn.experts, layout.experts) {
            (None, _) if ffn.gated => gated(layout.ffn, names, kinds, width),
            (None, _) => {
                let both = layout.ungated.iter().zip([(Matrix::Up, [hidden, width]), (Matrix::Down, [width, hidden])]);
                let both =
                    both.map(|(name, (matrix, sizes))| Linear::new(format!("{}{name}", layout.ffn), matrix, sizes));
                both.map(|linear| Linear { transposed: layout.ungated_transposed, ..linear }).collect()
            }
            (Some(_), ExpertStorage::Apart) => gated(&format!("{}experts.*.", layout.ffn), names, kinds, width),
            (Some(_), ExpertStorage::Stacked([both, down])) => gated("", [both, both, down], kinds, width),
            (Some(_), ExpertStorage::Clamped([both, down])) => {
                vec![
                    Linear::new(both, Matrix::Gate, [hidden, 2 * width]),
                    Linear::new(down, Matrix::Down, [width, hidden]),
                ]
            }
        };
        let own = own.into_iter().map(|it| Linear { bias: ffn.bias, experts: ffn.experts.map(|all| all.count), ..it });
        let prefix = format!("{}{}", layout.ffn, if layout.has_two_branches { "" } else { "shared_expert." });
        let kinds = [Matrix::SharedGate, Matrix::SharedUp, Matrix::SharedDown];
        let shared = ffn.experts.and_then(|it| it.shared).map(|width| gated(&prefix, names, kinds, width));
        own.chain(shared.into_iter().flatten()).collect()
    }

    fn of_layer_input(&self) -> Vec<Linear> {
        let both = self.layer_inputs.map(|width| {
            [
                Linear::new("per_layer_input_gate", Matrix::InputGate, [self.hidden, width]),
                Linear::new("per_layer_projection", Matrix::InputOut, [width, self.hidden]),
            ]
        });
        both.into_iter().flatten().collect()
    }
}
