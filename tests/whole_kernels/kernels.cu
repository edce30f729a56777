// ptx: kernels.ptx -arch=sm_75
// ptx: unoptimised.ptx -arch=sm_75 -Xcicc -O0
#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void
using u64 = unsigned long long;
constexpr unsigned ALL = ~0u;

__device__ size_t global_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ size_t grid_size() { return size_t(gridDim.x) * blockDim.x; }

// Gives every thread the block's values combined. The block is whole warps.
template <class T, class F>
__device__ T across_block(T x, F combine) {
    __shared__ T warps[32];
    for (int step = 16; step > 0; step /= 2) x = combine(x, __shfl_xor_sync(ALL, x, step));
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = x;
    __syncthreads();
    x = warps[0];
    for (unsigned warp = 1; warp < blockDim.x / 32; warp++) x = combine(x, warps[warp]);
    __syncthreads();
    return x;
}

KERNEL reduce(size_t n, const int *x, long long *total) {
    long long sum = 0;
    for (size_t i = global_index(); i < n; i += grid_size()) sum += x[i];
    sum = across_block(sum, [](long long a, long long b) { return a + b; });
    if (threadIdx.x == 0) atomicAdd(reinterpret_cast<u64 *>(total), sum);
}

// A prefix sum in one pass, by decoupled look-back. `state` is a counter, then a word a tile.
KERNEL scan(size_t n, unsigned *x, u64 *state) {
    constexpr u64 OWN = 1ull << 32, RUNNING = 2ull << 32;
    extern __shared__ unsigned sums[];
    __shared__ unsigned tile, before;
    if (threadIdx.x == 0) tile = atomicAdd(state, 1);
    __syncthreads();
    const size_t i = size_t(tile) * blockDim.x + threadIdx.x;
    unsigned sum = sums[threadIdx.x] = i < n ? x[i] : 0;
    for (unsigned step = 1; step < blockDim.x; step *= 2) {
        __syncthreads();
        if (threadIdx.x >= step) sum += sums[threadIdx.x - step];
        __syncthreads();
        sums[threadIdx.x] = sum;
    }
    if (threadIdx.x == blockDim.x - 1) {
        volatile u64 *status = state + 1;
        status[tile] = OWN | sum;
        before = 0;
        for (unsigned earlier = tile; earlier-- > 0;) {
            u64 seen;
            while ((seen = status[earlier]) == 0) __nanosleep(20);
            before += unsigned(seen);
            if (seen & RUNNING) break;
        }
        status[tile] = RUNNING | (before + sum);
    }
    __syncthreads();
    if (i < n) x[i] = before + sum;
}

KERNEL histogram(size_t n, const uchar4 *bytes, unsigned *bins) {
    __shared__ unsigned own[256];
    for (unsigned bin = threadIdx.x; bin < 256; bin += blockDim.x) own[bin] = 0;
    __syncthreads();
    for (size_t i = global_index(); i < n; i += grid_size()) {
        const uchar4 four = bytes[i];
        for (unsigned byte : (unsigned[]){four.x, four.y, four.z, four.w}) atomicAdd(&own[byte], 1);
    }
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < 256; bin += blockDim.x) atomicAdd(&bins[bin], own[bin]);
}

KERNEL matmul(size_t m, size_t k, size_t n, const float *a, const float *b, float *c) {
    __shared__ float left[16][16], right[16][16];
    const unsigned x = threadIdx.x, y = threadIdx.y;
    const size_t row = size_t(blockIdx.y) * 16 + y, column = size_t(blockIdx.x) * 16 + x;
    float sum = 0;
    for (size_t at = 0; at < k; at += 16) {
        left[y][x] = row < m && at + x < k ? a[row * k + at + x] : 0;
        right[y][x] = at + y < k && column < n ? b[(at + y) * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < 16; i++) sum = fmaf(left[y][i], right[i][x], sum);
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}

KERNEL softmax(size_t columns, float *rows) {
    float *row = rows + blockIdx.x * columns, most = -INFINITY, sum = 0;
    for (size_t i = threadIdx.x; i < columns; i += blockDim.x) most = fmaxf(most, row[i]);
    most = across_block(most, [](float a, float b) { return fmaxf(a, b); });
    for (size_t i = threadIdx.x; i < columns; i += blockDim.x) sum += row[i] = expf(row[i] - most);
    sum = across_block(sum, [](float a, float b) { return a + b; });
    for (size_t i = threadIdx.x; i < columns; i += blockDim.x) row[i] /= sum;
}

__constant__ int WEIGHTS[7];

// Seven points of a cube that wraps round, one thread a cell.
KERNEL stencil(size_t side, const int *in, int *out) {
    const size_t x = global_index(), y = size_t(blockIdx.y) * blockDim.y + threadIdx.y,
                 z = size_t(blockIdx.z) * blockDim.z + threadIdx.z, back = side - 1;
    if (x >= side || y >= side || z >= side) return;
    auto at = [&](size_t x, size_t y, size_t z) { return (z % side * side + y % side) * side + x % side; };
    const size_t points[] = {at(x, y, z),        at(x + 1, y, z), at(x + back, y, z), at(x, y + 1, z),
                             at(x, y + back, z), at(x, y, z + 1), at(x, y, z + back)};
    int sum = 0;
    for (int i = 0; i < 7; i++) sum += WEIGHTS[i] * in[points[i]];
    out[points[0]] = sum;
}

struct Shape {
    __device__ virtual int area(int size) const = 0;
};
struct Square : Shape {
    __device__ int area(int size) const override { return size * size; }
};
struct Staircase : Shape {
    __device__ __noinline__ int area(int size) const override { return size ? size + area(size - 1) : 0; }
};

// Recursion and virtual calls that part the lanes, which then meet in a shuffle.
KERNEL areas(int *out) {
    const Square square;
    const Staircase staircase;
    const Shape *volatile shapes[] = {&square, &staircase};
    const int area = shapes[threadIdx.x % 3 == 0]->area(threadIdx.x % 11);
    out[threadIdx.x] = __shfl_xor_sync(ALL, area, 1);
}

KERNEL report(int limit) {
    const int taken = printf("%d|%5d|%-5d|%05d|%+d|% d|%.3d|%u|%x|%#X|%#o|%lld|%llu|%hd|%c|%%|%*d\n", -1, 42,
                             42, -42, 7, 7, 5, -1, 255, 255, 8, -(1ll << 40), ~0ull, 70000, 'q', 4, 1);
    printf("%f|%.2f|%10.3f|%-6.1f|%e|%.0E|%g|%g|%g|%G|%#.0f|%a|%.2a|%f|%F|%08.2f\n", 1.5, 2.675, -3.14159, 2.5,
           12345.678, 1e-10, 0.0001, 1e-5, 123456789.0, 100.0, 3.0, 1.5, 0.1, INFINITY, -INFINITY, -1.5);
    printf("%s|%.2s|%6s|%-6s|%p|%p|%d\n", "text", "text", "ab", "ab", (void *)0, (void *)0x1234, taken);
    assert(limit < 10);
}
