//! `tune`, its file, and the ladder.

use std::fs;

use serde_json::{Value, json};

use rig::Rig;

use crate::sandbox::Sandbox;

#[test]
fn tuned_parameters_are_used_and_named_unless_refused_stale_or_damaged() {
    let sandbox = Sandbox::new();
    let said = sandbox.stdout("tune gemm/f32/m=32 --budget 1 --iters 2");
    assert!(said.contains("gemm f32 32³, register: ") && said.contains(" tried"), "{said}");
    let path = said.lines().last().unwrap().strip_prefix("saved ").unwrap();

    // Which parameters win is a matter of speed, so the test plants some.
    let mut tuning: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let class = "gemm register f32/f32/f32 M~32 N~32 K~32 BATCH~1";
    tuning["winners"] = json!({class: {"tile_k": 4}});
    fs::write(path, tuning.to_string()).unwrap();
    let tuned = |args: &str| {
        let row = sandbox.ok_row(args);
        assert_eq!(row["tuned"] == true, row["params"]["tile_k"] == 4, "{row:#}");
        assert_eq!(row["overridden"] == true, args.contains("--param"), "{row:#}");
        row["tuned"] == true
    };
    assert_eq!(
        ["gemm 33", "gemm 33 --no-tuned", "gemm 33 --portable", "gemm 64", "gemm 33 --param tile_k=8"].map(tuned),
        [true, false, false, false, false]
    );
    assert!(sandbox.stdout("gemm 33 --iters 1").contains("`wgbench tune` found"));

    assert!(sandbox.stdout("shader gemm 33").contains("const TILE_K = 4u;"));

    let changed = |key: &str, value: Value| {
        let mut changed = tuning.clone();
        changed[key] = value;
        changed.to_string()
    };
    fs::write(path, changed("winners", json!({class: {"tile_k": 5}}))).unwrap();
    assert!(!tuned("gemm 33"), "parameters that make no shader give way");
    for (text, why) in [
        (changed("driver", json!("0.1")), "another driver"),
        (include_str!("../fixtures/tuning-format-1.json").to_owned(), "another driver"),
        (changed("shaders", json!("0")), "other shaders"),
        (changed("format", json!(2)), "later format"),
        ("{\"format\":".to_owned(), "damaged"),
    ] {
        fs::write(path, text).unwrap();
        let ran = sandbox.run("gemm 33 --iters 1 --json");
        assert!(ran.code == 0 && ran.stderr.contains(why) && !ran.stdout.contains("\"tuned\""), "{ran:?}");
    }
    sandbox.refuses("tune forward --budget 1", 2, &["cannot be tuned"]);
}

#[test]
fn the_ladder_climbs_each_rung_that_the_device_has() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    sandbox.write("l.toml", include_str!("../../assets/suites/ladder.toml").replace("4096", "48"));
    let table = sandbox.stdout("run l.toml --iters 1 -o l.json");
    let record: Value = serde_json::from_slice(&fs::read(sandbox.path("l.json")).unwrap()).unwrap();
    let rows = record["results"].as_array().unwrap();
    assert_eq!((rows.len(), rows.iter().filter(|row| row["portable"] == true).count()), (10, 5));
    assert!(rows.iter().all(|row| row["status"] == "ok"));
    let gain = rows[1]["tflops"].as_f64().unwrap() / rows[0]["tflops"].as_f64().unwrap();
    let shown = table
        .lines()
        .find(|line| line.starts_with("coalesced"))
        .unwrap()
        .split_whitespace()
        .find(|word| word.ends_with('×'));
    assert!((shown.unwrap().trim_end_matches('×').parse::<f64>().unwrap() / gain - 1.0).abs() < 0.06, "{table}");
}
