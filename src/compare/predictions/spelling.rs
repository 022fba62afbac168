//! Columns and values as the users of rocBLAS, hipBLASLt, PyTorch, FlashAttention and Triton spell them.

use super::{
    aliases::{self, ALIASES},
    sheet::Sheet,
};
use crate::{
    Spec,
    suite::calls::product::{Product, type_name},
};

/// In a sheet of attention alone, the first of these that it has is the sequence.
const SEQ_LETTERS: [&str; 4] = ["s", "n", "t", "l"];

/// The columns of a BLAS call that have no namesake among ours.
pub const BLAS_COLUMNS: [&str; 11] = [
    "b_type",
    "c_type",
    "d_type",
    "ldd",
    "stride_a",
    "stride_b",
    "stride_c",
    "stride_d",
    "grouped_gemm",
    "bias_vector",
    "activation_type",
];

/// Gives the columns our names. Returns whether the sheet is one of BLAS calls, and so column-major.
pub fn rename(sheet: &mut Sheet) -> bool {
    let has_a_type = sheet.columns.iter().any(|name| name == "a_type");
    let cells =
        |at: usize| sheet.rows.iter().filter_map(move |(_, cells)| cells.get(at)).filter(|cell| !cell.is_empty());
    let is_sizes = |at: usize| cells(at).all(|cell| cell.starts_with(|c: char| c.is_ascii_digit()) || cell == "-");
    let mut columns = sheet.columns.clone();
    for (ours, _) in ALIASES {
        // A lone letter may stand for anything, unless it holds sizes.
        let is_it = |&at: &usize| aliases::ours(&columns[at]) == Some(ours) && (columns[at].len() > 1 || is_sizes(at));
        let found = (0..columns.len()).filter(is_it).max_by_key(|&at| (columns[at] == "d_type", columns[at].len()));
        if let Some(at) = found.filter(|_| !columns.iter().any(|name| name == ours)) {
            columns[at] = (*ours).to_owned();
        }
    }
    let place = |columns: &[String], wanted: &str| columns.iter().position(|name| name == wanted);
    if place(&columns, "heads").is_some() && place(&columns, "m").or(place(&columns, "seq")).is_none() {
        let found = SEQ_LETTERS.iter().find_map(|letter| place(&columns, letter));
        found.into_iter().for_each(|at| columns[at] = "seq".to_owned());
    }
    let is_letter = |cell: &String| ["n", "t", "c"].contains(&cell.to_lowercase().as_str());
    let transposes = ["trans_a", "trans_b"].iter().filter_map(|name| place(&columns, name));
    let is_blas = has_a_type || transposes.flat_map(cells).any(is_letter);
    sheet.columns = columns;
    is_blas
}

/// A cell's value as a flag would give it.
pub fn value(column: &str, cell: String) -> String {
    match (column, cell.to_lowercase().as_str()) {
        ("dtype" | "out_dtype" | "acc", _) => type_name(&cell),
        ("causal" | "trans_a" | "trans_b", "yes" | "y" | "true" | "t" | "c") => "true".to_owned(),
        ("causal" | "trans_a" | "trans_b", "no" | "n" | "false" | "f") => "false".to_owned(),
        _ => cell,
    }
}

/// The row-major workload of a BLAS call that has been read as if it were one of ours.
pub fn from_blas(row: &Spec) -> Result<Spec, String> {
    let text = |key: &str| row.0.get(key).and_then(|value| value.as_str());
    if text("grouped_gemm").is_some_and(|grouped| grouped != "0") {
        return Err("a grouped GEMM cannot be run; delete this row".to_owned());
    }
    let renamed = [
        ("transa", "trans_a"),
        ("transb", "trans_b"),
        ("a_type", "dtype"),
        ("d_type", "out_dtype"),
        ("compute_type", "acc"),
        ("batch_count", "batch"),
    ];
    let product = Product::from_blas(&|key| text(renamed.iter().find(|it| it.0 == key).map_or(key, |it| it.1)));
    product
        .and_then(|product| product.epilogue.rest.map_or(Ok(product.spec()), |rest| Err(rest.to_owned())))
        .map_err(|kind| format!("wgbench cannot run this kind of call: {kind}. Mend or delete the row"))
}
