// ptx: modern.ptx -arch=sm_90
#include <cooperative_groups.h>
#include <cuda.h>

namespace cg = cooperative_groups;

// Each block reads its neighbour's index from that block's shared memory.
__device__ void rotate(unsigned* out) {
    __shared__ unsigned index;
    cg::cluster_group cluster = cg::this_cluster();
    index = blockIdx.x;
    cluster.sync();
    out[blockIdx.x] = *cluster.map_shared_rank(&index, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
}

extern "C" {
__global__ void any_cluster(unsigned* out) { rotate(out); }
__global__ void __cluster_dims__(4) cluster_of_four(unsigned* out) { rotate(out); }
__global__ void __launch_bounds__(32, 1, 2) at_most_two(unsigned* out) { rotate(out); }

// Every block sees every other's count, which takes a barrier across the grid.
__global__ void count_together(unsigned* total, unsigned* seen) {
    if (threadIdx.x == 0) atomicAdd(total, 1);
    cg::this_grid().sync();
    if (threadIdx.x == 0) seen[blockIdx.x] = *total;
}

// Copies the 8 x 8 tile at (x, y) through the tensor memory accelerator. One thread.
__global__ void copy_tile(int x, const __grid_constant__ CUtensorMap map, int y, int* out) {
    __shared__ alignas(128) int tile[64];
    __shared__ alignas(8) unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(tile), arrived = __cvta_generic_to_shared(&barrier);
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(arrived) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 256;" ::"r"(arrived) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(to), "l"(&map), "r"(x), "r"(y), "r"(arrived) : "memory");
    for (unsigned done = 0; !done;) {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(arrived) : "memory");
    }
#pragma unroll 1
    for (int i = 0; i < 64; i++) out[i] = tile[i];
}
}
