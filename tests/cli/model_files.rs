//! Reading a model's files: where they lie, and the formats in which they store it.

use std::fs;

use rig::Rig;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn sandbox() -> Sandbox {
    Sandbox::on(Rig::none()).with_models()
}

fn id(fit: &Value) -> &str {
    let id = fit["ids"][0].as_str().unwrap();
    assert_eq!(id.parse::<wgbench::Workload>().unwrap().to_string(), id);
    id
}

/// The end of the id, which gives the formats.
fn formats(fit: &Value) -> &str {
    id(fit).split_once("weights=").map_or("dense", |(_, formats)| formats)
}

/// Writes `c.json`: a small Llama with this `quantization`.
fn write_config(sandbox: &Sandbox, quantization: &Value) {
    let config = json!({
        "model_type": "llama", "hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4,
        "num_hidden_layers": 2, "vocab_size": 64, "dtype": "float16", "quantization_config": quantization,
    });
    sandbox.write("c.json", config.to_string());
}

const ENDS: &str = "embedding:dense;head:dense";

#[test]
fn each_file_gives_what_its_own_loader_would_take_from_it() {
    let sandbox = sandbox();
    for (file, words) in [
        ("old-key.json", format!("weights=int4,group_size=128,mix={ENDS}")),
        ("gptq-folder", format!("weights=int4,group_size=128,mix={ENDS}")),
        ("gptq-head.json", "weights=int4,group_size=128,mix=embedding:dense\n".into()),
        ("mlx-head.json", "tied=true,weights=int4\n".into()),
        ("ignore-list.json", "mix=embedding:dense;q:dense;k:dense;v:dense;head:dense".into()),
        ("fp8-as-int4.json", format!("weights=fp8,mix={ENDS}")),
        ("nvfp4.json", format!("weights=nvfp4,mix={ENDS}")),
        ("mistral-layers.json", "sliding_window=8,full_layers=0,".into()),
        ("split-experts.gguf", "weights=q4_k".into()),
        ("phi3-fused-up.gguf", "gate:q8_0;up:q8_0".into()),
        ("gemma27b-scale.gguf", "query_scalar=168".into()),
    ] {
        let fit = sandbox.fit(file);
        assert!(format!("{}\n", id(&fit)).contains(&words), "{file}: {}", id(&fit));
    }
}

#[test]
fn each_method_gives_its_formats_and_names_any_stand_in() {
    let sandbox = sandbox();
    let group = |targets, weights| json!({"targets": targets, "weights": weights});
    let mixed = json!({
        "a": group(json!(["Linear"]), json!({"num_bits": 4, "group_size": 64})),
        "b": group(json!(["re:.*down_proj$", "lm_head"]), json!({"num_bits": 8, "type": "float", "block_structure": [128, 128]})),
        "c": group(json!(["Embedding"]), json!({"num_bits": 8, "strategy": "channel"})),
    });
    let dynamic = json!({r"-:.*\.1\..*o_proj": {}, "+:.*v_proj": {"bits": 8}});
    for (quantization, expected, stands_in) in [
        (json!({"config_groups": mixed}), "int4,group_size=64,mix=embedding:int8;down:fp8-128;head:fp8-128", false),
        (
            json!({"quant_method": "gptq", "bits": 4, "group_size": 32, "dynamic": dynamic}),
            "int4,mix=embedding:dense;v:int8-32;out:dense:1;head:dense",
            false,
        ),
        (
            json!({"quant_method": "awq", "w_bit": 4, "q_group_size": 32, "modules_to_not_convert": ["gate", "layers.0.mlp."]}),
            "int4,mix=embedding:dense;gate:dense:0;up:dense:0;down:dense:0;head:dense",
            false,
        ),
        (
            json!({"quant_algo": "NVFP4", "exclude_modules": ["*.1.self_attn.q*"]}),
            "nvfp4,mix=embedding:dense;q:dense:1;head:dense",
            false,
        ),
        (
            json!({"quant_method": "fp8", "weight_block_size": [128, 128]}),
            &format!("fp8,group_size=128,mix={ENDS}"),
            false,
        ),
        (json!({"quant_method": "bitsandbytes", "load_in_8bit": true}), &format!("int8,mix={ENDS}"), false),
        (json!({"quant_method": "bitsandbytes", "load_in_4bit": true}), &format!("int4,mix={ENDS}"), true),
        (json!({"bits": 6, "group_size": 64, "lm_head": false}), "q6_k,mix=head:dense", true),
        (
            json!({"bits": 4, "group_size": 32, "mode": "mxfp4", "model.embed_tokens": {"bits": 8}}),
            "mxfp4,mix=embedding:int8-16",
            true,
        ),
    ] {
        write_config(&sandbox, &quantization);
        let fit = sandbox.fit("c.json");
        assert_eq!((formats(&fit), fit["not_modelled"].to_string().contains("stands in")), (expected, stands_in));
    }
}

#[test]
fn a_scheme_that_no_format_is_near_is_refused_by_its_own_key_until_weights_are_given() {
    let sandbox = sandbox();
    for (quantization, words) in [
        (json!({"quant_method": "aqlm"}), "`quant_method` is `aqlm`"),
        (json!({"quant_method": "gptq"}), "`bits` is missing"),
        (json!({"quant_method": "awq", "w_bit": 3, "q_group_size": 128}), "`w_bit` asks for weights of 3 bits"),
        (json!({"quant_method": "modelopt", "quant_algo": "FP6"}), "`quant_algo` is `FP6`"),
        (json!({"quant_method": "fp8", "ignore": ["re:(?!a)"]}), "`ignore` has the pattern"),
    ] {
        write_config(&sandbox, &quantization);
        sandbox.refuses("model c.json", 2, &["c.json:1", words, "--weights"]);
        assert_eq!(formats(&sandbox.fit("c.json --weights q8_0")), "q8_0");
    }
    write_config(&sandbox, &json!({"quant_method": "fp8", "ignore": vec!["a"; 1 << 16]}));
    sandbox.refuses("model c.json", 2, &["c.json", "limit of 65536", "--weights"]);
    write_config(&sandbox, &json!({"config_groups": {"a": {"targets": ["Conv1D"], "weights": {"num_bits": 8}}}}));
    sandbox.refuses("model c.json", 2, &["c.json", "applies to none", "--weights"]);
    // A tensor's type follows its name, its number of dimensions and its two sizes.
    let mut header = fs::read(sandbox.path("phi3-fused-up.gguf")).unwrap();
    let name = b"blk.0.ffn_up.weight";
    let at = header.windows(name.len()).position(|it| it == name).unwrap() + name.len() + 4 + 16;
    header[at] = 99;
    sandbox.write("new.gguf", header);
    sandbox.refuses("model new.gguf", 2, &["`blk.0.ffn_up.weight`", "type 99", "--weights"]);
    assert_eq!(formats(&sandbox.fit("new.gguf --weights dense")), "dense");
}

/// The headers are those of the files that `llama-quantize` made, and each figure is the size of a file's tensors.
#[test]
fn smollm2_has_the_size_that_llama_quantize_gave_it_and_each_mix_is_that_file() {
    let sandbox = sandbox();
    for (file, mix, bytes) in [
        ("q4_k_m", "q4_k_m", 103_668_480),
        ("q5_k_m", "q5_k_m", 110_317_824),
        ("q3_k_m", "q3_k_m", 91_724_544),
        ("q2_k", "q2_k_mix", 86_416_128),
        ("iq4_xs", "iq4_xs_mix", 89_526_528),
    ] {
        let fit = sandbox.fit(&format!("smollm2-135m-{file}.gguf"));
        assert!((fit["weights_bytes"].as_f64().unwrap() / f64::from(bytes) - 1.0).abs() < 0.001, "{fit}");
        assert_eq!(fit["not_modelled"], json!([]));
        // Fewer layers are the first of the whole model's.
        for layers in ["", "--layers 7"] {
            let [stored, made] = [format!("{file}.gguf"), format!("q4_k_m.gguf --weights {mix}")]
                .map(|args| sandbox.fit(&format!("smollm2-135m-{args} {layers}")));
            assert_eq!(id(&made), id(&stored));
        }
    }
    sandbox.refuses("model 7b --weights q4_k_xl", 2, &["q4_k_xl", "iq4_xs", "q4_k_m"]);
}

#[test]
fn every_part_of_a_split_file_is_read_whichever_is_given() {
    let sandbox = sandbox();
    let whole = sandbox.fit("smollm2-135m-q4_k_m.gguf");
    for given in ["split", "split/smollm2-00001-of-00003.gguf", "split/smollm2-00003-of-00003.gguf"] {
        assert_eq!(sandbox.fit(given), whole);
    }
    let part = |number| sandbox.path(&format!("split/smollm2-0000{number}-of-00003.gguf"));
    fs::remove_file(part(2)).unwrap();
    assert!(sandbox.fit("split")["not_modelled"].to_string().contains("missing"));
    fs::copy(sandbox.path("phi3-fused-up.gguf"), part(2)).unwrap();
    sandbox.refuses("model split", 2, &["another model's"]);
    fs::remove_file(part(1)).unwrap();
    sandbox.refuses("model split/smollm2-00003-of-00003.gguf", 2, &["cannot read split/smollm2-00001-of-00003.gguf"]);
}

#[test]
fn a_folder_or_a_file_of_weights_leads_to_its_model() {
    let sandbox = sandbox();
    let set_up = "mkdir -p empty cached/snapshots one && cp -r gptq-folder cached/snapshots/abc && \
                  touch gptq-folder/model.safetensors empty/model.safetensors one/mmproj-f16.gguf && \
                  cp phi3-fused-up.gguf gptq-folder/config.json one";
    assert_eq!(sandbox.shell(set_up).code, 0);
    for given in ["gptq-folder/model.safetensors", "gptq-folder/config.json", "cached"] {
        assert_eq!(sandbox.fit(given), sandbox.fit("gptq-folder"));
    }
    assert_eq!(sandbox.fit("one"), sandbox.fit("phi3-fused-up.gguf"));
    sandbox.refuses("model empty", 2, &["no config.json and no GGUF file"]);
    sandbox.refuses("model empty/model.safetensors", 2, &["config.json beside it"]);
    sandbox.refuses("model .", 2, &["several models", "split-experts.gguf"]);
    for pointer in ["m.gguf", "m.json"] {
        sandbox.write(pointer, "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 105454080\n");
        sandbox.refuses(&format!("model {pointer}"), 2, &["Git LFS pointer", "git lfs pull"]);
    }
}

/// Each header is of a file that llama.cpp runs, and that `llama-quantize` made as a Q4_K_M.
#[test]
fn each_familys_gguf_file_is_the_model_of_its_config_in_llama_cpps_mix() {
    let sandbox = sandbox();
    let files = fs::read_dir(sandbox.path("families")).unwrap().map(|entry| entry.unwrap().path());
    let names: Vec<_> =
        files.filter(|path| path.extension().unwrap() == "gguf").map(|path| path.with_extension("")).collect();
    assert_eq!(names.len(), 15);
    for name in names.iter().map(|path| path.file_name().unwrap().display()) {
        let [stored, made] =
            ["gguf", "json --weights q4_k_m"].map(|end| sandbox.fit(&format!("families/{name}.{end}")));
        assert_eq!(id(&stored), id(&made));
    }
    let gemma = sandbox.fit("families/gemma4.gguf");
    assert!(id(&gemma).contains("except=head_dim:64:3+7;shared_cache:1:4-7;intermediate:1024:4-7"), "{gemma}");
}

#[test]
fn what_a_model_has_beside_its_language_model_is_said() {
    let sandbox = sandbox();
    let text = fs::read_to_string(sandbox.path("families/qwen3_5.json")).unwrap().replacen(
        '{',
        r#"{"mtp_num_hidden_layers": 1,"#,
        1,
    );
    sandbox.write("c.json", format!(r#"{{"model_type": "qwen3_5", "vision_config": {{}}, "text_config": {text}}}"#));
    let said = sandbox.stdout("model c.json --fit --memory 1G");
    assert!(said.contains("vision tower") && said.contains("mtp_num_hidden_layers"), "{said}");
    for (context, is_said) in [(0, false), (20_000, true)] {
        for file in ["json", "gguf"] {
            let fit = sandbox.fit(&format!("families/ministral3.{file} --context {context}"));
            assert_eq!(fit["not_modelled"].to_string().contains("scaling of queries"), is_said, "{fit}");
        }
    }
    let bert = fs::read_to_string(sandbox.path("families/bert.json")).unwrap();
    for (class, has_head, is_said) in
        [("BertModel", false, false), ("BertForMaskedLM", true, false), ("BertForTokenClassification", false, true)]
    {
        sandbox.write("c.json", bert.replacen('{', &format!(r#"{{"architectures": ["{class}"],"#), 1));
        let fit = sandbox.fit("c.json");
        assert_eq!(
            [!id(&fit).contains("head=false"), fit["not_modelled"].to_string().contains(class)],
            [has_head, is_said]
        );
    }
}

#[test]
fn layers_that_cannot_be_are_refused() {
    let sizes = "model/f16/prompt=4,layers=2,hidden=64,heads=2,vocabulary=8";
    for (keys, words) in [
        ("except=shared_cache:1:0", "needs an earlier one"),
        ("except=shared_cache:1:1;head_dim:16:1", "heads of its size"),
        ("except=shared_cache:1:1,family=phi3", "of their own"),
        ("except=width:1:0", "must read like"),
        ("except=heads:4:0-99999999999", "must read like"),
        ("delta_heads=6,delta_key_heads=4", "must divide"),
        ("delta_heads=16,delta_key_dim=512", "256"),
        ("delta_heads=16,family=bert", "an encoder"),
        ("attention_layers=1", "needs `delta_heads`"),
        ("head=false", "only an encoder"),
        ("residual_scale=0", "residual_scale"),
    ] {
        let error = format!("{sizes},{keys}").parse::<wgbench::Workload>().unwrap_err().to_string();
        assert!(error.contains(words), "{keys}: {error}");
    }
    let sandbox = sandbox();
    let config = fs::read_to_string(sandbox.path("families/qwen3_5.json")).unwrap();
    sandbox.write("c.json", config.replacen("linear_attention", "mamba", 1));
    sandbox.refuses("model c.json", 2, &["`layer_types`", "layer 0"]);
    // The number of blocks follows its key and its type.
    let (mut header, key) = (fs::read(sandbox.path("families/gemma4.gguf")).unwrap(), b"block_count");
    let at = header.windows(key.len()).position(|it| it == key).unwrap() + key.len() + 4;
    header[at] = 9;
    sandbox.write("m.gguf", header);
    sandbox.refuses("model m.gguf", 2, &["lists 8 layers, and the model has 9"]);
}
