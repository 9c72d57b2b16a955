// Helpers for kernels in which a block takes a tile: loops over tiles and halos, and reading of lists.
#pragma once
#include "common/space.cuh"

// Calls `body(tile)` for this block's share of the tiles. Blocks stay resident and take tiles from a counter,
// which the launch's last block must reset. A barrier follows each tile, so `body` may reuse shared memory.
template <class Body>
DEVICE void for_each_tile(KernelStatus& status, u32 tiles, Body body) {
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

// A particle that a tile owns: its index, its halo slot, and its row within the tile.
struct OwnedParticle {
    u32 index, slot, row;
};

DEVICE OwnedParticle owned_particle(const Tile& tile, u32 rank) {
    u32 row = 0;
#pragma unroll
    for (int r = 1; r < MAX_OWN_ROWS; r++) row += rank >= tile.own_before[r];
    u32 along = rank - tile.own_before[row];
    return {tile.own_source[row] + along, tile.own_slot[row] + along, row};
}

// Calls `body(run, slot, fixed, position, fetch(index))` for each particle of the halo, one warp per run.
// `fixed` is its exact offset from the tile's center. Several loads are issued before the first is used.
template <class Fetch, class Body>
DEVICE void for_each_in_halo(const CellGrid& grid, const Tile& tile, const uint4* positions, Fetch fetch,
                             Body body) {
    constexpr u32 IN_FLIGHT = 4;
    for (u32 r = warp(); r < tile.run_count; r += warps()) {
        HaloRun run = tile.runs[r];
        u32 shift[3];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            shift[axis] = run.wrap[axis] * period(grid, axis) - tile.origin[axis];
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
                int3 fixed = make_int3(p.x + shift[0], p.y + shift[1], p.z + shift[2]);
                body(run, run.slot + along, fixed, p, fetched[k]);
            }
        }
    }
}

// A staged array of `float4` in shared memory. `at` reads the slot in the low or the high half of a 32-bit
// word of a list, and finds its address with one instruction.
struct SharedColumn {
    u32 base;

    DEVICE explicit SharedColumn(const float4* first) : base(__cvta_generic_to_shared(first)) {}
    DEVICE float4 at(u32 word, u32 half) const {
        return *static_cast<float4*>(__cvta_shared_to_generic(__dp2a_lo(word, 16u << 8 * half, base)));
    }
};

// The same array in global memory, for a halo that is too large for shared memory.
struct SpilledColumn {
    const float4* first;

    DEVICE float4 at(u32 word, u32 half) const { return first[half ? word >> 16 : word & 0xffff]; }
};

// Lists are prefetched this many lines ahead. Without that, an SPH pass waits for them a fifth of the time.
constexpr u32 LINES_AHEAD = 3;

DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

DEVICE const uint4* list_of(const Space& space, uint2 warp_list) {
    return space.lists + u64(warp_list.x) * 32 + lane();
}

DEVICE void prefetch_lines(const Space& space, uint2 warp_list) {
#pragma unroll
    for (u32 line = 0; line < LINES_AHEAD; line++) {
        if (line < warp_list.y) prefetch(list_of(space, warp_list) + 32 * line);
    }
}

// Advances to the next line and loads it. `lines` counts those left, the current one included. The last line
// is loaded again, because the compiler would delay a conditional load until its value is needed.
DEVICE uint4 next_line(const uint4*& list, u32 lines) {
    if (lines > LINES_AHEAD) prefetch(list + 32 * LINES_AHEAD);
    return __ldcs(list += lines > 1 ? 32 : 0);
}
