// ptx: variables.ptx -arch=sm_75

__constant__ float weights[3] = {1, 10, 100};
__device__ unsigned long long launches;

namespace tuning {
__device__ int bias = -7;
}

extern "C" __global__ void weigh(size_t n, float* y) {
    if (threadIdx.x < n) y[threadIdx.x] = weights[threadIdx.x % 3] + tuning::bias;
}

// Counts itself after `delay` steps that cannot be skipped, so that a read that does not wait is early.
extern "C" __global__ void count(unsigned delay) {
    for (volatile unsigned step = 0; step < delay; step = step + 1) {}
    atomicAdd(&launches, 1);
}
