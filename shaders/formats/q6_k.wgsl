// GGUF's q6_k. A block of 256 weights is 128 bytes of low nibbles, 64 bytes of high bit pairs, a signed byte of
// scale for every 16 weights, and an f16 factor. A weight is (code − 32) · scale · factor.

// Where a run's nibbles, bit pairs and scales start within its block. Each half of a block has four runs.
fn {{ n }}_places(run: u32) -> vec3<u32> {
    return vec3(run / 4u * 64u + run % 2u * 32u, 128u + run / 4u * 32u, 192u + 2u * run);
}

fn {{ n }}_decode4(i: u32) -> vec4<f32> {
    let block = {{ n }}_block_of(i);
    let run = i / 32u % 8u;
    let at = block + {{ n }}_places(run);
    let low = ({{ n }}_bytes(at.x + i % 32u) >> vec4(run / 2u % 2u * 4u)) & vec4(15u);
    let high = ({{ n }}_bytes(at.y + i % 32u) >> vec4(run % 4u * 2u)) & vec4(3u);
    let scale = f32({{ n }}_byte(at.z + i / 16u % 2u) ^ 128u) - 128.0;
    return (vec4<f32>(low + 16u * high) - 32.0) * (scale * {{ n }}_half({{ n }}_word(block + 208u), block));
}

struct {{ X }}_Bytes { nibbles: array<vec4<u32>, 3>, pairs: array<vec4<u32>, 3>, scales: u32, factor: u32, i: u32 }

fn {{ n }}_fetch_run(i: u32) -> {{ X }}_Bytes {
    let block = {{ n }}_block_of(i);
    let at = block + {{ n }}_places(i / 32u % 8u);
    let first = at.xy / 16u;
    let nibbles = array({{ n }}[first.x], {{ n }}[first.x + 1u], {{ n }}[first.x + 2u]);
    let pairs = array({{ n }}[first.y], {{ n }}[first.y + 1u], {{ n }}[first.y + 2u]);
    return {{ X }}_Bytes(nibbles, pairs, {{ n }}_word(at.z), {{ n }}_word(block + 208u), i);
}

fn {{ n }}_decode_run(bytes: {{ X }}_Bytes) -> {{ X }}_Run {
    let block = {{ n }}_block_of(bytes.i);
    let run = bytes.i / 32u % 8u;
{% for half in range(2) %}
    let low{{ half }} = {{ n }}_realign(bytes.nibbles[{{ half }}], bytes.nibbles[{{ half + 1 }}], block) >> vec4(run / 2u % 2u * 4u);
    let high{{ half }} = {{ n }}_realign(bytes.pairs[{{ half }}], bytes.pairs[{{ half + 1 }}], block) >> vec4(run % 4u * 2u);
    let words{{ half }} = (low{{ half }} & vec4(0x0f0f0f0fu)) + 16u * (high{{ half }} & vec4(0x03030303u));
{% endfor %}
    let codes = array(
{% for quad in range(8) %}
        {{ n }}_codes(words{{ quad // 4 }}[{{ quad % 4 }}], 255u),
{% endfor %}
    );
    let unsigned = {{ n }}_codes((bytes.scales >> ((block + 2u * run) % 4u * 8u)) ^ 0x8080u, 255u).xy * (1.0 / {{ X }}_UNIT);
    let scales = (unsigned - 128.0) * {{ n }}_half(bytes.factor, block);
    return {{ X }}_Run(codes, scales * (1.0 / {{ X }}_UNIT), 32.0 * scales);
}
