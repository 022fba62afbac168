//! The figures that the README and the manual quote, against the records that they come from.

use std::{collections::BTreeMap, fs};

use serde_json::Value;

const README: &str = include_str!("../../README.md");
const MANUAL: &str = include_str!("../../docs/performance.md");

/// The rows of the H100's reference record whose name has this ending.
fn rows(ending: &str) -> Vec<Value> {
    let file = format!("{}/results/reference/nvidia-h100-80gb-hbm3{ending}.json", env!("CARGO_MANIFEST_DIR"));
    let record: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    record["results"].as_array().unwrap().iter().filter(|row| row["status"] == "ok").cloned().collect()
}

/// The cells of each line of the tables under a heading, without the tables' headers.
fn table<'a>(page: &'a str, heading: &str) -> Vec<Vec<&'a str>> {
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let tables = section.split("\n\n").filter(|block| block.starts_with('|'));
    let lines = tables.flat_map(|table| table.lines().skip(2));
    lines.map(|line| line[1..line.len() - 1].split('|').map(str::trim).collect()).collect()
}

/// Whether `figure` is `value`, rounded to the digits that it shows.
fn quotes(figure: &str, value: &Value) -> bool {
    let decimals = figure.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    figure == format!("{:.decimals$}", value.as_f64().unwrap())
}

#[test]
fn the_ratios_of_real_shapes_are_those_over_the_fastest_vendors_row() {
    let mut times = BTreeMap::new();
    for row in rows("-real") {
        let sides = times.entry(row["id"].to_string()).or_insert([f64::INFINITY; 2]);
        let side = &mut sides[usize::from(row["backend"] != "wgpu")];
        *side = side.min(row["median_ms"].as_f64().unwrap());
    }
    let ratios: Vec<_> = times.values().map(|[ours, vendors]| vendors / ours).collect();
    let mut measured: Vec<_> = ratios.iter().map(|ratio| format!("{ratio:.2}")).collect();
    let mut quoted: Vec<_> = table(MANUAL, "Real shapes").iter().flat_map(|line| line[2].split(", ")).collect();
    measured.sort();
    quoted.sort_unstable();
    assert_eq!(quoted, measured);

    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let (worst, best) = (&measured[0], measured.last().unwrap());
    for words in [format!("**{mean:.2}× the"), format!("worst is {worst}×"), format!("best {best}×")] {
        assert!(README.contains(&words), "{words}");
    }
    assert!(MANUAL.contains(&format!("**{mean:.2}**, and the worst is **{worst}**")));
}

#[test]
fn the_ladder_has_its_records_rates() {
    let (lines, mut rows) = (table(MANUAL, "The ladder"), rows("-ladder"));
    rows.retain(|row| row["kernel"] != "cublaslt");
    assert_eq!(lines.len(), rows.len());
    for (line, row) in lines.iter().zip(rows) {
        assert!(quotes(line[1], &row["tflops"]), "{line:?}: {}", row["tflops"]);
    }
}

#[test]
fn chromes_table_has_its_records_rates() {
    let ids = [
        "gemm/f32/m=1024,n=1024,k=1024",
        "gemm/f32/m=4096,n=4096,k=4096",
        "gemm/f16/m=1024,n=1024,k=1024",
        "gemm/f16/m=4096,n=4096,k=4096",
        "gemm/f16/m=1,n=4096,k=4096,weights=q4_0",
        "attention/f32/heads=32,seq=2048,head_dim=128",
        "attention/f16/heads=32,seq=2048,head_dim=128",
    ];
    let (lines, columns) = (table(MANUAL, "In Chrome"), ["-chrome-no-flag", "-chrome", "", "-portable"].map(rows));
    assert_eq!(lines.len(), ids.len());
    for (line, id) in lines.iter().zip(ids) {
        for (figure, rows) in line[1..].iter().zip(&columns).filter(|(figure, _)| !figure.is_empty()) {
            // With subgroup matrices a shape runs a second time, and the column quotes that row.
            let row = rows.iter().rfind(|row| row["id"] == id && row["backend"] == "wgpu").unwrap();
            assert!(quotes(figure, &row["tflops"]), "{line:?}: {}", row["tflops"]);
        }
    }
}

#[test]
fn the_readmes_models_have_the_manuals_rates_and_their_ratios() {
    let number = |cell: &str| cell.replace(',', "").parse::<f64>();
    let over = |ours: &str, peers: &str| match number(ours) {
        Ok(rate) => format!("{:.2}×", rate / number(peers).unwrap()),
        Err(_) => ours.to_owned(),
    };
    let (quoted, measured) = (table(README, "How fast"), table(MANUAL, "Whole models"));
    assert!(quoted.len() > 4);
    for (line, measured) in quoted.iter().zip(&measured) {
        let &[name, prompt, peers_prompt, generating, waiting, peers] = &measured[..] else { panic!("{measured:?}") };
        let ratios = [over(prompt, peers_prompt), over(generating, peers), over(waiting, peers)];
        assert_eq!(line, &[name, prompt, &ratios[0], generating, &ratios[1], &ratios[2]]);
    }
}
