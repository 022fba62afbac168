// What both stand-ins share. AMD's headers declare every function, so a wrong signature does not compile.
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#include <rocblas/rocblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The header wraps these in macros.
#undef rocblas_gemm_ex
#undef rocblas_gemm_strided_batched_ex

static const char* architecture() { return getenv("EMULATE_ARCH") ? getenv("EMULATE_ARCH") : "gfx90a:sramecc+:xnack-"; }

extern "C" {
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
    strcpy(properties->gcnArchName, architecture());
    return hipSuccess;
}

// It claims ROCm 6.4, since wgbench does not look for hipBLASLt before 6.
hipError_t hipRuntimeGetVersion(int* version) {
    *version = 60400000;
    return hipSuccess;
}

rocblas_status rocblas_gemm_ex(rocblas_handle handle, rocblas_operation op_a, rocblas_operation op_b, rocblas_int m,
                               rocblas_int n, rocblas_int k, const void* alpha, const void* a, rocblas_datatype a_type,
                               rocblas_int lda, const void* b, rocblas_datatype b_type, rocblas_int ldb, const void* beta,
                               const void* c, rocblas_datatype c_type, rocblas_int ldc, void* d, rocblas_datatype d_type,
                               rocblas_int ldd, rocblas_datatype sum, rocblas_gemm_algo algo, int32_t index, uint32_t flags) {
    return rocblas_gemm_strided_batched_ex(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta,
                                             c, c_type, ldc, 0, d, d_type, ldd, 0, 1, sum, algo, index, flags);
}
}
