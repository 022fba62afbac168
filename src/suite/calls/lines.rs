//! The lines that rocBLAS, hipBLASLt and cuBLASLt log. They may stand among any other output, and after any prefix.

use super::{
    Call,
    cut::{CUT_SHORT, Flags},
    form::Form,
    product::{Epilogue, Input, Product, Types, is_transposed},
    tunable,
};

/// What each form's lines hold just before their arguments.
const MARKS: [(&str, Form); 5] = [
    ("rocblas-bench ", Form::RocblasBench),
    ("hipblaslt-bench ", Form::HipblasltBench),
    ("[Trace][cublasLt", Form::CublasLt),
    ("rocblas_function:", Form::RocblasProfile),
    ("function: matmul", Form::HipblasltProfile),
];

/// The flags of the two bench programs that differ from the names in the profiles.
const ALIASES: [(&str, &[&str]); 8] = [
    ("function", &["f", "rocblas_function"]),
    ("precision", &["r"]),
    ("transa", &["transposea"]),
    ("transb", &["transposeb"]),
    ("m", &["sizem"]),
    ("n", &["sizen"]),
    ("k", &["sizek"]),
    ("batch_count", &["batch"]),
];

/// A call's arguments, each a name and a value.
struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    fn get(&self, key: &str) -> Option<&'a str> {
        let aliases = ALIASES.iter().find(|(name, _)| *name == key).map_or(&[][..], |(_, aliases)| aliases);
        let is_it =
            |name: &str| name.eq_ignore_ascii_case(key) || aliases.iter().any(|it| name.eq_ignore_ascii_case(it));
        self.0.iter().find(|(name, _)| is_it(name)).map(|(_, value)| *value)
    }

    /// Whether a switch is on.
    fn has(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !["false", "0", "none"].contains(&value))
    }

    /// From `-m 96 --alpha -1 --bias_vector`.
    fn of_flags(text: &'a str) -> Self {
        let mut fields = Vec::with_capacity(32);
        for word in text.split([' ', '\t', '\\']).filter(|word| !word.is_empty()) {
            let name = word.trim_start_matches('-');
            if name.len() < word.len() && name.starts_with(|c: char| c.is_ascii_alphabetic()) {
                fields.push(name.split_once('=').unwrap_or((name, "")));
            } else if let Some((_, value @ "")) = fields.last_mut() {
                *value = word.trim_matches(['"', '\'']);
            }
        }
        Self(fields)
    }

    /// From `M: 96, transA: 'N' }`, which is YAML's flow style with no nesting.
    fn of_mapping(text: &'a str) -> Self {
        let pairs = text.split([',', '}']).filter_map(|pair| pair.split_once(':'));
        Self(pairs.map(|(name, value)| (name.trim(), value.trim().trim_matches(['"', '\'']))).collect())
    }

    /// From `rows=64 cols=96`.
    fn of_pairs(text: &'a str) -> Self {
        Self(text.split_whitespace().filter_map(|pair| pair.split_once('=')).collect())
    }
}

/// What one entry of a log says.
pub(super) struct Logged<'a> {
    /// An error names the kind of call that cannot be run.
    pub call: Result<Call, String>,
    pub count: u64,
    pub flags: Flags<'a>,
}

/// Each entry of `line`, with its form and whether it is the last. An entry that was cut short may have another behind it.
pub(super) fn entries(line: &str) -> Vec<(Form, &str, bool)> {
    if line.trim_start().starts_with('#') {
        return Vec::new();
    }
    if line.contains(tunable::MARK) {
        return vec![(Form::TunableOp, line, true)];
    }
    let each = MARKS.iter().flat_map(|&(mark, form)| line.match_indices(mark).map(move |(start, _)| (start, form)));
    let mut starts: Vec<_> = each.collect();
    starts.sort_by_key(|(start, _)| *start);
    let entry = |(index, &(start, form)): (usize, &(usize, Form))| match starts.get(index + 1) {
        Some(&(end, _)) => (form, line[start..end].trim_end_matches("./"), false),
        None => (form, &line[start..], true),
    };
    starts.iter().enumerate().map(entry).collect()
}

/// The call that `text` logs, if it logs one. `is_ended` says whether a line end follows it.
pub(super) fn read(form: Form, text: &str, is_ended: bool) -> Option<Logged<'_>> {
    let once = |call| Logged { call, count: 1, flags: Flags::default() };
    match form {
        Form::TunableOp => tunable::read(text, is_ended).map(once),
        Form::CublasLt => text.contains("Matmul]").then(|| once(cublas_lt(text))),
        Form::RocblasBench | Form::HipblasltBench => {
            let fields = Fields::of_flags(text);
            // Other output may merely mention the program.
            fields.get("m").or(fields.get("function"))?;
            Some(Logged { call: amd(&fields, form), count: 1, flags: Flags(fields.0) })
        }
        Form::RocblasProfile | Form::HipblasltProfile => {
            let fields = Fields::of_mapping(text);
            Some(match fields.get("call_count").map_or(Ok(1), str::parse) {
                Ok(count) if text.contains('}') => Logged { count, ..once(amd(&fields, form)) },
                _ => once(Err(CUT_SHORT.to_owned())),
            })
        }
    }
}

fn amd(fields: &Fields, form: Form) -> Result<Call, String> {
    let is_rocblas = form.is_rocblas();
    let function = fields.get("function").filter(|_| is_rocblas).unwrap_or("gemm").trim_start_matches("rocblas_");
    // The profile has the type in the function's name, as in `rocblas_sgemm_batched`.
    let (letter, variant) = function.split_once("gemm").unwrap_or((function, "?"));
    let known = ["", "batched", "strided", "ex", "64"];
    if letter.len() > 1 || !variant.split('_').all(|word| known.contains(&word)) {
        return Err(format!("rocBLAS's {function}"));
    }
    if fields.has("grouped_gemm") {
        return Err("grouped GEMM".to_owned());
    }
    let default = if is_rocblas { "f32" } else { "f16" };
    let precision = Some(letter).filter(|letter| !letter.is_empty()).or(fields.get("precision")).unwrap_or(default);
    let product = Product::from_blas(&|key| match key {
        "precision" => Some(precision),
        // Only the `_ex` functions sum in a wider type.
        "compute_type" if is_rocblas && !variant.contains("ex") => Some(precision),
        "stride_a" | "stride_b" if is_rocblas && !variant.contains("strided") => None,
        _ => fields.get(key),
    })?;
    Ok(Call::Product(product))
}

fn cublas_lt(text: &str) -> Result<Call, String> {
    let cut_short = || CUT_SHORT.to_owned();
    let part = |name: &str| Some(Fields::of_pairs(text.split_once(name)?.1.split_once(']')?.0));
    let parts = ["Adesc=[", "Bdesc=[", "Ddesc=[", "computeDesc=["].map(part);
    let [Some(a), Some(b), Some(d), Some(compute)] = &parts else { return Err(cut_short()) };
    let number = |matrix: &Fields, key: &str| matrix.get(key).and_then(|text| text.parse::<u64>().ok());
    let size = |matrix: &Fields, key: &str| number(matrix, key).ok_or_else(cut_short);
    let is_row_major = |matrix: &Fields| match matrix.get("order") {
        None | Some("ORDER_COL") => Ok(false),
        Some("ORDER_ROW") => Ok(true),
        Some(other) => Err(format!("matrices in {other}")),
    };
    let [trans_a, trans_b] = ["transa", "transb"].map(|key| compute.get(key).and_then(is_transposed) == Some(true));
    // The log leaves out whatever has its default, and that of a batch stride is 0.
    let input = |matrix: &Fields, transposed: bool| -> Result<Input, String> {
        Ok(Input {
            transposed: transposed != (is_row_major(matrix)? != is_row_major(d)?),
            ld: number(matrix, "ld"),
            shared: number(matrix, "stridedBatchOffset").unwrap_or(0) == 0 && matrix.get("batchMode").is_none(),
        })
    };
    // It has no α, and of β it tells only whether it is 0.
    let beta = text.rsplit_once(" beta=").ok_or_else(cut_short)?.1.split(' ').next() != Some("0");
    let epilogue = compute.get("epilogue").unwrap_or_default().split('_').filter(|&word| word != "EPILOGUE");
    let product = Product {
        epilogue: Epilogue::of_words(epilogue),
        types: Types::new([a, b, d].map(|matrix| matrix.get("type").unwrap_or_default()), compute.get("computeType"))?,
        sizes: [size(d, "rows")?, size(d, "cols")?, size(a, if trans_a { "rows" } else { "cols" })?],
        batch: number(d, "batchCount").unwrap_or(1),
        inputs: [input(a, trans_a)?, input(b, trans_b)?],
        ldc: number(d, "ld"),
        scales: [1.0, f32::from(beta)].map(f32::to_bits),
    };
    Ok(Call::Product(if is_row_major(d)? { product } else { product.mirrored() }))
}
