//! The tuning file: the parameters that `tune` found, for one device, driver and set of shaders.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{files, note};
use crate::{DeviceInfo, Error, Result, Tuned};

const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Tuning {
    format: u64,
    device: String,
    driver: String,
    /// A hash of every shader, since parameters that suit one version say little of the next.
    shaders: String,
    /// By class of workload.
    pub winners: BTreeMap<String, BTreeMap<String, u32>>,
}

/// The file for the device called `name` in a `folder` of the user's cache.
pub fn cached(folder: &str, name: &str) -> Option<PathBuf> {
    let folders = directories::ProjectDirs::from("", "", "wgbench")?;
    Some(folders.cache_dir().join(folder).join(format!("{}.json", files::slug(name))))
}

fn path(device: &DeviceInfo) -> Option<PathBuf> {
    cached("tuned", &format!("{} {}", device.api, device.name))
}

impl Tuning {
    fn empty(device: &DeviceInfo) -> Self {
        let driver = device.driver.clone().unwrap_or_default();
        Self {
            format: FORMAT,
            device: device.name.clone(),
            driver,
            shaders: Tuned::shaders_version(),
            winners: BTreeMap::new(),
        }
    }

    /// What is stored for `device`. A stale or damaged file counts as empty, with a warning.
    pub fn load(device: &DeviceInfo) -> Self {
        let empty = Self::empty(device);
        let Some(path) = path(device).filter(|path| path.exists()) else { return empty };
        let stored = files::read_text(&path).ok().and_then(|text| serde_json::from_str::<Self>(&text).ok());
        let why = match stored {
            None => "is damaged",
            Some(stored) if stored.format != FORMAT => "is of a later format",
            Some(stored) if (&stored.device, &stored.driver) != (&empty.device, &empty.driver) => {
                "is for another driver"
            }
            Some(stored) if stored.shaders != empty.shaders => "is for other shaders",
            Some(stored) => return stored,
        };
        note(&format!("warning: {} {why}, and is ignored; `wgbench tune` replaces it", path.display()));
        empty
    }

    /// Returns where it now is.
    pub fn save(&self, device: &DeviceInfo) -> Result<PathBuf> {
        let path = path(device)
            .ok_or_else(|| Error::Input("there is no cache folder to keep the tuning in; set HOME".to_owned()))?;
        files::write(&path, (serde_json::to_string_pretty(self).unwrap_or_default() + "\n").as_bytes()).map(|()| path)
    }
}
