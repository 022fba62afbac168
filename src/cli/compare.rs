//! `wgbench compare`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::{Exit, note, records, show};
use crate::{
    Error, Result, Spec,
    compare::{
        Comparison,
        fleet::{self, Run},
        llama_bench::{LlamaBench, Pair},
        ratio::Verdict,
        select::{self, Filter},
    },
    output::{comparison, peer, terminal::printable},
};

#[derive(Args)]
pub struct CompareArgs {
    /// The record to compare with
    base: PathBuf,
    /// Records, folders of them, one CSV of predictions, or the output of `llama-bench -o json`
    #[arg(required = true)]
    new: Vec<PathBuf>,
    /// Only rows of wgpu, cuda, hip, cpu, torch or vendor; A:B sets the base's A against the new B
    #[arg(long, value_name = "NAME|A:B")]
    backend: Option<String>,
    /// Rows of this kernel, or of each; A:B as for --backend [default: each record's default kernel]
    #[arg(long, value_name = "NAME|all|A:B")]
    kernel: Option<String>,
    /// Exit 1 if a row is slower by more than this, such as 5%, or was ok and is now skipped
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_if_slower: Option<f64>,
    /// Also exit 1 if a row that was ok is now absent or skipped
    #[arg(long)]
    strict: bool,
    /// Compare how long the shaders took to compile, and apply --fail-if-slower to the mean of that
    #[arg(long)]
    compile_times: bool,
    /// The type of every row of the CSV
    #[arg(long, value_name = "TYPE")]
    dtype: Option<String>,
    /// Print a line of JSON for each comparison
    #[arg(long)]
    json: bool,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    match text.trim().trim_end_matches('%').trim().parse::<f64>() {
        Ok(bare) if bare > 0.0 && bare < 1.0 && !text.contains('%') => Err("add a % sign: 5%, or 0.5%"),
        Ok(percent) if percent >= 0.0 && percent.is_finite() => Ok(percent / 100.0),
        _ => Err("give a percentage, such as 5%"),
    }
}

/// One line of `--json`.
#[derive(Serialize)]
struct Line<'a, T> {
    base: &'a str,
    new: &'a str,
    #[serde(flatten)]
    result: &'a T,
}

impl CompareArgs {
    /// For the base, and for the new records.
    fn filters(&self) -> [Filter; 2] {
        [0, 1].map(|side| {
            let pick = |given: &Option<String>| {
                given.as_deref().map(|text| text.split_once(':').map_or(text, |(a, b)| [a, b][side]).to_owned())
            };
            Filter { backend: pick(&self.backend), kernel: pick(&self.kernel) }
        })
    }

    fn print(&self, blocks: Vec<String>) -> Result<()> {
        show(&if self.json { blocks.join("\n") + "\n" } else { printable(&blocks.join("\n")) })
    }

    fn block<T: Serialize>(&self, line: &Line<T>, heading: &str, text: fn(&T) -> String) -> String {
        if self.json {
            serde_json::to_string(line).unwrap_or_default()
        } else {
            heading.to_owned() + &text(line.result)
        }
    }
}

pub fn main(args: &CompareArgs) -> Result<Exit> {
    let paths = [&args.base].into_iter().chain(&args.new).cloned();
    let (sheets, others): (Vec<_>, Vec<_>) = paths.partition(|path| records::is_csv(path));
    let refuse = |why: &str| Err(Error::Input(why.to_owned()));
    match &sheets[..] {
        [] if args.dtype.is_some() => refuse("--dtype is for a CSV of predictions; records name their own types"),
        [] => match [std::slice::from_ref(&args.base), &args.new]
            .map(|paths| records::read_with_peers(&records::find(paths)?))
        {
            [Err(error), _] | [_, Err(error)] => Err(error),
            [Ok(base), Ok(new)] if base.1.is_empty() && new.1.is_empty() => with_records(args, base.0, new.0),
            _ if args.fail_if_slower.is_some() || args.strict || args.compile_times => {
                refuse("--fail-if-slower, --strict and --compile-times are for two records")
            }
            [Ok(base), Ok(new)] => with_peers(args, &[base.0, new.0].concat(), &[base.1, new.1].concat()),
        },
        [_] if args.fail_if_slower.is_some() => refuse("--fail-if-slower is for two records, not for predictions"),
        [_] if args.strict || args.compile_times => refuse("--strict and --compile-times are for two records"),
        [sheet] => with_predictions(args, sheet, &others),
        _ => refuse("give one CSV of predictions, and a record to compare it with"),
    }
}

fn describe(run: &Run) -> String {
    format!("{} · {}", run.title(), run.record.device.name)
}

/// What a record has, for a message that nothing matched.
fn contents(run: &Run) -> String {
    let sources = select::grouped(run.record.results.iter().map(select::source), String::clone);
    let sources = sources.iter().map(|same| same[0].as_str()).collect::<Vec<_>>().join(", ");
    let first = run.record.results.first();
    first.map_or(format!("{} has no rows", run.name), |row| {
        format!("{} has rows such as {}, by {sources}", run.name, row.id)
    })
}

fn with_records(args: &CompareArgs, bases: Vec<Run>, news: Vec<Run>) -> Result<Exit> {
    let bases = fleet::join_torch(bases);
    let [base] = &bases[..] else {
        return Err(Error::Input(format!(
            "{} holds {} records; name one as the base",
            args.base.display(),
            bases.len()
        )));
    };
    let (mut blocks, mut failures) = (Vec::new(), Vec::new());
    for new in &fleet::join_torch(news) {
        let result = Comparison::new(&base.record, &new.record, &args.filters());
        let skips_fail = (args.strict || args.fail_if_slower.is_some()) && !result.skipped.is_empty();
        if result.rows.is_empty() && result.broken.is_empty() && !skips_fail {
            return Err(Error::Input(format!(
                "nothing in common: no workload is ok in both records, on the chosen back end and kernel\n  {}\n  {}\n\
                 run the same suite on both, or choose other rows with --backend and --kernel",
                contents(base),
                contents(new)
            )));
        }
        if !result.broken.is_empty() {
            failures.push(format!(
                "{}: rows that were ok and are now wrong or failed: {}",
                new.name,
                result.broken.len()
            ));
        }
        for (lost, how, fails) in [(&result.skipped, "skipped", skips_fail), (&result.absent, "absent", args.strict)] {
            let message = format!("{}: rows that were ok and are now {how}: {}", new.name, lost.len());
            match lost.first() {
                Some(first) if fails => failures.push(format!("{message}, such as {}", first.id)),
                Some(_) => note(&format!("warning: {message}; --strict makes that a failure")),
                None => {}
            }
        }
        if args.compile_times {
            let none = || Error::Input(format!("no row has a compile time in both {} and {}", base.name, new.name));
            let mean = result.compile.ok_or_else(none)?;
            match (args.fail_if_slower.is_some_and(|share| mean.ratio > 1.0 + share), mean.verdict) {
                (true, Verdict::Slower) => {
                    failures.push(format!("{}: compiling is slower than --fail-if-slower allows", new.name))
                }
                (true, _) => {
                    note(&format!("warning: {}: compiling is past the limit, but noise could explain it", new.name))
                }
                (false, _) => {}
            }
        } else if let Some(share) = args.fail_if_slower {
            if let slower @ 1.. = result.past(share, Verdict::Slower) {
                failures.push(format!("{}: rows slower than --fail-if-slower allows: {slower}", new.name));
            }
            if let unsure @ 1.. = result.past(share, Verdict::Inconclusive) + result.past(share, Verdict::Same) {
                note(&format!(
                    "warning: {}: rows past the limit that noise could explain: {unsure}; measure again",
                    new.name
                ));
            }
        }
        let heading = format!("base  {}\nnew   {}\n", describe(base), describe(new));
        blocks.push(args.block(
            &Line { base: &base.name, new: &new.name, result: &result },
            &heading,
            if args.compile_times { comparison::compile_times } else { comparison::records },
        ));
    }
    args.print(blocks)?;
    failures.iter().for_each(|failure| note(&format!("regression: {failure}")));
    Ok(if failures.is_empty() { Exit::Fine } else { Exit::Failed })
}

fn with_predictions(args: &CompareArgs, sheet: &Path, paths: &[PathBuf]) -> Result<Exit> {
    let runs = fleet::join_torch(records::read(&records::find(paths)?)?);
    let predictions = records::predictions(sheet, &Spec::default().with("dtype", args.dtype.clone()))?;
    let (name, [filter, _], mut blocks) = (sheet.display().to_string(), args.filters(), Vec::new());
    let results = runs.iter().map(|run| Ok((run, predictions.validate(&run.record, &filter)?)));
    // Of a folder, only some records may have the predicted shapes.
    let (matched, others): (Vec<_>, Vec<_>) =
        results.collect::<Result<Vec<_>>>()?.into_iter().partition(|(_, result)| !result.rows.is_empty());
    if let ([], [(run, result), ..]) = (&matched[..], &others[..]) {
        result.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
        return Err(Error::Input(format!(
            "nothing in common: {name} predicts rows such as {}, and {}; `wgbench run {name}` measures its shapes",
            result.unmatched.first().map_or("", String::as_str),
            contents(run)
        )));
    }
    others.iter().for_each(|(run, _)| note(&format!("note: {} has no measurement of a predicted row", run.name)));
    for (run, result) in matched {
        result.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
        let heading = format!("measured   {}\npredicted  {name}\n", describe(run));
        blocks.push(args.block(
            &Line { base: &run.name, new: &name, result: &result },
            &heading,
            comparison::predictions,
        ));
    }
    args.print(blocks).map(|()| Exit::Fine)
}

#[derive(Serialize)]
struct Tests<'a> {
    rows: Vec<Pair<'a>>,
}

fn with_peers(args: &CompareArgs, runs: &[Run], peers: &[LlamaBench]) -> Result<Exit> {
    let mut blocks = Vec::new();
    for (run, peer) in runs.iter().flat_map(|run| peers.iter().map(move |peer| (run, peer))) {
        let tests = Tests { rows: peer.beside(&run.record, &run.record.device.name) };
        if tests.rows.iter().any(|pair| pair.row.is_some()) {
            let heading = format!("wgbench      {}\nllama-bench  {}\n", describe(run), peer.name);
            let line = Line { base: &run.name, new: &peer.name, result: &tests };
            blocks.push(args.block(&line, &heading, |tests| peer::render(&tests.rows)));
        }
    }
    if blocks.is_empty() {
        return Err(Error::Input(format!(
            "nothing in common: no record has a row of the models and tests of {}; run `wgbench model FILE.gguf` on the same \
             file, with the same --prompt, --generate, --context and --kv-type",
            peers[0].name
        )));
    }
    args.print(blocks).map(|()| Exit::Fine)
}
