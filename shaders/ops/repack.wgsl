//! bindings: x*4, y*4{{ ", " ~ powers if scaled else "" }}
//! include: storage
//! grid: BLOCKS, HEADS, BATCH
{% if scaled %}
//! scratch: {{ powers }} = POWERS_BYTES
{% endif %}
//
// Copies an operand into the form that a tiled kernel reads fastest: rows that are aligned, and padded with
// zeros to whole tiles. A workgroup copies one block of BLOCK_ROWS × BLOCK_COLS.
{% if scaled %}
//
// It also turns bf16 into f16, which has more digits but far fewer exponents. Each block is divided by a power of
// two that puts its largest element just under 2¹⁵. That is exact if its smallest element then is a normal f16.
// A block for which it is not gets the power 0, and what depends on it is computed again in f32.
{% endif %}

const THREADS = {{ threads }}u;
const UNROLL = {{ unroll }}u;
const BLOCK_ROWS = {{ block_rows }}u;
const BLOCK_COLS = {{ block_cols }}u;
const BLOCKS_ACROSS = (Y_COLS + BLOCK_COLS - 1u) / BLOCK_COLS;
const BLOCKS = (Y_ROWS + BLOCK_ROWS - 1u) / BLOCK_ROWS * BLOCKS_ACROSS;
const ROW_QUADS = BLOCK_COLS / 4u;
const QUADS = BLOCK_ROWS * ROW_QUADS;

// The row and column of a block's `i`-th four elements. Past the block's end, its last four stand in.
fn place(block: u32, i: u32) -> vec2<u32> {
    let quad = select(min(i, QUADS - 1u), i, QUADS % (UNROLL * THREADS) == 0u);
    let corner = vec2(block / BLOCKS_ACROSS * BLOCK_ROWS, block % BLOCKS_ACROSS * BLOCK_COLS);
    return corner + vec2(quad / ROW_QUADS, quad % ROW_QUADS * 4u);
}

// Four elements, or zeros outside the operand. The loads stand in no branch, so that all are in flight at once.
fn fetch(group: vec3<u32>, i: u32) -> vec4<f32> {
    let at = place(group.x, i);
    let start = x_start(group.z, group.y);
    let row = min(at.x, X_ROWS - 1u);
    let cols = at.y + vec4(0u, 1u, 2u, 3u);
    var value = vec4<X_Type>();
    if (X_COLS | X_LD | X_OFFSET | X_HEAD_STRIDE | X_BATCH_STRIDE) % 4u == 0u {
        value = x_read4(start, row, min(at.y, (X_COLS - 1u) / 4u * 4u), vec2(1u, 4u));
    } else {
        let places = start + row * X_LD + min(cols, vec4(X_COLS - 1u));
        value = vec4(x_load(places.x), x_load(places.y), x_load(places.z), x_load(places.w));
    }
    return select(vec4(0.0), vec4<f32>(value), (cols < vec4(X_COLS)) & vec4(at.x < X_ROWS));
}
{% if scaled %}

const POWERS_BYTES = BATCH * HEADS * BLOCKS * 4u;
@group(0) @binding(2) var<storage, read_write> powers: array<f32>;
// The bits of the largest size, and one less than those of the smallest that is not 0.
var<workgroup> extremes: array<atomic<u32>, 2>;

// The block's power of two, or 0 if it does not fit. Beyond 2^±40, a product of two powers might not fit f32.
fn power_of(group: vec3<u32>, thread: u32) -> f32 {
    if thread == 0u {
        atomicStore(&extremes[0], 0u);
        atomicStore(&extremes[1], 0xffffffffu);
    }
    var largest = vec4(0u);
    var least = vec4(0xffffffffu);
    for (var i = thread; i < QUADS; i += UNROLL * THREADS) {
{% for u in range(unroll) %}
        let size{{ u }} = bitcast<vec4<u32>>(fetch(group, i + {{ u }}u * THREADS)) & vec4(0x7fffffffu);
        largest = max(largest, size{{ u }});
        least = min(least, size{{ u }} - 1u);
{% endfor %}
    }
    workgroupBarrier();
    atomicMax(&extremes[0], max(max(largest.x, largest.y), max(largest.z, largest.w)));
    atomicMin(&extremes[1], min(min(least.x, least.y), min(least.z, least.w)));
    workgroupBarrier();
    if atomicLoad(&extremes[0]) == 0u {
        return 1.0;
    }
    let top = atomicLoad(&extremes[0]) >> 23u;
    let bottom = (atomicLoad(&extremes[1]) + 1u) >> 23u;
    return select(0.0, bitcast<f32>((top - 14u) << 23u), top - bottom <= 28u && top >= 87u && top <= 167u);
}
{% endif %}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
{% if scaled %}
    let power = power_of(group, thread);
    if thread == 0u {
        powers[(group.z * HEADS + group.y) * BLOCKS + group.x] = power;
    }
    // Negating the exponent gives the reciprocal exactly, which a division need not.
    let factor = select(0.0, bitcast<f32>((254u << 23u) - bitcast<u32>(power)), power > 0.0);
{% else %}
    let factor = 1.0;
{% endif %}
    for (var i = thread; i < QUADS; i += UNROLL * THREADS) {
{% for u in range(unroll) %}
        let value{{ u }} = fetch(group, i + {{ u }}u * THREADS);
{% endfor %}
{% for u in range(unroll) %}
        let at{{ u }} = place(group.x, i + {{ u }}u * THREADS);
        y_write4(y_start(group.z, group.y), at{{ u }}.x, at{{ u }}.y, value{{ u }} * factor);
{% endfor %}
    }
}
