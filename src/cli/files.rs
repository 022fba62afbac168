//! Reading what users give, and saving results without ever leaving half a file.

use std::{
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{Error, Result, units};

/// Far above any suite, sheet or config.
const MAX_TEXT_BYTES: u64 = 4 << 20;

pub fn read_text(path: &Path) -> Result<String> {
    read_up_to(path, MAX_TEXT_BYTES)
}

/// The text that is left in `input`, which comes from `path`.
pub fn read_stream(path: &Path, input: impl Read) -> Result<String> {
    let refuse = |why: String| Error::Input(format!("cannot read {}: {why}", path.display()));
    match io::read_to_string(input.take(MAX_TEXT_BYTES + 1)).map_err(|error| refuse(error.to_string()))? {
        text if text.len() as u64 > MAX_TEXT_BYTES => {
            Err(refuse(format!("it is past the limit of {}", units::bytes(MAX_TEXT_BYTES))))
        }
        text => Ok(text),
    }
}

/// Whether a flag's value names a file, and not something built in.
pub fn is_path(value: &str) -> bool {
    value.contains(['.', '/', '\\'])
}

/// Reads UTF-8, or the UTF-16 that PowerShell's `>` writes.
pub fn read_up_to(path: &Path, limit: u64) -> Result<String> {
    let refuse = |why: String| Error::Input(format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    // A pipe has no size until it has been read.
    let size = fs::File::open(path).and_then(|file| match file.metadata()?.len() {
        size if size > limit => Ok(size),
        _ => file.take(limit + 1).read_to_end(&mut bytes).map(|size| size as u64),
    });
    if size.map_err(|error| refuse(error.to_string()))? > limit {
        return Err(refuse(format!("it is past the limit of {}", units::bytes(limit))));
    }
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes[2..].as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    text.map(|text| text.trim_start_matches('\u{feff}').to_owned())
        .ok_or_else(|| refuse("it is not UTF-8 text; save it as UTF-8".to_owned()))
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Error {
    // The kind alone, since the error may name a temporary file that the user never asked for.
    Error::Input(format!("cannot write {}: {}; choose another place", path.display(), error.kind()))
}

/// A new file beside `path`, in a folder that is made if it is missing.
pub fn beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    // Those of an ordinary file, which the umask then narrows.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.prefix(".wgbench-").tempfile_in(folder)
}

pub fn staged(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = beside(path)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Where `path` leads, through any link; itself if nothing is there yet.
pub fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// A device or a pipe, such as `/dev/null`, which must be written to and not replaced.
pub fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Finds out now, and not after the measuring, whether `path` can be written.
pub fn check_writable(path: &Path) -> Result<()> {
    let tried = match () {
        () if is_stream(path) => Ok(()),
        () if path.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        // Replacing it would get round its permissions.
        () if fs::metadata(path).is_ok_and(|found| found.permissions().readonly()) => {
            Err(io::ErrorKind::PermissionDenied.into())
        }
        // A full disk still has room for an empty file.
        () => staged(&real(path), b"\n").map(drop),
    };
    tried.map_err(|error| cannot_write(path, &error))
}

/// Replaces `path` in one step, so that a crash leaves the old file or the new.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    // Through any link, which stays a link.
    let real = real(path);
    let replace = || staged(&real, bytes)?.persist(&real).map(drop).map_err(|failure| failure.error);
    if is_stream(path) { fs::write(path, bytes) } else { replace() }.map_err(|error| cannot_write(path, &error))
}

/// The first words of `text`, fit for a file's name.
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).take(6);
    words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(64).collect()
}
