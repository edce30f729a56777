// ptx: leaky_relu.ptx -arch=sm_75

template <class T>
__global__ void leaky_relu(size_t n, T slope, const T* x, T* y) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] < 0 ? slope * x[i] : x[i];
}

template __global__ void leaky_relu(size_t, float, const float*, float*);
template __global__ void leaky_relu(size_t, double, const double*, double*);
