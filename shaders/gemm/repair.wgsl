{% with entry = "repair" %}{% include "gemm/register.wgsl" %}{% endwith %}

// `coop` has computed C already from bf16 that was scaled into f16, apart from the lines whose power is 0, which did
// not fit. This computes the tiles that hold such a line again, in f32. Nearly every workgroup ends at once.
{% for x, side in [("a", "M"), ("b", "N")] %}
{% filter for_operand(x) %}

// The least power among the lines of the tile that starts at line `first`.
fn x_least_power(batch: u32, first: u32) -> f32 {
    const TILE = TILE_{{ side }};
    const LINES = {{ side }};
    var least = 1.0;
{% if x ~ "_powers" in given %}
    for (var line = 0u; line < TILE; line += 16u) {
        let block = min(first + line, LINES - 1u) / 16u;
        // Where K was split, each span may have a row of powers of its own.
        for (var row = 0u; row < X_POWERS_ROWS; row++) {
            least = min(least, x_powers_load(x_powers_start(batch, 0u) + row * X_POWERS_LD + block));
        }
    }
{% endif %}
    return least;
}
{% endfilter %}
{% endfor %}

@compute @workgroup_size(THREADS)
fn repair(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let corner = corner_of(group.xy, vec2(TILE_M, TILE_N), BAND);
    if min(a_least_power(group.z / SPLITS, corner.x), b_least_power(group.z / SPLITS, corner.y)) > 0.0 {
        return;
    }
    multiply_tile(group.z, corner, thread);
}
