// ptx: plain.ptx -arch=sm_75
//
// The run-time module. The GPU tests also compile it to a cubin and a fatbin.

__device__ float bias = 0.5f;

extern "C" __global__ void axpy(size_t n, float a, const float* x, float* y) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void biased(size_t n, float a, const float* x, float* y) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + bias;
}

extern "C" __global__ void gather(float* y, const float* a, const short* b, const double* c, unsigned char d) {
    *y = *a + *b + (c ? *c : 1000) + d;
}
