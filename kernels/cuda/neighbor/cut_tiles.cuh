// Cuts the sorted rows of bins into tiles, and completes the sort.
// CPU twin: `cut_pencil` in `engine/src/neighbor/tile.rs`.
#pragma once
#include "neighbor/sort.cuh"

// Calls `body(first_bin, end_bin, owned)` for each tile of a pencil. `before` is the pencil's prefix sum of
// particles by bin. `around` is the same with its halo rows, and is read only if the shape limits the halo.
template <class Body>
DEVICE void for_each_cut(const TileShape& shape, const u32* before, const u32* around, u32 bins, Body body) {
    auto last_such = [](u32 low, u32 high, auto holds) {
        while (low < high) {
            u32 middle = (low + high + 1) / 2;
            if (holds(middle)) low = middle;
            else high = middle - 1;
        }
        return low;
    };
    for (u32 first = 0; before[first] < before[bins];) {
        u32 start = before[first];
        if (before[first + 1] == start)
            first = last_such(first, bins, [&](u32 edge) { return before[edge] == start; });
        u32 outside = shape.max_halo ? particles_before(around, bins, int(first) - BINS_PER_CELL) : 0;
        u32 end = last_such(first + 1, min(first + shape.max_bins, bins), [&](u32 edge) {
            return before[edge] - start <= shape.target &
                   (!shape.max_halo ||
                    particles_before(around, bins, edge + BINS_PER_CELL) - outside <= shape.max_halo);
        });
        body(first, end, before[end] - start);
        first = end;
    }
}

// One block per pencil (a bundle of rows along x): cuts it into tiles of up to `shape.target` particles.
// Tiles are numbered in any order, which no result depends on. Then all threads copy the sorted columns back.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) cut_tiles(const __grid_constant__ Space space) {
    extern __shared__ u32 before[];
    KernelStatus& status = *space.status;
    if (!rebuild_wanted(status)) return;
    if (blockIdx.x == 0 && threadIdx.x == 0) status.parity ^= 1;

    const CellGrid& grid = space.cell_grid;
    u32 bins = bins_per_row(grid), *around = before + bins + 1;
    u32 pencils_y = (grid.cells[1] + space.shape.rows_y - 1) / space.shape.rows_y;
    u32 pencils_z = (grid.cells[2] + space.shape.rows_z - 1) / space.shape.rows_z;
    for (u32 pencil = blockIdx.x; pencil < pencils_y * pencils_z; pencil += gridDim.x) {
        u32 py = pencil % pencils_y, pz = pencil / pencils_y;
        u32 first_y = py * grid.cells[1] / pencils_y, end_y = (py + 1) * grid.cells[1] / pencils_y;
        u32 first_z = pz * grid.cells[2] / pencils_z, end_z = (pz + 1) * grid.cells[2] / pencils_z;
        bool is_empty = true;
        for (u32 z = first_z; z < end_z; z++) {
            const u32* layer = space.bin_starts + z * grid.cells[1] * bins;
            is_empty &= layer[first_y * bins] == layer[end_y * bins];
        }
        if (is_empty) continue;
        for (u32 bin = threadIdx.x; bin <= bins; bin += SORT_THREADS) {
            u32 sum = 0;
            for (u32 z = first_z; z < end_z; z++) {
                for (u32 y = first_y; y < end_y; y++)
                    sum += space.bin_starts[(z * grid.cells[1] + y) * bins + bin];
            }
            before[bin] = sum;
            if (!space.shape.max_halo) continue;
            u32 margin_z = grid.dimensions == 3;
            sum = 0;
            for (u32 z = grid.cells[2] + first_z - margin_z; z < grid.cells[2] + end_z + margin_z; z++) {
                for (u32 y = grid.cells[1] + first_y - 1; y <= grid.cells[1] + end_y; y++) {
                    sum +=
                        space
                            .bin_starts[(z % grid.cells[2] * grid.cells[1] + y % grid.cells[1]) * bins + bin];
                }
            }
            around[bin] = sum;
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            u32 tiles = 0, warp_lists = 0, padding = space.lane_particles ? 63 : 31;
            for_each_cut(space.shape, before, around, bins, [&](u32, u32, u32 owned) {
                tiles++;
                warp_lists += ((owned << space.shape.lane_bits) + padding) / 32;
            });
            u32 next_tile = atomicAdd(&status.tiles, tiles),
                next_warp_list = atomicAdd(&status.warp_lists, warp_lists);
            if (next_tile + tiles <= space.tile_capacity) {
                for_each_cut(space.shape, before, around, bins, [&](u32 first, u32 end, u32 owned) {
                    Tile& tile = space.tiles[next_tile++];
                    tile.owned = owned;
                    tile.first_warp_list = next_warp_list;
                    tile.first_bin = first;
                    tile.end_bin = end;
                    tile.first_y = first_y;
                    tile.rows_y = end_y - first_y;
                    tile.first_z = first_z;
                    tile.rows_z = end_z - first_z;
                    next_warp_list += ((owned << space.shape.lane_bits) + padding) / 32;
                });
            }
        }
        __syncthreads();
    }

    SortScratch scratch(space);
    u32 kept = space.bin_starts[space.bins];
    FOR_EACH(i, kept) {
        space.velocities[i] = scratch.velocities[i];
        space.images[i] = scratch.images[i];
        if (space.pressures) space.pressures[i] = scratch.pressures[i];
    }
}
