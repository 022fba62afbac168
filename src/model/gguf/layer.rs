//! One layer's figures from the header of a GGUF file. A key has one figure for all layers, or a list.

use serde_json::Value;

use super::Reader;
use crate::model::{Attention, DeltaNet, Experts, Ffn, KvSource, Layer, Mixer, Rope, family::Sliding, rope::Scaling};

/// The keys that llama.cpp may write as a list.
pub(super) const LISTS: [&str; 6] = [
    "attention.head_count",
    "attention.head_count_kv",
    "attention.sliding_window_pattern",
    "attention.recurrent_layers",
    "feed_forward_length",
    "expert_feed_forward_length",
];

impl Reader<'_> {
    pub(super) fn layer(&self, hidden: u64, depth: u64) -> Result<Layer, String> {
        let mixer = match (self.family.delta_net, self.is_local(depth)?) {
            (Some(usual), true) => Mixer::DeltaNet(self.delta_net(usual)?),
            (_, is_local) => Mixer::Attention(self.attention(hidden, depth, is_local)?),
        };
        Ok(Layer::new(mixer, self.ffn()?))
    }

    fn has(&self, tensor: &str) -> bool {
        self.header.tensor(&format!("blk.{}.{tensor}", self.layer)).is_some()
    }

    /// Whether the layer has the window, or the DeltaNet in a family that has one.
    fn is_local(&self, depth: u64) -> Result<bool, String> {
        let [list, period] = match self.family.delta_net {
            Some(_) => ["attention.recurrent_layers", "full_attention_interval"],
            None => ["attention.sliding_window_pattern"; 2],
        };
        if self.header.keys.get(&format!("{}.{list}", self.architecture)).is_some_and(Value::is_array) {
            return Ok(self.get(list).is_some_and(|flag| flag != false));
        }
        Ok(match self.family.sliding {
            Sliding::OnRequestFrom(_) => false,
            usual => usual.with_period(self.size(period)?).includes(self.layer as u64, depth),
        })
    }

    fn delta_net(&self, usual: DeltaNet) -> Result<DeltaNet, String> {
        let heads = self.required("ssm.time_step_rank")?;
        Ok(DeltaNet {
            heads,
            key_heads: self.required("ssm.group_count")?,
            key_dim: self.required("ssm.state_size")?,
            value_dim: self.required("ssm.inner_size")? / heads,
            taps: self.size("ssm.conv_kernel")?.unwrap_or(usual.taps),
            takes_keys_in_turn: false,
        })
    }

    fn attention(&self, hidden: u64, depth: u64, is_local: bool) -> Result<Attention, String> {
        let (family, heads) = (self.family, self.required("attention.head_count")?);
        let own_size = self.size("attention.key_length_swa")?.filter(|_| is_local);
        let head_dim = own_size.or(self.size("attention.key_length")?).unwrap_or(hidden / heads);
        let local_theta = family.local_rope_theta.map(|usual| self.real("rope.freq_base_swa").unwrap_or(usual));
        let rope = match local_theta.filter(|_| is_local) {
            _ if family.layout.places.is_some() => None,
            _ if family.no_rope_every.is_some_and(|period| (self.layer as u64 + 1).is_multiple_of(period)) => None,
            Some(theta) => Some(Rope::plain(theta)),
            None => Some(self.rope(head_dim)?),
        };
        let window = self
            .size("attention.sliding_window")?
            .or(family.window)
            .filter(|_| is_local && family.layout.has_windows());
        let sharing = self.size_up_to("attention.shared_kv_layers", depth - 1)?.unwrap_or(0);
        let query_scalar = match family.layers_with_wide_scalar {
            Some(layers) => (layers == depth).then_some(hidden as f32 / heads as f32),
            None if family.has_multipliers => {
                self.real("attention.scale").map(|scale| f64::from(scale).powi(-2) as f32)
            }
            None => family.query_scalar,
        };
        Ok(Attention {
            heads,
            kv_heads: self.size("attention.head_count_kv")?.unwrap_or(heads),
            head_dim,
            kv_source: match () {
                () if self.layer as u64 >= depth - sharing => KvSource::EarlierLayer,
                () if family.full_head_dim.is_some() && self.has("attn_k.weight") && !self.has("attn_v.weight") => {
                    KvSource::KeysAsValues
                }
                () => KvSource::OwnMatrices,
            },
            qkv_bias: family.layout.has_biases || family.qkv_bias || self.header.tensor("blk.0.attn_q.bias").is_some(),
            out_bias: family.layout.has_biases || self.header.tensor("blk.0.attn_output.bias").is_some(),
            qk_norm: family.qk_norm,
            rope,
            is_local,
            // An encoder's counts the tokens on both sides.
            window: window.map(|size| if family.layout.is_encoder { size / 2 + 1 } else { size }),
            query_scalar,
            soft_cap: family.soft_cap.and(self.real("attn_logit_softcapping").or(family.soft_cap)),
        })
    }

    /// The factors of Llama 3's scaling and of LongRoPE are tensors, and so lie outside the header. They change no time.
    fn rope(&self, head_dim: u64) -> Result<Rope, String> {
        let longest = self.real("context_length").unwrap_or(4096.0);
        let original = self.real("rope.scaling.original_context_length").unwrap_or(longest);
        let factor = self.real("rope.scaling.factor").unwrap_or(longest / original);
        let scaling = match (
            self.get("rope.scaling.type").and_then(Value::as_str),
            self.family.rope_scaling.and_then(Scaling::parse),
        ) {
            _ if self.header.tensor("rope_factors_long.weight").is_some() => None,
            (Some("linear"), _) => Some(Scaling::Linear { factor }),
            (Some("yarn"), Some(own @ Scaling::Yarn { factor: by, original: from, .. }))
                if (by, from) == (factor, original) =>
            {
                Some(own)
            }
            (Some("yarn"), _) => {
                let gain = (1.0 + 0.1 * f64::from(factor).max(1.0).ln()) as f32;
                Some(Scaling::Yarn { gain, factor, original, fast: 32.0, slow: 1.0, truncate: true })
            }
            (_, own) => own.filter(|it| matches!(it, Scaling::Proportional { .. })),
        };
        let columns = self.size("rope.dimension_count")?.filter(|&columns| columns < head_dim);
        Ok(Rope { theta: self.real("rope.freq_base").unwrap_or(self.family.rope_theta), columns, scaling })
    }

    fn ffn(&self) -> Result<Ffn, String> {
        let (family, count, active) = (self.family, self.size("expert_count")?, self.size("expert_used_count")?);
        let is_dense = (family.experts_flag.is_some() && count.is_none())
            || (self.has("ffn_down.weight") && !self.has("ffn_gate_inp.weight"));
        let width = self.size("feed_forward_length")?;
        let of_shared = self.size("expert_shared_feed_forward_length")?.or(width);
        let experts = family.experts.filter(|_| !is_dense).map(|usual| Experts {
            count: count.unwrap_or(usual.count),
            active: active.unwrap_or(usual.active),
            softmax_all: family.softmax_all_in_gguf,
            shared: of_shared.filter(|_| usual.shared.is_some() || family.layout.has_two_branches),
        });
        let of_expert = experts.and(self.size("expert_feed_forward_length")?);
        Ok(Ffn {
            intermediate: of_expert.map_or_else(|| self.required("feed_forward_length"), Ok)?,
            activation: family.activations[0],
            gated: family.gated,
            bias: !family.gated || self.header.tensor("blk.0.ffn_up.bias").is_some(),
            experts,
        })
    }
}
