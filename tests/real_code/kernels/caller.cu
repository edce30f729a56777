// ptx: caller.ptx -arch=sm_75 -rdc=true

extern __device__ float cube(float x);

extern "C" __global__ void axpy(size_t n, float a, const float* x, float* y) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * cube(x[i]);
}
