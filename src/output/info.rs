//! A device in words: what `wgbench info` prints, and the line above a table.

use super::{columns, wrap};
use crate::{DeviceInfo, DeviceKind, device::NativeInfo, units};

pub fn render(index: usize, device: &DeviceInfo) -> String {
    let shapes = device.matrix_shapes.iter().map(|s| format!("{}×{}×{} {}→{}", s.m, s.n, s.k, s.dtype, s.acc));
    let shapes = shapes.collect::<Vec<_>>().join(", ");
    let software = if device.kind == DeviceKind::Software { " (runs on the CPU; not a GPU)" } else { "" };
    let native = device.native.iter().map(|native| {
        let NativeInfo { runtime, architecture, multiprocessors, warp_size, clock_khz } = native;
        format!(
            "{runtime}: {architecture}, {multiprocessors} multiprocessors, warp {warp_size}, {} MHz",
            clock_khz / 1000
        )
    });
    let native = native.collect::<Vec<_>>().join("; ");
    let facts = [
        ("kind", Some(format!("{}{software}", device.kind))),
        ("vendor", device.vendor.clone()),
        ("api", Some(device.api.clone())),
        ("driver", device.driver.clone()),
        ("pci", device.pci.clone()),
        ("pci id", device.pci_id.clone()),
        ("memory", device.memory_bytes.map(units::bytes)),
        ("native", Some(native).filter(|text| !text.is_empty())),
        ("subgroup", device.subgroup.as_ref().map(ToString::to_string)),
        ("matrices", Some(if shapes.is_empty() { "none".to_owned() } else { shapes })),
        ("features", Some(device.features.join(" ")).filter(|text| !text.is_empty())),
    ];
    let mut lines = vec![format!("adapter {index}: {}", device.name)];
    let fact = |(name, value): (&str, Option<String>)| Some(wrap(&format!("  {name:<10}{}", value?), &" ".repeat(12)));
    lines.extend(facts.into_iter().filter_map(fact));

    if device.limits.is_empty() {
        return lines.join("\n") + "\n";
    }
    // The limits that bear on compute come first.
    let mut limits: Vec<_> = device.limits.iter().collect();
    limits.sort_by_key(|(name, _)| !["Compute", "BindingSize", "maxBufferSize"].iter().any(|part| name.contains(part)));
    lines.push("  limits".to_owned());
    lines.push(columns(limits.into_iter().map(|(name, value)| vec![format!("    {name}"), value.to_string()]), &[1]));
    lines.join("\n") + "\n"
}

/// Such as `NVIDIA H200 · Vulkan, NVIDIA 580.178 · subgroup 32`.
pub fn device_line(device: &DeviceInfo) -> String {
    let api = device.driver.as_ref().map_or(device.api.clone(), |driver| format!("{}, {driver}", device.api));
    let subgroup = device.subgroup.as_ref().map(|sizes| format!("subgroup {sizes}"));
    let mut line = wrap(&[device.name.clone(), api].into_iter().chain(subgroup).collect::<Vec<_>>().join(" · "), "");
    if device.kind == DeviceKind::Software && device.api != "CPU" {
        line += "\nsoftware adapter: shaders run on the CPU, so these figures say nothing of any GPU";
    }
    line
}
