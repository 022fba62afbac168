{#- The twin of `float_products.wgsl` on integer dot products, for activations of 16 bits. -#}
{% include "common/float_terms.wgsl" %}

{% include "common/byte_dots.wgsl" %}

// Sixteen terms as 16-bit multiples of one `step`, in two planes of signed bytes. Each is then off by at most 2⁻¹⁶ of the
// largest, which is 32 times less than the rounding of an f16. A product needs less than half the instructions.
struct Held { high: vec4<u32>, low: vec4<u32>, step: f32, total: f32 }

fn dots_with(high: vec4<u32>, low: vec4<u32>, codes: vec4<u32>) -> f32 {
    return fma(as_float(add_dots(WHOLE_BITS, high, codes)), 256.0, as_float(add_dots(WHOLE_BITS, low, codes)));
}

fn hold(terms: Terms) -> Held {
    const MOST_STEPS = 127.0 * 256.0;
    const LEAST_STEP = 0x1p-120f;
    let sizes = max(max(abs(terms[0]), abs(terms[1])), max(abs(terms[2]), abs(terms[3])));
    let step = max(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)) * (1.0 / MOST_STEPS), LEAST_STEP);
    var high = vec4<u32>();
    var low = vec4<u32>();
    for (var quad = 0u; quad < 4u; quad++) { // unroll
        // The low byte is made 128 more, so that the high one is rounded, and not cut.
        let whole = bitcast<vec4<u32>>(terms[quad] * (1.0 / step) + (WHOLE + 128.0));
        let pairs = (whole.xy & vec2(0xffffu)) | (whole.zw << vec2(16u));
        low[quad] = ((pairs.x & 0x00ff00ffu) | ((pairs.y << 8u) & 0xff00ff00u)) ^ 0x80808080u;
        high[quad] = ((pairs.x >> 8u) & 0x00ff00ffu) | (pairs.y & 0xff00ff00u);
    }
    return Held(high, low, step, dots_with(high, low, ONES) * step);
}

fn in_order_of(run: B_Run, held: Held) -> Held {
    let first = 16u - run.turn;
    return Held(b_realign(held.high, held.high, first), b_realign(held.low, held.low, first), held.step, held.total);
}

fn add_run(sum: f32, held: array<Held, 2>, run: B_Run) -> f32 {
    var total = sum;
    for (var half = 0u; half < 2u; half++) { // unroll
        let dots = dots_with(held[half].high, held[half].low, run.codes[half]);
        total = fma(-held[half].total, run.least[half], fma(dots, held[half].step * run.scale[half], total));
    }
    return total;
}
