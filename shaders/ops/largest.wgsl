//! bindings: x*4, y, partials
//! include: storage
//! grid search: PARTS, X_ROWS, MATRICES
//! grid choose: 1, X_ROWS, MATRICES
//! scratch: partials = PARTIAL_BYTES
//
// Finds the largest value of a long row, such as a vocabulary's logits. One workgroup would take long to read it, so
// each of several searches a part, and then one chooses among their findings.

const THREADS = 256u;
// How many loads an invocation makes.
const EACH = max(2u, (X_COLS + 4u * THREADS * THREADS - 1u) / (4u * THREADS * THREADS));
const PARTS = (X_COLS + 4u * EACH * THREADS - 1u) / (4u * EACH * THREADS);
const MATRICES = BATCH * HEADS;
const PARTIAL_BYTES = MATRICES * X_ROWS * PARTS * 8u;

struct Entry { value: f32, col: u32 }
const NONE = Entry(-3e38, X_COLS - 1u);
@group(0) @binding(2) var<storage, read_write> partials: array<Entry>;
var<workgroup> entries: array<Entry, THREADS>;

// Of equal values, the earlier wins.
fn better(one: Entry, other: Entry) -> Entry {
    let wins = (other.value > one.value) | ((other.value == one.value) & (other.col < one.col));
    return Entry(select(one.value, other.value, wins), select(one.col, other.col, wins));
}

// The first invocation gets the best of what they all have.
fn best_of_all(thread: u32, own: Entry) -> Entry {
    var best = own;
    for (var left = THREADS / 16u; left > 0u; left /= 16u) {
        entries[thread] = best;
        workgroupBarrier();
        for (var other = 1u; other < 16u; other++) { // unroll
            best = better(best, entries[thread % left + other * left]);
        }
        workgroupBarrier();
    }
    return best;
}

@compute @workgroup_size(THREADS)
fn search(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var best = NONE;
    for (var i = 0u; i < EACH; i++) {
        let col = 4u * ((group.x * EACH + i) * THREADS + thread);
        let values = vec4<f32>(x_read4(x_start(group.z / HEADS, group.z % HEADS), group.y, col, ANY_PLACE));
        for (var e = 0u; e < 4u; e++) { // unroll
            best = better(best, Entry(select(NONE.value, values[e], col + e < X_COLS), min(col + e, NONE.col)));
        }
    }
    best = best_of_all(thread, best);
    if thread == 0u {
        partials[(group.z * X_ROWS + group.y) * PARTS + group.x] = best;
    }
}

@compute @workgroup_size(THREADS)
fn choose(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let best = best_of_all(thread, partials[(group.z * X_ROWS + group.y) * PARTS + min(thread, PARTS - 1u)]);
    if thread == 0u {
        y_store(y_start(group.z / HEADS, group.z % HEADS) + group.y * Y_LD, f32(best.col));
    }
}
