//! Keeps a run's record: saves it after each row, so that a crash loses one at most, and shows it at the end.

use std::path::{Path, PathBuf};

use super::{Exit, destination::Destination, files, flags::RunFlags, note, show};
use crate::{DeviceInfo, DeviceKind, Error, Outcome, Record, Result, Row, Status};

pub struct Keeper {
    record: Record,
    label: Option<String>,
    destination: Destination,
    json: bool,
    dump: Option<PathBuf>,
    /// How the last attempt to save went.
    saved: Option<Result<PathBuf>>,
    /// Why the dump could not be written.
    trouble: Option<Error>,
}

impl Keeper {
    pub fn new(destination: Destination, flags: &RunFlags) -> Self {
        let (label, json, dump) = (flags.label.clone(), flags.json, flags.dump.clone());
        Self { record: Record::new(DeviceInfo::default()), label, destination, json, dump, saved: None, trouble: None }
    }

    pub fn keep(&mut self, record: &Record) {
        self.record = record.clone().with_label(self.label.as_deref());
    }

    /// Saves the record, which has the row of `outcome` by now, and that row's dump.
    pub fn save(&mut self, Outcome { dump, .. }: &Outcome) {
        if self.destination.is_rewritable() {
            self.saved = Some(self.destination.save(&self.record));
        }
        self.trouble = self.dump.as_deref().and_then(|path: &Path| match dump {
            Some(bytes) => files::write(path, bytes).err(),
            None => Some(Error::Input(format!("{} was not written, since the row did not run", path.display()))),
        });
    }

    /// Saving comes first, and its failure last: neither a full disk nor a dead terminal loses the results.
    pub fn finish(mut self) -> Result<Exit> {
        let record = &self.record;
        if record.results.is_empty() {
            return Ok(Exit::Fine);
        }
        let saved = self.saved.take().unwrap_or_else(|| self.destination.save(record));
        if self.json {
            show(&(record.to_json() + "\n"))?;
            warn_beside_json(record);
        } else {
            show(&record.table_within(super::width()))?;
        }
        match saved {
            Ok(path) if self.json => note(&format!("saved {}", path.display())),
            Ok(path) => show(&format!("\nsaved {}\n", path.display()))?,
            Err(error) if self.destination.was_named() => return Err(error),
            Err(error) => note(&format!("warning: the record was not saved: {error} with -o")),
        }
        let swept: Vec<_> = record.results.iter().filter(|row| !row.sweep.is_empty()).collect();
        if record.results.iter().any(Row::has_invalid_kernel) {
            Ok(Exit::BadInput)
        } else if record.results.iter().chain(&record.peaks).any(Row::is_broken) {
            Ok(Exit::Failed)
        } else if !swept.is_empty() && swept.iter().all(|row| row.status == Status::Skipped) {
            Err(Error::Input("no combination of the sweep could run; each row says why".to_owned()))
        } else if let Some(why) = why_never_ran(record) {
            Err(Error::Input(why))
        } else {
            self.trouble.map_or(Ok(Exit::Fine), Err)
        }
    }
}

/// The reason, if the record has rows of a user's kernel and all were skipped.
fn why_never_ran(record: &Record) -> Option<String> {
    let mut own = record.results.iter().filter(|row| row.is_users());
    let first = own.clone().next().filter(|_| own.all(|row| row.status == Status::Skipped))?;
    Some(format!("your kernel never ran: {}", first.reason.as_deref().unwrap_or_default()))
}

/// What the table would have said in its header and footnotes.
fn warn_beside_json(record: &Record) {
    if record.device.kind == DeviceKind::Software {
        note(&format!("warning: {} is a software adapter, not a GPU", record.device.name));
    }
    for row in record.results.iter().chain(&record.peaks) {
        row.reason.iter().for_each(|reason| note(&format!("{}: {}: {reason}", row.status, row.id)));
        row.warnings.iter().for_each(|warning| note(&format!("warning: {}: {}", row.id, warning.message)));
    }
}
