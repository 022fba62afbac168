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
