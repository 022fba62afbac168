//! Which of a record's rows stands for a workload.

use crate::{Cache, Record, Row, Status, Workload, kernel};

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

/// What ran a row, such as `cuda/cublas`.
pub fn source(row: &Row) -> String {
    let kernel = row.kernel.as_ref().map(|kernel| format!("/{kernel}"));
    format!("{}{}", row.backend, kernel.unwrap_or_default())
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

/// Sorts first the row that a run with no flags would have made. Times play no part: taking the
/// fastest would favour the record with more rows.
pub fn precedence(row: &Row) -> impl Ord + use<> {
    let ranked = || Some(kernel::default_names(&row.id.parse::<Workload>().ok()?.graph(1.0).ok()?));
    let rank = ranked().and_then(|names| names.iter().position(|&name| Some(name) == row.kernel.as_deref()));
    (row.status == Status::Skipped, row.portable, row.cache != Cache::Cold, rank.unwrap_or(usize::MAX))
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

/// The default row of each stack for each workload.
pub fn defaults(record: &Record) -> Vec<&Row> {
    let groups = grouped(&record.results, |&row| (&row.id, Stack::of(row)));
    groups.into_iter().filter_map(|rows| rows.into_iter().min_by_key(|row| precedence(row))).collect()
}

/// For each workload, the timed row that a predictor would model: the vendor's if there is one.
#[cfg(feature = "cli")]
pub fn ground_truth<'a>(record: &'a Record, filter: &Filter) -> Vec<&'a Row> {
    let timed =
        record.results.iter().filter(|row| filter.admits(row) && crate::record::figures::time_ms(row).is_some());
    let best = |rows: Vec<&'a Row>| rows.into_iter().min_by_key(|row| (Stack::of(row), precedence(row)));
    grouped(timed, |&row| &row.id).into_iter().filter_map(best).collect()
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

/// What reports show: [`Row::against`] the vendor, for our own rows on the card.
pub fn vendor_share(record: &Record, row: &Row) -> Option<f64> {
    row.against(&record.results, Row::is_vendor).filter(|_| !row.is_vendor() && Stack::of(row) != Stack::Other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_that_runs_only_by_name_never_stands_for_the_default() {
        let mut record = Record::from_json(include_str!("../../results/reference/nvidia-h200-ladder.json")).unwrap();
        record
            .results
            .extend(Record::from_json(include_str!("../../results/reference/nvidia-h200-gemm.json")).unwrap().results);
        let wgsl = defaults(&record).into_iter().filter(|row| Stack::of(row) == Stack::Wgpu);
        let kernels: Vec<_> = wgsl.filter_map(|row| row.kernel.as_deref()).collect();
        assert_eq!(kernels[..2], ["register", "coop"]);
        assert!(!kernels.contains(&"split-f16"));
    }
}
