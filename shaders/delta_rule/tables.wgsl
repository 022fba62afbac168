//! bindings: q*4, k*4, decays, strengths, rates, tables*4
//! include: storage
//! grid: SEQ / CHUNK, HEADS, BATCH
//
// The first half of the chunked delta rule: how the tokens of one chunk bear on one another. None of it needs the
// state, so all chunks run at once. With γᵢ the product of the chunk's decays up to token i, and Dᵢⱼ that of those after
// token j up to i, the updates u of a chunk that starts with the state S obey
//
//     uᵢ = βᵢ·(vᵢ − γᵢ·kᵢᵀS) − Σ Lᵢⱼ·uⱼ,   where Lᵢⱼ = βᵢ·Dᵢⱼ·(kᵢ·kⱼ) for j < i.
//
// A token's row of `tables` has CHUNK columns of T = (I + L)⁻¹·diag β, then CHUNK of P = Dᵢⱼ·(qᵢ·kⱼ) for j ≤ i, and then
// four factors. Each D is multiplied out, since a quotient of two γ would lose its digits or divide by zero.

// Four invocations share a token, and each takes EACH of the others.
const EACH = CHUNK / 4u;
const PITCH = CHUNK + 1u;

{% include "common/delta_rule.wgsl" %}

// For each token α and β, and what scales its key and its query.
var<workgroup> gates: array<vec4<f32>, CHUNK>;
var<workgroup> lower: array<f32, CHUNK * PITCH>;
var<workgroup> solved: array<f32, CHUNK * PITCH>;

// The product of the decays of the tokens from `first` up to `end`.
fn faded(first: u32, end: u32) -> f32 {
    var product = 1.0;
    for (var token = first; token < end; token++) {
        product *= gates[token].x;
    }
    return product;
}

@compute @workgroup_size(4u * CHUNK)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = group.x * CHUNK;
    let i = thread / 4u;
    let others = thread % 4u * EACH;
    let start = tables_start(group.z, group.y);

    // The dot products of this token's key and query with the others' keys.
    var dots: array<vec2<f32>, EACH>;
    var squares = vec2(LENGTH_EPS);
    for (var quad = 0u; quad < KEY_QUADS; quad++) {
        let own = mat2x4(key4(group.z, group.y, first + i, quad), query4(group.z, group.y, first + i, quad));
        squares += vec2(dot(own[0], own[0]), dot(own[1], own[1]));
        for (var n = 0u; n < EACH; n++) { // unroll
            dots[n] += key4(group.z, group.y, first + others + n, quad) * own;
        }
    }
    let own = vec4(gates_of(group.z, group.y, first + i), inverseSqrt(squares) * vec2(1.0, QUERY_SCALE));
    if others == 0u {
        gates[i] = own;
    }
    workgroupBarrier();

    var fade = faded(others + EACH, i + 1u);
    var seen: array<vec4<f32>, EACH / 4u>;
    for (var back = 0u; back < EACH; back++) { // unroll
        let j = others + (EACH - 1u - back);
        let both = dots[EACH - 1u - back] * own.zw * (gates[j].z * fade);
        lower[i * PITCH + j] = own.y * both.x;
        seen[(EACH - 1u - back) / 4u][(EACH - 1u - back) % 4u] = select(0.0, both.y, j <= i);
        fade *= select(1.0, gates[j].x, j <= i);
    }
    for (var n = 0u; n < EACH / 4u; n++) { // unroll
        tables_write4(start, first + i, CHUNK + others + 4u * n, seen[n]);
    }
    if others == 0u {
        // Here `fade` has become γ. The factors are for kᵀS, for qᵀS, for the token's part in the next state, and for S.
        let later = faded(i + 1u, CHUNK);
        tables_write4(start, first + i, 2u * CHUNK, vec4(fade * own.zw, later * own.z, faded(0u, CHUNK)));
    }
    workgroupBarrier();

    // Each column of T follows by substitution, from the diagonal down.
    if thread < CHUNK {
        solved[thread * PITCH + thread] = gates[thread].y;
        for (var row = thread + 1u; row < CHUNK; row++) {
            var sum = 0.0;
            for (var j = thread; j < row; j++) {
                sum -= lower[row * PITCH + j] * solved[j * PITCH + thread];
            }
            solved[row * PITCH + thread] = sum;
        }
    }
    workgroupBarrier();
    for (var n = 0u; n < EACH / 4u; n++) { // unroll
        let col = others + 4u * n;
        let at = i * PITCH + col;
        let four = vec4(solved[at], solved[at + 1u], solved[at + 2u], solved[at + 3u]);
        tables_write4(start, first + i, col, select(vec4(0.0), four, col + vec4(0u, 1u, 2u, 3u) <= vec4(i)));
    }
}
