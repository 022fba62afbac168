//! `wgbench model --fit`: says whether a model fits, and runs nothing.

use clap::Args;

use super::{Exit, flags::RunFlags, show};
use crate::{Error, Memory, Result, Spec};

#[derive(Args)]
pub struct FitFlags {
    /// Run nothing, and say what memory the model needs and how long a context fits. Exit 1 if it does not fit
    #[arg(long)]
    pub fit: bool,
    /// The memory to fit into, such as 8G for 8 GiB. It needs no GPU [default: what the device can spare]
    #[arg(long, value_name = "SIZE", requires = "fit", value_parser = parse_size)]
    memory: Option<u64>,
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|it| *it == unit.trim_end_matches("ib").trim_end_matches('b'));
    let bytes = number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024f64.powi(power as i32));
    bytes.filter(|&bytes| bytes >= 1.0).map(|bytes| bytes as u64).ok_or("give a size such as 8G, 1.5G or 512M")
}

/// What tells one answer from the others of a list.
fn labels(fit: &crate::Fit) -> String {
    fit.ids.iter().flat_map(|id| id.parse::<crate::Workload>()).map(|row| row.label() + "\n").collect()
}

pub fn main(specs: &[Spec], own: &FitFlags, flags: &RunFlags) -> Result<Exit> {
    let in_memory = |memory: Memory| specs.iter().map(|spec| spec.fit(memory)).collect::<Result<Vec<_>>>();
    // A mistake in a model is found before a device is looked for.
    let given = in_memory(Memory { bytes: own.memory, buffer_bytes: None })?;
    let mut devices = Vec::from_iter(own.memory.map(|_| (None, given)));
    for (_, device) in if own.memory.is_none() { flags.adapter.select()? } else { Vec::new() } {
        let name = device.info().name.clone();
        if device.memory().bytes.is_none() {
            return Err(Error::Input(format!("{name} does not say how much memory it has; give --memory")));
        }
        devices.push((Some(name), in_memory(device.memory())?));
    }
    for (device, fits) in &devices {
        let text = |fit: &crate::Fit| match (flags.json, fits.len()) {
            (true, _) => format!("{}\n", serde_json::json!(fit)),
            (false, 1) => fit.to_string(),
            (false, _) => format!("{}\n{fit}", labels(fit)),
        };
        let texts = fits.iter().map(text);
        let heading = device.iter().filter(|_| !flags.json).map(|name| format!("{name}\n"));
        show(&heading.chain(texts).collect::<Vec<_>>().join(if flags.json { "" } else { "\n" }))?;
    }
    Ok(if devices.iter().flat_map(|(_, fits)| fits).all(|fit| fit.fits) { Exit::Fine } else { Exit::Failed })
}
