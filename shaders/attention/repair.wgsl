{% with entry = "repair" %}{% include "attention/flash.wgsl" %}{% endwith %}

// `flash-coop` has computed the output already from bf16 that was scaled into f16, apart from the heads whose power is
// 0, which did not fit. This computes those again, in f32. Nearly every workgroup ends at once.
@compute @workgroup_size(THREADS)
fn repair(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let head = head_of(group);
    let k_power = k_powers_load(k_powers_start(group.z, kv_head(head)));
    let v_power = v_powers_load(v_powers_start(group.z, kv_head(head)));
    if min(q_powers_load(q_powers_start(group.z, head)), min(k_power, v_power)) > 0.0 {
        return;
    }
    attend(group, thread);
}
