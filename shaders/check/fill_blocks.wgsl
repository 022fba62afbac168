// Fills part of a quantised tensor, a word for each invocation. `src/workload/weights.rs` is the host's twin.

// One of a block's factors starts at the byte `at`. It is 1 or 2 adjacent bytes, or else 4 nibbles, which are the high
// ones of every other byte. It takes `span` values, of which the first has the bits `least`.
struct Factor { at: u32, pieces: u32, least: u32, span: u32 }

struct Args {
    factors: array<Factor, 4>,
    key: u32,
    // What every byte is, or 256 if they are random.
    constant: u32,
    // 1 if each byte is an e4m3 number, and so must not be one of the two that stand for NaN.
    avoids_nan: u32,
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
    for (var n = 0u; n < 4u; n++) { // unroll
        let factor = args.factors[n];
        let stride = (factor.pieces + 1u) / 2u;
        let from_start = place - factor.at;
        if from_start < factor.pieces * stride && (stride == 1u || from_start % 2u == 0u) {
            let hash = scramble(of_block + factor.at);
            let value = (factor.least + hash % factor.span) | ((hash >> 31u) << 15u);
            let nibbles = ((value >> (2u * from_start)) << 4u) | (scramble(of_block + place + 1u) >> 28u);
            return select(nibbles, value >> (8u * from_start), stride == 1u) & 0xffu;
        }
    }
    let byte = scramble(of_block + place) & 0xffu;
    return select(byte, byte ^ 0x40u, args.avoids_nan == 1u && (byte & 0x7fu) == 0x7fu);
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < args.words {
        let i = 4u * id.x;
        words[id.x] = byte_at(i) | (byte_at(i + 1u) << 8u) | (byte_at(i + 2u) << 16u) | (byte_at(i + 3u) << 24u);
    }
}
