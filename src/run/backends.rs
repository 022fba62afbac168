//! Choosing a device's back ends.

use std::sync::LazyLock;

use super::{Device, Layout, Request, bench::Bench};
use crate::{
    Error, Result,
    backend::{self, Card, Checks},
    device::Runtime,
    kernel::{self, Choice},
};

/// What a vendor's library is first tried on.
const TRIAL: &str = "gemm/f32/m=64";

impl Device {
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn processor() -> Self {
        Self::new(Card::processor())
    }

    /// Keeps just the `wanted` back ends, in that order. One that does not reach this card is an error.
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn use_backends(&mut self, wanted: &[Runtime]) -> Result<()> {
        let mut available = std::mem::take(&mut self.benches);
        available.extend(Card::processor().backends.into_iter().map(Bench::new));
        for &runtime in wanted {
            match available.iter().position(|bench| bench.target.runtime == runtime) {
                _ if self.benches.iter().any(|bench| bench.target.runtime == runtime) => {}
                Some(index) => self.benches.push(available.remove(index).named()),
                None => return Err(unreachable_by(runtime, &self.info.name)),
            }
        }
        Ok(())
    }

    /// rocBLAS ends the process on a card that it has no kernels for. So before its first row,
    /// `trial` must try it in another process.
    pub(crate) fn guard_rocblas(&mut self, trial: impl FnOnce() -> Result<()> + Send + 'static) {
        if let Some(bench) = self.benches.iter_mut().find(|bench| bench.target.runtime == Runtime::Hip) {
            bench.library_trial = Some(LazyLock::new(Box::new(trial)));
        }
    }

    /// Runs one small product in rocBLAS, unchecked and untimed.
    pub(crate) async fn try_rocblas(&self) -> Result<()> {
        let bench = self.benches.iter().find(|bench| bench.target.runtime == Runtime::Hip);
        let bench = bench.ok_or_else(|| unreachable_by(Runtime::Hip, &self.info.name))?;
        let request = Request::best(TRIAL.parse()?);
        let graph = request.workload.graph(1.0)?;
        let kernel =
            kernel::library_for(&graph, Runtime::Hip).map_or(Choice::Best, |name| Choice::Named(name.to_owned()));
        let layout = Layout::whole(&graph, &Request { kernel, ..request }, &bench.target)?;
        let mut job = bench.connect().await?.job(layout.tensors.clone(), Checks::None);
        job.run_once(&layout.launches(), &|| Ok(())).await.map(drop)
    }
}

/// Why `runtime` does not reach the device called `name`.
pub fn unreachable_by(runtime: Runtime, name: &str) -> Error {
    let why = match runtime {
        Runtime::Hip | Runtime::Cuda => match backend::native_cards(runtime) {
            Ok(cards) => {
                let names: Vec<_> = cards.into_iter().map(|card: Card| card.info.name).collect();
                format!("it sees {}, and not {name}; choose one with --adapter", names.join(", "))
            }
            Err(error) => error.to_string(),
        },
        _ => format!("no Vulkan driver was found for {name}"),
    };
    Error::NoDevice(format!("the {runtime} back end cannot be used: {why}"))
}
