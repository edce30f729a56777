// It builds without CUDA's headers, so it uses clang's own attributes and built-in functions.

struct Range {
    float low, high;
};

template <class T>
__attribute__((global)) void clamp(unsigned long n, Range range, const T* x, T* y) {
    unsigned long block = __nvvm_read_ptx_sreg_ctaid_x();
    unsigned long i = block * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
    if (i < n) y[i] = x[i] < range.low ? range.low : x[i] > range.high ? range.high : x[i];
}

template __attribute__((global)) void clamp(unsigned long, Range, const float*, float*);
