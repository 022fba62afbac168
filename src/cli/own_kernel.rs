//! Reads the files of a user's kernel.

use std::path::{Path, PathBuf};

use super::{files, records::has_extension, show};
use crate::{Error, Kernels, Result, output::terminal::printable};

/// Several times the largest built-in kernel, fully unrolled.
const MAX_KERNEL_BYTES: u64 = 512 << 10;

/// `opened` gains the path of each file that it tried to read. A shader with no header is an error that comes with a
/// starting TOML file: on stdout if `may_print`, and otherwise within the message.
pub fn read(path: &str, may_print: bool, opened: &mut Vec<PathBuf>) -> Result<Kernels> {
    let mut read = |path: PathBuf| {
        opened.push(path.clone());
        Ok((path.display().to_string(), files::read_up_to(&path, MAX_KERNEL_BYTES)?))
    };
    let (file, (_, text)) = (Path::new(path), read(path.into())?);
    if has_extension(file, &["toml"]) {
        return Kernels::from_toml(path, &text, |source| read(file.with_file_name(source)));
    }
    let error = match Kernels::from_source(path, &text) {
        Err(error) if has_extension(file, &["wgsl"]) && !text.contains("//! bindings") => error,
        other => return other,
    };
    let toml = Kernels::starting_toml(path, &text)
        .map_err(|other| Error::Input(format!("{error}\nAs it stands no TOML file could run it: {other}")))?;
    let (beside, quoted) = (file.with_extension("toml").display().to_string(), format!("\n\n{toml}"));
    let quoted = if may_print { show(&printable(&toml)).map(|()| "")? } else { &quoted };
    Err(Error::Input(format!(
        "{error}\nTo run it as it is, save the TOML that was printed as {beside}, and give --kernel {beside}{quoted}"
    )))
}
