{#- For `coop`. WGSL has no bf16, so such an operand is divided by powers of two and held as f16. Either a copy was made
    beforehand, whose powers are given, or the operand is `narrowed` here. Otherwise these functions do nothing. -#}
{% for x in narrowed %}
{% with side = "M" if x == "a" else "N", binding = (6 if splits > 1 else 5) + loop.index0 %}
{% include "common/narrowing.wgsl" %}
{% endwith %}

{% endfor %}
// Chooses the powers of two by which bf16 is narrowed, from the first pieces that each invocation fetched.
fn choose_powers(a_piece: A_Piece, b_piece: B_Piece, thread: u32) {
{% if "a" in narrowed %}
    a_choose_power(a_piece, thread);
{% endif %}
{% if "b" in narrowed %}
    b_choose_power(b_piece, thread);
{% endif %}
}

// What undoes the powers in the sum at `row` and `col`. Each 16 lines of a copy have their own.
fn scale_at(plane: u32, row: u32, col: u32) -> f32 {
    var scale = 1.0;
{% if "a_powers" in given %}
    scale *= a_powers_load(a_powers_start(plane / SPLITS, 0u) + row / 16u);
{% endif %}
{% if "b_powers" in given %}
    scale *= b_powers_load(b_powers_start(plane / SPLITS, 0u) + col / 16u);
{% endif %}
{% if "a" in narrowed %}
    scale *= a_power();
{% endif %}
{% if "b" in narrowed %}
    scale *= b_power();
{% endif %}
    return scale;
}

// Leaves the chosen powers for `gemm/repair.wgsl`.
fn report_powers(plane: u32, corner: vec2<u32>, thread: u32) {
{% if "a" in narrowed %}
    a_report_power(plane, corner.x, thread);
{% endif %}
{% if "b" in narrowed %}
    b_report_power(plane, corner.y, thread);
{% endif %}
}
