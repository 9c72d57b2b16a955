/* Stands in for libcuda.so.1: one healthy GPU, and the call named by FAIL_CALL fails with the code FAIL_CODE. */
#include <stdlib.h>
#include <string.h>

static int status(const char *name) {
    const char *failing = getenv("FAIL_CALL");
    return failing && !strcmp(failing, name) ? atoi(getenv("FAIL_CODE")) : 0;
}

#define DONE return status(__func__)
static char handle[8];

int cuInit() { DONE; }
int cuDriverGetVersion(int *version) { *version = 12080; DONE; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; DONE; }
int cuDeviceGetCount(int *count) { *count = 1; DONE; }
int cuDeviceGetName(char *name) { strcpy(name, "Mock GPU"); DONE; }
int cuDeviceTotalMem_v2(size_t *bytes) { *bytes = 8ul << 30; DONE; }
/* Compute capability 8.6 and 28 multiprocessors. Any other attribute is taken for the shared memory. */
int cuDeviceGetAttribute(int *value, int key) { *value = key == 75 ? 8 : key == 76 ? 6 : key == 16 ? 28 : 101376; DONE; }
int cuDevicePrimaryCtxRetain(void **context) { *context = handle; DONE; }
int cuDevicePrimaryCtxRelease_v2() { DONE; }
int cuCtxSetCurrent() { DONE; }
int cuStreamCreateWithPriority(void **stream) { *stream = handle; DONE; }
int cuStreamDestroy_v2() { DONE; }
int cuStreamSynchronize() { DONE; }
int cuMemGetInfo_v2(size_t *available, size_t *total) { *available = *total = 8ul << 30; DONE; }
int cuMemAlloc_v2(unsigned long long *address) { *address = 4096; DONE; }
int cuMemFree_v2() { DONE; }
int cuMemsetD8Async() { DONE; }
int cuMemcpyHtoDAsync_v2() { DONE; }
int cuMemHostAlloc(void **memory, size_t bytes) { *memory = malloc(bytes); DONE; }
int cuMemHostGetDevicePointer_v2(unsigned long long *address) { *address = 4096; DONE; }
int cuMemFreeHost(void *memory) { free(memory); DONE; }
int cuLinkCreate_v2() { DONE; }

int cuGetErrorString(int code, const char **text) {
    *text = code == 226 ? "the driver's own words" : NULL;
    return code != 226;
}
