{#- For `gemv-row`: an invocation's runs of 32 weights, quantised or dense, and the terms of A that go with them. -#}
fn add_dot(sum: f32, left: vec4<f32>, right: vec4<f32>) -> f32 {
    return fma(left.w, right.w, fma(left.z, right.z, fma(left.y, right.y, fma(left.x, right.x, sum))));
}

{% if "b" in quantised %}
alias Fetched = B_Bytes;

// The column of term number `at` of a run.
fn term_col(run: u32, slice: u32, at: u32) -> u32 {
    return b_column((run * SLICES + slice) * 32u, REACH) + at / 16u * B_APART + at % 16u;
}

fn fetch_run(start: u32, row: u32, run: u32, slice: u32) -> Fetched {
    return b_read32(start, row, (run * SLICES + slice) * 32u, vec2(TILE_N, REACH));
}

// The codes are multiplied first and scaled afterwards, which saves an operation for each weight.
fn add_run(sum: f32, terms: Terms, totals: vec2<f32>, fetched: Fetched) -> f32 {
    let run = b_decode_run(fetched);
    var dots = vec2<f32>();
    for (var p = 0u; p < 8u; p++) { // unroll
        dots[p / 4u] = add_dot(dots[p / 4u], terms[p], run.codes[p]);
    }
    let scaled = fma(dots.y, run.scale.y, fma(dots.x, run.scale.x, sum));
    return fma(-totals.y, run.least.y, fma(-totals.x, run.least.x, scaled));
}
{% else %}
{% with x = "b" %}{% include "common/pieces.wgsl" %}{% endwith %}
alias Fetched = array<B_Piece, 32u / VECTOR>;

// A dense run is pieces that lie far apart, so that those of neighbouring slices are adjacent.
fn term_col(run: u32, slice: u32, at: u32) -> u32 {
    return (run * 32u + at / VECTOR * VECTOR) * SLICES + slice * VECTOR + at % VECTOR;
}

fn fetch_run(start: u32, row: u32, run: u32, slice: u32) -> Fetched {
    var pieces: array<B_Piece, 32u / VECTOR>;
    for (var at = 0u; at < 32u; at += VECTOR) { // unroll
        pieces[at / VECTOR] = b_piece(start, row, term_col(run, slice, at), vec2(TILE_N, REACH));
    }
    return pieces;
}

fn add_run(sum: f32, terms: Terms, totals: vec2<f32>, fetched: Fetched) -> f32 {
    var total = sum;
    for (var at = 0u; at < 32u; at += 4u) { // unroll
        total = add_dot(total, terms[at / 4u], vec4<f32>(fetched[at / VECTOR][at % VECTOR / 4u]));
    }
    return total;
}
{% endif %}

fn terms_of(start: u32, row: u32, run: u32, slice: u32) -> Terms {
    var terms: array<vec4<f32>, 8>;
    for (var at = 0u; at < 32u; at += VECTOR) { // unroll
        let piece = a_piece(start, row, term_col(run, slice, at), vec2(1u, REACH));
        for (var p = 0u; p < VECTOR / 4u; p++) { // unroll
            terms[at / 4u + p] = vec4<f32>(piece[p]);
        }
    }
    return terms;
}

// The sum of each half's terms, by which a quantised run's least value is multiplied.
fn totals_of(terms: Terms) -> vec2<f32> {
    return vec2(
        dot(terms[0] + terms[1] + terms[2] + terms[3], vec4(1.0)),
        dot(terms[4] + terms[5] + terms[6] + terms[7], vec4(1.0)),
    );
}
