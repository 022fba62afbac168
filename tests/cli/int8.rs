//! Activations in int8.

use rig::Rig;

use crate::sandbox::{Sandbox, suite};

fn all_formats_are_right(rig: Rig, m: u32, kernel: &str) {
    let sandbox = Sandbox::on(rig);
    let formats = wgbench::Workload::weight_formats();
    sandbox.write(
        "s.toml",
        suite([format!("op='gemm';m={m};n=9;k=256;dtype='f16';activations='int8';weights={formats:?}")]),
    );
    let rows = sandbox.rows("run s.toml --cache hot --no-baseline --portable", 0);
    assert_eq!(rows.len(), formats.len());
    // The codes of fp8 are no whole numbers.
    for row in rows.iter().filter(|row| row["shape"]["weights"] != "fp8") {
        assert_eq!([&row["status"], &row["kernel"], &row["arithmetic"]], ["ok", kernel, "int8-dot"], "{}", row["id"]);
    }
    assert!(rows.iter().all(|row| row["status"] == "ok"));
}

#[test]
fn a_prompts_product_is_right_in_every_format() {
    all_formats_are_right(Rig::system(), 18, "quantise+int8");
}

#[test]
fn a_single_row_is_right_with_and_without_subgroups_and_at_ragged_sizes() {
    let rows = [
        "op='gemm';m=[1,3];n=9;k=256;dtype='f16';weights=['q4_k','q6_k'];activations='int8'",
        "op='gemm';m=[1,17];n=6;k=80;batch=2;broadcast='a';dtype='bf16';weights='int4';group_size=16;activations='int8'",
        "op='gemm';m=17;n=6;k=160;beta=1;weights='q8_0';activations='int8';kernel='int8';params={splits=2}",
    ];
    for rig in [Some(Rig::system()), Rig::lavapipe(4)].into_iter().flatten() {
        let sandbox = Sandbox::on(rig);
        sandbox.write("s.toml", suite(rows));
        for row in sandbox.rows("run s.toml --cache hot --no-baseline", 0) {
            assert_eq!([&row["status"], &row["arithmetic"]], ["ok", "int8-dot"], "{row:#}");
        }
    }
}

#[test]
fn the_dump_has_the_activations_as_they_were_and_a_product_that_is_near_theirs() {
    let sandbox = Sandbox::new();
    let [float, int8] = ["float", "int8"].map(|kind| {
        sandbox.ok_row(&format!("gemm 4 8 256 --weights q8_0 --activations {kind} --no-baseline --dump d.safetensors"));
        std::fs::read(sandbox.path("d.safetensors")).unwrap()
    });
    let [float, int8] = [&float, &int8].map(|bytes| safetensors::SafeTensors::deserialize(bytes).unwrap());
    assert_eq!(float.tensor("a").unwrap(), int8.tensor("a").unwrap());
    let [exact, near] =
        [float, int8].map(|dump| bytemuck::pod_collect_to_vec::<u8, f32>(dump.tensor("c").unwrap().data()));
    let squares = |values: &mut dyn Iterator<Item = f32>| values.map(|value| value * value).sum::<f32>();
    let error = (squares(&mut exact.iter().zip(near).map(|(a, b)| a - b)) / squares(&mut exact.iter().copied())).sqrt();
    // Steps of a 127th of the range are off by 0.4% of a uniform value's RMS.
    assert!((0.002..0.006).contains(&error), "{error}");
}

#[test]
fn without_matrix_units_a_prompt_runs_both_ways_and_quick_has_such_a_row() {
    let config = r#"{"model_type": "llama", "hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2,
        "num_hidden_layers": 1, "vocab_size": 40}"#;
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    sandbox.write("c.json", config);
    for (flag, is_int8) in [("", &[false][..]), ("--no-matrix", &[false, true])] {
        let rows = sandbox.rows(&format!("model c.json --weights q4_0 --prompt 9 --generate 0 {flag}"), 0);
        assert_eq!(rows.iter().map(|row| row["arithmetic"] == "int8-dot").collect::<Vec<_>>(), is_int8);
    }
    sandbox.write("s.toml", suite(["op='gemm';m=8", "op='gemm';m=4;only_without_matrices=true"]));
    assert_eq!(["", "--portable"].map(|flag| sandbox.rows(&format!("run s.toml {flag}"), 0).len()), [1, 2]);
    assert!(sandbox.stdout("run quick --list").contains("weights=q4_0,activations=int8"));
}

#[test]
fn what_cannot_be_quantised_is_refused() {
    let sandbox = Sandbox::on(Rig::none());
    sandbox.refuses("gemm 64 --activations int8", 2, &["quantised weights", "--weights"]);
    sandbox.refuses("gemm 64 --weights q4_0 --activations int8 --trans-a", 2, &["--trans-a"]);
    sandbox.refuses("gemm 64 --weights q4_0 --activations int4", 2, &["int4", "int8"]);
}
