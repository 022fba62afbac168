//! The calls that a program has made, from a library's log or a profile. Equal calls become one row with a count.

mod lines;
pub mod product;
mod trace;

use std::{
    collections::HashMap,
    io::{self, BufRead},
};

use self::{lines::Form, product::Product};
use super::Suite;
use crate::{Error, Result, Spec, Workload, format::Dtype, units, workload::MAX_ROWS};

/// The libraries' longest lines take a thousand bytes. A file with one past this is no log.
const MAX_LINE_BYTES: usize = 4 << 20;

/// More kinds of call than this that cannot be run are counted together.
const MAX_KINDS: usize = 100;

const NO_CALLS: &str = "it holds no call that wgbench knows. Give a suite, a CSV, or the UTF-8 output of a program that ran \
    with ROCBLAS_LAYER=2 or 4, HIPBLASLT_LOG_MASK=32 or 64, or CUBLASLT_LOG_LEVEL=2";

/// `has_more` says that the call also did what its row will not: a bias, an activation or a mask.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Call {
    Product { product: Product, has_more: bool },
    Attention { dtype: Dtype, sizes: [u64; 6], causal: bool, has_more: bool },
}

impl Call {
    fn spec(&self) -> Spec {
        match self {
            Self::Product { product, .. } => product.spec(),
            Self::Attention { dtype, sizes, causal, .. } => {
                let start =
                    Spec::default().with("op", "attention").with("dtype", dtype.to_string()).with("causal", *causal);
                let keys = ["batch", "heads", "kv_heads", "seq", "kv_seq", "head_dim"];
                keys.into_iter().zip(sizes).fold(start, |spec, (key, &size)| spec.with(key, size))
            }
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
    /// The calls in a log of rocBLAS, hipBLASLt or cuBLASLt, which errors call `name`. Other lines are passed over.
    /// The fields of `overrides` replace those of every row.
    pub fn from_log(name: &str, input: impl BufRead, overrides: &Spec) -> Result<Self> {
        let mut tallies: Vec<(Form, Tally)> = Vec::new();
        let read = each_line(input, |line| {
            lines::read(line, |form, call, count| {
                let place = tallies.iter().position(|(known, _)| *known == form).unwrap_or(tallies.len());
                tallies.extend((place == tallies.len()).then(|| (form, Tally::default())));
                tallies[place].1.add(call, count)
            })
        });
        let (tallies, note) = lines::without_repeats(tallies);
        let order =
            "BLAS is column-major, so a call's m and n are its row's N and M, and A and B change places".to_owned();
        let suite = read.and_then(|()| Self::from_tallies(tallies, overrides, NO_CALLS));
        suite.map(|suite| suite.noting(name, note.into_iter().chain([order]))).map_err(|error| error.about(name))
    }

    /// The matrix products and attention in a trace of PyTorch's profiler, made with `record_shapes=True`.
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
        let (mut rows, mut left_out, mut with_more) = (Vec::new(), Vec::<(String, u64)>::new(), 0u64);
        for (call, count) in tallies.into_iter().flat_map(|tally| tally.counts) {
            match call.and_then(|call| Ok((workload(call.spec(), overrides)?, call))) {
                Ok((workload, Call::Product { has_more, .. } | Call::Attention { has_more, .. })) => {
                    with_more = with_more.saturating_add(if has_more { count } else { 0 });
                    rows.push((workload, count));
                }
                Err(kind) => {
                    let is_full = left_out.len() >= MAX_KINDS;
                    match left_out.iter().position(|(known, _)| *known == kind).or(is_full.then_some(MAX_KINDS - 1)) {
                        Some(place) => left_out[place].1 = left_out[place].1.saturating_add(count),
                        None if left_out.len() == MAX_KINDS - 1 => left_out.push(("other kinds".to_owned(), count)),
                        None => left_out.push((kind, count)),
                    }
                }
            }
        }
        let kinds = left_out.iter().map(|(kind, count)| format!("{kind} ×{count}")).reduce(|a, b| format!("{a}; {b}"));
        if rows.is_empty() {
            return Err(Error::Input(
                kinds.map_or(none.to_owned(), |kinds| format!("none of its calls can be run: {kinds}")),
            ));
        }
        let more = (with_more > 0).then(|| format!("calls whose bias, activation or mask is not run: {with_more}"));
        let notes =
            kinds.map(|kinds| format!("these calls cannot be run, and are left out: {kinds}")).into_iter().chain(more);
        Ok(Self { left_out, notes: notes.collect(), ..Self::of_calls(rows) })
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

/// A progress bar ends its lines with a carriage return, and a script continues one with a backslash.
fn each_line(mut input: impl BufRead, mut each: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut line = Vec::new();
    loop {
        let buffer = match input.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            other => other.map_err(|error| Error::Input(format!("cannot be read: {error}")))?,
        };
        let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        let (part, is_over) = (&buffer[..end.unwrap_or(buffer.len())], buffer.is_empty());
        if line.len() + part.len() > MAX_LINE_BYTES {
            let limit = units::bytes(MAX_LINE_BYTES as u64);
            return Err(Error::Input(format!("a line passes the limit of {limit}; keep only the library's lines")));
        }
        line.extend_from_slice(part);
        if is_over || (end.is_some() && !line.ends_with(b"\\")) {
            each(&String::from_utf8_lossy(&line))?;
            line.clear();
        }
        if is_over {
            return Ok(());
        }
        let used = end.map_or(part.len(), |end| end + 1);
        input.consume(used);
    }
}
