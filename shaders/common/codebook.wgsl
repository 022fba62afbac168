{#- The binding of a format's codebook, which `src/format/codebook.rs` fills. The format declares X_Entry and X_ENTRIES. -#}
{% if shares_codebook is defined %}
// Scattered reads are quicker from workgroup memory than from the cache. A barrier must follow the copy.
@group(0) @binding({{ x.blocks.codebook_binding }}) var<storage, read> x_stored_codebook: array<X_Entry, X_ENTRIES>;
var<workgroup> x_codebook: array<X_Entry, X_ENTRIES>;

fn x_share_codebook(thread: u32, threads: u32) {
    for (var i = thread; i < X_ENTRIES; i += threads) {
        x_codebook[i] = x_stored_codebook[i];
    }
}
{% else %}
// The codebook is a buffer. It stays in the nearest cache, and needs no copy and no barrier.
@group(0) @binding({{ x.blocks.codebook_binding }}) var<storage, read> x_codebook: array<X_Entry, X_ENTRIES>;
{% endif %}

// The `count` bits of `word` from bit `first` on, moved up to bit `to`.
fn x_bits(word: u32, first: u32, count: u32, to: u32) -> u32 {
    return ((word >> (max(first, to) - to)) << (max(first, to) - first)) & (((1u << count) - 1u) << to);
}

// The entry at the byte `at`. An index would take a compiler one more instruction to turn into that.
fn x_entry(at: u32) -> X_Entry {
    return x_codebook[at / X_ENTRY_BYTES];
}
