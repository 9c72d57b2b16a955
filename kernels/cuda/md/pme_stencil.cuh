// The PME grid points that each atom spreads to and gathers from.
//
// An atom's *stencil* is the order³ points that its B-splines cover. Four consecutive threads take one atom
// and share its points along x, so that they touch consecutive words of the grid.
#pragma once
#include "common/sums.cuh"

constexpr u32 STENCIL_LANES = 4;

struct PmeGrid {
    double spacings_per_unit[3];
    float reciprocal[3][3];
    u32 size[3], order;
    float pi2_over_beta2, prefactor, largest_charge, inverse_mass;
    u32 normal; // the axis that is not periodic in a slab, or else 3
};
static_assert(sizeof(PmeGrid) == 96, "layout");

struct PmeArgs {
    PmeGrid pme_grid;
    InverseLength inverse_edges[3]; // of the PME grid, in the cell grid's fixed-point units
    int* charges;
    float2* spectrum;
    float* potentials;
    const float2* roots; // twiddle factors; these and the spline moduli run along x, then y, then z
    const float* moduli;
    i64 (*net_force)[LIMBS];
    u32* finished_blocks; // of `gather_forces`, which runs beside other kernels
    float points_per_cell[3];
    u32 bits[3], measured;
    u32 spread_batch;
    u32 frozen_only; // whether this pass subtracts the frozen atoms' interaction with each other
    u32 unused;
};

// Wraps a grid index that is less than twice `size`.
DEVICE u32 wrapped(u32 point, u32 size) { return point - (point >= size ? size : 0); }

// An atom's B-spline weights and their derivatives along one axis, at the grid points from `first` on.
template <u32 Order>
struct BSpline {
    u32 first;
    float weights[Order], derivatives[Order];

    // The spline that another lane of the same atom has computed.
    DEVICE BSpline of_lane(u32 other) const {
        BSpline copy = *this;
        auto take = [&](auto& value) { value = __shfl_sync(ALL_LANES, value, other, STENCIL_LANES); };
        take(copy.first);
#pragma unroll
        for (u32 k = 0; k < Order; k++) take(copy.weights[k]), take(copy.derivatives[k]);
        return copy;
    }

    // `fraction` is the atom's place along the grid's `size` points, in units of 2⁻³².
    DEVICE BSpline(u32 fraction, u32 size) {
        first = __umulhi(fraction, size);
        float t = float(fraction * size) * 0x1p-32f;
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

    // The atom's first three lanes have each computed the spline of one axis.
    DEVICE explicit Stencil(const BSpline<Order>& own)
        : x(own.of_lane(0)), y(own.of_lane(1)), z(own.of_lane(2)) {}

    // Calls `body(point, weight, derivative)` for each of this thread's points along x.
    template <class Body>
    DEVICE void for_own_x(const PmeGrid& pme_grid, Body body) const {
#pragma unroll
        for (u32 first = 0; first < Order; first += STENCIL_LANES) {
            u32 own = first + lane() % STENCIL_LANES;
            float weight = 0, derivative = 0;
#pragma unroll
            for (u32 i = first; i < Order; i++) {
                if (i == own) weight = x.weights[i], derivative = x.derivatives[i];
            }
            if (own < Order) body(wrapped(x.first + own, pme_grid.size[0]), weight, derivative);
        }
    }

    // The offsets in the grid of the stencil's row `j` within a plane, and of its plane `k`.
    DEVICE u32 row(const PmeGrid& pme_grid, u32 j) const {
        return wrapped(y.first + j, pme_grid.size[1]) * pme_grid.size[0];
    }
    DEVICE u64 plane(const PmeGrid& pme_grid, u32 k) const {
        return u64(wrapped(z.first + k, pme_grid.size[2])) * (pme_grid.size[0] * pme_grid.size[1]);
    }
};

// Calls `body(index, is_real, stencil)` in all lanes of a warp, for the atoms from `first` to `end`. The
// block advances by `stride` atoms at a time. Lanes past the last atom get its index, and are not real.
template <u32 Order, class Body>
DEVICE void for_each_stencil(const Space& space, const PmeArgs& pme, u32 first, u32 end, u32 stride,
                             Body body) {
    const CellGrid& grid = space.cell_grid;
    const uint4* positions = space.positions[space.status->parity];
    for (first += 32 * warp() / STENCIL_LANES; first < end; first += stride) {
        u32 number = first + lane() / STENCIL_LANES, index = min(number, end - 1),
            axis = min(lane() % STENCIL_LANES, 2);
        i64 fixed = i64((&space.images[index].x)[axis]) * period(grid, axis) +
                    signed_fixed(grid, axis, (&positions[index].x)[axis]);
        body(index, number < end,
             Stencil<Order>(
                 BSpline<Order>(fraction_of(fixed, pme.inverse_edges[axis]), pme.pme_grid.size[axis])));
    }
}
