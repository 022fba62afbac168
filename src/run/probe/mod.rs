//! What shaders can find out about the device that runs them.

mod staircase;
mod subgroup;

pub(super) use self::subgroup::observe as observe_subgroups;
use super::{Control, Device, Phase};
use crate::{
    Result,
    device::{Backend, Count},
};

impl Device {
    /// Runs shaders that observe the subgroup size and count the compute units, and adds what they find to
    /// [`Self::info`]. A probe that cannot run gives no figure.
    pub async fn probe(&mut self, control: &Control<'_>) -> Result<()> {
        let Some(runner) = self.runners.iter().find(|runner| runner.target.backend == Backend::Wgpu) else {
            return Ok(());
        };
        control.enter(Phase::Calibrating);
        let connection = runner.connect().await;
        let (mut seen, mut step) = (Vec::new(), Err("the device could not be opened".to_owned()));
        if let Ok(connection) = &connection {
            seen = observe_subgroups(connection, &runner.target, control).await.unwrap_or_default();
            if !runner.target.is_software() {
                let found = staircase::find(connection, &runner.target, control).await;
                step = found.unwrap_or_else(|error| Err(error.to_string()));
            }
        }
        control.stop.check()?;
        if let Some(sizes) = &mut self.info.subgroup {
            sizes.observations = seen;
        }
        if !runner.target.is_software() {
            self.info.add_count(Count::timed(step));
        }
        self.info.judge();
        Ok(())
    }
}
