//! The types in which a config says that its model is stored.

use serde_json::Value;

use super::Config;
use crate::{Result, format::Dtype, workload::Spec};

/// Adds what the first of `configs` that has each key says.
pub(super) fn with_stored_types(spec: Spec, configs: [Config; 2]) -> Result<Spec> {
    let named = configs.iter().flat_map(|config| ["dtype", "torch_dtype"].map(|key| config.get(key))).flatten().next();
    let dtype =
        named.and_then(Value::as_str).map_or(Some(Dtype::F32), |name| name.trim_start_matches("torch.").parse().ok());
    let spec = spec.with("stored_dtype", dtype.unwrap_or(Dtype::F16).to_string());
    let quantised =
        configs.iter().flat_map(|config| ["quantization_config", "quantization"].map(|key| config.within(key)));
    let Some(config) = quantised.flatten().next() else { return Ok(spec) };

    let method = config.word("quant_method")?.unwrap_or("unnamed").to_lowercase();
    // compressed-tensors keeps the figures two levels down.
    let groups = config.within("config_groups");
    let figures = groups.and_then(|all| all.within(all.keys.keys().next()?)?.within("weights")).unwrap_or(config);
    let number = |keys: &[&str]| keys.iter().find_map(|key| figures.get(key)?.as_i64());
    let is_byte = method.contains("fp8") || config.flag("load_in_8bit")? == Some(true);
    let bits = number(&["bits", "w_bit", "num_bits"]).unwrap_or(if is_byte { 8 } else { 4 });
    let group = number(&["group_size", "q_group_size"]).filter(|group| (4..=10).any(|power| *group == 1 << power));
    let (format, group, is_same) = match (method.as_str(), bits) {
        ("mxfp4", _) => ("mxfp4", None, true),
        (_, 7..) => ("q8_0", None, false),
        ("bitsandbytes", _) => ("int4", Some(64), false),
        (_, bits) => (
            "int4",
            group.or(Some(128)),
            bits == 4 && group.is_some() && ["gptq", "awq", "compressed-tensors"].contains(&&*method),
        ),
    };
    let note = format!("its `quantization_config` of method `{method}` and {bits} bits ({format} stands in for it)");
    Ok(spec
        .with("stored_weights", format)
        .with("stored_group_size", group)
        // These methods leave the embeddings and the output head as they are.
        .with("stored_mix", "embedding:dense;head:dense")
        .with("stored_note", (!is_same).then_some(note)))
}
