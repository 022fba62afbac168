// A thin layer over three instructions that each multiply 16 x 16 matrices of 16-bit elements into f32 sums:
// NVIDIA's mma.sync, RDNA's WMMA and CDNA's MFMA. A matrix is spread over the lanes of one wave.
//
// The file that includes this defines WAVE. Both inputs are read from shared memory, where a row of the left one
// or a column of the right one is called a line. ALONG_K says that each line is contiguous there.
{% set bf16 = input == "bf16" %}

constexpr u32 SIDE = 16, SUMS = SIDE * SIDE / WAVE;

#ifdef __CUDA_ARCH__

// Four 8 x 8 blocks: lines 0 to 7 and lines 8 to 15 for the first half of K, and then for the second.
struct Operand {
    u32 blocks[4];
};

// Two matrices of 16 x 8, which is the instruction's own size.
struct Sums {
    float v[SUMS];
};

// Each lane gives the address of one row of a block, and ldmatrix deals the elements out.
// The space after each brace keeps the template engine from reading a statement there.
template <bool ALONG_K> DEVICE Operand load_operand(const unsigned short* corner, u32 pitch, u32 lane) {
    u32 line = lane / 8 % 2 * 8, k = lane / 16 * 8;
    u32 at = u32(__cvta_generic_to_shared(corner + (ALONG_K ? (line + lane % 8) * pitch + k : (k + lane % 8) * pitch + line)));
    Operand x;
#define LOAD(how) asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 { %0, %1, %2, %3}, [%4];" \
    : "=r"(x.blocks[0]), "=r"(x.blocks[1]), "=r"(x.blocks[2]), "=r"(x.blocks[3]) : "r"(at) : "memory")
    if (ALONG_K) LOAD("");
    else LOAD(".trans");
    return x;
}

DEVICE void multiply_add(const Operand& a, const Operand& b, Sums& sums) {
    EACH(half, 2) {
        float* v = sums.v + 4 * half;
        asm("mma.sync.aligned.m16n8k16.row.col.f32.{{ input }}.{{ input }}.f32 "
            "{ %0, %1, %2, %3}, { %4, %5, %6, %7}, { %8, %9}, { %0, %1, %2, %3};"
            : "+f"(v[0]), "+f"(v[1]), "+f"(v[2]), "+f"(v[3])
            : "r"(a.blocks[0]), "r"(a.blocks[1]), "r"(a.blocks[2]), "r"(a.blocks[3]), "r"(b.blocks[half]), "r"(b.blocks[half + 2]));
    }
}

// Where a lane's sum number `e` lies in the matrix.
DEVICE u32 row_of(u32 lane, u32 e) { return lane / 4 + e / 2 % 2 * 8; }
DEVICE u32 col_of(u32 lane, u32 e) { return lane % 4 * 2 + e % 2 + e / 4 * 8; }

#else

// A lane holds HELD steps of K for line number lane % 16. On RDNA 3 that is the whole line, so several lanes hold the
// same values. On the others each group of 16 lanes holds its own steps. Which those are does not matter, as long as
// both inputs agree.
#if defined(__GFX11__)
constexpr u32 HELD = SIDE;
#define PRODUCT(a, b, c) __builtin_amdgcn_wmma_f32_16x16x16_{{ input }}_w{{ wave }}(a, b, c)
DEVICE u32 row_of(u32 lane, u32 e) { return e * (WAVE / 16) + lane / 16; }
#elif defined(__GFX12__)
constexpr u32 HELD = SUMS;
#define PRODUCT(a, b, c) __builtin_amdgcn_wmma_f32_16x16x16_{{ input }}_w{{ wave }}_gfx12(a, b, c)
DEVICE u32 row_of(u32 lane, u32 e) { return lane / 16 % 2 * 8 + lane / 32 * 4 + e; }
#else
constexpr u32 HELD = SUMS;
#define PRODUCT(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16{{ "bf16_1k" if bf16 else "f16" }}(a, b, c, 0, 0, 0)
DEVICE u32 row_of(u32 lane, u32 e) { return lane / 16 * 4 + e; }
#endif
DEVICE u32 col_of(u32 lane, u32) { return lane % 16; }

typedef {{ "short" if bf16 else "_Float16" }} Element;
typedef Element Operand __attribute__((vector_size(2 * HELD)));
typedef float SumVector __attribute__((vector_size(4 * SUMS)));

struct Sums {
    SumVector v;
};

template <bool ALONG_K> DEVICE Operand load_operand(const unsigned short* corner, u32 pitch, u32 lane) {
    u32 line = lane % 16, first = lane / 16 * HELD % SIDE;
    Operand x;
    if (ALONG_K) __builtin_memcpy(&x, __builtin_assume_aligned(corner + line * pitch + first, HELD == 4 ? 8 : 16), sizeof x);
    else EACH(k, HELD) x[k] = __builtin_bit_cast(Element, corner[(first + k) * pitch + line]);
    return x;
}

DEVICE void multiply_add(const Operand& a, const Operand& b, Sums& sums) { sums.v = PRODUCT(a, b, sums.v); }

#endif

// Writes a wave's matrix to shared memory, row by row.
DEVICE void store_sums(const Sums& sums, Quad* matrix, u32 lane) {
    EACH(e, SUMS) matrix[row_of(lane, e) * (SIDE / 4) + col_of(lane, e) / 4].v[col_of(lane, e) % 4] = sums.v[e];
}
