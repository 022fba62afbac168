//! bindings: a*4, b*4, c_in*4, carry*4, c*4{{ more_bindings }}
//! include: gemm
//! grid: N / TILE, M / TILE, BATCH
//
// The GEMM that every other is compared with. It shares no tiling with them and uses no workgroup
// memory. An invocation computes 4 × 4 elements in f32 as a sum of 4 × 4 matrix products, in short
// runs that keep its own rounding error well under theirs.

const SIDE = 8u;
const TILE = 4u * SIDE;
const RUN = 64u;
{% for x in ["a", "b"] %}
{% filter for_operand(x) %}

// Four stored rows, as the columns of a WGSL matrix: that is, the block transposed.
fn x_block(batch: u32, at: vec2<u32>) -> mat4x4<f32> {
    var rows = mat4x4<f32>();
    for (var row = 0u; row < 4u; row++) { // unroll
        rows[row] = vec4<f32>(x_read4(x_start(batch, 0u), at.x + row, at.y, vec2(4u)));
    }
    return rows;
}
{% endfilter %}
{% endfor %}

@compute @workgroup_size(SIDE, SIDE)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(workgroup_id) group: vec3<u32>) {
{% include "common/own_experts.wgsl" %}
    let row = 4u * id.y;
    let col = 4u * id.x;
    if row >= M || col >= N {
        return;
    }
    var total = mat4x4<f32>();
    for (var first = 0u; first < K; first += RUN) {
        var run = mat4x4<f32>();
        for (var k = first; k < min(first + RUN, K); k += 4u) {
            let left = {{ "transpose(a_block(id.z, vec2(k, row)))" if trans_a else "a_block(id.z, vec2(row, k))" }};
            let right = {{ "transpose(b_block(id.z, vec2(col, k)))" if trans_b else "b_block(id.z, vec2(k, col))" }};
            run += right * left;
        }
        total += run;
    }
    for (var i = 0u; i < 4u; i++) {
        finish4(id.z, row + i, col, total[i]);
    }
}
