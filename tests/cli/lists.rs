//! Several models, lengths and kernels in one command.

use rig::Rig;

use crate::sandbox::Sandbox;

const TINY: &str = r#"{"model_type": "llama", "hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2,
"num_hidden_layers": 1, "vocab_size": 40}"#;

fn with_models(rig: Rig) -> Sandbox {
    let sandbox = Sandbox::on(rig);
    std::fs::create_dir_all(sandbox.path("in/Tiny-1")).unwrap();
    ["in/Tiny-1/config.json", "in/other.json"].iter().for_each(|name| sandbox.write(name, TINY));
    sandbox
}

#[test]
fn models_and_lists_make_one_table_that_names_no_path() {
    let sandbox = with_models(Rig::system());
    let table = sandbox.stdout(
        "model in/Tiny-1 in/other.json --weights q8_0 --prompt 0,3 --generate 2 --iters 1 --no-baseline -o r.json",
    );
    let lines: Vec<Vec<_>> = table
        .lines()
        .filter(|line| line.contains(" | "))
        .map(|line| line.split('|').map(str::trim).collect())
        .collect();
    assert_eq!(lines[0], ["model", "format", "size", "test", "tokens/s", "first token", "memory", "check"]);
    let tests: Vec<_> = lines[2..].iter().map(|cells| [cells[0], cells[1], cells[3]].join(" ")).collect();
    assert_eq!(
        tests,
        ["Tiny-1 q8_0 generate 2", "Tiny-1 q8_0 prompt 3", "other q8_0 generate 2", "other q8_0 prompt 3"]
    );
    assert!(!table.contains("next_token") && !std::fs::read_to_string(sandbox.path("r.json")).unwrap().contains("in/"));
}

#[test]
fn fit_answers_for_each_combination_and_a_suite_finds_a_model_beside_it() {
    let sandbox = with_models(Rig::none());
    let fit = "model in/other.json --weights q4_0,q8_0 --context 0,100 --fit --memory 1G";
    assert_eq!(sandbox.stdout(&format!("{fit} --json")).lines().count(), 4);
    assert!(sandbox.stdout(fit).contains("q8_0 prompt=512 context=100"));
    sandbox.refuses("model 7b --prompt 1,024", 2, &["1,024", "list"]);
    sandbox.write("in/s.toml", "[[row]]\nop = 'model'\nmodel = ['other.json', 'gpt2']\ngenerate = 2");
    let listed = sandbox.stdout("run in/s.toml --list");
    assert!(listed.contains("hidden=32,") && listed.contains("hidden=768,"), "{listed}");
    sandbox.write("in/s.toml", "[[row]]\nop = 'model'\nmodel = 'lost.gguf'");
    sandbox.refuses("run in/s.toml --list", 2, &["s.toml:3", "lost.gguf"]);
}

#[test]
fn several_kernels_are_ranked_and_one_that_does_not_compile_is_a_failed_row() {
    let (sandbox, right) = (Sandbox::new(), include_str!("../../examples/kernels/gemm.wgsl"));
    sandbox.write("a.wgsl", right);
    sandbox.write("b.wgsl", right);
    sandbox.write("typo.wgsl", right.replacen("@compute", "@compute nonsense", 1));
    let rows = sandbox.rows("gemm 8 --no-baseline --kernel typo.wgsl --kernel a.wgsl --kernel lost.wgsl", 2);
    let outcomes: Vec<_> =
        rows.iter().map(|row| format!("{} {}", row["kernel"], row["status"]).replace('"', "")).collect();
    assert_eq!(outcomes, ["typo.wgsl failed", "a.wgsl ok", "lost.wgsl failed"]);
    assert!(rows[0]["reason"].as_str().unwrap().contains("nonsense"));
    let table = sandbox.stdout("gemm 8 --iters 1 --no-baseline --kernel a.wgsl --kernel b.wgsl");
    assert!(table.lines().any(|line| line.starts_with("ranking") && line.contains(".wgsl 1.00×, ")), "{table}");
    sandbox.refuses("gemm 8 --kernel a.wgsl --kernel registr", 2, &["registr"]);
}
