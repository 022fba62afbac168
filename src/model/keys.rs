//! Reads the keys in which presets, flags, suites and ids give a model's figures. `docs/models.md` explains them.

use std::ops::RangeInclusive;

use super::{
    Activation, Attention, Experts, Ffn, Formats, Layer, MAX_HEAD_DIM, MAX_HIDDEN, MAX_LAYERS, Model, Rope, family,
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
    "depth", "vocabulary", "tied", "positions", "segments", "logit_cap",
];

/// Each name of `activation`, with its function and whether it has a gate.
pub(super) const ACTIVATIONS: [(&str, Activation, bool); 4] = [
    ("silu", Activation::Silu, true),
    ("gelu", Activation::GeluTanh, false),
    ("geglu", Activation::GeluTanh, true),
    ("gelu_erf", Activation::GeluErf, false),
];

const MAX_EXPERTS: u64 = 1024;
const MAX_ACTIVE_EXPERTS: u64 = 32;
const CAPS: RangeInclusive<f32> = 1.0..=100.0;
const THETAS: RangeInclusive<f32> = 2.0..=1e12;

/// The soft cap that `key` gives, if any.
pub fn parse_cap(fields: &Fields, key: &str) -> Result<Option<f32>, SpecError> {
    match fields.real(key)? {
        Some(cap) if !CAPS.contains(&cap) => {
            Err(SpecError::new(key, format!("`{key}` must be from 1 to 100, not {cap}; leave it out for no cap")))
        }
        cap => Ok(cap),
    }
}

fn check_range<T: PartialOrd + std::fmt::Debug>(
    key: &str,
    value: impl Into<Option<T>>,
    range: RangeInclusive<T>,
) -> Result<(), SpecError> {
    let Some(value) = value.into().filter(|value| !range.contains(value)) else { return Ok(()) };
    let (low, high) = range.into_inner();
    Err(SpecError::new(key, format!("`{key}` must be from {low:?} to the limit of {high:?}, not {value:?}")))
}

impl Model {
    /// The model that `fields` give by themselves.
    pub fn from_keys(fields: &Fields) -> Result<Self, SpecError> {
        let ffn = Ffn { intermediate: 0, activation: Activation::Silu, gated: true, bias: false, experts: None };
        let layer = Layer { attention: Attention::default(), ffn, formats: Formats::new() };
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
        self.layout = family::layout(fields)?.unwrap_or(self.layout);
        self.hidden = fields.size_up_to("hidden", MAX_HIDDEN)?.unwrap_or(self.hidden);
        self.norm_eps = fields.real("norm_eps")?.unwrap_or(self.norm_eps);
        self.vocabulary = fields.size("vocabulary")?.or(self.vocabulary);
        self.tied = fields.flag_or("tied", self.tied)?;
        self.positions = fields.size("positions")?.or(self.positions).filter(|_| self.layout.places.is_some());
        self.segments = fields.size("segments")?.unwrap_or(self.segments);
        self.logit_cap = parse_cap(fields, "logit_cap")?.or(self.logit_cap);

        let full_layers = fields.text("full_layers").map(|text| parse_layers(&text));
        let full_layers = full_layers
            .map(|list| list.ok_or_else(|| SpecError::new("full_layers", "`full_layers` must read like 5+11+17")))
            .transpose()?;
        let had_local = self.layers.iter().any(|layer| layer.attention.is_local);
        let has_local = fields.has("sliding_window") || fields.has("local_rope_theta");
        // A layer that changes its kind takes its window and its RoPE from one that was of that kind.
        let of_kind = [false, true].map(|local| {
            let alike = self.layers.iter().find(|layer| layer.attention.is_local == local);
            alike.map(|layer| (layer.attention.window, layer.attention.rope.clone()))
        });
        let has_own_local_rope = self.local_theta().is_some();
        for (number, Layer { attention, ffn, .. }) in self.layers.iter_mut().enumerate() {
            let is_local = match &full_layers {
                Some(full) => !full.contains(&number) && (had_local || has_local),
                None => attention.is_local || (has_local && !had_local),
            };
            if let Some(alike) = of_kind[usize::from(is_local)].clone().filter(|_| is_local != attention.is_local) {
                (attention.window, attention.rope) = alike;
            }
            attention.is_local = is_local;
            ffn.read(fields, self.hidden)?;
            attention.read(fields, [former_hidden, self.hidden])?;
            attention.qkv_bias |= self.layout.has_biases;
            attention.out_bias |= self.layout.has_biases;
            attention.window = attention.window.filter(|_| is_local && !self.layout.is_encoder);
            match (self.layout.places, fields.real("local_rope_theta")?) {
                (Some(_), _) => attention.rope = None,
                (None, Some(theta)) if is_local => attention.rope = Some(Rope::plain(theta)),
                _ if is_local && has_own_local_rope => {}
                _ => attention.read_rope(fields)?,
            }
        }
        self.read_formats(fields)?;
        self.layers.truncate(count);
        Ok(self)
    }

    /// The model under the layout of the first family that has its kind of FFN.
    pub fn without_family(self) -> Self {
        let first = family::FAMILIES.iter().find(|family| family.gated == self.layers[0].ffn.gated);
        Self { layout: first.map_or(self.layout, |family| family.layout), ..self }
    }

    /// Refuses figures that are missing or out of range, whichever reader gave them.
    pub fn check(&self) -> Result<(), SpecError> {
        check_range("norm_eps", self.norm_eps, 1e-12..=1.0)?;
        check_range("logit_cap", self.logit_cap, CAPS)?;
        self.check_ffn()?;
        self.layers.iter().try_for_each(|layer| layer.attention.check(self.hidden))
    }

    /// Likewise for what an FFN alone needs.
    pub fn check_ffn(&self) -> Result<(), SpecError> {
        check_range("hidden", self.hidden, 1..=MAX_HIDDEN)?;
        for Layer { ffn, .. } in &self.layers {
            let Some(Experts { count, active, .. }) = ffn.experts else { continue };
            check_range("experts", count, 2..=MAX_EXPERTS)?;
            check_range("active_experts", active, 1..=count.min(MAX_ACTIVE_EXPERTS))?;
            if ffn.bias {
                return Err(SpecError::new("experts", "experts need a gated activation and no `mlp_bias`"));
            }
        }
        Ok(())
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
        let own = self.experts.unwrap_or(Experts { count: 1, active: 2, softmax_all: false });
        let experts = Experts {
            count: fields.size("experts")?.unwrap_or(own.count),
            active: fields.size("active_experts")?.unwrap_or(own.active),
            softmax_all: fields.flag_or("softmax_all", own.softmax_all)?,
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

    fn check(&self, hidden: u64) -> Result<(), SpecError> {
        let Self { heads, kv_heads, head_dim, .. } = *self;
        if heads == 0 {
            return Err(SpecError::missing("heads"));
        }
        SpecError::unless_divides(kv_heads, heads)?;
        if head_dim == 0 {
            let why = format!(
                "`hidden` {hidden} does not divide into {heads} heads of at most {MAX_HEAD_DIM}; change one, or give `head_dim`"
            );
            return Err(SpecError::new("heads", why));
        }
        check_range("head_dim", head_dim, 1..=MAX_HEAD_DIM)?;
        check_range("query_scalar", self.query_scalar, 1.0..=1e4)?;
        check_range("soft_cap", self.soft_cap, CAPS)?;
        check_range("rope_theta", self.rope.as_ref().map(|rope| rope.theta), THETAS)?;
        self.rope.iter().try_for_each(|rope| rope.check(head_dim))
    }
}
