// Angles are whole numbers of 2⁻³² turns. `src/workload/rope.rs` says how fast each pair of columns turns.
const HALF = TURNED_PAIRS;
// Neighbours read different speeds, and a GPU may fetch those of a uniform one after another.
@group(0) @binding(2) var<{{ "storage, read" if has_spare_binding else "uniform" }}> speeds: array<vec4<u32>, (max(HALF, 1u) + 3u) / 4u>;

// The position of the first row.
fn first_position() -> u32 {
    return {{ "u32(position_load(POSITION_OFFSET))" if "position" in bound else "FIRST_POSITION" }};
}

// The cosines and then the sines of four angles, times GAIN. WGSL's own may be off by 2⁻¹¹, so this takes the nearest
// quarter turn, and Taylor's series for the rest.
fn turn(angles: vec4<u32>) -> mat2x4<f32> {
    let quarters = (angles + (1u << 29u)) >> vec4(30u);
    let t = vec4<f32>(bitcast<vec4<i32>>(angles - (quarters << vec4(30u)))) * (6.283185307179586 / 4294967296.0);
    let s = t * t;
    let cosines = 1.0 - s * (1.0 / 2.0 - s * (1.0 / 24.0 - s * (1.0 / 720.0 - s * (1.0 / 40320.0))));
    let sines = t * (1.0 - s * (1.0 / 6.0 - s * (1.0 / 120.0 - s * (1.0 / 5040.0 - s * (1.0 / 362880.0)))));
    let is_odd = (quarters & vec4(1u)) == vec4(1u);
    let gains = select(vec4(GAIN), vec4(-GAIN), quarters >= vec4(2u));
    return mat2x4(select(cosines, -sines, is_odd) * gains, select(sines, cosines, is_odd) * gains);
}
