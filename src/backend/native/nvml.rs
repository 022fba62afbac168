//! NVIDIA's management library, for a card's sensors.
#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char, c_int, c_uint},
    path::PathBuf,
};

use super::{
    api::Handle,
    search::{self, Found},
};
use crate::device::Sensors;

/// `NVML_CLOCK_SM` and `NVML_TEMPERATURE_GPU`.
const SM_CLOCK: c_uint = 1;
const DIE: c_uint = 0;

/// The bits of `nvmlClocksThrottleReasons` that hold a busy card back.
const REASONS: [(u64, &str); 5] =
    [(0x2, "clock_setting"), (0x4, "power_cap"), (0x8, "hardware_slowdown"), (0x60, "thermal"), (0x80, "power_brake")];

const MAX_PROCESSES: usize = 256;

/// `nvmlProcessInfo_v1_t`, which the unversioned call fills.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Process {
    pid: c_uint,
    used_bytes: u64,
}

pub struct Nvml {
    found: Found,
    device: Handle,
}

/// Calls the function `$name` of the given argument types. `None` if it is missing or fails.
macro_rules! call {
    ($found:expr, $name:literal ($($argument:expr => $type:ty),*)) => {
        // SAFETY: the types are those of nvml.h, each pointer is to as much as the call reads or
        // writes, and the library is never unloaded.
        unsafe {
            let function = $found.library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name.as_bytes()).ok();
            function.and_then(|function| (function($($argument),*) == 0).then_some(()))
        }
    };
}

impl Nvml {
    /// The card with this UUID, or else at this address.
    pub fn open(pci: Option<&str>, uuid: Option<[u8; 16]>) -> Option<Self> {
        let found = search::load("nvidia-ml", &[".1"], &[PathBuf::new()]).ok()?;
        call!(found, "nvmlInit_v2"())?;
        let mut device = Handle::default();
        let by_uuid = uuid.and_then(|uuid| {
            let hex: String = uuid.iter().map(|byte| format!("{byte:02x}")).collect();
            let name =
                CString::new(["GPU", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")).ok()?;
            call!(found, "nvmlDeviceGetHandleByUUID"(name.as_ptr() => *const c_char, &mut device => *mut Handle))
        });
        if by_uuid.is_none() {
            let pci = CString::new(pci?).ok()?;
            call!(found, "nvmlDeviceGetHandleByPciBusId_v2"(pci.as_ptr() => *const c_char, &mut device => *mut Handle))?;
        }
        Some(Self { found, device })
    }

    pub fn read(&self) -> Sensors {
        let Self { found, device } = self;
        let (mut mhz, mut celsius, mut milliwatts, mut reasons) = (0, 0, 0, 0);
        call!(found, "nvmlDeviceGetClockInfo"(*device => Handle, SM_CLOCK => c_uint, &mut mhz => *mut c_uint));
        call!(found, "nvmlDeviceGetTemperature"(*device => Handle, DIE => c_uint, &mut celsius => *mut c_uint));
        call!(found, "nvmlDeviceGetPowerUsage"(*device => Handle, &mut milliwatts => *mut c_uint));
        call!(found, "nvmlDeviceGetCurrentClocksThrottleReasons"(*device => Handle, &mut reasons => *mut u64));
        let known = |value: c_uint| (value > 0).then_some(f64::from(value));
        Sensors {
            clock_mhz: known(mhz),
            temperature_c: known(celsius),
            power_w: known(milliwatts).map(|milliwatts| milliwatts / 1e3),
            throttle: REASONS
                .iter()
                .filter(|(bits, _)| reasons & bits != 0)
                .map(|(_, name)| (*name).to_owned())
                .collect(),
            ..Sensors::default()
        }
    }

    pub fn processes(&self) -> Vec<u32> {
        // Twice the room, which also holds the longer structures of later versions.
        let (mut count, mut all) = (MAX_PROCESSES as c_uint, [Process::default(); 2 * MAX_PROCESSES]);
        let listed = call!(self.found, "nvmlDeviceGetComputeRunningProcesses"(
            self.device => Handle, &mut count => *mut c_uint, all.as_mut_ptr() => *mut Process
        ));
        all.iter().take(listed.map_or(0, |()| count as usize)).map(|process| process.pid).collect()
    }
}
