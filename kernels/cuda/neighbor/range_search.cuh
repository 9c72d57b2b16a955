// Finds the particles around a point by walking the cells, for work that runs too seldom to need lists.
#pragma once
#include "common/space.cuh"

// Three rows along y and along z, each in up to three runs where it crosses the periodic boundary in x.
DEVICE u32 runs_around(const CellGrid& cell_grid) { return cell_grid.dimensions == 3 ? 27 : 9; }

// Calls `visit(index, position, offset in cutoffs)` for every particle within a cutoff of `from`, and for
// some beyond. `reference` is the point's position at the last rebuild, which selects the bins.
// With `Shared` the whole block works on one point, a warp for each run; otherwise one thread does all.
template <bool Shared, class Visit>
DEVICE void for_each_around(const Space& space, uint3 reference, uint3 from, int3 image, Visit visit) {
    u32 first = Shared ? lane() : 0, stride = Shared ? 32 : 1;
    const CellGrid& cell_grid = space.cell_grid;
    const uint4* positions = space.positions[space.status->parity];
    int bins = bins_per_row(cell_grid), cells_y = cell_grid.cells[1], cells_z = cell_grid.cells[2], bin = reference.x >> (cell_grid.bits[0] - BIN_BITS);
    for (int around = Shared ? warp() : 0; around < runs_around(cell_grid); around += Shared ? warps() : 1) {
        int y = int(reference.y >> cell_grid.bits[1]) + around / 3 % 3 - 1;
        int z = int(reference.z >> cell_grid.bits[2]) + (cell_grid.dimensions == 3 ? around / 9 - 1 : 0);
        int wrap[3] = {around % 3 - 1, y < 0 ? -1 : y >= cells_y, z < 0 ? -1 : z >= cells_z};
        const u32* starts = space.bin_starts + u64((z - wrap[2] * cells_z) * cells_y + y - wrap[1] * cells_y) * bins;
        auto start = [&](int edge) { return starts[min(max(edge - wrap[0] * bins, 0), bins)]; };
        for (u32 index = start(bin - BINS_PER_CELL) + first, end = start(bin + BINS_PER_CELL + 1); index < end; index += stride) {
            uint4 p = positions[index];
            int3 wraps = space.images[index];
            bool is_near = true;
            auto offset = [&](int axis, u32 fixed, int grid_copies) {
                grid_copies -= wrap[axis];
                is_near &= grid_copies == 0 || (cell_grid.copies[axis] && grid_copies % int(cell_grid.copies[axis]) == 0);
                return float(int(fixed + wrap[axis] * period(cell_grid, axis)));
            };
            float3 d = transform(cell_grid.to_length, offset(0, p.x - from.x, wraps.x - image.x),
                                 offset(1, p.y - from.y, wraps.y - image.y), offset(2, p.z - from.z, wraps.z - image.z));
            if (is_near) visit(index, p, d);
        }
    }
}
