// ptx: callee.ptx -arch=sm_75 -rdc=true

__device__ float cube(float x) { return x * x * x; }
