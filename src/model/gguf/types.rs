//! The format of each matrix of a GGUF file.

use std::collections::{BTreeMap, BTreeSet};

use super::header::Header;
use crate::{
    format::{Dtype, Format},
    model::{Matrix, Model},
};

/// GGML's types: the number, the name, and the format that is it or stands in for it. A stand-in is the nearest in size.
#[rustfmt::skip]
const TYPES: [(u32, &str, &str); 26] = [
    (0, "f32", Format::DENSE), (1, "f16", Format::DENSE), (30, "bf16", Format::DENSE),
    (2, "q4_0", "q4_0"), (8, "q8_0", "q8_0"), (12, "q4_k", "q4_k"), (14, "q6_k", "q6_k"), (39, "mxfp4", "mxfp4"),
    (3, "q4_1", "q4_0"), (6, "q5_0", "q4_0"), (7, "q5_1", "q4_0"), (20, "iq4_nl", "q4_0"), (9, "q8_1", "q8_0"),
    (10, "q2_k", "q4_k"), (11, "q3_k", "q4_k"), (13, "q5_k", "q6_k"), (23, "iq4_xs", "q4_k"),
    (16, "iq2_xxs", "q4_k"), (17, "iq2_xs", "q4_k"), (18, "iq3_xxs", "q4_k"), (19, "iq1_s", "q4_k"),
    (21, "iq3_s", "q4_k"), (22, "iq2_s", "q4_k"), (29, "iq1_m", "q4_k"), (34, "tq1_0", "q4_k"), (35, "tq2_0", "q4_k"),
];

/// The kinds of matrix that a tensor holds, and its layer. `has_one_gate_up` says that the gate is in `ffn_up`.
fn matrices_of(name: &str, has_one_gate_up: bool) -> Option<(&'static [Matrix], usize)> {
    let name = name.strip_suffix(".weight")?;
    let (layer, name) = match name.strip_prefix("blk.").and_then(|rest| rest.split_once('.')) {
        Some((layer, name)) => (layer.parse().ok()?, name),
        None => (0, name),
    };
    // Early files have a tensor for each expert, whose number follows the name.
    let kinds: &[_] = match name.split('.').next()?.trim_end_matches("_exps") {
        "token_embd" => &[Matrix::Embedding],
        "output" => &[Matrix::Head],
        "attn_qkv" => &[Matrix::Q, Matrix::K, Matrix::V],
        "attn_q" => &[Matrix::Q],
        "attn_k" => &[Matrix::K],
        "attn_v" => &[Matrix::V],
        "attn_output" => &[Matrix::Out],
        "ffn_gate" => &[Matrix::Gate],
        "ffn_up" if has_one_gate_up => &[Matrix::Gate, Matrix::Up],
        "ffn_up" => &[Matrix::Up],
        "ffn_down" => &[Matrix::Down],
        _ => return None,
    };
    Some((kinds, layer))
}

/// Gives `model` its type and its formats, and a note on the types that we lack.
pub fn read(model: &mut Model, header: &Header) -> Result<(), String> {
    let (mut found, mut counts) = (Vec::new(), BTreeMap::<&str, usize>::new());
    let (mut lacking, mut dense) = (BTreeSet::new(), BTreeSet::new());
    let [gate, up] = model.layout.gate_up;
    for tensor in &header.tensors {
        let Some((kinds, layer)) = matrices_of(&tensor.name, gate == up) else { continue };
        let line = TYPES.into_iter().find(|line| line.0 == tensor.kind);
        let own = line.map_or(format!("type {}", tensor.kind), |line| line.1.to_owned());
        let fits =
            |name: &&str| Format::named(name).is_some_and(|it| tensor.shape[0].is_multiple_of(it.block_elements()));
        let format = Some(line.map_or("q4_0", |line| line.2)).filter(fits).unwrap_or(Format::DENSE);
        if line.is_some_and(|line| line.2 == Format::DENSE) {
            dense.insert(own);
        } else if own != format {
            lacking.insert(format!("{own} ({format} stands in for it)"));
        }
        *counts.entry(format).or_default() += 1;
        found.extend(kinds.iter().map(|&kind| (kind, layer, Format::named(format))));
    }
    let (usual, _) = counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .ok_or("it lists no matrices, so their types are unknown; of a split model, merge the parts first")?;
    model.set_weights(Format::named(usual));
    for (kind, layer, format) in found {
        model.set_format(kind, format, |number| number == layer);
    }
    let stored = dense.first().filter(|_| model.weights.is_none()).and_then(|name| name.parse().ok());
    model.dtype = Some(stored.unwrap_or(Dtype::F16));
    lacking.extend((!header.is_whole()).then(|| format!("the file's other parts ({usual} stands in for them)")));
    let types = lacking.into_iter().reduce(|all, next| format!("{all}, {next}"));
    model.stand_ins = types.map(|types| format!("weights in {types}"));
    Ok(())
}
