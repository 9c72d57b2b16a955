// Walks the cells around a point, for work that is too rare to deserve lists.
#pragma once
#include "space.cuh"

// Three rows along each axis, but for x the three pieces that a row's seam can make.
DEVICE u32 stretches_around(const Torus& torus) { return torus.dimensions == 3 ? 27 : 9; }

// Calls `visit(index, position, offset in cutoffs)` for every particle within a cutoff of `from`, among others.
// `anchor` is where the last sort would have put it. With `Shared`, a warp takes each stretch.
template <bool Shared, class Visit>
DEVICE void for_each_around(const Space& space, uint3 anchor, uint3 from, int3 winding, Visit visit) {
    u32 first = Shared ? lane() : 0, stride = Shared ? 32 : 1;
    const Torus& torus = space.torus;
    const uint4* positions = space.positions[space.status->parity];
    int bins = bins_per_row(torus), across = torus.cells[1], deep = torus.cells[2], bin = anchor.x >> (torus.bits[0] - BIN_BITS);
    for (int around = Shared ? warp() : 0; around < stretches_around(torus); around += Shared ? warps() : 1) {
        int y = int(anchor.y >> torus.bits[1]) + around / 3 % 3 - 1;
        int z = int(anchor.z >> torus.bits[2]) + (torus.dimensions == 3 ? around / 9 - 1 : 0);
        int wrap[3] = {around % 3 - 1, y < 0 ? -1 : y >= across, z < 0 ? -1 : z >= deep};
        const u32* starts = space.bin_starts + u64((z - wrap[2] * deep) * across + y - wrap[1] * across) * bins;
        auto start = [&](int edge) { return starts[min(max(edge - wrap[0] * bins, 0), bins)]; };
        for (u32 index = start(bin - BINS_PER_CELL) + first, end = start(bin + BINS_PER_CELL + 1); index < end; index += stride) {
            uint4 p = positions[index];
            int3 turns = space.windings[index];
            bool is_near = true;
            auto offset = [&](int axis, u32 quanta, int sheets) {
                sheets -= wrap[axis];
                is_near &= sheets == 0 || (torus.copies[axis] && sheets % int(torus.copies[axis]) == 0);
                return float(int(quanta + wrap[axis] * period(torus, axis)));
            };
            float3 d = transform(torus.to_length, offset(0, p.x - from.x, turns.x - winding.x),
                                 offset(1, p.y - from.y, turns.y - winding.y), offset(2, p.z - from.z, turns.z - winding.z));
            if (is_near) visit(index, p, d);
        }
    }
}
