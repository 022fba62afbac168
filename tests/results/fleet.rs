//! Many cards.

use std::{fs, process::Stdio};

use serde_json::{Value, json};

use crate::{
    records::{assert_says, holding, rows, scaled, set_time},
    sandbox::Sandbox,
};

#[test]
fn one_slow_card_and_one_wrong_card_are_found_among_a_thousand() {
    let sandbox = Sandbox::new();
    for card in 0..1000 {
        let mut record = scaled(if card == 617 { 1.15 } else { 1.0 + f64::from(card * 7 % 38) / 1e3 });
        record["host"]["label"] = json!(format!("node{card}"));
        if card == 42 {
            record["results"][3]["status"] = json!("wrong");
        }
        sandbox.write(&format!("{card}.json"), format!("{record:#}"));
    }
    // A slower model is a group of its own, and no outlier.
    let mut other = scaled(3.0);
    other["device"]["name"] = json!("Another card");
    sandbox.write("other.json", other.to_string());
    let text = sandbox.stdout("report . --format markdown");
    assert_says(&text, &["1000 records", "outliers: 2", "| node617 ", "slow: 1.13×", "| node42 ", "## Another card"]);
}

#[test]
fn records_written_at_once_do_not_collide_and_only_a_label_names_a_machine() {
    let sandbox = Sandbox::new();
    let start =
        |flags| sandbox.command(&format!("gemm 8 --iters 1 -o shared/ {flags}")).stdout(Stdio::null()).spawn().unwrap();
    for mut child in ["", "", "", "--label ../node7"].map(start) {
        assert!(child.wait().unwrap().success());
    }
    let read = |entry: fs::DirEntry| serde_json::from_slice::<Value>(&fs::read(entry.path()).unwrap()).unwrap();
    let hosts: Vec<_> =
        fs::read_dir(sandbox.path("shared")).unwrap().flatten().map(|entry| read(entry)["host"].clone()).collect();
    assert_eq!(hosts.iter().filter(|host| host.as_object().unwrap().keys().eq(["os", "arch"])).count(), 3);
    assert_eq!(hosts.iter().filter(|host| host["label"] == "../node7").count(), 1);
}

#[test]
fn a_file_may_hold_a_record_on_each_line() {
    let sandbox = Sandbox::new();
    sandbox.write("all.json", [1.0, 2.0, 1.01].map(|factor| scaled(factor).to_string()).join("\n"));
    assert_says(&sandbox.stdout("report all.json"), &["3 records", "all.json:2", "slow"]);
}

#[test]
fn two_runs_of_one_model_stand_side_by_side() {
    let text = holding(&[&scaled(1.0), &scaled(2.0)]).stdout("report a.json b.json --format markdown");
    assert_says(&text, &["Side by side", "HBM3 · a.json |", "HBM3 · b.json |"]);
}

#[test]
fn an_outlier_keeps_to_one_line_in_a_terminal_even_under_a_long_label() {
    for label in ["node7", "cluster-north.rack-12.node-0617.slot-3.the-one-by-the-door"] {
        let mut slow = scaled(1.0);
        let row = rows(&mut slow).iter_mut().find(|row| row["id"].as_str().unwrap().starts_with("attention")).unwrap();
        set_time(row, 2.0 * row["median_ms"].as_f64().unwrap());
        slow["host"]["label"] = json!(label);
        let text = holding(&[&scaled(1.0), &scaled(1.0), &slow]).stdout("report .");
        let table = &text[text.find("\noutlier").unwrap()..];
        let line = table.lines().find(|line| line.contains("slow: 2.00× the time")).unwrap();
        assert!(line.contains("attention f32 8h×256×64 (wgpu/flash)"), "{table}");
        assert!(table.contains(label) && table.lines().all(|line| line.chars().count() <= 100), "{table}");
    }
}
