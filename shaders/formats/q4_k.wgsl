// GGUF's q4_k. A block of 256 weights is two f16 factors, 12 bytes that hold a 6-bit scale and a 6-bit minimum for
// each group of 32, and 128 bytes of codes. A pair of groups shares 32 bytes: the first has the low nibbles. A weight
// is code · scale · the first factor − minimum · the second.

// The two scales and then the two minima of a pair of groups, each times its factor. `head` starts the block.
fn {{ n }}_factors(head: vec4<u32>, pair: u32) -> vec4<f32> {
    let bytes = head.yzw >> vec3(pair % 2u * 16u);
    let early = (bytes.x & 0xffffu) | (bytes.y << 16u);
    let late = (bytes.z & 0x0f0fu) | ((bytes.z << 12u) & 0x0f0f0000u) | ((early >> 2u) & 0x30303030u);
    let factors = vec2({{ n }}_half(head.x, 0u), {{ n }}_half(head.x, 2u)) * (1.0 / {{ X }}_UNIT);
    return {{ n }}_codes(select(late, early, pair < 2u), 63u) * factors.xxyy;
}

fn {{ n }}_decode4(i: u32) -> vec4<f32> {
    let block = {{ n }}_block_of(i);
    let pair = i / 64u % 4u;
    let word = {{ n }}_word(block + 16u + pair * 32u + i % 32u) >> (i / 32u % 2u * 4u);
    let both = {{ n }}_factors({{ n }}[block / 16u], pair);
    let factors = select(both.yw, both.xz, i % 64u < 32u);
    return vec4<f32>((vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(15u)) * factors.x - factors.y;
}

struct {{ X }}_Bytes { head: vec4<u32>, nibbles: vec4<u32>, pair: u32 }

fn {{ n }}_fetch_run(i: u32) -> {{ X }}_Bytes {
    let head = i / 256u * 9u;
    return {{ X }}_Bytes({{ n }}[head], {{ n }}[head + 1u + i / 32u % 8u], i / 64u % 4u);
}

fn {{ n }}_decode_run(bytes: {{ X }}_Bytes) -> {{ X }}_Run {
    let codes = array(
{% for quad in range(8) %}
        {{ n }}_codes(bytes.nibbles[{{ quad % 4 }}], {{ "0x0fu" if quad < 4 else "0xf0u" }}),
{% endfor %}
    );
    let factors = {{ n }}_factors(bytes.head, bytes.pair);
    // The high nibbles stay where they are, and count 16 times as much.
    return {{ X }}_Run(codes, factors.xy * (vec2(1.0, 0.0625) / {{ X }}_UNIT), factors.zw);
}
