//! The wgpu back end: Vulkan, Metal, DirectX 12, or the browser's WebGPU.

mod adapter;
#[cfg(wgbench_page)]
pub mod browser;
mod compile;
#[cfg(any(target_os = "linux", target_os = "android", windows))]
mod executable;
mod gpu;
mod job;
mod memory;
mod pipelines;
mod queue;
mod read;
mod stopwatch;
#[cfg(any(target_os = "linux", target_os = "android", windows))]
mod vulkan;

#[cfg(feature = "cli")]
pub use self::gpu::is_catching_panics;
pub use self::{adapter::Adapter, gpu::Gpu, job::Job, queue::Queue};

#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(target_arch = "wasm32", allow(dead_code))]
struct Memory {
    total_bytes: u64,
    /// What this process may still allocate without paging, where the driver tells.
    free_bytes: Option<u64>,
}

/// What Vulkan tells of an adapter beyond what wgpu passes on.
#[derive(Debug, Clone, Default)]
struct Extras {
    compute_units: Option<u32>,
    uuid: Option<[u8; 16]>,
}

#[cfg(not(any(target_os = "linux", target_os = "android", windows)))]
mod vulkan {
    pub(super) fn extras(_: &wgpu::Adapter) -> Option<super::Extras> {
        None
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android", windows)))]
mod executable {
    use crate::{
        backend::{Checks, Executable},
        shader::Dispatch,
    };

    pub(super) fn open(_: &wgpu::Adapter, _: &wgpu::DeviceDescriptor) -> Option<(wgpu::Device, wgpu::Queue)> {
        None
    }

    pub(super) fn inspect(_: &super::Gpu, _: &Dispatch, _: Checks, _: bool) -> Option<Executable> {
        None
    }
}
