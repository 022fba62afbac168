{#- Split-K, for a tiled GEMM whose output has too few tiles to fill the device. -#}
// Each of SPLITS workgroups sums one span of K for a tile. With several, `gather` adds them up.
const SPLITS = {{ splits }}u;
const PLANES = BATCH * SPLITS;
// A span is a multiple of this.
const GRANULE = {{ granule | default("REACH") }};
const SPAN = (K + SPLITS * GRANULE - 1u) / (SPLITS * GRANULE) * GRANULE;

// Whether the product of `plane` need not be computed: its expert is not in B, or it is a slot which no expert has taken.
fn is_idle(plane: u32) -> bool {
{% if first_expert is defined %}
    return is_elsewhere(plane / SPLITS);
{% else %}
    return {{ "pick_load(pick_start(plane / SPLITS, 0u)) < 0.0" if "pick" in given else "false" }};
{% endif %}
}
{% if splits == 1 %}

fn span_of(plane: u32) -> vec2<u32> {
    return vec2(0u, K);
}

fn deliver(plane: u32, row: u32, col: u32, sums: vec4<f32>) {
    finish4(plane, row, col, sums);
}
{% else %}

//! grid gather: C_QUADS / 64, BATCH
//! scratch: partials = PARTIAL_BYTES
const ROW_QUADS = (N + 3u) / 4u;
const C_QUADS = M * ROW_QUADS;
const PARTIAL_BYTES = PLANES * C_QUADS * 16u;
@group(0) @binding(5) var<storage, read_write> partials: array<vec4<f32>>;

fn span_of(plane: u32) -> vec2<u32> {
    let first = min(plane % SPLITS, (K - 1u) / SPAN) * SPAN;
    return vec2(first, select(first, min(first + SPAN, K), plane % SPLITS * SPAN < K));
}

fn deliver(plane: u32, row: u32, col: u32, sums: vec4<f32>) {
    if row < M && col < N {
        partials[plane * C_QUADS + row * ROW_QUADS + col / 4u] = sums;
    }
}

@compute @workgroup_size(64)
fn gather(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < C_QUADS {
        var sums = vec4<f32>();
        for (var split = 0u; split < SPLITS; split++) {
            sums += partials[(id.y * SPLITS + split) * C_QUADS + id.x];
        }
        finish4(id.y, id.x / ROW_QUADS, id.x % ROW_QUADS * 4u, sums);
    }
}
{% endif %}
