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
{% for chain in range(16) %}
    var x{{ chain }} = start(first + {{ chain }});
{% endfor %}
    for (var trip = 0u; trip < args.trips; trip++) {
{% for _ in range(16) %}
{% for chain in range(16) %}
{% if type == "i32" %}
        x{{ chain }} = x{{ chain }} * factor + x{{ (chain + 8) % 16 }};
{% else %}
        x{{ chain }} = fma(x{{ chain }}, factor, addend);
{% endif %}
{% endfor %}
{% endfor %}
    }
    results[id.x] = whole(x0){% for chain in range(1, 16) %} + whole(x{{ chain }}){% endfor %};
}
