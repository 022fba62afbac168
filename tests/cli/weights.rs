//! Quantised weights, against the formats' own libraries.

use rig::Rig;

use crate::sandbox::{Sandbox, suite};

/// Each family has tests of its own, so that they run side by side.
const SMALL_BLOCKS: [&str; 8] = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl", "mxfp4", "nvfp4"];
const K_QUANTS: [&str; 7] = ["q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "tq1_0", "tq2_0"];
const I_QUANTS: [&str; 8] = ["iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s", "iq4_xs"];
const SCALES_APART: [&str; 3] = ["int4", "int8", "fp8"];

#[test]
fn every_format_is_in_a_family_here_and_in_the_manual() {
    let mut tested = [&SMALL_BLOCKS[..], &K_QUANTS, &I_QUANTS, &SCALES_APART].concat();
    let mut known = wgbench::Workload::weight_formats();
    tested.sort_unstable();
    known.sort_unstable();
    assert_eq!(tested, known);
    for format in known {
        assert!(include_str!("../../docs/formats.md").contains(&format!("| `{format}` |")), "{format}");
    }
}

/// Each of `dumps` is a name that starts with its format, and the rest of its command.
fn their_own_libraries_decode(dumps: &[(&str, String)]) {
    let sandbox = Sandbox::new();
    for (name, args) in dumps {
        sandbox.ok_row(&format!("gemm 2 21 {args} --no-baseline --dump {name}.safetensors"));
    }
    let names: Vec<_> = dumps.iter().map(|dump| dump.0).collect();
    let Some(said) = sandbox.python("formats", &format!("decode_weights.py {}", names.join(" "))) else { return };
    assert_eq!(said.matches("agrees").count(), dumps.len());
}

fn dump_of(format: &str) -> (&str, String) {
    (format, format!("768 --weights {format}"))
}

#[test]
fn gguf_decodes_the_dumps_of_small_blocks_to_the_same_product() {
    their_own_libraries_decode(&SMALL_BLOCKS.map(dump_of));
}

#[test]
fn gguf_decodes_the_dumps_of_k_quants_to_the_same_product() {
    their_own_libraries_decode(&K_QUANTS.map(dump_of));
}

#[test]
fn gguf_decodes_the_dumps_of_i_quants_to_the_same_product() {
    their_own_libraries_decode(&I_QUANTS.map(dump_of));
}

#[test]
fn onnx_runtime_and_numpy_decode_the_dumps_whose_scales_lie_apart() {
    let others = [
        ("int4-16", "80 --weights int4 --group-size 16"),
        ("int8-16", "80 --weights int8 --group-size 16"),
        ("fp8-128", "768 --weights fp8 --group-size 128"),
        ("fp8-ragged", "80 --weights fp8"),
    ];
    their_own_libraries_decode(
        &[&SCALES_APART.map(dump_of)[..], &others.map(|(name, args)| (name, args.into()))].concat(),
    );
}

/// `coop` fetches runs in the fewest loads, a browser decodes them without subnormal numbers, and `register` takes
/// four weights at a time.
fn right_in_every_kernel(formats: &[&str]) {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    // The reference kernel takes four at a time too, in every row, so one format is enough for `register`.
    for (m, flag, kernel, formats) in [
        (35, "", "coop", formats),
        (1, "--portable", "gemv-row", formats),
        (35, "--portable", "register", &formats[..1]),
    ] {
        sandbox.write("s.toml", suite([format!("op='gemm';m={m};n=37;k=256;batch=2;dtype='f16';weights={formats:?}")]));
        let rows = sandbox.rows(&format!("run s.toml --cache hot --no-baseline {flag}"), 0);
        assert_eq!(rows.len(), formats.len());
        rows.iter().for_each(|row| assert_eq!([&row["status"], &row["kernel"]], ["ok", kernel]));
    }
}

#[test]
fn small_blocks_are_right_in_the_tiled_kernels_and_as_a_browser_runs_them() {
    right_in_every_kernel(&SMALL_BLOCKS);
}

#[test]
fn k_quants_are_right_in_the_tiled_kernels_and_as_a_browser_runs_them() {
    right_in_every_kernel(&K_QUANTS);
}

#[test]
fn i_quants_are_right_in_the_tiled_kernels_and_as_a_browser_runs_them() {
    right_in_every_kernel(&I_QUANTS);
}

#[test]
fn scales_that_lie_apart_are_right_in_the_tiled_kernels_and_as_a_browser_runs_them() {
    right_in_every_kernel(&SCALES_APART);
}

#[test]
fn a_users_kernel_gets_the_codebook_with_the_functions_that_it_includes() {
    let (sandbox, gemm) = (Sandbox::new(), "gemm 2 9 256 --weights iq3_s");
    sandbox.write("k.wgsl", sandbox.stdout(&format!("shader {gemm}")));
    sandbox.ok_row(&format!("{gemm} --kernel k.wgsl --no-baseline"));
    assert!(sandbox.stdout(&format!("shader {gemm} --web")).contains("read-only-storage, u32 [16843009, "));
}

/// q4_k and q6_k are read out of order, and A must follow them however it is stored and cut.
#[test]
fn a_is_read_in_the_order_of_the_weights() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    for flags in [
        "3 21 512 --dtype f16 --weights q4_k --trans-a --kernel gemv",
        "35 21 512 --dtype f16 --weights q6_k --trans-a --kernel coop",
        "35 21 256 --dtype bf16 --weights q4_k --kernel coop --param tile_k=96",
    ] {
        sandbox.ok_row(&format!("gemm {flags} --no-baseline"));
    }
}

/// Rows of 2,048 weights all start with a whole load, so `gemv-row` leaves these formats' codes turned, and turns A to
/// match. Those of 768 do not, except in q4_0.
#[test]
fn a_is_turned_as_the_codes_of_each_block_are() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let (sandbox, gemm) = (Sandbox::on(rig), "op='gemm';m=1;n=11;dtype='f16'");
    let rows = [
        format!("{gemm};k=2048;weights=['q4_0','q3_k','q6_k','tq2_0'];activations=['float','int8']"),
        format!("{gemm};k=768;weights=['q3_k','q6_k']"),
    ];
    sandbox.write("s.toml", suite(rows));
    let rows = sandbox.rows("run s.toml --cache hot --no-baseline", 0);
    let is_right = |row: &&serde_json::Value| row["status"] == "ok" && row["kernel"].to_string().contains("gemv-row");
    assert_eq!(rows.iter().filter(is_right).count(), 10);
}

/// `gemv-row`'s first two lanes fetch C early. In the wider tile a later lane has columns too.
#[test]
fn one_row_adds_c_in_every_lane_and_up_to_any_edge() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    for (n, tiling) in [(131, "lanes=2,trips=2"), (131, "lanes=4,trips=12"), (132, "lanes=4,trips=12")] {
        sandbox.ok_row(&format!(
            "gemm 1 {n} 256 --weights q4_0 --beta 2 --kernel gemv-row --param {tiling} --no-baseline"
        ));
    }
}

#[test]
fn a_quantised_row_counts_its_stored_bytes_and_stands_beside_f16() {
    let sandbox = Sandbox::new();
    let rows = sandbox.rows("gemm 1 64 256 --weights q4_0", 0);
    assert_eq!(
        [&rows[0]["id"], &rows[1]["id"]],
        ["gemm/f32/m=1,n=64,k=256,weights=q4_0", "gemm/f16/m=1,n=64,k=256,trans_b=true"]
    );
    let bytes = rows[0]["gbps"].as_f64().unwrap() * rows[0]["median_ms"].as_f64().unwrap() * 1e6;
    assert_eq!(bytes.round(), f64::from(4 * 256 + 64 * 8 * 18 + 4 * 64));
    assert!(sandbox.stdout("gemm 1 64 256 --weights q4_0 --iters 1").contains("vs f16"));
    assert!(sandbox.stdout("shader gemm 1 64 256 --weights q4_k --web").contains("q4_k [1, 64, 256]"));
}

#[test]
fn a_kernel_that_misreads_a_block_is_wrong() {
    let sandbox = Sandbox::new();
    let kernel = |scale_at: &str| {
        format!(
            "//! bindings: a, b, c\n//! grid: N, M\n@group(0) @binding(0) var<storage> a: array<f32>;\n\
             @group(0) @binding(1) var<storage> b: array<u32>;\n@group(0) @binding(2) var<storage, read_write> c: array<f32>;\n\
             fn byte(at: u32) -> u32 {{ return (b[at / 4u] >> (at % 4u * 8u)) & 255u; }}\n\
             @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>) {{\n\
             var sum = 0.0; for (var k = 0u; k < K; k++) {{ let block = (id.x * K + k) / 32u * 18u; let first = {scale_at};\n\
             let code = (byte(block + 2u + k % 16u) >> (k / 16u % 2u * 4u)) & 15u;\n\
             sum += a[id.y * K + k] * (f32(code) - 8.0) * unpack2x16float(byte(first) | (byte(first + 1u) << 8u)).x; }}\n\
             c[id.y * N + id.x] = sum; }}\n"
        )
    };
    for (scale, code, status) in [("block", 0, "ok"), ("id.x * K / 32u * 18u", 1, "wrong")] {
        sandbox.write("k.wgsl", kernel(scale));
        assert_eq!(sandbox.rows("gemm 2 9 96 --weights q4_0 --kernel k.wgsl --no-baseline", code)[0]["status"], status);
    }
}

#[test]
fn weights_that_cannot_be_stored_are_refused() {
    let sandbox = Sandbox::on(Rig::none());
    sandbox.refuses("gemm 1 64 100 --weights q4_0", 2, &["100", "blocks of 32", "128"]);
    sandbox.refuses("ffn --hidden 96 --weights q6_k", 2, &["`hidden`", "blocks of 256", "q4_0"]);
    sandbox.refuses("gemm 64 --weights q7_k", 2, &["q7_k", "mxfp4"]);
    sandbox.refuses("gemm 64 --weights q4_0 --group-size 64", 2, &["int4", "fp8"]);
    sandbox.refuses("gemm 1 8 24 --weights fp8", 2, &["24", "16", "32"]);
}

#[test]
fn every_row_of_a_score_is_one_that_quick_runs() {
    let listed = Sandbox::on(Rig::none()).stdout("run quick --list");
    let ids: Vec<_> = include_str!("../../assets/scores.toml").split('"').filter(|text| text.contains("/f")).collect();
    assert!(ids.iter().any(|id| id.contains("weights")));
    ids.iter().for_each(|id| assert!(listed.lines().any(|line| line.ends_with(id)), "{id}"));
}
