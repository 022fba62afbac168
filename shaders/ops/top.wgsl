//! bindings: x*4, y
//! include: storage
//! grid: X_ROWS, HEADS, BATCH
//
// Finds the Y_COLS largest values of a row. A workgroup takes the row, and searches it once for each. Every
// invocation finds the best of its own columns, and those meet in pairs.

const THREADS = {{ threads }}u;
const_assert 0u == (THREADS & (THREADS - 1u));
// This many loads are in flight for each invocation.
const UNROLL = min(8u, (X_COLS + 4u * THREADS - 1u) / (4u * THREADS));

struct Entry { value: f32, col: u32 }
var<workgroup> entries: array<Entry, THREADS>;

fn beats(one: Entry, other: Entry) -> bool {
    return one.value > other.value || (one.value == other.value && one.col < other.col);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var previous = Entry();
    for (var rank = 0u; rank < Y_COLS; rank++) {
        var best = Entry(-3e38, X_COLS - 1u);
        for (var first = 0u; first < X_COLS; first += UNROLL * 4u * THREADS) {
            var loaded: array<vec4<X_Type>, UNROLL>;
            for (var i = 0u; i < UNROLL; i++) {
                loaded[i] = x_read4(x_start(group.z, group.y), group.x, first + 4u * (i * THREADS + thread), ANY_PLACE);
            }
            for (var i = 0u; i < UNROLL; i++) {
                for (var e = 0u; e < 4u; e++) { // unroll
                    let entry = Entry(f32(loaded[i][e]), first + 4u * (i * THREADS + thread) + e);
                    if (entry.value > best.value) & (entry.col < X_COLS) & (rank == 0u || beats(previous, entry)) {
                        best = entry;
                    }
                }
            }
        }
        entries[thread] = best;
        for (var apart = THREADS / 2u; apart > 0u; apart /= 2u) {
            workgroupBarrier();
            if thread < apart && beats(entries[thread + apart], entries[thread]) {
                entries[thread] = entries[thread + apart];
            }
        }
        workgroupBarrier();
        previous = entries[0];
        workgroupBarrier();
        if thread == 0u {
            y_store(y_start(group.z, group.y) + group.x * Y_LD + rank, f32(previous.col));
        }
    }
}
