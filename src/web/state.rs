//! What the page shows: the adapter, one of the visitor's runs, and the records that stand beside it.

use serde_json::Value;

use crate::{DeviceInfo, Error, Record, Result, compare::fleet::Run, output::html::live, record::figures};

/// More would make the charts unreadable.
const MAX_OPENED: usize = 16;

#[derive(Default)]
pub struct State {
    pub device: Option<DeviceInfo>,
    /// It may have been made by another adapter, browser or release.
    own: Option<Record>,
    references: Vec<Run>,
    opened: Vec<Run>,
}

fn read(name: &str, text: &str) -> Result<Run> {
    let record = Record::from_json(text).map_err(|error| {
        Error::Input(format!("{name}: {error}. Choose a file that wgbench saved, or that this page downloaded."))
    })?;
    Ok(Run { name: name.to_owned(), record: figures::without_unchecked_figures(record) })
}

impl State {
    pub fn show(&mut self, text: Option<&str>) -> Result<()> {
        self.own = None;
        self.own = text.map(Record::from_json).transpose()?.map(figures::without_unchecked_figures);
        Ok(())
    }

    pub fn add_reference(&mut self, name: &str, text: &str) -> Result<()> {
        self.references.push(read(name, text)?);
        Ok(())
    }

    /// A record that cannot be drawn is refused, so that it does not spoil the rest.
    pub fn open(&mut self, name: &str, text: &str) -> Result<()> {
        let mut run = read(name, text)?;
        if self.opened.iter().any(|other| other.record == run.record) {
            return Ok(());
        }
        if self.opened.len() >= MAX_OPENED {
            return Err(Error::Input(format!(
                "{name}: the page shows up to {MAX_OPENED} records; for more, use `wgbench report`"
            )));
        }
        // Files from two folders may have one name.
        let mut names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name} ({number})")));
        run.name = names.find(|name| self.opened.iter().all(|other| other.name != *name)).unwrap_or_default();
        live::sections(None, None, &[], std::slice::from_ref(&run))?;
        self.opened.push(run);
        Ok(())
    }

    pub fn close(&mut self, name: &str) {
        self.opened.retain(|run| run.name != name);
    }

    pub fn sections(&self) -> Result<Value> {
        live::sections(self.device.as_ref(), self.own.as_ref(), &self.references, &self.opened)
    }
}
