// Fills part of a tensor, a word of each of its copies for each invocation. `src/workload/input.rs` is the host's twin.
// Values are rounded in integers, since devices may round a conversion either way.

struct Args {
    // The kind of fill and its parameters, as `Fill::words` gives them.
    fill: array<vec4<u32>, 2>,
    // A tensor may join up to three others: the key of each, and whether they lie side by side.
    keys: vec3<u32>,
    by_cols: u32,
    // Where the second and the third start, or 0 if two take turns.
    starts: vec2<u32>,
    format: u32,
    // Element i of the binding is at place first + i, counted from row `first_row`.
    first: u32,
    first_row: u32,
    rows: u32,
    cols: u32,
    ld: u32,
    // The binding holds `copies` times as many words as this.
    words: u32,
    copies: u32,
}

@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@group(0) @binding(1) var<uniform> args: Args;

const UNIFORM = 0u;
const TERNARY = 1u;
const POISON = 2u;
const BINARY = 4u;
const FLOATS = 5u;
const MARKED = 6u;
const INDICES = 9u;
const F32 = 0u;
const F16 = 1u;

fn scramble(value: u32) -> u32 {
    var x = (value ^ (value >> 16u)) * 0x7feb352du;
    x = (x ^ (x >> 15u)) * 0x846ca68bu;
    return x ^ (x >> 16u);
}

fn drop_bits(bits: u32, count: u32) -> u32 {
    return (bits + (1u << (count - 1u)) - 1u + ((bits >> count) & 1u)) >> count;
}

fn encode(value: f32) -> u32 {
    let bits = bitcast<u32>(value);
    if args.format == F32 {
        return bits;
    }
    if args.format != F16 {
        return drop_bits(bits, 16u);
    }
    // No input is subnormal.
    if abs(value) < 0x1p-14f {
        return 0u;
    }
    let sign = (bits >> 16u) & 0x8000u;
    return sign | drop_bits((bits & 0x7fffffffu) - ((127u - 15u) << 23u), 13u);
}

fn hash_at(row: u32, col: u32) -> u32 {
    let line = select(row, col, args.by_cols == 1u);
    let part = select(u32(line >= args.starts.x) + u32(line >= args.starts.y), line % 2u, args.starts.x == 0u);
    let own = select(line - vec3(0u, args.starts)[part], line / 2u, args.starts.x == 0u);
    let at = select(vec2(own, col), vec2(row, own), args.by_cols == 1u);
    return scramble(scramble(args.keys[part] ^ at.x) + scramble(at.y));
}

fn value_at(row: u32, col: u32) -> f32 {
    let hash = hash_at(row, col);
    let kind = args.fill[0].x;
    let given = args.fill[0].yzw;
    let more = args.fill[1];
    if kind == MARKED && col % given.z == 0u {
        let line = row % given.y;
        return bitcast<f32>(select(more.w, more.z, line >= more.x && line < more.y));
    }
    if kind == UNIFORM || kind == MARKED {
        // Scaled by its exponent bits: a compiler may reorder two multiplications, and round twice.
        let numerator = f32(i32((hash >> 8u) | 1u) - (1 << 23u));
        return bitcast<f32>(bitcast<u32>(numerator) - (23u << 23u)) * bitcast<f32>(given.x);
    }
    if kind == TERNARY {
        return f32(hash % 3u) - 1.0;
    }
    if kind == INDICES {
        return f32(given.x + hash % (given.y - given.x));
    }
    if kind == BINARY {
        return f32(hash < given.x);
    }
    if kind == FLOATS && (row % more.x + col % more.x) % more.x == 0u {
        let exponent = given.x - scramble(hash) % given.y;
        return bitcast<f32>((hash & (given.z | 0x7fffffu)) | (exponent << 23u));
    }
    return 0.0;
}

fn element(i: u32) -> u32 {
    let place = args.first + i;
    let row = args.first_row + place / args.ld;
    let col = place % args.ld;
    // Padding is poisoned too, so that a kernel which reads it cannot pass.
    if args.fill[0].x == POISON || row >= args.rows || col >= args.cols {
        return 0xffffffffu;
    }
    return encode(value_at(row, col));
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= args.words {
        return;
    }
    var word: u32;
    if args.format == F32 {
        word = element(id.x);
    } else {
        word = (element(2u * id.x) & 0xffffu) | (element(2u * id.x + 1u) << 16u);
    }
    for (var copy = 0u; copy < args.copies; copy++) {
        words[copy * args.words + id.x] = word;
    }
}
