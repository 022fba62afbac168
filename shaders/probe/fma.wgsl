// Multiply-adds and nothing else: 16 independent chains, each 16 steps a trip. Four chains of vec4
// reach only two thirds of the rate. All values are whole numbers, so the host knows each result
// exactly, and one step too few shows. Integer chains add each other, or a compiler could merge steps.
{% if type == "vec2<f16>" %}
enable f16;
{% endif %}

// Unknown to the compiler, so that it cannot work the chains out.
struct Args {
    trips: u32,
    factor: i32,
    addend: i32,
}

alias Value = {{ type }};

@group(0) @binding(0) var<storage, read_write> results: array<i32>;
@group(0) @binding(1) var<uniform> args: Args;

{% if type == "vec2<f16>" %}
// The halves are equal, but the compiler must not know: it would keep one and swizzle it, and only
// one of Hopper's two f16 pipes can take a swizzled operand.
fn both(n: i32) -> Value { return Value(f16(n), f16(n + i32(args.trips >> 31u))); }
fn start(n: i32) -> Value { return Value(f16(n), f16(n + 16)); }
fn whole(x: Value) -> i32 { return i32(x.x) + i32(x.y); }
{% else %}
fn both(n: i32) -> Value { return Value(n); }
fn start(n: i32) -> Value { return Value(n); }
fn whole(x: Value) -> i32 { return i32(x); }
{% endif %}

@compute @workgroup_size({{ threads }})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let factor = both(args.factor);
    let addend = both(args.addend);
    let first = i32(id.x % 512u) - 1024;
    var chains: array<Value, 16>;
    for (var i = 0u; i < 16u; i++) { // unroll
        chains[i] = start(first + i32(i));
    }
    for (var trip = 0u; trip < args.trips; trip++) {
        for (var step = 0u; step < 16u; step++) { // unroll
            for (var i = 0u; i < 16u; i++) { // unroll
{% if in_bytes %}
                chains[i] += dot4I8Packed(bitcast<u32>(chains[(i + 8u) % 16u]), bitcast<u32>(factor));
{% elif type == "i32" %}
                chains[i] = chains[i] * factor + chains[(i + 8u) % 16u];
{% else %}
                chains[i] = fma(chains[i], factor, addend);
{% endif %}
            }
        }
    }
    var total = 0i;
    for (var i = 0u; i < 16u; i++) { // unroll
        total += whole(chains[i]);
    }
    results[id.x] = total;
}
