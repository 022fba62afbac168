//! An NVIDIA card's sensors, through NVIDIA's management library.

use std::sync::LazyLock;

use nvml_wrapper::{
    Device, Nvml,
    bitmasks::device::ThrottleReasons,
    enum_wrappers::device::{Clock, TemperatureSensor},
};

use crate::device::Sensors;

/// The library is loaded once, where the driver has installed it.
static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());

/// The reasons for which a busy card is held back, under the names that a record gives them.
const REASONS: [(ThrottleReasons, &str); 5] = [
    (ThrottleReasons::APPLICATIONS_CLOCKS_SETTING, "clock_setting"),
    (ThrottleReasons::SW_POWER_CAP, "power_cap"),
    (ThrottleReasons::HW_SLOWDOWN, "hardware_slowdown"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN.union(ThrottleReasons::HW_THERMAL_SLOWDOWN), "thermal"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "power_brake"),
];

pub struct Card(Device<'static>);

impl Card {
    /// The card with this UUID, or else the one at this address.
    pub fn open(pci: Option<&str>, uuid: Option<[u8; 16]>) -> Option<Self> {
        let nvml = NVML.as_ref()?;
        let by_uuid = uuid.and_then(|uuid| {
            let hex: String = uuid.iter().map(|byte| format!("{byte:02x}")).collect();
            nvml.device_by_uuid(["GPU", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")).ok()
        });
        by_uuid.or_else(|| nvml.device_by_pci_bus_id(pci?).ok()).map(Self)
    }

    pub fn read(&self) -> Sensors {
        let known = |reading: Result<u32, _>| reading.ok().filter(|&value| value > 0).map(f64::from);
        let held = self.0.current_throttle_reasons().unwrap_or(ThrottleReasons::empty());
        Sensors {
            clock_mhz: known(self.0.clock_info(Clock::SM)),
            temperature_c: known(self.0.temperature(TemperatureSensor::Gpu)),
            power_w: known(self.0.power_usage()).map(|milliwatts| milliwatts / 1e3),
            throttle: REASONS.iter().filter(|(bits, _)| held.intersects(*bits)).map(|it| it.1.to_owned()).collect(),
            ..Sensors::default()
        }
    }

    pub fn processes(&self) -> Vec<u32> {
        self.0.running_compute_processes().unwrap_or_default().iter().map(|process| process.pid).collect()
    }
}
