//! The file that remembers which tilings were chosen on a device, so that its runs repeat.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{files, note, tuning};
use crate::{Choices, Device, Event, Outcome};

#[derive(Serialize, Deserialize)]
struct Stored {
    version: String,
    choices: Choices,
}

pub struct Remembered {
    path: Option<PathBuf>,
    version: String,
}

impl Remembered {
    pub fn of(device: &Device) -> Self {
        let (info, version) = (device.info(), device.choices_version());
        // A run with --compute-units or --wave-size must not wipe out the choices of ordinary runs.
        let overrides = info.overrides.iter().map(|(name, value)| format!("/{name}-{value}"));
        let folder: String = ["chosen".to_owned()].into_iter().chain(overrides).collect();
        Self { path: tuning::cached(&folder, &format!("{} {}", info.api, info.name)), version }
    }

    /// A stale or damaged file counts as empty. Nobody wrote it by hand, and the next run chooses again.
    pub fn load(&self) -> Choices {
        let stored =
            self.path.as_ref().and_then(|path| serde_json::from_str::<Stored>(&files::read_text(path).ok()?).ok());
        stored.filter(|stored| stored.version == self.version).map(|stored| stored.choices).unwrap_or_default()
    }

    /// Adds the choices of a row that has ended. The file is read again first, since another run may have added to it.
    pub fn hear(&self, event: &Event) {
        let Event::Finished(Outcome { choices: new, .. }) = event else { return };
        let Some(path) = self.path.as_ref().filter(|_| !new.is_empty()) else { return };
        let mut stored = Stored { version: self.version.clone(), choices: self.load() };
        stored.choices.add(new);
        if let Err(error) = files::write(path, serde_json::to_string(&stored).unwrap_or_default().as_bytes()) {
            static SAID: std::sync::Once = std::sync::Once::new();
            SAID.call_once(|| {
                note(&format!("warning: the next run will choose its tilings again, since {error} with XDG_CACHE_HOME"))
            });
        }
    }
}
