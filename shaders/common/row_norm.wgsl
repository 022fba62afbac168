{#- For `gemv-row`: the RMSNorm of the row of A that a lane holds. -#}
{% with x = "weight" %}{% include "common/pieces.wgsl" %}{% endwith %}
var<workgroup> subgroup_squares: array<f32, MOST_SUBGROUPS>;

fn norm_weights(run: u32, slice: u32) -> Terms {
    var weights: array<vec4<f32>, 8>;
    for (var at = 0u; at < 32u; at += VECTOR) { // unroll
        let piece = weight_piece(WEIGHT_OFFSET, 0u, term_col(run, slice, at), vec2(1u, REACH));
        for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
            weights[at / 4u + p] = vec4<f32>(piece[p]);
        }
    }
    return weights;
}

fn squares_of(terms: Terms) -> f32 {
    var squares = vec4<f32>();
    for (var p = 0u; p < 8u; p++) { // unroll
        squares = fma(terms[p], terms[p], squares);
    }
    return dot(squares, vec4(1.0));
}

// What the row is multiplied by, from each invocation's sum of `squares`. Every lane has the same row, so the first tells.
fn norm_scale(squares: f32, subgroup: u32, subgroups: u32, member: u32) -> f32 {
    var total = subgroupAdd(squares);
    if MOST_SUBGROUPS > 1u {
        if member == 0u && subgroup < subgroups {
            subgroup_squares[subgroup] = total;
        }
        workgroupBarrier();
        total = 0.0;
        for (var other = 0u; other < subgroups; other++) {
            total += subgroup_squares[other];
        }
    }
    return inverseSqrt(total / f32(K) + EPS);
}

// The terms as `normed` holds them, so that the product is of the very numbers that are written there.
fn normalised(terms: Terms, weights: Terms, scale: f32) -> Terms {
    var rounded: array<vec4<f32>, 8>;
    for (var p = 0u; p < 8u; p++) { // unroll
        let exact = terms[p] * scale * weights[p];
{% if packed %}
        rounded[p] = vec4(a_unpack(normed_pack(exact.xy)), a_unpack(normed_pack(exact.zw)));
{% elif input_bytes == 2 %}
        // A driver may drop a conversion to f16 and straight back, but it keeps this one.
        rounded[p] = quantizeToF16(exact);
{% else %}
        rounded[p] = exact;
{% endif %}
    }
    return rounded;
}

fn write_normed(group: vec3<u32>, run: u32, slice: u32, terms: Terms) {
    for (var p = 0u; p < 8u; p++) { // unroll
        normed_write4(normed_start(group.z, 0u), group.y, term_col(run, slice, 4u * p), terms[p]);
    }
}
