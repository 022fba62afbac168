//! What shaders can find out about the device that runs them.

mod staircase;
mod subgroup;

pub(super) use self::subgroup::observe as observe_subgroups;
use super::{Control, Device, Phase};
use crate::{
    Result,
    device::{Count, Runtime},
};

impl Device {
    /// Observes the subgroup size, times the staircase, and judges what all sources say. A probe
    /// that cannot run gives no figure.
    pub(crate) async fn probe(&mut self, control: &Control<'_>) -> Result<()> {
        let Some(bench) = self.benches.iter().find(|bench| bench.target.runtime == Runtime::Wgpu) else {
            return Ok(());
        };
        control.enter(Phase::Calibrating);
        let connection = bench.connect().await;
        let (mut seen, mut step) = (Vec::new(), Err("the device could not be opened".to_owned()));
        if let Ok(connection) = &connection {
            seen = observe_subgroups(connection, &bench.target, control).await.unwrap_or_default();
            if !bench.target.is_software() {
                let found = staircase::find(connection, &bench.target, control).await;
                step = found.unwrap_or_else(|error| Err(error.to_string()));
            }
        }
        control.check_stop()?;
        if let Some(sizes) = &mut self.info.subgroup {
            sizes.observations = seen;
        }
        if !bench.target.is_software() {
            self.info.add_count(Count::timed(step));
        }
        self.info.judge();
        Ok(())
    }
}
