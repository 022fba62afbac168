// Forwards the hipBLASLt calls that wgbench makes to cuBLASLt. The numbers are those of NVIDIA's cublasLt.h.
#include "lt.h"

// One answer of cuBLASLt's heuristic. Its algorithm is too large for AMD's structure, which holds a pointer to it.
struct Answer {
    uint64_t algorithm[8], workspace_bytes;
    int status, rest[5];
};

template <typename... Arguments> static Status lt(const char* name, Arguments... arguments) {
    static void* library = dlopen("libcublasLt.so.13", RTLD_NOW) ?: dlopen("libcublasLt.so.12", RTLD_NOW);
    void* function = library ? dlsym(library, name) : nullptr;
    int status = function ? ((int (*)(Arguments...))function)(arguments...) : 1;
    return status == 0 ? HIPBLAS_STATUS_SUCCESS : status == 15 ? HIPBLAS_STATUS_NOT_SUPPORTED : HIPBLAS_STATUS_INTERNAL_ERROR;
}

extern "C" {
Status hipblasLtCreate(Library* library) { return lt("cublasLtCreate", library); }
Status hipblasLtDestroy(const Library library) { return lt("cublasLtDestroy", library); }
Status hipblasLtMatmulDescDestroy(const Description description) { return lt("cublasLtMatmulDescDestroy", description); }
Status hipblasLtMatrixLayoutDestroy(const Layout layout) { return lt("cublasLtMatrixLayoutDestroy", layout); }
Status hipblasLtMatmulPreferenceDestroy(const Preference preference) { return lt("cublasLtMatmulPreferenceDestroy", preference); }

// Both vendors number their data types alike.
Status hipblasLtMatmulDescCreate(Description* description, hipblasComputeType_t sum, hipDataType scale) {
    return lt("cublasLtMatmulDescCreate", description, sum == HIPBLAS_COMPUTE_32F ? 68 : sum == HIPBLAS_COMPUTE_16F ? 64 : -1, scale);
}

Status hipblasLtMatmulDescSetAttribute(Description it, hipblasLtMatmulDescAttributes_t which, const void* value, size_t bytes) {
    // Both vendors number their epilogues alike.
    if (which == HIPBLASLT_MATMUL_DESC_EPILOGUE) return lt("cublasLtMatmulDescSetAttribute", it, 7, value, bytes);
    if (which == HIPBLASLT_MATMUL_DESC_BIAS_POINTER) return lt("cublasLtMatmulDescSetAttribute", it, 8, value, bytes);
    int given = *(const int*)value, operation = given == HIPBLAS_OP_N ? 0 : given == HIPBLAS_OP_T ? 1 : -1;
    int attribute = which == HIPBLASLT_MATMUL_DESC_TRANSA ? 3 : which == HIPBLASLT_MATMUL_DESC_TRANSB ? 4 : -1;
    return lt("cublasLtMatmulDescSetAttribute", it, attribute, &operation, bytes);
}

Status hipblasLtMatrixLayoutCreate(Layout* layout, hipDataType type, uint64_t rows, uint64_t cols, int64_t ld) {
    return lt("cublasLtMatrixLayoutCreate", layout, type, rows, cols, ld);
}

Status hipblasLtMatrixLayoutSetAttribute(Layout it, hipblasLtMatrixLayoutAttribute_t which, const void* value, size_t bytes) {
    int attribute = which == HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT ? 5 : which == HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET ? 6 : -1;
    return lt("cublasLtMatrixLayoutSetAttribute", it, attribute, value, bytes);
}

// hipBLASLt adds partial sums in the accumulator's type, and cuBLASLt must be told to.
Status hipblasLtMatmulPreferenceCreate(Preference* preference) {
    uint32_t in_sum_type = 2;
    Status status = lt("cublasLtMatmulPreferenceCreate", preference);
    return status ? status : lt("cublasLtMatmulPreferenceSetAttribute", *preference, 3, &in_sum_type, sizeof in_sum_type);
}

Status hipblasLtMatmulPreferenceSetAttribute(Preference it, hipblasLtMatmulPreferenceAttributes_t which, const void* value, size_t bytes) {
    return lt("cublasLtMatmulPreferenceSetAttribute", it, which == HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? 1 : -1, value, bytes);
}

Status hipblasLtMatmulAlgoGetHeuristic(Library library, Description description, Layout a, Layout b, Layout c, Layout d,
                                       Preference preference, int wanted, hipblasLtMatmulHeuristicResult_t answers[], int* count) {
    // These last until the process ends, since an algorithm has no call that destroys it.
    Answer* theirs = new Answer[wanted];
    Status status = lt("cublasLtMatmulAlgoGetHeuristic", library, description, a, b, c, d, preference, wanted, theirs, count);
    for (int i = 0; !status && i < *count; i++) {
        Answer* answer = theirs + i;
        memcpy(answers[i].algo.data, &answer, sizeof answer);
        answers[i].workspaceSize = answer->workspace_bytes;
        answers[i].state = answer->status ? HIPBLAS_STATUS_NOT_SUPPORTED : HIPBLAS_STATUS_SUCCESS;
    }
    return status;
}

Status hipblasLtMatmul(Library library, Description description, const void* alpha, const void* a, Layout a_layout, const void* b,
                       Layout b_layout, const void* beta, const void* c, Layout c_layout, void* d, Layout d_layout,
                       const hipblasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes, hipStream_t stream) {
    Answer* answer;
    memcpy(&answer, algorithm->data, sizeof answer);
    return lt("cublasLtMatmul", library, description, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout,
              answer->algorithm, workspace, workspace_bytes, stream);
}
}
