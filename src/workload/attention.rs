//! O = softmax(Q·Kᵀ / √head_dim)·V, with an optional causal mask and grouped KV heads.

use std::{ops::Range, sync::Arc};

use super::{
    Constant, Dtype, Exact, Field, Fields, Fill, Graph, HostInput, Kind, Operand, Operation, Precision, Role, Round,
    Shape, SpecError, Step, Tensor, Tensors, View, check_representable, rounds,
};
use crate::{Error, Result};

pub(super) const KIND: Kind = Kind {
    name: "attention",
    keys: &["batch", "heads", "kv_heads", "seq", "kv_seq", "head_dim", "causal"],
    parse: Attention::parse,
};

/// Kernels keep a row of the output in registers.
pub(super) const MAX_HEAD_DIM: u64 = 256;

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
}

/// The query heads, and the KV heads that divide them.
pub(super) fn parse_heads(fields: &Fields) -> Result<(u64, u64), SpecError> {
    let heads = fields.required_size("heads")?;
    let kv_heads = fields.size("kv_heads")?.unwrap_or(heads);
    if !heads.is_multiple_of(kv_heads) {
        let divisors = (1..=heads).filter(|&n| heads.is_multiple_of(n)).take(32);
        let divisors: Vec<String> = divisors.map(|n| n.to_string()).collect();
        let why =
            format!("{heads} heads are not divisible by `kv_heads` {kv_heads}; choose from: {}", divisors.join(", "));
        return Err(SpecError::new("kv_heads", why));
    }
    Ok((heads, kv_heads))
}

impl Attention {
    fn parse(fields: &Fields, precision: Precision) -> Result<Arc<dyn Shape>, SpecError> {
        precision.require_f32_acc(KIND.name)?;
        let ((heads, kv_heads), seq) = (parse_heads(fields)?, fields.required_size("seq")?);
        fields.size_up_to("head_dim", MAX_HEAD_DIM)?;
        Ok(Arc::new(Self {
            batch: fields.size("batch")?.unwrap_or(1),
            heads,
            kv_heads,
            seq,
            kv_seq: fields.size("kv_seq")?.unwrap_or(seq),
            head_dim: fields.required_size("head_dim")?,
            causal: fields.flag("causal")?,
        }))
    }
}

impl Shape for Attention {
    fn fields(&self) -> Vec<Field> {
        vec![
            Field::unless("batch", self.batch, 1),
            Field::always("heads", self.heads),
            Field::unless("kv_heads", self.kv_heads, self.heads),
            Field::always("seq", self.seq),
            Field::unless("kv_seq", self.kv_seq, self.seq),
            Field::always("head_dim", self.head_dim),
            Field::unless("causal", self.causal, false),
        ]
    }

    fn label(&self) -> String {
        let options = self.fields().into_iter().filter(|field| field.in_id).map(|field| match field.key {
            "heads" | "seq" | "head_dim" => String::new(),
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
        let input = Role::Input(Fill::Uniform { range });
        let [q, k, v] = [("q", queries), ("k", keys), ("v", keys)]
            .map(|(name, shape)| tensors.add(Tensor::new(name, precision.input, &shape, input)));
        let o = tensors.add(Tensor::new("o", precision.output, &queries, Role::Output));
        let step = AttentionStep { input: precision.input, ..AttentionStep::new([q, k, v, o], self.causal) };
        Ok(Graph { tensors, steps: vec![(KIND.name.to_owned(), Step::Attention(step))] })
    }
}

#[derive(Debug, Clone)]
pub struct AttentionStep {
    pub q: View,
    pub k: View,
    pub v: View,
    /// The partial result over earlier keys, when the planner has split them.
    pub carry: Option<View>,
    pub o: View,
    /// `o` takes a partial result: each row unnormalised and padded to a multiple of four, then
    /// four more elements that begin with its maximum and its sum.
    pub partial: bool,
    /// Query `i` sees keys up to `i + diagonal`; all of them if there is none.
    pub diagonal: Option<i64>,
    /// Query head `h` reads KV head `(h + first_head) / group`.
    pub group: u64,
    pub first_head: u64,
    /// The precision at which the inputs are multiplied: their own type, or tf32.
    pub input: Dtype,
}

impl AttentionStep {
    /// A causal mask is aligned bottom-right, or top-left where that would leave a query no key.
    pub fn new([q, k, v, o]: [View; 4], causal: bool) -> Self {
        let diagonal = causal.then(|| k.rows().saturating_sub(q.rows()) as i64);
        let group = q.shape[View::HEAD] / k.shape[View::HEAD];
        Self { q, k, v, carry: None, o, partial: false, diagonal, group, first_head: 0, input: q.dtype() }
    }

    pub fn head_dim(&self) -> u64 {
        self.q.cols()
    }

    /// How many keys query `row` sees.
    fn visible(&self, row: u64) -> u64 {
        self.diagonal.map_or(self.depth(), |diagonal| (row + 1).saturating_add_signed(diagonal).min(self.depth()))
    }

    /// The unmasked query-key pairs of one head.
    fn pairs(&self) -> f64 {
        let (rows, keys) = (self.q.rows() as f64, self.depth() as f64);
        let triangle = |side: f64| side.max(0.0) * (side.max(0.0) + 1.0) / 2.0;
        // The pairs under the diagonal if keys never ran out, less those past the last key.
        let under = |diagonal: f64| triangle(rows + diagonal) - triangle(diagonal);
        self.diagonal.map_or(rows * keys, |diagonal| under(diagonal as f64) - under(diagonal as f64 - keys))
    }

    fn over_keys(&self, range: &Range<u64>) -> Self {
        let [k, v] = [self.k, self.v].map(|view| view.narrow(View::ROW, range));
        Self { k, v, diagonal: self.diagonal.map(|diagonal| diagonal - range.start as i64), ..self.clone() }
    }
}

impl Operation for AttentionStep {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn inputs(&self) -> Vec<Operand> {
        [("q", self.q), ("k", self.k), ("v", self.v)]
            .into_iter()
            .chain(self.carry.map(|view| ("carry", view)))
            .collect()
    }

    fn output(&self) -> Operand {
        ("o", self.o)
    }

    fn precision(&self) -> Precision {
        Precision { input: self.input, acc: Dtype::F32, output: self.o.dtype() }
    }

    fn flops(&self) -> f64 {
        let [batch, heads, _, head_dim] = self.q.shape.map(|n| n as f64);
        4.0 * batch * heads * head_dim * self.pairs()
    }

    fn constants(&self) -> Vec<(&'static str, Constant)> {
        let [batch, heads, seq, head_dim] = self.q.shape.map(Constant::Size);
        // A diagonal that masks nothing, or everything, is one case however far out it lies.
        let (rows, keys) = (self.q.rows() as i64, self.depth() as i64);
        let diagonal = self.diagonal.unwrap_or(keys).clamp(-rows, keys);
        vec![
            ("BATCH", batch),
            ("HEADS", heads),
            ("SEQ", seq),
            ("KV_SEQ", Constant::Size(self.depth())),
            ("HEAD_DIM", head_dim),
            ("GROUP", Constant::Size(self.group)),
            ("FIRST_HEAD", Constant::Size(self.first_head)),
            ("CAUSAL", Constant::Flag(diagonal < keys - 1)),
            ("DIAGONAL", Constant::Signed(diagonal)),
            ("SCALE", Constant::Real((self.head_dim() as f64).sqrt().recip() as f32)),
            ("PARTIAL", Constant::Flag(self.partial)),
        ]
    }

    fn narrow(&self, dim: usize, range: &Range<u64>) -> Option<Step> {
        let cut = |view: View| view.narrow(dim, range);
        let mut part = Self { q: cut(self.q), o: cut(self.o), carry: self.carry.map(cut), ..self.clone() };
        match dim {
            View::BATCH => [part.k, part.v] = [self.k, self.v].map(cut),
            View::HEAD => {
                let (first, end) = (self.first_head + range.start, self.first_head + range.end);
                let kv_heads = first / self.group..end.div_ceil(self.group);
                [part.k, part.v] = [self.k, self.v].map(|view| view.narrow(dim, &kv_heads));
                part.first_head = if part.k.shape[dim] == 1 { 0 } else { first % self.group };
            }
            View::ROW => part.diagonal = self.diagonal.map(|diagonal| diagonal + range.start as i64),
            _ => return None,
        }
        Some(Step::Attention(part))
    }

    fn depth(&self) -> u64 {
        self.k.rows()
    }

    fn split_depth(&self, at: u64, carry: &mut dyn FnMut([u64; 4]) -> View) -> Option<[Step; 2]> {
        let [batch, heads, rows, head_dim] = self.q.shape;
        let carry = carry([batch, heads, rows, head_dim.next_multiple_of(4) + 4]);
        let first = Self { o: carry, partial: true, ..self.over_keys(&(0..at)) };
        let rest = Self { carry: Some(carry), ..self.over_keys(&(at..self.depth())) };
        Some([first, rest].map(Step::Attention))
    }

    fn as_reference(&self, output: View) -> Step {
        Step::Attention(Self { o: output, input: self.input.stored(), ..self.clone() })
    }

    fn rounds(&self) -> Vec<Round> {
        rounds::for_attention(self)
    }

    fn exact(&self, inputs: &[HostInput]) -> Exact {
        let head_dim = self.head_dim();
        let mut exact = Exact::default();
        for [batch, head, row, _] in self.q.narrow(View::COL, &(0..1)).positions() {
            let kv_head = (head + self.first_head) / self.group;
            let line =
                |input: usize, head, row| (0..head_dim).map(move |d| f64::from(inputs[input]([batch, head, row, d])));
            let q: Vec<f64> = line(0, head, row).map(|q| q / (head_dim as f64).sqrt()).collect();
            let mut squares = 0.0;
            let score =
                |key| line(1, kv_head, key).zip(&q).map(|(k, q)| k * q).inspect(|term| squares += term * term).sum();
            let scores: Vec<f64> = (0..self.visible(row)).map(score).collect();
            exact.gain = exact.gain.max((squares / scores.len() as f64).sqrt());

            let max = scores.iter().copied().fold(f64::MIN, f64::max);
            let sum: f64 = scores.iter().map(|score| (score - max).exp()).sum();
            let (mut out, mut squares) = (vec![0.0; q.len()], 0.0);
            for (key, score) in (0..).zip(&scores) {
                let weight = (score - max).exp() / sum;
                for (out, v) in out.iter_mut().zip(line(2, kv_head, key)) {
                    *out += weight * v;
                    squares += (weight * v).powi(2);
                }
            }
            exact.magnitude = exact.magnitude.max((squares / head_dim as f64).sqrt());
            exact.values.extend(out);
        }
        exact
    }
}
