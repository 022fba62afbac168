// Angles are whole numbers of 2⁻³² turns. `src/workload/rope.rs` is the host's twin.
const HALF = {{ "LISTED" if listed is defined else "X_COLS / 2u" }};
const RADIAN = 683565276u;
{% if listed is defined and listed > 0 %}
@group(0) @binding(2) var<uniform> speeds: array<vec4<u32>, (LISTED + 3u) / 4u>;
{% endif %}

// The high word of a 64-bit product.
fn times(a: u32, b: u32) -> u32 {
    let low = (a & 0xffffu) * (b & 0xffffu);
    let across = (a >> 16u) * (b & 0xffffu) + (low >> 16u);
    let back = (a & 0xffffu) * (b >> 16u) + (across & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (across >> 16u) + (back >> 16u);
}

// The cosine and sine by which `pair` turns in `row`. WGSL's own may be off by 2⁻¹¹, so this takes
// the nearest quarter turn, and Taylor's series for the rest.
fn turn(row: u32, pair: u32) -> vec2<f32> {
{% if listed is defined and listed > 0 %}
    let speed = speeds[pair / 4u][pair % 4u];
{% else %}
    var speed = RADIAN;
    var power = RATIO;
    for (var bit = 0u; bit < 7u; bit++) {
        speed = select(speed, times(speed, power), ((pair >> bit) & 1u) == 1u);
        power = times(power, power);
    }
{% endif %}
    let angle = speed * ({{ "u32(position_load(POSITION_OFFSET))" if "position" in bound else "FIRST_POSITION" }} + row);
    let quarter = (angle + (1u << 29u)) >> 30u;
    let t = f32(bitcast<i32>(angle - (quarter << 30u))) * (6.283185307179586 / 4294967296.0);
    let s = t * t;
    let near = vec2(
        1.0 - s / 2.0 * (1.0 - s / 12.0 * (1.0 - s / 30.0 * (1.0 - s / 56.0))),
        t * (1.0 - s / 6.0 * (1.0 - s / 20.0 * (1.0 - s / 42.0 * (1.0 - s / 72.0)))),
    );
    let turned = select(near, vec2(-near.y, near.x), (quarter & 1u) == 1u);
    return select(turned, -turned, quarter >= 2u){{ " * GAIN" if gain is defined else "" }};
}
