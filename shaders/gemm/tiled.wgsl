//! bindings: a, b, c_in, carry, c{{ ", b_scales" if "b_scales" in given else "" }}
//! include: gemm
//! grid: N / TILE, M / TILE, BATCH
//
// GEMM through workgroup memory: an invocation for each element of C. The workgroup copies a
// TILE × TILE block of each input, so that an element fetched once serves TILE products.

const TILE = {{ tile }}u;

// As [row][k] and [k][col]. The odd row length spreads a transposed write over the banks.
var<workgroup> a_tile: array<array<Acc, TILE + u32(TRANS_A)>, TILE>;
var<workgroup> b_tile: array<array<Acc, TILE + u32(TRANS_B)>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let corner = group.yx * TILE;
    // The element that this invocation copies. `local.x` runs along memory, whichever way that is.
    let in_a = select(local.yx, local.xy, TRANS_A);
    let in_b = select(local.yx, local.xy, TRANS_B);
    var sum = Acc(0);
    for (var k = 0u; k < K; k += TILE) {
        var copied = vec2<Acc>();
        if corner.x + in_a.x < M && k + in_a.y < K {
            copied.x = Acc(a_at(group.z, corner.x + in_a.x, k + in_a.y));
        }
        if k + in_b.x < K && corner.y + in_b.y < N {
            copied.y = Acc(b_at(group.z, k + in_b.x, corner.y + in_b.y));
        }
        a_tile[in_a.x][in_a.y] = copied.x;
        b_tile[in_b.x][in_b.y] = copied.y;
        workgroupBarrier();
        for (var i = 0u; i < TILE; i++) {
            sum += a_tile[local.y][i] * b_tile[i][local.x];
        }
        workgroupBarrier();
    }
    finish(group.z, corner.x + local.y, corner.y + local.x, f32(sum));
}
