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
    ];
    sandbox.write("s.toml", suite(rows));
    let report = sandbox.run("run s.toml --cache hot --iters 1").stderr;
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
