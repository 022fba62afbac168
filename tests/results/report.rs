//! Each format of `report`.

use std::fs;

use serde_json::{Value, json};

use crate::{
    records::{assert_says, h100, holding, rows, small},
    sandbox::Sandbox,
};

#[test]
fn names_stay_text_in_every_format() {
    let mut record = h100();
    (record["device"]["name"], record["host"]["label"]) = (json!("<script>a|b\u{1b}[2J"), json!("=1+1"));
    let sandbox = holding(&[&record, &h100()]);
    let report = |format: &str| sandbox.stdout(&format!("report . --format {format}"));
    let (html, markdown) = (report("html"), report("markdown"));
    assert!(!html.contains("<script") && html.contains("&lt;script&gt;a|b"));
    assert!(!["src=", "url(", "http:", "https:", "<link"].iter().any(|word| html.contains(word)));
    assert!(!markdown.contains("<script") && !markdown.contains("a|b") && markdown.contains("&lt;script&gt;a\\|b"));
    assert_says(&report("csv"), &[",'=1+1,"]);
    assert!(
        !html.contains('\u{1b}')
            && !report("table").contains('\u{1b}')
            && !sandbox.stdout("compare a.json b.json").contains('\u{1b}')
    );
}

#[test]
fn the_page_shows_peaks_shares_steps_and_evidence() {
    let mut record = small(&[("wgpu", "register", 4.0), ("cuda", "cublas", 1.0)]);
    for (id, key, rate) in [("peak/f32/kind=fma", "tflops", 65.8), ("peak/f32/kind=read", "gbps", 3111.0)] {
        let mut row = record["results"][0].clone();
        (row["id"], row["op"], row[key]) = (json!(id), json!("peak"), json!(rate));
        rows(&mut record).push(row);
    }
    let row = &mut record["results"][0];
    (row["peak_share"], row["bound_by"], row["tokens_per_s"]) = (json!(0.71), json!("memory"), json!(4321));
    row["steps"] =
        (0..2).map(|layer| json!({"name": format!("layers.{layer}.up"), "kernel": "x", "median_ms": 1.25})).collect();
    record["device"]["subgroup"]["observed"] = json!(32);
    record["device"]["compute_units"] =
        json!({"value": 132, "verdict": "agree", "sources": [{"source": "cuda", "value": 132, "unit": "SM"}]});
    let html = holding(&[&record]).stdout("report a.json --format html");
    assert_says(
        &html,
        &["Roofline", "f32 fma peak", "3111", "<b>71%", "<b>25%", "up ×2", "2.50 ms", "4321", "132 SM", "observed"],
    );
    assert!(!html.contains("NaN") && !html.contains("No roof"));
}

#[test]
fn a_wrong_row_has_no_figure_even_if_its_file_gives_one() {
    let mut record = small(&[("wgpu", "register", 7.75)]);
    record["results"][0]["status"] = json!("wrong");
    let sandbox = holding(&[&record]);
    for format in ["html", "markdown", "csv", "table"] {
        let text = sandbox.stdout(&format!("report a.json --format {format}"));
        assert!(text.contains("wrong") && !text.contains("7.75"), "{text}");
    }
    sandbox.refuses("report a.json --format per-op -o out", 2, &["no ok"]);
}

#[test]
fn per_op_has_the_layout_and_prefers_the_vendor() {
    let mut record = small(&[("wgpu", "register", 4.0), ("cuda", "cublas", 1.0), ("torch", "torch", 3.0)]);
    record["results"][0]["shape"]["k"] = json!(7);
    let block = &mut record["results"][2];
    (block["id"], block["op"], block["dtype"]) = (json!("forward/bf16/seq=8"), json!("forward"), json!("bf16"));
    let sandbox = holding(&[&record]);
    let text = |name: &str| fs::read_to_string(sandbox.path(name)).unwrap();
    let read = |name: &str| serde_json::from_str::<Value>(&text(name)).unwrap();
    assert!(!sandbox.run("report a.json --format per-op -o out").stderr.contains("WGSL"));
    let gemm = read("out/gemm_fp32.json");
    assert_eq!((&gemm["benchmark"], &gemm["gpu_info"]["gpu_name"]), (&json!("gemm_fp32"), &record["device"]["name"]));
    assert_eq!((&gemm["results"][0]["median_ms"], &gemm["results"][0]["source"]), (&json!(1.0), &json!("cuda/cublas")));
    assert!(read("out/forward_pass_bf16.json")["results"][0]["peak_mem_mb"].is_number());
    assert_says(&sandbox.run("report a.json --format per-op -o out --backend wgpu").stderr, &["WGSL"]);
    assert_says(&text("out/gemm_fp32.csv"), &["M,K,N,", "\n256,7,256,"]);
}

#[test]
fn a_report_never_replaces_a_record() {
    let sandbox = holding(&[&h100()]);
    sandbox.refuses("report . --format csv -o a.json", 2, &["one of the records"]);
    assert_eq!(sandbox.stdout("report a.json ./a.json --format csv").lines().count(), 1 + rows(&mut h100()).len());
}

#[test]
fn the_published_schema_is_that_of_the_types() {
    let schema = Sandbox::new().stdout("schema");
    assert!(schema == include_str!("../../docs/record.schema.json"), "run: wgbench schema > docs/record.schema.json");
}
