{#- Fetches fields of up to 16 bytes from blocks that are aligned only to 2 or 4. As in `short_blocks.wgsl`, a kernel that
    asks for a width of 32 gets the fewest loads, and any other the fewest instructions. A field's `length` is a
    constant, so the compiler drops the loads that it does not need. -#}
{% set words = 4 if x.asked_width == 32 else 1 %}
{% include "common/block_loads.wgsl" %}

// The aligned words around the field that starts at the byte `at`.
{% if words == 1 %}
struct X_Field { low: vec4<u32>, high: u32, at: u32 }

fn x_fetch_field(at: u32, length: u32) -> X_Field {
    // No load goes past the field's last byte, which may be the last of the binding.
    let last = x_word(at + length - 1u);
    var words = vec4(x_word(at), last, last, last);
    for (var n = 1u; n < 4u; n++) { // unroll
        if 4u * n < length {
            words[n] = x_stored(at / 4u + n);
        }
    }
    return X_Field(words, last, at);
}

// The bytes of a field. This is apart from the fetch, since it must wait for the loads.
fn x_field(field: X_Field) -> vec4<u32> {
    if X_BLOCK_BYTES % 4u == 0u {
        return field.low;
    } else {
        let shift = field.at % 4u * 8u;
        return (field.low >> vec4(shift)) + vec4(field.low.yzw, field.high) * (2u << (31u - shift));
    }
}

// Those of a field of 16, as `x_in_turn` gives them. They are turned by `at % 4` places.
fn x_field_in_turn(field: X_Field) -> vec4<u32> {
    if X_TURNS {
        return vec4(x_in_turn(field.low, vec4(field.high), field.at % 4u).x, field.low.yzw);
    } else {
        return x_field(field);
    }
}
{% else %}
struct X_Field { low: vec4<u32>, high: vec4<u32>, at: u32 }

fn x_fetch_field(at: u32, length: u32) -> X_Field {
    if length <= 4u {
        return X_Field(vec4(x_word(at), x_word(at + length - 1u), 0u, 0u), vec4(0u), at % 4u);
    }
    return X_Field(x_stored(at / 16u), x_stored((at + length - 1u) / 16u), at);
}

// The bytes of a field. This is apart from the fetch, since it must wait for the loads.
fn x_field(field: X_Field) -> vec4<u32> {
    return x_realign(field.low, field.high, select(field.at, field.at & 12u, X_BLOCK_BYTES % 4u == 0u));
}

fn x_field_in_turn(field: X_Field) -> vec4<u32> {
    return x_field(field);
}
{% endif %}

// The word that holds the byte `at`, moved so that this byte is its lowest.
fn x_from(word: u32, at: u32) -> u32 {
    return word >> (at % 4u * 8u);
}
