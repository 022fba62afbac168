//! Whole models in comparisons and reports.

use serde_json::{Value, json};

use crate::{
    records::{assert_says, holding, scaled},
    sandbox::Sandbox,
};

/// The first release's record of 7B in q4_0, which reads a prompt and generates.
fn first_release() -> Value {
    serde_json::from_str(include_str!("../fixtures/record-of-a-model.json")).unwrap()
}

/// Its row that generates, with `field` in its id, and `slower` times the time.
fn generating(field: (&str, Value), slower: f64) -> Value {
    let mut row = first_release()["results"][1].clone();
    let spec = wgbench::Spec::from_id(row["id"].as_str().unwrap()).unwrap().with(field.0, field.1.clone());
    row["id"] = json!(wgbench::Workload::try_from(&spec).unwrap().to_string());
    (row["shape"][field.0], row["tokens_per_s"]) = (field.1, json!(400.0 / slower));
    (row["median_ms"], row["ci95_ms"]) = (json!(320.0 * slower), json!([320.0 * slower, 320.0 * slower]));
    row
}

fn with_rows(rows: &[Value]) -> Value {
    let mut record = first_release();
    record["results"] = json!(rows);
    record
}

#[test]
fn two_quantisations_are_compared_in_tokens_a_second() {
    let [base, new] = [("q4_0", 1.0), ("q8_0", 2.0)]
        .map(|(format, slower)| with_rows(&[generating(("weights", json!(format)), slower)]));
    let text = holding(&[&base, &new]).stdout("compare a.json b.json");
    assert_says(&text, &["400 tokens/s", "200 tokens/s", "2.000", "format: q4_0 → q8_0"]);
}

#[test]
fn tokens_in_flight_and_the_chunk_are_among_the_differences() {
    let mut new = first_release();
    (new["results"][0]["prompt_chunk"], new["results"][1]["tokens_in_flight"]) = (json!(256), json!(8));
    let text = holding(&[&first_release(), &new]).stdout("compare a.json b.json");
    assert_says(&text, &["tokens in flight: 1 → 8", "prompt chunk: 512 → 256"]);
}

#[test]
fn llama_benchs_tests_meet_our_rows_by_name_or_by_size_and_are_marked_as_unchecked() {
    let theirs = include_str!("../fixtures/llama-bench.json");
    let ours = |key: &str, value: Value| {
        let mut row = generating(("generate", json!(2)), 1.0);
        row[key] = value;
        let sandbox = holding(&[&with_rows(&[row])]);
        sandbox.write("llama.json", format!("\u{feff}{}", theirs.replace('\n', "\r\n")));
        sandbox
    };
    for sandbox in [ours("model", json!("smollm2-Q4_0")), ours("weights_bytes", json!(90_000_000))] {
        for command in ["compare a.json llama.json", "report .", "report . --format html", "report . --format markdown"]
        {
            assert_says(&sandbox.stdout(command), &["unchecked", "tg2", "13.6", "29.4×"]);
        }
        let line: Value = serde_json::from_str(&sandbox.stdout("compare llama.json a.json --json")).unwrap();
        assert_eq!([&line["rows"][1]["checked"], &line["rows"][1]["tokens_per_s"]], [&json!(false), &json!(400.0)]);
    }
    let sandbox = ours("weights_bytes", json!(140_000_000));
    sandbox.refuses("compare a.json llama.json", 2, &["nothing in common", "same file"]);
    sandbox.write("llama.json", &theirs[..theirs.len() - 40]);
    sandbox.refuses("compare a.json llama.json", 2, &["llama.json", "not the whole output"]);
}

#[test]
fn a_report_opens_with_scores_and_models_and_charts_the_context_and_the_batch() {
    let rows = [("context", 0, 1.0), ("context", 4096, 1.6), ("batch", 4, 0.4)];
    let record = with_rows(&rows.map(|(key, value, slower)| generating((key, json!(value)), slower)));
    let page = holding(&[&scaled(1.0), &record]).stdout("report a.json b.json --format html");
    let places = [
        "<h2>Scores",
        "<h2>Models",
        "250 (128 after 4096)",
        "against the context",
        "against the batch",
        "Devices and limits",
    ];
    assert!(places.map(|text| page.find(text).unwrap_or_else(|| panic!("{text}"))).is_sorted());
    assert!(page.contains("qkv ×32") && !page.contains("31.qkv"));
}

#[test]
fn a_record_is_judged_by_the_scores_of_its_own_version() {
    let mut record: Value =
        serde_json::from_str(include_str!("../../results/reference/nvidia-h100-80gb-hbm3-portable.json")).unwrap();
    record["results"].as_array_mut().unwrap().retain(|row| row["op"] != "model");
    let lacks_model = |record: &Value| holding(&[record]).stdout("report a.json").contains("0.6B model score");
    record.as_object_mut().unwrap().remove("scores_version");
    assert!(!lacks_model(&record));
    record["scores_version"] = json!(2);
    assert!(lacks_model(&record));
}

#[test]
fn each_row_of_quick_keeps_to_one_line() {
    let table = Sandbox::new().stdout("report reference:nvidia-h200");
    let rows: Vec<_> = table
        .lines()
        .skip_while(|line| !line.starts_with("workload"))
        .skip(1)
        .take_while(|line| !line.is_empty())
        .collect();
    assert!(rows.len() > 20 && rows.iter().all(|line| line.contains(" ok ") && line.chars().count() <= 100), "{table}");
}

#[test]
fn a_stray_file_is_named_and_passed_over_and_a_slow_card_can_fail_the_report() {
    let mut slow = scaled(2.0);
    slow["host"]["label"] = json!("node7");
    let sandbox = holding(&[&scaled(1.0), &scaled(1.01)]);
    sandbox.write("c.json", scaled(1.0).to_string());
    sandbox.write("package.json", "{}");
    let ran = sandbox.run("report . --fail-on-outlier");
    assert!(ran.code == 0 && ran.stderr.contains("package.json is no wgbench record"), "{}", ran.stderr);
    sandbox.refuses("report a.json package.json", 2, &["package.json"]);
    sandbox.write("d.json", slow.to_string());
    let ran = sandbox.run("report . --fail-on-outlier");
    assert!(ran.code == 1 && ran.stderr.contains("outlier: node7") && ran.stdout.contains("node7"), "{}", ran.stderr);
    assert_eq!(sandbox.run("report .").code, 0);
}
