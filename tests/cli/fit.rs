//! `model --fit`, and a refusal for memory.

use rig::Rig;
use serde_json::Value;

use crate::sandbox::Sandbox;

fn number(fit: &Value, key: &str) -> u64 {
    fit[key].as_u64().unwrap()
}

#[test]
fn the_longest_context_fits_and_one_token_more_does_not() {
    let sandbox = Sandbox::on(Rig::none());
    let fit = |context: u64, code| {
        let ran =
            sandbox.run(&format!("model llama3.1-8b --weights q4_k_m --context {context} --fit --memory 8G --json"));
        assert_eq!(ran.code, code, "{}", ran.stderr);
        serde_json::from_str::<Value>(&ran.stdout).unwrap()
    };
    let usual = fit(16384, 0);
    // 32 layers keep keys and values of 8 heads of 128, in f16.
    assert_eq!(number(&usual, "kv_bytes"), (16384 + 512 + 128) * 32 * 2 * 8 * 128 * 2);
    // The head is the largest, with 210 bytes for 256 weights.
    assert_eq!(number(&usual, "largest_buffer_bytes"), 128_256 * 4096 / 256 * 210);
    let room = number(&usual, "max_context") - 512 - 128;
    let (full, over) = (fit(room, 0), fit(room + 1, 1));
    assert_eq!([&full["fits"], &over["fits"]], [true, false]);
    let total = |fit| ["weights_bytes", "kv_bytes", "working_bytes"].map(|key| number(fit, key)).iter().sum::<u64>();
    assert!(total(&full) <= 8 << 30 && total(&over) > 8 << 30);
}

#[test]
fn a_layer_with_a_window_keeps_only_that_and_learned_positions_end_the_context() {
    let sandbox = Sandbox::on(Rig::none()).with_models();
    let cache =
        |tokens| number(&sandbox.fit(&format!("windowed.json --dtype f16 --prompt 0 --generate {tokens}")), "kv_bytes");
    assert_eq!(cache(272) - cache(16), 1 << 20);
    assert_eq!(sandbox.fit("gpt2")["max_context"], 1024);
    assert_eq!(sandbox.fit("bert-base")["kv_bytes"], 0);
}

#[test]
fn a_refusal_for_memory_has_the_figures_of_the_fit() {
    let (sandbox, model) = (Sandbox::new(), "model 70b --layers 512 --prompt 0");
    let ran = sandbox.run(&format!("{model} --fit"));
    assert!(ran.code == 1 && ran.stdout.contains("does not fit; try --weights"), "{ran:?}");
    let figure = |name| ran.stdout.lines().find(|line| line.starts_with(name)).unwrap()[16..26].trim();
    let figures = ["weights", "cache", "working memory", "in all", "largest buffer"].map(figure);
    sandbox.refuses(model, 2, &figures);
    sandbox.refuses("model qwen3-0.6b --prompt 0 --context 16000000", 2, &["of cache", "tokens at most"]);
}

#[test]
fn a_size_that_is_none_is_refused() {
    let sandbox = Sandbox::on(Rig::none());
    for size in ["lots", "0", "8X", "nan"] {
        sandbox.refuses(&format!("model --fit --memory {size}"), 2, &["such as 8G"]);
    }
    sandbox.refuses("model --memory 8G", 2, &["--fit"]);
    sandbox.refuses("model --fit", 3, &["no GPU"]);
    assert!(sandbox.stdout("model gpt2 --fit --memory 1.5GiB").contains("of 1.50 GiB"));
}
