/* libcuda.so.1 of the simulated GPU: the calls that describe it. device.sh adds every other as a refusal. */

#include "device.h"

enum { INVALID_VALUE = 1, NOT_INITIALIZED = 3, INVALID_DEVICE = 101, NOT_FOUND = 500, NOT_SUPPORTED = 801 };

struct entry_point {
    const char *name;
    void *address;
};
extern const struct entry_point entry_points[] __attribute__((visibility("hidden")));

static const struct {
    int code;
    const char *name, *text;
} errors[] = {
    {SUCCESS, "CUDA_SUCCESS", "no error"},
    {INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {NOT_INITIALIZED, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {NOT_FOUND, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported: the GPU is simulated"},
};

/* By CUdevice_attribute. Limits are those that every GPU since Maxwell meets; any other attribute is 0. */
static const int attributes[] = {
    [1] = 1024,       /* threads in a block */
    [2] = 1024,       /* block, x */
    [3] = 1024,       /* block, y */
    [4] = 64,         /* block, z */
    [5] = 2147483647, /* grid, x */
    [6] = 65535,      /* grid, y */
    [7] = 65535,      /* grid, z */
    [8] = 49152,      /* shared memory of a block */
    [9] = 65536,      /* constant memory */
    [10] = 32,        /* warp size */
    [12] = 65536,     /* registers of a block */
    [13] = 1500000,   /* clock, kHz */
    [16] = 64,        /* multiprocessors */
    [33] = 1,         /* PCI bus */
    [39] = 1024,      /* threads of a multiprocessor */
    [41] = 1,         /* unified addressing */
    [75] = MAJOR,
    [76] = MINOR,
    [81] = 65536, /* shared memory of a multiprocessor */
    [82] = 65536, /* registers of a multiprocessor */
    [97] = 49152, /* shared memory of a block, on request */
};

static int initialized;

/* What is wrong with a question about `device`, whose answer goes to `out`. */
static int fault(const void *out, int device) {
    if (!initialized) return NOT_INITIALIZED;
    if (!out) return INVALID_VALUE;
    return device ? INVALID_DEVICE : SUCCESS;
}

static int number(int *out, int device, int value) {
    int status = fault(out, device);
    if (!status) *out = value;
    return status;
}

static int text(char *out, int size, int device, const char *value) {
    int status = size > 0 ? fault(out, device) : INVALID_VALUE;
    if (!status) snprintf(out, size, "%s", value);
    return status;
}

int cuInit(unsigned flags) {
    if (flags) return INVALID_VALUE;
    initialized = 1;
    return SUCCESS;
}

int cuDriverGetVersion(int *version) {
    if (!version) return INVALID_VALUE;
    *version = CUDA;
    return SUCCESS;
}

int cuDeviceGetCount(int *count) { return number(count, 0, 1); }
int cuDeviceGet(int *device, int ordinal) { return number(device, ordinal, 0); }
int cuDeviceGetName(char *name, int size, int device) { return text(name, size, device, NAME); }
int cuDeviceGetPCIBusId(char *id, int size, int device) { return text(id, size, device, "0000:" BUS); }

int cuDeviceGetAttribute(int *value, unsigned attribute, int device) {
    return number(value, device, attribute < COUNT(attributes) ? attributes[attribute] : 0);
}

int cuDeviceComputeCapability(int *major, int *minor, int device) {
    int status = number(major, device, MAJOR);
    return status ? status : number(minor, device, MINOR);
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    int status = fault(bytes, device);
    if (!status) *bytes = MEMORY;
    return status;
}

int cuDeviceGetUuid_v2(char uuid[16], int device) {
    int status = fault(uuid, device);
    if (!status) memset(uuid, 0x51, 16); /* as UUID spells it */
    return status;
}

int cuDeviceGetUuid(char uuid[16], int device) { return cuDeviceGetUuid_v2(uuid, device); }

static int describe(int code, const char **out, int by_name) {
    if (!out) return INVALID_VALUE;
    *out = NULL;
    for (size_t at = 0; at < COUNT(errors); at++)
        if (errors[at].code == code) *out = by_name ? errors[at].name : errors[at].text;
    return *out ? SUCCESS : INVALID_VALUE;
}

int cuGetErrorName(int code, const char **name) { return describe(code, name, 1); }
int cuGetErrorString(int code, const char **string) { return describe(code, string, 0); }

/* The latest of `name`, `name`_v2 and so on, which sort in that order. */
static void *latest(const char *name) {
    void *address = NULL;
    size_t length = strlen(name);
    for (const struct entry_point *each = entry_points; each->name; each++) {
        if (strncmp(each->name, name, length)) continue;
        const char *suffix = each->name + length;
        if (!*suffix || !strncmp(suffix, "_v", 2)) address = each->address;
    }
    return address;
}

int cuGetProcAddress(const char *name, void **address, int version, unsigned long long flags) {
    (void)flags; /* they choose between default streams, and there is no stream */
    if (!name || !address || version > CUDA) return INVALID_VALUE;
    /* Of the calls that answer, only this one has changed its parameters since it could be asked for. */
    int before_v2 = version < 12000 && !strcmp(name, "cuGetProcAddress");
    *address = before_v2 ? (void *)cuGetProcAddress : latest(name);
    return *address ? SUCCESS : NOT_FOUND;
}

/* This version reports a missing name in `missing`, and succeeds. */
int cuGetProcAddress_v2(const char *name, void **address, int version, unsigned long long flags, int *missing) {
    int status = cuGetProcAddress(name, address, version, flags);
    if (missing) *missing = status == NOT_FOUND;
    return status == NOT_FOUND ? SUCCESS : status;
}
