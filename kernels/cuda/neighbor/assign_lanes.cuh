// For SPH: assigns each tile's particles to lanes, and adds the tile to its queues (see lanes.cuh).
// A warp takes a tile. Tiles join a queue in any order, which no result depends on.
#pragma once
#include "neighbor/halo.cuh"
#include "neighbor/lanes.cuh"
#include "neighbor/tile.cuh"

constexpr u32 ASSIGN_THREADS = 128;

DEVICE bool has_active_halo(const Tile& tile, const uint4* positions) {
    bool found = false;
    for (u32 r = 0; r < tile.run_count; r++) {
        for (u32 k = lane(); k < tile.runs[r].count; k += 32) {
            found |= !(positions[tile.runs[r].source + k].w & PASSIVE);
        }
    }
    return __any_sync(ALL_LANES, found);
}

extern "C" __global__ void __launch_bounds__(ASSIGN_THREADS)
    assign_lanes(const __grid_constant__ Space space) {
    __shared__ Tile tiles[ASSIGN_THREADS / 32];
    __shared__ HaloRows rows[ASSIGN_THREADS / 32];
    const KernelStatus& status = *space.status;
    if (!rebuild_wanted(status) || status.tiles > space.tile_capacity) return;
    const uint4* positions = space.positions[status.parity];
    Tile& tile = tiles[warp()];
    for (u32 index = blockIdx.x * warps() + warp(); index < status.tiles; index += gridDim.x * warps()) {
        Tile& stored = space.tiles[index];
        __syncwarp();
        lay_out_rows(space, stored, tile, rows[warp()]);
        __syncwarp();
        u32 active = 0, passive = 0;
        bool has_solid = false;
        for (u32 rank = lane(); rank < tile.owned; rank += 32) {
            u32 particle = owned_particle(tile, rank).index, kind = positions[particle].w;
            if (is_ghost(space, particle)) continue;
            active += !(kind & PASSIVE), passive += kind & PASSIVE;
            has_solid |= kind & PASSIVE && surface_of(kind) >= SIDES;
        }
        active = __shfl_sync(ALL_LANES, warp_inclusive_sum(active), 31);
        passive = __shfl_sync(ALL_LANES, warp_inclusive_sum(passive), 31);
        bool is_wet = active || passive && has_active_halo(tile, positions);
        bool with_walls = passive && (is_wet || __any_sync(ALL_LANES, has_solid));
        if (!is_wet && !with_walls) continue;

        u32 next_active = 0, next_passive = (active + 31) & ~31u;
        for (u32 first = 0; first < tile.owned; first += 32) {
            bool real = first + lane() < tile.owned;
            OwnedParticle me = owned_particle(tile, real ? first + lane() : 0);
            real &= !is_ghost(space, me.index);
            uint4 p = positions[me.index];
            u32 passives = __ballot_sync(ALL_LANES, real && p.w & PASSIVE);
            u32 actives = __ballot_sync(ALL_LANES, real) & ~passives;
            u32 below = (1u << lane()) - 1;
            u32 rank = p.w & PASSIVE ? next_passive + __popc(passives & below)
                                     : next_active + __popc(actives & below);
            u32 bin = (p.x >> (space.cell_grid.bits[0] - BIN_BITS)) - tile.first_bin;
            LaneParticle particle = {me.index, me.slot, me.row, bin};
            if (real) space.lane_particles[u64(tile.first_warp_list) * 32 + rank] = particle.packed();
            next_active += __popc(actives);
            next_passive += __popc(passives);
        }
        // A tile with no fluid in its halo needs no staging, and its lists are empty.
        for (u32 k = lane(); !is_wet && 32 * k < next_passive; k += 32)
            space.warp_lists[tile.first_warp_list + k] = {};
        if (lane() == 0) {
            stored.active = active, stored.passive = passive;
            stored.slots = stored.run_count = 0;
        }
        if (lane() == WITH_FLUID && active || lane() == WITH_WALLS && with_walls || lane() == WET && is_wet) {
            TileQueue queue(space, lane());
            queue.tiles[atomicAdd(queue.count, 1)] = index;
        }
    }
}
