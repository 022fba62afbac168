// The twin of `shaders/probe/subnormal.wgsl`, which explains it and its arguments.

{% include "hip/common/pairs.hip" %}

// The arguments and the result are the bits of floats.
DEVICE u32 multiply_add(u32 x, u32 factor, u32 addend) {
{% if f16 %}
    return multiply_add_pair(x, factor, addend);
{% else %}
    return __float_as_uint(fmaf(__uint_as_float(x), __uint_as_float(factor), __uint_as_float(addend)));
{% endif %}
}

KERNEL run(Args args) {
    u32 id = blockIdx.x * BLOCK + threadIdx.x, one = u32(args.word[2]), least = u32(args.word[4]);
    bool is_subnormal = args.word[1] >> id % 2 & 1;
    u32 addend = is_subnormal ? least : one, first = (is_subnormal ? 0 : u32(args.word[3])) + (1 + id % 64) * least;
    u32 chains[16], total = id + 1;
#pragma unroll
    for (u32 i = 0; i < 16; i++) chains[i] = first + i * least;
#pragma unroll 1
    for (u32 trip = 0; trip < u32(args.word[0]); trip++) {
#pragma unroll
        for (u32 i = 0; i < 256; i++) chains[i % 16] = multiply_add(chains[i % 16], one, addend);
    }
#pragma unroll
    for (u32 i = 0; i < 16; i++) total += chains[i];
    ((u32*)args.at[0])[id] = total;
}
