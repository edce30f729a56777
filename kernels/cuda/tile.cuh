// A tile: the part of the input that one block sorts by one digit, in shared memory.
#pragma once
#include "common.cuh"

constexpr u32 SWEEP_THREADS = 384;
constexpr u32 SWEEP_WARPS = SWEEP_THREADS / 32;

// Blocks for each SM. Few long tiles beat many short ones, because each digit's run in a tile ends
// with a store to a part of a sector, which is slow. Pairs have twice as many of those.
template <class V>
constexpr u32 SWEEP_BLOCKS = HAS_VALUES<V> ? 1 : 2;

// The most keys for each thread. The registers hold this many, and more are hardly quicker.
template <class K, class V>
constexpr int MAX_ROWS = sizeof(K) == 4 && sizeof(V) == 4 ? 48 : 44;
template <class K>
constexpr int MAX_ROWS<K, None> = sizeof(K) == 4 ? 42 : 22;

// A block's shared memory. A launch has only what its rows need (`tile_bytes` in plan.rs).
//
// A tile sorts entries. A bare key is its own entry. A pair's entry is a tag, whose upper half is
// its digit and whose lower half is its origin, which grows with its place in the input. The keys
// and then the values are gathered by origin, through the same memory. So a tile has room for about
// as many pairs as keys, and the longer it is, the longer are the runs in which it is written.
template <class K, class V>
struct Tile {
    using Entry = std::conditional_t<HAS_VALUES<V>, u32, K>;
    static constexpr u32 SIZE = MAX_ROWS<K, V> * SWEEP_THREADS;

    size_t shift[RADIX];  // For each digit, a key's index in the output minus its slot in the tile.
    u32 warp_totals[RADIX / 32];
    // Each step reads these anew. Otherwise the compiler would keep what it derives from them for
    // every row, from one step to the next, and run out of registers.
    u32 index, len, pass;
    union {
        struct {
            u32 cursors[SWEEP_WARPS][RADIX];  // Each warp's count of a digit, then its next slot.
            Entry entries[1 + SIZE];  // Slot 0 is zero, so that every entry has one before it.
        };
        K keys[SIZE];    // By origin, once the tags have left.
        V values[SIZE];  // By origin, once the keys have left.
    };

    __device__ static Entry make_entry(K key, u32 origin, u32 pass) {
        if constexpr (HAS_VALUES<V>) return digit(key, pass) << 16 | origin;
        else return key;
    }
    __device__ static u32 tag_digit(u32 tag) { return digit(tag, 2); }
    __device__ static u32 tag_origin(u32 tag) { return __byte_perm(tag, 0, 0x4410); }

    // Whether two neighbours are the wrong way round.
    __device__ static bool misplaced(Entry before, Entry entry, u32 pass) {
        // Bare keys need no stability for its own sake, only the order that earlier passes made.
        const u32 unsorted_bits = HAS_VALUES<V> ? 0 : 8 * (sizeof(K) - 1 - pass);
        const Entry sorted = ~Entry(0) >> unsorted_bits;
        return (before & sorted) > (entry & sorted);
    }

    // An insertion sort for one thread. No entry is more than a warp's width from its slot.
    __device__ void repair() {
#pragma unroll 1
        for (u32 next = 1; next <= len; next++)
#pragma unroll 1
            for (u32 slot = next; misplaced(entries[slot - 1], entries[slot], pass); slot--) {
                const Entry later = entries[slot];
                entries[slot] = entries[slot - 1];
                entries[slot - 1] = later;
            }
    }
};
