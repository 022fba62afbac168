//! The scores of a record, in words and as a table of cards.

#[cfg(feature = "cli")]
use super::summary::{self, Table, column};
use crate::{
    Record, Workload,
    compare::{
        scores::{self, LISTS, Score},
        select::grouped,
    },
    units::significant,
};

/// A line for the scores of each kind, and one for each that lacks a row.
pub fn lines(record: &Record) -> Vec<String> {
    let mut lines = Vec::new();
    for kind in grouped(scores::of(record), |score| score.portable) {
        let shown = kind.iter().filter_map(|score| Some(format!("{} {}", score.list.name, figure(score)?)));
        let start = format!("{}v{}", if kind[0].portable { "portable, " } else { "" }, LISTS.version);
        lines.extend(shown.reduce(|all, next| format!("{all} · {next}")).map(|all| format!("{start}: {all}")));
        lines.extend(kind.iter().filter_map(lack));
    }
    lines
}

/// It names the kernels, since a run with `--kernel` or `--no-matrix` has a score too.
fn figure(score: &Score) -> Option<String> {
    let kernels = grouped(score.rows.iter().filter_map(|row| row.kernel.as_deref()), |&name| name);
    let kernels: Vec<_> = kernels.iter().map(|same| same[0]).collect();
    Some(format!("{} {} ({})", significant(score.value.ok()?), score.list.rate.unit(), kernels.join(", ")))
}

/// A browser's rows are `portable` unless they use an experimental feature.
pub fn is_experimental(record: &Record, portable: bool) -> bool {
    record.device.api == "WebGPU" && !portable
}

/// Why a score is not shown.
pub fn lack(score: &Score) -> Option<String> {
    let id = score.value.err()?;
    let label = id.parse::<Workload>().map_or_else(|_| id.to_owned(), |workload| workload.label());
    let status = score.rows.iter().find(|row| row.id == id).map_or("missing".to_owned(), |row| row.status.to_string());
    Some(format!("no {}: {label} is {status}", score.name()))
}

#[cfg(feature = "cli")]
/// A row for each card's native scores, and one for its portable ones.
pub fn table(groups: &[crate::compare::fleet::Group]) -> Table {
    let kinds = groups.iter().flat_map(|group| {
        grouped(scores::of(&group.typical), |score| score.portable).into_iter().map(move |scores| (group, scores))
    });
    let kinds: Vec<_> = kinds.filter(|(_, scores)| scores.iter().any(|score| score.value.is_ok())).collect();
    let figures = LISTS.score.iter().map(|list| {
        column(&format!("{}, {}", list.name, list.rate.unit()), true, &kinds, |(_, scores)| {
            scores.iter().find(|score| score.list.name == list.name)?.value.ok().map(significant)
        })
    });
    let cards = [
        column("card", false, &kinds, |(group, _)| Some(summary::title(group))),
        column("API", false, &kinds, |(group, _)| Some(group.typical.device.api.clone())),
        column(&format!("scores v{}", LISTS.version), false, &kinds, |(group, scores)| {
            let portable = scores[0].portable;
            let usual = if portable { "portable" } else { "native" };
            Some(if is_experimental(&group.typical, portable) { "experimental" } else { usual }.to_owned())
        }),
    ];
    Table::new(cards.into_iter().chain(figures).collect())
}
