{#- The binding of operand `x`, with its load or store functions. They hide how it is stored: as
    scalars or vectors (`x.width`, the widest that its alignment allows), natively or packed. -#}
{% set n = x.name %}
{% set X = n | upper %}
{% set T = x.type %}
{% if x.blocks and x.blocks.bytes in [17, 18] and x.asked_width < 32 %}
{#- Five words hold such a block wherever it lies, and are cheaper to realign than two vectors. But where neighbouring
    invocations read different rows, their loads may all fall in one bank of the cache, and then the fewest win. -#}
{% set word = "u32" %}
{% elif x.width == 8 or x.blocks %}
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
@group(0) @binding({{ x.binding }}) var<storage, {{ "read_write" if x.written else "read" }}> {{ n }}: array<{{ word }}>;

fn {{ n }}_start(batch: u32, head: u32) -> u32 {
{% if n == "b" and "pick" in bound %}
    // Each product of the batch takes the matrix of the expert that was picked for it.
    return B_OFFSET + min(u32(pick_load(pick_start(batch, 0u))), {{ x.heads - 1 }}u) * B_HEAD_STRIDE;
{% else %}
    return {{ X }}_OFFSET + batch * {{ X }}_BATCH_STRIDE + head * {{ X }}_HEAD_STRIDE;
{% endif %}
}

{% if x.blocks %}
{% include "common/blocks.wgsl" %}
{% elif not x.written %}
{% if x.packed or x.width == 8 %}
fn {{ n }}_unpack(pair: u32) -> vec2<{{ T }}> {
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
fn {{ n }}_load(i: u32) -> {{ T }} {
    return {{ n ~ "_unpack(" ~ n ~ "[i / 2u])[i % 2u]" if x.packed else n ~ "[i]" }};
}
{% else %}
fn {{ n }}_load4(i: u32) -> vec4<{{ T }}> {
{% if x.width == 8 %}
    let pairs = select({{ n }}[i / 8u].xy, {{ n }}[i / 8u].zw, i % 8u != 0u);
    return vec4({{ n }}_unpack(pairs.x), {{ n }}_unpack(pairs.y));
{% elif x.packed %}
    let pairs = {{ n }}[i / 4u];
    return vec4({{ n }}_unpack(pairs.x), {{ n }}_unpack(pairs.y));
{% else %}
    return {{ n }}[i / 4u];
{% endif %}
}

fn {{ n }}_load(i: u32) -> {{ T }} {
    return {{ n }}_load4(i - i % 4u)[i % 4u];
}
{% endif %}

{% if patches is defined and n == "a" %}
{% include "common/patches.wgsl" %}
{% else %}
// Four elements of a row from `col`, a multiple of four; zero outside the matrix. `tile` is the
// caller's block of rows and columns: where it divides the matrix, the edge test folds away.
fn {{ n }}_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<{{ T }}> {
    var value = vec4<{{ T }}>();
    let i = start + row * {{ X }}_LD + col;
    let row_inside = ({{ X }}_ROWS % tile.x == 0u) | (row < {{ X }}_ROWS);
    let whole = {{ X }}_COLS % tile.y == 0u;
{% if x.width == 1 %}
{% for e in range(4) %}
    if row_inside & (whole | (col + {{ e }}u < {{ X }}_COLS)) { value[{{ e }}] = {{ n }}_load(i + {{ e }}u); }
{% endfor %}
{% else %}
    if row_inside & (whole | (col < {{ X }}_COLS)) {
{% if x.width == 4 and not x.packed %}
        value = {{ n }}[start / 4u + row * ({{ X }}_LD / 4u) + col / 4u];
{% else %}
        value = {{ n }}_load4(i);
{% endif %}
    }
{% endif %}
    return value;
}
{% if x.asked_width >= 8 %}

{% if x.width == 8 %}
// Eight elements from a multiple of eight, as they are stored.
fn {{ n }}_pairs8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<u32> {
    var pairs = vec4<u32>();
    if (({{ X }}_ROWS % tile.x == 0u) | (row < {{ X }}_ROWS)) & (({{ X }}_COLS % tile.y == 0u) | (col < {{ X }}_COLS)) {
        pairs = {{ n }}[start / 8u + row * ({{ X }}_LD / 8u) + col / 8u];
    }
    return pairs;
}

{% endif %}
// Like `{{ n }}_read4`, for eight elements from a multiple of eight. It is one load where they are 16 aligned bytes.
fn {{ n }}_read8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> mat2x4<{{ T }}> {
{% if x.width == 8 %}
    let pairs = {{ n }}_pairs8(start, row, col, tile);
{% if x.packed %}
    return mat2x4(vec4({{ n }}_unpack(pairs.x), {{ n }}_unpack(pairs.y)), vec4({{ n }}_unpack(pairs.z), {{ n }}_unpack(pairs.w)));
{% else %}
    return mat2x4(bitcast<vec4<f16>>(pairs.xy), bitcast<vec4<f16>>(pairs.zw));
{% endif %}
{% else %}
    return mat2x4({{ n }}_read4(start, row, col, tile), {{ n }}_read4(start, row, col + 4u, tile));
{% endif %}
}
{% endif %}
{% endif %}
{% else %}
{% if x.packed %}
fn {{ n }}_pack(pair: vec2<f32>) -> u32 {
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
fn {{ n }}_store(i: u32, value: f32) {
{% if x.packed %}
    // The other half of the word may belong to another invocation.
    let shift = i % 2u * 16u;
    atomicAnd(&{{ n }}[i / 2u], ~(0xffffu << shift));
    atomicOr(&{{ n }}[i / 2u], {{ n }}_pack(vec2(value, 0.0)) << shift);
{% else %}
    {{ n }}[i] = {{ T }}(value);
{% endif %}
}

{% endif %}
{% if gated is defined %}
// Two elements of a row from `col`, an even number. Those outside the matrix are dropped.
fn {{ n }}_write2(start: u32, row: u32, col: u32, value: vec2<f32>) {
    let i = start + row * {{ X }}_LD + col;
{% if x.width == 1 %}
{% for e in range(2) %}
    if (row < {{ X }}_ROWS) & (col + {{ e }}u < {{ X }}_COLS) { {{ n }}_store(i + {{ e }}u, value[{{ e }}]); }
{% endfor %}
{% else %}
    if (row < {{ X }}_ROWS) & (col < {{ X }}_COLS) {
        {{ n }}[i / 2u] = {{ n ~ "_pack" if x.packed else "vec2<" ~ T ~ ">" }}(value);
    }
{% endif %}
}
{% else %}
// Four elements of a row from `col`, a multiple of four. Those outside the matrix are dropped.
fn {{ n }}_write4(start: u32, row: u32, col: u32, value: vec4<f32>) {
    let i = start + row * {{ X }}_LD + col;
{% if x.width == 1 %}
{% for e in range(4) %}
    if (row < {{ X }}_ROWS) & (col + {{ e }}u < {{ X }}_COLS) { {{ n }}_store(i + {{ e }}u, value[{{ e }}]); }
{% endfor %}
{% else %}
    if (row < {{ X }}_ROWS) & (col < {{ X }}_COLS) {
{% if x.packed %}
        {{ n }}[i / 4u] = vec2({{ n }}_pack(value.xy), {{ n }}_pack(value.zw));
{% else %}
        {{ n }}[i / 4u] = vec4<{{ T }}>(value);
{% endif %}
    }
{% endif %}
}
{% endif %}
{% endif %}
