//! `run arith`: the soft-float kernel, and the probes of subnormals, divergence and inputs.

use naga::{Expression, ScalarKind, valid};

use rig::{Rig, float_instructions};

use crate::sandbox::{Sandbox, suite};

const SAME_TILING: &str = "register --param tile_m=64,tile_n=64,tile_k=8,thread_m=4,thread_n=4";

/// How many expressions of `wgsl` have a floating-point value, and how many it has in all.
fn float_expressions(wgsl: &str) -> (usize, usize) {
    let module = naga::front::wgsl::parse_str(wgsl).unwrap();
    let info =
        valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all()).validate(&module).unwrap();
    let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let entries = module.entry_points.iter().enumerate().map(|(at, entry)| (&entry.function, info.get_entry_point(at)));
    let all = functions.chain(entries).flat_map(|(function, types)| {
        function.expressions.iter().map(|(handle, _): (_, &Expression)| types[handle].ty.inner_with(&module.types))
    });
    let kinds: Vec<_> = all.map(|inner| inner.scalar_kind()).collect();
    (kinds.iter().filter(|&&kind| kind == Some(ScalarKind::Float)).count(), kinds.len())
}

#[test]
fn nagas_ir_has_floats_in_the_f32_kernel_and_none_in_the_soft_one() {
    let of = |kernel| float_expressions(&Sandbox::new().stdout(&format!("shader gemm 250 --kernel {kernel}")));
    let (floats, all) = of("softfloat");
    assert!(floats == 0 && all > 300, "{floats} of {all}");
    assert!(of(SAME_TILING).0 > 100);
}

#[test]
fn radvs_gfx1030_code_has_float_instructions_in_the_f32_kernel_and_none_in_the_soft_one() {
    let Some(rig) = Rig::radv("navi21") else { return };
    let sandbox = Sandbox::on(rig);
    let of = |kernel| {
        let listing = sandbox.stdout(&format!("shader gemm 250 --kernel {kernel} --format isa"));
        assert!(listing.contains("s_barrier") && listing.lines().count() > 300, "{listing}");
        float_instructions::found_in(&listing)
    };
    assert_eq!(of("softfloat"), Vec::<String>::new());
    assert!(of(SAME_TILING).len() >= 128);
}

#[test]
fn soft_float_matches_its_twin_in_any_layout_at_any_scale_and_when_its_sums_are_split() {
    let sandbox = Sandbox::new();
    for shape in [
        "70 65 33 --batch 2 --trans-a --lda 72 --ldc 66",
        "9 70 300 --trans-b --input-range 0.001",
        "9 70 300 --trans-b --input-range 10000",
        "2 3 40000",
    ] {
        let row = sandbox.ok_row(&format!("gemm {shape} --kernel softfloat"));
        assert_eq!((&row["arithmetic"], row["launches"] == 1), (&"soft-float".into(), !shape.contains("40000")));
    }
    assert_eq!(sandbox.ok_row("gemm 8")["arithmetic"], "f32");
}

#[test]
fn one_rounding_that_differs_from_the_twin_is_wrong_though_within_the_bound() {
    let sandbox = Sandbox::new();
    let shader = sandbox.stdout("shader gemm 20 --kernel softfloat");
    sandbox.write("ties_away.wgsl", shader.replace("0x3fu + ((wide >> 7u) & 1u)", "0x40u"));
    let row = &sandbox.rows("gemm 20 --kernel ties_away.wgsl --no-baseline", 1)[0];
    assert!(row["reason"].as_str().unwrap().contains("not those of the soft-float twin"), "{row:#}");
}

#[test]
fn the_suite_ends_with_its_answers() {
    let sandbox = Sandbox::new();
    let table = sandbox.stdout("run arith --iters 1 -o r.json");
    for words in ["f32 of the same tiling", "subnormals  f32, wgpu: ", "f16, wgpu: ", "mixed", "32-way"] {
        assert!(table.contains(words), "{table}");
    }
    assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
    let record: serde_json::Value = serde_json::from_slice(&std::fs::read(sandbox.path("r.json")).unwrap()).unwrap();
    for row in record["results"].as_array().unwrap().iter().filter(|row| row["op"] != "gemm") {
        let has_subnormals = row["op"] == "subnormal" && row["shape"]["inputs"] != "normal";
        assert_eq!((&row["status"], row["subnormals"].is_string()), (&"ok".into(), has_subnormals), "{row:#}");
    }
}

#[test]
fn a_driver_that_runs_nothing_passes_no_probe_though_zeros_mean_flushed() {
    let Some(rig) = Rig::radv("navi21") else { return };
    let sandbox = Sandbox::on(rig);
    let rows = [
        "op='subnormal';inputs=['subnormal','mixed'];dtype=['f32','f16']",
        "op='divergence';ways=4",
        "op='gemm';m=8;inputs='zeros'",
    ];
    sandbox.write("s.toml", suite(rows));
    for row in sandbox.rows("run s.toml --cache hot", 1) {
        assert!(row["status"] == "wrong" && row.get("subnormals").is_none(), "{row:#}");
    }
}

#[test]
fn zeros_and_integers_are_what_is_timed_and_hide_no_fault() {
    let sandbox = Sandbox::new();
    for (inputs, values) in [("zeros", &[0.0f32][..]), ("integers", &[-1.0, 0.0, 1.0])] {
        let row = sandbox.ok_row(&format!("gemm 16 --inputs {inputs} --dump d"));
        assert_eq!(row["id"], format!("gemm/f32/m=16,n=16,k=16,inputs={inputs}"));
        let dump = std::fs::read(sandbox.path("d")).unwrap();
        let dump = safetensors::SafeTensors::deserialize(&dump).unwrap();
        let a: Vec<_> = dump.tensor("a").unwrap().data().as_chunks().0.iter().map(|&x| f32::from_le_bytes(x)).collect();
        assert!(a.iter().all(|x| values.contains(x)) && values.iter().all(|x| a.contains(x)));
    }
    sandbox.write("lazy.wgsl", include_str!("../../examples/kernels/gemm.wgsl").replace("= sum;", "= 0.0;"));
    assert_eq!(sandbox.rows("gemm 16 --inputs zeros --kernel lazy.wgsl --no-baseline", 1)[0]["status"], "wrong");

    sandbox.write("s.toml", suite(["op='gemm';m=16;inputs=['random','integers','zeros']"]));
    let table = sandbox.stdout("run s.toml --iters 1");
    assert!(table.contains("inputs      f32, wgpu/register: random ") && table.contains(", zeros "), "{table}");
}
