//! A cache in another format than the activations.

use rig::Rig;

use crate::sandbox::{Sandbox, suite};

#[test]
fn every_kernel_reads_a_quantised_cache() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    let sizes = "op='attention';heads=2;kv_heads=1;seq=5;kv_seq=70;head_dim=32;causal=true";
    sandbox.write(
        "s.toml",
        suite([format!("{sizes};dtype='f16';kv_type=['q8_0','q4_0']"), format!("{sizes};kv_type='f16'")]),
    );
    let rows = sandbox.rows("run s.toml --kernel all --cache hot --no-baseline", 0);
    assert_eq!(rows.len(), 12);
    for row in rows {
        assert_eq!(row["status"] == "ok", row["kernel"] != "flash-coop" || row["dtype"] == "f16", "{row:#}");
    }
}

#[test]
fn the_cache_holds_what_gguf_would_make_of_the_keys_and_attention_reads_that() {
    let sandbox = Sandbox::new();
    let forward = "forward --hidden 96 --heads 3 --kv-heads 1 --intermediate 8 --seq 3 --kv-seq 6 --cache hot";
    sandbox.ok_row(&format!("{forward} --dump f32.safetensors"));
    for format in ["q8_0", "q4_0"] {
        let row = sandbox.ok_row(&format!("{forward} --kv-type {format} --dump {format}.safetensors"));
        assert!(row["id"].as_str().unwrap().contains(&format!("kv_type={format}")));
        let attention = format!("attention --heads 2 --seq 1 --kv-seq 9 --head-dim 32 --kv-type {format}");
        sandbox.ok_row(&format!("{attention} --dump attention-{format}.safetensors"));
    }
    let Some(said) = sandbox.python("formats", "decode_cache.py q8_0 q4_0") else { return };
    assert_eq!(said.matches("agrees").count(), 2);
}

#[test]
fn a_model_keeps_its_windows_in_a_quantised_cache() {
    let sandbox = Sandbox::new();
    let sizes = "op='model';layers=1;hidden=32;intermediate=8;heads=1;vocabulary=9;sliding_window=3";
    sandbox.write("s.toml", suite([format!("{sizes};context=2;prompt=3;generate=4;kv_type='q4_0'")]));
    let rows = sandbox.rows("run s.toml", 0);
    assert_eq!(rows.iter().filter(|row| row["status"] == "ok" && row["shape"]["kv_type"] == "q4_0").count(), 2);
}

#[test]
fn a_cache_takes_the_bytes_of_its_type_and_one_that_cannot_be_is_refused() {
    let sandbox = Sandbox::on(Rig::none());
    let bytes = |flags| sandbox.fit(&format!("qwen3-0.6b {flags}"))["kv_bytes"].as_u64().unwrap();
    let for_32 = ["--dtype f32", "--dtype f32 --kv-type f16", "--kv-type q8_0", "--kv-type q4_0"]
        .map(|it| 64 * bytes(it) / bytes(""));
    assert_eq!(for_32, [128, 64, 34, 18]);
    assert_eq!(sandbox.fit("qwen3-0.6b --kv-type f16"), sandbox.fit("qwen3-0.6b"));
    sandbox.refuses("attention --head-dim 80 --kv-type q8_0", 2, &["80", "blocks of 32", "--kv-type f16"]);
    sandbox.refuses("model --kv-type q5_0", 2, &["f16 or q8_0 or q4_0"]);
    sandbox.refuses("model bert-base --kv-type q8_0", 2, &["no cache"]);
    sandbox.refuses("ffn --kv-type q8_0", 2, &["`kv_type` is for"]);
}
