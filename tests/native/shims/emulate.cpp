// A HIP device on the processor: g++ compiles each kernel, and a block's threads take turns between
// barriers. Its rocBLAS is the column-major definition of GEMM.
// EMULATE_FAULT=abort|compile|wrong|memory|sticky|capture|replay breaks it, and EMULATE_LOG names a file for what it holds.
// EMULATE_ARCH names the chip, which is an MI250X's by default.
#include <time.h>
#include <unistd.h>

#include <functional>
#include <vector>

#include "common.h"

static bool fault(const char* name) { return getenv("EMULATE_FAULT") && !strcmp(getenv("EMULATE_FAULT"), name); }

static const char PRELUDE[] = R"(
#include <ucontext.h>
#include <utility>
#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(n)
#define fmaf __builtin_fmaf
#define fmaxf __builtin_fmaxf
#define fminf __builtin_fminf
#define fabsf __builtin_fabsf
#define sqrtf __builtin_sqrtf
#define expf __builtin_expf
#define rintf __builtin_rintf
#define sinf __builtin_sinf
#define cosf __builtin_cosf
#define __umulhi(x, y) unsigned((unsigned long long)(x) * (y) >> 32)
#define __clz(x) ((x) ? __builtin_clz(x) : 32)
#define exp2f __builtin_exp2f
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
static struct { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
static unsigned running_thread;
static ucontext_t scheduler, fibers[1024];
static long long ticks;
static long long clock64() { return ticks += 1000; }
static void atomicAdd(unsigned* at, unsigned value) { *at += value; }
static void atomicMax(unsigned* at, unsigned value) { if (value > *at) *at = value; }
static void __syncthreads() { swapcontext(&fibers[running_thread], &scheduler); }
)";

// AMD's matrix instructions. Which lane holds which element is as AMD's matrix instruction calculator lists it for the
// ISA documents of CDNA 2 and 3, RDNA 3 and RDNA 4. Every lane holds line number lane % 16 of each matrix.
static const char MATRIX_UNITS[] = R"(
static float number(_Float16 x) { return x; }
static float number(short bf16) { return __uint_as_float(unsigned(bf16) << 16); }
template <typename Input, typename Sums>
static Sums product(Input a, Input b, Sums c, unsigned (*k_of)(unsigned, unsigned), unsigned (*row_of)(unsigned, unsigned)) {
    constexpr unsigned HELD = sizeof a / 2, SUMS = sizeof c / 4, LANES = 256 / SUMS;
    static float left[32][16][16], right[32][16][16];
    unsigned wave = running_thread / LANES, line = running_thread % 16, group = running_thread % LANES / 16;
    for (unsigned e = 0; e < HELD; e++) {
        left[wave][line][k_of(group, e)] = number(a[e]);
        right[wave][line][k_of(group, e)] = number(b[e]);
    }
    __syncthreads();
    // RDNA 3 wants the same values in each group of 16 lanes.
    for (unsigned e = 0; e < HELD; e++) {
        if (left[wave][line][k_of(group, e)] != number(a[e]) || right[wave][line][k_of(group, e)] != number(b[e])) c[0] = 1e9f;
    }
    for (unsigned e = 0; e < SUMS; e++) {
        for (unsigned k = 0; k < 16; k++) c[e] += left[wave][row_of(group, e)][k] * right[wave][line][k];
#ifdef __GFX11__
        // RDNA 3 is not exact on integers of mixed sign.
        c[e] -= fabsf(c[e]) * 0x1p-23f;
#endif
    }
    __syncthreads();
    return c;
}
#define AT(place) [](unsigned group, unsigned e) { return place; }
#define CDNA(a, b, c, ...) product(a, b, c, AT(4 * group + e), AT(4 * group + e))
#define RDNA3_W32(a, b, c) product(a, b, c, AT(e), AT(2 * e + group))
#define RDNA3_W64(a, b, c) product(a, b, c, AT(e), AT(4 * e + group))
#define RDNA4_W32(a, b, c) product(a, b, c, AT(e / 4 * 8 + 4 * group + e % 4), AT(8 * group + e))
#define RDNA4_W64(a, b, c) product(a, b, c, AT(4 * group + e), AT(group % 2 * 8 + group / 2 * 4 + e))
#define __builtin_amdgcn_mfma_f32_16x16x16f16 CDNA
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k CDNA
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 RDNA3_W32
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w64 RDNA3_W64
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12 RDNA4_W32
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w64_gfx12 RDNA4_W64
)";

static const char LAUNCHER[] = R"(
static void** given;
static bool ended[1024];
static char stacks[1024][32768];
template <typename... P, int... I> static void call(void (*kernel)(P...), std::integer_sequence<int, I...>) { kernel(*(P*)given[I]...); }
template <typename... P> static void call(void (*kernel)(P...)) { call(kernel, std::make_integer_sequence<int, sizeof...(P)>()); }
template <typename... P> static const unsigned* sizes(void (*)(P...)) { static const unsigned all[] = {sizeof(P)..., 0}; return all; }
extern "C" const unsigned* parameter_sizes() { return sizes(run); }
static void fiber() { call(run); ended[running_thread] = true; }
static bool take_turn(unsigned thread) {
    running_thread = thread;
    threadIdx = {thread % blockDim.x, thread / blockDim.x, 0};
    return thread < blockDim.x * blockDim.y;
}
extern "C" bool launch(unsigned x, unsigned y, unsigned z, unsigned across, unsigned down, void** parameters) {
    given = parameters;
    gridDim = {x, y, z};
    blockDim = {across, down, 1};
    for (unsigned block = 0; block < x * y * z; block++) {
        blockIdx = {block % x, block / x % y, block / x / y};
        for (unsigned thread = 0; take_turn(thread); thread++) {
            if (!BARRIERS) { call(run); continue; }
            ucontext_t* context = &fibers[thread];
            getcontext(context);
            context->uc_stack = {stacks[thread], 0, sizeof stacks[0]};
            context->uc_link = &scheduler;
            makecontext(context, fiber, 0);
            ended[thread] = false;
        }
        while (BARRIERS && !ended[0]) {
            for (unsigned thread = 0; take_turn(thread); thread++) swapcontext(&scheduler, &fibers[thread]);
            for (unsigned thread = 0; take_turn(thread); thread++) if (ended[thread] != ended[0]) return false;
        }
    }
    return true;
}
)";

// Its code object is the handle of the library that g++ made.
struct _hiprtcProgram {
    char* source;
    void* library;
};

static float get(const void* data, rocblas_datatype type, long i) {
    if (type == rocblas_datatype_f32_r) return ((const float*)data)[i];
    if (type == rocblas_datatype_f16_r) return float(((const _Float16*)data)[i]);
    return __builtin_bit_cast(float, unsigned(((const unsigned short*)data)[i]) << 16);
}

static void set(void* data, rocblas_datatype type, long i, float value) {
    if (type == rocblas_datatype_f32_r) ((float*)data)[i] = value;
    else if (type == rocblas_datatype_f16_r) ((_Float16*)data)[i] = _Float16(value);
    else ((unsigned short*)data)[i] = (__builtin_bit_cast(unsigned, value) + 0x8000) >> 16;
}

template <typename Place, typename Value> static hipError_t give(Place* place, Value value) {
    *place = (Place)value;
    return hipSuccess;
}

// Logs how many allocations and modules are live.
static void count(int change) {
    static int live;
    static FILE* log = getenv("EMULATE_LOG") ? fopen(getenv("EMULATE_LOG"), "w") : nullptr;
    if (log) fprintf(log, "%d\n", live += change), fflush(log);
}

// Under `sticky`, a grid that is 3 blocks high faults, and from then on everything fails.
static hipError_t sticky;

using Graph = std::vector<std::function<bool()>>;

// The runtime and rocBLAS are two copies of this library, so all that they share is in the stream.
struct ihipStream_t {
    Graph* capturing;
};

// Runs `work`, or keeps it for a graph.
static bool queue(hipStream_t stream, std::function<bool()> work) {
    return stream->capturing ? (stream->capturing->push_back(work), true) : work();
}

extern "C" {
hipError_t hipInit(unsigned) { return hipSuccess; }
hipError_t hipGetDeviceCount(int* count) { return give(count, 1); }
hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) { return give(device, ordinal); }
hipError_t hipDeviceGetName(char* name, int size, hipDevice_t) { return snprintf(name, size, "Emulated card"), hipSuccess; }
hipError_t hipDeviceGetPCIBusId(char* id, int size, int) { return snprintf(id, size, "0000:C1:00.0"), hipSuccess; }
hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t) { return give(bytes, 16 << 20); }
hipError_t hipSetDevice(int) { return sticky; }

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t which, int) {
    int wave = strncmp(architecture(), "gfx1", 4) ? 64 : 32;
    return give(value, which == hipDeviceAttributeWarpSize ? wave : which == hipDeviceAttributeIntegrated ? 0 : 1);
}

hipError_t hipMalloc(void** address, size_t bytes) {
    static bool failed;
    // The size is that of a 40 x 40 matrix, so the peaks that are measured first are spared.
    if (fault("memory") && bytes == 6400 && !failed) return failed = true, hipErrorOutOfMemory;
    return count(1), give(address, aligned_alloc(256, bytes));
}

hipError_t hipFree(void* address) { return count(-1), free(address), hipSuccess; }
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void* from, size_t bytes) { return memcpy(to, from, bytes), hipSuccess; }
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t bytes) { return memcpy(to, from, bytes), hipSuccess; }
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) { return give(stream, new ihipStream_t()); }
hipError_t hipStreamDestroy(hipStream_t stream) { return delete stream, hipSuccess; }
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) { return give(event, new timespec); }
hipError_t hipEventDestroy(hipEvent_t event) { return delete (timespec*)event, hipSuccess; }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t) { return clock_gettime(CLOCK_MONOTONIC, (timespec*)event), hipSuccess; }
hipError_t hipEventQuery(hipEvent_t) { return sticky; }

hipError_t hipEventElapsedTime(float* ms, hipEvent_t from, hipEvent_t to) {
    timespec a = *(timespec*)from, b = *(timespec*)to;
    return give(ms, (b.tv_sec - a.tv_sec) * 1e3 + (b.tv_nsec - a.tv_nsec) / 1e6);
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) { return count(1), memcpy(module, image, sizeof *module), hipSuccess; }
hipError_t hipModuleUnload(hipModule_t) { return count(-1), hipSuccess; }

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    return dlsym(module, name) ? give(function, module) : hipErrorNotFound;
}

// g++ has no such figures, so these are made up. The one that it refuses must be left out of the row.
hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute which, hipFunction_t) {
    if (which == HIP_FUNC_ATTRIBUTE_NUM_REGS) return give(value, 24);
    return which == HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES ? give(value, 512) : hipErrorInvalidValue;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by,
                                 unsigned bz, unsigned, hipStream_t stream, void** parameters, void**) {
    if (fault("sticky") && y == 3) sticky = hipErrorIllegalAddress;
    auto launch = (bool (*)(unsigned, unsigned, unsigned, unsigned, unsigned, void**))dlsym(function, "launch");
    std::vector<std::vector<char>> values;
    for (auto size = ((const unsigned* (*)())dlsym(function, "parameter_sizes"))(); *size; size++, parameters++) {
        values.emplace_back((char*)*parameters, (char*)*parameters + *size);
    }
    auto work = [=]() mutable {
        std::vector<void*> places;
        for (auto& value : values) places.push_back(value.data());
        return launch(x, y, z, bx, by, places.data());
    };
    return bz == 1 && queue(stream, work) ? hipSuccess : hipErrorLaunchFailure;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode) {
    return stream->capturing ? hipErrorIllegalState : give(&stream->capturing, new Graph);
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
    *graph = (hipGraph_t)stream->capturing;
    return give(&stream->capturing, nullptr);
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* made, hipGraph_t graph, unsigned long long) {
    return fault("capture") ? hipErrorNotSupported : give(made, new Graph(*(Graph*)graph));
}

hipError_t hipGraphDestroy(hipGraph_t graph) { return delete (Graph*)graph, hipSuccess; }
hipError_t hipGraphExecDestroy(hipGraphExec_t graph) { return delete (Graph*)graph, hipSuccess; }

hipError_t hipGraphLaunch(hipGraphExec_t graph, hipStream_t) {
    for (auto& work : *(Graph*)graph) {
        if (!work()) return hipErrorLaunchFailure;
    }
    return hipSuccess;
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char*, int, const char**, const char**) {
    *program = new _hiprtcProgram{strdup(source), nullptr};
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int, const char**) {
    if (fault("compile")) return HIPRTC_ERROR_COMPILATION;
    while (fault("hang") && strstr(program->source, "// Never compiled.")) pause();
    static int serial;
    char path[512], command[1024];
    snprintf(path, sizeof path, "%s/kernel-%d-%d.so", getenv("ROCM_PATH"), getpid(), serial++);
    // The processor's own instructions for f16 and for fma are many times as fast as the library's.
    snprintf(command, sizeof command, "g++ -std=c++17 -Og -march=native -ffp-contract=off -w -shared -fPIC -fno-gnu-unique -DBARRIERS=%d -D__GFX%.2s__ -x c++ - -o '%s'",
             strstr(program->source, "__syncthreads") != nullptr, architecture() + 3, path);
    FILE* compiler = popen(command, "w");
    fprintf(compiler, "%s%s%s%s", PRELUDE, MATRIX_UNITS, program->source, LAUNCHER);
    if (pclose(compiler) == 0) program->library = dlopen(path, RTLD_NOW);
    unlink(path);
    return program->library ? HIPRTC_SUCCESS : HIPRTC_ERROR_COMPILATION;
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram, size_t* size) { return *size = 32, HIPRTC_SUCCESS; }
hiprtcResult hiprtcGetProgramLog(hiprtcProgram, char* log) { return strcpy(log, "error: g++ refused it"), HIPRTC_SUCCESS; }
hiprtcResult hiprtcGetCodeSize(hiprtcProgram, size_t* size) { return *size = sizeof(void*), HIPRTC_SUCCESS; }
hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) { return memcpy(code, &program->library, sizeof(void*)), HIPRTC_SUCCESS; }
hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) { return free((*program)->source), delete *program, HIPRTC_SUCCESS; }

// A handle holds its stream.
rocblas_status rocblas_create_handle(rocblas_handle* handle) { return *handle = (rocblas_handle) new hipStream_t(), rocblas_status_success; }
rocblas_status rocblas_destroy_handle(rocblas_handle handle) { return delete (hipStream_t*)handle, rocblas_status_success; }
rocblas_status rocblas_set_stream(rocblas_handle handle, hipStream_t stream) { return *(hipStream_t*)handle = stream, rocblas_status_success; }

rocblas_status rocblas_gemm_strided_batched_ex(
    rocblas_handle handle, rocblas_operation op_a, rocblas_operation op_b, rocblas_int m, rocblas_int n, rocblas_int k,
    const void* alpha, const void* a, rocblas_datatype a_type, rocblas_int lda, rocblas_stride a_stride, const void* b,
    rocblas_datatype b_type, rocblas_int ldb, rocblas_stride b_stride, const void* beta, const void* c,
    rocblas_datatype c_type, rocblas_int ldc, rocblas_stride c_stride, void* d, rocblas_datatype d_type, rocblas_int ldd,
    rocblas_stride d_stride, rocblas_int batch, rocblas_datatype sum_type, rocblas_gemm_algo, int32_t, uint32_t) {
    if (fault("abort")) {
        fprintf(stderr, "rocBLAS error: no library for this architecture\n");
        abort();
    }
    bool plain_a = op_a == rocblas_operation_none, plain_b = op_b == rocblas_operation_none;
    hipStream_t stream = *(hipStream_t*)handle;
    if (!stream) return rocblas_status_invalid_handle;
    if (lda < (plain_a ? m : k) || ldb < (plain_b ? k : n) || ldc < m || ldd < m) return rocblas_status_invalid_size;
    float scale = get(alpha, sum_type, 0), kept = get(beta, sum_type, 0);
    // Under `replay`, only a call that is replayed from a graph is wrong.
    bool wrong = fault("wrong") || (stream->capturing && fault("replay"));
    queue(stream, [=] {
        for (long z = 0; z < batch; z++) {
            for (long col = 0; col < n; col++) {
                for (long row = 0; row < m; row++) {
                    float sum = 0;
                    for (long i = 0; i < k; i++) {
                        sum += get(a, a_type, z * a_stride + (plain_a ? row + i * lda : i + row * lda)) *
                               get(b, b_type, z * b_stride + (plain_b ? i + col * ldb : col + i * ldb));
                    }
                    sum *= scale;
                    if (kept != 0) sum += kept * get(c, c_type, z * c_stride + row + col * ldc);
                    set(d, d_type, z * d_stride + row + col * ldd, sum + (row == 5 && col == 3 && wrong));
                }
            }
        }
        return true;
    });
    return rocblas_status_success;
}
}
