{#- The codebook of iq1_s and iq1_m. With a nibble for each level it is small enough for workgroup memory. -#}
alias X_Entry = u32;
const X_ENTRY_BYTES = 4u;
const X_ENTRIES = 2048u;
{% include "common/codebook.wgsl" %}

// The levels of the eight weights whose entry is at the byte `at`, in a byte each.
fn x_levels(at: u32) -> vec2<u32> {
    let nibbles = x_entry(at);
    return vec2(nibbles, nibbles >> 4u) & vec2(0x03030303u);
}
