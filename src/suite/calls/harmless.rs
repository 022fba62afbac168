//! What is known to multiply no matrices. Anything else in a trace either becomes a row, or is counted and named, so a
//! gap in these lists costs a line of a note, and never a call.

use std::{collections::HashSet, sync::LazyLock};

/// ATen's operators, without the affixes below and without underscores at either end.
const ATEN: &str = "\
    abs acos acosh adagrad adam adamw adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d \
    adaptive_max_pool2d add addcdiv addcmul alias all allclose amax amin aminmax \
    amp_foreach_non_finite_check_and_unscale amp_update_scale and any arange argmax argmin argsort argwhere \
    as_strided asin assert_async assert_scalar assert_tensor_metadata atan atan2 atanh avg_pool1d avg_pool2d \
    avg_pool3d batch_norm batch_norm_impl_index batch_norm_legit batch_norm_legit_no_training bernoulli \
    binary_cross_entropy binary_cross_entropy_with_logits bincount bitwise_and bitwise_left_shift bitwise_not \
    bitwise_or bitwise_right_shift bitwise_xor broadcast_tensors broadcast_to bucketize cat ceil chunk clamp \
    clamp_max clamp_min clip clone complex concat concatenate conj constant_pad_nd contiguous copy copy_from cos \
    cosh count_nonzero cross_entropy_loss cummax cumprod cumsum detach diag diag_embed diagonal diff div divide \
    dropout efficientzerotensor elu embedding embedding_bag embedding_dense empty empty_like empty_permuted \
    empty_strided eq equal erf exp exp2 expand expand_as expm1 exponential eye fill flatten flip floor floor_divide \
    fmod full full_like gather ge gelu glu grid_sampler grid_sampler_2d group_norm gt hardsigmoid hardswish hardtanh \
    has_compatible_shallow_copy_type histc hstack iand imag index index_add index_fill index_put index_put_impl \
    index_select instance_norm ior is_nonzero is_pinned is_same_size isclose isfinite isin isinf isnan isneginf item \
    ixor kl_div l1_loss layer_norm le leaky_relu lerp lift_fresh linalg_vector_norm linspace local_scalar_dense log \
    log10 log1p log2 log_sigmoid log_softmax logical_and logical_not logical_or logical_xor logsumexp lshift lt \
    masked_fill masked_scatter masked_select max max_pool1d max_pool2d max_pool2d_with_indices max_pool3d maximum \
    mean median meshgrid mH min minimum mish movedim mse_loss mT mul multinomial multiply nan_to_num narrow ne neg \
    new_empty new_empty_strided new_full new_ones new_zeros nll_loss nll_loss2d nll_loss2d_forward nll_loss_forward \
    nll_loss_nd nonzero nonzero_numpy norm normal numpy_T one_hot ones ones_like or pad permute pin_memory \
    pixel_shuffle polar pow prelu prod rand rand_like randint randn randn_like random randperm real reciprocal \
    record_stream reflection_pad1d reflection_pad2d relu relu6 remainder repeat repeat_interleave replication_pad2d \
    reshape reshape_alias reshape_as resize resize_as resolve_conj resolve_neg result_type rms_norm roll round \
    rshift rsqrt rsub safe_softmax scalar_tensor scatter scatter_add scatter_reduce sdp_choice searchsorted select \
    set sgd sgn sigmoid sign silu sin sinh slice slice_scatter smooth_l1_loss softmax softplus sort split \
    split_with_sizes sqrt square squeeze stack std sub sum swapaxes t take take_along_dim tan tanh threshold tile to \
    topk transpose tril triu true_divide trunc type_as unbind unflatten unfold uniform unique unique2 \
    unique_consecutive unsafe_index unsafe_split unsafe_view unsqueeze upsample_bicubic2d upsample_bilinear2d \
    upsample_nearest1d upsample_nearest2d var var_mean view view_as view_as_complex view_as_real vstack where xlogy \
    xor zero zeros zeros_like";

/// These give other forms of the same operator.
const PREFIXES: [&str; 5] = ["foreach_", "native_", "fused_", "cudnn_", "miopen_"];
const SUFFIXES: [&str; 3] = ["_backward_data", "_backward", "_copy"];

/// How the names begin of operators that only move data, and of torch.compile's kernels for single elements.
const FAMILIES: [&str; 8] = [
    "c10d::",
    "_c10d_functional::",
    "nccl:",
    "gloo:",
    "record_param_comms",
    "inductor::_reinterpret_tensor",
    "triton_poi_",
    "triton_for_",
];

/// How the names begin of events that only hold operators, each of which has an event of its own.
const SCOPES: [&str; 14] = [
    "autograd::engine",
    "torch::autograd::",
    "torch::distributed::",
    "torch.distributed.",
    "profiler::",
    "ProfilerStep",
    "Optimizer.",
    "enumerate(DataLoader)",
    "Torch-Compiled Region",
    "TorchDynamo",
    "CompiledFunction",
    "AOTDispatcher",
    "Pregraph bytecode",
    "detach",
];

/// torch.compile names a reduction after what it fused, and may turn a thin product into one.
const REDUCTIONS: [&str; 2] = ["triton_red_", "triton_per_"];
const PRODUCTS: [&str; 8] = ["mm", "bmm", "addmm", "baddbmm", "mv", "dot", "matmul", "linear"];

/// Parts of the names of PyTorch's own kernels for elements, sums, norms and copies, and of those that communicate.
const KERNELS: [&str; 9] = [
    "elementwise_kernel",
    "at::native::reduce_kernel",
    "multi_tensor_apply_kernel",
    "layer_norm_kernel",
    "softmax_warp_",
    "SoftMaxForward",
    "CatArrayBatchedCopy",
    "ncclDevKernel",
    "ncclKernel",
];

pub fn is_operator(name: &str) -> bool {
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| ATEN.split_whitespace().collect());
    let Some(bare) = name.strip_prefix("aten::").map(|op| op.trim_matches('_')) else {
        let is_reduction = REDUCTIONS.iter().any(|start| name.starts_with(start));
        return FAMILIES.iter().any(|start| name.starts_with(start))
            || (is_reduction && !name.split('_').any(|word| PRODUCTS.contains(&word)));
    };
    let stem = PREFIXES.iter().find_map(|prefix| bare.strip_prefix(prefix)).unwrap_or(bare);
    KNOWN.contains(SUFFIXES.iter().find_map(|suffix| stem.strip_suffix(suffix)).unwrap_or(stem))
}

pub fn is_scope(name: &str) -> bool {
    // Autograd's own nodes are numbered, as in `MmBackward0`. That of a user's function is not.
    let is_node = name.strip_suffix(|c: char| c.is_ascii_digit()).is_some_and(|rest| rest.ends_with("Backward"));
    is_node || SCOPES.iter().any(|start| name.starts_with(start))
}

/// For a kernel that ran on the GPU.
pub fn is_kernel(name: &str) -> bool {
    is_operator(name) || KERNELS.iter().any(|part| name.contains(part))
}
