//! Quantised weights, against the formats' own libraries.

use rig::Rig;

use crate::sandbox::{Sandbox, suite};

const FORMATS: [&str; 6] = ["q4_0", "q8_0", "q4_k", "q6_k", "mxfp4", "int4"];

#[test]
fn gguf_and_onnx_runtime_decode_the_dumps_to_the_same_product() {
    let sandbox = Sandbox::new();
    for format in FORMATS {
        sandbox.ok_row(&format!("gemm 2 21 768 --weights {format} --dump {format}.safetensors"));
    }
    sandbox.ok_row("gemm 2 21 80 --weights int4 --group-size 16 --dump int4-16.safetensors");
    let Some(said) = sandbox.python("formats", &format!("decode_weights.py int4-16 {}", FORMATS.join(" "))) else {
        return;
    };
    assert_eq!(said.matches("agrees").count(), 7);
}

#[test]
fn every_format_is_right_in_the_tiled_kernels_and_as_a_browser_runs_it() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    sandbox.write("s.toml", suite([format!("op='gemm';m=[1,35];n=37;k=256;batch=2;dtype='f16';weights={FORMATS:?}")]));
    for (flag, tiled) in [("", "coop"), ("--portable", "register")] {
        let rows = sandbox.rows(&format!("run s.toml --cache hot --no-baseline {flag}"), 0);
        assert_eq!(rows.len(), 12);
        for row in rows {
            assert_eq!([&row["status"], &row["kernel"]], ["ok", if row["shape"]["m"] == 1 { "gemv" } else { tiled }]);
        }
    }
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
    sandbox.refuses("gemm 64 --weights q5_k", 2, &["q5_k", "mxfp4"]);
    sandbox.refuses("gemm 64 --weights q4_0 --group-size 64", 2, &["int4"]);
}

#[test]
fn every_row_of_a_score_is_one_that_quick_runs() {
    let listed = Sandbox::on(Rig::none()).stdout("run quick --list");
    let ids: Vec<_> = include_str!("../../assets/scores.toml").split('"').filter(|text| text.contains("/f")).collect();
    assert!(ids.iter().any(|id| id.contains("weights")));
    ids.iter().for_each(|id| assert!(listed.lines().any(|line| line.ends_with(id)), "{id}"));
}
