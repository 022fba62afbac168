//! What a user may change of how a device is used. What the device reports stays as it is.

use super::{Control, Device, runner::Runner};
use crate::{
    Error, Result,
    backend::{self, Adapter, Card},
    device::Backend,
    probe,
};

impl Device {
    /// The processor alone, without loading any GPU's driver.
    pub fn processor() -> Self {
        Self::new(Card::processor())
    }

    /// Keeps just the `wanted` back ends, in that order. One that does not reach this card is an error.
    pub fn use_backends(&mut self, wanted: &[Backend]) -> Result<()> {
        if wanted.is_empty() {
            return Err(Error::Input("name at least one back end".to_owned()));
        }
        let processor = Card::processor().backends.into_iter().map(Runner::new);
        let reaches = |backend| backend == Backend::Cpu || self.runners.iter().any(|it| it.target.backend == backend);
        if let Some(&absent) = wanted.iter().find(|&&backend| !reaches(backend)) {
            return Err(absent.why_absent(&self.info.name));
        }
        let mut available: Vec<_> = self.runners.drain(..).chain(processor).collect();
        for &backend in wanted {
            self.runners.extend(available.extract_if(.., |runner| runner.target.backend == backend).take(1));
            available.retain(|runner| runner.target.backend != backend);
        }
        self.runners.iter_mut().for_each(|runner| runner.named = true);
        Ok(())
    }

    /// From now on work is split as for this many compute units.
    pub fn assume_compute_units(&mut self, count: u32) {
        self.runners.iter_mut().for_each(|runner| runner.target.compute_units = count);
        self.info.overrides.insert("compute_units".to_owned(), count.into());
    }

    /// From now on a kernel that runs for `timeout` is given up on. The default is a minute.
    pub fn give_up_after(&mut self, timeout: std::time::Duration) {
        self.runners.iter_mut().for_each(|runner| runner.timeout = timeout);
    }

    /// Compiles for waves of `size` on an RDNA card. It is refused unless every back end really takes the size.
    /// Under RADV, waves of 32 need `RADV_PERFTEST=cswave32` in the environment before any device is listed.
    pub async fn use_wave_size(&mut self, size: u32, control: &Control<'_>) -> Result<()> {
        let name = &self.info.name;
        let refuse = |why: String| {
            Err(Error::Input(format!(
                "--wave-size cannot be used on {name}: {why}. It needs an RDNA card under RADV or HIP; leave it out, \
                 unset WGBENCH_WAVE_SIZE, or choose with --adapter and --backend"
            )))
        };
        let is_radv = self.info.driver.as_ref().is_some_and(|driver| driver.starts_with("radv"));
        for runner in &mut self.runners {
            let backend = runner.target.backend;
            let can = match &mut runner.adapter {
                Adapter::Wgpu(_) => is_radv && runner.target.subgroup == Some((32, 64)),
                #[cfg(any(feature = "hip", feature = "cuda"))]
                Adapter::Native(adapter) => {
                    let can = adapter.use_wave_size(size);
                    runner.target.subgroup = adapter.target().subgroup;
                    can
                }
                Adapter::Cpu(_) => false,
            };
            if !can {
                return refuse(format!("its {backend} back end has no switch for it"));
            }
            if backend == Backend::Wgpu {
                runner.radv_wave_32 = size == 32;
                let seen = probe::observe_subgroups(&runner.connect().await?, &runner.target, &control.stop).await?;
                if let Some(other) = seen.iter().find(|seen| seen.workgroup % 64 != 0 && seen.ballot != size) {
                    return refuse(format!("the driver was asked for {size}, and a shader got {}", other.ballot));
                }
            }
        }
        self.info.overrides.insert("wave_size".to_owned(), size.into());
        Ok(())
    }
}

impl Backend {
    /// The error that says why this back end does not reach the device called `name`.
    pub fn why_absent(self, name: &str) -> Error {
        let why = match self {
            Self::Hip | Self::Cuda => match backend::native_cards(self) {
                Ok(cards) => {
                    let names: Vec<_> = cards.into_iter().map(|card| card.info.name).collect();
                    format!("it sees {}, and not {name}; choose one with --adapter", names.join(", "))
                }
                Err(error) => error.to_string(),
            },
            _ => format!("no Vulkan driver was found for {name}"),
        };
        Error::NoDevice(format!("the {self} back end cannot be used: {why}"))
    }
}
