// Fills the copies of a tensor. `src/workload/input.rs` is the host's twin.

enum Kind { UNIFORM, TERNARY, POISON, ZERO, BINARY, FLOATS, MARKED };

DEVICE u32 scramble(u32 x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

// `fill` holds the kind of fill and its parameters, as `Fill::words` gives them.
DEVICE float value_at(const u32 (&fill)[8], u32 key, u64 row, u64 col) {
    u32 hash = scramble(scramble(key ^ u32(row)) + scramble(u32(col)));
    Kind kind = Kind(fill[0]);
    if (kind == MARKED && u32(col) % fill[3] == 0) {
        u32 line = u32(row) % fill[2];
        return __uint_as_float(line >= fill[4] && line < fill[5] ? fill[6] : fill[7]);
    }
    if (kind == UNIFORM || kind == MARKED) {
        return float(int(hash >> 8 | 1u) - (1 << 23)) * (1.0f / 8388608.0f) * __uint_as_float(fill[1]);
    }
    if (kind == TERNARY) return float(hash % 3) - 1.0f;
    if (kind == BINARY) return hash < fill[1] ? 1.0f : 0.0f;
    if (kind == FLOATS && (row + col) % fill[4] == 0) {
        return __uint_as_float((hash & (fill[3] | 0x7fffffu)) | (fill[1] - scramble(hash) % fill[2]) << 23);
    }
    return 0.0f;
}

KERNEL run(Args args) {
    u32 fill[8];
#pragma unroll
    for (u32 i = 0; i < 8; i++) fill[i] = u32(args.word[i / 2] >> i % 2 * 32);
    Format format = Format(args.word[4]);
    u32 key = u32(args.word[5]);
    u64 rows = args.word[6], cols = args.word[7], ld = args.word[8], pitch = args.word[9], copies = args.word[10];
    for (u64 i = u64(blockIdx.x) * BLOCK + threadIdx.x; i < pitch * copies; i += u64(gridDim.x) * BLOCK) {
        u64 row = i % pitch / ld, col = i % pitch % ld;
        // Padding is poisoned too, so that a kernel which reads it cannot pass.
        if (Kind(fill[0]) == POISON || row >= rows || col >= cols) {
            if (format == F32) ((u32*)args.at[0])[i] = 0xffffffffu;
            else ((unsigned short*)args.at[0])[i] = 0xffffu;
            continue;
        }
        // Through memory, so that a product is rounded to f32 first, as it is on the host.
        volatile float value = value_at(fill, key, row, col);
        // No input is subnormal.
        store(format, args.at[0], i, format == F16 && fabsf(value) < 1.0f / 16384.0f ? 0.0f : value);
    }
}
