// The exponent is capped, since WGSL does not promise to divide by infinity.
fn sigmoid(value: vec4<f32>) -> vec4<f32> {
    return 1.0 / (1.0 + exp(min(-value, vec4(80.0))));
}

fn activate(value: vec4<f32>) -> vec4<f32> {
{% if activation == 1 %}
    // SiLU.
    return value * sigmoid(value);
{% elif activation == 2 %}
    // GELU in its tanh form, where (1 + tanh t) / 2 is sigmoid 2t.
    return value * sigmoid(1.5957691216 * (value + 0.044715 * value * value * value));
{% elif activation == 5 %}
    // ReLU.
    return max(value, vec4(0.0));
{% elif activation == 6 %}
    return sigmoid(value);
{% elif activation == 4 %}
    // SOFT_CAP · tanh(value / SOFT_CAP). Near zero this form would cancel, so there a series stands in.
    let t = value / SOFT_CAP;
    let s = t * t;
    let series = t * (1.0 + s * (-1.0 / 3.0 + s * (2.0 / 15.0 + s * (-17.0 / 315.0 + s * 62.0 / 2835.0))));
    return SOFT_CAP * select(2.0 * sigmoid(2.0 * t) - 1.0, series, s < vec4(0.0625));
{% else %}
    // GELU by the error function, to within 1.5e-7 (Abramowitz and Stegun, 7.1.26).
    let t = 1.0 / (1.0 + 0.2316418883 * abs(value));
    let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    let tail = 0.5 * series * exp(-0.5 * value * value);
    return value * select(tail, 1.0 - tail, value > vec4(0.0));
{% endif %}
}
