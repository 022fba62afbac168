{#- For a GEMM in which each subgroup holds PART_M × PART_N of the tile in cooperative matrices. -#}
{% import "common/staging.wgsl" as staging %}
// A pipeline may get any subgroup size that the adapter has. There are enough invocations for the
// largest; at a smaller one the spare subgroups repeat a part, and write none of it.
const PARTS = (TILE_M / PART_M) * (TILE_N / PART_N);
const THREADS = PARTS * {{ subgroup_max }}u;
const LANES = min({{ subgroup_min }}u, SIDE * SIDE / 4u);

// A matrix's elements cannot be read, so each part's sums leave through here, a matrix at a time.
const OUT_QUADS = SIDE * SIDE / 4u;
var<workgroup> outbox: array<vec4<Acc>, PARTS * OUT_QUADS>;

{{ staging.sync(llvmpipe) }}
fn part_of(subgroup: u32) -> vec2<u32> {
    return vec2(subgroup % PARTS / (TILE_N / PART_N) * PART_M, subgroup % (TILE_N / PART_N) * PART_N);
}

// Writes the matrix in a subgroup's outbox, times `scale`, to C at `corner`.
fn write_out(plane: u32, corner: vec2<u32>, subgroup: u32, lane: u32, scale: f32) {
    sync_part();
    if lane < LANES {
        for (var round = 0u; round < OUT_QUADS / LANES; round++) {
            let quad = lane + round * LANES;
            let sums = vec4<f32>(outbox[subgroup * OUT_QUADS + quad]) * scale;
            {{ "deliver" if splits is defined else "finish4" }}(plane, corner.x + quad / (SIDE / 4u), corner.y + quad % (SIDE / 4u) * 4u, sums);
        }
    }
    sync_part();
}
