{#- The load functions of an operand that is stored in quantised blocks. They serve every format. A format's file in
    `formats/` includes `block_loads.wgsl`, `short_blocks.wgsl` or `fields.wgsl`, and declares these:

      x_decode4(i)          the four weights from `i` on, wherever they lie
      x_fetch_run(i)        the loads for the run of 32 weights at the place `i`, as an X_Bytes, and nothing that waits for them
      x_decode_run(bytes)   that run, as an X_Run from `x_run_of_bytes` or the like
      X_APART               how far apart in the row the two halves of a run start. A format chooses halves that share their
                            bytes, so that none is loaded twice -#}
const X_BLOCK_WEIGHTS = {{ x.blocks.elements }}u;
const X_BLOCK_BYTES = {{ x.blocks.bytes }}u;
// WGSL lets a device unpack a subnormal f16 as 0. This says that this one does not.
const X_KEEPS_SUBNORMALS = {{ keeps_subnormals | lower }};

// A kernel that walks down the rows reads the same place in each. If all rows start with a whole load, places count from
// the row's start, which is the load `x_origin`. A run's bytes then lie alike in every row.
{% if walks_down is defined and x.name == "b" and "b_scales" not in bound %}
const X_STARTS = vec4(X_OFFSET, X_BATCH_STRIDE, X_HEAD_STRIDE, X_LD);
const X_COUNTS_FROM_ROW = all((X_STARTS % X_BLOCK_WEIGHTS + X_STARTS / X_BLOCK_WEIGHTS % 16u * X_BLOCK_BYTES % X_LOAD_BYTES) == vec4(0u));
var<private> x_origin: u32;
fn x_count_from(load: u32) { x_origin = load; }
{% else %}
const X_COUNTS_FROM_ROW = false;
const x_origin = 0u;
fn x_count_from(load: u32) {}
{% endif %}

// Where the block that holds weight `i` starts, in bytes.
fn x_block_of(i: u32) -> u32 {
    return i / X_BLOCK_WEIGHTS * X_BLOCK_BYTES;
}

fn x_byte(at: u32) -> u32 {
    return (x_word(at) >> (at % 4u * 8u)) & 0xffu;
}

// Four bytes from `at`, which need not be aligned: as one word, and apart.
fn x_any_word(at: u32) -> u32 {
    let shift = at % 4u * 8u;
    return (x_word(at) >> shift) | ((x_word(at + 3u) << 1u) << (31u - shift));
}

fn x_bytes(at: u32) -> vec4<u32> {
    return (vec4(x_any_word(at)) >> vec4(0u, 8u, 16u, 24u)) & vec4(0xffu);
}

// The f16 at the even byte `at`, given the word that holds it.
fn x_half(word: u32, at: u32) -> f32 {
    let bits = word >> (at % 4u * 8u);
{% if keeps_subnormals %}
    return unpack2x16float(bits).x;
{% else %}
    // Real scales can be subnormal.
    let subnormal = f32(bits & 0x3ffu) * select(0x1p-24f, -0x1p-24f, (bits & 0x8000u) != 0u);
    return select(unpack2x16float(bits).x, subnormal, (bits & 0x7c00u) == 0u);
{% endif %}
}

// Sixteen bytes from `at`, given the aligned vectors that hold the first and the last of them.
fn x_realign(low: vec4<u32>, high: vec4<u32>, at: u32) -> vec4<u32> {
    let by_8 = select(low, vec4(low.zw, high.xy), (at & 8u) != 0u);
    let after_8 = select(high.xy, high.zw, (at & 8u) != 0u);
    let by_4 = select(by_8, vec4(by_8.yzw, after_8.x), (at & 4u) != 0u);
    let after_4 = select(after_8.x, after_8.y, (at & 4u) != 0u);
    let shift = at % 4u * 8u;
    return (by_4 >> vec4(shift)) + vec4(by_4.yzw, after_4) * (2u << (31u - shift));
}

// Such a kernel can also turn its other operand once, to suit codes that come in another order.
const X_TURNS = X_COUNTS_FROM_ROW && {{ (whole_codes is defined) | lower }};

// The same bytes as `x_realign` gives. With X_TURNS each stays where it lies in its vector, which is far less work. They are
// then turned by `at % 16` places, and the format passes that on with `x_turned`.
fn x_in_turn(low: vec4<u32>, high: vec4<u32>, at: u32) -> vec4<u32> {
    if X_TURNS {
        let nibbles = 4u * vec4<u32>(clamp(i32(at % 16u) - vec4(0, 4, 8, 12), vec4(0), vec4(4)));
        let later = ((vec4(1u) << nibbles) << nibbles) - 1u;
        return (high & later) | (low & ~later);
    } else {
        return x_realign(low, high, at);
    }
}

// What `x_codes` multiplies its numbers by.
const X_UNIT = 0x1p-24f;

// From each byte of `word`, the bits of `mask` as a number, times X_UNIT.
fn x_codes(word: u32, mask: u32) -> vec4<f32> {
{% if keeps_subnormals %}
    // Converting an integer is slow. Read as an f16, the same bits are a subnormal number, which converts fast.
    let both = mask * 0x10001u;
    return vec4(unpack2x16float(word & both), unpack2x16float((word >> 8u) & both)).xzyw;
{% else %}
    return vec4<f32>((vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(mask)) * X_UNIT;
{% endif %}
}

{% include "common/run_of_bytes.wgsl" if whole_codes is defined else "common/run_of_floats.wgsl" %}

// The column of the weight that comes at `place` when a row is read in runs. A product must take its other operand in
// the same order. Places past the row's end stay where they are; that is not tested if `reach` divides the row.
fn x_column(place: u32, reach: u32) -> u32 {
    if X_APART == 16u || (X_COLS % reach != 0u && place >= X_COLS) {
        return place;
    }
    let within = place % (2u * X_APART);
    return place - within + within / 32u * 16u + within / 16u % 2u * X_APART + place % 16u;
}

{% include "formats/" ~ x.format ~ ".wgsl" %}

fn x_load4(i: u32) -> vec4<X_Type> {
    return vec4<X_Type>(x_decode4(i));
}

fn x_load(i: u32) -> X_Type {
    return x_load4(i - i % 4u)[i % 4u];
}

// Four weights of a row from `col`, a multiple of four; zero outside the matrix.
fn x_read4(start: u32, row: u32, col: u32, tile: vec2<u32>) -> vec4<X_Type> {
    var value = vec4<X_Type>();
    if ((X_ROWS % tile.x == 0u) | (row < X_ROWS)) & ((X_COLS % tile.y == 0u) | (col < X_COLS)) {
        value = x_load4(start + row * X_LD + col);
    }
    return value;
}

fn x_read8(start: u32, row: u32, col: u32, tile: vec2<u32>) -> mat2x4<X_Type> {
    return mat2x4(x_read4(start, row, col, tile), x_read4(start, row, col + 4u, tile));
}

// The bytes of the run at the place `col`, a multiple of 32. Past an edge it gives the last run, which needs no branch:
// a product multiplies that by zeros, or drops its result.
fn x_read32(start: u32, row: u32, col: u32, tile: vec2<u32>) -> X_Bytes {
    let inside_row = select(min(row, X_ROWS - 1u), row, X_ROWS % tile.x == 0u);
    let inside_col = select(min(col, (X_COLS - 1u) / 32u * 32u), col, X_COLS % tile.y == 0u);
    if X_COUNTS_FROM_ROW {
        x_count_from(x_block_of(start) / X_LOAD_BYTES + inside_row * (x_block_of(X_LD) / X_LOAD_BYTES));
        return x_fetch_run(inside_col);
    } else {
        return x_fetch_run(start + inside_row * X_LD + inside_col);
    }
}
