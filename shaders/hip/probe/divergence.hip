// The twin of `shaders/probe/divergence.wgsl`, which explains it and its arguments.

template <u32 ADDEND> DEVICE void climb(float (&chains)[16], float factor, u32 trips) {
#pragma unroll 1
    for (u32 trip = 0; trip < trips; trip++) {
#pragma unroll
        for (u32 i = 0; i < 64; i++) chains[i % 16] = fmaf(chains[i % 16], factor, float(ADDEND));
    }
}

KERNEL run(Args args) {
    float chains[16], total = 0.0f, factor = __uint_as_float(u32(args.word[2]));
#pragma unroll
    for (u32 i = 0; i < 16; i++) chains[i] = float(threadIdx.x + i);
    switch ((blockIdx.x + threadIdx.x % u32(args.word[1])) % {{ branches }}) {
{% for branch in range(branches) %}
        case {{ branch }}: climb<{{ branch + 1 }}>(chains, factor, u32(args.word[0])); break;
{% endfor %}
    }
#pragma unroll
    for (u32 i = 0; i < 16; i++) total += chains[i];
    ((u32*)args.at[0])[blockIdx.x * BLOCK + threadIdx.x] = u32(total);
}
