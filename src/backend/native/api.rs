//! The symbols and constants of HIP and CUDA. Tests hold them against the vendors' headers.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::search::Found;
use crate::{Error, Result, device::Backend};

/// An opaque pointer of the driver's, or an address on the device.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// A constant, which has a name and a value in each vendor's headers. An empty name says that the vendor lacks it.
#[derive(Clone, Copy)]
pub struct Constant {
    #[cfg(test)]
    pub names: [&'static str; 2],
    pub values: [c_int; 2],
}

impl Constant {
    pub fn of(self, runtime: Backend) -> c_int {
        self.values[usize::from(runtime != Backend::Hip)]
    }
}

/// Declares constants, each with its name and value in HIP and then in CUDA.
macro_rules! constants {
    ($($name:ident = $hip_name:literal $hip:literal, $cuda_name:literal $cuda:literal;)*) => {
        $(pub const $name: Constant = Constant { #[cfg(test)] names: [$hip_name, $cuda_name], values: [$hip, $cuda] };)*
        #[cfg(test)]
        pub const CONSTANTS: &[Constant] = &[$($name),*];
    };
}
pub(super) use constants;

constants! {
    OUT_OF_MEMORY = "hipErrorOutOfMemory" 2, "CUDA_ERROR_OUT_OF_MEMORY" 2;
    NO_DEVICE = "hipErrorNoDevice" 100, "CUDA_ERROR_NO_DEVICE" 100;
    NOT_FOUND = "hipErrorNotFound" 500, "CUDA_ERROR_NOT_FOUND" 500;
    NOT_READY = "hipErrorNotReady" 600, "CUDA_ERROR_NOT_READY" 600;
    MULTIPROCESSORS = "hipDeviceAttributeMultiprocessorCount" 63, "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT" 16;
    WARP_SIZE = "hipDeviceAttributeWarpSize" 87, "CU_DEVICE_ATTRIBUTE_WARP_SIZE" 10;
    CLOCK_KHZ = "hipDeviceAttributeClockRate" 5, "CU_DEVICE_ATTRIBUTE_CLOCK_RATE" 13;
    INTEGRATED = "hipDeviceAttributeIntegrated" 16, "CU_DEVICE_ATTRIBUTE_INTEGRATED" 18;
    MAJOR = "hipDeviceAttributeComputeCapabilityMajor" 23, "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR" 75;
    MINOR = "hipDeviceAttributeComputeCapabilityMinor" 61, "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR" 76;
    REGISTERS = "HIP_FUNC_ATTRIBUTE_NUM_REGS" 4, "CU_FUNC_ATTRIBUTE_NUM_REGS" 4;
    LOCAL_BYTES = "HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES" 3, "CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES" 3;
    SHARED_BYTES = "HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES" 1, "CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES" 1;
    CAPTURE_RELAXED = "hipStreamCaptureModeRelaxed" 2, "CU_STREAM_CAPTURE_MODE_RELAXED" 2;
    PLAIN = "rocblas_operation_none" 111, "CUBLAS_OP_N" 0;
    TRANSPOSED = "rocblas_operation_transpose" 112, "CUBLAS_OP_T" 1;
    F16 = "rocblas_datatype_f16_r" 150, "CUDA_R_16F" 2;
    F32 = "rocblas_datatype_f32_r" 151, "CUDA_R_32F" 0;
    BF16 = "rocblas_datatype_bf16_r" 168, "CUDA_R_16BF" 14;
    SUM_F16 = "rocblas_datatype_f16_r" 150, "CUBLAS_COMPUTE_16F" 64;
    SUM_F32 = "rocblas_datatype_f32_r" 151, "CUBLAS_COMPUTE_32F" 68;
    CUBLAS_SUM_TF32 = "" 0, "CUBLAS_COMPUTE_32F_FAST_TF32" 77;
    // Without it, cuBLAS may add partial sums in f16.
    CUBLAS_FULL_REDUCTION = "" 0, "CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION" 16;
    DEFAULT_ALGORITHM = "rocblas_gemm_algo_standard" 0, "CUBLAS_GEMM_DEFAULT" -1;
    BLAS_UNSUPPORTED = "rocblas_status_not_implemented" 2, "CUBLAS_STATUS_NOT_SUPPORTED" 15;
    BLAS_WRONG_CARD = "rocblas_status_arch_mismatch" 15, "CUBLAS_STATUS_ARCH_MISMATCH" 8;
    BLAS_LEFT_OUT = "rocblas_status_excluded_from_build" 14, "CUBLAS_STATUS_NOT_SUPPORTED" 15;
    BLAS_OUT_OF_MEMORY = "rocblas_status_memory_error" 5, "CUBLAS_STATUS_ALLOC_FAILED" 3;
}

/// The libraries that come beside a runtime.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Library {
    Compiler,
    Blas,
    BlasLt,
    Cudnn,
}

/// Declares a table of functions that return a status, each with its symbol in HIP and in CUDA.
macro_rules! table {
    ($table:ident { $($field:ident = $hip:literal $cuda:literal ($($argument:ty),*);)* }) => {
        #[derive(Debug, Clone, Copy)]
        pub struct $table {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl $table {
            /// The symbols in HIP and in CUDA, and the arguments.
            #[cfg(test)]
            #[allow(dead_code, reason = "C++ overloads cuBLAS's GEMM calls, so only a real card tests those")]
            pub const SIGNATURES: &[([&str; 2], &[&str])] = &[$(([$hip, $cuda], &[$(stringify!($argument)),*])),*];

            pub fn bind(found: &$crate::backend::native::search::Found, runtime: Backend) -> Result<Self> {
                use $crate::backend::native::api::symbol;
                // SAFETY: each field has the type that the vendor's header declares for its symbol.
                unsafe { Ok(Self { $($field: symbol(found, if runtime == Backend::Hip { $hip } else { $cuda })?,)* }) }
            }
        }
    };
}

pub(super) use table;

/// # Safety
/// `T` must be the type of the function `name`.
pub unsafe fn symbol<T: Copy>(found: &Found, name: &str) -> Result<T> {
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    let symbol = unsafe { found.library.get::<T>(name.as_bytes()) };
    let missing = |_| Error::Unsupported(format!("{} lacks the symbol {name}; upgrade it", found.path.display()));
    symbol.map(|symbol| *symbol).map_err(missing)
}

table!(Driver {
    init = "hipInit" "cuInit" (c_uint);
    version = "hipRuntimeGetVersion" "cuDriverGetVersion" (*mut c_int);
    count = "hipGetDeviceCount" "cuDeviceGetCount" (*mut c_int);
    device = "hipDeviceGet" "cuDeviceGet" (*mut c_int, c_int);
    name = "hipDeviceGetName" "cuDeviceGetName" (*mut c_char, c_int, c_int);
    pci = "hipDeviceGetPCIBusId" "cuDeviceGetPCIBusId" (*mut c_char, c_int, c_int);
    memory = "hipDeviceTotalMem" "cuDeviceTotalMem_v2" (*mut usize, c_int);
    attribute = "hipDeviceGetAttribute" "cuDeviceGetAttribute" (*mut c_int, c_int, c_int);
    allocate = "hipMalloc" "cuMemAlloc_v2" (*mut Handle, usize);
    free = "hipFree" "cuMemFree_v2" (Handle);
    upload = "hipMemcpyHtoD" "cuMemcpyHtoD_v2" (Handle, *const c_void, usize);
    download = "hipMemcpyDtoH" "cuMemcpyDtoH_v2" (*mut c_void, Handle, usize);
    create_stream = "hipStreamCreateWithFlags" "cuStreamCreate" (*mut Handle, c_uint);
    destroy_stream = "hipStreamDestroy" "cuStreamDestroy_v2" (Handle);
    create_event = "hipEventCreateWithFlags" "cuEventCreate" (*mut Handle, c_uint);
    destroy_event = "hipEventDestroy" "cuEventDestroy_v2" (Handle);
    record = "hipEventRecord" "cuEventRecord" (Handle, Handle);
    query = "hipEventQuery" "cuEventQuery" (Handle);
    elapsed = "hipEventElapsedTime" "cuEventElapsedTime" (*mut f32, Handle, Handle);
    load_module = "hipModuleLoadData" "cuModuleLoadData" (*mut Handle, *const c_void);
    unload_module = "hipModuleUnload" "cuModuleUnload" (Handle);
    function = "hipModuleGetFunction" "cuModuleGetFunction" (*mut Handle, Handle, *const c_char);
    function_attribute = "hipFuncGetAttribute" "cuFuncGetAttribute" (*mut c_int, c_int, Handle);
    launch = "hipModuleLaunchKernel" "cuLaunchKernel" (
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void
    );
});

table!(GraphCalls {
    begin_capture = "hipStreamBeginCapture" "cuStreamBeginCapture_v2" (Handle, c_int);
    end_capture = "hipStreamEndCapture" "cuStreamEndCapture" (Handle, *mut Handle);
    instantiate = "hipGraphInstantiateWithFlags" "cuGraphInstantiateWithFlags" (*mut Handle, Handle, u64);
    destroy_captured = "hipGraphDestroy" "cuGraphDestroy" (Handle);
    launch = "hipGraphLaunch" "cuGraphLaunch" (Handle, Handle);
    destroy = "hipGraphExecDestroy" "cuGraphExecDestroy" (Handle);
});

table!(HipOnly {
    set_device = "hipSetDevice" "" (c_int);
    properties = "hipGetDeviceProperties" "" (*mut c_void, c_int);
});

table!(CudaOnly {
    retain_context = "" "cuDevicePrimaryCtxRetain" (*mut Handle, c_int);
    set_context = "" "cuCtxSetCurrent" (Handle);
    uuid = "" "cuDeviceGetUuid_v2" (*mut c_void, c_int);
    upload_graph = "" "cuGraphUpload" (Handle, Handle);
    error_name = "" "cuGetErrorName" (c_int, *mut *const c_char);
});

table!(Rtc {
    create = "hiprtcCreateProgram" "nvrtcCreateProgram" (
        *mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char
    );
    compile = "hiprtcCompileProgram" "nvrtcCompileProgram" (Handle, c_int, *const *const c_char);
    log_size = "hiprtcGetProgramLogSize" "nvrtcGetProgramLogSize" (Handle, *mut usize);
    log = "hiprtcGetProgramLog" "nvrtcGetProgramLog" (Handle, *mut c_char);
    code_size = "hiprtcGetCodeSize" "nvrtcGetCUBINSize" (Handle, *mut usize);
    code = "hiprtcGetCode" "nvrtcGetCUBIN" (Handle, *mut c_char);
    destroy = "hiprtcDestroyProgram" "nvrtcDestroyProgram" (*mut Handle);
});

table!(NvrtcOnly {
    count_architectures = "" "nvrtcGetNumSupportedArchs" (*mut c_int);
    architectures = "" "nvrtcGetSupportedArchs" (*mut c_int);
});

table!(BlasHandles {
    create = "rocblas_create_handle" "cublasCreate_v2" (*mut Handle);
    destroy = "rocblas_destroy_handle" "cublasDestroy_v2" (Handle);
    set_stream = "rocblas_set_stream" "cublasSetStream_v2" (Handle, Handle);
});

// The handle; two operations; m, n, k; α; A and B; β; C (and rocBLAS's D); then how to compute.
// A matrix is its address, type and leading dimension, and in a batch its stride.
table!(Rocblas {
    gemm = "rocblas_gemm_ex" "" (
        Handle, c_int, c_int, c_int, c_int, c_int, *const c_void, Handle, c_int, c_int, Handle, c_int, c_int,
        *const c_void, Handle, c_int, c_int, Handle, c_int, c_int, c_int, c_int, c_int, c_uint
    );
    batched = "rocblas_gemm_strided_batched_ex" "" (
        Handle, c_int, c_int, c_int, c_int, c_int, *const c_void, Handle, c_int, c_int, i64, Handle, c_int, c_int, i64,
        *const c_void, Handle, c_int, c_int, i64, Handle, c_int, c_int, i64, c_int, c_int, c_int, c_int, c_uint
    );
});

table!(Cublas {
    set_workspace = "" "cublasSetWorkspace_v2" (Handle, Handle, usize);
    set_math_mode = "" "cublasSetMathMode" (Handle, c_int);
    gemm = "" "cublasGemmEx" (
        Handle, c_int, c_int, c_int, c_int, c_int, *const c_void, Handle, c_int, c_int, Handle, c_int, c_int,
        *const c_void, Handle, c_int, c_int, c_int, c_int
    );
    batched = "" "cublasGemmStridedBatchedEx" (
        Handle, c_int, c_int, c_int, c_int, c_int, *const c_void, Handle, c_int, c_int, i64, Handle, c_int, c_int, i64,
        *const c_void, Handle, c_int, c_int, i64, c_int, c_int, c_int
    );
});

/// The text that a driver wrote into `bytes`.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim().to_owned()
}
