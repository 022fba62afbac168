//! `wgbench try-rocblas`, which a run starts as a child process.

use std::process::{Command, Stdio};

use crate::{Device, Error, Result, cli::Exit};

/// This much of rocBLAS's message holds its complaint. The rest lists every file that it has.
const COMPLAINT_CHARACTERS: usize = 300;

pub fn main(adapter: usize, library: &str) -> Result<Exit> {
    let devices = pollster::block_on(Device::all())?;
    let device = devices.get(adapter).ok_or_else(|| Error::NoDevice(format!("there is no adapter {adapter}")))?;
    pollster::block_on(device.try_hip_library(library)).map(|()| Exit::Fine)
}

/// Whether a process survives `library` on this adapter. An error that the child lives to report is
/// left for the row itself to meet.
pub fn trial(adapter: usize, library: &str) -> Result<()> {
    let child = std::env::current_exe()
        .and_then(|exe| {
            Command::new(exe).args(["try-rocblas", &adapter.to_string(), library]).stdin(Stdio::null()).output()
        })
        .map_err(|error| Error::Unsupported(format!("{library} could not be tried in a child process: {error}")))?;
    let said = String::from_utf8_lossy(&child.stderr);
    if child.status.success() || (child.status.code().is_some() && said.lines().any(|line| line.starts_with("error: ")))
    {
        return Ok(());
    }
    let said: String =
        said.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(COMPLAINT_CHARACTERS).collect();
    Err(Error::Unsupported(format!(
        "{library} ended a trial process ({}), as it does on a card that it has no kernels for; install a build for \
         this card, or set HSA_OVERRIDE_GFX_VERSION. It said: {said}",
        child.status
    )))
}
