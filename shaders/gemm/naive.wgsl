//! bindings: a, b, c_in, carry, c{{ ", b_scales" if "b_scales" in given else "" }}
//! include: gemm
//! grid: {{ "N / TILE, M / TILE" if coalesced else "M / TILE, N / TILE" }}, BATCH
//
// GEMM as the textbook has it: an invocation for each element of C, reading straight from memory.
//
// Where COALESCED, neighbouring invocations take neighbouring columns, so their reads of B coalesce.
// Otherwise they take neighbouring rows, and each of their reads of A is a fetch of its own.

const TILE = {{ tile }}u;
const COALESCED = {{ coalesced }} == 1;

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let row = select(id.x, id.y, COALESCED);
    let col = select(id.y, id.x, COALESCED);
    if row >= M || col >= N {
        return;
    }

    var sum = Acc(0);
    for (var k = 0u; k < K; k++) {
        sum += Acc(a_at(id.z, row, k)) * Acc(b_at(id.z, k, col));
    }
    finish(id.z, row, col, f32(sum));
}
