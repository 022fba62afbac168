//! What a user may change of how a device is used. What the device reports stays as it is.

use super::{Control, Device, probe};
use crate::{Error, Result, backend::Backend, device::Runtime};

impl Device {
    /// From now on work is split as for this many compute units.
    pub(crate) fn assume_compute_units(&mut self, count: u32) {
        self.benches.iter_mut().for_each(|bench| bench.target.compute_units = count);
        self.info.overrides.insert("compute_units".to_owned(), count.into());
    }

    pub(crate) fn give_up_after(&mut self, timeout: std::time::Duration) {
        self.benches.iter_mut().for_each(|bench| bench.timeout = timeout);
    }

    /// Refused unless every back end really takes the size. RADV must have been asked beforehand.
    pub(crate) async fn use_wave_size(&mut self, size: u32, control: &Control<'_>) -> Result<()> {
        let name = &self.info.name;
        let refuse = |why: String| {
            Err(Error::Input(format!(
                "--wave-size cannot be used on {name}: {why}. It needs an RDNA card under RADV or HIP; leave it out, \
                 unset WGBENCH_WAVE_SIZE, or choose with --adapter and --backend"
            )))
        };
        let is_radv = self.info.driver.as_ref().is_some_and(|driver| driver.starts_with("radv"));
        for bench in &mut self.benches {
            let runtime = bench.target.runtime;
            let can = match &mut bench.backend {
                Backend::Wgpu(_) => is_radv && bench.target.subgroup == Some((32, 64)),
                #[cfg(any(feature = "hip", feature = "cuda"))]
                Backend::Native(adapter) => adapter.use_wave_size(size),
                Backend::Cpu(_) => false,
            };
            if !can {
                return refuse(format!("its {runtime} back end has no switch for it"));
            }
            if runtime == Runtime::Wgpu {
                bench.radv_wave_32 = size == 32;
                let seen = probe::observe_subgroups(&bench.connect().await?, &bench.target, control).await?;
                if let Some(other) = seen.iter().find(|seen| seen.workgroup % 64 != 0 && seen.ballot != size) {
                    return refuse(format!("the driver was asked for {size}, and a shader got {}", other.ballot));
                }
            }
        }
        self.info.overrides.insert("wave_size".to_owned(), size.into());
        Ok(())
    }
}
