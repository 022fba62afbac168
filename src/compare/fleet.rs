//! Many records: groups of equal cards, and the cards that stand out from their group.

use std::collections::HashSet;

use super::{
    ratio,
    select::{grouped, marks, mode, source},
};
use crate::{Record, Row, measure::stats::median, record::figures};

/// With two cards there is no telling which is the odd one.
pub const LEAST_CARDS: usize = 3;

/// Turns a median absolute deviation into the standard deviation of a normal distribution.
const MAD_TO_SIGMA: f64 = 1.4826;

/// Chance passes this about once in 150,000 rows, so 1,000 healthy cards seldom yield a name.
const SIGMAS: f64 = 4.5;

/// A record, and what to call it: its file, say.
#[derive(Debug, Clone)]
pub struct Run {
    pub name: String,
    pub record: Record,
}

impl Run {
    /// The name, after the user's label if there is one.
    pub fn title(&self) -> String {
        self.titled(&self.name)
    }

    fn titled(&self, name: &str) -> String {
        self.record.label().map_or_else(|| name.to_owned(), |label| format!("{label} ({name})"))
    }
}

/// Adds each record of PyTorch's rows alone to the other records of the same card.
pub fn join_torch(runs: Vec<Run>) -> Vec<Run> {
    let is_torch = |row: &Row| row.backend == "torch";
    let (torch, mut runs): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.record.results.iter().all(is_torch));
    for extra in torch {
        let home = runs.iter_mut().map(|run| &mut run.record).find(|record| {
            record.device == extra.record.device
                && extra.record.label().is_none_or(|label| record.label() == Some(label))
                && !record.results.iter().any(is_torch)
        });
        match home {
            Some(record) => record.results.extend(extra.record.results),
            None => runs.push(extra),
        }
    }
    runs
}

/// The runs on one model of card.
pub struct Group<'a> {
    pub runs: Vec<&'a Run>,
    /// The first run's device, with the row of median time for each workload and kernel.
    pub typical: Record,
    /// The worst first.
    pub outliers: Vec<Outlier<'a>>,
}

pub struct Outlier<'a> {
    pub run: &'a Run,
    pub row: &'a Row,
    /// Its time over the group's median. A wrong or failed row has none.
    pub ratio: Option<f64>,
}

/// A group for each model of card.
pub fn models(runs: &[Run]) -> Vec<Group<'_>> {
    let equal = grouped(runs, |&run| {
        let device = &run.record.device;
        // To the GiB, since drivers keep back different amounts.
        let memory = device.memory_bytes.map(|bytes| (bytes as f64 / f64::from(1 << 30)).round() as u64);
        (&device.name, &device.pci_id, &device.api, memory)
    });
    equal.into_iter().map(Group::new).collect()
}

/// As [`models`], but two records with a workload in common stand side by side: their median would hide one.
pub fn groups(runs: &[Run]) -> Vec<Group<'_>> {
    let split = models(runs).into_iter().flat_map(|group| match group.runs[..] {
        [first, second] if overlap(&first.record, &second.record) => {
            vec![Group::alone(first, second), Group::alone(second, first)]
        }
        _ => vec![group],
    });
    let mut groups: Vec<_> = split.collect();
    // One card under two APIs, such as natively and in a browser, has one name.
    let named: Vec<_> =
        groups.iter().map(|it| (it.typical.device.name.clone(), it.typical.device.api.clone())).collect();
    for device in groups.iter_mut().map(|group| &mut group.typical.device) {
        if named.iter().any(|(name, api)| *name == device.name && *api != device.api) {
            device.name += &format!(" · {}", device.api);
        }
    }
    groups
}

fn overlap(first: &Record, second: &Record) -> bool {
    let mut workloads = first.results.iter().filter(|row| figures::peak_kind(row).is_none());
    let theirs: HashSet<_> = second.results.iter().map(|row| (&row.id, source(row), mode(row))).collect();
    workloads.any(|row| theirs.contains(&(&row.id, source(row), mode(row))))
}

impl<'a> Group<'a> {
    /// The card's name as its driver gives it, without what `typical` adds to tell the groups apart.
    pub fn card(&self) -> &'a str {
        &self.runs[0].record.device.name
    }

    /// The runs that have a slow, wrong or failed row, the worst first.
    pub fn bad_cards(&self) -> Vec<&'a Run> {
        let bad = self.outliers.iter().filter(|outlier| outlier.ratio.is_none_or(|ratio| ratio > 1.0));
        grouped(bad, |outlier| std::ptr::from_ref(outlier.run)).iter().map(|same| same[0].run).collect()
    }

    /// Under a name that tells it from its `twin`. The folders and words that both their names start with are left out.
    fn alone(run: &'a Run, twin: &Run) -> Self {
        let [own, other] = [run, twin].map(|it| it.name.split_inclusive(['/', '\\', '-']).collect::<Vec<_>>());
        let shared = own.iter().zip(&other).take_while(|(a, b)| a == b).count().min(own.len().saturating_sub(1));
        let mut group = Self::new(vec![run]);
        group.typical.device.name += &format!(" · {}", run.titled(&own[shared..].concat()));
        group
    }

    fn new(runs: Vec<&'a Run>) -> Self {
        let (mut typical, mut outliers) = (runs[0].record.clone(), Vec::new());
        typical.results.clear();
        let rows = runs.iter().flat_map(|&run| run.record.results.iter().map(move |row| (run, row)));
        let key = |&(_, row): &(&Run, &Row)| {
            // A user's file keeps its name from edit to edit.
            let edit = (row.shader_hash.as_ref().filter(|_| row.is_users()), row.runtime_checks);
            // Rungs stay apart, or a ladder would lose some, and a rung could take the place of a default row.
            let settings = (mode(row), marks(row), edit, row.is_emulated(), &row.rung);
            format!("{} {} {:?}", row.id, source(row), (&row.model, &row.params, settings))
        };
        for peers in grouped(rows, key) {
            let mut timed: Vec<_> =
                peers.iter().filter_map(|&(run, row)| Some((figures::time_ms(row)?.ln(), run, row))).collect();
            timed.sort_by(|a, b| a.0.total_cmp(&b.0));
            typical.results.push(timed.get(timed.len() / 2).map_or(peers[0].1, |middle| middle.2).clone());
            let broken = peers.iter().filter(|(_, row)| runs.len() > 1 && row.is_broken());
            outliers.extend(broken.map(|&(run, row)| Outlier { run, row, ratio: None }));
            outliers.extend(far_from_the_median(&timed));
        }
        let badness = |outlier: &Outlier| outlier.ratio.unwrap_or(f64::INFINITY);
        outliers.sort_by(|a, b| badness(b).total_cmp(&badness(a)));
        Self { runs, typical, outliers }
    }
}

/// Each of `timed` starts with the logarithm of its time.
fn far_from_the_median<'a>(timed: &[(f64, &'a Run, &'a Row)]) -> Vec<Outlier<'a>> {
    if timed.len() < LEAST_CARDS {
        return Vec::new();
    }
    let logs: Vec<f64> = timed.iter().map(|entry| entry.0).collect();
    let centre = median(&logs);
    let spread = SIGMAS * MAD_TO_SIGMA * median(&logs.iter().map(|log| (log - centre).abs()).collect::<Vec<_>>());
    let far = timed.iter().filter(|(log, run, row)| {
        let noise = ratio::run_noise(&run.record.device, row).hypot(ratio::sample_noise(row).unwrap_or(0.0));
        (log - centre).abs() > spread.max(noise)
    });
    far.map(|&(log, run, row)| Outlier { run, row, ratio: Some((log - centre).exp()) }).collect()
}
