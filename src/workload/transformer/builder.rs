//! Adds named tensors and plain steps to a graph. An activation has a row for each token of each sequence.

use std::collections::HashMap;

use crate::{
    format::{Dtype, Format},
    model::{Formats, LATER_PART, Linear, Linears, Matrix, Model, NormKind},
    workload::{
        Epilogue, Fill, Form, Function, GemmStep, Graph, Named, NormStep, PointwiseStep, Role, Step, Tensor, TensorId,
        View, Weights,
    },
};

/// Small beside activations of size 1, as trained biases are, yet large enough that losing one shows.
const BIAS_RANGE: f32 = 0.25;

/// Uniform values in this range have a mean square of 1.
pub const UNIT_RANGE: f32 = 1.732_050_8;
pub const UNIT_FILL: Fill = Fill::Uniform { range: UNIT_RANGE };

pub struct Builder<'a> {
    pub graph: Graph,
    pub model: &'a Model,
    pub dtype: Dtype,
    /// How many sequences there are.
    pub batch: u64,
    /// What the names of the weights start with.
    pub root: &'static str,
    /// The layer that new steps belong to, which prefixes their names.
    pub layer: Option<usize>,
    /// Those of the matrices that new steps multiply by.
    formats: Formats,
    /// The matrices of that layer, or those outside the layers.
    pub linears: Linears,
    /// The keys and the values that the latest full layer and the latest sliding one attended over.
    pub latest_caches: [Option<[View; 2]>; 2],
    /// What a run reads and later overwrites.
    pub consumed: Vec<TensorId>,
    /// Each chunk of a prompt goes through the same weights and caches, which are found again by their names.
    kept: HashMap<String, Weights>,
}

/// All rows of `view` as one matrix. They must lie evenly spaced.
pub fn flat(view: View) -> View {
    View { shape: [1, 1, view.shape[View::BATCH] * view.rows(), view.cols()], ..view }
}

/// The columns of each row as heads of `width`.
pub fn by_head(view: View, width: u64) -> View {
    let [batch, _, rows, cols] = view.shape;
    View { shape: [batch, cols / width, rows, width], strides: [view.strides[0], width, view.strides[2]], ..view }
}

/// The heads of an activation side by side again, as one matrix.
pub fn joined_heads(view: View) -> View {
    let [batch, heads, rows, cols] = view.shape;
    flat(View { shape: [batch, 1, rows, heads * cols], ..view })
}

impl<'a> Builder<'a> {
    pub fn new(model: &'a Model, dtype: Dtype, batch: u64, root: &'static str) -> Self {
        Self {
            graph: Graph::default(),
            model,
            dtype,
            batch,
            root,
            layer: None,
            formats: model.formats.clone(),
            linears: model.linears(None),
            latest_caches: [None; 2],
            consumed: Vec::new(),
            kept: HashMap::new(),
        }
    }

    /// From now on, takes the matrices of `layer`, or those outside the layers.
    pub fn take_matrices(&mut self, layer: Option<usize>) {
        self.formats = layer.map_or(&self.model.formats, |number| &self.model.layers[number].formats).clone();
        self.linears = self.model.linears(layer);
    }

    /// What the checkpoint calls the `part` of `linear`, such as its bias. A head lies outside the root.
    pub fn name_of(&self, linear: &Linear, part: &str) -> String {
        let (root, whole) = (if linear.matrix == Matrix::Head { "" } else { self.root }, whole_name(&linear.name));
        format!("{root}{whole}.{part}{}", &linear.name[whole.len()..])
    }

    pub fn qualified(&self, name: &str) -> String {
        self.layer.map_or_else(|| name.to_owned(), |layer| format!("{layer}.{name}"))
    }

    pub fn step(&mut self, name: &str, step: Step) {
        self.graph.steps.push((self.qualified(name), step));
    }

    /// The rows of an activation, sequence by sequence.
    pub fn by_sequence(&self, view: View) -> View {
        let (rows, ld) = (view.rows() / self.batch, view.strides[View::ROW]);
        View { shape: [self.batch, 1, rows, view.cols()], strides: [rows * ld, 0, ld], ..view }
    }

    /// An activation of `cols` for each row of `like`.
    pub fn activation(&mut self, name: &str, like: View, cols: u64) -> View {
        self.activation_in(self.dtype, name, like.rows(), cols)
    }

    pub fn activation_in(&mut self, format: impl Into<Format>, name: &str, rows: u64, cols: u64) -> View {
        let shape = [self.batch, rows / self.batch, cols];
        flat(self.graph.tensors.add(Tensor::new(&self.qualified(name), format, &shape, Role::Output)))
    }

    /// An activation with the heads of `like`.
    pub fn heads_like(&mut self, name: &str, like: View) -> View {
        let [batch, heads, rows, cols] = like.shape;
        let all = self.activation_in(self.dtype, name, batch * rows, heads * cols);
        by_head(self.by_sequence(all), cols)
    }

    /// Has a dump hold `view` as a tensor of `shape`.
    pub fn name(&mut self, name: &str, view: View, shape: &[u64]) {
        // A vector is named as a column, since fusion may move its elements apart.
        let view =
            if let [length] = *shape { View { shape: [1, 1, length, 1], strides: [0, 0, 1], ..view } } else { view };
        self.graph.named.push(Named { name: name.to_owned(), view, shape: shape.to_vec(), form: Form::AsTheyAre });
    }

    /// The one `tensor` of its name. When it is first asked for, `on_adding` is given it.
    pub fn keep(&mut self, tensor: Tensor, on_adding: impl FnOnce(&mut Self, Weights)) -> Weights {
        if let Some(&kept) = self.kept.get(&tensor.name) {
            return kept;
        }
        let (name, added) = (tensor.name.clone(), Weights::add(&mut self.graph.tensors, tensor, self.dtype));
        self.kept.insert(name, added);
        on_adding(self, added);
        added
    }

    /// Has a dump hold `weights`, and their scales beside them, as the matrix `name`.
    pub fn name_matrix(&mut self, name: &str, weights: Weights) {
        for (view, suffix) in [(Some(weights.values), ""), (weights.scales, "_scales")] {
            view.into_iter().for_each(|it| self.name(&format!("{name}{suffix}"), it, &[it.rows(), it.cols()]));
        }
    }

    /// The matrix `name` of a checkpoint, with values that are uniform in (−`range`, `range`) or as large as such.
    pub fn matrix(&mut self, name: &str, format: Format, shape: [u64; 2], range: f32) -> Weights {
        let tensor = Tensor::new(name, format, &shape, Role::Input(Fill::Uniform { range }));
        self.keep(tensor, |builder, added| builder.name_matrix(whole_name(name), added))
    }

    /// The small tensor `name` of a checkpoint.
    pub fn parameter(&mut self, name: &str, shape: &[u64], fill: Fill, form: Form) -> View {
        let added = self.keep(Tensor::new(name, self.dtype, shape, Role::Input(fill)), |builder, added| {
            builder.name(whole_name(name), added.values, shape);
            builder.graph.named.last_mut().into_iter().for_each(|named| named.form = form);
        });
        added.values
    }

    /// A row of `length` that holds `value` throughout. No checkpoint has it.
    pub fn constant_row(&mut self, value: f32, length: u64) -> View {
        let role = Role::Input(Fill::constant(value));
        self.keep(Tensor::new(&format!("{length} times {value}"), self.dtype, &[length], role), |_, _| {}).values
    }

    /// A bias of this `shape`.
    pub fn bias(&mut self, name: &str, shape: &[u64]) -> View {
        self.parameter(name, shape, Fill::Uniform { range: BIAS_RANGE }, Form::AsTheyAre)
    }

    pub fn format(&self, matrix: Matrix) -> Format {
        self.formats.get(&matrix).copied().unwrap_or(self.dtype.into())
    }

    /// The step that normalises each row of `x` into `y`, by the weights whose names start with `weights`.
    pub fn norm_into(&mut self, name: &str, weights: &str, kind: NormKind, x: View, y: View) {
        let form = if kind == NormKind::RmsFromOne { Form::LessOne } else { Form::AsTheyAre };
        let weight = self.parameter(&format!("{weights}.weight"), &[x.cols()], UNIT_FILL, form);
        let bias = match kind {
            NormKind::Layer => Some(self.bias(&format!("{weights}.bias"), &[x.cols()])),
            NormKind::LayerWithoutBias => Some(self.constant_row(0.0, x.cols())),
            NormKind::Rms | NormKind::RmsFromOne => None,
        };
        self.step(name, Step::Norm(NormStep { x, weight, bias, y, eps: self.model.norm_eps }));
    }

    /// The step that takes each row of `x` through an RMSNorm of this `weight`, into `y`.
    pub fn rms_norm(&mut self, name: &str, weight: View, x: View, y: View) -> View {
        self.step(name, Step::Norm(NormStep { x, weight, bias: None, y, eps: self.model.norm_eps }));
        y
    }

    pub fn norm(&mut self, name: &str, weights: &str, x: View) -> View {
        let y = self.activation(name, x, x.cols());
        self.norm_into(name, weights, self.model.layout.norm_kind, x, y);
        y
    }

    pub fn pointwise(&mut self, name: &str, function: Function, x: View, other: Option<View>) -> View {
        let rows = x.elements() / x.cols();
        let tensor = self.activation_in(x.dtype(), name, rows, x.cols());
        let y = View { shape: x.shape, strides: [x.rows() * x.cols(), 0, x.cols()], ..tensor };
        self.step(name, Step::Pointwise(PointwiseStep { function, x, other, y }));
        y
    }

    /// `x` times `by`, which takes a step unless that is 1.
    pub fn scale(&mut self, name: &str, x: View, by: f32) -> View {
        if by == 1.0 { x } else { self.pointwise(name, Function::Scale(by), x, None) }
    }

    pub fn copy(&mut self, name: &str, x: View, y: View) {
        self.step(name, Step::Pointwise(PointwiseStep::copy(x, y)));
    }

    /// Adds the one row `bias` to each of `x`.
    pub fn add_bias(&mut self, name: &str, x: View, bias: View) -> View {
        let repeated = View { shape: x.shape, strides: [0; 3], ..bias };
        self.pointwise(&format!("{name}_bias"), Function::Add, x, Some(repeated))
    }

    /// The step c = a·W, with the same W for every product of the batch.
    pub fn product(&self, a: View, weights: Weights, transposed: bool, c: View) -> GemmStep {
        let Weights { values, scales } = weights.repeated(a.shape[View::BATCH]);
        GemmStep {
            a,
            b: values,
            b_scales: scales,
            pick: None,
            share: None,
            c_in: None,
            carry: None,
            c,
            epilogue: Epilogue::default(),
            trans_a: false,
            trans_b: transposed,
            alpha: 1.0,
            beta: 0.0,
            input: self.dtype,
            acc: Dtype::F32,
        }
    }

    /// The weights of `linear`, and whether they are transposed. They are scaled so that outputs are as large as inputs.
    pub fn weights(&mut self, linear: &Linear) -> (Weights, bool) {
        let (format, &Linear { inputs, outputs, .. }) = (self.format(linear.matrix), linear);
        let transposed = linear.transposed || format.is_quantised();
        let shape = if transposed { [outputs, inputs] } else { [inputs, outputs] };
        (self.matrix(&self.name_of(linear, "weight"), format, shape, weight_range(inputs)), transposed)
    }

    /// The steps of y = x·W + bias.
    pub fn linear(&mut self, name: &str, x: View, linear: &Linear) -> View {
        let ((weights, transposed), y) = (self.weights(linear), self.activation(name, x, linear.outputs));
        self.step(name, Step::Gemm(self.product(x, weights, transposed, y)));
        let bias = linear.bias.then(|| self.bias(&self.name_of(linear, "bias"), &[linear.outputs]));
        bias.map_or(y, |bias| self.add_bias(name, y, bias))
    }

    /// Likewise with a small matrix `name`, which is never quantised.
    pub fn dense(&mut self, step: &str, x: View, name: &str, outputs: u64) -> View {
        let weights =
            self.matrix(&format!("{name}.weight"), self.dtype.into(), [outputs, x.cols()], weight_range(x.cols()));
        let y = self.activation(step, x, outputs);
        self.step(step, Step::Gemm(self.product(x, weights, true, y)));
        y
    }

    /// The steps of y = x·W + bias, with the present layer's `matrix`.
    pub fn through(&mut self, name: &str, x: View, matrix: Matrix) -> View {
        self.linear(name, x, &self.linears[&matrix].clone())
    }
}

pub fn weight_range(inputs: u64) -> f32 {
    UNIT_RANGE / (inputs as f32).sqrt()
}

fn whole_name(name: &str) -> &str {
    name.trim_end_matches(LATER_PART)
}
