// Access to the operands in any type and layout.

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

// Eight elements of 16 bits, as they are stored.
struct alignas(16) Octet {
    u32 pairs[4];
};

#define EACH(i, count) _Pragma("unroll") for (u32 i = 0; i < (count); i++)

template <typename T> DEVICE T lesser(T a, T b) { return a < b ? a : b; }

DEVICE float load(Format format, const char* data, u64 i) {
    return format == F32 ? ((const float*)data)[i] : widen(format, ((const unsigned short*)data)[i]);
}

DEVICE void store(Format format, char* data, u64 i, float value) {
    if (format == F32) ((float*)data)[i] = value;
    else ((unsigned short*)data)[i] = narrow(format, value);
}

// One matrix of an operand. Its rows start at multiples of ALIGNMENT elements, and hold whole vectors of that many.
template <u32 SLOT, Format FORMAT, u64 BATCH_STRIDE, u64 HEAD_STRIDE, u64 LD, u32 HEIGHT, u32 WIDTH, u32 ALIGNMENT>
struct Matrix {
    static constexpr bool ALIGNED = ALIGNMENT >= 4, WHOLE_OCTETS = ALIGNMENT == 8;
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

    // Likewise eight elements of 16 bits from a multiple of eight, without converting them.
    template <u32 TILE_HEIGHT, u32 TILE_WIDTH> DEVICE Octet read8(u32 row, u32 col) const {
        Octet octet = {};
        if ((HEIGHT % TILE_HEIGHT != 0 && row >= HEIGHT) || (WIDTH % TILE_WIDTH != 0 && col >= WIDTH)) return octet;
        const unsigned short* first = (const unsigned short*)data + (row * LD + col);
        if (WHOLE_OCTETS) return *(const Octet*)first;
        EACH(e, 8) if (col + e < WIDTH) octet.pairs[e / 2] |= u32(first[e]) << e % 2 * 16;
        return octet;
    }

    // Elements outside the matrix are dropped.
    DEVICE void write4(u32 row, u32 col, Quad quad) const {
        if (row >= HEIGHT || col >= WIDTH) return;
        if (ALIGNED && FORMAT == F32) {
            *(Quad*)((float*)data + (row * LD + col)) = quad;
        } else if (ALIGNED) {
            NarrowQuad bits;
            EACH(e, 4) bits.v[e] = narrow(FORMAT, quad.v[e]);
            *(NarrowQuad*)((unsigned short*)data + (row * LD + col)) = bits;
        } else {
            EACH(e, 4) if (col + e < WIDTH) set(row, col + e, quad.v[e]);
        }
    }
};

// A tile that divides no matrix, for reads that must test every edge.
constexpr u32 ANY = 0x80000000u;
