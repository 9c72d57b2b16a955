// For SPH: which thread takes which particle of a tile, and which tiles have work for a kernel.
//
// A tile's fluid (active) particles fill its first warps, and its boundary (passive) particles start a new
// warp. Ghosts get no lane.
// A pass over one kind therefore leaves no lane idle beside a particle of the other kind.
#pragma once
#include "common/space.cuh"

// WITH_FLUID  Tiles that own fluid particles.
// WITH_WALLS  Tiles that own boundary particles, and either have fluid in their halo or hold part of a solid.
// WET         Tiles with fluid in their halo. Only these need lists.
enum TileQueueKind : u32 { WITH_FLUID, WITH_WALLS, WET, TILE_QUEUES };

// A list of tile numbers. The buffer holds the three counts, and then the three lists.
struct TileQueue {
    u32 *count, *tiles;

    DEVICE TileQueue(const Space& space, u32 kind)
        : count(space.tile_queues + kind),
          tiles(space.tile_queues + TILE_QUEUES + kind * space.tile_capacity) {}
};

// The particle that a lane takes: its index, its halo slot, and its row and bin within the tile.
struct LaneParticle {
    u32 index, slot, row, edge;

    DEVICE uint2 packed() const { return make_uint2(index, slot & 0xffff | row << 16 | edge << 24); }
};

DEVICE LaneParticle lane_particle_at(const Space& space, const Tile& tile, u32 rank) {
    uint2 packed = space.lane_particles[u64(tile.first_warp_list) * 32 + rank];
    return {packed.x, packed.y & 0xffff, packed.y >> 16 & 0xff, packed.y >> 24};
}

DEVICE u32 first_passive_lane(const Tile& tile) { return (tile.active + 31) & ~31u; }
DEVICE u32 lanes_used(const Tile& tile) { return first_passive_lane(tile) + tile.passive; }
