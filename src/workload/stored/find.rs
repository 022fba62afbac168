//! Finds each of a graph's weights in a checkpoint, and refuses one that is missing or misshapen.

use std::collections::{HashMap, HashSet};

use super::source::{Order, Run, Sources};
use crate::{
    Error, Result,
    format::Format,
    model::{Checkpoint, GgufPlace, Model, StoredKind, StoredTensor},
    workload::{Form, Graph, Named, Role, Tensor, View},
};

impl Sources {
    /// `graph` is the plain one of `model`.
    pub fn new(graph: &Graph, model: &Model, file: &Checkpoint) -> Result<Self> {
        let mut weights: Vec<&Named> = Vec::new();
        for named in graph.named.iter().filter(|it| matches!(graph.tensors[it.view.tensor].role, Role::Input(_))) {
            // A dump gives a head's bias a second name.
            weights.extend(Some(named).filter(|_| weights.last().is_none_or(|last| last.view != named.view)));
        }
        let found = match file.architecture() {
            Some(_) => in_gguf(graph, &weights, model, file),
            None => in_safetensors(graph, &weights, model, file),
        };
        let mut sources = Self::default();
        for (tensor, run) in found.map_err(|why| Error::Input(format!("cannot load {}: {why}", file.name)))? {
            sources.0.entry(tensor.name.clone()).or_default().push(run);
        }
        Ok(sources)
    }
}

type Found<'a> = Result<Vec<(&'a Tensor, Run)>, String>;

/// The names that real checkpoints have for `name`: with or without the `root`, inside a model that has other towers too,
/// and with the first BERT's words for a norm's two parts.
fn spellings(name: &str, root: &str) -> impl Iterator<Item = String> {
    let bare = name.strip_prefix(root).unwrap_or(name);
    let names =
        [name, bare, &format!("model.language_model.{bare}"), &format!("language_model.{name}")].map(str::to_owned);
    let old = |name: &str| name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta");
    names.into_iter().flat_map(move |name| [old(&name), name])
}

/// The graph's names are those of Hugging Face's checkpoints, and the parts of one name follow one another.
fn in_safetensors<'a>(graph: &'a Graph, weights: &[&Named], model: &Model, file: &Checkpoint) -> Found<'a> {
    let mut totals = HashMap::<_, u64>::new();
    weights.iter().for_each(|named| *totals.entry(&named.name).or_default() += named.view.elements());
    let (mut found, mut taken) = (Vec::new(), HashMap::<_, u64>::new());
    for Named { name, view, shape, form } in weights {
        let from = spellings(name, model.layout.root).find_map(|name| file.tensors.get(&name));
        let from = from.ok_or_else(|| match model.weights {
            Some(_) => format!("it has no `{name}`. Of quantised weights, wgbench loads GGUF files, and no folder"),
            None => format!("it has no tensor `{name}`; see that its config.json and all its files are this model's"),
        })?;
        check(name, from, view.format, [totals[name], shape[shape.len() - 1]])?;
        let (start, width) = (taken.entry(name).or_default(), view.cols());
        let run = Run {
            first_line: view.offset / width,
            apart: (view.strides[View::ROW] / width).max(1),
            lines: view.elements() / width,
            width,
            from: from.clone(),
            start: *start,
            order: if *form == Form::Transposed { Order::Transposed } else { Order::AsStored },
            restore: (*form == Form::LessOne).then_some(|value| value + 1.0),
        };
        *start += view.elements();
        found.push((&graph.tensors[view.tensor], run));
    }
    Ok(found)
}

fn in_gguf<'a>(graph: &'a Graph, weights: &[&Named], model: &Model, file: &Checkpoint) -> Found<'a> {
    let (places, mut found) = (model.gguf_places(file), Vec::new());
    let halved: HashSet<_> = places.values().filter(|it| it.is_second_half).map(|it| &it.names[0]).collect();
    let mut ids: Vec<_> = weights.iter().map(|named| named.view.tensor).collect();
    ids.sort_by_key(|id| id.0);
    ids.dedup();
    let placed = ids.into_iter().map(|id| &graph.tensors[id]).map(|tensor| {
        let why =
            || format!("wgbench knows no place in it for `{}`; give the model's folder of safetensors", tensor.name);
        places.get(&tensor.name).map(|place| (tensor, place)).ok_or_else(why)
    });
    for (tensor, GgufPlace { names, is_second_half, paired, linear }) in placed.collect::<Result<Vec<_>, _>>()? {
        let is_transposed = linear.as_ref().is_some_and(|it| !it.transposed && !tensor.format.is_quantised());
        let (elements, turns) = (tensor.rows() * tensor.cols(), names.len() as u64);
        let is_by_element =
            tensor.shape.len() == 1 || (turns > 1 && (tensor.shape.len() == 2 || tensor.cols() == turns));
        let width = if is_by_element { 1 } else { tensor.cols() };
        for (name, turn) in names.iter().zip(0..) {
            let why = || format!("it has no tensor `{name}`; if it is split, put all its parts beside it");
            let from = file.tensors.get(name).ok_or_else(why)?;
            let is_half = halved.contains(name);
            let halves = 1 + u64::from(is_half);
            let row = if is_transposed { tensor.rows() } else { tensor.cols() / if is_by_element { turns } else { 1 } };
            let row = if tensor.cols() == turns && turns > 1 { tensor.rows() } else { row };
            check(name, from, tensor.format, [halves * elements / turns, row])?;
            // Each expert has its two halves together.
            let count = linear.as_ref().and_then(|it| it.experts).filter(|_| is_half).unwrap_or(1);
            let lines = elements / width / turns / count;
            found.extend((0..count).map(|expert| {
                let run = Run {
                    first_line: expert * lines + turn,
                    apart: turns,
                    lines,
                    width,
                    from: from.clone(),
                    start: (expert * halves + u64::from(*is_second_half)) * lines * width,
                    order: paired
                        .map_or(if is_transposed { Order::Transposed } else { Order::AsStored }, Order::Paired),
                    // GGUF has −exp(A) for a DeltaNet's rate A.
                    restore: name.ends_with(".ssm_a").then_some(|value| (-value).ln()),
                };
                (tensor, run)
            }));
        }
    }
    Ok(found)
}

/// Refuses `stored` unless it has so many `elements` in rows of `row`, in a type that can become `format`.
fn check(name: &str, stored: &StoredTensor, format: Format, [elements, row]: [u64; 2]) -> Result<(), String> {
    let size = |elements| if stored.kind == StoredKind::Bytes { format.bytes(elements) } else { elements };
    let own = match &stored.kind {
        StoredKind::Known(own) if *own == format || !format.is_quantised() => None,
        StoredKind::Bytes if format.is_quantised() => None,
        StoredKind::Known(own) => Some(own.to_string()),
        StoredKind::Bytes => Some("U8".to_owned()),
        StoredKind::Other(own) => Some(own.clone()),
    };
    if let Some(own) = own {
        return Err(format!(
            "`{name}` is stored as {own}, and this row needs {format}. wgbench quantises no weights; give a GGUF file \
             of that format, and leave --weights out"
        ));
    }
    if stored.elements() != size(elements) || stored.shape.last().is_some_and(|&own| own != size(row)) {
        return Err(format!(
            "`{name}` has the shape {:?}, and the model's figures call for {} rows of {}; see that they are this model's",
            stored.shape,
            elements / row,
            size(row)
        ));
    }
    Ok(())
}
