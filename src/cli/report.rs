//! `wgbench report`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::{Args, ValueEnum};

use super::{Exit, files, note, records, show};
use crate::{
    DeviceKind, Error, ReportFormat, Result,
    compare::{
        fleet::{self, Run},
        select::{self, Filter},
    },
    output,
};

#[derive(Args)]
pub struct ReportArgs {
    /// Records, or folders of them; `reference` is wgbench's own, and `reference:NAME` one of those
    #[arg(value_name = "RECORD", default_value = records::REFERENCE)]
    records: Vec<PathBuf>,
    /// [default: by the extension of -o, or else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// The file to write, or the folder for svg or per-op [default: stdout]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The card that the others are compared with: part of its name, its label or its file's name [default: the first]
    #[arg(long, value_name = "TEXT")]
    baseline: Option<String>,
    /// Exit 1 if a card is slower than its like, or has a wrong or failed row
    #[arg(long)]
    fail_on_outlier: bool,
    /// For per-op, only rows of this back end [default: the vendor's, where there is one]
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
    /// For per-op, only rows of this kernel
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// What a run prints
    Table,
    /// One self-contained page, with charts
    Html,
    /// For pasting into a bug report
    #[value(alias = "md")]
    Markdown,
    /// A row for each result
    Csv,
    /// Each chart as a file in a folder, or the first as one .svg file
    Svg,
    /// The scores of each card, as a Markdown table
    Scores,
    /// JSON and CSV for each operation and type, such as gemm_fp16.json
    PerOp,
}

const EXTENSIONS: [(&[&str], Format); 5] = [
    (&["html", "htm"], Format::Html),
    (&["md"], Format::Markdown),
    (&["csv"], Format::Csv),
    (&["svg"], Format::Svg),
    (&["txt"], Format::Table),
];

impl ReportArgs {
    fn format(&self) -> Result<Format> {
        let (None, Some(path)) = (self.format, &self.output) else { return Ok(self.format.unwrap_or(Format::Table)) };
        let known = EXTENSIONS.iter().find(|(extensions, _)| records::has_extension(path, extensions));
        known.map(|known| known.1).ok_or_else(|| {
            Error::Input(format!("{} does not end in .html, .md, .csv, .svg or .txt; give --format", path.display()))
        })
    }
}

pub fn main(args: &ReportArgs) -> Result<Exit> {
    let (format, filter) = (args.format()?, Filter { backend: args.backend.clone(), kernel: args.kernel.clone() });
    if format != Format::PerOp && filter != Filter::default() {
        return Err(Error::Input(
            "--backend and --kernel are for --format per-op; the others show every row".to_owned(),
        ));
    }
    let real = |path: &PathBuf| files::real(path);
    // A file named twice is still one card.
    let inputs: Vec<_> =
        select::grouped(records::find(&args.records)?, real).iter().map(|same| same[0].clone()).collect();
    let (runs, peers) = records::read_with_peers(&inputs)?;
    let mut runs = fleet::join_torch(runs);
    if runs.is_empty() {
        return Err(Error::Input("llama-bench's figures are shown beside ours; name a wgbench record too".to_owned()));
    }
    let exit = if args.fail_on_outlier { name_outliers(&runs) } else { Exit::Fine };
    args.baseline.iter().try_for_each(|wanted| put_first(&mut runs, wanted))?;
    let save = |path: &Path, text: &str| {
        if fs::canonicalize(path).is_ok_and(|target| inputs.iter().any(|input| real(input) == target)) {
            return Err(Error::Input(format!("{} is one of the records; write the report elsewhere", path.display())));
        }
        files::write(path, text.as_bytes()).map(|()| note(&format!("saved {}", path.display())))
    };
    let render = |format| {
        output::report::render(
            &runs,
            &peers,
            format,
            if args.output.is_none() { super::width() } else { output::WIDTH },
        )
    };
    let text = match format {
        Format::Table => render(ReportFormat::Table)?,
        Format::Html => render(ReportFormat::Html)?,
        Format::Markdown => render(ReportFormat::Markdown)?,
        Format::Csv => render(ReportFormat::Csv)?,
        Format::Scores => output::markdown::scores(&runs),
        Format::Svg => {
            let charts = output::html::svg(&runs)?;
            let none = || Error::Input("these records have no checked rate, and so no chart".to_owned());
            let (_, first) = charts.first().ok_or_else(none)?;
            let Some(folder) = args.output.as_ref().filter(|path| !records::has_extension(path, &["svg"])) else {
                return args.output.as_ref().map_or_else(|| show(first), |path| save(path, first)).map(|()| exit);
            };
            for (number, (title, text)) in (1..).zip(&charts) {
                save(&folder.join(format!("{number:02}-{}.svg", files::slug(title))), text)?;
            }
            return Ok(exit);
        }
        Format::PerOp => {
            let folder = args.output.as_ref();
            let folder =
                folder.ok_or_else(|| Error::Input("per-op writes several files; name a folder with -o".to_owned()))?;
            per_op(&runs, &filter)?.iter().try_for_each(|(name, text)| save(&folder.join(name), text))?;
            return Ok(exit);
        }
    };
    args.output.as_ref().map_or_else(|| show(&text), |path| save(path, &text)).map(|()| exit)
}

/// Says which cards are slow or broken beside their like.
fn name_outliers(runs: &[Run]) -> Exit {
    let groups = fleet::models(runs);
    let bad: Vec<_> = groups.iter().flat_map(fleet::Group::bad_cards).collect();
    bad.iter().for_each(|run| note(&format!("outlier: {}", run.title())));
    if bad.is_empty() { Exit::Fine } else { Exit::Failed }
}

/// Moves the run that `wanted` names to the front, which makes its card the baseline.
fn put_first(runs: &mut [Run], wanted: &str) -> Result<()> {
    let names =
        |run: &Run| [&run.name, &run.record.device.name, run.record.label().unwrap_or_default()].map(str::to_lowercase);
    let matching = |is_it: &dyn Fn(&String) -> bool| -> Vec<usize> {
        (0..runs.len()).filter(|&at| names(&runs[at]).iter().any(is_it)).collect()
    };
    let text = wanted.to_lowercase();
    let found = Some(matching(&|name| *name == text)).filter(|exact| !exact.is_empty());
    let found = found.unwrap_or_else(|| matching(&|name| name.contains(&text)));
    match found[..] {
        [first, ..] if found.iter().all(|&at| runs[at].record.device.name == runs[first].record.device.name) => {
            runs[..=first].rotate_right(1);
            Ok(())
        }
        _ => {
            let cards = select::grouped(runs.iter().map(|run| run.record.device.name.as_str()), |&name| name);
            let cards = cards.iter().map(|same| same[0]).collect::<Vec<_>>().join(", ");
            let how_many = if found.is_empty() { "no card" } else { "several cards" };
            Err(Error::Input(format!("--baseline `{wanted}` names {how_many}; the records are of: {cards}")))
        }
    }
}

/// The layout has room for one model of card, so each of several gets a folder.
fn per_op(runs: &[Run], filter: &Filter) -> Result<Vec<(PathBuf, String)>> {
    let (groups, mut written) = (fleet::models(runs), Vec::new());
    for (index, group) in groups.iter().enumerate() {
        let (record, (rows, left_out)) = (&group.typical, output::per_op::rows(&group.typical, filter));
        let name = &record.device.name;
        left_out.iter().for_each(|warning| note(&format!("warning: {name}: {warning}")));
        if rows.is_empty() {
            return Err(Error::Input(format!(
                "{} has no ok row with default settings on the chosen back end and kernel",
                group.runs[0].name
            )));
        }
        let software =
            (record.device.kind == DeviceKind::Software).then(|| "it is a software adapter, not a GPU".to_owned());
        for warning in select::not_vendor_warning(rows.iter().copied()).into_iter().chain(software) {
            note(&format!("warning: {name}: {warning}"));
        }
        let folder = PathBuf::from(if groups.len() > 1 {
            format!("{}-{}", index + 1, files::slug(name))
        } else {
            String::new()
        });
        written.extend(output::per_op::render(record, &rows).into_iter().map(|(file, text)| (folder.join(file), text)));
    }
    Ok(written)
}
