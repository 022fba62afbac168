{% with x = "a" %}{% include "common/pieces.wgsl" %}{% endwith %}
// The sixteen terms of a row of A that go with half a run of weights: as they are fetched, and in f32.
alias Stored = array<A_Piece, 16u / VECTOR>;
alias Terms = array<vec4<f32>, 4>;

fn fetch_stored(batch: u32, row: u32, col: u32) -> Stored {
    var pieces: array<A_Piece, 16u / VECTOR>;
    for (var at = 0u; at < 16u; at += VECTOR) { // unroll
{% if trans_a %}
        for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
            pieces[at / VECTOR][p] = vec4<A_Type>(a_gathered(batch, row, col + at + 4u * p));
        }
{% else %}
        pieces[at / VECTOR] = a_piece(a_start(batch, 0u), row, col + at, vec2(ROWS, REACH));
{% endif %}
    }
    return pieces;
}

// This is apart from the fetch, since it must wait for the loads.
fn terms_of(pieces: Stored) -> Terms {
    var terms: array<vec4<f32>, 4>;
    for (var at = 0u; at < 16u; at += 4u) { // unroll
        terms[at / 4u] = vec4<f32>(pieces[at / VECTOR][at % VECTOR / 4u]);
    }
    return terms;
}
