//! bindings: a*{{ vector if trans_b else 4 }}, b*{{ vector }}, c_in*4, carry*4, c*4{{ more_bindings }}
//! include: gemm
//! grid: N / TILE_N, M / ROWS, BATCH
//
// GEMM for a few rows of A, as in decoding. It is bound by reading B, so each element of B is read once, straight
// from memory, with several loads of 16 bytes in flight for each invocation.
//
// A workgroup computes ROWS × TILE_N of C. Its invocations form LANES along N and SLICES along K. Each has QUADS
// times four columns, and every SLICES-th piece of K. The slices are then summed in workgroup memory.
//
//             slice 0   1   2   3   0   1 …  → K
//           ┌─────────┬───┬───┬───┬───┬──
//    lane 0 │         │   │   │   │   │       a transposed B
//    lane 1 │         │   │   │   │   │
//
// Neighbouring invocations lie along whichever of the two is adjacent in B.
{% import "common/unroll.wgsl" as unrolled %}
{% set quads = quads if trans_b else vector // 4 %}
{% set piece = 32 if "b" in quantised else vector if trans_b else 1 %}
{#- The `p`-th four elements of what one load gave. -#}
{% macro quad(name, p) %}vec4<f32>({{ name }}{{ "[" ~ p ~ "]" if vector == 8 else "" }}){% endmacro %}
{#- Names the fours of row `m` of A that go with the `u`-th piece: a0, a1 and so on. -#}
{% macro load_a(m, u) %}
{% for p in range(piece // 4) %}
{% set k = "k" ~ u if piece < 32 else "halves" ~ u ~ "[" ~ p // 4 ~ "]" %}
{% if trans_a %}
            let a{{ p }} = vec4({% for e in range(4) %}a_or_zero(batch, row + {{ m }}u, {{ k }} + {{ p % 4 * 4 + e }}u), {% endfor %});
{% else %}
{% if 4 * p % vector == 0 %}
            let loaded{{ 4 * p // vector }} = a_read{{ vector }}(a_first, row + {{ m }}u, {{ k }} + {{ p % 4 * 4 }}u, vec2(ROWS, REACH));
{% endif %}
            let a{{ p }} = {{ quad("loaded" ~ 4 * p // vector, p % 2) }};
{% endif %}
{% endfor %}
{% endmacro %}
{#- One trip for a transposed B, whose pieces lie along K. -#}
{% macro trip_along_k() %}
{% for u in range(unroll) %}
        let k{{ u }} = first + ({{ u }}u * SLICES + slice) * PIECE;
{% for c in range(4 * quads) %}
        let b{{ u }}_{{ c }} = b_read{{ piece }}(b_first, col + {{ c }}u, k{{ u }}, vec2(TILE_N, REACH));
{% endfor %}
{% endfor %}
{% for u in range(unroll) %}
{{ multiply_runs(u) if piece == 32 else multiply_pieces(u) -}}
{% endfor %}
{% endmacro %}
{% macro multiply_pieces(u) %}
{% for m in range(rows) %}
        {
{{ load_a(m, u) -}}
{% for q in range(quads) %}
{% for p in range(piece // 4) %}
            sum_{{ m }}_{{ q }} = add_dots(sum_{{ m }}_{{ q }}, a{{ p }}, {% for e in range(4) %}{{ quad("b" ~ u ~ "_" ~ (4 * q + e), p) }}, {% endfor %});
{% endfor %}
{% endfor %}
        }
{% endfor %}
{% endmacro %}
{% macro multiply_runs(u) %}
        let halves{{ u }} = b_column(k{{ u }}, REACH) + vec2(0u, B_APART);
{% for c in range(4 * quads) %}
        let run{{ u }}_{{ c }} = b_decode_run(b{{ u }}_{{ c }});
{% endfor %}
{% for m in range(rows) %}
        {
{{ load_a(m, u) | chomp }}
            let terms = array({% for p in range(8) %}a{{ p }}, {% endfor %});
            let totals = vec2(dot(a0 + a1 + a2 + a3, vec4(1.0)), dot(a4 + a5 + a6 + a7, vec4(1.0)));
{% for c in range(4 * quads) %}
            sum_{{ m }}_{{ c // 4 }}[{{ c % 4 }}] = add_run(sum_{{ m }}_{{ c // 4 }}[{{ c % 4 }}], terms, totals, run{{ u }}_{{ c }});
{% endfor %}
        }
{% endfor %}
{% endmacro %}
{#- One trip for a B whose pieces lie along N. -#}
{% macro trip_along_n() %}
{% for u in range(unroll) %}
        let k{{ u }} = first + slice * UNROLL + {{ u }}u;
        let b{{ u }} = b_read{{ vector }}(b_first, k{{ u }}, col, vec2(REACH, TILE_N));
{% endfor %}
{% set by_fours = not trans_a and unroll % 4 == 0 %}
{% for u in range(unroll) %}
{% for m in range(rows) %}
{% if by_fours and u % 4 == 0 %}
        let a{{ u }}_{{ m }} = vec4<f32>(a_read4(a_first, row + {{ m }}u, k{{ u }}, vec2(ROWS, REACH)));
{% endif %}
{% set factor = "a" ~ (u - u % 4) ~ "_" ~ m ~ "[" ~ u % 4 ~ "]" if by_fours else "a_or_zero(batch, row + " ~ m ~ "u, k" ~ u ~ ")" %}
{% for q in range(quads) %}
        sum_{{ m }}_{{ q }} += {{ factor }} * {{ quad("b" ~ u, q) }};
{% endfor %}
{% endfor %}
{% endfor %}
{% endmacro %}
{#- Hands the sums over, TOGETHER at a time. -#}
{% macro write_sums() %}
{% for n in range(rows * quads) %}
    partial[({{ n }}u % TOGETHER * LANES + lane) * PITCH + slice] = sum_{{ n // quads }}_{{ n % quads }};
{% if loop.last or loop.index % together == 0 %}
    gather(group, thread, {{ n - n % together }}u);
{% endif %}
{% endfor %}
{% endmacro %}
{% set together = [rows * quads, [512 // (lanes * slices), 1] | max] | min %}

const ROWS = {{ rows }}u;
const LANES = {{ lanes }}u;
const SLICES = {{ slices }}u;
const QUADS = {{ quads }}u;
const UNROLL = {{ unroll }}u;
const PIECE = {{ piece }}u;
const THREADS = LANES * SLICES;
const TILE_N = LANES * QUADS * 4u;
// How far along K one trip of the loop goes.
const REACH = UNROLL * SLICES * PIECE;
const_assert TRANS_B == {{ trans_b | lower }} && SLICES % LEFT == 0u;

// For each of TOGETHER sums of each lane, what every slice has of it.
const TOGETHER = {{ together }}u;
const PITCH = SLICES + 1u;
// The first round of adding them up leaves this many.
const LEFT = 1u << (firstLeadingBit(SLICES) / 2u);
var<workgroup> partial: array<vec4<f32>, TOGETHER * LANES * PITCH>;

fn a_or_zero(batch: u32, row: u32, k: u32) -> f32 {
    var value = 0.0;
    if ((M % ROWS == 0u) | (row < M)) & ((K % REACH == 0u) | (k < K)) {
        value = f32(a_at(batch, row, k));
    }
    return value;
}

{% if piece == 32 %}
fn add_dot(sum: f32, left: vec4<f32>, right: vec4<f32>) -> f32 {
    return fma(left.w, right.w, fma(left.z, right.z, fma(left.y, right.y, fma(left.x, right.x, sum))));
}

// Adds the products of 32 `terms` with a run of weights. The codes are multiplied first and scaled afterwards,
// which saves an operation for each weight. `totals` has the sum of each 16 terms.
fn add_run(sum: f32, terms: array<vec4<f32>, 8>, totals: vec2<f32>, run: B_Run) -> f32 {
    var dots = vec2<f32>();
{% for p in range(8) %}
    dots[{{ p // 4 }}] = add_dot(dots[{{ p // 4 }}], terms[{{ p }}], run.codes[{{ p }}]);
{% endfor %}
    let scaled = fma(dots.y, run.scale.y, fma(dots.x, run.scale.x, sum));
    return fma(-totals.y, run.least.y, fma(-totals.x, run.least.x, scaled));
}
{% elif trans_b %}
// Adds to each of four sums the dot product of `terms` with one of four columns.
fn add_dots(sums: vec4<f32>, terms: vec4<f32>, b0: vec4<f32>, b1: vec4<f32>, b2: vec4<f32>, b3: vec4<f32>) -> vec4<f32> {
    let by_k = transpose(mat4x4(b0, b1, b2, b3));
    return fma(terms.wwww, by_k[3], fma(terms.zzzz, by_k[2], fma(terms.yyyy, by_k[1], fma(terms.xxxx, by_k[0], sums))));
}
{% endif %}

// Adds up the slices in `partial`, in two rounds, and writes the results. They start with sum number `first`.
fn gather(group: vec3<u32>, thread: u32, first: u32) {
    workgroupBarrier();
    for (var i = thread; i < TOGETHER * LANES * LEFT; i += THREADS) {
        let place = i / LEFT * PITCH + i % LEFT;
        var sums = partial[place];
        for (var other = LEFT; other < SLICES; other += LEFT) {
            sums += partial[place + other];
        }
        partial[place] = sums;
    }
    workgroupBarrier();
    for (var i = thread; i < min(TOGETHER, ROWS * QUADS - first) * LANES; i += THREADS) {
        var sums = partial[i * PITCH];
        for (var other = 1u; other < LEFT; other++) {
            sums += partial[i * PITCH + other];
        }
        let number = first + i / LANES;
        finish4(group.z, group.y * ROWS + number / QUADS, group.x * TILE_N + (i % LANES * QUADS + number % QUADS) * 4u, sums);
    }
    if first + TOGETHER < ROWS * QUADS {
        workgroupBarrier();
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let batch = group.z;
    let lane = {{ "thread / SLICES" if trans_b else "thread % LANES" }};
    let slice = {{ "thread % SLICES" if trans_b else "thread / LANES" }};
    let row = group.y * ROWS;
    let col = group.x * TILE_N + lane * QUADS * 4u;
    let a_first = a_start(batch, 0u);
    let b_first = b_start(batch, 0u);

{{ unrolled.variables("sum", rows, quads, "vec4<f32>()") | chomp }}
    for (var first = 0u; first < K; first += REACH) {
{{ (trip_along_k() if trans_b else trip_along_n()) | chomp }}
    }

{{ write_sums() -}}
}
