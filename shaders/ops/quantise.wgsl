//! bindings: x*8, y
//! include: storage
//! grid: PIECES / THREADS, HEADS, BATCH
//
// Quantises activations for a product of whole numbers, in the blocks of `formats/activations.wgsl`. An invocation writes
// eight codes. It reads all 32 values that share their scale, as three of its neighbours do, and so needs no barrier.

const THREADS = {{ threads }}u;
const IN_ROW = Y_COLS / 8u;
const PIECES = Y_ROWS * IN_ROW;
const INSIDE = vec2(1u, 128u);

// The nearest multiple of `scale` to each value, and the larger at a tie. The quotient may be off in its last bits, so a
// comparison decides, whose two sides are exact.
fn codes_of(values: vec4<f32>, scale: f32) -> u32 {
    let sizes = abs(values);
    let below = floor(sizes * select(1.0 / scale, 0.0, scale == 0.0));
    let nearest = below + vec4<f32>(((below + 0.5) * scale <= sizes) & vec4(scale > 0.0));
    return pack4xI8(vec4<i32>(select(nearest, -nearest, values < vec4(0.0))));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= PIECES {
        return;
    }
    let row = id.x / IN_ROW;
    let col = id.x % IN_ROW * 8u;
    let start = x_start(id.z, id.y);
    let own = x_read8(start, row, col, INSIDE);
    var sizes = vec4<f32>();
    for (var piece = 0u; piece < 4u; piece++) { // unroll
        let values = x_read8(start, row, col / 32u * 32u + 8u * piece, INSIDE);
        sizes = max(sizes, vec4<f32>(max(abs(values[0]), abs(values[1]))));
    }
    // The scale is rounded up to a bf16, so that no code passes 127.
    let largest = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
    let scale = (bitcast<u32>(largest * 0x1.020408p-7f) + 0xffffu) & 0xffff0000u;

    let block = (y_start(id.z, id.y) + row * Y_LD + col) / 128u * 36u;
    for (var quad = 0u; quad < 2u; quad++) { // unroll
        y[block + col % 128u / 4u + quad] = codes_of(vec4<f32>(own[quad]), bitcast<f32>(scale));
    }
    if col % 32u == 0u {
        y[block + 32u + col / 32u % 4u] = scale;
    }
}
