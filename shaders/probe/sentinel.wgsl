// A fixed amount of f32 arithmetic and nothing else, so its time follows the clock alone.
// Each invocation does 16 independent chains of 1024 fused multiply-adds.

struct Args {
    // Unknown to the compiler, so that it cannot work the chains out.
    factor: f32,
    addend: f32,
}

@group(0) @binding(0) var<storage, read_write> sink: array<f32>;
@group(0) @binding(1) var<uniform> args: Args;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let factor = vec4(args.factor);
    let addend = vec4(args.addend);
    var a = f32(id.x) + vec4(0.0, 1.0, 2.0, 3.0);
    var b = a + 4.0;
    var c = a + 8.0;
    var d = a + 12.0;
    for (var trip = 0u; trip < 64u; trip++) {
{% for _ in range(16) %}
        a = fma(a, factor, addend); b = fma(b, factor, addend); c = fma(c, factor, addend); d = fma(d, factor, addend);
{% endfor %}
    }
    let total = dot(a + b + c + d, vec4(1.0));
    if total < 0.0 {
        sink[0] = total;
    }
}
