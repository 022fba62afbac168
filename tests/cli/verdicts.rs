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
