//! Back ends: they hold tensors, compile launches, run them against a clock, and read results back.

#[cfg(target_os = "linux")]
mod amdgpu;
mod cards;
#[cfg(not(target_arch = "wasm32"))]
mod cpu;
#[cfg(feature = "cli")]
pub mod mesa;
mod monitor;
#[cfg(any(feature = "hip", feature = "cuda"))]
mod native;
mod wgpu;

use std::{ops::Range, time::Duration};

#[cfg(wgbench_page)]
pub use self::wgpu::browser;
#[cfg(feature = "cli")]
pub use self::wgpu::is_catching_panics;
pub use self::{
    cards::{Card, discover, native_cards, native_troubles},
    monitor::Monitor,
};
use crate::{
    Error, Result,
    device::{Target, Timing},
    kernel::Launch,
    workload::{TensorId, Tensors},
};

/// A way to reach a device. Nothing is opened yet.
#[derive(Debug, Clone)]
pub enum Backend {
    Wgpu(wgpu::Adapter),
    #[cfg(any(feature = "hip", feature = "cuda"))]
    Native(native::Adapter),
    #[cfg(not(target_arch = "wasm32"))]
    Cpu(crate::DeviceInfo),
}

impl Backend {
    pub fn target(&self) -> Target {
        match self {
            Self::Wgpu(adapter) => adapter.target(),
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Self::Native(adapter) => adapter.target(),
            #[cfg(not(target_arch = "wasm32"))]
            Self::Cpu(info) => Target::native(info, crate::device::Runtime::Cpu, 1),
        }
    }

    pub fn monitor(&self) -> Option<Monitor> {
        match self {
            Self::Wgpu(adapter) => Monitor::of(adapter.info()),
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Self::Native(adapter) => Monitor::of(&crate::DeviceInfo { uuid: adapter.uuid, ..adapter.info.clone() }),
            #[cfg(not(target_arch = "wasm32"))]
            Self::Cpu(_) => None,
        }
    }

    /// A submission that takes longer than `timeout` is given up on.
    pub async fn open(&self, timeout: Duration) -> Result<Connection> {
        match self {
            Self::Wgpu(adapter) => Ok(Connection::Wgpu(adapter.open(timeout).await?)),
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Self::Native(adapter) => native::Gpu::open(adapter, timeout).map(Connection::Native),
            #[cfg(not(target_arch = "wasm32"))]
            Self::Cpu(_) => Ok(Connection::Cpu),
        }
    }
}

/// An open device.
#[derive(Clone)]
pub enum Connection {
    Wgpu(wgpu::Gpu),
    #[cfg(any(feature = "hip", feature = "cuda"))]
    Native(std::sync::Arc<native::Gpu>),
    #[cfg(not(target_arch = "wasm32"))]
    Cpu,
}

/// Which shaders keep their bounds checks, loop guards and zeroed workgroup memory.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Checks {
    /// As in a browser.
    All,
    UsersOnly,
    None,
}

impl Connection {
    pub fn job(&self, tensors: Tensors, checks: Checks) -> Job {
        let engine = match self {
            Self::Wgpu(gpu) => Engine::Wgpu(wgpu::Job::new(gpu.clone(), checks)),
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Self::Native(gpu) => Engine::Native(native::Job::new(gpu.clone())),
            #[cfg(not(target_arch = "wasm32"))]
            Self::Cpu => Engine::Cpu(cpu::Job::default()),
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
    #[cfg(any(feature = "hip", feature = "cuda"))]
    Native(native::Job),
    #[cfg(not(target_arch = "wasm32"))]
    Cpu(cpu::Job),
}

fn out_of_memory(whose: &str) -> Error {
    Error::Driver(format!("{whose} ran out of memory; close other programs, or choose a smaller size"))
}

fn foreign_launch() -> Error {
    Error::Unsupported("this kernel is for another back end".to_owned())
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
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Engine::Native(job) => job.prepare(&self.tensors, launches),
            #[cfg(not(target_arch = "wasm32"))]
            Engine::Cpu(job) => job.prepare(&self.tensors, launches),
        }
    }

    /// Runs `launches` in order, `repeats` times back to back, as one submission.
    pub async fn run(&mut self, launches: Range<usize>, repeats: u32, copies: Copies) -> Result<Timing> {
        match &mut self.engine {
            Engine::Wgpu(job) => job.run(&self.tensors, launches, repeats, copies).await,
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Engine::Native(job) => job.run(&self.tensors, launches, repeats, copies),
            #[cfg(not(target_arch = "wasm32"))]
            Engine::Cpu(job) => Ok(job.run(launches, repeats, copies)),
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

    /// Sends `data` from the host to the start of a tensor, and waits for it to arrive.
    pub async fn write(&mut self, tensor: TensorId, data: &[u8]) -> Result<()> {
        match &mut self.engine {
            Engine::Wgpu(job) => job.write(tensor, data).await,
            #[cfg(not(target_arch = "wasm32"))]
            _ => Err(foreign_launch()),
        }
    }

    /// `bytes` of the first copy of a tensor.
    pub async fn read(&mut self, tensor: TensorId, bytes: Range<u64>) -> Result<Vec<u8>> {
        match &mut self.engine {
            Engine::Wgpu(job) => job.read(tensor, bytes).await,
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Engine::Native(job) => job.read(&self.tensors, tensor, bytes),
            #[cfg(not(target_arch = "wasm32"))]
            Engine::Cpu(job) => Ok(job.read(tensor, bytes)),
        }
    }
}
