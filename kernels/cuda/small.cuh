// The sort for a few thousand keys: each key's place is the number of keys that belong before it.
//
// It takes two launches, where the radix sort would take six or ten launches of a few blocks. The
// first sorts chunks of the input, and the second merges them. Both give each key a warp.
#pragma once
#include "common.cuh"

// There are at most 32 chunks, one for each lane of `place`.
constexpr u32 CHUNK_KEYS = 256;

// Whether the key at index `i` belongs before the one at index `j`. Equal keys keep their order.
template <class K>
__device__ bool precedes(K key, u32 i, K other, u32 j) {
    return i < j ? key <= other : key < other;
}

// Copies each key, encoded, to its place in its chunk of the spare buffer.
template <class K, class V>
__device__ void stash(size_t n, const K *keys, K *spare_keys, const V *values, V *spare_values,
                      Kind kind) {
    const u32 own = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    if (own >= n) return;
    const u32 lane = threadIdx.x % 32;
    const u32 first = own / CHUNK_KEYS * CHUNK_KEYS;
    const Order<K> order(kind);
    const K key = order.encode(keys[own]);
    u32 before = 0;
#pragma unroll
    for (u32 row = 0; row < CHUNK_KEYS; row += 32) {
        const u32 i = first + row + lane;
        // Every lane loads, so that no branch keeps the loads from being in flight together.
        const K other = order.encode(keys[i < n ? i : own]);
        before += i < n && precedes(other, i, key, own);
    }
    before = warp_scan(before);
    if (lane != 31) return;
    spare_keys[first + before] = key;
    if constexpr (HAS_VALUES<V>) spare_values[first + before] = values[own];
}

// Copies each stashed key back to its place. Each lane does a binary search of one chunk.
template <class K, class V>
__device__ void place(size_t n, K *keys, const K *spare_keys, V *values, const V *spare_values,
                      Kind kind) {
    const u32 own = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    if (own >= n) return;
    const u32 lane = threadIdx.x % 32;
    const u32 first = lane * CHUNK_KEYS;
    const u32 end = min(first + CHUNK_KEYS, u32(n));
    const K key = spare_keys[own];
    u32 before = 0;
#pragma unroll
    for (u32 step = CHUNK_KEYS; step > 0; step /= 2) {
        const u32 i = first + before + step - 1;
        if (i < end && precedes(spare_keys[i], i, key, own)) before += step;
    }
    before = warp_scan(before);
    if (lane != 31) return;
    keys[before] = Order<K>(kind).decode(key);
    if constexpr (HAS_VALUES<V>) values[before] = spare_values[own];
}
