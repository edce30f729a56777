// One pass of the radix sort, after Adinets and Merrill's Onesweep: a block sorts a tile by one
// digit in shared memory, learns from earlier tiles where each digit's run belongs, and writes it.
#pragma once
#include "chain.cuh"
#include "tile.cuh"
#include "windows.cuh"

// How the host cuts the input into tiles.
struct Shape {
    u32 rows;          // Keys for each thread, up to `MAX_ROWS`.
    u32 portion_bits;  // A portion is 2^portion_bits tiles.
    u32 lane_flip;     // Zero. Tests deal keys to lanes backwards with 31, to reach `Tile::repair`.
};

// If this many lanes share a digit with their neighbour, atomics are too slow for ranking.
constexpr int MANY_EQUAL_LANES = 6;

// With one block on each SM of a large GPU, a tile starts about when the one this far back ends.
constexpr u32 TILES_AHEAD = 128;

// Has the block fetch `len` items into the L2 cache, without waiting for them.
template <class T>
__device__ void prefetch(const T *items, u32 len) {
    constexpr u32 LINE = 128 / sizeof(T);
#pragma unroll 1
    for (u32 i = threadIdx.x * LINE; i < len; i += SWEEP_THREADS * LINE)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(items + i));
}

// Gives each live lane the next slot for its digit, in lane order. The whole warp must call it.
// It is slow when many digits differ, whereas atomics are slow when many are equal.
__device__ inline u32 claim_together(u32 *cursors, u32 digit, bool live) {
    const u32 lane = threadIdx.x % 32;
    const u32 peers = __match_any_sync(ALL_LANES, live ? digit : RADIX);
    const u32 slot = cursors[digit] + __popc(peers & ((1u << lane) - 1));
    __syncwarp();
    if (live && peers >> lane == 1) cursors[digit] = slot + 1;
    __syncwarp();
    return slot;
}

// Moves one tile from the keys to the spare buffer or back. One block for each tile.
template <class K, class V>
__device__ void sweep(size_t n, K *keys, K *spare_keys, V *values, V *spare_values, Ledger *ledger,
                      Kind kind, Shape shape, u32 pass) {
    constexpr int ROWS = MAX_ROWS<K, V>;
    extern __shared__ __align__(16) u8 shared[];
    auto &tile = *reinterpret_cast<Tile<K, V> *>(shared);
    const u32 thread = threadIdx.x;
    const u32 lane = thread % 32;
    const u32 warp = thread / 32;
    const u32 size = shape.rows * SWEEP_THREADS;

    // Tiles go out in the order that blocks start, so a block only waits for ones that are running.
    u32 passes = ledger->varying;
    if (thread == 0) {
        tile.index = atomicAdd(&ledger->tickets[pass], 1);
        tile.len = min(n - size_t(tile.index) * size, size_t(size));
        tile.pass = pass;
        tile.entries[0] = 0;
    }
    // Digits that never vary are skipped. If that leaves an odd number of passes, one is added, so
    // that the keys do not end in the spare buffer.
    if (__popc(passes) % 2) passes |= passes + 1;
    if (!(passes >> pass & 1)) return;
    const u32 passes_done = __popc(passes & ((1 << pass) - 1));
    const bool odd = passes_done % 2;
    u32 *cursors = tile.cursors[warp];
#pragma unroll
    for (u32 d = 0; d < RADIX; d += 32) cursors[d + lane] = 0;
    __syncthreads();

    // 1. Load. Each warp takes an unbroken stretch, in rows of 32, and counts its digits.
    const u32 stretch = 32 * shape.rows;
    const u32 column = lane ^ shape.lane_flip;
    auto tile_start = [&] { return size_t(tile.index) * size; };
    auto warp_len = [&] { return min(int(tile.len - warp * stretch), int(stretch)); };
    auto live = [&](int row, int warp_len) { return 32 * row < warp_len - int(column); };
    auto load = [&](auto &items, const auto *source) {
        source = computed_once(source + tile_start() + (warp * stretch + column));
        const int len = warp_len();
#pragma unroll
        for (int row = 0; row < ROWS; row++) items[row] = live(row, len) ? source[32 * row] : 0;
    };
    K key[ROWS];
    load(key, odd ? spare_keys : keys);
    if (passes_done == 0) {
#pragma unroll
        for (K &bits : key) bits = Order<K>(kind).encode(bits);
    }
    int len = warp_len();
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        if (!live(row, len)) break;
        atomicAdd(&cursors[digit(key[row], pass)], 1);
    }
    __syncthreads();

    // 2. Scan. A thread takes each digit, and turns the warps' counts into their first slots.
    Chain chain(ledger, shape.portion_bits, tile.index, pass, odd, thread);
    u32 total = 0;
    u32 first_slot = 1;
    if (thread < RADIX) {
#pragma unroll
        for (auto &counts : tile.cursors) total += counts[thread];
        chain.announce(total);
        const u32 through = warp_scan(total);
        if (lane == 31) tile.warp_totals[warp] = through;
        first_slot += through - total;
    }
    __syncthreads();
    if (thread < RADIX) {
#pragma unroll
        for (u32 earlier = 0; earlier < RADIX / 32; earlier++)
            if (earlier < warp) first_slot += tile.warp_totals[earlier];
        u32 slot = first_slot;
#pragma unroll
        for (auto &counts : tile.cursors) {
            const u32 count = counts[thread];
            counts[thread] = slot;
            slot += count;
        }
    }
    __syncthreads();

    // 3. Scatter within the tile. One atomic for each key is far cheaper than finding the lanes
    // that share a digit, and is stable if lanes that collide are served in order. GPUs do that but
    // do not promise it, so step 5 checks. Rows full of equal digits would make the atomics queue.
    pass = tile.pass;
    len = warp_len();
    auto origin = [&](int row) { return warp * stretch + 32 * row + column; };
    auto put = [&](int row, u32 slot) {
        tile.entries[slot] = tile.make_entry(key[row], origin(row), pass);
    };
    const u32 sample = digit(key[0], pass);
    const bool same_as_neighbour = sample == __shfl_xor_sync(ALL_LANES, sample, 1);
    if (__popc(__ballot_sync(ALL_LANES, same_as_neighbour)) < MANY_EQUAL_LANES) {
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            if (live(row, len)) put(row, atomicAdd(&cursors[digit(key[row], pass)], 1));
            __syncwarp();
        }
    } else {
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            if (32 * row >= len) break;
            const u32 slot = claim_together(cursors, digit(key[row], pass), live(row, len));
            if (live(row, len)) put(row, slot);
        }
    }

    // 4. Look back, as late as possible.
    if (thread < RADIX) tile.shift[thread] = chain.look_back(total) - first_slot;
    __syncthreads();
    // The values arrive while the keys leave. Fetching them sooner only crowds the cache.
    if constexpr (HAS_VALUES<V>) prefetch((odd ? spare_values : values) + tile_start(), tile.len);

    // 5. Take the entries out, and again in the unlikely case that they were out of order. Bare
    // keys go to their places, and tags to registers.
    const Windows<K, V> windows;
    const Order<K> order(passes >> pass == 1 ? kind : UNSIGNED);
    K *key_target = odd ? keys : spare_keys;
    [[maybe_unused]] u32 tags[windows.MAX_TURNS];
    for (;;) {
        const int turns = windows.turns(tile.len);
        bool misplaced = false;
        if constexpr (HAS_VALUES<V>) {
#pragma unroll
            for (int turn = 0; turn < windows.MAX_TURNS; turn++) {
                const u32 before = turn < turns ? tile.entries[windows.slot(turn) - 1] : 0;
                tags[turn] = turn < turns ? tile.entries[windows.slot(turn)] : 0;
                misplaced |= tile.misplaced(before, tags[turn], pass);
            }
        } else {
#pragma unroll 4
            for (int turn = 0; turn < turns; turn++) {
                const K code = tile.entries[windows.slot(turn)];
                misplaced |= tile.misplaced(tile.entries[windows.slot(turn) - 1], code, pass);
                K *address = windows.address(key_target, turn, tile.shift[digit(code, pass)]);
                if (windows.owns(address, turn)) *address = order.decode(code);
            }
        }
        if (!__syncthreads_or(misplaced)) break;
        if (thread == 0) tile.repair();
        __syncthreads();
    }

    // 6. The keys and then the values follow their tags.
    if constexpr (HAS_VALUES<V>) {
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (row < shape.rows) tile.keys[origin(row)] = order.decode(key[row]);
        __syncthreads();
        gather(key_target, tile, tile.keys, tags);

        V value[ROWS];
        load(value, odd ? spare_values : values);
        __syncthreads();
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (row < shape.rows) tile.values[origin(row)] = value[row];
        __syncthreads();
        gather(odd ? values : spare_values, tile, tile.values, tags);

        // This SM has no other block to run while its next one waits for keys.
        const size_t ahead = tile_start() + size_t(TILES_AHEAD) * size;
        if (ahead + size <= n) prefetch((odd ? spare_keys : keys) + ahead, size);
    }
}
