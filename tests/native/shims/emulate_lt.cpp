// hipBLASLt for the emulated device. It offers three algorithms: it refuses to run the first, the second needs a
// workspace, and the third is plain. Under EMULATE_FAULT=wrong-lt they are all off by a factor of two.
//
// The real heuristic never returns NOT_SUPPORTED. What it has not implemented is an INTERNAL_ERROR, as under
// EMULATE_FAULT=no-lt-product. On a card for which it has no kernels, as under no-lt-card, it reports an INVALID_VALUE.
#include <rocblas/rocblas.h>

#include <vector>

#include "lt.h"

struct Matrix {
    rocblas_datatype type;
    long rows, cols, ld, stride = 0;
    int batch = 1;
};

struct Product {
    bool sums_in_f32;
    int operations[2] = {HIPBLAS_OP_N, HIPBLAS_OP_N};
    int epilogue = HIPBLASLT_EPILOGUE_DEFAULT;
    const void* bias = nullptr;
};

static const size_t WORKSPACE_BYTES = 512;

static bool has_fault(const char* fault) { return getenv("EMULATE_FAULT") && !strcmp(getenv("EMULATE_FAULT"), fault); }

template <typename Handle, typename Object> static Status make(Handle* handle, Object object) {
    return *handle = (Handle) new Object(object), HIPBLAS_STATUS_SUCCESS;
}

template <typename Object> static Status destroy(void* handle) { return delete (Object*)handle, HIPBLAS_STATUS_SUCCESS; }

template <typename Field> static Status set(Field& field, const void* value, size_t bytes) {
    return bytes == sizeof field ? (memcpy(&field, value, bytes), HIPBLAS_STATUS_SUCCESS) : HIPBLAS_STATUS_INVALID_VALUE;
}

template <typename Function> static Function* from_rocblas(const char* name) {
    return (Function*)dlsym(dlopen((std::string(getenv("ROCM_PATH")) + "/lib/librocblas.so").c_str(), RTLD_NOW), name);
}

#define ROCBLAS(name) from_rocblas<decltype(name)>(#name)

extern "C" {
Status hipblasLtCreate(Library* library) { return ROCBLAS(rocblas_create_handle)((rocblas_handle*)library), HIPBLAS_STATUS_SUCCESS; }
Status hipblasLtDestroy(const Library library) { return ROCBLAS(rocblas_destroy_handle)((rocblas_handle)library), HIPBLAS_STATUS_SUCCESS; }
Status hipblasLtMatmulDescDestroy(const Description description) { return destroy<Product>(description); }
Status hipblasLtMatrixLayoutDestroy(const Layout layout) { return destroy<Matrix>(layout); }
Status hipblasLtMatmulPreferenceCreate(Preference* preference) { return make(preference, size_t(0)); }
Status hipblasLtMatmulPreferenceDestroy(const Preference preference) { return destroy<size_t>(preference); }

Status hipblasLtMatmulDescCreate(Description* description, hipblasComputeType_t sum, hipDataType scale) {
    return make(description, Product{sum == HIPBLAS_COMPUTE_32F && scale == HIP_R_32F});
}

Status hipblasLtMatmulDescSetAttribute(Description it, hipblasLtMatmulDescAttributes_t which, const void* value, size_t bytes) {
    if (which == HIPBLASLT_MATMUL_DESC_EPILOGUE) return set(((Product*)it)->epilogue, value, bytes);
    if (which == HIPBLASLT_MATMUL_DESC_BIAS_POINTER) return set(((Product*)it)->bias, value, bytes);
    if (which != HIPBLASLT_MATMUL_DESC_TRANSA && which != HIPBLASLT_MATMUL_DESC_TRANSB) return HIPBLAS_STATUS_INVALID_VALUE;
    return set(((Product*)it)->operations[which == HIPBLASLT_MATMUL_DESC_TRANSB], value, bytes);
}

Status hipblasLtMatrixLayoutCreate(Layout* layout, hipDataType type, uint64_t rows, uint64_t cols, int64_t ld) {
    auto own = type == HIP_R_32F ? rocblas_datatype_f32_r : type == HIP_R_16F ? rocblas_datatype_f16_r : rocblas_datatype_bf16_r;
    return make(layout, Matrix{own, long(rows), long(cols), ld});
}

Status hipblasLtMatrixLayoutSetAttribute(Layout it, hipblasLtMatrixLayoutAttribute_t which, const void* value, size_t bytes) {
    if (which == HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return set(((Matrix*)it)->batch, value, bytes);
    if (which == HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) return set(((Matrix*)it)->stride, value, bytes);
    return HIPBLAS_STATUS_INVALID_VALUE;
}

Status hipblasLtMatmulPreferenceSetAttribute(Preference it, hipblasLtMatmulPreferenceAttributes_t which, const void* value, size_t bytes) {
    return which == HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? set(*(size_t*)it, value, bytes) : HIPBLAS_STATUS_INVALID_VALUE;
}

Status hipblasLtMatmulAlgoGetHeuristic(Library, Description description, Layout, Layout, Layout, Layout, Preference, int wanted,
                                       hipblasLtMatmulHeuristicResult_t answers[], int* count) {
    if (has_fault("no-lt-card")) return HIPBLAS_STATUS_INVALID_VALUE;
    if (has_fault("no-lt-product") || !((Product*)description)->sums_in_f32) return HIPBLAS_STATUS_INTERNAL_ERROR;
    for (*count = 0; *count < wanted && *count < 3; ++*count) {
        answers[*count] = {};
        answers[*count].algo.data[0] = *count;
        answers[*count].workspaceSize = *count == 1 ? WORKSPACE_BYTES : 0;
    }
    return HIPBLAS_STATUS_SUCCESS;
}

Status hipblasLtMatmul(Library library, Description description, const void* alpha, const void* a, Layout a_layout, const void* b,
                       Layout b_layout, const void* beta, const void* c, Layout c_layout, void* d, Layout d_layout,
                       const hipblasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes, hipStream_t stream) {
    if (algorithm->data[0] == 0) return HIPBLAS_STATUS_NOT_SUPPORTED;
    if (algorithm->data[0] == 1 && (!workspace || workspace_bytes < WORKSPACE_BYTES)) return HIPBLAS_STATUS_INVALID_VALUE;
    Matrix x = *(Matrix*)a_layout, y = *(Matrix*)b_layout, z = *(Matrix*)c_layout, w = *(Matrix*)d_layout;
    auto [op_x, op_y] = ((Product*)description)->operations;
    if (op_x == HIPBLAS_OP_T) std::swap(x.rows, x.cols);
    if (op_y == HIPBLAS_OP_T) std::swap(y.rows, y.cols);
    if (x.rows != w.rows || y.cols != w.cols || x.cols != y.rows || x.batch != w.batch) return HIPBLAS_STATUS_INVALID_VALUE;
    float scale = *(const float*)alpha * (has_fault("wrong-lt") ? 2 : 1);
    ROCBLAS(rocblas_set_stream)((rocblas_handle)library, stream);
    // Both libraries number their operations alike.
    auto status = ROCBLAS(rocblas_gemm_strided_batched_ex)(
        (rocblas_handle)library, rocblas_operation(op_x), rocblas_operation(op_y), w.rows, w.cols, x.cols, &scale, a, x.type, x.ld,
        x.stride, b, y.type, y.ld, y.stride, beta, c, z.type, z.ld, z.stride, d, w.type, w.ld, w.stride, w.batch,
        rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0);
    if (((Product*)description)->epilogue == HIPBLASLT_EPILOGUE_BIAS && status == rocblas_status_success) {
        // It adds the product of the bias and a row of ones. That rounds a second time, so it suits only f32.
        static const std::vector<float> ones(1 << 16, 1);
        status = ROCBLAS(rocblas_gemm_strided_batched_ex)(
            (rocblas_handle)library, rocblas_operation_none, rocblas_operation_none, w.rows, w.cols, 1, ones.data(),
            ((Product*)description)->bias, w.type, w.rows, 0, ones.data(), rocblas_datatype_f32_r, 1, 0, ones.data(), d, w.type, w.ld,
            w.stride, d, w.type, w.ld, w.stride, w.batch, rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0);
    }
    return status == rocblas_status_success ? HIPBLAS_STATUS_SUCCESS : HIPBLAS_STATUS_INVALID_VALUE;
}
}
