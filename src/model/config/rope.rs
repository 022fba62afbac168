//! What a config says of RoPE. Version 5 of `transformers` moved it from `rope_scaling` into `rope_parameters`.

use serde_json::Value;

use super::Reader;
use crate::{
    Result,
    model::{Rope, rope::Scaling},
};

impl Reader<'_> {
    /// That of the sliding layers, if the family gives them their own.
    pub(super) fn local_rope(&self) -> Result<Option<Rope>> {
        let own = self.config.within("rope_parameters").and_then(|it| it.within("sliding_attention"));
        let given = own.map(|it| it.real("rope_theta")).transpose()?.flatten();
        let given = given.or(self.config.real("rope_local_base_freq")?).or(self.config.real("local_rope_theta")?);
        Ok(self.family.local_rope_theta.map(|usual| Rope::plain(given.map_or(usual, |theta| theta as f32))))
    }

    /// Ministral 3 enlarges the queries of the tokens that lie past the length that it was trained on.
    pub(super) fn scaled_queries(&self) -> Result<Option<(u64, String)>> {
        let Some(place) = self.config.within("rope_parameters").or(self.config.within("rope_scaling")) else {
            return Ok(None);
        };
        let is_scaled = place.real("llama_4_scaling_beta")?.is_some_and(|beta| beta != 0.0);
        let length = place.size("original_max_position_embeddings")?.filter(|_| is_scaled);
        Ok(length
            .map(|length| (length, format!("the scaling of queries by `llama_4_scaling_beta`, past {length} tokens"))))
    }

    pub(super) fn rope(&mut self, head_dim: u64) -> Result<Rope> {
        let Self { config, family, .. } = *self;
        let parameters = config.within("rope_parameters").map(|all| all.within("full_attention").unwrap_or(all));
        let places: Vec<_> = [config.within("rope_scaling"), parameters].into_iter().flatten().collect();
        let holder = |key: &str| *places.iter().find(|place| place.get(key).is_some()).unwrap_or(&config);
        let real = |key: &str| holder(key).real(key);
        let or = |key: &str, default: f64| real(key).map(|value| value.unwrap_or(default) as f32);
        let list = |key: &str| {
            let read = |list: &Value| list.as_array()?.iter().map(|it| Some(it.as_f64()? as f32)).collect();
            holder(key).typed(key, "a list of numbers", read)?.ok_or_else(|| config.error(key, "is missing"))
        };

        let longest = real("max_position_embeddings")?.unwrap_or(4096.0);
        let trained = real("original_max_position_embeddings")?.or(family.original_length).unwrap_or(longest);
        let stretch = real("factor")?.unwrap_or(longest / trained);
        let (factor, original, logarithm) = (stretch as f32, trained as f32, stretch.max(1.0).ln());
        let has_divisors = holder("short_factor").get("short_factor").is_some();
        let mut plain_for = |what: String| {
            self.not_modelled.push(format!("scaled RoPE {what} (plain RoPE runs in its place)"));
            None
        };
        let share = real("partial_rotary_factor")?.unwrap_or(family.rotary_share);
        let scaling = match holder("rope_type").word("rope_type")?.or(holder("type").word("type")?) {
            None if real("factor")?.is_some() => plain_for("that names no `rope_type`".to_owned()),
            None if places.is_empty() => family.rope_scaling.and_then(Scaling::parse),
            None | Some("default" | "mrope") => None,
            Some("linear") => Some(Scaling::Linear { factor }),
            Some("proportional") => Some(Scaling::Proportional { share: share as f32, factor: or("factor", 1.0)? }),
            Some("llama3") => {
                let (low, high) = (or("low_freq_factor", 1.0)?, or("high_freq_factor", 4.0)?);
                Some(Scaling::Llama3 { factor, low, high, original })
            }
            Some("yarn") if !has_divisors => {
                let gain = |weight: f64| 1.0 + 0.1 * weight * logarithm;
                let both = real("mscale")?.zip(real("mscale_all_dim")?).filter(|&(own, all)| own != 0.0 && all != 0.0);
                let gain = or("attention_factor", both.map_or(gain(1.0), |(own, all)| gain(own) / gain(all)))?;
                let (fast, slow) = (or("beta_fast", 32.0)?, or("beta_slow", 1.0)?);
                let truncate = holder("truncate").flag("truncate")?.unwrap_or(true);
                Some(Scaling::Yarn { gain, factor, original, fast, slow, truncate })
            }
            // Early Phi-3 configs have other names for it.
            Some("longrope" | "su" | "yarn") => {
                let gain = or("attention_factor", (1.0 + logarithm / trained.ln()).sqrt())?;
                Some(Scaling::Long { gain, original, short: list("short_factor")?, long: list("long_factor")? })
            }
            Some(other) => plain_for(format!("of type `{other}`")),
        };
        let columns =
            (!matches!(scaling, Some(Scaling::Proportional { .. }))).then_some((head_dim as f64 * share) as u64);
        let theta = or("rope_theta", real("global_rope_theta")?.unwrap_or(family.rope_theta.into()))?;
        Ok(Rope { theta, columns: columns.filter(|&columns| columns != head_dim), scaling })
    }
}
