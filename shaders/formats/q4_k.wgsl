// GGUF's q4_k. A block of 256 weights is two f16 factors, 12 bytes that hold a 6-bit scale and a 6-bit minimum for
// each run of 32, and 128 bytes of codes. Two runs share 32 bytes: the first has the low nibbles. A weight is
// code · scale · the first factor − minimum · the second.

// The scale and the minimum of `run`, each times its factor, from the first 16 bytes of a block.
fn {{ n }}_factors(head: vec4<u32>, run: u32) -> vec2<f32> {
    let bytes = head.yzw >> vec3(run % 4u * 8u);
    let late = (vec2(bytes.z, bytes.z >> 4u) & vec2(15u)) | ((bytes.xy >> vec2(2u)) & vec2(48u));
    return vec2<f32>(select(late, bytes.xy & vec2(63u), run < 4u)) * vec2({{ n }}_half(head.x, 0u), {{ n }}_half(head.x, 2u));
}

fn {{ n }}_decode4(i: u32) -> vec4<f32> {
    let block = {{ n }}_block_of(i);
    let run = i / 32u % 8u;
    let word = {{ n }}_word(block + 16u + run / 2u * 32u + i % 32u) >> (run % 2u * 4u);
    let factors = {{ n }}_factors({{ n }}[block / 16u], run);
    return vec4<f32>((vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(15u)) * factors.x - factors.y;
}

struct {{ X }}_Bytes { head: vec4<u32>, first: vec4<u32>, second: vec4<u32>, run: u32 }

fn {{ n }}_fetch_run(i: u32) -> {{ X }}_Bytes {
    let head = i / 256u * 9u;
    let run = i / 32u % 8u;
    return {{ X }}_Bytes({{ n }}[head], {{ n }}[head + 1u + run / 2u * 2u], {{ n }}[head + 2u + run / 2u * 2u], run);
}

fn {{ n }}_decode_run(bytes: {{ X }}_Bytes) -> {{ X }}_Run {
    // The high nibbles stay where they are, and count 16 times as much.
    let shift = bytes.run % 2u * 4u;
    let codes = array(
{% for quad in range(8) %}
        {{ n }}_codes(bytes.{{ "first" if quad < 4 else "second" }}[{{ quad % 4 }}], 15u << shift),
{% endfor %}
    );
    let factors = {{ n }}_factors(bytes.head, bytes.run);
    return {{ X }}_Run(codes, factors.xx * select(0.0625 / {{ X }}_UNIT, 1.0 / {{ X }}_UNIT, shift == 0u), factors.yy);
}
