//! The bindings against the vendors' real headers and compilers. No GPU is needed.

use std::{fs, process::Command};

use super::{api::*, compiler::Compiler, search};
use crate::{
    DeviceInfo, Workload,
    device::{Runtime, Target},
    kernel::{self, Choice, Launch, Params, Program, check},
    rig,
    workload::{Fill, TensorId},
};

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
using usize = unsigned long; using i64 = long; using Handle = void*;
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

#[test]
fn every_hip_signature_and_constant_is_as_amds_headers_have_it() {
    let Some(rocm) = rig::folder("rocm-headers") else { return };
    let headers = ["hip/hip_runtime_api.h", "hip/hiprtc.h", "rocblas/rocblas.h"];
    let objections = |checks: &str| objections(&headers, &[rocm.join("usr/include")], checks);
    let tables =
        [Driver::SIGNATURES, HipOnly::SIGNATURES, Rtc::SIGNATURES, BlasHandles::SIGNATURES, Rocblas::SIGNATURES];
    let constant = |c: &Constant| format!("static_assert({} == {});\n", c.hip_name, c.of(Runtime::Hip));
    assert_eq!(objections(&(signature_checks(&tables, 0) + &CONSTANTS.iter().map(constant).collect::<String>())), "");

    let wrong =
        [(["hipMalloc", ""], &["*mut Handle", "c_int"][..]), (["hipDeviceTotalMem", ""], &["*mut c_int", "c_int"])];
    assert_eq!(objections(&signature_checks(&[&wrong], 0)).matches("static assertion failed").count(), 2);
}

fn nvidia_wheel(part: &str) -> Option<std::path::PathBuf> {
    let python = fs::read_dir(rig::folder("nvrtc")?.join("lib")).unwrap().next().unwrap().unwrap().path();
    Some(python.join("site-packages/nvidia/cu13").join(part))
}

#[test]
fn the_cuda_drivers_signatures_are_as_nvidias_headers_have_them() {
    let Some(include) = nvidia_wheel("include") else { return };
    let checks = signature_checks(&[Driver::SIGNATURES, CudaOnly::SIGNATURES, Rtc::SIGNATURES], 1);
    assert_eq!(objections(&["cuda.h", "nvrtc.h"], &[include], &checks), "");
}

/// Every file of `shaders/hip/`, as some row on a card of `vendor` would run it.
fn every_program(vendor: &str) -> Vec<Program> {
    let target =
        Target::native(&DeviceInfo { vendor: Some(vendor.to_owned()), ..Default::default() }, Runtime::Hip, 60);
    let mut launches = vec![check::sentinel(TensorId(0), 1, &target).unwrap()];
    for (id, names) in [
        ("gemm/f16/m=4096,n=4096,k=4096,trans_b=true,beta=2", &["naive", "tiled", "register", "rocblas"][..]),
        ("attention/bf16/heads=2,seq=100,head_dim=32,causal=true", &["naive", "flash"]),
    ] {
        let mut graph = id.parse::<Workload>().unwrap().graph(1.0).unwrap();
        let (step, tensors) = (&graph.steps[0].1, &mut graph.tensors);
        for name in names {
            let lowered =
                Choice::Named((*name).to_owned()).lower(step, &Params::new(), &target, tensors, &|_| f64::MAX);
            launches.extend(lowered.unwrap().launches.into_iter().map(|launch| match launch {
                Launch::Library { restore, .. } => Launch::Hip(restore.unwrap()),
                other => other,
            }));
        }
        launches.extend(check::reference(step, &target, tensors, f64::MAX).unwrap());
        launches.extend(check::fill(tensors, TensorId(0), 1, Fill::Ternary, 0, &target).unwrap());
        launches.extend(check::compare(step.output().1, None, &target, tensors).unwrap().0);
    }
    let hold = kernel::native::check::hold().unwrap();
    let programs: Vec<_> = kernel::programs(&launches).into_iter().chain([&*hold]).cloned().collect();
    let folders = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/hip")).unwrap().flatten();
    let kernels = folders.filter(|folder| folder.file_name() != "common").flat_map(|f| fs::read_dir(f.path()).unwrap());
    assert_eq!(programs.len(), kernels.count());
    programs
}

fn compiles_everything(compiler: &Compiler, vendor: &str, mark: &str) {
    for program in every_program(vendor) {
        let code = compiler.compile(&program).unwrap();
        assert!(code.windows(mark.len()).any(|part| part == mark.as_bytes()), "{} is not for {mark}", program.label);
    }
    let broken = Program { label: "broken".to_owned(), source: "int x = nowhere;".to_owned(), trusted: true };
    assert!(compiler.compile(&broken).unwrap_err().to_string().contains("nowhere"));
}

#[test]
fn every_kernel_compiles_with_hiprtc_for_rdna_and_cdna() {
    let Some(hip) = rig::folder("hip") else { return };
    let found = search::load("hiprtc", &[""], &[hip.join("lib")]).unwrap();
    for architecture in ["gfx1030", "gfx90a:sramecc+:xnack-", "gfx942", "gfx1100", "gfx1201"] {
        compiles_everything(&Compiler::new(&found, Runtime::Hip, architecture).unwrap(), "AMD", architecture);
    }
}

#[test]
fn the_wave_size_reaches_hiprtc() {
    let Some(hip) = rig::folder("hip") else { return };
    let found = search::load("hiprtc", &[""], &[hip.join("lib")]).unwrap();
    let source = "extern \"C\" __global__ void run(int *x) { *x = 1; }".to_owned();
    let program = Program { label: "one".to_owned(), source, trusted: true };
    for size in [32, 64] {
        let compiler = Compiler::new(&found, Runtime::Hip, "gfx1030").unwrap().with_wave_size(Some(size));
        // In the code object's MessagePack notes, a small number is one byte after its key.
        let note = [&b".wavefront_size"[..], &[size as u8]].concat();
        assert!(compiler.compile(&program).unwrap().windows(note.len()).any(|part| part == note), "{size}");
    }
}

#[test]
fn every_kernel_compiles_with_nvrtc_from_its_wheel() {
    let Some(lib) = nvidia_wheel("lib") else { return };
    let found = search::load("nvrtc", &[".13"], &[lib]).unwrap();
    compiles_everything(&Compiler::new(&found, Runtime::Cuda, "sm_90").unwrap(), "NVIDIA", "sm_90");
}

#[test]
fn a_missing_library_says_where_it_was_looked_for() {
    let error = search::load("wgbench-absent", &[""], &["/nowhere/lib".into(), "".into()]).unwrap_err().to_string();
    assert!(error.contains("looked in /nowhere/lib, the system's library path"), "{error}");
}
