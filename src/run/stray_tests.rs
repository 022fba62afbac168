//! Built-in kernels run without bounds checks. An index past the end of a workgroup's array then reads whatever another
//! shader left there, which is often harmless on one driver and not on the next. So these tests watch the indices.

use std::sync::Arc;

use pollster::block_on;
use rig::Rig;

use super::tests::{best, ok_row, runner};
use crate::{
    DeviceKind, Stop,
    backend::{Checks, Job},
    plan::Plan,
    shader::{
        Binding, Dispatch, Launch, Program,
        text::{self, Language},
    },
    workload::TensorId,
};

/// `dispatch`, which now sets the first word of `flag` if an index into an array of its workgroup strays.
fn watched(dispatch: &Dispatch, flag: TensorId) -> Dispatch {
    let code = text::without_comments(&dispatch.program.source, Language::Wgsl);
    let length = |name: &str| {
        let declared = code.split_once(&format!("var<workgroup> {name}: array<"))?.1.split_once(">;")?.0;
        let mut depth = 0;
        let comma = declared.find(|c| {
            depth += i32::from(c == '<') - i32::from(c == '>');
            c == ',' && depth == 0
        });
        Some(&declared[comma? + 1..])
    };
    let (tokens, mut open) = (text::tokens(&code).collect::<Vec<_>>(), Vec::new());
    let (mut edited, mut copied) = (String::new(), 0);
    for three in tokens.windows(3) {
        let (at, added) = match three[2].text {
            "[" => {
                open.push(length(three[1].text).filter(|_| three[0].text != "."));
                (three[2].at + 1, open[open.len() - 1].map(|_| "index_within(u32(".to_owned()))
            }
            "]" => (three[2].at, open.pop().flatten().map(|length| format!("), u32({length}))"))),
            _ => continue,
        };
        edited += &(code[std::mem::replace(&mut copied, at)..at].to_owned() + &added.unwrap_or_default());
    }
    let slot = (0..).find(|&slot| !dispatch.places().any(|place| place == (0, slot))).unwrap();
    let source = format!(
        "{edited}{}
        @group(0) @binding({slot}) var<storage, read_write> has_strayed: array<u32>;
        fn index_within(index: u32, length: u32) -> u32 {{
            if index >= length {{ has_strayed[0] = 1u; }}
            return min(index, length - 1u);
        }}",
        &code[copied..]
    );
    let mut watched = dispatch.clone();
    watched.program = Arc::new(Program { source, ..(*dispatch.program).clone() });
    watched.bindings.push(Binding { group: 0, slot, tensor: flag, bytes: 0..16, written: true });
    watched
}

/// The shaders that stray when `id` runs with a GPU's tilings, after `edit` has changed them.
fn strays(id: &str, edit: fn(&str) -> String) -> Vec<String> {
    let mut runner = runner();
    (runner.target.kind, runner.target.compute_units) = (DeviceKind::Discrete, 2);
    let mut plan = Plan::new(&best(id), &runner.target, None).unwrap();
    let (launches, flag) = (plan.launches(), plan.tensors.scratch("flag", [1, 1, 1, 4]).tensor);
    let mut job = Job::new(&block_on(runner.connect()).unwrap(), plan.tensors, Checks::None, Stop::default());
    let mut found = Vec::new();
    for launch in launches {
        let Launch::Dispatch(mut dispatch) = launch else { continue };
        if dispatch.program.source.contains("var<workgroup>") {
            Arc::make_mut(&mut dispatch.program).source = edit(&dispatch.program.source);
            block_on(job.run_once(&[Launch::Dispatch(watched(&dispatch, flag))])).unwrap();
            found.extend((block_on(job.read(flag, 0..4)).unwrap() != [0; 4]).then(|| dispatch.program.label.clone()));
            block_on(job.write(flag, &[0; 4])).unwrap();
        }
    }
    found
}

/// In subgroups of 16, these rows leave some of `gemv-row`'s slices idle.
const IDLE_SLICES: [&str; 2] = ["gemm/f16/m=1,n=20,k=768,weights=q6_k", "gemm/f16/m=1,n=20,k=256,weights=q4_k"];

#[test]
fn no_index_strays_from_a_workgroups_array_at_ragged_sizes() {
    if !Rig::lavapipe(16).is_some_and(|rig| rig.enter()) {
        return;
    }
    for id in IDLE_SLICES.into_iter().chain([
        "gemm/f16/m=3,n=21,k=768,weights=q6_k",
        "gemm/f16/m=37,n=21,k=768,weights=q4_k,activations=int8",
        "gemm/f32/m=3,n=21,k=77",
        "gemm/f32/m=131,n=67,k=77",
        "attention/f32/heads=2,kv_heads=1,seq=1,kv_seq=301,head_dim=40",
        "attention/f32/heads=2,seq=37,kv_seq=75,head_dim=20,causal=true",
        "model/f16/generate=3,layers=1,hidden=96,heads=2,intermediate=160,vocabulary=50,experts=7,active_experts=3,weights=q4_0",
    ]) {
        assert_eq!(strays(id, str::to_owned), [""; 0], "{id}");
    }
    IDLE_SLICES.iter().for_each(|id| drop(ok_row(&mut runner(), &best(id))));
    let unclamped = |source: &str| source.replace("vec2(2u * SLICES - 1u)", "vec2(9999u)");
    assert_eq!(strays(IDLE_SLICES[0], unclamped), ["gemm/gemv_row.wgsl"]);
}

#[test]
fn nor_does_one_in_the_matrix_kernels() {
    if !Rig::lavapipe(8).is_some_and(|rig| rig.enter()) {
        return;
    }
    for id in
        ["gemm/f16/m=37,n=21,k=768,weights=q6_k", "attention/f16/heads=2,seq=37,kv_seq=75,head_dim=24,causal=true"]
    {
        assert_eq!(strays(id, str::to_owned), [""; 0], "{id}");
    }
}
