{#- Opens a kernel that uses cooperative matrices. The kernel declares the types Input and Acc. -#}
enable wgpu_cooperative_matrix;
// Matrix operations need a uniform subgroup, but naga can only tell a uniform workgroup.
diagnostic(off, derivative_uniformity);

const SIDE = {{ side }}u;
alias Left = coop_mat{{ side }}x{{ side }}<Input, A>;
alias Right = coop_mat{{ side }}x{{ side }}<Input, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<Acc, C>;

// A pipeline may get any subgroup size that the adapter has.
const SUBGROUP_MIN = {{ subgroup_min }}u;
const SUBGROUP_MAX = {{ subgroup_max }}u;

fn sync_part() {
{% if llvmpipe %}
    // llvmpipe counts a subgroup's barrier as the workgroup's, which breaks once subgroups take
    // different branches. Its subgroup is one processor thread, and needs none.
{% else %}
    subgroupBarrier();
{% endif %}
}
