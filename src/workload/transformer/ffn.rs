//! The steps of a layer's feed-forward network.

use super::builder::{Builder, UNIT_FILL};
use crate::{
    model::{Activation, Experts, Ffn, Matrix},
    workload::{BlendStep, Form, Function, Step, View},
};

const OWN: [(&str, Matrix); 3] = [("gate", Matrix::Gate), ("up", Matrix::Up), ("down", Matrix::Down)];
const SHARED: [(&str, Matrix); 3] =
    [("shared_gate", Matrix::SharedGate), ("shared_up", Matrix::SharedUp), ("shared_down", Matrix::SharedDown)];

impl Builder<'_> {
    /// `x` is what the layer's norm has made of `residual`.
    pub fn ffn(&mut self, x: View, residual: View, ffn: &Ffn) -> View {
        match ffn.experts {
            Some(experts) if self.model.layout.has_two_branches => self.two_branches(x, residual, ffn, experts),
            Some(experts) => self.with_experts(x, ffn, experts),
            None if ffn.gated => self.gated("activation", OWN, x, ffn.activation),
            None => {
                let up = self.through("up", x, Matrix::Up);
                let active = self.pointwise("activation", Function::Activate(ffn.activation), up, None);
                self.through("down", active, Matrix::Down)
            }
        }
    }

    /// `name` is that of the step between the products.
    fn gated(&mut self, name: &str, [gate, up, down]: [(&str, Matrix); 3], x: View, activation: Activation) -> View {
        let (gate, up) = (self.through(gate.0, x, gate.1), self.through(up.0, x, up.1));
        let active = self.pointwise(name, Function::Gate(activation), gate, Some(up));
        self.through(down.0, active, down.1)
    }

    fn with_experts(&mut self, x: View, ffn: &Ffn, experts: Experts) -> View {
        let shared_output = experts.shared.map(|_| self.gated("shared_activation", SHARED, x, ffn.activation));
        let logits = self.router(x, experts);
        let name = self.in_layer(&format!("{}shared_expert_gate", self.model.layout.ffn));
        let shared_gate = experts.shared.map(|_| self.dense("share", x, &name, 1));
        let blend = BlendStep { shared_output, shared_gate, ..self.through_experts(x, logits, ffn, experts) };
        self.blend(blend)
    }

    /// Gemma 4's: the shared expert takes `x`, while the router and the others have norms of their own.
    fn two_branches(&mut self, x: View, residual: View, ffn: &Ffn, experts: Experts) -> View {
        let shared = experts.shared.map(|_| {
            let output = self.gated("shared_activation", SHARED, x, ffn.activation);
            self.norm("shared_output_norm", &self.in_layer("post_feedforward_layernorm_1"), output)
        });
        let weight = self.parameter(&self.in_layer("router.scale"), &[x.cols()], UNIT_FILL, Form::AsTheyAre);
        let normed = self.activation("router_norm", x, x.cols());
        self.rms_norm("router_norm", weight, residual, normed);
        let logits = self.router(normed, experts);
        let logits = self.scale("router_scale", logits, (x.cols() as f32).sqrt().recip());

        let input = self.norm("experts_norm", &self.in_layer("pre_feedforward_layernorm_2"), residual);
        let scales =
            self.parameter(&self.in_layer("router.per_expert_scale"), &[experts.count], UNIT_FILL, Form::AsTheyAre);
        let blend = BlendStep { scales: Some(scales), ..self.through_experts(input, logits, ffn, experts) };
        let blended = self.blend(blend);
        let routed = self.norm("experts_output_norm", &self.in_layer("post_feedforward_layernorm_2"), blended);
        shared.map_or(routed, |shared| self.pointwise("branches", Function::Add, routed, Some(shared)))
    }

    fn blend(&mut self, step: BlendStep) -> View {
        let y = step.y;
        self.step("blend", Step::Blend(step));
        y
    }
}
