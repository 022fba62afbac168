//! What the worker that holds the GPU calls. It keeps no results: each goes to the page as it ends.

use std::cell::{Cell, RefCell};

use serde_json::{Value, json};
use wasm_bindgen::prelude::{JsError, JsValue, wasm_bindgen};

use super::{Answer, schedules};
use crate::{Choices, Control, Device, Error, Event, Note, Row, Shader, Stop, backend::browser::identity::IDENTITY};

thread_local! {
    /// A run takes it for as long as it lasts.
    static DEVICE: Cell<Option<Device>> = const { Cell::new(None) };
    static STOP: RefCell<Stop> = RefCell::default();
    static HIDDEN: Cell<bool> = const { Cell::new(false) };
    /// Whether the tab has been hidden at any time during the row in progress.
    static ROW_HIDDEN: Cell<bool> = const { Cell::new(false) };
}

/// Finds the browser's adapter, and returns its description as JSON. `identity` is an `Identity` as JSON.
#[wasm_bindgen]
pub async fn connect(identity: String) -> Answer<String> {
    IDENTITY.set(serde_json::from_str(&identity)?);
    let device = Device::best().await?;
    let info = serde_json::to_string(device.info())?;
    DEVICE.set(Some(device));
    Ok(info)
}

/// Observes the subgroup size and counts the compute units. Returns the new description, unless it was stopped.
#[wasm_bindgen]
pub async fn probe() -> Answer<Option<String>> {
    let probe = async |device: &mut Device, control: &Control<'_>| {
        device.probe(control).await.map(|()| json!(device.info()).to_string())
    };
    with_device(&|_| {}, probe).await
}

/// Runs the workload of `fields`, or else the default list. `tell` gets each event as JSON.
/// `chosen` is the text of the last event of that name, from any visit. Returns whether the run came to its end.
#[wasm_bindgen]
pub async fn run(fields: Option<String>, chosen: Option<String>, tell: js_sys::Function) -> Answer<bool> {
    let say = |told: Value| drop(tell.call1(&JsValue::NULL, &told.to_string().into()));
    // The version that the choices hold for, and the choices.
    let kept: RefCell<(String, Choices)> =
        RefCell::new(chosen.and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default());
    let emit = |event: Event| {
        if let Event::Finished(outcome) = &event
            && !outcome.choices.is_empty()
        {
            kept.borrow_mut().1.add(&outcome.choices);
            say(json!({"chosen": json!(*kept.borrow()).to_string()}));
        }
        say(told(event));
    };
    let work = async |device: &mut Device, control: &Control<'_>| {
        if kept.borrow().0 != device.choices_version() {
            kept.replace((device.choices_version(), Choices::default()));
        }
        device.use_choices(&kept.borrow().1);
        let all = match &fields {
            Some(fields) => vec![schedules::one(fields)?],
            None => schedules::default_run(device.info())?,
        };
        for schedule in all {
            device.run_schedule(&schedule, control).await?;
        }
        Ok(())
    };
    Ok(with_device(&emit, work).await?.is_some())
}

/// Returns what `work` gives, or `None` if it was stopped.
async fn with_device<T>(
    emit: &dyn Fn(Event),
    work: impl AsyncFnOnce(&mut Device, &Control<'_>) -> crate::Result<T>,
) -> Answer<Option<T>> {
    let mut device = DEVICE.take().ok_or_else(|| JsError::new("there is no adapter, or it is busy with a run"))?;
    STOP.set(Stop::default());
    ROW_HIDDEN.set(HIDDEN.get());
    let control = Control::new(STOP.with_borrow(Stop::clone), emit);
    let ended = work(&mut device, &control).await;
    DEVICE.set(Some(device));
    match ended {
        Ok(value) => Ok(Some(value)),
        Err(Error::Stopped) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// What the page is told of `event`. Rows go as texts, since JavaScript would round their largest integers.
fn told(event: Event) -> Value {
    match event {
        Event::Started { index, total, workload } => {
            ROW_HIDDEN.set(HIDDEN.get());
            json!({"started": {"index": index, "total": total, "label": workload.label()}})
        }
        Event::Recorded(_) => json!({}),
        Event::Phase(phase) => json!({"phase": phase.to_string()}),
        Event::Peaks(peaks) => {
            let rows = json!(peaks.iter().map(marked).collect::<Vec<_>>()).to_string();
            json!({"peaks": {"rows": rows, "reason": peaks.iter().find_map(|row| row.reason.as_ref())}})
        }
        Event::Finished(outcome) => {
            let (row, wgsl) = (marked(&outcome.row), joined(&outcome.shaders));
            json!({"finished": {"row": json!(row).to_string(), "wgsl": wgsl, "status": row.status, "reason": row.reason}})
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

fn joined(shaders: &[Shader]) -> String {
    let texts = shaders.iter().enumerate().map(|(index, shader)| match shaders.len() {
        1 => shader.source(),
        count => format!("// ======== Shader {} of {count}: {}\n{}", index + 1, shader.label(), shader.source()),
    });
    texts.collect::<Vec<_>>().join("\n")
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
