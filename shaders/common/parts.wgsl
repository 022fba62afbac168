{#- For a GEMM in which each subgroup holds PART_M × PART_N of the tile in cooperative matrices. -#}
// There are enough invocations for the largest subgroups. With smaller ones, the spare subgroups only help to copy.
const PARTS = (TILE_M / PART_M) * (TILE_N / PART_N);
const WORKERS = PARTS * TEAMS;
const THREADS = WORKERS * SUBGROUP_MAX;
// A part is DOWN × ACROSS matrices.
const DOWN = PART_M / SIDE;
const ACROSS = PART_N / SIDE;
const_assert TILE_M % PART_M == 0u && TILE_N % PART_N == 0u && PART_M % SIDE == 0u && PART_N % SIDE == 0u;
// The lanes that write the sums.
const LANES = min(SUBGROUP_MIN, SIDE * SIDE / 4u);

// A matrix's elements cannot be read, so each part's sums leave through here, a matrix at a time.
const OUT_QUADS = SIDE * SIDE / 4u;
var<workgroup> outbox: array<vec4<Acc>, WORKERS * OUT_QUADS>;

fn is_worker(subgroup: u32) -> bool {
    return SUBGROUP_MIN == SUBGROUP_MAX || subgroup < WORKERS;
}

fn part_of(subgroup: u32) -> vec2<u32> {
    return vec2(subgroup % PARTS / (TILE_N / PART_N) * PART_M, subgroup % (TILE_N / PART_N) * PART_N);
}

fn sync_outbox() {
    if TEAMS > 1u {
        workgroupBarrier();
    } else {
        sync_part();
    }
}

// TOGETHER matrices that lie side by side are written as one strip, so that each store covers long runs of memory.
// The outbox holds one matrix at a time, and yet every writer should have a share of each. So in each round of stores, a
// writer moves one row down and one matrix to the right, and around the end. Here a letter marks the places of a writer:
//
//                 matrix 0   1   2   3
//        round 0 │       a │ b │ c │ d │
//        round 1 │       d │ a │ b │ c │
//        round 2 │       c │ d │ a │ b │
//        round 3 │       b │ c │ d │ a │
const SIDE_QUADS = SIDE / 4u;
const STRIP_QUADS = TOGETHER * SIDE_QUADS;
// The lanes of a part's teams that write.
const WRITERS = min(LANES << firstLeadingBit(TEAMS), OUT_QUADS);
const ROUNDS = TOGETHER * OUT_QUADS / WRITERS;
const_assert LANES % STRIP_QUADS == 0u && PART_N % (TOGETHER * SIDE) == 0u;
alias Strip = array<vec4<f32>, ROUNDS>;

fn writer_of(subgroup: u32, lane: u32) -> u32 {
    return (subgroup / PARTS % TEAMS * LANES + lane % LANES) % WRITERS;
}

// The matrix from which a writer delivers first.
fn first_matrix(writer: u32) -> u32 {
    return writer % STRIP_QUADS / SIDE_QUADS;
}

// The row and the column of the strip that a writer delivers in `round`.
fn strip_place(writer: u32, round: u32) -> vec2<u32> {
    let band = round / TOGETHER * (WRITERS / STRIP_QUADS) + writer / STRIP_QUADS;
    return vec2(band * TOGETHER + round % TOGETHER, (writer + round * SIDE_QUADS) % STRIP_QUADS * 4u);
}

// Adds up the teams' `own` matrices, which are number `matrix` of the strip. A writer keeps its share, times `scale`.
fn collect(own: Sums, strip: ptr<function, Strip>, matrix: u32, subgroup: u32, lane: u32, scale: f32) {
    if is_worker(subgroup) {
        coopStoreT(own, &outbox[subgroup * OUT_QUADS], SIDE_QUADS);
    }
    sync_outbox();
    let writer = writer_of(subgroup, lane);
    for (var first = 0u; first < ROUNDS; first += TOGETHER) { // unroll
        let row = strip_place(writer, first).x + (matrix + TOGETHER - first_matrix(writer)) % TOGETHER;
        let place = subgroup % PARTS * OUT_QUADS + row * SIDE_QUADS + writer % SIDE_QUADS;
        var sums = vec4<f32>(outbox[place]);
        for (var team = 1u; team < TEAMS; team++) {
            sums += vec4<f32>(outbox[team * PARTS * OUT_QUADS + place]);
        }
        (*strip)[first + matrix] = sums * scale;
    }
    sync_outbox();
}

// Writes what was `collected` to C at `corner`.
fn write_strip(collected: Strip, plane: u32, corner: vec2<u32>, subgroup: u32, lane: u32) {
    // The shares turn from the order of the matrices into that of the rounds. An index that differs between lanes would
    // put them in memory, so they move by one bit of the distance at a time.
    let writer = writer_of(subgroup, lane);
    var strip = collected;
    for (var bit = 0u; bit < firstLeadingBit(TOGETHER); bit++) { // unroll
        let before = strip;
        let moves = (first_matrix(writer) & (1u << bit)) != 0u;
        for (var round = 0u; round < ROUNDS; round++) { // unroll
            strip[round] = select(before[round], before[round / TOGETHER * TOGETHER + (round + (1u << bit)) % TOGETHER], moves);
        }
    }

    // These loads share a branch, and so are waited for together. That is why a place past the edge fetches the last one.
    var added: array<vec4<f32>, ROUNDS>;
    if SPLITS == 1u && corner.x < M {
        for (var round = 0u; round < ROUNDS; round++) { // unroll
            let at = min(corner + strip_place(writer, round), vec2(M - 1u, (N - 1u) / 4u * 4u));
            added[round] = added4(plane, at.x, at.y, vec2(1u, 4u));
        }
    }
    if lane < LANES && subgroup < WRITERS / LANES * PARTS {
        for (var round = 0u; round < ROUNDS; round++) { // unroll
            let at = corner + strip_place(writer, round);
            if SPLITS == 1u {
                finish4_with(plane, at.x, at.y, strip[round], added[round]);
            } else {
                deliver(plane, at.x, at.y, strip[round]);
            }
        }
    }
}
