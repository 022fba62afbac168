//! What kernels and the planner may count on.

use std::collections::BTreeMap;

use super::{Backend, DeviceInfo, DeviceKind, MatrixShape};
use crate::workload::Dtype;

/// llvmpipe silently ends an invocation's loops after 65,535 trips in all. This leaves some over
/// for the loops around a kernel's main one.
const LLVMPIPE_LOOP_TRIPS: u64 = 60_000;

/// Shaders index a binding with `u32`, and some drivers compute byte offsets in `i32`.
const MAX_BINDING_BYTES: u64 = (1 << 31) - 256;

/// Stands in where nothing reports the count: a mid-range card. It only steers tile sizes.
const ASSUMED_COMPUTE_UNITS: u32 = 40;

#[derive(Debug, Clone, PartialEq)]
pub struct Limits {
    pub binding_bytes: u64,
    pub buffer_bytes: u64,
    pub storage_buffers: u32,
    pub bind_groups: u32,
    pub immediate_bytes: u32,
    pub workgroups_per_dimension: u32,
    pub workgroup_bytes: u32,
    pub invocations: u32,
    pub workgroup_size: [u32; 3],
    /// Loop iterations of one invocation.
    pub loop_trips: u64,
}

impl Limits {
    pub fn check_workgroup(&self, size: [u32; 3]) -> crate::Result<()> {
        let invocations = size.iter().fold(1u32, |count, &side| count.saturating_mul(side));
        if invocations > self.invocations || size.iter().zip(self.workgroup_size).any(|(&side, limit)| side > limit) {
            return Err(crate::Error::Unsupported(format!(
                "needs workgroups of {size:?}; the adapter allows {:?}, and {} invocations in all",
                self.workgroup_size, self.invocations
            )));
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub backend: Backend,
    pub limits: Limits,
    pub memory_bytes: Option<u64>,
    pub kind: DeviceKind,
    pub vendor: Option<String>,
    pub compute_units: u32,
    /// Mesa's software driver, which has faults of its own to step around.
    pub llvmpipe: bool,
    pub shader_f16: bool,
    /// The smallest and largest subgroup, where shaders can use subgroups.
    pub subgroup: Option<(u32, u32)>,
    matrix_shapes: Vec<MatrixShape>,
    /// Why the matrix units may not be used, whatever their shapes.
    matrices_off: Option<&'static str>,
    /// Only what a browser allows: standard WGSL, and run-time checks on.
    pub portable: bool,
    /// Kernel parameters that `wgbench tune` found, by class of step.
    pub tuned: BTreeMap<String, BTreeMap<String, u32>>,
}

impl Target {
    /// A limit that `info` lacks takes the value that WebGPU guarantees.
    pub fn new(info: &DeviceInfo, compute_units: Option<u32>) -> Self {
        let limit =
            |name: &str, default: u64| info.limits.get(name).and_then(|value| value.as_u64()).unwrap_or(default);
        let small = |name: &str, default: u64| u32::try_from(limit(name, default)).unwrap_or(u32::MAX);
        let llvmpipe = info.name.contains("llvmpipe");
        let broken_matrices =
            llvmpipe && !info.matrix_shapes.is_empty() && info.subgroup.as_ref().is_some_and(|sizes| sizes.max != 8);
        let has = |feature: &str| info.features.iter().any(|name| name == feature);
        Self {
            backend: Backend::Wgpu,
            limits: Limits {
                binding_bytes: limit("maxStorageBufferBindingSize", 128 << 20).min(MAX_BINDING_BYTES),
                buffer_bytes: limit("maxBufferSize", 256 << 20),
                storage_buffers: small("maxStorageBuffersPerShaderStage", 8),
                bind_groups: small("maxBindGroups", 4),
                immediate_bytes: small("maxImmediateSize", 0),
                workgroups_per_dimension: small("maxComputeWorkgroupsPerDimension", 65_535),
                workgroup_bytes: small("maxComputeWorkgroupStorageSize", 16 << 10),
                invocations: small("maxComputeInvocationsPerWorkgroup", 256),
                workgroup_size: [("X", 256), ("Y", 256), ("Z", 64)]
                    .map(|(axis, default)| small(&format!("maxComputeWorkgroupSize{axis}"), default)),
                loop_trips: if llvmpipe { LLVMPIPE_LOOP_TRIPS } else { u64::MAX },
            },
            memory_bytes: info.memory_bytes,
            kind: info.kind,
            vendor: info.vendor.clone(),
            compute_units: compute_units.unwrap_or(ASSUMED_COMPUTE_UNITS),
            llvmpipe,
            shader_f16: has("shader-f16"),
            subgroup: info.subgroup.as_ref().filter(|_| has("subgroup")).map(|sizes| (sizes.min, sizes.max)),
            matrix_shapes: info.matrix_shapes.clone(),
            matrices_off: broken_matrices
                .then_some("which llvmpipe offers, but can run only with subgroups of 8")
                .or((info.api == "Metal").then_some("which naga cannot yet load from arrays of vectors on Metal")),
            portable: false,
            tuned: BTreeMap::new(),
        }
    }

    /// Native code has pointers in place of bindings. Every HIP and CUDA device meets the other limits.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn native(info: &DeviceInfo, backend: Backend, compute_units: u32) -> Self {
        let base = Self::new(info, Some(compute_units));
        let (invocations, workgroup_size) = (1024, [1024, 1024, 64]);
        let limits =
            Limits { binding_bytes: 1 << 60, buffer_bytes: 1 << 60, invocations, workgroup_size, ..base.limits };
        Self { backend, limits, ..base }
    }

    pub fn restricted(&self, portable: bool, no_matrix: bool) -> Self {
        let matrices_off = portable
            .then_some("which --portable leaves out")
            .or(no_matrix.then_some("which --no-matrix leaves out"))
            .or(self.matrices_off);
        Self { portable, matrices_off, ..self.clone() }
    }

    pub fn is_software(&self) -> bool {
        self.kind == DeviceKind::Software
    }

    pub fn is_from(&self, vendor: &str) -> bool {
        self.vendor.as_deref() == Some(vendor)
    }

    /// Whether `dtype` is held two to a `u32` and unpacked to f32, for want of a shader type.
    pub fn packs(&self, dtype: Dtype) -> bool {
        self.backend == Backend::Wgpu && (dtype == Dtype::Bf16 || (dtype == Dtype::F16 && !self.shader_f16))
    }

    pub fn has_matrices(&self) -> bool {
        self.matrices_off.is_none() && !self.matrix_shapes.is_empty()
    }

    /// The side of the largest square matrix that multiplies `dtype` into `acc`, or why there is none.
    pub fn matrix_side(&self, dtype: Dtype, acc: Dtype) -> Result<u32, String> {
        if let Some(why) = self.matrices_off {
            return Err(format!("needs cooperative matrices, {why}"));
        }
        let usable = |shape: &&MatrixShape| {
            shape.m == shape.n && shape.n == shape.k && shape.dtype == dtype.to_string() && shape.acc == acc.to_string()
        };
        let side = self.matrix_shapes.iter().filter(usable).map(|shape| shape.m).max();
        side.filter(|_| self.subgroup.is_some() && !self.packs(dtype)).ok_or_else(|| {
            format!("needs cooperative matrices of {dtype} with an {acc} accumulator, which the adapter lacks")
        })
    }
}
