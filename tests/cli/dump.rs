//! `--dump`, checked the way an outsider would: with arithmetic that shares nothing with the product's.

use half::f16;
use safetensors::{Dtype, SafeTensors};

use crate::sandbox::Sandbox;

struct Dump(Vec<u8>);

impl Dump {
    fn of(args: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.ok_row(&format!("{args} --dump d.safetensors"));
        Self(std::fs::read(sandbox.path("d.safetensors")).unwrap())
    }

    fn tensor(&self, name: &str, dtype: Dtype, shape: &[usize]) -> Vec<f64> {
        let tensor = SafeTensors::deserialize(&self.0).unwrap().tensor(name).unwrap();
        assert_eq!((tensor.dtype(), tensor.shape()), (dtype, shape), "{name}");
        match dtype {
            Dtype::F16 => tensor.data().as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes).to_f64()).collect(),
            _ => tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect(),
        }
    }
}

#[test]
fn a_gemm_dump_holds_each_matrix_as_stored() {
    let dump =
        Dump::of("gemm 5 6 7 --batch 2 --trans-a --lda 9 --ldc 8 --alpha 2 --beta -3 --dtype f16 --out-dtype f32");
    let (a, b) = (dump.tensor("a", Dtype::F16, &[2, 7, 9]), dump.tensor("b", Dtype::F16, &[2, 7, 6]));
    let [c_in, c] = ["c_in", "c"].map(|name| dump.tensor(name, Dtype::F32, &[2, 5, 8]));
    for (batch, row, col) in (0..60).map(|i| (i / 30, i / 6 % 5, i % 6)) {
        let sum: f64 = (0..7).map(|k| a[(batch * 7 + k) * 9 + row] * b[(batch * 7 + k) * 6 + col]).sum();
        let at = (batch * 5 + row) * 8 + col;
        assert!((c[at] - (2.0 * sum - 3.0 * c_in[at])).abs() < 1e-5);
    }
}

#[test]
fn an_attention_dump_shows_grouped_heads_and_a_bottom_right_mask() {
    let dump = Dump::of("attention --heads 4 --kv-heads 2 --seq 3 --kv-seq 7 --head-dim 4 --causal --input-range 2");
    let [q, o] = ["q", "o"].map(|name| dump.tensor(name, Dtype::F32, &[1, 4, 3, 4]));
    let [k, v] = ["k", "v"].map(|name| dump.tensor(name, Dtype::F32, &[1, 2, 7, 4]));
    for (line, (q, o)) in q.chunks(4).zip(o.chunks(4)).enumerate() {
        let (head, row) = (line / 3, line % 3);
        let keys = || (0..=row + 4).map(|key| (head / 2 * 7 + key) * 4);
        let weight = |key: usize| ((0..4).map(|d| q[d] * k[key + d]).sum::<f64>() / 2.0).exp();
        for (d, o) in o.iter().enumerate() {
            let expected = keys().map(|key| weight(key) * v[key + d]).sum::<f64>() / keys().map(weight).sum::<f64>();
            assert!((o - expected).abs() < 1e-5);
        }
    }
}

#[test]
fn inputs_follow_the_seed_and_not_the_layout() {
    let a = |args: &str, ld| Dump::of(args).tensor("a", Dtype::F32, &[1, 4, ld])[ld..ld + 4].to_vec();
    assert_eq!(a("gemm 4", 4), a("gemm 4 --lda 6", 6));
    assert_ne!(a("gemm 4", 4), a("gemm 4 --seed 1", 4));
}
