//! bindings: a, b, c{{ ", carry" if has_carry else "" }}
//! grid: N / TILE_N, M / TILE_M, BATCH
//! threads: TILE_M / THREAD_M * TILE_N / THREAD_N
//! arithmetic: soft-float
//
// The twin of `shaders/gemm/softfloat.wgsl`, which explains it. Here one instruction gives the high
// half of a product.

constexpr u32 TILE_M = {{ tile_m }}, TILE_N = {{ tile_n }}, TILE_K = {{ tile_k }};
constexpr u32 THREAD_M = {{ thread_m }}, THREAD_N = {{ thread_n }};

constexpr u32 DOWN = TILE_M / THREAD_M, ACROSS = TILE_N / THREAD_N;
static_assert(TILE_M % THREAD_M == 0 && TILE_N % THREAD_N == 0, "threads must divide the tile");

struct Soft {
    u32 sign, magnitude, exponent;
};

constexpr u32 BIAS = 4096u, FROM_F32 = BIAS - 150, ZERO_EXPONENT = BIAS - 1024;

DEVICE u32 least(u32 x, u32 y) { return x < y ? x : y; }
DEVICE u32 most(u32 x, u32 y) { return x < y ? y : x; }

DEVICE Soft decode(u32 bits) {
    u32 field = bits >> 23 & 0xff;
    return field ? Soft{bits & 0x80000000u, (bits & 0x7fffff) | 0x800000, field + FROM_F32} : Soft{0, 0, ZERO_EXPONENT};
}

DEVICE u32 encode(Soft x) {
    return x.exponent <= FROM_F32 ? 0 : x.sign | least(x.exponent - FROM_F32, 255) << 23 | (x.magnitude & 0x7fffff);
}

DEVICE Soft multiply_add(Soft x, Soft y, Soft sum) {
    u32 product = __umulhi(x.magnitude << 7, y.magnitude << 7);
    u32 product_exponent = x.exponent + y.exponent - (BIAS - 18), product_sign = x.sign ^ y.sign;

    u32 exponent = most(product_exponent, sum.exponent - 6);
    u32 new_term = product >> least(exponent - product_exponent, 31);
    u32 old_term = sum.magnitude << 6 >> least(exponent - (sum.exponent - 6), 31);
    u32 total = product_sign == sum.sign ? new_term + old_term : most(new_term, old_term) - least(new_term, old_term);
    u32 sign = old_term >= new_term ? sum.sign : product_sign;

    u32 shift = __clz(total) - 1, wide = total << shift;
    u32 rounded = (wide + 0x3f + (wide >> 7 & 1)) >> 7, overflow = rounded >> 24;
    return {sign, rounded >> overflow, total ? exponent + 7 + overflow - shift : ZERO_EXPONENT};
}

extern "C" __global__ void __launch_bounds__(DOWN * ACROSS)
run(const u32* a, const u32* b, u32* c{{ ", const u32* carry" if has_carry else "" }}) {
    __shared__ Soft a_tile[TILE_K][TILE_M], b_tile[TILE_K][TILE_N];
    a += blockIdx.z * A_BATCH_STRIDE;
    b += blockIdx.z * B_BATCH_STRIDE;
    u32 top = blockIdx.y * TILE_M, left = blockIdx.x * TILE_N, down = threadIdx.x / ACROSS, across = threadIdx.x % ACROSS;

    Soft sums[THREAD_M * THREAD_N];
#pragma unroll
    for (u32 i = 0; i < THREAD_M * THREAD_N; i++) {
{% if has_carry %}
        u32 row = top + down + i / THREAD_N * DOWN, col = left + across + i % THREAD_N * ACROSS;
        sums[i] = decode(row < M && col < N ? carry[blockIdx.z * CARRY_BATCH_STRIDE + row * CARRY_LD + col] : 0);
{% else %}
        sums[i] = decode(0);
{% endif %}
    }
#pragma unroll 1
    for (u32 first = 0; first < K; first += TILE_K) {
        for (u32 i = threadIdx.x; i < TILE_M * TILE_K; i += DOWN * ACROSS) {
            u32 row = top + i / TILE_K, k = first + i % TILE_K;
            a_tile[i % TILE_K][i / TILE_K] = decode(row < M && k < K ? a[TRANS_A ? k * A_LD + row : row * A_LD + k] : 0);
        }
        for (u32 i = threadIdx.x; i < TILE_K * TILE_N; i += DOWN * ACROSS) {
            u32 k = first + i / TILE_N, col = left + i % TILE_N;
            b_tile[i / TILE_N][i % TILE_N] = decode(k < K && col < N ? b[TRANS_B ? col * B_LD + k : k * B_LD + col] : 0);
        }
        __syncthreads();
#pragma unroll 1
        for (u32 step = 0; step < TILE_K; step++) {
#pragma unroll
            for (u32 i = 0; i < THREAD_M * THREAD_N; i++) {
                Soft x = a_tile[step][down + i / THREAD_N * DOWN], y = b_tile[step][across + i % THREAD_N * ACROSS];
                sums[i] = multiply_add(x, y, sums[i]);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (u32 i = 0; i < THREAD_M * THREAD_N; i++) {
        u32 row = top + down + i / THREAD_N * DOWN, col = left + across + i % THREAD_N * ACROSS;
        if (row < M && col < N) c[blockIdx.z * C_BATCH_STRIDE + row * C_LD + col] = encode(sums[i]);
    }
}
