//! The steps that take each token through the experts that are picked for it.
//!
//! Each pair of a token and one of its experts is a product of one row.

use super::builder::{Builder, by_head, flat, weight_range};
use crate::{
    format::Dtype,
    model::{ExpertStorage, Experts, Ffn, LATER_PART, Linear, Matrix},
    workload::{
        BlendStep, ClampedGateStep, Fill, Form, Function, GemmStep, Named, Role, Step, Tensor, TopStep, View, Weights,
    },
};

/// The columns of `view` as a row of `cols` for each pair.
fn by_pair(view: View, cols: u64) -> View {
    View { shape: [view.elements() / cols, 1, 1, cols], strides: [cols, 0, cols], ..view }
}

impl Builder<'_> {
    fn is_clamped(&self) -> bool {
        matches!(self.model.layout.experts, ExpertStorage::Clamped(_))
    }

    /// Each token's score for each expert.
    pub fn router(&mut self, x: View, experts: Experts) -> View {
        let name = self.in_layer(self.model.layout.router);
        let logits = self.dense("router", x, &name, experts.count);
        let bias = self.is_clamped().then(|| self.bias(&format!("{name}.bias"), &[experts.count]));
        bias.map_or(logits, |bias| self.add_bias("router", logits, bias))
    }

    /// Adds the steps up to the experts' outputs, and returns the one that would blend those.
    pub fn through_experts(&mut self, x: View, logits: View, ffn: &Ffn, experts: Experts) -> BlendStep {
        let (tokens, hidden, active) = (x.rows(), x.cols(), experts.active);
        let picks = self.activation_in(Dtype::F32, "picks", tokens, active);
        self.step("picks", Step::Top(TopStep { x: logits, y: picks }));
        let inputs = if tokens == 1 {
            x.repeated(active)
        } else {
            let copies = self.activation("copies", x, active * hidden);
            let each = by_head(copies, hidden);
            self.copy("copies", View { shape: each.shape, strides: [0, 0, x.strides[2]], ..x }, each);
            by_pair(copies, hidden)
        };
        let widened = if self.is_clamped() {
            let both = self.picked_product("experts_gate_up", inputs, picks, Matrix::Gate);
            let y = by_pair(self.activation("activation", x, active * ffn.intermediate), ffn.intermediate);
            let biases = self.biases_of_experts(Matrix::Gate);
            self.step(
                "activation",
                Step::ClampedGate(ClampedGateStep {
                    x: flat(both),
                    picks: flat(by_pair(picks, 1)),
                    biases,
                    y: flat(y),
                }),
            );
            y
        } else {
            let gate = self.picked_product("experts_gate", inputs, picks, Matrix::Gate);
            let up = self.picked_product("experts_up", inputs, picks, Matrix::Up);
            self.pointwise("activation", Function::Gate(ffn.activation), gate, Some(up))
        };
        let down = self.picked_product("experts_down", widened, picks, Matrix::Down);
        BlendStep {
            logits,
            picks,
            outputs: View { shape: [1, active, tokens, hidden], strides: [0, hidden, active * hidden], ..down },
            biases: self.is_clamped().then(|| self.biases_of_experts(Matrix::Down)),
            scales: None,
            shared_output: None,
            shared_gate: None,
            residual: None,
            y: self.activation("blend", x, hidden),
            over_all: experts.softmax_all,
        }
    }

    fn biases_of_experts(&mut self, matrix: Matrix) -> View {
        let Linear { name, experts, outputs, .. } = self.linears[&matrix].clone();
        self.bias(&format!("{}{name}_bias", self.root), &[experts.unwrap_or(1), outputs])
    }

    /// The step that multiplies each row of `a` by the `matrix` of its expert among `picks`.
    fn picked_product(&mut self, step: &str, a: View, picks: View, matrix: Matrix) -> View {
        let (weights, outputs) = (self.weights_of_experts(matrix), self.linears[&matrix].outputs);
        let c = by_pair(self.activation(step, picks, picks.cols() * outputs), outputs);
        self.step(step, Step::Gemm(GemmStep { pick: Some(by_pair(picks, 1)), ..self.product(a, weights, true, c) }));
        c
    }

    /// One tensor with the `matrix` of every expert.
    fn weights_of_experts(&mut self, matrix: Matrix) -> Weights {
        let linear = self.linears[&matrix].clone();
        let role = Role::Input(Fill::Uniform { range: weight_range(linear.inputs) });
        let name = self.model.name_of_experts(self.layer.unwrap_or(0), matrix);
        let tensor = Tensor::new(
            &name,
            self.format(matrix),
            &[1, linear.experts.unwrap_or(1), linear.outputs, linear.inputs],
            role,
        );
        self.keep(tensor, |builder, all| match (builder.model.layout.experts, matrix) {
            (ExpertStorage::Apart, _) => {
                let name = builder.name_of(&linear, "weight");
                for (expert, own) in each_expert(all).enumerate() {
                    builder.name_matrix(&name.replace('*', &expert.to_string()), own);
                }
            }
            // It is named with the up matrix.
            (ExpertStorage::Stacked(_), Matrix::Gate) => {}
            (ExpertStorage::Stacked(_), Matrix::Up) => {
                let gates = builder.weights_of_experts(Matrix::Gate);
                builder.name_stacked(&linear, &[gates, all]);
            }
            _ => builder.name_stacked(&linear, &[all]),
        })
    }

    /// Has a dump hold one tensor, in which each expert has its matrix of each of `parts`, one below the other.
    fn name_stacked(&mut self, linear: &Linear, parts: &[Weights]) {
        let name = format!("{}{}", self.root, linear.name.trim_end_matches(LATER_PART));
        // Matrices of two formats cannot share a tensor.
        if parts.iter().any(|part| part.values.format != parts[0].values.format) {
            for (matrix, part) in [Matrix::Gate, Matrix::Up].into_iter().zip(parts) {
                self.name_stacked(
                    &Linear {
                        name: format!("{}.{matrix}", linear.name.trim_end_matches(LATER_PART)),
                        ..linear.clone()
                    },
                    &[*part],
                );
            }
            return;
        }
        let form = if self.is_clamped() && !parts[0].values.format.is_quantised() {
            Form::Transposed
        } else {
            Form::AsTheyAre
        };
        for expert in 0..linear.experts.unwrap_or(1) {
            for (index, part) in parts.iter().enumerate() {
                let Weights { values, scales } = part.narrow(View::HEAD, &(expert..expert + 1));
                for (view, suffix) in [(values, "")].into_iter().chain(scales.map(|view| (view, "_scales"))) {
                    let (rows, cols) = (view.rows() * parts.len() as u64, view.cols());
                    let [rows, cols] = if form == Form::Transposed { [cols, rows] } else { [rows, cols] };
                    let shape = vec![u64::from(index == 0), rows, cols];
                    self.graph.named.push(Named { name: format!("{name}{suffix}"), view, shape, form });
                }
            }
        }
    }
}

fn each_expert(all: Weights) -> impl Iterator<Item = Weights> {
    (0..all.values.shape[View::HEAD]).map(move |expert| all.narrow(View::HEAD, &(expert..expert + 1)))
}
