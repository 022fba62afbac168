{% with x = "a" %}{% include "common/pieces.wgsl" %}{% endwith %}
// The sixteen terms of a row of A that go with half a run of weights.
alias Terms = array<vec4<f32>, 4>;

fn terms_at(batch: u32, row: u32, col: u32) -> Terms {
    var terms: array<vec4<f32>, 4>;
    for (var at = 0u; at < 16u; at += VECTOR) { // unroll
{% if trans_a %}
        for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
            terms[at / 4u + p] = a_gathered(batch, row, col + at + 4u * p);
        }
{% else %}
        let piece = a_piece(a_start(batch, 0u), row, col + at, vec2(ROWS, REACH));
        for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
            terms[at / 4u + p] = vec4<f32>(piece[p]);
        }
{% endif %}
    }
    return terms;
}
