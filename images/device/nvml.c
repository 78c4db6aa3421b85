/* libnvidia-ml.so.1 of the simulated GPU: the calls that describe it. device.sh adds every other as a refusal. */

#include "device.h"

#define ALSO(name, target) __typeof__(target) name __attribute__((alias(#target)))

enum { UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };

struct memory {
    unsigned long long total, free, used;
};

struct memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

struct pci {
    char short_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char id[32];
};

static char gpu;  /* its address is the handle */
static int users; /* NVML counts initializations, and stays up until as many shutdowns */

/* What is wrong with a question about `device`, whose answer goes to `out`. */
static int fault(const void *device, const void *out) {
    if (users <= 0) return UNINITIALIZED;
    return device == &gpu && out ? SUCCESS : INVALID_ARGUMENT;
}

static int number(void *device, int *out, int value) {
    int status = fault(device, out);
    if (!status) *out = value;
    return status;
}

static int text(void *device, char *out, unsigned size, const char *value) {
    int status = strlen(value) < size ? fault(device, out) : INSUFFICIENT_SIZE;
    if (!status) strcpy(out, value);
    return status;
}

int nvmlInit_v2(void) {
    __atomic_add_fetch(&users, 1, __ATOMIC_SEQ_CST);
    return SUCCESS;
}
ALSO(nvmlInit, nvmlInit_v2);

int nvmlInitWithFlags(unsigned flags) {
    (void)flags;
    return nvmlInit_v2();
}

int nvmlShutdown(void) {
    if (users <= 0) return UNINITIALIZED;
    __atomic_sub_fetch(&users, 1, __ATOMIC_SEQ_CST);
    return SUCCESS;
}

const char *nvmlErrorString(int code) {
    switch (code) {
    case SUCCESS: return "Success";
    case UNINITIALIZED: return "Uninitialized";
    case INVALID_ARGUMENT: return "Invalid Argument";
    case NOT_SUPPORTED: return "Not Supported";
    case NOT_FOUND: return "Not Found";
    case INSUFFICIENT_SIZE: return "Insufficient Size";
    default: return "Unknown Error";
    }
}

int nvmlSystemGetDriverVersion(char *out, unsigned size) { return text(&gpu, out, size, DRIVER); }
int nvmlSystemGetNVMLVersion(char *out, unsigned size) { return text(&gpu, out, size, "13." DRIVER); }
int nvmlSystemGetCudaDriverVersion_v2(int *version) { return number(&gpu, version, CUDA); }
ALSO(nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2);
int nvmlDeviceGetCount_v2(int *count) { return number(&gpu, count, 1); }
ALSO(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    int status = fault(index ? NULL : &gpu, device);
    if (!status) *device = &gpu;
    return status;
}
ALSO(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    if (!uuid) return INVALID_ARGUMENT;
    return strcmp(uuid, UUID) ? NOT_FOUND : nvmlDeviceGetHandleByIndex_v2(0, device);
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, void **device) {
    if (!id) return INVALID_ARGUMENT;
    const char *bus = id + strspn(id, "0"); /* the domain has four digits or eight */
    return strcmp(bus, ":" BUS) ? NOT_FOUND : nvmlDeviceGetHandleByIndex_v2(0, device);
}
ALSO(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2);

int nvmlDeviceGetIndex(void *device, int *index) { return number(device, index, 0); }
ALSO(nvmlDeviceGetMinorNumber, nvmlDeviceGetIndex);
int nvmlDeviceGetName(void *device, char *out, unsigned size) { return text(device, out, size, NAME); }
int nvmlDeviceGetUUID(void *device, char *out, unsigned size) { return text(device, out, size, UUID); }

int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) {
    int status = number(device, major, MAJOR);
    return status ? status : number(device, minor, MINOR);
}

int nvmlDeviceGetMemoryInfo(void *device, struct memory *out) {
    int status = fault(device, out);
    if (!status) *out = (struct memory){.total = MEMORY, .free = MEMORY};
    return status;
}

int nvmlDeviceGetMemoryInfo_v2(void *device, struct memory_v2 *out) {
    int status = fault(device, out);
    if (!status) *out = (struct memory_v2){.version = out->version, .total = MEMORY, .free = MEMORY};
    return status;
}

int nvmlDeviceGetPciInfo_v3(void *device, struct pci *out) {
    int status = fault(device, out);
    if (!status) *out = (struct pci){.short_id = "0000:" BUS, .bus = 1, .device_id = 0x10de, .id = "00000000:" BUS};
    return status;
}
