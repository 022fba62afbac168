// One multiply-add of two f16 values at once. Each argument holds the bits of such a pair.
DEVICE u32 multiply_add_pair(u32 x, u32 factor, u32 addend) {
#if defined(__CUDA_ARCH__)
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(factor), "r"(addend));
    return x;
#else
    typedef _Float16 Pair __attribute__((vector_size(4)));
    return __builtin_bit_cast(u32, __builtin_bit_cast(Pair, x) * __builtin_bit_cast(Pair, factor) + __builtin_bit_cast(Pair, addend));
#endif
}
