// Streams through memory, 16 bytes at a time with several accesses in flight. Neighbouring
// invocations touch neighbouring addresses. Word i of the pattern is i · STEP + key.

struct Args {
    key: u32,
}

const STEP = 0x9e3779b1u;
const THREADS = 256u;
// Accesses of one invocation: in `write_pattern` and `copy`, and in `sum` and `count`.
const FEW = 4u;
const MANY = 32u;

@group(0) @binding(0) var<storage, read_write> sink: array<vec4<u32>>;
@group(0) @binding(1) var<uniform> args: Args;
@group(0) @binding(2) var<storage, read> source: array<vec4<u32>>;
@group(0) @binding(3) var<storage, read_write> results: array<u32>;

fn pattern(quad: u32) -> vec4<u32> {
    return (vec4(4u * quad) + vec4(0u, 1u, 2u, 3u)) * STEP + args.key;
}

// Grids are folded, since one side holds only 65,535 workgroups.
fn number(group: vec3<u32>) -> u32 {
    return group.y * 32u + group.x;
}

@compute @workgroup_size(THREADS)
fn write_pattern(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = number(group) * FEW * THREADS + thread;
{% for i in range(4) %}
    sink[first + {{ i }}u * THREADS] = pattern(first + {{ i }}u * THREADS);
{% endfor %}
}

@compute @workgroup_size(THREADS)
fn copy(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = number(group) * FEW * THREADS + thread;
{% for i in range(4) %}
    let quad{{ i }} = source[first + {{ i }}u * THREADS];
{% endfor %}
{% for i in range(4) %}
    sink[first + {{ i }}u * THREADS] = quad{{ i }};
{% endfor %}
}

@compute @workgroup_size(THREADS)
fn sum(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = number(group) * MANY * THREADS + thread;
    var sums = vec4(0u);
    for (var round = 0u; round < MANY; round += 8u) {
{% for i in range(8) %}
        let quad{{ i }} = source[first + (round + {{ i }}u) * THREADS];
{% endfor %}
        sums += quad0{% for i in range(1, 8) %} + quad{{ i }}{% endfor %};
    }
    results[number(group) * THREADS + thread] = sums.x + sums.y + sums.z + sums.w;
}

// The check: how many of its accesses find the pattern.
@compute @workgroup_size(THREADS)
fn count(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var right = 0u;
    for (var i = 0u; i < MANY; i++) {
        let quad = (number(group) * MANY + i) * THREADS + thread;
        right += u32(all(source[quad] == pattern(quad)));
    }
    results[number(group) * THREADS + thread] = right;
}

// The least that a launch can do and still be counted.
@compute @workgroup_size(1)
fn tick() {
    results[0] += 1u;
}
