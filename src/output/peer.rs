//! Our models beside llama-bench's figures.

use super::{
    grid::{self, Table, column},
    models::rate,
};
use crate::{
    compare::{
        fleet::Group,
        llama_bench::{LlamaBench, Pair},
        select,
    },
    units::ratio,
};

pub const TITLE: &str = "Beside llama.cpp, whose answers are unchecked";

/// A line for each of `pairs`, with the name of its card if it has one.
fn of_pairs(pairs: &[(Option<String>, &Pair)]) -> Table {
    let ours = |pair: &Pair| {
        let (row, int8) = (pair.row?, if pair.id?.contains("activations=int8") { ", int8" } else { "" });
        Some(format!("{}{int8}{}", rate(pair.tokens_per_s?), select::mode(row)))
    };
    Table::new(vec![
        column("card", false, pairs, |(card, _)| card.clone()),
        column("model", false, pairs, |(_, pair)| Some(pair.model.clone())),
        column("test", false, pairs, |(_, pair)| Some(pair.test.clone())),
        column("wgbench, tokens/s", true, pairs, |(_, pair)| ours(pair)),
        column("llama.cpp, unchecked", true, pairs, |(_, pair)| Some(rate(pair.llama_tokens_per_s))),
        column("ratio", true, pairs, |(_, pair)| pair.ratio.map(ratio)),
        column("its build", false, pairs, |(_, pair)| Some(pair.build.clone())),
    ])
}

#[cfg(feature = "cli")]
pub fn render(pairs: &[Pair]) -> String {
    format!("\n{}\n", of_pairs(&pairs.iter().map(|pair| (None, pair)).collect::<Vec<_>>()).in_columns())
}

/// The tests of `peers` that some card has a row for.
pub fn table(groups: &[Group], peers: &[LlamaBench]) -> Table {
    let pairs = groups
        .iter()
        .flat_map(|group| peers.iter().flat_map(|peer| peer.beside(&group.typical)).map(move |pair| (group, pair)));
    let pairs: Vec<_> = pairs.filter(|(_, pair)| pair.row.is_some()).collect();
    of_pairs(
        &pairs.iter().map(|(group, pair)| ((groups.len() > 1).then(|| grid::title(group)), pair)).collect::<Vec<_>>(),
    )
}
