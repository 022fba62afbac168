{#- For `gemv-row`: an invocation's run of 32 weights, quantised or dense. -#}
{% if "b" in quantised %}
// The column at which one half of a slice's run starts.
fn half_start(slice: u32, half: u32) -> u32 {
    return b_column(slice * 32u, REACH) + half * B_APART;
}

fn fetch_run(start: u32, row: u32, slice: u32) -> B_Bytes {
    return b_read32(start, row, slice * 32u, vec2(TILE_N, REACH));
}
{% else %}
{% with x = "b" %}{% include "common/pieces.wgsl" %}{% endwith %}
alias B_Bytes = array<B_Piece, 32u / VECTOR>;
struct B_Run { codes: array<vec4<f32>, 8>, scale: vec2<f32>, least: vec2<f32> }

// The halves of a dense run lie far apart, so that those of neighbouring slices are adjacent.
fn half_start(slice: u32, half: u32) -> u32 {
    return (half * SLICES + slice) * 16u;
}

fn fetch_run(start: u32, row: u32, slice: u32) -> B_Bytes {
    var pieces: array<B_Piece, 32u / VECTOR>;
    for (var at = 0u; at < 32u; at += VECTOR) { // unroll
        pieces[at / VECTOR] = b_piece(start, row, half_start(slice, at / 16u) + at % 16u, vec2(TILE_N, REACH));
    }
    return pieces;
}

fn b_decode_run(pieces: B_Bytes) -> B_Run {
    var codes: array<vec4<f32>, 8>;
    for (var at = 0u; at < 32u; at += 4u) { // unroll
        codes[at / 4u] = vec4<f32>(pieces[at / VECTOR][at % VECTOR / 4u]);
    }
    return B_Run(codes, vec2(1.0), vec2(0.0));
}
{% endif %}
