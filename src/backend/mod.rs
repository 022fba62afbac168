//! Back ends: they hold tensors, compile launches, run them against a clock, and read results back.

#[cfg(target_os = "linux")]
mod amdgpu;
mod cards;
#[cfg(not(target_arch = "wasm32"))]
mod cpu;
#[cfg(not(target_arch = "wasm32"))]
mod deadline;
mod job;
mod monitor;
#[cfg(any(feature = "hip", feature = "cuda"))]
mod native;
#[cfg(feature = "cuda")]
mod nvml;
#[cfg(feature = "cli")]
pub mod process;
mod wgpu;

use std::time::Duration;

#[cfg(wgbench_page)]
pub use self::wgpu::browser;

#[cfg(not(target_arch = "wasm32"))]
pub use self::cards::native_cards;
pub use self::{
    cards::{Card, discover},
    job::{Copies, Job, Prepared},
    monitor::Monitor,
};
use crate::{Error, Result, device::Target};

/// A way to reach a device. Nothing is opened yet.
#[derive(Debug, Clone)]
pub enum Adapter {
    Wgpu(wgpu::Adapter),
    #[cfg(any(feature = "hip", feature = "cuda"))]
    Native(native::Adapter),
    #[cfg(not(target_arch = "wasm32"))]
    Cpu(crate::DeviceInfo),
}

impl Adapter {
    pub fn target(&self) -> Target {
        match self {
            Self::Wgpu(adapter) => adapter.target(),
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Self::Native(adapter) => adapter.target(),
            #[cfg(not(target_arch = "wasm32"))]
            Self::Cpu(info) => Target::native(info, crate::device::Backend::Cpu, 1),
        }
    }

    /// Whether a run should add a row of the vendor's library `kernel` unasked.
    pub fn offers(&self, kernel: &str) -> bool {
        match self {
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Self::Native(adapter) => adapter.offers(kernel),
            _ => crate::kernel::registry::origin_of(kernel) == Some(crate::kernel::Origin::Vendor),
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

impl Connection {
    /// Compiles `launches` side by side for the jobs to come, where the back end can.
    pub async fn compile_ahead(&self, launches: &[crate::shader::Launch], checks: Checks) -> Result<()> {
        match self {
            Self::Wgpu(gpu) => gpu.compile_ahead(launches, checks).await,
            #[cfg(not(target_arch = "wasm32"))]
            _ => Ok(()),
        }
    }

    /// How many tilings it compiles in the time of one. A browser is taken to have this many cores to spare.
    pub fn compiles_at_once(&self) -> usize {
        const IN_A_BROWSER: usize = 4;
        match self {
            Self::Wgpu(_) => std::thread::available_parallelism().map_or(IN_A_BROWSER, usize::from),
            #[cfg(not(target_arch = "wasm32"))]
            _ => 1,
        }
    }

    /// Whether the driver says what its compiler made of a kernel.
    pub fn tells_resources(&self) -> bool {
        match self {
            Self::Wgpu(gpu) => gpu.tells_resources,
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Self::Native(_) => true,
            #[cfg(not(target_arch = "wasm32"))]
            Self::Cpu => false,
        }
    }

    /// Whether some of HIP's or CUDA's launches have had to run without a graph since this was last asked.
    pub fn take_lacked_graph(&self) -> bool {
        match self {
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Self::Native(gpu) => gpu.take_lacked_graph(),
            _ => false,
        }
    }
}

/// Which shaders keep their bounds checks, loop guards and zeroed workgroup memory.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Checks {
    /// Every shader keeps them, as it does in a browser.
    All,
    UsersOnly,
    None,
}

fn out_of_memory(whose: &str) -> Error {
    Error::Driver(format!("{whose} ran out of memory; close other programs, or choose a smaller size"))
}

fn foreign_launch() -> Error {
    Error::Unsupported("this kernel is for another back end".to_owned())
}

impl Checks {
    pub fn cover(self, program: &crate::shader::Program) -> bool {
        self == Self::All || (self == Self::UsersOnly && !program.built_in)
    }
}

/// What a driver's compiler made of a kernel.
#[derive(Debug, Clone, Default)]
pub struct Executable {
    pub resources: crate::device::Resources,
    pub machine_code: Option<String>,
}
