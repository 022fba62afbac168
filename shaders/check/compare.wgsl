// Compares every element of `got` with `expected`, and counts those that it saw. An element's error
// is its difference over the larger of its expected size and the scale. With no `expected`, the
// elements are padding, and must still be poison.
// Sizes and types are arguments, so that a driver compiles this shader once for all rows.

struct Args {
    // Each layout is the elements from one batch, head and row to the next, and then the first element's place.
    got_layout: vec4<u32>,
    expected_layout: vec4<u32>,
    bound: f32,
    scale: f32,
    // Whether a row's own RMS may raise the scale.
    by_row: u32,
    // A result of zero may stand for one up to this large.
    flushed: f32,
    format: u32,
    // The rows of all batches and heads together.
    lines: u32,
    heads: u32,
    rows: u32,
    cols: u32,
    // This many invocations share a row. Each takes several elements, so that the atomics cost little.
    sharers: u32,
    // The invocations in one row of the grid.
    across: u32,
    has_expected: u32,
}

// It starts as zeros.
struct Summary {
    seen: atomic<u32>,
    wrong: atomic<u32>,
    not_finite: atomic<u32>,
    // The bits of a positive float sort as it does.
    worst: atomic<u32>,
}

// Both are read as bits, since compilers may assume that no float is NaN.
@group(0) @binding(0) var<storage, read> got: array<u32>;
@group(0) @binding(1) var<storage, read> expected: array<u32>;
@group(0) @binding(2) var<storage, read_write> summary: Summary;
// Lavapipe 22 would compile the shader again for each value of a uniform, and leak some memory each time.
@group(0) @binding(3) var<storage, read> given: Args;

// A row's RMS is taken over at most this many of its columns, evenly spread.
const RMS_COLS = 576u;

const F32 = 0u;
const F16 = 1u;
const INFINITY = 0x7f800000u;

// An element of `got`, as the bits of an f32. It is widened in integers, since a device may flush a subnormal f16.
fn got_bits(i: u32, format: u32) -> u32 {
    let word = got[select(i / 2u, i, format == F32)];
    if format == F32 {
        return word;
    }
    let half = (word >> (i % 2u * 16u)) & 0xffffu;
    if format != F16 {
        return half << 16u;
    }
    let size = half & 0x7fffu;
    let normal = (size << 13u) + ((127u - 15u) << 23u);
    let finite = select(normal, bitcast<u32>(f32(size) * 0x1p-24f), size < 0x400u);
    return ((half & 0x8000u) << 16u) | select(finite, INFINITY, size >= 0x7c00u);
}

fn is_finite(bits: u32) -> bool {
    return (bits & INFINITY) != INFINITY;
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let args = given;
    let index = id.y * args.across + id.x;
    let line = index / args.sharers;
    if line >= args.lines {
        return;
    }
    let matrix = line / args.rows;
    let place = vec4(matrix / args.heads, matrix % args.heads, line % args.rows, 1u);
    let got_row = dot(place, args.got_layout);
    let expected_row = dot(place, args.expected_layout);
    var scale = args.scale;
    if args.by_row != 0u {
        var squares = 0.0;
        let apart = (args.cols + RMS_COLS - 1u) / RMS_COLS;
        for (var col = 0u; col < args.cols; col += apart) {
            let wanted = bitcast<f32>(expected[expected_row + col]);
            squares += wanted * wanted;
        }
        scale = max(scale, sqrt(squares / f32((args.cols + apart - 1u) / apart)));
    }

    var seen = 0u;
    var wrong = 0u;
    var not_finite = 0u;
    var worst = 0.0;
    for (var col = index % args.sharers; col < args.cols; col += args.sharers) {
        let bits = got_bits(got_row + col, args.format);
        var right = !is_finite(bits);
        if args.has_expected != 0u {
            let wanted_bits = expected[expected_row + col];
            right = false;
            if is_finite(bits) && is_finite(wanted_bits) {
                let value = bitcast<f32>(bits);
                let wanted = bitcast<f32>(wanted_bits);
                let difference = select(abs(value - wanted), max(abs(wanted) - args.flushed, 0.0), value == 0.0);
                let error = min(difference / max(abs(wanted), scale), 1e30);
                worst = max(worst, error);
                right = error <= args.bound;
            } else {
                not_finite++;
            }
        }
        seen++;
        wrong += u32(!right);
    }
    atomicAdd(&summary.seen, seen);
    atomicMax(&summary.worst, bitcast<u32>(worst));
    if wrong > 0u {
        atomicAdd(&summary.wrong, wrong);
        atomicAdd(&summary.not_finite, not_finite);
    }
}
