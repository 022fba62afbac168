//! What a config says of each layer's FFN.

use super::Reader;
use crate::{
    Result,
    fields::MAX_DIMENSION,
    model::{Activation, Experts, Ffn},
};

const EXPERT_KEYS: [&str; 3] = ["num_local_experts", "num_experts", "n_routed_experts"];

/// What configs call the activations.
const ACTIVATIONS: [(&str, Activation); 6] = [
    ("silu", Activation::Silu),
    ("swish", Activation::Silu),
    ("gelu", Activation::GeluErf),
    ("gelu_new", Activation::GeluTanh),
    ("gelu_pytorch_tanh", Activation::GeluTanh),
    ("gelu_fast", Activation::GeluTanh),
];

impl Reader<'_> {
    pub(super) fn ffns(&mut self, hidden: u64, depth: u64) -> Result<Vec<Ffn>> {
        let Self { config, family, .. } = *self;
        let (activation, experts) = (self.activation()?, self.experts()?);
        let of_expert =
            experts.and(family.expert_intermediate).map(|usual| config.required("moe_intermediate_size", usual));
        let of_expert = of_expert.transpose()?;
        let width = match family.intermediate {
            Some(usual) if of_expert.is_some() => config.size(family.keys.intermediate)?.unwrap_or(usual),
            Some(usual) => config.required(family.keys.intermediate, usual)?,
            None => config.size(family.keys.intermediate)?.unwrap_or(4 * hidden),
        };
        let bias = !family.gated || config.is_set("mlp_bias")?;
        let (dense_layers, step) = (config.list("mlp_only_layers")?, config.size("decoder_sparse_step")?.unwrap_or(1));
        let first_wide = if config.is_set("use_double_wide_mlp")? { self.first_sharing_layer(depth)? } else { depth };
        let ffn = |layer: u64| {
            let is_dense =
                !(layer + 1).is_multiple_of(step) || dense_layers.is_some_and(|list| list.contains(&layer.into()));
            let (width, experts) = (if layer < first_wide { width } else { 2 * width }, experts.filter(|_| !is_dense));
            let experts = experts
                .map(|it| if family.layout.has_two_branches { Experts { shared: Some(width), ..it } } else { it });
            Ffn {
                intermediate: experts.and(of_expert).unwrap_or(width),
                activation,
                gated: family.gated,
                bias,
                experts,
            }
        };
        Ok((0..depth).map(ffn).collect())
    }

    fn activation(&mut self) -> Result<Activation> {
        let Self { config, family, .. } = *self;
        let (name, usual) = (config.word(family.keys.activation)?, family.activations[0]);
        let asked = ACTIVATIONS.into_iter().find(|it| Some(it.0) == name && family.activations.contains(&it.1));
        let other = name.filter(|_| asked.is_none());
        self.not_modelled.extend(other.map(|other| format!("the activation `{other}` ({usual} runs in its place)")));
        Ok(asked.map_or(usual, |it| it.1))
    }

    fn experts(&self) -> Result<Option<Experts>> {
        let Self { config, family, .. } = *self;
        let count_at = |key| Some((key, config.get(key)?.as_u64().filter(|&count| count > 1)?));
        let given = EXPERT_KEYS.into_iter().find_map(count_at);
        let Some(usual) = family.experts else {
            let why = format!("asks for a mixture of experts, which a `{}` cannot be", family.model_types[0]);
            return given.map_or(Ok(None), |(key, _)| Err(config.error(key, &why)));
        };
        if family.experts_flag.map(|flag| config.is_set(flag)).transpose()? == Some(false) {
            return Ok(None);
        }
        let shared = config.count("shared_expert_intermediate_size", MAX_DIMENSION)?;
        Ok(Some(Experts {
            count: given.map_or(usual.count, |(_, count)| count),
            active: config.size("num_experts_per_tok")?.or(config.size("top_k_experts")?).unwrap_or(usual.active),
            softmax_all: usual.softmax_all && !config.is_set("norm_topk_prob")?,
            shared: usual.shared.map(|usual| shared.unwrap_or(usual)).filter(|&width| width > 0),
        }))
    }
}
