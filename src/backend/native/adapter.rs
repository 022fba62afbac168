//! Loading a runtime, and listing its devices.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, c_int},
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
};

use super::{
    api::{self, Constant, CudaOnly, Driver, HipOnly, text},
    search::{self, Found},
};
use crate::{
    DeviceInfo, DeviceKind, Error, Result, Subgroup,
    backend::out_of_memory,
    device::{Backend, NativeInfo, Target, pci_address},
};

/// The size and layout of `hipDeviceProp_t` change from release to release, so its buffer is several times too large.
const PROPERTIES_BYTES: usize = 8192;

/// Every layout starts with the name, in this many bytes.
const NAME_BYTES: usize = 256;

#[derive(Debug)]
pub(super) enum Vendor {
    Hip(HipOnly),
    Cuda(CudaOnly),
}

/// A loaded runtime.
#[derive(Debug)]
pub(super) struct Stack {
    pub runtime: Backend,
    pub driver: Driver,
    pub vendor: Vendor,
    pub found: Found,
    /// The folders in which its other libraries are looked for. Its own comes first.
    pub folders: Vec<PathBuf>,
    /// The runtime's major and minor version.
    pub version: [c_int; 2],
}

impl Stack {
    fn load(runtime: Backend) -> Result<Self> {
        let mut folders = search::folders(runtime);
        let (found, vendor) = if runtime == Backend::Hip {
            let found = search::load("amdhip64", &["", ".7", ".6", ".5"], &folders)?;
            folders.sort_by_key(|folder| Some(folder.as_path()) != found.path.parent());
            (found.clone(), Vendor::Hip(HipOnly::bind(&found, runtime)?))
        } else {
            let found = search::load("cuda", &[".1"], &folders)?;
            (found.clone(), Vendor::Cuda(CudaOnly::bind(&found, runtime)?))
        };
        Ok(Self { runtime, driver: Driver::bind(&found, runtime)?, vendor, found, folders, version: [0; 2] })
    }

    /// Starts the runtime, and counts its devices.
    fn start(&mut self) -> Result<c_int> {
        let (mut count, mut version) = (0, 0);
        // SAFETY: these take no handle, and write one int each.
        let (started, counted) = unsafe { ((self.driver.init)(0), (self.driver.count)(&mut count)) };
        if [started, counted].contains(&api::NO_DEVICE.of(self.runtime)) || [started, counted, count] == [0; 3] {
            return Err(Error::NoDevice(format!(
                "{} loaded, and reports no device; check the kernel driver, and any …_VISIBLE_DEVICES variable",
                self.found.path.display()
            )));
        }
        self.check("starting", started).and(self.check("counting devices", counted))?;
        // SAFETY: it writes one int.
        self.check("asking the version", unsafe { (self.driver.version)(&mut version) })?;
        let (major, minor) = if self.runtime == Backend::Hip { (10_000_000, 100_000) } else { (1000, 10) };
        self.version = [version / major, version % major / minor];
        Ok(count)
    }

    pub fn check(&self, doing: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        if status == api::OUT_OF_MEMORY.of(self.runtime) {
            return Err(out_of_memory("the device"));
        }
        let mut name = std::ptr::null();
        let name = match &self.vendor {
            // SAFETY: on success the driver points `name` at a static C string.
            Vendor::Cuda(cuda) if unsafe { (cuda.error_name)(status, &mut name) } == 0 && !name.is_null() => unsafe {
                format!(" ({})", CStr::from_ptr(name).to_string_lossy())
            },
            _ => String::new(),
        };
        Err(Error::Driver(format!("{} error {status}{name} while {doing}", self.runtime.to_string().to_uppercase())))
    }
}

#[derive(Debug, Clone)]
pub struct Adapter {
    pub(super) stack: Arc<Stack>,
    pub(super) device: c_int,
    pub(super) native: NativeInfo,
    pub info: DeviceInfo,
    pub uuid: Option<[u8; 16]>,
    /// The wave size that the user chose in place of the compiler's default.
    pub(super) wave_size: Option<u32>,
    /// Whether a kernel has faulted on it in this process.
    pub(super) faulted: Arc<AtomicBool>,
}

impl Adapter {
    /// The runtime's devices. Having none is an error, which gives the reason.
    pub fn all(runtime: Backend) -> Result<Vec<Self>> {
        let mut stack = Stack::load(runtime)?;
        let (count, stack) = (stack.start()?, Arc::new(stack));
        (0..count).map(|ordinal| Self::new(stack.clone(), ordinal)).collect()
    }

    fn new(stack: Arc<Stack>, ordinal: c_int) -> Result<Self> {
        let (driver, runtime) = (stack.driver, stack.runtime);
        let check = |status| stack.check("describing a device", status);
        let (mut device, mut memory, mut name, mut pci) = (0, 0, [0u8; NAME_BYTES], [0u8; 32]);
        // SAFETY: each call writes one value, or a text no longer than it is told.
        unsafe {
            check((driver.device)(&mut device, ordinal))?;
            check((driver.name)(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
            check((driver.pci)(pci.as_mut_ptr().cast(), pci.len() as c_int, device))?;
            check((driver.memory)(&mut memory, device))?;
        }
        let attribute = |which: Constant| {
            let mut value = 0;
            // SAFETY: it writes one int.
            check(unsafe { (driver.attribute)(&mut value, which.of(runtime), device) }).map(|()| value.max(0) as u32)
        };
        let (architecture, uuid, maker, api_name) = match &stack.vendor {
            Vendor::Hip(hip) => {
                let mut properties = [0u64; PROPERTIES_BYTES / 8];
                // SAFETY: the buffer is larger than the structure, and as aligned.
                check(unsafe { (hip.properties)(properties.as_mut_ptr().cast(), device) })?;
                let bytes = &bytemuck::cast_slice::<_, u8>(&properties)[NAME_BYTES..];
                let at = bytes.windows(4).position(|word| word.starts_with(b"gfx") && word[3].is_ascii_digit());
                (at.map(|at| text(&bytes[at..])).unwrap_or_default(), None, "AMD", "HIP")
            }
            Vendor::Cuda(cuda) => {
                let mut uuid = [0u8; 16];
                // SAFETY: it writes sixteen bytes.
                let known = unsafe { (cuda.uuid)(uuid.as_mut_ptr().cast(), device) } == 0;
                let architecture = format!("sm_{}{}", attribute(api::MAJOR)?, attribute(api::MINOR)?);
                (architecture, known.then_some(uuid), "NVIDIA", "CUDA")
            }
        };
        let native = NativeInfo {
            runtime,
            architecture,
            multiprocessors: attribute(api::MULTIPROCESSORS)?,
            warp_size: attribute(api::WARP_SIZE)?,
            clock_khz: attribute(api::CLOCK_KHZ)?,
        };
        let info = DeviceInfo {
            // Some releases of HIP give no name for a card that they do not know.
            name: Some(text(&name)).filter(|name| !name.is_empty()).unwrap_or_else(|| native.architecture.clone()),
            vendor: Some(maker.to_owned()),
            kind: if attribute(api::INTEGRATED)? == 0 { DeviceKind::Discrete } else { DeviceKind::Integrated },
            api: api_name.to_owned(),
            driver: Some(format!("release {}.{}", stack.version[0], stack.version[1])),
            pci: pci_address(&text(&pci)),
            memory_bytes: Some(memory as u64),
            subgroup: Some(Subgroup { min: native.warp_size, max: native.warp_size, ..Subgroup::default() }),
            native: vec![native.clone()],
            ..DeviceInfo::default()
        };
        Ok(Self { stack, device, native, info, uuid, wave_size: None, faulted: Arc::default() })
    }

    /// Returns whether the card has waves of more than one size.
    pub fn use_wave_size(&mut self, size: u32) -> bool {
        self.wave_size = self.native.is_rdna().then_some(size);
        self.wave_size.is_some()
    }

    pub fn target(&self) -> Target {
        // Units are counted as Vulkan counts them, so that twin kernels get the same tiles.
        let units = self.native.multiprocessors.max(1) << u32::from(self.native.is_rdna());
        let wave = self.wave_size.unwrap_or(self.native.warp_size);
        Target::native(&self.info, self.native.runtime, units).with_waves(wave, self.native.matrix_types())
    }
}
