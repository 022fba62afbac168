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
{% for chain in range(16) %}
    var x{{ chain }} = bitcast<Value>(first + {{ chain }}u * args.least);
{% endfor %}
    for (var trip = 0u; trip < args.trips; trip++) {
{% for step in range(256) %}
        x{{ step % 16 }} = fma(x{{ step % 16 }}, factor, addend);
{% endfor %}
    }
    // Never zero, which is what a driver that runs nothing would leave.
    results[id.x] = id.x + 1u{% for chain in range(16) %} + bitcast<u32>(x{{ chain }}){% endfor %};
}
