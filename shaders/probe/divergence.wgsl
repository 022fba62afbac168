// Every invocation does the same number of multiply-adds, in one of {{ branches }} branches. Neighbouring
// invocations go `ways` different ways, so a subgroup must run that many branches in turn. Each branch has
// a loop and an addend of its own: a compiler cannot merge them, and a result shows which was taken.

// Unknown to the compiler, so that every row runs the same code.
struct Args {
    trips: u32,
    ways: u32,
    factor: f32,
}

@group(0) @binding(0) var<storage, read_write> results: array<u32>;
@group(0) @binding(1) var<uniform> args: Args;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var chains: array<f32, 16>;
    for (var i = 0u; i < 16u; i++) { // unroll
        chains[i] = f32(thread + i);
    }
    let factor = args.factor;
    let trips = args.trips;
    switch (group.x + thread % args.ways) % {{ branches }}u {
{#- WGSL has no loop over the cases of a switch. +#}
{% for branch in range(branches) %}
        {{ "default" if loop.last else "case " ~ branch ~ "u" }}: {
            for (var trip = 0u; trip < trips; trip++) {
                for (var step = 0u; step < 64u; step++) { // unroll
                    chains[step % 16u] = fma(chains[step % 16u], factor, {{ branch + 1 }}.0);
                }
            }
        }
{% endfor %}
    }
    var total = chains[0];
    for (var i = 1u; i < 16u; i++) { // unroll
        total += chains[i];
    }
    results[group.x * 256u + thread] = u32(total);
}
