//! Models on their own weights: `--load`, `--text`, `--tokens` and `--perplexity`.

use std::{fs, sync::OnceLock};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const TOKENS: &str = "--tokens 3,14,15,9,26,5";
const SCORED: &str = "--perplexity text.txt --prompt 8";
const GGUF: &str = "llama-00001-of-00002.gguf";

/// A folder of small models, and what `transformers` makes of each.
fn models() -> Option<(Sandbox, &'static Value)> {
    type Made = (Vec<(std::path::PathBuf, Vec<u8>)>, Value);
    static MADE: OnceLock<Option<Made>> = OnceLock::new();
    let make = || {
        let sandbox = Sandbox::new();
        let expected = serde_json::from_str(&sandbox.python("torch", "stored_models.py")?).unwrap();
        sandbox.python("formats", "stored_gguf.py")?;
        let within = |path| fs::read_dir(&path).map_or(vec![path], |all| all.map(|it| it.unwrap().path()).collect());
        let files = within(sandbox.path("")).into_iter().flat_map(within).filter(|path| path.is_file());
        let read =
            |path: std::path::PathBuf| (path.strip_prefix(sandbox.path("")).unwrap().into(), fs::read(&path).unwrap());
        Some((files.map(read).collect(), expected))
    };
    let ((files, expected), sandbox) = (MADE.get_or_init(make).as_ref()?, Sandbox::new());
    for (path, bytes) in files {
        let path = sandbox.path("").join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    }
    Some((sandbox, expected))
}

fn assert_close(row: &Value, expected: &Value, share: f64) {
    let (got, expected) = (row["perplexity"].as_f64().unwrap(), expected["perplexity"].as_f64().unwrap());
    assert!((got / expected - 1.0).abs() < share, "{got} is not {expected}");
}

#[test]
fn a_folder_writes_the_tokens_of_transformers_and_has_its_perplexity() {
    let Some((sandbox, expected)) = models() else { return };
    for (name, expected) in expected.as_object().unwrap() {
        let prompt = if name == "llama" { "--perplexity text.txt --prompt 8 --prompt-chunk 5" } else { "--prompt 0" };
        let rows = sandbox.rows(&format!("model {name}/ {TOKENS} --generate 5 {prompt}"), 0);
        let last = rows.last().unwrap();
        assert_eq!((&last["generated_tokens"], &last["prompt_tokens"][1]), (&expected["tokens"], &json!(14)), "{name}");
        assert_eq!(last["generated_text"].as_str().unwrap().split(' ').count(), 5);
        rows[..rows.len() - 1].iter().for_each(|row| assert_close(row, expected, 1e-4));
    }
}

#[test]
fn a_split_gguf_file_has_the_perplexity_of_its_decoded_weights_and_int8_costs_little() {
    let Some((sandbox, _)) = models() else { return };
    let flags = format!("{SCORED} --generate 0 --tokenizer llama");
    let rows = sandbox.rows(&format!("model {GGUF} decoded {flags} --dtype f32"), 0);
    let [quantised, int8, decoded] = &rows[..] else { panic!("{rows:?}") };
    assert_close(quantised, decoded, 1e-4);
    assert_close(int8, decoded, 0.05);
    assert!(
        int8["perplexity"] != quantised["perplexity"] && quantised["shape"]["source"] != decoded["shape"]["source"]
    );
}

/// llama.cpp's converter made these files from small random models, and the logits are those of `transformers`.
#[test]
fn the_gguf_files_of_hybrid_families_give_the_logits_of_transformers() {
    let (sandbox, folder) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/converted"));
    let all: std::collections::BTreeMap<String, Vec<f32>> =
        serde_json::from_str(include_str!("../fixtures/converted/logits.json")).unwrap();
    for (name, expected) in all {
        sandbox.write("m.gguf", fs::read(format!("{folder}/{name}.gguf")).unwrap());
        sandbox.ok_row("model m.gguf --dtype f32 --tokens 3,9,1,44,7,21,30,2,11 --generate 0 --dump d.safetensors");
        let dump = fs::read(sandbox.path("d.safetensors")).unwrap();
        let logits = safetensors::SafeTensors::deserialize(&dump).unwrap().tensor("logits").unwrap();
        let logits: Vec<_> = logits.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        assert_eq!(logits.len(), expected.len());
        assert!(logits.iter().zip(&expected).all(|(got, it)| (got - it).abs() < 2e-4), "{name}: {logits:?}");
    }
}

#[test]
fn generating_stops_at_the_end_token_and_the_rate_counts_what_was_made() {
    let Some((sandbox, expected)) = models() else { return };
    let tokens = expected["llama"]["tokens"].as_array().unwrap();
    let count = 1 + tokens.iter().position(|token| *token == tokens[2]).unwrap();
    sandbox.write("llama/generation_config.json", json!({"eos_token_id": [tokens[2]]}).to_string());
    let text = sandbox.stdout(&format!("model llama --text w3,w14 {} -o a.json", "--prompt 0 --generate 1 --iters 1"));
    assert!(text.contains("loaded, wrote:\nw"), "{text}");
    let row = sandbox.ok_row(&format!("model llama {TOKENS} --prompt 0 --generate 9 --batch 2"));
    assert_eq!(row["generated_tokens"], json!(tokens[..count]));
    let made = row["tokens_per_s"].as_f64().unwrap() * row["median_ms"].as_f64().unwrap() / 1e3;
    assert_eq!(made.round() as usize, 2 * count);
}

#[test]
fn huge_weights_and_scores_are_judged_by_their_own_size_and_a_fault_there_is_still_wrong() {
    let Some((sandbox, _)) = models() else { return };
    let command = format!("model outlying {TOKENS} --generate 0 --no-baseline");
    let right = include_str!("../../examples/kernels/gemm.wgsl");
    sandbox.write("k.wgsl", right);
    for kernel in ["", "--kernel k.wgsl"] {
        sandbox.ok_row(&format!("{command} {kernel}"));
    }
    sandbox.write("k.wgsl", right.replace("= copied.y;", "= select(copied.y, 123400.0, copied.y == 123456.0);"));
    let row = &sandbox.rows(&format!("{command} --kernel k.wgsl"), 1)[0];
    let reason = row["reason"].as_str().unwrap();
    assert!(["in step `1.down`", "column 14"].iter().all(|it| reason.contains(it)), "{reason}");
}

#[test]
fn a_model_that_overflows_f16_gets_no_figure_and_is_told_the_step_and_the_remedy() {
    let Some((sandbox, _)) = models() else { return };
    for flags in [format!("{TOKENS} --prompt 0 --generate 4"), format!("{SCORED} --generate 0 --tokenizer llama")] {
        let row = &sandbox.rows(&format!("model overflowing --dtype f16 {flags}"), 1)[0];
        let reason = row["reason"].as_str().unwrap();
        assert!(
            ["in step `1.gate_up`", "overflow f16", "--dtype bf16"].iter().all(|it| reason.contains(it)),
            "{reason}"
        );
        assert!(["tokens_per_s", "perplexity", "generated_tokens"].iter().all(|key| row[key].is_null()));
    }
}

#[test]
fn what_cannot_be_loaded_is_named_before_anything_runs() {
    let Some((sandbox, _)) = models() else { return };
    let refuses = |args: &str, words: &[&str]| sandbox.refuses(&format!("model {args}"), 2, words);
    refuses("7b --load", &["no stored weights"]);
    refuses("llama --load --layers 3", &["no tensor `model.layers.2."]);
    refuses("llama --load --weights q8_0", &["stored as f32", "needs q8_0"]);
    refuses("llama --tokens 50", &["50 tokens"]);
    refuses("llama --tokens 1 --context 4", &["leave `context` out"]);
    refuses("llama --tokens 1 --prompt 4", &["leave --prompt out"]);
    refuses("llama --perplexity text.txt --prompt 0", &["2 at least"]);
    refuses("llama --text w1 --tokenizer text.txt", &["text.txt is no tokenizer"]);
    refuses(&format!("{GGUF} --text w1"), &["`rwkv`", "--tokenizer", "--tokens"]);
    sandbox.write("s.toml", "[[row]]\nop = \"model\"\nmodel = \"gpt2\"\nsource = \"0123456789ab\"\n");
    sandbox.refuses("run s.toml", 2, &["--load"]);

    let config = fs::read_to_string(sandbox.path("llama/config.json")).unwrap();
    sandbox.write("llama/config.json", config.replace("\"intermediate_size\": 96", "\"intermediate_size\": 48"));
    refuses("llama --load", &["gate_proj.weight` has the shape [96, 64]", "48 rows of 64"]);
    for (file, model) in [("gpt2/model.safetensors", "gpt2/"), ("llama-00002-of-00002.gguf", GGUF)] {
        let bytes = fs::read(sandbox.path(file)).unwrap();
        sandbox.write(file, &bytes[..bytes.len() - 100]);
        refuses(&format!("{model} --load"), &[file, "cut short", "before the end of `"]);
        sandbox.write(file, &bytes[..20]);
        refuses(&format!("{model} --load"), &["download it again"]);
        fs::remove_file(sandbox.path(file)).unwrap();
        refuses(&format!("{model} --load"), &["cannot load"]);
    }
}
