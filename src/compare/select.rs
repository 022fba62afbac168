//! Which of a record's rows stands for a workload. Every table, chart, score and comparison asks here.
//!
//! Rows of different kinds never stand for each other. A row's kind is its [`Stack`] and its [`mode`]. Within a stack
//! [`first`] chooses, and where one figure must stand for the card, [`measurement`] does.

use crate::{Cache, Record, Row, Status, Workload, kernel, record::figures};

/// The kinds of code that are compared with their like, whoever made the card.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stack {
    Library,
    Torch,
    Wgpu,
    /// Our own kernels, through CUDA or HIP.
    Native,
    /// Kernels that emulate their type, and so never stand for it.
    Emulated,
    /// A user's own file, on any back end.
    Users,
    Other,
}

impl Stack {
    pub fn of(row: &Row) -> Self {
        match row.backend.as_str() {
            "torch" => Self::Torch,
            _ if row.is_vendor() => Self::Library,
            _ if row.is_users() => Self::Users,
            _ if row.is_emulated() => Self::Emulated,
            "wgpu" => Self::Wgpu,
            "cuda" | "hip" => Self::Native,
            _ => Self::Other,
        }
    }
}

pub fn stack_name(row: &Row) -> &str {
    match Stack::of(row) {
        Stack::Library => "vendor library",
        Stack::Torch => "PyTorch",
        Stack::Wgpu => "WGSL",
        Stack::Native => "native",
        Stack::Users => "own kernel",
        Stack::Emulated if row.backend != "wgpu" => "native, emulated",
        Stack::Emulated => "WGSL, emulated",
        Stack::Other => &row.backend,
    }
}

/// The settings that keep a row from standing beside a default one, each after a comma.
pub fn mode(row: &Row) -> String {
    let modes = [
        row.portable.then(|| ", portable".to_owned()),
        (row.no_matrix == Some(true)).then(|| format!(", {NO_MATRIX}")),
        (row.unfused == Some(true)).then(|| ", unfused".to_owned()),
        row.tokens_in_flight.filter(|_| !row.has_usual_flight()).map(|count| format!(", {count} in flight")),
        (row.runtime_checks == Some(false)).then(|| ", no run-time checks".to_owned()),
        (row.cache != Cache::Cold).then(|| ", hot cache".to_owned()),
        (row.input_range != 1.0).then(|| format!(", inputs ±{}", row.input_range)),
    ];
    modes.into_iter().flatten().collect()
}

pub const NO_MATRIX: &str = "--no-matrix";
pub const EXPERIMENTAL: &str = "experimental";

/// Why a figure may differ from what anyone else gets on this card. A marked row is still of its [`kind`], so it is
/// set against the others, with its marks beside it.
pub fn marks(row: &Row) -> Vec<&'static str> {
    let all =
        [(row.is_experimental(), EXPERIMENTAL), (row.tuned == Some(true), "tuned"), (row.is_named(), "named kernel")];
    all.into_iter().filter(|mark| mark.0).map(|mark| mark.1).collect()
}

/// `figure` with its `marks` in brackets.
pub fn marked(figure: String, marks: &[&str]) -> String {
    if marks.is_empty() { figure } else { format!("{figure} ({})", marks.join(", ")) }
}

/// Such as `WGSL, hot cache`.
pub fn kind(row: &Row) -> String {
    format!("{}{}", stack_name(row), mode(row))
}

/// What ran a row, such as `cuda/cublas`.
pub fn source(row: &Row) -> String {
    let kernel = row.kernel.as_ref().map(|kernel| format!("/{kernel}"));
    format!("{}{}", row.backend, kernel.unwrap_or_default())
}

/// The first of a row's `kernels` that is a user's file. No name of ours has a dot.
pub fn users_file(kernels: &str) -> Option<&str> {
    kernels.split('+').find(|kernel| kernel.contains('.'))
}

/// What `--backend` and `--kernel` let through.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    pub backend: Option<String>,
    pub kernel: Option<String>,
}

impl Filter {
    pub fn every_kernel(&self) -> bool {
        self.kernel.as_deref() == Some("all")
    }

    pub fn admits(&self, row: &Row) -> bool {
        let backend =
            self.backend.as_ref().is_none_or(|name| *name == row.backend || name == "vendor" && row.is_vendor());
        backend && (self.kernel.is_none() || self.every_kernel() || self.kernel == row.kernel)
    }
}

/// Of the rows of one workload and one stack, the one that a run with no flags would have made. Our own times play
/// no part: taking the fastest would favour the record with more rows. The vendor is represented by its fastest.
pub fn first<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Option<&'a Row> {
    let rows: Vec<_> = rows.into_iter().collect();
    let ranked = |row: &Row| Some(kernel::default_names(&row.id.parse::<Workload>().ok()?.graph(1.0).ok()?));
    let ranked = rows.get(1).and_then(|row| ranked(row)).unwrap_or_default();
    let rank = |name: &str| ranked.iter().position(|&known| known == name).unwrap_or(ranked.len()) as u64;
    let standing = rows.into_iter().enumerate().min_by_key(|&(index, row)| {
        let order = match row.is_vendor() {
            true => time_order(row),
            false => row.kernel.as_deref().unwrap_or_default().split('+').map(rank).sum(),
        };
        (
            row.status == Status::Skipped,
            row.portable,
            row.cache != Cache::Cold,
            row.input_range != 1.0,
            row.no_matrix == Some(true),
            (row.unfused == Some(true), !row.has_usual_flight()),
            row.is_named(),
            order,
            row.overridden == Some(true),
            row.tuned == Some(true),
            // A ladder climbs toward a kernel's own parameters, so its last rung is the nearest to them.
            row.rung.as_ref().map(|_| std::cmp::Reverse(index)),
        )
    });
    standing.map(|(_, row)| row)
}

/// Of the rows of one workload, the checked time that stands for the card: the vendor's, or else our own.
pub fn measurement<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Option<&'a Row> {
    let standing = grouped(rows, |row| Stack::of(row)).into_iter().filter_map(first);
    standing.filter(|row| figures::time_ms(row).is_some()).min_by_key(|row| precedence(row))
}

/// Orders the rows that stand for different stacks. The vendor's come first, and the fastest of them leads, whether a
/// library ran it or PyTorch did.
pub fn precedence(row: &Row) -> impl Ord + use<> {
    (!row.is_vendor(), row.is_vendor().then(|| (!mode(row).is_empty(), time_order(row))), Stack::of(row))
}

/// The bits of a positive float sort as it does. A row with no checked time comes last.
fn time_order(row: &Row) -> u64 {
    figures::time_ms(row).map_or(u64::MAX, f64::to_bits)
}

/// `rows` in groups of equal `key`, in the order in which each key first comes.
pub fn grouped<T, K: std::hash::Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (std::collections::HashMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The default row of each stack for each workload. It may be of any mode, which whoever shows it must name.
#[cfg(feature = "cli")]
pub fn defaults(record: &Record) -> Vec<&Row> {
    grouped(&record.results, |&row| (&row.id, Stack::of(row))).into_iter().filter_map(first).collect()
}

/// A row of each kind for each workload.
pub fn each_kind(record: &Record) -> Vec<&Row> {
    grouped(&record.results, |&row| (&row.id, &row.model, Stack::of(row), mode(row)))
        .into_iter()
        .filter_map(first)
        .collect()
}

/// The row of `reference` that did the work of `row` under the same rules.
#[cfg(wgbench_page)]
pub fn counterpart<'a>(row: &Row, reference: &'a Record) -> Option<&'a Row> {
    let rules = |row: &Row| (kind(row), row.is_experimental());
    let like = |other: &&Row| other.id == row.id && rules(other) == rules(row);
    // A reference may have f16 both packed and not, from a browser without `shader-f16` and from one with it.
    let stored_alike = reference.results.iter().filter(like).filter(|other| other.storage == row.storage);
    let any = || each_kind(reference).into_iter().chain(&reference.peaks).find(like);
    first(stored_alike).or_else(any)
}

/// For each workload, the row that a predictor would model. It is one with default settings, in the workload's real
/// type and by no user's kernel, unless the filter asks for a kernel.
#[cfg(feature = "cli")]
pub fn ground_truth<'a>(record: &'a Record, filter: &Filter) -> Vec<&'a Row> {
    let is_usual = |row: &Row| match Stack::of(row) {
        Stack::Emulated | Stack::Users => false,
        Stack::Other if filter.backend.is_none() && record.device.kind != crate::DeviceKind::Software => false,
        _ => mode(row).is_empty(),
    };
    let admitted = record.results.iter().filter(|row| filter.admits(row) && (filter.kernel.is_some() || is_usual(row)));
    grouped(admitted, |&row| &row.id).into_iter().filter_map(measurement).collect()
}

/// What to tell someone about the `timed` rows that [`ground_truth`] would not take for their workloads.
#[cfg(feature = "cli")]
pub fn unusual_warning<'a>(timed: impl IntoIterator<Item = &'a Row>) -> Option<String> {
    let kinds = grouped(timed.into_iter().map(kind), String::clone);
    let kinds = kinds.iter().map(|same| format!("{} ({})", same.len(), same[0])).reduce(|a, b| format!("{a}; {b}"))?;
    Some(format!(
        "some rows are no plain measurement of their workload, and were left out: {kinds}. --kernel all takes them"
    ))
}

/// What to tell someone who takes `rows` for the vendor's figures.
#[cfg(feature = "cli")]
pub fn not_vendor_warning<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Option<String> {
    let ours = rows.into_iter().filter(|row| !row.is_vendor()).count();
    (ours > 0).then(|| {
        format!(
            "{ours} of the times are of wgbench's own kernels (WGSL or native), not of a vendor library or PyTorch, \
             which is what predictors model"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_that_runs_only_by_name_never_stands_for_the_default() {
        let mut record =
            Record::from_json(include_str!("../../results/reference/nvidia-h100-80gb-hbm3-ladder.json")).unwrap();
        let default = record.results.iter().find(|row| row.rung.as_deref() == Some("run-time checks off")).unwrap();
        let by_name = Row { kernel: Some("split-f16".to_owned()), rung: None, median_ms: Some(1.0), ..default.clone() };
        record.results.insert(0, by_name);
        let wgsl = defaults(&record).into_iter().filter(|row| Stack::of(row) == Stack::Wgpu);
        let kernels: Vec<_> = wgsl.filter_map(|row| row.kernel.as_deref()).collect();
        assert_eq!(kernels[..2], ["register", "coop"]);
        assert!(!kernels.contains(&"split-f16"));
    }

    #[test]
    fn a_row_with_other_parameters_gives_way_to_the_kernels_own() {
        let own = Row { kernel: Some("register".to_owned()), ..Row::default() };
        let other = Row { overridden: Some(true), ..own.clone() };
        assert_eq!([first([&other, &own]), first([&own, &other]), first([&other])], [&own, &own, &other].map(Some));
    }

    #[test]
    fn a_rung_that_holds_a_kernel_back_never_stands_for_it() {
        let record =
            Record::from_json(include_str!("../../results/reference/nvidia-h100-80gb-hbm3-ladder.json")).unwrap();
        let standing = first(record.results.iter().filter(|row| row.portable)).unwrap();
        assert_eq!(standing.rung.as_deref(), Some("vectorised and unrolled"));
    }
}
