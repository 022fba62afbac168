//! `run --resume`: the earlier record, and whether this run may add to it.

use std::path::{Path, PathBuf};

use super::{files, note, records::MAX_RECORD_BYTES};
use crate::{DeviceInfo, Error, Options, Record, Result, units::decimal};

pub struct Earlier {
    pub path: PathBuf,
    pub record: Record,
}

impl Earlier {
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let refuse = |why: String| Error::Input(format!("cannot resume {}: {why}", path.display()));
        let record = Record::from_json(&files::read_up_to(path, MAX_RECORD_BYTES)?);
        let record = record.map_err(|error| refuse(error.to_string()))?;
        let inputs = (options.seed, decimal(options.input_range));
        if let Some(row) = record.results.iter().find(|row| (row.seed, row.input_range) != inputs) {
            return Err(refuse(format!(
                "it has other inputs; give --seed {} --input-range {}",
                row.seed, row.input_range
            )));
        }
        let now = Record::new(DeviceInfo::default()).tool;
        if (&record.tool.version, &record.tool.commit) != (&now.version, &now.commit) {
            note(&format!("warning: {} is from another build of wgbench, and will go on naming it", path.display()));
        }
        Ok(Self { path: path.to_owned(), record })
    }

    /// A record speaks for one card under one driver.
    pub fn check_device(&self, device: &DeviceInfo) -> Result<()> {
        let identity = |info: &DeviceInfo| {
            let overrides = info.overrides.iter().map(|(name, value)| format!("{name} {value}"));
            let facts = [Some(info.api.clone()), info.driver.clone(), info.pci.clone()].into_iter().flatten();
            format!("{} ({})", info.name, facts.chain(overrides).collect::<Vec<_>>().join(", "))
        };
        let (then, now) = (identity(&self.record.device), identity(device));
        if then == now {
            return Ok(());
        }
        Err(Error::Input(format!(
            "cannot resume {}: it is of another device, {then}, and this run has {now}; choose that one with \
             --adapter, or leave --resume out",
            self.path.display()
        )))
    }
}
