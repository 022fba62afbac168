//! Back ends: they hold tensors, compile launches, run them against a clock, and read results back.

mod wgpu;

use std::ops::Range;

use crate::{
    Result,
    device::{DeviceInfo, Target},
    kernel::Launch,
    measure::Timing,
    workload::{TensorId, Tensors},
};

/// One physical device, with each back end that reaches it.
#[derive(Debug, Clone)]
pub struct Card {
    pub info: DeviceInfo,
    pub backends: Vec<Backend>,
}

/// Every device of this machine, in the order that the drivers give.
pub async fn discover() -> Vec<Card> {
    let card = |adapter: wgpu::Adapter| Card { info: adapter.info().clone(), backends: vec![Backend::Wgpu(adapter)] };
    wgpu::Adapter::all().await.into_iter().map(card).collect()
}

/// A way to reach a device. Nothing is opened yet.
#[derive(Debug, Clone)]
pub enum Backend {
    Wgpu(wgpu::Adapter),
}

impl Backend {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Wgpu(_) => "wgpu",
        }
    }

    pub fn target(&self) -> Target {
        match self {
            Self::Wgpu(adapter) => adapter.target(),
        }
    }

    pub async fn open(&self) -> Result<Connection> {
        match self {
            Self::Wgpu(adapter) => Ok(Connection::Wgpu(adapter.open().await?)),
        }
    }
}

/// An open device.
#[derive(Clone)]
pub enum Connection {
    Wgpu(wgpu::Gpu),
}

impl Connection {
    /// `checked` keeps the run-time checks on even in built-in kernels.
    pub fn job(&self, tensors: Tensors, checked: bool) -> Job {
        let engine = match self {
            Self::Wgpu(gpu) => Engine::Wgpu(wgpu::Job::new(gpu.clone(), checked)),
        };
        Job { tensors, engine }
    }
}

/// The memory and the compiled code of one row. Dropping it frees both.
pub struct Job {
    /// Tensors may be added at any time. Each is allocated by the next [`Self::prepare`].
    pub tensors: Tensors,
    engine: Engine,
}

enum Engine {
    Wgpu(wgpu::Job),
}

/// Launches that a job has prepared.
#[derive(Debug, Clone)]
pub struct Prepared {
    /// Their numbers within the job.
    pub launches: Range<usize>,
    pub compile_ms: f64,
}

/// Which copy of the inputs each repeat reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Copies {
    First,
    /// The next, carrying on from the previous run.
    Rotate,
}

impl Job {
    pub async fn prepare(&mut self, launches: &[Launch]) -> Result<Prepared> {
        match &mut self.engine {
            Engine::Wgpu(job) => job.prepare(&self.tensors, launches).await,
        }
    }

    /// Runs `launches` in order, `repeats` times back to back, as one submission.
    pub async fn run(&mut self, launches: Range<usize>, repeats: u32, copies: Copies) -> Result<Timing> {
        match &mut self.engine {
            Engine::Wgpu(job) => job.run(&self.tensors, launches, repeats, copies).await,
        }
    }

    /// Prepares `launches` and runs each once, in a submission of its own. Returns the time that
    /// they ran for, in milliseconds.
    pub async fn run_once(&mut self, launches: &[Launch], stop: &dyn Fn() -> Result<()>) -> Result<f64> {
        let mut total_ms = 0.0;
        for launch in self.prepare(launches).await?.launches {
            stop()?;
            total_ms += self.run(launch..launch + 1, 1, Copies::First).await?.best_guess_ms();
        }
        Ok(total_ms)
    }

    /// `bytes` of the first copy of a tensor.
    pub async fn read(&mut self, tensor: TensorId, bytes: Range<u64>) -> Result<Vec<u8>> {
        match &mut self.engine {
            Engine::Wgpu(job) => job.read(tensor, bytes).await,
        }
    }
}
