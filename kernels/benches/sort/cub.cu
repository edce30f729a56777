// CUB's radix sort behind a C interface, for the benchmark to race against.
#include <cub/device/device_radix_sort.cuh>

// With no scratch space it only sets `*scratch_bytes`. With no values it sorts bare keys.
template <class K>
int sort(void *scratch, size_t *scratch_bytes, const K *keys, K *sorted_keys, const unsigned *values,
         unsigned *sorted_values, int n, cudaStream_t stream) {
    constexpr int BITS = 8 * sizeof(K);
    using Sort = cub::DeviceRadixSort;
    return values ? Sort::SortPairs(scratch, *scratch_bytes, keys, sorted_keys, values,
                                    sorted_values, n, 0, BITS, stream)
                  : Sort::SortKeys(scratch, *scratch_bytes, keys, sorted_keys, n, 0, BITS, stream);
}

extern "C" {
int cub_version = CUB_VERSION;
auto cub_sort_i32 = sort<int>;
auto cub_sort_i64 = sort<long long>;
auto cub_sort_f32 = sort<float>;
auto cub_sort_f64 = sort<double>;
}
