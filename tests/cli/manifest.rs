//! Shaders that stay as they are, and the TOML files that say how to call them.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use crate::sandbox::Sandbox;

const SHADER: &str = include_str!("../fixtures/kernels/from-an-engine.wgsl");
const TOML: &str = include_str!("../fixtures/kernels/from-an-engine.toml");
const RUN: &str = "gemm 70 50 30 --kernel k.toml --no-baseline";

fn with(shader: &str, toml: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("from-an-engine.wgsl", shader);
    sandbox.write("k.toml", toml);
    sandbox
}

#[test]
fn an_engines_shader_runs_unchanged_and_its_values_are_part_of_what_ran() {
    let right = with(SHADER, &format!("\u{feff}{}", TOML.replace('\n', "\r\n"))).ok_row(&format!("{RUN} --alpha 2"));
    let wrong = with(SHADER, &TOML.replace("\"ALPHA\"", "1")).rows(&format!("{RUN} --alpha 2"), 1).remove(0);
    assert!(wrong["reason"].as_str().unwrap().contains("never names ALPHA"), "{wrong:#}");
    assert!(right["kernel"] == "k.toml" && right["shader_hash"] != wrong["shader_hash"]);
}

#[test]
fn a_bare_shader_gets_a_toml_file_that_runs_it() {
    let sandbox = with(SHADER, "");
    let ran = sandbox.run("gemm 70 50 30 --kernel from-an-engine.wgsl");
    assert!(ran.code == 2 && ran.stderr.contains("from-an-engine.toml"), "{ran:?}");
    sandbox.write("k.toml", ran.stdout);
    sandbox.ok_row(RUN);
    sandbox.refuses("gemm 8 --kernel from-an-engine.wgsl --json", 2, &["[uniforms.dims]"]);
}

/// Split-K in two passes. Every value has a place that only naga's layout finds.
const PASSES: &str = "
struct Pair { first: u32, second: vec3<u32> }
struct Meta { flag: i32, _pad0: u32, sizes: Pair, scale: mat2x3<f32>, list: array<vec4<u32>, 2> }
struct Part { first: u32, one: f32 }
override PARTS: u32;
@id(7) override SIDE = 8u;
@group(2) @binding(5) var<uniform> info: Meta;
@group(0) @binding(3) var<storage, read_write> x: array<f32>;
@group(0) @binding(4) var<storage> y: array<f32>;
@group(0) @binding(0) var<storage, read_write> sums: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;
@group(0) @binding(9) var<storage> strides: array<u32>;
var<push_constant> part: Part;
@compute @workgroup_size(SIDE, SIDE) fn partial(@builtin(global_invocation_id) id: vec3<u32>) {
    let size = info.sizes.second;
    if id.x >= size.y || id.y >= size.x { return; }
    var sum = 0.0;
    for (var k = id.z + part.first; k < size.z; k += PARTS) { sum += x[id.y * strides[0] + k] * y[k * strides[1] + id.x]; }
    sums[(id.z * size.x + id.y) * size.y + id.x] = sum * part.one;
}
@compute @workgroup_size(64) fn add(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= arrayLength(&out) { return; }
    var sum = 0.0;
    for (var i = 0u; i < PARTS; i++) { sum += sums[i * info.list[1].z + id.x]; }
    out[id.x] = sum * info.scale[1].y * f32(-info.flag);
}";

const PASSES_TOML: &str = r#"
source = "from-an-engine.wgsl"
bindings = { x = "a", y = "b", out = "c" }
scratch.sums = "4 * M * N * SPLITS"
params.SPLITS = 2
overrides.PARTS = "SPLITS"
[uniforms]
strides = ["A_LD", "B_LD"]
[uniforms.info]
flag = -1
sizes = { first = 0, second = ["M", "N", "K"] }
scale = [[0, 0, 0], [0, "ALPHA", 0]]
list = [[0, 0, 0, 0], [0, 0, "M * N", 0]]
[[pass]]
entry = "partial"
grid = ["N / SIDE", "M / SIDE", "PARTS"]
immediates = { first = 0, one = 1.0 }
[[pass]]
entry = "add"
grid = "(M * N) / 64"
"#;

#[test]
fn passes_groups_overrides_and_immediates_work_under_a_sweep() {
    let sweep = "--alpha -2 --lda 33 --sweep SPLITS=1,3 --param side=4";
    let rows = with(PASSES, PASSES_TOML).rows(&format!("gemm 7 5 30 --kernel k.toml --no-baseline {sweep}"), 0);
    assert!(rows.len() == 2 && rows.iter().all(|row| row["status"] == "ok" && row["launches"] == 2), "{rows:#?}");
}

/// Four-bit weights, either in GGUF's blocks of 18 bytes or as ONNX keeps them, with their scales apart.
const FOUR_BITS: &str = "
override K: u32; override N: u32; override ONNX: bool; override THREADS = 8u;
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage> packed: array<u32>;
@group(0) @binding(2) var<storage> scales: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
fn bits(byte: u32) -> u32 { return packed[byte / 4u] >> (byte % 4u * 8u); }
@compute @workgroup_size(THREADS) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var sum = 0.0;
    for (var k = 0u; k < K; k++) {
        let at = id.x * K + k;
        let gguf = bits(at / 32u * 18u + 2u + k % 16u) >> (k % 32u / 16u * 4u);
        let nibble = select(gguf, bits(at / 2u) >> (k % 2u * 4u), ONNX) & 15u;
        sum += x[k] * (f32(nibble) - 8.0) * select(unpack2x16float(bits(at / 32u * 18u)).x, scales[at / 32u], ONNX);
    }
    y[id.x] = sum;
}";

#[test]
fn quantised_weights_reach_a_shader_as_they_are_stored() {
    let toml = "source = 'from-an-engine.wgsl'\ngrid = 'N / THREADS'\noverrides = { K = 'K', N = 'N', ONNX = false }
        bindings = { x = 'a', packed = 'b', scales = 'b_scales', y = 'c' }";
    let (sandbox, run) = (with(FOUR_BITS, toml), "gemm 1 16 96 --kernel k.toml --no-baseline --weights");
    assert_eq!(sandbox.rows(&format!("{run} q4_0 --sweep THREADS=4,16"), 0).len(), 2);
    sandbox.ok_row(&format!("{run} int4 --param ONNX=1"));
    assert_eq!(sandbox.rows(&format!("{run} int4"), 1)[0]["status"], "wrong");
}

#[test]
fn a_kernel_that_rewrites_its_inputs_does_not_rewrite_the_answer() {
    let shader = SHADER.replace("<storage, read> lhs", "<storage, read_write> lhs");
    with(&shader, TOML).ok_row(RUN);
    let zeroing = shader.replace("sum += lhs", "if id.y == 150u { lhs[id.y * dims.K + k] = 0.0; } sum += lhs");
    let row = with(&zeroing, TOML).rows("gemm 600 600 8 --kernel k.toml --no-baseline", 1).remove(0);
    assert!(row["reason"].as_str().unwrap().contains("only in row 150"), "{row:#}");
}

#[test]
fn whatever_is_missing_or_misspelt_is_named_with_its_line() {
    for (old, new, words) in [
        ("K = \"K\"\n", "", &["from-an-engine.wgsl:4:23", "member `K`", "k.toml:13"][..]),
        ("K = \"K\"", "KK = \"K\"", &["k.toml:15", "`KK`", "M, K, N, alpha"]),
        ("K = \"K\"", "K = \"DEPTH\"", &["k.toml:15", "`DEPTH`"]),
        ("K = \"K\"", "K = -1", &["k.toml:15", "u32 cannot hold -1"]),
        ("K = \"K\"", "K = [1]", &["k.toml:15", "one value"]),
        ("rhs = \"b\"\n", "", &["k.toml:7", "bound to `b`", "`rhs` (from-an-engine.wgsl:8)"]),
        ("result = \"c\"\n", "", &["the output", "`result` (from-an-engine.wgsl:6)"]),
        ("rhs = ", "right = ", &["k.toml:9", "no variable `right`", "result, lhs, rhs, dims"]),
        ("\"b\"", "\"weights\"", &["k.toml:9", "`weights`"]),
        ("[uniforms.dims]", "[uniforms.sizes]", &["k.toml:13", "`sizes`"]),
        ("\"matmul\"", "\"main\"", &["k.toml:3", "`main`", "matmul"]),
        ("grid = ", "gird = ", &["k.toml:4", "`gird`"]),
        ("N / 8,", "N / TILE,", &["k.toml:4", "`TILE`"]),
        ("source = \"from", "source = \"not", &["k.toml:2", "cannot read"]),
        ("[bindings]", "[bindings", &["k.toml:7"]),
    ] {
        assert!(TOML.contains(old), "{old}");
        with(SHADER, &TOML.replace(old, new)).refuses(RUN, 2, words);
    }
    with(SHADER, TOML.split("# A member").next().unwrap()).refuses(RUN, 2, &[".wgsl:9:", "[uniforms.dims]"]);
    with(SHADER, TOML).refuses(&format!("{RUN} --dtype f16"), 2, &[".wgsl:6:", "holds f16"]);
    with(PASSES, &PASSES_TOML.replace("overrides.PARTS", "#")).refuses(RUN, 2, &[".wgsl:5:", "override `PARTS`"]);
}

#[test]
fn watch_runs_again_on_each_save_and_outlives_a_mistake() {
    let sandbox = with(SHADER, TOML);
    let mut command = sandbox.command(&format!("{RUN} --iters 3 --watch"));
    let (output, input) = std::io::pipe().unwrap();
    let mut child = command.stdin(Stdio::null()).stdout(input.try_clone().unwrap()).stderr(input).spawn().unwrap();
    drop(command);
    let mut lines = BufReader::new(output).lines().map(Result::unwrap);
    let mut next_run =
        || lines.by_ref().take_while(|line| !line.starts_with("watching")).collect::<Vec<_>>().join("\n");
    let mut runs = vec![next_run()];
    for (old, new) in [("var sum", "vra sum"), ("sum = 0.0", "sum = 1.0"), ("var sum", "var  sum")] {
        sandbox.write("from-an-engine.wgsl", SHADER.replace(old, new));
        runs.push(next_run());
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let said = ["ok ", "error: from-an-engine.wgsl:16", "wrong; the last good run took", "since the last good run ("];
    assert!(runs.iter().zip(said).all(|(run, words)| run.contains(words)), "{runs:#?}");
    assert!(!sandbox.path("results").exists());
}
