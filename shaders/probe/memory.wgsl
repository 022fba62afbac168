// Streams through memory, 16 bytes at a time with several accesses in flight. Neighbouring
// invocations touch neighbouring addresses. Word i of the pattern is i · STEP + key.

struct Args {
    key: u32,
}

const STEP = 0x9e3779b1u;
const THREADS = {{ threads }}u;
// An invocation makes few accesses when it writes or copies, and many when it sums or counts.
const ACCESSES = {{ 4 if pass in ["write", "copy"] else 32 }}u;

@group(0) @binding(0) var<storage, read_write> sink: array<vec4<u32>>;
@group(0) @binding(1) var<uniform> args: Args;
@group(0) @binding(2) var<storage, read> source: array<vec4<u32>>;
@group(0) @binding(3) var<storage, read_write> results: array<u32>;

fn pattern(quad: u32) -> vec4<u32> {
    return (vec4(4u * quad) + vec4(0u, 1u, 2u, 3u)) * STEP + args.key;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = group.x * ACCESSES * THREADS + thread;
{% if pass == "write" %}
    for (var i = 0u; i < ACCESSES; i++) { // unroll
        sink[first + i * THREADS] = pattern(first + i * THREADS);
    }
{% elif pass == "copy" %}
    var quads: array<vec4<u32>, ACCESSES>;
    for (var i = 0u; i < ACCESSES; i++) { // unroll
        quads[i] = source[first + i * THREADS];
    }
    for (var i = 0u; i < ACCESSES; i++) { // unroll
        sink[first + i * THREADS] = quads[i];
    }
{% elif pass == "sum" %}
    var sums = vec4(0u);
    for (var round = 0u; round < ACCESSES; round += 8u) {
        var quads: array<vec4<u32>, 8>;
        for (var i = 0u; i < 8u; i++) { // unroll
            quads[i] = source[first + (round + i) * THREADS];
        }
        sums += quads[0] + quads[1] + quads[2] + quads[3] + quads[4] + quads[5] + quads[6] + quads[7];
    }
    results[group.x * THREADS + thread] = sums.x + sums.y + sums.z + sums.w;
{% elif pass == "count" %}
    // This pass checks the others: it counts the accesses that find the pattern.
    var right = 0u;
    for (var i = 0u; i < ACCESSES; i++) {
        right += u32(all(source[first + i * THREADS] == pattern(first + i * THREADS)));
    }
    results[group.x * THREADS + thread] = right;
{% else %}
    results[0] += 1u;
{% endif %}
}
