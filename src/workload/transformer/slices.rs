//! `ffn` and `forward`: a model's first FFN, and its first layers.

use std::sync::Arc;

use super::{
    Kind,
    builder::{Builder, UNIT_FILL, flat},
    cache::Span,
    kv_type_of, name_of,
};
use crate::{
    Error, Result,
    fields::{Field, Fields, SpecError},
    format::{Dtype, Precision},
    model::{Matrix, Model},
    workload::{Fill, Graph, Items, KvType, Role, Shape, Spec, Tensor, View},
};

pub(super) const FFN: Kind = Kind { name: "ffn", keys: &["seq"], dtype: Dtype::F32, parse: Ffn::parse };
pub(super) const FORWARD: Kind =
    Kind { name: "forward", keys: &["seq", "kv_seq", KvType::KEY], dtype: Dtype::F32, parse: Forward::parse };

/// A gated FFN squares its inputs. Past this they would overflow f16.
const MAX_INPUT_RANGE: f32 = 16.0;

/// Some tokens, and the part of a model that they go through.
#[derive(Debug)]
struct Slice {
    batch: u64,
    seq: u64,
    model: Model,
}

impl Slice {
    /// It has one layer, unless `fields` give their number.
    fn parse(fields: &Fields, mut model: Model) -> Result<Self, SpecError> {
        model.layers.truncate(if fields.has("layers") { usize::MAX } else { 1 });
        let seq = fields.required_size("seq")?;
        Ok(Self { batch: super::batch_of(fields, seq)?, seq, model })
    }

    fn fields(&self) -> impl Iterator<Item = Field> {
        [Field::unless("batch", self.batch, 1), Field::always("seq", self.seq)].into_iter()
    }

    fn label(&self, matrices: &[Matrix]) -> String {
        let batch = if self.batch == 1 { String::new() } else { format!(" batch={}", self.batch) };
        format!("{}{batch} seq={}", self.model.format_label(matrices), self.seq)
    }

    /// The graph in which `steps` take the input `x` to the output `y`.
    fn graph(&self, dtype: Dtype, range: f32, steps: impl FnOnce(&mut Builder, View) -> View) -> Result<Graph> {
        if range > MAX_INPUT_RANGE {
            return Err(Error::Input(format!(
                "a transformer's values overflow at --input-range {range}; the limit is {MAX_INPUT_RANGE}"
            )));
        }
        let mut builder = Builder::new(&self.model, dtype, self.batch, "");
        let x =
            Tensor::new("x", dtype, &[self.batch, self.seq, self.model.hidden], Role::Input(Fill::Uniform { range }));
        let x = flat(builder.graph.tensors.add(x));
        let y = steps(&mut builder, x);
        builder.graph.tensors[y.tensor].name = "y".to_owned();
        Ok(builder.graph)
    }
}

#[derive(Debug)]
struct Ffn(Slice);

impl Ffn {
    fn parse(spec: &Spec, model: Model, _: Dtype) -> Result<Arc<dyn Shape>, SpecError> {
        let fields = &spec.fields();
        if fields.has("layers") {
            return Err(SpecError::new("layers", "`layers` is for `forward`; an ffn is one layer's"));
        }
        // The id does not name the family, so the weights have the names of the first that has this kind of FFN.
        let slice = Slice::parse(fields, model.without_family())?;
        slice.model.check_ffn()?;
        slice.model.check_formats(Matrix::OF_FFN)?;
        Ok(Arc::new(Self(slice)))
    }
}

impl Shape for Ffn {
    fn fields(&self) -> Vec<Field> {
        let model = &self.0.model;
        let family = model.has_own_kind_of_ffn().then(|| [model.family_field(), model.norm_field()]);
        self.0
            .fields()
            .chain(model.ffn_fields())
            .chain(family.into_iter().flatten())
            .chain(model.format_fields(Matrix::OF_FFN))
            .collect()
    }

    fn label(&self) -> String {
        self.0.model.ffn_label() + &self.0.label(Matrix::OF_FFN)
    }

    fn items(&self) -> Option<Items> {
        Some(Items::Tokens(self.0.batch * self.0.seq))
    }

    fn caveats(&self) -> Vec<String> {
        self.0.model.caveats()
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        self.0.graph(precision.input, range, |builder, x| {
            builder.take_matrices(Some(0));
            builder.ffn(x, x, &self.0.model.layers[0].ffn)
        })
    }
}

#[derive(Debug)]
struct Forward {
    slice: Slice,
    /// Keys that the last query has. Those before the new ones come from the cache.
    kv_seq: u64,
    kv_type: KvType,
}

impl Forward {
    fn parse(spec: &Spec, model: Model, dtype: Dtype) -> Result<Arc<dyn Shape>, SpecError> {
        let fields = &spec.fields();
        let Slice { batch, seq, model } = Slice::parse(fields, model)?;
        let kv_seq = fields.size("kv_seq")?.unwrap_or(seq);
        if kv_seq < seq {
            return Err(SpecError::new("kv_seq", format!("`kv_seq` counts the new tokens too, so give {seq} or more")));
        }
        if model.layout.is_encoder && kv_seq > seq {
            return Err(SpecError::new("kv_seq", "this model is an encoder and has no cache; leave `kv_seq` out"));
        }
        let model = model.at_length(kv_seq);
        model.check()?;
        model.check_formats(&Matrix::of_layers())?;
        Ok(Arc::new(Self { kv_type: kv_type_of(fields, &model, dtype)?, slice: Slice { batch, seq, model }, kv_seq }))
    }
}

impl Shape for Forward {
    fn fields(&self) -> Vec<Field> {
        let Slice { seq, model, .. } = &self.slice;
        let own = [Field::unless("kv_seq", self.kv_seq, *seq), Field::unless("layers", model.layers.len(), 1)];
        self.slice
            .fields()
            .chain(own)
            .chain(self.kv_type.field())
            .chain(model.layer_fields())
            .chain(model.format_fields(&Matrix::of_layers()))
            .collect()
    }

    fn label(&self) -> String {
        let Slice { seq, model, .. } = &self.slice;
        let cache =
            if self.kv_seq == *seq { String::new() } else { format!(" kv={}", self.kv_seq) } + &self.kv_type.label();
        format!(
            "{} ×{}{}{cache}",
            name_of(model, self.kv_seq),
            model.layers.len(),
            self.slice.label(&Matrix::of_layers())
        )
    }

    fn items(&self) -> Option<Items> {
        Some(Items::Tokens(self.slice.batch * self.slice.seq))
    }

    fn caveats(&self) -> Vec<String> {
        self.slice.model.caveats()
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        let (past, length) = (self.kv_seq - self.slice.seq, self.kv_seq);
        let format = self.kv_type.or(precision.input);
        let span =
            Span { format, positions: past..length, position: None, length, has_past: past > 0, is_whole_model: false };
        self.slice.graph(precision.input, range, |builder, x| {
            let Slice { batch, seq, model } = &self.slice;
            let inputs = model.layer_inputs.map(|width| {
                let shape = [*batch, *seq, width * model.layers.len() as u64];
                flat(builder.graph.tensors.add(Tensor::new(
                    "layer_inputs",
                    precision.input,
                    &shape,
                    Role::Input(UNIT_FILL),
                )))
            });
            builder.layers(x, inputs, &span)
        })
    }
}
