// gemm/f32/m=4096, as an H100 runs it. A test writes this file from the template in shaders/.

//! bindings: a*4, b*4, c_in*4, carry*4, c*4
//! include: gemm
//! grid main: N / TILE_N, M / TILE_M, PLANES
//
// Register-blocked GEMM. A workgroup computes TILE_M × TILE_N of C. An invocation computes THREAD_M × THREAD_N of
// that, as 4 × 4 blocks that are spread evenly over the tile. Here ■ marks the blocks of the first invocation:
//
//                         ┌──── TILE_N ────┐
//                  TILE_K │     b_tile     │
//              TILE_K     └────────────────┘
//            ┌────────┐   ┌────────────────┐
//            │        │   │■ · · · ■ · · · │ ┐ DOWN
//     TILE_M │ a_tile │   │· · · · · · · · │ ┘ blocks
//            │        │   │■ · · · ■ · · · │
//            │        │   │· · · · · · · · │
//            └────────┘   └────────────────┘
//                          └ACROSS┘
//
// Both inputs pass through workgroup memory as [k][four rows or columns], so one step of K is an
// outer product of a few vec4 loads. The next TILE_K is fetched into registers while this one is
// multiplied. The product is unrolled in the source, since drivers leave it rolled, at 2/3 of the speed.

const TILE_M = 128u;
const TILE_N = 128u;
const TILE_K = 16u;
const THREAD_M = 8u;
const THREAD_N = 16u;
// With two buffers a tile needs one barrier in place of two.
const BUFFERS = 1u;

const REACH = TILE_K;
const DOWN = TILE_M / THREAD_M;
const ACROSS = TILE_N / THREAD_N;
const THREADS = DOWN * ACROSS;
const_assert THREAD_M % 4u == 0u && THREAD_N % 4u == 0u && TILE_K % 4u == 0u;
const_assert TILE_M % (2u * THREAD_M) == 0u && TILE_N % THREAD_N == 0u;
const_assert BUFFERS == 1u || BUFFERS == 2u;

// An input whose rows run along K is transposed on its way in, 4 × 4 at a time. Each four steps
// of K then start a little further on, so that those writes fall in different banks.
const A_ALONG_K = !TRANS_A;
const A_QUADS = TILE_M / 4u;
const A_SKEW = select(0u, max(32u / TILE_K, 1u), A_ALONG_K);
const A_BLOCKS = A_QUADS * TILE_K / 4u;
const A_SIZE = TILE_K * A_QUADS + (TILE_K / 4u - 1u) * A_SKEW;
var<workgroup> a_tile: array<vec4<Acc>, A_SIZE * BUFFERS>;

// Where a block lies in the tile, in fours: along M, and along K.
fn a_place(block: u32) -> vec2<u32> {
    if A_ALONG_K {
        return vec2(block / (TILE_K / 4u) % A_QUADS, block % (TILE_K / 4u));
    }
    return vec2(block % A_QUADS, block / A_QUADS % (TILE_K / 4u));
}

fn a_fetch(start: u32, corner: vec2<u32>, block: u32) -> mat4x4<A_Type> {
    if A_BLOCKS % THREADS != 0u && block >= A_BLOCKS {
        return mat4x4<A_Type>();
    }
    let place = corner + 4u * a_place(block);
    let at = select(place.yx, place, A_ALONG_K);
    const TILE = select(vec2(TILE_K, TILE_M), vec2(TILE_M, TILE_K), A_ALONG_K);
    return mat4x4(
        a_read4(start, at.x + 0u, at.y, TILE),
        a_read4(start, at.x + 1u, at.y, TILE),
        a_read4(start, at.x + 2u, at.y, TILE),
        a_read4(start, at.x + 3u, at.y, TILE),
    );
}

fn a_stage(buffer: u32, block: u32, fetched: mat4x4<A_Type>) {
    if A_BLOCKS % THREADS != 0u && block >= A_BLOCKS {
        return;
    }
    var by_k = fetched;
    if A_ALONG_K {
        by_k = transpose(fetched);
    }
    let place = a_place(block);
    let first = buffer * A_SIZE + place.y * (4u * A_QUADS + A_SKEW) + place.x;
    a_tile[first + 0u * A_QUADS] = vec4<Acc>(by_k[0]);
    a_tile[first + 1u * A_QUADS] = vec4<Acc>(by_k[1]);
    a_tile[first + 2u * A_QUADS] = vec4<Acc>(by_k[2]);
    a_tile[first + 3u * A_QUADS] = vec4<Acc>(by_k[3]);
}

// An input whose rows run along K is transposed on its way in, 4 × 4 at a time. Each four steps
// of K then start a little further on, so that those writes fall in different banks.
const B_ALONG_K = TRANS_B;
const B_QUADS = TILE_N / 4u;
const B_SKEW = select(0u, max(32u / TILE_K, 1u), B_ALONG_K);
const B_BLOCKS = B_QUADS * TILE_K / 4u;
const B_SIZE = TILE_K * B_QUADS + (TILE_K / 4u - 1u) * B_SKEW;
var<workgroup> b_tile: array<vec4<Acc>, B_SIZE * BUFFERS>;

// Where a block lies in the tile, in fours: along N, and along K.
fn b_place(block: u32) -> vec2<u32> {
    if B_ALONG_K {
        return vec2(block / (TILE_K / 4u) % B_QUADS, block % (TILE_K / 4u));
    }
    return vec2(block % B_QUADS, block / B_QUADS % (TILE_K / 4u));
}

fn b_fetch(start: u32, corner: vec2<u32>, block: u32) -> mat4x4<B_Type> {
    if B_BLOCKS % THREADS != 0u && block >= B_BLOCKS {
        return mat4x4<B_Type>();
    }
    let place = corner + 4u * b_place(block);
    let at = select(place.yx, place, B_ALONG_K);
    const TILE = select(vec2(TILE_K, TILE_N), vec2(TILE_N, TILE_K), B_ALONG_K);
    return mat4x4(
        b_read4(start, at.x + 0u, at.y, TILE),
        b_read4(start, at.x + 1u, at.y, TILE),
        b_read4(start, at.x + 2u, at.y, TILE),
        b_read4(start, at.x + 3u, at.y, TILE),
    );
}

fn b_stage(buffer: u32, block: u32, fetched: mat4x4<B_Type>) {
    if B_BLOCKS % THREADS != 0u && block >= B_BLOCKS {
        return;
    }
    var by_k = fetched;
    if B_ALONG_K {
        by_k = transpose(fetched);
    }
    let place = b_place(block);
    let first = buffer * B_SIZE + place.y * (4u * B_QUADS + B_SKEW) + place.x;
    b_tile[first + 0u * B_QUADS] = vec4<Acc>(by_k[0]);
    b_tile[first + 1u * B_QUADS] = vec4<Acc>(by_k[1]);
    b_tile[first + 2u * B_QUADS] = vec4<Acc>(by_k[2]);
    b_tile[first + 3u * B_QUADS] = vec4<Acc>(by_k[3]);
}

// Each of SPLITS workgroups sums one span of K for a tile. With several, `gather` adds them up.
const SPLITS = 1u;
const PLANES = BATCH * SPLITS;
const SPAN = (K + SPLITS * REACH - 1u) / (SPLITS * REACH) * REACH;

fn span_of(plane: u32) -> vec2<u32> {
    return vec2(0u, K);
}

fn deliver(plane: u32, row: u32, col: u32, sums: vec4<f32>) {
    finish4(plane, row, col, sums);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let batch = group.z / SPLITS;
    let span = span_of(group.z);
    let corner = corner_of(group.xy, vec2(TILE_M, TILE_N), 8u);
    let a_corner = corner.x;
    let b_corner = corner.y;
    // Neighbours come in 2 × 2 squares that share their loads, which halves the passes that
    // NVIDIA's workgroup memory needs for a vec4.
    let down = (thread % 2u + thread / (2u * ACROSS) * 2u) % DOWN;
    let across = thread / 2u % ACROSS;

    var sum_0_0 = vec4<Acc>(); var sum_0_1 = vec4<Acc>(); var sum_0_2 = vec4<Acc>(); var sum_0_3 = vec4<Acc>();
    var sum_1_0 = vec4<Acc>(); var sum_1_1 = vec4<Acc>(); var sum_1_2 = vec4<Acc>(); var sum_1_3 = vec4<Acc>();
    var sum_2_0 = vec4<Acc>(); var sum_2_1 = vec4<Acc>(); var sum_2_2 = vec4<Acc>(); var sum_2_3 = vec4<Acc>();
    var sum_3_0 = vec4<Acc>(); var sum_3_1 = vec4<Acc>(); var sum_3_2 = vec4<Acc>(); var sum_3_3 = vec4<Acc>();
    var sum_4_0 = vec4<Acc>(); var sum_4_1 = vec4<Acc>(); var sum_4_2 = vec4<Acc>(); var sum_4_3 = vec4<Acc>();
    var sum_5_0 = vec4<Acc>(); var sum_5_1 = vec4<Acc>(); var sum_5_2 = vec4<Acc>(); var sum_5_3 = vec4<Acc>();
    var sum_6_0 = vec4<Acc>(); var sum_6_1 = vec4<Acc>(); var sum_6_2 = vec4<Acc>(); var sum_6_3 = vec4<Acc>();
    var sum_7_0 = vec4<Acc>(); var sum_7_1 = vec4<Acc>(); var sum_7_2 = vec4<Acc>(); var sum_7_3 = vec4<Acc>();

    var a_next_0 = a_fetch(a_start(batch, 0u), vec2(a_corner, span.x), thread + 0u * THREADS);
    var b_next_0 = b_fetch(b_start(batch, 0u), vec2(b_corner, span.x), thread + 0u * THREADS);
    for (var k = span.x; k < span.y; k += TILE_K) {
        let buffer = k / TILE_K % BUFFERS;
        a_stage(buffer, thread + 0u * THREADS, a_next_0);
        b_stage(buffer, thread + 0u * THREADS, b_next_0);
        workgroupBarrier();

        // The last trip fetches the first tile again, which is cheaper than a branch.
        let next = select(0u, k + TILE_K, k + TILE_K < span.y);
        a_next_0 = a_fetch(a_start(batch, 0u), vec2(a_corner, next), thread + 0u * THREADS);
        b_next_0 = b_fetch(b_start(batch, 0u), vec2(b_corner, next), thread + 0u * THREADS);

        let a_first = buffer * A_SIZE + down;
        let b_first = buffer * B_SIZE + across;
        {
            let a0 = a_tile[a_first + (0u * A_QUADS + 0u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (0u * A_QUADS + 0u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (0u * B_QUADS + 0u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (0u * B_QUADS + 0u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (0u * B_QUADS + 0u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (0u * B_QUADS + 0u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (1u * A_QUADS + 1u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (1u * A_QUADS + 1u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (1u * B_QUADS + 1u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (1u * B_QUADS + 1u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (1u * B_QUADS + 1u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (1u * B_QUADS + 1u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (2u * A_QUADS + 2u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (2u * A_QUADS + 2u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (2u * B_QUADS + 2u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (2u * B_QUADS + 2u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (2u * B_QUADS + 2u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (2u * B_QUADS + 2u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (3u * A_QUADS + 3u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (3u * A_QUADS + 3u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (3u * B_QUADS + 3u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (3u * B_QUADS + 3u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (3u * B_QUADS + 3u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (3u * B_QUADS + 3u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (4u * A_QUADS + 4u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (4u * A_QUADS + 4u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (4u * B_QUADS + 4u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (4u * B_QUADS + 4u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (4u * B_QUADS + 4u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (4u * B_QUADS + 4u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (5u * A_QUADS + 5u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (5u * A_QUADS + 5u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (5u * B_QUADS + 5u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (5u * B_QUADS + 5u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (5u * B_QUADS + 5u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (5u * B_QUADS + 5u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (6u * A_QUADS + 6u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (6u * A_QUADS + 6u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (6u * B_QUADS + 6u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (6u * B_QUADS + 6u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (6u * B_QUADS + 6u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (6u * B_QUADS + 6u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (7u * A_QUADS + 7u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (7u * A_QUADS + 7u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (7u * B_QUADS + 7u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (7u * B_QUADS + 7u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (7u * B_QUADS + 7u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (7u * B_QUADS + 7u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (8u * A_QUADS + 8u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (8u * A_QUADS + 8u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (8u * B_QUADS + 8u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (8u * B_QUADS + 8u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (8u * B_QUADS + 8u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (8u * B_QUADS + 8u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (9u * A_QUADS + 9u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (9u * A_QUADS + 9u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (9u * B_QUADS + 9u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (9u * B_QUADS + 9u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (9u * B_QUADS + 9u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (9u * B_QUADS + 9u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (10u * A_QUADS + 10u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (10u * A_QUADS + 10u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (10u * B_QUADS + 10u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (10u * B_QUADS + 10u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (10u * B_QUADS + 10u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (10u * B_QUADS + 10u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (11u * A_QUADS + 11u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (11u * A_QUADS + 11u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (11u * B_QUADS + 11u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (11u * B_QUADS + 11u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (11u * B_QUADS + 11u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (11u * B_QUADS + 11u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (12u * A_QUADS + 12u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (12u * A_QUADS + 12u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (12u * B_QUADS + 12u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (12u * B_QUADS + 12u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (12u * B_QUADS + 12u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (12u * B_QUADS + 12u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (13u * A_QUADS + 13u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (13u * A_QUADS + 13u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (13u * B_QUADS + 13u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (13u * B_QUADS + 13u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (13u * B_QUADS + 13u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (13u * B_QUADS + 13u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (14u * A_QUADS + 14u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (14u * A_QUADS + 14u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (14u * B_QUADS + 14u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (14u * B_QUADS + 14u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (14u * B_QUADS + 14u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (14u * B_QUADS + 14u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        {
            let a0 = a_tile[a_first + (15u * A_QUADS + 15u / 4u * A_SKEW + 0u * DOWN)];
            let a1 = a_tile[a_first + (15u * A_QUADS + 15u / 4u * A_SKEW + 1u * DOWN)];
            let b0 = b_tile[b_first + (15u * B_QUADS + 15u / 4u * B_SKEW + 0u * ACROSS)];
            let b1 = b_tile[b_first + (15u * B_QUADS + 15u / 4u * B_SKEW + 1u * ACROSS)];
            let b2 = b_tile[b_first + (15u * B_QUADS + 15u / 4u * B_SKEW + 2u * ACROSS)];
            let b3 = b_tile[b_first + (15u * B_QUADS + 15u / 4u * B_SKEW + 3u * ACROSS)];
            sum_0_0 = fma(vec4(a0.x), b0, sum_0_0);
            sum_0_1 = fma(vec4(a0.x), b1, sum_0_1);
            sum_0_2 = fma(vec4(a0.x), b2, sum_0_2);
            sum_0_3 = fma(vec4(a0.x), b3, sum_0_3);
            sum_1_0 = fma(vec4(a0.y), b0, sum_1_0);
            sum_1_1 = fma(vec4(a0.y), b1, sum_1_1);
            sum_1_2 = fma(vec4(a0.y), b2, sum_1_2);
            sum_1_3 = fma(vec4(a0.y), b3, sum_1_3);
            sum_2_0 = fma(vec4(a0.z), b0, sum_2_0);
            sum_2_1 = fma(vec4(a0.z), b1, sum_2_1);
            sum_2_2 = fma(vec4(a0.z), b2, sum_2_2);
            sum_2_3 = fma(vec4(a0.z), b3, sum_2_3);
            sum_3_0 = fma(vec4(a0.w), b0, sum_3_0);
            sum_3_1 = fma(vec4(a0.w), b1, sum_3_1);
            sum_3_2 = fma(vec4(a0.w), b2, sum_3_2);
            sum_3_3 = fma(vec4(a0.w), b3, sum_3_3);
            sum_4_0 = fma(vec4(a1.x), b0, sum_4_0);
            sum_4_1 = fma(vec4(a1.x), b1, sum_4_1);
            sum_4_2 = fma(vec4(a1.x), b2, sum_4_2);
            sum_4_3 = fma(vec4(a1.x), b3, sum_4_3);
            sum_5_0 = fma(vec4(a1.y), b0, sum_5_0);
            sum_5_1 = fma(vec4(a1.y), b1, sum_5_1);
            sum_5_2 = fma(vec4(a1.y), b2, sum_5_2);
            sum_5_3 = fma(vec4(a1.y), b3, sum_5_3);
            sum_6_0 = fma(vec4(a1.z), b0, sum_6_0);
            sum_6_1 = fma(vec4(a1.z), b1, sum_6_1);
            sum_6_2 = fma(vec4(a1.z), b2, sum_6_2);
            sum_6_3 = fma(vec4(a1.z), b3, sum_6_3);
            sum_7_0 = fma(vec4(a1.w), b0, sum_7_0);
            sum_7_1 = fma(vec4(a1.w), b1, sum_7_1);
            sum_7_2 = fma(vec4(a1.w), b2, sum_7_2);
            sum_7_3 = fma(vec4(a1.w), b3, sum_7_3);
        }
        if BUFFERS == 1u {
            workgroupBarrier();
        }
    }

    let row = a_corner + 4u * down;
    let col = b_corner + 4u * across;
    deliver(group.z, row + 0u * DOWN + 0u, col + 0u * ACROSS, vec4<f32>(sum_0_0));
    deliver(group.z, row + 0u * DOWN + 0u, col + 4u * ACROSS, vec4<f32>(sum_0_1));
    deliver(group.z, row + 0u * DOWN + 0u, col + 8u * ACROSS, vec4<f32>(sum_0_2));
    deliver(group.z, row + 0u * DOWN + 0u, col + 12u * ACROSS, vec4<f32>(sum_0_3));
    deliver(group.z, row + 0u * DOWN + 1u, col + 0u * ACROSS, vec4<f32>(sum_1_0));
    deliver(group.z, row + 0u * DOWN + 1u, col + 4u * ACROSS, vec4<f32>(sum_1_1));
    deliver(group.z, row + 0u * DOWN + 1u, col + 8u * ACROSS, vec4<f32>(sum_1_2));
    deliver(group.z, row + 0u * DOWN + 1u, col + 12u * ACROSS, vec4<f32>(sum_1_3));
    deliver(group.z, row + 0u * DOWN + 2u, col + 0u * ACROSS, vec4<f32>(sum_2_0));
    deliver(group.z, row + 0u * DOWN + 2u, col + 4u * ACROSS, vec4<f32>(sum_2_1));
    deliver(group.z, row + 0u * DOWN + 2u, col + 8u * ACROSS, vec4<f32>(sum_2_2));
    deliver(group.z, row + 0u * DOWN + 2u, col + 12u * ACROSS, vec4<f32>(sum_2_3));
    deliver(group.z, row + 0u * DOWN + 3u, col + 0u * ACROSS, vec4<f32>(sum_3_0));
    deliver(group.z, row + 0u * DOWN + 3u, col + 4u * ACROSS, vec4<f32>(sum_3_1));
    deliver(group.z, row + 0u * DOWN + 3u, col + 8u * ACROSS, vec4<f32>(sum_3_2));
    deliver(group.z, row + 0u * DOWN + 3u, col + 12u * ACROSS, vec4<f32>(sum_3_3));
    deliver(group.z, row + 4u * DOWN + 0u, col + 0u * ACROSS, vec4<f32>(sum_4_0));
    deliver(group.z, row + 4u * DOWN + 0u, col + 4u * ACROSS, vec4<f32>(sum_4_1));
    deliver(group.z, row + 4u * DOWN + 0u, col + 8u * ACROSS, vec4<f32>(sum_4_2));
    deliver(group.z, row + 4u * DOWN + 0u, col + 12u * ACROSS, vec4<f32>(sum_4_3));
    deliver(group.z, row + 4u * DOWN + 1u, col + 0u * ACROSS, vec4<f32>(sum_5_0));
    deliver(group.z, row + 4u * DOWN + 1u, col + 4u * ACROSS, vec4<f32>(sum_5_1));
    deliver(group.z, row + 4u * DOWN + 1u, col + 8u * ACROSS, vec4<f32>(sum_5_2));
    deliver(group.z, row + 4u * DOWN + 1u, col + 12u * ACROSS, vec4<f32>(sum_5_3));
    deliver(group.z, row + 4u * DOWN + 2u, col + 0u * ACROSS, vec4<f32>(sum_6_0));
    deliver(group.z, row + 4u * DOWN + 2u, col + 4u * ACROSS, vec4<f32>(sum_6_1));
    deliver(group.z, row + 4u * DOWN + 2u, col + 8u * ACROSS, vec4<f32>(sum_6_2));
    deliver(group.z, row + 4u * DOWN + 2u, col + 12u * ACROSS, vec4<f32>(sum_6_3));
    deliver(group.z, row + 4u * DOWN + 3u, col + 0u * ACROSS, vec4<f32>(sum_7_0));
    deliver(group.z, row + 4u * DOWN + 3u, col + 4u * ACROSS, vec4<f32>(sum_7_1));
    deliver(group.z, row + 4u * DOWN + 3u, col + 8u * ACROSS, vec4<f32>(sum_7_2));
    deliver(group.z, row + 4u * DOWN + 3u, col + 12u * ACROSS, vec4<f32>(sum_7_3));
}

// ---- Generated by wgbench for this workload; replaced on every run. ----

const M = 4096u;
const N = 4096u;
const K = 4096u;
const BATCH = 1u;
const TRANS_A = false;
const TRANS_B = false;
const ALPHA = 1.0f;
const BETA = 0.0f;
const ACC_F16 = false;
alias Acc = f32;

// a: f32. Positions count elements.
alias A_Type = f32;
const A_OFFSET = 0u;
const A_BATCH_STRIDE = 0u;
const A_HEAD_STRIDE = 0u;
const A_LD = 4096u;
const A_ROWS = 4096u;
const A_COLS = 4096u;
@group(0) @binding(0) var<storage, read> a: array<vec4<f32>>;

fn a_start(batch: u32, head: u32) -> u32 {
    return A_OFFSET + batch * A_BATCH_STRIDE + head * A_HEAD_STRIDE;
}

fn a_load4(i: u32) -> vec4<f32> {
    return a[i / 4u];
}

fn a_load(i: u32) -> f32 {
    return a_load4(i - i % 4u)[i % 4u];
}

// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn a_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f32> {
    var value = vec4<f32>();
    let i = start + row * A_LD + col;
    let row_inside = (A_ROWS % tile.x == 0u) | (row < A_ROWS);
    let whole = A_COLS % tile.y == 0u;
    if row_inside & (whole | (col < A_COLS)) {
        value = a[start / 4u + row * (A_LD / 4u) + col / 4u];
    }
    return value;
}

// b: f32. Positions count elements.
alias B_Type = f32;
const B_OFFSET = 0u;
const B_BATCH_STRIDE = 0u;
const B_HEAD_STRIDE = 0u;
const B_LD = 4096u;
const B_ROWS = 4096u;
const B_COLS = 4096u;
@group(0) @binding(1) var<storage, read> b: array<vec4<f32>>;

fn b_start(batch: u32, head: u32) -> u32 {
    return B_OFFSET + batch * B_BATCH_STRIDE + head * B_HEAD_STRIDE;
}

fn b_load4(i: u32) -> vec4<f32> {
    return b[i / 4u];
}

fn b_load(i: u32) -> f32 {
    return b_load4(i - i % 4u)[i % 4u];
}

// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn b_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f32> {
    var value = vec4<f32>();
    let i = start + row * B_LD + col;
    let row_inside = (B_ROWS % tile.x == 0u) | (row < B_ROWS);
    let whole = B_COLS % tile.y == 0u;
    if row_inside & (whole | (col < B_COLS)) {
        value = b[start / 4u + row * (B_LD / 4u) + col / 4u];
    }
    return value;
}

// c: f32. Positions count elements.
alias C_Type = f32;
const C_OFFSET = 0u;
const C_BATCH_STRIDE = 0u;
const C_HEAD_STRIDE = 0u;
const C_LD = 4096u;
const C_ROWS = 4096u;
const C_COLS = 4096u;
@group(0) @binding(4) var<storage, read_write> c: array<vec4<f32>>;

fn c_start(batch: u32, head: u32) -> u32 {
    return C_OFFSET + batch * C_BATCH_STRIDE + head * C_HEAD_STRIDE;
}

// Four elements of a row from `col`, a multiple of four. Those outside the matrix are dropped.
fn c_write4(start: u32, row: u32, col: u32, value: vec4<f32>) {
    let i = start + row * C_LD + col;
    if (row < C_ROWS) & (col < C_COLS) {
        c[i / 4u] = vec4<f32>(value);
    }
}

// Element (row, k) of op(A).
fn a_at(batch: u32, row: u32, k: u32) -> A_Type {
    return a_load(a_start(batch, 0u) + select(row * A_LD + k, k * A_LD + row, TRANS_A));
}

// Element (k, col) of op(B).
fn b_at(batch: u32, k: u32, col: u32) -> B_Type {
    return b_load(b_start(batch, 0u) + select(k * B_LD + col, col * B_LD + k, TRANS_B));
}

// The first row and column of a workgroup's `tile`. Workgroups that start together go down `band`
// rows of tiles before they go across, so that what they read fits the cache.
fn corner_of(group: vec2<u32>, tile: vec2<u32>, band: u32) -> vec2<u32> {
    let tiles = (vec2(M, N) + tile - 1u) / tile;
    let first = group.y / band * band;
    let height = select(min(band, tiles.x - first), band, tiles.x % band == 0u);
    let index = group.y % band * tiles.y + group.x;
    return vec2(first + index % height, index / height) * tile;
}

// Turns four adjacent sums into elements of C, and writes those that lie inside it.
fn finish4(batch: u32, row: u32, col: u32, sums: vec4<f32>) {
    var value = sums;
    value *= ALPHA;
    c_write4(c_start(batch, 0u), row, col, value);
}

// A tile that divides no matrix, for reads that must test every edge.
const ANY_PLACE = vec2(0x80000000u);

// ---- End of the generated part. ----
