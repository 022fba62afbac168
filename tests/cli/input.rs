//! Bad input gets its cause and its remedy, and never a panic.

use rig::Rig;

use crate::sandbox::Sandbox;

#[test]
fn bad_flags_are_refused_before_any_device_is_needed() {
    let sandbox = Sandbox::on(Rig::none());
    for (args, words) in [
        ("gemm 0", &["`m`", "from 1"][..]),
        ("gemm -5", &["`m`", "-5"]),
        ("gemm 4 4", &["`k` is missing"]),
        ("gemm 99999999999999999999999", &["limit of 16777216"]),
        ("gemm 64 --iters 0", &["--iters", "from 1"]),
        ("gemm 64 --iters 1000000", &["limit of 100000"]),
        ("gemm 64 --warmup 999999999999", &["--warmup", "limit"]),
        ("gemm 8 16 32 --lda 31", &["`lda` is 31", "32 or more"]),
        ("gemm 8 16 32 --trans-b --ldb 16", &["`ldb` is 16", "32 or more"]),
        ("gemm 64 --alpha nan", &["finite"]),
        ("gemm 64 --alpha 0", &["must not be 0"]),
        ("gemm 64 --dtype f64", &["f32, f16, bf16, tf32"]),
        ("gemm 64 --acc f16", &["with f32 inputs", "must be f32"]),
        ("gemm 64 --input-range 0", &["--input-range", "0.001"]),
        ("gemm 4096 --dtype f16 --input-range 500", &["too large", "--input-range"]),
        ("gemm 64 --kernel flash", &["unknown kernel `flash`", "naive, tiled, register"]),
        ("gemm 64 --kernel missing.wgsl", &["cannot read missing.wgsl"]),
        ("gemm 64 --kernel all --dump x", &["one row"]),
        ("attention --heads 12 --kv-heads 5", &["not divisible", "1, 2, 3, 4, 6, 12"]),
        ("attention --head-dim 577", &["limit of 576"]),
        ("attention --dtype f16 --acc f16", &["f32 only"]),
        ("doctor --self-test --adapter all", &["one card at a time"]),
        ("run slow", &["unknown suite `slow`", "quick", "FILE.toml", "FILE.csv"]),
    ] {
        sandbox.refuses(args, 2, words);
    }
}

#[test]
fn what_the_device_cannot_take_is_refused_with_the_figures() {
    let sandbox = Sandbox::new();
    for (args, words) in [
        ("gemm 64 --adapter radeon", &["unknown adapter `radeon`", "0 (llvmpipe"][..]),
        ("gemm 1000000", &["needs 10.9 TiB"]),
        ("gemm 16777216 --batch 16777216", &["needs over 16.0 EiB"]),
        ("attention --batch 100000 --seq 100000", &["needs 596 TiB"]),
        ("gemm 64 --param tile=4", &["`tile`", "tile_k"]),
        ("gemm 64 --param tile_m=0", &["from 1"]),
        ("gemm 64 --param tile_k=5", &["const_assert"]),
        ("gemm 64 --param thread_m=1000", &["register.wgsl"]),
        ("gemm 64 -o /proc/none/x.json", &["cannot write /proc/none/x.json"]),
    ] {
        sandbox.refuses(args, 2, words);
    }
    assert!(!sandbox.path("results").exists());
}

#[test]
fn having_no_gpu_is_exit_3_with_what_to_install() {
    for args in ["", "info", "gemm 64"] {
        Sandbox::on(Rig::none()).refuses(args, 3, &["libvulkan1", "mesa-vulkan-drivers"]);
    }
    Sandbox::new().refuses("gemm 64 --require-gpu", 3, &["llvmpipe", "software adapter"]);
}

#[test]
fn a_faulty_suite_is_refused_with_its_file_line_and_key() {
    let sandbox = Sandbox::on(Rig::none());
    let long = format!("[{}]", ["1"; 200].join(","));
    for (text, words) in [
        ("[[row]]\nop = 'gemm'\nm = 4\nbacth = 2", &["s.toml:4", "unknown key `bacth`", "batch"][..]),
        ("[[row]]\nop = 'gemm'\nm = 'big'", &["s.toml:3", "`m` must be a whole number"]),
        ("\n[[row]]\nop = 'attention'\nheads = 2", &["s.toml:2", "`seq` is missing"]),
        ("[[row]]\nop = 'gemm'\nm = 4\nkernel = 'fast'", &["s.toml:4", "unknown kernel"]),
        ("[[row]]\nop = 'gemm'\nm = 4\nalpha = nan", &["s.toml:4", "`alpha`"]),
        ("[[rows]]", &["s.toml:1", "`rows`"]),
        ("budget_s = -1", &["s.toml:1", "positive"]),
        ("[[row]\n", &["s.toml:1"]),
        ("", &["no rows"]),
        (&format!("[[row]]\nop = 'gemm'\nm = {long}\nn = {long}\nk = {long}"), &["s.toml:4", "limit of 10000 rows"]),
    ] {
        sandbox.write("s.toml", text);
        sandbox.refuses("run s.toml", 2, words);
    }
}

#[test]
fn a_faulty_shader_is_refused_with_its_file_and_line() {
    let sandbox = Sandbox::new();
    let header = "//! bindings: a, b, c\n//! grid: 1\n";
    let main = "@compute @workgroup_size(1) fn main() {}";
    for (text, words) in [
        (main.to_owned(), &["k.wgsl:1", "//! bindings"][..]),
        (format!("{header}//! gird: 2"), &["k.wgsl:3", "unknown header key `gird`"]),
        (format!("{header}{main}\nconst X = nothing;"), &["k.wgsl:4:11", "nothing"]),
        (format!("{}{main}", header.replace('1', "N / TILE")), &["`TILE`"]),
        (format!("{}{main}", header.replace('1', "(N + 15) / 16")), &["`(N + 15) / 16`", "round up twice"]),
        (
            format!("{header}@group(0) @binding(0) var<storage, read_write> a: array<f32>;\n{main}"),
            &["`a`", "var<storage, read>"],
        ),
        (format!("{}{main}", header.replace(", c", ", o")), &["does not bind this operation's output"]),
    ] {
        sandbox.write("k.wgsl", text);
        sandbox.refuses("gemm 8 --dtype f16 --kernel k.wgsl", 2, words);
    }
}
