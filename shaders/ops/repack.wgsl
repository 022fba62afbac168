//! bindings: x*4, y*4{{ ", " ~ powers if scaled else "" }}{{ ", surveys" if shares > 1 else "" }}
//! include: storage
{% if shares > 1 %}
//! grid survey: WORKGROUPS, HEADS, BATCH
//! scratch: surveys = SURVEYS_BYTES
{% endif %}
//! grid main: WORKGROUPS, HEADS, BATCH
//
// Copies an operand into the form that a tiled kernel reads fastest: rows that are aligned, and padded with
// zeros to whole tiles. A workgroup copies one block of BLOCK_ROWS × BLOCK_COLS.
//
// Where it is scaled, it also turns bf16 into f16, which has more digits but far fewer exponents. Each block is
// divided by a power of two that puts its largest element just under 2¹⁵. That is exact if its smallest element then
// is a normal f16. A block for which it is not gets the power 0, and what depends on it is computed again in f32.
//
// Where the blocks are too few to fill the device, SHARES workgroups take turns over each. They must agree on its
// power, so `survey` first finds the extremes of each share.

const THREADS = {{ threads }}u;
const UNROLL = {{ unroll }}u;
const BLOCK_ROWS = {{ block_rows }}u;
const BLOCK_COLS = {{ block_cols }}u;
const BLOCKS_ACROSS = (Y_COLS + BLOCK_COLS - 1u) / BLOCK_COLS;
const BLOCKS = (Y_ROWS + BLOCK_ROWS - 1u) / BLOCK_ROWS * BLOCKS_ACROSS;
const ROW_QUADS = BLOCK_COLS / 4u;
const QUADS = BLOCK_ROWS * ROW_QUADS;
const SHARES = {{ shares }}u;
const WORKGROUPS = BLOCKS * SHARES;
// How many fours of elements a workgroup takes in one trip.
const REACH = UNROLL * THREADS;

// The row and column of a block's `i`-th four elements. Past the block's end, its last four stand in.
fn place(block: u32, i: u32) -> vec2<u32> {
    let quad = select(min(i, QUADS - 1u), i, QUADS % REACH == 0u);
    let corner = vec2(block / BLOCKS_ACROSS * BLOCK_ROWS, block % BLOCKS_ACROSS * BLOCK_COLS);
    return corner + vec2(quad / ROW_QUADS, quad % ROW_QUADS * 4u);
}

// Four elements, or zeros outside the operand. The loads stand in no branch, so that all are in flight at once.
fn fetch(group: vec3<u32>, i: u32) -> vec4<f32> {
    let at = place(group.x / SHARES, i);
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

//! scratch: {{ powers }} = POWERS_BYTES
const POWERS_BYTES = BATCH * HEADS * BLOCKS * 4u;
@group(0) @binding(2) var<storage, read_write> powers: array<f32>;
var<workgroup> pooled: array<atomic<u32>, 2>;

// Extremes are the bits of the largest size, and one less than those of the smallest that is not 0.
const NO_EXTREMES = vec2(0u, 0xffffffffu);

// The extremes of this invocation's part of its workgroup's share.
fn own_extremes(group: vec3<u32>, thread: u32) -> vec2<u32> {
    var largest = vec4(NO_EXTREMES.x);
    var least = vec4(NO_EXTREMES.y);
    for (var i = group.x % SHARES * REACH + thread; i < QUADS; i += SHARES * REACH) {
        for (var u = 0u; u < UNROLL; u++) { // unroll
            let size = bitcast<vec4<u32>>(fetch(group, i + u * THREADS)) & vec4(0x7fffffffu);
            largest = max(largest, size);
            least = min(least, size - 1u);
        }
    }
    return vec2(max(max(largest.x, largest.y), max(largest.z, largest.w)), min(min(least.x, least.y), min(least.z, least.w)));
}

// The extremes over the whole workgroup.
fn pool(thread: u32, own: vec2<u32>) -> vec2<u32> {
    if thread == 0u {
        atomicStore(&pooled[0], NO_EXTREMES.x);
        atomicStore(&pooled[1], NO_EXTREMES.y);
    }
    workgroupBarrier();
    atomicMax(&pooled[0], own.x);
    atomicMin(&pooled[1], own.y);
    workgroupBarrier();
    return vec2(atomicLoad(&pooled[0]), atomicLoad(&pooled[1]));
}

// The power of two for a block, or 0 if it does not fit. Beyond 2^±40, a product of two powers might not fit f32.
fn power_for(extremes: vec2<u32>) -> f32 {
    if extremes.x == 0u {
        return 1.0;
    }
    let top = extremes.x >> 23u;
    let bottom = (extremes.y + 1u) >> 23u;
    return select(0.0, bitcast<f32>((top - 14u) << 23u), top - bottom <= 28u && top >= 87u && top <= 167u);
}
{% endif %}
{% if shares > 1 %}

const SURVEYS_BYTES = BATCH * HEADS * WORKGROUPS * 8u;
const_assert SHARES <= THREADS;
@group(0) @binding(3) var<storage, read_write> surveys: array<vec2<u32>>;

@compute @workgroup_size(THREADS)
fn survey(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let extremes = pool(thread, own_extremes(group, thread));
    if thread == 0u {
        surveys[(group.z * HEADS + group.y) * WORKGROUPS + group.x] = extremes;
    }
}
{% endif %}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
{% if scaled %}
    let block = (group.z * HEADS + group.y) * BLOCKS + group.x / SHARES;
    let power = power_for(pool(thread, {{ "surveys[block * SHARES + thread % SHARES]" if shares > 1 else "own_extremes(group, thread)" }}));
    if thread == 0u && group.x % SHARES == 0u {
        powers[block] = power;
    }
    // Negating the exponent gives the reciprocal exactly, which a division need not.
    let factor = select(0.0, bitcast<f32>((254u << 23u) - bitcast<u32>(power)), power > 0.0);
{% else %}
    let factor = 1.0;
{% endif %}
    for (var i = group.x % SHARES * REACH + thread; i < QUADS; i += SHARES * REACH) {
        var values: array<vec4<f32>, UNROLL>;
        for (var u = 0u; u < UNROLL; u++) { // unroll
            values[u] = fetch(group, i + u * THREADS);
        }
        for (var u = 0u; u < UNROLL; u++) { // unroll
            let at = place(group.x / SHARES, i + u * THREADS);
            y_write4(y_start(group.z, group.y), at.x, at.y, values[u] * factor);
        }
    }
}
