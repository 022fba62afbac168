// A run is two halves of 16 weights. A weight is its code times its half's `scale`, less its half's `least`.
struct X_Run {
    codes: array<vec4<f32>, 8>,
    scale: vec2<f32>,
    least: vec2<f32>,
}

fn x_turned(run: X_Run, by: u32) -> X_Run {
    return run;
}

// The run whose codes lie in the bytes of each half's words, in the adjacent bits of that half's mask.
fn x_run_of_bytes(halves: array<vec4<u32>, 2>, masks: vec2<u32>, scale: vec2<f32>, least: vec2<f32>) -> X_Run {
    var codes: array<vec4<f32>, 8>;
    for (var quad = 0u; quad < 8u; quad++) { // unroll
        codes[quad] = x_codes(halves[quad / 4u][quad % 4u], masks[quad / 4u]);
    }
    // The bits stay where they are, and so count as many times more as their lowest is worth.
    return X_Run(codes, scale * (1.0 / (X_UNIT * vec2<f32>(masks & (~masks + 1u)))), least);
}

// The run whose `codes` are whole multiples of `step`, from −128 to 127 times it.
fn x_run_of_numbers(codes: array<vec4<f32>, 8>, step: f32, scale: vec2<f32>, least: vec2<f32>) -> X_Run {
    return X_Run(codes, scale, least);
}
