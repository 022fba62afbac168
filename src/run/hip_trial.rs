//! Tries AMD's libraries in another process first, since they may end the one that calls them.

use std::collections::HashMap;

use super::Device;
use crate::{
    Backend, Result, Stop,
    backend::{Checks, Job},
    kernel::Choice,
    plan::{Plan, Request},
};

/// What a vendor's library is first tried on.
const TRIAL: &str = "gemm/f16/m=64";

impl Device {
    /// rocBLAS and hipBLASLt may end the process on a card that they have no kernels for. So before the first row of
    /// each, the run calls `trial` with its name. That should call [`Self::try_hip_library`] in another process, and
    /// report whether the process survived.
    pub(crate) fn guard_hip_libraries(&mut self, trial: impl Fn(&str) -> Result<()> + Send + Sync + 'static) {
        let mut verdicts = HashMap::new();
        let once = move |name: &str| verdicts.entry(name.to_owned()).or_insert_with(|| trial(name)).clone();
        if let Some(runner) = self.runners.iter_mut().find(|runner| runner.target.backend == Backend::Hip) {
            runner.library_trial = Some(Box::new(once));
        }
    }

    /// Runs one small product in `rocblas` or `hipblaslt`, unchecked and untimed.
    pub(crate) async fn try_hip_library(&self, name: &str) -> Result<()> {
        let runner = self.runners.iter().find(|runner| runner.target.backend == Backend::Hip);
        let runner = runner.ok_or_else(|| Backend::Hip.why_absent(&self.info.name))?;
        let request = Request::new(TRIAL.parse()?, 1.0)?.with_kernel(Choice::Named(name.to_owned()));
        let plan = Plan::new(&request, &runner.target, None)?;
        let mut job = Job::new(&runner.connect().await?, plan.tensors.clone(), Checks::None, Stop::default());
        job.run_once(&plan.launches()).await.map(drop)
    }
}
