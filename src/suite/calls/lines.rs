//! The lines that rocBLAS, hipBLASLt and cuBLASLt log. They may stand among any other output, and after any prefix.

use super::{
    Call, Tally,
    product::{Input, Product, Types, is_transposed},
};

/// A library, and one of the ways in which it logs a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    RocblasBench,
    RocblasProfile,
    HipblasltBench,
    HipblasltProfile,
    CublasLt,
}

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

/// Counts the call that `line` logs, if it logs one, in the tally of its form.
pub(super) fn read(
    line: &str,
    mut tally: impl FnMut(Form, Result<Call, String>, u64) -> crate::Result<()>,
) -> crate::Result<()> {
    let found = MARKS.iter().find_map(|&(mark, form)| Some((line.find(mark)?, form)));
    let Some((start, form)) = found.filter(|_| !line.trim_start().starts_with('#')) else { return Ok(()) };
    let text = &line[start..];
    let (call, count) = match form {
        Form::CublasLt if !text.contains("Matmul]") => return Ok(()),
        Form::CublasLt => (cublas_lt(text), 1),
        Form::RocblasBench | Form::HipblasltBench => {
            let fields = Fields::of_flags(text);
            // Other output may merely mention the program.
            if fields.get("m").or(fields.get("function")).is_none() {
                return Ok(());
            }
            (amd(&fields, form), 1)
        }
        Form::RocblasProfile | Form::HipblasltProfile => {
            let fields = Fields::of_mapping(text);
            match fields.get("call_count").map_or(Ok(1), str::parse) {
                Ok(count) if text.contains('}') => (amd(&fields, form), count),
                _ => (Err("a line that is cut short".to_owned()), 1),
            }
        }
    };
    tally(form, call, count)
}

/// Where a library logs in both of its forms, each call appears twice. The bench lines have the true α and β.
pub(super) fn without_repeats(mut tallies: Vec<(Form, Tally)>) -> (Vec<Tally>, Option<String>) {
    let (forms, before): (Vec<_>, _) = (tallies.iter().map(|(form, _)| *form).collect(), tallies.len());
    let twins = [(Form::RocblasProfile, Form::RocblasBench), (Form::HipblasltProfile, Form::HipblasltBench)];
    tallies.retain(|(form, _)| twins.iter().all(|(profile, bench)| form != profile || !forms.contains(bench)));
    let note = "it has a library's bench lines and its profile too; only the bench lines were counted";
    let note = (tallies.len() < before).then(|| note.to_owned());
    (tallies.into_iter().map(|(_, tally)| tally).collect(), note)
}

fn amd(fields: &Fields, form: Form) -> Result<Call, String> {
    let is_rocblas = matches!(form, Form::RocblasBench | Form::RocblasProfile);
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
    Ok(Call::Product { product, has_more: fields.has("bias_vector") || fields.has("activation_type") })
}

fn cublas_lt(text: &str) -> Result<Call, String> {
    let cut_short = || "a line that is cut short".to_owned();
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
    let product = Product {
        types: Types::new([a, b, d].map(|matrix| matrix.get("type").unwrap_or_default()), compute.get("computeType"))?,
        sizes: [size(d, "rows")?, size(d, "cols")?, size(a, if trans_a { "rows" } else { "cols" })?],
        batch: number(d, "batchCount").unwrap_or(1),
        inputs: [input(a, trans_a)?, input(b, trans_b)?],
        ldc: number(d, "ld"),
        scales: [1.0, f32::from(beta)].map(f32::to_bits),
    };
    let has_more = compute.get("epilogue").is_some_and(|epilogue| epilogue != "EPILOGUE_DEFAULT");
    Ok(Call::Product { product: if is_row_major(d)? { product } else { product.mirrored() }, has_more })
}
