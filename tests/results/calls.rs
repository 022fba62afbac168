//! No logged call vanishes, counts twice, or turns into another.

use serde_json::{Value, json};

use crate::{
    records::assert_says,
    sandbox::Sandbox,
    shapes::{fixture, listed},
};

/// An operator on f16 tensors that runs from `start` to `end`. An input is a tensor's sizes, or a value as text.
fn event(name: &str, [start, end]: [u32; 2], inputs: Value) -> Value {
    let each = |part: fn(&Value) -> Value| inputs.as_array().unwrap().iter().map(part).collect::<Vec<_>>();
    json!({"ph": "X", "cat": "cpu_op", "name": name, "ts": start, "dur": end - start, "args": {
        "External id": start,
        "Input Dims": each(|input| if input.is_array() { input.clone() } else { json!([]) }),
        "Input type": each(|input| json!(if input.is_array() { "c10::Half" } else { "Scalar" })),
        "Concrete Inputs": each(|input| json!(input.as_str().unwrap_or_default())),
    }})
}

fn traced(events: &[Value]) -> (Vec<String>, String) {
    listed("t.json", json!({"traceEvents": events}).to_string())
}

fn left_out(said: &str) -> &str {
    said.split_once("left out: ").map_or("", |(_, rest)| rest.lines().next().unwrap())
}

#[test]
fn each_operator_becomes_the_row_that_does_its_work() {
    let (bhsd, bshd, keys) = ([1, 2, 8, 16], [1, 8, 2, 16], [1, 20, 2, 16]);
    let attention = "attention/f16/heads=2,seq=8";
    for (name, inputs, id) in [
        ("aten::addmm", json!([[6], [4, 5], [5, 6], "1", "1"]), "gemm/f16/m=4,n=6,k=5,bias=true".to_owned()),
        (
            "aten::addmm",
            json!([[4, 1], [4, 5], [5, 6], "2", "3", [4, 6]]),
            "gemm/f16/m=4,n=6,k=5,alpha=3,beta=2".into(),
        ),
        ("aten::mm", json!([[4, 5], [5, 6], "6"]), "gemm/f16/m=4,n=6,k=5,out_dtype=f32".into()),
        (
            "aten::_addmm_activation",
            json!([[6], [4, 5], [5, 6], "1", "1", "False"]),
            "gemm/f16/m=4,n=6,k=5,bias=true,activation=relu".into(),
        ),
        (
            "aten::_addmm_activation",
            json!([[6], [4, 5], [5, 6], "1", "1", "True"]),
            "gemm/f16/m=4,n=6,k=5,bias=true,activation=gelu".into(),
        ),
        (
            "aten::scaled_dot_product_attention",
            json!([bhsd, [1, 2, 20, 16], [1, 2, 20, 8], "", "0.", "True"]),
            format!("{attention},head_dim=16,causal=true,v_head_dim=8"),
        ),
        (
            "aten::_efficient_attention_forward",
            json!([bshd, keys, keys, "", "", "", "", "", "0.", "2"]),
            format!("{attention},kv_seq=20,head_dim=16,causal=true"),
        ),
        (
            "flash_attn::_flash_attn_forward",
            json!([bshd, keys, keys, "0.", "0.25", "True", "3", "-1", "50."]),
            format!("{attention},kv_seq=20,head_dim=16,causal=true,window=4,soft_cap=50"),
        ),
        (
            "aten::convolution",
            json!([[2, 3, 9, 11], [4, 3, 3, 3], "", "[2, 2]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1"]),
            "conv2d/f16/batch=2,height=9,width=11,in_channels=3,out_channels=4,filter=3,stride=2,padding=1".into(),
        ),
    ] {
        let (rows, said) = traced(&[event(name, [0, 9], inputs)]);
        assert_eq!((rows, left_out(&said)), (vec![format!("1 {id}")], ""));
    }
}

#[test]
fn what_is_not_known_to_be_harmless_is_counted_once_under_its_best_name() {
    let (mm, none, qkv) = (json!([[4, 5], [5, 6]]), json!([]), [1, 2, 8, 16]);
    let grouped = json!([[1, 4, 9, 9], [4, 1, 3, 3], "", "[1, 1]", "[0, 0]", "[1, 1]", "False", "[0, 0]", "4"]);
    let kernel = |name: &str, id: u32| json!({"ph": "X", "cat": "kernel", "name": name, "args": {"External id": id}});
    let (rows, said) = traced(&[
        json!({"ph": "M", "name": "process_name"}),
        event("aten::linear", [0, 9], none.clone()),
        event("aten::t", [1, 2], none.clone()),
        event("aten::mm", [3, 8], mm),
        event("aten::_foreach_add_", [10, 11], none.clone()),
        event("MyFunction", [20, 29], none.clone()),
        event("mine::anything", [21, 28], none.clone()),
        event("aten::never_heard_of", [22, 23], none.clone()),
        event("_Triton", [30, 39], none.clone()),
        event("aten::empty", [31, 32], none.clone()),
        event("aten::convolution", [40, 49], grouped),
        event("aten::cudnn_convolution", [41, 48], none.clone()),
        event("aten::_scaled_dot_product_efficient_attention", [50, 59], json!([qkv, qkv, qkv, [1, 1, 1, 8]])),
        event("aten::some_new_inner_step", [51, 58], none),
        kernel("sgemm_of_the_mm", 3),
        kernel("from_a_graph", 99),
        kernel("at::native::vectorized_elementwise_kernel<4>", 99),
    ]);
    assert_eq!(rows, ["1 gemm/f16/m=4,n=6,k=5", "1 attention/f16/heads=2,seq=8,head_dim=16"]);
    assert_eq!(
        left_out(&said),
        "mine::anything ×1; _Triton ×1; aten::convolution that is dilated, transposed or in groups ×1; \
         reading the mask tensor of attention (the rest is a row) ×1; the GPU kernel from_a_graph ×1"
    );
}

#[test]
fn no_operator_of_these_traces_vanishes() {
    assert!(fixture("trace-attention.json").0.contains(&"2 attention/bf16/heads=8,seq=1024,head_dim=64".to_owned()));
    let (rows, said) = fixture("trace-other-names.json");
    assert_eq!(rows, ["1 gemm/f16/m=8,n=32,k=16", "1 gemm/bf16/m=64,n=32,k=16,beta=1,out_dtype=f32"]);
    assert_eq!(left_out(&said).matches("×1").count(), 5);
    assert_says(
        &said,
        &["_scaled_mm_v2", "::_flash_attention_forward", "flash_attn::", "math_for_mps", "aten::linear"],
    );
}

#[test]
fn a_bias_and_an_activation_are_run_and_checked() {
    let sandbox = Sandbox::new();
    let line = |more: &str| format!("hipblaslt-bench -m 33 -n 20 -k 9 --transA T --activation_type {more}\n");
    sandbox.write("l.log", ["none --bias_vector", "relu --bias_vector", "gelu", "swish --beta 2"].map(line).concat());
    let rows = sandbox.rows("run l.log", 0);
    let ran = rows.iter().map(|it| json!([it["shape"]["bias"], it["shape"]["activation"], it["status"]]));
    assert_eq!(
        ran.collect::<Value>(),
        json!([[true, null, "ok"], [true, "relu", "ok"], [null, "gelu", "ok"], [null, "silu", "ok"]])
    );
}

#[test]
fn a_users_kernel_gets_a_skipped_row_for_a_call_with_a_bias() {
    let sandbox = Sandbox::new();
    sandbox.write("k.wgsl", include_str!("../../examples/kernels/gemm.wgsl"));
    sandbox.write("s.csv", "m,bias,calls\n8,false,1\n8,true,2\n");
    let rows = sandbox.rows("run s.csv --kernel k.wgsl --no-baseline", 0);
    assert!(rows[0]["status"] == "ok" && rows[1]["reason"].to_string().contains("bias"), "{rows:#?}");
}

#[test]
fn a_call_that_rocblas_hands_to_hipblaslt_counts_once() {
    let rocblas = "./rocblas-bench -f gemm -r f32_r -m 8 -n 4 -k 2 --lda 8 --ldb 2 --ldc 8\n";
    let lt = |m: u32| format!("hipblaslt-bench -m {m} -n 4 -k 2 --stride_a 0 --a_type f32_r --compute_type f32_r\n");
    let profile = "- { function: matmul, M: 8, N: 4, K: 2, a_type: f32_r, call_count: 3 }\n- { function: matmul, M: 9, N: 4, K: 2, a_type: f32_r }\n";
    for others in [lt(8).repeat(3) + &lt(9), profile.to_owned()] {
        let (rows, said) = listed("l.log", rocblas.repeat(2) + &others);
        assert_eq!(rows, ["3 gemm/f32/m=4,n=8,k=2", "1 gemm/f32/m=4,n=9,k=2"]);
        assert_says(&said, &["counted once"]);
    }
}

#[test]
fn a_line_that_is_cut_anywhere_is_no_other_call() {
    let (rows, said) = fixture("cut.log");
    assert_eq!((rows, left_out(&said)), (vec!["1 gemm/f32/m=56,n=8,k=32".to_owned()], "a line that is cut short ×1"));
    let bench = |m: u32| {
        format!(
            "./rocblas-bench -f gemm_batched -r f16_r -m {m} -n 56 -k 32 --lda {m} --ldb 32 --beta 0.5 --ldc {m} --batch_count 12"
        )
    };
    let tunable = |m: u32| format!("GemmStridedBatchedTunableOp_Half_NN,nn_{m}_56_32_B_12_ld_{m}_32_{m}");
    let read = |text: String| wgbench::Suite::from_log("l", text.as_bytes(), &Default::default()).unwrap();
    for (first, last) in [(bench(8), bench(24)), (tunable(8), tunable(24))] {
        assert_eq!(read(format!("{first}\n{last}\n")).workloads().count(), 2);
        for end in 0..last.len() {
            assert_eq!(read(format!("{first}\n{}", &last[..end])).workloads().count(), 1, "{}", &last[..end]);
        }
    }
    let calls = |text: String| read(text).calls().collect::<Vec<_>>();
    assert_eq!(calls(format!("{0}\n{0}", bench(8))), [Some(2)]);
    assert_eq!(calls(format!("{}{}\n", &bench(24)[..57], bench(8))), [Some(1)]);
}

#[test]
fn tunable_ops_files_give_their_products_and_no_counts() {
    let (rows, said) = fixture("tunableop.csv");
    let batched = "gemm/f32/m=50,n=50,k=64,batch=12,trans_b=true,lda=768,ldb=768";
    assert_eq!(rows, ["gemm/f32/m=1000,n=91,k=1024,trans_b=true", batched, "gemm/f16/m=1,n=512,k=768"]);
    assert_says(&said, &["the bias of GemmAndBias"]);
    let (rows, said) = listed("u.csv", "GemmTunableOp_BFloat16_NT,nt_8_4_2\nScaledGemmTunableOp_Float8_TN,tn_8_8_8\n");
    assert_eq!(
        (rows, left_out(&said)),
        (vec!["gemm/bf16/m=4,n=8,k=2,trans_a=true".to_owned()], "TunableOp's ScaledGemm ×1")
    );
}

#[test]
fn a_sheets_total_is_no_workload_and_a_row_that_happens_to_add_up_is_one() {
    let (rows, said) = fixture("total-row.csv");
    assert!(rows.len() == 3 && said.contains("total-row.csv:5: this line sums up"), "{rows:?} {said}");
    for (last, count) in [
        ("Summe,,8,8,8\n", 2),
        (",,8,8,8\n", 2),
        ("Average,,4,4,4\n", 2),
        ("TOTAL:,,,,\n", 2),
        ("c,f16,4096,40", 2),
        ("c,f16,8,8,8", 3),
        ("mean,f16,4,4,4\n", 3),
    ] {
        assert_eq!(
            listed("s.csv", format!("name,dtype,m,n,k\na,f16,2,2,2\nb,f16,6,6,6\n{last}")).0.len(),
            count,
            "{last}"
        );
    }
}
