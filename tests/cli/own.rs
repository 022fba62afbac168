//! A user's own shader: the examples, the contract, and sweeps.

use serde_json::Value;

use rig::Rig;

use crate::sandbox::Sandbox;

const GEMM: &str = include_str!("../fixtures/released/gemm.wgsl");
const ATTENTION: &str = include_str!("../fixtures/released/attention.wgsl");

fn with(shader: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("mine.wgsl", shader);
    sandbox
}

fn edited(old: &str, new: &str) -> Sandbox {
    assert!(GEMM.contains(old), "the example has no `{old}`");
    with(&GEMM.replace(old, new))
}

#[test]
fn the_examples_are_right_and_stand_beside_our_best() {
    let attention = "attention --batch 2 --heads 4 --kv-heads 2 --seq 70 --kv-seq 90 --head-dim 12";
    for (shader, workload, best) in [
        (GEMM, "gemm 33 70 50".to_owned(), "register"),
        (ATTENTION, attention.to_owned(), "flash"),
        (ATTENTION, format!("{attention} --causal --dtype f16"), "flash"),
    ] {
        let sandbox = with(shader);
        let rows = sandbox.rows(&format!("{workload} --kernel mine.wgsl -o r.json"), 0);
        let ran: Vec<_> = rows.iter().map(|row| (row["kernel"].as_str().unwrap(), row["status"] == "ok")).collect();
        assert_eq!(ran, [("mine.wgsl", true), (best, true)]);
        assert!(sandbox.stdout("report r.json").contains("vs ours"));
    }
}

#[test]
fn what_shader_prints_runs_unchanged_and_at_another_size() {
    let Some(rig) = Rig::lavapipe(8) else { return };
    let sandbox = Sandbox::on(rig);
    let (gemm, attention) =
        (["gemm 24", "gemm 40 16 32"], [8, 12].map(|n| format!("attention --heads 2 --seq {n} --head-dim 16")));
    for (shapes, kernels) in [
        (gemm.map(str::to_owned), &["tiled", "register --param splits=2", "gemv", "split-f16", "softfloat"][..]),
        (attention, &["flash", "split-kv", "flash-coop --dtype f16"]),
    ] {
        for kernel in kernels {
            let types = kernel.find("--dtype").map_or("", |at| &kernel[at..]);
            let printed = sandbox.stdout(&format!("shader {} --kernel {kernel}", shapes[0]));
            sandbox.write("k.wgsl", printed.replace('\n', "\r\n"));
            // Only these leave every size to the constants.
            let portable = ["tiled", "softfloat"].contains(kernel);
            for shape in &shapes[..1 + usize::from(portable)] {
                sandbox.ok_row(&format!("{shape} {types} --kernel k.wgsl --no-baseline"));
            }
        }
    }
}

#[test]
fn an_edge_bug_is_told_with_its_count_its_pattern_and_its_first_elements() {
    for (old, new, shape, words) in [
        (
            "N / TILE,",
            "6,",
            "40 99 30",
            "120 of 3960 elements are wrong (120 unwritten or not finite), only in the last 3 columns (96–98)",
        ),
        (
            "if row < M && col < N",
            "if row < M / TILE * TILE && col < N / TILE * TILE",
            "40 50 30",
            "only in the last 8 rows (32–39) and the last 2 columns (48–49)",
        ),
        ("= sum;", "= select(sum, 0.0, local.x == 15u);", "20 64 30", "only in column 15 of every 16"),
        ("k < K; k += TILE", "k + TILE <= K; k += TILE", "20 20 30", "all over the output"),
    ] {
        let rows = edited(old, new).rows(&format!("gemm {shape} --kernel mine.wgsl --no-baseline"), 1);
        let reason = rows[0]["reason"].as_str().unwrap();
        assert!(reason.contains(words) && reason.matches(": expected ").count() == 3, "{reason}");
    }
}

#[test]
fn a_variable_that_does_not_suit_its_binding_is_refused_with_its_place_and_what_was_expected() {
    let uniform = "@group(0) @binding(3) var<uniform> sizes: vec3<u32>;\nconst TILE";
    for (old, new, flags, words) in [
        ("const TILE", "const TILE", "--dtype f16", &["mine.wgsl:10:23", "`a` holds f16", "--dtype f32"][..]),
        ("bindings: a, b", "bindings: b, a", "", &["mine.wgsl:10:", "@binding(0) is `b`", "`a` at @binding(1)"]),
        ("const TILE", uniform, "", &["mine.wgsl:8:", "nothing is bound as `sizes`", "2 is `c`"]),
        ("@group(0) @binding(1)", "@group(1) @binding(1)", "", &["mine.wgsl:11:", "@group(0)"]),
        ("a, b, c", "a, bb, c", "", &["`bb` in the header", "a, b, c"]),
        ("const TILE", "const TILE", "--beta 1", &["does not list `c_in`"]),
        ("let row = id.y;", "let row: f32 = id.y;", "", &["mine.wgsl:19:9", "        ^"]),
        ("const TILE", "const TILE", "--sweep TLE=8,16", &["`TLE`", "TILE"]),
        ("const TILE", "const TILE", "--sweep TILE=8 --param tile=4", &["given twice"]),
        ("const TILE", "const TILE", "--sweep 8,16", &["TILE=16,32,64"]),
        ("const TILE", "const M = 9u;\nconst TILE", "", &["mine.wgsl:8:7", "which wgbench defines"]),
        ("const TILE", "override M: u32;\nconst TILE", "", &["mine.wgsl:8", "has no value"]),
        ("a: array<f32>", "a: array<f32, 999>", "", &["mine.wgsl:10:", "1024 bytes here, not 3996"]),
        ("a, b, c", "A, B, C", "", &["mine.wgsl", "bindings are a, b, c"]),
        ("const TILE", "const TILE", "--backend cpu", &["add it to --backend"]),
        ("var sum", "vra sum", "--sweep TILE=8,16", &["mine.wgsl:21:"]),
    ] {
        edited(old, new).refuses(&format!("gemm 16 --kernel mine.wgsl {flags}"), 2, words);
    }
    with(GEMM).refuses("gemm 16 --kernel ./cublas", 2, &["cannot read"]);
}

#[test]
fn a_shader_past_a_limit_is_told_both_figures() {
    for (old, new, words) in [
        ("= 16u", "= 64u", "needs workgroups of [64, 64, 1]; the adapter allows"),
        (
            "a_tile: array<array<f32, TILE>, TILE>",
            "a_tile: array<array<f32, 4096>, TILE>",
            "needs 257 KiB of workgroup memory; the adapter allows",
        ),
    ] {
        let ran = edited(old, new).run("gemm 16 --kernel mine.wgsl --no-baseline");
        assert!(ran.code == 2 && ran.stderr.contains("never ran") && ran.stderr.contains(words), "{ran:?}");
    }
}

#[test]
fn absurd_memory_is_refused_at_once_with_its_line_and_the_limit() {
    let private = with(include_str!("../fixtures/kernels/huge-private-array.wgsl"));
    private.refuses("gemm 16 --kernel mine.wgsl", 2, &["mine.wgsl:12:", "256 MiB of private", "limit of 64 KiB"]);
    for (old, new, words) in [
        ("const TILE", "var<private> big: array<f32, 99999>;\nconst TILE", ["mine.wgsl:8:", "limit of 64 KiB"]),
        ("var sum = 0.0;", "var sum = array<f32, 99999999>()[row];", ["mine.wgsl:21:", "limit of 64 KiB"]),
        ("a_tile: array<array<f32, TILE>", "a_tile: array<array<f32, 999999>", ["mine.wgsl:14:", "workgroup memory"]),
    ] {
        edited(old, new).refuses("gemm 16 --kernel mine.wgsl", 2, &words);
    }
}

#[test]
fn wgsl_that_browsers_accept_runs_or_is_blamed_on_naga() {
    with(include_str!("../fixtures/kernels/two-enables.wgsl"))
        .ok_row("gemm 40 --dtype f16 --kernel mine.wgsl --no-baseline --portable");
    // The elected invocation must be the first of its subgroup, and no other.
    let elect =
        "var sum = f32(subgroupElect() != (subgroupMin(local.y * TILE + local.x) == local.y * TILE + local.x));";
    edited("var sum = 0.0;", elect).ok_row("gemm 16 --kernel mine.wgsl --no-baseline");
    for lacking in ["fn f(p: ptr<storage, array<f32>>) {}", "const X = bitcast<f32>(1u);"] {
        let sandbox =
            edited("const TILE", &format!("requires unrestricted_pointer_parameters;\n{lacking}\nconst TILE"));
        sandbox.refuses("gemm 16 --kernel mine.wgsl", 2, &["mine.wgsl:9:", "limit of naga"]);
    }
}

#[test]
fn a_hint_appears_only_where_it_could_explain_the_fault() {
    let reason = |shader: &str, flags: &str| {
        let row = with(shader).rows(&format!("{flags} --kernel mine.wgsl --no-baseline"), 1).remove(0);
        row["reason"].as_str().unwrap().to_owned()
    };
    let attention = "attention --heads 1 --seq 20 --kv-seq 30 --head-dim 8";
    let top_left = ATTENTION.replace(" + DIAGONAL", "");
    assert!(reason(&top_left, &format!("{attention} --causal")).contains("never names DIAGONAL"));
    let unmasked = reason(&top_left.replace("weighted[i] / sum", "weighted[i]"), attention);
    let own_mask = ATTENTION.replace("DIAGONAL", "i32(KV_SEQ - SEQ)").replace("id.x >= SEQ", "id.x >= SEQ / 2u");
    let edge = GEMM
        .replace("(k + local.y) * N + col", "col * K + k + local.y")
        .replace("col < N {\n        c[", "col < N - 1u {\n        c[");
    for reason in [unmasked, reason(&own_mask, &format!("{attention} --causal")), reason(&edge, "gemm 20 --trans-b")] {
        assert!(!reason.contains("never names") && !reason.contains("llvmpipe"), "{reason}");
    }
    let long = reason(ATTENTION, "attention --heads 1 --seq 4 --kv-seq 1024 --head-dim 64");
    assert!(long.starts_with("this driver, llvmpipe, silently ends"), "{long}");
}

#[test]
fn run_time_checks_stay_on_unless_turned_off() {
    // With checks on, workgroup memory starts as zeros. Otherwise it is as the last workgroup left it.
    let relies = GEMM.replace("var sum = 0.0;", "var sum = a_tile[local.y][local.x];");
    let sandbox = with(&relies);
    assert_eq!(sandbox.ok_row("gemm 128 --kernel mine.wgsl --no-baseline")["runtime_checks"], true);
    let row = &sandbox.rows("gemm 128 --kernel mine.wgsl --no-baseline --no-runtime-checks", 1)[0];
    assert_eq!((&row["runtime_checks"], &row["status"]), (&false.into(), &"wrong".into()));
}

#[test]
fn a_sweep_runs_every_combination_and_ranks_the_right_ones() {
    let constants = "enable subgroups;\noverride TILE: u32 = 16; const_assert TILE != 2;\nconst BUG = 0;";
    let sandbox = with(&GEMM.replace("const TILE = 16u;", constants).replace("= sum;", "= sum + BUG;"));
    let rows = sandbox.rows("gemm 30 --kernel mine.wgsl --sweep tile=2,4,8 --sweep BUG=1,0 --no-baseline -o r.json", 1);
    let of =
        |row: &Value| format!("{} {} {}", row["status"].as_str().unwrap(), row["params"]["TILE"], row["params"]["BUG"]);
    let mut found: Vec<_> = rows.iter().map(of).collect();
    let fastest = format!("--param BUG=0,TILE={}", rows[0]["params"]["TILE"]);
    assert!(rows[0]["median_ms"].as_f64().unwrap() <= rows[1]["median_ms"].as_f64().unwrap());
    assert!(sandbox.stdout("report r.json --format markdown").contains(&fastest));
    found.sort();
    assert_eq!(found, ["ok 4 0", "ok 8 0", "skipped 2 0", "skipped 2 1", "wrong 4 1", "wrong 8 1"]);

    let again = sandbox.ok_row(&format!("gemm 30 --kernel mine.wgsl --no-baseline {fastest}"));
    assert!(again["shader_hash"] == rows[0]["shader_hash"] && again["shader_hash"] != rows[1]["shader_hash"]);
    assert_eq!(sandbox.run("gemm 30 --kernel mine.wgsl --sweep TILE=64,128 --no-baseline").code, 2);
    assert_eq!(sandbox.rows("gemm 30 --kernel tiled --sweep TILE=4,8", 0).len(), 2);
}

#[test]
fn a_wrong_row_names_what_the_file_overlooks_and_has_no_error_that_seems_to_pass() {
    let sandbox = edited("M / TILE\n", "M / TILE // rounds up\n");
    let reason = |flags: &str| sandbox.rows(&format!("gemm 20 {flags} --kernel mine.wgsl --no-baseline"), 1).remove(0);
    let row = reason("--trans-b --alpha 2");
    assert!(
        ["never names TRANS_B or ALPHA", "and the bound "]
            .iter()
            .all(|it| row["reason"].as_str().unwrap().contains(it))
    );
    let row = reason("--batch 2");
    assert!(
        row["reason"].as_str().unwrap().contains("never names BATCH") && row["error"].get("value").is_none(),
        "{row:#}"
    );
}

#[test]
fn code_below_the_generated_part_is_kept() {
    let sandbox = Sandbox::new();
    let printed = sandbox.stdout("shader gemm 8 --kernel naive").replace("f32(sum));", "same(f32(sum)));");
    sandbox.write("k.wgsl", printed + "fn same(x: f32) -> f32 { return x; }");
    sandbox.ok_row("gemm 9 --kernel k.wgsl --no-baseline");
}

#[test]
fn compare_sets_a_users_kernel_against_itself() {
    let sandbox = with(&GEMM.replace("const TILE", "const BUG = 0;\nconst TILE").replace("= sum;", "= sum + BUG;"));
    sandbox.run("gemm 20 --kernel mine.wgsl --sweep BUG=0,1 --iters 3 -o a.json");
    let pairs = |args: &str| {
        let found: Value =
            serde_json::from_str(&sandbox.stdout(&format!("compare a.json a.json --json {args}"))).unwrap();
        let pair = |row: &Value| format!("{} {}", row["new_source"].as_str().unwrap(), row["params"][0]);
        (
            found["rows"].as_array().unwrap().iter().map(pair).collect::<Vec<_>>(),
            found["unmatched"][0]["params"][0].clone(),
        )
    };
    assert_eq!(pairs("").0, ["wgpu/mine.wgsl \"BUG=0\"", "wgpu/register null"]);
    assert_eq!(pairs("--kernel all").1, "BUG=1");
    for format in ["markdown", "html"] {
        assert!(sandbox.stdout(&format!("report a.json --format {format}")).contains("--param BUG=0"), "{format}");
    }
}

#[test]
fn a_hip_file_needs_a_native_back_end() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.hip", include_str!("../../examples/kernels/gemm.hip"));
    sandbox.refuses("gemm 16 --kernel mine.hip", 3, &["hip or cuda", "wgbench doctor"]);
}

#[test]
fn a_device_may_flush_subnormal_results_but_no_others() {
    let flushing = |below: &str| {
        let stored = format!("O_Type(select(weighted[i] / sum, 0.0, abs(weighted[i] / sum) < {below}))");
        with(&ATTENTION.replace("O_Type(weighted[i] / sum)", &stored))
    };
    let args = "attention --heads 1 --seq 40 --head-dim 16 --dtype f16 --causal --input-range 0.01 --kernel mine.wgsl --no-baseline";
    flushing("0x1p-14f").ok_row(args);
    assert_eq!(flushing("0x1p-13f").rows(args, 1)[0]["status"], "wrong");
}
