//! A layer's feed-forward network: its weights, under Hugging Face's names and layouts, and its steps.

use super::{
    builder::{Builder, UNIT_RANGE, by_head},
    family::Family,
    formats::Matrix,
    linear::{Linear, Stored},
    model::{Experts, Mlp},
};
use crate::{
    format::Dtype,
    workload::{Activation, BlendStep, Epilogue, Function, GemmStep, RopeStep, Step, TopStep, View},
};

pub(super) struct FfnWeights {
    /// The gate, where it is a product of its own.
    gate: Option<Linear>,
    up: Linear,
    down: Linear,
    /// For a mixture of experts. `up` and `down` then have a head for each.
    router: Option<(Linear, Experts)>,
}

impl FfnWeights {
    /// `layer` is what the names of the layer's weights start with.
    pub fn new(builder: &mut Builder, mlp: &Mlp, layer: &str) -> Self {
        let (&Mlp { hidden, intermediate, bias, .. }, names) = (mlp, mlp.family.names());
        let prefix = format!("{layer}.{}", names.ffn);
        if let Some(experts) = mlp.experts {
            return Self::of_experts(builder, mlp, experts, &prefix);
        }
        let stored = |name: &str, kind, outputs| Stored { name: format!("{prefix}{name}"), kind, outputs };
        // An FFN without a gate is GPT-2's, whose matrices are not transposed, unless it is BERT's.
        let transposed = mlp.gated || mlp.family == Family::Bert;
        let (gate, up) = if mlp.gated {
            let [gate, up] = [(0, Matrix::Gate), (names.gate_up.len() - 1, Matrix::Up)]
                .map(|(index, kind)| stored(names.gate_up[index], kind, intermediate));
            // Only SiLU has a step of its own, for which a gate of another format is worth the launches.
            let differ = builder.format(Matrix::Gate) != builder.format(Matrix::Up) && gate.name != up.name;
            if builder.fused && !(differ && mlp.activation == Activation::Silu) {
                (None, builder.gated(&[gate, up], hidden, bias).then(mlp.activation))
            } else {
                (
                    Some(builder.linear_weights(&gate, hidden, true, bias)),
                    builder.linear_weights(&up, hidden, true, bias),
                )
            }
        } else {
            let up = builder.linear_weights(&stored(names.up, Matrix::Up, intermediate), hidden, transposed, bias);
            (None, up.then(mlp.activation))
        };
        let down = stored(if transposed { names.down } else { "c_proj" }, Matrix::Down, hidden);
        Self { gate, up, down: builder.linear_weights(&down, intermediate, transposed, bias), router: None }
    }

    fn of_experts(builder: &mut Builder, mlp: &Mlp, experts: Experts, prefix: &str) -> Self {
        let (&Mlp { hidden, intermediate, .. }, names) = (mlp, mlp.family.names());
        let formats = [builder.dtype.into(), builder.format(Matrix::Up), builder.format(Matrix::Down)];
        let mut matrices = |name: &str, format, shape: &[u64], gated| {
            let range = UNIT_RANGE / (shape[shape.len() - 1] as f32).sqrt();
            let weights = builder.matrix(&format!("{prefix}{name}"), format, shape, range);
            Linear { weights, epilogue: Epilogue { gated, ..Epilogue::default() }, transposed: true }
        };
        let router = matrices("gate", formats[0], &[experts.count, hidden], false);
        let up = matrices("experts.gate_up", formats[1], &[1, experts.count, 2 * intermediate, hidden], true);
        let down = matrices("experts.down", formats[2], &[1, experts.count, hidden, intermediate], false);
        for expert in 0..experts.count {
            let named = |name: &str| format!("{prefix}experts.{expert}.{name}");
            let own = |linear: Linear| linear.weights.narrow(View::HEAD, &(expert..expert + 1));
            builder.dump_gated([&named(names.gate_up[0]), &named(names.gate_up[names.gate_up.len() - 1])], own(up));
            builder.dump_weights(&named(names.down), own(down));
        }
        Self { gate: None, up: up.then(mlp.activation), down, router: Some((router, experts)) }
    }

    pub fn apply(&self, builder: &mut Builder, x: View, residual: Option<View>) -> View {
        if let Some((router, experts)) = self.router {
            return self.through_experts(builder, x, residual, router, experts);
        }
        let gate = self.gate.map(|gate| builder.linear("gate", x, gate, None));
        let up = builder.linear(if self.up.epilogue.gated { "gate_up" } else { "up" }, x, self.up, None);
        let active = match gate {
            Some(gate) => builder.pointwise("silu", Function::GatedSilu, gate, Some(up)),
            None if builder.fused => up,
            None => builder.pointwise("gelu", Function::Gelu, up, None),
        };
        builder.linear("down", active, self.down, residual)
    }

    /// Each pair of a token and one of its experts is a product of one row.
    fn through_experts(
        &self,
        builder: &mut Builder,
        x: View,
        residual: Option<View>,
        router: Linear,
        experts: Experts,
    ) -> View {
        let (active, hidden) = (experts.active, x.cols());
        let logits = builder.linear("router", x, router, None);
        let picks = builder.activation_in(Dtype::F32, "picks", x, active);
        builder.step("picks", Step::Top(TopStep { x: logits, y: picks }));

        let pairs = picks.elements();
        let by_pair = |view: View, cols: u64| View { shape: [pairs, 1, 1, cols], strides: [cols, 0, cols], ..view };
        let inputs = if pairs == active {
            x.repeated(pairs)
        } else {
            let copies = builder.activation("copies", x, active * hidden);
            let each = View { shape: by_head(copies, hidden).shape, strides: [x.strides[0], 0, x.strides[2]], ..x };
            builder.step("copies", Step::Rope(RopeStep::copy(each, by_head(copies, hidden))));
            by_pair(copies, hidden)
        };
        let mut product = |name: &str, a: View, linear: Linear| {
            let c = builder.activation(name, x, active * linear.outputs());
            let step = builder.product(a, linear, None, by_pair(c, linear.outputs()));
            builder.step(name, Step::Gemm(GemmStep { pick: Some(by_pair(picks, 1)), ..step }));
            c
        };
        let widened = product("experts_gate_up", inputs, self.up);
        let outputs = by_head(product("experts_down", by_pair(widened, self.up.outputs()), self.down), hidden);
        let y = builder.activation("blend", x, hidden);
        builder.step(
            "blend",
            Step::Blend(BlendStep { logits, picks, outputs, residual, y, over_all: experts.softmax_all }),
        );
        y
    }
}
