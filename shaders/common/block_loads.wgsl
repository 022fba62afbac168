{#- The binding of a quantised operand. Its format chooses how many `words` one load takes. -#}
{% if words == 1 %}
@group(0) @binding({{ x.binding }}) var<storage, read> x: array<u32>;

// The aligned word that holds the byte `at`.
fn x_word(at: u32) -> u32 {
    return x[at / 4u];
}
{% else %}
@group(0) @binding({{ x.binding }}) var<storage, read> x: array<vec{{ words }}<u32>>;

// The aligned word that holds the byte `at`.
fn x_word(at: u32) -> u32 {
    return x[at / {{ 4 * words }}u][at / 4u % {{ words }}u];
}
{% endif %}
