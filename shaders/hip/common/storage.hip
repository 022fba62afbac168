// Access to the operands in any type and layout.
// No built-in kernel uses a wave operation: each is right for waves of 32 and of 64.

#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)

// A kernel's one parameter: the header's bindings, in order. `Args` in `src/backend/native/job.rs` is its twin.
struct Args {
    char* at[8];
    u64 word[12];
};

struct alignas(16) Quad {
    float v[4];
};

struct alignas(8) NarrowQuad {
    unsigned short v[4];
};

template <typename T> DEVICE T lesser(T a, T b) { return a < b ? a : b; }

DEVICE float load(Format format, const char* data, u64 i) {
    return format == F32 ? ((const float*)data)[i] : widen(format, ((const unsigned short*)data)[i]);
}

DEVICE void store(Format format, char* data, u64 i, float value) {
    if (format == F32) ((float*)data)[i] = value;
    else ((unsigned short*)data)[i] = narrow(format, value);
}

// One matrix of an operand. ALIGNED: every fourth element of a row starts a whole vector.
template <u32 SLOT, Format FORMAT, u64 BATCH_STRIDE, u64 HEAD_STRIDE, u64 LD, u32 HEIGHT, u32 WIDTH, bool ALIGNED>
struct Matrix {
    char* data;

    DEVICE Matrix(const Args& args, u32 batch, u32 head = 0)
        : data(args.at[SLOT] + (batch * BATCH_STRIDE + head * HEAD_STRIDE) * (FORMAT == F32 ? 4 : 2)) {}

    DEVICE float at(u32 row, u32 col) const { return load(FORMAT, data, row * LD + col); }

    DEVICE void set(u32 row, u32 col, float value) const { store(FORMAT, data, row * LD + col, value); }

    // Four elements from a column that is a multiple of four; zeros outside the matrix. The place lies
    // in a tile of the given size, so an edge that the tile divides needs no test.
    template <u32 TILE_HEIGHT, u32 TILE_WIDTH> DEVICE Quad read4(u32 row, u32 col) const {
        Quad quad = {};
        if ((HEIGHT % TILE_HEIGHT != 0 && row >= HEIGHT) || (WIDTH % TILE_WIDTH != 0 && col >= WIDTH)) return quad;
        if (ALIGNED && FORMAT == F32) return *(const Quad*)((const float*)data + (row * LD + col));
        NarrowQuad bits = {};
        if (ALIGNED) bits = *(const NarrowQuad*)((const unsigned short*)data + (row * LD + col));
#pragma unroll
        for (u32 e = 0; e < 4; e++) {
            quad.v[e] = ALIGNED ? widen(FORMAT, bits.v[e]) : col + e < WIDTH ? at(row, col + e) : 0.0f;
        }
        return quad;
    }

    // Elements outside the matrix are dropped.
    DEVICE void write4(u32 row, u32 col, Quad quad) const {
        if (row >= HEIGHT || col >= WIDTH) return;
        if (ALIGNED && FORMAT == F32) {
            *(Quad*)((float*)data + (row * LD + col)) = quad;
            return;
        }
#pragma unroll
        for (u32 e = 0; e < 4; e++) {
            if (col + e < WIDTH) set(row, col + e, quad.v[e]);
        }
    }
};

// A tile that divides no matrix, for reads that must test every edge.
constexpr u32 ANY = 0x80000000u;
