// Spreads charges onto the PME grid, with integer atomics, so that the sum does not depend on their order.
//
// Atomics on global memory are the slow part. Consecutive atoms of one row of cells lie close together, so a
// block first sums theirs in a *window*: a box of grid points in shared memory. Any stencil that reaches
// outside the window goes straight to the grid.
#pragma once
#include "md/fft.cuh"
#include "md/pme_stencil.cuh"

constexpr u32 WINDOW_POINTS = 7168;
// Fewer atoms than this do not pay for clearing and copying a window.
constexpr u32 FEWEST_IN_WINDOW = 40;

struct Window {
    u32 corner[3], size[3];

    // A window with no points.
    DEVICE Window() : corner{}, size{} {}

    // Covers the atoms from `first` to `last` of one row of cells as they were sorted, and a point more on
    // each side.
    DEVICE Window(const Space& space, const PmeArgs& pme, u32 first, u32 last) {
        const PmeGrid& pme_grid = pme.pme_grid;
        const CellGrid& grid = space.cell_grid;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            u32 bits = grid.bits[axis] - (axis ? 0 : BIN_BITS),
                low = (&space.reference_positions[first].x)[axis] >> bits,
                high = (&space.reference_positions[last].x)[axis] >> bits;
            i64 start = i64((&space.images[first].x)[axis]) * period(grid, axis) + (i64(low) << bits);
            corner[axis] =
                wrapped(__umulhi(fraction_of(start, pme.inverse_edges[axis]), pme_grid.size[axis]) +
                            pme_grid.size[axis] - 1,
                        pme_grid.size[axis]);
            float extent = float(high + 1 - low) * pme.points_per_cell[axis] / (axis ? 1 : BINS_PER_CELL);
            size[axis] = min(u32(fminf(extent, WINDOW_POINTS)) + pme_grid.order + 2, pme_grid.size[axis]);
        }
        size[0] = min(size[0], WINDOW_POINTS / (size[1] * size[2]));
    }

    DEVICE u32 points() const { return size[0] * size[1] * size[2]; }
    DEVICE u32 offset(const PmeGrid& pme_grid, int axis, u32 point) const {
        return wrapped(point + pme_grid.size[axis] - corner[axis], pme_grid.size[axis]);
    }
};

// Spreads the atoms from `first` to `end`. `units_of(index)` gives an atom's charge in the grid's units.
// The whole block must call it. `sums` must be zero, and is left so.
template <u32 Order, class Units>
DEVICE void spread_atoms(const Space& space, const PmeArgs& pme, u32 first, u32 end, const Window& window,
                         int* sums, Units units_of) {
    const PmeGrid& pme_grid = pme.pme_grid;
    int* charges = pme.charges;
    for_each_stencil<Order>(
        space, pme, first, end, blockDim.x / STENCIL_LANES,
        [&](u32 index, bool is_real, const Stencil<Order>& stencil) {
            float scale = is_real ? units_of(index) : 0;
            if (scale == 0) return;
            u32 y = window.offset(pme_grid, 1, stencil.y.first),
                z = window.offset(pme_grid, 2, stencil.z.first);
            stencil.for_own_x(pme_grid, [&](u32 point_x, float weight, float) {
                auto add = [&](auto address) {
#pragma unroll
                    for (u32 k = 0; k < Order; k++) {
                        float share = scale * weight * stencil.z.weights[k];
#pragma unroll
                        for (u32 j = 0; j < Order; j++)
                            atomicAdd(address(j, k), __float2int_rn(share * stencil.y.weights[j]));
                    }
                };
                u32 x = window.offset(pme_grid, 0, point_x);
                if (x < window.size[0] && y + Order <= window.size[1] && z + Order <= window.size[2]) {
                    add([&](u32 j, u32 k) {
                        return sums + ((z + k) * window.size[1] + y + j) * window.size[0] + x;
                    });
                } else {
                    add([&](u32 j, u32 k) {
                        return charges + stencil.plane(pme_grid, k) + stencil.row(pme_grid, j) + point_x;
                    });
                }
            });
        });
    if (!window.points()) return;
    __syncthreads();
    for (u32 point = threadIdx.x; point < window.points(); point += blockDim.x) {
        int sum = sums[point];
        if (!sum) continue;
        sums[point] = 0;
        auto [row, x] = divmod(point, window.size[0]);
        auto [z, y] = divmod(row, window.size[1]);
        auto along = [&](int axis, u32 offset) {
            return wrapped(window.corner[axis] + offset, pme_grid.size[axis]);
        };
        atomicAdd(
            charges + u64(along(2, z) * pme_grid.size[1] + along(1, y)) * pme_grid.size[0] + along(0, x),
            sum);
    }
    __syncthreads();
}

// A block takes `spread_batch` consecutive atoms at a time. `window_sums` is its shared memory for one
// window.
template <u32 Order, class Units>
DEVICE void spread(const Space& space, const PmeArgs& pme, int* window_sums, Units units_of) {
    u32 batch = pme.spread_batch;
    const CellGrid& grid = space.cell_grid;

    for (u32 point = threadIdx.x; point < WINDOW_POINTS; point += blockDim.x) window_sums[point] = 0;
    __syncthreads();
    for (u32 start = blockIdx.x * batch; start < space.count; start += gridDim.x * batch) {
        for (u32 first = start, last = min(start + batch, space.count), end; first < last; first = end) {
            Window window;
            uint3 at = space.reference_positions[first];
            u32 row = (at.z >> grid.bits[2]) * grid.cells[1] + (at.y >> grid.bits[1]);
            end = min(space.bin_starts[(row + 1) * bins_per_row(grid)], last);
            if (end - first >= FEWEST_IN_WINDOW) window = Window(space, pme, first, end - 1);
            else end = min(first + blockDim.x / STENCIL_LANES, last);
            spread_atoms<Order>(space, pme, first, end, window, window_sums, units_of);
        }
    }
}
