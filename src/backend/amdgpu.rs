//! What Linux's amdgpu driver and its compute interface, KFD, publish in sysfs.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::device::Sensors;

/// KFD miscounts the SIMDs of Renoir, gfx90c.
const RENOIR: u64 = 90_012;

const DEVICES: &str = "sys/bus/pci/devices";

pub struct Card {
    root: PathBuf,
    pci: String,
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn number(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

fn property(node: &Path, name: &str) -> Option<u64> {
    let text = fs::read_to_string(node.join("properties")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.trim().parse().ok())
}

impl Card {
    /// The card at the address `pci`, in the file tree under `root`.
    pub fn at(root: &Path, pci: &str) -> Self {
        Self { root: root.to_owned(), pci: pci.to_owned() }
    }

    /// Each partition of a card is a node, whose number stands where the address has its function.
    fn node(&self) -> Option<PathBuf> {
        let address = |node: &Path| {
            let (domain, at) = (property(node, "domain").unwrap_or(0), property(node, "location_id")?);
            Some(format!("{domain:04x}:{:02x}:{:02x}.{:x}", at >> 8, at >> 3 & 31, at & 7))
        };
        let nodes = entries(&self.root.join("sys/class/kfd/kfd/topology/nodes"));
        let mut own = nodes.filter(|node| address(node).as_ref() == Some(&self.pci));
        own.next().filter(|_| own.next().is_none())
    }

    pub fn compute_units(&self) -> Option<u32> {
        let node = self.node().filter(|node| property(node, "gfx_target_version") != Some(RENOIR))?;
        let units = property(&node, "simd_count")?.checked_div(property(&node, "simd_per_cu")?)?;
        u32::try_from(units).ok().filter(|&units| units > 0)
    }

    /// The memory that no process holds. An integrated GPU's includes the host's memory that it may map, called GTT.
    pub fn free_bytes(&self, is_integrated: bool) -> Option<u64> {
        let read = |file: String| number(&self.root.join(DEVICES).join(&self.pci).join(file));
        let free = |pool: &str| {
            Some(read(format!("mem_info_{pool}_total"))?.saturating_sub(read(format!("mem_info_{pool}_used"))?))
        };
        Some(free("vram")? + if is_integrated { free("gtt")? } else { 0 })
    }

    pub fn sensors(&self) -> Sensors {
        let hwmon_at = |pci: &str| entries(&self.root.join(DEVICES).join(pci).join("hwmon")).next();
        // A partition has only those of the whole card.
        let hwmon = hwmon_at(&self.pci).or_else(|| hwmon_at(&format!("{}.0", self.pci.rsplit_once('.')?.0)));
        let read = |file: &str, per_unit: f64| {
            number(&hwmon.as_ref()?.join(file)).filter(|&value| value > 0).map(|value| value as f64 / per_unit)
        };
        Sensors {
            clock_mhz: read("freq1_input", 1e6),
            // An MI300 has no sensor at its edge, only one for its hottest spot.
            temperature_c: read("temp1_input", 1e3).or_else(|| read("temp2_input", 1e3)),
            power_w: read("power1_average", 1e6).or_else(|| read("power1_input", 1e6)),
            ..Sensors::default()
        }
    }

    /// Whether this process may be among [`Self::processes`]. Vulkan alone does not go through KFD.
    pub fn lists_this_process(&self) -> bool {
        entries(&self.root.join("proc/self/fd"))
            .any(|file| fs::read_link(file).is_ok_and(|to| to == Path::new("/dev/kfd")))
    }

    /// The processes that hold memory on the card through KFD, which is ROCm's kernel interface.
    pub fn processes(&self) -> Vec<u32> {
        let Some(id) = self.node().and_then(|node| number(&node.join("gpu_id"))) else { return Vec::new() };
        let all = entries(&self.root.join("sys/class/kfd/kfd/proc"));
        let holding = all.filter(|process| number(&process.join(format!("vram_{id}"))) > Some(0));
        holding.filter_map(|process| process.file_name()?.to_str()?.parse().ok()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Monitor;

    #[test]
    fn free_memory_is_what_no_process_holds_and_only_an_integrated_gpu_adds_the_hosts() {
        let root = tempfile::TempDir::new().unwrap();
        let (card, folder) = (Card::at(root.path(), "0000:03:00.0"), root.path().join(DEVICES).join("0000:03:00.0"));
        assert_eq!(card.free_bytes(false), None);
        fs::create_dir_all(&folder).unwrap();
        for (file, bytes) in [("vram_total", 8000), ("vram_used", 3000), ("gtt_total", 16_000), ("gtt_used", 400)] {
            fs::write(folder.join(format!("mem_info_{file}")), format!("{bytes}\n")).unwrap();
        }
        assert_eq!([false, true].map(|is_integrated| card.free_bytes(is_integrated)), [Some(5000), Some(20_600)]);
    }

    #[test]
    fn a_card_is_found_by_its_address_and_read() {
        let root = tempfile::TempDir::new().unwrap();
        for (file, text) in [
            ("class/kfd/kfd/topology/nodes/0/properties", "simd_count 0\nsimd_per_cu 0\nlocation_id 0\n"),
            ("class/kfd/kfd/topology/nodes/1/properties", "simd_count 144\nsimd_per_cu 2\nlocation_id 768\ndomain 0\n"),
            ("class/kfd/kfd/topology/nodes/1/gpu_id", "77\n"),
            ("class/kfd/kfd/proc/10/vram_77", "4096\n"),
            ("class/kfd/kfd/proc/11/vram_77", "0\n"),
            ("bus/pci/devices/0000:03:00.0/hwmon/hwmon4/freq1_input", "2250000000\n"),
            ("bus/pci/devices/0000:03:00.0/hwmon/hwmon4/power1_input", "255000000\n"),
            ("bus/pci/devices/0000:03:00.0/hwmon/hwmon4/temp1_input", "\u{feff}n/a"),
        ] {
            let path = root.path().join("sys").join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let card = Card::at(root.path(), "0000:03:00.0");
        assert_eq!((card.compute_units(), card.processes()), (Some(72), vec![10]));
        assert_eq!(card.sensors(), Sensors { clock_mhz: Some(2250.0), power_w: Some(255.0), ..Sensors::default() });
        fs::write(root.path().join("sys/bus/pci/devices/0000:03:00.0/hwmon/hwmon4/temp2_input"), "61000").unwrap();
        assert_eq!(Card::at(root.path(), "0000:03:00.2").sensors().temperature_c, Some(61.0));
        assert_eq!(Monitor::Amdgpu(Card::at(root.path(), "0000:03:00.0")).other_processes(), 1);
        fs::create_dir_all(root.path().join("proc/self/fd")).unwrap();
        std::os::unix::fs::symlink("/dev/kfd", root.path().join("proc/self/fd/5")).unwrap();
        assert_eq!(Monitor::Amdgpu(card).other_processes(), 0);
        for other in ["0000:00:00.0", "0000:04:00.0"] {
            assert_eq!(Card::at(root.path(), other).compute_units(), None);
        }
    }
}
