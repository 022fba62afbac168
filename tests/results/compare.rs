//! Two records.

use serde_json::{Value, json};

use crate::{
    records::{assert_says, h100, holding, json_of, rows, scaled, small},
    sandbox::Sandbox,
};

#[test]
fn noise_between_runs_is_the_same_and_ten_percent_is_caught_through_it() {
    for (factor, verdict, code) in
        [(1.037, "same", 0), (1.0 / 1.037, "same", 0), (1.1 / 1.037, "slower", 1), (0.9, "faster", 0)]
    {
        let sandbox = holding(&[&scaled(1.0), &scaled(factor)]);
        let result = json_of(&sandbox, "compare a.json b.json");
        assert!(result["rows"].as_array().unwrap().iter().all(|row| row["verdict"] == verdict), "{result:#}");
        assert!((result["geomean"].as_f64().unwrap() - factor).abs() < 1e-9);
        assert_eq!(sandbox.run("compare a.json b.json --fail-if-slower 5%").code, code);
        assert_eq!(sandbox.run("compare a.json b.json --fail-if-slower 20%").code, 0);
    }
}

#[test]
fn a_doubtful_row_is_inconclusive() {
    let slow_clock = json!([{"code": "slow_clock", "message": "the clock had dropped"}]);
    for (key, value) in [("ci95_ms", json!([0.8, 1.6])), ("ci95_ms", Value::Null), ("warnings", slow_clock)] {
        let mut new = small(&[("wgpu", "register", 1.2)]);
        new["results"][0][key] = value;
        let ran =
            holding(&[&small(&[("wgpu", "register", 1.0)]), &new]).run("compare a.json b.json --fail-if-slower 5%");
        assert_eq!(ran.code, 0);
        assert_says(&(ran.stdout + &ran.stderr), &["inconclusive", "measure again"]);
    }
}

#[test]
fn like_meets_like_unless_flags_choose() {
    let base = small(&[("wgpu", "naive", 9.0), ("wgpu", "register", 2.0), ("cuda", "cublas", 1.0)]);
    let new = small(&[("hip", "rocblas", 3.0), ("wgpu", "register", 4.0), ("wgpu", "naive", 0.9)]);
    let sandbox = holding(&[&base, &new]);
    let ratios = |flags: &str| -> Vec<f64> {
        let result = json_of(&sandbox, &format!("compare a.json b.json {flags}"));
        result["rows"].as_array().unwrap().iter().map(|row| row["ratio"].as_f64().unwrap()).collect()
    };
    assert_eq!(ratios(""), [2.0, 3.0]);
    assert_eq!(ratios("--backend vendor"), [3.0]);
    assert_eq!(ratios("--kernel naive"), [0.1]);
    assert_eq!(ratios("--kernel all"), [0.1, 2.0, 3.0]);
    assert_eq!(ratios("--backend cuda:wgpu"), [4.0]);
    sandbox.refuses("compare a.json b.json --kernel tiled", 2, &["nothing in common", "wgpu/naive"]);
}

#[test]
fn a_wrong_row_has_no_ratio_and_fails_if_it_was_right() {
    let mut new = h100();
    new["results"][0]["status"] = json!("wrong");
    let sandbox = holding(&[&h100(), &new]);
    let ran = sandbox.run("compare a.json b.json --json");
    let result: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.code, &result["broken"][0]["id"]), (1, &new["results"][0]["id"]));
    assert_eq!(result["rows"].as_array().unwrap().len(), rows(&mut new).len() - 1);
    assert_says(&sandbox.stdout("compare b.json a.json"), &["wrong in base, ok in new"]);

    let base = small(&[("wgpu", "register", 1.0), ("wgpu", "naive", 2.0)]);
    let mut new = base.clone();
    new["results"][1]["status"] = json!("wrong");
    assert_eq!(holding(&[&base, &new]).run("compare a.json b.json").code, 1);
}

#[test]
fn other_workloads_are_never_compared() {
    let mut rest = h100();
    rows(&mut rest).remove(0);
    let sandbox = holding(&[&small(&[("wgpu", "register", 1.0)]), &rest, &h100()]);
    sandbox.refuses("compare a.json b.json", 2, &["nothing in common"]);
    assert_says(&sandbox.stdout("compare a.json c.json"), &["(1 matched)", "only in new"]);
}

#[test]
fn what_else_differs_is_named() {
    let mut new = h100();
    (new["device"]["driver"], new["device"]["kind"]) = (json!("next month's"), json!("software"));
    let row = &mut new["results"][0];
    (row["timer"], row["cache"], row["portable"]) = (json!("wall"), json!("hot"), json!(true));
    row["warnings"] = json!([{"code": "noisy", "message": "they scatter"}]);
    let text = holding(&[&h100(), &new]).stdout("compare a.json b.json");
    assert_says(&text, &["next month's", "software adapter", "device → wall", "cold → hot", "--portable", "noisy"]);
}

#[test]
fn a_file_that_is_no_record_is_named_and_extra_fields_are_accepted() {
    let mut extended = h100();
    (extended["novel"], extended["results"][0]["novel"]) = (json!(1), json!({"x": []}));
    let sandbox = holding(&[&extended]);
    sandbox.stdout("compare a.json a.json");
    for (text, cause) in
        [(&h100().to_string()[..900], "not a whole"), ("{\"runs\": []}", "no `format`"), ("{\"format\": 2}", "upgrade")]
    {
        sandbox.write("bad.json", text);
        for command in ["compare a.json bad.json", "compare bad.json a.json", "report a.json bad.json"] {
            sandbox.refuses(command, 2, &["bad.json", cause]);
        }
    }
}

#[test]
fn a_row_that_is_now_skipped_fails_the_gate_and_an_absent_one_fails_only_if_strict() {
    let (mut skipped, mut absent) = (h100(), h100());
    skipped["results"][0]["status"] = json!("skipped");
    rows(&mut absent).remove(0);
    let mut all_skipped = small(&[("wgpu", "register", 1.0)]);
    all_skipped["results"][0]["status"] = json!("skipped");
    let sandbox = holding(&[&h100(), &skipped, &absent, &all_skipped]);
    for (args, code, words) in [
        ("b.json", 0, "warning: b.json: rows that were ok and are now skipped: 1"),
        ("b.json --fail-if-slower 5%", 1, "regression: b.json: rows that were ok and are now skipped: 1"),
        ("d.json --fail-if-slower 5%", 1, "now skipped: 1"),
        ("c.json --fail-if-slower 5%", 0, "warning: c.json: rows that were ok and are now absent: 1"),
        ("c.json --strict", 1, "now absent: 1, such as gemm/f32/m=256"),
    ] {
        let ran = sandbox.run(&format!("compare a.json {args}"));
        assert!(ran.code == code && ran.stderr.contains(words), "{args}: {ran:?}");
    }
    sandbox.stdout("compare c.json a.json --strict");
}

#[test]
fn a_new_version_of_naga_is_named_and_its_compile_times_can_be_gated_on() {
    let sandbox = Sandbox::new();
    let made: Value = serde_json::from_str(&sandbox.stdout("gemm 8 --backend cpu --iters 1 --json")).unwrap();
    let lock = include_str!("../../Cargo.lock");
    for name in ["wgpu", "naga"] {
        assert!(lock.contains(&format!("name = \"{name}\"\nversion = {}", made["tool"][name])), "{}", made["tool"]);
    }
    let mut new = h100();
    new["tool"]["naga"] = json!("99.0.0");
    rows(&mut new).iter_mut().for_each(|row| row["compile_ms"] = json!(1.5 * row["compile_ms"].as_f64().unwrap()));
    let sandbox = holding(&[&h100(), &new]);
    let ran = sandbox.run("compare a.json b.json --compile-times --fail-if-slower 20%");
    assert_eq!(ran.code, 1);
    assert_says(&ran.stdout, &["naga: unknown → 99.0.0", "compile time: 1.500"]);
    sandbox.stdout("compare a.json b.json --compile-times --fail-if-slower 60%");
    sandbox.stdout("compare a.json b.json --fail-if-slower 20%");
}
