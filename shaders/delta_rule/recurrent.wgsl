//! bindings: q*4, k*4, v*4, decays, strengths, rates, state*4, y*4
//! include: storage
//! grid: COL_QUADS / ACROSS, HEADS, BATCH
//
// The delta rule, a token at a time. It is bound by reading and writing the state, which it does once.
//
//              ┌ ACROSS × 4 ┐
//       SLICES │  │  │  │   │    An invocation holds OWN blocks of 4 × 4 of the state, one below the other.
//              └────────────┘    Those above one another add up their sums through workgroup memory.
//
// One such sum serves a token, since its output follows from the old state: o = α·qᵀS + (q·k)·update.

const ACROSS = {{ across }}u;
const SLICES = {{ slices }}u;
const COL_QUADS = (Y_COLS + 3u) / 4u;
const OWN = (KEY_QUADS + SLICES - 1u) / SLICES;

{% include "common/delta_rule.wgsl" %}

// Each invocation's part of kᵀS, of qᵀS, and of k·k, q·q and q·k.
var<workgroup> parts: array<mat3x4<f32>, SLICES * ACROSS>;

@compute @workgroup_size(ACROSS, SLICES)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let col = 4u * (group.x * ACROSS + local.x);
    let first_quad = local.y * OWN;
    var held: array<array<vec4<f32>, 4>, OWN>;
    for (var row = 0u; row < 4u * OWN; row++) { // unroll
        held[row / 4u][row % 4u] = state_read4(state_start(group.z, group.y), 4u * first_quad + row, col, ANY_PLACE);
    }
    for (var token = 0u; token < SEQ; token++) {
        let gates = gates_of(group.z, group.y, token);
        let value = vec4<f32>(v_read4(v_start(group.z, group.y), token, col, ANY_PLACE));
        var keys: array<vec4<f32>, OWN>;
        var own = mat3x4<f32>();
        for (var n = 0u; n < OWN; n++) { // unroll
            let block = mat4x4(held[n][0], held[n][1], held[n][2], held[n][3]);
            let query = query4(group.z, group.y, token, first_quad + n);
            keys[n] = key4(group.z, group.y, token, first_quad + n);
            own += mat3x4(block * keys[n], block * query, vec4(dot(keys[n], keys[n]), dot(query, query), dot(query, keys[n]), 0.0));
        }
        workgroupBarrier();
        parts[local.y * ACROSS + local.x] = own;
        workgroupBarrier();
        var sums = mat3x4<f32>();
        for (var slice = 0u; slice < SLICES; slice++) { // unroll
            sums += parts[slice * ACROSS + local.x];
        }

        // These scale the key and the query to length 1. The update has the key's in it.
        let units = inverseSqrt(sums[2].xy + LENGTH_EPS);
        let update = gates.y * units.x * (value - gates.x * units.x * sums[0]);
        if local.y == 0u {
            y_write4(y_start(group.z, group.y), token, col, (gates.x * sums[1] + sums[2].z * update) * (units.y * QUERY_SCALE));
        }
        for (var row = 0u; row < 4u * OWN; row++) { // unroll
            held[row / 4u][row % 4u] = gates.x * held[row / 4u][row % 4u] + keys[row / 4u][row % 4u] * update;
        }
    }
    for (var row = 0u; row < 4u * OWN; row++) { // unroll
        y_write4(y_start(group.z, group.y), SEQ + 4u * first_quad + row, col, held[row / 4u][row % 4u]);
    }
}
