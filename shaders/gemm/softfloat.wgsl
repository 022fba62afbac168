//! bindings: a, b, c{{ ", carry" if has_carry else "" }}
//! grid: N / TILE_N, M / TILE_M, BATCH
//! arithmetic: soft-float
//
// GEMM in floating point without a floating-point instruction. Operands are read as the bits of f32,
// and turned into `Soft` on their way into workgroup memory. A workgroup computes TILE_M × TILE_N of C,
// and an invocation THREAD_M × THREAD_N of that. Each sum takes its terms in order of k, so its bits
// are those of `src/verify/softfloat.rs`, which states the format and its rounding.

const TILE_M = {{ tile_m }}u;
const TILE_N = {{ tile_n }}u;
const TILE_K = {{ tile_k }}u;
const THREAD_M = {{ thread_m }}u;
const THREAD_N = {{ thread_n }}u;

const DOWN = TILE_M / THREAD_M;
const ACROSS = TILE_N / THREAD_N;
const_assert TILE_M % THREAD_M == 0u && TILE_N % THREAD_N == 0u;

@group(0) @binding(0) var<storage, read> a: array<u32>;
@group(0) @binding(1) var<storage, read> b: array<u32>;
@group(0) @binding(2) var<storage, read_write> c: array<u32>;
{% if has_carry %}
@group(0) @binding(3) var<storage, read> carry: array<u32>;
{% endif %}

// ± magnitude · 2^(exponent − BIAS). The magnitude has 24 bits, the highest set, or is 0.
struct Soft {
    // Bit 31.
    sign: u32,
    magnitude: u32,
    exponent: u32,
}

const BIAS = 4096u;
// What to add to the exponent field of an f32.
const FROM_F32 = BIAS - 150u;
// So low that zero, and any product with it, is the smaller term of every sum.
const ZERO = Soft(0u, 0u, 3072u);

fn decode(bits: u32) -> Soft {
    let field = (bits >> 23u) & 0xffu;
    if field == 0u {
        return ZERO;
    }
    return Soft(bits & 0x80000000u, (bits & 0x7fffffu) | 0x800000u, field + FROM_F32);
}

fn encode(x: Soft) -> u32 {
    let bits = x.sign | (min(x.exponent - FROM_F32, 255u) << 23u) | (x.magnitude & 0x7fffffu);
    return select(bits, 0u, x.exponent <= FROM_F32);
}

// x · y + sum, without a branch.
fn multiply_add(x: Soft, y: Soft, sum: Soft) -> Soft {
    // WGSL cannot give the high half of a product, so this takes y a byte at a time.
    var product = x.magnitude * (y.magnitude & 0xffu);
    product = x.magnitude * ((y.magnitude >> 8u) & 0xffu) + (product >> 8u);
    product = (x.magnitude * (y.magnitude >> 16u) + (product >> 8u)) >> 2u;
    let product_exponent = x.exponent + y.exponent - (BIAS - 18u);
    let product_sign = x.sign ^ y.sign;

    let exponent = max(product_exponent, sum.exponent - 6u);
    let new_term = product >> min(exponent - product_exponent, 31u);
    let old_term = (sum.magnitude << 6u) >> min(exponent - (sum.exponent - 6u), 31u);
    let difference = max(new_term, old_term) - min(new_term, old_term);
    let total = select(difference, new_term + old_term, product_sign == sum.sign);
    let sign = select(product_sign, sum.sign, old_term >= new_term);

    let shift = countLeadingZeros(total) - 1u;
    let wide = total << shift;
    let rounded = (wide + 0x3fu + ((wide >> 7u) & 1u)) >> 7u;
    let overflow = rounded >> 24u;
    return Soft(sign, rounded >> overflow, select(exponent + 7u + overflow - shift, ZERO.exponent, total == 0u));
}

// As [k][row] and [k][col].
var<workgroup> a_tile: array<array<Soft, TILE_M>, TILE_K>;
var<workgroup> b_tile: array<array<Soft, TILE_N>, TILE_K>;

fn a_at(batch: u32, row: u32, k: u32) -> Soft {
    if row >= M || k >= K {
        return ZERO;
    }
    return decode(a[A_OFFSET + batch * A_BATCH_STRIDE + select(row * A_LD + k, k * A_LD + row, TRANS_A)]);
}

fn b_at(batch: u32, k: u32, col: u32) -> Soft {
    if k >= K || col >= N {
        return ZERO;
    }
    return decode(b[B_OFFSET + batch * B_BATCH_STRIDE + select(k * B_LD + col, col * B_LD + k, TRANS_B)]);
}

fn first_sum(batch: u32, row: u32, col: u32) -> Soft {
{% if has_carry %}
    if row < M && col < N {
        return decode(carry[CARRY_OFFSET + batch * CARRY_BATCH_STRIDE + row * CARRY_LD + col]);
    }
{% endif %}
    return ZERO;
}

fn store(batch: u32, row: u32, col: u32, sum: Soft) {
    if row < M && col < N {
        c[C_OFFSET + batch * C_BATCH_STRIDE + row * C_LD + col] = encode(sum);
    }
}

@compute @workgroup_size(DOWN * ACROSS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let corner = vec2(group.y * TILE_M, group.x * TILE_N);
    let down = thread / ACROSS;
    let across = thread % ACROSS;
    var sums: array<array<Soft, THREAD_N>, THREAD_M>;
    for (var i = 0u; i < THREAD_M; i++) { // unroll
        for (var j = 0u; j < THREAD_N; j++) { // unroll
            sums[i][j] = first_sum(group.z, corner.x + down + i * DOWN, corner.y + across + j * ACROSS);
        }
    }
    for (var k = 0u; k < K; k += TILE_K) {
        for (var i = thread; i < TILE_M * TILE_K; i += DOWN * ACROSS) {
            a_tile[i % TILE_K][i / TILE_K] = a_at(group.z, corner.x + i / TILE_K, k + i % TILE_K);
        }
        for (var i = thread; i < TILE_K * TILE_N; i += DOWN * ACROSS) {
            b_tile[i / TILE_N][i % TILE_N] = b_at(group.z, k + i / TILE_N, corner.y + i % TILE_N);
        }
        workgroupBarrier();
        for (var step = 0u; step < TILE_K; step++) {
            var left: array<Soft, THREAD_M>;
            for (var i = 0u; i < THREAD_M; i++) { // unroll
                left[i] = a_tile[step][down + i * DOWN];
            }
            for (var j = 0u; j < THREAD_N; j++) { // unroll
                let right = b_tile[step][across + j * ACROSS];
                for (var i = 0u; i < THREAD_M; i++) { // unroll
                    sums[i][j] = multiply_add(left[i], right, sums[i][j]);
                }
            }
        }
        workgroupBarrier();
    }
    for (var i = 0u; i < THREAD_M; i++) { // unroll
        for (var j = 0u; j < THREAD_N; j++) { // unroll
            store(group.z, corner.x + down + i * DOWN, corner.y + across + j * ACROSS, sums[i][j]);
        }
    }
}
