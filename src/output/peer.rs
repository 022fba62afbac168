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
    // Two models can be equally large, so a reader must see when that is all that they share.
    let other_name = |pair: &Pair| Some(pair.row?.as_model()?.name).filter(|name| *name != pair.model);
    Table::new(vec![
        column("card", false, pairs, |(card, _)| card.clone()),
        column("model", false, pairs, |(_, pair)| Some(pair.model.clone())),
        column("ours, of its size", false, pairs, |(_, pair)| other_name(pair)),
        column("test", false, pairs, |(_, pair)| Some(pair.test.clone())),
        column("wgbench, tokens/s", true, pairs, |(_, pair)| ours(pair)),
        column("llama.cpp, unchecked", true, pairs, |(_, pair)| Some(rate(pair.llama_tokens_per_s))),
        column("ratio", true, pairs, |(_, pair)| pair.ratio.map(ratio)),
        column("its build", false, pairs, |(_, pair)| Some(pair.build.clone())),
        column("its device", false, pairs, |(_, pair)| pair.other_device.clone()),
    ])
}

#[cfg(feature = "cli")]
pub fn render(pairs: &[Pair]) -> String {
    format!("\n{}\n", of_pairs(&pairs.iter().map(|pair| (None, pair)).collect::<Vec<_>>()).in_columns())
}

/// The tests of `peers` that some card has a row for. A peer that ran on one of the cards stands beside no other.
pub fn table(groups: &[Group], peers: &[LlamaBench]) -> Table {
    let mut pairs = Vec::new();
    for peer in peers {
        let has_own_card = groups.iter().any(|group| peer.ran_on(group.card()));
        for group in groups.iter().filter(|group| !has_own_card || peer.ran_on(group.card())) {
            let matched = peer.beside(&group.typical, group.card()).into_iter().filter(|pair| pair.row.is_some());
            pairs.extend(matched.map(|pair| (group, pair)));
        }
    }
    of_pairs(
        &pairs.iter().map(|(group, pair)| ((groups.len() > 1).then(|| grid::title(group)), pair)).collect::<Vec<_>>(),
    )
}
