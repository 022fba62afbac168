//! The verifier against kernels that are wrong on purpose. Each is a built-in shader, as
//! `wgbench shader` prints it, with one edit.

use crate::sandbox::{Sandbox, assert_no_rate};

/// Too large for the host to check whole, so a lone fault is the device's comparison to find.
const GEMM: &str = "gemm 300 330 350";
const SMALL_GEMM: &str = "gemm 70 50 100";
const ATTENTION: &str = "attention --heads 2 --seq 70 --kv-seq 100 --head-dim 32 --causal";

const FINISH: &str = "finish(id.z, row, col, f32(sum));";
const FINISH4: &str = "finish4(id.z, id.y, row, 4u * i, weighted[i], maximum, sum);";

/// The reason for which the naive kernel is `wrong` once `old` is replaced by `new`.
fn caught(workload: &str, old: &str, new: &str) -> String {
    let sandbox = Sandbox::new();
    let shape = workload.split(" --input-range").next().unwrap();
    let shader = sandbox.stdout(&format!("shader {shape} --kernel naive"));
    assert!(shader.contains(old), "the shader has no `{old}`");
    sandbox.write("faulty.wgsl", shader.replacen(old, new, 1));
    let row = sandbox.rows(&format!("{workload} --kernel faulty.wgsl --no-baseline"), 1).remove(0);
    assert_eq!(row["status"], "wrong", "{row:#}");
    assert_no_rate(&row);
    row["reason"].as_str().unwrap().to_owned()
}

fn caught_in_both_types(workload: &str, old: &str, new: &str, words: &str) {
    for dtype in ["f32", "f16"] {
        let (command, shape) = workload.split_once(' ').unwrap();
        let reason = caught(&format!("{command} --dtype {dtype} {shape}"), old, new);
        assert!(reason.contains(words), "{dtype}: {reason}");
    }
}

/// A place below `size`, from a fixed seed.
fn seeded(seed: u64, size: u64) -> u64 {
    (seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % size
}

#[test]
fn the_unedited_shaders_pass() {
    let sandbox = Sandbox::new();
    for workload in [SMALL_GEMM, ATTENTION] {
        for dtype in ["f32", "f16"] {
            sandbox.write("own.wgsl", sandbox.stdout(&format!("shader {workload} --dtype {dtype} --kernel naive")));
            assert_eq!(
                sandbox.ok_row(&format!("{workload} --dtype {dtype} --kernel own.wgsl --no-baseline"))["kernel"],
                "own.wgsl"
            );
        }
    }
}

#[test]
fn one_slightly_wrong_element_is_found_and_located() {
    // A slow machine gets the product in pieces, each with rows and columns of its own. Only the last has odd sizes.
    let (row, col) = (288 + seeded(1, 8), 320 + seeded(2, 6));
    let here = format!("M % 16u == 12u && N % 16u == 10u && row + 300u - M == {row}u && col + 330u - N == {col}u");
    let off = format!("finish(id.z, row, col, f32(sum) + select(0.0, 0.06, {here}));");
    caught_in_both_types(GEMM, FINISH, &off, &format!("1 of 99000 elements is wrong at row {row}, column {col}:"));

    let (row, quad) = (seeded(3, 70), seeded(4, 8));
    let here = format!("id.y == 1u && row == {row}u && i == {quad}u");
    let off =
        FINISH4.replace("weighted[i]", &format!("weighted[i] + vec4(select(0.0, 0.003 * sum, {here}), 0.0, 0.0, 0.0)"));
    caught_in_both_types(
        ATTENTION,
        FINISH4,
        &off,
        &format!("1 of 4480 elements is wrong at head 1, row {row}, column {}:", 4 * quad),
    );
}

#[test]
fn a_dropped_last_tile_is_wrong() {
    caught_in_both_types(SMALL_GEMM, "k < K;", "k < K / 16u * 16u;", "elements are wrong");
    caught_in_both_types(
        ATTENTION,
        "key < visible_keys(row);",
        "key < min(visible_keys(row), 96u);",
        "the last 4 rows (66–69)",
    );
}

#[test]
fn an_unwritten_edge_is_wrong() {
    caught_in_both_types(
        SMALL_GEMM,
        "col >= N",
        "col >= N - 2u",
        "(140 unwritten or not finite), only in the last 2 columns (48–49)",
    );
    caught_in_both_types(
        ATTENTION,
        "row >= SEQ",
        "row >= SEQ - 1u",
        "(64 unwritten or not finite), only in the last row (69)",
    );
}

#[test]
fn a_leaked_future_key_is_wrong() {
    caught_in_both_types(
        ATTENTION,
        "key < visible_keys(row);",
        "key < visible_keys(row + 1u);",
        "only in the first 69 rows",
    );
}

#[test]
fn a_softmax_without_a_running_maximum_is_wrong_at_range_16() {
    let workload = format!("{ATTENTION} --input-range 16");
    caught_in_both_types(&workload, "let grown = max(maximum, score);", "let grown = 0.0;", "elements are wrong");
}

#[test]
fn inputs_rounded_to_f16_fail_an_f32_row() {
    let rounded = "unpack2x16float(pack2x16float(vec2(a_at(id.z, row, k)))).x";
    for workload in [SMALL_GEMM, "gemm 16 16 16384"] {
        assert!(caught(workload, "a_at(id.z, row, k)", rounded).contains("elements are wrong"));
    }
    let values = "vec4<f32>(v_read4(v_first, key, 4u * i, INSIDE))";
    let rounded =
        format!("vec4(unpack2x16float(pack2x16float({values}.xy)), unpack2x16float(pack2x16float({values}.zw)))");
    assert!(caught(ATTENTION, values, &rounded).contains("elements are wrong"));
}

#[test]
fn zeros_are_wrong_even_under_the_loosest_bound() {
    let reason = caught("gemm 16 16 16384 --dtype f16 --acc f16", FINISH, "finish(id.z, row, col, 0.0);");
    assert!(reason.contains("elements are wrong") && !reason.contains("discriminating"), "{reason}");
    caught_in_both_types(ATTENTION, FINISH4, &FINISH4.replace("weighted[i]", "vec4(0.0)"), "elements are wrong");
}

#[test]
fn a_term_that_an_f16_accumulator_could_hide_shows_on_the_discriminating_inputs() {
    let reason = caught("gemm 16 16 4096 --dtype f16 --acc f16", "k < K;", "k < K - 1u;");
    assert!(reason.starts_with("on the discriminating inputs"), "{reason}");
}

#[test]
fn touching_the_padding_between_rows_is_wrong() {
    let scribble = format!("{FINISH} c_store(row * C_LD + N, 0.0);");
    assert!(caught("gemm 20 --ldc 24", FINISH, &scribble).contains("elements of the padding"));
    assert!(caught("gemm 20 --lda 24", "sum +=", "sum += 1e-9 * a_at(id.z, 0u, K) +").contains("not finite"));
}
