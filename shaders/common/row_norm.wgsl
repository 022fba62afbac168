{#- For `gemv-row`: the RMSNorm of the row of A that a workgroup has fetched, or stand-ins if there is none. -#}
{% if "normed" in given %}
{% with x = "weight" %}{% include "common/pieces.wgsl" %}{% endwith %}
// With quantised weights the norm's scale is applied to the sums, so that nothing waits for it. That skips a rounding of
// the terms, which is as large as the one that decoding those weights to 16 bits would add.
const SCALES_FIRST = {{ ("b" not in quantised) | lower }};
var<workgroup> subgroup_squares: array<f32, THREADS / SUBGROUP_MIN>;

// Terms, and the norm's weights for them.
struct Fetched { terms: Terms, weights: Terms }

fn fetch_terms(group: vec3<u32>, col: u32) -> Fetched {
    var weights: array<vec4<f32>, 4>;
    for (var at = 0u; at < 16u; at += VECTOR) { // unroll
        let piece = weight_piece(WEIGHT_OFFSET, 0u, col + at, vec2(1u, REACH));
        for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
            weights[at / 4u + p] = vec4<f32>(piece[p]);
        }
    }
    return Fetched(terms_at(group.z, group.y, col), weights);
}

// Notes the squares of the row. The first two lanes have fetched them all, and the others have zeros.
fn note_squares(fetched: array<Fetched, ROUNDS>, subgroup: u32, member: u32) {
    var squares = vec4<f32>();
    for (var round = 0u; round < ROUNDS; round++) { // unroll
        let terms = fetched[round].terms;
        squares += terms[0] * terms[0] + terms[1] * terms[1] + terms[2] * terms[2] + terms[3] * terms[3];
    }
    let of_subgroup = subgroupAdd(dot(squares, vec4(1.0)));
    if member == 0u {
        subgroup_squares[subgroup] = of_subgroup;
    }
    if SCALES_FIRST {
        workgroupBarrier();
    }
}

// What the row is multiplied by. A barrier must have followed `note_squares`.
fn norm_scale(size: u32) -> f32 {
    var total = 0.0;
    for (var other = 0u; other < min(THREADS, 2u * SLICES) / size; other++) {
        total += subgroup_squares[other];
    }
    return inverseSqrt(total / f32(K) + EPS);
}

fn weighted(fetched: Fetched) -> Terms {
    let terms = fetched.terms;
    let weights = fetched.weights;
    return array(terms[0] * weights[0], terms[1] * weights[1], terms[2] * weights[2], terms[3] * weights[3]);
}

{% with read = "a", written = "normed" %}{% include "common/as_stored.wgsl" %}{% endwith %}

// The terms as `normed` holds them.
fn normalised(fetched: Fetched, scale: f32) -> Terms {
    let terms = weighted(fetched);
    var rounded: array<vec4<f32>, 4>;
    for (var p = 0u; p < 4u; p++) { // unroll
        rounded[p] = as_stored(terms[p] * scale);
    }
    return rounded;
}

fn terms_to_hold(fetched: Fetched, size: u32) -> Terms {
    if SCALES_FIRST {
        return normalised(fetched, norm_scale(size));
    } else {
        return weighted(fetched);
    }
}

fn scale_of_sums(size: u32) -> f32 {
    return select(norm_scale(size), 1.0, SCALES_FIRST);
}

fn write_normed(group: vec3<u32>, col: u32, fetched: Fetched, size: u32) {
    let terms = normalised(fetched, norm_scale(size));
    for (var p = 0u; p < 4u; p++) { // unroll
        normed_write4(normed_start(group.z, 0u), group.y, col + 4u * p, terms[p]);
    }
}
{% else %}
alias Fetched = Terms;

fn fetch_terms(group: vec3<u32>, col: u32) -> Fetched {
    return terms_at(group.z, group.y, col);
}

fn note_squares(fetched: array<Fetched, ROUNDS>, subgroup: u32, member: u32) {}

fn terms_to_hold(fetched: Fetched, size: u32) -> Terms {
    return fetched;
}

fn scale_of_sums(size: u32) -> f32 {
    return 1.0;
}

fn write_normed(group: vec3<u32>, col: u32, fetched: Fetched, size: u32) {}
{% endif %}
