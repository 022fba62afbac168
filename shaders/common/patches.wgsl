{#- For a convolution, takes the place of operand `a`'s matrix reads. The binding holds images as
    [image][y][x][channel], and row i of A is the patch under output pixel i. -#}
// Where element (row, k) of A lies in the images, and whether it lies in them at all.
fn patch_place(row: u32, k: u32) -> vec2<u32> {
    let pixel = FIRST_PIXEL + row;
    let tap = (FIRST_TERM + k) / A_COLS;
    // Above or left of the image, these wrap around to large numbers.
    let y = pixel / OUT_WIDTH % OUT_HEIGHT * STRIDE + tap / FILTER - BORDER;
    let x = pixel % OUT_WIDTH * STRIDE + tap % FILTER - BORDER;
    let inside = (row < M) & (k < K) & (y < HEIGHT) & (x < A_ROWS);
    return vec2(a_start(pixel / (OUT_WIDTH * OUT_HEIGHT), y) + x * A_LD + (FIRST_TERM + k) % A_COLS, u32(inside));
}

fn a_at(batch: u32, row: u32, k: u32) -> A_Type {
    let place = patch_place(row, k);
    if place.y == 0u {
        return A_Type();
    }
    return a_load(place.x);
}

fn a_read4(start: u32, row: u32, k: u32, tile: vec2<u32>) -> vec4<A_Type> {
{% if x.width > 1 and first_term % 4 == 0 and k % 4 == 0 %}
    let place = patch_place(row, k);
    var value = vec4<A_Type>();
    if place.y != 0u {
        value = a_load4(place.x);
    }
    return value;
{% else %}
    return vec4(a_at(0u, row, k), a_at(0u, row, k + 1u), a_at(0u, row, k + 2u), a_at(0u, row, k + 3u));
{% endif %}
}

fn a_read8(start: u32, row: u32, k: u32, tile: vec2<u32>) -> mat2x4<A_Type> {
{% if x.width == 8 and not x.packed and first_term % 8 == 0 and k % 8 == 0 %}
    let place = patch_place(row, k);
    var pairs = vec4<u32>();
    if place.y != 0u {
        pairs = a[place.x / 8u];
    }
    return mat2x4(bitcast<vec4<f16>>(pairs.xy), bitcast<vec4<f16>>(pairs.zw));
{% else %}
    return mat2x4(a_read4(start, row, k, tile), a_read4(start, row, k + 4u, tile));
{% endif %}
}
