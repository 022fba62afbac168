//! The calls that a program has made, from a library's log or a profile. Equal calls become one row with a count.

mod cut;
mod form;
mod harmless;
mod lines;
mod log;
mod nesting;
mod operators;
pub mod product;
mod trace;
mod tunable;

use std::{collections::HashMap, io::BufRead};

use self::product::Product;
use super::Suite;
use crate::{Error, Result, Spec, Workload, format::Dtype, workload::MAX_ROWS};

/// More kinds of call than this that cannot be run are counted together.
const MAX_KINDS: usize = 100;

const NO_CALLS: &str = "it holds no call that wgbench knows. Give a suite, a CSV, or the UTF-8 output of a program that ran \
    with ROCBLAS_LAYER=2 or 4, HIPBLASLT_LOG_MASK=32 or 64, or CUBLASLT_LOG_LEVEL=2, or a file of PyTorch's TunableOp";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Call {
    Product(Product),
    /// Any other operation, with the fields of its row. `rest` is what else it did, which no row can.
    Other {
        op: &'static str,
        dtype: Dtype,
        fields: Vec<(&'static str, String)>,
        rest: Option<&'static str>,
    },
}

impl Call {
    fn spec(&self) -> Spec {
        match self {
            Self::Product(product) => product.spec(),
            Self::Other { op, dtype, fields, .. } => {
                let start = Spec::default().with("op", *op).with("dtype", dtype.to_string());
                fields.iter().fold(start, |spec, (key, value)| spec.with(key, value.as_str()))
            }
        }
    }

    fn rest(&self) -> Option<&'static str> {
        match self {
            Self::Product(product) => product.epilogue.rest,
            Self::Other { rest, .. } => *rest,
        }
    }
}

/// How often each call was made, in the order of their first use. One that cannot be run is known by its kind.
#[derive(Default)]
struct Tally {
    places: HashMap<Result<Call, String>, usize>,
    counts: Vec<(Result<Call, String>, u64)>,
}

impl Tally {
    fn add(&mut self, call: Result<Call, String>, count: u64) -> Result<()> {
        if let Some(&place) = self.places.get(&call) {
            self.counts[place].1 = self.counts[place].1.saturating_add(count);
        } else if self.counts.len() == MAX_ROWS {
            return Err(Error::Input(format!("it passes the limit of {MAX_ROWS} different calls; keep a part of it")));
        } else if count > 0 {
            self.places.insert(call.clone(), self.counts.len());
            self.counts.push((call, count));
        }
        Ok(())
    }
}

impl Suite {
    /// The calls in a log of rocBLAS, hipBLASLt or cuBLASLt, or in a file of PyTorch's TunableOp, which errors call
    /// `name`. Other lines are passed over. The fields of `overrides` replace those of every row.
    pub fn from_log(name: &str, input: impl BufRead, overrides: &Spec) -> Result<Self> {
        let suite = log::read(input).and_then(|log| {
            let mut suite = Self::from_tallies(log.tallies, overrides, NO_CALLS)?;
            suite.rows.iter_mut().filter(|_| !log.has_counts).for_each(|row| row.calls = None);
            Ok(suite.noting(name, log.notes))
        });
        suite.map_err(|error| error.about(name))
    }

    /// The matrix products, attention and convolutions in a trace of PyTorch's profiler, made with `record_shapes=True`.
    pub fn from_trace(name: &str, input: impl BufRead, overrides: &Spec) -> Result<Self> {
        let none = "it holds no matrix product or attention; give a trace of torch.profiler with ProfilerActivity.CPU";
        let suite = trace::read(input)
            .and_then(|(tally, note)| Ok(Self::from_tallies(vec![tally], overrides, none)?.noting(name, note)));
        suite.map_err(|error| error.about(name))
    }

    fn noting(mut self, name: &str, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes = notes.into_iter().chain(self.notes).map(|note| format!("{name}: {note}")).collect();
        self
    }

    fn from_tallies(tallies: Vec<Tally>, overrides: &Spec, none: &str) -> Result<Self> {
        let (mut rows, mut left_out) = (Vec::new(), Vec::new());
        for (call, count) in tallies.into_iter().flat_map(|tally| tally.counts) {
            match call.and_then(|call| Ok((workload(call.spec(), overrides)?, call.rest()))) {
                Ok((workload, rest)) => {
                    rows.push((workload, count));
                    rest.into_iter()
                        .for_each(|rest| count_kind(&mut left_out, format!("{rest} (the rest is a row)"), count));
                }
                Err(kind) => count_kind(&mut left_out, kind, count),
            }
        }
        let kinds = left_out.iter().map(|(kind, count)| format!("{kind} ×{count}")).reduce(|a, b| format!("{a}; {b}"));
        if rows.is_empty() {
            return Err(Error::Input(
                kinds.map_or(none.to_owned(), |kinds| format!("none of its calls can be run: {kinds}")),
            ));
        }
        let note = kinds.map(|kinds| format!("these calls cannot be run, and are left out: {kinds}"));
        Ok(Self { left_out, notes: note.into_iter().collect(), ..Self::of_calls(rows) })
    }
}

fn count_kind(kinds: &mut Vec<(String, u64)>, kind: String, count: u64) {
    let is_full = kinds.len() >= MAX_KINDS;
    match kinds.iter().position(|(known, _)| *known == kind).or(is_full.then_some(MAX_KINDS - 1)) {
        Some(place) => kinds[place].1 = kinds[place].1.saturating_add(count),
        None if kinds.len() == MAX_KINDS - 1 => kinds.push(("other kinds".to_owned(), count)),
        None => kinds.push((kind, count)),
    }
}

/// An error is the kind of call that `spec` is.
fn workload(mut spec: Spec, overrides: &Spec) -> Result<Workload, String> {
    if overrides.0.contains_key("dtype") {
        spec = spec.without("acc").without("out_dtype");
    }
    spec.0.extend(overrides.0.clone());
    let workload = Workload::from_spec(&spec).map_err(|error| format!("a call where {}", error.message))?;
    workload.graph(1.0).map(|_| workload.clone()).map_err(|error| format!("a call where {error}"))
}
