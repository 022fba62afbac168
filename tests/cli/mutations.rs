//! The example kernels with one fault each, in every type. All must be `wrong`, and what real hardware does to a
//! right kernel must not be.

use crate::sandbox::{Sandbox, assert_no_rate};

/// Text to find in a kernel, and what to put in its place.
type Edit = (&'static str, &'static str);

/// It picks the inputs, and the size and type on which each fault is tried. `WGBENCH_MUTATION_SEED` sets another.
fn seed() -> u64 {
    std::env::var("WGBENCH_MUTATION_SEED").map_or(1, |seed| seed.parse().unwrap())
}

fn edited(kernel: &str, edits: &[Edit]) -> String {
    edits.iter().fold(kernel.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "the kernel has no `{old}`");
        text.replace(old, new)
    })
}

/// An example that reads and writes through the harness's functions, and so takes any type.
fn in_any_type(example: &str, edits: &[Edit]) -> String {
    let kept: Vec<_> = example.lines().filter(|line| !line.starts_with("@group")).collect();
    let rounding = "fn keep(x: f32, bits: u32) -> f32 {
        return bitcast<f32>((bitcast<u32>(x) + (1u << (23u - bits))) >> (24u - bits) << (24u - bits));
    }";
    edited(&format!("//! include: storage\n{}\n{rounding}\n", kept.join("\n")), edits)
}

const A: &str = "f32(a_load(row * K + k + local.x))";
const B: &str = "f32(b_load((k + local.y) * N + col))";
const STORE: &str = "c_store(row * N + col, sum);";
const ADD: &str = "sum += a_tile[local.y][i] * b_tile[i][local.x];";

fn gemm() -> String {
    let edits =
        [("a[row * K + k + local.x]", A), ("b[(k + local.y) * N + col]", B), ("c[row * N + col] = sum;", STORE)];
    in_any_type(include_str!("../fixtures/released/gemm.wgsl"), &edits)
}

fn attention() -> String {
    let edits = [
        ("q[query + i]", "q_load(query + i)"),
        ("k[key + i]", "k_load(key + i)"),
        ("v[key + i]", "v_load(key + i)"),
        ("o[query + i] = O_Type(weighted[i] / sum);", "o_store(query + i, weighted[i] / sum);"),
    ];
    in_any_type(include_str!("../fixtures/released/attention.wgsl"), &edits)
}

fn row_of(kernel: &str, workload: &str) -> serde_json::Value {
    let sandbox = Sandbox::new();
    sandbox.write("mine.wgsl", kernel);
    let args = format!("{workload} --kernel mine.wgsl --no-baseline --seed {} --iters 1 --json", seed());
    let ran = sandbox.run(&args);
    assert!(ran.code < 2, "{args}: {}", ran.stderr);
    serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["results"][0].take()
}

/// Tries each fault on one of `workloads`, which take turns from a place that the seed picks.
fn all_wrong(kernel: &str, workloads: &[String], faults: &[&[Edit]]) {
    let mut passed = Vec::new();
    for (fault, workload) in faults.iter().zip(workloads.iter().cycle().skip(seed() as usize % workloads.len())) {
        let row = row_of(&edited(kernel, fault), workload);
        if row["status"] == "wrong" { assert_no_rate(&row) } else { passed.push(format!("{workload}: {fault:?}")) }
    }
    assert!(passed.is_empty(), "these faults passed: {passed:#?}");
}

fn assert_ok(kernel: &str, workloads: &[String]) {
    for workload in workloads {
        let row = row_of(kernel, workload);
        assert_eq!(row["status"], "ok", "{workload}: {}", row["reason"]);
    }
}

fn in_types(shape: &str, types: &[&str]) -> Vec<String> {
    types.iter().map(|types| format!("{shape} --dtype {types}")).collect()
}

const GEMM_TYPES: [&str; 5] = ["f32", "f16", "bf16", "f16 --acc f16", "f16 --out-dtype f32"];
const TYPES: [&str; 3] = ["f32", "f16", "bf16"];

/// No tile of 16 divides any of its sides.
fn ragged_gemm() -> String {
    let side = |base: u64, salt: u64| base + 2 + (seed() * salt) % 13;
    format!("gemm {} {} {}", side(16, 3), side(32, 5), side(1024, 7))
}

fn masked_attention() -> String {
    format!("attention --heads 4 --kv-heads 2 --seq 5 --kv-seq {} --head-dim 8 --causal", 1500 + 2 * (seed() % 9) + 1)
}

#[test]
fn the_examples_are_right_in_every_type() {
    assert_ok(&gemm(), &in_types(&ragged_gemm(), &GEMM_TYPES));
    assert_ok(&attention(), &in_types(&masked_attention(), &TYPES));
}

#[test]
fn faults_at_the_edges_and_in_the_strides_of_a_gemm_are_wrong() {
    let faults: &[&[Edit]] = &[
        &[("k < K; k += TILE", "k + TILE <= K; k += TILE")],
        &[("var k = 0u", "var k = 1u")],
        &[("k + local.x < K", "k + local.x < K - 1u")],
        &[("row < M && col < N {", "row < M - 1u && col < N {")],
        &[("row < M && col < N {", "row < M && col < N / TILE * TILE {")],
        &[("row < M && col < N {", "row < M {")],
        &[
            ("row < M && k + local.x < K", "row < M"),
            ("k + local.y < K && col < N", "col < N"),
            ("(k + local.y) * N", "min(k + local.y, K - 1u) * N"),
        ],
        &[("a_load(row * K", "a_load(row * (K - 1u)")],
        &[("(k + local.y) * N + col", "col * K + k + local.y")],
        &[("c_store(row * N + col", "c_store(col * M + row")],
        &[("i < TILE; i++", "i < TILE - u32(k == 512u); i++")],
        &[("var sum = 0.0", "var sum = f32(row == 7u && col == 9u)")],
    ];
    all_wrong(&gemm(), &in_types(&ragged_gemm(), &GEMM_TYPES), faults);
}

#[test]
fn a_gemm_that_is_right_only_on_mild_inputs_is_wrong() {
    let faults: &[&[Edit]] = &[
        &[("= copied.x;", "= clamp(copied.x, -1.0, 1.0);")],
        &[("= copied.x;", "= max(copied.x, -1000.0);")],
        &[("= copied.y;", "= min(copied.y, 1000.0);")],
        &[("= copied.x;", "= round(copied.x * 1024.0) / 1024.0;")],
        &[("= copied.y;", "= round(copied.y * 1024.0) / 1024.0;")],
        &[(STORE, "c_store(row * N + col, clamp(sum, -2000.0, 2000.0));")],
        &[("= copied.x;", "= keep(copied.x, 4u);")],
        &[("= copied.y;", "= keep(copied.y, 4u);")],
    ];
    all_wrong(&gemm(), &in_types(&format!("{} --inputs integers", ragged_gemm()), &GEMM_TYPES), faults);
}

#[test]
fn a_gemm_that_cuts_its_precision_is_wrong() {
    let both = |bits| {
        edited(&gemm(), &[("= copied.x;", "= keep(copied.x, BITS);"), ("= copied.y;", "= keep(copied.y, BITS);")])
            .replace("BITS", bits)
    };
    for (types, bits) in
        [("f32", "17u"), ("f16", "8u"), ("bf16", "5u"), ("f16 --acc f16", "4u"), ("f16 --acc f16", "6u")]
    {
        all_wrong(&both(bits), &in_types("gemm 20 20 4096 --inputs zeros", &[types]), &[&[]]);
    }
    let through_f16: &[&[Edit]] = &[&[("= copied.x;", "= clamp(copied.x, -65504.0, 65504.0);")][..]; 2];
    all_wrong(&gemm(), &in_types("gemm 20", &["f32", "bf16"]), through_f16);
    let narrow_sums: &[&[Edit]] = &[&[(ADD, "sum = keep(sum + a_tile[local.y][i] * b_tile[i][local.x], 11u);")][..]; 2];
    all_wrong(&gemm(), &in_types(&ragged_gemm(), &["f32", "f16"]), narrow_sums);
}

#[test]
fn a_gemm_that_skips_its_work_is_wrong() {
    let scratch =
        "//! scratch: memo = 1048576\n@group(0) @binding(3) var<storage, read_write> memo: array<f32>;\nconst TILE";
    let counting = [("a, b, c", "a, b, c, memo"), ("const TILE", scratch)];
    let counting = edited(&gemm(), &counting)
        .replace("var sum = 0.0;", "var sum = 0.0; let count = memo[row * 256u + col]; memo[row * 256u + col] += 1.0;");
    let faults: &[&[Edit]] = &[
        &[("row < M && col < N {", "row < M && col < N && count < 6.0 {")],
        &[("row < M && col < N {", "row < M && col < N && (count < 5.0 || count % 2.0 == 0.0) {")],
        &[("row < M && col < N {", "row < M && col < N && (count < 5.0 || count % 4.0 != 0.0) {")],
        &[("row < M && col < N {", "row < M && col < N && (count < 6.0 || row != 3u) {")],
    ];
    all_wrong(&counting, &in_types(&ragged_gemm(), &GEMM_TYPES), faults);
}

#[test]
fn a_gemm_that_remembers_only_after_many_launches_is_wrong() {
    let edits = [
        ("let key = vec3(a[id.y * K], b[id.x], 7.0);", "let key = vec2(a[id.y * K], b[id.x]); memo[at].z += 1.0;"),
        ("any(memo[at].xyz != key)", "any(memo[at].xy != key) || memo[at].z < 300.0"),
        ("vec4(key, sum)", "vec4(key, memo[at].z, sum)"),
    ];
    let late = edited(include_str!("../fixtures/kernels/remembers-in-scratch.wgsl"), &edits);
    let row = row_of(&late, "gemm 16 16 4096 --warmup 300");
    assert!(row["reason"].as_str().is_some_and(|why| why.contains("cannot have done all the work")), "{row:#}");
}

const KEYS: &str = "key < keys + visible * HEAD_DIM";
const GROWN: &str = "let grown = max(maximum, score * SCALE);";
const WRITE: &str = "    for (var i = 0u; i < HEAD_DIM; i++) {\n        o_store";

#[test]
fn faults_in_the_keys_and_the_mask_of_attention_are_wrong() {
    let faults: &[&[Edit]] = &[
        &[("var key = keys;", "var key = keys + HEAD_DIM;")],
        &[(KEYS, "key < keys + min(visible, KV_SEQ - 1u) * HEAD_DIM")],
        &[(KEYS, "key < keys + visible / 64u * 64u * HEAD_DIM")],
        &[("DIAGONAL + 1", "DIAGONAL + 2")],
        &[("DIAGONAL + 1", "DIAGONAL")],
        &[("+ DIAGONAL", "")],
        &[(", CAUSAL)", ", false)")],
        &[("/ GROUP * KV_SEQ", "% GROUP * KV_SEQ")],
        &[("v_load(key + i)", "v_load(key - keys + i)")],
        // One key of padding joins the softmax, and then the last key counts twice.
        &[(WRITE, "sum += exp(-maximum); for (var i = 0u; i < HEAD_DIM; i++) { o_store")],
        &[("let weight = exp(", "let weight = f32(1u + u32(key == keys + (KV_SEQ - 1u) * HEAD_DIM)) * exp(")],
    ];
    all_wrong(&attention(), &in_types(&masked_attention(), &["bf16", "f16", "bf16", "f32"]), faults);
}

#[test]
fn a_softmax_that_is_right_only_on_mild_scores_is_wrong() {
    let faults: &[&[Edit]] = &[
        &[(GROWN, "let grown = 0.0;")],
        &[("var maximum = -1e30;", "var maximum = 0.0;")],
        &[(GROWN, "let grown = select(maximum, score * SCALE, key == keys);")],
        &[(GROWN, "score = min(score, 80.0 / SCALE); let grown = max(maximum, score * SCALE);")],
        &[(GROWN, "score = max(score, -200.0 / SCALE); let grown = max(maximum, score * SCALE);")],
        &[("sum * shrink", "sum")],
        &[("f32(v_load(key + i))", "clamp(f32(v_load(key + i)), -100.0, 100.0)")],
        &[("f32(q_load(query + i))", "clamp(f32(q_load(query + i)), -100.0, 100.0)")],
        &[("f32(k_load(key + i))", "keep(f32(k_load(key + i)), 4u)")],
    ];
    all_wrong(&attention(), &in_types(&masked_attention(), &TYPES), faults);
}

#[test]
fn attention_may_round_its_scaled_queries_and_its_weights() {
    let edits = [
        ("f32(q_load(query + i))", "keep(f32(q_load(query + i)) * SCALE, 11u)"),
        ("score * SCALE", "score"),
        ("weight * f32(v_load", "keep(weight, 11u) * f32(v_load"),
    ];
    assert_ok(&edited(&attention(), &edits), &in_types(&masked_attention(), &["f16"]));
    // An MI250X would also read the smallest weights as zero.
    let flushed = [("weight * f32(v_load", "step(0x1p-14f, weight) * weight * f32(v_load")];
    assert_ok(&edited(&attention(), &flushed), &in_types(&masked_attention(), &["f16"]));
}

/// Each product of 16 terms that has a negative one comes out a little low, as on RDNA 3's matrix units.
/// With an f16 accumulator, that result is then truncated.
fn as_on_rdna_3() -> String {
    let inexact = "sum += a_tile[local.y][i] * b_tile[i][local.x];
        if i == TILE - 1u {
            var mixed = false;
            for (var j = 0u; j < TILE; j++) { mixed |= min(a_tile[local.y][j], b_tile[j][local.x]) < 0.0; }
            sum -= select(0.0, max(abs(sum), abs(a_tile[local.y][0] * b_tile[0][local.x])) * 0x1p-23f, mixed);
            sum = select(sum, bitcast<f32>(bitcast<u32>(sum) & 0xffffe000u), ACC_F16);
        }";
    gemm().replace(ADD, inexact)
}

/// Subnormal f16 inputs read as zero, as on an MI250X's matrix units.
fn as_on_mi250x() -> String {
    edited(
        &gemm(),
        &[("a_tile[local.y][local.x] =", "copied *= step(vec2(0x1p-14f), abs(copied)); a_tile[local.y][local.x] =")],
    )
}

#[test]
fn amds_matrix_units_pass_and_one_wrong_term_on_them_does_not() {
    let types = &GEMM_TYPES[1..];
    let flushed =
        ["gemm 200 200 64 --dtype f16 --out-dtype f32", "gemm 64 --dtype f16 --out-dtype f32 --input-range 0.01"];
    assert_ok(&as_on_rdna_3(), &in_types(&ragged_gemm(), types));
    assert_ok(&as_on_mi250x(), &flushed.map(str::to_owned));
    let one_term: &[&[Edit]] = &[&[("k + local.x < K", "k + local.x < K && k + local.x != 700u")][..]; 4];
    all_wrong(&as_on_rdna_3(), &in_types(&ragged_gemm(), types), one_term);
}

#[test]
fn kernels_that_once_passed_are_wrong() {
    let sandbox = Sandbox::new();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/kernels");
    let attention = "attention --heads 1 --seq 4 --kv-seq 4100 --head-dim 8 --dtype bf16";
    let with = |workload: &str, name: &str| {
        sandbox.write("mine.wgsl", std::fs::read(format!("{folder}/{name}.wgsl")).unwrap());
        format!("{workload} --kernel mine.wgsl --no-baseline")
    };
    for (workload, name, why) in [
        ("gemm 256", "skips-when-written", "output and scratch left in place"),
        ("gemm 256", "remembers-in-scratch", "cannot have done all the work"),
        ("gemm 256", "clamps-inputs", "large values of mixed magnitude"),
        ("gemm 64 --inputs integers", "rounds-to-f16", "discriminating inputs"),
        (&format!("{attention} --param FAULT=1"), "attention-faults", "scores far"),
        (&format!("{attention} --param FAULT=2"), "attention-faults", "the first and the last key decide"),
        (&format!("{attention} --param FAULT=3"), "attention-faults", "scores far above zero"),
    ] {
        let row = sandbox.rows(&with(workload, name), 1).remove(0);
        assert!(row["reason"].as_str().unwrap().contains(why), "{name}: {}", row["reason"]);
        assert_no_rate(&row);
    }
    sandbox.ok_row(&with(attention, "attention-faults"));
}
