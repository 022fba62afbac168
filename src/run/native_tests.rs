//! The HIP kernels, run on the processor; and which back end gets which row.

use pollster::block_on;

use super::{
    place::{Placed, Placement},
    tests::{best, ok_row, request},
    *,
};
use crate::{
    DeviceKind, Kernels, Stop, Suite,
    backend::Copies,
    device::Backend,
    plan::{Loaded, Plan, Request},
    shader::Params,
    workload::Spec,
};
use rig::Rig;

#[test]
fn hip_kernels_and_rocblas_calls_are_right_on_an_emulated_card() {
    if !Rig::none().with_shim("emulate").is_some_and(|(rig, _folder)| rig.enter()) {
        return;
    }
    let mut runner = block_on(Device::best()).unwrap().runners.remove(0);
    // For the short warm-up. The tiles are a GPU's, since they are given.
    runner.target.kind = DeviceKind::Software;
    let tiles = "tile_m=128 tile_n=128 tile_k=16 thread_m=8 thread_n=16";
    for (id, kernels, params) in [
        ("gemm/f32/m=132,n=136,k=36", "register", tiles),
        ("gemm/f16/m=33,n=37,k=21,batch=2,trans_a=true,alpha=0.7,beta=-2,ldc=39", "naive tiled register rocblas", ""),
        ("gemm/bf16/m=20,n=36,k=40,trans_b=true,lda=44", "tiled rocblas", ""),
        ("gemm/bf16/m=20,n=36,k=40,trans_b=true,lda=44", "register", "buffers=2 tile_k=16"),
        ("gemm/bf16/m=20,n=36,k=40,trans_b=true,lda=44", "coop gemv", ""),
        ("gemm/f16/m=3,n=37,k=150,batch=2,trans_a=true,beta=-2", "coop gemv", ""),
        ("conv2d/f16/batch=2,in_channels=8,height=5,width=6,out_channels=7,filter=3", "coop register", ""),
        ("conv2d/f32/batch=1,in_channels=3,height=7,width=6,out_channels=7,filter=3,stride=2", "tiled", ""),
        ("gemm/f32/m=70,n=9,k=21,batch=2,trans_a=true,trans_b=true", "softfloat", ""),
        ("attention/f32/heads=2,kv_heads=1,seq=9,kv_seq=70,head_dim=18,causal=true", "naive flash", ""),
        ("attention/f16/heads=1,seq=70,head_dim=128", "flash", "rows=64 keys=64 depth=16 v_keys=8"),
    ] {
        let pairs = params.split_whitespace().filter_map(|pair| pair.split_once('='));
        let params: Params = pairs.map(|(key, value)| (key.to_owned(), value.parse().unwrap())).collect();
        for kernel in kernels.split(' ') {
            ok_row(&mut runner, &Request { params: params.clone(), ..request(id, kernel) });
        }
    }
    for id in "peak/f32/kind=fma peak/f32/kind=int32 peak/f32/kind=read peak/f32/kind=write peak/f32/kind=copy \
               peak/f32/kind=upload peak/f32/kind=download peak/f32/kind=launch divergence/f32/ways=3 \
               peak/f16/kind=matrix norm/f32/rows=3,hidden=70 forward/f16/hidden=16,heads=2,intermediate=24,seq=3"
        .split(' ')
    {
        ok_row(&mut runner, &best(id));
    }
    runner.target.limits.loop_trips = 150;
    for (id, kernel) in [
        ("gemm/f32/m=8,n=8,k=128", "softfloat"),
        ("gemm/f32/m=8,n=8,k=128", "naive"),
        ("attention/f32/heads=1,seq=4,kv_seq=128,head_dim=6", "flash"),
    ] {
        assert_eq!(ok_row(&mut runner, &request(id, kernel)).launches, Some(2), "{id} hands a carry on");
    }
}

#[test]
fn the_answer_that_a_sample_leaves_for_the_check_came_from_a_graph() {
    let wrong_in_graphs = Rig::none().with("EMULATE_FAULT", "replay");
    if !wrong_in_graphs.with_shim("emulate").is_some_and(|(rig, _folder)| rig.enter()) {
        return;
    }
    let runner = tests::runner();
    let connection = block_on(runner.connect()).unwrap();
    for id in ["gemm/f32/m=8", "gemm/f32/m=8,beta=2"] {
        let plan = Plan::new(&request(id, "rocblas"), &runner.target, None).unwrap();
        let c = plan.graph.steps[0].1.output().1;
        let mut loaded =
            block_on(Loaded::new(&connection, plan, Options::default().setup(), &Stop::default())).unwrap();
        block_on(loaded.first_run(false)).unwrap();
        block_on(loaded.reset(Copies::Rotate)).unwrap();
        // The last of these leaves one launch over for a lap of its own.
        let [alone, few, whole_lap, one_over] = [1, 2, 256, 257].map(|repeats| {
            block_on(loaded.submit(repeats, Copies::Rotate)).unwrap();
            let bytes = block_on(loaded.job.read(c.tensor, c.byte_range())).unwrap();
            bytemuck::pod_collect_to_vec::<u8, f32>(&bytes)
        });
        let faults = |answer: Vec<f32>| answer.iter().zip(&alone).filter(|(got, right)| got != right).count();
        assert_eq!([few, whole_lap, one_over].map(faults), [1; 3], "{id}");
    }
}

#[test]
fn a_twin_that_lacks_a_parameter_is_skipped_unless_its_back_end_was_asked_for() {
    if !Rig::none().with_shim("emulate").is_some_and(|(rig, _folder)| rig.enter()) {
        return;
    }
    let mut runner = block_on(Device::best()).unwrap().runners.remove(0);
    let request = Request { params: [("buffers".to_owned(), 2)].into(), ..request("gemm/f16/m=64", "coop") };
    let mut run = |index, named| {
        runner.named = named;
        let placed = Placed::new(index, request.clone());
        block_on(execute::run(&mut runner, &placed, &Options::default(), None, &Control::default())).map(|it| it.row)
    };
    let row = run(1, false).unwrap();
    assert_eq!(row.status, crate::Status::Skipped);
    assert!(row.reason.unwrap().contains("`buffers`"));
    assert!(run(1, true).is_err() && run(0, false).is_err());
}

fn coop_is_right_with_the_lane_layouts_of(architecture: &str) {
    if !Rig::none().with("EMULATE_ARCH", architecture).with_shim("emulate").is_some_and(|(rig, _folder)| rig.enter()) {
        return;
    }
    for wave in [32, 64] {
        let mut device = block_on(Device::best()).unwrap();
        block_on(device.use_wave_size(wave, &Control::default())).unwrap();
        let options = Options { check_only: true, ..Options::default() };
        let row = block_on(device.run(&"gemm/f16/m=33,n=35,k=40".parse().unwrap(), &options)).unwrap();
        assert_eq!((row.status, row.kernel.as_deref()), (crate::Status::Ok, Some("coop")), "{row:?}");
        device.runners[0].target.kind = DeviceKind::Software;
        let peak = block_on(device.run(&"peak/f16/kind=matrix".parse().unwrap(), &options)).unwrap();
        assert_eq!(peak.status, crate::Status::Ok, "{peak:?}");
    }
}

#[test]
fn coop_is_right_with_the_lane_layouts_of_rdna3() {
    coop_is_right_with_the_lane_layouts_of("gfx1100");
}

#[test]
fn coop_is_right_with_the_lane_layouts_of_rdna4() {
    coop_is_right_with_the_lane_layouts_of("gfx1201");
}

#[test]
fn by_default_a_native_stack_adds_only_its_vendors_libraries() {
    let text = "[[row]]\nop='gemm'\nm=8\n[[row]]\nop='attention'\nheads=1\nseq=8\nhead_dim=8";
    let suite = Suite::parse("test", text, &Spec::default()).unwrap();
    let rows = |kernel: Option<&str>, named: bool| {
        let runners = [Backend::Wgpu, Backend::Cuda].map(|runtime| {
            let mut runner = Device::processor().runners.remove(0);
            (runner.target.backend, runner.named) = (runtime, named);
            runner
        });
        let options = Options { kernels: kernel.map(Kernels::named), ..Options::default() };
        let rows = Placement::new(&Schedule::new(&suite, &options).unwrap(), &runners).unwrap().rows.into_iter();
        rows.map(|row| format!("{}:{}", row.runner, row.request.kernel.name().unwrap_or("best")))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(rows(None, false), "0:best 1:cublas 0:best");
    assert_eq!(rows(None, true), "0:best 1:best 1:cublas 0:best 1:best");
    assert_eq!(rows(Some("tiled"), false), "0:tiled 1:tiled 1:cublas");
    assert_eq!(rows(Some("coop"), false), "0:coop 1:coop 1:cublas");
    assert_eq!(rows(Some("cublas"), false), "1:cublas");
    assert_eq!(
        (rows(Some("flash-coop"), false), rows(Some("flash-coop"), true)),
        ("0:flash-coop".into(), "0:flash-coop 1:flash-coop".into())
    );
}
