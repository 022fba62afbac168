//! The tables of whole models: a run's own, which can be pasted into a forum, and that of several cards.

use super::grid::{self, Column, Table, column};
use crate::{
    Record, Row,
    compare::{
        fleet::Group,
        scores,
        select::{self, grouped},
    },
    record::{ModelRow, figures},
    units::{self, significant},
};

/// The rows of whole models among `rows`, each in its users' words.
pub fn rows<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<(&'a Row, ModelRow)> {
    rows.into_iter().filter_map(|row| Some((row, row.as_model()?))).collect()
}

/// Such as `16,700`, or `43.5`.
pub fn rate(tokens_per_s: f64) -> String {
    let unit = 10f64.powf(tokens_per_s.log10().floor() - 2.0);
    if tokens_per_s < 999.5 {
        significant(tokens_per_s)
    } else {
        units::with_commas(((tokens_per_s / unit).round() * unit) as u64)
    }
}

/// The test, with whatever sets its row apart from a default one.
fn test(row: &Row, model: &ModelRow) -> String {
    let kernel = row.kernel.as_deref().filter(|_| row.is_users()).and_then(select::users_file);
    format!("{}{}{}", model.test, select::mode(row), kernel.map(|name| format!(", {name}")).unwrap_or_default())
}

/// A line for each of `rows`. `check` gives its last cell.
pub fn table(rows: &[(&Row, ModelRow)], mut check: impl FnMut(&Row) -> String) -> Table {
    let figure = |name, cell: fn(&Row) -> Option<String>| column(name, true, rows, |(row, _)| cell(row));
    Table::new(vec![
        column("model", false, rows, |(_, model)| Some(model.name.clone())),
        column("format", false, rows, |(_, model)| Some(model.format.clone())),
        figure("size", |row| row.weights_bytes.map(units::bytes)),
        column("test", false, rows, |(row, model)| Some(test(row, model))),
        figure("tokens/s", |row| figures::model_tokens_per_s(row).map(rate)),
        figure(figures::LAYER_TOKENS, |row| figures::layer_tokens_per_s(row).map(rate)),
        figure("sentences/s", |row| figures::checked(row, row.sentences_per_s).map(rate)),
        figure("first token", |row| figures::first_token_ms(row).map(units::duration)),
        figure("perplexity", |row| figures::checked(row, row.perplexity).map(|it| format!("{it:.3}"))),
        figure("memory", |row| figures::memory_bytes(row).map(units::bytes)),
        figure("J/token", |row| figures::checked(row, row.joules_per_token).map(significant)),
        ("check".to_owned(), false, rows.iter().map(|(row, _)| Some(check(row))).collect()),
    ])
}

/// The timed rows of models, without a model of which the table of scores already tells everything.
fn beyond_scores(record: &Record) -> Vec<(&Row, ModelRow)> {
    let scored: Vec<_> = scores::of(record).into_iter().flat_map(|score| score.rows).collect();
    let timed = rows(select::each_kind(record).into_iter().filter(|row| figures::model_tokens_per_s(row).is_some()));
    let models = grouped(timed, |(_, model)| model.name.clone()).into_iter();
    models.filter(|same| same.iter().any(|(row, _)| !scored.contains(row))).flatten().collect()
}

/// A line for each model and format on each card, with its prompts and its generating side by side.
pub fn of_cards(groups: &[Group]) -> Table {
    let all = groups.iter().enumerate().flat_map(|(card, group)| {
        beyond_scores(&group.typical).into_iter().map(move |(row, model)| (card, row, model))
    });
    let mut lines =
        grouped(all, |(card, row, model)| (*card, model.name.clone(), model.format.clone(), select::mode(row)));
    // The formats and the cards of one model stand together.
    let names: Vec<_> = lines.iter().map(|line| line[0].2.name.clone()).collect();
    lines.sort_by_key(|line| names.iter().position(|name| *name == line[0].2.name));
    let rates = |title, key: &'static str| -> Column {
        column(title, true, &lines, |line| {
            let own = line.iter().filter(|(_, row, _)| row.size(key).is_some());
            let cell = |(_, row, model): &(_, &Row, ModelRow)| {
                let length = model.test.trim_start_matches(key).trim();
                Some(format!("{} ({length})", select::marked(rate(row.tokens_per_s?), &select::marks(row))))
            };
            own.filter_map(cell).reduce(|all, next| format!("{all}; {next}"))
        })
    };
    Table::new(vec![
        column("model", false, &lines, |line| Some(line[0].2.name.clone())),
        column("format", false, &lines, |line| Some(line[0].2.format.clone())),
        column("card", false, &lines, |line| Some(grid::title(&groups[line[0].0]) + &select::mode(line[0].1))),
        rates("prompt, tokens/s", "prompt"),
        rates("generating, tokens/s", "generate"),
    ])
}

/// Whether `record` has rows of other work than whole models.
pub fn has_other_rows(record: &Record) -> bool {
    record.results.is_empty() || record.results.iter().any(|row| row.as_model().is_none())
}
