// Stages a halo for the neighbor search. The search runs in half precision, two candidates at a time, with a
// radius that is widened to cover the rounding, so it misses no pair.
#pragma once
#include <cuda_fp16.h>

#include "neighbor/tile.cuh"

// The halo's positions in half precision, for the search only. They are in shared memory if they fit.
struct Candidates {
    __half *x, *y, *z;
    // A copy of `x` with the passive particles moved far away. Those search it, and so skip each other.
    __half* active_x;
    bool* other_copy; // whether a slot is in another grid copy than the tile's middle particle
    u64* grid_copies; // always in global memory, and read only if both of a pair are in other copies

    DEVICE Candidates(char* memory, u32 capacity, bool has_passive, u64* grid_copies)
        : grid_copies(grid_copies) {
        x = reinterpret_cast<__half*>(memory);
        y = x + capacity;
        z = y + capacity;
        other_copy = reinterpret_cast<bool*>(z + (has_passive ? 2 : 1) * capacity);
        active_x = z + capacity;
    }
};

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

// The squared list radius, widened by the largest error that half precision can cause in this tile.
DEVICE __half2 search_radius2(const CellGrid& grid, const Tile& tile) {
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
    float radius = (grid.list_radius + sqrtf(error2)) * 1.0015f;
    return __half2half2(__float2half_ru(radius * radius));
}

// Stages the halo for the search, and returns whether it holds more than one grid copy. Ends with a barrier.
DEVICE bool stage_candidates(const Space& space, const Tile& tile, const Candidates& candidates) {
    const CellGrid& grid = space.cell_grid;
    u64 own_copy = grid.folded
                       ? grid_copy_of(grid, space.images[owned_particle(tile, tile.owned / 2).index], 0, 0, 0)
                       : 0;
    bool has_aliases = false;
    for_each_in_halo(
        grid, tile, space.positions[space.status->parity],
        [&](u32 index) { return grid.folded ? space.images[index] : int3{}; },
        [&](const HaloRun& run, u32 slot, int3 fixed, uint4 position, int3 image) {
            float3 p = transform<float>(grid.to_length, fixed.x, fixed.y, fixed.z);
            candidates.x[slot] = __float2half_rn(p.x);
            candidates.y[slot] = __float2half_rn(p.y);
            candidates.z[slot] = __float2half_rn(p.z);
            if (space.has_passive)
                candidates.active_x[slot] = __float2half_rn(position.w & PASSIVE ? FAR_AWAY : p.x);
            if (!grid.folded) return;
            u64 grid_copy = grid_copy_of(grid, image, run.wrap[0], run.wrap[1], run.wrap[2]);
            candidates.other_copy[slot] = grid_copy != own_copy;
            if (grid_copy != own_copy) {
                candidates.grid_copies[slot] = grid_copy;
                has_aliases = true;
            }
        });
    for (u32 r = threadIdx.x; r < tile.run_count; r += blockDim.x) {
        u32 next = r + 1 < tile.run_count ? tile.runs[r + 1].slot : tile.slots;
        for (u32 slot = tile.runs[r].slot + tile.runs[r].count; slot < next; slot++) {
            candidates.x[slot] = candidates.y[slot] = candidates.z[slot] = __float2half_rn(FAR_AWAY);
            if (space.has_passive) candidates.active_x[slot] = __float2half_rn(FAR_AWAY);
        }
    }
    return __syncthreads_or(has_aliases);
}
