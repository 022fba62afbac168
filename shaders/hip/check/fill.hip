// Fills the copies of a tensor. `src/workload/input.rs` is the host's twin.

enum Kind { UNIFORM, TERNARY, POISON, ZERO };

DEVICE u32 scramble(u32 x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

KERNEL run(Args args) {
    Kind kind = Kind(args.word[0]);
    Format format = Format(args.word[1]);
    u32 key = u32(args.word[2]);
    float range = __uint_as_float(u32(args.word[3]));
    u64 rows = args.word[4], cols = args.word[5], ld = args.word[6], pitch = args.word[7], copies = args.word[8];
    for (u64 i = u64(blockIdx.x) * BLOCK + threadIdx.x; i < pitch * copies; i += u64(gridDim.x) * BLOCK) {
        u64 row = i % pitch / ld, col = i % pitch % ld;
        // Padding is poisoned too, so that a kernel which reads it cannot pass.
        if (kind == POISON || row >= rows || col >= cols) {
            if (format == F32) ((u32*)args.at[0])[i] = 0xffffffffu;
            else ((unsigned short*)args.at[0])[i] = 0xffffu;
            continue;
        }
        u32 hash = scramble(scramble(key ^ u32(row)) + scramble(u32(col)));
        float unit = float(int(hash >> 8 | 1u) - (1 << 23)) * (1.0f / 8388608.0f);
        // Through memory, so that the product is rounded to f32 first, as it is on the host.
        volatile float value = kind == UNIFORM ? unit * range : kind == TERNARY ? float(hash % 3) - 1.0f : 0.0f;
        store(format, args.at[0], i, value);
    }
}
