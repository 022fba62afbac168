//! bindings: a, b, c_in, carry, c
//! include: gemm
//! grid: N / TILE_N, M / TILE_M, BATCH
//! threads: TILE_M / PART_M * TILE_N / PART_N * WAVE
//
// The twin of `shaders/gemm/coop.wgsl`. A block computes TILE_M x TILE_N of C, and a wave PART_M x PART_N of that, on
// the matrix units. The inputs pass through shared memory, and the next TILE_K is fetched into registers meanwhile.
// With DEFER, each step's matrices are multiplied one step late, which fills the gap after a barrier.

constexpr u32 TILE_M = {{ tile_m }};
constexpr u32 TILE_N = {{ tile_n }};
constexpr u32 TILE_K = {{ tile_k }};
constexpr u32 PART_M = {{ part_m }};
constexpr u32 PART_N = {{ part_n }};
constexpr u32 BAND = {{ band }};
constexpr bool DEFER = {{ defer }};
constexpr u32 WAVE = {{ subgroup_max }};

{% set wave = subgroup_max %}
{% set input = "bf16" if is_bf16 else "f16" %}
{% include "hip/common/matrices.hip" %}

static_assert(TILE_M % PART_M == 0 && TILE_N % PART_N == 0, "waves must divide the tile");
static_assert(PART_M % SIDE == 0 && PART_N % SIDE == 0 && TILE_K % SIDE == 0, "sizes go in sixteens");

// One input on its way through registers to shared memory, where it lies as it is stored. It has LINES rows of A, or
// columns of B. Sixteen bytes of padding put neighbouring rows in different banks.
template <u32 LINES, bool ALONG_K> struct Input {
    static constexpr u32 HEIGHT = ALONG_K ? LINES : TILE_K, WIDTH = ALONG_K ? TILE_K : LINES;
    static constexpr u32 ACROSS = WIDTH / 8, PITCH = ACROSS + 1, SIZE = HEIGHT * PITCH;
    static constexpr u32 PIECES = HEIGHT * ACROSS, ROUNDS = (PIECES + BLOCK - 1) / BLOCK;
    Octet next[ROUNDS];

    template <typename Source> DEVICE void fetch(Source source, u32 line, u32 k) {
        EACH(round, ROUNDS) {
            u32 piece = threadIdx.x + round * BLOCK;
            if (PIECES % BLOCK != 0 && piece >= PIECES) continue;
            u32 row = (ALONG_K ? line : k) + piece / ACROSS, col = (ALONG_K ? k : line) + piece % ACROSS * 8;
            next[round] = source.template read8<HEIGHT, WIDTH>(row, col);
        }
    }

    DEVICE void stage(Octet* tile) const {
        EACH(round, ROUNDS) {
            u32 piece = threadIdx.x + round * BLOCK;
            if (PIECES % BLOCK == 0 || piece < PIECES) tile[piece / ACROSS * PITCH + piece % ACROSS] = next[round];
        }
    }

    static DEVICE Operand load(const Octet* tile, u32 line, u32 k, u32 lane) {
        const unsigned short* corner = (const unsigned short*)tile + (ALONG_K ? line * 8 * PITCH + k : k * 8 * PITCH + line);
        return load_operand<ALONG_K>(corner, 8 * PITCH, lane);
    }
};

typedef Input<TILE_M, !TRANS_A> InputA;
typedef Input<TILE_N, TRANS_B> InputB;

constexpr u32 DOWN = PART_M / SIDE, ACROSS = PART_N / SIDE;

DEVICE void multiply(const Operand (&x)[DOWN], const Operand (&y)[ACROSS], Sums (&sums)[DOWN][ACROSS]) {
    EACH(j, ACROSS) EACH(i, DOWN) multiply_add(x[i], y[j], sums[i][j]);
}

KERNEL run(Args args) {
    __shared__ Octet a_tile[InputA::SIZE], b_tile[InputB::SIZE];
    __shared__ Quad outbox[BLOCK / WAVE][SIDE * SIDE / 4];
    a_matrix a(args, blockIdx.z);
    b_matrix b(args, blockIdx.z);
    // Blocks that start together go down BAND rows of tiles before they go across, so that they share the cache.
    u32 band = blockIdx.y / BAND * BAND, height = lesser(BAND, gridDim.y - band);
    u32 index = blockIdx.y % BAND * gridDim.x + blockIdx.x;
    u32 top = (band + index % height) * TILE_M, left = index / height * TILE_N;
    u32 wave = threadIdx.x / WAVE, lane = threadIdx.x % WAVE;
    u32 part_top = wave / (TILE_N / PART_N) * PART_M, part_left = wave % (TILE_N / PART_N) * PART_N;

    Sums sums[DOWN][ACROSS] = {};
    InputA a_input;
    InputB b_input;
    a_input.fetch(a, top, 0);
    b_input.fetch(b, left, 0);
    Operand x[DOWN] = {}, y[ACROSS] = {};
#pragma unroll 1
    for (u32 k = 0; k < K; k += TILE_K) {
        a_input.stage(a_tile);
        b_input.stage(b_tile);
        if (k + TILE_K < K) {
            a_input.fetch(a, top, k + TILE_K);
            b_input.fetch(b, left, k + TILE_K);
        }
        __syncthreads();
        EACH(step, TILE_K / SIDE) {
            if (DEFER) multiply(x, y, sums);
            EACH(i, DOWN) x[i] = InputA::load(a_tile, part_top + i * SIDE, step * SIDE, lane);
            EACH(j, ACROSS) y[j] = InputB::load(b_tile, part_left + j * SIDE, step * SIDE, lane);
            if (!DEFER) multiply(x, y, sums);
        }
        __syncthreads();
    }
    if (DEFER) multiply(x, y, sums);

    // Each matrix leaves through shared memory, so that a lane writes four adjacent elements.
    EACH(i, DOWN) EACH(j, ACROSS) {
        store_sums(sums[i][j], outbox[wave], lane);
        __syncthreads();
        EACH(round, SUMS / 4) {
            u32 quad = lane + round * WAVE;
            u32 row = top + part_top + i * SIDE + quad / (SIDE / 4), col = left + part_left + j * SIDE + quad % (SIDE / 4) * 4;
            finish4(args, row, col, outbox[wave][quad]);
        }
        __syncthreads();
    }
}
