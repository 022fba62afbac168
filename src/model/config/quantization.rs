//! The types in which a config says that its model is stored.

use serde_json::Value;

use super::object::Config;
use crate::{
    Result,
    format::{Dtype, Format},
    model::{Formats, Model},
};

/// Gives `model` what the first of `configs` that has each key says.
pub(super) fn read(model: &mut Model, configs: [Config; 2]) -> Result<()> {
    let named = configs.iter().flat_map(|config| ["dtype", "torch_dtype"].map(|key| config.get(key))).flatten().next();
    let dtype =
        named.and_then(Value::as_str).map_or(Some(Dtype::F32), |name| name.trim_start_matches("torch.").parse().ok());
    model.dtype = Some(dtype.unwrap_or(Dtype::F16));
    let quantised =
        configs.iter().flat_map(|config| ["quantization_config", "quantization"].map(|key| config.within(key)));
    let Some(config) = quantised.flatten().next() else { return Ok(()) };

    let method = config.word("quant_method")?.unwrap_or("unnamed").to_lowercase();
    // compressed-tensors keeps the figures two levels down.
    let groups = config.within("config_groups");
    let figures = groups.and_then(|all| all.within(all.keys.keys().next()?)?.within("weights")).unwrap_or(config);
    let number = |keys: &[&str]| keys.iter().find_map(|key| figures.get(key)?.as_i64());
    let is_byte = method.contains("fp8") || config.flag("load_in_8bit")? == Some(true);
    let bits = number(&["bits", "w_bit", "num_bits"]).unwrap_or(if is_byte { 8 } else { 4 });
    let group = number(&["group_size", "q_group_size"]).filter(|group| (4..=10).any(|power| *group == 1 << power));
    let (format, is_same) = match (method.as_str(), bits) {
        ("mxfp4", _) => (Format::Mxfp4, true),
        (_, 7..) => (Format::Q8_0, false),
        ("bitsandbytes", _) => (Format::Int4(64), false),
        (_, bits) => (
            Format::Int4(group.unwrap_or(128) as u16),
            bits == 4 && group.is_some() && ["gptq", "awq", "compressed-tensors"].contains(&&*method),
        ),
    };
    model.set_weights(Some(format));
    // These methods leave the embeddings and the output head as they are.
    model.formats = Formats::new();
    let note = format!("its `quantization_config` of method `{method}` and {bits} bits ({format} stands in for it)");
    model.stand_ins = (!is_same).then_some(note);
    Ok(())
}
