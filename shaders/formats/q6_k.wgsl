// GGUF's q6_k. A block of 256 weights is 128 bytes of low nibbles, 64 bytes of high bit pairs, a signed byte of
// scale for every 16 weights, and an f16 factor. A weight is (code − 32) · scale · factor.

// Where weight `i` has its nibble, its pair of bits and its scale. In each half of a block, weights that are 64 apart
// share a byte of nibbles, and those 32 apart a byte of pairs.
fn {{ n }}_places(i: u32) -> vec3<u32> {
    let half = i / 128u % 2u;
    return {{ n }}_block_of(i) + vec3(half * 64u + i % 64u, 128u + half * 32u + i % 32u, 192u + i / 16u % 16u);
}

fn {{ n }}_decode4(i: u32) -> vec4<f32> {
    let block = {{ n }}_block_of(i);
    let at = {{ n }}_places(i);
    let low = ({{ n }}_bytes(at.x) >> vec4(i / 64u % 2u * 4u)) & vec4(15u);
    let high = ({{ n }}_bytes(at.y) >> vec4(i / 32u % 4u * 2u)) & vec4(3u);
    let scale = f32({{ n }}_byte(at.z) ^ 128u) - 128.0;
    return (vec4<f32>(low + 16u * high) - 32.0) * (scale * {{ n }}_half({{ n }}_word(block + 208u), block));
}

struct {{ X }}_Bytes { nibbles: array<vec4<u32>, 2>, pairs: array<vec4<u32>, 2>, scales: vec2<u32>, factor: u32, first: u32 }

fn {{ n }}_fetch_run(i: u32) -> {{ X }}_Bytes {
    let first = i - i % 128u + i % 128u / 2u;
    let at = {{ n }}_places(first);
    let nibbles = array({{ n }}[at.x / 16u], {{ n }}[at.x / 16u + 1u]);
    let pairs = array({{ n }}[at.y / 16u], {{ n }}[at.y / 16u + 1u]);
    let scales = vec2({{ n }}_word(at.z), {{ n }}_word(at.z + 4u));
    return {{ X }}_Bytes(nibbles, pairs, scales, {{ n }}_word({{ n }}_block_of(i) + 208u), first);
}

fn {{ n }}_decode_run(bytes: {{ X }}_Bytes) -> {{ X }}_Run {
    let block = {{ n }}_block_of(bytes.first);
    let low = {{ n }}_realign(bytes.nibbles[0], bytes.nibbles[1], block);
    let high = {{ n }}_realign(bytes.pairs[0], bytes.pairs[1], block) >> vec4(bytes.first / 32u % 2u * 2u);
    let words0 = (low & vec4(0x0f0f0f0fu)) | ((high << vec4(4u)) & vec4(0x30303030u));
    let words1 = ((low >> vec4(4u)) & vec4(0x0f0f0f0fu)) | (high & vec4(0x30303030u));
    let codes = array(
{% for quad in range(8) %}
        {{ n }}_codes(words{{ quad // 4 }}[{{ quad % 4 }}], 255u),
{% endfor %}
    );
    let own = bytes.scales >> vec2((block + bytes.first / 16u) % 4u * 8u);
    let unsigned = {{ n }}_codes(((own.x & 0xffu) | (own.y << 16u)) ^ 0x800080u, 255u).xz * (1.0 / {{ X }}_UNIT);
    let scales = (unsigned - 128.0) * {{ n }}_half(bytes.factor, block);
    return {{ X }}_Run(codes, scales * (1.0 / {{ X }}_UNIT), 32.0 * scales);
}
