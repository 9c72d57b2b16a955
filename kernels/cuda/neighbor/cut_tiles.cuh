// Cuts the sorted rows of bins into tiles, and completes the sort. Tiles are numbered in any order, which no
// result depends on. CPU twin: `cut_pencil` in `engine/src/neighbor/tile.rs`.
#pragma once
#include "neighbor/sort.cuh"

// The particles of a tile, as the bins that hold them and their number.
struct Cut {
    u32 first_bin, end_bin, skipped, owned;
};

// A bundle of rows along x.
struct Pencil {
    u32 first_y, rows_y, first_z, rows_z;
};

// Stores the tile of each lane that owns particles. The whole warp must call it.
DEVICE void store_tiles(const Space& space, Pencil pencil, Cut cut) {
    u32 padding = space.lane_particles ? 63 : 31;
    u32 lists = cut.owned ? ((cut.owned << space.shape.lane_bits) + padding) / 32 : 0;
    u32 tiles = __ballot_sync(ALL_LANES, cut.owned), lists_so_far = warp_inclusive_sum(lists);
    u32 number = 0, first_list = 0;
    if (lane() == 31 && tiles) {
        number = atomicAdd(&space.status->tiles, __popc(tiles));
        first_list = atomicAdd(&space.status->warp_lists, lists_so_far);
    }
    number = __shfl_sync(ALL_LANES, number, 31) + __popc(tiles & ((1u << lane()) - 1));
    first_list = __shfl_sync(ALL_LANES, first_list, 31) + lists_so_far - lists;
    if (!cut.owned || number >= space.tile_capacity) return;
    Tile& tile = space.tiles[number];
    tile.owned = cut.owned, tile.skipped = cut.skipped;
    tile.first_warp_list = first_list;
    tile.first_bin = cut.first_bin, tile.end_bin = cut.end_bin;
    tile.first_y = pencil.first_y, tile.rows_y = pencil.rows_y;
    tile.first_z = pencil.first_z, tile.rows_z = pencil.rows_z;
}

// Copies the sorted columns back from the scratch space, and makes the sorted positions the current ones.
DEVICE void complete_sort(const Space& space) {
    if (blockIdx.x == 0 && threadIdx.x == 0) space.status->parity ^= 1;
    SortScratch scratch(space);
    u32 kept = space.bin_starts[space.bins];
    FOR_EACH(i, kept) {
        float4 velocity = scratch.velocities[i];
        int3 image = scratch.images[i];
        if (space.pressures) space.pressures[i] = scratch.pressures[i];
        space.velocities[i] = velocity;
        space.images[i] = image;
    }
}

// The last edge from `low` to `high` at which `holds` is true. It must be true up to some edge and false
// beyond, and is taken to be true at `low`. The whole warp must call it.
template <class Holds>
DEVICE u32 last_edge(u32 low, u32 high, Holds holds) {
    for (u32 passed = 32; passed == 32; low += passed) {
        u32 edge = low + 1 + lane();
        passed = __popc(__ballot_sync(ALL_LANES, edge <= high && holds(edge)));
    }
    return low;
}

// Cuts a pencil into tiles of whole bins. `before` is its prefix sum of particles by bin. `around` is the
// same with its halo rows, and is read only if the shape limits the halo. One whole warp must call it.
DEVICE void cut_pencil(const Space& space, Pencil pencil, const u32* before, const u32* around) {
    const TileShape& shape = space.shape;
    u32 bins = bins_per_row(space.cell_grid);
    for (u32 first = 0; before[first] < before[bins];) {
        Cut own = {};
        for (u32 k = 0; k < 32 && before[first] < before[bins]; k++) {
            u32 start = before[first];
            first = last_edge(first, bins, [&](u32 edge) { return before[edge] == start; });
            u32 outside = shape.max_halo ? particles_before(around, bins, int(first) - BINS_PER_CELL) : 0;
            u32 end = last_edge(first + 1, min(first + shape.max_bins, bins), [&](u32 edge) {
                return before[edge] - start <= shape.target &&
                       (!shape.max_halo ||
                        particles_before(around, bins, edge + BINS_PER_CELL) - outside <= shape.max_halo);
            });
            if (lane() == k) own = {first, end, 0, before[end] - start};
            first = end;
        }
        store_tiles(space, pencil, own);
    }
}

// Sums the bins' first indices over the rows of a pencil, and over `margin` more rows on each side of it.
DEVICE void sum_rows(const Space& space, Pencil pencil, int margin, u32* sums) {
    const CellGrid& grid = space.cell_grid;
    int bins = bins_per_row(grid), margin_z = grid.dimensions == 3 ? margin : 0;
    int rows_y = pencil.rows_y + 2 * margin, rows = rows_y * (pencil.rows_z + 2 * margin_z);
    auto wrapped = [](int row, int cells) {
        return row < 0 ? row + cells : row >= cells ? row - cells : row;
    };
    int row = min(int(lane()), rows - 1);
    u32 own_row = wrapped(pencil.first_z - margin_z + row / rows_y, grid.cells[2]) * grid.cells[1] +
                  wrapped(pencil.first_y - margin + row % rows_y, grid.cells[1]);
    for (int bin = threadIdx.x; bin - int(lane()) <= bins; bin += SORT_THREADS) {
        u32 sum = 0;
#pragma unroll
        for (int k = 0; k < MAX_HALO_ROWS; k++) {
            u32 first = __shfl_sync(ALL_LANES, own_row, k) * bins;
            if (k < rows && bin <= bins) sum += __ldg(space.bin_starts + first + bin);
        }
        if (bin <= bins) sums[bin] = sum;
    }
}

// One block per pencil: cuts it into tiles of up to `shape.target` particles.
extern "C" __global__ void __launch_bounds__(SORT_THREADS, 4) cut_tiles(const __grid_constant__ Space space) {
    extern __shared__ u32 before[];
    if (!rebuild_wanted(*space.status)) return;
    const CellGrid& grid = space.cell_grid;
    u32 bins = bins_per_row(grid), *around = before + bins + 1;
    u32 pencils_y = (grid.cells[1] + space.shape.rows_y - 1) / space.shape.rows_y;
    u32 pencils_z = (grid.cells[2] + space.shape.rows_z - 1) / space.shape.rows_z;
    for (u32 number = blockIdx.x; number < pencils_y * pencils_z; number += gridDim.x) {
        u32 py = number % pencils_y, pz = number / pencils_y;
        u32 first_y = py * grid.cells[1] / pencils_y, end_y = (py + 1) * grid.cells[1] / pencils_y;
        u32 first_z = pz * grid.cells[2] / pencils_z, end_z = (pz + 1) * grid.cells[2] / pencils_z;
        const u32* layer = space.bin_starts + min(first_z + lane(), end_z - 1) * grid.cells[1] * bins;
        if (__all_sync(ALL_LANES, layer[first_y * bins] == layer[end_y * bins])) continue;
        Pencil pencil = {first_y, end_y - first_y, first_z, end_z - first_z};
        sum_rows(space, pencil, 0, before);
        if (space.shape.max_halo) sum_rows(space, pencil, 1, around);
        __syncthreads();
        if (warp() == 0) cut_pencil(space, pencil, before, around);
        __syncthreads();
    }
    complete_sort(space);
}

// For shared atoms. One warp per row: cuts it into equal tiles of up to `shape.target` atoms, in whole warps.
// A tile that would be longer than `shape.max_bins` is cut again.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) cut_rows(const __grid_constant__ Space space) {
    if (!rebuild_wanted(*space.status)) return;
    const CellGrid& grid = space.cell_grid;
    auto bin_at = [&](u32 index) { return space.reference_positions[index].x >> (grid.bits[0] - BIN_BITS); };
    for (u32 row = warp() * gridDim.x + blockIdx.x; row < grid.cells[1] * grid.cells[2];
         row += warps() * gridDim.x) {
        const u32* starts = space.bin_starts + row * bins_per_row(grid);
        u32 start = starts[0], atoms = starts[bins_per_row(grid)] - start;
        u32 pieces = (atoms + space.shape.target - 1) / space.shape.target;
        u32 lists = (atoms + SHARED_WARP_ATOMS - 1) / SHARED_WARP_ATOMS;
        auto start_of = [&](u32 piece) {
            return start +
                   min(SHARED_WARP_ATOMS * (piece * (lists / pieces) + min(piece, lists % pieces)), atoms);
        };
        for (u32 piece = lane(); piece - lane() < pieces; piece += 32) {
            for (u32 first = start_of(piece), end = start_of(piece + 1);
                 __any_sync(ALL_LANES, first < end);) {
                Cut cut = {};
                if (first < end) {
                    cut.first_bin = bin_at(first);
                    cut.end_bin = min(bin_at(end - 1) + 1, cut.first_bin + space.shape.max_bins);
                    cut.skipped = first - starts[cut.first_bin];
                    cut.owned = min(end, starts[cut.end_bin]) - first;
                }
                store_tiles(space, {row % grid.cells[1], 1, row / grid.cells[1], 1}, cut);
                first += cut.owned;
            }
        }
    }
    complete_sort(space);
}
