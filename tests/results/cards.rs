//! Cards side by side: ratios, scores, charts, and the project's own records.

use std::fs;

use serde_json::{Value, json};

use crate::{
    records::{assert_says, h100, holding, rows, scaled, small},
    sandbox::Sandbox,
};

fn card(name: &str, factor: f64) -> Value {
    let mut record = scaled(factor);
    record["device"]["name"] = json!(name);
    record
}

fn row<'a>(record: &'a mut Value, id: &str) -> &'a mut Value {
    rows(record).iter_mut().find(|row| row["id"] == id).unwrap()
}

const F32_ROWS: [&str; 2] = ["gemm/f32/m=1024,n=1024,k=1024", "gemm/f32/m=4096,n=4096,k=4096"];

#[test]
fn a_report_of_several_cards_gives_their_ratios_to_the_chosen_one() {
    let mut slow = card("Slow", 4.0);
    rows(&mut slow).remove(0);
    rows(&mut slow).reverse();
    let sandbox = holding(&[&card("Fast", 1.0), &slow]);
    for (flags, baseline, ratio) in [("", "Fast", "0.25×"), ("--baseline slow", "Slow", "4.00×")] {
        let text = sandbox.stdout(&format!("report . --format markdown {flags}"));
        let table: Vec<_> = text
            .split("## The cards compared")
            .nth(1)
            .unwrap()
            .split("##")
            .next()
            .unwrap()
            .lines()
            .filter(|line| line.starts_with("| "))
            .collect();
        assert!(table[0].contains(&format!("{baseline} (baseline)")) && table[1].contains("f32 score"), "{text}");
        assert!(table[1..].iter().all(|line| line.ends_with(&format!("{ratio} |")) && !line.contains("f32 256³")));
        assert_eq!(table.len(), 1 + 3 + rows(&mut slow).len());
    }
    let html = sandbox.stdout("report . --format html");
    let tiles: Vec<Vec<_>> = html
        .split("<dl")
        .skip(1)
        .map(|list| list.split("<dt>").skip(1).map(|tile| tile.split('<').next().unwrap()).collect())
        .collect();
    assert!(tiles[0] == tiles[1] && html.find("Speed over the baseline") < html.find("<dl"), "{tiles:?}");
    sandbox.refuses("report . --baseline s", 2, &["several cards", "Fast, Slow"]);
}

#[test]
fn a_score_is_a_geometric_mean_of_one_kind_of_row_or_says_which_row_it_lacks() {
    let mut record = h100();
    for (id, tflops) in F32_ROWS.into_iter().zip([2.0, 32.0]) {
        row(&mut record, id)["tflops"] = json!(tflops);
    }
    let table = |record: &Value| holding(&[record]).stdout("report a.json");
    assert_says(&table(&record), &["v1: f32 8.00 TFLOPS", "no 4-bit generating score"]);
    for (key, value, why) in [
        ("portable", json!(true), "missing"),
        ("cache", json!("hot"), "missing"),
        ("overridden", json!(true), "missing"),
        ("status", json!("skipped"), "skipped"),
    ] {
        let mut changed = record.clone();
        row(&mut changed, F32_ROWS[1])[key] = value;
        let text = table(&changed);
        assert!(
            text.contains(&format!("no f32 score: gemm f32 4096³ is {why}")) && !text.contains("f32 8.00"),
            "{text}"
        );
    }
    rows(&mut record).iter_mut().for_each(|row| row["portable"] = json!(true));
    assert_says(&table(&record), &["portable, v1: f32 8.00 TFLOPS"]);
}

#[test]
fn every_format_tells_a_run_of_the_scores_that_it_lacks_only_if_it_was_meant_to_make_them() {
    let sandbox = holding(&[&h100()]);
    for format in ["table", "markdown", "html"] {
        let is_told =
            |record: &str| sandbox.stdout(&format!("report {record} --format {format}")).contains(" is missing");
        assert!(is_told("a.json"), "{format}");
        for suite in ["arith", "ladder"] {
            assert!(!is_told(&format!("reference:nvidia-h100-80gb-hbm3-{suite}")), "{suite} as {format}");
        }
    }
}

#[test]
fn charts_save_as_svg_files_that_stand_alone() {
    let sandbox = holding(&[&card("A <&\u{1b}> B", 1.0), &card("Slow", 2.0)]);
    sandbox.stdout("report a.json b.json -o first.svg");
    sandbox.stdout("report a.json b.json --format svg -o charts");
    let first = fs::read_to_string(sandbox.path("first.svg")).unwrap();
    assert_says(&first, &["0.50×", "A &lt;&amp; &gt; B", "xmlns="]);
    assert_eq!(first, fs::read_to_string(sandbox.path("charts/01-speed-over-the-baseline.svg")).unwrap());
    assert_says(&fs::read_to_string(sandbox.path("charts/02-gemm-f32.svg")).unwrap(), &["<polyline", "Slow, WGSL"]);
    let parse = "import sys, xml.dom.minidom as xml; [xml.parse(name) for name in sys.argv[1:]]";
    assert_eq!(sandbox.shell(&format!("python3 -c '{parse}' charts/*")).code, 0);
}

#[test]
fn a_long_label_is_a_heading_unless_the_terminal_has_room_for_it_in_its_row() {
    let mut record = h100();
    record["results"][0]["id"] =
        json!("gemm/f32/m=10,n=20,k=30,batch=4,trans_a=true,alpha=2,beta=3,lda=100,ldb=200,ldc=300");
    let sandbox = holding(&[&record]);
    let first_row = |columns: u32| {
        let text = sandbox.shell(&format!("COLUMNS={columns} wgbench report a.json")).stdout;
        text.lines().find(|line| line.contains("M=10")).unwrap().to_owned()
    };
    let (wide, narrow) = (first_row(200), first_row(100));
    assert!(wide.contains("ldc=300") && wide.contains(" ok ") && narrow.ends_with("ldc=300"));
}

#[test]
fn one_card_under_two_apis_gets_two_names() {
    let mut in_browser = card("GPU", 2.0);
    in_browser["device"]["api"] = json!("WebGPU");
    let text = holding(&[&card("GPU", 1.0), &in_browser]).stdout("report . --format markdown --baseline b.json");
    assert_says(&text, &["GPU · WebGPU (baseline)", "## GPU · Vulkan"]);
}

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/results/reference");

#[test]
fn the_reference_records_are_built_in_fit_to_publish_and_in_the_manual() {
    let sandbox = Sandbox::new();
    let ran = sandbox.command("contribute --check").arg(FOLDER).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let scores = sandbox.stdout("report --format scores");
    assert_eq!(sandbox.command("report --format scores").arg(FOLDER).output().unwrap().stdout, scores.as_bytes());
    assert!(
        scores == include_str!("../../docs/scores.md"),
        "run: wgbench report results/reference --format scores -o docs/scores.md"
    );
    sandbox.refuses("report reference:none", 2, &["unknown reference record", "nvidia"]);
}

#[test]
fn the_references_fit_a_screens_width_and_have_no_dash_among_their_scores() {
    let text = Sandbox::new().stdout("report reference --format table");
    let scores = text.split_once("\nModels\n").unwrap().0;
    assert_says(scores, &["H100", "H200", "chrome-no-flag", "native", "portable"]);
    assert!(!scores.contains('–') && text.lines().all(|line| line.chars().count() <= 100), "{text}");
    assert_eq!(text.lines().filter(|line| line.starts_with("f32 score")).flat_map(|line| line.matches('×')).count(), 4);
}

#[test]
fn a_software_adapter_opens_a_report_only_where_there_is_no_gpu() {
    let mut software = card("Soft", 9.0);
    software["device"]["kind"] = json!("software");
    let sandbox = holding(&[&software, &card("GPU", 1.0)]);
    let is_scored = |files: &str| {
        let text = sandbox.stdout(&format!("report {files} --format markdown"));
        text.split("\n## ").find(|section| section.starts_with("Scores")).unwrap().contains("Soft")
    };
    assert!(is_scored("a.json") && !is_scored("a.json b.json"));
}

#[test]
fn the_scored_model_is_listed_again_only_beside_another_format_of_it() {
    let lists_it = |records: &str| {
        let text = Sandbox::new().stdout(&format!("report {records} --format markdown"));
        text.split("\n## ").any(|section| section.starts_with("Models") && section.contains(r"qwen3-0.6b | q4\_0"))
    };
    assert!(!lists_it("reference:nvidia-h200-chrome reference:nvidia-h200-chrome-1b"));
    assert!(lists_it("reference:nvidia-h200-chrome reference:nvidia-h200-chrome-0.6b"));
}

#[test]
fn a_contributed_records_name_tells_its_browser_its_mode_or_its_suite() {
    let sandbox = Sandbox::new();
    for ending in ["", "-portable", "-chrome", "-ladder", "-model"] {
        let name = format!("nvidia-h100-80gb-hbm3{ending}.json");
        std::fs::copy(format!("{FOLDER}/{name}"), sandbox.path("mine.json")).unwrap();
        assert_says(&sandbox.stdout("contribute mine.json"), &[&name]);
    }
}

#[test]
fn a_cards_other_suites_leave_its_scores_alone_and_its_ladder_whole() {
    let (sandbox, card) = (Sandbox::new(), "reference:nvidia-h100-80gb-hbm3");
    let f32_score = |records: &str| {
        let table = sandbox.stdout(&format!("report {records} --format scores"));
        let line = table.lines().find(|line| line.contains("H100") && line.contains("native")).unwrap();
        line.split('|').nth(4).unwrap().trim().parse::<f64>().unwrap()
    };
    assert!((f32_score("reference") / f32_score(card) - 1.0).abs() < 0.02);
    let whole = sandbox.stdout("report reference --format table");
    assert_says(&whole, &["run-time checks off", "cooperative matrices", "vendor library, f32"]);
    assert_says(&sandbox.stdout("report reference --format markdown"), &["HBM3 · chrome |", "HBM3 · chrome-no-flag |"]);
    assert_says(&sandbox.stdout(&format!("report {card}-chrome --format html")), &["f16 score, experimental"]);
}

const Q4_ROW: &str = "gemm/f16/m=1,n=4096,k=4096,weights=q4_0";

/// A record with a row for every score.
fn whole(name: &str, factor: f64) -> Value {
    let mut record = card(name, factor);
    let mut generating = record["results"][1].clone();
    (generating["id"], generating["kernel"]) = (json!(Q4_ROW), json!("gemv"));
    rows(&mut record).push(generating);
    record
}

#[test]
fn an_ordinary_browser_has_its_score_beside_the_native_one_and_an_experimental_one_is_marked() {
    let sandbox = Sandbox::new();
    let text = sandbox.stdout("report reference --format markdown");
    let line = text.lines().find(|line| line.starts_with("| f16 score")).unwrap();
    let cells: Vec<_> = line.split('|').map(str::trim).collect();
    let ratio = |cell: &str, mark: &str| cell.strip_suffix(mark).expect(line).parse::<f64>().unwrap();
    assert!(ratio(cells[3], "× (experimental)") > 2.0 * ratio(cells[4], "× (portable)"), "{line}");
    assert_says(&sandbox.stdout("report reference --format svg"), &["× (experimental)", "× (portable)"]);
}

#[test]
fn a_score_of_other_settings_is_marked_everywhere_and_gives_way_to_the_default() {
    for (key, mark) in [("tuned", "tuned"), ("no_matrix", "--no-matrix"), ("named", "named kernel")] {
        let mut other = whole("Other", 0.5);
        rows(&mut other).iter_mut().for_each(|row| row[key] = json!(true));
        let mut both = other.clone();
        rows(&mut both).append(rows(&mut whole("Other", 1.0)));
        let sandbox = holding(&[&whole("Base", 1.0), &other, &both]);
        assert_says(&sandbox.stdout("report b.json"), &[&format!("TFLOPS (register, {mark})")]);
        assert_says(&sandbox.stdout("report b.json --format scores"), &[&format!("| native, {mark} |")]);
        assert_says(&sandbox.stdout("report b.json --format html"), &[&format!("f32 score, {mark}")]);
        let f32_score = |files: &str| {
            let text = sandbox.stdout(&format!("report {files} --format markdown"));
            text.lines().find(|line| line.starts_with("| f32 score")).unwrap().to_owned()
        };
        assert_says(&f32_score("a.json b.json"), &[&format!("| 2.00× ({mark}) |")]);
        assert_says(&f32_score("a.json c.json"), &["| 1.00× |"]);
    }
}

#[test]
fn a_quick_run_must_be_whole_itself_and_another_suite_must_have_a_time() {
    let (mut cut, mut other) = (whole("GPU", 2.0), small(&[("wgpu", "register", 1.0)]));
    rows(&mut cut).pop();
    (other["device"]["name"], other["results"][0]["id"]) = (json!("GPU"), json!("gemm/f32/m=9,n=9,k=9"));
    let mut skipped = other.clone();
    skipped["results"][0]["status"] = json!("skipped");
    let sandbox = holding(&[&whole("GPU", 1.0), &cut, &other, &skipped]);
    sandbox.refuses("contribute c.json", 1, &["not whole"]);
    sandbox.stdout("contribute a.json");
    sandbox.refuses("contribute b.json", 1, &["not whole", Q4_ROW]);
    sandbox.stdout("contribute c.json");
    sandbox.refuses("contribute d.json", 1, &["none of its rows has a checked time"]);
}

#[test]
fn a_record_is_named_for_the_folder_or_told_why_it_cannot_join() {
    let sandbox = holding(&[&whole("Made-up GPU 9", 1.0), &whole("Made-up GPU 9", 2.0)]);
    for (file, name) in [("a", "made-up-gpu-9.json"), ("b", "made-up-gpu-9-2.json"), ("a", "made-up-gpu-9.json")] {
        assert_says(&sandbox.stdout(&format!("contribute {file}.json")), &[name]);
    }
    sandbox.stdout("contribute --check results/reference");
    sandbox.refuses("contribute --check a.json", 1, &["must start with `made-up-gpu-9`"]);
    type Change = fn(&mut Value);
    let changes: [(Change, &str); 15] = [
        (|it| row(it, Q4_ROW)["status"] = json!("skipped"), "not whole"),
        (|it| it["results"][0]["no_matrix"] = json!(true), "--no-matrix"),
        (|it| it["results"][0]["named"] = json!(true), "was named"),
        (|it| it["results"][0]["kernel"] = json!("naive"), "was named"),
        (|it| it["results"][0]["reason"] = json!("looked in /scratch/me/lib"), "path of your machine"),
        (|it| it["left_out"] = json!({"/mnt/me/op": 1}), "path of your machine"),
        (|it| rows(it).retain(|row| row["id"] != F32_ROWS[1]), "not whole"),
        (|it| it["device"]["kind"] = json!("software"), "real GPU"),
        (|it| it["host"]["label"] = json!("my-desk"), "`host.label`"),
        (|it| it["results"][0]["reason"] = json!("in /home/me/x"), "path of your machine"),
        (|it| it["results"][0]["cache"] = json!("hot"), "--cache"),
        (|it| it["results"][0]["stopped_by"] = json!("iters"), "--iters"),
        (|it| it["results"][0]["overridden"] = json!(true), "--param"),
        (|it| it["results"][0]["kernel"] = json!("mine.wgsl"), "your own kernel"),
        (|it| it["results"][0]["status"] = json!("wrong"), "wrong or failed"),
    ];
    for (change, why) in changes {
        let mut record = whole("Other", 1.0);
        change(&mut record);
        let sandbox = holding(&[&record]);
        sandbox.refuses("contribute a.json", 1, &[why]);
        assert!(!sandbox.path("results").exists());
    }
    let mut swept = whole("Other", 1.0);
    swept["results"][0]["sweep"] = json!(["tile_k"]);
    swept["results"][0]["overridden"] = json!(true);
    let ran = holding(&[&swept]).run("contribute a.json");
    assert!(ran.code == 1 && ran.stderr.contains("--sweep") && !ran.stderr.contains("--param"), "{ran:?}");
}
