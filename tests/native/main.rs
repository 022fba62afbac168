//! Tests of the HIP, CUDA and processor back ends, and of the PyTorch baseline, with no GPU.

#[allow(dead_code, reason = "shared with the other tests of the command")]
#[path = "../cli/sandbox.rs"]
mod sandbox;

use std::process::Command;

use rig::Rig;
use sandbox::{Sandbox, assert_no_rate, suite};
use serde_json::Value;

fn summary(rows: &[Value]) -> Vec<String> {
    let words = |row: &Value| ["backend", "kernel", "status"].map(|key| row[key].as_str().unwrap_or("-").to_owned());
    rows.iter().map(|row| words(row).join(" ")).collect()
}

#[test]
fn the_processor_runs_every_gemm_option_with_no_adapter() {
    let sandbox = Sandbox::on(Rig::none());
    let rows = [
        "op='gemm';m=33;n=70;k=130;dtype=['f32','f16','bf16'];trans_a=[false,true];trans_b=[false,true];ldc=75",
        "op='gemm';m=9;n=1;k=40;batch=3;alpha=0.7;beta=-2;lda=41;dtype=['f32','f16']",
        "op='attention';heads=1;seq=8;head_dim=8",
    ];
    sandbox.write("s.toml", suite(rows));
    let mut rows = sandbox.rows("run s.toml --backend cpu", 0);
    assert!(rows.pop().unwrap()["reason"].as_str().unwrap().contains("has no kernel for attention"));
    assert_eq!(summary(&rows), vec!["cpu gemm ok"; 14]);
}

#[test]
fn the_table_gives_the_speed_up_over_the_processor() {
    let table = Sandbox::new().stdout("gemm 32 --backend wgpu,cpu --iters 1");
    assert!(table.contains("gemm (cpu)") && table.contains("as fast as the processor"), "{table}");
    assert!(!table.contains("vs vendor"), "{table}");
}

#[cfg(feature = "hip")]
mod hip {
    use super::*;

    #[test]
    fn a_back_end_that_is_named_and_missing_is_no_device() {
        Sandbox::new().refuses("gemm 8 --backend hip", 3, &["hip back end", "libamdhip64"]);
        Sandbox::on(Rig::none()).refuses("gemm 8 --backend cuda", 3, &["cuda back end"]);
        Sandbox::new().refuses("gemm 8 --adapter allotted", 3, &["neither sees any"]);
        let rows = Sandbox::new().rows("gemm 8 --kernel rocblas", 0);
        assert_eq!(summary(&rows), ["wgpu rocblas skipped"]);
    }

    #[test]
    fn amds_real_runtime_reports_no_device_and_wgsl_runs_on() {
        let Some(hip) = rig::folder("hip") else { return };
        let sandbox = Sandbox::on(Rig::system().with("CONDA_PREFIX", hip));
        sandbox.refuses("gemm 8 --backend hip", 3, &["libamdhip64", "reports no device"]);
        sandbox.ok_row("gemm 8");
    }

    #[test]
    fn the_forwarding_library_has_every_symbol_that_is_bound() {
        let Some((rig, _folder)) = Rig::system().with_shim("forward") else { return };
        let ran = Sandbox::on(rig).run("gemm 8 --backend hip");
        assert!(ran.code == 3 && ["while starting", "no device"].iter().any(|why| ran.stderr.contains(why)), "{ran:?}");
    }

    #[test]
    fn a_card_without_vulkan_is_chosen_and_runs_its_native_rows() {
        let Some((rig, _folder)) = Rig::system().with_shim("emulate") else { return };
        let sandbox = Sandbox::on(rig);
        let info = sandbox.stdout("info --adapter allotted");
        for word in ["adapter 0: Emulated card", "0000:c1:00.0", "gfx90a:sramecc+:xnack-", "warp 64"] {
            assert!(info.contains(word), "{info}");
        }
        let table = sandbox.stdout("gemm 16 --iters 1");
        assert!(["vs vendor", "register (hip)", "rocblas", "1.00×"].iter().all(|word| table.contains(word)), "{table}");
        assert!(table.contains("measured peaks") && table.contains("of peak"), "{table}");
        assert!(sandbox.stdout("attention --heads 1 --seq 4 --head-dim 8 --iters 1").contains("torch_baseline.py"));
        sandbox.refuses("gemm 8 --backend wgpu", 3, &["no Vulkan driver"]);
        assert!(sandbox.stdout("shader gemm 64").contains("KERNEL run"));
    }

    #[test]
    fn a_users_hip_file_is_checked_swept_and_set_beside_ours_and_the_vendors() {
        let Some((rig, _folder)) = Rig::system().with_shim("emulate") else { return };
        let (sandbox, gemm) = (Sandbox::on(rig), include_str!("../../examples/kernels/gemm.hip"));
        sandbox.write("mine.hip", gemm);
        let rows = sandbox.rows("gemm 20 19 9 --dtype f16 --no-matrix --kernel mine.hip --sweep TILE=4,8,64", 0);
        assert_eq!(
            summary(&rows),
            ["hip mine.hip ok", "hip mine.hip ok", "hip mine.hip skipped", "hip register ok", "hip rocblas ok"]
        );
        assert_eq!(rows[0]["resources"], serde_json::json!({"registers": 24, "workgroup_bytes": 512}));
        assert!(rows[4]["resources"].is_null());
        assert_ne!(rows[0]["shader_hash"], rows[1]["shader_hash"]);

        sandbox.write("edge.cu", gemm.replace("N / TILE,", "1,"));
        let rows = sandbox.rows("gemm 20 19 9 --kernel edge.cu --no-baseline", 1);
        assert!(rows[0]["reason"].as_str().unwrap().contains("only in the last 3 columns"), "{rows:#?}");

        sandbox.write("attention.hip", include_str!("../../examples/kernels/attention.hip"));
        sandbox.ok_row("attention --heads 2 --kv-heads 1 --seq 5 --kv-seq 9 --head-dim 8 --causal --kernel attention.hip --no-baseline");
        sandbox.write("printed.hip", sandbox.stdout("shader gemm 64 --kernel register"));
        sandbox.ok_row("gemm 9 --beta 2 --kernel printed.hip --no-baseline");
    }

    #[test]
    fn a_compiler_that_never_ends_is_given_up_on() {
        let Some((rig, _folder)) = Rig::system().with_shim("emulate") else { return };
        let sandbox = Sandbox::on(rig.with("EMULATE_FAULT", "hang"));
        sandbox.write("mine.hip", include_str!("../../examples/kernels/gemm.hip").to_owned() + "// Never compiled.\n");
        let row = sandbox.rows("gemm 8 --kernel mine.hip --no-baseline --timeout 2", 1).remove(0);
        assert!(row["status"] == "failed" && row["reason"].as_str().unwrap().contains("within 2 s"), "{row:#}");
    }

    #[test]
    fn hipblaslt_stands_beside_rocblas_with_an_algorithm_that_it_will_run() {
        let Some((rig, _folder)) = Rig::system().with_shim("emulate+lt") else { return };
        let shape = "gemm 9 20 7 --dtype f16 --batch 2 --trans-b --beta 2";
        let rows = Sandbox::on(rig.clone()).rows(&format!("{shape} --kernel rocblas"), 0);
        assert_eq!(summary(&rows), ["hip rocblas ok", "hip hipblaslt ok"]);
        let alone = format!("{shape} --kernel hipblaslt --no-baseline");
        let rows = Sandbox::on(rig.clone()).rows(&format!("{alone} --param candidates=1"), 0);
        assert!(rows[0]["reason"].as_str().unwrap().contains("hipBLASLt has no algorithm"), "{rows:#?}");
        for fault in ["no-lt-card", "no-lt-product"] {
            let rows = Sandbox::on(rig.clone().with("EMULATE_FAULT", fault)).rows(&alone, 0);
            assert_eq!(summary(&rows), ["hip hipblaslt skipped"]);
            assert!(rows[0]["reason"].as_str().unwrap().contains("no kernels for this product on this card"));
        }
        let rows = Sandbox::on(rig.with("EMULATE_FAULT", "wrong-lt")).rows(&alone, 1);
        assert_eq!(summary(&rows), ["hip hipblaslt wrong"]);
        assert_no_rate(&rows[0]);
    }

    #[test]
    fn hipblaslt_adds_a_bias_that_rocblas_cannot() {
        let Some((rig, _folder)) = Rig::system().with_shim("emulate+lt") else { return };
        let sandbox = Sandbox::on(rig);
        sandbox.write("s.toml", suite(["op='gemm';m=9;n=20;k=7;batch=2;bias=true;beta=[0,2]"]));
        let mut rows = sandbox.rows("run s.toml", 0);
        rows.retain(|row| row["origin"] == "vendor");
        assert_eq!(summary(&rows), ["hip hipblaslt ok"; 2]);
    }

    #[test]
    fn timed_launches_are_replayed_from_a_graph_or_the_row_says_that_they_were_not() {
        let Some((rig, _folder)) = Rig::system().with_shim("emulate+lt") else { return };
        let rows = |fault, code| Sandbox::on(rig.clone().with("EMULATE_FAULT", fault)).rows("gemm 16", code);
        let lacks_graph = |row: &Value| row["warnings"].to_string().contains("no_graph");
        let replayed = rows("replay", 1);
        assert_eq!(summary(&replayed), ["hip register ok", "hip hipblaslt wrong", "hip rocblas wrong"]);
        assert!(!replayed.iter().any(lacks_graph) && !replayed[2]["reason"].to_string().contains("discriminating"));
        assert!(rows("capture", 0).iter().all(|row| row["status"] == "ok" && lacks_graph(row)));
    }

    #[test]
    fn a_failed_allocation_costs_one_row_and_finished_rows_hold_nothing() {
        let Some((rig, _folder)) = Rig::system().with_shim("emulate") else { return };
        let sandbox = Sandbox::on(rig.with("EMULATE_FAULT", "memory").with("EMULATE_LOG", "live.log"));
        sandbox.write("s.toml", suite(["op='gemm';m=[40,2,3,4,5];kernel='naive'"]));
        let rows = sandbox.rows("run s.toml --no-baseline --cache hot", 1);
        assert_eq!(summary(&rows), [&["hip naive failed"][..], &["hip naive ok"; 4]].concat());
        assert!(rows[0]["reason"].as_str().unwrap().contains("out of memory"));
        let log = std::fs::read_to_string(sandbox.path("live.log")).unwrap();
        let live: Vec<u32> = log.lines().map(|count| count.parse().unwrap()).collect();
        let peaks: Vec<_> = live.windows(3).filter(|it| it[0] < it[1] && it[1] > it[2]).map(|it| it[1]).collect();
        assert!(peaks.ends_with(&[peaks[peaks.len() - 1]; 3]) && live.last() == Some(&0), "{live:?}");
    }

    #[test]
    fn a_fault_that_lasts_for_the_process_skips_the_rest_and_resume_runs_them_first() {
        let Some((rig, _folder)) = Rig::system().with_shim("emulate") else { return };
        let sandbox = Sandbox::on(rig.with("EMULATE_FAULT", "sticky"));
        sandbox.write("s.toml", suite(["op='gemm';m=[40,8];kernel='naive'"]));
        let rows = sandbox.rows("run s.toml --no-baseline -o r.json", 1);
        assert_eq!(summary(&rows), ["hip naive failed", "hip naive skipped"]);
        assert!(rows[1]["reason"].as_str().unwrap().contains("--resume"));
        let rows = sandbox.rows("run s.toml --no-baseline --resume r.json", 1);
        assert_eq!(summary(&rows), ["hip naive failed", "hip naive ok"]);
    }

    #[test]
    fn subnormals_are_probed_through_hip_too() {
        let Some((rig, _folder)) = Rig::system().with_shim("emulate") else { return };
        let sandbox = Sandbox::on(rig);
        sandbox.write("s.toml", suite(["op='subnormal';inputs='mixed';dtype=['f32','f16']"]));
        assert!(sandbox.rows("run s.toml", 0).iter().all(|row| row["backend"] == "hip" && row["subnormals"] == "kept"));
    }

    #[test]
    fn a_broken_stack_costs_only_its_own_rows() {
        let Some((rig, folder)) = Rig::system().with_shim("emulate") else { return };
        let first = |fault: &str, code, status: &str, words: &str| {
            let sandbox = Sandbox::on(rig.clone().with("EMULATE_FAULT", fault));
            let rows = sandbox.rows("gemm 16 --kernel rocblas --backend hip,cpu", code);
            assert!(rows[0]["status"] == status && rows[0]["reason"].as_str().unwrap().contains(words), "{rows:#?}");
            assert_no_rate(&rows[0]);
            assert_eq!(rows.len(), 2);
        };
        first("abort", 0, "skipped", "no library for this architecture");
        first("compile", 1, "failed", "does not compile");
        first("wrong", 1, "wrong", "1 of 256 elements is wrong at row 3, column 5");
        // A real library, with none of rocBLAS's symbols.
        let Some(hip) = rig::folder("hip") else { return };
        std::fs::copy(hip.join("lib/libz.so.1"), folder.path().join("lib/librocblas.so")).unwrap();
        first("", 0, "skipped", "lacks the symbol rocblas_gemm_ex");
    }
}

#[test]
fn pytorch_runs_a_records_workloads_on_the_same_inputs() {
    let Some(torch) = rig::folder("torch") else { return };
    let sandbox = Sandbox::new();
    let rows = [
        "op='gemm';m=9;n=20;k=31;batch=2;trans_a=true;alpha=0.7;beta=-2;ldb=24;dtype='bf16'",
        "op='gemm';m=9;n=20;k=31;bias=true;activation='relu'",
        "op='attention';heads=4;kv_heads=2;seq=5;kv_seq=9;head_dim=8;causal=true",
    ];
    sandbox.write("s.toml", suite(rows));
    sandbox.stdout("run s.toml --iters 1 -o run.json");
    sandbox.stdout("gemm 5 7 3 --dtype f16 --seed 9 --iters 1 --dump dump.safetensors");
    let python = |args: &[&str]| {
        let mut command = Command::new(torch.join("bin/python"));
        command.env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/scripts")).env("PYTHONDONTWRITEBYTECODE", "1");
        // On tensors this small, PyTorch's threads would only spin.
        command.env("OMP_NUM_THREADS", "1");
        let output = command.args(args).current_dir(sandbox.path("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    python(&[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/native/torch_checks.py")]);
    let read = |name| wgbench::Record::from_json(&std::fs::read_to_string(sandbox.path(name)).unwrap()).unwrap();
    let (own, appended) = (read("run-torch.json"), read("run.json"));
    assert_eq!((own.results.len(), appended.results.len(), &own.device), (3, 6, &appended.device));
    for (torch, wgsl) in appended.results[3..].iter().zip(&appended.results) {
        assert!(torch.is_vendor() && torch.id == wgsl.id && torch.status == wgbench::Status::Ok, "{torch:#?}");
    }
}
