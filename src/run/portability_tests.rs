//! The shaders as Metal and DirectX would get them. Neither API is here, so these stop at naga's translation.

use pollster::block_on;
use rig::Rig;

use super::{tests::request, *};
use crate::{
    Kernels, ShaderLanguage, Status, Suite,
    device::Target,
    kernel::{self, harness},
    plan::Plan,
    shader::{self, wgsl},
};

/// Between them, these have a step for every kernel.
const WORKLOADS: &[&str] = &[
    "model/f16/prompt=9,layers=1,hidden=32,heads=2,intermediate=64,vocabulary=20000,experts=4,active_experts=2,weights=q4_0,activations=int8",
    "model/f16/generate=2,layers=1,hidden=32,heads=2,intermediate=64,vocabulary=50,experts=4,active_experts=2",
    "model/f16/generate=2,layers=1,hidden=64,heads=2,intermediate=64,vocabulary=50,experts=4,active_experts=2,family=gpt_oss,kv_type=q8_0",
    "model/f16/prompt=20,layers=1,hidden=32,heads=2,intermediate=64,vocabulary=50,delta_heads=1,delta_key_heads=1,delta_key_dim=8,delta_value_dim=8",
    "model/f16/generate=2,layers=1,hidden=32,heads=2,intermediate=64,vocabulary=50,delta_heads=1,delta_key_heads=1,delta_key_dim=8,delta_value_dim=8",
    "forward/f16/hidden=32,heads=2,seq=9,family=gpt2,activation=gelu",
    "gemm/bf16/m=2048",
    "gemm/f16/m=1,n=64,k=256,weights=q4_k",
    "gemm/f16/m=1,n=64,k=256,weights=iq2_xs",
    "gemm/f16/m=200,n=64,k=256,weights=int4",
    "gemm/f16/m=64",
    "gemm/f32/m=300,n=200,k=99",
    "gemm/f16/m=2048,trans_b=true",
    "attention/f16/heads=2,seq=40,kv_seq=300,head_dim=64,causal=true",
    "attention/bf16/heads=2,seq=40,kv_seq=300,head_dim=32",
    "conv2d/bf16/batch=1,in_channels=8,height=9,width=9,out_channels=8,filter=3",
    "forward/f16/hidden=32,heads=2,intermediate=48,seq=9",
    "peak/f16/kind=matrix",
];

/// A GPU as wgpu describes it under `api`. Only Metal has matrices.
fn gpu(api: &str) -> Target {
    let shapes = [["f16", "f32"], ["f16", "f16"], ["f32", "f32"]].into_iter().filter(|_| api == "Metal");
    let shapes: Vec<_> =
        shapes.map(|[dtype, acc]| serde_json::json!({"m": 8, "n": 8, "k": 8, "dtype": dtype, "acc": acc})).collect();
    let info = serde_json::json!({
        "name": "", "vendor": "Apple", "kind": "integrated", "api": api, "features": ["shader-f16", "subgroup"],
        "subgroup": {"min": 4, "max": 64}, "matrix_shapes": shapes,
        "limits": {"maxComputeWorkgroupStorageSize": 32768, "maxComputeInvocationsPerWorkgroup": 1024, "maxComputeWorkgroupSizeX": 1024},
    });
    Target::new(&serde_json::from_value(info).unwrap(), None)
}

/// The label and the translation of every shader that `target` can run, the harness's reference kernels included.
fn translated(target: &Target, language: ShaderLanguage) -> Vec<(String, String)> {
    let mut launches = Vec::new();
    for &id in WORKLOADS {
        let first = tests::best(id);
        let named = kernel::names(&first.graph)
            .into_iter()
            .filter(|&name| first.graph.steps.len() == 1 || name == "pointwise")
            .map(|name| request(id, name));
        launches.extend(
            named.chain([first.clone()]).flat_map(|it| Plan::new(&it, target, None)).flat_map(|plan| plan.launches()),
        );
        // A step that reads its position from the device gets its reference only once that position is known.
        for (_, step) in
            first.graph.steps.iter().filter(|(_, it)| it.inputs().iter().all(|input| input.0 != "position"))
        {
            let mut tensors = first.graph.tensors.clone();
            let reference = step.as_reference(tensors.scratch("expected", step.output().1.shape));
            launches.extend(harness::reference(&reference, target, &mut tensors, f64::MAX).unwrap());
        }
    }
    let translate = |program| {
        String::from_utf8(
            wgsl::translate(program, language, wgsl::spirv::Settings { checked: false, is_ordered_anyway: false })
                .unwrap(),
        )
        .unwrap()
    };
    shader::programs(&launches).into_iter().map(|program| (program.label.clone(), translate(program))).collect()
}

/// The files of the kernels' folders that `shaders` lack.
fn missing(shaders: &[(String, String)]) -> Vec<String> {
    let files = ["attention", "delta_rule", "gemm", "ops"].into_iter().flat_map(|folder| {
        let entries = std::fs::read_dir(format!("{}/shaders/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        entries.map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
    });
    let mut files: Vec<_> = files.filter(|file| shaders.iter().all(|(label, _)| label != file)).collect();
    files.sort();
    files
}

#[test]
fn every_kernel_translates_for_metal_and_loads_its_matrices_through_scalar_pointers() {
    let shaders = translated(&gpu("Metal"), ShaderLanguage::Msl);
    assert_eq!(missing(&shaders), [""; 0]);
    let with_matrices: Vec<_> = shaders.iter().filter(|(_, text)| text.contains("simdgroup_load")).collect();
    assert!(with_matrices.len() >= 4);
    for (label, text) in with_matrices {
        let calls =
            text.lines().filter(|line| line.contains("NagaCooperativeLoad(&") || line.contains("simdgroup_store("));
        for call in calls {
            // naga wraps each array in a struct, whose one field is called `inner`.
            let array = call.split_once('&').unwrap().1.split_once(".inner").unwrap().0;
            let wrapper =
                text.split_once(&format!("& {array}\n")).or(text.split_once(&format!("& {array},"))).unwrap().0;
            let field = text.split_once(&format!("struct {} {{", wrapper.rsplit(' ').next().unwrap())).unwrap().1;
            let element = field.split_whitespace().next().unwrap();
            let is = |scalar: &str| element == scalar || text.contains(&format!("typedef {scalar} {element};"));
            assert!(is("half") || is("float"), "{label}: {call}");
        }
    }
}

#[test]
fn every_kernel_without_matrices_translates_for_directx() {
    let shaders = translated(&gpu("DirectX 12"), ShaderLanguage::Hlsl);
    assert_eq!(
        missing(&shaders),
        [
            "attention/flash_coop.wgsl",
            "attention/repair.wgsl",
            "gemm/coop.wgsl",
            "gemm/repair.wgsl",
            "gemm/split_f16.wgsl",
            "ops/repack.wgsl"
        ]
    );
}

#[test]
fn the_matrix_kernels_are_still_right_as_they_are_rewritten_for_metal() {
    if !Rig::lavapipe(8).is_some_and(|rig| rig.enter()) {
        return;
    }
    let mut device = block_on(Device::best()).unwrap();
    for (id, name) in [
        ("gemm/f16/m=40,n=70,k=50,trans_b=true", "coop"),
        ("attention/f16/heads=2,seq=33,kv_seq=70,head_dim=16,causal=true", "flash-coop"),
    ] {
        let (workload, kernels): (crate::Workload, _) = (id.parse().unwrap(), Some(Kernels::named(name)));
        let mut options =
            Options { kernels, check_only: true, no_runtime_checks: true, input_range: 4.0, ..Options::default() };
        let shaders = device.shaders(&Schedule::new(&Suite::single(workload.clone()), &options).unwrap()).unwrap();
        let text = wgsl::matrices::for_metal(&shaders[0].source());
        assert!(text.contains("_quad(i: u32)"));
        options.kernels = Some(Kernels::from_source("metal.wgsl", &text).unwrap());
        let row = block_on(device.run(&workload, &options)).unwrap();
        assert_eq!(row.status, Status::Ok, "{row:#?}");
    }
}
