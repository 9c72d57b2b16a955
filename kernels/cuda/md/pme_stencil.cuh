// The PME grid points that each atom spreads to and gathers from. One block per tile, one thread per atom.
//
// An atom's *stencil* is the order³ points that its B-splines cover. A block's *window* is the box of points
// that holds all its atoms' stencils. A tile's atoms lie close together, so the window usually fits in shared
// memory; if it does not, the block works directly on the grid in global memory.
#pragma once
#include "md/fft.cuh"
#include "neighbor/tile.cuh"

// The most points, and the most rows along x, of a window in shared memory.
constexpr u32 WINDOW = 8192, WINDOW_ROWS = 512;

struct PmeGrid {
    double spacings_per_unit[3];
    float reciprocal[3][3];
    u32 size[3], order;
    float pi2_over_beta2, prefactor, largest_charge, inverse_mass;
    u32 normal; // the axis that is not periodic in a slab, or else 3
};
static_assert(sizeof(PmeGrid) == 96, "layout");

// Wraps a grid index that is less than twice `size`.
DEVICE u32 wrapped(u32 point, u32 size) { return point - (point >= size ? size : 0); }

// An atom's B-spline weights and their derivatives along one axis, at the grid points from `first` on.
template <u32 Order>
struct BSpline {
    u32 first;
    float weights[Order], derivatives[Order];

    DEVICE BSpline(const PmeGrid& pme_grid, int axis, i64 fixed) {
        double place = fixed * pme_grid.spacings_per_unit[axis], whole = floor(place);
        float t = place - whole;
        int size = pme_grid.size[axis],
            point = fabs(whole) < 2e9 ? int(whole) % size : int(fmod(whole, double(size)));
        first = point + (point < 0 ? size : 0);
        weights[0] = 1;
#pragma unroll
        for (u32 degree = 1; degree < Order; degree++) {
            weights[degree] = 0;
#pragma unroll
            for (int k = degree; k >= 0; k--) {
                float before = k ? weights[k - 1] : 0;
                derivatives[k] = before - weights[k];
                weights[k] = fmaf(t + (degree - k), before, (k + 1 - t) * weights[k]) * (1.0f / degree);
            }
        }
    }
};

template <u32 Order>
struct Stencil {
    BSpline<Order> x, y, z;

    DEVICE Stencil(const PmeGrid& pme_grid, const i64 (&fixed)[3])
        : x(pme_grid, 0, fixed[0]), y(pme_grid, 1, fixed[1]), z(pme_grid, 2, fixed[2]) {}
    // Returns a function from a point (i, j, k) of the stencil to its index in the whole grid.
    DEVICE auto in_pme_grid(const PmeGrid& pme_grid) const {
        return [&](u32 i, u32 j, u32 k) {
            return u64(wrapped(z.first + k, pme_grid.size[2]) * pme_grid.size[1] +
                       wrapped(y.first + j, pme_grid.size[1])) *
                       pme_grid.size[0] +
                   wrapped(x.first + i, pme_grid.size[0]);
        };
    }
};

struct Window {
    u32 corner[3], size[3], points;
    u32 own; // the index in the window of the first point of this thread's stencil
    bool fits;

    // The whole block must call this, each thread with the first point of its stencil. It has barriers, the
    // first of which also waits until the previous window is no longer in use.
    DEVICE Window(const PmeGrid& pme_grid, const u32 (&first)[3]) {
        __shared__ int reference[3], bounds[3][2];
        __syncthreads();
#pragma unroll
        for (int axis = 0; axis < 3 && threadIdx.x == 0; axis++)
            reference[axis] = first[axis], bounds[axis][0] = bounds[axis][1] = 0;
        __syncthreads();
        int offsets[3];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            int whole = pme_grid.size[axis], offset = first[axis] - reference[axis];
            offsets[axis] = offset + (2 * offset >= whole ? -whole : 2 * offset < -whole ? whole : 0);
            int low = offsets[axis], high = low;
#pragma unroll
            for (u32 distance = 16; distance; distance /= 2) {
                low = min(low, __shfl_xor_sync(ALL_LANES, low, distance)),
                high = max(high, __shfl_xor_sync(ALL_LANES, high, distance));
            }
            if (lane() == 0) atomicMin(&bounds[axis][0], low), atomicMax(&bounds[axis][1], high);
        }
        __syncthreads();
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            corner[axis] =
                wrapped(reference[axis] + bounds[axis][0] + pme_grid.size[axis], pme_grid.size[axis]);
            size[axis] = bounds[axis][1] - bounds[axis][0] + pme_grid.order;
            offsets[axis] -= bounds[axis][0];
        }
        // An odd width keeps the rows from sharing banks of shared memory.
        size[0] |= 1;
        points = size[0] * size[1] * size[2];
        fits = size[0] <= blockDim.x && size[1] * size[2] <= WINDOW_ROWS && points <= WINDOW;
        own = (offsets[2] * size[1] + offsets[1]) * size[0] + offsets[0];
    }

    // Returns a function from a point (i, j, k) of this thread's stencil to its index in the window.
    DEVICE auto in_window() const {
        return [&](u32 i, u32 j, u32 k) { return own + (k * size[1] + j) * size[0] + i; };
    }

    // Calls `store(w, g, load(w, g))` for each point, where w is its index in the window and g its index in
    // the grid. The whole block must call this; a barrier precedes the first load. Each thread handles a
    // single x.
    template <class Load, class Store>
    DEVICE void copy(const PmeGrid& pme_grid, Load load, Store store) const {
        __shared__ u32 rows[WINDOW_ROWS];
        auto along = [&](int axis, u32 k) {
            return wrapped(wrapped(corner[axis] + k, pme_grid.size[axis]), pme_grid.size[axis]);
        };
        u32 count = size[1] * size[2];
        for (u32 row = threadIdx.x; row < count; row += blockDim.x) {
            rows[row] =
                along(2, divmod(row, size[1]).x) * pme_grid.size[1] + along(1, divmod(row, size[1]).y);
        }
        __syncthreads();
        uint2 own = divmod(threadIdx.x, size[0]);
        u32 x = along(0, own.y), stride = divmod(blockDim.x, size[0]).x;
        auto visit = [&](u32 row, auto body, auto... value) {
            return body(row * size[0] + own.y, u64(rows[row]) * pme_grid.size[0] + x, value...);
        };
        copy_items(
            own.x, stride, own.x < stride ? count : 0, [&](u32 row) { return visit(row, load); },
            [&](u32 row, auto value) { visit(row, store, value); });
    }
};

// Calls `body(index, charge, stencil, window)` in every thread of a block, so `body` may have barriers.
// Threads past a tile's last atom get a charge of zero. Blocks stride over the tiles instead of drawing them
// from `next_tile`, which the pair kernel uses.
template <u32 Order, class Body>
DEVICE void for_each_stencil(const Space& space, const PmeGrid& pme_grid, Body body) {
    const uint4* positions = space.positions[space.status->parity];
    for (u32 number = blockIdx.x; number < space.status->tiles; number += gridDim.x) {
        const Tile& tile = space.tiles[number];
        for (u32 rank = threadIdx.x; rank - threadIdx.x < tile.owned; rank += blockDim.x) {
            u32 index = owned_particle(tile, min(rank, tile.owned - 1)).index;
            i64 fixed[3];
            unwrap_fixed(space.cell_grid, positions[index], space.images[index], fixed);
            float charge = rank < tile.owned ? space.topology.charges[index] : 0;
            Stencil<Order> stencil(pme_grid, fixed);
            body(index, charge, stencil,
                 Window(pme_grid, {stencil.x.first, stencil.y.first, stencil.z.first}));
        }
    }
}
