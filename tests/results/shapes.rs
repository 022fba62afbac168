//! A program's own shapes: other tools' CSVs, libraries' logs and PyTorch's traces.

use serde_json::json;

use crate::{
    records::{assert_says, holding, rows, small},
    sandbox::Sandbox,
};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/logs");

/// Each row as its count, if it has one, and its id; and what was said on stderr.
pub fn listed(name: &str, contents: impl AsRef<[u8]>) -> (Vec<String>, String) {
    let sandbox = Sandbox::new();
    sandbox.write(name, contents);
    let ran = sandbox.run(&format!("run {name} --list"));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    let row = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let calls = if ran.stdout.trim_start().starts_with("calls") { format!("{} ", words[0]) } else { String::new() };
        calls + words.last().unwrap()
    };
    (ran.stdout.lines().skip(1).map(row).collect(), ran.stderr)
}

pub fn fixture(name: &str) -> (Vec<String>, String) {
    listed(name, std::fs::read(format!("{FIXTURES}/{name}")).unwrap())
}

#[test]
fn other_tools_columns_and_values_are_read() {
    for (name, id, is_blas) in [
        ("batch-as-b.csv", "gemm/f16/m=48,n=40,k=32,batch=4", false),
        ("blas-columns.csv", "gemm/f16/m=40,n=48,k=32,batch=3,trans_b=true", true),
        ("hipblaslt-results.csv", "gemm/bf16/m=24,n=48,k=16", true),
        ("pytorch-names.csv", "attention/f16/heads=2,seq=40,head_dim=16,causal=true", false),
    ] {
        let (rows, said) = fixture(name);
        assert!(
            rows == [id] && said.contains("column-major") == is_blas && !said.contains("ignored"),
            "{rows:?} {said}"
        );
    }
    let attention = "attention/bf16/batch=2,heads=4,seq=64,head_dim=32,causal=true";
    for (text, row) in [
        ("Z,H,N_CTX,HEAD_DIM,causal,dtype\n2,4,64,32,True,tl.bfloat16", attention),
        ("batch_size,nheads,seqlen,headdim,causal,dtype\n2,4,64,32,yes,torch.bfloat16", attention),
        ("B;H;S;D;is_causal;dtype\n2;4;64;32;1;BF16", attention),
        (
            "nheads,nheads_k,seqlen_q,seqlen_k,d\n4,2,1,9,8",
            "attention/f32/heads=4,kv_heads=2,seq=1,kv_seq=9,head_dim=8",
        ),
        ("M,N,K,transA,calls\n2,3,4,True,5\n2,3,4,TRUE,6", "11 gemm/f32/m=2,n=3,k=4,trans_a=true"),
        ("m,batch,b\n2,3,4", "gemm/f32/m=2,n=2,k=2,batch=3"),
        (
            "[0]:transA,transB,m,n,k,batch_count,stride_a,a_type,c_type,d_type\nN,T,2,3,4,5,0,h,h,s\n\
             [1]:transA,transB,m,n,k,batch_count,stride_a,a_type,c_type,d_type",
            "gemm/f16/m=3,n=2,k=4,batch=5,trans_a=true,broadcast=b,out_dtype=f32",
        ),
    ] {
        assert_eq!(listed("s.csv", text).0, [row], "{text}");
    }
}

#[test]
fn cublaslts_log_and_pytorchs_trace_of_one_program_give_the_same_rows() {
    let mut rows = vec![
        "2 gemm/f16/m=40,n=96,k=64,trans_b=true",
        "1 gemm/f16/m=40,n=96,k=64,trans_b=true,bias=true",
        "1 gemm/f32/m=56,n=24,k=32",
        "1 gemm/bf16/m=48,n=32,k=16,batch=3",
        "1 gemm/bf16/m=48,n=32,k=16,batch=3,broadcast=b",
        "1 gemm/bf16/m=48,n=32,k=16,batch=3,beta=1",
        "1 gemm/f16/m=40,n=96,k=64,trans_a=true,trans_b=true",
        "1 gemm/f16/m=40,n=96,k=64,trans_b=true,lda=128",
        "1 gemm/tf32/m=56,n=24,k=32",
    ];
    let (log, trace) = (fixture("cublaslt.log"), fixture("pytorch.json.gz"));
    assert_eq!(log.0, rows);
    // Only the trace knows α and attention, and only the log knows tf32.
    rows[2] = "2 gemm/f32/m=56,n=24,k=32";
    rows[5] = "1 gemm/bf16/m=48,n=32,k=16,batch=3,alpha=0.5,beta=1";
    rows[8] = "1 attention/f16/batch=2,heads=4,seq=48,head_dim=32,causal=true";
    rows.push("1 attention/f16/batch=2,heads=4,kv_heads=2,seq=48,head_dim=32");
    assert_eq!(trace.0, rows);
    for said in [log.1, trace.1] {
        assert_says(&said, &["left out: f64 ×1; complex ×1\n"]);
    }
}

#[test]
fn amds_logs_are_read_among_other_output() {
    let log = "{'loss': 0.1}\nsee rocblas-bench for more\n 50%|██  |\r[rank0]: \
        ./rocblas-bench -f gemm_strided_batched -r f16_r --transposeA N --transposeB T -m 8 -n 4 -k 2 --alpha -1 \\\r\n\
          --lda 8 --stride_a 16 --ldb 4 --stride_b 0 --beta 0 --ldc 8 --stride_c 32 --batch_count 3\r\n\
        ./rocblas-bench -f axpy -r f32_r -n 9\n# ./rocblas-bench -f gemm -m 1 -n 1 -k 1\n./rocblas-bench -f gemm -m 8 -n\n\
        - { function: matmul, M: 8, N: 4, K: 2, transA: T, transB: N, batch_count: 1, stride_a: 0, a_type: bf16_r, \
          b_type: bf16_r, d_type: f32_r, compute_type: c_f32_r, bias_vector: true, call_count: 64 }\n\
        - { function: matmul, M: 8, N: 4, K: 2, a_type: f8_r, b_type: f8_r, d_type: f32_r, call_count: 7 }\n";
    let wide: Vec<u8> = "\u{feff}".encode_utf16().chain(log.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [log.as_bytes(), &wide, &[b"\xff\x00\n", log.as_bytes()].concat()] {
        let (rows, said) = listed("out.txt", bytes);
        let first = "1 gemm/f16/m=4,n=8,k=2,batch=3,trans_a=true,alpha=-1,broadcast=a,acc=f16";
        assert_eq!(rows, [first, "64 gemm/bf16/m=4,n=8,k=2,trans_b=true,bias=true,out_dtype=f32"]);
        assert_says(&said, &["rocBLAS's axpy ×1", "`n` is missing or cannot be read ×1", "f8 ×7"]);
    }
    let profile = "- { rocblas_function: \"rocblas_sgemm\", transA: 'N', transB: 'N', M: 24, N: 56, K: 32, lda: 24, call_count: 9 }\n\
        - { rocblas_function: \"rocblas_zgemm_batched\", M: 2, N: 2, K: 2, call_count: 2 }\n";
    let (rows, said) = listed("profile.yaml", profile);
    assert!(rows == ["9 gemm/f32/m=56,n=24,k=32"] && said.contains("complex ×2"), "{rows:?} {said}");
    let (rows, said) = listed("both.log", format!("./rocblas-bench -f gemm -m 24 -n 56 -k 32\n{profile}"));
    assert!(rows == ["1 gemm/f32/m=56,n=24,k=32"] && said.contains("only the bench lines"), "{rows:?} {said}");
    let bench = "hipblaslt-bench --api_method c -m 8 -n 4 -k 2 --alpha 1.000000 --beta 1.000000 --transA N --transB N \
        --a_type f32_r --b_type f32_r --c_type f32_r --d_type f32_r --compute_type xf32_r --activation_type none";
    assert_eq!(listed("lt.log", bench).0, ["1 gemm/tf32/m=4,n=8,k=2,beta=1"]);
}

#[test]
fn a_file_that_gives_no_row_says_why() {
    let event =
        |args: &str| format!(r#"{{"traceEvents": [{{"cat": "cpu_op", "name": "aten::mm", "args": {{{args}}}}}]}}"#);
    let many: String = (1..10_002).map(|m| format!("rocblas-bench -f gemm -m {m} -n 1 -k 1\n")).collect();
    for (text, why) in [
        ("nothing here", "ROCBLAS_LAYER"),
        ("./rocblas-bench -f gemm -r f64_r -m 1 -n 1 -k 1", "none of its calls can be run: f64 ×1"),
        (&many, "limit of 10000 different calls"),
        (&event(""), "record_shapes=True"),
        (&event("")[..40], "not a whole trace"),
        (r#"{"traceEvents": []}"#, "no matrix product"),
        ("# a suite\n[[row]]\nop = 1", "in.txt:3"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in.txt", text);
        sandbox.refuses("run in.txt", 2, &["in.txt", why]);
    }
}

#[test]
fn a_logs_calls_are_measured_once_and_counted() {
    let sandbox = Sandbox::new();
    let log = std::fs::read_to_string(format!("{FIXTURES}/rocblas-bench.log")).unwrap();
    sandbox.write("calls.log", log + "./rocblas-bench -f gemm -r f64_r -m 1 -n 1 -k 1\n");
    let ran: Vec<_> = sandbox
        .rows("run calls.log -o r.json", 0)
        .iter()
        .map(|it| json!([it["id"], it["calls"], it["status"]]))
        .collect();
    assert_eq!(
        ran,
        [json!(["gemm/f16/m=40,n=96,k=64,trans_b=true", 2, "ok"]), json!(["gemm/f32/m=56,n=24,k=32", 1, "ok"])]
    );
    assert!(sandbox.stdout("report r.json").ends_with("calls that cannot be run: f64 ×1\n"));
}

#[test]
fn the_total_is_weighted_by_calls_and_its_ratio_covers_only_what_both_ran() {
    let mut record = small(&[
        ("wgpu", "register", 4.0),
        ("cuda", "cublas", 1.0),
        ("wgpu", "register", 60.0),
        ("cuda", "cublas", 5.0),
    ]);
    for (row, (m, calls)) in rows(&mut record).iter_mut().zip([(8, 10), (8, 10), (16, 1), (32, 2)]) {
        (row["id"], row["calls"]) = (json!(format!("gemm/f32/m={m},n={m},k={m}")), json!(calls));
    }
    assert_says(
        &holding(&[&record]).stdout("report a.json"),
        &[
            "WGSL: 100 ms for 11 of the 13 calls, 4.00× the vendor's time",
            "vendor: 20.0 ms for 12 of the 13 calls",
            "costliest in WGSL: gemm f32 16³ (60%); gemm f32 8³ (40%)",
            "no time in WGSL: gemm f32 32³",
        ],
    );
}

#[test]
fn an_error_in_a_suite_names_its_row() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        "[[row]]\nop = 'gemm'\nm = 8\n\n[[row]]\nop = 'gemm'\nm = 9\ndtype = 'f16'\nparams = { x = 1 }",
    );
    sandbox.refuses("run s.toml --input-range 1000", 2, &["s.toml:5: in the row gemm/f16/m=9,n=9,k=9: the outputs"]);
    sandbox.refuses("run s.toml --filter f16 --iters 1", 2, &["s.toml:5: in the row gemm/f16/m=9", "`x`"]);
}
