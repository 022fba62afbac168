{#- What the shaders of the delta rule share. `src/workload/delta_rule.rs` gives the rule. -#}
const KEY_QUADS = (KEY_DIM + 3u) / 4u;
const QUERY_SCALE = inverseSqrt(f32(KEY_DIM));

// Four columns of the query or the key that `head` takes. Outside the tokens and the columns they are zero.
fn query4(batch: u32, head: u32, token: u32, quad: u32) -> vec4<f32> {
    return vec4<f32>(q_read4(q_start(batch, (head + FIRST_HEAD) / GROUP % KEY_HEADS), token, 4u * quad, ANY_PLACE));
}

fn key4(batch: u32, head: u32, token: u32, quad: u32) -> vec4<f32> {
    return vec4<f32>(k_read4(k_start(batch, (head + FIRST_HEAD) / GROUP % KEY_HEADS), token, 4u * quad, ANY_PLACE));
}
{% if "rates" in given %}

// ln(1 + e^x). WGSL's logarithm may be off by 2⁻²¹ near 1, which each token would add to the decay. So this takes the
// series of 2·atanh z, in which z is at most a third.
fn softplus(x: f32) -> f32 {
    let small = exp(-abs(x));
    let z = small / (2.0 + small);
    var series = 0.0;
    for (var term = 0u; term < 8u; term++) { // unroll
        series = series * z * z + 1.0 / f32(15u - 2u * term);
    }
    return max(x, 0.0) + 2.0 * z * series;
}

// A token's α and β. One past the last leaves the state as it is.
fn gates_of(batch: u32, head: u32, token: u32) -> vec2<f32> {
    let row = min(token, SEQ - 1u);
    let a = f32(decays_load(decays_start(batch, head) + row * DECAYS_LD));
    let b = f32(strengths_load(strengths_start(batch, head) + row * STRENGTHS_LD));
    let rate = exp(f32(rates_load(rates_start(0u, head))));
    let decay = exp(-rate * softplus(a + f32(rates_load(rates_start(0u, head) + 1u))));
    return select(vec2(1.0, 0.0), vec2(decay, 1.0 / (1.0 + exp(min(-b, 80.0)))), token < SEQ);
}
{% endif %}
