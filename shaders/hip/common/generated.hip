{#- What the harness puts around a HIP kernel: the step's sizes, and where its operands lie. -#}
{{ begin }}
{% include "hip/common/types.hip" %}

{% for type, name, value in constants %}
constexpr {{ type }} {{ name }} = {{ value }};
{% endfor %}
{% for x in operands %}
{% set X = x.name | upper %}

// {{ x.name }}: {{ x.format | lower }}. Positions count elements.
typedef {{ "float" if x.format == "F32" else "Narrow<" ~ x.format ~ ">" }} {{ X }}_Type;
constexpr u64 {{ X }}_BATCH_STRIDE = {{ x.strides[0] }}, {{ X }}_HEAD_STRIDE = {{ x.strides[1] }}, {{ X }}_LD = {{ x.strides[2] }};
constexpr u32 {{ X }}_ROWS = {{ x.rows }}, {{ X }}_COLS = {{ x.cols }};
{% endfor %}
{% if includes %}

constexpr u32 BLOCK = {{ threads }};
{% include "hip/common/storage.hip" %}
{% for x in operands %}
{% set X = x.name | upper %}

#define HAS_{{ X }}
typedef Matrix<{{ x.slot }}, {{ x.format }}, {{ X }}_BATCH_STRIDE, {{ X }}_HEAD_STRIDE, {{ X }}_LD, {{ X }}_ROWS, {{ X }}_COLS, {{ x.aligned }}> {{ x.name }}_{{ "image_row" if patches and x.name == "a" else "matrix" }};
{% endfor %}
{% if patches %}

{% include "hip/common/patches.hip" %}
{% endif %}
{% for name in includes if name != "storage" %}

{% include "hip/common/" ~ name ~ ".hip" %}
{% endfor %}
{% endif %}
{{ "#line 1 \"" ~ file ~ "\" " if file else "" }}{{ end }}
{{ body }}
{%- if file %}
{{ begin }}
#line 1 "wgbench's test of the kernel's parameters"
namespace wgbench {
template <typename T> struct Parameter { static constexpr bool POINTER = false, FLOATS = false; };
template <typename T> struct Parameter<T*> { static constexpr bool POINTER = true, FLOATS = false; };
template <> struct Parameter<float*> { static constexpr bool POINTER = true, FLOATS = true; };
template <> struct Parameter<const float*> : Parameter<float*> {};

template <typename F> struct Kernel;
template <typename... P> struct Kernel<void(P...)> {
    static constexpr bool POINTERS = sizeof...(P) == {{ bindings | length }} && (true && ... && Parameter<P>::POINTER);
    static constexpr u32 FLOATS = (0 + ... + Parameter<P>::FLOATS);
};
{% if includes %}
template <> struct Kernel<void(Args)> { static constexpr bool POINTERS = true, FLOATS = false; };
{% endif %}
}
{% for entry in entries %}
static_assert(wgbench::Kernel<decltype({{ entry }})>::POINTERS, "{{ entry }} must take a pointer for each binding: {{ bindings | join(", ") }}");
static_assert(wgbench::Kernel<decltype({{ entry }})>::FLOATS <= {{ bindings | length - operands | rejectattr("format", "eq", "F32") | list | length }}, "{{ entry }} takes float* for 16-bit values; use the types such as {{ operands[0].name | upper }}_Type, or --dtype f32");
{% endfor %}
{% endif %}
