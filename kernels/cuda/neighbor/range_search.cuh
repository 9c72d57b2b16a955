// Finds the particles around a point by walking the cells, for work that runs too seldom to need lists.
#pragma once
#include "common/space.cuh"

// Three rows along y and along z, each in up to three runs where it crosses the periodic boundary in x.
DEVICE u32 runs_around(const CellGrid& grid) { return grid.dimensions == 3 ? 27 : 9; }

// Calls `visit(index, position, offset in cutoffs)` for every particle within a cutoff of `from`, and for
// some beyond. `reference` is the point's position at the last rebuild, which selects the bins.
// With `Shared` the whole block works on one point, a warp for each run; otherwise one thread does all.
template <bool Shared, class Visit>
DEVICE void for_each_around(const Space& space, uint3 reference, uint3 from, int3 image, Visit visit) {
    u32 first = Shared ? lane() : 0, stride = Shared ? 32 : 1;
    const CellGrid& grid = space.cell_grid;
    const uint4* positions = space.positions[space.status->parity];
    int bins = bins_per_row(grid), cells_y = grid.cells[1], cells_z = grid.cells[2];
    int bin = reference.x >> (grid.bits[0] - BIN_BITS);
    for (int around = Shared ? warp() : 0; around < runs_around(grid); around += Shared ? warps() : 1) {
        int y = int(reference.y >> grid.bits[1]) + around / 3 % 3 - 1;
        int z = int(reference.z >> grid.bits[2]) + (grid.dimensions == 3 ? around / 9 - 1 : 0);
        int wrap[3] = {around % 3 - 1, y < 0 ? -1 : y >= cells_y, z < 0 ? -1 : z >= cells_z};
        const u32* starts =
            space.bin_starts + u64((z - wrap[2] * cells_z) * cells_y + y - wrap[1] * cells_y) * bins;
        auto start = [&](int edge) { return starts[min(max(edge - wrap[0] * bins, 0), bins)]; };
        u32 index = start(bin - BINS_PER_CELL) + first, end = start(bin + BINS_PER_CELL + 1);
        for (; index < end; index += stride) {
            uint4 p = positions[index];
            int3 other_image = space.images[index];
            bool is_near = true;
            auto offset = [&](int axis, u32 fixed, int periods) {
                periods -= wrap[axis];
                is_near &= periods == 0 || (grid.copies[axis] && periods % int(grid.copies[axis]) == 0);
                return float(int(fixed + wrap[axis] * period(grid, axis)));
            };
            float3 d = transform(grid.to_length, offset(0, p.x - from.x, other_image.x - image.x),
                                 offset(1, p.y - from.y, other_image.y - image.y),
                                 offset(2, p.z - from.z, other_image.z - image.z));
            if (is_near) visit(index, p, d);
        }
    }
}
