//! Each finding, on a made-up machine.

use std::{fs, io};

use super::findings::Machine;
use crate::{DeviceInfo, DeviceKind};

const LOADER: (&str, &str) = ("usr/lib/libvulkan.so.1", "");
const DRIVER: (&str, &str) = ("usr/share/vulkan/icd.d/radeon_icd.json", "{}");
const CLASS: (&str, &str) = ("sys/bus/pci/devices/0000:03:00.0/class", "0x030000\n");
const AMD: (&str, &str) = ("sys/bus/pci/devices/0000:03:00.0/vendor", "0x1002\n");

fn adapter(kind: DeviceKind, vendor: &str) -> DeviceInfo {
    DeviceInfo { kind, api: "Vulkan".to_owned(), vendor: Some(vendor.to_owned()), ..DeviceInfo::default() }
}

fn said(files: &[(&str, &str)], env: &[(&str, &str)], adapters: &[DeviceInfo]) -> String {
    said_on(true, files, env, adapters)
}

/// A line for each finding. A file that holds `denied` may not be opened, and no native library loads.
fn said_on(linux: bool, files: &[(&str, &str)], env: &[(&str, &str)], adapters: &[DeviceInfo]) -> String {
    let root = tempfile::TempDir::new().unwrap();
    for (file, text) in files {
        fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
        fs::write(root.path().join(file), text).unwrap();
    }
    let machine = Machine {
        root: root.path(),
        linux,
        env: env.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(),
        adapters,
        open: &|node| if fs::read(node)? == b"denied" { Err(io::ErrorKind::PermissionDenied.into()) } else { Ok(()) },
        native_troubles: &|runtime| vec![format!("no {runtime} library")],
    };
    let lines = machine.findings().into_iter();
    lines
        .map(|it| format!("{}: {} -> {}\n", if it.is_problem { "problem" } else { "note" }, it.what, it.remedy))
        .collect()
}

#[test]
fn a_healthy_machine_has_no_findings() {
    assert_eq!(said(&[LOADER, DRIVER, ("dev/dri/renderD128", "")], &[], &[adapter(DeviceKind::Discrete, "Intel")]), "");
}

#[test]
fn a_missing_loader_and_a_missing_driver_are_told_apart() {
    let (no_loader, no_driver) = (said(&[DRIVER], &[], &[]), said(&[LOADER], &[], &[]));
    assert!(no_loader.contains("problem: there is no Vulkan loader") && !no_loader.contains("driver file"));
    assert!(no_driver.contains("problem: there is no Vulkan driver file") && !no_driver.contains("loader"));
}

#[test]
fn a_software_adapter_is_a_problem_only_where_the_bus_has_a_gpu() {
    let software = [adapter(DeviceKind::Software, "Mesa")];
    let text = said(&[CLASS, AMD], &[], &software);
    assert!(
        text.contains("problem: there is only a software adapter, though the PCI bus has a GPU from AMD at 0000:03")
    );
    assert!(text.contains("no hip library") && text.contains("no /dev/kfd") && !text.contains("cuda"), "{text}");
    assert!(!said(&[(CLASS.0, "0x060000"), AMD], &[], &software).contains("problem"));
    assert!(!said(&[(CLASS.0, "\u{feff}?"), AMD], &[], &software).contains("problem"));
}

#[test]
fn other_systems_get_no_advice_that_is_for_linux() {
    assert_eq!(said_on(false, &[], &[], &[adapter(DeviceKind::Discrete, "NVIDIA")]), "");
    assert_eq!(
        said_on(false, &[CLASS, AMD], &[], &[]),
        "problem: no adapter was found -> if this machine has a GPU, install its maker's driver\n"
    );
}

#[test]
fn each_node_that_may_not_be_opened_is_named() {
    let text = said(&[("dev/dri/renderD128", "denied"), ("dev/dri/renderD129", ""), ("dev/kfd", "denied")], &[], &[]);
    assert!(text.contains("problem: no permission to use /dev/dri/renderD128 -> join the group"), "{text}");
    assert!(text.contains("no permission to use /dev/kfd") && !text.contains("renderD129"));
}

#[test]
fn an_nvidia_container_needs_the_graphics_capability() {
    let lacks = |env, adapters: &[DeviceInfo]| said(&[], &[env], adapters).contains("lacks the graphics capability");
    assert!(lacks(("NVIDIA_DRIVER_CAPABILITIES", "compute,utility"), &[]));
    assert!(lacks(("NVIDIA_VISIBLE_DEVICES", "all"), &[]));
    assert!(!lacks(("NVIDIA_DRIVER_CAPABILITIES", "compute,graphics"), &[]));
    assert!(!lacks(("NVIDIA_VISIBLE_DEVICES", "all"), &[adapter(DeviceKind::Discrete, "NVIDIA")]));
}

#[test]
fn variables_that_hide_or_fake_devices_are_named() {
    let env =
        [("HIP_VISIBLE_DEVICES", "1"), ("HSA_OVERRIDE_GFX_VERSION", "10.3.0"), ("VK_ICD_FILENAMES", "/gone.json")];
    let text = said(&[], &env, &[]);
    assert!(text.contains("note: HIP_VISIBLE_DEVICES=1 hides") && text.contains("unset HSA_OVERRIDE_GFX_VERSION"));
    assert!(text.contains("problem: VK_ICD_FILENAMES names /gone.json"), "{text}");
}
