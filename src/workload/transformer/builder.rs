//! Adds named tensors and steps to a graph. Activations are [batch, 1, tokens, columns].

use super::{formats::Formats, linear::Linear};
use crate::{
    format::Dtype,
    workload::{Dumped, Epilogue, Fill, Function, GemmStep, Graph, NormStep, PointwiseStep, Role, Step, Tensor, View},
};

/// Small beside activations of size 1, as trained biases are, yet large enough that losing one shows.
pub(super) const BIAS_RANGE: f32 = 0.25;

/// Uniform values in this range have a mean square of 1.
pub(super) const UNIT_RANGE: f32 = 1.732_050_8;

pub(super) struct Builder {
    pub graph: Graph,
    /// The layer that new steps belong to, which prefixes their names.
    pub layer: Option<u64>,
    pub dtype: Dtype,
    pub formats: Formats,
    /// Whether products share a step, and take in the bias and the activation that follow them.
    pub fused: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Norm {
    weight: View,
    bias: Option<View>,
    eps: f32,
}

/// The kinds of norm, by their weights.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NormKind {
    Rms,
    /// Gemma's RMSNorm, whose checkpoints hold each weight less 1.
    RmsFromOne,
    Layer,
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

/// The columns of each token as heads of `width`.
pub(super) fn by_head(view: View, width: u64) -> View {
    let [batch, _, tokens, cols] = view.shape;
    View { shape: [batch, cols / width, tokens, width], strides: [view.strides[0], width, view.strides[2]], ..view }
}

impl Builder {
    pub fn new(dtype: Dtype, formats: &Formats, fused: bool) -> Self {
        Self { graph: Graph::default(), layer: None, dtype, formats: formats.clone(), fused }
    }

    pub fn finish(mut self, y: View) -> Graph {
        self.graph.tensors[y.tensor].name = "y".to_owned();
        self.graph
    }

    pub fn qualified(&self, name: &str) -> String {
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
        self.activation_in(self.dtype, name, like, cols)
    }

    pub fn activation_in(&mut self, dtype: Dtype, name: &str, like: View, cols: u64) -> View {
        let shape = [like.shape[View::BATCH], like.rows(), cols];
        self.graph.tensors.add(Tensor::new(&self.qualified(name), dtype, &shape, Role::Output))
    }

    pub fn step(&mut self, name: &str, step: Step) {
        self.graph.steps.push((self.qualified(name), step));
    }

    /// Has a dump hold `view`, as a tensor of `shape`.
    pub fn dump_as(&mut self, name: String, view: View, shape: &[u64]) {
        self.graph.dumped.push(Dumped { name, view, shape: shape.to_vec(), less_one: false });
    }

    pub fn norm_weights(&mut self, name: &str, cols: u64, kind: NormKind, eps: f32) -> Norm {
        let weight = self.input(&format!("{name}.weight"), &[cols], UNIT_RANGE);
        if kind == NormKind::RmsFromOne {
            self.graph.dumped.push(Dumped {
                name: format!("{name}.weight"),
                view: weight,
                shape: vec![cols],
                less_one: true,
            });
        }
        let bias = (kind == NormKind::Layer).then(|| self.input(&format!("{name}.bias"), &[cols], BIAS_RANGE));
        Norm { weight, bias, eps }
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

    /// The step c = a·W + `c_in`, with the layer's epilogue.
    pub fn product(&self, a: View, linear: Linear, c_in: Option<View>, c: View) -> GemmStep {
        let weights = linear.weights.repeated(a.shape[View::BATCH]);
        GemmStep {
            a,
            b: weights.values,
            b_scales: weights.scales,
            pick: None,
            c_in,
            carry: None,
            c,
            epilogue: linear.epilogue,
            trans_a: false,
            trans_b: linear.transposed,
            alpha: 1.0,
            beta: if c_in.is_some() { 1.0 } else { 0.0 },
            input: self.dtype,
            acc: Dtype::F32,
        }
    }

    /// y = x·W + `added`. A plain step adds one matrix, which is the bias if nothing else is added.
    pub fn linear_into(&mut self, name: &str, x: View, mut linear: Linear, mut added: Option<View>, y: View) {
        if !self.fused {
            added = added.or(linear.epilogue.bias.map(|bias| repeated(bias, y.shape)));
            linear.epilogue = Epilogue::default();
        }
        let flat =
            || Some((flattened(x)?, flattened(y)?, added.map_or(Some(None), |added| flattened(added).map(Some))?));
        let (a, c, c_in) = flat().unwrap_or((x, y, added));
        self.step(name, Step::Gemm(self.product(a, linear, c_in, c)));
    }

    /// In plain steps, a bias beside a residual takes a step of its own.
    pub fn linear(&mut self, name: &str, x: View, linear: Linear, residual: Option<View>) -> View {
        let y = self.activation(name, x, linear.outputs());
        self.linear_into(name, x, linear, residual, y);
        match linear.epilogue.bias.filter(|_| residual.is_some() && !self.fused) {
            Some(bias) => self.pointwise(&format!("{name}_bias"), Function::Add, y, Some(repeated(bias, y.shape))),
            None => y,
        }
    }
}
