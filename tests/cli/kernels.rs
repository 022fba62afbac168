//! Every kernel against the f64 reference. These shapes are small enough that the host computes
//! every element.

use std::collections::BTreeSet;

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use rig::Rig;

use crate::sandbox::{Sandbox, suite};

/// Each size appears in each dimension.
const GEMM_SIZES: [[u32; 3]; 6] =
    [[1, 17, 127], [17, 127, 129], [127, 129, 257], [129, 257, 1], [257, 1, 17], [64, 128, 64]];

/// Queries, keys and the size of a head.
const ATTENTION_SIZES: [[u32; 3]; 6] =
    [[1, 257, 17], [17, 1, 127], [127, 129, 1], [129, 17, 256], [257, 127, 129], [64, 64, 64]];

fn every_kernel_is_right_at(subgroup: u32) {
    let Some(rig) = Rig::lavapipe(subgroup) else { return };
    let sandbox = Sandbox::on(rig);
    assert!(sandbox.stdout("info").contains(&format!("subgroup  {subgroup}\n")));
    let gemms = GEMM_SIZES.map(|[m, n, k]| format!("op='gemm';m={m};n={n};k={k}"));
    let attentions = ATTENTION_SIZES.iter().enumerate().map(|(index, [seq, kv_seq, head_dim])| {
        format!("op='attention';heads=2;seq={seq};kv_seq={kv_seq};head_dim={head_dim};causal={}", index % 2 == 0)
    });
    sandbox.write("all.toml", suite(gemms.into_iter().chain(attentions).map(|row| row + ";dtype=['f32','f16']")));

    let mut ran = BTreeSet::new();
    for row in sandbox.rows("run all.toml --kernel all --cache hot", 0) {
        let kernel = row["kernel"].as_str().unwrap();
        // Lavapipe has no f32 matrices, and its f16 ones work at one subgroup size only. No weights here are quantised.
        let lacks = match kernel {
            "coop" | "flash-coop" => row["dtype"] == "f32" || subgroup != 8,
            "split-f16" => row["dtype"] == "f16" || subgroup != 8,
            "gemv-row" | "int8" => true,
            "softfloat" => row["dtype"] == "f16",
            "coop-scalar" => row["dtype"] == "f32",
            "split-kv" => row["shape"]["seq"].as_u64() > Some(64),
            _ => false,
        };
        assert_eq!(row["status"], if lacks { "skipped" } else { "ok" }, "{row:#}");
        assert_eq!(row["reason"].as_str().is_some_and(|reason| reason.contains("needs")), lacks);
        ran.insert(format!("{} {kernel}", row["op"].as_str().unwrap()));
    }
    for kernel in [
        "gemm naive",
        "gemm tiled",
        "gemm register",
        "gemm coop",
        "gemm gemv",
        "gemm split-f16",
        "gemm softfloat",
        "attention split-kv",
        "attention naive",
        "attention flash",
        "attention flash-coop",
    ] {
        assert!(ran.contains(kernel), "{kernel} did not run");
    }
}

#[test]
fn every_kernel_is_right_at_subgroup_4() {
    every_kernel_is_right_at(4);
}

#[test]
fn every_kernel_is_right_at_subgroup_8() {
    every_kernel_is_right_at(8);
}

#[test]
fn every_kernel_is_right_at_subgroup_16() {
    every_kernel_is_right_at(16);
}

/// Runs the command lines that `strategy` gives from a fixed seed. Each must be `ok`.
fn all_ok(cases: u32, strategy: impl Strategy<Value = String>) {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 16, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let check = |args: String| {
        sandbox.ok_row(&args);
        Ok(())
    };
    runner.run(&strategy, check).unwrap();
}

/// Any size, or one that lets rows be read as vectors.
fn size() -> impl Strategy<Value = u32> {
    prop_oneof![1..100u32, (1..12u32).prop_map(|n| 8 * n)]
}

fn flag(name: &'static str) -> impl Strategy<Value = &'static str> {
    select(vec!["", name])
}

#[test]
fn gemm_is_right_with_any_options() {
    let types = ["f16", "f16 --out-dtype f32", "f16 --acc f16", "f16 --acc f16 --out-dtype f32", "f32", "bf16"];
    let kernels = [
        "naive",
        "tiled",
        "register",
        "register --portable",
        "register --param splits=3",
        "coop",
        "coop --param splits=2",
        "gemv",
        "gemv",
        "split-f16",
    ];
    let pairs = types.iter().flat_map(|types| kernels.map(|kernel| (types, kernel)));
    let code = pairs.filter(|(types, kernel)| match kernel.split(' ').next() {
        Some("coop") => **types != "f32",
        Some("gemv") => !types.contains("--acc"),
        Some("split-f16") => **types == "f32",
        _ => true,
    });
    let code = select(code.map(|(types, kernel)| format!("--dtype {types} --kernel {kernel}")).collect::<Vec<_>>());
    let padding = [(); 3].map(|()| select(vec![0, 0, 3, 8]));
    let scales = (select(vec![1.0, -0.3, 2.0]), select(vec![0.0, 1.0, -2.5]));
    let options =
        (code, [size(), size(), size()], 1..4u32, flag("--trans-a"), flag("--trans-b"), scales, padding, 0..1000);
    all_ok(
        36,
        options.prop_map(|(code, [m, n, k], batch, trans_a, trans_b, (alpha, beta), [pad_a, pad_b, pad_c], seed)| {
            let lda = if trans_a.is_empty() { k } else { m } + pad_a;
            let ldb = if trans_b.is_empty() { n } else { k } + pad_b;
            let layout = format!("{trans_a} {trans_b} --lda {lda} --ldb {ldb} --ldc {}", n + pad_c);
            format!("gemm {m} {n} {k} --batch {batch} {layout} --alpha {alpha} --beta {beta} --seed {seed} {code}")
        }),
    );
}

#[test]
fn a_batch_may_share_either_input() {
    let sandbox = Sandbox::new();
    let memory = ["none", "a", "b", "both"].map(|shared| {
        let row = sandbox.ok_row(&format!("gemm 16 32 64 --batch 3 --broadcast {shared}"));
        row["peak_mem_mb"].as_f64().unwrap() * 1024.0
    });
    assert_eq!(memory, [42.0, 34.0, 26.0, 18.0]);
    sandbox.ok_row("gemm 16 32 64 --batch 3 --broadcast b --backend cpu");
}

#[test]
fn attention_is_right_with_any_options() {
    let code = select(vec![
        "naive --dtype f32",
        "naive --dtype bf16",
        "flash --dtype f32 --portable",
        "flash --dtype f16",
        "flash --dtype bf16",
        "flash-coop --dtype f16",
        "flash-coop --dtype f16 --out-dtype f32",
    ]);
    let options = (
        code,
        [size(), size(), size()],
        [1..3u32, 1..3u32, 1..4u32],
        flag("--causal"),
        select(vec![1, 4, 16]),
        0..1000,
    );
    all_ok(
        20,
        options.prop_map(|(code, [seq, kv_seq, head_dim], [batch, kv_heads, group], causal, range, seed)| {
            let heads = format!("--batch {batch} --heads {} --kv-heads {kv_heads}", kv_heads * group);
            let sizes = format!("--seq {seq} --kv-seq {kv_seq} --head-dim {head_dim}");
            format!("attention {heads} {sizes} {causal} --input-range {range} --seed {seed} --kernel {code}")
        }),
    );
}

#[test]
fn decode_attention_is_right_with_any_options() {
    let dtype = select(vec!["f32", "f16", "bf16"]);
    let options =
        (dtype, 1..5u32, [size(), size()], [1..3u32, 1..3u32, 1..6u32], flag("--causal"), select(vec![1, 16]));
    all_ok(
        8,
        options.prop_map(|(dtype, seq, [keys, head_dim], [batch, kv_heads, group], causal, range)| {
            let heads = format!("--batch {batch} --heads {} --kv-heads {kv_heads}", kv_heads * group);
            let sizes = format!("--seq {seq} --kv-seq {} --head-dim {head_dim}", 3 * keys);
            format!("attention {heads} {sizes} {causal} --input-range {range} --dtype {dtype} --kernel split-kv")
        }),
    );
}

#[test]
fn split_f16_meets_the_f32_bound_at_any_scale_and_runs_only_when_named() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    for range in ["0.001", "10000"] {
        let [plain, split] = ["", "--kernel split-f16"]
            .map(|kernel| sandbox.ok_row(&format!("gemm 20 20 600 --input-range {range} {kernel}")));
        assert_eq!(
            (plain["arithmetic"].as_str(), split["arithmetic"].as_str()),
            (Some("f32"), Some("split-f16-matrix"))
        );
        assert_eq!(plain["error"]["bound"], split["error"]["bound"]);
    }
}

#[test]
fn attention_stays_right_when_the_softmax_is_nearly_one_hot() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    for code in ["naive", "flash", "naive --dtype f16", "flash --dtype f16", "flash-coop --dtype f16"] {
        sandbox.ok_row(&format!(
            "attention --heads 2 --seq 129 --kv-seq 257 --head-dim 128 --causal --input-range 16 --kernel {code}"
        ));
    }
}

/// The kernels' own lists are run in `src/run/kernel_tests.rs`. These are for 16 × 16 matrices, or only `tune` finds them.
#[test]
fn other_tilings_meant_for_gpus_are_right_too() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    let (gemm, attention) =
        ("gemm 136 264 72", "attention --heads 2 --seq 130 --kv-seq 150 --head-dim 64 --causal --input-range 8");
    let thin = "gemm 13 72 768 --dtype f16 --no-baseline";
    for (shape, code) in [
        (gemm, "register --param tile_m=128,tile_n=64,tile_k=16,thread_m=8,thread_n=4,buffers=2 --trans-a --trans-b"),
        (gemm, "coop --dtype f16 --param tile_m=64,tile_n=128,tile_k=32,part_m=32,part_n=32,buffers=2,vector=4"),
        (thin, "coop --weights q4_k --param tile_m=16,tile_n=64,tile_k=64,part_m=16,part_n=32,teams=2,ahead=2,early=1"),
        (thin, "coop --weights q6_k --param tile_m=16,tile_n=32,tile_k=64,part_m=16,ahead=2,early=1,splits=2"),
        (thin, "coop --weights q4_0 --param tile_m=16,tile_n=16,tile_k=256,part_m=16,teams=4,ahead=2,early=1"),
        ("gemm 70 65 33", "softfloat --param tile_m=64,tile_n=64,thread_m=4,thread_n=4"),
        ("gemm 8 264 600", "gemv --dtype f16 --param rows=8,lanes=4,slices=128,unroll=4"),
        ("gemm 3 70 600 --trans-b", "gemv --param rows=3,lanes=1,slices=128,unroll=2"),
        (attention, "flash-coop --dtype f16 --param parts=3,part_rows=8,keys=48,step=16"),
    ] {
        sandbox.ok_row(&format!("{shape} --kernel {code}"));
    }
}

#[test]
fn a_deferred_product_loses_no_step_however_its_loop_is_unrolled_or_split() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    // K makes twelve trips of 16, or six of 32. Five divides neither, and five spans of four trips leave two empty.
    for params in
        ["unroll=4,splits=5", "unroll=5,buffers=2", "unroll=2,ahead=2,early=1,splits=2", "unroll=3,tile_k=32,teams=4"]
    {
        sandbox.ok_row(&format!(
            "gemm 35 37 190 --dtype f16 --beta 0.5 --no-baseline --kernel coop --param defer=1,{params}"
        ));
    }
}

#[test]
fn sums_longer_than_llvmpipe_will_loop_are_split() {
    let sandbox = Sandbox::new();
    for args in [
        "gemm 3 5 70000 --kernel naive",
        "attention --heads 1 --seq 2 --kv-seq 3000 --head-dim 64 --causal --kernel naive",
    ] {
        assert!(sandbox.ok_row(args)["launches"].as_u64().unwrap() > 1);
    }
}

#[test]
fn more_than_65535_workgroups_in_one_dimension_are_split() {
    assert!(
        Sandbox::new().ok_row("gemm 1 --batch 70000 --kernel naive --param tile=2")["launches"].as_u64().unwrap() > 1
    );
}

#[test]
fn every_attention_kernel_has_windows_caps_and_heads_of_other_sizes() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    let rows = [
        "op='attention';heads=4;kv_heads=2;seq=21;kv_seq=90;head_dim=16;v_head_dim=24;window=30;soft_cap=2;dtype='f16'",
        "op='attention';heads=1;seq=2;kv_seq=5;head_dim=576;v_head_dim=512;kernel='split-kv'",
        "op='attention';heads=1;seq=9;kv_seq=20;head_dim=576;v_head_dim=24;dtype='f16';kernel='flash-coop'",
        "op='attention';heads=1;seq=19;head_dim=16;window=1;dtype='bf16';kernel='flash-coop'",
    ];
    sandbox.write("s.toml", suite(rows).replacen("soft_cap=2", "soft_cap=2\nkernel='all'", 1));
    let rows = sandbox.rows("run s.toml --cache hot", 0);
    assert!(rows.len() == 7 && rows.iter().all(|row| row["status"] == "ok"), "{rows:#?}");
    // Each query has a full window, of two products of 16 and of 24 terms.
    let flops = rows[0]["tflops"].as_f64().unwrap() * rows[0]["median_ms"].as_f64().unwrap() * 1e9;
    assert_eq!(flops.round(), f64::from(4 * 21 * 30 * 2 * (16 + 24)));
}

#[test]
fn the_settings_that_large_gpus_get_are_right() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    for args in [
        "gemm 35 37 100 --kernel coop --param teams=2,ahead=2,early=1,splits=2,repack=1",
        "attention --heads 6 --kv-heads 2 --seq 3 --kv-seq 100 --head-dim 32 --causal --kernel flash-coop --param splits=3,helpers=2,slices=2",
        "attention --heads 4 --kv-heads 2 --seq 2 --kv-seq 150 --head-dim 40 --window 70 --kernel split-kv --param early=1",
    ] {
        sandbox.ok_row(&format!("{args} --dtype f16 --cache hot"));
    }
}
