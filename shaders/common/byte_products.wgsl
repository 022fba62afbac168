{#- The twin of `float_products.wgsl` for quantised activations. -#}
{% include "common/byte_dots.wgsl" %}

struct Terms { half: A_Half, col: u32 }
struct Held { codes: vec4<u32>, scale: f32, total: f32 }

fn terms_at(batch: u32, row: u32, col: u32) -> Terms {
    return Terms(a_fetch_half(a_start(batch, 0u), row, col, vec2(ROWS, REACH)), col);
}

fn hold(terms: Terms) -> Held {
    let codes = a_codes_of(terms.half, terms.col, vec2(ROWS, REACH));
    let scale = a_scale_in(terms.half.scale);
    return Held(codes, scale, as_float(add_dots(WHOLE_BITS, codes, ONES)) * scale);
}

fn in_order_of(run: B_Run, held: Held) -> Held {
    return Held(b_realign(held.codes, held.codes, 16u - run.turn), held.scale, held.total);
}

fn add_run(sum: f32, held: array<Held, 2>, run: B_Run) -> f32 {
    var total = sum;
    for (var half = 0u; half < 2u; half++) { // unroll
        let dots = as_float(add_dots(WHOLE_BITS, held[half].codes, run.codes[half]));
        total = fma(-held[half].total, run.least[half], fma(dots, held[half].scale * run.scale[half], total));
    }
    return total;
}
