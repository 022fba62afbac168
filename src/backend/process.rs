//! Settings that hold for the whole process, and so are the command line's alone to make.
#![allow(unsafe_code)]

pub use super::{cards::native_troubles, wgpu::is_catching_panics};

const VARIABLE: &str = "RADV_PERFTEST";

/// RADV compiles compute shaders for waves of 64 unless it is given this switch.
const WAVE_32: &str = "cswave32";

/// RADV reads its switch when it is loaded, so this must come before any device is listed.
pub fn ask_for_wave_size(size: u32) {
    let old = std::env::var(VARIABLE).unwrap_or_default();
    let others = old.split([',', ' ']).filter(|flag| !flag.is_empty() && *flag != WAVE_32);
    let flags: Vec<_> = others.chain((size == 32).then_some(WAVE_32)).collect();
    // SAFETY: no driver is loaded yet. The only other threads that the command line may have by now
    // wait for this one or for Ctrl-C, and never read the environment.
    unsafe { std::env::set_var(VARIABLE, flags.join(",")) };
}

/// Mesa's device-select layer asks Wayland which card draws the desktop, and on a machine without one
/// libwayland prints errors. The layer only orders the cards, so it is left out unless the user steers it.
pub fn skip_device_selection() {
    let is_steered = ["MESA_VK_DEVICE_SELECT", "DRI_PRIME"].iter().any(|name| std::env::var_os(name).is_some());
    if cfg!(target_os = "linux") && !is_steered {
        // SAFETY: the command line calls this first, while the process has one thread.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}
