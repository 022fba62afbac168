//! Reads disassembled AMD code.

/// Every instruction that takes or gives a floating-point value has such a type in its name.
pub fn found_in(listing: &str) -> Vec<String> {
    let is_float = |name: &&str| name.split('_').skip(1).any(|part| ["f16", "bf16", "f32", "f64"].contains(&part));
    listing.lines().filter_map(|line| line.split_whitespace().next()).filter(is_float).map(str::to_owned).collect()
}
