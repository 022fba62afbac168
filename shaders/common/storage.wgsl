{#- The binding of operand `x`, with its load or store functions. They hide how it is stored: as
    scalars or vectors (`x.width`, the widest that its alignment allows), natively, packed or quantised. -#}
{% filter for_operand(x.name) %}
{% if not x.blocks %}
{% set T = x.type %}
{% if x.width == 8 %}
{% set word = "vec4<u32>" %}
{% elif x.width == 4 %}
{% set word = "vec2<u32>" if x.packed else "vec4<" ~ T ~ ">" %}
{% elif x.width == 2 %}
{% set word = "u32" if x.packed else "vec2<" ~ T ~ ">" %}
{% elif x.packed %}
{% set word = "atomic<u32>" if x.written else "u32" %}
{% else %}
{% set word = T %}
{% endif %}
@group(0) @binding({{ x.binding }}) var<storage, {{ "read_write" if x.written else "read" }}> x: array<{{ word }}>;

{% endif %}
fn x_start(batch: u32, head: u32) -> u32 {
{% if x.name == "b" and "pick" in bound %}
    // Each product of the batch takes the matrix of the expert that was picked for it.
    return B_OFFSET + min(u32(pick_load(pick_start(batch, 0u))){{ " - FIRST_EXPERT" if first_expert is defined else "" }}, {{ x.heads - 1 }}u) * B_HEAD_STRIDE;
{% else %}
    return X_OFFSET + batch * X_BATCH_STRIDE + head * X_HEAD_STRIDE;
{% endif %}
}

{% if x.blocks and x.written %}
// A kernel that writes blocks lays their words out itself. Blocks that share a word need atomics.
@group(0) @binding({{ x.binding }}) var<storage, read_write> x: array<{{ "atomic<u32>" if x.blocks.bytes % 4 else "u32" }}>;
{% elif x.blocks %}
{% include "common/blocks.wgsl" %}
{% elif not x.written %}
{% if x.packed or x.width == 8 %}
fn x_unpack(pair: u32) -> vec2<X_Type> {
{% if x.dtype == "bf16" %}
    return bitcast<vec2<f32>>(vec2(pair << 16u, pair & 0xffff0000u));
{% elif x.packed %}
    return unpack2x16float(pair);
{% else %}
    return bitcast<vec2<f16>>(pair);
{% endif %}
}

{% endif %}
{% if x.width == 1 %}
fn x_load(i: u32) -> X_Type {
{% if x.packed %}
    return x_unpack(x[i / 2u])[i % 2u];
{% else %}
    return x[i];
{% endif %}
}
{% else %}
fn x_load4(i: u32) -> vec4<X_Type> {
{% if x.width == 8 %}
    let pairs = select(x[i / 8u].xy, x[i / 8u].zw, i % 8u != 0u);
    return vec4(x_unpack(pairs.x), x_unpack(pairs.y));
{% elif x.packed %}
    let pairs = x[i / 4u];
    return vec4(x_unpack(pairs.x), x_unpack(pairs.y));
{% else %}
    return x[i / 4u];
{% endif %}
}

fn x_load(i: u32) -> X_Type {
    return x_load4(i - i % 4u)[i % 4u];
}
{% endif %}

{% if patches is defined and x.name == "a" %}
{% include "common/patches.wgsl" %}
{% else %}
// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn x_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<X_Type> {
    var value = vec4<X_Type>();
    let i = start + row * X_LD + col;
    let row_inside = (X_ROWS % tile.x == 0u) | (row < X_ROWS);
    let whole = X_COLS % tile.y == 0u;
{% if x.width == 1 %}
    for (var e = 0u; e < 4u; e++) { // unroll
        if row_inside & (whole | (col + e < X_COLS)) {
            value[e] = x_load(i + e);
        }
    }
{% else %}
    if row_inside & (whole | (col < X_COLS)) {
{% if x.width == 4 and not x.packed %}
        value = x[start / 4u + row * (X_LD / 4u) + col / 4u];
{% else %}
        value = x_load4(i);
{% endif %}
    }
{% endif %}
    return value;
}
{% if x.asked_width >= 8 %}

{% if x.width == 8 %}
// Eight elements from a multiple of eight, as they are stored.
fn x_pairs8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<u32> {
    var pairs = vec4<u32>();
    if ((X_ROWS % tile.x == 0u) | (row < X_ROWS)) & ((X_COLS % tile.y == 0u) | (col < X_COLS)) {
        pairs = x[start / 8u + row * (X_LD / 8u) + col / 8u];
    }
    return pairs;
}

{% endif %}
// Like `x_read4`, for eight elements from a multiple of eight. It is one load where they are 16 aligned bytes.
fn x_read8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> mat2x4<X_Type> {
{% if x.width == 8 %}
    let pairs = x_pairs8(start, row, col, tile);
{% if x.packed %}
    return mat2x4(vec4(x_unpack(pairs.x), x_unpack(pairs.y)), vec4(x_unpack(pairs.z), x_unpack(pairs.w)));
{% else %}
    return mat2x4(bitcast<vec4<f16>>(pairs.xy), bitcast<vec4<f16>>(pairs.zw));
{% endif %}
{% else %}
    return mat2x4(x_read4(start, row, col, tile), x_read4(start, row, col + 4u, tile));
{% endif %}
}
{% endif %}
{% endif %}
{% else %}
{% if x.packed %}
fn x_pack(pair: vec2<f32>) -> u32 {
{% if x.dtype == "bf16" %}
    let bits = bitcast<vec2<u32>>(pair);
    let nearest_even = (bits + 0x7fffu + ((bits >> vec2(16u)) & vec2(1u))) >> vec2(16u);
    return nearest_even.x | (nearest_even.y << 16u);
{% else %}
    return pack2x16float(pair);
{% endif %}
}

{% endif %}
{% if x.width == 1 %}
fn x_store(i: u32, value: f32) {
{% if x.packed %}
    // The other half of the word may belong to another invocation.
    let shift = i % 2u * 16u;
    atomicAnd(&x[i / 2u], ~(0xffffu << shift));
    atomicOr(&x[i / 2u], x_pack(vec2(value, 0.0)) << shift);
{% else %}
    x[i] = X_Type(value);
{% endif %}
}

{% endif %}
{% if gated is defined and x.name == "c" %}
// Two elements of a row from `col`, an even number. Those outside the matrix are dropped.
fn x_write2(start: u32, row: u32, col: u32, value: vec2<f32>) {
    let i = start + row * X_LD + col;
{% if x.width == 1 %}
    for (var e = 0u; e < 2u; e++) { // unroll
        if (row < X_ROWS) & (col + e < X_COLS) {
            x_store(i + e, value[e]);
        }
    }
{% else %}
    if (row < X_ROWS) & (col < X_COLS) {
{% if x.packed %}
        x[i / 2u] = x_pack(value);
{% else %}
        x[i / 2u] = vec2<X_Type>(value);
{% endif %}
    }
{% endif %}
}
{% else %}
// Four elements of a row from `col`, a multiple of four. Those outside the matrix are dropped.
fn x_write4(start: u32, row: u32, col: u32, value: vec4<f32>) {
    let i = start + row * X_LD + col;
{% if x.width == 1 %}
    for (var e = 0u; e < 4u; e++) { // unroll
        if (row < X_ROWS) & (col + e < X_COLS) {
            x_store(i + e, value[e]);
        }
    }
{% else %}
    if (row < X_ROWS) & (col < X_COLS) {
{% if x.packed %}
        x[i / 4u] = vec2(x_pack(value.xy), x_pack(value.zw));
{% else %}
        x[i / 4u] = vec4<X_Type>(value);
{% endif %}
    }
{% endif %}
}
{% endif %}
{% endif %}
{% endfilter %}
