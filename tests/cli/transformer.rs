//! Transformer workloads, against Hugging Face's own layers and configs.

use serde_json::json;

use rig::Rig;

use crate::sandbox::{Sandbox, suite};

#[test]
fn dumps_give_the_same_output_in_hugging_faces_layers() {
    let sandbox = Sandbox::new();
    let Some(runs) = sandbox.python("torch", "hugging_face.py configs") else { return };
    runs.lines().for_each(|args| drop(sandbox.ok_row(&format!("{args} --cache hot"))));
    assert_eq!(sandbox.python("torch", "hugging_face.py compare").unwrap().matches("agrees").count(), 6);
}

#[test]
fn a_forward_pass_reports_tokens_memory_and_each_step() {
    let sandbox = Sandbox::new();
    let args = "forward --hidden 32 --heads 2 --intermediate 48 --layers 2 --batch 3 --seq 1 --kv-seq 10 --dtype bf16";
    let row = sandbox.ok_row(args);
    let steps = row["steps"].as_array().unwrap();
    let sum: f64 = steps.iter().map(|step| step["median_ms"].as_f64().unwrap()).sum();
    assert_eq!((steps.len(), row["steps_sum_ms"].as_f64(), &row["storage"]), (16, Some(sum), &json!("packed")));
    assert_eq!((&steps[1]["kernel"], &steps[3]["kernel"]), (&json!("gemv"), &json!("split-kv")));
    assert!((row["tokens_per_s"].as_f64().unwrap() * row["median_ms"].as_f64().unwrap() - 3e3).abs() < 1e-6);
    // Weights, caches and x throughout; at the most, the residual, Q, K and V, and Q after RoPE.
    let (layer, activations) = (4 * 32 * 32 + 3 * 32 * 48 + 2 * 32 + 2 * 3 * 10 * 32, 3 * 5 * 32);
    assert_eq!(row["peak_mem_mb"].as_f64().unwrap() * 1048576.0, f64::from(2 * (2 * layer + 3 * 32 + activations)));

    let table = sandbox.stdout(&format!("{args} --iters 1"));
    assert!(
        ["layer tok/s", "ffn_norm", "steps, each alone", "whole, as measured"]
            .iter()
            .all(|words| table.contains(words))
    );
    assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
}

#[test]
fn norms_and_convolutions_are_right_in_every_kernel() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    let rows = [
        "op='norm';rows=3;hidden=[1,2,129,4096];kind=['rms','layer']",
        "op='conv2d';batch=2;height=9;width=7;in_channels=8;out_channels=5;stride=2;padding=1;dtype='f16'",
        "op='conv2d';height=8;in_channels=3;out_channels=36;filter=5;padding=4",
    ];
    sandbox.write("s.toml", suite(rows));
    for row in sandbox.rows("run s.toml --kernel all --cache hot", 0) {
        assert_eq!(row["status"] == "ok", row["kernel"] != "coop" || row["dtype"] == "f16", "{row:#}");
        assert_eq!(row["images_per_s"].is_number(), row["op"] == "conv2d" && row["status"] == "ok");
    }
}

#[test]
fn a_faulty_norm_is_wrong() {
    let sandbox = Sandbox::new();
    let norm = "norm --rows 4 --hidden 512 --kind layer --dtype f16";
    sandbox.write("k.wgsl", sandbox.stdout(&format!("shader {norm}")).replace("mean = row_mean(thread, total);", ""));
    assert_eq!(sandbox.rows(&format!("{norm} --kernel k.wgsl"), 1)[0]["status"], "wrong");
}

const LLAMA: &str = r#"{
  "model_type": "llama",
  "hidden_size": 16,
  "intermediate_size": 24,
  "num_attention_heads": 2
}"#;

#[test]
fn a_config_is_followed_however_transformers_wrote_it() {
    let sandbox = Sandbox::new();
    let with = |more: &str| LLAMA.replace("\"llama\",", &format!("\"mistral\", \"num_key_value_heads\": 1, {more},"));
    let old = with(r#""rope_theta": 5e5, "rope_scaling": {"type": "linear", "factor": 2}, "sliding_window": 3"#);
    let new =
        with(r#""rope_parameters": {"rope_theta": 5e5, "rope_type": "linear", "factor": 2}, "sliding_window": 3"#);
    let nested = format!("\u{feff}{{\"model_type\": \"llava\", \"text_config\": {new}}}").replace('\n', "\r\n");
    for config in [old, new, nested] {
        sandbox.write("config.json", config);
        let row = sandbox.ok_row("forward --model config.json --seq 4 --intermediate 8");
        assert_eq!(
            row["id"],
            "forward/f32/seq=4,hidden=16,intermediate=8,heads=2,kv_heads=1,rope_theta=500000,norm_eps=0.000001,\
             rope_scaling=linear:2,sliding_window=3"
        );
        assert!(!row["warnings"].to_string().contains("not_modelled"), "{row:#}");
    }
}

#[test]
fn a_faulty_config_or_model_is_refused_before_anything_runs() {
    let sandbox = Sandbox::on(Rig::none());
    for (text, words) in [
        (LLAMA.replace("24", "\"wide\""), &["c.json:4", "`intermediate_size` must be a whole number"][..]),
        (LLAMA.replace("hidden_size", "hiden_size"), &["c.json:1", "`hidden_size` is missing"]),
        (LLAMA.replace("16,", "16,\n\"num_local_experts\": 8,"), &["c.json:4", "experts"]),
        (LLAMA.replace("llama", "mamba"), &["c.json:2", "`mamba`", "qwen3"]),
        (LLAMA.replace("24,", "24"), &["c.json:5"]),
    ] {
        sandbox.write("c.json", text);
        sandbox.refuses("forward --model c.json", 2, words);
    }
    sandbox.refuses("ffn --model 8b", 2, &["7b, 13b, 70b, gpt2"]);
    sandbox.refuses("forward --seq 8 --kv-seq 4", 2, &["8 or more"]);
    sandbox.refuses("forward --heads 24 --kv-heads 8", 2, &["give `head_dim`"]);
    sandbox.refuses("conv2d --height 2", 2, &["does not fit"]);
    sandbox.refuses("run all --filter nothing", 2, &["--list"]);
}

#[test]
fn suites_list_their_rows_without_a_device() {
    let sandbox = Sandbox::on(Rig::none());
    let all = sandbox.stdout("run all --list --dtype f16");
    for id in [
        "gemm/f16/m=1,n=32768,k=8192",
        "attention/f16/batch=8,heads=32,seq=1,kv_seq=2048,head_dim=128",
        "ffn/f16/seq=2048,hidden=5120,intermediate=13824",
        "ffn/f16/seq=1,hidden=4096,intermediate=16384,activation=gelu",
        "forward/f16/seq=1,kv_seq=2048,layers=8,hidden=8192,intermediate=28672,heads=64,kv_heads=8",
        "forward/f16/seq=1024,layers=8,hidden=768,intermediate=3072,activation=gelu,heads=12,family=gpt2",
        "norm/f16/rows=16384,hidden=4096,kind=layer",
        "conv2d/f16/batch=64,height=28,width=28,in_channels=128,out_channels=128,filter=3,padding=1",
    ] {
        assert!(all.lines().any(|line| line.ends_with(id)), "{id}");
        assert_eq!(id.parse::<wgbench::Workload>().unwrap().to_string(), id);
    }
    let one = sandbox.stdout("run gemm --list --filter 16384³");
    assert!(one.lines().count() == 2 && one.contains("3.00 GiB"), "{one}");
}
