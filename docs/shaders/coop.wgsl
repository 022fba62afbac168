// gemm/f16/m=4096, as an H100 runs it. A test writes this file from the template in shaders/.

//! bindings: a*8, b*8, c_in*4, carry*4, c*4
//! include: gemm
//! grid main: N / TILE_N, M / TILE_M, PLANES
//
// GEMM on the matrix units. A workgroup computes a tile of C, and each subgroup one part of that tile, as
// SIDE × SIDE cooperative matrices.
//
//                         ┌──── TILE_N ────┐
//                  TILE_K │     b_tile     │
//              TILE_K     └────────────────┘
//            ┌────────┐   ┌────────┬───────┐
//            │        │   │ part 0 │   1   │ PART_M
//     TILE_M │ a_tile │   ├────────┼───────┤
//            │        │   │   2    │   3   │
//            └────────┘   └────────┴───────┘
//                           PART_N
//
// The inputs pass through workgroup memory, padded with zeros at the edges, so any shape runs here. The next
// AHEAD tiles along K are fetched into registers while the last of the present ones is multiplied, or with the
// parameter `early` while all of them are. A small tile has few parts, so TEAMS subgroups may share each part: they
// take turns along K, and add up their sums at the end.

enable f16;
enable wgpu_cooperative_matrix;
// Matrix operations need a uniform subgroup, but naga can only tell a uniform workgroup.
diagnostic(off, derivative_uniformity);

const TILE_M = 128u;
const TILE_N = 128u;
const TILE_K = 32u;
const PART_M = 64u;
const PART_N = 64u;
const TEAMS = 1u;
const AHEAD = 2u;
// With two buffers a tile needs one barrier in place of two.
const BUFFERS = 1u;
const SIDE = 16u;
const PADDING = 2u;
// How far along K one trip of the loop goes.
const REACH = AHEAD * TILE_K;

const_assert TILE_M % PART_M == 0u && TILE_N % PART_N == 0u;
const_assert PART_M % SIDE == 0u && PART_N % SIDE == 0u && TILE_K % (TEAMS * SIDE) == 0u;
const_assert BUFFERS == 1u || BUFFERS == 2u;
const_assert TRANS_A == false && TRANS_B == false;

alias Input = A_Type;
alias Left = coop_mat16x16<Input, A>;
alias Right = coop_mat16x16<Input, B>;
alias Sums = coop_mat16x16<Acc, C>;

// A block of a, as stored. Sixteen bytes of padding put each row in different banks.
const A_BLOCK = vec2(128u, 32u);
const A_PITCH = A_BLOCK.y / 4u + PADDING;
const A_SIZE = A_BLOCK.x * A_PITCH;
const A_PIECES = A_BLOCK.x * A_BLOCK.y / 8u;
alias A_Piece = mat2x4<A_Type>;
var<workgroup> a_tile: array<vec4<Input>, A_SIZE * 1u>;

// The row and column of an invocation's piece. Where a round covers whole rows, rounds differ
// by a constant, which costs no register.
fn a_place(thread: u32, round: u32) -> vec2<u32> {
    const ACROSS = A_BLOCK.y / 8u;
    // Eight neighbours write two short rows at once. Rows four apart share no bank; adjacent ones do.
    if ACROSS == 4u && THREADS % 32u == 0u && A_BLOCK.x % 8u == 0u {
        let row = thread / 32u * 8u + thread / 4u % 2u * 4u + thread / 8u % 4u;
        return vec2(row + round * (THREADS / ACROSS), thread % ACROSS * 8u);
    }
    if THREADS % ACROSS == 0u {
        return vec2(thread / ACROSS + round * (THREADS / ACROSS), thread % ACROSS * 8u);
    }
    let piece = thread + round * THREADS;
    return vec2(piece / ACROSS, piece % ACROSS * 8u);
}

fn a_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> A_Piece {
    if A_PIECES % THREADS != 0u && thread + round * THREADS >= A_PIECES {
        return A_Piece();
    }
    let at = corner + a_place(thread, round);
    return a_read8(start, at.x, at.y, vec2(TILE_M, REACH));
}

fn a_stage(buffer: u32, thread: u32, round: u32, piece: mat2x4<Input>) {
    if A_PIECES % THREADS == 0u || thread + round * THREADS < A_PIECES {
        let place = a_place(thread, round);
        let i = buffer * A_SIZE + place.x * A_PITCH + place.y / 4u;
        a_tile[i] = piece[0];
        a_tile[i + 1u] = piece[1];
    }
}

// A block of b, as stored. Sixteen bytes of padding put each row in different banks.
const B_BLOCK = vec2(32u, 128u);
const B_PITCH = B_BLOCK.y / 4u + PADDING;
const B_SIZE = B_BLOCK.x * B_PITCH;
const B_PIECES = B_BLOCK.x * B_BLOCK.y / 8u;
alias B_Piece = mat2x4<B_Type>;
var<workgroup> b_tile: array<vec4<Input>, B_SIZE * 1u>;

// The row and column of an invocation's piece. Where a round covers whole rows, rounds differ
// by a constant, which costs no register.
fn b_place(thread: u32, round: u32) -> vec2<u32> {
    const ACROSS = B_BLOCK.y / 8u;
    // Eight neighbours write two short rows at once. Rows four apart share no bank; adjacent ones do.
    if ACROSS == 4u && THREADS % 32u == 0u && B_BLOCK.x % 8u == 0u {
        let row = thread / 32u * 8u + thread / 4u % 2u * 4u + thread / 8u % 4u;
        return vec2(row + round * (THREADS / ACROSS), thread % ACROSS * 8u);
    }
    if THREADS % ACROSS == 0u {
        return vec2(thread / ACROSS + round * (THREADS / ACROSS), thread % ACROSS * 8u);
    }
    let piece = thread + round * THREADS;
    return vec2(piece / ACROSS, piece % ACROSS * 8u);
}

fn b_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> B_Piece {
    if B_PIECES % THREADS != 0u && thread + round * THREADS >= B_PIECES {
        return B_Piece();
    }
    let at = corner + b_place(thread, round);
    return b_read8(start, at.x, at.y, vec2(REACH, TILE_N));
}

fn b_stage(buffer: u32, thread: u32, round: u32, piece: mat2x4<Input>) {
    if B_PIECES % THREADS == 0u || thread + round * THREADS < B_PIECES {
        let place = b_place(thread, round);
        let i = buffer * B_SIZE + place.x * B_PITCH + place.y / 4u;
        b_tile[i] = piece[0];
        b_tile[i + 1u] = piece[1];
    }
}

// A pipeline may get any subgroup size that the adapter has. There are enough invocations for the
// largest; at a smaller one the spare subgroups only help to copy.
const PARTS = (TILE_M / PART_M) * (TILE_N / PART_N);
const WORKERS = PARTS * TEAMS;
const THREADS = WORKERS * 32u;
const LANES = min(32u, SIDE * SIDE / 4u);

// A matrix's elements cannot be read, so each part's sums leave through here, a matrix at a time.
const OUT_QUADS = SIDE * SIDE / 4u;
var<workgroup> outbox: array<vec4<Acc>, WORKERS * OUT_QUADS>;

fn sync_part() {
    subgroupBarrier();
}

fn is_worker(subgroup: u32) -> bool {
    return true;
}

fn part_of(subgroup: u32) -> vec2<u32> {
    return vec2(subgroup % PARTS / (TILE_N / PART_N) * PART_M, subgroup % (TILE_N / PART_N) * PART_N);
}

fn sync_outbox() {
    sync_part();
}

// TOGETHER matrices that lie side by side are written as one strip, so that each store covers long runs of memory.
// A lane has the same four columns in every few rows, and the teams take turns over those rows.
const TOGETHER = 4u;
const STRIP_QUADS = TOGETHER * SIDE / 4u;
const ROWS_AT_ONCE = TEAMS * LANES / STRIP_QUADS;
const ROUNDS = (SIDE + ROWS_AT_ONCE - 1u) / ROWS_AT_ONCE;
const_assert LANES % STRIP_QUADS == 0u && PART_N % (TOGETHER * SIDE) == 0u;
alias Strip = array<vec4<f32>, ROUNDS>;

fn strip_row(subgroup: u32, lane: u32, round: u32) -> u32 {
    return round * ROWS_AT_ONCE + (subgroup / PARTS % TEAMS * LANES + lane) / STRIP_QUADS;
}

// Adds up the teams' matrices in the outbox, which are number `matrix` of the strip, for the lanes that will write them.
fn collect(strip: ptr<function, Strip>, matrix: u32, subgroup: u32, lane: u32) {
    sync_outbox();
    if lane % STRIP_QUADS / (SIDE / 4u) == matrix {
        for (var round = 0u; round < ROUNDS; round++) {
            let quad = strip_row(subgroup, lane % LANES, round) % SIDE * (SIDE / 4u) + lane % (SIDE / 4u);
            var sums = vec4<f32>(outbox[subgroup % PARTS * OUT_QUADS + quad]);
            for (var team = 1u; team < TEAMS; team++) {
                sums += vec4<f32>(outbox[(team * PARTS + subgroup % PARTS) * OUT_QUADS + quad]);
            }
            (*strip)[round] = sums;
        }
    }
    sync_outbox();
}

// Writes the strip, times this lane's `scale`, to C at `corner`.
fn write_strip(strip: Strip, plane: u32, corner: vec2<u32>, subgroup: u32, lane: u32, scale: f32) {
    if lane < LANES && is_worker(subgroup) {
        if SIDE % ROWS_AT_ONCE == 0u || strip_row(subgroup, lane, 0u) < SIDE {
            let at = corner + vec2(strip_row(subgroup, lane, 0u), lane % STRIP_QUADS * 4u);
            deliver(plane, at.x, at.y, strip[0] * scale);
        }
        if SIDE % ROWS_AT_ONCE == 0u || strip_row(subgroup, lane, 1u) < SIDE {
            let at = corner + vec2(strip_row(subgroup, lane, 1u), lane % STRIP_QUADS * 4u);
            deliver(plane, at.x, at.y, strip[1] * scale);
        }
        if SIDE % ROWS_AT_ONCE == 0u || strip_row(subgroup, lane, 2u) < SIDE {
            let at = corner + vec2(strip_row(subgroup, lane, 2u), lane % STRIP_QUADS * 4u);
            deliver(plane, at.x, at.y, strip[2] * scale);
        }
        if SIDE % ROWS_AT_ONCE == 0u || strip_row(subgroup, lane, 3u) < SIDE {
            let at = corner + vec2(strip_row(subgroup, lane, 3u), lane % STRIP_QUADS * 4u);
            deliver(plane, at.x, at.y, strip[3] * scale);
        }
        if SIDE % ROWS_AT_ONCE == 0u || strip_row(subgroup, lane, 4u) < SIDE {
            let at = corner + vec2(strip_row(subgroup, lane, 4u), lane % STRIP_QUADS * 4u);
            deliver(plane, at.x, at.y, strip[4] * scale);
        }
        if SIDE % ROWS_AT_ONCE == 0u || strip_row(subgroup, lane, 5u) < SIDE {
            let at = corner + vec2(strip_row(subgroup, lane, 5u), lane % STRIP_QUADS * 4u);
            deliver(plane, at.x, at.y, strip[5] * scale);
        }
        if SIDE % ROWS_AT_ONCE == 0u || strip_row(subgroup, lane, 6u) < SIDE {
            let at = corner + vec2(strip_row(subgroup, lane, 6u), lane % STRIP_QUADS * 4u);
            deliver(plane, at.x, at.y, strip[6] * scale);
        }
        if SIDE % ROWS_AT_ONCE == 0u || strip_row(subgroup, lane, 7u) < SIDE {
            let at = corner + vec2(strip_row(subgroup, lane, 7u), lane % STRIP_QUADS * 4u);
            deliver(plane, at.x, at.y, strip[7] * scale);
        }
    }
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

// Where in its tile an input has the element of row or column `line`, and of term `k`.
fn a_index(line: u32, k: u32) -> u32 {
    return line * A_PITCH + k / 4u;
}

fn b_index(line: u32, k: u32) -> u32 {
    return k * B_PITCH + line / 4u;
}

fn a_matrix(part: u32, line: u32, k: u32) -> Left {
    return coopLoadT<Left>(&a_tile[part + a_index(line, k)], A_PITCH);
}

fn b_matrix(part: u32, line: u32, k: u32) -> Right {
    return coopLoadT<Right>(&b_tile[part + b_index(line, k)], B_PITCH);
}

fn hand_over(sums: Sums, strip: ptr<function, Strip>, matrix: u32, subgroup: u32, lane: u32) {
    if is_worker(subgroup) {
        coopStoreT(sums, &outbox[subgroup * OUT_QUADS], SIDE / 4u);
    }
    collect(strip, matrix, subgroup, lane);
}

fn write_sums(strip: Strip, plane: u32, corner: vec2<u32>, subgroup: u32, lane: u32) {
    var scale = 1.0;
    write_strip(strip, plane, corner, subgroup, lane, scale);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let batch = group.z / SPLITS;
    let span = span_of(group.z);
    let corner = corner_of(group.xy, vec2(TILE_M, TILE_N), 8u);
    let part = part_of(subgroup);
    let turn = subgroup / PARTS % TEAMS * SIDE;
    let a_first = a_start(batch, 0u);
    let b_first = b_start(batch, 0u);

    var sum_0_0 = Sums(); var sum_0_1 = Sums(); var sum_0_2 = Sums(); var sum_0_3 = Sums();
    var sum_1_0 = Sums(); var sum_1_1 = Sums(); var sum_1_2 = Sums(); var sum_1_3 = Sums();
    var sum_2_0 = Sums(); var sum_2_1 = Sums(); var sum_2_2 = Sums(); var sum_2_3 = Sums();
    var sum_3_0 = Sums(); var sum_3_1 = Sums(); var sum_3_2 = Sums(); var sum_3_3 = Sums();

    var a_0_0 = a_fetch(a_first, vec2(corner.x, span.x), thread, 0u);
    var a_0_1 = a_fetch(a_first, vec2(corner.x, span.x), thread, 1u);
    var a_0_2 = a_fetch(a_first, vec2(corner.x, span.x), thread, 2u);
    var a_0_3 = a_fetch(a_first, vec2(corner.x, span.x), thread, 3u);
    var b_0_0 = b_fetch(b_first, vec2(span.x, corner.y), thread, 0u);
    var b_0_1 = b_fetch(b_first, vec2(span.x, corner.y), thread, 1u);
    var b_0_2 = b_fetch(b_first, vec2(span.x, corner.y), thread, 2u);
    var b_0_3 = b_fetch(b_first, vec2(span.x, corner.y), thread, 3u);
    var a_1_0 = a_fetch(a_first, vec2(corner.x, span.x + 1u * TILE_K), thread, 0u);
    var a_1_1 = a_fetch(a_first, vec2(corner.x, span.x + 1u * TILE_K), thread, 1u);
    var a_1_2 = a_fetch(a_first, vec2(corner.x, span.x + 1u * TILE_K), thread, 2u);
    var a_1_3 = a_fetch(a_first, vec2(corner.x, span.x + 1u * TILE_K), thread, 3u);
    var b_1_0 = b_fetch(b_first, vec2(span.x + 1u * TILE_K, corner.y), thread, 0u);
    var b_1_1 = b_fetch(b_first, vec2(span.x + 1u * TILE_K, corner.y), thread, 1u);
    var b_1_2 = b_fetch(b_first, vec2(span.x + 1u * TILE_K, corner.y), thread, 2u);
    var b_1_3 = b_fetch(b_first, vec2(span.x + 1u * TILE_K, corner.y), thread, 3u);

    for (var k = span.x; k < span.y; k += REACH) {
        {
            let buffer = (k / TILE_K + 0u) % BUFFERS;
            a_stage(buffer, thread, 0u, a_0_0);
            a_stage(buffer, thread, 1u, a_0_1);
            a_stage(buffer, thread, 2u, a_0_2);
            a_stage(buffer, thread, 3u, a_0_3);
            b_stage(buffer, thread, 0u, b_0_0);
            b_stage(buffer, thread, 1u, b_0_1);
            b_stage(buffer, thread, 2u, b_0_2);
            b_stage(buffer, thread, 3u, b_0_3);
            workgroupBarrier();
            let a_part = buffer * A_SIZE + a_index(part.x, turn);
            let b_part = buffer * B_SIZE + b_index(part.y, turn);
            if is_worker(subgroup) {
                {
                    let a0 = a_matrix(a_part, 0u, 0u);
                    let a1 = a_matrix(a_part, 16u, 0u);
                    let a2 = a_matrix(a_part, 32u, 0u);
                    let a3 = a_matrix(a_part, 48u, 0u);
                    let b0 = b_matrix(b_part, 0u, 0u);
                    sum_0_0 = coopMultiplyAdd(a0, b0, sum_0_0);
                    sum_1_0 = coopMultiplyAdd(a1, b0, sum_1_0);
                    sum_2_0 = coopMultiplyAdd(a2, b0, sum_2_0);
                    sum_3_0 = coopMultiplyAdd(a3, b0, sum_3_0);
                    let b1 = b_matrix(b_part, 16u, 0u);
                    sum_0_1 = coopMultiplyAdd(a0, b1, sum_0_1);
                    sum_1_1 = coopMultiplyAdd(a1, b1, sum_1_1);
                    sum_2_1 = coopMultiplyAdd(a2, b1, sum_2_1);
                    sum_3_1 = coopMultiplyAdd(a3, b1, sum_3_1);
                    let b2 = b_matrix(b_part, 32u, 0u);
                    sum_0_2 = coopMultiplyAdd(a0, b2, sum_0_2);
                    sum_1_2 = coopMultiplyAdd(a1, b2, sum_1_2);
                    sum_2_2 = coopMultiplyAdd(a2, b2, sum_2_2);
                    sum_3_2 = coopMultiplyAdd(a3, b2, sum_3_2);
                    let b3 = b_matrix(b_part, 48u, 0u);
                    sum_0_3 = coopMultiplyAdd(a0, b3, sum_0_3);
                    sum_1_3 = coopMultiplyAdd(a1, b3, sum_1_3);
                    sum_2_3 = coopMultiplyAdd(a2, b3, sum_2_3);
                    sum_3_3 = coopMultiplyAdd(a3, b3, sum_3_3);
                }
                {
                    let a0 = a_matrix(a_part, 0u, 16u);
                    let a1 = a_matrix(a_part, 16u, 16u);
                    let a2 = a_matrix(a_part, 32u, 16u);
                    let a3 = a_matrix(a_part, 48u, 16u);
                    let b0 = b_matrix(b_part, 0u, 16u);
                    sum_0_0 = coopMultiplyAdd(a0, b0, sum_0_0);
                    sum_1_0 = coopMultiplyAdd(a1, b0, sum_1_0);
                    sum_2_0 = coopMultiplyAdd(a2, b0, sum_2_0);
                    sum_3_0 = coopMultiplyAdd(a3, b0, sum_3_0);
                    let b1 = b_matrix(b_part, 16u, 16u);
                    sum_0_1 = coopMultiplyAdd(a0, b1, sum_0_1);
                    sum_1_1 = coopMultiplyAdd(a1, b1, sum_1_1);
                    sum_2_1 = coopMultiplyAdd(a2, b1, sum_2_1);
                    sum_3_1 = coopMultiplyAdd(a3, b1, sum_3_1);
                    let b2 = b_matrix(b_part, 32u, 16u);
                    sum_0_2 = coopMultiplyAdd(a0, b2, sum_0_2);
                    sum_1_2 = coopMultiplyAdd(a1, b2, sum_1_2);
                    sum_2_2 = coopMultiplyAdd(a2, b2, sum_2_2);
                    sum_3_2 = coopMultiplyAdd(a3, b2, sum_3_2);
                    let b3 = b_matrix(b_part, 48u, 16u);
                    sum_0_3 = coopMultiplyAdd(a0, b3, sum_0_3);
                    sum_1_3 = coopMultiplyAdd(a1, b3, sum_1_3);
                    sum_2_3 = coopMultiplyAdd(a2, b3, sum_2_3);
                    sum_3_3 = coopMultiplyAdd(a3, b3, sum_3_3);
                }
            }
            if BUFFERS == 1u {
                workgroupBarrier();
            }
        }
        {
            let buffer = (k / TILE_K + 1u) % BUFFERS;
            a_stage(buffer, thread, 0u, a_1_0);
            a_stage(buffer, thread, 1u, a_1_1);
            a_stage(buffer, thread, 2u, a_1_2);
            a_stage(buffer, thread, 3u, a_1_3);
            b_stage(buffer, thread, 0u, b_1_0);
            b_stage(buffer, thread, 1u, b_1_1);
            b_stage(buffer, thread, 2u, b_1_2);
            b_stage(buffer, thread, 3u, b_1_3);
            workgroupBarrier();
            // The branch also keeps the driver from moving these loads to after the products.
            if k + REACH < span.y {
                a_0_0 = a_fetch(a_first, vec2(corner.x, k + REACH), thread, 0u);
                a_0_1 = a_fetch(a_first, vec2(corner.x, k + REACH), thread, 1u);
                a_0_2 = a_fetch(a_first, vec2(corner.x, k + REACH), thread, 2u);
                a_0_3 = a_fetch(a_first, vec2(corner.x, k + REACH), thread, 3u);
                b_0_0 = b_fetch(b_first, vec2(k + REACH, corner.y), thread, 0u);
                b_0_1 = b_fetch(b_first, vec2(k + REACH, corner.y), thread, 1u);
                b_0_2 = b_fetch(b_first, vec2(k + REACH, corner.y), thread, 2u);
                b_0_3 = b_fetch(b_first, vec2(k + REACH, corner.y), thread, 3u);
                a_1_0 = a_fetch(a_first, vec2(corner.x, k + REACH + 1u * TILE_K), thread, 0u);
                a_1_1 = a_fetch(a_first, vec2(corner.x, k + REACH + 1u * TILE_K), thread, 1u);
                a_1_2 = a_fetch(a_first, vec2(corner.x, k + REACH + 1u * TILE_K), thread, 2u);
                a_1_3 = a_fetch(a_first, vec2(corner.x, k + REACH + 1u * TILE_K), thread, 3u);
                b_1_0 = b_fetch(b_first, vec2(k + REACH + 1u * TILE_K, corner.y), thread, 0u);
                b_1_1 = b_fetch(b_first, vec2(k + REACH + 1u * TILE_K, corner.y), thread, 1u);
                b_1_2 = b_fetch(b_first, vec2(k + REACH + 1u * TILE_K, corner.y), thread, 2u);
                b_1_3 = b_fetch(b_first, vec2(k + REACH + 1u * TILE_K, corner.y), thread, 3u);
            }
            let a_part = buffer * A_SIZE + a_index(part.x, turn);
            let b_part = buffer * B_SIZE + b_index(part.y, turn);
            if is_worker(subgroup) {
                {
                    let a0 = a_matrix(a_part, 0u, 0u);
                    let a1 = a_matrix(a_part, 16u, 0u);
                    let a2 = a_matrix(a_part, 32u, 0u);
                    let a3 = a_matrix(a_part, 48u, 0u);
                    let b0 = b_matrix(b_part, 0u, 0u);
                    sum_0_0 = coopMultiplyAdd(a0, b0, sum_0_0);
                    sum_1_0 = coopMultiplyAdd(a1, b0, sum_1_0);
                    sum_2_0 = coopMultiplyAdd(a2, b0, sum_2_0);
                    sum_3_0 = coopMultiplyAdd(a3, b0, sum_3_0);
                    let b1 = b_matrix(b_part, 16u, 0u);
                    sum_0_1 = coopMultiplyAdd(a0, b1, sum_0_1);
                    sum_1_1 = coopMultiplyAdd(a1, b1, sum_1_1);
                    sum_2_1 = coopMultiplyAdd(a2, b1, sum_2_1);
                    sum_3_1 = coopMultiplyAdd(a3, b1, sum_3_1);
                    let b2 = b_matrix(b_part, 32u, 0u);
                    sum_0_2 = coopMultiplyAdd(a0, b2, sum_0_2);
                    sum_1_2 = coopMultiplyAdd(a1, b2, sum_1_2);
                    sum_2_2 = coopMultiplyAdd(a2, b2, sum_2_2);
                    sum_3_2 = coopMultiplyAdd(a3, b2, sum_3_2);
                    let b3 = b_matrix(b_part, 48u, 0u);
                    sum_0_3 = coopMultiplyAdd(a0, b3, sum_0_3);
                    sum_1_3 = coopMultiplyAdd(a1, b3, sum_1_3);
                    sum_2_3 = coopMultiplyAdd(a2, b3, sum_2_3);
                    sum_3_3 = coopMultiplyAdd(a3, b3, sum_3_3);
                }
                {
                    let a0 = a_matrix(a_part, 0u, 16u);
                    let a1 = a_matrix(a_part, 16u, 16u);
                    let a2 = a_matrix(a_part, 32u, 16u);
                    let a3 = a_matrix(a_part, 48u, 16u);
                    let b0 = b_matrix(b_part, 0u, 16u);
                    sum_0_0 = coopMultiplyAdd(a0, b0, sum_0_0);
                    sum_1_0 = coopMultiplyAdd(a1, b0, sum_1_0);
                    sum_2_0 = coopMultiplyAdd(a2, b0, sum_2_0);
                    sum_3_0 = coopMultiplyAdd(a3, b0, sum_3_0);
                    let b1 = b_matrix(b_part, 16u, 16u);
                    sum_0_1 = coopMultiplyAdd(a0, b1, sum_0_1);
                    sum_1_1 = coopMultiplyAdd(a1, b1, sum_1_1);
                    sum_2_1 = coopMultiplyAdd(a2, b1, sum_2_1);
                    sum_3_1 = coopMultiplyAdd(a3, b1, sum_3_1);
                    let b2 = b_matrix(b_part, 32u, 16u);
                    sum_0_2 = coopMultiplyAdd(a0, b2, sum_0_2);
                    sum_1_2 = coopMultiplyAdd(a1, b2, sum_1_2);
                    sum_2_2 = coopMultiplyAdd(a2, b2, sum_2_2);
                    sum_3_2 = coopMultiplyAdd(a3, b2, sum_3_2);
                    let b3 = b_matrix(b_part, 48u, 16u);
                    sum_0_3 = coopMultiplyAdd(a0, b3, sum_0_3);
                    sum_1_3 = coopMultiplyAdd(a1, b3, sum_1_3);
                    sum_2_3 = coopMultiplyAdd(a2, b3, sum_2_3);
                    sum_3_3 = coopMultiplyAdd(a3, b3, sum_3_3);
                }
            }
            if BUFFERS == 1u {
                workgroupBarrier();
            }
        }
    }

    var strip = Strip();
    hand_over(sum_0_0, &strip, 0u, subgroup, lane);
    hand_over(sum_0_1, &strip, 1u, subgroup, lane);
    hand_over(sum_0_2, &strip, 2u, subgroup, lane);
    hand_over(sum_0_3, &strip, 3u, subgroup, lane);
    write_sums(strip, group.z, corner + part + vec2(0u, 0u), subgroup, lane);
    hand_over(sum_1_0, &strip, 0u, subgroup, lane);
    hand_over(sum_1_1, &strip, 1u, subgroup, lane);
    hand_over(sum_1_2, &strip, 2u, subgroup, lane);
    hand_over(sum_1_3, &strip, 3u, subgroup, lane);
    write_sums(strip, group.z, corner + part + vec2(16u, 0u), subgroup, lane);
    hand_over(sum_2_0, &strip, 0u, subgroup, lane);
    hand_over(sum_2_1, &strip, 1u, subgroup, lane);
    hand_over(sum_2_2, &strip, 2u, subgroup, lane);
    hand_over(sum_2_3, &strip, 3u, subgroup, lane);
    write_sums(strip, group.z, corner + part + vec2(32u, 0u), subgroup, lane);
    hand_over(sum_3_0, &strip, 0u, subgroup, lane);
    hand_over(sum_3_1, &strip, 1u, subgroup, lane);
    hand_over(sum_3_2, &strip, 2u, subgroup, lane);
    hand_over(sum_3_3, &strip, 3u, subgroup, lane);
    write_sums(strip, group.z, corner + part + vec2(48u, 0u), subgroup, lane);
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

// a: f16. Positions count elements.
alias A_Type = f16;
const A_OFFSET = 0u;
const A_BATCH_STRIDE = 0u;
const A_HEAD_STRIDE = 0u;
const A_LD = 4096u;
const A_ROWS = 4096u;
const A_COLS = 4096u;
@group(0) @binding(0) var<storage, read> a: array<vec4<u32>>;

fn a_start(batch: u32, head: u32) -> u32 {
    return A_OFFSET + batch * A_BATCH_STRIDE + head * A_HEAD_STRIDE;
}

fn a_unpack(pair: u32) -> vec2<f16> {
    return bitcast<vec2<f16>>(pair);
}

fn a_load4(i: u32) -> vec4<f16> {
    let pairs = select(a[i / 8u].xy, a[i / 8u].zw, i % 8u != 0u);
    return vec4(a_unpack(pairs.x), a_unpack(pairs.y));
}

fn a_load(i: u32) -> f16 {
    return a_load4(i - i % 4u)[i % 4u];
}

// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn a_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f16> {
    var value = vec4<f16>();
    let i = start + row * A_LD + col;
    let row_inside = (A_ROWS % tile.x == 0u) | (row < A_ROWS);
    let whole = A_COLS % tile.y == 0u;
    if row_inside & (whole | (col < A_COLS)) {
        value = a_load4(i);
    }
    return value;
}

// Eight elements from a multiple of eight, as they are stored.
fn a_pairs8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<u32> {
    var pairs = vec4<u32>();
    if ((A_ROWS % tile.x == 0u) | (row < A_ROWS)) & ((A_COLS % tile.y == 0u) | (col < A_COLS)) {
        pairs = a[start / 8u + row * (A_LD / 8u) + col / 8u];
    }
    return pairs;
}

// Like `a_read4`, for eight elements from a multiple of eight. It is one load where they are 16 aligned bytes.
fn a_read8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> mat2x4<f16> {
    let pairs = a_pairs8(start, row, col, tile);
    return mat2x4(bitcast<vec4<f16>>(pairs.xy), bitcast<vec4<f16>>(pairs.zw));
}

// b: f16. Positions count elements.
alias B_Type = f16;
const B_OFFSET = 0u;
const B_BATCH_STRIDE = 0u;
const B_HEAD_STRIDE = 0u;
const B_LD = 4096u;
const B_ROWS = 4096u;
const B_COLS = 4096u;
@group(0) @binding(1) var<storage, read> b: array<vec4<u32>>;

fn b_start(batch: u32, head: u32) -> u32 {
    return B_OFFSET + batch * B_BATCH_STRIDE + head * B_HEAD_STRIDE;
}

fn b_unpack(pair: u32) -> vec2<f16> {
    return bitcast<vec2<f16>>(pair);
}

fn b_load4(i: u32) -> vec4<f16> {
    let pairs = select(b[i / 8u].xy, b[i / 8u].zw, i % 8u != 0u);
    return vec4(b_unpack(pairs.x), b_unpack(pairs.y));
}

fn b_load(i: u32) -> f16 {
    return b_load4(i - i % 4u)[i % 4u];
}

// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn b_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f16> {
    var value = vec4<f16>();
    let i = start + row * B_LD + col;
    let row_inside = (B_ROWS % tile.x == 0u) | (row < B_ROWS);
    let whole = B_COLS % tile.y == 0u;
    if row_inside & (whole | (col < B_COLS)) {
        value = b_load4(i);
    }
    return value;
}

// Eight elements from a multiple of eight, as they are stored.
fn b_pairs8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<u32> {
    var pairs = vec4<u32>();
    if ((B_ROWS % tile.x == 0u) | (row < B_ROWS)) & ((B_COLS % tile.y == 0u) | (col < B_COLS)) {
        pairs = b[start / 8u + row * (B_LD / 8u) + col / 8u];
    }
    return pairs;
}

// Like `b_read4`, for eight elements from a multiple of eight. It is one load where they are 16 aligned bytes.
fn b_read8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> mat2x4<f16> {
    let pairs = b_pairs8(start, row, col, tile);
    return mat2x4(bitcast<vec4<f16>>(pairs.xy), bitcast<vec4<f16>>(pairs.zw));
}

// c: f16. Positions count elements.
alias C_Type = f16;
const C_OFFSET = 0u;
const C_BATCH_STRIDE = 0u;
const C_HEAD_STRIDE = 0u;
const C_LD = 4096u;
const C_ROWS = 4096u;
const C_COLS = 4096u;
@group(0) @binding(4) var<storage, read_write> c: array<vec4<f16>>;

fn c_start(batch: u32, head: u32) -> u32 {
    return C_OFFSET + batch * C_BATCH_STRIDE + head * C_HEAD_STRIDE;
}

// Four elements of a row from `col`, a multiple of four. Those outside the matrix are dropped.
fn c_write4(start: u32, row: u32, col: u32, value: vec4<f32>) {
    let i = start + row * C_LD + col;
    if (row < C_ROWS) & (col < C_COLS) {
        c[i / 4u] = vec4<f16>(value);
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
