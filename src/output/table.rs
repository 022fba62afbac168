//! The table that a run prints.

use std::collections::HashMap;

use super::{
    Notes, answers,
    grid::{self, Table},
    info::device_line,
    models, steps, summary, wrap,
};
use crate::{
    Record, Row, Status,
    compare::{peers::Peers, select},
    record::figures,
    units::{self, ratio},
};

/// The columns that a narrow table does without, in this order. The first is the interval. The record has them all.
const SPARE: [&str; 4] = ["", "vs f16", "GB/s", "of peak"];

/// Where more parameters than this set a row apart, they go into a note. Those of a sweep always stay in its row.
const MOST_PARAMS: usize = 2;

/// Below this many FLOPs a byte, every GPU is bound by its memory, and TFLOPS say little. One token's product in the
/// smallest format has 10.2.
const MEMORY_BOUND_INTENSITY: f64 = 12.0;

/// A column of figures. It is left out where no row has one.
struct Figures {
    title: &'static str,
    cell: for<'a> fn(&'a Row, &Context<'a>) -> Option<String>,
}

/// What a row's cells need to know of the rest of its record.
struct Context<'a> {
    record: &'a Record,
    peers: Peers<'a>,
    has_tokens: bool,
    /// The best time of each workload on the device, for the processor's rows.
    device_ms: HashMap<&'a str, f64>,
}

impl<'a> Context<'a> {
    fn new(record: &'a Record) -> Self {
        let (rows, mut device_ms) = (&record.results, HashMap::new());
        for (row, ms) in rows.iter().filter(|row| row.backend != "cpu").filter_map(|row| Some((row, row.median_ms?))) {
            device_ms.entry(row.id.as_str()).and_modify(|best: &mut f64| *best = best.min(ms)).or_insert(ms);
        }
        Self {
            record,
            peers: Peers::new(rows),
            has_tokens: rows.iter().any(|row| row.tokens_per_s.is_some()),
            device_ms,
        }
    }
}

const FIGURES: &[Figures] = &[
    Figures { title: "calls", cell: |row, _| row.calls.map(|calls| calls.to_string()) },
    Figures { title: "GB/s", cell: |row, _| row.gbps.filter(|_| is_memory_bound(row)).map(units::significant) },
    Figures { title: figures::LAYER_TOKENS, cell: |row, _| figures::layer_tokens_per_s(row).map(units::significant) },
    // Beside tokens there is no room for it. The record has it.
    Figures {
        title: "images/s",
        cell: |row, context| row.images_per_s.filter(|_| !context.has_tokens).map(units::significant),
    },
    Figures { title: "of peak", cell: |row, _| figures::peak_share(row).map(grid::percent) },
    Figures {
        title: "registers",
        cell: |row, _| Some(row.resources.as_ref().filter(|_| !row.sweep.is_empty())?.registers?.to_string()),
    },
    Figures { title: "vs f16", cell: |row, context| context.peers.against_f16(row).map(ratio) },
    Figures { title: "gain", cell: |row, context| gain(row, context.record).map(ratio) },
    Figures { title: "vs ours", cell: |row, context| context.peers.against_ours(row).map(ratio) },
    Figures { title: "vs vendor", cell: |row, context| context.peers.against_vendor(row).map(ratio) },
];

pub(super) fn is_memory_bound(row: &Row) -> bool {
    row.op == "peak" || row.intensity.is_some_and(|intensity| intensity < MEMORY_BOUND_INTENSITY)
}

/// The line of measured peaks, and one for each that could not be measured.
fn peaks(record: &Record) -> String {
    let rates = summary::compute_peaks(record).into_iter();
    let rates =
        rates.map(|(name, tflops)| format!("{} {} TFLOPS", name.replace(" fma", ""), units::significant(tflops)));
    let memory = summary::memory_peak_gbps(record).map(|gbps| match gbps {
        999.5.. => format!("memory {} TB/s", units::significant(gbps / 1e3)),
        _ => format!("memory {} GB/s", units::significant(gbps)),
    });
    let measured = rates.chain(memory).reduce(|all, next| format!("{all} · {next}"));
    let doubts = record.peaks.iter().filter_map(|row| {
        let slow = row.warnings.iter().find(|warning| warning.code == "slow_clock").map(|warning| &warning.message);
        Some(format!("{} ({}): {}", row.label(), row.status, row.reason.as_ref().or(slow)?))
    });
    let lines = measured.map(|all| format!("measured peaks   {all}")).into_iter().chain(doubts);
    lines.map(|line| format!("\n{}", wrap(&line, &" ".repeat(17)))).collect()
}

/// For a rung of a ladder, its speed over that of its base, or of the last rung before it that ran.
fn gain(row: &Row, record: &Record) -> Option<f64> {
    let earlier = record.results.iter().take_while(|other| !std::ptr::eq(*other, row));
    let is_base = |other: &&Row| {
        other.rung.is_some() && other.tflops.is_some() && (row.rung_base.is_none() || other.rung == row.rung_base)
    };
    Some(row.tflops.filter(|_| row.rung.is_some())? / earlier.filter(is_base).last()?.tflops?)
}

pub fn render(record: &Record, width: usize) -> String {
    let context = Context::new(record);
    let mut notes = Notes::default();
    let ladder =
        record.results.iter().find(|row| row.rung.is_some()).map(|row| format!("\na ladder from {}", row.label()));
    let mut text = format!("{}{}{}\n", device_line(&record.device), peaks(record), ladder.unwrap_or_default());
    let others: Vec<_> = record.results.iter().filter(|row| row.as_model().is_none()).collect();
    if models::has_other_rows(record) {
        text += &format!("\n{}\n", workloads(&others, &context, &mut notes, width));
    }
    // A suite's would not fit a screen; they are in its record and its report.
    if record.results.len() <= 2 {
        let shown = others.iter().filter(|row| record.results.len() == 1 || row.shape.contains_key("weights"));
        shown.for_each(|row| text += &steps::render(row, record.results.len() > 1));
    }
    let whole = models::rows(&record.results);
    if !whole.is_empty() {
        let table = models::table(&whole, |row| {
            format!("{}{}{}", row.status, remarks(row, &mut notes), doubts(row, &mut notes))
        });
        text += &format!("\n{}", table.with_bars_within(width));
    }
    for (index, note) in notes.texts.iter().enumerate() {
        text +=
            &format!("{}{}\n", if index == 0 { "\n" } else { "" }, wrap(&format!("[{}] {note}", index + 1), "    "));
    }
    for (row, model) in &whole {
        let tokens = row.generated_tokens.as_ref().map(|tokens| format!("{tokens:?}"));
        let written = row.generated_text.clone().or(tokens);
        text.extend(written.map(|it| format!("\n{}, {}, wrote:\n{it}\n", model.name, model.format)));
    }
    // These come last, since they answer what the run was for.
    let mut previous = "";
    for (topic, line) in answers::lines(record) {
        let (gap, title) = (if previous.is_empty() { "\n" } else { "" }, if topic == previous { "" } else { topic });
        text += &format!("{gap}{}\n", wrap(&format!("{title:12}{line}"), &" ".repeat(14)));
        previous = topic;
    }
    text
}

/// The table of all `rows` but those of whole models.
fn workloads<'a>(rows: &[&'a Row], context: &Context<'a>, notes: &mut Notes, width: usize) -> String {
    let has_any = |figures: &&Figures| rows.iter().any(|row| (figures.cell)(row, context).is_some());
    let figures: Vec<_> = FIGURES.iter().filter(has_any).collect();
    let titles = ["workload", "kernel", "time", "TFLOPS", ""].into_iter().chain(figures.iter().map(|it| it.title));
    let header: Vec<_> = titles.chain(["check"]).map(str::to_owned).collect();
    let is_figure = |&at: &usize| !["", "check"].contains(&header[at].as_str());
    let rows = rows.iter().map(|row| cells(row, context, &figures, notes)).collect();
    Table { figures: (2..header.len()).filter(is_figure).collect(), header, rows }.in_lines(&SPARE, width)
}

pub(super) fn packing_note(row: &Row) -> Option<String> {
    (row.storage.is_some() && row.status != Status::Skipped).then(|| {
        if row.arithmetic.as_deref() == Some("scaled-f16-matrix") {
            let how = "bf16 is scaled by powers of two into f16 for the matrix units, within the row's time";
            return format!("{how}; what does not fit is computed in f32");
        }
        format!("{} is stored two to a word and computed in f32: this adapter's WGSL has no such type", row.dtype)
    })
}

/// The marks of the notes on how `row` ran.
fn remarks(row: &Row, notes: &mut Notes) -> String {
    let mut marks = String::new();
    marks.extend(packing_note(row).map(|note| notes.mark(&note)));
    if row.runtime_checks == Some(true) && row.status == Status::Ok && !row.portable {
        marks += &notes.mark("with run-time checks on, which built-in kernels run without; see --no-runtime-checks");
    }
    if figures::layer_tokens_per_s(row).is_some() {
        marks += &notes
            .mark("its tokens pass through only the layers that ran; `wgbench model` gives a whole model's tokens/s");
    }
    if row.tuned == Some(true) {
        marks += &notes.mark("with parameters that `wgbench tune` found; --no-tuned uses the built-in ones");
    }
    marks
}

/// The marks of its reason and its warnings.
fn doubts(row: &Row, notes: &mut Notes) -> String {
    row.reason.iter().chain(row.warnings.iter().map(|warning| &warning.message)).map(|text| notes.mark(text)).collect()
}

fn cells<'a>(row: &'a Row, context: &Context<'a>, figures: &[&Figures], notes: &mut Notes) -> Vec<String> {
    let mut kernel = kernel_name(row, &context.peers, notes) + &remarks(row, notes);
    if lacks_vendor_attention(row, context) {
        kernel += &notes.mark("for the vendor's attention, run torch_baseline.py on this record");
    }
    if let Some(speed_up) = speed_up(row, context) {
        kernel += &notes.mark(&format!("the device's best row is {} as fast as the processor", ratio(speed_up)));
    }
    let mut check = match (row.status, row.error.as_ref().and_then(|error| error.value)) {
        (Status::Ok, Some(0.0)) => "ok exact".to_owned(),
        (Status::Ok, Some(error)) => format!("ok {error:.0e}"),
        (status, _) => status.to_string(),
    };
    check += &doubts(row, notes);
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    let (time, rate) = (row.median_ms.map(units::duration), row.tflops.map(units::significant));
    let always = [
        row.rung.clone().unwrap_or_else(|| row.label()),
        kernel,
        or_dash(time),
        or_dash(rate),
        interval(row).unwrap_or_default(),
    ];
    let figures = figures.iter().map(|figures| (figures.cell)(row, context).unwrap_or_default());
    always.into_iter().chain(figures).chain([check]).collect()
}

/// Whether `row` is attention on an AMD card, whose libraries have none that wgbench can call.
fn lacks_vendor_attention<'a>(row: &'a Row, context: &Context<'a>) -> bool {
    let is_timed_on_amd = row.median_ms.is_some() && context.record.device.vendor.as_deref() == Some("AMD");
    row.op == "attention" && is_timed_on_amd && context.peers.vendor(row).is_none()
}

/// For a row of the processor, how many times faster the device ran the same workload.
fn speed_up(row: &Row, context: &Context) -> Option<f64> {
    Some(row.median_ms.filter(|_| row.backend == "cpu")? / context.device_ms.get(row.id.as_str())?)
}

/// The kernel, with each parameter that sets this row apart from others of the same kernel and workload.
fn kernel_name<'a>(row: &'a Row, peers: &Peers<'a>, notes: &mut Notes) -> String {
    let name = if row.steps.is_empty() { row.kernel.clone() } else { Some(format!("{} steps", row.steps.len())) };
    let params = peers.telling_params(row);
    let (params, mark) = match params.len() > MOST_PARAMS && row.sweep.is_empty() {
        true => (Vec::new(), notes.mark(&format!("with {}", params.join(" ")))),
        false => (params, String::new()),
    };
    let words = name.into_iter().chain(params);
    // A library's name already says where it ran.
    let unsaid = row.backend != "wgpu" && (row.backend == "torch" || !row.is_vendor());
    let words = words.chain(unsaid.then(|| format!("({})", row.backend)));
    let is_mixed = !row.steps.is_empty() && (row.is_emulated() || row.is_users());
    let words = words.chain(is_mixed.then(|| format!("({})", select::stack_name(row))));
    let modes = select::mode(row);
    let modes = modes.split(", ").skip(1).map(|mode| match mode {
        // Only a browser could tell that a user's shader is portable.
        "portable" if row.is_users() => "(--portable)".to_owned(),
        _ => format!("({mode})"),
    });
    words.chain(modes).collect::<Vec<_>>().join(" ") + &mark
}

/// Half the 95% interval, rounded up so that it never reads as none.
fn interval(row: &Row) -> Option<String> {
    let percent = 100.0 * (row.ci95_ms?[1] / row.median_ms? - 1.0);
    Some(if percent < 9.9 {
        format!("±{:.1}%", (percent * 10.0).ceil().max(1.0) / 10.0)
    } else {
        format!("±{percent:.0}%")
    })
}
