{#- For attention whose keys may be split among workgroups. It needs the constants SPLITS and QUADS. -#}
{% if splits == 1 %}
fn deliver(batch: u32, split: u32, head: u32, row: u32, col: u32, weighted: vec4<f32>, maximum: f32, sum: f32) {
    finish4(batch, head, row, col, weighted, maximum, sum);
}
{% else %}
//! grid merge: SEQ, HEADS, BATCH
//! scratch: partials = PARTIAL_BYTES

// For each query and split: the weighted values, then the maximum and the sum of the weights.
const PARTIAL_BYTES = BATCH * HEADS * SEQ * SPLITS * (QUADS + 1u) * 16u;
@group(0) @binding(5) var<storage, read_write> partials: array<vec4<f32>>;

fn partial_of(batch: u32, head: u32, row: u32, split: u32) -> u32 {
    return (((batch * HEADS + head) * SEQ + row) * SPLITS + split) * (QUADS + 1u);
}

// Leaves four adjacent weighted values of one split for `merge`.
fn deliver(batch: u32, split: u32, head: u32, row: u32, col: u32, weighted: vec4<f32>, maximum: f32, sum: f32) {
    if row < SEQ && col < VALUE_DIM {
        let place = partial_of(batch, head, row, split);
        partials[place + col / 4u] = weighted;
        if col == 0u {
            partials[place + QUADS] = vec4(maximum, sum, 0.0, 0.0);
        }
    }
}

struct Partial { weighted: vec4<f32>, state: vec2<f32> }

fn combine(one: Partial, other: Partial) -> Partial {
    let maximum = max(one.state.x, other.state.x);
    let scale = exp2(vec2(one.state.x, other.state.x) - maximum);
    let sum = one.state.y * scale.x + other.state.y * scale.y;
    return Partial(one.weighted * scale.x + other.weighted * scale.y, vec2(maximum, sum));
}

// A workgroup merges one query. Each four columns have MERGERS invocations, which share the splits.
const MERGERS = clamp({{ 64 if llvmpipe else 256 }}u / QUADS, 1u, SPLITS);
var<workgroup> merged: array<Partial, MERGERS * QUADS>;

@compute @workgroup_size(QUADS, MERGERS)
fn merge(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    var own = Partial(vec4<f32>(), vec2(NO_MAXIMUM, 0.0));
    for (var round = 0u; round < (SPLITS + MERGERS - 1u) / MERGERS; round++) {
        let split = round * MERGERS + local.y;
        let place = partial_of(group.z, group.y, group.x, min(split, SPLITS - 1u));
        let counts = select(0.0, 1.0, split < SPLITS);
        own = combine(own, Partial(partials[place + local.x] * counts, partials[place + QUADS].xy * vec2(1.0, counts)));
    }
    merged[local.y * QUADS + local.x] = own;
    workgroupBarrier();
    if local.y == 0u {
        for (var other = 1u; other < MERGERS; other++) {
            own = combine(own, merged[other * QUADS + local.x]);
        }
        finish4(group.z, group.y, group.x, 4u * local.x, own.weighted, own.state.x, own.state.y);
    }
}
{% endif %}
