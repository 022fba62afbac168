//! The commands, as a user meets them.

use std::fs;

use serde_json::Value;

use rig::Rig;

use crate::sandbox::{Sandbox, assert_no_rate};

#[test]
fn the_bare_command_prints_a_table_that_fits_and_saves_its_record() {
    let sandbox = Sandbox::new();
    let table = sandbox.stdout("");
    assert!(table.contains("software adapter"), "{table}");
    assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
    let words: Vec<_> = table.split_whitespace().collect();
    assert!(!["inf", "NaN", "0.00", "±0.0%"].iter().any(|word| words.contains(word)), "{table}");

    let saved = table.lines().last().unwrap().strip_prefix("saved ").unwrap();
    let record: Value = serde_json::from_slice(&fs::read(sandbox.path(saved)).unwrap()).unwrap();
    assert_eq!(record["device"]["kind"], "software");
    let rows = record["results"].as_array().unwrap();
    assert_eq!((&rows[0]["id"], &rows[0]["status"]), (&"gemm/f32/m=256,n=256,k=256".into(), &"ok".into()));
    assert!(rows.iter().all(|row| row["status"] == "ok" || row["reason"].as_str().unwrap().contains("time")));
}

#[test]
fn a_suite_skips_what_is_too_slow_or_too_large_and_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "row_budget_s = 5\n[[row]]\nop = 'gemm'\nm = [5000, 1000000, 8]");
    let rows = sandbox.rows("run s.toml", 0);
    assert!(rows[0]["reason"].as_str().unwrap().contains("time budget"));
    assert!(rows[1]["reason"].as_str().unwrap().contains("needs 10.9 TiB"));
    assert_eq!(
        rows.iter().map(|row| row["status"].as_str().unwrap()).collect::<Vec<_>>(),
        ["skipped", "skipped", "ok"]
    );
    rows[..2].iter().for_each(assert_no_rate);
}

#[test]
fn a_suite_saved_on_windows_reads_the_same() {
    let sandbox = Sandbox::new();
    let text = "\u{feff}[[row]]\r\nop = \"gemm\"\r\nm = 8\r\ndtype = \"FP16\"\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        sandbox.write("s.toml", bytes);
        assert_eq!(sandbox.ok_row("run s.toml")["id"], "gemm/f16/m=8,n=8,k=8");
    }
}

#[test]
fn info_lists_limits_features_and_subgroups() {
    let sandbox = Sandbox::new();
    let devices: Value = serde_json::from_str(&sandbox.stdout("info --json")).unwrap();
    let device = &devices[0];
    assert!(device["limits"]["maxComputeWorkgroupStorageSize"].as_u64().unwrap() >= 16384);
    assert!(device["features"].as_array().unwrap().contains(&"shader-f16".into()));
    assert!(device["subgroup"]["min"].as_u64().unwrap() >= 4);
    let text = sandbox.stdout("info");
    assert!(device["limits"].as_object().unwrap().keys().all(|limit| text.contains(limit)));
}

#[test]
fn the_default_kernel_is_the_best_that_the_flags_allow() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    for (flags, kernel) in [("", "coop"), ("--no-matrix", "register"), ("--portable", "register")] {
        let row = sandbox.ok_row(&format!("gemm 16 --dtype f16 {flags}"));
        assert_eq!((row["kernel"].as_str(), row["portable"].as_bool()), (Some(kernel), Some(flags == "--portable")));
    }
    sandbox.write("coop.wgsl", sandbox.stdout("shader gemm 16 --dtype f16"));
    sandbox.ok_row("gemm 16 --dtype f16 --kernel coop.wgsl --no-baseline");
    for (kernel, code) in [("coop", 0), ("coop.wgsl", 2)] {
        let row = &sandbox.rows(&format!("gemm 16 --dtype f16 --portable --kernel {kernel} --no-baseline"), code)[0];
        assert!(row["reason"].as_str().unwrap().contains("--portable leaves out"), "{row:#}");
    }
}

#[test]
fn a_shader_that_declares_its_own_bindings_and_scratch_runs_in_two_passes() {
    let sandbox = Sandbox::new();
    sandbox.write("two.wgsl", include_str!("../fixtures/two_passes.wgsl"));
    assert_eq!(sandbox.ok_row("gemm 20 30 40 --kernel two.wgsl --no-baseline")["launches"], 2);
}

#[test]
fn shaders_print_in_other_languages() {
    let sandbox = Sandbox::new();
    assert!(sandbox.stdout("shader gemm 64 --format msl").contains("kernel void"));
    assert!(sandbox.stdout("shader attention --format hlsl").contains("[numthreads("));
    let spirv = sandbox.command("shader gemm 64 --format spirv").output().unwrap().stdout;
    assert_eq!(spirv[..4], 0x0723_0203u32.to_le_bytes());
}

#[test]
fn verbose_prints_each_sample_and_the_best_and_mean() {
    let text = Sandbox::new().stdout("gemm 16 --iters 4 --warmup 2 -v");
    assert_eq!(text.matches("  sample ").count(), 4);
    assert!(text.contains("best ") && text.contains("mean "));
}

#[test]
fn records_go_where_they_are_told_and_never_over_each_other() {
    let sandbox = Sandbox::new();
    let printed = sandbox.stdout("gemm 8 --iters 1 --json -o new/r.json");
    let saved = fs::read_to_string(sandbox.path("new/r.json")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), serde_json::from_str::<Value>(&saved).unwrap());

    let runs = [(); 3].map(|()| {
        sandbox.command("gemm 8 --iters 1 --adapter all -o many").stdout(std::process::Stdio::null()).spawn()
    });
    assert!(runs.into_iter().all(|run| run.unwrap().wait().unwrap().success()));
    assert_eq!(fs::read_dir(sandbox.path("many")).unwrap().count(), 3);
}
