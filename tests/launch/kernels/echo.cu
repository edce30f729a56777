// ptx: echo.ptx -arch=sm_75
// Kernels that copy their parameters, byte for byte, to `out`.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T> __device__ void put(unsigned char*& out, T value) {
    memcpy(out, &value, sizeof value);
    out += sizeof value;
}

template <typename... T> __device__ void echo(unsigned char* out, T... values) { (put(out, values), ...); }

enum class Mode : unsigned char { Off, On = 200 };
enum Sign { Minus = -1, Plus = 1 };
struct Empty {};
struct Padded { bool flag; double weight; Mode mode; short pair[2]; Sign sign; };
struct __attribute__((packed)) Packed { unsigned char tag; unsigned value; };
struct alignas(64) Wide { unsigned words[16]; };
struct Largest { unsigned words[8189]; };

extern "C" {
__global__ void integers(unsigned char* out, signed char a, short b, int c, long long d, unsigned char e,
                         unsigned short f, unsigned g, size_t h, bool i, __int128 j) {
    echo(out, a, b, c, d, e, f, g, h, i, j);
}

__global__ void floats(unsigned char* out, __half a, float b, __nv_bfloat16 c, double d) { echo(out, a, b, c, d); }

__global__ void structs(unsigned char* out, Empty, Padded a, Mode b, Packed c, Wide d, float3 e, float4 f, float g) {
    echo(out, a.flag, a.weight, a.mode, a.pair[0], a.pair[1], a.sign, b, c, d, e, f, g);
}

__global__ void largest(unsigned* out, const __grid_constant__ Largest all) {
    for (size_t i = threadIdx.x; i < 8189; i += blockDim.x) out[i] = all.words[i];
}

// Writes each pointer's first element, or -1 for null.
__global__ void pointers(int* out, const int* a, int* b, const int* c, int* d) {
    const int* all[] = {a, b, c, d};
    for (int i = 0; i < 4; i++) out[i] = all[i] ? *all[i] : -1;
    if (b) *b += 100;
    if (d) *d += 100;
}

__global__ void geometry(unsigned* out) {
    unsigned shared;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared));
    echo(reinterpret_cast<unsigned char*>(out), gridDim, blockDim, shared);
}

__global__ void nothing() {}
}
