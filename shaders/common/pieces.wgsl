{% filter for_operand(x) %}
// A piece is what one load of VECTOR elements gives. Its index counts fours of elements.
{% if vector == 8 %}
alias X_Piece = mat2x4<X_Type>;

fn x_piece(start: u32, row: u32, col: u32, tile: vec2<u32>) -> X_Piece {
    return x_read8(start, row, col, tile);
}
{% else %}
alias X_Piece = array<vec4<X_Type>, 1>;

fn x_piece(start: u32, row: u32, col: u32, tile: vec2<u32>) -> X_Piece {
    return array(x_read4(start, row, col, tile));
}
{% endif %}

{% endfilter %}
