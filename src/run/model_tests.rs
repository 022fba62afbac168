//! Whole models: fusion, chunks, rings, tokens in flight and shared memory change nothing that a model computes.

use std::sync::Arc;

use pollster::block_on;
use rig::Rig;

use super::{
    Control, Options, execute,
    place::Placed,
    runner::Runner,
    tests::{best, request, runner},
};
use crate::{
    DeviceInfo, Row, Status, Stop,
    backend::Copies,
    device::Target,
    format::Format,
    kernel::Choice,
    plan::{Loaded, Plan, Request, memory},
    shader::{Launch, Params, wgsl::Module},
    verify::{Fault, Verifier},
    workload::{Step, View},
};

const SIZES: &str = "layers=2,hidden=32,intermediate=40,heads=4,kv_heads=2,vocabulary=50";

/// The row of `request`, and the values of the tensor `name` in its dump.
fn dumped(runner: &mut Runner, request: Request, in_flight: u32, name: &str) -> (Row, Vec<u8>) {
    let options = Options { check_only: true, dump: true, in_flight, ..Options::default() };
    let outcome =
        block_on(execute::run(runner, &Placed::new(0, request), &options, None, &Control::default())).unwrap();
    assert_eq!(outcome.row.status, Status::Ok, "{:?}", outcome.row.reason);
    let dump = outcome.dump.unwrap();
    (outcome.row, safetensors::SafeTensors::deserialize(&dump).unwrap().tensor(name).unwrap().data().to_vec())
}

fn assert_close(one: &[u8], other: &[u8]) {
    assert_eq!(one.len(), other.len());
    for index in 0..one.len() as u64 / 4 {
        assert!((Format::F32.decode(one, index) - Format::F32.decode(other, index)).abs() < 1e-4, "logit {index}");
    }
}

#[test]
fn a_prompt_gives_the_same_logits_in_chunks_and_in_plain_steps() {
    if !Rig::system().enter() {
        return;
    }
    let mut runner = runner();
    let id = format!("model/f32/batch=2,prompt=10,{SIZES},sliding_window=4,full_layers=1,qk_norm=true,qkv_bias=true");
    let (whole, expected) = dumped(&mut runner, best(&id), 1, "logits");
    // The last chunk is one token, as in decoding.
    let (chunked, logits) = dumped(&mut runner, best(&format!("{id},prompt_chunk=3")), 2, "logits");
    assert_close(&logits, &expected);
    assert_eq!([whole.prompt_chunk, chunked.prompt_chunk], [Some(10), Some(3)]);
    let kernels = [&whole, &chunked].map(|row| row.kernel.clone().unwrap()).join("+");
    assert!(["flash", "split-kv", "register", "gemv"].iter().all(|name| kernels.contains(name)), "{kernels}");

    let (plain, logits) = dumped(&mut runner, request(&id, "naive"), 1, "logits");
    assert_close(&logits, &expected);
    let has = |row: &Row, name: &str| row.steps.iter().any(|step| step.name == name);
    assert!(
        has(&whole, "0.qkv") && has(&whole, "0.gate_up") && has(&plain, "0.v_bias") && has(&plain, "0.ffn_residual")
    );
}

#[test]
fn tokens_in_flight_are_those_that_waiting_for_each_gives() {
    if !Rig::system().enter() {
        return;
    }
    let (mut runner, id) =
        (runner(), format!("model/f32/batch=2,generate=12,context=5,{SIZES},sliding_window=4,full_layers=1"));
    let [(waiting, one), (streaming, other)] = [1, 8].map(|count| dumped(&mut runner, best(&id), count, "tokens"));
    assert_eq!([waiting.tokens_in_flight, streaming.tokens_in_flight], [Some(1), Some(8)]);
    assert_eq!((one.len(), &one), (2 * 12 * 8, &other));
}

#[test]
fn an_activation_that_is_overwritten_too_early_makes_the_row_wrong() {
    if !Rig::system().enter() {
        return;
    }
    let runner = runner();
    let connection = block_on(runner.connect()).unwrap();
    let fault = |shorten: bool| {
        let mut plan =
            Plan::new(&best(&format!("model/f32/prompt=6,{SIZES},family=gemma")), &runner.target, None).unwrap();
        if shorten {
            // The first layer's input loses its buffer to the attention, although the residual is still to read it.
            let named = |name: &str| plan.tensors.iter().find(|(_, it)| it.name == name).unwrap().0;
            let (input, attention) = (named("embedding"), named("0.attention"));
            let mut sharing = memory::Sharing::clone(&plan.sharing);
            let home = plan.tensors.home(input).0;
            sharing.timed.iter_mut().filter(|it| it.0 == attention).for_each(|it| it.1 = home);
            (plan.tensors[attention].home, plan.sharing) = (Some((home, 0)), Arc::new(sharing));
        }
        block_on(async {
            let mut loaded =
                Loaded::new(&connection, plan, Options::default().setup(), &Stop::default()).await.unwrap();
            loaded.first_run(false).await.unwrap();
            loaded.submit(1, Copies::First).await.unwrap();
            let produced = loaded.produced().await.unwrap();
            let (verdicts, whole) = Verifier::new(f64::INFINITY).check(&mut loaded, produced.as_ref()).await.unwrap();
            assert!(verdicts.iter().all(|verdict| verdict.fault.is_none() && verdict.error.is_some()));
            whole.and_then(|failure| failure.verdict.fault)
        })
    };
    assert_eq!(fault(false), None);
    assert!(matches!(fault(true), Some(Fault::Unrepeated { logits: 1.., .. })));
}

#[test]
fn a_model_needs_little_beside_its_weights_and_its_cache_at_any_length() {
    let limits = ["maxBufferSize", "maxStorageBufferBindingSize"].map(|name| (name.to_owned(), (1u64 << 31).into()));
    let info = DeviceInfo { limits: limits.into_iter().collect(), ..DeviceInfo::default() };
    for id in [
        "model/f16/model=llama3.1-8b,weights=q4_0,prompt=8192",
        "model/f16/model=llama3.1-8b,weights=q4_0,generate=128,context=16384",
        "model/f32/model=qwen3-0.6b,weights=q8_0,batch=16,prompt=300,layers=2",
        "model/f16/model=gemma3-1b,weights=q4_0,prompt=4096,layers=6",
        "model/f16/model=qwen3.5-4b,weights=q4_k_m,prompt=2048,layers=4",
        "model/f16/model=gemma4-e2b,weights=q4_0,generate=8,context=4096,layers=20,kv_type=q8_0",
        "model/f16/model=gpt-oss-20b,weights=mxfp4_moe,prompt=512,layers=2",
    ] {
        let plan = Plan::new(&best(id), &Target::new(&info, None), None).unwrap();
        let cache: u64 = plan.tensors.iter().filter(|(_, it)| it.is_cache()).map(|(_, it)| it.bytes()).sum();
        let stored = (plan.graph.weights_bytes() + cache) as f64;
        let needed = plan.tensors.bytes() + 4 * crate::plan::band_elements(&plan.graph);
        assert!(needed as f64 <= 1.15 * stored + f64::from(1 << 29), "{id}: {needed} beside {stored}");

        // What --fit says with no plan must cover the plan, and not by much.
        let spec = crate::Spec::from_id(id).unwrap();
        let fit =
            spec.with(if id.contains("prompt") { "generate" } else { "prompt" }, 0).fit(Default::default()).unwrap();
        assert_eq!([fit.weights_bytes, fit.kv_bytes], [plan.graph.weights_bytes(), cache], "{id}");
        let real = plan.tensors.bytes();
        assert!((real..real + real / 2).contains(&fit.total_bytes()), "{id}: {} for {real}", fit.total_bytes());
    }
}

type Change = fn(&mut Step);

/// Runs the distinct steps of the operation `op` in `id` as each of `changes` leaves them, and checks them against what
/// they were. Gives whether each change was found out, on the inputs of the rounds.
fn are_found_out(id: &str, op: &str, changes: [Change; 2]) -> Vec<bool> {
    let runner = runner();
    let connection = block_on(runner.connect()).unwrap();
    let is_found_out = |change: &Change| {
        let mut plan = Plan::new(&best(id), &runner.target, None).unwrap();
        plan.steps.retain(|step| step.op == op && step.is_distinct);
        for step in &mut plan.steps {
            let mut changed = step.parts()[0].clone();
            change(&mut changed);
            step.code = Choice::Best
                .lower(&changed, &Params::new(), &runner.target, &mut plan.tensors, &|_| f64::INFINITY)
                .unwrap();
        }
        block_on(async {
            let mut loaded =
                Loaded::new(&connection, plan, Options::default().setup(), &Stop::default()).await.unwrap();
            loaded.first_run(false).await.unwrap();
            Verifier::new(f64::INFINITY).discriminate(&mut loaded).await.unwrap().is_some()
        })
    };
    changes.iter().map(is_found_out).collect()
}

#[test]
fn a_step_that_computes_something_else_is_found_out() {
    if !Rig::system().enter() {
        return;
    }
    macro_rules! change {
        ($kind:ident, $it:ident => $change:expr) => {
            |step| {
                if let Step::$kind($it) = step {
                    $change
                }
            }
        };
    }
    let sizes = "forward/f32/hidden=32,intermediate=8,heads=1";
    let delta =
        |seq| format!("{sizes},seq={seq},kv_seq=50,delta_heads=2,delta_key_heads=1,delta_key_dim=8,delta_value_dim=8");
    let oss = format!("{sizes},seq=2,kv_seq=4,family=gpt_oss,experts=4");
    // The first change of each is none.
    let cases: [(&str, &str, [Change; 2]); 7] = [
        (&delta(40), "delta_rule", [|_| {}, change!(DeltaRule, it => it.state = it.state.narrow(View::ROW, &(0..7)))]),
        (&delta(1), "delta_rule", [|_| {}, change!(DeltaRule, it => std::mem::swap(&mut it.q, &mut it.k))]),
        (&delta(1), "short_conv", [|_| {}, change!(ShortConv, it => it.first_position += 1)]),
        (&oss, "attention", [|_| {}, change!(Attention, it => it.sinks = None)]),
        (&oss, "clamped_gate", [|_| {}, change!(ClampedGate, it => it.biases.strides[View::ROW] = 0)]),
        (&oss, "blend", [|_| {}, change!(Blend, it => it.biases = None)]),
        (
            &format!("{sizes},seq=2,kv_type=q8_0"),
            "store_blocks",
            [|_| {}, change!(StoreBlocks, it => it.format = Format::Q4_0)],
        ),
    ];
    for (id, op, changes) in cases {
        assert_eq!(are_found_out(id, op, changes), [false, true], "{op}");
    }
}

#[test]
fn the_launches_that_join_steps_give_the_logits_of_the_plain_ones() {
    if !Rig::lavapipe(8).is_some_and(|rig| rig.enter()) {
        return;
    }
    let mut runner = runner();
    let sizes = "layers=1,hidden=64,intermediate=32,heads=2,kv_heads=1,qk_norm=true,experts=4,active_experts=2";
    // The cache takes several trips of `one-token`, and the vocabulary several workgroups.
    let id = format!("model/f32/generate=2,context=20,{sizes},vocabulary=16500,weights=q8_0");
    let (joined, logits) = dumped(&mut runner, best(&id), 2, "logits");
    let (plain, expected) = dumped(&mut runner, request(&id, "gemv"), 2, "logits");
    assert_close(&logits, &expected);
    assert_eq!(joined.kernel.unwrap(), "embed+gemv-row+one-token+top+blend");
    assert!(joined.launches < plain.launches);
}

#[test]
fn a_norm_takes_the_residual_and_the_scalar_after_it_into_its_launch() {
    if !Rig::lavapipe(8).is_some_and(|rig| rig.enter()) {
        return;
    }
    let id = "model/f32/prompt=3,layers=1,family=gemma4,hidden=64,intermediate=32,heads=2,vocabulary=40";
    let (joined, logits) = dumped(&mut runner(), best(id), 2, "logits");
    let (plain, expected) = dumped(&mut runner(), request(id, "norm"), 2, "logits");
    assert_close(&logits, &expected);
    // Two sums and the scalar have joined a norm, and the last norm has joined the head.
    assert_eq!(joined.launches.unwrap() + 4, plain.launches.unwrap());
}

/// The launches of `id` on lavapipe, loaded and run once.
fn loaded(runner: &Runner, id: &str, change: impl FnOnce(&mut Plan)) -> Loaded {
    let mut plan = Plan::new(&best(id), &runner.target, None).unwrap();
    change(&mut plan);
    block_on(async {
        let connection = runner.connect().await.unwrap();
        let mut loaded = Loaded::new(&connection, plan, Options::default().setup(), &Stop::default()).await.unwrap();
        loaded.first_run(false).await.unwrap();
        loaded
    })
}

#[test]
fn generated_routing_spreads_a_prompt_over_the_experts() {
    if !Rig::system().enter() {
        return;
    }
    let id = "model/f32/prompt=512,layers=3,hidden=128,intermediate=4,heads=1,head_dim=16,experts=128,active_experts=8,vocabulary=4000";
    let mut loaded = loaded(&runner(), id, |_| {});
    let mut routers = 0;
    for step in 0..loaded.steps.len() {
        block_on(loaded.run_step(step, Copies::First)).unwrap();
        if loaded.plan.steps[step].name.ends_with(".picks") {
            let picks = block_on(loaded.job.read_all(loaded.plan.steps[step].parts()[0].output().1.tensor)).unwrap();
            let mut counts = [0; 128];
            (0..512 * 8).for_each(|pair| counts[Format::F32.decode(&picks, pair) as usize] += 1);
            assert!(
                counts.iter().filter(|&&count| count > 0).count() >= 116 && counts.iter().all(|&count| count <= 4 * 32)
            );
            routers += 1;
        }
    }
    assert_eq!(routers, 3);
}

#[test]
fn a_quantiser_that_cuts_where_it_should_round_is_wrong() {
    if !Rig::system().enter() {
        return;
    }
    let runner = runner();
    let is_wrong = |rounding: &str| {
        let mut loaded = loaded(&runner, "gemm/f16/m=2,n=4,k=64,weights=q4_0,activations=int8", |plan| {
            let Launch::Dispatch(quantise) = &mut plan.steps[0].code.launches[0] else { panic!() };
            let text = quantise.program.source.replace("below + 0.5", rounding);
            quantise.program = Module::parse("changed", &text, &text).unwrap().program(true);
        });
        let (verdicts, _) = block_on(Verifier::new(f64::INFINITY).check(&mut loaded, None)).unwrap();
        verdicts.iter().map(|verdict| verdict.fault.is_some()).collect::<Vec<_>>()
    };
    // The product is right for the inputs that it had.
    assert_eq!([is_wrong("below + 0.5"), is_wrong("below + 1.0")], [[false, false], [true, false]]);
}
