{#- Copies a block of an operand into a padded workgroup array of vec4, by way of registers, for
    kernels that read it back as cooperative matrices. `x` names the operand, and the block has `rows`
    and `cols`. An invocation moves a piece of `vector` elements at a time; a piece of 32 is a run of
    quantised weights, which is decoded on its way in. The elements are `held` in the operand's own type,
    unless another is given. Edges go untested where `whole`, by default the block, divides the operand.
    A piece of bf16 that is to be `narrowed` stays in four words until it is staged. An `order` gives the
    row and the column to read for the place `at`. -#}

{% macro declare(x, rows, cols, vector, buffers=1, held=none, whole=none, narrowed=false, order=none) %}
{% set X = x | upper %}
{% set T = held or X ~ "_Type" %}
{% set piece = "mat2x4" if vector == 8 else "vec4" %}
// A block of {{ x }}, as stored. Sixteen bytes of padding put each row in different banks.
const {{ X }}_BLOCK = vec2({{ rows }}u, {{ cols }}u);
const {{ X }}_PITCH = {{ X }}_BLOCK.y / 4u + PADDING;
const {{ X }}_SIZE = {{ X }}_BLOCK.x * {{ X }}_PITCH;
const {{ X }}_PIECES = {{ X }}_BLOCK.x * {{ X }}_BLOCK.y / {{ vector }}u;
alias {{ X }}_Piece = {{ "vec4<u32>" if narrowed else X ~ "_Bytes" if vector == 32 else piece ~ "<" ~ X ~ "_Type>" }};
var<workgroup> {{ x }}_tile: array<vec4<{{ T }}>, {{ X }}_SIZE * {{ buffers }}u>;

// The row and column of an invocation's piece. Where a round covers whole rows, rounds differ
// by a constant, which costs no register.
fn {{ x }}_place(thread: u32, round: u32) -> vec2<u32> {
    const ACROSS = {{ X }}_BLOCK.y / {{ vector }}u;
{% if vector == 32 %}
    // Eight neighbours write two runs in each of four rows, which share no bank.
    if ACROSS % 2u == 0u && {{ X }}_BLOCK.x % 4u == 0u {
        let run = thread + round * THREADS;
        return vec2(run / (4u * ACROSS) * 4u + run / 2u % 4u, (run / 8u % max(ACROSS / 2u, 1u) * 2u + run % 2u) * 32u);
    }
{% endif %}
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
{% set row, col = order or ["at.x", "at.y"] %}
    return {{ x }}_{{ "pairs" if narrowed else "read" }}{{ vector }}(start, {{ row }}, {{ col }}, {{ whole or X ~ "_BLOCK" }});
}

fn {{ x }}_stage(buffer: u32, thread: u32, round: u32, piece: {{ X ~ "_Piece" if narrowed else X ~ "_Bytes" if vector == 32 else piece ~ "<" ~ T ~ ">" }}) {
    if {{ X }}_PIECES % THREADS == 0u || thread + round * THREADS < {{ X }}_PIECES {
        let place = {{ x }}_place(thread, round);
{% set index = "buffer * " ~ X ~ "_SIZE + place.x * " ~ X ~ "_PITCH + place.y / 4u" %}
{% if portable and vector == 8 %}
        // A browser clamps each index. The two writes stay one only if the driver can see that neither clamp acts.
        const ALIGNMENT = 2u - {{ X }}_PITCH % 2u;
        let i = ALIGNMENT * min(({{ index }}) / ALIGNMENT, ({{ X }}_SIZE * {{ buffers }}u - 2u) / ALIGNMENT);
{% else %}
        let i = {{ index }};
{% endif %}
{% if vector == 32 %}
        let run = {{ x }}_decode_run(piece);
{% for quad in range(8) %}
        {{ x }}_tile[i + {{ quad }}u] = vec4<{{ T }}>(fma(run.codes[{{ quad }}], vec4(run.scale[{{ quad // 4 }}]), vec4(-run.least[{{ quad // 4 }}])));
{% endfor %}
{% elif narrowed %}
        let halves = {{ x }}_narrowed(piece);
        {{ x }}_tile[i] = halves[0];
        {{ x }}_tile[i + 1u] = halves[1];
{% elif vector == 8 %}
        {{ x }}_tile[i] = piece[0];
        {{ x }}_tile[i + 1u] = piece[1];
{% else %}
        {{ x }}_tile[i] = piece;
{% endif %}
    }
}
{% endmacro %}

{#- Loads an invocation's pieces of the block at `corner` into variables, which the `first` fetch declares. -#}
{% macro fetch(x, rounds, corner, indent, first=false, name="next") %}
{% for round in range(rounds) %}
{{ " " * indent }}{{ "var " if first else "" }}{{ x }}_{{ name }}_{{ round }} = {{ x }}_fetch({{ x }}_first, {{ corner }}, thread, {{ round }}u);
{% endfor %}
{% endmacro %}

{#- Stores those variables into workgroup memory. -#}
{% macro stage(x, rounds, buffer, indent, name="next") %}
{% for round in range(rounds) %}
{{ " " * indent }}{{ x }}_stage({{ buffer }}, thread, {{ round }}u, {{ x }}_{{ name }}_{{ round }});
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
