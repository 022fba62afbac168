//! The format of each matrix of a GGUF file.

use super::{
    header::{Header, TensorInfo},
    names::names_of,
};
use crate::{
    format::{Dtype, Format},
    model::Model,
};

/// Matrices in f32 run in the type of the activations. That is said where they are more than this share of the weights.
const NOTABLE_SHARE: f64 = 0.01;

/// Gives `model` its type and its formats. Messages call the file `name`.
pub fn read(model: &mut Model, header: &Header, name: &str) {
    let (mut linears, mut found, mut absent) = (Vec::new(), Vec::<&TensorInfo>::new(), 0);
    for (layer, linear) in model.all_linears() {
        let prefix = layer.map(|layer| format!("blk.{layer}.")).unwrap_or_default();
        match names_of(linear.matrix).iter().find_map(|own| header.tensor(&format!("{prefix}{own}.weight"))) {
            Some(tensor) => {
                linears.push((layer, linear));
                found.push(tensor);
            }
            None => absent += 1,
        }
    }
    let formats: Vec<_> = found.iter().map(|tensor| Format::from_ggml(tensor.kind)).collect();
    model.set_formats(linears, formats.iter().map(|format| format.filter(|it| it.is_quantised())).collect());

    let size = |tensor: &&TensorInfo| tensor.shape.iter().map(|&length| length as f64).product::<f64>();
    let size_in =
        |format| found.iter().zip(&formats).filter(|it| *it.1 == Some(format)).map(|it| size(it.0)).sum::<f64>();
    let dense = [Format::F32, Format::Bf16, Format::F16].into_iter().max_by(|&a, &b| size_in(a).total_cmp(&size_in(b)));
    let dtype = dense.filter(|_| model.weights.is_none()).map_or(Dtype::F16, Format::dtype);
    model.dtype = Some(dtype);

    let usual = model.weights.unwrap_or(dtype.into());
    let is_wider = dtype != Dtype::F32 && size_in(Format::F32) > NOTABLE_SHARE * found.iter().map(size).sum::<f64>();
    let notes = [
        is_wider.then(|| "its matrices in f32 (they run in the type of the activations)".to_owned()),
        (header.missing_parts() > 0 && absent > 0).then(|| {
            format!("the types in the parts of the file that are missing ({absent} matrices are taken to be {usual})")
        }),
    ];
    model.stand_ins = notes.into_iter().flatten().reduce(|all, next| format!("{all}; {next}"));

    let unknown = found.iter().zip(&formats).find(|(_, format)| format.is_none());
    model.unknown_weights = match unknown {
        Some((TensorInfo { name: tensor, kind, .. }, _)) => {
            Some(format!("{name}: `{tensor}` has GGML's type {kind}, which wgbench lacks"))
        }
        None if found.is_empty() => Some(format!(
            "{name} lists no matrices, so their types are unknown. If it is split, put its parts beside it"
        )),
        None => None,
    };
}
