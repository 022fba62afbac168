//! What a worker that holds the GPU calls. It serves one run, and hands over the record as that grows.

use std::cell::{Cell, RefCell};

use serde_json::{Value, json};
use wasm_bindgen::prelude::{JsError, JsValue, wasm_bindgen};

use super::{
    Answer,
    schedules::{self, Form},
};
use crate::{
    Choices, Control, Device, Error, Event, Memory, Note, Record, Row, Schedule, Shader, Status, Stop,
    backend::browser::identity::IDENTITY,
};

thread_local! {
    /// A run takes it for as long as it lasts.
    static DEVICE: RefCell<Option<Device>> = const { RefCell::new(None) };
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

/// Observes the subgroup size and counts the compute units, unless `earlier` is what this returned for the same
/// adapter. Returns the new description.
#[wasm_bindgen]
pub async fn probe(earlier: Option<String>) -> Answer<String> {
    let earlier = earlier.map(|text| serde_json::from_str(&text)).transpose()?;
    with_device(async |device| {
        if !earlier.is_some_and(|info| device.adopt_probe(info)) {
            device.probe(&Control::default()).await?;
        }
        Ok(json!(device.info()).to_string())
    })
    .await
}

/// What `--fit --json` prints for the model of `fields`, within the adapter's limits if there is an adapter.
#[wasm_bindgen]
pub fn fit(fields: &str) -> Answer<String> {
    Ok(json!(Form::parse(fields)?.fit(memory())?).to_string())
}

fn memory() -> Memory {
    DEVICE.with_borrow(|device| device.as_ref().map(Device::memory)).unwrap_or_default()
}

/// Refuses what is wrong with `fields`, and a model that does not fit, before anything has run.
#[wasm_bindgen]
pub fn admit(fields: &str) -> Answer<()> {
    let form = Form::parse(fields)?;
    if !form.is_model() {
        return Ok(form.schedule().map(drop)?);
    }
    form.fit(memory())?.why_not().map_or(Ok(()), |why| Err(Error::TooLarge(why).into()))
}

/// Runs the workload of `fields`, or else the default list, and returns its record. `tell` gets each event as JSON.
/// `chosen` is the text of the last event of that name, from any visit.
#[wasm_bindgen]
pub async fn run(fields: Option<String>, chosen: Option<String>, tell: js_sys::Function) -> Answer<String> {
    let say = |told: Value| drop(tell.call1(&JsValue::NULL, &told.to_string().into()));
    with_device(async |device| {
        let form = fields.as_deref().map(Form::parse).transpose()?;
        let all: Vec<Schedule> = match &form {
            Some(form) => vec![form.schedule()?],
            None => schedules::default_run(device.info())?,
        };
        let version = device.choices_version();
        let kept = chosen.and_then(|text| serde_json::from_str::<(String, Choices)>(&text).ok());
        let choices = RefCell::new(kept.filter(|kept| kept.0 == version).map(|kept| kept.1).unwrap_or_default());
        device.use_choices(&choices.borrow());
        device.start_from_peaks(&[]);
        let record = RefCell::new(Record::new(device.info().clone()));
        let emit = |event: Event| {
            if let Event::Finished(outcome) = &event
                && !outcome.choices.is_empty()
            {
                choices.borrow_mut().add(&outcome.choices);
                say(json!({"chosen": json!((&version, &*choices.borrow())).to_string()}));
            }
            told(event, &mut record.borrow_mut()).into_iter().for_each(say);
        };
        ROW_HIDDEN.set(HIDDEN.get());
        let control = Control::new(Stop::default(), &emit);
        for schedule in all {
            if form.as_ref().is_some_and(Form::is_model) {
                device.run_awaited(&schedule, &control).await?;
            } else {
                device.run_schedule(&schedule, &control).await?;
            }
        }
        Ok(record.into_inner().to_json())
    })
    .await
}

async fn with_device<T>(work: impl AsyncFnOnce(&mut Device) -> crate::Result<T>) -> Answer<T> {
    let mut device = DEVICE.take().ok_or_else(|| JsError::new("there is no adapter, or it is busy with a run"))?;
    let ended = work(&mut device).await;
    DEVICE.set(Some(device));
    Ok(ended?)
}

/// Adds `event` to `record`, and returns what the caller is told of it. The record goes as a text, since JavaScript
/// would round its largest integers.
fn told(event: Event, record: &mut Record) -> Option<Value> {
    Some(match event {
        Event::Started { index, total, workload } => {
            ROW_HIDDEN.set(HIDDEN.get());
            json!({"index": index, "total": total, "label": workload.label(), "phase": "planning"})
        }
        Event::Phase(phase) => json!({"phase": phase.to_string()}),
        Event::Peaks(peaks) => {
            record.add_peaks(&peaks.iter().map(marked).collect::<Vec<_>>());
            json!({"json": record.to_json()})
        }
        Event::Finished(outcome) => {
            let row = add(&mut record.results, marked(&outcome.row))?;
            json!({"json": record.to_json(), "finished": {"row": row, "wgsl": joined(&outcome.shaders)}})
        }
        Event::Recorded(_) => return None,
    })
}

/// A row takes the place of an earlier one of its workload and kernel, unless it was skipped. Returns its number.
fn add(rows: &mut Vec<Row>, row: Row) -> Option<usize> {
    match rows.iter().position(|old| (&old.id, &old.kernel) == (&row.id, &row.kernel)) {
        Some(_) if row.status == Status::Skipped => None,
        Some(index) => {
            rows[index] = row;
            Some(index)
        }
        None => {
            rows.push(row);
            Some(rows.len() - 1)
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

#[wasm_bindgen(js_name = setHidden)]
pub fn set_hidden(hidden: bool) {
    HIDDEN.set(hidden);
    ROW_HIDDEN.set(ROW_HIDDEN.get() || hidden);
}
