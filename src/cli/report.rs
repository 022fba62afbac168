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
    /// Records, or folders of them
    #[arg(required = true, value_name = "RECORD")]
    records: Vec<PathBuf>,
    /// [default: by the extension of -o, or else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// The file to write, or the folder for per-op [default: stdout]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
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
    /// JSON and CSV for each operation and type, such as gemm_fp16.json
    PerOp,
}

const EXTENSIONS: [(&[&str], Format); 4] =
    [(&["html", "htm"], Format::Html), (&["md"], Format::Markdown), (&["csv"], Format::Csv), (&["txt"], Format::Table)];

impl ReportArgs {
    fn format(&self) -> Result<Format> {
        let (None, Some(path)) = (self.format, &self.output) else { return Ok(self.format.unwrap_or(Format::Table)) };
        let known = EXTENSIONS.iter().find(|(extensions, _)| records::has_extension(path, extensions));
        known.map(|known| known.1).ok_or_else(|| {
            Error::Input(format!("{} does not end in .html, .md, .csv or .txt; give --format", path.display()))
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
    let runs = fleet::join_torch(records::read(&inputs)?);
    let save = |path: &Path, text: &str| {
        if fs::canonicalize(path).is_ok_and(|target| inputs.iter().any(|input| real(input) == target)) {
            return Err(Error::Input(format!("{} is one of the records; write the report elsewhere", path.display())));
        }
        files::write(path, text.as_bytes()).map(|()| note(&format!("saved {}", path.display())))
    };
    let format = match format {
        Format::Table => ReportFormat::Table,
        Format::Html => ReportFormat::Html,
        Format::Markdown => ReportFormat::Markdown,
        Format::Csv => ReportFormat::Csv,
        Format::PerOp => {
            let folder = args.output.as_ref();
            let folder =
                folder.ok_or_else(|| Error::Input("per-op writes several files; name a folder with -o".to_owned()))?;
            per_op(&runs, &filter)?.iter().try_for_each(|(name, text)| save(&folder.join(name), text))?;
            return Ok(Exit::Fine);
        }
    };
    let text = output::report::render(&runs, format)?;
    args.output.as_ref().map_or_else(|| show(&text), |path| save(path, &text)).map(|()| Exit::Fine)
}

/// The layout has room for one model of card, so each of several gets a folder.
fn per_op(runs: &[Run], filter: &Filter) -> Result<Vec<(PathBuf, String)>> {
    let (groups, mut written) = (fleet::models(runs), Vec::new());
    for (index, group) in groups.iter().enumerate() {
        let (record, rows) = (&group.typical, output::per_op::rows(&group.typical, filter));
        let name = &record.device.name;
        if rows.is_empty() {
            return Err(Error::Input(format!(
                "{} has no ok gemm, attention, ffn or forward row on the chosen back end and kernel",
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
