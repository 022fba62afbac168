use super::*;

fn workload(id: &str) -> Workload {
    id.parse().unwrap()
}

fn only_step(id: &str) -> Step {
    workload(id).graph(1.0).unwrap().steps.remove(0).1
}

fn matrix(rows: &'static [&'static [f32]]) -> HostInput {
    Box::new(|[_, _, row, col]| rows[row as usize][col as usize])
}

#[test]
fn ids_have_a_fixed_order_and_leave_defaults_out() {
    for (given, id) in [
        ("gemm/fp16/m=4096", "gemm/f16/m=4096,n=4096,k=4096"),
        ("gemm/float32/k=3,n=2,m=1,batch=1,alpha=1.0,beta=-0,lda=3,acc=f32", "gemm/f32/m=1,n=2,k=3"),
        (
            "gemm/half/out_dtype=f32,acc=f16,ldc=9,ldb=8,lda=7,beta=2,alpha=0.1,trans_b=1,trans_a=TRUE,batch=5,k=3,n=2,m=1",
            "gemm/f16/m=1,n=2,k=3,batch=5,trans_a=true,trans_b=true,alpha=0.1,beta=2,lda=7,ldb=8,ldc=9,acc=f16,out_dtype=f32",
        ),
        ("gemm/tf32/m=8,out_dtype=f32", "gemm/tf32/m=8,n=8,k=8"),
        (
            "attention/f16/head_dim=128,seq=2048,heads=32,kv_heads=32,kv_seq=2048,causal=false",
            "attention/f16/heads=32,seq=2048,head_dim=128",
        ),
        (
            "attention/bf16/causal=true,head_dim=64,kv_seq=9,seq=1,kv_heads=2,heads=8,batch=3",
            "attention/bf16/batch=3,heads=8,kv_heads=2,seq=1,kv_seq=9,head_dim=64,causal=true",
        ),
    ] {
        assert_eq!(workload(given).to_string(), id);
        assert_eq!(workload(id).to_string(), id);
    }
}

#[test]
fn labels_name_each_size_of_a_shape_that_is_not_square() {
    assert_eq!(workload("gemm/f32/m=64").label(), "gemm f32 64³");
    assert_eq!(workload("gemm/f16/m=1,n=2,k=3,trans_b=1,out_dtype=f32").label(), "gemm f16→f32 M=1 N=2 K=3 Bᵀ");
}

#[test]
fn causal_flops_count_the_unmasked_pairs() {
    for (seq, kv_seq, pairs) in [(4, 4, 10.0), (1, 9, 9.0), (2, 5, 9.0), (5, 2, 9.0)] {
        let step = only_step(&format!("attention/f32/heads=3,seq={seq},kv_seq={kv_seq},head_dim=8,causal=1"));
        assert_eq!(step.flops(), 4.0 * 3.0 * 8.0 * pairs, "{seq} queries, {kv_seq} keys");
    }
}

#[test]
fn the_parts_of_a_step_add_up_to_its_flops() {
    for id in ["gemm/f32/m=9,n=7,k=11", "attention/f32/heads=2,seq=9,kv_seq=11,head_dim=8,causal=1"] {
        let step = only_step(id);
        let by_rows = [0..4, 4..9].map(|rows| step.narrow(View::ROW, &rows).unwrap());
        let by_depth = step.split_depth(6, &mut |shape| Tensors::default().scratch("carry", shape)).unwrap();
        for [first, rest] in [by_rows, by_depth] {
            assert_eq!(first.flops() + rest.flops(), step.flops(), "{id}");
        }
    }
}

#[test]
fn the_f64_gemm_matches_a_worked_example() {
    let step = only_step("gemm/f32/m=2,n=1,k=3,trans_b=1,alpha=2,beta=10");
    let inputs = [matrix(&[&[1., 2., 3.], &[4., 5., 6.]]), matrix(&[&[1., 0., -1.]]), matrix(&[&[1.], &[2.]])];
    assert_eq!(step.exact(&inputs).values, [6.0, 16.0]);
}

#[test]
fn the_f64_attention_matches_a_worked_example() {
    // The first query sees two keys of equal score; the second sees weights of 1, 1 and e.
    let step = only_step("attention/f32/heads=1,seq=2,kv_seq=3,head_dim=1,causal=1");
    let inputs = [matrix(&[&[5.], &[1.]]), matrix(&[&[0.], &[0.], &[1.]]), matrix(&[&[2.], &[4.], &[8.]])];
    let (values, e) = (step.exact(&inputs).values, std::f64::consts::E);
    assert_eq!(values[0], 3.0);
    assert!((values[1] - (6.0 + 8.0 * e) / (2.0 + e)).abs() < 1e-12);
}

#[test]
fn a_range_that_the_types_cannot_hold_is_refused() {
    let refusal = |id: &str, range| workload(id).graph(range).unwrap_err().to_string();
    assert!(refusal("gemm/f16/m=4096", 100.0).contains("too large"));
    assert!(refusal("gemm/f16/m=16", 0.001).contains("too small"));
    assert!(refusal("attention/f32/heads=1,seq=1,head_dim=1", 100.0).contains("the limit is 64"));
    assert!(workload("gemm/f16/m=4096").graph(16.0).is_ok());
}
