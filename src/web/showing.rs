//! What the worker that holds the results calls. Nothing here waits for the GPU, so it always answers.

use std::cell::RefCell;

use wasm_bindgen::prelude::wasm_bindgen;

use super::{Answer, schedules, state::State};
use crate::{Record, Workload, model::Model};

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
}

/// Takes the adapter's description, as JSON. The first call starts the visitor's record.
#[wasm_bindgen(js_name = setDevice)]
pub fn set_device(info: &str) -> Answer<()> {
    let info = serde_json::from_str(info)?;
    STATE.with_borrow_mut(|state| state.set_device(info));
    Ok(())
}

#[wasm_bindgen(js_name = addRow)]
pub fn add_row(row: &str, wgsl: String) -> Answer<()> {
    let row = serde_json::from_str(row)?;
    STATE.with_borrow_mut(|state| state.add_row(row, wgsl));
    Ok(())
}

#[wasm_bindgen(js_name = addPeaks)]
pub fn add_peaks(rows: &str) -> Answer<()> {
    let rows = serde_json::from_str(rows)?;
    STATE.with_borrow_mut(|state| state.add_peaks(rows));
    Ok(())
}

/// Forgets the visitor's results.
#[wasm_bindgen]
pub fn clear() {
    STATE.with_borrow_mut(State::clear);
}

/// The visitor's record as JSON, if it has any results.
#[wasm_bindgen]
pub fn record() -> Option<String> {
    STATE.with_borrow(|state| state.measured().map(Record::to_json))
}

/// Takes back what [`record`] gave on an earlier visit.
#[wasm_bindgen]
pub fn restore(text: &str) -> Answer<()> {
    Ok(STATE.with_borrow_mut(|state| state.restore(text))?)
}

#[wasm_bindgen(js_name = addReference)]
pub fn add_reference(name: &str, text: &str) -> Answer<()> {
    Ok(STATE.with_borrow_mut(|state| state.add_reference(name, text))?)
}

#[wasm_bindgen(js_name = openRecord)]
pub fn open_record(name: &str, text: &str) -> Answer<()> {
    Ok(STATE.with_borrow_mut(|state| state.open(name, text))?)
}

/// Removes the opened record of this name.
#[wasm_bindgen(js_name = closeRecord)]
pub fn close_record(name: &str) {
    STATE.with_borrow_mut(|state| state.close(name));
}

/// JSON: the HTML of each part of the page, under the id of its element.
#[wasm_bindgen]
pub fn sections() -> Answer<String> {
    Ok(STATE.with_borrow(State::sections)?.to_string())
}

/// The shaders that the visitor's row of this number ran.
#[wasm_bindgen]
pub fn wgsl(row: usize) -> String {
    STATE.with_borrow(|state| state.wgsl(row))
}

/// What `wgbench shader --web` prints for the workload of `fields`.
#[wasm_bindgen]
pub fn shader(fields: &str) -> Answer<String> {
    Ok(schedules::one(fields)?.web_shader()?)
}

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

/// The figures of the model whose `config.json` has this text, as JSON that is short enough for a link.
#[wasm_bindgen]
pub fn figures(name: &str, text: &str) -> Answer<String> {
    Ok(Model::from_config((name, text), None)?.to_link())
}
