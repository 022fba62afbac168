//! Where a run's record goes. It replaces a file only if `-o` or `--resume` names it.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::files::{beside, cannot_write, check_writable, is_stream, slug, staged, write};
use crate::{Record, Result};

/// Where records go by default.
const RESULTS: &str = "results";

pub struct Destination {
    place: Place,
    named: bool,
}

enum Place {
    File(PathBuf),
    /// A file of a name that is not yet taken, in this folder.
    NewIn(PathBuf),
}

impl Destination {
    /// `output` is what `-o` gave, which names a folder if `many` records will go there.
    pub fn new(output: Option<&Path>, many: bool) -> Result<Self> {
        let place = match output {
            Some(folder) if many || folder.is_dir() || folder.to_string_lossy().ends_with(std::path::is_separator) => {
                beside(&folder.join("record")).map_err(|error| cannot_write(folder, &error))?;
                Place::NewIn(folder.to_owned())
            }
            Some(file) => check_writable(file).map(|()| Place::File(file.to_owned()))?,
            None => Place::NewIn(RESULTS.into()),
        };
        Ok(Self { place, named: output.is_some() })
    }

    pub fn was_named(&self) -> bool {
        self.named
    }

    /// Whether it can take the record again after each row.
    pub fn is_rewritable(&self) -> bool {
        !matches!(&self.place, Place::File(path) if is_stream(path))
    }

    /// Returns where the record now is.
    pub fn save(&mut self, record: &Record) -> Result<PathBuf> {
        let text = serde_json::to_string_pretty(record).unwrap_or_default() + "\n";
        let path = match &self.place {
            Place::File(path) => write(path, text.as_bytes()).map(|()| path.clone())?,
            Place::NewIn(folder) => create(&folder.join(file_stem(record)), text.as_bytes())
                .map_err(|error| cannot_write(folder, &error))?,
        };
        self.place = Place::File(path.clone());
        Ok(path)
    }
}

/// Writes `stem.json`, or `stem-2.json` and so on: never over a file, even one made this instant.
fn create(stem: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
    let (mut file, mut number) = (staged(stem, bytes)?, 1);
    loop {
        let mut path = stem.as_os_str().to_owned();
        path.push(if number == 1 { ".json".to_owned() } else { format!("-{number}.json") });
        match file.persist_noclobber(&path) {
            Ok(_) => return Ok(path.into()),
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => {
                (file, number) = (failure.file, number + 1)
            }
            Err(failure) => return Err(failure.error),
        }
    }
}

/// Such as `nvidia-h200-20261225-081331`, with any label before the time.
fn file_stem(record: &Record) -> String {
    let time = record.timestamp.replace(['-', ':', 'Z'], "").replace('T', "-");
    let parts = [slug(&record.device.name), slug(record.label().unwrap_or_default()), time];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}
