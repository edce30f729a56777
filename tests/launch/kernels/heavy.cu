// ptx: heavy.ptx -arch=sm_75
// Kernels that want more registers than a large block can have.

__device__ __forceinline__ void churn(float* y, int rounds) {
    float r[72];
#pragma unroll
    for (int i = 0; i < 72; i++) r[i] = y[i * 1024 + threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < 72; i++) r[i] = fmaf(r[i], r[(i + 7) % 72], 0.25f);
    }
#pragma unroll
    for (int i = 0; i < 72; i++) y[i * 1024 + threadIdx.x] = r[i];
}

extern "C" __global__ void heavy(float* y, int rounds) { churn(y, rounds); }
extern "C" __global__ void __launch_bounds__(128) heavy_bounded(float* y, int rounds) { churn(y, rounds); }
