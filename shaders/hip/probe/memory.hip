// The twin of `shaders/probe/memory.wgsl`, which explains each pass.

constexpr u32 STEP = 0x9e3779b1u, ACCESSES = {{ 4 if pass in ["write", "copy"] else 32 }};

struct alignas(16) Words {
    u32 v[4];
};

DEVICE Words pattern(u32 quad, u32 key) {
    u32 first = 4 * quad * STEP + key;
    return Words{ {first, first + STEP, first + 2 * STEP, first + 3 * STEP} };
}

KERNEL run(Args args) {
    Words* sink = (Words*)args.at[0];
    const Words* source = (const Words*)args.at[2];
    u32* results = (u32*)args.at[3];
    u32 key = u32(args.word[0]), first = blockIdx.x * ACCESSES * BLOCK + threadIdx.x, total = 0;
{% if pass == "write" %}
#pragma unroll
    for (u32 i = 0; i < ACCESSES; i++) sink[first + i * BLOCK] = pattern(first + i * BLOCK, key);
{% elif pass == "copy" %}
    Words held[ACCESSES];
#pragma unroll
    for (u32 i = 0; i < ACCESSES; i++) held[i] = source[first + i * BLOCK];
#pragma unroll
    for (u32 i = 0; i < ACCESSES; i++) sink[first + i * BLOCK] = held[i];
{% elif pass == "tick" %}
    results[0] += 1;
{% else %}
#pragma unroll 8
    for (u32 i = 0; i < ACCESSES; i++) {
        Words got = source[first + i * BLOCK];
{% if pass == "sum" %}
        total += got.v[0] + got.v[1] + got.v[2] + got.v[3];
{% else %}
        Words wanted = pattern(first + i * BLOCK, key);
        total += got.v[0] == wanted.v[0] && got.v[1] == wanted.v[1] && got.v[2] == wanted.v[2] && got.v[3] == wanted.v[3];
{% endif %}
    }
    results[blockIdx.x * BLOCK + threadIdx.x] = total;
{% endif %}
}
