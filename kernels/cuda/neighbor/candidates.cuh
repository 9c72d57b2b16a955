// Stages a halo for the neighbor search. The search runs in half precision, two candidates at a time, with a
// radius that is widened to cover the rounding, so it misses no pair.
#pragma once
#include <cuda_fp16.h>

#include "neighbor/tile.cuh"

// The grid copy that a particle is in, seen from a tile `wrap` periods away, packed as 21 bits an axis.
// Particles that are close on the grid are close in space only if their copies are the same.
DEVICE u64 grid_copy_of(const CellGrid& grid, int3 image, int wrap_x, int wrap_y, int wrap_z) {
    int grid_copies[3] = {image.x - wrap_x, image.y - wrap_y, image.z - wrap_z};
    u64 packed = 0;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        int copies = grid.copies[axis], grid_copy = grid_copies[axis];
        if (copies) grid_copy = copies == 1 ? 0 : (grid_copy % copies + copies) % copies;
        packed = packed << 21 | (grid_copy & (2 * MAX_IMAGE - 1));
    }
    return packed;
}

// Which candidates are aliases of each other, on a folded grid.
struct GridCopies {
    bool* is_other; // by slot: whether it is in another grid copy than the tile's middle particle
    u64* copies;    // always in global memory, and read only if both of a pair are in other copies

    DEVICE bool are_aliases(u32 a, u32 b) const {
        return is_other[a] != is_other[b] || (is_other[a] && copies[a] != copies[b]);
    }
};

// The list radius, widened by the largest error that coordinates in half precision can cause in this tile.
DEVICE float search_radius(const CellGrid& grid, const Tile& tile) {
    float cells[3] = {float(tile.end_bin - tile.first_bin) / BINS_PER_CELL, float(tile.rows_y),
                      float(tile.rows_z)};
    float error2 = 0;
#pragma unroll
    for (int c = 0; c < 3; c++) {
        float extent = 0;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            extent +=
                fabsf(grid.to_length[axis][c]) * (cells[axis] / 2 + 1.001f) * float(1u << grid.bits[axis]);
        }
        float spacing = __uint_as_float(__float_as_uint(extent) & 0x7f800000) / 1024;
        error2 += spacing * spacing;
    }
    return grid.list_radius + sqrtf(error2);
}

// Calls `store(slot, position, is_passive)` for each particle of the halo, and `pad(slot)` for the slots
// after each run that have none. Returns whether the halo holds more than one grid copy. Ends with a barrier.
template <class Store, class Pad>
DEVICE bool stage_candidates(const Space& space, const Tile& tile, GridCopies grid_copies, Store store,
                             Pad pad) {
    const CellGrid& grid = space.cell_grid;
    u64 own_copy = grid.folded
                       ? grid_copy_of(grid, space.images[owned_particle(tile, tile.owned / 2).index], 0, 0, 0)
                       : 0;
    bool has_aliases = false;
    for_each_in_halo(
        grid, tile, space.positions[space.status->parity],
        [&](u32 index) { return grid.folded ? space.images[index] : int3{}; },
        [&](const HaloRun& run, u32 slot, int3 fixed, uint4 position, int3 image) {
            store(slot, transform<float>(grid.to_length, fixed.x, fixed.y, fixed.z), position.w & PASSIVE);
            if (!grid.folded) return;
            u64 grid_copy = grid_copy_of(grid, image, run.wrap[0], run.wrap[1], run.wrap[2]);
            grid_copies.is_other[slot] = grid_copy != own_copy;
            if (grid_copy != own_copy) {
                grid_copies.copies[slot] = grid_copy;
                has_aliases = true;
            }
        });
    for (u32 r = threadIdx.x / 8; r < tile.run_count; r += blockDim.x / 8) {
        u32 slot = tile.runs[r].slot + tile.runs[r].count + threadIdx.x % 8;
        if (slot < (r + 1 < tile.run_count ? tile.runs[r + 1].slot : tile.slots)) pad(slot);
    }
    return __syncthreads_or(has_aliases);
}
