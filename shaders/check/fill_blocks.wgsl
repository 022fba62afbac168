// Fills part of a quantised tensor, a word for each invocation. `src/workload/weights.rs` is the host's twin.

struct Args {
    // For each of a block's factors: its first byte, its length, the bits of its least value, and how many it takes.
    factors: array<vec4<u32>, 2>,
    key: u32,
    // What every byte is, or 256 if they are random.
    constant: u32,
    block_bytes: u32,
    row_bytes: u32,
    // Byte i of the binding is at place (first + i) % period, counted from row `first_row`.
    first: u32,
    period: u32,
    first_row: u32,
    rows: u32,
    words: u32,
}

@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@group(0) @binding(1) var<uniform> args: Args;

fn scramble(value: u32) -> u32 {
    var x = (value ^ (value >> 16u)) * 0x7feb352du;
    x = (x ^ (x >> 15u)) * 0x846ca68bu;
    return x ^ (x >> 16u);
}

fn byte_at(i: u32) -> u32 {
    let in_copy = (args.first + i) % args.period;
    let row = args.first_row + in_copy / args.row_bytes;
    if row >= args.rows {
        return 0xffu;
    }
    if args.constant < 256u {
        return args.constant;
    }
    let of_block = scramble(scramble(args.key ^ row) + scramble(in_copy % args.row_bytes / args.block_bytes));
    let place = in_copy % args.block_bytes;
    let factor = select(args.factors[0], args.factors[1], place - args.factors[1].x < args.factors[1].y);
    if place - factor.x < factor.y {
        let hash = scramble(of_block + factor.x);
        return (((factor.z + hash % factor.w) | ((hash >> 31u) << 15u)) >> (8u * (place - factor.x))) & 0xffu;
    }
    return scramble(of_block + place) & 0xffu;
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < args.words {
        let i = 4u * id.x;
        words[id.x] = byte_at(i) | (byte_at(i + 1u) << 8u) | (byte_at(i + 2u) << 16u) | (byte_at(i + 3u) << 24u);
    }
}
