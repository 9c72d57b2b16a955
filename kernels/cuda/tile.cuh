// Walking over tiles: who owns which particle, and where each particle of a halo comes from.
#pragma once
#include "space.cuh"

// Blocks stay resident and draw tiles from a counter, which the launch's last block must reset.
// A barrier separates one tile from the next, so `body` may reuse shared memory.
template <class Body>
DEVICE void for_each_tile(Status& status, u32 tiles, Body body) {
    __shared__ u32 drawn[2];
    for (u32 tile = blockIdx.x, turn = 0; tile < tiles; turn ^= 1) {
        if (threadIdx.x == 0) {
            drawn[turn] = tiles <= gridDim.x ? tiles : gridDim.x + atomicAdd(&status.next_tile, 1);
        }
        body(tile);
        __syncthreads();
        tile = drawn[turn];
    }
}

// One of a tile's own particles: its place in the columns, in the halo and among the tile's rows.
struct Member {
    u32 index, slot, row;
};

DEVICE Member member(const Tile& tile, u32 rank) {
    u32 row = 0;
#pragma unroll
    for (int r = 1; r < MAX_OWN_ROWS; r++) row += rank >= tile.own_before[r];
    u32 along = rank - tile.own_before[row];
    return {tile.own_source[row] + along, tile.own_slot[row] + along, row};
}

// Calls `body(run, slot, quanta, position, fetch(index))` for each particle of the halo, a warp to a run.
// `quanta` is its exact offset from the tile's centre. Several particles are fetched before the first is used.
template <class Fetch, class Body>
DEVICE void for_each_in_halo(const Torus& torus, const Tile& tile, const uint4* positions, Fetch fetch, Body body) {
    constexpr u32 IN_FLIGHT = 4;
    for (u32 r = warp(); r < tile.run_count; r += warps()) {
        Run run = tile.runs[r];
        u32 shift[3];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            shift[axis] = run.wrap[axis] * period(torus, axis) - tile.origin[axis];
        }
        for (u32 first = lane(); first < run.count; first += 32 * IN_FLIGHT) {
            uint4 loaded[IN_FLIGHT];
            decltype(fetch(0)) fetched[IN_FLIGHT];
#pragma unroll
            for (u32 k = 0; k < IN_FLIGHT; k++) {
                u32 index = run.source + min(first + 32 * k, run.count - 1u);
                loaded[k] = __ldg(positions + index);
                fetched[k] = fetch(index);
            }
#pragma unroll
            for (u32 k = 0; k < IN_FLIGHT; k++) {
                u32 along = first + 32 * k;
                if (along >= run.count) break;
                uint4 p = loaded[k];
                int3 quanta = make_int3(p.x + shift[0], p.y + shift[1], p.z + shift[2]);
                body(run, run.slot + along, quanta, p, fetched[k]);
            }
        }
    }
}

// A column of `float4` by slot. One instruction finds the address of the slot in either half of a word of a list.
struct SharedColumn {
    u32 base;

    DEVICE explicit SharedColumn(const float4* first) : base(__cvta_generic_to_shared(first)) {}
    DEVICE float4 at(u32 word, u32 half) const { return *static_cast<float4*>(__cvta_shared_to_generic(__dp2a_lo(word, 16u << 8 * half, base))); }
};

struct SpilledColumn {
    const float4* first;

    DEVICE float4 at(u32 word, u32 half) const { return first[half ? word >> 16 : word & 0xffff]; }
};

// Lines this far ahead are called into the cache. Without that, a fluid's pass waits for its lists a fifth of the time.
constexpr u32 LINES_AHEAD = 3;

DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

DEVICE const uint4* list_of(const Space& space, uint2 group) { return space.lists + u64(group.x) * 32 + lane(); }

DEVICE void prefetch_lines(const Space& space, uint2 group) {
#pragma unroll
    for (u32 line = 0; line < LINES_AHEAD; line++) {
        if (line < group.y) prefetch(list_of(space, group) + 32 * line);
    }
}

// `lines` are left, the present one included. A load under a condition would be put off until the line is needed.
DEVICE uint4 next_line(const uint4*& list, u32 lines) {
    if (lines > LINES_AHEAD) prefetch(list + 32 * LINES_AHEAD);
    return __ldcs(list += lines > 1 ? 32 : 0);
}
