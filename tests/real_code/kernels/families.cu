// ptx: families.ptx -arch=sm_75

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define ELEMENTWISE(name, A, B, result)                                  \
    extern "C" __global__ void name(size_t n, A a, const A* x, B* y) {   \
        size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;        \
        if (i < n) y[i] = result;                                        \
    }

ELEMENTWISE(plus_f32, float, float, x[i] + a)
ELEMENTWISE(plus_f64, double, double, x[i] + a)
ELEMENTWISE(plus_f16, __half, __half, x[i] + a)
ELEMENTWISE(times_f32, float, float, x[i] * a)
ELEMENTWISE(times_f64, double, double, x[i] * a)
ELEMENTWISE(times_f16, __half, __half, x[i] * a)
#if __CUDA_ARCH__ >= 800
ELEMENTWISE(plus_bf16, __nv_bfloat16, __nv_bfloat16, x[i] + a)
ELEMENTWISE(times_bf16, __nv_bfloat16, __nv_bfloat16, x[i] * a)
#endif

ELEMENTWISE(f32_to_i32, float, int, x[i] * a)
ELEMENTWISE(i32_to_f64, int, double, x[i] * a)
