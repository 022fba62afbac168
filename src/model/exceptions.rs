//! The key `except`, which lists the layers whose figures are not those that the other keys give.
//!
//! `head_dim:512:4+9;intermediate:12288:15-34` gives a figure, its value, and the layers where that holds.

use std::collections::BTreeMap;

use super::{
    Attention, Experts, KvSource, Layer, Model,
    matrices::{layers_text, parse_layers},
};
use crate::fields::{Field, Fields, MAX_DIMENSION, SpecError};

/// A figure that may differ from layer to layer. A flag is 0 or 1.
struct Figure {
    key: &'static str,
    /// Its value in a layer that is no exception, if that is not the usual layer's.
    usual: Option<u64>,
    /// A layer that lacks the figure gives none, and ignores a new one.
    get: fn(&Layer) -> Option<u64>,
    set: fn(&mut Layer, u64),
}

fn in_attention(layer: &mut Layer, change: impl FnOnce(&mut Attention)) {
    if let Some(attention) = layer.attention_mut() {
        change(attention);
    }
}

fn has_source(layer: &Layer, source: KvSource) -> Option<u64> {
    Some((layer.attention()?.kv_source == source).into())
}

fn set_source(layer: &mut Layer, source: KvSource, flag: u64) {
    in_attention(layer, |it| it.kv_source = if flag > 0 { source } else { KvSource::OwnMatrices });
}

const FIGURES: [Figure; 9] = [
    Figure {
        key: "heads",
        usual: None,
        get: |layer| Some(layer.attention()?.heads),
        set: |layer, count| in_attention(layer, |it| it.heads = count),
    },
    Figure {
        key: "kv_heads",
        usual: None,
        get: |layer| Some(layer.attention()?.kv_heads),
        set: |layer, count| in_attention(layer, |it| it.kv_heads = count),
    },
    Figure {
        key: "head_dim",
        usual: None,
        get: |layer| Some(layer.attention()?.head_dim),
        set: |layer, size| in_attention(layer, |it| it.head_dim = size),
    },
    Figure {
        key: "no_rope",
        usual: Some(0),
        get: |layer| Some(layer.attention()?.rope.is_none().into()),
        set: |layer, flag| in_attention(layer, |it| it.rope = it.rope.take().filter(|_| flag == 0)),
    },
    Figure {
        key: "keys_as_values",
        usual: Some(0),
        get: |layer| has_source(layer, KvSource::KeysAsValues),
        set: |layer, flag| set_source(layer, KvSource::KeysAsValues, flag),
    },
    Figure {
        key: "shared_cache",
        usual: Some(0),
        get: |layer| has_source(layer, KvSource::EarlierLayer),
        set: |layer, flag| set_source(layer, KvSource::EarlierLayer, flag),
    },
    Figure {
        key: "intermediate",
        usual: None,
        get: |layer| Some(layer.ffn.intermediate),
        set: |layer, width| layer.ffn.intermediate = width,
    },
    Figure {
        key: "shared_intermediate",
        usual: None,
        get: |layer| layer.ffn.experts?.shared,
        set: |layer, width| layer.ffn.experts.iter_mut().for_each(|it| it.shared = Some(width)),
    },
    Figure {
        key: "experts",
        usual: None,
        get: |layer| Some(layer.ffn.experts.map_or(1, |it| it.count)),
        set: |layer, count| {
            layer.ffn.experts = layer.ffn.experts.filter(|_| count > 1).map(|it| Experts { count, ..it });
        },
    },
];

/// Layers' numbers, with `4-7` for a run of three or more.
fn runs_text(layers: &[usize]) -> String {
    let run = |run: &[usize]| match *run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => layers_text(run),
    };
    layers.chunk_by(|a, b| a + 1 == *b).map(run).collect::<Vec<_>>().join("+")
}

impl Model {
    pub(super) fn read_exceptions(&mut self, fields: &Fields) -> Result<(), SpecError> {
        let text = fields.text("except").unwrap_or_default();
        for entry in text.split_terminator(';') {
            let parsed = || {
                let [key, value, layers] = entry.split(':').collect::<Vec<_>>()[..] else { return None };
                let value = value.parse().ok().filter(|value| (1..=MAX_DIMENSION).contains(value))?;
                Some((FIGURES.iter().find(|figure| figure.key == key)?, value, parse_layers(layers)?))
            };
            let (figure, value, numbers) = parsed().ok_or_else(|| {
                let keys = FIGURES.map(|figure| figure.key).join(", ");
                let why = format!("`except` must read like head_dim:512:4+9-11, not `{entry}`. The figures are {keys}");
                SpecError::new("except", why)
            })?;
            for (_, layer) in self.layers.iter_mut().enumerate().filter(|(number, _)| numbers.contains(number)) {
                (figure.set)(layer, value);
            }
        }
        Ok(())
    }

    /// The key for the layers that differ from the `usual` one, if any do.
    pub(super) fn exceptions_field(&self, usual: &Layer) -> Option<Field> {
        let mut entries = Vec::new();
        for figure in FIGURES.iter().filter(|figure| figure.key != "no_rope" || self.layout.places.is_none()) {
            let (usual, mut layers_of) = (figure.usual.or((figure.get)(usual)), BTreeMap::<_, Vec<_>>::new());
            for (number, layer) in self.layers.iter().enumerate() {
                if let Some(value) = (figure.get)(layer).filter(|&value| Some(value) != usual) {
                    layers_of.entry(value).or_default().push(number);
                }
            }
            entries.extend(
                layers_of.iter().map(|(value, layers)| format!("{}:{value}:{}", figure.key, runs_text(layers))),
            );
        }
        (!entries.is_empty()).then(|| Field::always("except", entries.join(";")))
    }
}
