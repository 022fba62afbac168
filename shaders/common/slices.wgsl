// What the three forms of `gemv` share. A workgroup computes ROWS × TILE_N of C. Its invocations form LANES along N
// and SLICES along K, and each has QUADS times four columns. At the end the slices are summed in workgroup memory.
const ROWS = {{ rows }}u;
const LANES = {{ lanes }}u;
const SLICES = {{ slices }}u;
const THREADS = LANES * SLICES;
const TILE_N = LANES * QUADS * 4u;

// For each of TOGETHER sums of each lane, what every slice has of it.
const TOGETHER = clamp(512u / THREADS, 1u, ROWS * QUADS);
const PITCH = SLICES + 1u;
var<workgroup> partial: array<vec4<f32>, TOGETHER * LANES * PITCH>;
// The first round of adding them up leaves this many.
const LEFT = 1u << (firstLeadingBit(SLICES) / 2u);
const_assert SLICES % LEFT == 0u;

fn a_or_zero(batch: u32, row: u32, k: u32) -> f32 {
    var value = 0.0;
    if ((M % ROWS == 0u) | (row < M)) & ((K % REACH == 0u) | (k < K)) {
        value = f32(a_at(batch, row, k));
    }
    return value;
}

// Four terms of a row from `k` on, where A is transposed and so does not hold them side by side.
fn a_gathered(batch: u32, row: u32, k: u32) -> vec4<f32> {
    return vec4(a_or_zero(batch, row, k), a_or_zero(batch, row, k + 1u), a_or_zero(batch, row, k + 2u), a_or_zero(batch, row, k + 3u));
}

// Adds up the slices in `partial`, in two rounds, and writes the results. They start with sum number `first`.
fn gather(group: vec3<u32>, thread: u32, first: u32) {
    workgroupBarrier();
    for (var i = thread; i < TOGETHER * LANES * LEFT; i += THREADS) {
        let place = i / LEFT * PITCH + i % LEFT;
        var sums = partial[place];
        for (var other = LEFT; other < SLICES; other += LEFT) {
            sums += partial[place + other];
        }
        partial[place] = sums;
    }
    workgroupBarrier();
    for (var i = thread; i < min(TOGETHER, ROWS * QUADS - first) * LANES; i += THREADS) {
        var sums = partial[i * PITCH];
        for (var other = 1u; other < LEFT; other++) {
            sums += partial[i * PITCH + other];
        }
        let number = first + i / LANES;
        finish4(group.z, group.y * ROWS + number / QUADS, group.x * TILE_N + (i % LANES * QUADS + number % QUADS) * 4u, sums);
    }
    if first + TOGETHER < ROWS * QUADS {
        workgroupBarrier();
    }
}

// Hands over an invocation's sums, TOGETHER at a time.
fn write_sums(group: vec3<u32>, thread: u32, lane: u32, slice: u32, sums: array<array<vec4<f32>, QUADS>, ROWS>) {
    for (var first = 0u; first < ROWS * QUADS; first += TOGETHER) { // unroll
        for (var n = first; n < min(first + TOGETHER, ROWS * QUADS); n++) { // unroll
            partial[((n - first) * LANES + lane) * PITCH + slice] = sums[n / QUADS][n % QUADS];
        }
        gather(group, thread, first);
    }
}
