// Preloaded, this cuts the time that lavapipe takes to compile a shader, which is much of the tests' time.
// It changes the settings that Mesa gives LLVM, and nothing of what a shader must compute.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

// LLVM's own function of this name. A driver's libraries are not global, so it is looked up from the caller's file.
static void *original(void *caller, const char *name) {
    Dl_info file;
    dladdr(caller, &file);
    void *library = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    void *function = dlsym(library, name);
    dlclose(library);
    return function;
}

#define CHEAP_PASSES "function(sroa,early-cse,simplifycfg,instsimplify)"

// Under GALLIVM_PERF=nopt Mesa splits a shader at its barriers with `default<O0>`, and then asks for `mem2reg` alone.
// A few cheap passes, all among its usual ones, leave the split and the code generator far less to do.
void *LLVMRunPasses(void *module, const char *passes, void *machine, void *options) {
    __typeof__(&LLVMRunPasses) run = original(__builtin_return_address(0), __func__);
    if (strcmp(passes, "default<O0>") == 0) {
        passes = CHEAP_PASSES ",default<O0>";
    } else if (strcmp(passes, "mem2reg") == 0) {
        passes = CHEAP_PASSES;
    }
    return run(module, passes, machine, options);
}

#ifdef __x86_64__
struct text {
    const char *start;
    size_t length;
};

// This is `llvm::sys::getHostCPUName`. For AMD's processors before Zen 4, LLVM turns each gather into a branch for each
// lane, in a time that grows as the square of their number. For Intel's Skylake it keeps the one instruction.
struct text _ZN4llvm3sys14getHostCPUNameEv(void) {
    if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx2") && !__builtin_cpu_supports("avx512f")) {
        return (struct text){"skylake", strlen("skylake")};
    }
    struct text (*name)(void) = original(__builtin_return_address(0), __func__);
    return name();
}
#endif
