// gemm/f16/m=1,n=4096,k=4096,weights=q4_0, as an H100 runs it. A test writes this file from the template in shaders/.

//! bindings: a*8, b*8, c_in*4, carry*4, c*4
//! include: gemm
//! grid: N / TILE_N, M / ROWS, BATCH
//
// GEMM for a few rows of A, as in decoding. It is bound by reading B, so each element of B is read once, straight
// from memory, with several loads of 16 bytes in flight for each invocation.
//
// A workgroup computes ROWS × TILE_N of C. Its invocations form LANES along N and SLICES along K. Each has QUADS
// times four columns, and every SLICES-th piece of K. The slices are then summed in workgroup memory.
//
//             slice 0   1   2   3   0   1 …  → K
//           ┌─────────┬───┬───┬───┬───┬──
//    lane 0 │         │   │   │   │   │       a transposed B
//    lane 1 │         │   │   │   │   │
//
// Neighbouring invocations lie along whichever of the two is adjacent in B.

enable f16;
const ROWS = 1u;
const LANES = 1u;
const SLICES = 128u;
const QUADS = 1u;
const UNROLL = 1u;
const PIECE = 32u;
const THREADS = LANES * SLICES;
const TILE_N = LANES * QUADS * 4u;
// How far along K one trip of the loop goes.
const REACH = UNROLL * SLICES * PIECE;
const_assert TRANS_B == true && SLICES % LEFT == 0u;

// For each of TOGETHER sums of each lane, what every slice has of it.
const TOGETHER = 1u;
const PITCH = SLICES + 1u;
// The first round of adding them up leaves this many.
const LEFT = 1u << (firstLeadingBit(SLICES) / 2u);
var<workgroup> partial: array<vec4<f32>, TOGETHER * LANES * PITCH>;

fn a_or_zero(batch: u32, row: u32, k: u32) -> f32 {
    var value = 0.0;
    if ((M % ROWS == 0u) | (row < M)) & ((K % REACH == 0u) | (k < K)) {
        value = f32(a_at(batch, row, k));
    }
    return value;
}

fn add_dot(sum: f32, left: vec4<f32>, right: vec4<f32>) -> f32 {
    return fma(left.w, right.w, fma(left.z, right.z, fma(left.y, right.y, fma(left.x, right.x, sum))));
}

// Adds the products of 32 `terms` with a run of weights. The codes are multiplied first and scaled afterwards,
// which saves an operation for each weight. `totals` has the sum of each 16 terms.
fn add_run(sum: f32, terms: array<vec4<f32>, 8>, totals: vec2<f32>, run: B_Run) -> f32 {
    var dots = vec2<f32>();
    dots[0] = add_dot(dots[0], terms[0], run.codes[0]);
    dots[0] = add_dot(dots[0], terms[1], run.codes[1]);
    dots[0] = add_dot(dots[0], terms[2], run.codes[2]);
    dots[0] = add_dot(dots[0], terms[3], run.codes[3]);
    dots[1] = add_dot(dots[1], terms[4], run.codes[4]);
    dots[1] = add_dot(dots[1], terms[5], run.codes[5]);
    dots[1] = add_dot(dots[1], terms[6], run.codes[6]);
    dots[1] = add_dot(dots[1], terms[7], run.codes[7]);
    let scaled = fma(dots.y, run.scale.y, fma(dots.x, run.scale.x, sum));
    return fma(-totals.y, run.least.y, fma(-totals.x, run.least.x, scaled));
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

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let batch = group.z;
    let lane = thread / SLICES;
    let slice = thread % SLICES;
    let row = group.y * ROWS;
    let col = group.x * TILE_N + lane * QUADS * 4u;
    let a_first = a_start(batch, 0u);
    let b_first = b_start(batch, 0u);

    var sum_0_0 = vec4<f32>();
    for (var first = 0u; first < K; first += REACH) {
        let k0 = first + (0u * SLICES + slice) * PIECE;
        let b0_0 = b_read32(b_first, col + 0u, k0, vec2(TILE_N, REACH));
        let b0_1 = b_read32(b_first, col + 1u, k0, vec2(TILE_N, REACH));
        let b0_2 = b_read32(b_first, col + 2u, k0, vec2(TILE_N, REACH));
        let b0_3 = b_read32(b_first, col + 3u, k0, vec2(TILE_N, REACH));
        let halves0 = b_column(k0, REACH) + vec2(0u, B_APART);
        let run0_0 = b_decode_run(b0_0);
        let run0_1 = b_decode_run(b0_1);
        let run0_2 = b_decode_run(b0_2);
        let run0_3 = b_decode_run(b0_3);
        {
            let loaded0 = a_read8(a_first, row + 0u, halves0[0] + 0u, vec2(ROWS, REACH));
            let a0 = vec4<f32>(loaded0[0]);
            let a1 = vec4<f32>(loaded0[1]);
            let loaded1 = a_read8(a_first, row + 0u, halves0[0] + 8u, vec2(ROWS, REACH));
            let a2 = vec4<f32>(loaded1[0]);
            let a3 = vec4<f32>(loaded1[1]);
            let loaded2 = a_read8(a_first, row + 0u, halves0[1] + 0u, vec2(ROWS, REACH));
            let a4 = vec4<f32>(loaded2[0]);
            let a5 = vec4<f32>(loaded2[1]);
            let loaded3 = a_read8(a_first, row + 0u, halves0[1] + 8u, vec2(ROWS, REACH));
            let a6 = vec4<f32>(loaded3[0]);
            let a7 = vec4<f32>(loaded3[1]);
            let terms = array(a0, a1, a2, a3, a4, a5, a6, a7, );
            let totals = vec2(dot(a0 + a1 + a2 + a3, vec4(1.0)), dot(a4 + a5 + a6 + a7, vec4(1.0)));
            sum_0_0[0] = add_run(sum_0_0[0], terms, totals, run0_0);
            sum_0_0[1] = add_run(sum_0_0[1], terms, totals, run0_1);
            sum_0_0[2] = add_run(sum_0_0[2], terms, totals, run0_2);
            sum_0_0[3] = add_run(sum_0_0[3], terms, totals, run0_3);
        }
    }

    partial[(0u % TOGETHER * LANES + lane) * PITCH + slice] = sum_0_0;
    gather(group, thread, 0u);
}

// ---- Generated by wgbench for this workload; replaced on every run. ----

const M = 1u;
const N = 4096u;
const K = 4096u;
const BATCH = 1u;
const TRANS_A = false;
const TRANS_B = true;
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
const A_ROWS = 1u;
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

// b: q4_0. Positions count elements.
alias B_Type = f32;
const B_OFFSET = 0u;
const B_BATCH_STRIDE = 0u;
const B_HEAD_STRIDE = 0u;
const B_LD = 4096u;
const B_ROWS = 4096u;
const B_COLS = 4096u;
@group(0) @binding(1) var<storage, read> b: array<u32>;

fn b_start(batch: u32, head: u32) -> u32 {
    return B_OFFSET + batch * B_BATCH_STRIDE + head * B_HEAD_STRIDE;
}

const B_BLOCK_WEIGHTS = 32u;
const B_BLOCK_BYTES = 18u;

// Where the block that holds weight `i` starts, in bytes.
fn b_block_of(i: u32) -> u32 {
    return i / B_BLOCK_WEIGHTS * B_BLOCK_BYTES;
}

// The aligned word that holds the byte `at`.
fn b_word(at: u32) -> u32 {
    return b[at / 4u];
}

fn b_byte(at: u32) -> u32 {
    return (b_word(at) >> (at % 4u * 8u)) & 0xffu;
}

// Four bytes from `at`, which need not be aligned.
fn b_bytes(at: u32) -> vec4<u32> {
    let shift = at % 4u * 8u;
    let word = (b_word(at) >> shift) | ((b_word(at + 3u) << 1u) << (31u - shift));
    return (vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(0xffu);
}

// The f16 at the even byte `at`, given the word that holds it.
fn b_half(word: u32, at: u32) -> f32 {
    let bits = word >> (at % 4u * 8u);
    return unpack2x16float(bits).x;
}

// The five words that hold the short block which starts at the byte `block`.
struct B_Words { first: u32, rest: vec4<u32>, block: u32 }
alias B_Bytes = B_Words;

fn b_fetch_run(i: u32) -> B_Bytes {
    let block = b_block_of(i);
    let at = block / 4u;
    return B_Bytes(b[at], vec4(b[at + 1u], b[at + 2u], b[at + 3u], b[at + 4u]), block);
}

fn b_words(bytes: B_Bytes) -> B_Words {
    return bytes;
}

// What `codes` multiplies its numbers by.
const B_UNIT = 0x1p-24f;

// From each byte of `word`, the bits of `mask` as a number, times UNIT.
fn b_codes(word: u32, mask: u32) -> vec4<f32> {
    // Converting an integer is slow. Read as an f16, the same bits are a subnormal number, which converts fast.
    let both = mask * 0x10001u;
    return vec4(unpack2x16float(word & both), unpack2x16float((word >> 8u) & both)).xzyw;
}

// A run is two halves of 16 weights. A weight is its code times its half's `scale`, less its half's `least`.
struct B_Run {
    codes: array<vec4<f32>, 8>,
    scale: vec2<f32>,
    least: vec2<f32>,
}

// The halves of a run start this far apart in the row. They are chosen to share their bytes, so that none is loaded twice.
const B_APART = 16u;

// The column of the weight that comes at `place` when a row is read in runs. A product must take its other operand in
// the same order. Places past the row's end stay where they are; that is not tested if `reach` divides the row.
fn b_column(place: u32, reach: u32) -> u32 {
    if B_APART == 16u || (B_COLS % reach != 0u && place >= B_COLS) {
        return place;
    }
    let within = place % (2u * B_APART);
    return place - within + within / 32u * 16u + within / 16u % 2u * B_APART + place % 16u;
}

// GGUF's q4_0. A block of 32 weights is an f16 scale and 16 bytes. Their low nibbles are the codes of the first
// 16 weights, and their high nibbles those of the rest. A weight is (code − 8) · scale.

fn b_decode4(i: u32) -> vec4<f32> {
    let block = b_block_of(i);
    let codes = (b_bytes(block + 2u + i % 16u) >> vec4(i / 16u % 2u * 4u)) & vec4(15u);
    return (vec4<f32>(codes) - 8.0) * b_half(b_word(block), block);
}

fn b_decode_run(fetched: B_Bytes) -> B_Run {
    let bytes = b_words(fetched);
    let shifted = (vec4(bytes.first, bytes.rest.xyz) >> vec4(16u)) | (bytes.rest << vec4(16u));
    let words = select(bytes.rest, shifted, bytes.block % 4u == 0u);
    let codes = array(
        b_codes(words[0], 0x0fu),
        b_codes(words[1], 0x0fu),
        b_codes(words[2], 0x0fu),
        b_codes(words[3], 0x0fu),
        b_codes(words[0], 0xf0u),
        b_codes(words[1], 0xf0u),
        b_codes(words[2], 0xf0u),
        b_codes(words[3], 0xf0u),
    );
    // The high nibbles stay where they are, and count 16 times as much.
    let scale = b_half(bytes.first, bytes.block);
    return B_Run(codes, scale * (vec2(1.0, 0.0625) / B_UNIT), vec2(8.0 * scale));
}

fn b_load4(i: u32) -> vec4<f32> {
    return vec4<f32>(b_decode4(i));
}

fn b_load(i: u32) -> f32 {
    return b_load4(i - i % 4u)[i % 4u];
}

// Four weights of a row from `col`, a multiple of four; zero outside the matrix.
fn b_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<f32> {
    var value = vec4<f32>();
    if ((B_ROWS % tile.x == 0u) | (row < B_ROWS)) & ((B_COLS % tile.y == 0u) | (col < B_COLS)) {
        value = b_load4(start + row * B_LD + col);
    }
    return value;
}

fn b_read8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> mat2x4<f32> {
    return mat2x4(b_read4(start, row, col, tile), b_read4(start, row, col + 4u, tile));
}

// The bytes of the run at the place `col`, a multiple of 32. Past an edge it gives the last run, which needs no branch:
// a product multiplies that by zeros, or drops its result.
fn b_read32(start: u32, row: u32, col: u32, tile: vec2<u32>) -> B_Bytes {
    let inside_row = select(min(row, B_ROWS - 1u), row, B_ROWS % tile.x == 0u);
    let inside_col = select(min(col, (B_COLS - 1u) / 32u * 32u), col, B_COLS % tile.y == 0u);
    return b_fetch_run(start + inside_row * B_LD + inside_col);
}

// c: f16. Positions count elements.
alias C_Type = f16;
const C_OFFSET = 0u;
const C_BATCH_STRIDE = 0u;
const C_HEAD_STRIDE = 0u;
const C_LD = 4096u;
const C_ROWS = 1u;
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
