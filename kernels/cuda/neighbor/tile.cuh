// Helpers for kernels in which a block takes a tile: loops over tiles and halos, and reading of lists.
#pragma once
#include "common/space.cuh"

// Blocks stay resident. Each starts with the tile of its own number, and draws further ones from a counter,
// which must be reset before the next launch. Only one thread of a block may draw.
DEVICE u32 draw_tile(KernelStatus& status, u32 tiles) {
    return tiles <= gridDim.x ? tiles : gridDim.x + atomicAdd(&status.next_tile, 1);
}

// Copies a tile's description. One whole warp must call it.
DEVICE void copy_tile(const Tile& tile, Tile& copy) {
#pragma unroll
    for (u32 first = 0; first < sizeof(Tile) / 16; first += 32) {
        if (first + lane() < sizeof(Tile) / 16)
            reinterpret_cast<uint4*>(&copy)[first + lane()] =
                __ldg(reinterpret_cast<const uint4*>(&tile) + first + lane());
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

// Calls `body(run, slot, fixed, position, fetch(index))` for each particle of the halo. `fixed` is its exact
// offset from the tile's center. `tile` should be in shared memory. Several loads are issued before the first
// is used.
template <class Fetch, class Body>
DEVICE void for_each_in_halo(const CellGrid& grid, const Tile& tile, const uint4* positions, Fetch fetch,
                             Body body) {
    constexpr u32 IN_FLIGHT = 4;
    // Each warp takes an equal stretch of the slots, so that a thread passes only a few runs.
    u32 stretch = ((tile.slots + warps() - 1) / warps() + 31) & ~31u, first = DUMMY_SLOTS + warp() * stretch;
    u32 end = min(first + stretch, tile.slots), runs = tile.run_count, r = 0;
    if (first >= end) return;
    for (u32 k = lane(); k - lane() < runs; k += 32)
        r += __popc(__ballot_sync(ALL_LANES, k && k < runs && tile.runs[k].slot <= first));
    const HaloRun *run = tile.runs + r, *last = tile.runs + runs - 1;
    u32 next_slot = run < last ? run[1].slot : ~0u;
    for (first += lane(); first < end; first += 32 * IN_FLIGHT) {
        uint4 loaded[IN_FLIGHT];
        decltype(fetch(0)) fetched[IN_FLIGHT];
        const HaloRun* from[IN_FLIGHT];
#pragma unroll
        for (u32 k = 0; k < IN_FLIGHT; k++) {
            u32 slot = min(first + 32 * k, end - 1);
#pragma unroll 1
            while (slot >= next_slot) next_slot = ++run < last ? run[1].slot : ~0u;
            u32 index = run->source + min(slot - run->slot, run->count - 1u);
            loaded[k] = __ldg(positions + index), fetched[k] = fetch(index), from[k] = run;
        }
#pragma unroll
        for (u32 k = 0; k < IN_FLIGHT; k++) {
            u32 slot = first + 32 * k;
            HaloRun own = *from[k];
            if (slot >= end || slot - own.slot >= own.count) continue;
            auto offset = [&](int axis, u32 fixed) {
                return fixed + own.wrap[axis] * period(grid, axis) - tile.origin[axis];
            };
            uint4 p = loaded[k];
            body(own, slot, make_int3(offset(0, p.x), offset(1, p.y), offset(2, p.z)), p, fetched[k]);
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
