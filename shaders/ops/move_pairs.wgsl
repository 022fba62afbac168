//! bindings: x*4, experts, order, y*4
//! include: storage
//! grid: ROWS / TOGETHER, SLOTS
//
// Copies the row of each pair of a token and an expert to its place in a slot, as `sort_pairs.wgsl` has laid those out,
// or where IS_BACK from there. A place that has no pair gets zeros.

const THREADS = 256u;
// A workgroup takes this many rows of a slot.
const TOGETHER = 4u;
const ACROSS = THREADS / TOGETHER;
const STRIDE = vec2(1u, 4u * ACROSS);

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let slot = group.y;
    let row = group.x * TOGETHER + thread / ACROSS;
    let pair = order_load(slot * ROWS + row);
    if experts_load(slot) < 0.0 || (IS_BACK && pair < 0.0) {
        return;
    }
    let of_slot = vec2(slot, row);
    let of_pair = vec2(u32(max(pair, 0.0)), 0u);
    let source = select(of_pair, of_slot, IS_BACK);
    let place = select(of_slot, of_pair, IS_BACK);
{% if "x" in quantised %}
    // Quantised rows move as the words that they are.
    let first_read = x_block_of(x_start(source.x, 0u) + source.y * X_LD);
    let first_written = x_block_of(y_start(place.x, 0u) + place.y * Y_LD) / 4u;
    for (var word = thread % ACROSS; word < x_block_of(X_COLS + X_BLOCK_WEIGHTS - 1u) / 4u; word += ACROSS) {
        y[first_written + word] = select(x_word(first_read + 4u * word), 0u, pair < 0.0);
    }
{% else %}
    for (var first = 0u; first < X_COLS; first += STRIDE.y) {
        let col = first + thread % ACROSS * 4u;
        let value = vec4<f32>(x_read4(x_start(source.x, 0u), source.y, col, STRIDE));
        y_write4(y_start(place.x, 0u), place.y, col, select(value, vec4(0.0), pair < 0.0));
    }
{% endif %}
}
