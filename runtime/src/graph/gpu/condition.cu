// ptx: condition.ptx -arch=sm_50

// A conditional node reads a value that only device code can set.
extern "C" __global__ void set_condition(cudaGraphConditionalHandle condition, const unsigned* flag) {
    cudaGraphSetConditional(condition, *flag != 0);
}
