// ptx: kernels.ptx -arch=sm_75

__device__ size_t thread() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

extern "C" {
// No two of these commute, so a wrong order shows in the result.
__global__ void mix(size_t n, unsigned salt, const unsigned* x, unsigned* y) {
    if (thread() < n) y[thread()] = 31 * y[thread()] + (x ? x[thread()] : 0) + salt;
}

// Reads at once and writes after a pause, so it overtakes a predecessor that it does not wait for.
__global__ void slow_step(size_t n, long long cycles, const unsigned* __restrict__ x, unsigned* __restrict__ y) {
    if (thread() >= n) return;
    unsigned value = x[n - 1 - thread()];
    for (long long start = clock64(); clock64() - start < cycles;) {}
    y[thread()] = 3 * value + 1;
}

__global__ void count_down(unsigned* counter) { *counter -= 1; }

__global__ void poke(unsigned* address, unsigned value) { *address = value; }
}
