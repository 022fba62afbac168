{#- For a launch that goes on from what it has written to the operand `written`, since the next step is checked from that.
    The operand `read` has the same type. -#}
fn as_stored(exact: vec4<f32>) -> vec4<f32> {
{% if packed %}
    return vec4({{ read }}_unpack({{ written }}_pack(exact.xy)), {{ read }}_unpack({{ written }}_pack(exact.zw)));
{% elif input_bytes == 2 %}
    // A driver may drop a conversion to f16 and straight back, but it keeps this one.
    return quantizeToF16(exact);
{% else %}
    return exact;
{% endif %}
}
