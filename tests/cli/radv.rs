//! AMD's real driver and compiler, with no card under them.

use rig::Rig;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_no_rate, suite};

fn everything_compiles_and_nothing_passes(chip: &str, has_matrices: bool) {
    let Some(rig) = Rig::radv(chip) else { return };
    let sandbox = Sandbox::on(rig);
    assert!(sandbox.stdout("info").contains("subgroup  32–64"));
    let rows = [
        "op='gemm';m=[64,1536];dtype=['f32','f16']",
        "op='gemm';m=1535;n=1537;k=33;trans_a=true;trans_b=true;beta=1;dtype='f16';acc=['f32','f16']",
        "op='attention';heads=2;seq=33;kv_seq=129;head_dim=[17,128,256];causal=true;dtype=['f32','f16']",
        "op='norm';rows=3;hidden=4096",
    ];
    sandbox.write("all.toml", suite(rows));
    for row in sandbox.rows("run all.toml --kernel all --cache hot --require-gpu", 1) {
        let lacks = match row["kernel"].as_str().unwrap() {
            "coop" | "flash-coop" => row["dtype"] == "f32" || !has_matrices,
            "split-f16" => row["dtype"] == "f16" || !has_matrices,
            "coop-scalar" => row["dtype"] == "f32" || row["shape"]["trans_a"] == true,
            "softfloat" => row["dtype"] == "f16",
            "gemv" => row["acc"] == "f16",
            // These take quantised weights, and the test of spills compiles them.
            "gemv-row" | "int8" => true,
            _ => false,
        };
        assert_eq!(row["status"], if lacks { "skipped" } else { "wrong" }, "{row:#}");
        assert!(lacks || row["reason"].as_str().unwrap().contains("not running shaders"), "{row:#}");
        assert_no_rate(&row);
    }
}

#[test]
fn every_shader_compiles_for_rdna2_and_every_row_is_wrong() {
    everything_compiles_and_nothing_passes("navi21", false);
}

#[test]
fn every_shader_compiles_for_rdna3_and_every_row_is_wrong() {
    everything_compiles_and_nothing_passes("navi31", true);
}

/// The cost model's first choices from assumed peaks, before any compiler has had its say.
fn nothing_spills(chip: &str, wave: u32) {
    let Some(rig) = Rig::radv(chip) else { return };
    let sandbox = Sandbox::on(rig.with("RADV_PERFTEST", if wave == 32 { "cswave32" } else { "" }));
    let listed = include_str!("../fixtures/first-choices.txt");
    sandbox.write("steps", listed);
    let ran = sandbox.shell("wgbench tilings --most 1 --untimed < steps");
    let steps: Vec<Value> = ran.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    assert_eq!(steps.len(), listed.lines().count(), "{}", ran.stderr);
    for step in steps {
        assert_eq!(step["tilings"][0][3], 0, "{chip} at waves of {wave} spills in {step}");
    }
}

#[test]
fn no_default_kernel_spills_on_rdna2() {
    nothing_spills("navi21", 32);
    nothing_spills("navi21", 64);
}

#[test]
fn no_default_kernel_spills_on_rdna3() {
    nothing_spills("navi31", 32);
    nothing_spills("navi31", 64);
}

/// This driver runs nothing, so no run of it leaves a choice behind, and the test plants one.
#[test]
fn a_remembered_choice_is_used_unless_it_is_refused_stale_or_damaged() {
    let Some(rig) = Rig::radv("navi21") else { return };
    let sandbox = Sandbox::on(rig);
    let device: Value = serde_json::from_str(&sandbox.stdout("info --json")).unwrap();
    let params = json!({
        "tile_m": 64, "tile_n": 128, "tile_k": 16, "thread_m": 8, "thread_n": 8,
        "band": 8, "buffers": 1, "splits": 1, "unroll": 16, "vector": 4,
    });
    let [name, driver] = ["name", "driver"].map(|key| device[0][key].as_str().unwrap().to_owned());
    let version = format!("{name}, Vulkan {driver}, shaders {}", wgbench::Tuned::shaders_version());
    let key = "wgpu gemm f32/f32 a=f32:1x1x64x64/64 b=f32:1x1x64x64/64 c=f32:1x1x64x64/64";
    let stored = |version: &str| {
        json!({"version": version, "choices": {key: {"kernel": "register", "params": params, "by": "timing"}}})
            .to_string()
    };
    std::fs::create_dir_all(sandbox.path("cache/wgbench/chosen")).unwrap();
    for (text, flags, is_used) in [
        (stored(&version), "", true),
        (stored(&version), "--no-tuned", false),
        (stored("0"), "", false),
        ("{".to_owned(), "", false),
    ] {
        sandbox.write("cache/wgbench/chosen/vulkan-amd-radeon-rx-6800-radv.json", text);
        let shader = sandbox.stdout(&format!("shader gemm 64 {flags}"));
        assert_eq!(shader.contains("const THREAD_N = 8u;"), is_used, "{flags}");
    }
}

#[test]
fn too_many_sums_do_show_as_spills() {
    let Some(rig) = Rig::radv("navi21") else { return };
    let sandbox = Sandbox::on(rig.with("RADV_DEBUG", "shaderstats,nocache"));
    let report =
        sandbox.run("gemm 256 --cache hot --param tile_m=128,tile_n=128,tile_k=4,thread_m=16,thread_n=16").stderr;
    assert!(report.lines().filter_map(|line| line.strip_prefix("Spilled VGPRs:")).any(|count| count.trim() != "0"));
}

#[test]
fn a_row_tells_its_registers_and_warns_of_spills_even_when_it_is_wrong() {
    let Some(rig) = Rig::radv("navi21") else { return };
    let sandbox = Sandbox::on(rig);
    let row = |params: &str| {
        sandbox.rows(&format!("gemm 256 --cache hot --param tile_m=128,tile_n=128,tile_k=4,{params}"), 1).remove(0)
    };
    let (fits, spills) = (row("thread_m=8,thread_n=8"), row("thread_m=16,thread_n=16"));
    assert!((64..256).contains(&fits["resources"]["registers"].as_u64().unwrap()), "{fits:#}");
    assert!(fits["resources"]["workgroup_bytes"].as_u64() >= Some(4096) && fits["resources"]["spill_bytes"] == 0);
    assert!(spills["resources"]["spill_bytes"].as_u64() > Some(0), "{spills:#}");
    assert_eq!([&fits, &spills].map(|row| row["warnings"].to_string().contains("spills")), [false, true]);
    assert!(sandbox.run("gemm 64 --iters 1 -v").stdout.contains("registers"));
}

#[test]
fn the_shader_that_is_printed_is_the_one_that_runs() {
    let Some(rig) = Rig::radv("navi31") else { return };
    let sandbox = Sandbox::on(rig);
    assert!(sandbox.stdout("shader gemm 256 --dtype f16 --format isa").contains("v_wmma_f32_16x16x16_f16"));
    let size =
        |flag: &str| sandbox.command(&format!("shader gemm 256 --format spirv {flag}")).output().unwrap().stdout.len();
    assert!(0 < size("") && size("") < size("--portable"), "only the portable one has run-time checks");
    Sandbox::new().refuses("shader gemm 64 --format isa", 2, &["machine code", "RADV"]);
}
