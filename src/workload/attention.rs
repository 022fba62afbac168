//! O = softmax(Q·Kᵀ / √head_dim)·V, with an optional causal mask, window and soft cap, and grouped KV heads.

use std::sync::Arc;

use super::{AttentionStep, Fill, Graph, Kind, KvType, Role, Shape, Step, Tensor, Tensors, check_representable};
use crate::{
    Error, Result,
    fields::{Field, Fields, SpecError},
    format::Precision,
    model::{MAX_HEAD_DIM, parse_cap},
    units::decimal,
};

pub(super) const KIND: Kind = Kind {
    name: "attention",
    keys: &[
        "batch",
        "heads",
        "kv_heads",
        "seq",
        "kv_seq",
        "head_dim",
        "causal",
        "window",
        "soft_cap",
        "v_head_dim",
        KvType::KEY,
    ],
    parse: Attention::parse,
};

/// Scores grow with the range squared. Past this, f32 cannot tell the leading keys apart.
const MAX_INPUT_RANGE: f32 = 64.0;

#[derive(Debug)]
struct Attention {
    batch: u64,
    heads: u64,
    kv_heads: u64,
    seq: u64,
    kv_seq: u64,
    head_dim: u64,
    causal: bool,
    v_head_dim: u64,
    window: Option<u64>,
    soft_cap: Option<f32>,
    kv_type: KvType,
}

impl Attention {
    fn parse(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
        precision.require_f32_acc(KIND.name)?;
        let (heads, seq) = (fields.required_size("heads")?, fields.required_size("seq")?);
        let kv_heads = fields.size("kv_heads")?.unwrap_or(heads);
        SpecError::unless_divides(kv_heads, heads)?;
        fields.size_up_to("head_dim", MAX_HEAD_DIM)?;
        let (head_dim, window) = (fields.required_size("head_dim")?, fields.size("window")?);
        let kv_seq = fields.size("kv_seq")?.unwrap_or(seq);
        if window.is_some() && kv_seq < seq {
            return Err(SpecError::new(
                "kv_seq",
                format!("a `window` would leave some queries no key; give {seq} keys or more"),
            ));
        }
        let v_head_dim = fields.size_up_to("v_head_dim", MAX_HEAD_DIM)?.unwrap_or(head_dim);
        Ok(Arc::new(Self {
            batch: fields.size("batch")?.unwrap_or(1),
            heads,
            kv_heads,
            seq,
            kv_seq,
            head_dim,
            causal: fields.flag("causal")? || window.is_some(),
            v_head_dim,
            kv_type: KvType::parse(fields, precision.input, [head_dim, v_head_dim])?,
            window,
            soft_cap: parse_cap(fields, "soft_cap")?,
        }))
    }
}

impl Shape for Attention {
    fn fields(&self) -> Vec<Field> {
        let usual = [
            Field::unless("batch", self.batch, 1),
            Field::always("heads", self.heads),
            Field::unless("kv_heads", self.kv_heads, self.heads),
            Field::always("seq", self.seq),
            Field::unless("kv_seq", self.kv_seq, self.seq),
            Field::always("head_dim", self.head_dim),
            Field::unless("causal", self.causal, false),
        ];
        let rare = [
            (self.v_head_dim != self.head_dim).then(|| Field::always("v_head_dim", self.v_head_dim)),
            self.window.map(|window| Field::always("window", window)),
            self.soft_cap.map(|cap| Field::always("soft_cap", decimal(cap))),
            self.kv_type.field(),
        ];
        usual.into_iter().chain(rare.into_iter().flatten()).collect()
    }

    fn label(&self) -> String {
        let options = self.fields().into_iter().filter(|field| field.in_id).map(|field| match field.key {
            "heads" | "seq" | "head_dim" => String::new(),
            KvType::KEY => self.kv_type.label(),
            "causal" => " causal".to_owned(),
            key => format!(" {key}={}", field.value),
        });
        format!("{}h×{}×{}{}", self.heads, self.seq, self.head_dim, options.collect::<String>())
    }

    fn graph(&self, precision: Precision, range: f32) -> Result<Graph> {
        if range > MAX_INPUT_RANGE {
            return Err(Error::Input(format!(
                "attention's scores are too large to check at --input-range {range}; the limit is {MAX_INPUT_RANGE}"
            )));
        }
        let typical = f64::from(range) / (3.0 * self.kv_seq as f64).sqrt();
        check_representable("the outputs", precision.output, typical, range.into())?;
        let mut tensors = Tensors::default();
        let queries = [self.batch, self.heads, self.seq, self.head_dim];
        let keys = [self.batch, self.kv_heads, self.kv_seq, self.head_dim];
        let values = [self.batch, self.kv_heads, self.kv_seq, self.v_head_dim];
        let (input, stored) = (Role::Input(Fill::Uniform { range }), self.kv_type.or(precision.input));
        let [q, k, v] = [("q", precision.input.into(), queries), ("k", stored, keys), ("v", stored, values)]
            .map(|(name, format, shape)| tensors.add(Tensor::new(name, format, &shape, input)));
        let o = tensors.add(Tensor::new(
            "o",
            precision.output,
            &[self.batch, self.heads, self.seq, self.v_head_dim],
            Role::Output,
        ));
        let step = AttentionStep::new([q, k, v, o], self.causal);
        let step = AttentionStep { input: precision.input, window: self.window, soft_cap: self.soft_cap, ..step };
        Ok(Graph { tensors, steps: vec![(KIND.name.to_owned(), Step::Attention(step))], ..Graph::default() })
    }
}
