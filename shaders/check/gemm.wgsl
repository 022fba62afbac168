//! bindings: a, b, c_in, carry, c
//! include: gemm
//! grid: N / TILE, M / TILE, BATCH
//
// The GEMM that every other is compared with. It shares no tiling with them and uses no workgroup
// memory. An invocation computes 4 × 4 elements in f32, summing K in short runs to keep its own
// rounding error well under theirs.

const SIDE = 8u;
const TILE = 4u * SIDE;
const RUN = 64u;

@compute @workgroup_size(SIDE, SIDE)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let batch = group.z;
    let rows = group.y * TILE + local.y + SIDE * vec4(0u, 1u, 2u, 3u);
    let cols = group.x * TILE + local.x + SIDE * vec4(0u, 1u, 2u, 3u);
    if rows.x >= M || cols.x >= N {
        return;
    }
    let r = min(rows, vec4(M - 1u));
    let s = min(cols, vec4(N - 1u));
    var total = mat4x4<f32>();
    for (var first = 0u; first < K; first += RUN) {
        var run = mat4x4<f32>();
        for (var k = first; k < min(first + RUN, K); k++) {
            let x = vec4<f32>(vec4(a_at(batch, r.x, k), a_at(batch, r.y, k), a_at(batch, r.z, k), a_at(batch, r.w, k)));
            let y = vec4<f32>(vec4(b_at(batch, k, s.x), b_at(batch, k, s.y), b_at(batch, k, s.z), b_at(batch, k, s.w)));
            run += mat4x4(x.x * y, x.y * y, x.z * y, x.w * y);
        }
        total += run;
    }
    for (var i = 0u; i < 16u; i++) {
        finish(batch, rows[i / 4u], cols[i % 4u], total[i / 4u][i % 4u]);
    }
}
