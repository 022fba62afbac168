{#- For the formats whose codebooks hold sizes, and whose blocks hold the signs. -#}
// Eight signs from the low seven bits of `stored`. The last makes the number of negative weights even.
fn x_paired_signs(stored: u32) -> u32 {
    let seven = stored & 127u;
    return seven | (countOneBits(seven) << 7u);
}

// The bytes of `sizes` times X_UNIT, each negative where `signs` has a bit from bit number `first` on. `signs` has at
// most 14 bits.
fn x_signed(sizes: u32, signs: u32, first: u32) -> vec4<f32> {
    if X_KEEPS_SUBNORMALS {
        // As in `x_codes`. One multiplication moves two of the bits to the signs of two f16.
        let even = (sizes & 0x00ff00ffu) | ((signs * (0x20008000u >> first)) & 0x80008000u);
        let odd = ((sizes >> 8u) & 0x00ff00ffu) | ((signs * (0x10004000u >> first)) & 0x80008000u);
        return vec4(unpack2x16float(even), unpack2x16float(odd)).xzyw;
    } else {
        let codes = x_codes(sizes, 255u);
        return select(codes, -codes, (vec4(signs >> first) & vec4(1u, 2u, 4u, 8u)) != vec4(0u));
    }
}

// What the low four bits of `stored` stand for as a scale.
fn x_odd(stored: u32) -> f32 {
    return f32(2u * (stored & 15u) + 1u);
}
