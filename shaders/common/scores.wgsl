{#- What the built-in attention kernels share about scores: the window and the soft cap. Users' kernels do not get
    this file, so its names cannot clash with theirs. -#}
const VALUE_DIM = {{ v_head_dim | default(head_dim) }}u;
const WINDOWED = {{ (window is defined) | lower }};
const CAPPED = {{ (soft_cap is defined) | lower }};

// The first key that the query `row` sees.
fn first_visible(row: u32) -> u32 {
{% if window is defined %}
    let diagonal = {{ "i32(position_load(POSITION_OFFSET))" if "position" in given else "DIAGONAL" }};
    return u32(clamp(i32(row) + diagonal + 1 - i32(WINDOW), 0, i32(KV_SEQ)));
{% else %}
    return 0u;
{% endif %}
}

// Four dot products of queries and keys, as the softmax takes them before it scales them.
fn capped(dots: vec4<f32>) -> vec4<f32> {
{% if soft_cap is defined %}
    // WGSL's own tanh may be off by far more than this form is.
    let small = exp2(-abs(dots) * (2.0 * SCALE_LOG2 / SOFT_CAP));
    return sign(dots) * (1.0 - small) / (1.0 + small) * (SOFT_CAP / SCALE);
{% else %}
    return dots;
{% endif %}
}
