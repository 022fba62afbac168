//! A device in words: what `wgbench info` prints, and the line above a table.

use super::{columns, wrap};
use crate::{
    DeviceInfo, DeviceKind, Subgroup,
    device::{ComputeUnits, NativeInfo},
    units,
};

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
        ("same as", device.same_card_as.map(|first| format!("adapter {first}: one card under two drivers"))),
        ("kind", Some(format!("{}{software}", device.kind))),
        ("vendor", device.vendor.clone()),
        ("api", Some(device.api.clone())),
        ("driver", device.driver.clone()),
        ("", device.fxc_warning().map(str::to_owned)),
        ("pci", device.pci.clone()),
        ("pci id", device.pci_id.clone()),
        ("memory", device.memory_bytes.map(units::bytes)),
        ("native", Some(native).filter(|text| !text.is_empty())),
        ("subgroup", device.subgroup.as_ref().map(ToString::to_string)),
        ("", device.subgroup.as_ref().and_then(|sizes| sizes.verdict.clone())),
        ("", device.subgroup.as_ref().and_then(observations)),
        ("units", Some(compute_units(device))),
        ("override", overrides(device)),
        ("matrices", Some(if shapes.is_empty() { "none".to_owned() } else { shapes })),
        ("features", Some(device.features.join(" ")).filter(|text| !text.is_empty())),
    ];
    let mut lines = vec![format!("adapter {index}: {}", device.name)];
    let fact = |(name, value): (&str, Option<String>)| {
        let (value, names) = (value?, [name].into_iter().chain(std::iter::repeat("")));
        let lines = names.zip(value.lines()).map(|(name, line)| wrap(&format!("  {name:<10}{line}"), &" ".repeat(12)));
        Some(lines.collect::<Vec<_>>().join("\n"))
    };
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

fn observations(sizes: &Subgroup) -> Option<String> {
    let each =
        sizes.observations.iter().map(|it| format!("{}/{}/{} of {}", it.builtin, it.ballot, it.sum, it.workgroup));
    Some(format!("built-in/ballot/sum: {} invocations", each.reduce(|all, next| format!("{all}, {next}"))?))
}

/// The verdict, and a line for each source.
fn compute_units(device: &DeviceInfo) -> String {
    let Some(units) = &device.compute_units else { return "no source gives a count of compute units".to_owned() };
    let sources = units.sources.iter().map(|count| {
        let figure = count.value.map(|value| format!("{value} {}", count.unit.as_deref().unwrap_or_default()));
        let said = match (figure, &count.note) {
            (Some(figure), Some(note)) => format!("{figure} ({note})"),
            (figure, note) => figure.or(note.clone()).unwrap_or_default(),
        };
        format!("{:<8}{said}", count.source)
    });
    units.verdict.clone().into_iter().chain(sources).collect::<Vec<_>>().join("\n")
}

fn overrides(device: &DeviceInfo) -> Option<String> {
    let flags = device.overrides.iter().map(|(name, value)| format!("--{} {value}", name.replace('_', "-")));
    flags.reduce(|all, next| format!("{all} {next}"))
}

/// Such as `NVIDIA H200 · Vulkan, NVIDIA 580.178 · 132 SMs (4 sources agree) · subgroup 32`.
pub fn device_line(device: &DeviceInfo) -> String {
    let api = device.driver.as_ref().map_or(device.api.clone(), |driver| format!("{}, {driver}", device.api));
    let subgroup = device.subgroup.as_ref().map(|sizes| match sizes.observed {
        Some(seen) if [sizes.min, sizes.max] != [seen; 2] => format!("subgroup {sizes} ({seen} observed)"),
        _ => format!("subgroup {sizes}"),
    });
    let units = device.compute_units.as_ref().and_then(ComputeUnits::brief);
    let facts = [Some(device.name.clone()), Some(api), units, subgroup, overrides(device)];
    let mut line = wrap(&facts.into_iter().flatten().collect::<Vec<_>>().join(" · "), "");
    if device.kind == DeviceKind::Software && device.api != "CPU" {
        line += "\nsoftware adapter: shaders run on the CPU, so these figures say nothing of any GPU";
    }
    line.extend(device.fxc_warning().map(|warning| format!("\n{}", wrap(warning, ""))));
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directx_without_subgroups_is_said_to_have_fallen_back_to_fxc() {
        let warns = |api: &str, feature: &str| {
            let device =
                DeviceInfo { api: api.to_owned(), features: vec![feature.to_owned()], ..DeviceInfo::default() };
            [device_line(&device), render(0, &device)].map(|text| text.contains("dxcompiler.dll"))
        };
        assert_eq!(warns("DirectX 12", "timestamp-query"), [true; 2]);
        assert_eq!([warns("DirectX 12", "subgroup"), warns("Vulkan", "timestamp-query")], [[false; 2]; 2]);
    }
}
