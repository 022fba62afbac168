//! Reads models' files. A model then travels as its figures, which are JSON that is short enough for a link.

use std::{
    cell::Cell,
    io::{self, Read},
};

use serde_json::{Value, json};
use wasm_bindgen::prelude::{JsError, JsValue, wasm_bindgen};

use super::{Answer, schedules::Form};
use crate::{Workload, model::Model, units};

/// The names of the presets.
#[wasm_bindgen]
pub fn models() -> Vec<String> {
    Workload::presets().into_iter().map(str::to_owned).collect()
}

/// The names of the quantised formats.
#[wasm_bindgen(js_name = weightFormats)]
pub fn weight_formats() -> Vec<String> {
    Workload::weight_formats()
}

/// The names of llama.cpp's mixes of those formats.
#[wasm_bindgen(js_name = weightMixes)]
pub fn weight_mixes() -> Vec<String> {
    crate::model::mix_names().iter().map(|&name| name.to_owned()).collect()
}

/// The figures of the model whose `config.json` has this text. Its quantisation may be in another file.
#[wasm_bindgen(js_name = configFigures)]
pub fn config_figures(
    name: &str,
    text: &str,
    other_name: Option<String>,
    other_text: Option<String>,
) -> Answer<String> {
    Ok(Model::from_config((name, text), other_name.as_deref().zip(other_text.as_deref()))?.to_link())
}

/// What follows the bytes that have been read of a file. It notes whether they were too few.
struct Unread<'a> {
    /// The number of the part, unless that has been read to its end.
    part: Option<usize>,
    short: &'a Cell<Option<usize>>,
}

impl Read for Unread<'_> {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.short.set(self.short.get().or(self.part));
        Ok(0)
    }
}

/// `starts` has the first bytes of each part of a GGUF file, and `ended` is not 0 for a part that has no more.
/// Returns JSON with either the model's `figures`, or the number of the part that is `short` of its header's end.
#[wasm_bindgen(js_name = ggufFigures)]
pub fn gguf_figures(name: &str, starts: Vec<JsValue>, ended: &[u8]) -> Answer<String> {
    let short = Cell::new(None);
    let parts = starts.iter().zip(ended).enumerate().map(|(number, (start, &ended))| {
        let rest = Unread { part: (ended == 0).then_some(number), short: &short };
        io::Cursor::new(js_sys::Uint8Array::new(start).to_vec()).chain(rest)
    });
    let model = Model::from_gguf(name, parts);
    Ok(match short.get() {
        Some(part) => json!({"short": part}).to_string(),
        None => json!({"figures": model?.to_link()}).to_string(),
    })
}

/// The name, the main sizes and the format of the whole model of `fields`, in one line.
#[wasm_bindgen]
pub fn sizes(fields: &str) -> Answer<String> {
    let rows = Form::parse(fields)?.workloads()?;
    let named = rows.first().and_then(|row| Some((row.model_names()?, row.shape())));
    let ([name, format], shape) = named.ok_or_else(|| JsError::new("only a whole model has sizes"))?;
    let words = [
        ("layers", "layers"),
        ("hidden", "width"),
        ("heads", "heads"),
        ("experts", "experts"),
        ("vocabulary", "vocabulary"),
    ];
    let size = |(key, word)| Some(format!("{word} {}, ", units::with_commas(shape.get(key).and_then(Value::as_u64)?)));
    Ok(format!("{name}: {}weights {format}", words.into_iter().filter_map(size).collect::<String>()))
}
