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
// A lane has the same four columns in every few rows, and the teams take turns over those rows.
const STRIP_QUADS = TOGETHER * SIDE / 4u;
const ROWS_AT_ONCE = TEAMS * LANES / STRIP_QUADS;
const ROUNDS = (SIDE + ROWS_AT_ONCE - 1u) / ROWS_AT_ONCE;
const_assert LANES % STRIP_QUADS == 0u && PART_N % (TOGETHER * SIDE) == 0u;
alias Strip = array<vec4<f32>, ROUNDS>;

fn strip_row(subgroup: u32, lane: u32, round: u32) -> u32 {
    return round * ROWS_AT_ONCE + (subgroup / PARTS % TEAMS * LANES + lane) / STRIP_QUADS;
}

// Adds up the teams' `own` matrices, which are number `matrix` of the strip, for the lanes that will write them.
fn collect(own: Sums, strip: ptr<function, Strip>, matrix: u32, subgroup: u32, lane: u32) {
    if is_worker(subgroup) {
        coopStoreT(own, &outbox[subgroup * OUT_QUADS], SIDE / 4u);
    }
    sync_outbox();
    if lane % STRIP_QUADS / (SIDE / 4u) == matrix {
        for (var round = 0u; round < ROUNDS; round++) {
            let quad = strip_row(subgroup, lane % LANES, round) % SIDE * (SIDE / 4u) + lane % (SIDE / 4u);
            var sums = vec4<f32>(outbox[subgroup % PARTS * OUT_QUADS + quad]);
            for (var team = 1u; team < TEAMS; team++) {
                sums += vec4<f32>(outbox[(team * PARTS + subgroup % PARTS) * OUT_QUADS + quad]);
            }
            (*strip)[round] = sums;
        }
    }
    sync_outbox();
}

// Writes the strip, times this lane's `scale`, to C at `corner`.
fn write_strip(strip: Strip, plane: u32, corner: vec2<u32>, subgroup: u32, lane: u32, scale: f32) {
    if lane < LANES && is_worker(subgroup) {
        for (var round = 0u; round < ROUNDS; round++) { // unroll
            if SIDE % ROWS_AT_ONCE == 0u || strip_row(subgroup, lane, round) < SIDE {
                let at = corner + vec2(strip_row(subgroup, lane, round), lane % STRIP_QUADS * 4u);
                deliver(plane, at.x, at.y, strip[round] * scale);
            }
        }
    }
}
