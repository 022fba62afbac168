//! The bindings against the vendors' real headers and compilers. No GPU is needed.

use std::{collections::HashSet, fs, process::Command};

use super::{
    api::*,
    compiler::Compiler,
    library, search,
    vendor::{cudnn, lt},
};
use crate::{
    DeviceInfo, Error, Result, Workload,
    device::{Backend, NativeInfo, Target},
    kernel::{Choice, harness, synthetic::Builder},
    own_kernel::UserKernel,
    shader::{self, Launch, Params, Program, hip},
    workload::{Fill, TensorId},
};
use rig::float_instructions;

/// Two functions are called alike if each argument has the same size and is as much a pointer, or a float.
const SAME_CALL: &str = "
#include <type_traits>
template <class T> constexpr int kind = sizeof(T) * 4 + std::is_floating_point_v<T> * 2;
template <class Ours, class Theirs> constexpr bool fits = kind<Ours> == kind<Theirs>;
template <class Ours, class Theirs> constexpr bool fits<Ours*, Theirs*> = [] {
    if constexpr (std::is_void_v<Ours>) return true; else return fits<std::remove_cv_t<Ours>, std::remove_cv_t<Theirs>>;
}();
template <class... Ours, class Status, class... Theirs> constexpr bool same(void (*)(Ours...), Status (*)(Theirs...)) {
    return fits<int, Status> && (fits<Ours, Theirs> && ...);
}
using c_int = int; using c_uint = unsigned; using c_char = char; using c_void = void; using f32 = float;
using usize = unsigned long; using u64 = unsigned long; using i64 = long; using Handle = void*;
";

/// `*mut *const c_char` as `c_char**`.
fn c_type(rust: &str) -> String {
    rust.rsplit(' ').next().unwrap().to_owned() + &"*".repeat(rust.matches('*').count())
}

fn signature_checks(tables: &[&[([&str; 2], &[&str])]], side: usize) -> String {
    let check = |(names, arguments): &([&str; 2], &[&str])| {
        let (name, arguments) = (names[side], arguments.iter().map(|rust| c_type(rust)).collect::<Vec<_>>().join(", "));
        format!("static_assert(same((void (*)({arguments})) nullptr, (decltype(&{name})) nullptr), \"{name}\");\n")
    };
    tables.concat().iter().map(check).collect()
}

/// What g++ has against `checks`.
fn objections(headers: &[&str], folders: &[std::path::PathBuf], checks: &str) -> String {
    let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    let includes: String = headers.iter().map(|header| format!("#include <{header}>\n")).collect();
    fs::write(&file, includes + SAME_CALL + checks).unwrap();
    let mut command = Command::new("g++");
    command.args(["-std=c++17", "-w", "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", "-D__HIP_DISABLE_CPP_FUNCTIONS__"]);
    let output = command.args(folders.iter().map(|folder| format!("-I{}", folder.display()))).arg(file.path()).output();
    String::from_utf8(output.unwrap().stderr).unwrap()
}

fn constant_checks(tables: &[&[Constant]], side: usize) -> String {
    let check = |it: &Constant| format!("static_assert({} == {});\n", it.names[side], it.values[side]);
    tables.concat().iter().filter(|it| !it.names[side].is_empty()).map(check).collect()
}

#[test]
fn every_hip_signature_and_constant_is_as_amds_old_and_new_headers_have_it() {
    let (Some(old), Some(new)) = (rig::folder("rocm-headers"), rig::folder("rocm-headers-new")) else { return };
    let ([old, new], headers) = (
        [old, new].map(|rig| [rig.join("usr/include")]),
        ["hip/hip_runtime_api.h", "hip/hiprtc.h", "rocblas/rocblas.h", "hipblaslt/hipblaslt.h"],
    );
    let tables = [
        Driver::SIGNATURES,
        GraphCalls::SIGNATURES,
        HipOnly::SIGNATURES,
        Rtc::SIGNATURES,
        BlasHandles::SIGNATURES,
        Rocblas::SIGNATURES,
    ];
    assert_eq!(objections(&headers[..3], &old, &signature_checks(&tables, 0)), "");
    let all = signature_checks(&tables, 0) + &signature_checks(&[lt::Calls::SIGNATURES], 0);
    assert_eq!(objections(&headers, &new, &(all + &constant_checks(&[CONSTANTS, lt::CONSTANTS], 0))), "");

    let wrong =
        [(["hipMalloc", ""], &["*mut Handle", "c_int"][..]), (["hipDeviceTotalMem", ""], &["*mut c_int", "c_int"])];
    let wrong =
        signature_checks(&[&wrong], 0) + &constant_checks(&[&[Constant { values: [3; 2], ..OUT_OF_MEMORY }]], 0);
    assert_eq!(objections(&headers[..1], &new, &wrong).matches("static assertion failed").count(), 3);
}

fn nvidia_wheel(part: &str) -> Option<std::path::PathBuf> {
    let python = fs::read_dir(rig::folder("nvrtc")?.join("lib")).unwrap().next().unwrap().unwrap().path();
    Some(python.join("site-packages/nvidia/cu13").join(part))
}

#[test]
fn every_cuda_signature_and_constant_is_as_nvidias_headers_have_it() {
    let (Some(runtime), Some(rig)) = (nvidia_wheel("include"), rig::folder("cuda-headers")) else { return };
    let tables = [
        Driver::SIGNATURES,
        GraphCalls::SIGNATURES,
        CudaOnly::SIGNATURES,
        Rtc::SIGNATURES,
        NvrtcOnly::SIGNATURES,
        BlasHandles::SIGNATURES,
        lt::Calls::SIGNATURES,
        cudnn::api::Calls::SIGNATURES,
    ];
    let named = cudnn::api::CONSTANTS.iter().map(|(name, value)| format!("static_assert(CUDNN_{name} == {value});\n"));
    let checks =
        signature_checks(&tables, 1) + &constant_checks(&[CONSTANTS, lt::CONSTANTS], 1) + &named.collect::<String>();
    let targets = fs::read_dir(rig.join("targets")).unwrap().map(|target| target.unwrap().path().join("include"));
    let folders: Vec<_> = [runtime, rig.join("include")].into_iter().chain(targets).collect();
    assert_eq!(objections(&["cuda.h", "nvrtc.h", "cublasLt.h", "cudnn_graph.h"], &folders, &checks), "");
}

#[test]
fn an_nvrtc_that_does_not_know_the_card_is_passed_over() {
    let Some(lib) = nvidia_wheel("lib") else { return };
    let load = |capability| {
        search::load_suitable("nvrtc", &[".13"], std::slice::from_ref(&lib), |it| library::compiles_for(it, capability))
    };
    assert!(load(90).is_ok() && load(120).is_ok());
    assert!(load(70).unwrap_err().to_string().contains("cannot compile for sm_70, which needs an older one"));
    assert!(load(990).unwrap_err().to_string().contains("needs a newer one"));
}

#[test]
fn the_newest_release_of_a_split_rocm_is_searched_first() {
    let root = tempfile::TempDir::new().unwrap();
    ["core-7.9", "core-7.14", "share"].iter().for_each(|name| fs::create_dir(root.path().join(name)).unwrap());
    let expected = ["lib", "lib64", "core-7.14/lib", "core-7.9/lib"].map(|folder| root.path().join(folder));
    assert_eq!(search::library_folders(root.path()), expected);
}

/// A card of `architecture`, with waves of `wave` lanes.
fn card(architecture: &str, wave: u32) -> Target {
    let (vendor, runtime) =
        if architecture.starts_with("sm_") { ("NVIDIA", Backend::Cuda) } else { ("AMD", Backend::Hip) };
    let architecture = architecture.to_owned();
    let native = NativeInfo { runtime, architecture, multiprocessors: 60, warp_size: wave, clock_khz: 1 };
    let info = DeviceInfo { vendor: Some(vendor.to_owned()), ..Default::default() };
    Target::native(&info, Backend::Hip, 60).with_waves(wave, native.matrix_types())
}

/// Every file of `shaders/hip/`, as some row on `target` would run it.
fn every_program(target: Target) -> Vec<Program> {
    let mut launches = vec![Launch::Hip(hip::hold().unwrap())];
    for (id, names) in [
        ("gemm/f16/m=4096,n=4096,k=4096,trans_b=true,beta=2", &["naive", "tiled", "register", "coop", "rocblas"][..]),
        ("gemm/f32/m=100", &["softfloat", "gemv"]),
        ("conv2d/f16/batch=1,in_channels=8,height=9,width=9,out_channels=8,filter=3", &["register", "coop"]),
        ("forward/f16/hidden=32,heads=2,intermediate=48,seq=9", &["norm", "pointwise", "rope"]),
        ("attention/bf16/heads=2,seq=100,head_dim=32,causal=true", &["naive", "flash"]),
    ] {
        let mut graph = id.parse::<Workload>().unwrap().graph(1.0).unwrap();
        let tensors = &mut graph.tensors;
        for name in names.iter().filter(|&&name| name != "coop" || target.has_matrices()) {
            let step = &graph.steps.iter().find(|(_, step)| step.name() == *name).unwrap_or(&graph.steps[0]).1;
            launches.extend(harness::reference(step, &target, tensors, f64::MAX).unwrap());
            let lowered =
                Choice::Named((*name).to_owned()).lower(step, &Params::new(), &target, tensors, &|_| f64::MAX);
            launches.extend(lowered.unwrap().launches.into_iter().map(|launch| match launch {
                Launch::Library { restore, .. } => Launch::Hip(restore.unwrap()),
                other => other,
            }));
        }
        let step = &graph.steps[0].1;
        launches.extend(harness::fill(tensors, TensorId(0), 1, Fill::Ternary, 0, &target).unwrap());
        launches.extend(harness::compare(step.output().1, None, &target, tensors).unwrap().0);
    }
    let peaks = ["fma", "int32", "read", "copy", "launch"].map(|kind| format!("peak/f32/kind={kind}"));
    let others =
        ["peak/f16/kind=fma", "subnormal/f32/inputs=mixed", "subnormal/f16/inputs=mixed", "divergence/f32/ways=2"];
    let others = others.into_iter().chain(target.has_matrices().then_some("peak/f16/kind=matrix"));
    for workload in peaks.iter().map(String::as_str).chain(others).map(|id| id.parse::<Workload>().unwrap()) {
        let mut builder = Builder { target: &target, tensors: &mut Default::default(), flops_per_ms: 1.0, key: 0 };
        let load = builder.lower(workload.synthetic().unwrap(), workload.precision()).unwrap();
        launches.extend([load.launches, load.answer.inputs, load.answer.summaries].concat());
    }
    let programs: Vec<_> = shader::programs(&launches).into_iter().cloned().collect();
    let folders = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/hip")).unwrap().flatten();
    let kernels = folders.filter(|folder| folder.file_name() != "common").flat_map(|f| fs::read_dir(f.path()).unwrap());
    let left_out = if target.has_matrices() { 0 } else { ["coop", "matrix"].len() };
    assert_eq!(programs.iter().map(|program| &program.label).collect::<HashSet<_>>().len(), kernels.count() - left_out);
    programs
}

fn compiles_everything(compiler: &Compiler, mark: &str, wave: u32) {
    for program in every_program(card(mark, wave)) {
        let code = compiler.compile(&program).unwrap();
        assert!(code.windows(mark.len()).any(|part| part == mark.as_bytes()), "{} is not for {mark}", program.label);
    }
    let broken = Program {
        label: "broken".to_owned(),
        source: "int x = nowhere;".to_owned(),
        built_in: true,
        ..Program::default()
    };
    assert!(compiler.compile(&broken).unwrap_err().to_string().contains("nowhere"));
}

#[test]
fn every_kernel_compiles_with_hiprtc_for_rdna_and_cdna() {
    let Some(hip) = rig::folder("hip") else { return };
    let found = search::load("hiprtc", &[""], &[hip.join("lib")]).unwrap();
    for architecture in ["gfx1030", "gfx90a:sramecc+:xnack-", "gfx942", "gfx1100", "gfx1201"] {
        let wave = if architecture.starts_with("gfx1") { 32 } else { 64 };
        compiles_everything(&Compiler::new(&found, Backend::Hip, architecture).unwrap(), architecture, wave);
    }
}

fn disassembled(hip: &std::path::Path, code: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, code).unwrap();
    let listing = Command::new(hip.join("bin/llvm-objdump")).arg("-d").arg(file.path()).output().unwrap().stdout;
    String::from_utf8(listing).unwrap()
}

#[test]
fn coop_uses_each_amd_cards_matrix_instruction_and_spills_nothing() {
    let Some(hip) = rig::folder("hip") else { return };
    let found = search::load("hiprtc", &[""], &[hip.join("lib")]).unwrap();
    for (architecture, wave, dtype, instruction) in [
        ("gfx90a", 64, "f16", "v_mfma_f32_16x16x16f16"),
        ("gfx90a", 64, "bf16", "v_mfma_f32_16x16x16bf16_1k"),
        ("gfx942", 64, "f16", "v_mfma_f32_16x16x16_f16"),
        ("gfx1100", 32, "f16", "v_wmma_f32_16x16x16_f16"),
        ("gfx1100", 64, "bf16", "v_wmma_f32_16x16x16_bf16"),
        ("gfx1201", 32, "bf16", "v_wmma_f32_16x16x16_bf16"),
        ("gfx1201", 64, "f16", "v_wmma_f32_16x16x16_f16"),
    ] {
        let mut graph = format!("gemm/{dtype}/m=4096").parse::<Workload>().unwrap().graph(1.0).unwrap();
        let (step, target) = (&graph.steps[0].1, card(architecture, wave));
        let lowered = Choice::Best.lower(step, &Params::new(), &target, &mut graph.tensors, &|_| f64::MAX).unwrap();
        let wave_size = architecture.starts_with("gfx1").then_some(wave);
        let compiler = Compiler::new(&found, Backend::Hip, architecture).unwrap().with_wave_size(wave_size);
        let code = compiler.compile(shader::programs(&lowered.launches)[0]).unwrap();
        assert!(disassembled(&hip, &code).contains(instruction), "{architecture} lacks {instruction}");
        // In the code object's MessagePack notes, a small number is one byte after its key.
        let note = b".vgpr_spill_count\0";
        assert!(code.windows(note.len()).any(|part| part == note), "{architecture} spills at wave {wave}");
    }
}

/// Each brings an LLVM of its own into the process.
#[test]
fn radv_and_hiprtc_both_compile_in_one_process() {
    let (Some(hip), Some(radv)) = (rig::folder("hip"), rig::Rig::radv("navi31")) else { return };
    if !radv.with("CONDA_PREFIX", &hip).enter() {
        return;
    }
    let mut device = pollster::block_on(crate::Device::best()).unwrap();
    let options = crate::Options { check_only: true, ..Default::default() };
    for id in ["gemm/f32/m=9", "gemm/f16/m=10"] {
        // The stand-in runs nothing, so a shader that has compiled is wrong, and one that has not has failed.
        let row = pollster::block_on(device.run(&id.parse().unwrap(), &options)).unwrap();
        assert_eq!(row.status, crate::Status::Wrong, "{row:?}");
        let found = search::load("hiprtc", &[""], &[hip.join("lib")]).unwrap();
        let compiler = Compiler::new(&found, Backend::Hip, "gfx1100").unwrap();
        assert!(compiled(&compiler, id, Choice::Best, &Params::new()).unwrap().starts_with(b"\x7fELF"));
    }
}

#[test]
fn the_wave_size_reaches_hiprtc() {
    let Some(hip) = rig::folder("hip") else { return };
    let found = search::load("hiprtc", &[""], &[hip.join("lib")]).unwrap();
    let source = "extern \"C\" __global__ void run(int *x) { *x = 1; }".to_owned();
    let program = Program { label: "one".to_owned(), source, built_in: true, ..Program::default() };
    for size in [32, 64] {
        let compiler = Compiler::new(&found, Backend::Hip, "gfx1030").unwrap().with_wave_size(Some(size));
        // In the code object's MessagePack notes, a small number is one byte after its key.
        let note = [&b".wavefront_size"[..], &[size as u8]].concat();
        assert!(compiler.compile(&program).unwrap().windows(note.len()).any(|part| part == note), "{size}");
    }
}

#[test]
fn every_kernel_compiles_with_nvrtc_from_its_wheel() {
    let Some(lib) = nvidia_wheel("lib") else { return };
    let found = search::load("nvrtc", &[".13"], &[lib]).unwrap();
    compiles_everything(&Compiler::new(&found, Backend::Cuda, "sm_90").unwrap(), "sm_90", 32);
}

/// The code object of `kernel` for the workload `id`.
fn compiled(compiler: &Compiler, id: &str, kernel: Choice, params: &Params) -> Result<Vec<u8>> {
    let (target, mut graph) =
        (Target::native(&DeviceInfo::default(), Backend::Hip, 60), id.parse::<Workload>()?.graph(1.0)?);
    let lowered = kernel.lower(&graph.steps[0].1, params, &target, &mut graph.tensors, &|_| f64::MAX)?;
    compiler.compile(shader::programs(&lowered.launches)[0])
}

#[test]
fn gfx1030_code_has_float_instructions_in_the_f32_kernel_and_none_in_the_soft_one() {
    let Some(hip) = rig::folder("hip") else { return };
    let found = search::load("hiprtc", &[""], &[hip.join("lib")]).unwrap();
    let compiler = Compiler::new(&found, Backend::Hip, "gfx1030").unwrap();
    let tiling = [("tile_m", 64), ("tile_n", 64), ("tile_k", 8), ("thread_m", 4), ("thread_n", 4)];
    let of = |name: &str| {
        let params = tiling.map(|(key, value)| (key.to_owned(), value)).into();
        let code = compiled(&compiler, "gemm/f32/m=250", Choice::Named(name.to_owned()), &params).unwrap();
        let listing = disassembled(&hip, &code);
        assert!(
            listing.contains("s_barrier") && listing.lines().count() > 300 && !listing.contains(".long"),
            "{listing}"
        );
        float_instructions::found_in(&listing)
    };
    assert_eq!(of("softfloat"), Vec::<String>::new());
    assert!(of("register").len() >= 128);
}

#[test]
fn both_compilers_take_the_examples_and_place_a_users_mistakes() {
    let (Some(hip), Some(lib)) = (rig::folder("hip"), nvidia_wheel("lib")) else { return };
    let (hiprtc, nvrtc) = (search::load("hiprtc", &[""], &[hip.join("lib")]), search::load("nvrtc", &[".13"], &[lib]));
    let gemm = include_str!("../../../examples/kernels/gemm.hip");
    for (compiler, place) in [
        (Compiler::new(&hiprtc.unwrap(), Backend::Hip, "gfx1030").unwrap(), "mine.hip:14:"),
        (Compiler::new(&nvrtc.unwrap(), Backend::Cuda, "sm_90").unwrap(), "mine.hip(14)"),
    ] {
        let compile = |id: &str, text: &str| {
            compiled(
                &compiler,
                id,
                Choice::User(std::sync::Arc::new(UserKernel::new("dir/mine.hip", text)?)),
                &Params::new(),
            )
        };
        let refusal = |id: &str, old: &str, new: &str| match compile(id, &gemm.replace(old, new)) {
            Err(Error::Input(why)) => why,
            other => panic!("{new}: {:?}", other.err()),
        };
        compile("gemm/f32/m=50", &format!("#include <hip/hip_runtime.h>\n{gemm}")).unwrap();
        compile("gemm/bf16/m=50", gemm).unwrap();
        compile("attention/f16/heads=2,seq=9,head_dim=8", include_str!("../../../examples/kernels/attention.hip"))
            .unwrap();
        for (why, words) in [
            (refusal("gemm/f32/m=50", "sum = 0.0f", "sum = nothing"), place),
            (
                refusal("gemm/f32/m=50", "C_Type* c", "C_Type* c, int size"),
                "must take a pointer for each binding: a, b, c",
            ),
            (refusal("gemm/f16/m=50", "const A_Type*", "const float*"), "takes float* for 16-bit values"),
            (refusal("gemm/f32/m=50", "constexpr int", "#define M 16\nconstexpr int"), "wgbench defines `M`"),
            (refusal("gemm/f32/m=50", "//! threads: TILE, TILE", ""), "//! threads"),
        ] {
            assert!(why.contains(words) && !why.contains("warning"), "{why}");
        }
    }
}

#[test]
fn a_missing_library_says_where_it_was_looked_for() {
    let error = search::load("wgbench-absent", &[""], &["/nowhere/lib".into(), "".into()]).unwrap_err().to_string();
    assert!(error.contains("looked in /nowhere/lib, the system's library path"), "{error}");
}
