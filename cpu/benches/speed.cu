// ptx: speed.ptx -arch=sm_75

extern "C" __global__ void saxpy(size_t n, float a, const float *x, float *y) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

// Shared memory and barriers, so this one pays for the race check.
extern "C" __global__ void block_sums(size_t n, float a, const float *x, float *sums) {
    __shared__ float tile[256];
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = i < n ? a * x[i] : 0;
    for (unsigned step = 128; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) tile[threadIdx.x] += tile[threadIdx.x + step];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = tile[0];
}

extern "C" __global__ void endless(size_t n, float a, const float *x, float *y) {
    for (size_t i = threadIdx.x; a > 0; i = (i + 1) & (n - 1)) y[i] += x[i];
}
