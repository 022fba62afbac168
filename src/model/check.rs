//! Refuses a model whose figures are missing or out of range, whichever reader gave them.

use std::ops::RangeInclusive;

use super::{Attention, DeltaNet, Experts, KvSource, Layer, MAX_HEAD_DIM, MAX_HIDDEN, Model};
use crate::fields::SpecError;

const MAX_EXPERTS: u64 = 1024;
const MAX_ACTIVE_EXPERTS: u64 = 32;
pub(super) const CAPS: RangeInclusive<f32> = 1.0..=100.0;
const THETAS: RangeInclusive<f32> = 2.0..=1e12;

/// Past these, values would leave the range of f16.
const MULTIPLIERS: RangeInclusive<f32> = 0.01..=100.0;

/// Kernels keep a column of a DeltaNet's state in registers.
const MAX_DELTA_DIM: u64 = 256;
const MAX_DELTA_HEADS: u64 = 1024;
const TAPS: RangeInclusive<u64> = 2..=8;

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
    pub fn check(&self) -> Result<(), SpecError> {
        check_range("norm_eps", self.norm_eps, 1e-12..=1.0)?;
        check_range("logit_cap", self.logit_cap, CAPS)?;
        check_range("embedding_scale", self.multipliers.embedding, MULTIPLIERS)?;
        check_range("residual_scale", self.multipliers.residual, MULTIPLIERS)?;
        check_range("logit_divisor", self.multipliers.logits, MULTIPLIERS)?;
        if !self.has_head && !self.layout.is_encoder {
            return Err(SpecError::new("head", "only an encoder can do without its `head`"));
        }
        self.check_ffn()?;
        self.layers.iter().filter_map(Layer::delta_net).try_for_each(|net| net.check(self.layout.is_encoder))?;
        self.attentions().try_for_each(|attention| attention.check(self.hidden))?;
        self.check_kv_sources()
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

    fn check_kv_sources(&self) -> Result<(), SpecError> {
        let mut latest = [None; 2];
        for attention in self.attentions() {
            let (of_kind, sizes) =
                (&mut latest[usize::from(attention.is_local)], [attention.kv_heads, attention.head_dim]);
            let why = match attention.kv_source {
                KvSource::KeysAsValues | KvSource::EarlierLayer
                    if self.layout.qkv.len() == 1 || self.layout.is_encoder =>
                {
                    "this family's layers all have keys and values of their own; leave `keys_as_values` and `shared_cache` out"
                }
                KvSource::EarlierLayer if *of_kind != Some(sizes) => {
                    "a layer with a `shared_cache` needs an earlier one of its kind that has a cache, and heads of its size"
                }
                _ => {
                    *of_kind = Some(sizes);
                    continue;
                }
            };
            return Err(SpecError::new("except", why));
        }
        Ok(())
    }
}

impl DeltaNet {
    fn check(&self, is_in_encoder: bool) -> Result<(), SpecError> {
        if is_in_encoder {
            return Err(SpecError::new("delta_heads", "a DeltaNet only looks back, so an encoder cannot have one"));
        }
        check_range("delta_heads", self.heads, 1..=MAX_DELTA_HEADS)?;
        check_range("delta_key_dim", self.key_dim, 1..=MAX_DELTA_DIM)?;
        check_range("delta_value_dim", self.value_dim, 1..=MAX_DELTA_DIM)?;
        check_range("delta_taps", self.taps, TAPS)?;
        if !self.heads.is_multiple_of(self.key_heads) {
            let why = format!(
                "`delta_key_heads` must divide the {} `delta_heads`, and {} does not",
                self.heads, self.key_heads
            );
            return Err(SpecError::new("delta_key_heads", why));
        }
        Ok(())
    }
}

impl Attention {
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
        check_range("query_scalar", self.query_scalar, 1.0..=1e6)?;
        check_range("soft_cap", self.soft_cap, CAPS)?;
        check_range("rope_theta", self.rope.as_ref().map(|rope| rope.theta), THETAS)?;
        self.rope.iter().try_for_each(|rope| rope.check(head_dim))
    }
}
