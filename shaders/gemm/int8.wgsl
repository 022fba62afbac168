//! bindings: a, b*32, c_in*4, carry*4, c*4{{ ", partials" if splits > 1 else "" }}{{ more_bindings }}
//! include: gemm
//! grid main: N / TILE_N, M / TILE_M, PLANES
//
// GEMM of quantised activations and quantised weights, on `dot4I8Packed`. A workgroup computes TILE_M × TILE_N of C, and an
// invocation THREAD_M of its rows and THREAD_N of its columns.
//
// A trip of the loop takes 64 terms, as four halves of a run. Each line of a tile, a row of A or a column of B, goes into
// workgroup memory as a signed byte for each term, with two factors for each group of terms that share a scale:
//
//              half 0      half 1      half 2      half 3
//          ┌───────────┬───────────┬───────────┬───────────┐
//     line │ 16 bytes  │ 16 bytes  │ 16 bytes  │ 16 bytes  │
//          └───────────┴───────────┴───────────┴───────────┘
//          └──────── a group ──────┘
//
// A group's products are summed as whole numbers. With a = code · scale and b = code · scale − least, it then adds
//
//     sum of products · A's scale · B's scale  −  sum of A's terms · B's least

const TILE_M = {{ tile_m }}u;
const TILE_N = {{ tile_n }}u;
const THREAD_M = {{ thread_m }}u;
const THREAD_N = {{ thread_n }}u;
// How many rows of tiles the workgroups go down before they go across.
const BAND = {{ band }}u;
// How many halves make a group, which is up to the format of the weights.
const HALVES = {{ scale_span }}u / 16u;
// Where one code always stands for 0, it is taken from all codes, which leaves no least value.
const HAS_LEAST = {{ has_least }} == 1;
const ZERO = {{ zero }}u;

const REACH = 64u;
const GROUPS = 4u / HALVES;
const DOWN = TILE_M / THREAD_M;
const ACROSS = TILE_N / THREAD_N;
const THREADS = DOWN * ACROSS;
const_assert THREAD_N % 4u == 0u && TILE_M % (2u * THREAD_M) == 0u && TILE_N % THREAD_N == 0u;
// Some formats make a run of one half from each of two groups.
const IS_CROSSED = HALVES == 2u && B_APART == 32u;
const_assert HALVES == 1u || B_APART <= 32u;

// An invocation stages two halves of a line in each round.
const A_ROUNDS = (2u * TILE_M + THREADS - 1u) / THREADS;
const B_ROUNDS = (2u * TILE_N + THREADS - 1u) / THREADS;
// The arrays are nested as those of `register` are, so that run-time checks cost little. The padding puts what two
// neighbours stage in different banks.
struct A_Lines { codes: array<array<vec4<u32>, DOWN>, THREAD_M>, padding: array<vec4<u32>, 2> }
struct B_Lines { codes: array<array<vec4<u32>, ACROSS>, THREAD_N>, padding: array<vec4<u32>, select(2u, 4u, IS_CROSSED)> }
var<workgroup> a_tile: array<A_Lines, 4>;
var<workgroup> b_tile: array<B_Lines, 4>;
var<workgroup> a_tile_factors: array<array<array<vec2<f32>, DOWN>, THREAD_M>, GROUPS>;
var<workgroup> b_tile_factors: array<array<array<vec2<f32>, ACROSS>, THREAD_N>, GROUPS>;

{% include "common/byte_dots.wgsl" %}

{% include "common/splits.wgsl" %}

// The columns of A at which the halves `2 * pair` and `2 * pair + 1` of the trip from `k` start.
fn a_halves(k: u32, pair: u32) -> vec2<u32> {
    return select(b_column(k + 32u * pair, REACH) + vec2(0u, B_APART), k + 32u * pair + vec2(0u, 16u), IS_CROSSED);
}

fn a_fetch(start: u32, first_row: u32, k: u32, piece: u32) -> array<A_Half, 2> {
    let row = first_row + piece / 2u % TILE_M;
    let cols = a_halves(k, piece % 2u);
    return array(a_fetch_half(start, row, cols.x, vec2(TILE_M, REACH)), a_fetch_half(start, row, cols.y, vec2(TILE_M, REACH)));
}

fn a_stage(k: u32, piece: u32, fetched: array<A_Half, 2>) {
    let line = piece / 2u % TILE_M;
    var total = WHOLE_BITS;
    for (var half = 0u; half < 2u; half++) { // unroll
        let number = piece % 2u * 2u + half;
        let codes = a_codes_of(fetched[half], a_halves(k, piece % 2u)[half], vec2(TILE_M, REACH));
        a_tile[number].codes[line / DOWN][line % DOWN] = codes;
        total = add_dots(select(total, WHOLE_BITS, HALVES == 1u), codes, ONES);
        if HALVES == 1u || half == 1u {
            let factors = a_scale_in(fetched[half].scale) * vec2(1.0, select(0.0, as_float(total), HAS_LEAST));
            a_tile_factors[number / HALVES][line / DOWN][line % DOWN] = factors;
        }
    }
}

// An invocation's four adjacent columns lie a quarter of the tile apart, so that neighbours read adjacent lines.
fn b_fetch(start: u32, first_col: u32, k: u32, piece: u32) -> B_Bytes {
    let line = piece / 2u % TILE_N;
    let col = first_col + line % (TILE_N / 4u) * 4u + line / (TILE_N / 4u);
    return b_read32(start, col, k + piece % 2u * 32u, vec2(TILE_N, REACH));
}

fn b_stage(piece: u32, fetched: B_Bytes) {
    let line = piece / 2u % TILE_N;
    let run = b_decode_run(fetched);
    for (var half = 0u; half < 2u; half++) { // unroll
        let number = select(piece % 2u * 2u + half, 2u * half + piece % 2u, IS_CROSSED);
        let centred = (run.codes[half] + (128u - ZERO) * ONES) ^ (128u * ONES);
        b_tile[number].codes[line / ACROSS][line % ACROSS] = select(centred, run.codes[half], ZERO == 0u);
        if number % HALVES == 0u {
            b_tile_factors[number / HALVES][line / ACROSS][line % ACROSS] = vec2(run.scale[half], -run.least[half]);
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if is_idle(group.z) {
        return;
    }
    let span = span_of(group.z);
    let corner = corner_of(group.xy, vec2(TILE_M, TILE_N), BAND);
    let a_first = a_start(group.z / SPLITS, 0u);
    let b_first = b_start(group.z / SPLITS, 0u);
    // Neighbours come in 2 × 2 squares that share their loads, as in `register`.
    let down = (thread % 2u + thread / (2u * ACROSS) * 2u) % DOWN;
    let across = thread / 2u % ACROSS;

    var sums: array<array<vec4<f32>, THREAD_N / 4u>, THREAD_M>;
    var a_next: array<array<A_Half, 2>, A_ROUNDS>;
    var b_next: array<B_Bytes, B_ROUNDS>;
    for (var round = 0u; round < A_ROUNDS; round++) { // unroll
        a_next[round] = a_fetch(a_first, corner.x, span.x, thread + round * THREADS);
    }
    for (var round = 0u; round < B_ROUNDS; round++) { // unroll
        b_next[round] = b_fetch(b_first, corner.y, span.x, thread + round * THREADS);
    }

    for (var k = span.x; k < span.y; k += REACH) {
        // 1. The fetched lines go from registers to workgroup memory.
        for (var round = 0u; round < A_ROUNDS; round++) { // unroll
            if (round + 1u) * THREADS <= 2u * TILE_M || thread + round * THREADS < 2u * TILE_M {
                a_stage(k, thread + round * THREADS, a_next[round]);
            }
        }
        for (var round = 0u; round < B_ROUNDS; round++) { // unroll
            if (round + 1u) * THREADS <= 2u * TILE_N || thread + round * THREADS < 2u * TILE_N {
                b_stage(thread + round * THREADS, b_next[round]);
            }
        }
        workgroupBarrier();

        // 2. The loads of the next ones start. The branch also keeps the driver from moving them to after the products.
        if k + REACH < span.y {
            for (var round = 0u; round < A_ROUNDS; round++) { // unroll
                a_next[round] = a_fetch(a_first, corner.x, k + REACH, thread + round * THREADS);
            }
            for (var round = 0u; round < B_ROUNDS; round++) { // unroll
                b_next[round] = b_fetch(b_first, corner.y, k + REACH, thread + round * THREADS);
            }
        }

        // 3. The invocation holds a group of each of its columns, and multiplies each of its rows by them.
        for (var own = 0u; own < GROUPS; own++) { // unroll if {{ unroll }} == 1
            var right: array<array<vec4<u32>, HALVES>, THREAD_N>;
            var of_right: array<vec2<f32>, THREAD_N>;
            for (var j = 0u; j < THREAD_N; j++) { // unroll
                const NTH = j % 4u * (THREAD_N / 4u) + j / 4u;
                for (var half = 0u; half < HALVES; half++) { // unroll
                    right[j][half] = b_tile[own * HALVES + half].codes[NTH][across];
                }
                of_right[j] = b_tile_factors[own][NTH][across];
            }
            for (var i = 0u; i < THREAD_M; i++) { // unroll
                var left: array<vec4<u32>, HALVES>;
                for (var half = 0u; half < HALVES; half++) { // unroll
                    left[half] = a_tile[own * HALVES + half].codes[i][down];
                }
                let of_left = a_tile_factors[own][i][down];
                for (var j = 0u; j < THREAD_N; j++) { // unroll
                    var dots = WHOLE_BITS;
                    for (var half = 0u; half < HALVES; half++) { // unroll
                        dots = add_dots(dots, left[half], right[j][half]);
                    }
                    // The scales are applied one after the other, since their products would each take a register.
                    let scaled = as_float(dots) * of_right[j].x;
                    var earlier = sums[i][j / 4u][j % 4u];
                    if HAS_LEAST {
                        earlier = fma(of_left.y, of_right[j].y, earlier);
                    }
                    sums[i][j / 4u][j % 4u] = fma(scaled, of_left.x, earlier);
                }
            }
        }
        workgroupBarrier();
    }

    for (var i = 0u; i < THREAD_M; i++) { // unroll
        for (var j = 0u; j < THREAD_N / 4u; j++) { // unroll
            deliver(group.z, corner.x + i * DOWN + down, corner.y + 4u * (across + j * ACROSS), sums[i][j]);
        }
    }
}
