//! bindings: a, b, c_in, carry, c
//! include: gemm
//! grid: N / LANES / 4, M / ROWS, BATCH
//! threads: LANES * SLICES
//
// The twin of `shaders/gemm/gemv_*.wgsl`. A block computes ROWS rows of C for LANES groups of four columns.
// Each group has SLICES threads, which take the pieces of K in turn and add their sums up at the end.

constexpr u32 ROWS = {{ rows }};
constexpr u32 LANES = {{ lanes }};
constexpr u32 SLICES = {{ slices }};
static_assert((SLICES & (SLICES - 1)) == 0, "the slices are added up in pairs");

KERNEL run(Args args) {
    __shared__ Quad parts[ROWS][SLICES][LANES];
    a_matrix a(args, blockIdx.z);
    b_matrix b(args, blockIdx.z);
    // Neighbouring threads read neighbouring memory, whichever way B is stored.
    u32 lane = TRANS_B ? threadIdx.x / SLICES : threadIdx.x % LANES;
    u32 slice = TRANS_B ? threadIdx.x % SLICES : threadIdx.x / LANES;
    u32 top = blockIdx.y * ROWS, col = 4 * (blockIdx.x * LANES + lane);

    Quad sums[ROWS] = {};
#pragma unroll 2
    for (u32 k = 4 * slice; k < K; k += 4 * SLICES) {
        // Four steps of K by four columns, as B stores them.
        Quad y[4];
        EACH(i, 4) y[i] = TRANS_B ? b.read4<4 * LANES, 4>(col + i, k) : b.read4<4, 4 * LANES>(k + i, col);
        EACH(r, ROWS) {
            Quad x = {};
            if (!TRANS_A) x = a.read4<ROWS, 4>(top + r, k);
            else EACH(e, 4) if (top + r < M && k + e < K) x.v[e] = a_at(a, top + r, k + e);
            EACH(e, 4) EACH(j, 4) sums[r].v[j] = fmaf(x.v[e], TRANS_B ? y[j].v[e] : y[e].v[j], sums[r].v[j]);
        }
    }

    for (u32 half = SLICES / 2; half > 0; half /= 2) {
        if (slice >= half && slice < 2 * half) EACH(r, ROWS) parts[r][slice][lane] = sums[r];
        __syncthreads();
        if (slice < half) EACH(r, ROWS) EACH(j, 4) sums[r].v[j] += parts[r][slice + half][lane].v[j];
    }
    if (slice == 0) EACH(r, ROWS) finish4(args, top + r, col, sums[r]);
}
