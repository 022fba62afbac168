//! The files in which PyTorch's TunableOp lists a program's products, whether it has tuned them or not.
//!
//! A line such as `GemmTunableOp_Half_TN,tn_96_40_64_ld_64_64_96,Default,0.01` holds a BLAS call: the transposes, m, n
//! and k, then any batch after `B`, and the three leading dimensions after `ld`.

use super::{
    Call,
    cut::CUT_SHORT,
    product::{Epilogue, Product},
};

pub const MARK: &str = "TunableOp_";

const PLAIN_PRODUCTS: [&str; 2] = ["Gemm", "GemmStridedBatched"];

/// It gives one name to a bias, with or without either activation.
const WITH_EPILOGUE: &str = "GemmAndBias";

/// `None` for a line that only mentions an operator. `is_ended` says whether a line end follows.
pub(super) fn read(line: &str, is_ended: bool) -> Option<Result<Call, String>> {
    let mut cells = line.split([',', ';', '\t']).map(|cell| cell.trim().trim_matches('"'));
    let (operator, types) = cells.by_ref().find_map(|cell| cell.rsplit(' ').next()?.split_once(MARK))?;
    let Some(signature) = cells.next() else { return (!is_ended).then(|| Err(CUT_SHORT.to_owned())) };
    // The list of untuned products has no cell after the signature.
    Some(product(operator, types, signature, is_ended || cells.next().is_some()))
}

fn product(operator: &str, types: &str, signature: &str, is_closed: bool) -> Result<Call, String> {
    if !PLAIN_PRODUCTS.contains(&operator) && operator != WITH_EPILOGUE {
        return Err(format!("TunableOp's {operator}"));
    }
    let words: Vec<_> = signature.split('_').collect();
    let after = |mark: &str, places: usize| words.get(words.iter().position(|word| *word == mark)? + places).copied();
    // A last leading dimension that has lost digits is too small for its rows, and is refused for that.
    if !is_closed && after("ld", 3).is_none_or(str::is_empty) {
        return Err(CUT_SHORT.to_owned());
    }
    let product = Product::from_blas(&|key| match key {
        "precision" => Some(types.rsplit_once('_').map_or(types, |(dtype, _)| dtype)),
        "transa" => Some(words[0].get(..1).unwrap_or_default()),
        "transb" => Some(words[0].get(1..).unwrap_or_default()),
        "m" => words.get(1).copied(),
        "n" => words.get(2).copied(),
        "k" => words.get(3).copied(),
        "batch_count" => after("B", 1),
        "lda" => after("ld", 1),
        "ldb" => after("ld", 2),
        "ldc" => after("ld", 3),
        _ => None,
    })?;
    let rest = (operator == WITH_EPILOGUE).then_some("the bias of GemmAndBias, and the activation that it may have");
    Ok(Call::Product(Product { epilogue: Epilogue { rest, ..Epilogue::default() }, ..product }))
}
