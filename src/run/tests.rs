//! Runs that the command line cannot ask for: made-up limits, and made-up chains.

use pollster::block_on;

use super::{place::Placed, runner::Runner, *};
use crate::{
    Cache, DeviceInfo, Error, Row, Status, Stop, Workload,
    backend::Job,
    device::Target,
    format::Dtype,
    kernel::{Choice, Summary, harness},
    own_kernel::UserKernel,
    plan::{Plan, Request, Sizing, Speeds},
    shader::{Expected, Launch},
    workload::{AttentionStep, Fill, Graph, Role, Step, Tensor, Tensors, View},
};
use rig::Rig;

pub(super) fn runner() -> Runner {
    block_on(Device::best()).unwrap().runners.remove(0)
}

/// Lavapipe passing for a GPU, so that its rows are held against peaks. There is none outside the rig's own process.
pub(super) fn lavapipe_as_gpu() -> Option<Device> {
    Rig::lavapipe(8).filter(Rig::enter)?;
    let mut device = block_on(Device::best()).unwrap();
    device.assume_compute_units(2);
    device.info.kind = crate::DeviceKind::Discrete;
    Some(device)
}

pub(super) fn request(id: &str, kernel: &str) -> Request {
    Request { kernel: Choice::Named(kernel.to_owned()), ..best(id) }
}

pub(super) fn best(id: &str) -> Request {
    Request::new(id.parse().unwrap(), 1.0).unwrap()
}

pub(super) fn outcome(runner: &mut Runner, graph: &Graph, request: &Request, dump: bool) -> Outcome {
    let placed = Placed::new(0, Request { graph: graph.clone().into(), ..request.clone() });
    let options = Options { iters: Some(1), dump, ..Options::default() };
    block_on(execute::run(runner, &placed, &options, None, &Control::default())).unwrap()
}

fn run_graph(runner: &mut Runner, graph: &Graph, request: &Request) -> Row {
    outcome(runner, graph, request, false).row
}

pub(super) fn ok_row(runner: &mut Runner, request: &Request) -> Row {
    let row = run_graph(runner, &request.workload.graph(1.0).unwrap(), request);
    assert_eq!(row.status, Status::Ok, "{row:#?}");
    row
}

/// A GEMM whose output is the queries of an attention.
fn chain() -> Graph {
    let mut graph = "gemm/f32/m=33,n=24,k=40".parse::<Workload>().unwrap().graph(1.0).unwrap();
    let q = graph.steps[0].1.output().1;
    let input = Role::Input(Fill::Uniform { range: 1.0 });
    let [k, v] = ["k", "v"].map(|name| graph.tensors.add(Tensor::new(name, Dtype::F32, &[50, 24], input)));
    let o = graph.tensors.add(Tensor::new("o", Dtype::F32, &[33, 24], Role::Output));
    graph.steps.push(("attend".to_owned(), Step::Attention(AttentionStep::new([q, k, v, o], true))));
    graph
}

#[test]
fn each_step_of_a_chain_is_checked_from_its_own_inputs() {
    if !Rig::system().enter() {
        return;
    }
    let (mut runner, graph) = (runner(), chain());
    let first = best("gemm/f32/m=33,n=24,k=40");
    let row = run_graph(&mut runner, &graph, &first);
    assert_eq!((row.status, row.kernel.as_deref(), row.steps.len()), (Status::Ok, Some("register+flash"), 2));

    let faulty = include_str!("../../tests/fixtures/two_passes.wgsl").replace("= sum;", "= 1.01 * sum;");
    let kernel = Choice::User(std::sync::Arc::new(UserKernel::new("faulty.wgsl", &faulty).unwrap()));
    let row = run_graph(&mut runner, &graph, &Request { kernel, ..first });
    assert!(row.reason.unwrap().starts_with("in step `gemm`"));
    let within = row.steps.iter().map(|step| step.error.as_ref().is_some_and(|error| error.value < Some(error.bound)));
    assert_eq!(within.collect::<Vec<_>>(), [false, true], "the second step is right, given what the first handed it");
}

#[test]
fn work_is_split_to_fit_tiny_limits() {
    if !Rig::lavapipe(8).is_some_and(|rig| rig.enter()) {
        return;
    }
    let mut runner = runner();
    for (id, kernel, binding_bytes, workgroups) in [
        ("gemm/f32/m=40,n=36,k=50,alpha=0.7,beta=-2,ldc=37", "register", 4096, 64),
        ("gemm/f16/m=40,n=9,k=60,batch=2,trans_a=true,trans_b=true", "coop", 4096, 64),
        ("conv2d/f32/batch=5,height=6,in_channels=8,out_channels=20,padding=1", "register", 4096, 64),
        ("gemm/bf16/m=5,n=40,k=3,batch=3", "naive", 4096, 2),
        ("attention/f32/heads=2,kv_heads=1,seq=20,kv_seq=70,head_dim=18,causal=true", "flash", 4096, 64),
        ("attention/f16/heads=1,seq=72,head_dim=32,causal=true", "flash-coop", 4096, 64),
        ("attention/f32/heads=6,kv_heads=2,seq=2,head_dim=4", "naive", 4096, 2),
    ] {
        (runner.target.limits.binding_bytes, runner.target.limits.workgroups_per_dimension) =
            (binding_bytes, workgroups);
        let request = request(id, kernel);
        let launches = Plan::new(&request, &runner.target, None).unwrap().launches();
        assert!(launches.len() > 1, "{id}");
        for launch in launches {
            let Launch::Dispatch(dispatch) = launch else { panic!("{id} runs no WGSL") };
            assert!(dispatch.grid.iter().all(|&side| side <= workgroups), "{id}");
            assert!(
                dispatch.bindings.iter().all(|binding| binding.bytes.end - binding.bytes.start <= binding_bytes),
                "{id}"
            );
        }
        ok_row(&mut runner, &request);
    }
}

#[test]
fn matrix_kernels_are_right_wherever_the_subgroup_size_falls_in_its_range() {
    if !Rig::lavapipe(8).is_some_and(|rig| rig.enter()) {
        return;
    }
    let mut runner = runner();
    for range in [(8, 16), (8, 128)] {
        runner.target.subgroup = Some(range);
        ok_row(&mut runner, &request("gemm/f16/m=40,n=33,k=50", "coop"));
        ok_row(&mut runner, &request("attention/f16/heads=2,seq=40,head_dim=24,causal=true", "flash-coop"));
    }
    runner.target.subgroup = Some((4, 8));
    ok_row(&mut runner, &request("gemm/f16/m=40,n=33,k=50", "coop"));
    let attention = request("attention/f16/heads=1,seq=8,head_dim=8", "flash-coop");
    let row = run_graph(&mut runner, &attention.workload.graph(1.0).unwrap(), &attention);
    assert!(row.reason.unwrap().contains("needs subgroups of at least 8"));
}

#[test]
fn f16_is_packed_where_shaders_lack_it() {
    if !Rig::system().enter() {
        return;
    }
    let mut runner = runner();
    runner.target.shader_f16 = false;
    for (id, kernel) in [
        ("gemm/f16/m=16", "register"),
        ("gemm/f16/m=17,beta=1", "tiled"),
        ("attention/f16/heads=1,seq=9,head_dim=7", "flash"),
    ] {
        assert_eq!(ok_row(&mut runner, &request(id, kernel)).storage.as_deref(), Some("packed"));
    }
}

#[test]
fn the_comparison_reads_every_16_bit_number_exactly() {
    if !Rig::system().enter() {
        return;
    }
    let runner = runner();
    let connection = block_on(runner.connect()).unwrap();
    let patterns: Vec<u16> = (0..=u16::MAX).collect();
    for (dtype, not_finite) in [(Dtype::F16, 2048), (Dtype::Bf16, 256)] {
        let mut tensors = Tensors::default();
        let [got, expected] =
            [dtype, Dtype::F32].map(|it| tensors.add(Tensor::new("t", it, &[256, 256], Role::Output)));
        let mut job = Job::new(&connection, tensors, Options::default().checks(), Stop::default());
        let bytes = bytemuck::cast_slice(&patterns);
        let mut values: Vec<f32> = (0..1 << 16).map(|index| got.format.decode(bytes, index)).collect();
        // One element, in column 3, is off by its last bit.
        values[0x3c03] = values[0x3c03].next_up();
        let mut summary = |columns| {
            let [got, view] = [got, expected].map(|view| view.narrow(View::COL, &columns));
            let exactly = Expected { view, bound: 0.0, scale: f32::MIN_POSITIVE, by_row: false, flushed: 0.0 };
            let (launches, summary) = harness::compare(got, Some(&exactly), &runner.target, &mut job.tensors).unwrap();
            block_on(job.prepare(&[])).unwrap();
            block_on(job.write(got.tensor, bytes)).unwrap();
            block_on(job.write(view.tensor, bytemuck::cast_slice(&values))).unwrap();
            block_on(job.run_once(&launches)).unwrap();
            let Summary { seen, wrong, not_finite, .. } =
                Summary::decode(&block_on(job.read(summary, 0..Summary::BYTES)).unwrap());
            [seen, wrong - not_finite, not_finite]
        };
        assert_eq!(summary(0..256), [1 << 16, 1, not_finite], "{dtype}");
        assert_eq!(summary(3..4)[..2], [256, 1], "{dtype}");
        assert_eq!(summary(5..256)[..2], [251 * 256, 0], "{dtype}");
    }
}

/// A GPU with only what WebGPU guarantees.
fn plain_gpu() -> Target {
    Target::new(&DeviceInfo::default(), None)
}

#[test]
fn the_fast_kernels_fit_webgpus_default_limits_at_any_head_size() {
    let attentions =
        [1, 32, 64, 80, 128, 200, 256].map(|size| (format!("attention/f16/heads=2,seq=512,head_dim={size}"), "flash"));
    for (id, kernel) in attentions.into_iter().chain([("gemm/f32/m=4096".to_owned(), "register")]) {
        let request = best(&id);
        let plan = Plan::new(&request, &plain_gpu(), None).unwrap();
        assert_eq!(plan.steps[0].code.kernel, kernel, "{id}");
    }
}

#[test]
fn no_launch_is_planned_to_outlast_a_submission() {
    // 0.4 TFLOPS for `register`, at which 2048³ takes 43 ms and 4096³ takes 344 ms.
    let speeds = Speeds::new(1.6e9, false);
    let launches = |id: &str, share| {
        let request = request(id, "register");
        Plan::new(&request, &plain_gpu(), Some(Sizing { speeds: &speeds, share, seed: 0 })).unwrap().launches().len()
    };
    assert_eq!(
        [launches("gemm/f32/m=2048", 1.0), launches("gemm/f32/m=4096", 1.0), launches("gemm/f32/m=4096", 0.1)],
        [1, 2, 16]
    );
}

#[test]
fn a_users_kernel_is_cut_only_in_ways_that_it_knows_of() {
    let plain = include_str!("../../examples/kernels/gemm.wgsl");
    let grids = |id: &str, text: &str| {
        let kernel = Choice::User(std::sync::Arc::new(UserKernel::new("mine.wgsl", text).unwrap()));
        let request = Request { kernel, ..best(id) };
        let sizing = Sizing { speeds: &Speeds::new(1.0, false), share: 1.0, seed: 0 };
        let launches = Plan::new(&request, &plain_gpu(), Some(sizing))?.launches();
        Ok::<_, Error>(launches.iter().map(|launch| launch.grid().unwrap()).collect::<Vec<_>>())
    };
    let aware = plain.replace("* N +", "* B_LD + 0u * C_LD +");
    assert_eq!(grids("gemm/f32/m=1024", plain), Ok(vec![[64, 16, 1]; 4]));
    assert_eq!(grids("gemm/f32/m=1024", &aware), Ok(vec![[32, 16, 1]; 8]));
    let too_wide = grids("gemm/f32/m=2,n=8192,k=8192", plain).unwrap_err().to_string();
    assert!(too_wide.contains("cannot be split"), "{too_wide}");
}

#[test]
fn small_inputs_rotate_through_half_a_gibibyte() {
    let request = best("gemm/f32/m=1024");
    let plan = Plan::new(&request, &plain_gpu(), None).unwrap();
    let copies: Vec<_> = plan.rotating().unwrap().iter().map(|(_, tensor)| tensor.copies).collect();
    assert_eq!((copies, Options::default().cache), (vec![64, 64, 1], Cache::Cold));
}

#[test]
fn a_drivers_error_fails_the_row_and_the_next_one_runs() {
    if !Rig::system().enter() {
        return;
    }
    let mut runner = runner();
    // A limit that the device does not really have, so that the driver must refuse.
    (runner.target.limits.invocations, runner.target.limits.workgroup_size) = (1 << 20, [1024; 3]);
    let too_wide = Request { params: [("tile".to_owned(), 64)].into(), ..request("gemm/f32/m=8", "naive") };
    let row = run_graph(&mut runner, &too_wide.workload.graph(1.0).unwrap(), &too_wide);
    assert_eq!((row.status, row.tflops), (Status::Failed, None));
    assert!(row.reason.unwrap().contains("the driver reported"));
    ok_row(&mut runner, &request("gemm/f32/m=8", "naive"));
}
