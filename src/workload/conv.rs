//! Two-dimensional convolution, channels last, as an implicit GEMM: each row of A is one patch of
//! an image, gathered as it is read.

use std::{ops::Range, sync::Arc};

use super::{
    Constant, Exact, Fill, Graph, HostInput, Items, Kind, Operand, Operation, Role, Round, Shape, Step, Tensor,
    Tensors, View, check_representable, rounds::Product,
};
use crate::{
    Result,
    fields::{Field, Fields, MAX_DIMENSION, SpecError},
    format::{Dtype, Precision},
};

pub(super) const KIND: Kind = Kind {
    name: "conv2d",
    keys: &["batch", "height", "width", "in_channels", "out_channels", "filter", "stride", "padding"],
    parse: Conv::parse,
};

/// Of a filter's side, and so of its stride and padding. Far above real use.
const MAX_FILTER: u64 = 255;

#[derive(Debug, Clone, Copy, PartialEq)]
struct Conv {
    batch: u64,
    height: u64,
    width: u64,
    in_channels: u64,
    out_channels: u64,
    filter: u64,
    stride: u64,
    padding: u64,
}

impl Conv {
    fn parse(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
        precision.require_f32_acc(KIND.name)?;
        let (height, filter) = (fields.required_size("height")?, fields.size_up_to("filter", MAX_FILTER)?.unwrap_or(3));
        let conv = Self {
            batch: fields.size("batch")?.unwrap_or(1),
            height,
            width: fields.size("width")?.unwrap_or(height),
            in_channels: fields.required_size("in_channels")?,
            out_channels: fields.required_size("out_channels")?,
            filter,
            stride: fields.size_up_to("stride", MAX_FILTER)?.unwrap_or(1),
            padding: fields.count("padding", 0..=filter - 1)?.unwrap_or(0),
        };
        let padded = conv.height.min(conv.width) + 2 * conv.padding;
        if filter > padded {
            return Err(SpecError::new(
                "filter",
                format!("a `filter` of {filter} does not fit the padded image's {padded}"),
            ));
        }
        if conv.depth() > MAX_DIMENSION || conv.pixels().saturating_mul(conv.batch) > i32::MAX as u64 {
            let why = format!("past the limit of {MAX_DIMENSION} values in a filter, or of {} output pixels", i32::MAX);
            return Err(SpecError::new("batch", why));
        }
        Ok(Arc::new(conv))
    }

    /// The output's height and width.
    fn out(&self) -> [u64; 2] {
        [self.height, self.width].map(|side| (side + 2 * self.padding - self.filter) / self.stride + 1)
    }

    fn pixels(&self) -> u64 {
        self.out()[0] * self.out()[1]
    }

    fn depth(&self) -> u64 {
        self.filter * self.filter * self.in_channels
    }
}

impl Shape for Conv {
    fn fields(&self) -> Vec<Field> {
        vec![
            Field::unless("batch", self.batch, 1),
            Field::always("height", self.height),
            Field::always("width", self.width),
            Field::always("in_channels", self.in_channels),
            Field::always("out_channels", self.out_channels),
            Field::always("filter", self.filter),
            Field::unless("stride", self.stride, 1),
            Field::unless("padding", self.padding, 0),
        ]
    }

    fn label(&self) -> String {
        let Self { batch, height, width, in_channels, out_channels, filter, stride, padding } = self;
        format!("{batch}×{height}×{width} {in_channels}→{out_channels} f{filter} s{stride} p{padding}")
    }

    fn items(&self) -> Option<Items> {
        Some(Items::Images(self.batch))
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        let typical = f64::from(range).powi(2) / 3.0 * (self.depth() as f64).sqrt();
        check_representable("the outputs", precision.output, typical, super::gemm::LARGEST_OVER_RMS * typical)?;
        let (mut tensors, input, [out_height, out_width]) =
            (Tensors::default(), Role::Input(Fill::Uniform { range }), self.out());
        let mut add = |name, dtype, shape: [u64; 4], role| tensors.add(Tensor::new(name, dtype, &shape, role));
        let images = add("x", precision.input, [self.batch, self.height, self.width, self.in_channels], input);
        let filters =
            add("weight", precision.input, [self.out_channels, self.filter, self.filter, self.in_channels], input);
        let y = add("y", precision.output, [self.batch, out_height, out_width, self.out_channels], Role::Output);
        let matrix = |view: View, rows, cols| View { shape: [1, 1, rows, cols], strides: [0, 0, cols], ..view };
        let step = ConvStep {
            conv: *self,
            images,
            filters: matrix(filters, self.out_channels, self.depth()),
            carry: None,
            y: matrix(y, self.batch * self.pixels(), self.out_channels),
            first_pixel: 0,
            first_term: 0,
            input: precision.input,
        };
        Ok(Graph { tensors, steps: vec![(KIND.name.to_owned(), Step::Conv(step))], ..Graph::default() })
    }
}

/// Shaders see a GEMM with a transposed B, whose operand `a` is the images.
#[derive(Debug, Clone, PartialEq)]
pub struct ConvStep {
    conv: Conv,
    /// As [image, y, x, channel].
    pub(super) images: View,
    /// A row for each output channel.
    pub(super) filters: View,
    pub(super) carry: Option<View>,
    /// A row for each output pixel.
    pub(super) y: View,
    /// Where the first row of `y` lies in the first of `images`.
    first_pixel: u64,
    /// Where the first column of `filters` lies in a whole filter.
    first_term: u64,
    input: Dtype,
}

impl Operation for ConvStep {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn inputs(&self) -> Vec<Operand> {
        [("a", self.images), ("b", self.filters)].into_iter().chain(self.carry.map(|view| ("carry", view))).collect()
    }

    fn output(&self) -> Operand {
        ("c", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.input, acc: Dtype::F32, output: self.y.dtype() }
    }

    fn flops(&self) -> f64 {
        2.0 * self.y.elements() as f64 * self.depth() as f64
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let Conv { height, filter, stride, padding, .. } = self.conv;
        let sizes = [
            ("M", self.y.rows()),
            ("N", self.y.cols()),
            ("K", self.depth()),
            ("BATCH", 1),
            ("HEIGHT", height),
            ("OUT_HEIGHT", self.conv.out()[0]),
            ("OUT_WIDTH", self.conv.out()[1]),
            ("FILTER", filter),
            ("STRIDE", stride),
            ("BORDER", padding),
            ("FIRST_PIXEL", self.first_pixel),
            ("FIRST_TERM", self.first_term),
        ];
        let flags = [("TRANS_A", false), ("TRANS_B", true), ("ACC_F16", false), ("PATCHES", true)];
        let sizes = sizes.into_iter().map(|(name, size)| (name, Constant::Size(size)));
        sizes
            .chain(flags.map(|(name, flag)| (name, Constant::Flag(flag))))
            .chain([("ALPHA", Constant::Real(1.0))])
            .collect()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let cut = |view: View| view.narrow(dim, range);
        let mut part = Self { y: cut(self.y), carry: self.carry.map(cut), ..*self };
        if dim == View::ROW {
            let (first, end, pixels) =
                (self.first_pixel + range.start, self.first_pixel + range.end, self.conv.pixels());
            part.images = self.images.narrow(View::BATCH, &(first / pixels..end.div_ceil(pixels)));
            part.first_pixel = first % pixels;
        } else if dim == View::COL {
            part.filters = self.filters.narrow(View::ROW, range);
        }
        Some(Step::Conv(part))
    }

    fn depth(&self) -> u64 {
        self.filters.cols()
    }

    fn split_depth(&self, at: u64, carry: &mut dyn FnMut([u64; 4]) -> View) -> Option<[Step; 2]> {
        let carry = carry(self.y.shape);
        let over = |range: Range<u64>| Self {
            filters: self.filters.narrow(View::COL, &range),
            first_term: self.first_term + range.start,
            ..*self
        };
        Some([Self { y: carry, ..over(0..at) }, Self { carry: Some(carry), ..over(at..self.depth()) }].map(Step::Conv))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Conv(Self { y: output, input: self.input.stored(), ..*self })
    }

    fn rounds(&self) -> Vec<Round> {
        // The filters take A's part. Only they lie along K in memory, which the round of few terms needs of A.
        let sizes = [self.y.cols(), self.y.rows(), self.depth()];
        let mut rounds = Product { precision: self.precision(), sizes, alpha: 1.0, beta: 0.0 }.rounds();
        rounds.iter_mut().for_each(|round| round.fills.swap(0, 1));
        rounds
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let Conv { height, width, in_channels, filter, stride, padding, .. } = self.conv;
        Exact::of_elements(self.y.positions().map(|[_, _, row, channel]| {
            let (image, pixel) =
                ((self.first_pixel + row) / self.conv.pixels(), (self.first_pixel + row) % self.conv.pixels());
            let (out_y, out_x) = (pixel / self.conv.out()[1], pixel % self.conv.out()[1]);
            let (mut sum, mut squares, mut inside) = (0.0, 0.0, 0u32);
            for (tap, y, x) in
                (0..filter * filter).map(|tap| (tap, out_y * stride + tap / filter, out_x * stride + tap % filter))
            {
                if (padding..height + padding).contains(&y) && (padding..width + padding).contains(&x) {
                    inside += 1;
                    for c in 0..in_channels {
                        let value = inputs[0]([image, y - padding, x - padding, c]);
                        let term = f64::from(value) * f64::from(inputs[1]([0, 0, channel, tap * in_channels + c]));
                        (sum, squares) = (sum + term, squares + term * term);
                    }
                }
            }
            // The sampled corners hang over the edge, but most of the output does not.
            let usual = filter.min(height) * filter.min(width);
            (sum, (squares * usual as f64 / f64::from(inside.max(1))).sqrt())
        }))
    }
}
