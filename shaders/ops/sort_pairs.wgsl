//! bindings: picks, experts, order
//! include: storage
//! grid: GROUPS
//
// Sorts the pairs of a token and an expert into slots of ROWS, each of which has pairs of one expert. `experts` gets
// each slot's expert, and `order` its pairs. Both hold −1 for none. The EXPERTS are those from FIRST_PICK on, and are
// numbered from there. Pairs that have any other are left out.
//
// A workgroup takes an expert, and one more marks the slots that are left over. An expert's pairs keep their order, so
// that every run computes the same bits.

const GROUPS = EXPERTS + 1u;
const THREADS = 128u;
// An invocation takes this many pairs in a row.
const EACH = (PAIRS + THREADS - 1u) / THREADS;

var<workgroup> counts: array<atomic<u32>, EXPERTS>;
var<workgroup> first_slot: atomic<u32>;
var<workgroup> found: array<u32, THREADS>;

// It is GROUPS, which is no workgroup's, for a pair that is left out or past the last.
fn expert_of(pair: u32) -> u32 {
    let picked = u32(picks_load(picks_start(min(pair, PAIRS - 1u), 0u))) - FIRST_PICK;
    return select(GROUPS, picked, pair < PAIRS && picked < EXPERTS);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let expert = group.x;
    for (var other = thread; other < EXPERTS; other += THREADS) {
        atomicStore(&counts[other], 0u);
    }
    atomicStore(&first_slot, 0u);
    workgroupBarrier();

    var own = 0u;
    for (var i = 0u; i < EACH; i++) {
        let picked = expert_of(thread * EACH + i);
        atomicAdd(&counts[min(picked, EXPERTS - 1u)], u32(picked < EXPERTS));
        own += u32(picked == expert);
    }
    found[thread] = own;
    workgroupBarrier();
    for (var other = thread; other < expert; other += THREADS) {
        atomicAdd(&first_slot, (atomicLoad(&counts[other]) + ROWS - 1u) / ROWS);
    }
    var before = 0u;
    var count = 0u;
    for (var other = 0u; other < THREADS; other++) {
        before += select(0u, found[other], other < thread);
        count += found[other];
    }
    workgroupBarrier();

    let first = atomicLoad(&first_slot);
    let slots = select((count + ROWS - 1u) / ROWS, SLOTS - first, expert == EXPERTS);
    for (var slot = thread; slot < slots; slot += THREADS) {
        experts_store(first + slot, select(f32(expert), -1.0, expert == EXPERTS));
    }
    if expert < EXPERTS && count + thread < slots * ROWS {
        order_store(first * ROWS + count + thread, -1.0);
    }
    for (var pair = thread * EACH; own > 0u; pair++) {
        if expert_of(pair) == expert {
            order_store(first * ROWS + before, f32(pair));
            before++;
            own--;
        }
    }
}
