// Activations that have been quantised for a product. A block of 128 is a signed byte for each, and then a word for each
// 32 of them, whose high half is their scale as a bf16. An activation is its byte times its scale.

{% with words = 4 %}{% include "common/block_loads.wgsl" %}{% endwith %}

const X_APART = 16u;

// Sixteen activations.
struct X_Half { codes: vec4<u32>, scale: u32 }

// The half run from `col` on. Past an edge it gives the last one, which needs no branch.
fn x_fetch_half(start: u32, row: u32, col: u32, tile: vec2<u32>) -> X_Half {
    let inside_row = select(min(row, X_ROWS - 1u), row, X_ROWS % tile.x == 0u);
    let inside_col = select(min(col, X_COLS - 16u), col, X_COLS % tile.y == 0u);
    // Every row starts a block, so only the column's place within one is needed.
    let block = ((start + inside_row * X_LD) / 128u + inside_col / 128u) * 9u;
    return X_Half(x[block + inside_col / 16u % 8u], x[block + 8u][inside_col / 32u % 4u]);
}

// The codes of the half that was fetched for `col`, which are zeros past the row's end.
fn x_codes_of(half: X_Half, col: u32, tile: vec2<u32>) -> vec4<u32> {
    return select(vec4(0u), half.codes, (X_COLS % tile.y == 0u) | (col < X_COLS));
}

fn x_scale_in(word: u32) -> f32 {
    return bitcast<f32>(word & 0xffff0000u);
}

fn x_decode4(i: u32) -> vec4<f32> {
    let block = x_block_of(i);
    let codes = x_bytes(block + i % 128u) ^ vec4(128u);
    return (vec4<f32>(codes) - 128.0) * x_scale_in(x_word(block + 128u + i / 32u % 4u * 4u));
}

alias X_Bytes = array<X_Half, 2>;

fn x_fetch_run(i: u32) -> X_Bytes {
    let at = x_block_of(i) / 16u;
    let scale = x[at + 8u][i / 32u % 4u];
    return array(X_Half(x[at + i / 16u % 8u], scale), X_Half(x[at + i / 16u % 8u + 1u], scale));
}
