//! The record is a contract: its fields keep their names, and every old file opens whole.

use serde_json::{Value, json};
use wgbench::Record;

use crate::sandbox::{Sandbox, suite};

/// A real run on an H100.
const FORMAT_1: &str = include_str!("../fixtures/record-format-1.json");

fn rewritten(record: &Value) -> Value {
    serde_json::from_str(&Record::from_json(&record.to_string()).unwrap().to_json()).unwrap()
}

#[test]
fn a_record_has_the_documented_fields_and_consistent_figures() {
    let record: Value =
        serde_json::from_str(&Sandbox::new().stdout("gemm 16 32 64 --iters 5 --seed 3 --json")).unwrap();
    let has = |object: &Value, keys: &str| {
        keys.split_whitespace().for_each(|key| assert!(!object[key].is_null(), "no {key}"))
    };
    has(&record, "format tool timestamp host device results");
    has(&record["device"], "name vendor kind api driver limits features subgroup");
    let row = &record["results"][0];
    has(
        row,
        "id op shape dtype acc out_dtype backend kernel params shader_hash seed input_range cache portable stopped_by",
    );
    has(row, "status warnings error median_ms mean_ms min_ms ci95_ms samples_ms timer wall_ms first_ms compile_ms");

    let number = |key: &str| row[key].as_f64().unwrap();
    let (flops, bytes) = (2.0 * 16.0 * 32.0 * 64.0, 4.0 * (16.0 * 64.0 + 64.0 * 32.0 + 16.0 * 32.0));
    assert!((number("tflops") * number("median_ms") * 1e9 / flops - 1.0).abs() < 1e-12);
    assert!((number("gbps") * number("median_ms") * 1e6 / bytes - 1.0).abs() < 1e-12);
    assert_eq!((number("intensity"), number("peak_mem_mb")), (flops / bytes, bytes / 1048576.0));
    assert_eq!(
        (row["samples_ms"].as_array().unwrap().len(), &row["stopped_by"], &row["seed"]),
        (5, &json!("iters"), &json!(3))
    );
    assert!(row["error"]["value"].as_f64() < row["error"]["bound"].as_f64());
    assert!(!record.to_string().contains("null"));
}

#[test]
fn a_record_of_format_1_opens_whole() {
    let record = serde_json::from_str(FORMAT_1).unwrap();
    assert_eq!(rewritten(&record), record);
}

#[test]
fn unknown_fields_survive_a_rewrite_at_every_level() {
    let mut record: Value = serde_json::from_str(FORMAT_1).unwrap();
    for place in ["", "/tool", "/host", "/device", "/device/subgroup", "/results/0", "/results/0/error"] {
        record.pointer_mut(place).unwrap()["from_the_future"] = json!({"x": [1, 2.5]});
    }
    assert_eq!(rewritten(&record), record);
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let refusal = |text: &str| Record::from_json(text).unwrap_err().to_string();
    assert!(refusal(&FORMAT_1[..500]).contains("not a whole"));
    assert!(refusal(r#"{"results": []}"#).contains("no `format`"));
    assert!(refusal(r#"{"format": 2}"#).contains("upgrade"));
}

#[test]
fn a_row_says_whether_its_kernel_was_named_and_the_matrix_units_were_left_out() {
    let traces = |flags: &str| {
        let row = Sandbox::new().ok_row(&format!("gemm 8 {flags}"));
        json!([row["named"], row["no_matrix"]])
    };
    assert_eq!(traces(""), json!([false, null]));
    assert_eq!(traces("--kernel register --no-matrix"), json!([true, true]));
}

#[test]
fn resume_keeps_the_rows_of_a_release_that_chose_other_kernels_and_tilings() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", suite(["op='gemm';m=[8,9,10]", "op='gemm';m=11;kernel='register'"]));
    sandbox.rows("run s.toml -o r.json", 0);
    let mut record: Value = serde_json::from_slice(&std::fs::read(sandbox.path("r.json")).unwrap()).unwrap();
    let old = record["results"].as_array_mut().unwrap();
    for row in old.iter_mut() {
        row.as_object_mut().unwrap().retain(|key, _| !["origin", "named"].contains(&key.as_str()));
        row["params"] = json!({"tile_m": 3, "gone": 1});
    }
    (old[1]["kernel"], old[2]["status"]) = (json!("coop"), json!("skipped"));
    let old = old.clone();
    sandbox.write("r.json", record.to_string());

    let rows = sandbox.rows("run s.toml --resume r.json", 0);
    assert_eq!((rows.len(), &rows[2]["status"]), (4, &json!("ok")));
    assert!([0, 1, 3].iter().all(|&at| rows[at] == old[at]), "{rows:#?}");
    // Each of these asks for something that the record lacks.
    for (added, flags) in (1..).zip(["--kernel naive", "--no-matrix", "--kernel register --param tile_k=4"]) {
        assert_eq!(sandbox.rows(&format!("run s.toml --filter m=8 --resume r.json {flags}"), 0).len(), 4 + added);
    }
}
