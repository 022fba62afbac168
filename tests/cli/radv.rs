//! AMD's real driver and compiler, with no card under them.

use rig::Rig;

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

/// The default kernels of large workloads, by the compiler's own statistics.
fn nothing_spills(chip: &str, wave: u32) {
    let Some(rig) = Rig::radv(chip) else { return };
    let switch = if wave == 32 { "cswave32" } else { "" };
    let sandbox = Sandbox::on(rig.with("RADV_DEBUG", "shaderstats,nocache").with("RADV_PERFTEST", switch));
    let rows = [
        "op='gemm';m=[1,2048];n=2048;k=512;trans_b=[false,true];dtype=['f32','f16']",
        "op='attention';heads=2;kv_heads=1;seq=[1,256];kv_seq=256;head_dim=[64,128];causal=true;dtype=['f32','f16']",
        "op='gemm';m=[16,32];n=4096;k=512;trans_b=true;dtype=['f32','f16','bf16']",
        "op='gemm';m=[64,512];n=2048;k=2048;trans_b=true;dtype='bf16'",
        "op='gemm';m=[1,8,1024];n=2048;k=512;dtype='f16';weights=['q4_0','q6_k']",
        "op='attention';heads=8;kv_heads=2;seq=[1,8];kv_seq=2048;head_dim=128;dtype='f16'",
        "op='attention';heads=2;seq=256;head_dim=[80,192,256];dtype='f16'",
    ];
    sandbox.write("s.toml", suite(rows));
    let report = sandbox.run("run s.toml --cache hot --iters 1 --no-baseline").stderr;
    let values = |name: &str| -> Vec<u32> {
        report.lines().filter_map(|line| line.strip_prefix(name)?.trim().parse().ok()).collect()
    };
    assert!(values("Spilled VGPRs:").len() >= 16, "{report}");
    for statistic in ["Spilled VGPRs:", "Scratch size:"] {
        assert!(
            values(statistic).iter().all(|&value| value == 0),
            "{chip}, wave {wave}: {statistic} {:?}",
            values(statistic)
        );
    }
    assert!(
        values("Subgroups per SIMD:").iter().all(|&waves| waves >= 2),
        "{chip}: {:?}",
        values("Subgroups per SIMD:")
    );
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
