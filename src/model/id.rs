//! A model's figures as the keys of an id, from which `keys` reads the same model again.

use super::{
    Attention, DEFAULT_EPS, DeltaNet, Experts, Ffn, Layer, Matrix, Mixer, Model, Rope, family::DEFAULT_LAYOUT,
    keys::ACTIVATIONS, matrices::layers_text, rope::DEFAULT_THETA,
};
use crate::{fields::Field, units::decimal};

fn multiplier(key: &'static str, value: f32) -> Option<Field> {
    (value != 1.0).then(|| Field::always(key, decimal(value)))
}

impl Model {
    /// The FFN that the keys describe: the first that has experts, or else the first.
    fn usual_ffn(&self) -> &Ffn {
        &self.layers.iter().find(|layer| layer.ffn.experts.is_some()).unwrap_or(&self.layers[0]).ffn
    }

    fn activation_name(&self) -> &'static str {
        let ffn = self.usual_ffn();
        ACTIVATIONS.into_iter().find(|it| (it.1, it.2) == (ffn.activation, ffn.gated)).unwrap_or(ACTIVATIONS[0]).0
    }

    /// The RoPE of the layers that see every key, or else that of the others.
    fn rope(&self) -> Option<&Rope> {
        self.attentions().filter(|it| !it.is_local).chain(self.attentions()).find_map(|it| it.rope.as_ref())
    }

    /// RoPE's base in the sliding layers, if they have a RoPE of their own.
    pub(super) fn local_theta(&self) -> Option<f32> {
        let local = self.attentions().filter(|it| it.is_local).find_map(|it| it.rope.as_ref())?;
        (Some(local) != self.rope()).then_some(local.theta)
    }

    pub fn family_field(&self) -> Field {
        Field::unless("family", self.layout.name, DEFAULT_LAYOUT.name)
    }

    pub fn ffn_fields(&self) -> Vec<Field> {
        let ffn = self.usual_ffn();
        let usual = [
            Field::always("hidden", self.hidden),
            Field::always("intermediate", ffn.intermediate),
            Field::unless("activation", self.activation_name(), ACTIVATIONS[0].0),
            Field::unless("mlp_bias", ffn.bias, !ffn.gated),
        ];
        let experts = ffn.experts.into_iter().flat_map(|Experts { count, active, softmax_all, shared }| {
            let always = [
                Field::always("experts", count),
                Field::always("active_experts", active),
                Field::unless("softmax_all", softmax_all, false),
            ];
            always.into_iter().chain(shared.map(|width| Field::always("shared_intermediate", width)))
        });
        usual.into_iter().chain(experts).collect()
    }

    pub fn norm_field(&self) -> Field {
        Field::unless("norm_eps", decimal(self.norm_eps), decimal(DEFAULT_EPS))
    }

    /// The numbers of the layers whose attention is `wanted`.
    fn layers_where(&self, wanted: impl Fn(&Attention) -> bool) -> Vec<usize> {
        (0..self.layers.len()).filter(|&number| self.layers[number].attention().is_some_and(&wanted)).collect()
    }

    /// `attention` is the first. The family and the norm stand among its keys.
    fn attention_fields(&self, attention: &Attention) -> Vec<Field> {
        let rope = self.rope();
        let own = [
            Field::always("heads", attention.heads),
            Field::unless("kv_heads", attention.kv_heads, attention.heads),
            Field { in_id: attention.widths()[0] != self.hidden, ..Field::always("head_dim", attention.head_dim) },
            self.family_field(),
            Field::unless("qkv_bias", attention.qkv_bias, self.layout.has_biases),
            Field::unless("out_bias", attention.out_bias, self.layout.has_biases),
            Field::unless("qk_norm", attention.qk_norm, false),
            Field::unless("rope_theta", decimal(rope.map_or(DEFAULT_THETA, |it| it.theta)), decimal(DEFAULT_THETA)),
            self.norm_field(),
        ];
        let (window, local_theta) = (self.attentions().find_map(|it| it.window), self.local_theta());
        let full = self.layers_where(|it| !it.is_local);
        let has_kinds = !full.is_empty() && (window.is_some() || local_theta.is_some());
        let query_scalar =
            attention.query_scalar.filter(|&it| self.attentions().any(|each| it != each.head_dim as f32));
        let rare = [
            rope.and_then(|it| it.scaling.as_ref()).map(|scaling| Field::always("rope_scaling", scaling.to_string())),
            rope.and_then(|it| it.columns).map(|columns| Field::always("rotary_dim", columns)),
            local_theta.map(|theta| Field::always("local_rope_theta", decimal(theta))),
            window.map(|window| Field::always("sliding_window", window)),
            has_kinds.then(|| Field::always("full_layers", layers_text(&full))),
            query_scalar.map(|scalar| Field::always("query_scalar", decimal(scalar))),
            attention.soft_cap.map(|cap| Field::always("soft_cap", decimal(cap))),
        ];
        own.into_iter().chain(rare.into_iter().flatten()).collect()
    }

    fn delta_net_fields(&self, net: DeltaNet) -> Vec<Field> {
        let others = self.layers_where(|_| true);
        vec![
            Field::always("delta_heads", net.heads),
            Field::always("delta_key_heads", net.key_heads),
            Field::unless("delta_key_dim", net.key_dim, DeltaNet::USUAL.key_dim),
            Field::unless("delta_value_dim", net.value_dim, DeltaNet::USUAL.value_dim),
            Field::unless("delta_taps", net.taps, DeltaNet::USUAL.taps),
            Field::unless("attention_layers", layers_text(&others), String::new()),
        ]
    }

    pub fn layer_fields(&self) -> Vec<Field> {
        let attention = self.attentions().next();
        let mut fields = self.ffn_fields();
        fields.extend(
            attention.map_or_else(|| vec![self.family_field(), self.norm_field()], |it| self.attention_fields(it)),
        );
        fields
            .extend(self.layers.iter().find_map(Layer::delta_net).into_iter().flat_map(|it| self.delta_net_fields(it)));
        fields.extend(multiplier("residual_scale", self.multipliers.residual));
        fields.extend(self.layer_inputs.map(|width| Field::always("layer_inputs", width)));
        let mixer = attention.cloned().map_or_else(|| self.layers[0].mixer.clone(), Mixer::Attention);
        fields.extend(self.exceptions_field(&Layer::new(mixer, self.usual_ffn().clone())));
        fields
    }

    /// All but the number of layers.
    pub fn fields(&self) -> Vec<Field> {
        let outer = [
            self.vocabulary.map(|rows| Field::always("vocabulary", rows)),
            (!self.has_head).then(|| Field::always("head", false)),
            Some(Field::unless("tied", self.tied, false)),
            self.positions.map(|rows| Field::always("positions", rows)),
            self.layout.segments.map(|_| Field::unless("segments", self.segments, 2)),
            self.logit_cap.map(|cap| Field::always("logit_cap", decimal(cap))),
            multiplier("embedding_scale", self.multipliers.embedding),
            multiplier("logit_divisor", self.multipliers.logits),
        ];
        let outer = outer.into_iter().flatten().chain(self.format_fields(Matrix::ALL));
        self.layer_fields().into_iter().chain(outer).collect()
    }

    fn sizes(&self) -> String {
        let ffn = self.usual_ffn();
        let experts = ffn.experts.map(|it| format!("{}/{}×", it.active, it.count)).unwrap_or_default();
        format!("{}→{experts}{}", self.hidden, ffn.intermediate)
    }

    pub fn ffn_label(&self) -> String {
        format!("{} {}", self.activation_name(), self.sizes())
    }

    /// Its main figures, for a model that has no name.
    pub fn layer_label(&self) -> String {
        let heads = self.attentions().next().map(|it| format!(" {}h", it.heads));
        self.sizes() + &heads.unwrap_or_else(|| " DeltaNet".to_owned())
    }
}

/// The page keeps a model in its address.
#[cfg(any(wgbench_page, test))]
impl Model {
    /// All that there is to say of it, as JSON.
    pub fn to_link(&self) -> String {
        let figures = self.fields().into_iter().filter(|field| field.in_id).map(|it| (it.key, Some(it.value)));
        let caveats = self.not_modelled.iter().cloned().reduce(|all, next| format!("{all}; {next}"));
        let more = [
            ("depth", Some(self.layers.len().into())),
            ("dtype", self.dtype.map(|dtype| dtype.to_string().into())),
            ("not_modelled", caveats.map(Into::into)),
            ("not_modelled_past", self.not_modelled_past.as_ref().map(|past| serde_json::json!(past))),
            ("stand_ins", self.stand_ins.clone().map(Into::into)),
            ("unknown_weights", self.unknown_weights.clone().map(Into::into)),
        ];
        let keys = figures.chain(more).filter_map(|(key, value)| Some((key.to_owned(), value?)));
        serde_json::Value::Object(keys.collect()).to_string()
    }

    pub fn from_link(json: &str) -> Option<Self> {
        let keys: serde_json::Map<_, _> = serde_json::from_str(json).ok()?;
        let fields = crate::fields::Fields(&keys);
        let (dtype, not_modelled) = (fields.named("dtype").ok()?, Vec::from_iter(fields.text("not_modelled")));
        let past = keys.get("not_modelled_past").cloned().map(serde_json::from_value);
        Some(Self {
            dtype,
            not_modelled,
            not_modelled_past: past.transpose().ok()?,
            stand_ins: fields.text("stand_ins"),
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
