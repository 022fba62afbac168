//! bindings: x, y
//! include: storage
//! grid: X_ROWS, HEADS, BATCH
//
// The search that every other is compared with. Each invocation searches one stretch of the row, and then every
// invocation searches what they all found.

const THREADS = 64u;
const STRETCH = (X_COLS + THREADS - 1u) / THREADS;
const NONE = 0xffffffffu;

var<workgroup> found: array<u32, THREADS>;

// Whether column `one` of the row ranks before column `other`.
fn ranks_before(row: u32, one: u32, other: u32) -> bool {
    if one == NONE || other == NONE {
        return other == NONE;
    }
    let values = vec2(f32(x_load(row + one)), f32(x_load(row + other)));
    return select(values.x > values.y, one < other, values.x == values.y);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let row = x_start(group.z, group.y) + group.x * X_LD;
    var previous = 0u;
    for (var rank = 0u; rank < Y_COLS; rank++) {
        var best = NONE;
        for (var col = thread * STRETCH; col < min((thread + 1u) * STRETCH, X_COLS); col++) {
            best = select(best, col, (rank == 0u || ranks_before(row, previous, col)) && ranks_before(row, col, best));
        }
        workgroupBarrier();
        found[thread] = best;
        workgroupBarrier();
        for (var other = 0u; other < THREADS; other++) {
            best = select(best, found[other], ranks_before(row, found[other], best));
        }
        previous = best;
        if thread == 0u {
            y_store(y_start(group.z, group.y) + group.x * Y_LD + rank, f32(best));
        }
    }
}
