//! `wgbench doctor`: why a GPU is missing or slow, and what to do. It changes nothing.

mod findings;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, fs::OpenOptions, path::Path};

use self::findings::Machine;
use crate::{
    Device, DeviceInfo, Result,
    backend::process,
    cli::{Exit, show},
    output::{terminal::printable, wrap},
};

pub fn main() -> Result<Exit> {
    let devices = pollster::block_on(Device::all()).unwrap_or_default();
    let adapters: Vec<DeviceInfo> = devices.iter().map(|device| device.info().clone()).collect();
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let machine = Machine {
        root: Path::new("/"),
        linux: cfg!(target_os = "linux"),
        env: std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect::<BTreeMap<_, _>>(),
        adapters: &adapters,
        open: &|node| OpenOptions::new().read(true).write(true).open(node).map(drop),
        native_troubles: &process::native_troubles,
    };
    let findings = machine.findings();
    let listed = adapters.iter().enumerate();
    let mut lines: Vec<_> = listed
        .map(|(index, it)| wrap(&format!("adapter {index}: {} ({}, {})", it.name, it.kind, it.api), "  "))
        .collect();
    for finding in &findings {
        let level = if finding.is_problem { "problem" } else { "note" };
        lines.extend([String::new(), wrap(&format!("{level}: {}", finding.what), "  ")]);
        lines.push(wrap(&format!("  remedy: {}", finding.remedy), "    "));
    }
    let healthy = !findings.iter().any(|finding| finding.is_problem);
    lines.extend(healthy.then(|| "\nno problem found".to_owned()));
    show(&printable(&format!("{}\n", lines.join("\n").trim_start())))?;
    Ok(if healthy { Exit::Fine } else { Exit::Failed })
}
