//! What a row says of a user's kernel is true: its verdict, its hints, and how its work was split.

use serde_json::Value;

use crate::sandbox::Sandbox;

fn row(shader: &str, args: &str, code: i32) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("k.wgsl", shader);
    sandbox.rows(&format!("{args} --kernel k.wgsl --no-baseline"), code).remove(0)
}

fn reason(shader: &str, args: &str) -> String {
    row(shader, args, 1)["reason"].as_str().unwrap().to_owned()
}

fn edited(shader: &str, old: &str, new: &str) -> String {
    assert!(shader.contains(old), "the shader has no `{old}`");
    shader.replace(old, new)
}

#[test]
fn a_soft_cap_that_overflows_at_either_end_is_wrong() {
    let (above, args) = (
        include_str!("../fixtures/kernels/tanh-overflow.wgsl"),
        "attention --heads 2 --seq 64 --head-dim 64 --causal --soft-cap 50 --dtype f16",
    );
    let with =
        |tanh: &str| edited(above, "let e = exp(2.0 * s / SOFT_CAP); s = SOFT_CAP * (e - 1.0) / (e + 1.0);", tanh);
    assert!(reason(above, args).contains("scores far above the soft cap"));
    let below = with("let e = exp(-2.0 * s / SOFT_CAP); s = SOFT_CAP * (1.0 - e) / (1.0 + e);");
    assert!(reason(&below, args).contains("scores far below minus the soft cap"));
    row(&with("let e = exp(-2.0 * abs(s) / SOFT_CAP); s = sign(s) * SOFT_CAP * (1.0 - e) / (1.0 + e);"), args, 0);
}

const GEMM: &str = include_str!("../fixtures/released/gemm.wgsl");
const ATTENTION: &str = include_str!("../fixtures/released/attention.wgsl");

#[test]
fn a_constant_that_a_file_has_built_in_is_not_blamed_for_another_fault() {
    let (quantised, args) =
        (include_str!("../fixtures/kernels/q40-faults.wgsl"), "gemm 1 64 4096 --dtype f16 --weights q4_0");
    row(quantised, args, 0);
    let transposed = edited(GEMM, "(k + local.y) * N + col", "col * K + k + local.y");
    let scaled = edited(GEMM, "= sum;", "= 2.0 * sum + 1.0;");
    for reason in [
        reason(quantised, &format!("{args} --param BUG=1")),
        reason(&edited(&transposed, "k < K; k += TILE", "k + TILE <= K; k += TILE"), "gemm 20 --trans-b"),
        reason(&scaled, "gemm 20 --alpha 2"),
    ] {
        assert!(reason.contains("elements are wrong") && !reason.contains("never names"), "{reason}");
    }
}

#[test]
fn only_the_constants_whose_neglect_gives_the_wrong_output_are_named() {
    let doubled = edited(GEMM, "= sum;", "= 2.0 * sum;");
    let attention = "attention --heads 1 --seq 20 --head-dim 8";
    for (shader, args, names) in [
        (doubled.as_str(), "gemm 20 30 10 --alpha 2 --trans-a".to_owned(), "TRANS_A"),
        (GEMM, "gemm 20 --lda 24".to_owned(), "A_LD"),
        (GEMM, "gemm 20 --ldc 24".to_owned(), "C_LD"),
        (ATTENTION, format!("{attention} --window 4"), "WINDOW"),
        (ATTENTION, format!("{attention} --soft-cap 1"), "SOFT_CAP"),
    ] {
        let reason = reason(shader, &args);
        assert!(reason.ends_with(&format!("never names {names}, which this workload sets")), "{reason}");
    }
}

#[test]
fn a_row_says_wherever_its_work_was_split() {
    let warning = |row: &Value, code: &str| {
        let found = row["warnings"].as_array().unwrap().iter().filter(|it| it["code"] == code);
        found.map(|it| it["message"].as_str().unwrap()).collect::<String>()
    };
    let wide = include_str!("../fixtures/kernels/grid-limit.wgsl");
    let split = row(wide, "gemm 1 102400 64 --trans-b --portable", 0);
    assert_eq!(warning(&split, "split_grid").matches("65,535").count(), 1, "{split:#}");
    let whole = row(wide, "gemm 2 200 8 --trans-b", 0);
    assert!(whole["launches"] == 1 && !whole["warnings"].to_string().contains("split_"), "{whole:#}");
    let naive = Sandbox::new().stdout("shader gemm 4 --kernel naive");
    assert!(warning(&row(&naive, "gemm 2 2 40000", 0), "split_work").contains("ends loops"));
}

#[test]
fn a_kernel_that_remembers_is_wrong_even_where_the_work_is_short() {
    let remembers = include_str!("../fixtures/kernels/remembers-in-scratch.wgsl");
    // The last saves nothing that a clock could show.
    for args in ["gemm 32", "gemm 1 64 511 --cache hot", "gemm 2 2 4"] {
        assert!(reason(remembers, args).contains("cannot have done all the work"), "{args}");
    }
    for args in ["gemm 32", "gemm 1 64 511 --cache hot", "gemm 3 1 1"] {
        row(&edited(remembers, "any(memo[at].xyz != key)", "true"), args, 0);
    }
}
