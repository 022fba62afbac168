//! What a config says of each layer's attention, or of the DeltaNet in its place.

use serde_json::Value;

use super::Reader;
use crate::{
    Result,
    model::{Attention, DeltaNet, KvSource, MAX_LAYERS, Mixer, family::Sliding},
};

impl Reader<'_> {
    pub(super) fn mixers(&mut self, hidden: u64, depth: u64) -> Result<Vec<Mixer>> {
        let Self { config, family, .. } = *self;
        let (usual, net) = (self.attention(hidden)?, self.delta_net()?);
        let local = Attention {
            is_local: true,
            window: self.window()?,
            rope: self.local_rope()?.or(usual.rope.clone()),
            ..usual.clone()
        };
        let full = self.of_full_layers(usual)?;
        let (first_sharing, with_rope) = (self.first_sharing_layer(depth)?, config.list("no_rope_layers")?);
        let no_rope_every = family.no_rope_every.and(config.size("no_rope_layer_interval")?.or(family.no_rope_every));
        let mixer = |(layer, is_local): (u64, bool)| {
            if let Some(net) = net.filter(|_| is_local) {
                return Mixer::DeltaNet(net);
            }
            let own = if is_local { &local } else { &full };
            // In spite of its name, the list has a 1 for each layer that has RoPE.
            let listed = with_rope.and_then(|list| list.get(layer as usize)).map(|flag| flag == 0);
            let lacks_rope = no_rope_every.is_some_and(|period| listed.unwrap_or((layer + 1).is_multiple_of(period)));
            let kv_source = if layer < first_sharing { own.kv_source } else { KvSource::EarlierLayer };
            Mixer::Attention(Attention { kv_source, rope: own.rope.clone().filter(|_| !lacks_rope), ..own.clone() })
        };
        Ok((0..).zip(self.local_layers(depth)?).map(mixer).collect())
    }

    /// The first layer that reads an earlier one's cache, or else `depth`.
    pub(super) fn first_sharing_layer(&self, depth: u64) -> Result<u64> {
        Ok(depth - self.config.count("num_kv_shared_layers", depth - 1)?.unwrap_or(0))
    }

    /// What all layers have, with the RoPE of those that see every key.
    fn attention(&mut self, hidden: u64) -> Result<Attention> {
        let Self { config, family, .. } = *self;
        let heads = config.required(family.keys.heads, family.heads)?;
        let even_share = if hidden.is_multiple_of(heads) { hidden / heads } else { 0 };
        let head_dim = config.size_or("head_dim", family.head_dim)?.unwrap_or(even_share);
        let bias = family.layout.has_biases || (family.heeds_attention_bias && config.is_set("attention_bias")?);
        let multiplier = config.real("attention_multiplier")?.filter(|_| family.has_multipliers);
        Ok(Attention {
            heads,
            kv_heads: config.size_or("num_key_value_heads", family.kv_heads)?.unwrap_or(heads),
            head_dim,
            qkv_bias: bias || family.qkv_bias,
            out_bias: bias,
            qk_norm: family.qk_norm,
            rope: family.layout.places.is_none().then(|| self.rope(head_dim)).transpose()?,
            query_scalar: multiplier
                .map(|it| it.powi(-2) as f32)
                .or(config.real_or("query_pre_attn_scalar", family.query_scalar)?),
            soft_cap: family.soft_cap.and(config.real_or("attn_logit_softcapping", family.soft_cap)?),
            ..Attention::default()
        })
    }

    /// Gemma 4's full layers have heads of their own, and may take their keys for values.
    fn of_full_layers(&self, usual: Attention) -> Result<Attention> {
        let Self { config, family, .. } = *self;
        let head_dim = family.full_head_dim.and(config.size_or("global_head_dim", family.full_head_dim)?);
        let full = Attention { head_dim: head_dim.unwrap_or(usual.head_dim), ..usual };
        if !config.is_set("attention_k_eq_v")? {
            return Ok(full);
        }
        let kv_heads = config.size("num_global_key_value_heads")?.unwrap_or(full.kv_heads);
        Ok(Attention { kv_heads, kv_source: KvSource::KeysAsValues, ..full })
    }

    fn window(&self) -> Result<Option<u64>> {
        let Self { config, family, .. } = *self;
        if family.layout.is_encoder {
            // This counts the tokens on both sides.
            return Ok(family.window.and(config.size_or("local_attention", family.window)?).map(|both| both / 2 + 1));
        }
        // Some configs have 0 for no window.
        if config.get("sliding_window").is_some_and(|size| size == 0) {
            Ok(None)
        } else {
            config.size_or("sliding_window", family.window)
        }
    }

    fn delta_net(&self) -> Result<Option<DeltaNet>> {
        let Some(usual) = self.family.delta_net else { return Ok(None) };
        let size = |key, usual| self.config.size(key).map(|size| size.unwrap_or(usual));
        Ok(Some(DeltaNet {
            heads: size("linear_num_value_heads", usual.heads)?,
            key_heads: size("linear_num_key_heads", usual.key_heads)?,
            key_dim: size("linear_key_head_dim", usual.key_dim)?,
            value_dim: size("linear_value_head_dim", usual.value_dim)?,
            taps: size("linear_conv_kernel_dim", usual.taps)?,
            takes_keys_in_turn: false,
        }))
    }

    /// For each layer, whether it has the window, or the DeltaNet in a family that has one.
    fn local_layers(&self, depth: u64) -> Result<Vec<bool>> {
        let Self { config, family, .. } = *self;
        let sliding = match family.sliding {
            Sliding::OnRequestFrom(_) if !config.is_set("use_sliding_window")? => {
                return Ok(vec![false; depth as usize]);
            }
            Sliding::OnRequestFrom(first) => {
                Sliding::OnRequestFrom(config.count("max_window_layers", MAX_LAYERS)?.unwrap_or(first))
            }
            usual => {
                let key = config.first_of(&[
                    "sliding_window_pattern",
                    "full_attention_interval",
                    "global_attn_every_n_layers",
                ]);
                usual.with_period(
                    key.filter(|_| usual != Sliding::All).map(|key| config.size(key)).transpose()?.flatten(),
                )
            }
        };
        let (listed, local) =
            (config.list("layer_types")?, family.delta_net.map_or("sliding_attention", |_| "linear_attention"));
        let is_local = |layer: u64| match listed.and_then(|types| types.get(layer as usize)).map(Value::as_str) {
            None => Ok(sliding.includes(layer, depth)),
            Some(Some("full_attention")) => Ok(false),
            Some(kind) if kind == Some(local) => Ok(true),
            Some(_) => {
                Err(config.error("layer_types", &format!("must have `full_attention` or `{local}` for layer {layer}")))
            }
        };
        (0..depth).map(is_local).collect()
    }
}
