//! bindings: a*{{ vector }}, b*{{ vector }}, c_in*4, carry*4, c*4{{ ", partials" if splits > 1 else "" }}{{ more_bindings }}
//! include: gemm
//! grid main: N / TILE_N, M / TILE_M, PLANES
{% if splits > 1 %}
//! grid gather: C_QUADS / 64, BATCH
//! scratch: partials = PARTIAL_BYTES
{% endif %}
//
// Register-blocked GEMM. A workgroup computes TILE_M × TILE_N of C. An invocation computes THREAD_M × THREAD_N of
// that, as 4 × 4 blocks that are spread evenly over the tile. Here ■ marks the blocks of the first invocation:
//
//                         ┌──── TILE_N ────┐
//                  TILE_K │     b_tile     │
//              TILE_K     └────────────────┘
//            ┌────────┐   ┌────────────────┐
//            │        │   │■ · · · ■ · · · │ ┐ DOWN
//     TILE_M │ a_tile │   │· · · · · · · · │ ┘ blocks
//            │        │   │■ · · · ■ · · · │
//            │        │   │· · · · · · · · │
//            └────────┘   └────────────────┘
//                          └ACROSS┘
//
// Both inputs pass through workgroup memory as [k][four rows or columns], so one step of K is an
// outer product of a few vec4 loads. The next TILE_K is fetched into registers while this one is
// multiplied. The product is unrolled in the source, since drivers leave it rolled, at 2/3 of the speed.
{% import "common/unroll.wgsl" as unrolled %}
{% set threads = (tile_m // thread_m) * (tile_n // thread_n) %}
{% set inputs = [("a", "M", tile_m, "!TRANS_A"), ("b", "N", tile_n, "TRANS_B")] %}
{#- Loads this invocation's blocks of the tiles at `k` into variables, which the `first` fetch declares. -#}
{% macro fetch_tiles(k, first=false) %}
{% for x, _, extent, _ in inputs %}
{% for b in range((extent * tile_k // 16 + threads - 1) // threads) %}
    {{ "var " if first else "    " }}{{ x }}_next_{{ b }} = {{ x }}_fetch({{ x }}_start(batch, 0u), vec2({{ x }}_corner, {{ k }}), thread + {{ b }}u * THREADS);
{% endfor %}
{% endfor %}
{% endmacro %}
{#- Stores those variables into workgroup memory. -#}
{% macro stage_tiles() %}
{% for x, _, extent, _ in inputs %}
{% for b in range((extent * tile_k // 16 + threads - 1) // threads) %}
        {{ x }}_stage(buffer, thread + {{ b }}u * THREADS, {{ x }}_next_{{ b }});
{% endfor %}
{% endfor %}
{% endmacro %}
{#- Adds the outer product of one `step` of K to the sums. -#}
{% macro outer_product(step) %}
        {
{% for i in range(thread_m // 4) %}
            let a{{ i }} = a_tile[a_first + ({{ step }} * A_QUADS + {{ step }} / 4u * A_SKEW + {{ i }}u * DOWN)];
{% endfor %}
{% for j in range(thread_n // 4) %}
            let b{{ j }} = b_tile[b_first + ({{ step }} * B_QUADS + {{ step }} / 4u * B_SKEW + {{ j }}u * ACROSS)];
{% endfor %}
{% for i in range(thread_m) %}
{% for j in range(thread_n // 4) %}
            sum_{{ i }}_{{ j }} = fma(vec4(a{{ i // 4 }}.{{ "xyzw"[i % 4] }}), b{{ j }}, sum_{{ i }}_{{ j }});
{% endfor %}
{% endfor %}
        }
{% endmacro %}
{#- Does so for every step of the staged tiles, `unroll` steps to a trip. -#}
{% macro multiply() %}
{% if unroll < tile_k %}
        const_assert TILE_K % {{ unroll }}u == 0u;
        for (var first = 0u; first < TILE_K; first += {{ unroll }}u) {
{% for n in range(unroll) %}{{ outer_product("(first + " ~ n ~ "u)") }}{% endfor %}
        }
{% else %}
{% for n in range(tile_k) %}{{ outer_product(n ~ "u") }}{% endfor %}
{% endif %}
{% endmacro %}
{% macro write_sums() %}
{% for i in range(thread_m) %}
{% for j in range(thread_n // 4) %}
    deliver(group.z, row + {{ i // 4 * 4 }}u * DOWN + {{ i % 4 }}u, col + {{ j * 4 }}u * ACROSS, vec4<f32>(sum_{{ i }}_{{ j }}));
{% endfor %}
{% endfor %}
{% endmacro %}

const TILE_M = {{ tile_m }}u;
const TILE_N = {{ tile_n }}u;
const TILE_K = {{ tile_k }}u;
const THREAD_M = {{ thread_m }}u;
const THREAD_N = {{ thread_n }}u;
// With two buffers a tile needs one barrier in place of two.
const BUFFERS = {{ buffers }}u;

const REACH = TILE_K;
const DOWN = TILE_M / THREAD_M;
const ACROSS = TILE_N / THREAD_N;
const THREADS = DOWN * ACROSS;
const_assert THREAD_M % 4u == 0u && THREAD_N % 4u == 0u && TILE_K % 4u == 0u;
const_assert TILE_M % (2u * THREAD_M) == 0u && TILE_N % THREAD_N == 0u;
const_assert BUFFERS == 1u || BUFFERS == 2u;
{% for x, side, extent, along_k in inputs %}
{% set X = x | upper %}

// An input whose rows run along K is transposed on its way in, 4 × 4 at a time. Each four steps
// of K then start a little further on, so that those writes fall in different banks.
const {{ X }}_ALONG_K = {{ along_k }};
const {{ X }}_QUADS = TILE_{{ side }} / 4u;
const {{ X }}_SKEW = select(0u, max(32u / TILE_K, 1u), {{ X }}_ALONG_K);
const {{ X }}_BLOCKS = {{ X }}_QUADS * TILE_K / 4u;
const {{ X }}_SIZE = TILE_K * {{ X }}_QUADS + (TILE_K / 4u - 1u) * {{ X }}_SKEW;
var<workgroup> {{ x }}_tile: array<vec4<Acc>, {{ X }}_SIZE * BUFFERS>;

// Where a block lies in the tile, in fours: along {{ side }}, and along K.
fn {{ x }}_place(block: u32) -> vec2<u32> {
    if {{ X }}_ALONG_K {
        return vec2(block / (TILE_K / 4u) % {{ X }}_QUADS, block % (TILE_K / 4u));
    }
    return vec2(block % {{ X }}_QUADS, block / {{ X }}_QUADS % (TILE_K / 4u));
}

fn {{ x }}_fetch(start: u32, corner: vec2<u32>, block: u32) -> mat4x4<{{ X }}_Type> {
    if {{ X }}_BLOCKS % THREADS != 0u && block >= {{ X }}_BLOCKS {
        return mat4x4<{{ X }}_Type>();
    }
    let place = corner + 4u * {{ x }}_place(block);
    let at = select(place.yx, place, {{ X }}_ALONG_K);
    const TILE = select(vec2(TILE_K, TILE_{{ side }}), vec2(TILE_{{ side }}, TILE_K), {{ X }}_ALONG_K);
    return mat4x4(
{% for row in range(4) %}
        {{ x }}_read4(start, at.x + {{ row }}u, at.y, TILE),
{% endfor %}
    );
}

fn {{ x }}_stage(buffer: u32, block: u32, fetched: mat4x4<{{ X }}_Type>) {
    if {{ X }}_BLOCKS % THREADS != 0u && block >= {{ X }}_BLOCKS {
        return;
    }
    var by_k = fetched;
    if {{ X }}_ALONG_K {
        by_k = transpose(fetched);
    }
    let place = {{ x }}_place(block);
    let first = buffer * {{ X }}_SIZE + place.y * (4u * {{ X }}_QUADS + {{ X }}_SKEW) + place.x;
{% for step in range(4) %}
    {{ x }}_tile[first + {{ step }}u * {{ X }}_QUADS] = vec4<Acc>(by_k[{{ step }}]);
{% endfor %}
}
{% endfor %}

{% include "common/splits.wgsl" %}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let batch = group.z / SPLITS;
    let span = span_of(group.z);
    let corner = corner_of(group.xy, vec2(TILE_M, TILE_N), {{ band }}u);
    let a_corner = corner.x;
    let b_corner = corner.y;
{% if "a_powers" in given or "b_powers" in given %}
    // The matrix units have computed C already, apart from the lines whose power is 0, which did not fit f16.
    var least_power = 1.0;
{% for x, side, _, _ in inputs if x ~ "_powers" in given %}
    for (var line = 0u; line < TILE_{{ side }}; line += 16u) {
        let block = min({{ x }}_corner + line, {{ side }} - 1u) / 16u;
        // Where K was split, each span may have a row of powers of its own.
        for (var row = 0u; row < {{ x | upper }}_POWERS_ROWS; row++) {
            let at = {{ x }}_powers_start(batch, 0u) + row * {{ x | upper }}_POWERS_LD + block;
            least_power = min(least_power, {{ x }}_powers_load(at));
        }
    }
{% endfor %}
    if least_power > 0.0 {
        return;
    }
{% endif %}
    // Neighbours come in 2 × 2 squares that share their loads, which halves the passes that
    // NVIDIA's workgroup memory needs for a vec4.
    let down = (thread % 2u + thread / (2u * ACROSS) * 2u) % DOWN;
    let across = thread / 2u % ACROSS;

{{ unrolled.variables("sum", thread_m, thread_n // 4, "vec4<Acc>()") }}
{{ fetch_tiles("span.x", true) | chomp }}
    for (var k = span.x; k < span.y; k += TILE_K) {
        let buffer = k / TILE_K % BUFFERS;
{{ stage_tiles() | chomp }}
        workgroupBarrier();

        // The last trip fetches the first tile again, which is cheaper than a branch.
        let next = select(0u, k + TILE_K, k + TILE_K < span.y);
{{ fetch_tiles("next") }}
        let a_first = buffer * A_SIZE + down;
        let b_first = buffer * B_SIZE + across;
{{ multiply() | chomp }}
        if BUFFERS == 1u {
            workgroupBarrier();
        }
    }

    let row = a_corner + 4u * down;
    let col = b_corner + 4u * across;
{{ write_sums() -}}
}
