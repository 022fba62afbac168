//! What a config says of RoPE. Version 5 of `transformers` moved it from `rope_scaling` into `rope_parameters`.

use super::Config;
use crate::{Result, workload::Spec};

impl Config<'_> {
    pub(super) fn with_rope(
        &self,
        spec: Spec,
        kind: &str,
        head_dim: u64,
        not_modelled: &mut Vec<String>,
    ) -> Result<Spec> {
        let parameters = self.within("rope_parameters");
        // Gemma 3 has one set for each kind of layer.
        let [full, sliding] =
            ["full_attention", "sliding_attention"].map(|layers| parameters.and_then(|it| it.within(layers)));
        let places: Vec<_> =
            [self.within("rope_scaling"), full.or(parameters), Some(*self)].into_iter().flatten().collect();
        let holder = |key: &str| places.iter().find(|place| place.get(key).is_some()).unwrap_or(self);
        let real = |key: &str| holder(key).real(key);

        let usual_theta = ["mixtral", "gemma3"].contains(&kind).then_some(1e6);
        let local =
            sliding.map(|it| it.real("rope_theta")).transpose()?.flatten().or(self.real("rope_local_base_freq")?);
        let partial = real("partial_rotary_factor")?.filter(|&factor| factor != 1.0);
        let spec = spec
            .with("rope_theta", real("rope_theta")?.or(usual_theta))
            .with("local_rope_theta", (kind == "gemma3").then(|| local.unwrap_or(1e4)))
            .with("rotary_dim", partial.map(|factor| (head_dim as f64 * factor) as u64));

        let longest = real("max_position_embeddings")?.unwrap_or(4096.0);
        let original =
            real("original_max_position_embeddings")?.unwrap_or(if kind == "phi3" { 4096.0 } else { longest });
        let factor = real("factor")?.unwrap_or(longest / original);
        let or = |key: &str, default: f64| real(key).map(|value| value.unwrap_or(default));
        let named = holder("rope_type").word("rope_type")?.or(holder("type").word("type")?);
        if named.is_none() && real("factor")?.is_some() {
            not_modelled.push("scaled RoPE that names no `rope_type` (plain RoPE runs in its place)".to_owned());
        }
        let named = named.unwrap_or("default");
        let (name, numbers) = match named {
            "default" => return Ok(spec),
            "linear" => (named, vec![factor]),
            "llama3" => (named, vec![factor, or("low_freq_factor", 1.0)?, or("high_freq_factor", 4.0)?, original]),
            "yarn" if kind != "phi3" => {
                let gain = |weight: f64| 1.0 + 0.1 * weight * factor.max(1.0).ln();
                let both = real("mscale")?.zip(real("mscale_all_dim")?).filter(|&(own, all)| own != 0.0 && all != 0.0);
                let gain = or("attention_factor", both.map_or(gain(1.0), |(own, all)| gain(own) / gain(all)))?;
                let truncate = holder("truncate").flag("truncate")?.unwrap_or(true);
                (named, vec![gain, factor, original, or("beta_fast", 32.0)?, or("beta_slow", 1.0)?, truncate.into()])
            }
            // Early Phi-3 configs have other names for it.
            "longrope" | "su" | "yarn" => {
                let mut numbers =
                    vec![or("attention_factor", (1.0 + factor.max(1.0).ln() / original.ln()).sqrt())?, original];
                for key in ["short_factor", "long_factor"] {
                    let read = |list: &serde_json::Value| {
                        list.as_array()?.iter().map(|it| it.as_f64()).collect::<Option<Vec<_>>>()
                    };
                    numbers.extend(
                        holder(key)
                            .typed(key, "a list of numbers", read)?
                            .ok_or_else(|| self.error(key, "is missing"))?,
                    );
                }
                ("longrope", numbers)
            }
            _ => {
                not_modelled.push(format!("scaled RoPE of type `{named}` (plain RoPE runs in its place)"));
                return Ok(spec);
            }
        };
        Ok(spec.with(
            "rope_scaling",
            numbers.iter().fold(name.to_owned(), |text, &number| format!("{text}:{}", number as f32)),
        ))
    }
}
