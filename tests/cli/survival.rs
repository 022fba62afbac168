//! Runs that meet a failing driver, a signal, or a disk that takes nothing.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use rig::Rig;

use crate::sandbox::{Sandbox, assert_no_rate, suite};

/// No driver finishes it: even llvmpipe, which cuts each loop short, has 2³⁰ workgroups to go through.
const ENDLESS: &str = "//! bindings: a, b, c\n//! grid: 32768, 32768
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
@compute @workgroup_size(1) fn main() { loop { c[0] = 1.0; if c[1] == 2.0 { break; } } }";

/// Lavapipe behind `faulty_driver.c`, which lasts as long as the folder.
fn faulty_driver() -> (Rig, TempDir) {
    behind_faulty_driver(Rig::system())
}

fn behind_faulty_driver(rig: Rig) -> (Rig, TempDir) {
    let folder = TempDir::new().unwrap();
    let real = Path::new(&rig.0.iter().find(|(key, _)| *key == "VK_DRIVER_FILES").unwrap().1).to_owned();
    let mut manifest: Value = serde_json::from_slice(&fs::read(&real).unwrap()).unwrap();
    let (library, own) = (folder.path().join("faulty.so"), folder.path().join("faulty.json"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/faulty_driver.c");
    let built = Command::new("cc").args(["-Wall", "-Werror", "-shared", "-fPIC", source, "-o"]).arg(&library).status();
    assert!(built.unwrap().success());
    let named = std::mem::replace(&mut manifest["ICD"]["library_path"], json!(library));
    let named = named.as_str().unwrap();
    let real = if named.contains('/') { real.with_file_name("").join(named) } else { named.into() };
    fs::write(&own, manifest.to_string()).unwrap();
    (rig.with("VK_DRIVER_FILES", &own).with("VK_ICD_FILENAMES", own).with("REAL_DRIVER", real), folder)
}

fn gemms(sizes: impl IntoIterator<Item = u32>) -> String {
    suite(sizes.into_iter().map(|m| format!("op='gemm';m={m};kernel='naive'")))
}

fn record(sandbox: &Sandbox, name: &str) -> Value {
    let text = fs::read_to_string(sandbox.path(name)).unwrap();
    wgbench::Record::from_json(&text).unwrap();
    serde_json::from_str(&text).unwrap()
}

fn statuses(rows: &[Value]) -> Vec<&str> {
    rows.iter().map(|row| row["status"].as_str().unwrap()).collect()
}

/// Starts a run, and calls `on_row` with the number of each row that it starts, until that returns false.
fn watch(sandbox: &Sandbox, args: &str, mut on_row: impl FnMut(u32, &Child) -> bool) -> Child {
    let mut child = sandbox.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for line in BufReader::new(child.stderr.take().unwrap()).lines() {
        let number = line.unwrap().strip_prefix('[').and_then(|rest| rest.split('/').next()?.parse().ok());
        if number.is_some_and(|number| !on_row(number, &child)) {
            break;
        }
    }
    child
}

#[test]
fn what_would_be_paged_is_not_allocated() {
    let Some((rig, _folder)) = Rig::lavapipe(8).map(behind_faulty_driver) else { return };
    let sandbox = Sandbox::on(rig.with("FREE_BYTES", (40 << 20).to_string()));
    sandbox.write("s.toml", gemms([2048, 8]));
    assert_eq!(statuses(&sandbox.rows("run s.toml --cache hot", 0)), ["skipped", "ok"]);
    sandbox.refuses("gemm 2048 --cache hot", 2, &["more of the device's memory", "is free", "close other programs"]);
}

#[test]
fn a_lost_device_a_failed_allocation_or_a_drivers_error_costs_one_row() {
    let (rig, _folder) = faulty_driver();
    for (fault, cause) in [("submit", "lost"), ("wait", "lost"), ("memory", "out of memory"), ("pipeline", "driver")] {
        // Only the second row has tensors of 24 × 24 floats.
        let sandbox = Sandbox::on(rig.clone().with("FAULT", fault).with("FAULT_AT_BYTES", "2304"));
        sandbox.write("s.toml", gemms([8, 24, 9]));
        let rows = sandbox.rows("run s.toml -o r.json", 1);
        assert_eq!(statuses(&rows), ["ok", "failed", "ok"], "{fault}: {rows:#?}");
        assert!(rows[1]["reason"].as_str().unwrap().contains(cause), "{fault}: {}", rows[1]["reason"]);
        assert_no_rate(&rows[1]);
    }
}

#[test]
fn a_kernel_that_never_ends_is_given_up_on_and_the_process_exits() {
    let sandbox = Sandbox::new();
    sandbox.write("endless.wgsl", ENDLESS);
    let ran = sandbox.run("gemm 8 --kernel endless.wgsl --timeout 1 -o r.json");
    assert!(ran.code == 1 && ran.stderr.contains("did not finish within 1 s"), "{ran:?}");
    assert_eq!(statuses(record(&sandbox, "r.json")["results"].as_array().unwrap()), ["failed"]);
}

#[test]
fn ctrl_c_stops_within_two_seconds_and_keeps_the_finished_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", gemms([8; 1000]));
    // This one hangs in its second row, where no flag is looked at.
    let stalls = include_str!("../../examples/kernels/gemm.wgsl")
        .replace("M / TILE\n", "M / TILE\n//! grid: 32768 / SHORT, 32768 / SHORT\n")
        .replace("const TILE", "const SHORT = 1u; const TILE");
    sandbox.write("stalls.wgsl", stalls);
    for args in ["run s.toml", "gemm 16 --kernel stalls.wgsl --sweep SHORT=32768,1"] {
        let mut child = watch(&sandbox, &format!("{args} --iters 1 -o r.json"), |row, _| row < 2);
        thread::sleep(Duration::from_secs(1));
        assert!(Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap().success());
        let (sent, mut table) = (Instant::now(), String::new());
        child.stdout.take().unwrap().read_to_string(&mut table).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(sent.elapsed() < Duration::from_secs(2), "{args}: {:?}", sent.elapsed());
        let kept = record(&sandbox, "r.json")["results"].as_array().unwrap().len();
        assert!(kept >= 1 && table.matches("gemm f32").count() >= kept && table.contains("saved r.json"), "{table}");
    }
}

#[test]
fn after_kill_9_the_record_is_whole_and_resume_measures_only_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", gemms(1..=12));
    let mut kept = Vec::new();
    for (round, pause_ms) in [0, 7, 40, 150].into_iter().enumerate() {
        let args = format!("run s.toml --iters 1 {} r.json", if round == 0 { "-o" } else { "--resume" });
        let mut child = watch(&sandbox, &args, |row, _| row < 2);
        thread::sleep(Duration::from_millis(pause_ms));
        child.kill().unwrap();
        child.wait().unwrap();
        let rows = record(&sandbox, "r.json")["results"].as_array().unwrap().clone();
        assert!(rows.len() > kept.len() && rows.starts_with(&kept));
        kept = rows;
    }
    let mut edited = record(&sandbox, "r.json");
    (edited["results"][1]["status"], edited["from_a_later_version"]) = ("failed".into(), 1.into());
    sandbox.write("r.json", edited.to_string());

    let rows = sandbox.rows("run s.toml --resume r.json", 0);
    assert_eq!(rows.iter().map(|row| row["shape"]["m"].as_u64().unwrap()).collect::<Vec<_>>(), Vec::from_iter(1..=12));
    assert_eq!(statuses(&rows), ["ok"; 12]);
    assert_eq!((&rows[0], &rows[2..kept.len()]), (&kept[0], &kept[2..]));
    assert_eq!(sandbox.rows("run s.toml --resume r.json", 0), rows);
    assert_eq!(record(&sandbox, "r.json")["from_a_later_version"], 1);
}

#[test]
fn no_moment_of_a_run_shows_half_a_record() {
    let sandbox = Sandbox::new();
    // Skipped rows follow each other so fast that the file is being rewritten nearly all the time.
    sandbox.write("s.toml", gemms(1_000_000..1_000_150));
    let mut child =
        sandbox.command("run s.toml --iters 1 -o r.json").stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let mut reads = 0;
    while child.as_mut().unwrap().try_wait().unwrap().is_none() {
        reads += usize::from(sandbox.path("r.json").exists() && record(&sandbox, "r.json").is_object());
    }
    assert!(reads > 1);
}

#[test]
fn resume_refuses_another_devices_record_and_leaves_it_alone() {
    let sandbox = Sandbox::new();
    let other = include_str!("../../results/reference/nvidia-h200.json");
    sandbox.write("r.json", other);
    sandbox.refuses("run quick --resume r.json", 2, &["another device", "NVIDIA H200", "llvmpipe"]);
    sandbox.refuses("run quick --resume r.json --seed 4", 2, &["--seed 0"]);
    sandbox.refuses("run quick --resume none.json", 2, &["cannot read none.json"]);
    assert_eq!(fs::read_to_string(sandbox.path("r.json")).unwrap(), other);
}

#[test]
fn an_unwritable_output_is_found_before_anything_is_measured() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "an earlier record");
    let mut permissions = fs::metadata(sandbox.path("file")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(sandbox.path("file"), permissions).unwrap();
    for output in ["file", "file/r.json", "/proc/r.json"] {
        let ran = sandbox.run(&format!("run quick -o {output}"));
        assert!(ran.code == 2 && ran.stderr.contains("cannot write") && !ran.stderr.contains("[1/"), "{ran:?}");
    }
}

#[test]
fn with_a_read_only_folder_or_a_full_disk_the_results_still_reach_the_terminal() {
    let sandbox = Sandbox::new();
    // Not even root can write in /proc. Under the limit on sizes, a file takes one block and no more.
    for (set_up, output, code) in
        [("cd /proc", "", 0), ("ulimit -f 1", "", 0), ("ulimit -f 1", "-o r.json", 2), (":", "-o /dev/full", 2)]
    {
        let script =
            format!("trap '' XFSZ; {set_up}; MESA_SHADER_CACHE_DISABLE=true wgbench gemm 8 --iters 1 {output}");
        let ran = sandbox.shell(&script);
        assert!(ran.code == code && ran.stdout.contains(" ok ") && ran.stderr.contains("cannot write"), "{ran:?}");
    }
    assert!(!sandbox.path("r.json").exists());
}

#[test]
fn a_closed_pipe_is_no_panic_and_loses_no_record() {
    let sandbox = Sandbox::new();
    for args in
        ["gemm 8 --iters 1 -v -o r.json", "info", "shader gemm 8 --format spirv", "completions zsh", "report r.json"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = sandbox.command(args).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{args}");
    }
    assert_eq!(record(&sandbox, "r.json")["results"][0]["status"], "ok");
}

#[test]
fn host_and_device_memory_stay_flat_over_500_rows() {
    let (rig, _folder) = faulty_driver();
    let sandbox = Sandbox::on(rig.with("FAULT_LOG", "live.log"));
    // Each row allocates over 4 MiB, so one that kept a tenth of that would show.
    sandbox.write("s.toml", gemms((0..500).map(|row| 32 + row % 4)));
    let (mut resident_kib, mut live) = (Vec::new(), Vec::new());
    let child = watch(&sandbox, "run s.toml --iters 1", |row, child| {
        if [100, 490].contains(&row) {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
            resident_kib.push(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap());
            let log = fs::read_to_string(sandbox.path("live.log")).unwrap();
            // The last lines span several rows, and the least of them is what stays alive between two.
            let counts: Vec<u32> = log.lines().rev().skip(1).take(2000).map(|count| count.parse().unwrap()).collect();
            assert!(counts.iter().max() > Some(&10));
            live.push(counts.into_iter().min().unwrap());
        }
        true
    });
    assert!(child.wait_with_output().unwrap().status.success());
    println!("peak resident KiB {resident_kib:?}; buffers, pipelines and allocations between rows {live:?}");
    assert!(resident_kib[1] < resident_kib[0] + (24 << 10), "{resident_kib:?}");
    assert_eq!(live[1], live[0]);
}

#[test]
fn a_compiler_that_never_ends_is_given_up_on() {
    let (rig, _folder) = faulty_driver();
    let sandbox = Sandbox::on(rig.with("FAULT", "hang").with("FAULT_AT_BYTES", (4 * 40 * 40).to_string()));
    sandbox.write("mine.wgsl", include_str!("../../examples/kernels/gemm.wgsl"));
    let row = sandbox.rows("gemm 40 --kernel mine.wgsl --cache hot --timeout 2", 1).remove(0);
    assert!(row["status"] == "failed" && row["reason"].as_str().unwrap().contains("within 2 s"), "{row:#}");
}
