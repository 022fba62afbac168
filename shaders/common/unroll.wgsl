{#- A driver keeps an array in registers only if every index is a constant, and some not even then. So the fast
    kernels give each value a variable of its own. -#}

{#- Declares `name_i_j` for each of `rows` × `cols` places. -#}
{% macro variables(name, rows, cols, value, indent=4) %}
{% for i in range(rows) %}
{{ " " * (indent - 1) }}{% for j in range(cols) %} var {{ name }}_{{ i }}_{{ j }} = {{ value }};{% endfor +%}
{% endfor %}
{% endmacro %}
