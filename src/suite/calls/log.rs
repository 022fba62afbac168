//! A whole log: its lines, and the calls that it has more than once.

use std::{
    collections::HashMap,
    io::{self, BufRead},
};

use super::{
    Call, Tally,
    cut::{CUT_SHORT, Precedents},
    form::Form,
    lines::{self, Logged},
    product::{Product, Types},
};
use crate::{Error, Result, units};

/// The libraries' longest lines take a thousand bytes. A file with one past this is no log.
const MAX_LINE_BYTES: usize = 4 << 20;

pub(super) struct Log {
    pub tallies: Vec<Tally>,
    pub notes: Vec<String>,
    /// TunableOp lists each product once, however often it ran.
    pub has_counts: bool,
}

pub(super) fn read(input: impl BufRead) -> Result<Log> {
    let (mut tallies, mut precedents) = (Vec::<(Form, Tally)>::new(), Precedents::default());
    each_line(input, |line, is_ended| {
        for (form, text, is_last) in lines::entries(line) {
            let Some(Logged { mut call, count, flags }) = lines::read(form, text, is_ended) else { continue };
            let place = tallies.iter().position(|(known, _)| *known == form).unwrap_or(tallies.len());
            tallies.extend((place == tallies.len()).then(|| (form, Tally::default())));
            let tally = &mut tallies[place].1;
            if is_ended && is_last {
                precedents.learn(form, &flags);
            } else if call.is_ok() && precedents.may_be_cut(form, &flags, tally.places.contains_key(&call)) {
                call = Err(CUT_SHORT.to_owned());
            }
            tally.add(call, count)?;
        }
        Ok(())
    })?;
    let has = |wanted: Form| tallies.iter().any(|(form, _)| *form == wanted);
    let has_counts = !has(Form::TunableOp) || tallies.len() > 1;
    let notes = [
        drop_repeated_forms(&mut tallies),
        drop_passed_on_calls(&mut tallies),
        Some("BLAS is column-major, so a call's m and n are its row's N and M, and A and B change places"),
    ];
    let notes = notes.into_iter().flatten().map(str::to_owned).collect();
    Ok(Log { tallies: tallies.into_iter().map(|(_, tally)| tally).collect(), notes, has_counts })
}

/// Where a library logs in both of its forms, each call appears twice. The bench lines have the true α and β.
fn drop_repeated_forms(tallies: &mut Vec<(Form, Tally)>) -> Option<&'static str> {
    let forms: Vec<_> = tallies.iter().map(|(form, _)| *form).collect();
    let twins = [(Form::RocblasProfile, Form::RocblasBench), (Form::HipblasltProfile, Form::HipblasltBench)];
    tallies.retain(|(form, _)| twins.iter().all(|(profile, bench)| form != profile || !forms.contains(bench)));
    (tallies.len() < forms.len())
        .then_some("it has a library's bench lines and its profile too; only the bench lines were counted")
}

/// rocBLAS hands some products on to hipBLASLt, which logs them again. Their lines need not be neighbours, since each
/// library has a buffer of its own. So each of rocBLAS's calls cancels one equal call of hipBLASLt's.
fn drop_passed_on_calls(tallies: &mut [(Form, Tally)]) -> Option<&'static str> {
    let mut of_rocblas = HashMap::<_, u64>::new();
    for (call, count) in tallies.iter().filter(|(form, _)| form.is_rocblas()).flat_map(|(_, tally)| &tally.counts) {
        if let Some(outline) = outline(call) {
            let sum = of_rocblas.entry(outline).or_default();
            *sum = sum.saturating_add(*count);
        }
    }
    let mut has_dropped = false;
    for (_, tally) in tallies.iter_mut().filter(|(form, _)| form.is_hipblaslt()) {
        for (call, count) in std::mem::take(tally).counts {
            let left = outline(&call).and_then(|outline| of_rocblas.get_mut(&outline));
            let repeats = left.map_or(0, |left| std::mem::replace(left, left.saturating_sub(count)).min(count));
            has_dropped |= repeats > 0;
            // It has no more kinds of call than it had.
            tally.add(call, count - repeats).ok();
        }
    }
    has_dropped.then_some("rocBLAS and hipBLASLt both logged some calls; each was counted once")
}

/// What both libraries say alike of a product. A profile has no α or β, and one library may leave a default unsaid.
fn outline(call: &Result<Call, String>) -> Option<([u64; 3], u64, [bool; 2], Types)> {
    let Ok(Call::Product(Product { sizes, batch, inputs, types, epilogue, .. })) = call else { return None };
    (*epilogue == Default::default()).then(|| (*sizes, *batch, inputs.map(|it| it.transposed), types.stored()))
}

/// A progress bar ends its lines with a carriage return, and a script continues one with a backslash. `each` is told
/// whether the line was ended at all.
fn each_line(mut input: impl BufRead, mut each: impl FnMut(&str, bool) -> Result<()>) -> Result<()> {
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
            each(&String::from_utf8_lossy(&line), !is_over)?;
            line.clear();
        }
        if is_over {
            return Ok(());
        }
        let used = end.map_or(part.len(), |end| end + 1);
        input.consume(used);
    }
}
