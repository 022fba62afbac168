//! The back ends by name, and what a vendor's own runtime says of a card.

use crate::format::Dtype;

/// A back end: the API through which a kernel reaches a device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// WGSL, through Vulkan, Metal, DirectX 12 or a browser
    Wgpu,
    /// AMD's HIP, with rocBLAS
    Hip,
    /// NVIDIA's CUDA, with cuBLAS
    Cuda,
    /// The processor
    Cpu,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NativeInfo {
    pub runtime: Backend,
    /// Such as `gfx90a:sramecc+:xnack-` or `sm_90`.
    pub architecture: String,
    /// The runtime's own count. On RDNA it counts workgroup processors, each of which is two compute units.
    pub multiprocessors: u32,
    pub warp_size: u32,
    /// The highest clock.
    pub clock_khz: u32,
}

#[cfg_attr(not(any(feature = "hip", feature = "cuda")), allow(dead_code))]
impl NativeInfo {
    /// gfx10 and later, which pair their compute units and run waves of either 32 or 64.
    pub fn is_rdna(&self) -> bool {
        self.runtime == Backend::Hip && self.architecture.starts_with("gfx1")
    }

    /// Such as 90 for `sm_90`.
    pub fn compute_capability(&self) -> Option<i32> {
        self.architecture.strip_prefix("sm_")?.parse().ok()
    }

    /// The types that `shaders/hip/common/matrices.hip` can multiply on this card's matrix units.
    pub fn matrix_types(&self) -> &'static [Dtype] {
        let is = |families: &[&str]| families.iter().any(|family| self.architecture.starts_with(family));
        if is(&["gfx90a", "gfx94", "gfx950", "gfx11", "gfx120"]) || self.compute_capability() >= Some(80) {
            &[Dtype::F16, Dtype::Bf16]
        } else if is(&["gfx908"]) {
            &[Dtype::F16]
        } else {
            &[]
        }
    }
}

/// A PCI address in one spelling: runtimes differ in case, and in the width of the domain.
#[cfg(any(feature = "hip", feature = "cuda"))]
pub fn pci_address(text: &str) -> Option<String> {
    let parts: Option<Vec<_>> = text.trim().split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok()).collect();
    let [domain, bus, device, function] = parts?[..] else { return None };
    Some(format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
}
