//! A cache in another format than the activations: the key `kv_type`, and the step that quantises keys or values.

use std::ops::Range;

use half::f16;

use super::{Constant, Exact, Fill, HostInput, Operand, Operation, Round, Step, View};
use crate::{
    fields::{Field, Fields, SpecError},
    format::{Dtype, Format, Precision},
};

/// The values of a block, in both quantised formats.
const BLOCK: u64 = 32;

/// How keys and values are stored, if not in the type of the activations.
#[derive(Debug, Clone, Copy)]
pub struct KvType(Option<Format>);

impl KvType {
    pub const KEY: &str = "kv_type";

    /// The activations are of `dtype`, and the heads of these `sizes`.
    pub fn parse(fields: &Fields, dtype: Dtype, sizes: impl IntoIterator<Item = u64>) -> Result<Self, SpecError> {
        let format =
            fields.choice(Self::KEY, &["f16", "q8_0", "q4_0"])?.map(|name| Format::named(name).unwrap_or(Format::F16));
        let misfit = sizes.into_iter().find(|size| !size.is_multiple_of(BLOCK));
        match format.filter(|format| format.is_quantised()).zip(misfit) {
            Some((format, size)) => {
                let why =
                    format!("a head of {size} is no whole number of {format}'s blocks of {BLOCK}; use --kv-type f16");
                Err(SpecError::new(Self::KEY, why))
            }
            None => Ok(Self(format.filter(|&format| format != dtype.into()))),
        }
    }

    pub fn or(self, dtype: Dtype) -> Format {
        self.0.unwrap_or(dtype.into())
    }

    pub fn field(self) -> Option<Field> {
        self.0.map(|format| Field::always(Self::KEY, format.to_string()))
    }

    /// What follows a workload's label.
    pub fn label(self) -> String {
        self.0.map(|format| format!(" cache={format}")).unwrap_or_default()
    }
}

/// y holds x in blocks of q8_0 or q4_0. A block's scale is ggml's, and each value takes the nearest multiple of it.
#[derive(Debug, Clone, PartialEq)]
pub struct StoreBlocksStep {
    pub x: View,
    pub y: View,
    /// The format of `y`, which a reference writes as numbers.
    pub format: Format,
    /// Holds the position of the one row of `x` on the device. It goes to that row of `y`, modulo their number.
    pub position: Option<View>,
}

/// The f16 nearest to `value`, and the larger in size at a tie. `shaders/common/block_scales.wgsl` is its twin.
fn nearest_half(value: f32) -> f64 {
    let (size, least_step) = (value.abs().min(f16::MAX.to_f32()), f16::MIN_POSITIVE_SUBNORMAL.to_f32());
    let rounded = match size < f16::MIN_POSITIVE.to_f32() {
        true => (size / least_step + 0.5).floor() * least_step,
        false => f32::from_bits((size.to_bits() + 0x1000) & !0x1fff),
    };
    rounded.copysign(value).into()
}

impl StoreBlocksStep {
    /// The codes are from the first of these to the second.
    fn codes(&self) -> [f32; 2] {
        if self.format == Format::Q4_0 { [-8.0, 7.0] } else { [-127.0, 127.0] }
    }

    /// What the `values` of one block become.
    fn rounded(&self, values: &[f32]) -> Vec<f64> {
        let (least, most) = values.iter().fold((0f32, 0f32), |(least, most), &it| (least.min(it), most.max(it)));
        let ([lowest, highest], extreme) = (self.codes(), if most >= -least { most } else { least });
        // In q4_0 the extreme value takes the lowest code, which is the largest in size.
        let scale =
            nearest_half(if self.format == Format::Q4_0 { extreme / lowest } else { extreme.abs() * highest.recip() });
        let code = |value: f32| (f64::from(value) / scale + 0.5).floor().clamp(lowest.into(), highest.into());
        values.iter().map(|&value| if scale == 0.0 { 0.0 } else { code(value) * scale }).collect()
    }
}

impl Operation for StoreBlocksStep {
    fn name(&self) -> &'static str {
        "store_blocks"
    }

    fn inputs(&self) -> Vec<Operand> {
        [("x", self.x)].into_iter().chain(self.position.map(|view| ("position", view))).collect()
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.x.dtype(), acc: Dtype::F32, output: Dtype::F32 }
    }

    fn flops(&self) -> f64 {
        self.x.elements() as f64
    }

    fn at(&self, position: u64) -> Option<Step> {
        let row = position % self.y.rows();
        self.position
            .map(|_| Step::StoreBlocks(Self { y: self.y.narrow(View::ROW, &(row..row + 1)), position: None, ..*self }))
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        [&Constant::outer(&self.y)[..], &[("IS_FOUR_BITS", Constant::Flag(self.format == Format::Q4_0))]].concat()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let is_whole = [false, false, self.position.is_some(), true][dim];
        (!is_whole)
            .then(|| Step::StoreBlocks(Self { x: self.x.narrow(dim, range), y: self.y.narrow(dim, range), ..*self }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::StoreBlocks(Self { y: output, ..*self })
    }

    fn rounds(&self) -> Vec<Round> {
        let rounds = [
            ("values up to 128", Fill::Uniform { range: 128.0 }),
            ("values whose scales are subnormal", Fill::Uniform { range: 4e-4 }),
            ("blocks of zeros", Fill::Binary { ones: 0.02 }),
        ];
        rounds.map(|(name, fill)| Round::ordinary(name, vec![fill])).into()
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let values: Vec<f32> = self.x.positions().map(&inputs[0]).collect();
        Exact::of_elements(values.chunks(BLOCK as usize).flat_map(|block| self.rounded(block)).map(|it| (it, it)))
    }
}
