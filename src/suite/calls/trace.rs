//! A trace from PyTorch's profiler, as `export_chrome_trace` writes it. It is read as a stream, an event at a time.

use std::{collections::HashMap, fmt, io::Read};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use super::{
    Call, Tally,
    product::{Input, Product, Types, dtype},
};
use crate::{Error, Result, workload::MAX_ROWS};

/// Each call takes 32 bytes until all have been read.
const MAX_CALLS: usize = 10_000_000;

/// The products, each with the place of A among its inputs. One that is not first follows what is added to it.
const PRODUCTS: [(&str, usize); 7] =
    [("mm", 0), ("bmm", 0), ("addmm", 1), ("addmm_", 1), ("baddbmm", 1), ("baddbmm_", 1), ("_addmm_activation", 1)];

/// The forms of attention, each with the places of `is_causal` and of any mask.
const ATTENTIONS: [(&str, usize, Option<usize>); 6] = [
    ("scaled_dot_product_attention", 5, Some(3)),
    ("_scaled_dot_product_flash_attention", 4, None),
    ("_scaled_dot_product_flash_attention_for_cpu", 4, Some(5)),
    ("_scaled_dot_product_efficient_attention", 6, Some(3)),
    ("_scaled_dot_product_cudnn_attention", 6, Some(3)),
    ("_scaled_dot_product_fused_attention_overrideable", 5, Some(3)),
];

/// Operators that multiply in a way that is not read. They are counted and named.
const OTHERS: [&str; 6] = ["addmv", "addmv_", "addbmm", "dot", "convolution", "convolution_backward"];

#[derive(Deserialize)]
struct Event {
    #[serde(default)]
    name: Value,
    #[serde(default)]
    cat: String,
    #[serde(default)]
    pid: Value,
    #[serde(default)]
    tid: Value,
    ts: Option<f64>,
    dur: Option<f64>,
    args: Option<Arguments>,
}

/// Each is a list with an entry for every input of the operator.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    #[serde(rename = "Input Dims", alias = "Input dims")]
    dims: Value,
    #[serde(rename = "Input Strides")]
    strides: Value,
    #[serde(rename = "Input type")]
    types: Value,
    #[serde(rename = "Concrete Inputs")]
    values: Value,
}

/// When a call ran, on which thread, and which of the distinct calls it was.
struct Span {
    thread: usize,
    start: f64,
    end: f64,
    call: usize,
}

#[derive(Default)]
struct Reader {
    spans: Vec<Span>,
    threads: HashMap<String, usize>,
    calls: HashMap<Result<Call, String>, usize>,
    lacks_strides: bool,
}

pub(super) fn read(input: impl Read) -> Result<(Tally, Option<String>)> {
    let (mut reader, mut json) = (Reader::default(), serde_json::Deserializer::from_reader(input));
    (&mut reader).deserialize(&mut json).and_then(|()| json.end()).map_err(|error| {
        Error::Input(if error.is_data() { error.to_string() } else { format!("not a whole trace: {error}") })
    })?;
    // An operator may only pass its call on to another, as under autocast. The innermost one is what ran.
    reader
        .spans
        .sort_by(|a, b| a.thread.cmp(&b.thread).then(a.start.total_cmp(&b.start)).then(b.end.total_cmp(&a.end)));
    let mut counts = vec![0; reader.calls.len()];
    for (index, span) in reader.spans.iter().enumerate() {
        let holds = |next: &Span| next.thread == span.thread && (next.start + next.end) / 2.0 < span.end;
        counts[span.call] += u64::from(!reader.spans.get(index + 1).is_some_and(holds));
    }
    let (mut calls, mut tally) = (reader.calls.into_iter().collect::<Vec<_>>(), Tally::default());
    calls.sort_by_key(|(_, index)| *index);
    calls.into_iter().try_for_each(|(call, index)| tally.add(call, counts[index]))?;
    let note = "it has no strides, so no matrix is taken as transposed; PyTorch records them from version 2.4";
    Ok((tally, reader.lacks_strides.then(|| note.to_owned())))
}

impl<'de> DeserializeSeed<'de> for &mut Reader {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// A trace is a list of events, alone or under the key `traceEvents`.
impl<'de> Visitor<'de> for &mut Reader {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of trace events")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "traceEvents" => map.next_value_seed(&mut *self)?,
                _ => map.next_value().map(|IgnoredAny| ())?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        while let Some(event) = events.next_element()? {
            self.add(event).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}

impl Reader {
    fn add(&mut self, event: Event) -> Result<(), String> {
        let name = event.name.as_str().filter(|_| ["cpu_op", "Operator", ""].contains(&event.cat.as_str()));
        let (name, arguments) = (name.unwrap_or_default(), event.args.unwrap_or_default());
        let op = name.strip_prefix("aten::").unwrap_or_default();
        let (product, attention) = (PRODUCTS.iter().find(|it| it.0 == op), ATTENTIONS.iter().find(|it| it.0 == op));
        let is_other = OTHERS.contains(&op)
            || (op.ends_with("_mm") && op.starts_with('_'))
            || (op.starts_with("_scaled_dot_product") && op.ends_with("_backward"));
        let call = match (product, attention) {
            (None, None) if is_other => Err(name.to_owned()),
            (None, None) if name.starts_with("triton_tem") => Err("a Triton template of torch.compile".to_owned()),
            (None, None) => return Ok(()),
            _ if arguments.dims.is_null() => {
                return Err(
                    "the trace has no shapes; profile again with record_shapes=True. The first call is".to_owned()
                );
            }
            (Some(&(_, first)), _) => arguments.product(first, op == "_addmm_activation"),
            (_, Some(&(_, causal, mask))) => arguments.attention(causal, mask),
        };
        self.lacks_strides |= product.is_some() && arguments.strides.is_null();
        let (threads, calls) = (self.threads.len(), self.calls.len());
        if self.spans.len() == MAX_CALLS || calls > 2 * MAX_ROWS {
            return Err(format!(
                "the trace passes the limit of {MAX_CALLS} calls or {MAX_ROWS} shapes; profile fewer steps. It does so"
            ));
        }
        let start = event.ts.unwrap_or_default();
        self.spans.push(Span {
            thread: *self.threads.entry(format!("{} {}", event.pid, event.tid)).or_insert(threads),
            start,
            end: start + event.dur.unwrap_or_default(),
            call: *self.calls.entry(call).or_insert(calls),
        });
        Ok(())
    }
}

fn numbers(list: &Value) -> Vec<u64> {
    list.as_array().into_iter().flatten().filter_map(|number| Some(number.as_f64()? as u64)).collect()
}

impl Arguments {
    fn type_of(&self, index: usize) -> &str {
        self.types[index].as_str().unwrap_or("a type that the trace does not name")
    }

    /// The batch, the rows and the columns of an input, and how it lies in memory.
    fn matrix(&self, index: usize) -> Result<([u64; 3], Input), String> {
        let (dims, strides) = (numbers(&self.dims[index]), numbers(&self.strides[index]));
        let (batch, rows, cols) = match dims[..] {
            [rows, cols] => (1, rows, cols),
            [batch, rows, cols] => (batch, rows, cols),
            _ => return Err("a product whose inputs are no matrices".to_owned()),
        };
        // PyTorch copies any other layout into a dense one first.
        let (transposed, ld) = match strides[..] {
            [.., down, 1] if down >= cols => (false, Some(down)),
            [.., 1, across] if across >= rows => (true, Some(across)),
            _ => (false, None),
        };
        Ok(([batch, rows, cols], Input { transposed, ld, shared: matches!(strides[..], [0, _, _]) }))
    }

    fn product(&self, first: usize, has_activation: bool) -> Result<Call, String> {
        let (([batch, m, k], a), ([_, _, n], b)) = (self.matrix(first)?, self.matrix(first + 1)?);
        let scalar = |index: usize| self.values[index].as_str().and_then(|text| text.parse().ok()).unwrap_or(1f32);
        let [beta, alpha] = if first == 0 { [0.0, 1.0] } else { [scalar(3), scalar(4)] };
        // What is smaller than the output is a bias, which a library adds at almost no cost.
        let elements = |dims: &[u64]| dims.iter().fold(1u64, |count, &size| count.saturating_mul(size));
        let added = numbers(&self.dims[0]);
        let is_bias = beta != 0.0 && (added.len() < 2 || elements(&added) < elements(&[batch, m, n]));
        let product = Product {
            types: Types::new([first, first + 1, first].map(|index| self.type_of(index)), None)?,
            sizes: [m, n, k],
            batch,
            inputs: [a, b],
            ldc: None,
            scales: [alpha, if is_bias { 0.0 } else { beta }].map(f32::to_bits),
        };
        Ok(Call::Product { product, has_more: is_bias || has_activation })
    }

    fn attention(&self, causal: usize, mask: Option<usize>) -> Result<Call, String> {
        let [q, k, v] = [0, 1, 2].map(|index| numbers(&self.dims[index]));
        let (&[batch, heads, seq, head_dim], &[_, kv_heads, kv_seq, _]) = (&q[..], &k[..]) else {
            return Err("attention on tensors that have not four dimensions".to_owned());
        };
        let causal = self.values[causal] == "True";
        if v != k {
            return Err("attention whose values have another width than its keys".to_owned());
        }
        if causal && kv_seq > seq {
            return Err("causal attention that is aligned top-left, with more keys than queries".to_owned());
        }
        Ok(Call::Attention {
            dtype: dtype(self.type_of(0))?,
            sizes: [batch, heads, kv_heads, seq, kv_seq, head_dim],
            causal,
            has_more: mask.is_some_and(|mask| !numbers(&self.dims[mask]).is_empty()),
        })
    }
}
