// How a block's warps write a sorted tile to global memory.
#pragma once
#include "tile.cuh"

// In each turn, each warp takes a window of 32 slots.
//
// A store to only a part of a 32-byte sector is slow. So the windows overlap, and each sector is
// left to the window in whose stride it starts. Only the ends of a digit's run then split a sector.
template <class K, class V>
class Windows {
    static constexpr u32 SECTOR_BYTES = 32;
    static constexpr u32 SMALLEST = HAS_VALUES<V> && sizeof(V) < sizeof(K) ? sizeof(V) : sizeof(K);

    // These three are in slots.
    static constexpr u32 SECTOR = SECTOR_BYTES / SMALLEST;
    static constexpr u32 STRIDE = 32 - (SECTOR - 1);
    static constexpr int TURN = SWEEP_WARPS * STRIDE;

    // The number of slots before this lane's.
    __device__ static u32 place(int turn) {
        return threadIdx.x / 32 * STRIDE + threadIdx.x % 32 + turn * TURN;
    }

public:
    static constexpr int MAX_TURNS = (Tile<K, V>::SIZE + TURN - 1) / TURN;

    // The number of turns in which this lane has one of a tile's `len` slots.
    __device__ static int turns(u32 len) { return (len + TURN - 1 - min(place(0), len)) / TURN; }

    __device__ static u32 slot(int turn) { return 1 + place(turn); }

    // Where the item in this lane's slot belongs, given the shift of its digit.
    template <class T>
    __device__ static T *address(T *target, int turn, size_t shift) {
        return computed_once(target + slot(0)) + shift + turn * TURN;
    }

    // Whether this lane is the one to write its item, rather than a lane of another window.
    template <class T>
    __device__ static bool owns(const T *address, int turn) {
        constexpr u32 ITEM = sizeof(T);
        u32 into_sector = size_t(address) & (SECTOR - 1) * ITEM;
        // A sector that starts before the tile counts as starting with it.
        if (turn == 0) into_sector = min(into_sector, place(0) * ITEM);
        const u32 start = threadIdx.x % 32 * ITEM - into_sector;
        return start < STRIDE * ITEM;
    }
};

// Writes the items that this lane's `tags` name in `staged`, which is the tile's keys or values.
template <class K, class V, class T, int TURNS>
__device__ void gather(T *target, const Tile<K, V> &tile, const T *staged,
                       const u32 (&tags)[TURNS]) {
    constexpr int BATCH = 4;  // Turns whose loads are in flight together.
    const Windows<K, V> windows;
    const int turns = windows.turns(tile.len);
#pragma unroll
    for (int first = 0; first < TURNS; first += BATCH) {
        if (first >= turns) break;
        const int end = min(first + BATCH, TURNS);
        T items[TURNS];
        T *addresses[TURNS];
#pragma unroll
        for (int turn = first; turn < end; turn++) {
            u32 tag = tags[turn];
            asm volatile("" : "+r"(tag));  // Or its halves would be kept for the next gather.
            items[turn] = staged[tile.tag_origin(tag)];
            addresses[turn] = windows.address(target, turn, tile.shift[tile.tag_digit(tag)]);
        }
#pragma unroll
        for (int turn = first; turn < end; turn++) {
            T *address = addresses[turn];
            if ((turn < turns) & windows.owns(address, turn)) *address = items[turn];
        }
    }
}
