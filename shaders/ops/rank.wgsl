//! bindings: x*4, y
//! include: storage
//! grid: X_ROWS, HEADS, BATCH
//
// Finds the Y_COLS largest values of a short row, such as a router's. A workgroup takes the row, and counts for each value
// those that beat it. SHARERS invocations share that count.

const THREADS = {{ threads }}u;
const QUADS = (X_COLS + 3u) / 4u;
const SHARERS = clamp(THREADS / X_COLS, 1u, QUADS);

var<workgroup> row: array<vec4<f32>, QUADS>;
var<workgroup> counts: array<u32, SHARERS * X_COLS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    for (var quad = thread; quad < QUADS; quad += THREADS) {
        row[quad] = vec4<f32>(x_read4(x_start(group.z, group.y), group.x, 4u * quad, vec2(1u, 4u)));
    }
    workgroupBarrier();
    for (var i = thread; i < SHARERS * X_COLS; i += THREADS) {
        let col = i % X_COLS;
        let own = vec4(row[col / 4u][col % 4u]);
        var beaten = vec4<u32>();
        for (var quad = i / X_COLS; quad < QUADS; quad += SHARERS) {
            let cols = 4u * quad + vec4(0u, 1u, 2u, 3u);
            // Of equal values, the earlier comes first.
            let beats = select(row[quad] > own, row[quad] >= own, cols < vec4(col));
            beaten += vec4<u32>(beats & (cols < vec4(X_COLS)));
        }
        counts[i] = dot(beaten, vec4(1u));
    }
    workgroupBarrier();
    for (var col = thread; col < X_COLS; col += THREADS) {
        var rank = 0u;
        for (var sharer = 0u; sharer < SHARERS; sharer++) {
            rank += counts[sharer * X_COLS + col];
        }
        if rank < Y_COLS {
            y_store(y_start(group.z, group.y) + group.x * Y_LD + rank, f32(col));
        }
    }
}
