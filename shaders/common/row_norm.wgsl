{#- For `gemv-row`: the RMSNorm of the row of A that a workgroup has fetched. -#}
{% if "normed" in given %}
{% with x = "weight" %}{% include "common/pieces.wgsl" %}{% endwith %}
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

// What the row is multiplied by. An invocation `counts` if no other has fetched the same terms.
fn norm_scale(fetched: array<Fetched, ROUNDS>, counts: bool, subgroup: u32, member: u32, size: u32) -> f32 {
    var squares = vec4<f32>();
    for (var n = 0u; n < 4u * ROUNDS; n++) { // unroll
        squares = fma(fetched[n / 4u].terms[n % 4u], fetched[n / 4u].terms[n % 4u], squares);
    }
    let of_subgroup = subgroupAdd(select(0.0, dot(squares, vec4(1.0)), counts));
    if member == 0u {
        subgroup_squares[subgroup] = of_subgroup;
    }
    workgroupBarrier();
    var total = 0.0;
    for (var other = 0u; other < min(THREADS, 2u * SLICES) / size; other++) {
        total += subgroup_squares[other];
    }
    return inverseSqrt(total / f32(K) + EPS);
}

// The terms from `col` on as `normed` holds them, so that the product is of the very numbers that are written there.
fn normalised(group: vec3<u32>, col: u32, fetched: Fetched, scale: f32) -> Terms {
    var rounded: array<vec4<f32>, 4>;
    for (var p = 0u; p < 4u; p++) { // unroll
        let exact = fetched.terms[p] * scale * fetched.weights[p];
{% if packed %}
        rounded[p] = vec4(a_unpack(normed_pack(exact.xy)), a_unpack(normed_pack(exact.zw)));
{% elif input_bytes == 2 %}
        // A driver may drop a conversion to f16 and straight back, but it keeps this one.
        rounded[p] = quantizeToF16(exact);
{% else %}
        rounded[p] = exact;
{% endif %}
    }
    if group.x == 0u {
        for (var p = 0u; p < 4u; p++) { // unroll
            normed_write4(normed_start(group.z, 0u), group.y, col + 4u * p, rounded[p]);
        }
    }
    return rounded;
}
{% else %}
alias Fetched = Terms;

fn fetch_terms(group: vec3<u32>, col: u32) -> Fetched {
    return terms_at(group.z, group.y, col);
}

fn norm_scale(fetched: array<Fetched, ROUNDS>, counts: bool, subgroup: u32, member: u32, size: u32) -> f32 {
    return 1.0;
}

fn normalised(group: vec3<u32>, col: u32, fetched: Fetched, scale: f32) -> Terms {
    return fetched;
}
{% endif %}
