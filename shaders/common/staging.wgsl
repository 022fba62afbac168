{#- Copies a block of an operand into a padded workgroup array of vec4, by way of registers, for
    kernels that read it back as cooperative matrices. `x` names the operand; the block has `rows`
    and `cols`; each of `threads` invocations moves `vector` elements at a time. They are
    `held` in the operand's own type, unless another is given. -#}

{% macro declare(x, rows, cols, vector, buffers=1, held=none) %}
{% set X = x | upper %}
{% set T = held or X ~ "_Type" %}
// A block of {{ x }}, as stored. Sixteen bytes of padding put each row in different banks.
const {{ X }}_BLOCK = vec2({{ rows }}u, {{ cols }}u);
const {{ X }}_PITCH = {{ X }}_BLOCK.y / 4u + PADDING;
const {{ X }}_SIZE = {{ X }}_BLOCK.x * {{ X }}_PITCH;
const {{ X }}_PIECES = {{ X }}_BLOCK.x * {{ X }}_BLOCK.y / {{ vector }}u;
alias {{ X }}_Piece = {{ "mat2x4" if vector == 8 else "vec4" }}<{{ X }}_Type>;
var<workgroup> {{ x }}_tile: array<vec4<{{ T }}>, {{ X }}_SIZE * {{ buffers }}u>;

// The row and column of an invocation's piece. Where a round covers whole rows, rounds differ
// by a constant, which costs no register.
fn {{ x }}_place(thread: u32, round: u32) -> vec2<u32> {
    const ACROSS = {{ X }}_BLOCK.y / {{ vector }}u;
    // Eight neighbours write two short rows at once. Rows four apart share no bank; adjacent ones do.
    if ACROSS == 4u && THREADS % 32u == 0u && {{ X }}_BLOCK.x % 8u == 0u {
        let row = thread / 32u * 8u + thread / 4u % 2u * 4u + thread / 8u % 4u;
        return vec2(row + round * (THREADS / ACROSS), thread % ACROSS * {{ vector }}u);
    }
    if THREADS % ACROSS == 0u {
        return vec2(thread / ACROSS + round * (THREADS / ACROSS), thread % ACROSS * {{ vector }}u);
    }
    let piece = thread + round * THREADS;
    return vec2(piece / ACROSS, piece % ACROSS * {{ vector }}u);
}

fn {{ x }}_fetch(start: u32, corner: vec2<u32>, thread: u32, round: u32) -> {{ X }}_Piece {
    if {{ X }}_PIECES % THREADS != 0u && thread + round * THREADS >= {{ X }}_PIECES {
        return {{ X }}_Piece();
    }
    let at = corner + {{ x }}_place(thread, round);
    return {{ x }}_read{{ vector }}(start, at.x, at.y, {{ X }}_BLOCK);
}

fn {{ x }}_stage(buffer: u32, thread: u32, round: u32, piece: {{ "mat2x4" if vector == 8 else "vec4" }}<{{ T }}>) {
    if {{ X }}_PIECES % THREADS == 0u || thread + round * THREADS < {{ X }}_PIECES {
        let place = {{ x }}_place(thread, round);
        let i = buffer * {{ X }}_SIZE + place.x * {{ X }}_PITCH + place.y / 4u;
{% if vector == 8 %}
        {{ x }}_tile[i] = piece[0];
        {{ x }}_tile[i + 1u] = piece[1];
{% else %}
        {{ x }}_tile[i] = piece;
{% endif %}
    }
}
{% endmacro %}

{% macro fetch(x, rounds, corner, indent, first=false) %}
{% for round in range(rounds) %}
{{ " " * indent }}{{ "var " if first else "" }}{{ x }}_next_{{ round }} = {{ x }}_fetch({{ x }}_first, {{ corner }}, thread, {{ round }}u);
{% endfor %}
{% endmacro %}

{% macro stage(x, rounds, buffer, indent) %}
{% for round in range(rounds) %}
{{ " " * indent }}{{ x }}_stage({{ buffer }}, thread, {{ round }}u, {{ x }}_next_{{ round }});
{% endfor %}
{% endmacro %}

{% macro sync(llvmpipe) %}
fn sync_part() {
{% if llvmpipe %}
    // llvmpipe counts a subgroup's barrier as the workgroup's, which breaks once subgroups take
    // different branches. Its subgroup is one processor thread, and needs none.
{% else %}
    subgroupBarrier();
{% endif %}
}
{% endmacro %}
