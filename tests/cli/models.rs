//! Whole models, against `transformers` and against files that GGUF's own library wrote.

use rig::Rig;

use crate::sandbox::Sandbox;

const TINY: &str = r#"{"model_type": "llama", "hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 2,
"num_hidden_layers": 1, "vocab_size": 70, "torch_dtype": "bfloat16"}"#;

fn tiny_with(keys: &str) -> String {
    TINY.replace("\"vocab_size\"", &format!("{keys}, \"vocab_size\""))
}

fn id_of(config: &str) -> String {
    let spec = wgbench::Spec::from_config("c.json", config).unwrap().with("op", "model").with("prompt", 9000);
    let id = wgbench::Workload::try_from(&spec).unwrap().to_string();
    assert_eq!(id.parse::<wgbench::Workload>().unwrap().to_string(), id);
    id
}

#[test]
fn each_familys_logits_are_those_of_transformers() {
    let sandbox = Sandbox::new();
    let Some(runs) = sandbox.python("torch", "whole_models.py configs") else { return };
    runs.lines().for_each(|args| drop(sandbox.ok_row(args)));
    assert_eq!(sandbox.python("torch", "whole_models.py compare").unwrap().matches("agrees").count(), 33);
}

#[test]
fn a_users_kernel_runs_in_each_step_of_a_model_that_it_can_compute() {
    let sandbox = Sandbox::new();
    sandbox.write("c.json", TINY);
    sandbox.write("gemm.wgsl", include_str!("../../examples/kernels/gemm.wgsl"));
    sandbox.write("attention.wgsl", include_str!("../../examples/kernels/attention.wgsl"));
    let products = ["0.q", "0.k", "0.v", "0.out", "0.gate", "0.up", "0.down", "head"];
    for (kernel, expected) in [("gemm.wgsl", &products[..]), ("attention.wgsl", &["0.attention"])] {
        for test in ["--prompt 4 --generate 0", "--prompt 0 --generate 4"] {
            let row = sandbox.ok_row(&format!("model c.json --dtype f32 {test} --kernel {kernel} --no-baseline"));
            let own = row["steps"].as_array().unwrap().iter().filter(|step| step["kernel"] == kernel);
            assert_eq!(own.map(|step| step["name"].as_str().unwrap()).collect::<Vec<_>>(), expected);
            assert!(row["tokens_per_s"].is_number());
        }
    }
}

#[test]
fn a_kernel_that_knows_no_strides_runs_in_a_model_on_dense_copies() {
    let sandbox = Sandbox::new();
    sandbox.write("c.json", TINY);
    sandbox.write("strided.wgsl", include_str!("../../examples/kernels/attention.wgsl"));
    sandbox.write("attention.wgsl", include_str!("../fixtures/released/attention.wgsl"));
    let plain = include_str!("../fixtures/released/gemm.wgsl");
    sandbox.write("plain.wgsl", plain);
    sandbox.write("gemm.wgsl", plain.replace("b[(k + local.y) * N + col]", "b[col * K + k + local.y]"));
    let args =
        |kernel| format!("model c.json --dtype f32 --prompt 5 --generate 0 --batch 2 --kernel {kernel} --no-baseline");
    for (kernel, is_copied) in [("strided.wgsl", false), ("attention.wgsl", true)] {
        assert_eq!(
            sandbox.ok_row(&args(kernel))["warnings"].to_string().contains("dense_copies"),
            is_copied,
            "{kernel}"
        );
    }
    sandbox.ok_row(&args("gemm.wgsl"));
    let reason = sandbox.rows(&args("plain.wgsl"), 1)[0]["reason"].to_string();
    assert!(reason.contains("The cause may be TRANS_B, which"), "{reason}");
}

#[test]
fn a_users_attention_generates_only_if_it_follows_the_position() {
    let (sandbox, example) = (Sandbox::new(), include_str!("../../examples/kernels/attention.wgsl"));
    sandbox.write("c.json", TINY);
    sandbox.write(
        "fixed.wgsl",
        example.replace(", position", "").replace("@group(0) @binding(4) var<storage, read>", "var<private>"),
    );
    sandbox.write("stuck.wgsl", example.replace("i32(position)", "min(i32(position), 1)"));
    let statuses = |kernel: &str, code| -> Vec<_> {
        let args = format!("model c.json --dtype f32 --prompt 4 --generate 4 --kernel {kernel} --no-baseline");
        sandbox.rows(&args, code).iter().map(|row| row["status"].clone()).collect()
    };
    assert_eq!(statuses("fixed.wgsl", 0), ["ok", "skipped"]);
    let idle = sandbox.run("model c.json --prompt 0 --kernel fixed.wgsl");
    assert!(idle.code == 2 && idle.stderr.contains("must bind `position`"), "{idle:?}");
    assert_eq!(statuses("stuck.wgsl", 1), ["ok", "wrong"]);
}

#[test]
fn a_model_gives_two_rows_in_tokens_a_second_with_the_devices_own_time() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    sandbox
        .write("c.json", tiny_with(r#""quantization_config": {"quant_method": "awq", "bits": 4, "group_size": 32}"#));
    let table = sandbox.stdout("model c.json --prompt 20 --generate 6 --batch 2 --iters 1 -v -o r.json");
    assert!(
        ["tokens/s", "gate_up", "next_token", "the device's own time"].iter().all(|it| table.contains(it)),
        "{table}"
    );
    let record: serde_json::Value = serde_json::from_slice(&std::fs::read(sandbox.path("r.json")).unwrap()).unwrap();
    let rows = record["results"].as_array().unwrap();
    assert_eq!(rows.len(), 2);
    for (row, tokens) in rows.iter().zip([40.0, 12.0]) {
        assert_eq!(
            [&row["status"], &row["dtype"], &row["shape"]["weights"], &row["timer"]],
            ["ok", "bf16", "int4", "wall"]
        );
        assert!(
            (row["tokens_per_s"].as_f64().unwrap() * row["median_ms"].as_f64().unwrap() / 1e3 - tokens).abs() < 1e-6
        );
        assert!(row["device_ms"].as_f64().unwrap() > 0.0);
    }
    let forward = sandbox.stdout("forward --model c.json --seq 1 --iters 1");
    assert!(forward.contains("int4") && !forward.contains(" tokens/s "), "{forward}");
}

#[test]
fn a_gguf_header_gives_each_matrix_its_type_and_a_damaged_one_is_refused() {
    let sandbox = Sandbox::new();
    let Some(_) = sandbox.python("formats", "write_gguf.py") else { return };
    let row = sandbox.ok_row("model mix.gguf --prompt 0 --generate 2");
    let sizes = "generate=2,layers=2,hidden=256,intermediate=512,heads=4,kv_heads=2,rope_theta=500000,vocabulary=40";
    assert_eq!(row["id"], format!("model/f16/{sizes},weights=q4_k,mix=v:q6_k:1;down:q5_k;head:q6_k"));
    assert!(!row["warnings"].to_string().contains("not_modelled"), "{row:#}");

    let whole = std::fs::read(sandbox.path("mix.gguf")).unwrap();
    let read = |bytes: &[u8]| wgbench::Spec::from_gguf("m.gguf", bytes).map(drop).map_err(|error| error.to_string());
    let header = (0..whole.len()).find(|&length| read(&whole[..length]).is_ok()).unwrap();
    assert!(header < 2000 && read(&whole[..header - 1]).unwrap_err().contains("cut short"));
    for place in 0..header {
        let mut damaged = whole[..header].to_vec();
        damaged[place] = 0xff;
        let spec = wgbench::Spec::from_gguf("m.gguf", &damaged[..]);
        drop(spec.and_then(|spec| wgbench::Workload::try_from(&spec.with("op", "model").with("prompt", 1))));
    }
    sandbox.write("blob", &whole);
    assert!(sandbox.stdout("shader model blob").contains("table: q4_k"));
    assert!(sandbox.stdout("shader model blob --weights dense").contains("table: f16"));
    sandbox.write("first-part.gguf", [&whole[..8], &[0; 8], &whole[16..]].concat());
    sandbox.refuses("model first-part.gguf", 2, &["no matrices", "--weights"]);
    sandbox.write("counts.gguf", [&whole[..8], &[0xff; 16]].concat());
    sandbox.refuses("model counts.gguf", 2, &["counts.gguf", "damaged", "limit"]);
    sandbox.write("text.gguf", TINY);
    sandbox.refuses("model text.gguf", 2, &["does not start with `GGUF`"]);
}

#[test]
fn null_in_a_config_switches_off_what_an_absent_key_leaves_on() {
    let mistral = |keys: &str| id_of(&tiny_with(keys).replace("llama", "mistral").replace("heads\": 2", "heads\": 16"));
    let (absent, null) = (mistral("\"other\": 1"), mistral("\"sliding_window\": null, \"num_key_value_heads\": null"));
    assert!(absent.contains("sliding_window=4096") && absent.contains("kv_heads=8"), "{absent}");
    assert!(!null.contains("sliding_window") && !null.contains("kv_heads"), "{null}");
}

#[test]
fn scaled_rope_that_cannot_be_followed_is_named() {
    let sandbox = Sandbox::new();
    for (scaling, words) in [(r#""rope_type": "dynamic", "#, "of type `dynamic`"), ("", "names no `rope_type`")] {
        sandbox.write("c.json", tiny_with(&format!(r#""rope_scaling": {{{scaling}"factor": 2}}"#)));
        let row = sandbox.ok_row("model c.json --prompt 0 --generate 1");
        assert!(row["warnings"].to_string().contains(words), "{row:#}");
    }
}

#[test]
fn every_preset_is_a_model_whose_id_names_it() {
    for name in wgbench::Workload::presets() {
        let workload: wgbench::Workload = format!("model/f16/model={name},prompt=512").parse().unwrap();
        let again: wgbench::Workload = workload.to_string().parse().unwrap();
        assert!(again.label().contains(name), "{name}: {}", again.label());
    }
    let bytes = |id: &str| id.parse::<wgbench::Workload>().unwrap().memory_bytes().unwrap() as f64;
    // Llama 2 7B has 6.74e9 weights, of 4.5 bits each in q4_0.
    assert!((3.79e9..3.9e9).contains(&bytes("model/f16/model=7b,generate=128,weights=q4_0")));
    assert!(bytes("model/f16/model=7b,prompt=512,weights=q4_0") < 1.4 * (3.79e9 + 0.27e9));
}

#[test]
fn a_model_that_cannot_run_is_refused_with_the_remedy() {
    let sandbox = Sandbox::new();
    sandbox.refuses("model 70b --dtype f32 --layers 512", 2, &["this model needs", "--weights q4_0"]);
    sandbox.refuses("model qwen2.5-0.5b --weights q4_k", 2, &["896", "blocks of 256", "q4_0", "q4_k_m"]);
    sandbox.refuses("model Qwen/Qwen3-0.6B", 2, &["downloads nothing", "qwen3-0.6b"]);
    sandbox.refuses("model bert-base --generate 4", 2, &["encoder"]);
    sandbox.refuses("model gpt2 --prompt 2000", 2, &["1024"]);
    sandbox.refuses("model 7b --prompt 0 --generate 0", 2, &["nothing to run"]);
    sandbox.write("c.json", TINY.replace("llama", "mamba"));
    sandbox.refuses("model c.json", 2, &["c.json:1", "`mamba`", "gemma3"]);
}

#[test]
fn an_embedding_model_has_no_head_and_counts_sentences() {
    let sandbox = Sandbox::new();
    sandbox.write("c.json", TINY.replace("llama", "bert").replace("bfloat16", "float32"));
    let table = sandbox.stdout("model c.json --prompt 4 --batch 3 --iters 1 -o r.json");
    assert!(table.contains("sentences/s") && !table.contains("next_token"), "{table}");
    let record: serde_json::Value = serde_json::from_slice(&std::fs::read(sandbox.path("r.json")).unwrap()).unwrap();
    let figure = |key: &str| record["results"][0][key].as_f64().unwrap();
    assert!((figure("sentences_per_s") * figure("median_ms") - 3e3).abs() < 1e-6);
}

/// Each figure is the number of weights in the language model, in millions.
#[test]
fn presets_have_the_sizes_that_their_names_say() {
    for (name, millions) in [
        ("smollm2-135m", 134.5),
        ("smollm3-3b", 3075.0),
        ("granite3.3-2b", 2534.0),
        ("granite3.3-8b", 8171.0),
        ("qwen3-30b-a3b", 30532.0),
        ("qwen3.5-4b", 4206.0),
        ("qwen3.6-27b", 26896.0),
        ("gemma4-31b", 30697.0),
        ("gpt-oss-20b", 20915.0),
        ("minilm-l6", 22.57),
        ("modernbert-base", 149.0),
    ] {
        let fit = wgbench::Spec::default().with("model", name).fit(wgbench::Memory::default()).unwrap();
        assert!((fit.weights_bytes as f64 / 2e6 / millions - 1.0).abs() < 1e-3, "{name}: {}", fit.weights_bytes / 2);
    }
}
