//! The weights of linear layers. Matrices that one fused step multiplies are allocated as one, and dumped apart.

use super::{
    builder::{BIAS_RANGE, Builder, UNIT_RANGE},
    formats::Matrix,
};
use crate::{
    format::Format,
    workload::{Activation, Epilogue, Fill, Joined, Role, Tensor, View, Weights},
};

#[derive(Clone, Copy)]
pub(super) struct Linear {
    pub weights: Weights,
    pub epilogue: Epilogue,
    /// Stored as [out, in] like PyTorch's `Linear`, or else as [in, out] like GPT-2's `Conv1D`.
    pub transposed: bool,
}

/// One matrix of a checkpoint.
pub(super) struct Stored {
    pub name: String,
    pub kind: Matrix,
    pub outputs: u64,
}

impl Linear {
    pub fn outputs(&self) -> u64 {
        self.weights.values.shape[self.output_dim()] / self.epilogue.sums()
    }

    fn output_dim(&self) -> usize {
        if self.transposed { View::ROW } else { View::COL }
    }

    /// The layer that computes only `count` of the outputs, from `first`.
    pub fn part(self, first: u64, count: u64) -> Self {
        let range = first..first + count;
        let epilogue =
            Epilogue { bias: self.epilogue.bias.map(|bias| bias.narrow(View::COL, &range)), ..self.epilogue };
        Self { weights: self.weights.narrow(self.output_dim(), &range), epilogue, ..self }
    }

    pub fn then(self, activation: Activation) -> Self {
        Self { epilogue: Epilogue { activation: Some(activation), ..self.epilogue }, ..self }
    }
}

impl Builder {
    pub fn format(&self, kind: Matrix) -> Format {
        self.formats.of(kind, self.layer.unwrap_or(0)).unwrap_or(self.dtype.into())
    }

    /// A matrix of `shape`, whose values are uniform in (−`range`, `range`) or as large as such.
    pub fn matrix(&mut self, name: &str, format: Format, shape: &[u64], range: f32) -> Weights {
        let tensor = Tensor::new(&format!("{name}.weight"), format, shape, Role::Input(Fill::Uniform { range }));
        Weights::add(&mut self.graph.tensors, tensor, self.dtype)
    }

    /// Weights are scaled so that outputs are as large as inputs. Quantised ones are always transposed.
    pub fn linear_weights(&mut self, stored: &Stored, inputs: u64, transposed: bool, bias: bool) -> Linear {
        let (Stored { name, outputs, .. }, format) = (stored, self.format(stored.kind));
        let transposed = transposed || format.is_quantised();
        let shape = if transposed { [*outputs, inputs] } else { [inputs, *outputs] };
        let weights = self.matrix(name, format, &shape, UNIT_RANGE / (inputs as f32).sqrt());
        let bias = bias.then(|| self.input(&format!("{name}.bias"), &[*outputs], BIAS_RANGE));
        Linear { weights, epilogue: Epilogue { bias, ..Epilogue::default() }, transposed }
    }

    /// The `parts`, which have one format, as one layer that gives the outputs of each in turn.
    pub fn stacked(&mut self, parts: &[Stored], inputs: u64, bias: bool) -> Linear {
        let ends: Vec<u64> = parts
            .iter()
            .scan(0, |end, part| Some(std::mem::replace(end, *end + part.outputs) + part.outputs))
            .collect();
        let starts = [0, 1].map(|part| if part + 1 < parts.len() { ends[part] as u32 } else { u32::MAX });
        let all = self.joined(parts, inputs, bias, starts);
        for (part, end) in parts.iter().zip(ends) {
            let own = all.part(end - part.outputs, part.outputs);
            self.dump_weights(&part.name, own.weights);
            own.epilogue
                .bias
                .into_iter()
                .for_each(|bias| self.dump_as(format!("{}.bias", part.name), bias, &[part.outputs]));
        }
        all
    }

    /// A gate and its values as one layer whose rows alternate between the two. A checkpoint that has them in one
    /// matrix gives both the same name.
    pub fn gated(&mut self, parts: &[Stored; 2], inputs: u64, bias: bool) -> Linear {
        let mut all = self.joined(parts, inputs, bias, [0; 2]);
        self.dump_gated(parts.each_ref().map(|part| part.name.as_str()), all.weights);
        for (part, bias) in (0..2).filter_map(|part| Some((part, all.epilogue.bias?))) {
            let (Stored { name, outputs, .. }, offset) = (&parts[part], part as u64);
            let own = View { offset, shape: [1, 1, *outputs, 1], strides: [0, 0, 2], ..bias };
            self.dump_as(format!("{name}.bias"), own, &[*outputs]);
        }
        all.epilogue.gated = true;
        all
    }

    fn joined(&mut self, parts: &[Stored], inputs: u64, bias: bool, starts: [u32; 2]) -> Linear {
        let outputs = parts.iter().map(|part| part.outputs).sum();
        let name = format!("{} and others", parts[0].name);
        let all = self.linear_weights(&Stored { name, kind: parts[0].kind, outputs }, inputs, true, bias);
        for (view, suffix) in [(Some(all.weights.values), "weight"), (all.epilogue.bias, "bias")] {
            let names: Vec<_> = parts.iter().map(|part| format!("{}.{suffix}", part.name)).collect();
            // Parts of one name would get equal values.
            if let Some(view) = view.filter(|_| names.first() != names.get(1)) {
                self.graph.tensors[view.tensor].joined = Some(Joined { names, by_cols: suffix == "bias", starts });
            }
        }
        all
    }

    /// Has a dump hold `weights` as the matrix `name`. Their heads go one below the other.
    pub fn dump_weights(&mut self, name: &str, weights: Weights) {
        for (view, suffix) in [(Some(weights.values), "weight"), (weights.scales, "weight_scales")] {
            if let Some(view) = view {
                self.dump_as(format!("{name}.{suffix}"), view, &[view.shape[View::HEAD] * view.rows(), view.cols()]);
            }
        }
    }

    /// Likewise for a matrix whose rows alternate between two.
    pub fn dump_gated(&mut self, names: [&str; 2], weights: Weights) {
        let as_heads = |view: View| {
            let ld = view.strides[View::ROW];
            View { shape: [1, 2, view.rows() / 2, view.cols()], strides: [0, ld, 2 * ld], ..view }
        };
        let both = Weights { values: as_heads(weights.values), scales: weights.scales.map(as_heads) };
        if names[0] == names[1] {
            return self.dump_weights(names[0], both);
        }
        (0..).zip(names).for_each(|(head, name)| self.dump_weights(name, both.narrow(View::HEAD, &(head..head + 1))));
    }
}
