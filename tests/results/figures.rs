//! The figures that the README and the manual quote, against the records that they come from.

use std::{collections::BTreeMap, fs};

use serde_json::Value;

const README: &str = include_str!("../../README.md");
const MANUAL: &str = include_str!("../../docs/performance.md");

/// The file of this name in `results/`.
fn read(name: &str) -> Value {
    serde_json::from_slice(&fs::read(format!("{}/results/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap()).unwrap()
}

fn rows_of(name: &str) -> Vec<Value> {
    read(name)["results"].as_array().unwrap().iter().filter(|row| row["status"] == "ok").cloned().collect()
}

/// The rows of the H100's reference record whose name has this ending.
fn rows(ending: &str) -> Vec<Value> {
    rows_of(&format!("reference/nvidia-h100-80gb-hbm3{ending}"))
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

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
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

    let mean = geometric_mean(&ratios);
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
    let (lines, columns) = (table(MANUAL, "Products in Chrome"), ["-chrome", "-chrome", "", "-portable"].map(rows));
    assert_eq!(lines.len(), ids.len());
    for (line, id) in lines.iter().zip(ids) {
        for (column, (figure, rows)) in line[1..].iter().zip(&columns).enumerate().filter(|it| !it.1.0.is_empty()) {
            // With subgroup matrices a shape runs a second time, and the second column quotes that row.
            let row =
                rows.iter().filter(|row| row["id"] == id && row["backend"] == "wgpu").nth(usize::from(column == 1));
            let row = row.unwrap();
            assert!(quotes(figure, &row["tflops"]), "{line:?}: {}", row["tflops"]);
        }
    }
}

/// A rate to three digits, or a dash for one that was not measured.
fn rate(value: Option<f64>) -> String {
    let Some(value) = value else { return "–".to_owned() };
    match format!("{value:.2e}").parse::<f64>().unwrap() as u64 {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", large / 1000, large % 1000),
    }
}

/// The tokens a second of the first of `rows` that is this test of `model`.
fn tokens_per_s(rows: &[Value], (model, context): (&str, u64), generates: bool) -> Option<f64> {
    let test = |shape: &Value| (shape["context"].as_u64().unwrap_or(0), shape["generate"].as_u64() > Some(0));
    rows.iter().find(|row| row["model"] == model && test(&row["shape"]) == (context, generates))?["tokens_per_s"]
        .as_f64()
}

/// The median of llama-bench's samples for the same test.
fn peers_tokens_per_s(backend: &str, (model, context): (&str, u64), generates: bool) -> f64 {
    let tests = read(&format!("measured/llama-bench-{backend}"));
    let is_it = |it: &&Value| {
        it["model_filename"] == format!("{model}.gguf") && it["n_depth"] == context && (it["n_gen"] != 0) == generates
    };
    let test = tests.as_array().unwrap().iter().find(is_it).unwrap();
    let mut samples: Vec<f64> = serde_json::from_value(test["samples_ts"].clone()).unwrap();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

#[test]
fn the_tables_of_models_have_their_records_rates_and_ratios() {
    let models = [
        ("llama2-7b", 0),
        ("llama3.1-8b", 0),
        ("llama3.1-8b", 16384),
        ("llama3.2-1b", 0),
        ("qwen3-0.6b", 0),
        ("qwen3-30b-a3b", 0),
        ("qwen3.5-4b", 0),
        ("gemma4-e2b", 0),
        ("gpt-oss-20b", 0),
    ];
    let ours = ["measured/models", "measured/families", "measured/context"].map(rows_of).concat();
    let (readme, manual) = (table(README, "How fast"), table(MANUAL, "Whole models"));
    assert_eq!([readme.len(), manual.len()], [models.len(); 2]);
    let mut worst = f64::INFINITY;
    for ((model, readme), manual) in models.into_iter().zip(readme).zip(manual) {
        let (mut rates, mut ratios) = (Vec::new(), Vec::new());
        for generates in [false, true] {
            let own = tokens_per_s(&ours, model, generates).unwrap();
            let [cuda, vulkan] = ["cuda", "vulkan"].map(|backend| peers_tokens_per_s(backend, model, generates));
            rates.extend([own, cuda, vulkan].map(Some).map(rate));
            ratios.extend([rate(Some(own)), format!("{:.2}×", own / cuda), format!("{:.2}×", own / vulkan)]);
            worst = worst.min(own / cuda);
        }
        let waiting = tokens_per_s(&rows_of("measured/in-flight-1"), model, true);
        rates.push(rate(waiting));
        ratios.push(waiting.map_or(rate(None), |it| format!("{:.2}×", it / peers_tokens_per_s("cuda", model, true))));
        assert_eq!(manual[1..], rates);
        assert_eq!(readme[1..], ratios);
    }
    assert!(README.contains(&format!("at {worst:.2}×**")));
}

#[test]
fn the_table_of_formats_has_its_records_shares() {
    let rows = rows_of("measured/formats");
    let figure = |id: &str, key: &str| rows.iter().find(|row| row["id"] == format!("gemm/f16/{id}"))?[key].as_f64();
    let f16_ms = figure("m=512,n=14336,k=4096,trans_b=true", "median_ms").unwrap();
    let mut quoted = 1;
    for line in table(MANUAL, "Quantised products") {
        let [formats, tokens, prompts] = [0, 1, 2].map(|cell| line[cell].split(", "));
        for ((format, token), prompt) in formats.map(|it| it.trim_matches('`')).zip(tokens).zip(prompts) {
            let share = figure(&format!("m=1,n=32768,k=8192,weights={format}"), "peak_share");
            let speed = figure(&format!("m=512,n=14336,k=4096,weights={format}"), "median_ms").map(|ms| f16_ms / ms);
            assert_eq!([token, prompt], [share, speed].map(|it| it.map_or(rate(None), |it| format!("{it:.2}"))));
            quoted += [share, speed].iter().flatten().count();
        }
    }
    assert_eq!(quoted, rows.len());
}

#[test]
fn the_figures_for_any_gpu_are_those_of_their_records() {
    let figures = |name: &str, key: &str| -> Vec<f64> {
        rows_of(&format!("measured/{name}")).iter().map(|row| row[key].as_f64().unwrap()).collect()
    };
    let kept = |suite: &str| -> Vec<f64> {
        let [named, unknown] =
            ["driver", "vendor"].map(|part| figures(&format!("unknown-{part}-{suite}"), "median_ms"));
        named.iter().zip(unknown).map(|(named, unknown)| named / unknown).collect()
    };
    let (real, model) = (kept("real"), kept("model"));
    assert_eq!(real.len(), 41);
    let ratios = [geometric_mean(&real), real.into_iter().fold(f64::INFINITY, f64::min), model[0], model[1]];
    let (prompts, peer) =
        (figures("int8-prompt", "tokens_per_s"), peers_tokens_per_s("vulkan-no-matrix", ("llama2-7b", 0), false));

    let mut measured = ratios.map(|it| format!("{it:.2}")).to_vec();
    measured.extend(figures("int8-products", "tflops").iter().map(|it| format!("{it:.1}")));
    measured.extend([prompts[0], prompts[1], peer].map(Some).map(rate));
    assert_eq!(table(MANUAL, "On any GPU").iter().map(|line| line[1]).collect::<Vec<_>>(), measured);
    let (floats, int8) = (prompts[0] / peer, prompts[1] / peer);
    for words in [format!("keeps {:.2}×", ratios[0]), format!("runs at {int8:.2}×"), format!("floats at {floats:.2}×")]
    {
        assert!(README.contains(&words), "{words}");
    }
}

#[test]
fn the_models_in_chrome_have_their_records_rates_in_the_manual_and_on_the_page() {
    let (lines, binary) = (table(MANUAL, "A model in Chrome"), rows_of("measured/portable"));
    for (line, (model, ending)) in lines.iter().zip([("llama3.2-1b", "1b"), ("qwen3-0.6b", "0.6b")]) {
        let page = rows_of(&format!("reference/nvidia-h200-chrome-{ending}"));
        let (int8, floats): (Vec<_>, Vec<_>) = page.into_iter().partition(|row| row["id"].to_string().contains("int8"));
        let tests = [(&floats, false), (&int8, false), (&floats, true), (&binary, true)];
        assert_eq!(line[1..], tests.map(|(rows, generates)| rate(tokens_per_s(rows, (model, 0), generates))));
    }
    for words in [format!("generated {} tokens/s", lines[0][3]), format!("prompt at {} and", lines[0][1])] {
        assert!(include_str!("../../assets/report/live.html").contains(&words), "{words}");
    }
}
