//! A trace from PyTorch's profiler, as `export_chrome_trace` writes it. It is read as a stream, an event at a time.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    io::Read,
};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use super::{
    Call, Tally, harmless,
    nesting::{self, Knowledge, Span},
    operators::{Arguments, Operator},
};
use crate::{Error, Result, workload::MAX_ROWS};

/// Each call takes 40 bytes until all have been read.
const MAX_CALLS: usize = 10_000_000;

/// A kernel's name goes on with its template's arguments, which can fill a screen.
const MAX_NAME_CHARS: usize = 80;

#[derive(Deserialize)]
struct Event {
    #[serde(default)]
    name: Value,
    #[serde(default)]
    cat: String,
    /// `X` for an event that has a duration.
    ph: Option<String>,
    #[serde(default)]
    pid: Value,
    #[serde(default)]
    tid: Value,
    ts: Option<f64>,
    dur: Option<f64>,
    args: Option<Arguments>,
}

#[derive(Default)]
struct Reader {
    spans: Vec<Span>,
    threads: HashMap<String, usize>,
    /// The number of each distinct call.
    calls: HashMap<Result<Call, String>, usize>,
    /// The ids by which the GPU's kernels name the operators that launched them.
    operators: HashSet<u64>,
    /// Each kernel that might multiply matrices, with its operator's id and its number among the calls.
    kernels: Vec<(Option<u64>, usize)>,
    lacks_strides: bool,
}

pub(super) fn read(input: impl Read) -> Result<(Tally, Option<String>)> {
    let (mut reader, mut json) = (Reader::default(), serde_json::Deserializer::from_reader(input));
    (&mut reader).deserialize(&mut json).and_then(|()| json.end()).map_err(|error| {
        Error::Input(if error.is_data() { error.to_string() } else { format!("not a whole trace: {error}") })
    })?;
    // A kernel that no operator launched came from a graph, or straight from Triton.
    let can_tell = !reader.spans.is_empty() && !reader.operators.is_empty();
    let is_stray = |id: Option<u64>| can_tell && id.is_none_or(|id| !reader.operators.contains(&id));
    let strays = reader.kernels.iter().filter(|(id, _)| is_stray(*id)).map(|(_, call)| *call);
    let mut counts = vec![0; reader.calls.len()];
    nesting::counted(reader.spans).into_iter().chain(strays).for_each(|call| counts[call] += 1);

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
        let name = event.name.as_str().filter(|_| event.ph.as_deref().is_none_or(|phase| phase == "X"));
        let Some(name) = name else { return Ok(()) };
        let arguments = event.args.unwrap_or_default();
        if event.cat.eq_ignore_ascii_case("kernel") && !harmless::is_kernel(name) {
            let call = self.number(Err(format!("the GPU kernel {}", shortened(name))))?;
            self.kernels.push((arguments.id.as_u64(), call));
        }
        if !["cpu_op", "Operator", ""].contains(&event.cat.as_str()) || harmless::is_scope(name) {
            return Ok(());
        }
        self.operators.extend(arguments.id.as_u64());
        let (call, knowledge) = match Operator::called(name) {
            Some(_) if arguments.dims.is_null() => {
                return Err(
                    "the trace has no shapes; profile again with record_shapes=True. The first call is".to_owned()
                );
            }
            Some(operator) => {
                self.lacks_strides |= operator.is_product() && arguments.strides.is_null();
                let call = operator.read(name, &arguments);
                let knowledge = if call.is_ok() { Knowledge::Row } else { Knowledge::Kind };
                (call, knowledge)
            }
            None if harmless::is_operator(name) => return Ok(()),
            None => (Err(shortened(name)), if name.contains("::") { Knowledge::Operator } else { Knowledge::Scope }),
        };
        let (start, threads, call) = (event.ts.unwrap_or_default(), self.threads.len(), self.number(call)?);
        let thread = *self.threads.entry(format!("{} {}", event.pid, event.tid)).or_insert(threads);
        self.spans.push(Span { thread, start, end: start + event.dur.unwrap_or_default(), call, knowledge });
        Ok(())
    }

    fn number(&mut self, call: Result<Call, String>) -> Result<usize, String> {
        let calls = self.calls.len();
        if self.spans.len() + self.kernels.len() == MAX_CALLS || calls > 2 * MAX_ROWS {
            return Err(format!(
                "the trace passes the limit of {MAX_CALLS} calls or {MAX_ROWS} shapes; profile fewer steps. It does so"
            ));
        }
        Ok(*self.calls.entry(call).or_insert(calls))
    }
}

fn shortened(name: &str) -> String {
    name.trim_start_matches("void ").chars().take(MAX_NAME_CHARS).collect()
}
