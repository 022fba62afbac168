//! The table of known cards, `assets/devices.toml`.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

/// Words that drivers put in or leave out as they like.
const FILLERS: [&str; 9] = ["nvidia", "geforce", "tesla", "amd", "radeon", "instinct", "intel", "graphics", "oam"];

#[derive(Deserialize, Default)]
struct Table {
    family: Vec<Family>,
}

#[derive(Deserialize)]
struct Family {
    source: String,
    cards: BTreeMap<String, Vec<u32>>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("../../assets/devices.toml")).unwrap_or_default());

/// The words that tell one card from another. Anything in brackets, such as `(RADV NAVI21)` or `(TM)`, is left out.
fn words(name: &str) -> Vec<String> {
    let outside = name.split(['(', ')']).step_by(2).flat_map(|part| part.split([' ', '-', '/']));
    outside.map(str::to_lowercase).filter(|word| !word.is_empty() && !FILLERS.contains(&word.as_str())).collect()
}

/// The counts with which the card called `name` is sold, and who says so. The whole name must
/// match: a laptop part or a partition has fewer units than its namesake.
pub fn card(name: &str) -> Option<(&'static [u32], &'static str)> {
    let wanted = words(name);
    TABLE.family.iter().find_map(|family| {
        let (_, counts) = family.cards.iter().find(|(card, _)| words(card) == wanted)?;
        Some((&counts[..], family.source.as_str()))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_whole_name_matches() {
        for (name, count) in [
            ("NVIDIA H100 80GB HBM3", Some(132)),
            ("NVIDIA A100-SXM4-80GB", Some(108)),
            ("AMD Radeon RX 6800 (RADV NAVI21)", Some(60)),
            ("Intel(R) Arc(tm) A770 Graphics (DG2)", Some(32)),
            ("AMD Instinct MI250X / MI250", Some(104)),
            ("AMD Instinct MI250X/MI250", Some(104)),
            ("NVIDIA GeForce RTX 4090 Laptop GPU", None),
            ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", None),
            ("AMD Radeon Graphics (RADV NAVI21)", None),
        ] {
            assert_eq!(super::card(name).map(|(counts, _)| counts[0]), count, "{name}");
        }
    }
}
