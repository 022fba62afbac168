{#- How a block of q8_0 or q4_0 is made from 32 values. Every device must give the same bits, so nothing here depends on
    how it rounds a conversion or a quotient. -#}
const LOWEST_CODE = select(-127.0, -8.0, IS_FOUR_BITS);
const HIGHEST_CODE = select(127.0, 7.0, IS_FOUR_BITS);

struct Scale { value: f32, bits: u32 }

// The scale of a block whose values are from `least` to `most`, as a number and as an f16.
fn scale_of(least: f32, most: f32) -> Scale {
    let extreme = select(least, most, most >= -least);
    let wanted = select(abs(extreme) * 0x1.020408p-7f, extreme * -0.125, IS_FOUR_BITS);
    let size = min(abs(wanted), 65504.0);
    let normal = (bitcast<u32>(size) + 0x1000u) & ~0x1fffu;
    var scale = Scale(bitcast<f32>(normal), (normal >> 13u) - (112u << 10u));
    if size < 0x1p-14f {
        let steps = floor(size * 0x1p24f + 0.5);
        scale = Scale(steps * 0x1p-24f, u32(steps));
    }
    if wanted < 0.0 {
        scale = Scale(-scale.value, scale.bits | 0x8000u);
    }
    return scale;
}

// The nearest multiple of `scale` to each value. A quotient may be off in its last bits, so an exact comparison decides.
fn codes_of(values: vec4<f32>, scale: f32) -> vec4<f32> {
    if scale == 0.0 {
        return vec4<f32>();
    }
    let turned = values * sign(scale);
    let below = floor(turned / abs(scale));
    let nearest = below + vec4<f32>((below + 0.5) * abs(scale) <= turned);
    return clamp(nearest, vec4(LOWEST_CODE), vec4(HIGHEST_CODE));
}
