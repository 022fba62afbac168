//! The steps of a layer's feed-forward network.

use super::builder::{Builder, by_head, weight_range};
use crate::{
    format::Dtype,
    model::{Experts, Ffn, Matrix},
    workload::{BlendStep, Fill, Function, GemmStep, Role, Step, Tensor, TopStep, View},
};

impl Builder<'_> {
    fn in_ffn(&self, part: &str) -> String {
        self.in_layer(&format!("{}{part}", self.model.layout.ffn))
    }

    pub fn ffn(&mut self, x: View, ffn: &Ffn) -> View {
        if let Some(experts) = ffn.experts {
            return self.through_experts(x, ffn, experts);
        }
        let active = if ffn.gated {
            let (gate, up) = (self.through("gate", x, Matrix::Gate), self.through("up", x, Matrix::Up));
            self.pointwise("activation", Function::Gate(ffn.activation), gate, Some(up))
        } else {
            let up = self.through("up", x, Matrix::Up);
            self.pointwise("activation", Function::Activate(ffn.activation), up, None)
        };
        self.through("down", active, Matrix::Down)
    }

    /// Each pair of a token and one of its experts is a product of one row.
    fn through_experts(&mut self, x: View, ffn: &Ffn, Experts { count, active, softmax_all }: Experts) -> View {
        let (layout, tokens, hidden) = (self.model.layout, x.rows(), x.cols());
        let router = self.matrix(&self.in_ffn("gate.weight"), self.dtype.into(), [count, hidden], weight_range(hidden));
        let logits = self.activation("router", x, count);
        self.step("router", Step::Gemm(self.product(x, router, true, logits)));
        let picks = self.activation_in(Dtype::F32, "picks", tokens, active);
        self.step("picks", Step::Top(TopStep { x: logits, y: picks }));

        let pairs = tokens * active;
        let by_pair = |view: View, cols: u64| View { shape: [pairs, 1, 1, cols], strides: [cols, 0, cols], ..view };
        let inputs = if tokens == 1 {
            x.repeated(pairs)
        } else {
            let copies = self.activation("copies", x, active * hidden);
            let each = by_head(copies, hidden);
            self.copy("copies", View { shape: each.shape, strides: [0, 0, x.strides[2]], ..x }, each);
            by_pair(copies, hidden)
        };
        let product = |builder: &mut Self, step: &str, a: View, matrix, name: &str, outputs| {
            let role = Role::Input(Fill::Uniform { range: weight_range(a.cols()) });
            let (shape, of_all) = ([1, count, outputs, a.cols()], builder.in_ffn(&format!("experts.{matrix}")));
            let weights = builder.keep(Tensor::new(&of_all, builder.format(matrix), &shape, role), |builder, all| {
                for expert in 0..count {
                    let own = builder.in_ffn(&format!("experts.{expert}.{name}.weight"));
                    builder.name_matrix(&own, all.narrow(View::HEAD, &(expert..expert + 1)));
                }
            });
            let c = by_pair(builder.activation(step, x, active * outputs), outputs);
            builder.step(
                step,
                Step::Gemm(GemmStep { pick: Some(by_pair(picks, 1)), ..builder.product(a, weights, true, c) }),
            );
            c
        };
        let gate = product(self, "experts_gate", inputs, Matrix::Gate, layout.gate_up[0], ffn.intermediate);
        let up = product(self, "experts_up", inputs, Matrix::Up, layout.gate_up[1], ffn.intermediate);
        let widened = self.pointwise("activation", Function::Gate(ffn.activation), gate, Some(up));
        let down = product(self, "experts_down", widened, Matrix::Down, layout.down, hidden);
        let outputs = View { shape: [1, active, tokens, hidden], strides: [0, hidden, active * hidden], ..down };
        let y = self.activation("blend", x, hidden);
        self.step("blend", Step::Blend(BlendStep { logits, picks, outputs, residual: None, y, over_all: softmax_all }));
        y
    }
}
