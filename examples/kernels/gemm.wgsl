//! bindings: a, b, c
//! grid: N / TILE, M / TILE
//! arithmetic: f32
//
// C = A·B in f32, by way of workgroup memory: an invocation for each element of C.
// wgbench defines M, N and K, and TRANS_B, which says that B is stored as N × K, as a model's weights are.

const TILE = 16u;

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;

var<workgroup> a_tile: array<array<f32, TILE>, TILE>;
var<workgroup> b_tile: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let row = id.y;
    let col = id.x;
    var sum = 0.0;
    for (var k = 0u; k < K; k += TILE) {
        // Past an edge a tile holds zeros. Every invocation must still reach the barriers.
        var copied = vec2<f32>();
        if row < M && k + local.x < K {
            copied.x = a[row * K + k + local.x];
        }
        if k + local.y < K && col < N {
            copied.y = b[select((k + local.y) * N + col, col * K + k + local.y, TRANS_B)];
        }
        a_tile[local.y][local.x] = copied.x;
        b_tile[local.y][local.x] = copied.y;
        workgroupBarrier();
        for (var i = 0u; i < TILE; i++) {
            sum += a_tile[local.y][i] * b_tile[i][local.x];
        }
        workgroupBarrier();
    }
    if row < M && col < N {
        c[row * N + col] = sum;
    }
}
