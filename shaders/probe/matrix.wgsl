// Matrix products and nothing else. Each of a workgroup's PARTS multiplies two left matrices by two
// right ones into four independent sums, over and over. Elements are ±1, so the sums are exact.
enable f16;
enable wgpu_cooperative_matrix;

struct Args {
    trips: u32,
    key: u32,
}

const SIDE = {{ side }}u;
const QUADS = SIDE * SIDE / 4u;
const PARTS = {{ parts }}u;
const THREADS = {{ threads }}u;
const UNROLL = {{ unroll }}u;

alias Left = coop_mat{{ side }}x{{ side }}<{{ input }}, A>;
alias Right = coop_mat{{ side }}x{{ side }}<{{ input }}, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<{{ acc }}, C>;

@group(0) @binding(0) var<storage, read_write> results: array<u32>;
@group(0) @binding(1) var<uniform> args: Args;

var<workgroup> inputs: array<vec4<{{ input }}>, 4u * QUADS>;
var<workgroup> outbox: array<vec4<{{ acc }}>, PARTS * 4u * QUADS>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
) {
    for (var quad = thread; quad < 4u * QUADS; quad += THREADS) {
        let place = vec4(4u * quad + args.key) + vec4(0u, 1u, 2u, 3u);
        let sign = (place * place * 0x9e3779b1u) >> vec4(31u);
        inputs[quad] = vec4<{{ input }}>(1.0 - 2.0 * vec4<f32>(sign));
    }
    workgroupBarrier();

    // The work is the same at any subgroup size: fewer subgroups take more parts each.
    for (var first = 0u; first < PARTS; first += subgroups) {
        var left: array<Left, 2>;
        var right: array<Right, 2>;
        for (var i = 0u; i < 2u; i++) { // unroll
            left[i] = coopLoadT<Left>(&inputs[i * QUADS], SIDE / 4u);
            right[i] = coopLoadT<Right>(&inputs[(2u + i) * QUADS], SIDE / 4u);
        }
        var sums: array<Sums, 4>;
        for (var trip = 0u; trip < args.trips; trip++) {
            for (var step = 0u; step < UNROLL; step++) { // unroll
                for (var n = 0u; n < 4u; n++) { // unroll
                    sums[n] = coopMultiplyAdd(left[n / 2u], right[n % 2u], sums[n]);
                }
            }
        }
        for (var n = 0u; n < 4u; n++) { // unroll
            let own = sums[n];
            coopStoreT(own, &outbox[((first + subgroup) * 4u + n) * QUADS], SIDE / 4u);
        }
    }
    workgroupBarrier();

    // Odd weights, so that any one wrong element changes the result.
    var total = group.x;
    for (var quad = thread; quad < PARTS * 4u * QUADS; quad += THREADS) {
        // Every right sum is a multiple of 8. RDNA 3 can be off in the last bits of each product, so the nearest is taken.
        let sums = bitcast<vec4<u32>>(8 * vec4<i32>(round(vec4<f32>(outbox[quad]) / 8.0)));
        total = 31u * total + sums.x + 3u * sums.y + 5u * sums.z + 7u * sums.w;
    }
    results[group.x * THREADS + thread] = total;
}
