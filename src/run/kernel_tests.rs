//! The fast kernels and the fused steps, on inputs, limits and devices that the command line cannot ask for.

use rig::Rig;

use super::tests::{best, ok_row, outcome, request, runner};
use crate::{
    Status,
    device::{Peaks, Target},
    format::{Dtype, Format},
    kernel::{Lowered, cost::Tiling},
    plan::{Plan, Request},
    workload::{Fill, Graph, Role, TensorId},
};

pub(super) fn h100() -> Target {
    let info = serde_json::json!({
        "name": "", "kind": "discrete", "api": "Vulkan", "features": ["shader-f16", "subgroup"],
        "subgroup": {"min": 32, "max": 32}, "matrix_shapes": [{"m": 16, "n": 16, "k": 16, "dtype": "f16", "acc": "f32"}],
        "limits": {
            "maxComputeWorkgroupStorageSize": 49152, "maxComputeInvocationsPerWorkgroup": 1024,
            "maxComputeWorkgroupSizeX": 1024, "maxStorageBufferBindingSize": 2_000_000_000, "maxBufferSize": 4_000_000_000u32,
        },
    });
    let mut target = Target::new(&serde_json::from_value(info).unwrap(), Some(132));
    let matrix_flops = vec![([Dtype::F16, Dtype::F32], 664e6)];
    target.peaks = Peaks { plain_flops: Some(65e6), matrix_flops, memory_bytes: Some(3.04e6), launch_us: Some(2.0) };
    target
}

#[test]
fn an_h100_gets_the_kernel_that_suits_each_kind_of_shape() {
    for (id, kernel, launches) in [
        ("gemm/f16/m=4,n=9000,k=4096,trans_b=true", "gemv", 1),
        ("gemm/f16/m=5,n=9000,k=4096,trans_b=true", "coop", 1),
        ("gemm/f16/m=300,n=300,k=40000", "coop", 3),
        ("gemm/bf16/m=12,n=4096,k=4096,trans_b=true", "gemv", 1),
        ("gemm/bf16/m=3000", "coop", 4),
        ("gemm/bf16/m=40,n=9000,k=4096,trans_b=true", "coop", 3),
        ("gemm/bf16/m=100", "register", 1),
        ("attention/f16/heads=28,kv_heads=4,seq=1,kv_seq=5000,head_dim=128", "flash-coop", 2),
        ("attention/f16/heads=8,seq=300,head_dim=576,v_head_dim=512", "flash-coop", 1),
        ("forward/f16/model=7b,seq=1,kv_seq=100", "gemv-row", 6),
    ] {
        let plan = Plan::new(&best(id), &h100(), None).unwrap();
        assert_eq!((plan.steps[0].code.kernel.as_str(), plan.launches().len()), (kernel, launches), "{id}");
    }
}

/// The ladder sets each beside its twin as the same algorithm. Smaller tiles cost `coop`'s twin over a third of its speed.
#[cfg(feature = "cuda")]
#[test]
fn a_large_product_gets_the_same_tiles_through_cuda_as_in_wgsl() {
    let info = crate::DeviceInfo { kind: crate::DeviceKind::Discrete, ..Default::default() };
    let mut cuda = Target::native(&info, crate::Backend::Cuda, 132).with_waves(32, &[Dtype::F16]);
    cuda.peaks = Peaks { matrix_flops: Vec::new(), ..h100().peaks };
    for (id, kernel) in [("gemm/f16/m=4096", "coop"), ("gemm/f32/m=4096", "register")] {
        let tiles = |target: &Target| {
            let params = &Plan::new(&request(id, kernel), target, None).unwrap().steps[0].code.params;
            ["tile_m", "tile_n", "tile_k", "part_m", "part_n", "thread_m", "thread_n"]
                .map(|key| params.get(key).copied())
        };
        assert_eq!(tiles(&cuda), tiles(&h100()), "{kernel}");
    }
}

/// On an H200 the native tilings are much slower in Chrome, and so is narrowing in the largest parts.
#[test]
fn tilings_leave_registers_for_a_browsers_checks_and_for_narrowing() {
    let attention = "attention/f16/heads=32,seq=2048,head_dim=128";
    for (id, portable, key, value) in [
        ("gemm/f16/m=4096", false, "unroll", 8),
        ("gemm/f16/m=4096", false, "defer", 1),
        ("gemm/f16/m=4096", true, "ahead", 1),
        ("gemm/f16/m=4096", true, "defer", 0),
        (attention, false, "part_rows", 32),
        (attention, true, "part_rows", 16),
        (attention, true, "parts", 8),
        ("gemm/bf16/m=64,n=14336,k=4096,trans_b=true", false, "narrow", 1),
        ("gemm/bf16/m=256,n=14336,k=4096,trans_b=true", false, "narrow", 1),
        ("gemm/bf16/m=1024,n=14336,k=4096,trans_b=true", false, "narrow", 0),
        ("gemm/f16/m=4096,weights=q6_k", false, "ahead", 1),
        ("gemm/f16/m=4096,weights=q6_k", false, "defer", 0),
        ("gemm/bf16/m=256,n=14336,k=4096,trans_b=true", false, "defer", 0),
        ("attention/f16/heads=32,seq=1,kv_seq=128,head_dim=128", false, "early", 1),
        ("attention/f32/heads=32,seq=1,kv_seq=128,head_dim=128", false, "early", 0),
    ] {
        let mut target = h100();
        target.portable = portable;
        assert_eq!(Plan::new(&best(id), &target, None).unwrap().steps[0].code.params[key], value, "{id} {key}");
    }
}

/// This needs no driver, and so covers the tilings for 16 × 16 matrices too.
#[test]
fn every_listed_tiling_makes_a_shader_that_has_its_footprint() {
    for (id, kernel) in [
        ("gemm/f16/m=300,n=200,k=96", "coop"),
        ("gemm/f32/m=300,n=200,k=96,trans_b=true", "register"),
        ("gemm/f16/m=300,n=200,k=128,weights=q4_0,activations=int8", "int8"),
        ("attention/f16/heads=4,kv_heads=2,seq=300,head_dim=48", "flash-coop"),
        ("attention/f32/heads=4,seq=300,head_dim=64", "flash"),
    ] {
        let (request, mut target) = (request(id, kernel), h100());
        let step = &request.graph.steps.last().unwrap().1;
        let entry = request.kernel.entries(step, &target)[0];
        let tilings = entry.kernel.tilings(step, &target).unwrap();
        assert!(tilings.len() > 3, "{kernel}");
        for Tiling { params, footprint } in tilings {
            // The shader must fit limits that are just what its footprint says.
            (target.limits.workgroup_bytes, target.limits.invocations) =
                (footprint.workgroup.shared_bytes, footprint.workgroup.invocations);
            let code = Lowered::with(&entry, step, &params, &target, &mut request.graph.tensors.clone(), f64::MAX);
            let code = code.unwrap_or_else(|error| panic!("{kernel} {params:?}: {error}"));
            let grid = code.launches[code.main_launch()].grid().unwrap();
            assert_eq!(u64::from(grid.iter().product::<u32>()), footprint.workgroups, "{kernel} {params:?}");
            assert_eq!(code.launches.len() as u32, 1 + footprint.other_launches, "{kernel} {params:?}");
        }
    }
}

/// Lavapipe gets small tilings of its own, so these come from the lists of a GPU: one with 8 × 8 matrices, as lavapipe has.
#[test]
fn every_tiling_that_a_gpu_may_get_is_right() {
    if !Rig::lavapipe(8).is_some_and(|rig| rig.enter()) {
        return;
    }
    let mut runner = runner();
    let mut gpu = runner.target.clone();
    gpu.kind = crate::DeviceKind::Discrete;
    for (id, kernel, least) in [
        ("gemm/f32/m=136,n=140,k=72", "register", 10),
        ("gemm/f16/m=70,n=72,k=256,weights=q4_k,activations=int8", "int8", 3),
        ("gemm/f16/m=70,n=72,k=40", "coop", 2),
        ("attention/f32/heads=1,seq=130,kv_seq=150,head_dim=20,causal=true", "flash", 5),
        ("attention/f16/heads=1,seq=70,kv_seq=80,head_dim=16,causal=true", "flash-coop", 4),
    ] {
        let request = request(id, kernel);
        let step = &request.graph.steps.last().unwrap().1;
        let mut listed: Vec<_> =
            request.kernel.entries(step, &gpu)[0].offers(step, &gpu).into_iter().map(|it| it.params).collect();
        listed.retain(|params| params.get("splits").is_none_or(|&splits| splits == 1));
        // Lavapipe takes twenty seconds to compile a larger part. `tests/cli/kernels.rs` runs one of those.
        listed.retain(|params| params.get("part_m").is_none_or(|rows| rows * params["part_n"] <= 16 * 16));
        assert!(listed.len() >= least, "{kernel}: {listed:?}");
        for params in listed {
            ok_row(&mut runner, &Request { params, ..request.clone() });
        }
    }
}

/// The usual check would not see a small row that was lost beside a large one.
#[test]
fn bf16_on_the_f16_matrix_units_keeps_every_element_whatever_its_exponent() {
    if !Rig::lavapipe(8).is_some_and(|rig| rig.enter()) {
        return;
    }
    let mut runner = runner();
    // Operands whose rows are not aligned are copied, and the others are narrowed on their way into the tiles.
    // The longest blocks are shared by several workgroups, which takes one more launch.
    for (depth, wide, launches) in [(1, 0, 4), (8, 0, 3), (8, 1, 3), (64, 0, 2), (64, 1, 2), (512, 1, 4)] {
        let cols = if depth == 64 { 40 } else { 20 };
        let request = request(&format!("gemm/bf16/m=48,n={cols},k={depth},out_dtype=f32"), "coop");
        // The first three mostly fit f16 once they are scaled. The others are too wide or too small, and are computed again.
        for (top, binades) in [(35, 28), (-10, 28), (0, 1), (20, 33), (40, 100), (-70, 8)] {
            let mut graph = Graph::clone(&request.graph);
            graph.tensors[TensorId(wide)].role = Role::Input(Fill::Floats { top, binades, signed: true, one_in: 1 });
            // The other operand is so sparse that many results depend on a single element of the wide one.
            let sparse = Fill::Floats { top: 0, binades: 2, signed: true, one_in: depth as _ };
            graph.tensors[TensorId(1 - wide)].role = Role::Input(sparse);
            let outcome = outcome(&mut runner, &graph, &request, true);
            assert_eq!(outcome.row.launches, Some(launches));
            let dump = outcome.dump.unwrap();
            let dump = safetensors::SafeTensors::deserialize(&dump).unwrap();
            let at = |name, format: Format, index| f64::from(format.decode(dump.tensor(name).unwrap().data(), index));
            for index in 0..48 * cols {
                let (row, col) = (index / cols, index % cols);
                let terms =
                    (0..depth).map(|k| at("a", Format::Bf16, row * depth + k) * at("b", Format::Bf16, k * cols + col));
                let (exact, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
                let error = (at("c", Format::F32, index) - exact).abs();
                assert!(error <= size * 1e-6, "K = {depth}, 2^{top} and {binades} binades below: {error} of {size}");
            }
        }
    }
}

#[test]
fn quantised_and_fused_work_is_split_to_fit_tiny_limits() {
    if !Rig::system().enter() {
        return;
    }
    let mut runner = runner();
    for (id, binding_bytes) in [
        ("gemm/f32/m=1,n=3,k=16384,weights=q6_k", 32768),
        ("gemm/f16/m=2,n=3,k=16400,batch=2,weights=fp8", 16384),
        ("gemm/f16/m=2,n=9,k=8192,weights=int4,group_size=16", 16384),
        ("model/f32/generate=2,layers=1,hidden=32,intermediate=64,heads=2,vocabulary=400,weights=q8_0", 8192),
        ("model/f32/prompt=3,layers=1,hidden=32,intermediate=96,heads=2,vocabulary=150,mlp_bias=true", 16384),
    ] {
        runner.target.limits.binding_bytes = binding_bytes;
        let row = ok_row(&mut runner, &best(id));
        assert!(row.launches > Some(row.steps.len().max(1) as u64), "{id}");
    }
}

#[test]
fn a_table_that_is_larger_than_a_buffer_is_spread_over_several() {
    if !Rig::system().enter() {
        return;
    }
    let mut runner = runner();
    let shape = "layers=1,hidden=32,intermediate=32,heads=2,vocabulary=700";
    for (id, bytes) in
        [(format!("f32/generate=2,{shape}"), 40_000), (format!("f32/prompt=3,{shape},weights=q8_0"), 20_000)]
    {
        let request = best(&format!("model/{id}"));
        let whole = Plan::new(&request, &runner.adapter.target(), None).unwrap();
        (runner.target.limits.buffer_bytes, runner.target.limits.binding_bytes) = (bytes, bytes);
        let spread = outcome(&mut runner, &request.graph, &request, true);
        assert_eq!(spread.row.status, Status::Ok, "{:?}", spread.row.reason);
        assert!(spread.row.launches >= Some(whole.launches().len() as u64 + 2), "{id}");
    }
    runner.target.limits.buffer_bytes = 30_000;
    let refusal = Plan::new(&best(&format!("model/f32/prompt=3,{shape}")), &runner.target, None).err().unwrap();
    assert!(refusal.to_string().contains("limit for one buffer"), "not even 256 rows fit: {refusal}");
}

#[test]
fn experts_that_pass_a_binding_or_a_buffer_are_shared_among_launches() {
    if !Rig::lavapipe(8).is_some_and(|rig| rig.enter()) {
        return;
    }
    let mut runner = runner();
    let (all, mixture) = (runner.target.limits.clone(), "experts=37,active_experts=2");
    let shape = format!("layers=1,hidden=64,intermediate=64,heads=2,vocabulary=40,{mixture}");
    // The prompts of 60 are grouped by expert, and the rest are not.
    for (id, bytes, is_spread) in [
        (format!("f32/generate=3,{shape}"), 150_000, false),
        (format!("f32/prompt=5,{shape},weights=int4,group_size=32"), 40_000, true),
        (format!("f16/generate=3,{shape},weights=q4_0"), 40_000, true),
        (format!("f16/prompt=60,{shape}"), 150_000, false),
        (format!("f32/prompt=60,{shape}"), 200_000, true),
    ] {
        let request = best(&format!("model/{id}"));
        runner.target.limits = all.clone();
        let whole = Plan::new(&request, &runner.target, None).unwrap().launches().len() as u64;
        runner.target.limits.binding_bytes = bytes;
        runner.target.limits.buffer_bytes = if is_spread { bytes } else { all.buffer_bytes };
        let row = outcome(&mut runner, &request.graph, &request, true).row;
        assert_eq!(row.status, Status::Ok, "{id}: {:?}", row.reason);
        assert!(row.launches >= Some(whole + 2), "{id}");
    }
}

/// The least load of the clock watch needs 4 KiB, and a fast device gets a larger one.
#[test]
fn the_limits_that_rows_are_planned_for_do_not_bind_the_clock_watch() {
    if !Rig::system().enter() {
        return;
    }
    let mut runner = runner();
    runner.target.limits.buffer_bytes = 1024;
    assert!(pollster::block_on(runner.open(&super::Control::default())).unwrap().clock_watch.is_right);
}

#[test]
fn a_driver_that_breaks_sums_across_subgroups_gets_no_subgroup_operation() {
    let request = best("model/f16/generate=2,layers=1,hidden=256,intermediate=512,heads=4,vocabulary=300,weights=q4_0");
    for breaks in [false, true] {
        let mut target = h100();
        target.driver.breaks_subgroup_sums = breaks;
        let launches = Plan::new(&request, &target, None).unwrap().launches();
        assert_eq!(crate::shader::programs(&launches).iter().any(|it| it.uses.subgroup_operations), !breaks);
    }
}

#[test]
fn the_probe_sees_that_lavapipe_keeps_subnormal_halves() {
    if !Rig::system().enter() {
        return;
    }
    let mut runner = runner();
    (runner.target.kind, runner.target.llvmpipe) = (crate::DeviceKind::Discrete, false);
    assert!(!runner.target.keeps_subnormal_halves());
    let connection = pollster::block_on(runner.connect()).unwrap();
    pollster::block_on(runner.probe_halves(&connection, &super::Control::default())).unwrap();
    assert!(runner.target.keeps_subnormal_halves());
}

#[test]
fn a_model_that_stays_at_one_position_is_wrong() {
    if !Rig::system().enter() {
        return;
    }
    let request = best("model/f32/generate=6,layers=1,hidden=32,intermediate=64,heads=2,vocabulary=40");
    let mut graph = Graph::clone(&request.graph);
    graph.turns.as_mut().unwrap().position = None;
    let row = outcome(&mut runner(), &graph, &request, false).row;
    assert_eq!(row.status, Status::Wrong);
    assert!(row.reason.as_ref().unwrap().contains("at token 2"), "{:?}", row.reason);
}
