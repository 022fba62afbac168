{#- Floating-point numbers of 4 and 8 bits. Each is laid out as an f16 with fewer bits, so where subnormal numbers are
    kept, moving its bits into an f16 decodes it. -#}
// What `x_e2m1` and `x_e4m3` multiply their numbers by.
const X_E2M1_UNIT = select(2.0f, 0x1p-14f, X_KEEPS_SUBNORMALS);
const X_E4M3_UNIT = select(1.0f, 0x1p-8f, X_KEEPS_SUBNORMALS);

// The nibbles at `shift` in the two halves of `word`. For a nibble n, 184 − 7n ends in the same three bits, and has bit 6
// set if n is a negative number. Times 2⁹, those are where an f16 needs them.
fn x_e2m1_pair(word: u32, shift: u32) -> vec2<f32> {
    let within = shift % 8u;
    let nibbles = (word >> (shift - within)) & (0x000f000fu << within);
    return unpack2x16float((0x70017000u - nibbles * (0xe00u >> within)) & 0x8e008e00u);
}

// The nibble at `shift`, 0 or 4, in each byte of `word`. It is a sign and one of 0, ½, 1, 1½, 2, 3, 4 and 6.
fn x_e2m1(word: u32, shift: u32) -> vec4<f32> {
    if X_KEEPS_SUBNORMALS {
        return vec4(x_e2m1_pair(word, shift), x_e2m1_pair(word, shift + 8u)).xzyw;
    } else {
        let nibbles = vec4(word) >> (vec4(0u, 8u, 16u, 24u) + shift);
        let size = vec4<f32>((vec4(0xc8643210u) >> ((nibbles & vec4(7u)) * 4u)) & vec4(15u));
        return select(size, -size, (nibbles & vec4(8u)) != vec4(0u));
    }
}

// The high bytes of the two halves of `word`.
fn x_e4m3_pair(word: u32) -> vec2<f32> {
    return unpack2x16float((word & 0x80008000u) | ((word >> 1u) & 0x3f803f80u));
}

// Each byte of `word`, as a sign, four bits of exponent and three of fraction.
fn x_e4m3(word: u32) -> vec4<f32> {
    if X_KEEPS_SUBNORMALS {
        return vec4(x_e4m3_pair(word << 8u), x_e4m3_pair(word)).xzyw;
    } else {
        let bytes = vec4(word) >> vec4(0u, 8u, 16u, 24u);
        let bits = bytes & vec4(127u);
        let size = select(bitcast<vec4<f32>>((bits + 960u) << vec4(20u)), vec4<f32>(bits) * 0x1p-9f, bits < vec4(8u));
        return select(size, -size, (bytes & vec4(128u)) != vec4(0u));
    }
}
