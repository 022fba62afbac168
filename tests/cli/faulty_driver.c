// A Vulkan driver that passes every call on to the one in REAL_DRIVER, and fails once: with FAULT=submit,
// wait, memory, pipeline or hang (in compiling), after it is asked for a buffer of FAULT_AT_BYTES. It logs what is
// live to FAULT_LOG. With FREE_BYTES, other programs have taken all but that much of each heap.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OUT_OF_DEVICE_MEMORY = -2, DEVICE_LOST = -4, UNKNOWN = -13, MEMORY_BUDGET = 1000237000 };

// Every argument of the functions below is a pointer or an integer, and none has more than six.
typedef intptr_t Word;
typedef int (*Function)(Word, Word, Word, Word, Word, Word);
typedef void* (*Lookup)(void*, const char*);

static int armed, fired, lost;
static long buffers, pipelines, allocations;

static int fails(const char* fault) {
    if (!armed || fired || strcmp(getenv("FAULT"), fault)) return 0;
    return fired = 1;
}

static void count(long* counter, int change) {
    static FILE* log;
    *counter += change;
    if (!log && getenv("FAULT_LOG")) log = fopen(getenv("FAULT_LOG"), "w");
    if (log) fprintf(log, "%ld\n", buffers + pipelines + allocations), fflush(log);
}

#define WRAP(name, before)                                                    \
    static Function real_##name;                                              \
    static int name(Word a, Word b, Word c, Word d, Word e, Word f) {         \
        before;                                                               \
        return real_##name(a, b, c, d, e, f);                                 \
    }

// VkBufferCreateInfo has its size in its fourth word.
WRAP(vkCreateBuffer, {
    armed |= getenv("FAULT_AT_BYTES") && ((Word*)b)[3] == atol(getenv("FAULT_AT_BYTES"));
    if (fails("memory")) return OUT_OF_DEVICE_MEMORY;
    count(&buffers, 1);
})
WRAP(vkDestroyBuffer, count(&buffers, -1))
WRAP(vkAllocateMemory, count(&allocations, 1))
WRAP(vkFreeMemory, count(&allocations, -1))
WRAP(vkCreateComputePipelines, if (fails("hang")) pause(); if (fails("pipeline")) return UNKNOWN; count(&pipelines, 1))
WRAP(vkDestroyPipeline, count(&pipelines, -1))
WRAP(vkQueueSubmit, if (lost |= fails("submit")) return DEVICE_LOST)
WRAP(vkCreateDevice, lost = 0)

// The real work ends first, since the real driver knows of no loss.
static Function real_vkWaitSemaphores;
static int vkWaitSemaphores(Word a, Word b, Word c, Word d, Word e, Word f) {
    int status = real_vkWaitSemaphores(a, b, c, d, e, f);
    return (lost |= fails("wait")) ? DEVICE_LOST : status;
}

// The budget's structure, if it is asked for, comes second in the chain. It has 16 budgets, and then 16 usages.
static Function real_vkGetPhysicalDeviceMemoryProperties2;
static void vkGetPhysicalDeviceMemoryProperties2(Word device, Word* properties) {
    real_vkGetPhysicalDeviceMemoryProperties2(device, (Word)properties, 0, 0, 0, 0);
    Word* budget = (Word*)properties[1];
    if (budget && (int)budget[0] == MEMORY_BUDGET && getenv("FREE_BYTES"))
        for (int heap = 0; heap < 16; heap++) budget[2 + heap] = budget[18 + heap] + atol(getenv("FREE_BYTES"));
}

static Lookup real_vkGetDeviceProcAddr;
static void* vkGetDeviceProcAddr(void* device, const char* name);

static void* wrapped(const char* name, void* real) {
#define OFFER(own) if (real && !strcmp(name, #own)) return real_##own = real, (void*)own;
    OFFER(vkCreateBuffer) OFFER(vkDestroyBuffer) OFFER(vkAllocateMemory) OFFER(vkFreeMemory)
    OFFER(vkCreateComputePipelines) OFFER(vkDestroyPipeline) OFFER(vkQueueSubmit) OFFER(vkCreateDevice)
    OFFER(vkWaitSemaphores) OFFER(vkGetDeviceProcAddr) OFFER(vkGetPhysicalDeviceMemoryProperties2)
    return real;
}

static void* vkGetDeviceProcAddr(void* device, const char* name) {
    return wrapped(name, real_vkGetDeviceProcAddr(device, name));
}

static void* real(const char* name) { return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name); }

void* vk_icdGetInstanceProcAddr(void* instance, const char* name) {
    return wrapped(name, ((Lookup)real("vk_icdGetInstanceProcAddr"))(instance, name));
}

// An older loader finds the functions of newer extensions through this.
void* vk_icdGetPhysicalDeviceProcAddr(void* instance, const char* name) {
    return ((Lookup)real("vk_icdGetPhysicalDeviceProcAddr"))(instance, name);
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
    return ((int (*)(uint32_t*))real("vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}
