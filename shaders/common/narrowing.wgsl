{#- For `coop`: turns the bf16 operand `x` into f16 on its way into workgroup memory, which saves a copy of it.
    `side` is M for a and N for b. -#}
{% filter for_operand(x) %}
//! scratch: x_powers = X_POWERS_BYTES
// A workgroup divides all that it reads of this operand by one power of two. It chooses that power from the first elements that
// it fetches, and leaves room for others 8 times as large. If some element then has no exact f16, the workgroup
// reports the power 0, and its results are computed again in f32.
const X_TILE_LINES = TILE_{{ side }};
const X_POWERS_IN_PLANE = ({{ side }} + X_TILE_LINES - 1u) / X_TILE_LINES * (X_TILE_LINES / 16u);
const X_POWERS_BYTES = PLANES * X_POWERS_IN_PLANE * 4u;
const_assert X_TILE_LINES % 16u == 0u;
@group(0) @binding({{ binding }}) var<storage, read_write> x_powers: array<f32>;
var<workgroup> x_largest: atomic<u32>;
var<workgroup> x_has_misfit: atomic<u32>;
// The exponent field of the largest bf16 that fits.
var<private> x_top: u32;
// Bit 15 or 31 is set once this invocation has met an element that does not fit.
var<private> x_misfits: u32;

fn x_choose_power(pairs: vec4<u32>, thread: u32) {
    if thread == 0u {
        atomicStore(&x_largest, 0u);
        atomicStore(&x_has_misfit, 0u);
    }
    workgroupBarrier();
    let sizes = max(pairs & vec4(0x7fffu), (pairs >> vec4(16u)) & vec4(0x7fffu));
    atomicMax(&x_largest, max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
    workgroupBarrier();
    let largest = atomicLoad(&x_largest);
    // Beyond 2^±40, a product of two powers might not fit f32.
    x_top = select(clamp(largest >> 7u, 87u, 167u), 127u, largest == 0u) + 3u;
}

fn x_power() -> f32 {
    return bitcast<f32>((x_top - 15u) << 23u);
}

fn x_narrowed(pairs: vec4<u32>) -> mat2x4<f16> {
    // Adding 0x8000 less a limit sets the top bit of each half of a word that has reached that limit.
    let sizes = pairs & vec4(0x7fff7fffu);
    let too_large = sizes + (0x8000u - ((x_top + 1u) << 7u)) * 0x10001u;
    // The first three binades of subnormal f16 still have the 8 digits of bf16.
    let large_enough = sizes + (0x8000u - ((x_top - {{ 32 if keeps_subnormals else 29 }}u) << 7u)) * 0x10001u;
    let misfits = too_large | ((sizes + 0x7fff7fffu) & ~large_enough);
    x_misfits |= misfits.x | misfits.y | misfits.z | misfits.w;

    // Negating the exponent gives the reciprocal exactly, which a division need not.
    let factor = bitcast<f32>((269u - x_top) << 23u);
    return mat2x4(
        vec4<f16>(vec4(x_unpack(pairs.x), x_unpack(pairs.y)) * factor),
        vec4<f16>(vec4(x_unpack(pairs.z), x_unpack(pairs.w)) * factor),
    );
}

// Writes the power for each 16 lines of the tile that starts at `line`.
fn x_report_power(plane: u32, line: u32, thread: u32) {
    if (x_misfits & 0x80008000u) != 0u {
        atomicStore(&x_has_misfit, 1u);
    }
    workgroupBarrier();
    for (var block = thread; block < X_TILE_LINES / 16u; block += THREADS) {
        let power = select(0.0, x_power(), atomicLoad(&x_has_misfit) == 0u);
        x_powers[plane * X_POWERS_IN_PLANE + line / 16u + block] = power;
    }
}
{% endfilter %}
