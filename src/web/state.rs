//! What the page holds: the visitor's record, and the records that stand beside it.

use serde_json::Value;

use crate::{
    DeviceInfo, Error, Record, Result, Row, Shader, Status, compare::fleet::Run, output::html::live, record::figures,
};

/// More would make the charts unreadable.
const MAX_OPENED: usize = 16;

#[derive(Default)]
pub struct State {
    /// `None` without an adapter.
    pub own: Option<Record>,
    /// For each of the visitor's rows.
    shaders: Vec<Vec<Shader>>,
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
    pub fn add_reference(&mut self, name: &str, text: &str) -> Result<()> {
        self.references.push(read(name, text)?);
        Ok(())
    }

    /// A record that cannot be drawn is refused, so that it does not spoil the rest.
    pub fn open(&mut self, name: &str, text: &str) -> Result<()> {
        let run = read(name, text)?;
        if self.opened.iter().any(|other| other.record == run.record) {
            return Ok(());
        }
        if self.opened.len() >= MAX_OPENED {
            return Err(Error::Input(format!(
                "{name}: the page shows up to {MAX_OPENED} records; for more, use `wgbench report`"
            )));
        }
        live::sections(None, &[], std::slice::from_ref(&run))?;
        self.opened.push(run);
        Ok(())
    }

    /// A row takes the place of an earlier one of its workload and kernel, but a skipped one never a result's.
    pub fn add_row(&mut self, row: Row, shaders: Vec<Shader>) {
        let Some(Record { results, .. }) = &mut self.own else { return };
        match results.iter().position(|old| (&old.id, &old.kernel) == (&row.id, &row.kernel)) {
            Some(_) if row.status == Status::Skipped => {}
            Some(index) => (results[index], self.shaders[index]) = (row, shaders),
            None => {
                results.push(row);
                self.shaders.push(shaders);
            }
        }
    }

    /// Keeps what the probes found in `info`.
    pub fn add_findings(&mut self, info: &DeviceInfo) {
        if let Some(Record { device, .. }) = &mut self.own {
            device.clone_from(info);
        }
    }

    /// Each takes the place of the same peak of an earlier run.
    pub fn add_peaks(&mut self, rows: impl Iterator<Item = Row>) {
        let Some(Record { peaks, .. }) = &mut self.own else { return };
        for row in rows {
            match peaks.iter_mut().find(|old| old.id == row.id) {
                Some(old) => *old = row,
                None => peaks.push(row),
            }
        }
    }

    pub fn wgsl(&self, row: usize) -> String {
        let shaders = self.shaders.get(row).map_or(&[][..], Vec::as_slice);
        let texts = shaders.iter().enumerate().map(|(index, shader)| match shaders.len() {
            1 => shader.source(),
            count => format!("// ======== Shader {} of {count}: {}\n{}", index + 1, shader.label(), shader.source()),
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    pub fn sections(&self) -> Result<Value> {
        live::sections(self.own.as_ref(), &self.references, &self.opened)
    }
}
