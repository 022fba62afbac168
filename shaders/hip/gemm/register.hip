//! bindings: a, b, c_in, carry, c
//! include: gemm
//! grid: N / TILE_N, M / TILE_M, BATCH
//! threads: TILE_M / THREAD_M * TILE_N / THREAD_N
//
// The twin of `shaders/gemm/register.wgsl`, which explains the layout. A block computes
// TILE_M x TILE_N of C, and a thread THREAD_M x THREAD_N of that.

constexpr u32 TILE_M = {{ tile_m }};
constexpr u32 TILE_N = {{ tile_n }};
constexpr u32 TILE_K = {{ tile_k }};
constexpr u32 THREAD_M = {{ thread_m }};
constexpr u32 THREAD_N = {{ thread_n }};
constexpr u32 BUFFERS = {{ buffers }};

constexpr u32 DOWN = TILE_M / THREAD_M, ACROSS = TILE_N / THREAD_N;
static_assert(THREAD_M % 4 == 0 && THREAD_N % 4 == 0 && TILE_K % 4 == 0, "sizes go in fours");
static_assert(TILE_M % (2 * THREAD_M) == 0 && TILE_N % THREAD_N == 0, "threads must divide the tile");
static_assert(BUFFERS == 1 || BUFFERS == 2, "one buffer or two");

// One input on its way through registers to shared memory, as [k][four rows or columns].
template <u32 EXTENT, bool ALONG_K> struct Input {
    static constexpr u32 QUADS = EXTENT / 4, SKEW = !ALONG_K ? 0 : TILE_K < 32 ? 32 / TILE_K : 1;
    static constexpr u32 PIECES = QUADS * TILE_K / 4, ROUNDS = (PIECES + BLOCK - 1) / BLOCK;
    static constexpr u32 SIZE = TILE_K * QUADS + (TILE_K / 4 - 1) * SKEW;
    Quad next[ROUNDS][4];

    // Where a 4 x 4 piece lies in the tile, in fours.
    static DEVICE u32 side(u32 piece) { return ALONG_K ? piece / (TILE_K / 4) : piece % QUADS; }
    static DEVICE u32 depth(u32 piece) { return ALONG_K ? piece % (TILE_K / 4) : piece / QUADS; }

    static DEVICE u32 step(u32 k) { return k * QUADS + k / 4 * SKEW; }

    template <typename Source> DEVICE void fetch(Source source, u32 corner, u32 k) {
#pragma unroll
        for (u32 round = 0; round < ROUNDS; round++) {
            u32 piece = threadIdx.x + round * BLOCK, across = corner + 4 * side(piece), along = k + 4 * depth(piece);
            if (PIECES % BLOCK != 0 && piece >= PIECES) continue;
#pragma unroll
            for (u32 i = 0; i < 4; i++) {
                next[round][i] = ALONG_K ? source.template read4<EXTENT, TILE_K>(across + i, along)
                                         : source.template read4<TILE_K, EXTENT>(along + i, across);
            }
        }
    }

    DEVICE void stage(Quad* tile) const {
#pragma unroll
        for (u32 round = 0; round < ROUNDS; round++) {
            u32 piece = threadIdx.x + round * BLOCK;
            if (PIECES % BLOCK != 0 && piece >= PIECES) continue;
#pragma unroll
            for (u32 i = 0; i < 4; i++) {
                Quad quad;
#pragma unroll
                for (u32 e = 0; e < 4; e++) quad.v[e] = ALONG_K ? next[round][e].v[i] : next[round][i].v[e];
                tile[depth(piece) * (4 * QUADS + SKEW) + i * QUADS + side(piece)] = quad;
            }
        }
    }
};

typedef Input<TILE_M, !TRANS_A> InputA;
typedef Input<TILE_N, TRANS_B> InputB;

KERNEL run(Args args) {
    __shared__ Quad a_tile[BUFFERS][InputA::SIZE], b_tile[BUFFERS][InputB::SIZE];
    a_matrix a(args, blockIdx.z);
    b_matrix b(args, blockIdx.z);
    u32 a_corner = blockIdx.y * TILE_M, b_corner = blockIdx.x * TILE_N;
    // Neighbours come in 2 x 2 squares that share their loads.
    u32 down = threadIdx.x % 2 + threadIdx.x / (2 * ACROSS) * 2, across = threadIdx.x / 2 % ACROSS;

    Quad sums[THREAD_M][THREAD_N / 4] = {};
    InputA a_input;
    InputB b_input;
    a_input.fetch(a, a_corner, 0);
    b_input.fetch(b, b_corner, 0);
#pragma unroll 1
    for (u32 k = 0; k < K; k += TILE_K) {
        u32 buffer = k / TILE_K % BUFFERS;
        a_input.stage(a_tile[buffer]);
        b_input.stage(b_tile[buffer]);
        __syncthreads();

        // The last trip fetches the first tile again, which is cheaper than a branch.
        u32 next = k + TILE_K < K ? k + TILE_K : 0;
        a_input.fetch(a, a_corner, next);
        b_input.fetch(b, b_corner, next);
#pragma unroll
        for (u32 step = 0; step < TILE_K; step++) {
            Quad x[THREAD_M / 4], y[THREAD_N / 4];
#pragma unroll
            for (u32 i = 0; i < THREAD_M / 4; i++) x[i] = a_tile[buffer][InputA::step(step) + i * DOWN + down];
#pragma unroll
            for (u32 j = 0; j < THREAD_N / 4; j++) y[j] = b_tile[buffer][InputB::step(step) + j * ACROSS + across];
#pragma unroll
            for (u32 i = 0; i < THREAD_M; i++) {
#pragma unroll
                for (u32 j = 0; j < THREAD_N; j++) {
                    sums[i][j / 4].v[j % 4] = fmaf(x[i / 4].v[i % 4], y[j / 4].v[j % 4], sums[i][j / 4].v[j % 4]);
                }
            }
        }
        if (BUFFERS == 1) __syncthreads();
    }

#pragma unroll
    for (u32 i = 0; i < THREAD_M; i++) {
#pragma unroll
        for (u32 j = 0; j < THREAD_N / 4; j++) {
            finish4(args, a_corner + 4 * (down + i / 4 * DOWN) + i % 4, b_corner + 4 * (across + j * ACROSS), sums[i][j]);
        }
    }
}
