// Forwards the HIP, hiprtc and rocBLAS calls that wgbench makes to CUDA, NVRTC and cuBLAS, so that the
// unchanged `hip` back end runs on an NVIDIA card. It needs none of CUDA's headers.
#include "common.h"

static void* load(const char* name) {
    const char* folders[] = {"", "/usr/local/cuda/lib64/"};
    const char* versions[] = {"13", "12", "1"};
    char path[256];
    for (const char* folder : folders) {
        for (const char* version : versions) {
            snprintf(path, sizeof path, "%slib%s.so.%s", folder, name, version);
            if (void* library = dlopen(path, RTLD_NOW)) return library;
        }
    }
    fprintf(stderr, "the forwarding library cannot load lib%s; add its folder to LD_LIBRARY_PATH\n", name);
    return nullptr;
}

static void* cuda() { static void* library = load("cuda"); return library; }
static void* nvrtc() { static void* library = load("nvrtc"); return library; }
static void* cublas() { static void* library = load("cublas"); return library; }

template <typename... Arguments> static int call(void* library, const char* name, Arguments... arguments) {
    void* function = library ? dlsym(library, name) : nullptr;
    return function ? ((int (*)(Arguments...))function)(arguments...) : 999;
}

template <typename... Arguments> static hipError_t cu(const char* name, Arguments... arguments) {
    switch (int status = call(cuda(), name, arguments...)) {
        case 0: return hipSuccess;
        case 2: return hipErrorOutOfMemory;
        case 100: return hipErrorNoDevice;
        case 600: return hipErrorNotReady;
        default: return hipError_t(status);
    }
}

template <typename... Arguments> static hiprtcResult rtc(const char* name, Arguments... arguments) {
    return call(nvrtc(), name, arguments...) ? HIPRTC_ERROR_COMPILATION : HIPRTC_SUCCESS;
}

template <typename... Arguments> static rocblas_status blas(const char* name, Arguments... arguments) {
    int status = call(cublas(), name, arguments...);
    return status == 0 ? rocblas_status_success : status == 15 ? rocblas_status_not_implemented : rocblas_status_internal_error;
}

// CUDA's number for each of rocBLAS's. One that it does not know makes cuBLAS refuse the call.
static int type(rocblas_datatype t) {
    return t == rocblas_datatype_f32_r ? 0 : t == rocblas_datatype_f16_r ? 2 : t == rocblas_datatype_bf16_r ? 14 : -1;
}
static int sum_type(rocblas_datatype t) { return t == rocblas_datatype_f32_r ? 68 : t == rocblas_datatype_f16_r ? 64 : -1; }
static int operation(rocblas_operation o) { return o == rocblas_operation_none ? 0 : o == rocblas_operation_transpose ? 1 : -1; }

extern "C" {
hipError_t hipInit(unsigned flags) { return cu("cuInit", flags); }
hipError_t hipGetDeviceCount(int* count) { return cu("cuDeviceGetCount", count); }
hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) { return cu("cuDeviceGet", device, ordinal); }
hipError_t hipDeviceGetName(char* name, int size, hipDevice_t device) { return cu("cuDeviceGetName", name, size, device); }
hipError_t hipDeviceGetPCIBusId(char* id, int size, int device) { return cu("cuDeviceGetPCIBusId", id, size, device); }
hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device) { return cu("cuDeviceTotalMem_v2", bytes, device); }

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t which, int device) {
    switch (which) {
        case hipDeviceAttributeMultiprocessorCount: return cu("cuDeviceGetAttribute", value, 16, device);
        case hipDeviceAttributeWarpSize: return cu("cuDeviceGetAttribute", value, 10, device);
        case hipDeviceAttributeClockRate: return cu("cuDeviceGetAttribute", value, 13, device);
        case hipDeviceAttributeIntegrated: return cu("cuDeviceGetAttribute", value, 18, device);
        default: return hipErrorInvalidValue;
    }
}

hipError_t hipSetDevice(int device) {
    static void* contexts[64];
    hipError_t status = contexts[device] ? hipSuccess : cu("cuDevicePrimaryCtxRetain", &contexts[device], device);
    return status == hipSuccess ? cu("cuCtxSetCurrent", contexts[device]) : status;
}

hipError_t hipMalloc(void** address, size_t bytes) { return cu("cuMemAlloc_v2", address, bytes); }
hipError_t hipFree(void* address) { return cu("cuMemFree_v2", address); }
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void* from, size_t bytes) { return cu("cuMemcpyHtoD_v2", to, from, bytes); }
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t bytes) { return cu("cuMemcpyDtoH_v2", to, from, bytes); }
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) { return cu("cuStreamCreate", stream, flags); }
hipError_t hipStreamDestroy(hipStream_t stream) { return cu("cuStreamDestroy_v2", stream); }
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) { return cu("cuEventCreate", event, flags); }
hipError_t hipEventDestroy(hipEvent_t event) { return cu("cuEventDestroy_v2", event); }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) { return cu("cuEventRecord", event, stream); }
hipError_t hipEventQuery(hipEvent_t event) { return cu("cuEventQuery", event); }
hipError_t hipEventElapsedTime(float* ms, hipEvent_t from, hipEvent_t to) { return cu("cuEventElapsedTime", ms, from, to); }
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) { return cu("cuModuleLoadData", module, image); }
hipError_t hipModuleUnload(hipModule_t module) { return cu("cuModuleUnload", module); }

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    return cu("cuModuleGetFunction", function, module, name);
}

// Both vendors number these attributes alike.
hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute which, hipFunction_t function) {
    return cu("cuFuncGetAttribute", value, which, function);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by,
                                 unsigned bz, unsigned shared, hipStream_t stream, void** parameters, void** extra) {
    return cu("cuLaunchKernel", function, x, y, z, bx, by, bz, shared, stream, parameters, extra);
}

// Both vendors number the modes of capture alike.
hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) { return cu("cuStreamBeginCapture_v2", stream, mode); }
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) { return cu("cuStreamEndCapture", stream, graph); }
hipError_t hipGraphDestroy(hipGraph_t graph) { return cu("cuGraphDestroy", graph); }
hipError_t hipGraphLaunch(hipGraphExec_t graph, hipStream_t stream) { return cu("cuGraphLaunch", graph, stream); }
hipError_t hipGraphExecDestroy(hipGraphExec_t graph) { return cu("cuGraphExecDestroy", graph); }

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* made, hipGraph_t graph, unsigned long long flags) {
    return cu("cuGraphInstantiateWithFlags", made, graph, flags);
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char* name, int count,
                                 const char** headers, const char** names) {
    return rtc("nvrtcCreateProgram", program, source, name, count, headers, names);
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int, const char**) {
    int device = 0, major = 0, minor = 0;
    if (cu("cuCtxGetDevice", &device) || cu("cuDeviceGetAttribute", &major, 75, device) ||
        cu("cuDeviceGetAttribute", &minor, 76, device)) {
        return HIPRTC_ERROR_INTERNAL_ERROR;
    }
    char architecture[64];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d%d", major, minor);
    const char* options[] = {"-std=c++17", architecture};
    return rtc("nvrtcCompileProgram", program, 2, &options[0]);
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* size) { return rtc("nvrtcGetProgramLogSize", program, size); }
hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) { return rtc("nvrtcGetProgramLog", program, log); }
hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* size) { return rtc("nvrtcGetCUBINSize", program, size); }
hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) { return rtc("nvrtcGetCUBIN", program, code); }
hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) { return rtc("nvrtcDestroyProgram", program); }

rocblas_status rocblas_create_handle(rocblas_handle* handle) {
    rocblas_status status = blas("cublasCreate_v2", handle);
    // rocBLAS adds partial sums in the accumulator's type; cuBLAS must be told to.
    return status == rocblas_status_success ? blas("cublasSetMathMode", *handle, 16) : status;
}

rocblas_status rocblas_destroy_handle(rocblas_handle handle) { return blas("cublasDestroy_v2", handle); }
rocblas_status rocblas_set_stream(rocblas_handle handle, hipStream_t stream) { return blas("cublasSetStream_v2", handle, stream); }

rocblas_status rocblas_gemm_strided_batched_ex(
    rocblas_handle handle, rocblas_operation op_a, rocblas_operation op_b, rocblas_int m, rocblas_int n, rocblas_int k,
    const void* alpha, const void* a, rocblas_datatype a_type, rocblas_int lda, rocblas_stride a_stride, const void* b,
    rocblas_datatype b_type, rocblas_int ldb, rocblas_stride b_stride, const void* beta, const void* c,
    rocblas_datatype c_type, rocblas_int ldc, rocblas_stride c_stride, void* d, rocblas_datatype d_type, rocblas_int ldd,
    rocblas_stride d_stride, rocblas_int batch, rocblas_datatype sum, rocblas_gemm_algo algo, int32_t index, uint32_t flags) {
    if (c != d || c_type != d_type || ldc != ldd || c_stride != d_stride || algo != rocblas_gemm_algo_standard || index || flags) {
        return rocblas_status_invalid_value;
    }
    return blas("cublasGemmStridedBatchedEx", handle, operation(op_a), operation(op_b), m, n, k, alpha, a, type(a_type), lda,
                a_stride, b, type(b_type), ldb, b_stride, beta, d, type(d_type), ldd, d_stride, batch, sum_type(sum), -1);
}
}
