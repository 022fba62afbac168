//! The scores of a record, in words and as a table of cards.

use super::grid::{self, Column, Table, column};
use crate::{
    DeviceKind, Record, Workload,
    compare::{
        fleet::Group,
        scores::{self, LISTS, Score},
        select::{EXPERIMENTAL, grouped, marked},
    },
    record::SCORES_VERSION,
    units::significant,
};

/// A line for the scores of each kind, and one for each that lacks a row.
pub fn lines(record: &Record) -> Vec<String> {
    let mut lines = Vec::new();
    for kind in grouped(scores::of(record), |score| score.portable) {
        let shown = kind.iter().filter_map(|score| Some(format!("{} {}", score.list.name, figure(score)?)));
        let start = format!("{}v{}", if kind[0].portable { "portable, " } else { "" }, record.scores_version());
        lines.extend(shown.reduce(|all, next| format!("{all} · {next}")).map(|all| format!("{start}: {all}")));
        lines.extend(kind.iter().filter_map(lack));
    }
    lines
}

/// Its value, with its kernels and its marks.
fn figure(score: &Score) -> Option<String> {
    let single = score.rows.iter().filter(|row| row.steps.is_empty());
    let kernels = grouped(single.filter_map(|row| row.kernel.as_deref()), |&name| name);
    let kernels: Vec<_> = kernels.iter().map(|same| same[0]).chain(score.marks()).collect();
    Some(marked(format!("{} {}", significant(score.value.ok()?), score.list.rate.unit()), &kernels))
}

/// Why a score is not shown.
pub fn lack(score: &Score) -> Option<String> {
    let id = score.value.err()?;
    let label = id.parse::<Workload>().map_or_else(|_| id.to_owned(), |workload| workload.label());
    let status = score.rows.iter().find(|row| row.id == id).map_or("missing".to_owned(), |row| row.status.to_string());
    Some(format!("no {}: {label} is {status}", score.name()))
}

/// One card's native scores, or its portable ones.
type Kind<'a> = (&'a Group<'a>, Vec<Score<'a>>);

fn kinds<'a>(groups: &'a [Group]) -> Vec<Kind<'a>> {
    let kinds = groups.iter().flat_map(|group| {
        grouped(scores::of(&group.typical), |score| score.portable).into_iter().map(move |scores| (group, scores))
    });
    kinds.filter(|(_, scores)| scores.iter().any(|score| score.value.is_ok())).collect()
}

fn marks(scores: &[Score]) -> Vec<&'static str> {
    let marks = scores.iter().filter(|score| score.value.is_ok()).flat_map(Score::marks);
    grouped(marks, |&mark| mark).iter().map(|same| same[0]).collect()
}

/// A row for each card's native scores, and one for its portable ones.
#[cfg(feature = "cli")]
pub fn table(groups: &[Group]) -> Table {
    let kinds = kinds(groups);
    let mut columns = columns(&kinds);
    columns.insert(1, column("API", false, &kinds, |(group, _)| Some(group.typical.device.api.clone())));
    Table::new(columns)
}

/// What a report opens with. A browser's experimental rows make only one score, so their line would be mostly dashes.
/// So would that of a software adapter, which is left out beside a GPU.
pub fn brief(groups: &[Group]) -> Table {
    let mut kinds = kinds(groups);
    kinds.retain(|(_, scores)| !marks(scores).contains(&EXPERIMENTAL));
    let is_gpu = |(group, _): &Kind| group.typical.device.kind != DeviceKind::Software;
    if kinds.iter().any(is_gpu) {
        kinds.retain(is_gpu);
    }
    Table::new(columns(&kinds))
}

fn columns(kinds: &[Kind]) -> Vec<Column> {
    let figures = LISTS.score.iter().map(|list| {
        column(&format!("{}, {}", list.name, list.rate.unit()), true, kinds, |(_, scores)| {
            scores.iter().find(|score| score.list.name == list.name)?.value.ok().map(significant)
        })
    });
    let cards = [
        column("card", false, kinds, |(group, _)| Some(grid::title(group))),
        column(&format!("scores v{SCORES_VERSION}"), false, kinds, |(_, scores)| {
            let marks = marks(scores);
            let usual = if scores[0].portable { "portable" } else { "native" };
            // A browser's experimental rows are neither of the two.
            let usual = (!marks.contains(&EXPERIMENTAL)).then_some(usual);
            Some(usual.into_iter().chain(marks).collect::<Vec<_>>().join(", "))
        }),
    ];
    cards.into_iter().chain(figures).collect()
}
