{#- What the harness appends to every shader: the step's sizes, and where its operands lie. -#}
{{ marker }}

{% for name, value in constants %}
const {{ name }} = {{ value }};
{% endfor %}
{% if acc_f16 is defined %}
alias Acc = {{ "f16" if acc_f16 else "f32" }};
{% endif %}
{% for x in operands %}
{% set X = x.name | upper %}

// {{ x.name }}: {{ x.format }}{{ ", two to a u32" if x.packed else "" }}. Positions count elements.
alias {{ X }}_Type = {{ x.type }};
const {{ X }}_OFFSET = {{ x.offset }}u;
const {{ X }}_BATCH_STRIDE = {{ x.strides[0] }}u;
const {{ X }}_HEAD_STRIDE = {{ x.strides[1] }}u;
const {{ X }}_LD = {{ x.strides[2] }}u;
const {{ X }}_ROWS = {{ x.rows }}u;
const {{ X }}_COLS = {{ x.cols }}u;
{% if includes %}
{% include "common/storage.wgsl" %}
{% endif %}
{% endfor %}
{% for name in includes if name != "storage" %}

{% include "common/" ~ name ~ ".wgsl" %}
{% endfor %}
{% if includes %}

// A tile that divides no matrix, for reads that must test every edge.
const ANY_PLACE = vec2(0x80000000u);
{% endif %}
