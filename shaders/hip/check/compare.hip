// Compares every element of `got` with `expected`, or with poison if there is none, and counts those
// that it saw. `shaders/check/compare.wgsl` explains the measure and the summary.

enum Field { SEEN, WRONG, NOT_FINITE, WORST };

DEVICE bool is_finite(float value) { return (__float_as_uint(value) & 0x7f800000u) != 0x7f800000u; }

KERNEL run(Args args) {
    u32* summary = (u32*)args.at[1];
    const float* expected = (const float*)args.at[2];
    Format format = Format(args.word[0]);
    u64 lines = args.word[1], heads = args.word[2], rows = args.word[3], cols = args.word[4];
    float bound = __uint_as_float(u32(args.word[8])), least = __uint_as_float(u32(args.word[9]));
    // A thread takes up to 32 elements of one row, so that the atomics cost little.
    u64 sharers = (cols + 31) / 32, index = u64(blockIdx.x) * BLOCK + threadIdx.x, line = index / sharers;
    if (line >= lines) return;
    u32 row = u32(line % rows);
    u64 start = line / rows / heads * args.word[5] + line / rows % heads * args.word[6] + row * args.word[7];
    if (args.word[10]) {
        float squares = 0.0f;
        for (u64 col = 0; col < cols; col++) squares += expected[line * cols + col] * expected[line * cols + col];
        least = fmaxf(least, sqrtf(squares / float(cols)));
    }

    u32 seen = 0;
    float worst = 0.0f;
    for (u32 col = u32(index % sharers); col < cols; col += u32(sharers)) {
        seen++;
        float value = load(format, args.at[0], start + col);
        bool right = !expected && !is_finite(value);
        if (expected) {
            float wanted = expected[line * cols + col];
            if (is_finite(value) && is_finite(wanted)) {
                float error = fminf(fabsf(value - wanted) / fmaxf(fabsf(wanted), least), 1e30f);
                worst = fmaxf(worst, error);
                right = error <= bound;
            } else {
                atomicAdd(summary + NOT_FINITE, 1u);
            }
        }
        if (!right) atomicAdd(summary + WRONG, 1u);
    }
    atomicAdd(summary + SEEN, seen);
    atomicMax(summary + WORST, __float_as_uint(worst));
}
