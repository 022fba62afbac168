//! bindings: a*8, b*8, c_in*4, carry*4, c*4
//! include: gemm
//! grid: N / TILE_N, M / TILE_M, BATCH
//
// The tiling and staging of `coop`, with scalar arithmetic in place of the matrix instruction.
// Beside `coop`, it shows what that instruction alone is worth.
//
// Thirty-two invocations stand for a subgroup, and hold PART × PART of C as a matrix unit's lanes
// would: every eighth row, and every fourth vec4 of columns.
{% import "common/staging.wgsl" as staging %}
{% set threads = (tile // part) * (tile // part) * 32 %}
{% set rounds = (tile * 32 // 8 + threads - 1) // threads %}

const TILE_M = {{ tile }}u;
const TILE_N = {{ tile }}u;
const TILE_K = 32u;
const PART = {{ part }}u;
const THREADS = {{ threads }}u;
const PADDING = 2u;
const_assert TILE_M % PART == 0u && PART % 16u == 0u && !TRANS_A && !TRANS_B;

{{ staging.declare("a", tile, 32, 8) }}
{{ staging.declare("b", 32, tile, 8) }}
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let corner = group.yx * TILE_M;
    let row = thread / 32u / (TILE_N / PART) * PART + thread % 32u / 4u;
    let quad = thread / 32u % (TILE_N / PART) * (PART / 4u) + thread % 4u;
    let a_first = a_start(group.z, 0u);
    let b_first = b_start(group.z, 0u);

{% for i in range(part // 8) %}
   {% for j in range(part // 16) %} var sum_{{ i }}_{{ j }} = vec4<f32>();{% endfor +%}
{% endfor %}

{{ staging.fetch("a", rounds, "vec2(corner.x, 0u)", 4, true) -}}
{{ staging.fetch("b", rounds, "vec2(0u, corner.y)", 4, true) }}
    for (var k = 0u; k < K; k += TILE_K) {
{{ staging.stage("a", rounds, "0u", 8) -}}
{{ staging.stage("b", rounds, "0u", 8) }}
        workgroupBarrier();
        if k + TILE_K < K {
{{ staging.fetch("a", rounds, "vec2(corner.x, k + TILE_K)", 12) -}}
{{ staging.fetch("b", rounds, "vec2(k + TILE_K, corner.y)", 12) }}
        }
        for (var step = 0u; step < TILE_K / 4u; step++) {
{% for i in range(part // 8) %}
            let a{{ i }} = vec4<f32>(a_tile[(row + {{ 8 * i }}u) * A_PITCH + step]);
{% endfor %}
{% for e in range(4) %}
{% for j in range(part // 16) %}
            let b{{ e }}_{{ j }} = vec4<f32>(b_tile[(4u * step + {{ e }}u) * B_PITCH + quad + {{ 4 * j }}u]);
{% for i in range(part // 8) %}
            sum_{{ i }}_{{ j }} = fma(vec4(a{{ i }}[{{ e }}]), b{{ e }}_{{ j }}, sum_{{ i }}_{{ j }});
{% endfor %}
{% endfor %}
{% endfor %}
        }
        workgroupBarrier();
    }

{% for i in range(part // 8) %}
{% for j in range(part // 16) %}
    finish4(group.z, corner.x + row + {{ 8 * i }}u, corner.y + 4u * quad + {{ 16 * j }}u, sum_{{ i }}_{{ j }});
{% endfor %}
{% endfor %}
}
