//! Activations in int8: the step that quantises them, and the pass that puts one before each product.

use std::ops::Range;

use super::{Constant, Exact, GemmStep, Graph, HostInput, Operand, Operation, Role, Step, Tensor, View};
use crate::{
    Error, Result,
    format::{Dtype, Format, Precision},
};

/// This many adjacent activations share a scale.
const RUN: u64 = 32;
const LARGEST_CODE: f32 = 127.0;

/// y holds the nearest multiples of each run's scale to x. Its rows are padded with zeros to whole blocks.
#[derive(Debug, Clone, PartialEq)]
pub struct QuantiseStep {
    pub x: View,
    pub y: View,
}

/// The scale of a run whose `largest` size is this: the least bf16 with which that fits a code.
fn scale_for(largest: f32) -> f64 {
    f32::from_bits(((largest * LARGEST_CODE.recip()).to_bits().saturating_add(0xffff)) & 0xffff_0000).into()
}

impl Operation for QuantiseStep {
    fn name(&self) -> &'static str {
        "quantise"
    }

    fn inputs(&self) -> Vec<Operand> {
        vec![("x", self.x)]
    }

    fn output(&self) -> Operand {
        ("y", self.y)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.x.dtype(), acc: Dtype::F32, output: Dtype::F32 }
    }

    /// It only prepares the product, whose operations a rate counts.
    fn flops(&self) -> f64 {
        0.0
    }

    fn extra(&self) -> Option<&'static str> {
        Some("int8 activations")
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        Constant::outer(&self.y).to_vec()
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        (dim != View::COL).then(|| Step::Quantise(Self { x: self.x.narrow(dim, range), y: self.y.narrow(dim, range) }))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Quantise(Self { y: output, ..*self })
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let runs = self.y.positions().step_by(RUN as usize).flat_map(|[batch, head, row, first]| {
            let at = |col| if col < self.x.cols() { inputs[0]([batch, head, row, col]) } else { 0.0 };
            let values: Vec<f32> = (first..first + RUN).map(at).collect();
            let scale = scale_for(values.iter().fold(0.0, |largest, value| value.abs().max(largest)));
            let nearest = move |value: f64| if scale == 0.0 { 0.0 } else { (value / scale).round() * scale };
            values.into_iter().map(f64::from).map(move |value| (nearest(value), value))
        });
        Exact::of_elements(runs)
    }
}

impl Graph {
    /// Has each product with quantised weights read its activations in int8. Products of one input share that step.
    pub(super) fn with_int8_activations(mut self) -> Result<Self> {
        let mut last: Option<[View; 2]> = None;
        for (name, mut step) in std::mem::take(&mut self.steps) {
            if let Step::Gemm(gemm) = &mut step
                && gemm.b.format.is_quantised()
            {
                if gemm.trans_a {
                    return Err(Error::Input(
                        "int8 activations are quantised along rows; leave --trans-a out".to_owned(),
                    ));
                }
                let quantised = match last {
                    Some([input, quantised]) if input == gemm.a => quantised,
                    _ => self.quantise(&format!("{name}_int8"), gemm.a),
                };
                last = Some([gemm.a, quantised]);
                *gemm = GemmStep { a: quantised, input: Dtype::F32, ..gemm.clone() };
            }
            self.steps.push((name, step));
        }
        let why = "--activations int8 is for products with quantised weights; add --weights, such as --weights q4_0";
        if last.is_some() { Ok(self) } else { Err(Error::Input(why.to_owned())) }
    }

    /// Adds the step that quantises `input`, and returns what stands for that afterwards.
    fn quantise(&mut self, name: &str, input: View) -> View {
        let is_repeated = input.strides[View::BATCH] == 0;
        let x = if is_repeated { input.narrow(View::BATCH, &(0..1)) } else { input };
        let [batch, heads, rows, cols] = x.shape;
        let shape = [batch, heads, rows, cols.next_multiple_of(Format::Activations.block_elements())];
        let y = self.tensors.add(Tensor::new(name, Format::Activations, &shape, Role::Output));
        self.steps.push((name.to_owned(), Step::Quantise(QuantiseStep { x, y })));
        y.narrow(View::COL, &(0..cols)).repeated(input.shape[View::BATCH])
    }
}
