{#- For the formats that hold two bits of each of 256 weights in 64 bytes. In each half of those, the weights that are 32
    apart share a byte. A run takes two of the four pairs from each of 16 bytes. -#}
const X_APART = 32u;

// The pairs of bits of the four weights from `i` on, where the 64 bytes start at `at`.
fn x_pairs4(at: u32, i: u32) -> vec4<u32> {
    return (x_bytes(at + i / 128u % 2u * 32u + i % 32u) >> vec4(i / 32u % 4u * 2u)) & vec4(3u);
}

// The 16 bytes that hold the pairs of run number `run` of the block.
fn x_fetch_pairs(at: u32, run: u32) -> X_Field {
    return x_fetch_field(at + run / 4u * 32u + run % 2u * 16u, 16u);
}

// Those bytes in turn, with the pairs of the run's first half in bits 0 and 1, and those of its second in bits 2 and 3.
fn x_pairs(fetched: X_Field, run: u32) -> vec4<u32> {
    return x_field_in_turn(fetched) >> vec4(run / 2u % 2u * 4u);
}

fn x_run_of_pairs(fetched: X_Field, run: u32, scale: vec2<f32>, least: vec2<f32>) -> X_Run {
    let pairs = x_pairs(fetched, run);
    return x_turned(x_run_of_bytes(array(pairs, pairs), vec2(3u, 12u), scale, least), fetched.at % 4u);
}
