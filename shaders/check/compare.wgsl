//! bindings: got, expected, summary, args
//! include: storage
//! scratch: summary = SUMMARY_BYTES
//! grid: GROUPS_ACROSS, GROUPS / GROUPS_ACROSS, 1
//
// Compares every element of `got` with `expected`, and counts those that it saw. An element's error
// is its difference over the larger of its expected size and the scale. With no `expected`, the
// elements are padding, and must still be poison.

struct Args {
    bound: f32,
    scale: f32,
    // Whether a row's own RMS may raise the scale.
    by_row: u32,
    // A result of zero may stand for one up to this large.
    flushed: f32,
}

// It starts as zeros.
struct Summary {
    seen: atomic<u32>,
    wrong: atomic<u32>,
    not_finite: atomic<u32>,
    // The bits of a positive float sort as it does.
    worst: atomic<u32>,
}

@group(0) @binding(2) var<storage, read_write> summary: Summary;
@group(0) @binding(3) var<uniform> args: Args;

const SUMMARY_BYTES = 16u;
const THREADS = 64u;
// An invocation takes up to 32 elements of one row, so that the atomics cost little.
const SHARERS = (GOT_COLS + 31u) / 32u;
const LINES = BATCH * HEADS * GOT_ROWS;
const GROUPS = (LINES * SHARERS + THREADS - 1u) / THREADS;
const GROUPS_ACROSS = min(GROUPS, 1024u);

// By its bits, since compilers may assume that no float is NaN.
fn is_finite(value: f32) -> bool {
    return (bitcast<u32>(value) & 0x7f800000u) != 0x7f800000u;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let index = id.y * GROUPS_ACROSS * THREADS + id.x;
    let line = index / SHARERS;
    if line >= LINES {
        return;
    }
    let row = line % GOT_ROWS;
    let head = line / GOT_ROWS % HEADS;
    let batch = line / GOT_ROWS / HEADS;
{% if has_expected %}
    let expected_row = expected_start(batch, head) + row * EXPECTED_LD;
    var scale = args.scale;
    if args.by_row != 0u {
        var squares = 0.0;
        for (var col = 0u; col < GOT_COLS; col++) {
            squares += expected_load(expected_row + col) * expected_load(expected_row + col);
        }
        scale = max(scale, sqrt(squares / f32(GOT_COLS)));
    }
{% endif %}

    var seen = 0u;
    var worst = 0.0;
    for (var col = index % SHARERS; col < GOT_COLS; col += SHARERS) {
        seen++;
        let value = f32(got_load(got_start(batch, head) + row * GOT_LD + col));
{% if has_expected %}
        let wanted = expected_load(expected_row + col);
        var right = false;
        if is_finite(value) && is_finite(wanted) {
            let difference = select(abs(value - wanted), max(abs(wanted) - args.flushed, 0.0), value == 0.0);
            let error = min(difference / max(abs(wanted), scale), 1e30);
            worst = max(worst, error);
            right = error <= args.bound;
        } else {
            atomicAdd(&summary.not_finite, 1u);
        }
{% else %}
        let right = !is_finite(value);
{% endif %}
        if !right {
            atomicAdd(&summary.wrong, 1u);
        }
    }
    atomicAdd(&summary.seen, seen);
    atomicMax(&summary.worst, bitcast<u32>(worst));
}
