//! A model's figures, and the type of each of its matrices, from the header of a GGUF file.

mod header;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use self::header::{Header, TensorInfo};
use super::{
    config,
    formats::{DENSE, Matrix, layers_text},
};
use crate::{Error, Result, format::Format, workload::Spec};

/// Each of GGUF's architectures, with Hugging Face's `model_type` for it.
const ARCHITECTURES: [(&str, &str); 9] = [
    ("llama", "llama"),
    ("qwen2", "qwen2"),
    ("qwen3", "qwen3"),
    ("qwen3moe", "qwen3_moe"),
    ("phi3", "phi3"),
    ("gemma2", "gemma2"),
    ("gemma3", "gemma3"),
    ("gpt2", "gpt2"),
    ("bert", "bert"),
];

/// Each key that follows the architecture's name, with the keys that a config has for it.
#[rustfmt::skip]
const KEYS: [(&str, &[&str]); 20] = [
    ("embedding_length",                     &["hidden_size", "n_embd"]),
    ("feed_forward_length",                  &["intermediate_size", "n_inner"]),
    ("block_count",                          &["num_hidden_layers", "n_layer"]),
    ("context_length",                       &["max_position_embeddings", "n_positions"]),
    ("vocab_size",                           &["vocab_size"]),
    ("attention.head_count",                 &["num_attention_heads", "n_head"]),
    ("attention.head_count_kv",              &["num_key_value_heads"]),
    ("attention.key_length",                 &["head_dim", "query_pre_attn_scalar"]),
    ("attention.layer_norm_rms_epsilon",     &["rms_norm_eps"]),
    ("attention.layer_norm_epsilon",         &["layer_norm_eps", "layer_norm_epsilon"]),
    ("attention.sliding_window",             &["sliding_window"]),
    ("attn_logit_softcapping",               &["attn_logit_softcapping"]),
    ("final_logit_softcapping",              &["final_logit_softcapping"]),
    ("expert_count",                         &["num_local_experts"]),
    ("expert_used_count",                    &["num_experts_per_tok"]),
    ("expert_feed_forward_length",           &["moe_intermediate_size"]),
    ("rope.freq_base",                       &["rope_theta"]),
    ("rope.scaling.type",                    &["rope_type"]),
    ("rope.scaling.factor",                  &["factor"]),
    ("rope.scaling.original_context_length", &["original_max_position_embeddings"]),
];

/// GGML's types: the number, the name, and the format that is it or stands in for it. A stand-in is the nearest in size.
#[rustfmt::skip]
const TYPES: [(u32, &str, &str); 26] = [
    (0, "f32", DENSE), (1, "f16", DENSE), (30, "bf16", DENSE),
    (2, "q4_0", "q4_0"), (8, "q8_0", "q8_0"), (12, "q4_k", "q4_k"), (14, "q6_k", "q6_k"), (39, "mxfp4", "mxfp4"),
    (3, "q4_1", "q4_0"), (6, "q5_0", "q4_0"), (7, "q5_1", "q4_0"), (20, "iq4_nl", "q4_0"), (9, "q8_1", "q8_0"),
    (10, "q2_k", "q4_k"), (11, "q3_k", "q4_k"), (13, "q5_k", "q6_k"), (23, "iq4_xs", "q4_k"),
    (16, "iq2_xxs", "q4_k"), (17, "iq2_xs", "q4_k"), (18, "iq3_xxs", "q4_k"), (19, "iq1_s", "q4_k"),
    (21, "iq3_s", "q4_k"), (22, "iq2_s", "q4_k"), (29, "iq1_m", "q4_k"), (34, "tq1_0", "q4_k"), (35, "tq2_0", "q4_k"),
];

impl Spec {
    /// Reads a model's figures from the header of a GGUF `file`, and no further. Errors call the file `name`.
    pub fn from_gguf(name: &str, file: impl std::io::Read) -> Result<Self> {
        let refuse = |why: String| Error::Input(format!("cannot read {name}: {why}"));
        let header = header::read(file).map_err(refuse)?;
        let spec = config::figures_of(name, &as_config(&header).map_err(refuse)?)?;
        if !header.tensors.iter().any(|tensor| matrices_of(&tensor.name).is_some()) {
            return Err(refuse(
                "it lists no matrices, so their types are unknown; of a split model, merge the parts first".to_owned(),
            ));
        }
        Ok(with_types(spec, &header.tensors, is_whole(&header)))
    }
}

/// Whether the file holds all of its model, and is not the first of several parts.
fn is_whole(header: &Header) -> bool {
    header.keys.get("split.count").and_then(Value::as_u64).is_none_or(|parts| parts <= 1)
}

/// The keys that the model's `config.json` would have.
fn as_config(header @ Header { keys, tensors }: &Header) -> Result<Map<String, Value>, String> {
    let architecture = keys.get("general.architecture").and_then(Value::as_str);
    let architecture =
        architecture.ok_or("it names no `general.architecture`; of a split model, give the first part")?;
    let (_, model_type) = ARCHITECTURES.into_iter().find(|line| line.0 == architecture).ok_or_else(|| {
        let known = ARCHITECTURES.map(|line| line.0).join(", ");
        format!("its architecture is `{architecture}`, which wgbench does not model; it knows {known}")
    })?;
    // llama.cpp writes 0 or `none` for what a model does not have.
    let get = |key: &str| {
        keys.get(&format!("{architecture}.{key}")).filter(|&value| value.as_f64() != Some(0.0) && value != "none")
    };
    let found = KEYS.into_iter().filter_map(|(key, names)| Some((get(key)?, names)));
    let mut config: Map<_, _> =
        found.flat_map(|(value, names)| names.iter().map(|&name| (name.to_owned(), value.clone()))).collect();

    let tensor = |name: &str| tensors.iter().find(|tensor| tensor.name == name);
    let size = |key: &str| get(key).and_then(Value::as_f64);
    let head_dim =
        size("attention.key_length").or(size("embedding_length").zip(size("attention.head_count")).map(|(a, b)| a / b));
    let is_mixtral = model_type == "llama" && size("expert_count") > Some(1.0);

    let vocabulary = tensor("token_embd.weight").and_then(|it| it.shape.get(1)).map(|&rows| json!(rows));
    let more = [
        ("model_type", Some(json!(if is_mixtral { "mixtral" } else { model_type }))),
        ("vocab_size", vocabulary.or(keys.get("tokenizer.ggml.tokens").cloned())),
        ("tie_word_embeddings", is_whole(header).then(|| json!(tensor("output.weight").is_none()))),
        ("norm_topk_prob", Some(json!(true))),
        (
            "partial_rotary_factor",
            size("rope.dimension_count")
                .zip(head_dim)
                .map(|(turned, all)| json!(if turned < all { (turned + 0.5) / all } else { 1.0 })),
        ),
    ];
    config.extend(more.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    // LongRoPE's factors are tensors, and so lie outside the header. They change no time.
    config.retain(|key, value| key != "rope_type" || (model_type != "phi3" && value != "longrope"));
    Ok(config)
}

/// The kinds of matrix that a tensor holds, and its layer.
fn matrices_of(name: &str) -> Option<(&'static [Matrix], Option<u64>)> {
    let name = name.strip_suffix(".weight")?;
    let (layer, name) = match name.strip_prefix("blk.").and_then(|rest| rest.split_once('.')) {
        Some((layer, name)) => (Some(layer.parse().ok()?), name),
        None => (None, name),
    };
    let kinds: &[_] = match name.trim_end_matches("_exps") {
        "token_embd" => &[Matrix::Embedding],
        "output" => &[Matrix::Head],
        "attn_qkv" => &[Matrix::Q, Matrix::K, Matrix::V],
        "attn_q" => &[Matrix::Q],
        "attn_k" => &[Matrix::K],
        "attn_v" => &[Matrix::V],
        "attn_output" => &[Matrix::Out],
        "ffn_gate" => &[Matrix::Gate],
        "ffn_up" => &[Matrix::Up],
        "ffn_down" => &[Matrix::Down],
        _ => return None,
    };
    Some((kinds, layer))
}

/// Adds the format that most matrices have, the mix of the others, and a note on the types that we lack.
fn with_types(spec: Spec, tensors: &[TensorInfo], is_whole: bool) -> Spec {
    let mut layers: BTreeMap<(Matrix, &str), Vec<u64>> = BTreeMap::new();
    let (mut counts, mut lacking, mut dense) = (BTreeMap::<&str, usize>::new(), BTreeSet::new(), BTreeSet::new());
    for (tensor, (kinds, layer)) in tensors.iter().filter_map(|tensor| Some((tensor, matrices_of(&tensor.name)?))) {
        let line = TYPES.into_iter().find(|line| line.0 == tensor.kind);
        let own = line.map_or(format!("type {}", tensor.kind), |line| line.1.to_owned());
        let fits = |name: &&str| {
            Format::named(name).is_some_and(|format| tensor.shape[0].is_multiple_of(format.block_elements()))
        };
        let format = [line.map_or("q4_0", |line| line.2)].into_iter().find(fits).unwrap_or(DENSE);
        if line.is_some_and(|line| line.2 == DENSE) {
            dense.insert(own);
        } else if own != format {
            lacking.insert(format!("{own} ({format} stands in for it)"));
        }
        *counts.entry(format).or_default() += 1;
        kinds.iter().for_each(|&kind| layers.entry((kind, format)).or_default().extend(layer));
    }
    let usual = counts.iter().max_by_key(|(_, count)| **count).map_or(DENSE, |(format, _)| *format);
    let entry = |(&(kind, format), own): (&(Matrix, &str), &Vec<u64>)| {
        let is_alone = layers.keys().filter(|other| other.0 == kind).count() == 1;
        let own: Vec<_> = own.iter().copied().collect::<BTreeSet<_>>().into_iter().collect();
        if is_alone { format!("{kind}:{format}") } else { format!("{kind}:{format}:{}", layers_text(&own)) }
    };
    let mix = layers.iter().filter(|(key, _)| key.1 != usual).map(entry).reduce(|all, next| format!("{all};{next}"));
    lacking.extend((!is_whole).then(|| format!("the file's other parts ({usual} stands in for them)")));
    let note = lacking.into_iter().reduce(|all, next| format!("{all}, {next}"));
    let dtype = dense.first().filter(|_| usual == DENSE).map_or("f16", String::as_str);
    spec.with("stored_dtype", dtype)
        .with("stored_weights", Some(usual).filter(|&format| format != DENSE))
        .with("stored_mix", mix)
        .with("stored_note", note.map(|types| format!("weights in {types}")))
}
