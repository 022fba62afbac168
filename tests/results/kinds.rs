//! No kind of row passes for another.

use serde_json::{Value, json};

use crate::records::{assert_says, holding, json_of, rows, small};

/// Each changes a default WGSL row into one of another kind, and has the words that must then mark it.
fn other_kinds() -> [(Value, &'static str); 7] {
    [
        (json!({"cache": "hot"}), "hot cache"),
        (json!({"input_range": 4.0}), "inputs ±4"),
        (json!({"no_matrix": true}), "--no-matrix"),
        (json!({"portable": true}), "portable"),
        (json!({"kernel": "softfloat", "arithmetic": "soft-float"}), "emulated"),
        (json!({"kernel": "norm+split-f16", "arithmetic": null}), "emulated"),
        (json!({"kernel": "mine.wgsl"}), "own kernel"),
    ]
}

fn with_fields(ms: f64, fields: &Value) -> Value {
    let mut record = small(&[("wgpu", "register", ms)]);
    record["results"][0].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

#[test]
fn a_row_of_another_kind_is_never_the_measurement_unless_it_is_asked_for() {
    for (fields, mark) in other_kinds() {
        let (alone, mut both) = (with_fields(1.0, &fields), with_fields(1.0, &fields));
        rows(&mut both).push(small(&[("wgpu", "naive", 4.0)])["results"][0].take());
        let sandbox = holding(&[&alone, &both]);
        sandbox.write("p.csv", "m,time_ms\n256,2\n");
        sandbox.refuses("compare a.json p.csv", 2, &[mark, "--kernel all"]);
        sandbox.refuses("report a.json --format per-op -o out", 2, &[mark]);
        assert_eq!(json_of(&sandbox, "compare b.json p.csv")["rows"][0]["measured_ms"], 4.0, "{mark}");
        assert_eq!(json_of(&sandbox, "compare a.json p.csv --kernel all")["rows"][0]["measured_ms"], 1.0, "{mark}");
        assert_says(&sandbox.stdout("report a.json --format html"), &[mark]);
        assert!(!sandbox.stdout("report a.json --format html").contains("<dt>best WGSL gemm f32</dt>"), "{mark}");
    }
}

#[test]
fn settings_are_neither_merged_nor_set_against_the_vendor() {
    let [hot, wide] = [0, 1].map(|at| with_fields(1.0, &other_kinds()[at].0));
    let sandbox = holding(&[&small(&[("wgpu", "register", 7.0), ("cuda", "cublas", 3.5)]), &hot, &wide]);
    let table = sandbox.stdout("report .");
    assert_says(&table, &["7.00 ms", "register (hot cache)", "register (inputs ±4)", "0.50×"]);
    assert!(!table.contains("3.50×"), "{table}");
}

#[test]
fn the_vendor_is_the_same_row_everywhere() {
    let record = small(&[("wgpu", "register", 4.0), ("torch", "sdpa-flash", 2.0), ("torch", "sdpa-cudnn", 1.0)]);
    let sandbox = holding(&[&record]);
    sandbox.write("p.csv", "m,time_ms\n256,2\n");
    assert_says(&sandbox.stdout("report a.json"), &["0.25×"]);
    assert_eq!(json_of(&sandbox, "compare a.json a.json --backend vendor:wgpu")["rows"][0]["ratio"], 4.0);
    assert_eq!(json_of(&sandbox, "compare a.json p.csv")["rows"][0]["source"], "torch/sdpa-cudnn");
}

#[test]
fn per_op_has_a_file_for_every_operation_and_names_what_it_leaves_out() {
    let mut record = small(&[("wgpu", "norm", 1.0), ("wgpu", "register", 1.0), ("wgpu", "fma", 1.0)]);
    for (row, op) in rows(&mut record).iter_mut().zip(["norm", "conv2d", "peak"]) {
        (row["op"], row["id"]) = (json!(op), json!(format!("{op}/f32/")));
    }
    let sandbox = holding(&[&record]);
    assert_says(
        &sandbox.run("report a.json --format per-op -o .").stderr,
        &["norm_fp32.json", "conv2d_fp32.csv", "1 rows are peaks"],
    );
}

#[test]
fn the_vendor_is_the_fastest_checked_row_of_a_library_or_of_pytorch() {
    for (library_ms, torch_ms, source) in [(3.0, 1.0, "torch/matmul"), (1.0, 3.0, "cuda/cublas")] {
        let mut record = small(&[
            ("wgpu", "register", 4.0),
            ("cuda", "cublas", library_ms),
            ("torch", "matmul", torch_ms),
            ("torch", "flash", 0.5),
        ]);
        record["results"][3]["status"] = json!("wrong");
        rows(&mut record).iter_mut().for_each(|row| row["calls"] = json!(1));
        let sandbox = holding(&[&record]);
        sandbox.write("p.csv", "m,time_ms\n256,2\n");
        assert_says(&sandbox.stdout("report a.json"), &["0.25×", "4.00× the vendor's time"]);
        assert_says(&sandbox.stdout("report a.json --format csv"), &[",0.25,"]);
        assert_eq!(json_of(&sandbox, "compare a.json a.json --backend vendor:wgpu")["rows"][0]["ratio"], 4.0);
        assert_eq!(json_of(&sandbox, "compare a.json p.csv")["rows"][0]["source"], source);
    }
}
