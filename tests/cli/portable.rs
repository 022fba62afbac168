//! `--portable` on a user's shader. Dawn, Chrome's WebGPU engine, gave the same verdict on each of these.

use crate::sandbox::Sandbox;

/// Each is the body of an entry point, and is what the error must say.
const REFUSED: &[(&str, &str)] = &[
    ("if id.x > 0u { return; } workgroupBarrier();", "uniform control flow"),
    ("for (var i = id.x; i < 9u; i++) { storageBarrier(); }", "uniform control flow"),
    ("for (var i = 0u; i < 9u; i++) { workgroupBarrier(); if id.x == i { break; } }", "uniform control flow"),
    ("var n = 0u; if id.x > 0u { n = 1u; } if n > 0u { wait(); }", "uniform control flow"),
    ("if w > 0u { workgroupBarrier(); }", "uniform control flow"),
    ("if c[0] > 0.0 { let x = workgroupUniformLoad(&w); }", "uniform control flow"),
    ("var n = 0u; put(&n, id.x); switch n { case 1u: { wait(); } default: {} }", "uniform control flow"),
    ("if same(id.x) > 0u { wait(); }", "uniform control flow"),
    ("if id.x > 0u { let x = subgroupAdd(1u); }", "a subgroup operation must"),
    ("let x = bitcast<vec2<f32>>(vec2(0x7fc00000u, 0u));", "infinite or NaN"),
    ("let x = pack2x16float(vec2(1e9, 0.0));", "f16 cannot hold"),
    ("let x = clamp(a[0], 1.0, 0.0);", "low limit"),
    ("let x = id.x + id.y & id.z;", "`+` and `&`"),
    ("let x = id.x * 2u << id.y;", "`*` and `<<`"),
    ("let x = id.x > 0u && id.y > 0u || id.z > 0u;", "`&&` and `||`"),
    ("loop { }", "no way out"),
    ("let x = 1lu;", "only wgpu"),
    ("subgroupBarrier();", "only wgpu"),
];

const ACCEPTED: &[&str] = &[
    "if g.x > 0u { return; } for (var i = g.y; i < u32(a[0]); i++) { wait(); }",
    "if id.x > 0u { c[0] = 1.0; } for (var i = id.x; i < 9u; i++) { if i == 3u { break; } } workgroupBarrier();",
    "var n = id.x; n = 2u; put(&n, g.x); if same(n) > workgroupUniformLoad(&w) { wait(); }",
    "let bits = 0x7f800000u; let x = bitcast<f32>(bits);",
    "let x = (id.x + 1u) & 3u & -(-1); let y = id.x << 1u > id.y + 1u && id.z >> 2u == 0u && !(id.x < 1u || true);",
    "var v: array<vec2<u32>, 2>= array<vec2<u32>, 2>(); v[0].x |= id.x * 2u + 1u; v[id.x & 1u].y >>= 1u + id.y;",
];

fn shader(body: &str) -> String {
    format!(
        "//! bindings: a, b, c\n//! grid: 1\nenable subgroups;
        @group(0) @binding(0) var<storage, read> a: array<f32>;
        @group(0) @binding(2) var<storage, read_write> c: array<f32>;
        var<workgroup> w: u32;
        fn same(x: u32) -> u32 {{ return x; }} fn put(p: ptr<function, u32>, x: u32) {{ *p = x; }}
        @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) g: vec3u) {{
        {body} }} fn wait() {{ workgroupBarrier(); }}"
    )
}

#[test]
fn what_a_browser_refuses_is_refused_with_its_line_and_nothing_else_is() {
    let sandbox = Sandbox::new();
    for (body, why) in REFUSED {
        sandbox.write("k.wgsl", shader(body));
        sandbox.refuses("shader gemm 8 --kernel k.wgsl --web", 2, &["k.wgsl:9:", "a browser would refuse", why]);
    }
    for body in ACCEPTED {
        sandbox.write("k.wgsl", shader(body));
        sandbox.stdout("shader gemm 8 --kernel k.wgsl --web");
    }
}

#[test]
fn a_shader_that_only_naga_accepts_runs_without_the_flag_alone() {
    let sandbox = Sandbox::new();
    for (text, line) in [
        (include_str!("../fixtures/kernels/portable-infinity.wgsl"), "k.wgsl:16:"),
        (include_str!("../fixtures/kernels/portable-barrier.wgsl"), "k.wgsl:20:"),
        (include_str!("../fixtures/kernels/portable-no-enable.wgsl"), "k.wgsl:20:"),
    ] {
        sandbox.write("k.wgsl", text);
        sandbox.refuses("gemm 64 --kernel k.wgsl --portable", 2, &[line]);
        sandbox.stdout("shader gemm 64 --kernel k.wgsl");
    }
}

#[test]
fn our_own_portable_kernels_pass_as_a_users_and_claim_no_browser() {
    let sandbox = Sandbox::new();
    let attention = "attention --heads 2 --seq 1 --kv-seq 99 --head-dim 16";
    for (shape, kernel) in
        [("gemm 64", "register"), ("gemm 1 64 256", "gemv"), (attention, "flash"), (attention, "split-kv")]
    {
        sandbox.write("k.wgsl", sandbox.stdout(&format!("shader {shape} --kernel {kernel} --portable")));
        sandbox.stdout(&format!("shader {shape} --kernel k.wgsl --portable"));
    }
    let row = sandbox.ok_row(&format!("{attention} --kernel k.wgsl --portable --no-baseline -o r.json"));
    assert_eq!(row["warnings"][0]["code"], "no_browser");
    assert!(!sandbox.stdout("report r.json").contains("(portable)"));
}
