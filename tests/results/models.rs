//! Whole models in comparisons and reports.

use serde_json::{Value, json};

use crate::{
    records::{assert_says, holding, json_of, scaled},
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
    assert_says(&text, &["tokens/s", "format: q4_0 → q8_0"]);
    assert!(has_line(&text, "7b q4_0 → q8_0 generate 128 400 200 2.000"), "{text}");
}

/// Whether a line of `text` starts with `words`, however they are spaced.
fn has_line(text: &str, words: &str) -> bool {
    text.lines().any(|line| line.split_whitespace().collect::<Vec<_>>().join(" ").starts_with(words))
}

#[test]
fn a_compared_model_keeps_to_one_line_and_so_does_an_unmatched_one() {
    let named = |name: &str, context: u64| {
        let mut row = generating(("context", json!(context)), 1.0);
        (row["model"], row["weights_format"]) = (json!(name), json!("q4_0"));
        row
    };
    let base = with_rows(&[named("Llama-2-7B-Chat", 16384), named("Llama-2-7B-Chat", 64)]);
    let text = holding(&[&base, &with_rows(&[named("Llama-2-7B-Q4_0", 16384)])]).stdout("compare a.json b.json");
    assert!(has_line(&text, "Llama-2-7B-Q4_0 q4_0 generate 128 after 16384 400 400 1.000 same"), "{text}");
    assert!(has_line(&text, "model Llama-2-7B-Chat q4_0 generate 128 after 64, wgpu: only in base"), "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    assert_says(&text, &["model: Llama-2-7B-Chat → Llama-2-7B-Q4_0"]);
}

#[test]
fn unmatched_models_of_one_name_are_told_apart_by_their_ids() {
    let [base, new] = [20_000, 30_000].map(|theta| {
        let mut row = generating(("rope_theta", json!(theta)), 1.0);
        (row["model"], row["weights_format"]) = (json!("mine"), json!("q4_0"));
        with_rows(&[first_release()["results"][0].clone(), row])
    });
    let text = holding(&[&base, &new]).stdout("compare a.json b.json").replace("\n      ", "");
    assert_says(&text, &["rope_theta=20000", "rope_theta=30000"]);
}

#[test]
fn tokens_in_flight_and_the_chunk_are_among_the_differences() {
    let mut new = first_release();
    (new["results"][0]["prompt_chunk"], new["results"][1]["tokens_in_flight"]) = (json!(256), json!(8));
    let text = holding(&[&first_release(), &new]).stdout("compare a.json b.json");
    assert_says(&text, &["tokens in flight: 1 → 8", "prompt chunk: 512 → 256"]);
}

const LLAMA_BENCH: &str = include_str!("../fixtures/llama-bench.json");

/// A record of the fixture's test of generating, at 400 tokens a second, with `fields` in its row.
fn like_llama_bench(fields: Value) -> Value {
    let mut row = generating(("generate", json!(2)), 1.0);
    (row["model"], row["weights_bytes"]) = (json!("smollm2-Q4_0"), json!(90_000_000));
    row["weights_format"] = json!("q4_0");
    row.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    with_rows(&[row])
}

/// Holds `records`, and the fixture as llama.json, with `fields` in each of its tests.
fn beside_llama_bench(records: &[&Value], fields: Value) -> Sandbox {
    let mut tests: Vec<Value> = serde_json::from_str(LLAMA_BENCH).unwrap();
    for test in &mut tests {
        test.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    }
    let sandbox = holding(records);
    sandbox.write("llama.json", json!(tests).to_string());
    sandbox
}

#[test]
fn llama_benchs_tests_meet_our_rows_and_are_marked_as_unchecked() {
    let sandbox = holding(&[&like_llama_bench(json!({}))]);
    sandbox.write("llama.json", format!("\u{feff}{}", LLAMA_BENCH.replace('\n', "\r\n")));
    for command in ["compare a.json llama.json", "report .", "report . --format html", "report . --format markdown"] {
        assert_says(&sandbox.stdout(command), &["unchecked", "tg2", "13.6", "29.4×"]);
    }
    let line: Value = serde_json::from_str(&sandbox.stdout("compare llama.json a.json --json")).unwrap();
    assert_eq!([&line["rows"][1]["checked"], &line["rows"][1]["tokens_per_s"]], [&json!(false), &json!(400.0)]);
    sandbox.write("llama.json", &LLAMA_BENCH[..LLAMA_BENCH.len() - 40]);
    sandbox.refuses("compare a.json llama.json", 2, &["llama.json", "not the whole output"]);
}

#[test]
fn llama_benchs_test_meets_no_row_of_another_format_or_cache() {
    let unused_layers = json!([{"code": "not_modelled", "message": "layers that predict further tokens"}]);
    let others = [
        (json!({"weights_bytes": 140_000_000}), json!({})),
        (json!({"weights_bytes": 85_000_000}), json!({})),
        (json!({"weights_bytes": 85_000_000, "warnings": unused_layers, "model": "other"}), json!({})),
        (json!({"weights_bytes": 70_000_000, "warnings": unused_layers}), json!({})),
        (json!({}), json!({"type_k": "q8_0"})),
        (json!({}), json!({"type_v": "iq4_nl"})),
    ];
    for (ours, theirs) in others {
        let sandbox = beside_llama_bench(&[&like_llama_bench(ours)], theirs);
        sandbox.refuses("compare a.json llama.json", 2, &["nothing in common", "same file"]);
    }
    let ours = like_llama_bench(json!({"weights_bytes": 85_000_000, "warnings": unused_layers}));
    assert_says(&beside_llama_bench(&[&ours], json!({})).stdout("compare a.json llama.json"), &["29.4×"]);
}

#[test]
fn a_row_that_shares_only_its_size_with_llama_benchs_model_is_named() {
    let table = |name| {
        beside_llama_bench(&[&like_llama_bench(json!({"model": name}))], json!({})).stdout("compare a.json llama.json")
    };
    assert_says(&table("twin"), &["ours, of its size", "twin", "29.4×"]);
    assert!(!table("smollm2-Q4_0").contains("of its size"));
}

#[test]
fn llama_benchs_device_is_named_unless_it_is_our_card() {
    let mut ours = like_llama_bench(json!({}));
    ours["device"]["name"] = json!("AMD Radeon RX 6800 (RADV NAVI21)");
    let cases = [
        ("AMD Radeon RX 6800", -1, None),
        ("AMD Radeon RX 6800", 99, None),
        ("AMD Radeon RX 6800", 20, Some("AMD Radeon RX 6800, 20 layers")),
        ("AMD Radeon RX 6800", 0, Some("MKL, AMD EPYC")),
        ("AMD Radeon RX 6800 XT", 99, Some("AMD Radeon RX 6800 XT")),
        ("", 99, Some("MKL, AMD EPYC")),
    ];
    for (gpu, layers, named) in cases {
        let sandbox = beside_llama_bench(&[&ours], json!({"gpu_info": gpu, "n_gpu_layers": layers}));
        assert_eq!(json_of(&sandbox, "compare a.json llama.json")["rows"][1]["other_device"], json!(named));
        assert_eq!(sandbox.stdout("report .").contains("its device"), named.is_some());
    }
}

#[test]
fn in_a_report_of_several_cards_llama_bench_stands_beside_its_own() {
    let [mine, mut other] = [400, 800].map(|rate| like_llama_bench(json!({"tokens_per_s": rate})));
    other["device"]["name"] = json!("Another card");
    let report =
        |gpu| beside_llama_bench(&[&mine, &other], json!({"gpu_info": gpu, "n_gpu_layers": -1})).stdout("report .");
    let on_mine = report(mine["device"]["name"].clone());
    assert!(on_mine.contains("29.4×") && !on_mine.contains("58.8×"), "{on_mine}");
    assert_says(&report(json!("A third card")), &["29.4×", "58.8×", "A third card"]);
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

/// The lines of the table of workloads in `text`, without its header.
fn workload_lines(text: &str) -> Vec<&str> {
    text.lines().skip_while(|line| !line.starts_with("workload")).skip(1).take_while(|line| !line.is_empty()).collect()
}

#[test]
fn each_row_of_quick_keeps_to_one_line() {
    let table = Sandbox::new().stdout("report reference:nvidia-h200");
    let rows = workload_lines(&table);
    assert!(rows.len() > 20 && rows.iter().all(|line| line.contains(" ok ") && line.chars().count() <= 100), "{table}");
}

#[test]
fn so_does_each_when_two_runs_of_it_are_compared() {
    let text = Sandbox::new().stdout("compare reference:nvidia-h100-80gb-hbm3 reference:nvidia-h200");
    let rows = workload_lines(&text);
    let is_whole = |line: &&str| line.contains("s  ") && line.chars().count() <= 100;
    assert!(rows.len() > 20 && rows.iter().all(is_whole), "{text}");
}

#[test]
fn so_does_each_row_of_the_other_suites_under_its_workload_if_need_be() {
    let sandbox = Sandbox::new();
    for suite in ["real", "arith", "ladder", "portable", "chrome", "weights"] {
        let name = format!("nvidia-h100-80gb-hbm3-{suite}");
        let file = std::fs::read(format!("{}/results/reference/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let record: Value = serde_json::from_slice(&file).unwrap();
        let rows = || record["results"].as_array().unwrap().iter().filter(|row| row["op"] != "model");
        let ids: std::collections::HashSet<_> = rows().map(|row| &row["id"]).collect();
        let headings = if suite == "real" { 1 + ids.len() } else { 0 };
        let text = sandbox.stdout(&format!("report reference:{name}"));
        assert_eq!(workload_lines(&text).len(), rows().count() + headings, "{text}");
    }
    let text = sandbox.stdout("compare reference:nvidia-h100-80gb-hbm3-real reference:nvidia-h200-real");
    let (rows, headings): (Vec<&str>, Vec<_>) =
        workload_lines(&text)[1..].iter().partition(|line| line.starts_with(' '));
    assert!(headings.len() == 41 && rows.iter().all(|line| line.contains("s  ")), "{text}");
}

#[test]
fn the_many_parameters_that_set_a_row_apart_are_in_its_note() {
    let text = Sandbox::new().stdout("report reference:nvidia-h100-80gb-hbm3-arith");
    let note = "\n[2] with thread_m=4 thread_n=4 tile_k=8 tile_m=64 tile_n=64\n";
    assert_says(&text, &["register tile_k=8 tile_m=64 ", "register [2] ", "register (cuda) [2] ", note]);
}

#[test]
fn a_suite_for_another_purpose_is_not_told_which_scores_it_lacks() {
    for (suite, row) in [("ladder", "register blocking"), ("arith", "softfloat")] {
        let text = Sandbox::new().stdout(&format!("report reference:nvidia-h100-80gb-hbm3-{suite}"));
        assert!(text.contains(row) && !text.contains("is missing"), "{text}");
    }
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

#[test]
fn one_tokens_product_shows_its_bytes_a_second_in_every_format() {
    let record: Value = serde_json::from_str(include_str!("../../results/measured/formats.json")).unwrap();
    let table = holding(&[&record]).stdout("report a.json");
    let lines: Vec<_> = table.lines().filter(|line| line.starts_with("gemm f16 M=1 ")).collect();
    let rows = record["results"].as_array().unwrap().iter().filter(|row| row["shape"]["m"] == 1);
    assert!(lines.iter().any(|line| line.contains("iq1_s")), "{table}");
    for (line, row) in lines.iter().zip(rows) {
        assert!(line.contains(&format!(" {:.0} ", row["gbps"].as_f64().unwrap())), "{line}");
    }
}
