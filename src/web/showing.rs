//! What the worker that draws the results calls. Nothing here waits for the GPU, so it always answers.

use std::cell::RefCell;

use wasm_bindgen::prelude::wasm_bindgen;

use super::{Answer, schedules::Form, state::State};

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
}

/// Takes the adapter's description, as JSON.
#[wasm_bindgen(js_name = setDevice)]
pub fn set_device(info: &str) -> Answer<()> {
    let info = serde_json::from_str(info)?;
    STATE.with_borrow_mut(|state| state.device = Some(info));
    Ok(())
}

/// Makes the record with this `text` the one of the visitor's runs that is shown. With none, none is.
#[wasm_bindgen]
pub fn show(text: Option<String>) -> Answer<()> {
    Ok(STATE.with_borrow_mut(|state| state.show(text.as_deref()))?)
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

/// What `wgbench shader --web` prints for the workload of `fields`.
#[wasm_bindgen]
pub fn shader(fields: &str) -> Answer<String> {
    Ok(Form::parse(fields)?.schedule()?.web_shader()?)
}
