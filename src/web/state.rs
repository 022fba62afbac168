//! What the page holds: the visitor's record, and the records that stand beside it.

use serde_json::Value;

use crate::{DeviceInfo, Error, Record, Result, Row, Status, compare::fleet::Run, output::html::live, record::figures};

/// More would make the charts unreadable.
const MAX_OPENED: usize = 16;

const NOT_KEPT: &str = "// The shaders of an earlier visit are not kept. Run the row again to see them.";

#[derive(Default)]
pub struct State {
    /// It is `None` without an adapter.
    own: Option<Record>,
    /// The WGSL of each of the visitor's rows.
    shaders: Vec<String>,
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
    pub fn measured(&self) -> Option<&Record> {
        self.own.as_ref().filter(|record| !(record.results.is_empty() && record.peaks.is_empty()))
    }

    pub fn set_device(&mut self, info: DeviceInfo) {
        self.own.get_or_insert_with(|| Record::new(info.clone())).device = info.clone();
    }

    pub fn clear(&mut self) {
        self.own = self.own.take().map(|record| Record::new(record.device));
        self.shaders.clear();
    }

    /// New rows may join an earlier visit's only if the adapter, the browser and wgbench are all the same.
    /// Otherwise that visit's record is shown beside them.
    pub fn restore(&mut self, text: &str) -> Result<()> {
        const NAME: &str = "your earlier visit";
        let earlier = read(NAME, text)?.record;
        let facts = |Record { device: it, tool, .. }: &Record| {
            (it.name.clone(), it.driver.clone(), it.limits.clone(), it.features.clone(), tool.clone())
        };
        if self.own.as_ref().is_none_or(|own| facts(own) != facts(&earlier)) {
            return self.open(NAME, text);
        }
        self.shaders = vec![NOT_KEPT.to_owned(); earlier.results.len()];
        self.own = Some(earlier);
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
        live::sections(None, &[], std::slice::from_ref(&run))?;
        self.opened.push(run);
        Ok(())
    }

    pub fn close(&mut self, name: &str) {
        self.opened.retain(|run| run.name != name);
    }

    /// A row takes the place of an earlier one of its workload and kernel, but a skipped one never a result's.
    pub fn add_row(&mut self, row: Row, wgsl: String) {
        let Some(Record { results, .. }) = &mut self.own else { return };
        match results.iter().position(|old| (&old.id, &old.kernel) == (&row.id, &row.kernel)) {
            Some(_) if row.status == Status::Skipped => {}
            Some(index) => (results[index], self.shaders[index]) = (row, wgsl),
            None => {
                results.push(row);
                self.shaders.push(wgsl);
            }
        }
    }

    /// Each takes the place of the same peak of an earlier run.
    pub fn add_peaks(&mut self, rows: Vec<Row>) {
        let Some(Record { peaks, .. }) = &mut self.own else { return };
        for row in rows {
            match peaks.iter_mut().find(|old| old.id == row.id) {
                Some(old) => *old = row,
                None => peaks.push(row),
            }
        }
    }

    pub fn wgsl(&self, row: usize) -> String {
        self.shaders.get(row).cloned().unwrap_or_default()
    }

    pub fn sections(&self) -> Result<Value> {
        live::sections(self.own.as_ref(), &self.references, &self.opened)
    }
}
