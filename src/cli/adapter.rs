//! Which devices a command uses.

use clap::Args;

use crate::{Device, DeviceKind, Error, Result};

#[derive(Args)]
#[command(next_help_heading = "Device")]
pub struct AdapterArgs {
    /// A number from `wgbench info`, part of a name, or all [default: the best real GPU]
    #[arg(long, value_name = "INDEX|NAME|all")]
    adapter: Option<String>,
    /// Refuse a software adapter
    #[arg(long)]
    require_gpu: bool,
}

impl AdapterArgs {
    pub fn wants_all(&self) -> bool {
        self.adapter.as_deref() == Some("all")
    }

    /// The chosen devices with their numbers; by default the best one.
    pub fn select(&self) -> Result<Vec<(usize, Device)>> {
        self.select_or("0")
    }

    /// `default` stands in for a missing `--adapter`.
    pub fn select_or(&self, default: &str) -> Result<Vec<(usize, Device)>> {
        let mut devices: Vec<_> = pollster::block_on(Device::all())?.into_iter().enumerate().collect();
        let names: Vec<_> = devices.iter().map(|(_, device)| device.info().name.clone()).collect();
        let chosen = choose(&names, self.adapter.as_deref().unwrap_or(default))?;
        devices.retain(|(index, device)| {
            chosen.contains(index) && !(self.require_gpu && device.info().kind == DeviceKind::Software)
        });
        if devices.is_empty() {
            return Err(Error::NoDevice(format!(
                "--require-gpu refuses {}, a software adapter. If this machine has a GPU, install its Vulkan driver \
                 (mesa-vulkan-drivers for AMD and Intel, or NVIDIA's own), and pass the GPU into any container",
                names[chosen[0]]
            )));
        }
        Ok(devices)
    }
}

/// The numbers of the adapters that `wanted` means: at least one.
fn choose(names: &[String], wanted: &str) -> Result<Vec<usize>> {
    let all = || 0..names.len();
    let listed =
        |indices: &[usize]| indices.iter().map(|&index| format!("{index} ({})", names[index])).collect::<Vec<_>>();
    // Numbers from 100 up are parts of names, such as 4090; lower ones are only ever indices.
    let matches: Vec<_> = match wanted.parse::<usize>() {
        _ if wanted == "all" => return Ok(all().collect()),
        Ok(index @ ..100) => all().filter(|&other| other == index).collect(),
        _ => all().filter(|&index| names[index].to_lowercase().contains(&wanted.to_lowercase())).collect(),
    };
    match matches.len() {
        1 => Ok(matches),
        0 => Err(Error::unknown(
            "adapter",
            wanted,
            [listed(&all().collect::<Vec<_>>()), vec!["all".to_owned()]].concat(),
        )),
        _ => Err(Error::Input(format!(
            "`{wanted}` matches several adapters; choose a number: {}",
            listed(&matches).join(", ")
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_adapter_is_chosen_by_number_or_by_part_of_its_name() {
        let names = ["RTX 4090", "Radeon RX 6800", "Radeon RX 6800", "llvmpipe (LLVM 15)"].map(str::to_owned);
        let chosen = |wanted| choose(&names, wanted).map_err(|error| error.to_string());
        assert_eq!(chosen("2"), Ok(vec![2]));
        assert_eq!(chosen("4090"), Ok(vec![0]));
        assert_eq!(chosen("LLVMpipe"), Ok(vec![3]));
        assert_eq!(chosen("all"), Ok(vec![0, 1, 2, 3]));
        assert!(chosen("radeon").unwrap_err().contains("several"));
        assert!(chosen("5").unwrap_err().contains("0 (RTX 4090)"));
    }
}
