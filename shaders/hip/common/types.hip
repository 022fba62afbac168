// What every kernel starts with. It includes no header, so hiprtc and NVRTC compile it alike.

typedef unsigned int u32;
typedef unsigned long long u64;

#ifdef __CUDA_ARCH__
#define DEVICE __device__ __forceinline__
#else
#define DEVICE __device__ inline __attribute__((always_inline))
#endif

enum Format { F32, F16, BF16 };

DEVICE float widen(Format format, unsigned short bits) {
    if (format == BF16) return __uint_as_float(u32(bits) << 16);
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    return float(__builtin_bit_cast(_Float16, bits));
#endif
}

// To nearest, ties to even.
DEVICE unsigned short narrow(Format format, float value) {
    if (format == BF16) {
        u32 bits = __float_as_uint(value);
        return value != value ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
    }
#ifdef __CUDA_ARCH__
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#else
    return __builtin_bit_cast(unsigned short, _Float16(value));
#endif
}

// An element of 16 bits, which converts to and from float.
template <Format FORMAT> struct Narrow {
    unsigned short bits;

    Narrow() = default;
    DEVICE Narrow(float value) : bits(narrow(FORMAT, value)) {}
    DEVICE operator float() const { return widen(FORMAT, bits); }
};
