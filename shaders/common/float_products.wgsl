{#- Multiplies halves of runs of weights by a row of A, in f32. The kernel declares VECTOR, ROWS and REACH. -#}
{% include "common/float_terms.wgsl" %}

// Terms that are ready for many products. A half's least value is multiplied by their total.
struct Held { terms: Terms, total: f32 }

fn hold(terms: Terms) -> Held {
    return Held(terms, dot(terms[0] + terms[1] + terms[2] + terms[3], vec4(1.0)));
}

fn in_order_of(run: B_Run, held: Held) -> Held {
    return held;
}

// The codes are multiplied first and scaled afterwards, which saves an operation for each weight.
fn add_run(sum: f32, held: array<Held, 2>, run: B_Run) -> f32 {
    var dots = vec2<f32>();
    for (var n = 0u; n < 32u; n++) { // unroll
        dots[n / 16u] = fma(held[n / 16u].terms[n / 4u % 4u][n % 4u], run.codes[n / 4u][n % 4u], dots[n / 16u]);
    }
    let scaled = fma(dots.y, run.scale.y, fma(dots.x, run.scale.x, sum));
    return fma(-held[1].total, run.least.y, fma(-held[0].total, run.least.x, scaled));
}
