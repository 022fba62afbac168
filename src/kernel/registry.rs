//! The table of kernels. What a kernel is for, whose it is, and whether a run may choose it are read from here.

use super::{
    Kernel, attention,
    cost::{self, Offer},
    delta_rule,
    gemm::{self, Grouped},
    ops, twin, vendor,
};
use crate::{
    Error, Result,
    device::{Backend, Target},
    format::Dtype,
    shader::Arithmetic,
    workload::Step,
};

const GEMM: &[&str] = &["gemm"];
/// A convolution runs as a GEMM whose A is gathered from the images.
const GEMM_AND_CONV: &[&str] = &["gemm", "conv2d"];
const ATTENTION: &[&str] = &["attention"];

const WGSL: &[Backend] = &[Backend::Wgpu];
const HIP: &[Backend] = &[Backend::Hip, Backend::Cuda];

/// The order of the lines means nothing. The last figure of each is its [`Entry::least_efficiency`].
#[rustfmt::skip]
static KERNELS: &[Entry] = {
    use Arithmetic::{F32, Int8Dot, SoftFloat, SplitF16Matrix};
    use Origin::Vendor;
    use Unit::{F32OrInt8, Fixed, Matrix, Scalar, Unknown};
    &[
        Entry::new("gemv-row",    GEMM,           WGSL, Some(5),  F32OrInt8,             &gemm::GemvRow,        0.005).fusing(),
        Entry::new("gemv",        GEMM,           WGSL, Some(10), F32OrInt8,             &gemm::Gemv,           0.005).fusing(),
        Entry::new("int8",        GEMM,           WGSL, Some(15), Fixed(Int8Dot),        &Grouped(gemm::Int8),  0.25).fusing(),
        Entry::new("coop",        GEMM_AND_CONV,  WGSL, Some(20), Matrix,                &Grouped(gemm::Coop),  0.5).fusing(),
        Entry::new("register",    GEMM_AND_CONV,  WGSL, Some(30), Scalar,                &Grouped(gemm::Register), 0.25).fusing(),
        Entry::new("tiled",       GEMM_AND_CONV,  WGSL, Some(40), Scalar,                &gemm::Tiled,          0.03),
        Entry::new("naive",       GEMM_AND_CONV,  WGSL, Some(50), Scalar,                &gemm::Naive,          0.005),
        Entry::new("coop-scalar", GEMM,           WGSL, None,     Fixed(F32),            &gemm::CoopScalar,     0.1),
        Entry::new("softfloat",   GEMM,           WGSL, None,     Fixed(SoftFloat),      &gemm::Softfloat,      0.01),
        Entry::new("split-f16",   GEMM,           WGSL, None,     Fixed(SplitF16Matrix), &gemm::SplitF16,       0.2),
        Entry::new("split-kv",    ATTENTION,      WGSL, Some(10), Fixed(F32),            &attention::SplitKv,   0.005).fusing(),
        Entry::new("flash-coop",  ATTENTION,      WGSL, Some(20), Matrix,                &attention::FlashCoop, 0.25),
        Entry::new("flash",       ATTENTION,      WGSL, Some(30), Fixed(F32),            &attention::Flash,     0.1),
        Entry::new("naive",       ATTENTION,      WGSL, Some(50), Fixed(F32),            &attention::Naive,     0.005),
        Entry::new("norm",        &["norm"],      WGSL, Some(10), Fixed(F32),            &ops::Op,              0.001).fusing(),
        Entry::new("pointwise",   &["pointwise"], WGSL, Some(10), Fixed(F32),            &ops::Op,              0.001).fusing(),
        Entry::new("rope",        &["rope"],      WGSL, Some(10), Fixed(F32),            &ops::Op,              0.001).fusing(),
        Entry::new("quantise",    &["quantise"],  WGSL, Some(10), Fixed(F32),            &ops::Op,              0.001).fusing(),
        Entry::new("embed",       &["embed"],     WGSL, Some(10), Fixed(F32),            &ops::Op,              0.001),
        Entry::new("clamped-gate",    &["clamped_gate"], WGSL, Some(10), Fixed(F32),     &ops::Op,              0.001),
        Entry::new("store-blocks",    &["store_blocks"], WGSL, Some(10), Fixed(F32),     &ops::Op,              0.001),
        Entry::new("short-conv",      &["short_conv"],   WGSL, Some(10), Fixed(F32),     &ops::Op,              0.001),
        Entry::new("delta-chunked",   &["delta_rule"],   WGSL, Some(10), Fixed(F32),     &delta_rule::Chunked,  0.005),
        Entry::new("delta-recurrent", &["delta_rule"],   WGSL, Some(20), Fixed(F32),     &delta_rule::Recurrent, 0.001),
        Entry::new("top",         &["top"],       WGSL, Some(10), Fixed(F32),            &ops::Op,              0.001),
        Entry::new("blend",       &["blend"],     WGSL, Some(10), Fixed(F32),            &ops::Op,              0.001).fusing(),

        Entry::new("gemv",        GEMM,           HIP,  Some(10), Fixed(F32),            &twin::Gemv,           0.005),
        Entry::new("coop",        GEMM_AND_CONV,  HIP,  Some(20), Matrix,                &twin::Coop,           0.5),
        Entry::new("register",    GEMM_AND_CONV,  HIP,  Some(30), Scalar,                &twin::REGISTER,       0.25),
        Entry::new("tiled",       GEMM_AND_CONV,  HIP,  Some(40), Scalar,                &twin::TILED,          0.03),
        Entry::new("naive",       GEMM_AND_CONV,  HIP,  Some(50), Scalar,                &twin::NAIVE_GEMM,     0.005),
        Entry::new("softfloat",   GEMM,           HIP,  None,     Fixed(SoftFloat),      &twin::SOFTFLOAT,      0.01),
        Entry::new("flash",       ATTENTION,      HIP,  Some(30), Fixed(F32),            &twin::FLASH,          0.1),
        Entry::new("naive",       ATTENTION,      HIP,  Some(50), Fixed(F32),            &twin::NAIVE_ATTENTION, 0.005),
        Entry::new("norm",        &["norm"],      HIP,  Some(10), Fixed(F32),            &twin::Op,             0.001),
        Entry::new("pointwise",   &["pointwise"], HIP,  Some(10), Fixed(F32),            &twin::Op,             0.001),
        Entry::new("rope",        &["rope"],      HIP,  Some(10), Fixed(F32),            &twin::Op,             0.001),

        Entry::new("gemm",      GEMM,      &[Backend::Cpu],  Some(10), Fixed(F32), &vendor::Blas,       0.75),
        Entry::new("cublas",    GEMM,      &[Backend::Cuda], None,     Unknown,    &vendor::Blas,       0.75).by(Vendor),
        Entry::new("cublaslt",  GEMM,      &[Backend::Cuda], None,     Unknown,    &vendor::CUBLAS_LT,  0.75).by(Vendor),
        Entry::new("cudnn",     ATTENTION, &[Backend::Cuda], None,     Unknown,    &vendor::Cudnn,      1.0).by(Vendor),
        Entry::new("rocblas",   GEMM,      &[Backend::Hip],  None,     Unknown,    &vendor::Blas,       0.75).by(Vendor),
        Entry::new("hipblaslt", GEMM,      &[Backend::Hip],  None,     Unknown,    &vendor::HIPBLAS_LT, 0.75).by(Vendor),
    ]
};

/// One kernel. A user's file makes an entry of its own, which is not in the table.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub name: &'a str,
    /// The operations that it computes, as [`crate::workload::Operation::name`] gives them.
    pub ops: &'static [&'static str],
    /// The back ends that run its language.
    pub backends: &'static [Backend],
    pub origin: Origin,
    /// The default is the kernel of the lowest rank that suits the shape and that the device supports.
    /// A kernel without a rank runs only when it is named.
    pub rank: Option<u8>,
    pub unit: Unit,
    pub kernel: &'a dyn Kernel,
    /// A low guess at its speed, as a share of the device's f32 FMA rate. It sizes the first
    /// submission, before anything has been measured.
    pub least_efficiency: f64,
    /// Whether it accepts the steps that [`super::fuse`] makes. Any other kernel gets a model's plain steps.
    pub fuses: bool,
}

/// Who wrote the code that a row ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Origin {
    /// It comes with wgbench.
    BuiltIn,
    /// It is a user's file.
    User,
    /// It is a vendor's library, called directly or through PyTorch.
    Vendor,
}

/// The unit that a kernel multiplies on, which may depend on the types of the step.
#[derive(Debug, Clone, Copy)]
pub enum Unit {
    /// The FMA units, in the accumulator's type.
    Scalar,
    /// The matrix units, in the inputs' type.
    Matrix,
    /// The FMA units in f32, or integer dot products where both operands have whole codes.
    F32OrInt8,
    Fixed(Arithmetic),
    /// A library chooses for itself.
    Unknown,
}

impl<'a> Entry<'a> {
    pub const fn new(
        name: &'a str,
        ops: &'static [&'static str],
        backends: &'static [Backend],
        rank: Option<u8>,
        unit: Unit,
        kernel: &'a dyn Kernel,
        least_efficiency: f64,
    ) -> Self {
        Self { name, ops, backends, origin: Origin::BuiltIn, rank, unit, kernel, least_efficiency, fuses: false }
    }

    const fn fusing(self) -> Self {
        Self { fuses: true, ..self }
    }

    pub const fn by(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    pub fn computes(&self, step: &Step, backend: Backend) -> bool {
        self.ops.contains(&step.name()) && self.backends.contains(&backend)
    }

    /// Whether a run may choose it for `step` unasked.
    pub fn is_default_for(&self, step: &Step) -> bool {
        self.rank.is_some() && self.kernel.suits(step)
    }

    pub fn arithmetic(&self, step: &Step) -> Option<Arithmetic> {
        let types = step.precision();
        Some(match self.unit {
            Unit::Scalar if types.acc == Dtype::F16 => Arithmetic::F16,
            Unit::Scalar => Arithmetic::F32,
            Unit::Matrix if types.input == Dtype::F16 => Arithmetic::F16Matrix,
            Unit::Matrix if types.input == Dtype::Bf16 && self.backends == WGSL => Arithmetic::ScaledF16Matrix,
            Unit::Matrix if types.input == Dtype::Bf16 => Arithmetic::Bf16Matrix,
            Unit::Matrix => Arithmetic::F32Matrix,
            Unit::F32OrInt8 if matches!(step, Step::Gemm(gemm) if gemm.has_whole_codes()) => Arithmetic::Int8Dot,
            Unit::F32OrInt8 => Arithmetic::F32,
            Unit::Fixed(arithmetic) => arithmetic,
            Unit::Unknown => return None,
        })
    }

    /// What it gets of `step`. A user's kernel gets the workload that was asked for, so that its own mask is put to the test.
    pub(super) fn given(&self, step: &Step) -> Step {
        match step {
            Step::Attention(attention) if self.origin != Origin::User => {
                Step::Attention(attention.without_unseen_keys())
            }
            _ => step.clone(),
        }
    }

    /// Its candidates for `step`, best first, with their prices if it has tilings to price. There are none if the device
    /// cannot run it.
    pub fn offers(&self, step: &Step, target: &Target) -> Vec<Offer> {
        let step = &self.given(step);
        match self.check_needs(step, target).and_then(|()| self.kernel.tilings(step, target)) {
            Ok(tilings) if tilings.is_empty() => {
                self.kernel.candidates(step, target).unwrap_or_default().into_iter().map(Offer::unpriced).collect()
            }
            tilings => cost::ranked(tilings.unwrap_or_default(), target),
        }
    }

    /// Refuses a device that lacks the unit which a built-in kernel needs. A user's shader is judged by its code.
    pub fn check_needs(&self, step: &Step, target: &Target) -> Result<()> {
        match (self.origin, self.unit, step.extra()) {
            (Origin::User, ..) => Ok(()),
            (_, _, Some(extra)) if target.backend != Backend::Wgpu && !self.kernel.takes_extra(step) => {
                Err(Error::Unsupported(format!("cannot run a {} with {extra}", step.name())))
            }
            (_, Unit::Matrix, _) => super::tiling::matrix_side(step, target).map(drop),
            _ => Ok(()),
        }
    }
}

/// The kernels that compute `step` on `backend`, by rank. Those without a rank come last.
pub fn kernels_for(step: &Step, backend: Backend) -> Vec<Entry<'static>> {
    let mut found: Vec<_> = KERNELS.iter().copied().filter(|entry| entry.computes(step, backend)).collect();
    found.sort_by_key(|entry| (entry.rank.is_none(), entry.rank, entry.name));
    found
}

pub fn vendor_names() -> impl Iterator<Item = &'static str> {
    KERNELS.iter().filter(|entry| entry.origin == Origin::Vendor).map(|entry| entry.name)
}

/// The origin of the kernel called `name`, if the table has one.
pub fn origin_of(name: &str) -> Option<Origin> {
    KERNELS.iter().find(|entry| entry.name == name).map(|entry| entry.origin)
}

/// Whether the kernel called `name` always emulates its type.
pub fn emulates(name: &str) -> bool {
    KERNELS.iter().any(|entry| matches!(entry.unit, Unit::Fixed(unit) if unit.is_emulation()) && entry.name == name)
}
