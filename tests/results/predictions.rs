//! A record and a CSV.

use serde_json::json;

use crate::{
    records::{SMALL, assert_says, holding, json_of, small},
    sandbox::Sandbox,
};

#[test]
fn every_spelling_of_a_sheet_reads_the_same() {
    let sandbox = holding(&[&small(&[("wgpu", "register", 9.0), ("torch", "matmul", 5.0), ("cuda", "cublas", 2.0)])]);
    for text in [
        "op,dtype,m,n,k,predicted_ms\ngemm,f32,256,256,256,2.5\n",
        "\u{feff}My predictions;;;\r\n;;;\r\nM;K;N;Latency (ms)\r\n\r\n256;256;256,0;2,5\r\n",
        "M\tPrecision\tmeasured_ms\tPredicted [µs]\tGB/s\n256\tFP32\t7\t2,500.0\t3\n",
        "# m,time_ms\n256,2.5\n# the end\n",
        "id,m,time_s\n1,256,2.5E-03\n",
        &format!("id,time_us\n{SMALL},2500\n"),
        &format!("ID,time_ms\n\"{SMALL}\",\"2,5\"\n"),
    ] {
        sandbox.write("p.csv", text);
        let result = json_of(&sandbox, "compare a.json p.csv");
        assert_eq!(
            (&result["rows"][0]["source"], &result["mape"][0]["percent"]),
            (&json!("cuda/cublas"), &json!(25.0)),
            "{text}"
        );
    }
}

#[test]
fn errors_of_both_signs_add_up_and_wgsl_is_warned_of() {
    let sandbox = holding(&[&small(&[("wgpu", "register", 2.0)]), &small(&[("torch", "matmul", 1.0)])]);
    sandbox.write("p.csv", "m,time_ms\n256,1\n256,4\n8,1\n");
    let ran = sandbox.run("compare a.json p.csv");
    assert_says(&ran.stdout, &["-50.0%", "+100.0%", "75.0%", "wgpu/register", "gemm/f32/m=8,n=8,k=8"]);
    assert_says(&ran.stderr, &["WGSL"]);
    let ran = sandbox.run("compare a.json b.json p.csv");
    assert!(ran.stdout.contains("torch/matmul") && !ran.stderr.contains("WGSL"), "{ran:?}");
}

#[test]
fn a_sheet_that_cannot_be_read_gets_its_cause() {
    let sandbox = holding(&[&small(&[("wgpu", "register", 2.0)])]);
    for (text, cause) in [
        ("m,time\n256,1\n", "unit of time"),
        ("m,predicted,measured_ms\n256,1,2\n", "unit of time"),
        ("m,a_ms,b_ms\n256,1,2\n", "several columns"),
        ("m,time_ms\n\n256,fast\n", "p.csv:3"),
        ("m,time_ms\n256,0\n", "positive"),
        ("m,time_ms\n256,1,5\n", "more cells"),
        ("m,time_us\n256,\"1,500\"\n", "decimals or thousands"),
        ("m,M,time_ms\n256,8,1\n", "two columns"),
        ("m,time_ms\n256,1\n#REF!,1\n", "p.csv:3"),
        ("m,time_ms\n-4,1\n", "whole number"),
        ("m,time_ms\n", "no rows"),
        ("a,b\n1,2\n", "no header"),
        ("m,time_ms\n8,1\n", "nothing in common"),
    ] {
        sandbox.write("p.csv", text);
        sandbox.refuses("compare a.json p.csv", 2, &["p.csv", cause]);
    }
}

#[test]
fn running_a_sheet_measures_exactly_its_shapes() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.csv",
        "op,m,n,k,heads,seq,head_dim,time_ms\ngemm,8,16,32,,,,1\nattention,,,,2,8,16,1\ngemm,8,16,32,,,,2\n",
    );
    let ids: Vec<_> = sandbox.rows("run p.csv -o r.json", 0).iter().map(|row| row["id"].clone()).collect();
    assert_eq!(ids, ["gemm/f32/m=8,n=16,k=32", "attention/f32/heads=2,seq=8,head_dim=16"]);
    let result = json_of(&sandbox, "compare r.json p.csv");
    assert_eq!((&result["mape"][0]["rows"], &result["mape"][1]["op"]), (&json!(2), &json!("attention")));
}

#[test]
fn of_a_folder_the_records_with_the_predicted_shapes_are_compared() {
    let mut other = small(&[("wgpu", "register", 3.0)]);
    other["results"][0]["id"] = json!("gemm/f32/m=9,n=9,k=9");
    let sandbox = holding(&[&other, &small(&[("wgpu", "register", 2.0)])]);
    sandbox.write("p.csv", "m,time_ms\n256,1\n");
    assert_eq!(json_of(&sandbox, "compare . p.csv")["mape"][0]["percent"], 50.0);
}
