//! Reading what users give, and saving results without ever leaving half a file.

use std::{
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{Error, Record, Result, units};

/// Far above any suite or shader.
const MAX_TEXT_BYTES: u64 = 4 << 20;

/// Where records go by default.
const RESULTS: &str = "results";

pub fn read_text(path: &Path) -> Result<String> {
    read_up_to(path, MAX_TEXT_BYTES)
}

/// Reads UTF-8, or the UTF-16 that PowerShell's `>` writes.
pub fn read_up_to(path: &Path, limit: u64) -> Result<String> {
    let refuse = |why: String| Error::Input(format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    if read.map_err(|error| refuse(error.to_string()))? as u64 > limit {
        return Err(refuse(format!("it is past the limit of {}", units::bytes(limit))));
    }
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes[2..].as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes),
        _ => std::str::from_utf8(&bytes).ok().map(str::to_owned),
    };
    text.ok_or_else(|| refuse("it is not UTF-8 text; save it as UTF-8".to_owned()))
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    // The kind alone, since the error may name a temporary file that the user never asked for.
    Error::Input(format!("cannot write {}: {}; choose another place", path.display(), error.kind()))
}

/// A new file beside `path`, in a folder that is made if it is missing.
fn beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    // Those of an ordinary file, which the umask then narrows.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.prefix(".wgbench-").tempfile_in(folder)
}

fn staged(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = beside(path)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// A device or a pipe, such as `/dev/null`, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Finds out now, and not after the measuring, whether `path` can be written.
pub fn check_writable(path: &Path) -> Result<()> {
    let tried = match () {
        () if is_stream(path) => Ok(()),
        () if path.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        () => beside(path).map(drop),
    };
    tried.map_err(|error| cannot_write(path, &error))
}

/// Replaces `path` in one step, so that a crash leaves the old file or the new.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    // Through any link, which stays a link.
    let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let replace = || staged(&real, bytes)?.persist(&real).map(drop).map_err(|failure| failure.error);
    if is_stream(path) { fs::write(path, bytes) } else { replace() }.map_err(|error| cannot_write(path, &error))
}

/// Where a run's record is saved.
pub enum Destination {
    File(PathBuf),
    /// A file of a name that is not yet taken, in this folder.
    NewIn(PathBuf),
}

impl Destination {
    /// `output` is what `-o` gave, which names a folder if `many` records will go there.
    pub fn new(output: Option<&Path>, many: bool) -> Result<Self> {
        match output {
            Some(folder) if many || folder.is_dir() || folder.to_string_lossy().ends_with(std::path::is_separator) => {
                beside(&folder.join("record")).map_err(|error| cannot_write(folder, &error))?;
                Ok(Self::NewIn(folder.to_owned()))
            }
            Some(file) => check_writable(file).map(|()| Self::File(file.to_owned())),
            None => Ok(Self::NewIn(RESULTS.into())),
        }
    }

    /// Whether it can take the record again after each row.
    pub fn is_rewritable(&self) -> bool {
        !matches!(self, Self::File(path) if is_stream(path))
    }

    /// Returns where the record now is.
    pub fn save(&mut self, record: &Record) -> Result<PathBuf> {
        let text = serde_json::to_string_pretty(record).unwrap_or_default() + "\n";
        let path = match self {
            Self::File(path) => write(path, text.as_bytes()).map(|()| path.clone())?,
            Self::NewIn(folder) => create(&folder.join(file_stem(record)), text.as_bytes())
                .map_err(|error| cannot_write(folder, &error))?,
        };
        *self = Self::File(path.clone());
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

/// The first words of `text`, fit for a file's name.
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).take(6);
    words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(64).collect()
}

/// Such as `nvidia-h200-20261225-081331`, with any label before the time.
fn file_stem(record: &Record) -> String {
    let time = record.timestamp.replace(['-', ':', 'Z'], "").replace('T', "-");
    let parts = [slug(&record.device.name), slug(record.label().unwrap_or_default()), time];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}
