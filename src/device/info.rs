//! A device's identity, limits and features, as `info` prints them and a record keeps them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ComputeUnits, Subgroup};

/// What a device is, as its driver reports it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The model, such as `NVIDIA H200`.
    pub name: String,
    /// The maker, such as `AMD`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vendor: Option<String>,
    /// Whether it is a real GPU, and of which kind.
    pub kind: DeviceKind,
    /// The API through which it was reached, such as `Vulkan`.
    pub api: String,
    /// The driver's name and version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    /// The PCI address, such as `0000:03:00.0`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pci: Option<String>,
    /// The PCI vendor and device ids, such as `1002:73bf`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pci_id: Option<String>,
    /// The memory that its tensors can use: its own, or for an integrated GPU, its share of the host's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// Every limit, under its WebGPU name.
    #[serde(default)]
    pub(crate) limits: Map<String, Value>,
    /// Every optional feature that it offers.
    #[serde(default)]
    pub features: Vec<String>,
    /// Its subgroup sizes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subgroup: Option<Subgroup>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) matrix_shapes: Vec<MatrixShape>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) compute_units: Option<ComputeUnits>,
    /// What the user told the harness to assume or to change: `compute_units` and `wave_size`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub(crate) overrides: Map<String, Value>,
    /// The number of the adapter that is this same card under another driver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) same_card_as: Option<usize>,
    /// Only NVIDIA's cards have one here. It would name the machine, so no record holds it.
    #[serde(skip)]
    pub(crate) uuid: Option<[u8; 16]>,
    /// What HIP or CUDA says of it, where one sees it.
    #[serde(skip)]
    pub(crate) native: Vec<super::NativeInfo>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

/// The kinds of device, best first.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with its own memory.
    Discrete,
    /// A GPU that shares the processor's memory.
    Integrated,
    /// A GPU behind a hypervisor.
    Virtual,
    /// The driver does not say.
    #[default]
    Unknown,
    /// No GPU: shaders run on the processor.
    Software,
}

impl DeviceInfo {
    /// Whether it was reached through a browser, which `driver` then names.
    pub(crate) fn is_in_browser(&self) -> bool {
        self.api == "WebGPU"
    }

    /// Gives the verdicts on what the sources have said so far.
    pub(crate) fn judge(&mut self) {
        self.judge_units();
        if let Some(sizes) = &mut self.subgroup {
            sizes.judge(self.native.first());
        }
    }

    /// What to tell a user whose wgpu found no DXC. Subgroups show it, since only DXC can compile those.
    pub(crate) fn fxc_warning(&self) -> Option<&'static str> {
        (self.api == "DirectX 12" && !self.features.iter().any(|name| name == "subgroup")).then_some(
            "DirectX 12 seems to have fallen back to the old FXC compiler, which is slow and has no f16 or subgroups; \
             put dxcompiler.dll, from Microsoft's DirectXShaderCompiler, beside wgbench",
        )
    }

    /// Whether `other` is the same physical card. Two of one model differ in address and UUID.
    pub(crate) fn is_same_card(&self, other: &Self) -> bool {
        (self.uuid.is_some() && self.uuid == other.uuid) || (self.pci.is_some() && self.pci == other.pci)
    }
}

/// One product that the matrix units offer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MatrixShape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub dtype: String,
    pub acc: String,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl MatrixShape {
    #[cfg(any(feature = "hip", feature = "cuda"))]
    pub fn square(side: u32, dtype: &str, acc: &str) -> Self {
        Self { m: side, n: side, k: side, dtype: dtype.to_owned(), acc: acc.to_owned(), unknown: Map::new() }
    }
}

/// The maker behind a PCI or Khronos vendor id.
pub fn vendor_name(id: u32) -> Option<&'static str> {
    Some(match id {
        0x1002 => "AMD",
        0x10de => "NVIDIA",
        0x8086 => "Intel",
        0x106b => "Apple",
        0x13b5 => "Arm",
        0x5143 => "Qualcomm",
        0x1010 => "Imagination",
        0x14e4 => "Broadcom",
        0x1414 => "Microsoft",
        0x1ae0 => "Google",
        0x10005 => "Mesa",
        _ => return None,
    })
}
