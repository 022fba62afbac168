{#- For q5_0 and q5_1. Their 16 bytes of nibbles are laid out as q4_0's are, and a word has each weight's fifth bit. -#}
const X_APART = 16u;

// The four codes from weight `i` on, of a block whose word of fifth bits is at the byte `at`. The nibbles follow it.
fn x_five_bits(at: u32, i: u32) -> vec4<f32> {
    let low = (x_bytes(at + 4u + i % 16u) >> vec4(i / 16u % 2u * 4u)) & vec4(15u);
    let high = (vec4(x_byte(at + i % 32u / 8u)) >> (i % 8u + vec4(0u, 1u, 2u, 3u))) & vec4(1u);
    return vec4<f32>(low + 16u * high);
}

// All 32 codes of a block, in the low five bits of a byte each.
fn x_all_codes(nibbles: vec4<u32>, fifths: u32) -> array<vec4<u32>, 2> {
    var codes: array<vec4<u32>, 2>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        // The multiplication moves each of four bits to bit 4 of a byte of its own.
        let high = ((fifths >> (4u * quad)) & 15u) * 0x02040810u;
        let low = nibbles[quad % 4u] >> (quad / 4u * 4u);
        codes[quad / 4u][quad % 4u] = (low & 0x0f0f0f0fu) | (high & 0xf0f0f0f0u);
    }
    return codes;
}
