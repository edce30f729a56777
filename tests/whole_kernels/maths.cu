// ptx: maths.ptx -arch=sm_75
#include <cuda_fp16.h>

// Eight functions of each value, from the library that nvcc inlines.
template <class T>
__device__ void functions(size_t n, const T *x, T *y) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const T a = x[i];
    const T results[] = {exp(a), log(a), sin(a), cos(a), tanh(a), atan(a), cbrt(a), pow(a, T(1.7))};
    for (int f = 0; f < 8; f++) y[8 * i + f] = results[f];
}

extern "C" __global__ void maths_f32(size_t n, const float *x, float *y) { functions(n, x, y); }
extern "C" __global__ void maths_f64(size_t n, const double *x, double *y) { functions(n, x, y); }

extern "C" __global__ void halves(size_t n, const __half2 *x, __half2 *y) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = __hfma2(x[i], __lowhigh2highlow(x[i]), h2sqrt(__habs2(y[i])));
}
