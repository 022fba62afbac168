{#- The load functions of an operand that is stored in quantised blocks. The format's own file in `formats/`
    decodes a block in two ways: four weights at any place, and a run of 32 weights at full speed. -#}
const {{ X }}_BLOCK_WEIGHTS = {{ x.blocks.elements }}u;
const {{ X }}_BLOCK_BYTES = {{ x.blocks.bytes }}u;

// Where the block that holds weight `i` starts, in bytes.
fn {{ n }}_block_of(i: u32) -> u32 {
    return i / {{ X }}_BLOCK_WEIGHTS * {{ X }}_BLOCK_BYTES;
}

// The aligned word that holds the byte `at`.
fn {{ n }}_word(at: u32) -> u32 {
    return {{ n }}{{ "[at / 4u]" if word == "u32" else "[at / 16u][at / 4u % 4u]" }};
}

fn {{ n }}_byte(at: u32) -> u32 {
    return ({{ n }}_word(at) >> (at % 4u * 8u)) & 0xffu;
}

// Four bytes from `at`, which need not be aligned.
fn {{ n }}_bytes(at: u32) -> vec4<u32> {
    let shift = at % 4u * 8u;
    let word = ({{ n }}_word(at) >> shift) | (({{ n }}_word(at + 3u) << 1u) << (31u - shift));
    return (vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(0xffu);
}

// The f16 at the even byte `at`, given the word that holds it.
fn {{ n }}_half(word: u32, at: u32) -> f32 {
    let bits = word >> (at % 4u * 8u);
{% if keeps_subnormals %}
    return unpack2x16float(bits).x;
{% else %}
    // Real scales can be subnormal, and WGSL lets a device unpack those as 0.
    let subnormal = f32(bits & 0x3ffu) * select(0x1p-24f, -0x1p-24f, (bits & 0x8000u) != 0u);
    return select(unpack2x16float(bits).x, subnormal, (bits & 0x7c00u) == 0u);
{% endif %}
}

{% if x.blocks.bytes in [17, 18] %}
// The five words that hold the short block which starts at the byte `block`.
struct {{ X }}_Words { first: u32, rest: vec4<u32>, block: u32 }
{% if word == "u32" %}
alias {{ X }}_Bytes = {{ X }}_Words;

fn {{ n }}_fetch_run(i: u32) -> {{ X }}_Bytes {
    let block = {{ n }}_block_of(i);
    let at = block / 4u;
    return {{ X }}_Bytes({{ n }}[at], vec4({{ n }}[at + 1u], {{ n }}[at + 2u], {{ n }}[at + 3u], {{ n }}[at + 4u]), block);
}

fn {{ n }}_words(bytes: {{ X }}_Bytes) -> {{ X }}_Words {
    return bytes;
}
{% else %}
struct {{ X }}_Bytes { low: vec4<u32>, high: vec4<u32>, block: u32 }

fn {{ n }}_fetch_run(i: u32) -> {{ X }}_Bytes {
    let block = {{ n }}_block_of(i);
    return {{ X }}_Bytes({{ n }}[block / 16u], {{ n }}[block / 16u + 1u], block);
}

// This is apart from the fetch, since it must wait for the loads.
fn {{ n }}_words(bytes: {{ X }}_Bytes) -> {{ X }}_Words {
    let by_8 = select(bytes.low, vec4(bytes.low.zw, bytes.high.xy), (bytes.block & 8u) != 0u);
    let after_8 = select(bytes.high.xy, bytes.high.zw, (bytes.block & 8u) != 0u);
    let first = select(by_8.x, by_8.y, (bytes.block & 4u) != 0u);
    let rest = select(vec4(by_8.yzw, after_8.x), vec4(by_8.zw, after_8), (bytes.block & 4u) != 0u);
    return {{ X }}_Words(first, rest, bytes.block);
}
{% endif %}
{% else %}
// Sixteen bytes from `at`, given the aligned vectors that hold the first and the last of them.
fn {{ n }}_realign(low: vec4<u32>, high: vec4<u32>, at: u32) -> vec4<u32> {
    let by_8 = select(low, vec4(low.zw, high.xy), (at & 8u) != 0u);
    let after_8 = select(high.xy, high.zw, (at & 8u) != 0u);
    let by_4 = select(by_8, vec4(by_8.yzw, after_8.x), (at & 4u) != 0u);
    let after_4 = select(after_8.x, after_8.y, (at & 4u) != 0u);
    let shift = at % 4u * 8u;
    return (by_4 >> vec4(shift)) + vec4(by_4.yzw, after_4) * (2u << (31u - shift));
}
{% endif %}

// What `codes` multiplies its numbers by.
const {{ X }}_UNIT = 0x1p-24f;

// From each byte of `word`, the bits of `mask` as a number, times UNIT.
fn {{ n }}_codes(word: u32, mask: u32) -> vec4<f32> {
{% if keeps_subnormals %}
    // Converting an integer is slow. Read as an f16, the same bits are a subnormal number, which converts fast.
    let both = mask * 0x10001u;
    return vec4(unpack2x16float(word & both), unpack2x16float((word >> 8u) & both)).xzyw;
{% else %}
    return vec4<f32>((vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(mask)) * {{ X }}_UNIT;
{% endif %}
}

// A run is two halves of 16 weights. A weight is its code times its half's `scale`, less its half's `least`.
struct {{ X }}_Run {
    codes: array<vec4<f32>, 8>,
    scale: vec2<f32>,
    least: vec2<f32>,
}

// The halves of a run start this far apart in the row. They are chosen to share their bytes, so that none is loaded twice.
const {{ X }}_APART = {{ 32 if x.format == "q4_k" else 64 if x.format == "q6_k" else 16 }}u;

// The column of the weight that comes at `place` when a row is read in runs. A product must take its other operand in
// the same order. Places past the row's end stay where they are; that is not tested if `reach` divides the row.
fn {{ n }}_column(place: u32, reach: u32) -> u32 {
    if {{ X }}_APART == 16u || ({{ X }}_COLS % reach != 0u && place >= {{ X }}_COLS) {
        return place;
    }
    let within = place % (2u * {{ X }}_APART);
    return place - within + within / 32u * 16u + within / 16u % 2u * {{ X }}_APART + place % 16u;
}

{% include "formats/" ~ x.format ~ ".wgsl" %}

fn {{ n }}_load4(i: u32) -> vec4<{{ T }}> {
    return vec4<{{ T }}>({{ n }}_decode4(i));
}

fn {{ n }}_load(i: u32) -> {{ T }} {
    return {{ n }}_load4(i - i % 4u)[i % 4u];
}

// Four weights of a row from `col`, a multiple of four; zero outside the matrix.
fn {{ n }}_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<{{ T }}> {
    var value = vec4<{{ T }}>();
    if (({{ X }}_ROWS % tile.x == 0u) | (row < {{ X }}_ROWS)) & (({{ X }}_COLS % tile.y == 0u) | (col < {{ X }}_COLS)) {
        value = {{ n }}_load4(start + row * {{ X }}_LD + col);
    }
    return value;
}

fn {{ n }}_read8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> mat2x4<{{ T }}> {
    return mat2x4({{ n }}_read4(start, row, col, tile), {{ n }}_read4(start, row, col + 4u, tile));
}

// The bytes of the run at the place `col`, a multiple of 32. Past an edge it gives the last run, which needs no branch:
// a product multiplies that by zeros, or drops its result.
fn {{ n }}_read32(start: u32, row: u32, col: u32, tile: vec2<u32>) -> {{ X }}_Bytes {
    let inside_row = select(min(row, {{ X }}_ROWS - 1u), row, {{ X }}_ROWS % tile.x == 0u);
    let inside_col = select(min(col, ({{ X }}_COLS - 1u) / 32u * 32u), col, {{ X }}_COLS % tile.y == 0u);
    return {{ n }}_fetch_run(start + inside_row * {{ X }}_LD + inside_col);
}
