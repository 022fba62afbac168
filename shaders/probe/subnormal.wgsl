// Multiply-adds on normal or on subnormal numbers, by the very same code: 16 independent chains, each
// 16 steps a trip. A step adds one unit in the last place, so a chain's bits count its steps, unless the
// device flushes them to zero. Values come from bits and go back to bits, so nothing else can flush them.
{% if f16 %}
enable f16;
{% endif %}

// As bits; in f16, of two equal halves.
struct Args {
    trips: u32,
    // Bit 0 says whether even invocations have subnormal numbers, and bit 1 whether odd ones do.
    subnormal: u32,
    one: u32,
    // The normal number whose last place is worth 1.
    normal: u32,
    least: u32,
}

alias Value = {{ "vec2<f16>" if f16 else "f32" }};

@group(0) @binding(0) var<storage, read_write> results: array<u32>;
@group(0) @binding(1) var<uniform> args: Args;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let is_subnormal = ((args.subnormal >> (id.x % 2u)) & 1u) != 0u;
    let factor = bitcast<Value>(args.one);
    let addend = bitcast<Value>(select(args.one, args.least, is_subnormal));
    let first = select(args.normal, 0u, is_subnormal) + (1u + id.x % 64u) * args.least;
    var chains: array<Value, 16>;
    for (var i = 0u; i < 16u; i++) { // unroll
        chains[i] = bitcast<Value>(first + i * args.least);
    }
    for (var trip = 0u; trip < args.trips; trip++) {
        for (var step = 0u; step < 256u; step++) { // unroll
            chains[step % 16u] = fma(chains[step % 16u], factor, addend);
        }
    }
    // Never zero, which is what a driver that runs nothing would leave.
    var total = id.x + 1u;
    for (var i = 0u; i < 16u; i++) { // unroll
        total += bitcast<u32>(chains[i]);
    }
    results[id.x] = total;
}
