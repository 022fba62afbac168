{#- The binding of a quantised operand. Its format chooses how many `words` one load takes. -#}
{% set load = "u32" if words == 1 else "vec" ~ words ~ "<u32>" %}
const X_LOAD_BYTES = {{ 4 * words }}u;
@group(0) @binding({{ x.binding }}) var<storage, read> x: array<{{ load }}>;

fn x_stored(index: u32) -> {{ load }} {
    return x[x_origin + index];
}

// The aligned word that holds the byte `at`.
fn x_word(at: u32) -> u32 {
    return x[x_origin + at / X_LOAD_BYTES]{{ "" if words == 1 else "[at / 4u % " ~ words ~ "u]" }};
}
