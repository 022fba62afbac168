{#- For q4_k and q5_k, whose blocks start alike. -#}
// The two scales and then the two minima of a pair of groups, each times its factor. `head` starts the block.
fn x_factors(head: vec4<u32>, pair: u32) -> vec4<f32> {
    let bytes = head.yzw >> vec3(pair % 2u * 16u);
    let early = (bytes.x & 0xffffu) | (bytes.y << 16u);
    let late = (bytes.z & 0x0f0fu) | ((bytes.z << 12u) & 0x0f0f0000u) | ((early >> 2u) & 0x30303030u);
    let factors = vec2(x_half(head.x, 0u), x_half(head.x, 2u)) * (1.0 / X_UNIT);
    return x_codes(select(late, early, pair < 2u), 63u) * factors.xxyy;
}
