//! What is known of a device's driver, from `assets/drivers.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::DeviceInfo;

/// The default is what an unknown driver gets.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Driver {
    /// A subgroup's barrier orders workgroup memory even without the memory semantics that ask for it.
    pub orders_memory_in_subgroups: bool,
    /// Sums across a subgroup may be wrong, so our kernels add up through workgroup memory.
    pub breaks_subgroup_sums: bool,
    /// The one size that subgroups have, whatever range is reported.
    pub subgroup_size: Option<u32>,
    /// What its matrices are, if it has some that wgpu cannot list.
    pub unlisted_matrices: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    vendor: String,
    api: Option<String>,
    driver: Option<String>,
    unless_driver: Option<String>,
    #[serde(flatten)]
    known: Driver,
}

#[derive(Deserialize)]
struct Table {
    driver: Vec<Entry>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("../../assets/drivers.toml")).expect("the tests read this table"));

impl Driver {
    pub fn of(info: &DeviceInfo) -> Self {
        let is_named = |start: &String| info.driver.as_ref().is_some_and(|name| name.starts_with(start));
        let holds = |entry: &&Entry| {
            info.vendor.as_ref() == Some(&entry.vendor)
                && entry.api.as_ref().is_none_or(|api| *api == info.api)
                && entry.driver.as_ref().is_none_or(is_named)
                && !entry.unless_driver.as_ref().is_some_and(is_named)
        };
        TABLE.driver.iter().find(holds).map(|entry| entry.known.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known(vendor: Option<&str>, driver: &str) -> Driver {
        let (vendor, driver) = (vendor.map(str::to_owned), Some(driver.to_owned()));
        Driver::of(&DeviceInfo { vendor, driver, api: "Vulkan".to_owned(), ..DeviceInfo::default() })
    }

    #[test]
    fn what_is_known_of_a_makers_own_driver_holds_for_no_other() {
        assert!(known(Some("NVIDIA"), "NVIDIA 580.178.04").orders_memory_in_subgroups);
        assert!(known(Some("Qualcomm"), "Qualcomm Technologies Inc. Adreno Vulkan Driver").breaks_subgroup_sums);
        for (vendor, driver) in [(Some("NVIDIA"), "NVK Mesa 26.2"), (None, "NVIDIA 580"), (Some("Qualcomm"), "turnip")]
        {
            assert_eq!(known(vendor, driver), Driver::default());
        }
    }
}
