//! What shaders can find out about the device that runs them.

use super::{Control, Device, Phase};
use crate::{
    Result,
    device::{Backend, Count, DeviceKind},
    probe::{count_units, observe_subgroups},
};

impl Device {
    /// Runs shaders that observe the subgroup size and count the compute units, and adds what they find to
    /// [`Self::info`]. A probe that cannot run gives no figure.
    pub async fn probe(&mut self, control: &Control<'_>) -> Result<()> {
        let Some(runner) = self.runners.iter().find(|runner| runner.target.backend != Backend::Cpu) else {
            return Ok(());
        };
        control.enter(Phase::Calibrating);
        // A staircase needs units that run side by side.
        let has_stairs = !runner.target.is_software() && self.info.native.iter().all(|it| it.multiprocessors > 1);
        let connection = runner.connect().await;
        let (mut seen, mut step) = (Vec::new(), Err("the device could not be opened".to_owned()));
        if let Ok(connection) = &connection {
            seen = observe_subgroups(connection, &runner.target, &control.stop).await.unwrap_or_default();
            if has_stairs {
                let found = count_units(connection, &runner.target, &control.stop).await;
                step = found.unwrap_or_else(|error| Err(error.to_string()));
            }
        }
        control.stop.check()?;
        if let Some(sizes) = &mut self.info.subgroup {
            sizes.observations = seen;
        }
        if has_stairs {
            self.info.add_count(Count::timed(step));
        }
        self.info.judge();
        self.tile_for_known_units();
        Ok(())
    }

    /// Takes what [`Self::probe`] found before, if that was of this adapter. Returns whether it was.
    #[cfg(wgbench_page)]
    pub(crate) fn adopt_probe(&mut self, probed: crate::DeviceInfo) -> bool {
        let is_same = (&probed.name, &probed.limits) == (&self.info.name, &self.info.limits);
        if is_same {
            (self.info.subgroup, self.info.compute_units) = (probed.subgroup, probed.compute_units);
            self.tile_for_known_units();
        }
        is_same
    }

    /// Finds out what the text of a shader depends on, as a run does when it opens the device. [`Self::shaders`] then
    /// gives what would run.
    pub async fn probe_for_shaders(&mut self) -> Result<()> {
        for runner in
            self.runners.iter_mut().filter(|it| it.target.backend == Backend::Wgpu && !it.target.is_software())
        {
            let connection = runner.connect().await?;
            runner.probe_halves(&connection, &Control::default()).await?;
        }
        Ok(())
    }

    /// Whether no API gives its number of compute units, so that tile sizes are a guess until [`Self::probe`] has run.
    pub(super) fn needs_probe(&self) -> bool {
        self.may_count_units() && !self.info.has_counted_units()
    }

    fn may_count_units(&self) -> bool {
        self.info.kind != DeviceKind::Software && !self.info.overrides.contains_key("compute_units")
    }

    /// A native runtime always gives its own count, so this concerns wgpu alone.
    pub(super) fn tile_for_known_units(&mut self) {
        let Some(count) = self.info.units_for_tiling().filter(|_| self.may_count_units()) else { return };
        let on_wgpu = self.runners.iter_mut().filter(|runner| runner.target.backend == Backend::Wgpu);
        on_wgpu.for_each(|runner| runner.target.compute_units = count);
    }
}
