{#- Fetches the blocks of a format that always lie within five aligned words. Five loads of a word are cheaper to realign
    than two of a vector. But where neighbouring invocations read different rows, their loads may all fall in one bank
    of the cache, and then the fewest win. A kernel says so by asking for a width of 32. -#}
{% set words = 4 if x.asked_width == 32 else 1 %}
{% include "common/block_loads.wgsl" %}

// The five words that hold the short block which starts at the byte `block`.
struct X_Words { first: u32, rest: vec4<u32>, block: u32 }
{% if words == 1 %}
alias X_Bytes = X_Words;

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    let at = block / 4u;
    return X_Bytes(x_stored(at), vec4(x_stored(at + 1u), x_stored(at + 2u), x_stored(at + 3u), x_stored(at + 4u)), block);
}

fn x_words(bytes: X_Bytes) -> X_Words {
    return bytes;
}
{% else %}
struct X_Bytes { low: vec4<u32>, high: vec4<u32>, block: u32 }

fn x_fetch_run(i: u32) -> X_Bytes {
    let block = x_block_of(i);
    return X_Bytes(x_stored(block / 16u), x_stored(block / 16u + 1u), block);
}

// This is apart from the fetch, since it must wait for the loads.
fn x_words(bytes: X_Bytes) -> X_Words {
    let by_8 = select(bytes.low, vec4(bytes.low.zw, bytes.high.xy), (bytes.block & 8u) != 0u);
    let after_8 = select(bytes.high.xy, bytes.high.zw, (bytes.block & 8u) != 0u);
    let first = select(by_8.x, by_8.y, (bytes.block & 4u) != 0u);
    let rest = select(vec4(by_8.yzw, after_8.x), vec4(by_8.zw, after_8), (bytes.block & 4u) != 0u);
    return X_Words(first, rest, bytes.block);
}
{% endif %}
