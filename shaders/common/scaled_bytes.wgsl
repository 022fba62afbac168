{#- For the formats that have a byte for each weight, and their scales in an operand of its own. -#}
{% with words = 4 %}{% include "common/block_loads.wgsl" %}{% endwith %}

const X_APART = 16u;

{% if x.blocks.has_row_scales %}
// There is a scale for each row of the whole tensor, and the operand may be only some of its columns. The ratio of any
// stride that is taken tells how long those rows are.
const X_GROUP = max(X_LD, max(X_HEAD_STRIDE / max(X_SCALES_HEAD_STRIDE, 1u), X_BATCH_STRIDE / max(X_SCALES_BATCH_STRIDE, 1u)));
const X_IS_IN_HALVES = X_COLS % 32u != 0u;
{% else %}
const X_GROUP = X_BLOCK_WEIGHTS;
const X_IS_IN_HALVES = X_GROUP == 16u;
{% endif %}

fn x_scale(i: u32) -> f32 {
    return f32(x_scales_load(X_SCALES_OFFSET + (i - X_OFFSET) / X_GROUP));
}

struct X_Bytes { halves: array<vec4<u32>, 2>, scale: vec2<f32> }

fn x_fetch_run(i: u32) -> X_Bytes {
    if X_IS_IN_HALVES {
        // A row may end in the middle of a run, whose first half then stands in for its second.
        let later = select(i, i + 16u, X_COLS % 32u == 0u || (i - X_OFFSET) % max(X_LD, X_GROUP) + 16u < X_COLS);
        return X_Bytes(array(x_stored(i / 16u), x_stored(later / 16u)), vec2(x_scale(i), x_scale(later)));
    } else {
        return X_Bytes(array(x_stored(i / 16u), x_stored(i / 16u + 1u)), vec2(x_scale(i)));
    }
}
