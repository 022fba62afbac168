//! bindings: q*4, k*4, v*4, state*4, tables*4, y*4
//! include: storage
//! grid: Y_COLS / 16, HEADS, BATCH
//
// The second half of the chunked delta rule. A workgroup keeps 16 columns of a head's state S, and takes them through
// the chunks in turn. With T, P and the factors from `tables.wgsl`, a chunk is a few small products:
//
//     1. E = V − γ·K·S       2. U = T·E       3. O = γ·Q·S + P·U       4. S ← γ_last·S + (D_last·K)ᵀ·U
//
// In steps 1 to 3 an invocation has four columns of one token, and in step 4 four columns of four rows of S.

const INSIDE = vec2(1u, 4u);

{% include "common/delta_rule.wgsl" %}

// Each has four vectors for a row.
var<workgroup> held: array<vec4<f32>, 16u * KEY_QUADS>;
var<workgroup> errors: array<vec4<f32>, 4u * CHUNK>;
var<workgroup> updates: array<vec4<f32>, 4u * CHUNK>;
var<workgroup> lasting: array<vec4<f32>, 4u * CHUNK>;

@compute @workgroup_size(4u * CHUNK)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let i = thread / 4u;
    let part = thread % 4u;
    let col = 16u * group.x + 4u * part;
    let table = tables_start(group.z, group.y);
    for (var row = i; row < 4u * KEY_QUADS; row += CHUNK) {
        held[4u * row + part] = state_read4(state_start(group.z, group.y), row, col, ANY_PLACE);
    }

    for (var first = 0u; first < SEQ; first += CHUNK) {
        let token = first + i;
        let factors = tables_read4(table, token, 2u * CHUNK, INSIDE);
        let value = vec4<f32>(v_read4(v_start(group.z, group.y), token, col, ANY_PLACE));
        workgroupBarrier();

        var recalled = vec4<f32>();
        var output = vec4<f32>();
        for (var quad = 0u; quad < KEY_QUADS; quad++) {
            let at = 16u * quad + part;
            let block = mat4x4(held[at], held[at + 4u], held[at + 8u], held[at + 12u]);
            recalled += block * key4(group.z, group.y, token, quad);
            output += block * query4(group.z, group.y, token, quad);
        }
        errors[thread] = value - factors.x * recalled;
        workgroupBarrier();

        var update = vec4<f32>();
        for (var quad = 0u; quad < CHUNK / 4u; quad++) { // unroll
            let at = 16u * quad + part;
            update += mat4x4(errors[at], errors[at + 4u], errors[at + 8u], errors[at + 12u]) * tables_read4(table, token, 4u * quad, INSIDE);
        }
        updates[thread] = update;
        lasting[thread] = factors.z * update;
        workgroupBarrier();

        output *= factors.y;
        for (var quad = 0u; quad < CHUNK / 4u; quad++) { // unroll
            let at = 16u * quad + part;
            output += mat4x4(updates[at], updates[at + 4u], updates[at + 8u], updates[at + 12u]) * tables_read4(table, token, CHUNK + 4u * quad, INSIDE);
        }
        if token < SEQ {
            y_write4(y_start(group.z, group.y), token, col, output);
        }

        for (var quad = i; quad < KEY_QUADS; quad += CHUNK) {
            var added: array<vec4<f32>, 4>;
            for (var j = 0u; j < CHUNK; j++) {
                let key = key4(group.z, group.y, first + j, quad);
                for (var e = 0u; e < 4u; e++) { // unroll
                    added[e] += key[e] * lasting[4u * j + part];
                }
            }
            for (var e = 0u; e < 4u; e++) { // unroll
                let at = 16u * quad + 4u * e + part;
                held[at] = factors.w * held[at] + added[e];
            }
        }
    }

    workgroupBarrier();
    for (var row = i; row < KEY_DIM; row += CHUNK) {
        y_write4(y_start(group.z, group.y), SEQ + row, col, held[4u * row + part]);
    }
}
