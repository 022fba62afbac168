// The twin of `shaders/probe/fma.wgsl`, which explains it and its arguments.

{% if type == "vec2<f16>" %}
{% include "hip/common/pairs.hip" %}

typedef u32 Value;
DEVICE Value pair(int low, int high) { return narrow(F16, float(low)) | u32(narrow(F16, float(high))) << 16; }
DEVICE Value both(int n) { return pair(n, n); }
DEVICE Value start(int n) { return pair(n, n + 16); }
DEVICE u32 whole(Value x) { return u32(int(widen(F16, x & 0xffffu)) + int(widen(F16, x >> 16))); }
DEVICE Value next(Value x, Value, Value factor, Value addend) { return multiply_add_pair(x, factor, addend); }
{% else %}
typedef {{ "float" if type == "f32" else "u32" }} Value;
DEVICE Value both(int n) { return Value(n); }
DEVICE Value start(int n) { return Value(n); }
DEVICE u32 whole(Value x) { return u32(int(x)); }
DEVICE Value next(Value x, Value other, Value factor, Value addend) {
    return {{ "fmaf(x, factor, addend)" if type == "f32" else "x * factor + other" }};
}
{% endif %}

KERNEL run(Args args) {
    u32 id = blockIdx.x * BLOCK + threadIdx.x, total = 0;
    Value factor = both(int(args.word[1])), addend = both(int(args.word[2])), chains[16];
#pragma unroll
    for (int i = 0; i < 16; i++) chains[i] = start(int(id % 512) - 1024 + i);
#pragma unroll 1
    for (u32 trip = 0; trip < u32(args.word[0]); trip++) {
#pragma unroll
        for (u32 i = 0; i < 256; i++) chains[i % 16] = next(chains[i % 16], chains[(i + 8) % 16], factor, addend);
    }
#pragma unroll
    for (u32 i = 0; i < 16; i++) total += whole(chains[i]);
    ((u32*)args.at[0])[id] = total;
}
