//! `wgbench info`.

use clap::Args;

use crate::{
    Control, Device, DeviceInfo, DeviceKind, Result,
    cli::{Exit, adapter::AdapterArgs, note, show},
};

#[derive(Args)]
pub struct InfoArgs {
    /// Print an array of the records' `device` objects
    #[arg(long)]
    json: bool,
    /// Exit 1 if the sources conflict on compute units or subgroup size
    #[arg(long)]
    check: bool,
    /// Check, and also that there are this many compute units
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    expect_cus: Option<u32>,
    /// Check, and also that shaders observe this subgroup size
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    expect_subgroup: Option<u32>,
    #[command(flatten)]
    adapter: AdapterArgs,
}

pub fn main(args: &InfoArgs) -> Result<Exit> {
    let (mut devices, control) = (args.adapter.select_or("all")?, Control::default());
    for (_, device) in &mut devices {
        pollster::block_on(device.probe(&control))?;
    }
    let text = if args.json {
        let infos: Vec<_> = devices.iter().map(|(_, device)| device.info()).collect();
        serde_json::to_string_pretty(&infos).unwrap_or_default() + "\n"
    } else {
        devices.iter().map(|(index, device)| device.info().describe(*index)).collect::<Vec<_>>().join("\n")
    };
    show(&text)?;
    if !args.check && args.expect_cus.is_none() && args.expect_subgroup.is_none() {
        return Ok(Exit::Fine);
    }
    // The software adapter that Mesa installs beside a GPU is not what a node's check is about.
    let is_gpu = |device: &Device| device.info().kind != DeviceKind::Software;
    let has_gpu = devices.iter().any(|(_, device)| is_gpu(device));
    let mut exit = Exit::Fine;
    for (index, device) in devices.iter().filter(|(_, device)| is_gpu(device) || !has_gpu) {
        let failures = failures(device.info(), args);
        failures.iter().for_each(|why| note(&format!("check failed: adapter {index}: {why}")));
        if failures.is_empty() {
            note(&format!("check passed: adapter {index}"));
        } else {
            exit = Exit::Failed;
        }
    }
    Ok(exit)
}

fn failures(device: &DeviceInfo, args: &InfoArgs) -> Vec<String> {
    let (units, sizes) = (device.compute_units.as_ref(), device.subgroup.as_ref());
    let unmet = |what: &str, expected: Option<u32>, found: Option<u32>| {
        let expected = expected.filter(|_| expected != found)?;
        let found = found.map_or("none could be found".to_owned(), |found| format!("found {found}"));
        Some(format!("expected {what} of {expected}, and {found}"))
    };
    let all = [
        units.filter(|units| units.conflicts()).and_then(|units| units.verdict.clone()),
        sizes.filter(|sizes| sizes.conflict == Some(true)).and_then(|sizes| sizes.verdict.clone()),
        unmet("a compute-unit count", args.expect_cus, units.and_then(|units| units.value)),
        unmet("an observed subgroup size", args.expect_subgroup, sizes.and_then(|sizes| sizes.observed)),
    ];
    all.into_iter().flatten().collect()
}
