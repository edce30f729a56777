// ptx: which.sm_75.ptx -arch=sm_75
// ptx: which.sm_90a.ptx -arch=sm_90a

extern "C" __global__ void which(int* out) { *out = __CUDA_ARCH__; }
