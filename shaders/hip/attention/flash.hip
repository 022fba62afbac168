//! bindings: q, k, v, carry, o
//! include: attention
//! grid: SEQ / ROWS, HEADS, BATCH
//! threads: ROWS / THREAD_ROWS * ACROSS
//
// The twin of `shaders/attention/flash.wgsl`, which explains the layout. A block takes ROWS queries
// and walks the keys KEYS at a time: scores, an online softmax, then the weighted values.

constexpr u32 ROWS = {{ rows }};
constexpr u32 KEYS = {{ keys }};
constexpr u32 THREAD_ROWS = {{ thread_rows }};
constexpr u32 ACROSS = {{ across }};
constexpr u32 DEPTH = {{ depth }};
constexpr u32 V_KEYS = {{ v_keys }};

constexpr u32 DOWN = ROWS / THREAD_ROWS, ROW_QUADS = THREAD_ROWS / 4, MY_KEYS = KEYS / ACROSS;
constexpr u32 MY_QUADS = (QUADS + ACROSS - 1) / ACROSS, V_QUADS = MY_QUADS * ACROSS;
static_assert(THREAD_ROWS % 4 == 0 && ROWS % (2 * THREAD_ROWS) == 0 && DEPTH % 4 == 0, "sizes go in fours");
static_assert(KEYS % ACROSS == 0 && KEYS % V_KEYS == 0, "the keys must divide evenly");

constexpr u32 DEPTH_QUADS = DEPTH / 4;
constexpr u32 DOWN_LINES = (KEYS > DEPTH ? KEYS : DEPTH) * ROW_QUADS;
constexpr u32 OPERAND_LINES = MY_KEYS * DEPTH_QUADS > V_KEYS * MY_QUADS ? MY_KEYS * DEPTH_QUADS : V_KEYS * MY_QUADS;
constexpr u32 ACROSS_LINES = OPERAND_LINES > ROWS / 4 ? OPERAND_LINES : ROWS / 4;

// HEIGHT rows of WIDTH quads, on their way through registers to shared memory.
template <u32 HEIGHT, u32 WIDTH, u32 TILE_HEIGHT> struct Patch {
    static constexpr u32 SIZE = HEIGHT * WIDTH, ROUNDS = (SIZE + BLOCK - 1) / BLOCK;
    Quad next[ROUNDS];

    template <typename Source> DEVICE void fetch(Source source, u32 row, u32 col) {
#pragma unroll
        for (u32 round = 0; round < ROUNDS; round++) {
            u32 i = threadIdx.x + round * BLOCK;
            if (SIZE % BLOCK != 0 && i >= SIZE) continue;
            next[round] = source.template read4<TILE_HEIGHT, 4 * WIDTH>(row + i / WIDTH, col + i % WIDTH * 4);
        }
    }

    // `place` gives the quad of shared memory for a row and a quad of the patch.
    template <typename Place> DEVICE void stage(Place place) const {
#pragma unroll
        for (u32 round = 0; round < ROUNDS; round++) {
            u32 i = threadIdx.x + round * BLOCK;
            if (SIZE % BLOCK == 0 || i < SIZE) *place(i / WIDTH, i % WIDTH) = next[round];
        }
    }
};

KERNEL run(Args args) {
    // `by_down` holds Q, then the weights. `by_across` holds K, then each thread's maxima, then V.
    __shared__ Quad by_down[DOWN_LINES][DOWN | 1], by_across[ACROSS_LINES][ACROSS | 1];
    q_matrix q(args, blockIdx.z, blockIdx.y);
    k_matrix k(args, blockIdx.z, kv_head());
    v_matrix v(args, blockIdx.z, kv_head());
    // Under a causal mask the last rows have the most work, so they start first.
    u32 first_row = ((SEQ - 1) / ROWS - blockIdx.x) * ROWS;
    u32 down = threadIdx.x % 2 + threadIdx.x / (2 * ACROSS) * 2, across = threadIdx.x / 2 % ACROSS;

    Quad maximum[ROW_QUADS], sum[ROW_QUADS] = {}, out[THREAD_ROWS][MY_QUADS] = {};
    EACH(r, ROW_QUADS) EACH(e, 4) maximum[r].v[e] = NO_MAXIMUM;

    for (u32 key = 0; key < visible_keys(first_row + ROWS - 1); key += KEYS) {
        // 1. Scores, each quad over four rows.
        Quad score[ROW_QUADS][MY_KEYS] = {};
        Patch<ROWS, DEPTH_QUADS, ROWS> q_patch;
        Patch<KEYS, DEPTH_QUADS, KEYS> k_patch;
        q_patch.fetch(q, first_row, 0);
        k_patch.fetch(k, key, 0);
#pragma unroll 1
        for (u32 col = 0; col < HEAD_DIM; col += DEPTH) {
            __syncthreads();
            q_patch.stage([&](u32 row, u32 quad) {
                return &by_down[(row / (4 * DOWN) * 4 + row % 4) * DEPTH_QUADS + quad][row / 4 % DOWN];
            });
            k_patch.stage([&](u32 row, u32 quad) { return &by_across[row / ACROSS * DEPTH_QUADS + quad][row % ACROSS]; });
            __syncthreads();
            u32 next = col + DEPTH < HEAD_DIM ? col + DEPTH : 0;
            q_patch.fetch(q, first_row, next);
            k_patch.fetch(k, key, next);
            EACH(d, DEPTH_QUADS) {
                Quad x[THREAD_ROWS];
                EACH(i, THREAD_ROWS) x[i] = by_down[i * DEPTH_QUADS + d][down];
                EACH(j, MY_KEYS) {
                    Quad y = by_across[j * DEPTH_QUADS + d][across];
                    EACH(e, 4) EACH(i, THREAD_ROWS) {
                        score[i / 4][j].v[i % 4] = fmaf(x[i].v[e], y.v[e], score[i / 4][j].v[i % 4]);
                    }
                }
            }
        }

        // 2. The softmax. V's first rows arrive meanwhile.
        Patch<V_KEYS, V_QUADS, KEYS> v_patch;
        v_patch.fetch(v, key, 0);
        if ((CAUSAL || KV_SEQ % KEYS != 0) && key + KEYS > visible_keys(first_row)) {
            EACH(r, ROW_QUADS) EACH(e, 4) EACH(j, MY_KEYS) {
                u32 end = visible_keys(first_row + 4 * (down + r * DOWN) + e);
                if (key + across + j * ACROSS >= end) score[r][j].v[e] = MASKED;
            }
        }
        __syncthreads();
        EACH(r, ROW_QUADS) {
            Quad top = score[r][0];
            EACH(j, MY_KEYS) EACH(e, 4) top.v[e] = fmaxf(top.v[e], score[r][j].v[e]);
            by_across[down + r * DOWN][across] = top;
        }
        __syncthreads();
        EACH(r, ROW_QUADS) {
            Quad top = score[r][0];
            EACH(other, ACROSS) {
                Quad theirs = by_across[down + r * DOWN][other];
                EACH(e, 4) top.v[e] = fmaxf(top.v[e], theirs.v[e]);
            }
            EACH(e, 4) {
                float grown = fmaxf(maximum[r].v[e], top.v[e] * SCALE_LOG2), shrink = exp2f(maximum[r].v[e] - grown);
                maximum[r].v[e] = grown;
                sum[r].v[e] *= shrink;
                EACH(c, MY_QUADS) scale(out[4 * r + e][c], shrink);
            }
            EACH(j, MY_KEYS) {
                Quad weight;
                EACH(e, 4) weight.v[e] = exp2f(fmaf(score[r][j].v[e], SCALE_LOG2, -maximum[r].v[e]));
                add_scaled(sum[r], 1.0f, weight);
                by_down[(across + j * ACROSS) * ROW_QUADS + r][down] = weight;
            }
        }

        // 3. The weighted values.
#pragma unroll 1
        for (u32 part = 0; part < KEYS; part += V_KEYS) {
            __syncthreads();
            v_patch.stage([&](u32 row, u32 quad) { return &by_across[row * MY_QUADS + quad / ACROSS][quad % ACROSS]; });
            __syncthreads();
            v_patch.fetch(v, key + (part + V_KEYS) % KEYS, 0);
            EACH(n, V_KEYS) EACH(r, ROW_QUADS) {
                Quad weight = by_down[(part + n) * ROW_QUADS + r][down];
                EACH(c, MY_QUADS) {
                    Quad value = by_across[n * MY_QUADS + c][across];
                    EACH(e, 4) add_scaled(out[4 * r + e][c], weight.v[e], value);
                }
            }
        }
    }

    // Each thread has summed the weights of its own keys only.
    __syncthreads();
    EACH(r, ROW_QUADS) by_across[down + r * DOWN][across] = sum[r];
    __syncthreads();
    EACH(r, ROW_QUADS) {
        Quad total = {};
        EACH(other, ACROSS) add_scaled(total, 1.0f, by_across[down + r * DOWN][other]);
        EACH(e, 4) EACH(c, MY_QUADS) {
            u32 row = first_row + 4 * (down + r * DOWN) + e;
            finish4(args, row, 4 * (across + c * ACROSS), out[4 * r + e][c], maximum[r].v[e], total.v[e]);
        }
    }
}
