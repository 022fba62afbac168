// Loaded in front of Mesa's stand-in for the kernel, which answers a query of a timeline without writing a
// value. wgpu would then read whatever was on the stack. This says that all work is done.
#include <stdint.h>

int drmSyncobjQuery(int fd, uint32_t* handles, uint64_t* points, uint32_t count) {
    while (count--) points[count] = INT64_MAX;
    return 0;
}
