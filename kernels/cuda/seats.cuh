// Where a fluid tile's particles sit among the lanes of its groups, and which tiles have work for a kernel.
//
// The active particles fill the first groups, and the passive ones start a group of their own, so that
// no lane idles beside one of the other kind.
#pragma once
#include "space.cuh"

// Tiles with active particles; with passive ones that are near fluid or part of a solid; with any fluid in their halo.
enum RosterKind : u32 { WITH_FLUID, WITH_WALLS, WET, ROSTERS };

struct Roster {
    u32 *count, *tiles;

    DEVICE Roster(const Space& space, u32 kind) : count(space.rosters + kind), tiles(space.rosters + ROSTERS + kind * space.tile_capacity) {}
};

// A particle's place in the columns and in the halo, its row among the tile's, and its bin among them.
struct Seat {
    u32 index, slot, row, edge;

    DEVICE uint2 packed() const { return make_uint2(index, slot & 0xffff | row << 16 | edge << 24); }
};

DEVICE Seat seat_at(const Space& space, const Tile& tile, u32 rank) {
    uint2 packed = space.seats[u64(tile.first_group) * 32 + rank];
    return {packed.x, packed.y & 0xffff, packed.y >> 16 & 0xff, packed.y >> 24};
}

DEVICE u32 first_passive_seat(const Tile& tile) { return (tile.active + 31) & ~31u; }
DEVICE u32 end_of_seats(const Tile& tile) { return first_passive_seat(tile) + tile.owned - tile.active; }
