// The subgroup size three ways: what the built-in says, how many invocations answer a ballot, and
// how many add to a sum.

@group(0) @binding(0) var<storage, read_write> results: array<vec4<u32>>;

@compute @workgroup_size({{ threads }})
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_size) size: u32) {
    let votes = countOneBits(subgroupBallot(true));
    results[thread] = vec4(size, votes.x + votes.y + votes.z + votes.w, subgroupAdd(1u), thread + 1u);
}
