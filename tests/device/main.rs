//! What `info`, `doctor` and the peaks say of real drivers.

#[allow(dead_code, reason = "shared with the other test binaries")]
#[path = "../cli/sandbox.rs"]
mod sandbox;

use rig::Rig;
use sandbox::{Sandbox, assert_no_rate, suite};
use serde_json::{Value, json};

fn json_of(sandbox: &Sandbox, args: &str) -> Value {
    serde_json::from_str(&sandbox.stdout(&format!("{args} --json"))).unwrap()
}

#[test]
fn the_observed_subgroup_is_the_drivers_and_a_check_holds_it_to_what_is_expected() {
    for size in [4, 8, 16] {
        let Some(rig) = Rig::lavapipe(size) else { return };
        let sandbox = Sandbox::on(rig);
        let device = &json_of(&sandbox, &format!("info --check --expect-subgroup {size}"))[0];
        assert_eq!(device["subgroup"]["observed"], size);
        assert!(device.get("compute_units").is_none());
        let ran = sandbox.run("info --expect-subgroup 32");
        assert!(ran.code == 1 && ran.stderr.contains(&format!("of 32, and found {size}")), "{ran:?}");
    }
}

#[test]
fn radv_counts_active_units_and_probes_that_do_not_run_give_no_figure() {
    for (chip, units) in [("navi21", 60), ("navi31", 96)] {
        let Some(rig) = Rig::radv(chip) else { return };
        let sandbox = Sandbox::on(rig);
        let device = &json_of(&sandbox, &format!("info --compute-units 7 --expect-cus {units}"))[0];
        let (counts, sizes) = (&device["compute_units"], &device["subgroup"]);
        assert_eq!((&counts["value"], &device["overrides"]), (&json!(units), &json!({"compute_units": 7})));
        assert_eq!([&sizes["min"], &sizes["max"], &sizes["observed"]], [&json!(32), &json!(64), &Value::Null]);
        let timing = counts["sources"].as_array().unwrap().last().unwrap();
        assert!(timing["source"] == "timing" && timing["value"].is_null(), "{timing}");
        assert_eq!(sandbox.run("info --expect-cus 80").code, 1);
        assert_eq!(sandbox.run("info --expect-subgroup 64").code, 1);
    }
}

#[test]
fn no_peak_passes_on_a_driver_that_runs_nothing() {
    let Some(rig) = Rig::radv("navi31") else { return };
    for row in Sandbox::on(rig).rows("run peak", 1) {
        assert_eq!(row["status"], "wrong", "{row:#}");
        assert_no_rate(&row);
    }
}

#[test]
fn the_wave_size_changes_what_radv_compiles_and_is_refused_elsewhere() {
    Sandbox::new().refuses("gemm 64 --wave-size 32", 2, &["--wave-size", "no switch"]);
    Sandbox::new().refuses("gemm 64 --wave-size 48", 2, &["32", "64"]);
    Sandbox::on(Rig::system().with("WGBENCH_WAVE_SIZE", "64")).refuses("info", 2, &["WGBENCH_WAVE_SIZE"]);
    let Some(rig) = Rig::radv("navi31") else { return };
    let sandbox = Sandbox::on(rig.with("RADV_DEBUG", "shaders,nocache").with("RADV_PERFTEST", "cswave32"));
    for (size, other) in [(32, 64), (64, 32)] {
        let ran = sandbox.run(&format!("gemm 64 --cache hot --iters 1 --json --wave-size {size}"));
        assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["device"]["overrides"]["wave_size"], size);
        // The mask of active lanes has a bit for each.
        let has_masks = |bits: u32| ran.stderr.contains(&format!("saveexec_b{bits}"));
        assert!(has_masks(size) && !has_masks(other), "waves of {size}");
    }
    // Exit 1, since the memory peaks are wrong on this driver.
    let row = &sandbox.rows("gemm 64 --dtype f16 --kernel coop --wave-size 32", 1)[0];
    assert!(row["status"] == "skipped" && row["reason"].as_str().unwrap().contains("keeps waves of 64"), "{row:#}");
}

#[test]
fn assumed_compute_units_steer_the_tiles() {
    let Some(rig) = Rig::radv("navi21") else { return };
    let tiles = |units: &str| {
        let sandbox = Sandbox::on(rig.clone().with("WGBENCH_COMPUTE_UNITS", units));
        sandbox.rows("gemm 512 --cache hot", 1)[0]["params"].clone()
    };
    assert_ne!(tiles("1"), tiles("1000"));
}

#[test]
fn every_peak_is_checked_exactly() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    sandbox.write("more.toml", "include = ['peak']\n[[row]]\nop='peak'\nkind='matrix'\ndtype='f16'\nacc='f16'");
    let rows = sandbox.rows("run more.toml", 0);
    assert_eq!(rows.len(), 12);
    for row in rows {
        assert_eq!((&row["status"], &row["error"]["bound"]), (&json!("ok"), &json!(0.0)), "{row:#}");
    }
    sandbox.refuses("run peak --dtype bf16", 2, &["no bf16 `fma` row"]);
}

#[test]
fn a_suite_measures_the_peaks_that_its_rows_need_and_holds_each_against_them() {
    let sandbox = Sandbox::new();
    sandbox.write("two.toml", suite(["op='gemm';m=64", "op='norm';rows=64;hidden=256"]));
    let table = sandbox.stdout("run two.toml -o two.json");
    assert!(table.contains("measured peaks") && table.contains("of peak"), "{table}");
    let record: Value = serde_json::from_slice(&std::fs::read(sandbox.path("two.json")).unwrap()).unwrap();
    let [peaks, rows] = ["peaks", "results"].map(|key| record[key].as_array().unwrap());
    let ids: Vec<_> = peaks.iter().map(|peak| peak["id"].as_str().unwrap()).collect();
    assert_eq!((ids, rows.len()), (vec!["peak/f32/kind=fma", "peak/f32/kind=read", "peak/f32/kind=copy"], 2));
    let number = |row: &Value, key: &str| row[key].as_f64().unwrap();
    for row in rows {
        let compute = number(row, "tflops") / number(&peaks[0], "tflops");
        let memory = number(row, "gbps") / number(&peaks[1], "gbps").max(number(&peaks[2], "gbps"));
        assert!((number(row, "peak_share") / compute.max(memory) - 1.0).abs() < 1e-9, "{row:#}");
        assert_eq!(row["bound_by"], if memory > compute { "memory" } else { "compute" });
    }
}

#[test]
fn the_doctor_names_a_driver_file_that_is_not_there() {
    let ran = Sandbox::on(Rig::none()).run("doctor");
    assert!(ran.code == 1 && ran.stdout.contains("/nonexistent.json") && ran.stdout.contains("remedy"), "{ran:?}");
    assert!(Sandbox::new().run("doctor").stdout.contains("adapter 0: llvmpipe"));
}

/// The statuses of the rows that were not skipped, and the kernels that those ran.
fn self_test(rig: Rig, code: i32) -> (Vec<String>, String) {
    let sandbox = Sandbox::on(rig);
    let ran = sandbox.run("doctor --self-test");
    assert!(ran.code == code && ran.stdout.contains("saved wgbench-self-test.json"), "{ran:?}");
    let record = wgbench::Record::from_json(&std::fs::read_to_string(sandbox.path("wgbench-self-test.json")).unwrap());
    let record = record.unwrap();
    assert!(record.device.pci.is_none() && record.results.iter().all(|row| row.median_ms.is_none()));
    let rows = || record.results.iter().filter(|row| row.status != wgbench::Status::Skipped);
    let mut statuses: Vec<_> = rows().map(|row| row.status.to_string()).collect();
    statuses.dedup();
    (statuses, rows().filter_map(|row| row.kernel.clone()).collect::<Vec<_>>().join(" "))
}

#[test]
fn the_self_test_passes_on_a_driver_that_computes() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let (statuses, kernels) = self_test(rig, 0);
    assert_eq!(statuses, ["ok"]);
    for kernel in ["gemv", "coop", "softfloat", "split-f16", "split-kv", "flash-coop", "rope"] {
        assert!(kernels.contains(kernel), "{kernel} is not among {kernels}");
    }
}

#[test]
fn the_self_test_finds_every_row_wrong_on_a_driver_that_computes_nothing() {
    let Some(rig) = Rig::radv("navi31") else { return };
    assert_eq!(self_test(rig, 1).0, ["wrong"]);
}
