// Adding a whole number of under 2²² to the bits of this f32 adds it to its value. So a sum that starts as those bits
// becomes a float by a subtraction, which is much quicker than a conversion.
const WHOLE = 0x1.8p23f;
const WHOLE_BITS = 0x4b400000i;

// `sum`, and the products of sixteen signed bytes with sixteen others.
fn add_dots(sum: i32, left: vec4<u32>, right: vec4<u32>) -> i32 {
    return sum + dot4I8Packed(left.x, right.x) + dot4I8Packed(left.y, right.y) + dot4I8Packed(left.z, right.z) + dot4I8Packed(left.w, right.w);
}

// The value of a sum that started as WHOLE_BITS.
fn as_float(sum: i32) -> f32 {
    return bitcast<f32>(sum) - WHOLE;
}

const ONES = vec4(0x01010101u);
