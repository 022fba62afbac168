{#- The binding of a format's codebook, which `src/format/codebook.rs` fills. The format declares X_Codebook. -#}
// The codebook is a buffer. It stays in the nearest cache, and unlike workgroup memory needs no copy and no barrier.
@group(0) @binding({{ x.blocks.codebook_binding }}) var<storage, read> x_codebook: X_Codebook;
