// The twin of `shaders/probe/sentinel.wgsl`: 16 independent chains of 1024 fused multiply-adds a thread.

KERNEL run(Args args) {
    float factor = __uint_as_float(u32(args.word[0])), addend = __uint_as_float(u32(args.word[1]));
    float chains[16], total = 0.0f;
#pragma unroll
    for (u32 i = 0; i < 16; i++) chains[i] = float(blockIdx.x * BLOCK + threadIdx.x + i);
#pragma unroll 1
    for (u32 trip = 0; trip < 64; trip++) {
#pragma unroll
        for (u32 i = 0; i < 256; i++) chains[i % 16] = fmaf(chains[i % 16], factor, addend);
    }
#pragma unroll
    for (u32 i = 0; i < 16; i++) total += chains[i];
    if (total < 0.0f) *(float*)args.at[0] = total;
}
