//! What can be wrong with a machine, each with its remedy.

use std::{
    collections::BTreeMap,
    env, fs, io,
    path::{Path, PathBuf},
};

use crate::{
    DeviceInfo, DeviceKind,
    device::{Backend, vendor_name},
};

/// Variables that hide or fake devices, by what they do.
const VARIABLES: [(&[&str], &str); 7] = [
    (
        &["VK_ICD_FILENAMES", "VK_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"],
        "limits the Vulkan drivers that are loaded",
    ),
    (&["MESA_VK_DEVICE_SELECT", "DRI_PRIME"], "reorders or hides Vulkan devices"),
    (&["WGPU_BACKEND"], "limits the graphics APIs that are tried"),
    (
        &["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"],
        "hides cards from CUDA or HIP, but not from Vulkan",
    ),
    (&["HSA_OVERRIDE_GFX_VERSION", "RADV_FORCE_FAMILY", "AMDGPU_GPU_ID"], "makes the card pass for another chip"),
    (
        &["HSA_CU_MASK", "ROC_GLOBAL_CU_MASK", "AMD_CU_MASK", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"],
        "switches compute units off",
    ),
    (&["GPU_ENABLE_WGP_MODE"], "decides whether HIP counts RDNA's compute units singly or in pairs"),
];

const INSTALL_DRIVER: &str = "install the card's Vulkan driver: mesa-vulkan-drivers for AMD and Intel, or NVIDIA's own";

pub struct Finding {
    /// A finding that is no problem is a note: the user may well have meant it.
    pub is_problem: bool,
    pub what: String,
    pub remedy: String,
}

fn problem(what: impl Into<String>, remedy: impl Into<String>) -> Finding {
    Finding { is_problem: true, what: what.into(), remedy: remedy.into() }
}

fn note(what: impl Into<String>, remedy: impl Into<String>) -> Finding {
    Finding { is_problem: false, ..problem(what, remedy) }
}

/// All that the doctor looks at, so that a test can make one up.
pub struct Machine<'a> {
    pub root: &'a Path,
    pub linux: bool,
    pub env: BTreeMap<String, String>,
    pub adapters: &'a [DeviceInfo],
    /// Tries a device node for reading and writing.
    pub open: &'a dyn Fn(&Path) -> io::Result<()>,
    pub native_troubles: &'a dyn Fn(Backend) -> Vec<String>,
}

impl Machine<'_> {
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        let cards = if self.linux { self.cards_on_the_bus() } else { Vec::new() };
        if self.linux {
            findings.extend(self.vulkan());
            findings.extend(self.nodes(&cards));
            findings.extend(self.nvidia_container());
        }
        if self.adapters.iter().all(|adapter| adapter.kind == DeviceKind::Software) {
            let seen =
                if self.adapters.is_empty() { "no adapter was found" } else { "there is only a software adapter" };
            findings.push(match cards.first() {
                Some((address, vendor)) => problem(
                    format!("{seen}, though the PCI bus has a GPU from {vendor} at {address}"),
                    format!("{INSTALL_DRIVER}. In a container, pass the GPU in: --device /dev/dri, or --gpus all"),
                ),
                None if !self.linux => Finding {
                    is_problem: self.adapters.is_empty(),
                    ..note(seen, "if this machine has a GPU, install its maker's driver")
                },
                None => Finding {
                    is_problem: self.adapters.is_empty(),
                    ..note(format!("{seen}, and no GPU shows on the PCI bus"), "run on a machine that has a GPU")
                },
            });
        }
        for (vendor, runtime) in [("AMD", Backend::Hip), ("NVIDIA", Backend::Cuda)] {
            let listed = self.adapters.iter().any(|adapter| adapter.vendor.as_deref() == Some(vendor));
            if self.linux && (listed || cards.iter().any(|card| card.1 == vendor)) {
                let remedy =
                    format!("WGSL rows run without it. For the {runtime} rows, install it as docs/backends.md says");
                findings.extend((self.native_troubles)(runtime).into_iter().map(|why| note(why, &remedy)));
            }
        }
        findings.extend(self.variables());
        findings
    }

    fn under_root(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
    }

    fn entries(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.under_root(folder)).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }

    fn paths_in(&self, variable: &str) -> Vec<PathBuf> {
        self.env.get(variable).filter(|list| !list.is_empty()).into_iter().flat_map(env::split_paths).collect()
    }

    /// Addresses and makers. A server's own display chip is from none of these three.
    fn cards_on_the_bus(&self) -> Vec<(String, &'static str)> {
        let card = |device: PathBuf| {
            let number = |file: &str| {
                u32::from_str_radix(fs::read_to_string(device.join(file)).ok()?.trim().trim_start_matches("0x"), 16)
                    .ok()
            };
            let vendor = vendor_name(number("vendor")?).filter(|name| ["AMD", "NVIDIA", "Intel"].contains(name))?;
            // Class 3 is display controllers; later Instinct cards are class 0x12, accelerators.
            let class = number("class")? >> 16;
            (class == 3 || (class == 0x12 && vendor == "AMD")).then_some(())?;
            Some((device.file_name()?.to_string_lossy().into_owned(), vendor))
        };
        self.entries("sys/bus/pci/devices").into_iter().filter_map(card).collect()
    }

    /// Where some Vulkan adapter is listed, there is a loader and a driver, wherever they are.
    fn vulkan(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.adapters.iter().any(|adapter| adapter.api == "Vulkan") {
            return findings;
        }
        let system = [format!("usr/lib/{}-linux-gnu", env::consts::ARCH), "usr/lib64".into(), "usr/lib".into()];
        let mut libraries = self.paths_in("LD_LIBRARY_PATH").into_iter().chain(system.map(PathBuf::from));
        if !libraries.any(|folder| self.under_root(folder).join("libvulkan.so.1").exists()) {
            let remedy = "install libvulkan1 (Debian, Ubuntu) or vulkan-loader (Fedora)";
            findings.push(problem("there is no Vulkan loader, libvulkan.so.1", remedy));
        }
        let folders = ["etc", "usr/share", "usr/local/share"].map(PathBuf::from).into_iter();
        let folders = folders.chain(self.paths_in("XDG_DATA_DIRS"));
        let mut files = folders.flat_map(|folder| self.entries(folder.join("vulkan/icd.d")));
        let named = ["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].iter().any(|name| !self.paths_in(name).is_empty());
        if !named && !files.any(|file| file.extension().is_some_and(|extension| extension == "json")) {
            findings.push(problem(
                "there is no Vulkan driver file in /usr/share/vulkan/icd.d or /etc/vulkan/icd.d",
                INSTALL_DRIVER,
            ));
        }
        // A card that HIP or CUDA reaches still runs its native rows.
        findings.iter_mut().for_each(|finding| finding.is_problem = self.adapters.is_empty());
        findings
    }

    fn nodes(&self, cards: &[(String, &str)]) -> Vec<Finding> {
        let is_render =
            |node: &PathBuf| node.file_name().is_some_and(|name| name.to_string_lossy().starts_with("renderD"));
        let kfd = self.under_root("dev/kfd");
        let nodes = self.entries("dev/dri").into_iter().filter(is_render).chain([kfd.clone()]);
        let denied =
            nodes.filter(|node| (self.open)(node).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied));
        // A scheduler denies the cards that it has not allotted.
        let has_gpu = self.adapters.iter().any(|adapter| adapter.kind != DeviceKind::Software);
        let finding = |node: PathBuf| Finding {
            is_problem: !has_gpu || node == kfd,
            ..note(
                format!("no permission to use /{}", node.strip_prefix(self.root).unwrap_or(&node).display()),
                "join the group that owns it (sudo usermod -aG render,video $USER) and log in again; in a container, \
                 use --group-add; under a scheduler, ask it for the GPU",
            )
        };
        let mut findings: Vec<_> = denied.map(finding).collect();
        if cards.iter().any(|card| card.1 == "AMD") && !kfd.exists() {
            findings.push(note(
                "there is no /dev/kfd, which HIP needs",
                "load amdgpu; in a container, add --device /dev/kfd",
            ));
        }
        findings
    }

    fn nvidia_container(&self) -> Option<Finding> {
        let capabilities = self.env.get("NVIDIA_DRIVER_CAPABILITIES");
        let inside = capabilities.is_some() || self.env.contains_key("NVIDIA_VISIBLE_DEVICES");
        let granted =
            capabilities.is_some_and(|list| list.split(',').any(|it| ["all", "graphics"].contains(&it.trim())));
        let works = self.adapters.iter().any(|it| it.api == "Vulkan" && it.vendor.as_deref() == Some("NVIDIA"));
        (inside && !granted && !works).then(|| {
            problem(
                "this NVIDIA container lacks the graphics capability, so the Vulkan driver was not put in",
                "start it with -e NVIDIA_DRIVER_CAPABILITIES=all; setting that from inside is too late",
            )
        })
    }

    fn variables(&self) -> Vec<Finding> {
        let all = VARIABLES.iter().flat_map(|(names, effect)| names.iter().map(move |name| (*name, effect)));
        let finding = |(name, effect): (&str, &&str)| {
            let value = self.env.get(name)?;
            let files =
                if ["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].contains(&name) { self.paths_in(name) } else { Vec::new() };
            Some(match files.iter().find(|file| file.is_absolute() && !self.under_root(file).exists()) {
                Some(file) => problem(
                    format!("{name} names {}, which does not exist, and hides every other driver", file.display()),
                    format!("correct it, or: unset {name}"),
                ),
                None => note(format!("{name}={value} {effect}"), format!("unless that is meant: unset {name}")),
            })
        };
        all.filter_map(finding).collect()
    }
}
