//! What each quantiser writes into a config, as rules.

use serde_json::Value;

use super::{
    Config, Pattern, Rule, Scheme,
    scheme::Numbers::{Floats, Integers},
};
use crate::Result;

/// The keys under which the methods list what they leave dense.
const LEFT_DENSE: [&str; 6] =
    ["modules_to_not_convert", "llm_int8_skip_modules", "skip_modules", "ignored_layers", "ignore", "exclude_modules"];

/// MLX and HQQ keep a scale and an offset for each group, in 16 bits each.
const AFFINE_BITS: f64 = 32.0;

/// The rules that `config` gives. It lies within one of `outer`, or in a file beside them.
pub fn rules<'a>(config: Config<'a>, outer: [Config; 2]) -> Result<Vec<Rule<'a>>> {
    let named = config.word("quant_method")?.map(str::to_lowercase);
    let is_inside = |key| outer.iter().any(|it| it.within(key).is_some_and(|it| std::ptr::eq(it.keys, config.keys)));
    let method = match named.as_deref() {
        Some(method) => method,
        None if config.get("config_groups").is_some() => "compressed-tensors",
        None if config.get("quant_algo").is_some() => "modelopt",
        None if config.keys.contains_key("load_in_8bit") || config.keys.contains_key("load_in_4bit") => "bitsandbytes",
        // MLX names no method. Nor do the files that early GPTQ and AWQ wrote beside the config.
        None if is_inside("quantization") || is_inside("quantization_config") => "mlx",
        None => "gptq",
    };
    let by_row = |numbers| vec![(Pattern::INNER, Some(Scheme::new(numbers, 8, None, (config, "quant_method"))))];
    let own = match method {
        "gptq" | "awq" | "auto-round" => gptq(config)?,
        "compressed-tensors" | "sparseml" => compressed_tensors(config)?,
        "modelopt" => model_optimizer(config)?,
        "mlx" => mlx(config)?,
        "bitsandbytes" => bitsandbytes(config)?,
        "hqq" => hqq(config)?,
        "fp8" => {
            let columns = |block: &Value| block.get(1)?.as_u64().filter(|&it| it > 0);
            let group = config.typed("weight_block_size", "two sizes", columns)?;
            vec![(Pattern::INNER, Some(Scheme::new(Floats, 8, group, (config, "quant_method"))))]
        }
        "fbgemm_fp8" => by_row(Floats),
        "eetq" => by_row(Integers),
        "mxfp4" => {
            vec![(
                Pattern::Kind(|it| it.experts.is_some()),
                Some(Scheme::new(Floats, 4, Some(32), (config, "quant_method"))),
            )]
        }
        other => return Err(config.error("quant_method", &format!("is `{other}`, which wgbench does not read"))),
    };
    let pattern = if method == "modelopt" { Pattern::wildcards } else { Pattern::module };
    let mut rules = Vec::new();
    for key in LEFT_DENSE {
        for name in config.words(key)? {
            rules.push((pattern(name, config, key)?, None));
        }
    }
    rules.extend(own);
    Ok(rules)
}

/// What `config` quantises beside the weights.
pub fn left_out(config: Config) -> Vec<String> {
    let groups = config.within("config_groups").into_iter().flat_map(Config::objects).map(|(_, group)| group);
    let activations =
        [config].into_iter().chain(groups).find_map(|it| it.first_of(&["input_activations", "activation_scheme"]));
    let cache = config.first_of(&["kv_cache_scheme", "kv_cache_quant_algo"]);
    let notes = [
        activations.map(|key| format!("the quantised activations of `{key}` (they keep the model's type)")),
        cache.map(|key| format!("the quantised cache of `{key}`")),
    ];
    notes.into_iter().flatten().collect()
}

/// The size of a group under the first of `keys`. Less than 1 stands for a whole row.
fn group(config: Config, keys: &[&str], usual: Option<u64>) -> Result<Option<u64>> {
    let Some(key) = config.first_of(keys) else { return Ok(usual) };
    Ok(config
        .typed(key, "a whole number", Value::as_i64)?
        .and_then(|size| size.try_into().ok())
        .filter(|&size| size > 0))
}

/// The integers that `config` asks for. What it does not say is as in `usual`.
fn integers<'a>(config: Config<'a>, usual: Option<Scheme<'a>>) -> Result<Scheme<'a>> {
    let key = config.first_of(&["bits", "w_bit", "nbits"]).unwrap_or("bits");
    let bits = config.size(key)?.or(usual.map(|it| it.bits)).ok_or_else(|| config.error(key, "is missing"))?;
    let group = group(config, &["group_size", "q_group_size"], usual.and_then(|it| it.group))?;
    Ok(Scheme::new(Integers, bits, group, (config, key)))
}

/// GPTQ, AWQ and AutoRound. Their zero points add under 5% to the size, and are left out.
fn gptq(config: Config) -> Result<Vec<Rule>> {
    let (usual, mut rules) = (integers(config, None)?, Vec::new());
    for (text, own) in config.within("dynamic").into_iter().flat_map(Config::objects) {
        let regex = text.trim_start_matches("+:").trim_start_matches("-:");
        let scheme = (!text.starts_with("-:")).then(|| integers(own, Some(usual))).transpose()?;
        rules.push((Pattern::regex(regex, config, "dynamic")?, scheme));
    }
    for (name, own) in config.within("extra_config").into_iter().flat_map(Config::objects) {
        rules.push((
            Pattern::module(name, config, "extra_config")?,
            Some(integers(own, Some(usual))?).filter(|it| it.bits < 16),
        ));
    }
    rules.extend((config.flag("lm_head")? == Some(true)).then_some((Pattern::HEAD, Some(usual))));
    let key = "modules_in_block_to_quantize";
    let listed = config.words(key)?;
    rules.extend(listed.is_empty().then_some((Pattern::INNER, Some(usual))));
    for name in listed {
        rules.push((Pattern::module(name, config, key)?, Some(usual)));
    }
    Ok(rules)
}

/// Each group has its own scheme, and its targets are names or classes. A name goes before a class.
fn compressed_tensors(config: Config) -> Result<Vec<Rule>> {
    let (mut by_name, mut by_class) = (Vec::new(), Vec::new());
    for (_, targeted) in config.within("config_groups").into_iter().flat_map(Config::objects) {
        let scheme = targeted.within("weights").map(|weights| {
            let bits = weights.size("num_bits")?.ok_or_else(|| weights.error("num_bits", "is missing"))?;
            let numbers = if weights.word("type")? == Some("float") { Floats } else { Integers };
            let block = weights.get("block_structure").and_then(|block| block.get(1)?.as_u64()).filter(|&it| it > 0);
            Ok::<_, crate::Error>(Scheme::new(
                numbers,
                bits,
                group(weights, &["group_size"], block)?,
                (weights, "num_bits"),
            ))
        });
        let (scheme, targets) = (scheme.transpose()?, targeted.words("targets")?);
        for target in if targets.is_empty() { vec!["Linear"] } else { targets } {
            match target {
                "Linear" => by_class.push((Pattern::LINEAR, scheme)),
                "Embedding" => by_class.push((Pattern::TABLES, scheme)),
                name => by_name.push((Pattern::module(name, targeted, "targets")?, scheme)),
            }
        }
    }
    by_name.extend(by_class);
    Ok(by_name)
}

/// NVIDIA's Model Optimizer, which names an algorithm for the whole model or for each matrix.
fn model_optimizer(config: Config) -> Result<Vec<Rule>> {
    fn scheme(config: Config) -> Result<Scheme> {
        let name = config.word("quant_algo")?.ok_or_else(|| config.error("quant_algo", "is missing"))?.to_uppercase();
        let (numbers, bits, group) = match name.as_str() {
            _ if name.contains("NVFP4") => (Floats, 4, Some(16)),
            _ if name.contains("MXFP4") => (Floats, 4, Some(32)),
            _ if name.starts_with("FP8_PB") => (Floats, 8, Some(128)),
            _ if name.starts_with("FP8") => (Floats, 8, None),
            _ if name.starts_with("W4A") || name.starts_with("INT4") => {
                (Integers, 4, group(config, &["group_size"], Some(128))?)
            }
            _ if name.starts_with("W8A") || name.starts_with("INT8") => (Integers, 8, None),
            _ => return Err(config.error("quant_algo", &format!("is `{name}`, which wgbench does not read"))),
        };
        Ok(Scheme::new(numbers, bits, group, (config, "quant_algo")))
    }
    if let Some(each) = config.within("quantized_layers") {
        return each
            .objects()
            .map(|(name, own)| Ok((Pattern::wildcards(name, each, name)?, Some(scheme(own)?))))
            .collect();
    }
    if config.get("quant_algo").is_none() && config.get("config_groups").is_some() {
        return compressed_tensors(config);
    }
    Ok(vec![(Pattern::INNER, Some(scheme(config)?))])
}

/// MLX quantises the embedding and the head too. Any other key names a matrix that has its own figures, or `false`.
fn mlx<'a>(config: Config<'a>) -> Result<Vec<Rule<'a>>> {
    let scheme = |config: Config<'a>, usual| {
        let scheme = integers(config, usual)?;
        Ok(match config.word("mode")?.unwrap_or("affine") {
            "affine" => Scheme { group_bits: Some(AFFINE_BITS), ..scheme },
            "mxfp4" | "nvfp4" => Scheme { numbers: Floats, ..scheme },
            "mxfp8" => Scheme { numbers: Floats, group_bits: Some(8.0), ..scheme },
            other => return Err(config.error("mode", &format!("is `{other}`, which wgbench does not read"))),
        })
    };
    let (usual, mut rules) = (scheme(config, None)?, Vec::new());
    for (name, value) in config.keys.iter().filter(|(_, value)| value.is_object() || *value == false) {
        let own = config.within(name).filter(|_| value.is_object()).map(|own| scheme(own, Some(usual)));
        rules.push((Pattern::module(name, config, name)?, own.transpose()?));
    }
    rules.push((Pattern::Kind(|_| true), Some(usual)));
    Ok(rules)
}

fn bitsandbytes(config: Config) -> Result<Vec<Rule>> {
    let is_set =
        |key: &str| Ok::<_, crate::Error>(config.flag(key)?.or(config.flag(&format!("_{key}"))?) == Some(true));
    let scheme = match (is_set("load_in_8bit")?, is_set("load_in_4bit")?) {
        (true, _) => Scheme::new(Integers, 8, None, (config, "load_in_8bit")),
        (_, true) => {
            // A block of 64 has an f32 scale, or else a byte, and an f32 for each 256 such bytes.
            let group_bits = if is_set("bnb_4bit_use_double_quant")? { 8.125 } else { 32.0 };
            Scheme { group_bits: Some(group_bits), ..Scheme::new(Integers, 4, Some(64), (config, "load_in_4bit")) }
        }
        _ => return Err(config.error("load_in_4bit", "and `load_in_8bit` are both unset, so the bits are unknown")),
    };
    Ok(vec![(Pattern::INNER, Some(scheme))])
}

fn hqq(config: Config) -> Result<Vec<Rule>> {
    let figures = config.within("quant_config").and_then(|it| it.within("weight_quant_params"));
    let figures =
        figures.ok_or_else(|| config.error("quant_config", "has no `weight_quant_params` for all matrices"))?;
    Ok(vec![(Pattern::INNER, Some(Scheme { group_bits: Some(AFFINE_BITS), ..integers(figures, None)? }))])
}
