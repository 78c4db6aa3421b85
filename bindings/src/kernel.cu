__global__ void increment(int *values) { values[threadIdx.x] += 1; }

extern "C" int kernel_version(void) { return CUDART_VERSION; }
