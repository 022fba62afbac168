//! AMD's real driver and compiler, with no card under them.

use crate::{
    rig::Rig,
    sandbox::{Sandbox, assert_no_rate, suite},
};

fn everything_compiles_and_nothing_passes(chip: &str, has_matrices: bool) {
    let Some(rig) = Rig::radv(chip) else { return };
    let sandbox = Sandbox::on(rig);
    assert!(sandbox.stdout("info").contains("subgroup  32–64"));
    let rows = [
        "op='gemm';m=[64,1536];dtype=['f32','f16']",
        "op='gemm';m=1535;n=1537;k=33;trans_a=true;trans_b=true;beta=1;dtype='f16';acc=['f32','f16']",
        "op='attention';heads=2;seq=129;head_dim=[17,128,256];causal=true;dtype=['f32','f16']",
    ];
    sandbox.write("all.toml", suite(rows));
    for row in sandbox.rows("run all.toml --kernel all --cache hot --require-gpu", 1) {
        let lacks = row["kernel"].as_str().unwrap().ends_with("coop") && (row["dtype"] == "f32" || !has_matrices);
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
