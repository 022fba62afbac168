// The twin of `shaders/probe/matrix.wgsl`, which explains it and its arguments.

constexpr u32 WAVE = {{ wave }};

{% include "hip/common/matrices.hip" %}

KERNEL run(Args args) {
    constexpr u32 ELEMENTS = SIDE * SIDE, QUADS = ELEMENTS / 4, PARTS = BLOCK / WAVE;
    __shared__ Octet storage[4 * ELEMENTS / 8];
    __shared__ Quad outbox[PARTS * 4 * QUADS];
    unsigned short* inputs = (unsigned short*)storage;
    for (u32 i = threadIdx.x; i < 4 * ELEMENTS; i += BLOCK) {
        u32 place = i + u32(args.word[1]);
        inputs[i] = narrow(F16, place * place * 0x9e3779b1u >> 31 ? -1.0f : 1.0f);
    }
    __syncthreads();

    u32 lane = threadIdx.x % WAVE;
    Operand a[2], b[2];
    EACH(i, 2) a[i] = load_operand<true>(inputs + i * ELEMENTS, SIDE, lane);
    EACH(i, 2) b[i] = load_operand<false>(inputs + (2 + i) * ELEMENTS, SIDE, lane);
    Sums sums[4] = {};
#pragma unroll 1
    for (u32 trip = 0; trip < u32(args.word[0]); trip++) {
        EACH(repeat, {{ unroll }}) EACH(n, 4) multiply_add(a[n / 2], b[n % 2], sums[n]);
    }
    EACH(n, 4) store_sums(sums[n], outbox + (threadIdx.x / WAVE * 4 + n) * QUADS, lane);
    __syncthreads();

    u32 total = blockIdx.x;
    for (u32 quad = threadIdx.x; quad < PARTS * 4 * QUADS; quad += BLOCK) {
        total *= 31;
        EACH(e, 4) total += (2 * e + 1) * u32(8 * int(rintf(outbox[quad].v[e] / 8.0f)));
    }
    ((u32*)args.at[0])[blockIdx.x * BLOCK + threadIdx.x] = total;
}
