//! Adds named tensors and steps to a graph. Activations are [batch, 1, tokens, columns].

use crate::workload::{Dtype, Fill, Function, GemmStep, Graph, NormStep, PointwiseStep, Role, Step, Tensor, View};

/// Small beside activations of size 1, as trained biases are, yet large enough that losing one shows.
const BIAS_RANGE: f32 = 0.25;

/// Uniform values in this range have a mean square of 1.
pub(super) const UNIT_RANGE: f32 = 1.732_050_8;

pub(super) struct Builder {
    pub graph: Graph,
    /// The layer that new steps belong to, which prefixes their names.
    pub layer: Option<u64>,
    pub dtype: Dtype,
}

#[derive(Clone, Copy)]
pub(super) struct Linear {
    weight: View,
    bias: Option<View>,
    /// Stored as [out, in] like PyTorch's `Linear`, or else as [in, out] like GPT-2's `Conv1D`.
    transposed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Norm {
    weight: View,
    bias: Option<View>,
    eps: f32,
}

impl Linear {
    fn outputs(&self) -> u64 {
        if self.transposed { self.weight.rows() } else { self.weight.cols() }
    }

    /// The layer that computes only `count` of the outputs, from `first`.
    pub fn part(self, first: u64, count: u64) -> Self {
        let (dim, range) = (if self.transposed { View::ROW } else { View::COL }, first..first + count);
        Self {
            weight: self.weight.narrow(dim, &range),
            bias: self.bias.map(|bias| bias.narrow(View::COL, &range)),
            ..self
        }
    }
}

/// One `row`, seen in every place of `shape`.
fn repeated(row: View, shape: [u64; 4]) -> View {
    View { shape, strides: [0; 3], ..row }
}

/// All tokens as the rows of one matrix, if they lie evenly spaced.
fn flattened(view: View) -> Option<View> {
    let ([batch, _, rows, cols], [batch_stride, _, row_stride]) = (view.shape, view.strides);
    let ld = match () {
        () if rows == 1 => batch_stride,
        () if batch == 1 || batch_stride == rows * row_stride => row_stride,
        () => return None,
    };
    Some(View { shape: [1, 1, batch * rows, cols], strides: [0, 0, ld], ..view })
}

impl Builder {
    pub fn new(dtype: Dtype) -> Self {
        Self { graph: Graph::default(), layer: None, dtype }
    }

    pub fn finish(mut self, y: View) -> Graph {
        self.graph.tensors[y.tensor].name = "y".to_owned();
        self.graph
    }

    fn qualified(&self, name: &str) -> String {
        self.layer.map_or_else(|| name.to_owned(), |layer| format!("{layer}.{name}"))
    }

    pub fn tensor(&mut self, name: &str, shape: &[u64], role: Role) -> View {
        self.graph.tensors.add(Tensor::new(name, self.dtype, shape, role))
    }

    pub fn input(&mut self, name: &str, shape: &[u64], range: f32) -> View {
        self.tensor(name, shape, Role::Input(Fill::Uniform { range }))
    }

    /// An activation of `cols` for each token of `like`.
    pub fn activation(&mut self, name: &str, like: View, cols: u64) -> View {
        self.tensor(&self.qualified(name), &[like.shape[View::BATCH], like.rows(), cols], Role::Output)
    }

    pub fn step(&mut self, name: &str, step: Step) {
        self.graph.steps.push((self.qualified(name), step));
    }

    /// Weights are scaled so that outputs are as large as inputs.
    pub fn linear_weights(&mut self, name: &str, [inputs, outputs]: [u64; 2], transposed: bool, bias: bool) -> Linear {
        let shape = if transposed { [outputs, inputs] } else { [inputs, outputs] };
        let weight = self.input(&format!("{name}.weight"), &shape, UNIT_RANGE / (inputs as f32).sqrt());
        Linear { weight, bias: bias.then(|| self.input(&format!("{name}.bias"), &[outputs], BIAS_RANGE)), transposed }
    }

    /// With a `bias` it is LayerNorm.
    pub fn norm_weights(&mut self, name: &str, cols: u64, bias: bool, eps: f32) -> Norm {
        let weight = self.input(&format!("{name}.weight"), &[cols], UNIT_RANGE);
        Norm { weight, bias: bias.then(|| self.input(&format!("{name}.bias"), &[cols], BIAS_RANGE)), eps }
    }

    pub fn norm_into(&mut self, name: &str, x: View, Norm { weight, bias, eps }: Norm, y: View) {
        self.step(name, Step::Norm(NormStep { x, weight, bias, y, eps }));
    }

    pub fn norm(&mut self, name: &str, x: View, norm: Norm) -> View {
        let y = self.activation(name, x, x.cols());
        self.norm_into(name, x, norm, y);
        y
    }

    pub fn pointwise(&mut self, name: &str, function: Function, x: View, other: Option<View>) -> View {
        let y = self.activation(name, x, x.cols());
        self.step(name, Step::Pointwise(PointwiseStep { function, x, other, y }));
        y
    }

    /// y = x·W + `added`, or + the bias if nothing else is added.
    pub fn linear_into(&mut self, name: &str, x: View, linear: Linear, added: Option<View>, y: View) {
        let added = added.or(linear.bias.map(|bias| repeated(bias, y.shape)));
        let flat =
            || Some((flattened(x)?, flattened(y)?, added.map_or(Some(None), |added| flattened(added).map(Some))?));
        let (a, c, c_in) = flat().unwrap_or((x, y, added));
        let mut b = linear.weight;
        (b.shape[View::BATCH], b.strides[View::BATCH]) = (a.shape[View::BATCH], 0);
        let (trans_b, beta) = (linear.transposed, if c_in.is_some() { 1.0 } else { 0.0 });
        let (input, acc) = (self.dtype, Dtype::F32);
        self.step(
            name,
            Step::Gemm(GemmStep {
                b_scales: None,
                pick: None,
                epilogue: Default::default(),
                a,
                b,
                c_in,
                carry: None,
                c,
                trans_a: false,
                trans_b,
                alpha: 1.0,
                beta,
                input,
                acc,
            }),
        );
    }

    /// A GEMM adds one matrix for free. With both a residual and a bias, the bias takes a step of its own.
    pub fn linear(&mut self, name: &str, x: View, linear: Linear, residual: Option<View>) -> View {
        let y = self.activation(name, x, linear.outputs());
        self.linear_into(name, x, linear, residual, y);
        match linear.bias.filter(|_| residual.is_some()) {
            Some(bias) => self.pointwise(&format!("{name}_bias"), Function::Add, y, Some(repeated(bias, y.shape))),
            None => y,
        }
    }
}
