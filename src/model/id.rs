//! A model's figures as the keys of an id, from which `keys` reads the same model again.

use super::{
    DEFAULT_EPS, Experts, Layer, Matrix, Model, Rope, family::DEFAULT_LAYOUT, keys::ACTIVATIONS, matrices::layers_text,
    rope::DEFAULT_THETA,
};
use crate::{fields::Field, units::decimal};

impl Model {
    fn activation_name(&self) -> &'static str {
        let ffn = &self.layers[0].ffn;
        ACTIVATIONS.into_iter().find(|it| (it.1, it.2) == (ffn.activation, ffn.gated)).unwrap_or(ACTIVATIONS[0]).0
    }

    /// The RoPE of the layers that see every key, or else that of the others.
    fn rope(&self) -> Option<&Rope> {
        let full = self.layers.iter().find(|layer| !layer.attention.is_local);
        full.unwrap_or(&self.layers[0]).attention.rope.as_ref()
    }

    /// RoPE's base in the sliding layers, if they have a RoPE of their own.
    pub(super) fn local_theta(&self) -> Option<f32> {
        let local = self.layers.iter().find(|layer| layer.attention.is_local)?.attention.rope.as_ref()?;
        (Some(local) != self.rope()).then_some(local.theta)
    }

    pub fn ffn_fields(&self) -> Vec<Field> {
        let ffn = &self.layers[0].ffn;
        let usual = [
            Field::always("hidden", self.hidden),
            Field::always("intermediate", ffn.intermediate),
            Field::unless("activation", self.activation_name(), ACTIVATIONS[0].0),
            Field::unless("mlp_bias", ffn.bias, !ffn.gated),
        ];
        let experts = ffn.experts.into_iter().flat_map(|Experts { count, active, softmax_all }| {
            [
                Field::always("experts", count),
                Field::always("active_experts", active),
                Field::unless("softmax_all", softmax_all, false),
            ]
        });
        usual.into_iter().chain(experts).collect()
    }

    pub fn layer_fields(&self) -> Vec<Field> {
        let (attention, rope) = (&self.layers[0].attention, self.rope());
        let own = [
            Field::always("heads", attention.heads),
            Field::unless("kv_heads", attention.kv_heads, attention.heads),
            Field { in_id: attention.widths()[0] != self.hidden, ..Field::always("head_dim", attention.head_dim) },
            Field::unless("family", self.layout.name, DEFAULT_LAYOUT.name),
            Field::unless("qkv_bias", attention.qkv_bias, self.layout.has_biases),
            Field::unless("out_bias", attention.out_bias, self.layout.has_biases),
            Field::unless("qk_norm", attention.qk_norm, false),
            Field::unless("rope_theta", decimal(rope.map_or(DEFAULT_THETA, |it| it.theta)), decimal(DEFAULT_THETA)),
            Field::unless("norm_eps", decimal(self.norm_eps), decimal(DEFAULT_EPS)),
        ];
        let (window, local_theta) = (self.layers.iter().find_map(|layer| layer.attention.window), self.local_theta());
        let full: Vec<_> = (0..self.layers.len()).filter(|&number| !self.layers[number].attention.is_local).collect();
        let has_kinds = !full.is_empty() && (window.is_some() || local_theta.is_some());
        let query_scalar = attention.query_scalar.filter(|&scalar| scalar != attention.head_dim as f32);
        let rare = [
            rope.and_then(|it| it.scaling.as_ref()).map(|scaling| Field::always("rope_scaling", scaling.to_string())),
            rope.and_then(|it| it.columns).map(|columns| Field::always("rotary_dim", columns)),
            local_theta.map(|theta| Field::always("local_rope_theta", decimal(theta))),
            window.map(|window| Field::always("sliding_window", window)),
            has_kinds.then(|| Field::always("full_layers", layers_text(&full))),
            query_scalar.map(|scalar| Field::always("query_scalar", decimal(scalar))),
            attention.soft_cap.map(|cap| Field::always("soft_cap", decimal(cap))),
        ];
        self.ffn_fields().into_iter().chain(own).chain(rare.into_iter().flatten()).collect()
    }

    /// All but the number of layers.
    pub fn fields(&self) -> Vec<Field> {
        let outer = [
            self.vocabulary.map(|rows| Field::always("vocabulary", rows)),
            Some(Field::unless("tied", self.tied, false)),
            self.positions.map(|rows| Field::always("positions", rows)),
            self.layout.segments.map(|_| Field::unless("segments", self.segments, 2)),
            self.logit_cap.map(|cap| Field::always("logit_cap", decimal(cap))),
        ];
        let outer = outer.into_iter().flatten().chain(self.format_fields(Matrix::ALL));
        self.layer_fields().into_iter().chain(outer).collect()
    }

    fn sizes(&self) -> String {
        let Layer { ffn, .. } = &self.layers[0];
        let experts = ffn.experts.map(|it| format!("{}/{}×", it.active, it.count)).unwrap_or_default();
        format!("{}→{experts}{}", self.hidden, ffn.intermediate)
    }

    pub fn ffn_label(&self) -> String {
        format!("{} {}", self.activation_name(), self.sizes())
    }

    /// Its main figures, for a model that has no name.
    pub fn layer_label(&self) -> String {
        format!("{} {}h", self.sizes(), self.layers[0].attention.heads)
    }
}

/// The page keeps a model in its address.
#[cfg(any(wgbench_page, test))]
impl Model {
    /// All that there is to say of it, as JSON.
    pub fn to_link(&self) -> String {
        let figures = self.fields().into_iter().filter(|field| field.in_id).map(|it| (it.key, Some(it.value)));
        let caveats = self.caveats().into_iter().reduce(|all, next| format!("{all}; {next}"));
        let more = [
            ("depth", Some(self.layers.len().into())),
            ("dtype", self.dtype.map(|dtype| dtype.to_string().into())),
            ("not_modelled", caveats.map(Into::into)),
            ("unknown_weights", self.unknown_weights.clone().map(Into::into)),
        ];
        let keys = figures.chain(more).filter_map(|(key, value)| Some((key.to_owned(), value?)));
        serde_json::Value::Object(keys.collect()).to_string()
    }

    pub fn from_link(json: &str) -> Option<Self> {
        let keys = serde_json::from_str(json).ok()?;
        let fields = crate::fields::Fields(&keys);
        let (dtype, not_modelled) = (fields.named("dtype").ok()?, Vec::from_iter(fields.text("not_modelled")));
        Some(Self {
            dtype,
            not_modelled,
            unknown_weights: fields.text("unknown_weights"),
            ..Self::from_keys(&fields).ok()?
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::model::{Model, preset_names};

    #[test]
    fn every_preset_comes_back_whole_from_its_keys() {
        for model in preset_names().map(|name| Model::preset(name).unwrap()) {
            assert_eq!(Model::from_link(&model.to_link()), Some(model));
        }
    }
}
