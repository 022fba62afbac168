//! What kernels and the planner may count on.

use std::collections::BTreeMap;

use super::{Backend, Choices, DeviceInfo, DeviceKind, Driver, MatrixShape, Peaks};
use crate::format::Dtype;

/// llvmpipe silently ends an invocation's loops after 65,535 trips in all. This leaves some over
/// for the loops around a kernel's main one.
const LLVMPIPE_LOOP_TRIPS: u64 = 60_000;

/// Shaders index a binding with `u32`, and some drivers compute byte offsets in `i32`.
const MAX_BINDING_BYTES: u64 = (1 << 31) - 256;

/// A device whose compute units cannot be counted is taken for a mid-range card. That affects only its tile sizes.
const ASSUMED_COMPUTE_UNITS: u32 = 40;

/// See [`Target::registers`].
const MANY_REGISTERS: u32 = 255;
const FEW_REGISTERS: u32 = 128;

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
    pub driver: Driver,
    /// Whether a probe has seen `unpack2x16float` keep subnormal numbers, which WGSL does not promise.
    pub unpacks_subnormals: bool,
    pub compute_units: u32,
    /// Whether this is Mesa's software driver, which has faults that kernels must work around.
    pub llvmpipe: bool,
    pub shader_f16: bool,
    /// The smallest and largest subgroup, where shaders can use subgroups.
    pub subgroup: Option<(u32, u32)>,
    matrix_shapes: Vec<MatrixShape>,
    /// Why the matrix units may not be used, whatever their shapes.
    matrices_off: Option<&'static str>,
    /// Whether kernels may use only what a browser allows: standard WGSL, and run-time checks on.
    pub portable: bool,
    /// Kernel parameters that `wgbench tune` found, by class of step.
    pub tuned: BTreeMap<String, BTreeMap<String, u32>>,
    /// What earlier rows and runs chose, by exact step.
    pub chosen: Choices,
    pub peaks: Peaks,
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
        let driver = Driver::of(info);
        let sizes = info.subgroup.as_ref().filter(|_| has("subgroup"));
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
            unpacks_subnormals: false,
            compute_units: compute_units.unwrap_or(ASSUMED_COMPUTE_UNITS),
            llvmpipe,
            shader_f16: has("shader-f16"),
            subgroup: sizes.map(|sizes| driver.subgroup_size.map_or((sizes.min, sizes.max), |size| (size, size))),
            driver,
            matrix_shapes: info.matrix_shapes.clone(),
            matrices_off: broken_matrices.then_some("which llvmpipe offers, but can run only with subgroups of 8"),
            portable: false,
            tuned: BTreeMap::new(),
            chosen: Choices::default(),
            peaks: Peaks::default(),
        }
    }

    /// Native code has pointers in place of bindings. Every HIP and CUDA device meets the other limits.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn native(info: &DeviceInfo, backend: Backend, compute_units: u32) -> Self {
        let base = Self::new(info, Some(compute_units));
        let (invocations, workgroup_size) = (1024, [1024, 1024, 64]);
        let (binding_bytes, buffer_bytes, workgroup_bytes) = (1 << 60, 1 << 60, 48 << 10);
        let limits =
            Limits { binding_bytes, buffer_bytes, workgroup_bytes, invocations, workgroup_size, ..base.limits };
        Self { backend, limits, ..base }
    }

    /// For a native back end: its waves have `size` lanes, and its matrix units multiply 16 × 16 matrices of `types`.
    #[cfg(any(feature = "hip", feature = "cuda"))]
    pub fn with_waves(self, size: u32, types: &[Dtype]) -> Self {
        let matrix_shapes = types.iter().map(|dtype| MatrixShape::square(16, &dtype.to_string(), "f32")).collect();
        Self { subgroup: Some((size, size)), matrix_shapes, ..self }
    }

    pub fn restricted(&self, portable: bool, no_matrix: bool) -> Self {
        // A browser runs no native code, so --portable says nothing about that. In a browser every row is held to its
        // rules already, and one that uses the experimental matrices is marked.
        let matrices_off = (portable && self.backend == Backend::Wgpu && !cfg!(wgbench_page))
            .then_some("which --portable leaves out")
            .or(no_matrix.then_some("which --no-matrix leaves out"))
            .or(self.matrices_off);
        Self { portable, matrices_off, ..self.clone() }
    }

    pub fn is_software(&self) -> bool {
        self.kind == DeviceKind::Software
    }

    /// Without the matrices that have been measured to be no faster than plain arithmetic.
    pub fn without_slow_matrices(mut self) -> Self {
        let is_slow = |shape: &MatrixShape| match [&shape.dtype, &shape.acc].map(|name| name.parse()) {
            [Ok(dtype), Ok(acc)] => self.peaks.matrices_are_slow([dtype, acc]),
            _ => false,
        };
        self.matrix_shapes.retain(|shape| !is_slow(shape));
        self
    }

    /// How many registers an invocation can be counted on to have. No API tells. Every GPU that we know to have 255 runs
    /// subgroups of at least 32, and is a discrete one or offers over 32 KiB of workgroup memory. Apple's and Intel's
    /// have 128, and so do we assume of the rest.
    pub fn registers(&self) -> u32 {
        let is_large = self.kind == DeviceKind::Discrete || self.limits.workgroup_bytes > 32 << 10;
        if is_large && self.subgroup.is_some_and(|(least, _)| least >= 32) { MANY_REGISTERS } else { FEW_REGISTERS }
    }

    pub fn has_many_registers(&self) -> bool {
        self.registers() == MANY_REGISTERS
    }

    /// Whether `dtype` is held two to a `u32` and unpacked to f32, for want of a shader type.
    pub fn packs(&self, dtype: Dtype) -> bool {
        self.backend == Backend::Wgpu && (dtype == Dtype::Bf16 || (dtype == Dtype::F16 && !self.shader_f16))
    }

    /// Whether shaders may count on `unpack2x16float` to keep subnormal numbers. A software adapter is not probed. There
    /// the portable shaders do without, so that both ways can be tested.
    pub fn keeps_subnormal_halves(&self) -> bool {
        self.unpacks_subnormals || (self.llvmpipe && !self.portable)
    }

    /// The smallest and largest subgroup, where our kernels may add up across one.
    pub fn subgroup_for_sums(&self) -> Option<(u32, u32)> {
        self.subgroup.filter(|_| !self.driver.breaks_subgroup_sums)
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
            // wgpu does not list a shape that it cannot express, so the adapter seems to have none.
            let unlisted = self.driver.unlisted_matrices.as_ref();
            let why = match unlisted.filter(|_| self.matrix_shapes.is_empty() && dtype == Dtype::F16) {
                Some(shapes) => {
                    format!("which wgpu offers only in square shapes. {shapes}, so there the limit is wgpu's")
                }
                None => "which the adapter lacks".to_owned(),
            };
            format!("needs cooperative matrices of {dtype} with an {acc} accumulator, {why}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Subgroup;

    fn adapter(vendor: &str, api: &str) -> Target {
        let (vendor, api, features) = (Some(vendor.to_owned()), api.to_owned(), vec!["subgroup".to_owned()]);
        let subgroup = Some(Subgroup { min: 4, max: 64, ..Subgroup::default() });
        Target::new(&DeviceInfo { vendor, api, features, subgroup, ..DeviceInfo::default() }, None)
    }

    #[test]
    fn an_intel_user_is_told_that_the_limit_is_wgpus() {
        let why = |vendor| adapter(vendor, "Vulkan").matrix_side(Dtype::F16, Dtype::F32).unwrap_err();
        assert!(why("Intel").contains("the limit is wgpu's") && why("AMD").contains("the adapter lacks"));
    }

    #[test]
    fn only_apples_own_gpus_are_known_to_run_subgroups_of_32_under_metal() {
        assert_eq!(
            [adapter("Apple", "Metal").subgroup, adapter("AMD", "Metal").subgroup],
            [Some((32, 32)), Some((4, 64))]
        );
    }
}
