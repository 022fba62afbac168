//! What the page's worker calls. `assets/web/wgbench.d.ts` gives the same to the type checker.

use std::cell::{Cell, RefCell};

use serde_json::json;
use wasm_bindgen::prelude::{JsError, JsValue, wasm_bindgen};

use super::{schedules, state::State};
use crate::{Control, Device, Error, Event, Note, Record, Row, Stop, Workload, backend::browser::identity::IDENTITY};

type Answer<T> = Result<T, JsError>;

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
    /// A run takes it for as long as it lasts.
    static DEVICE: Cell<Option<Device>> = const { Cell::new(None) };
    static STOP: RefCell<Stop> = RefCell::default();
    static HIDDEN: Cell<bool> = const { Cell::new(false) };
    /// Whether the tab has been hidden at any time during the row in progress.
    static ROW_HIDDEN: Cell<bool> = const { Cell::new(false) };
}

/// Finds the browser's adapter, and starts a record of it. `identity` is an `Identity` as JSON.
#[wasm_bindgen]
pub async fn connect(identity: String) -> Answer<()> {
    IDENTITY.set(serde_json::from_str(&identity)?);
    let device = Device::best().await?;
    STATE.with_borrow_mut(|state| state.own = Some(Record::new(device.info().clone())));
    DEVICE.set(Some(device));
    Ok(())
}

/// Observes the subgroup size and times the staircase of compute units, for the record.
#[wasm_bindgen]
pub async fn probe() -> Answer<bool> {
    let probe = async |device: &mut Device, control: &Control<'_>| {
        device.probe(control).await?;
        STATE.with_borrow_mut(|state| state.add_findings(device.info()));
        Ok(())
    };
    with_device(&|_| {}, probe).await
}

/// Runs the workload of `fields`, or else the quick list. `tell` gets each event as JSON.
#[wasm_bindgen]
pub async fn run(fields: Option<String>, tell: js_sys::Function) -> Answer<bool> {
    let schedule = fields.as_deref().map_or_else(schedules::quick, schedules::one)?;
    let emit = |event: Event| drop(tell.call1(&JsValue::NULL, &keep(event).to_string().into()));
    with_device(&emit, async |device, control| device.run_schedule(&schedule, control).await).await
}

/// Returns whether `work` came to its end, and was not stopped.
async fn with_device(
    emit: &dyn Fn(Event),
    work: impl AsyncFnOnce(&mut Device, &Control<'_>) -> crate::Result<()>,
) -> Answer<bool> {
    let mut device = DEVICE.take().ok_or_else(|| JsError::new("there is no adapter, or it is busy with a run"))?;
    STOP.set(Stop::default());
    ROW_HIDDEN.set(HIDDEN.get());
    let control = Control::new(STOP.with_borrow(Stop::clone), emit);
    let ended = work(&mut device, &control).await;
    DEVICE.set(Some(device));
    match ended {
        Ok(()) => Ok(true),
        Err(Error::Stopped) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Adds a finished row to the record. Returns what the page is told of `event`.
fn keep(event: Event) -> serde_json::Value {
    match event {
        Event::Started { index, total, workload } => {
            ROW_HIDDEN.set(HIDDEN.get());
            json!({"started": {"index": index, "total": total, "label": workload.label()}})
        }
        Event::Phase(phase) => json!({"phase": phase.to_string()}),
        Event::Peaks(peaks) => {
            STATE.with_borrow_mut(|state| state.add_peaks(peaks.iter().map(marked)));
            json!({"peaks": {"reason": peaks.iter().find_map(|row| row.reason.as_ref())}})
        }
        Event::Finished(outcome) => {
            let row = marked(&outcome.row);
            let told = json!({"finished": {"status": row.status, "reason": row.reason}});
            STATE.with_borrow_mut(|state| state.add_row(row, outcome.shaders.clone()));
            told
        }
    }
}

fn marked(row: &Row) -> Row {
    let mut row = row.clone();
    if ROW_HIDDEN.get() && row.median_ms.is_some() {
        let message = "the tab was hidden, and a browser slows hidden tabs; keep it in view and run again";
        row.warnings.push(Note { code: "hidden_tab".into(), message: message.into(), ..Note::default() });
    }
    row
}

/// Ends the run after the submission in flight.
#[wasm_bindgen]
pub fn stop() {
    STOP.with_borrow(Stop::request);
}

#[wasm_bindgen(js_name = setHidden)]
pub fn set_hidden(hidden: bool) {
    HIDDEN.set(hidden);
    ROW_HIDDEN.set(ROW_HIDDEN.get() || hidden);
}

#[wasm_bindgen(js_name = addReference)]
pub fn add_reference(name: &str, text: &str) -> Answer<()> {
    Ok(STATE.with_borrow_mut(|state| state.add_reference(name, text))?)
}

#[wasm_bindgen(js_name = openRecord)]
pub fn open_record(name: &str, text: &str) -> Answer<()> {
    Ok(STATE.with_borrow_mut(|state| state.open(name, text))?)
}

/// The visitor's record as JSON, if there is an adapter.
#[wasm_bindgen]
pub fn record() -> Option<String> {
    STATE.with_borrow(|state| state.own.as_ref().map(Record::to_json))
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
