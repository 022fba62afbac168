//! Finding adapters, and describing them.

use serde_json::Map;

use super::{Gpu, memory, vulkan};
use crate::{
    Result,
    device::{Count, DeviceInfo, DeviceKind, MatrixShape, Subgroup, Target, vendor_name},
};

#[derive(Debug, Clone)]
pub struct Adapter {
    adapter: wgpu::Adapter,
    info: DeviceInfo,
    compute_units: Option<u32>,
}

impl Adapter {
    pub async fn all() -> Vec<Self> {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        // Validation layers and debug labels would be timed along with the kernels.
        descriptor.flags = wgpu::InstanceFlags::empty();
        let instance = wgpu::Instance::new(descriptor.with_env());
        instance.enumerate_adapters(wgpu::Backends::all()).await.into_iter().map(Self::new).collect()
    }

    fn new(adapter: wgpu::Adapter) -> Self {
        let extras = vulkan::extras(&adapter).unwrap_or_default();
        let memory_bytes = memory::of(&adapter).map(|memory| memory.total_bytes);
        let mut info = DeviceInfo { memory_bytes, uuid: extras.uuid, ..describe(&adapter) };
        if let Some(count) = extras.compute_units {
            let unit = if info.vendor.as_deref() == Some("NVIDIA") { "SMs" } else { "CUs" };
            info.add_count(Count::new("Vulkan", count, unit));
        }
        #[cfg(wgbench_page)]
        let info = super::browser::identity::named(info);
        Self { adapter, info, compute_units: extras.compute_units }
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    pub fn target(&self) -> Target {
        Target::new(&self.info, self.compute_units)
    }

    pub async fn open(&self, timeout: std::time::Duration) -> Result<Gpu> {
        Gpu::open(&self.adapter, &self.target(), timeout).await
    }
}

/// Metal gives no vendor id, but its names start with the maker's.
fn vendor_in(name: &str) -> Option<&'static str> {
    ["Apple", "AMD", "Intel", "NVIDIA"].into_iter().find(|vendor| name.starts_with(vendor))
}

fn describe(adapter: &wgpu::Adapter) -> DeviceInfo {
    let info = adapter.get_info();
    let known = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let limits = match serde_json::to_value(adapter.limits()) {
        Ok(serde_json::Value::Object(limits)) => limits,
        _ => Map::new(),
    };
    let mut features: Vec<_> =
        adapter.features().iter_names().map(|(name, _)| name.to_lowercase().replace('_', "-")).collect();
    features.sort();
    let shape = |shape: wgpu::CooperativeMatrixProperties| MatrixShape {
        m: shape.m_size,
        n: shape.n_size,
        k: shape.k_size,
        dtype: format!("{:?}", shape.ab_type).to_lowercase(),
        acc: format!("{:?}", shape.cr_type).to_lowercase(),
        unknown: Map::new(),
    };
    let mut matrix_shapes: Vec<_> = adapter.cooperative_matrix_properties().into_iter().map(shape).collect();
    matrix_shapes.dedup();
    let (min, max) = (info.subgroup_min_size, info.subgroup_max_size);
    DeviceInfo {
        vendor: vendor_name(info.vendor).or_else(|| vendor_in(&info.name)).map(str::to_owned),
        kind: match info.device_type {
            wgpu::DeviceType::DiscreteGpu => DeviceKind::Discrete,
            wgpu::DeviceType::IntegratedGpu => DeviceKind::Integrated,
            wgpu::DeviceType::VirtualGpu => DeviceKind::Virtual,
            wgpu::DeviceType::Cpu => DeviceKind::Software,
            wgpu::DeviceType::Other => DeviceKind::Unknown,
        },
        api: match info.backend {
            wgpu::Backend::BrowserWebGpu => "WebGPU".to_owned(),
            wgpu::Backend::Dx12 => "DirectX 12".to_owned(),
            other => format!("{other:?}"),
        },
        driver: known(&format!("{} {}", info.driver, info.driver_info)),
        pci: known(&info.device_pci_bus_id),
        pci_id: (info.device != 0).then(|| format!("{:04x}:{:04x}", info.vendor, info.device)),
        limits,
        features,
        subgroup: (min > 0).then(|| Subgroup { min, max, ..Subgroup::default() }),
        matrix_shapes,
        name: info.name,
        ..DeviceInfo::default()
    }
}
