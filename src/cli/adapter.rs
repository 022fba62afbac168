//! Which devices a command uses.

use std::time::Duration;

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::{note, rocblas};
use crate::{Backend, Control, Device, DeviceInfo, DeviceKind, Error, Result, backend::process};

/// The limit of `--compute-units` is far above any real card's count.
const MAX_COMPUTE_UNITS: i64 = 65_536;

/// The limit of `--timeout` is a day.
const MAX_TIMEOUT_S: u64 = 86_400;

#[derive(Args)]
#[command(next_help_heading = "Device")]
pub struct AdapterArgs {
    /// A number from `wgbench info`, part of a name, all, or allotted: the one card that CUDA or HIP
    /// sees, as under Slurm [default: the best real GPU]
    #[arg(long, value_name = "INDEX|NAME|all|allotted")]
    adapter: Option<String>,
    /// Back ends to run [default: wgpu, and the vendor's library for the same card]
    #[arg(long, value_name = "NAMES", value_enum, value_delimiter = ',', ignore_case = true)]
    backend: Vec<Backend>,
    /// Refuse a software adapter
    #[arg(long)]
    require_gpu: bool,
    /// Split work as for this many compute units [default: the count that the driver reports]
    #[arg(long, value_name = "N", env = "WGBENCH_COMPUTE_UNITS")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_COMPUTE_UNITS))]
    compute_units: Option<u32>,
    /// Compile for waves of this size, on RDNA under RADV or HIP
    #[arg(long, value_name = "SIZE", env = "WGBENCH_WAVE_SIZE")]
    #[arg(value_parser = PossibleValuesParser::new(["32", "64"]).try_map(|size| size.parse::<u32>()))]
    wave_size: Option<u32>,
    /// Give up on a kernel that runs this long [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=MAX_TIMEOUT_S))]
    timeout: Option<u64>,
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
        self.wave_size.into_iter().for_each(process::ask_for_wave_size);
        let native = self.backend.iter().copied().filter(|runtime| matches!(runtime, Backend::Hip | Backend::Cuda));
        let all = if !self.backend.is_empty() && self.backend.iter().all(|&runtime| runtime == Backend::Cpu) {
            vec![Device::processor()]
        } else {
            let absent = |error| native.clone().next().map_or(error, |runtime| runtime.why_absent("any adapter"));
            pollster::block_on(Device::all()).map_err(absent)?
        };
        let mut devices: Vec<_> = all.into_iter().enumerate().collect();
        let names: Vec<_> = devices.iter().map(|(_, device)| device.info().name.clone()).collect();
        let infos: Vec<_> = devices.iter().map(|(_, device)| device.info()).collect();
        let reaches =
            |info: &DeviceInfo| native.clone().all(|runtime| info.native.iter().any(|n| n.runtime == runtime));
        let reached: Vec<_> = (0..infos.len()).filter(|&index| reaches(infos[index])).collect();
        // Where no card is singled out, it is those that the named back ends reach.
        let chosen = match (self.adapter.as_deref().unwrap_or(default), &reached[..]) {
            ("allotted", _) => vec![allotted(&infos)?],
            ("all", [_, ..]) => reached,
            (_, &[best, ..]) if self.adapter.is_none() => vec![best],
            (wanted, _) => choose(&names, wanted)?,
        };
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
        for (index, device) in &mut devices {
            if !self.backend.is_empty() {
                device.use_backends(&self.backend)?;
            }
            let index = *index;
            device.guard_hip_libraries(move |library| rocblas::trial(index, library));
            self.timeout.into_iter().for_each(|seconds| device.give_up_after(Duration::from_secs(seconds)));
            self.compute_units.into_iter().for_each(|count| device.assume_compute_units(count));
        }
        match self.wave_size {
            Some(size) => with_wave_size(devices, size),
            None => Ok(devices),
        }
    }
}

/// The devices that take the size. Having none is an error.
fn with_wave_size(mut devices: Vec<(usize, Device)>, size: u32) -> Result<Vec<(usize, Device)>> {
    let (control, mut refusals) = (Control::default(), Vec::new());
    devices.retain_mut(|(_, device)| {
        pollster::block_on(device.use_wave_size(size, &control)).map_err(|error| refusals.push(error)).is_ok()
    });
    if devices.is_empty() {
        return Err(refusals.swap_remove(0));
    }
    refusals.iter().for_each(|why| note(&format!("warning: an adapter is left out: {why}")));
    Ok(devices)
}

/// The one card that CUDA or HIP sees. They honour the variables by which a scheduler allots cards,
/// and Vulkan does not.
fn allotted(infos: &[&DeviceInfo]) -> Result<usize> {
    let seen: Vec<_> = (0..infos.len()).filter(|&index| !infos[index].native.is_empty()).collect();
    let why = match seen[..] {
        [only] => return Ok(only),
        [] => "neither sees any".to_owned(),
        _ => {
            let place =
                |&index: &usize| format!("{index} ({})", infos[index].pci.as_ref().unwrap_or(&infos[index].name));
            format!("they see several: {}", seen.iter().map(place).collect::<Vec<_>>().join(", "))
        }
    };
    Err(Error::NoDevice(format!(
        "--adapter allotted takes the one card that CUDA or HIP sees, and {why}. Ask the scheduler for one GPU, or \
         set CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES to one"
    )))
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
    use crate::device::NativeInfo;

    #[test]
    fn the_allotted_card_is_the_only_one_that_a_native_runtime_sees() {
        let (runtime, architecture) = (Backend::Cuda, "sm_90".to_owned());
        let native = NativeInfo { runtime, architecture, multiprocessors: 132, warp_size: 32, clock_khz: 1 };
        let chosen = |seen: [usize; 2]| {
            let card = |i: usize| DeviceInfo {
                pci: Some(format!("0000:0{i}:00.0")),
                native: vec![native.clone(); seen[i]],
                ..DeviceInfo::default()
            };
            allotted(&[&card(0), &card(1)]).map_err(|error| error.to_string())
        };
        assert_eq!((chosen([0, 1]), chosen([1, 0])), (Ok(1), Ok(0)));
        assert!(chosen([0, 0]).unwrap_err().contains("neither sees any"));
        assert!(chosen([1, 1]).unwrap_err().contains("several: 0 (0000:00:00.0), 1 (0000:01:00.0)"));
    }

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
