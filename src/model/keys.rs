//! Reads the keys in which presets, flags, suites and ids give a model's figures. `docs/models.md` explains them.

use super::{
    Activation, Attention, DeltaNet, ExpertStorage, Experts, Ffn, Layer, MAX_HEAD_DIM, MAX_HIDDEN, MAX_LAYERS, Mixer,
    Model, Multipliers, Rope,
    check::CAPS,
    family,
    matrices::parse_layers,
    rope::{self, DEFAULT_THETA, Scaling},
};
use crate::fields::{Fields, SpecError};

#[rustfmt::skip]
pub const KEYS: &[&str] = &[
    "layers", "weights", "group_size", "mix",
    "hidden", "intermediate", "heads", "kv_heads", "head_dim", "activation", "family", "norm_eps",
    "qkv_bias", "out_bias", "mlp_bias", "qk_norm", "query_scalar", "soft_cap", "sliding_window", "full_layers",
    "rope_theta", "local_rope_theta", "rope_scaling", "rotary_dim", "experts", "active_experts", "softmax_all",
    "depth", "vocabulary", "tied", "positions", "segments", "logit_cap", "head", "shared_intermediate", "except",
    "embedding_scale", "residual_scale", "logit_divisor", "layer_inputs",
    "delta_heads", "delta_key_heads", "delta_key_dim", "delta_value_dim", "delta_taps", "attention_layers",
];

/// Each name of `activation`, with its function and whether it has a gate.
pub(super) const ACTIVATIONS: [(&str, Activation, bool); 5] = [
    ("silu", Activation::Silu, true),
    ("gelu", Activation::GeluTanh, false),
    ("geglu", Activation::GeluTanh, true),
    ("gelu_erf", Activation::GeluErf, false),
    ("geglu_erf", Activation::GeluErf, true),
];

/// The soft cap that `key` gives, if any.
pub fn parse_cap(fields: &Fields, key: &str) -> Result<Option<f32>, SpecError> {
    match fields.real(key)? {
        Some(cap) if !CAPS.contains(&cap) => {
            Err(SpecError::new(key, format!("`{key}` must be from 1 to 100, not {cap}; leave it out for no cap")))
        }
        cap => Ok(cap),
    }
}

/// The numbers of the layers that `key` lists, if it is given.
fn listed(fields: &Fields, key: &str) -> Result<Option<Vec<usize>>, SpecError> {
    let parse = |text: String| {
        parse_layers(&text).ok_or_else(|| SpecError::new(key, format!("`{key}` must read like 5+11+17")))
    };
    fields.text(key).map(parse).transpose()
}

impl Model {
    /// The model that `fields` give by themselves.
    pub fn from_keys(fields: &Fields) -> Result<Self, SpecError> {
        let ffn = Ffn { intermediate: 0, activation: Activation::Silu, gated: true, bias: false, experts: None };
        let attention = Attention { rope: Some(Rope::plain(DEFAULT_THETA)), ..Attention::default() };
        let layer = Layer::new(Mixer::Attention(attention), ffn);
        Self::new(family::DEFAULT_LAYOUT, fields.required_size("hidden")?, vec![layer]).with_keys(fields)
    }

    /// The model with the figures that `fields` give in place of its own. A figure that followed from others still does.
    pub fn with_keys(mut self, fields: &Fields) -> Result<Self, SpecError> {
        let (former_hidden, depth) = (self.hidden, fields.size_up_to("depth", MAX_LAYERS)?);
        self.depth = depth.or(self.depth);
        // A mix depends on the model's depth, so the layers that are not asked for are dropped last.
        let count = fields.size_up_to("layers", MAX_LAYERS)?.or(depth).map_or(self.layers.len(), |it| it as usize);
        let all = count.max(depth.map_or(self.layers.len(), |it| it as usize));
        self.layers = self.layers.iter().cycle().take(all).cloned().collect();
        let had_rope = self.layout.places.is_none();
        self.layout = family::layout(fields)?.unwrap_or(self.layout);
        self.hidden = fields.size_up_to("hidden", MAX_HIDDEN)?.unwrap_or(self.hidden);
        self.norm_eps = fields.real("norm_eps")?.unwrap_or(self.norm_eps);
        self.vocabulary = fields.size("vocabulary")?.or(self.vocabulary);
        self.tied = fields.flag_or("tied", self.tied)?;
        self.positions = fields.size("positions")?.or(self.positions).filter(|_| self.layout.places.is_some());
        self.segments = fields.size("segments")?.unwrap_or(self.segments);
        self.logit_cap = parse_cap(fields, "logit_cap")?.or(self.logit_cap);
        self.has_head = fields.flag_or("head", self.has_head)?;
        self.layer_inputs = fields.size_up_to("layer_inputs", MAX_HIDDEN / MAX_LAYERS)?.or(self.layer_inputs);
        self.multipliers = Multipliers {
            embedding: fields.real("embedding_scale")?.unwrap_or(self.multipliers.embedding),
            residual: fields.real("residual_scale")?.unwrap_or(self.multipliers.residual),
            logits: fields.real("logit_divisor")?.unwrap_or(self.multipliers.logits),
        };
        self.layers.iter_mut().try_for_each(|layer| layer.ffn.read(fields, self.hidden))?;
        self.read_mixers(fields)?;
        self.read_attentions(fields, former_hidden, had_rope)?;
        self.read_exceptions(fields)?;
        self.read_formats(fields)?;
        self.layers.truncate(count);
        Ok(self)
    }

    /// Follows the keys of a DeltaNet. With `delta_heads`, a model that had none has one in all but `attention_layers`.
    fn read_mixers(&mut self, fields: &Fields) -> Result<(), SpecError> {
        let own = self.layers.iter().find_map(Layer::delta_net);
        let Some(usual) = own.or(fields.has("delta_heads").then_some(DeltaNet::USUAL)) else {
            let stray =
                KEYS.iter().find(|key| (key.starts_with("delta_") || **key == "attention_layers") && fields.has(key));
            return stray.map_or(Ok(()), |key| Err(SpecError::new(key, format!("`{key}` needs `delta_heads` too"))));
        };
        let net = DeltaNet {
            heads: fields.size("delta_heads")?.unwrap_or(usual.heads),
            key_heads: fields.size("delta_key_heads")?.unwrap_or(usual.key_heads),
            key_dim: fields.size("delta_key_dim")?.unwrap_or(usual.key_dim),
            value_dim: fields.size("delta_value_dim")?.unwrap_or(usual.value_dim),
            taps: fields.size("delta_taps")?.unwrap_or(usual.taps),
            takes_keys_in_turn: false,
        };
        let with_attention = listed(fields, "attention_layers")?.or(own.is_none().then(Vec::new));
        let attention = self.attentions().next().cloned().unwrap_or_default();
        for (number, layer) in self.layers.iter_mut().enumerate() {
            match (layer.attention().is_some(), with_attention.as_ref().map(|list| list.contains(&number))) {
                (true, None | Some(true)) => {}
                (false, Some(true)) => layer.mixer = Mixer::Attention(attention.clone()),
                _ => layer.mixer = Mixer::DeltaNet(net),
            }
        }
        Ok(())
    }

    /// The model's width was `former_hidden` before `fields` were read. If it `had_rope`, a layer without it stays so.
    fn read_attentions(&mut self, fields: &Fields, former_hidden: u64, had_rope: bool) -> Result<(), SpecError> {
        let (layout, full_layers) = (self.layout, listed(fields, "full_layers")?);
        let had_local = self.attentions().any(|attention| attention.is_local);
        let has_local = fields.has("sliding_window") || fields.has("local_rope_theta");
        // A layer that changes its kind takes its window and its RoPE from one that was of that kind.
        let of_kind = [false, true]
            .map(|local| self.attentions().find(|it| it.is_local == local).map(|it| (it.window, it.rope.clone())));
        let has_own_local_rope = self.local_theta().is_some();
        for (number, layer) in self.layers.iter_mut().enumerate() {
            let Some(attention) = layer.attention_mut() else { continue };
            let is_local = match &full_layers {
                Some(full) => !full.contains(&number) && (had_local || has_local),
                None => attention.is_local || (has_local && !had_local),
            };
            if let Some(alike) = of_kind[usize::from(is_local)].clone().filter(|_| is_local != attention.is_local) {
                (attention.window, attention.rope) = alike;
            }
            attention.is_local = is_local;
            attention.read(fields, [former_hidden, self.hidden])?;
            attention.qkv_bias |= layout.has_biases;
            attention.out_bias |= layout.has_biases;
            attention.window = attention.window.filter(|_| is_local && layout.has_windows());
            match (layout.places, fields.real("local_rope_theta")?) {
                (Some(_), _) => attention.rope = None,
                _ if had_rope && attention.rope.is_none() => {}
                (None, Some(theta)) if is_local => attention.rope = Some(Rope::plain(theta)),
                _ if is_local && has_own_local_rope => {}
                _ => attention.read_rope(fields)?,
            }
        }
        Ok(())
    }

    /// Its first FFN under the layout of the first family that has that kind, unless it computes as no other does.
    pub fn without_family(self) -> Self {
        let first = family::FAMILIES.iter().find(|family| family.gated == self.layers[0].ffn.gated);
        let layout = first.filter(|_| !self.has_own_kind_of_ffn()).map_or(self.layout, |family| family.layout);
        Self { layout, ..self }
    }

    pub fn has_own_kind_of_ffn(&self) -> bool {
        let is_own = self.layout.has_two_branches || matches!(self.layout.experts, ExpertStorage::Clamped(_));
        is_own && self.layers[0].ffn.experts.is_some()
    }
}

impl Ffn {
    fn read(&mut self, fields: &Fields, hidden: u64) -> Result<(), SpecError> {
        let name = fields.choice("activation", &ACTIVATIONS.map(|it| it.0))?;
        let chosen = ACTIVATIONS.into_iter().find(|it| Some(it.0) == name);
        // An FFN's width and biases go with its kind.
        if let Some((_, activation, gated)) = chosen.filter(|it| (it.1, it.2) != (self.activation, self.gated)) {
            *self = Self { intermediate: 0, activation, gated, bias: self.bias && self.gated, ..*self };
        }
        // Llama's rule: as many weights as a GELU FFN has, rounded up to a multiple of 256.
        let usual = if self.gated { (8 * hidden / 3).next_multiple_of(256) } else { 4 * hidden };
        self.intermediate =
            fields.size("intermediate")?.or(Some(self.intermediate).filter(|&it| it > 0)).unwrap_or(usual);
        self.bias = fields.flag_or("mlp_bias", self.bias)? || !self.gated;
        let own = self.experts.unwrap_or(Experts::new(1, 2));
        let experts = Experts {
            count: fields.size("experts")?.unwrap_or(own.count),
            active: fields.size("active_experts")?.unwrap_or(own.active),
            softmax_all: fields.flag_or("softmax_all", own.softmax_all)?,
            shared: fields.size("shared_intermediate")?.or(own.shared),
        };
        self.experts = (experts.count > 1).then_some(experts);
        Ok(())
    }
}

impl Attention {
    /// The model's width was `former_hidden` before `fields` were read.
    fn read(&mut self, fields: &Fields, [former_hidden, hidden]: [u64; 2]) -> Result<(), SpecError> {
        let heads = fields.size("heads")?.unwrap_or(self.heads);
        let kv_heads = if self.kv_heads == self.heads { heads } else { self.kv_heads };
        let head_dim = match self.widths()[0] {
            width if width != 0 && width != former_hidden => self.head_dim,
            _ => hidden.checked_div(heads).filter(|&size| size * heads == hidden && size <= MAX_HEAD_DIM).unwrap_or(0),
        };
        *self = Self {
            heads,
            kv_heads: fields.size("kv_heads")?.unwrap_or(kv_heads),
            head_dim: fields.size("head_dim")?.unwrap_or(head_dim),
            qkv_bias: fields.flag_or("qkv_bias", self.qkv_bias)?,
            out_bias: fields.flag_or("out_bias", self.out_bias)?,
            qk_norm: fields.flag_or("qk_norm", self.qk_norm)?,
            window: fields.size("sliding_window")?.or(self.window),
            query_scalar: fields.real("query_scalar")?.or(self.query_scalar),
            soft_cap: parse_cap(fields, "soft_cap")?.or(self.soft_cap),
            ..self.clone()
        };
        Ok(())
    }

    fn read_rope(&mut self, fields: &Fields) -> Result<(), SpecError> {
        let own = self.rope.take().unwrap_or(Rope::plain(DEFAULT_THETA));
        let columns = fields.size("rotary_dim")?.or(own.columns).filter(|&columns| columns != self.head_dim);
        let scaling = fields
            .text("rope_scaling")
            .map(|text| Scaling::parse(&text).ok_or_else(|| rope::malformed(&text, columns.unwrap_or(self.head_dim))));
        let theta = fields.real("rope_theta")?.unwrap_or(own.theta);
        self.rope = Some(Rope { theta, columns, scaling: scaling.transpose()?.or(own.scaling) });
        Ok(())
    }
}
