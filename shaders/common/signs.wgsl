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

// The run whose codes are the bytes of `sizes`, of which none is 0, each negative where its bit of `signs` is set.
// `signs` has a word for each eight, of which only the low bits count: seven if they `are_paired`.
fn x_run_of_sizes(sizes: array<vec2<u32>, 4>, signs: vec4<u32>, are_paired: bool, scale: vec2<f32>) -> X_Run {
{% if whole_codes is defined %}
    // The multiplication moves the first four signs to bit 0 of a byte each, and the next three to bit 4.
    let seven = signs & vec4(127u);
    let spread = seven * 0x00204081u + select((signs & vec4(128u)) << vec4(21u), countOneBits(seven) << vec4(28u), are_paired);
    var codes: array<vec4<u32>, 2>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        let ones = (spread[quad / 2u] >> (quad % 2u * 4u)) & 0x01010101u;
        codes[quad / 4u][quad % 4u] = (sizes[quad / 2u][quad % 2u] ^ (ones * 255u)) + ones;
    }
    return X_Run(codes, scale, vec2(0.0), 0u);
{% else %}
    var codes: array<vec4<f32>, 8>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        let eight = select(signs[quad / 2u] & 255u, x_paired_signs(signs[quad / 2u]), are_paired);
        codes[quad] = x_signed(sizes[quad / 2u][quad % 2u], eight, quad % 2u * 4u);
    }
    return X_Run(codes, scale * (1.0 / X_UNIT), vec2(0.0));
{% endif %}
}
