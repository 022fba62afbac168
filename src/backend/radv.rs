//! RADV's switch for the wave size of compute shaders.
#![allow(unsafe_code)]

const VARIABLE: &str = "RADV_PERFTEST";

/// Without it RADV compiles compute shaders for waves of 64.
const WAVE_32: &str = "cswave32";

/// RADV reads its switch when it is loaded, so this must come before any device is listed.
pub fn ask_for_wave_size(size: u32) {
    let old = std::env::var(VARIABLE).unwrap_or_default();
    let others = old.split([',', ' ']).filter(|flag| !flag.is_empty() && *flag != WAVE_32);
    let flags: Vec<_> = others.chain((size == 32).then_some(WAVE_32)).collect();
    // SAFETY: no driver is loaded yet. The only other thread that the command line may have by now
    // waits for Ctrl-C, and never reads the environment.
    unsafe { std::env::set_var(VARIABLE, flags.join(",")) };
}
