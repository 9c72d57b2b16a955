// Decides whether the SPH neighbor lists are still valid after some particle has moved half the skin.
//
// A pair can be missing only if its particles have approached each other by a whole skin, which in a smooth
// flow happens much later. For each patch of 2³ cells we keep the largest displacement of its particles in
// each of the six directions, and compare adjacent patches. Patches that do not touch are two cells apart,
// which is out of range as long as no particle has moved a whole skin.
#pragma once
#include "common/space.cuh"

// A patch's largest displacements up and down each axis, in cutoffs. They are non-negative floats, stored as
// their bits so that an integer `atomicMax` can update them.
struct DisplacementBounds {
    u32 bounds[3][2];
};

DEVICE u32 patches_along(const CellGrid& grid, int axis) { return max(grid.cells[axis] / 2, 1); }
DEVICE u32 patch_count(const CellGrid& grid) {
    return patches_along(grid, 0) * patches_along(grid, 1) * patches_along(grid, 2);
}
DEVICE u32 patch_at(const CellGrid& grid, u32 x, u32 y, u32 z) {
    return (z * patches_along(grid, 1) + y) * patches_along(grid, 0) + x;
}

// One particle's contribution to the bounds. `patch` counts from 1, and is 0 in a lane without a particle.
struct ParticleDisplacement {
    u32 patch;
    float bounds[6];
};

// The bounds of a particle whose displacement from `reference` lies between `a` and `b`.
DEVICE ParticleDisplacement displacement_between(const CellGrid& grid, uint3 reference, float3 a, float3 b) {
    auto along = [&](int axis, u32 fixed) {
        return min(fixed >> (grid.bits[axis] + 1), patches_along(grid, axis) - 1);
    };
    return {1 + patch_at(grid, along(0, reference.x), along(1, reference.y), along(2, reference.z)),
            {fmaxf(a.x, b.x), fmaxf(-a.x, -b.x), fmaxf(a.y, b.y), fmaxf(-a.y, -b.y), fmaxf(a.z, b.z),
             fmaxf(-a.z, -b.z)}};
}

// Merges a warp's displacements into the bounds, with one atomic for each patch and direction; a warp seldom
// spans more than two patches. Atomics for each particle slow the drift by a sixth. All lanes must call it.
DEVICE void record_displacements(DisplacementBounds* patches, const ParticleDisplacement& moved) {
    for (u32 left = __ballot_sync(ALL_LANES, moved.patch); left;) {
        u32 patch = __shfl_sync(ALL_LANES, moved.patch, __ffs(left) - 1);
        float lane_bound = 0;
#pragma unroll
        for (u32 direction = 0; direction < 6; direction++) {
            float bound = moved.patch == patch ? moved.bounds[direction] : 0;
#pragma unroll
            for (u32 distance = 16; distance; distance /= 2) {
                bound = fmaxf(bound, __shfl_xor_sync(ALL_LANES, bound, distance));
            }
            if (lane() == direction) lane_bound = bound;
        }
        if (lane_bound > 0)
            atomicMax(&patches[patch - 1].bounds[lane() / 2][lane() % 2], __float_as_uint(lane_bound));
        left &= ~__ballot_sync(ALL_LANES, moved.patch == patch);
    }
}

// One thread per patch: marks the lists as stale if it and an adjacent patch may have closed in by a skin.
extern "C" __global__ void check_displacements(const __grid_constant__ Space space,
                                               const DisplacementBounds* __restrict__ patches,
                                               float half_skin2) {
    const CellGrid& grid = space.cell_grid;
    if (!space.status->past_half_skin) return;
    u32 extent[3] = {patches_along(grid, 0), patches_along(grid, 1), patches_along(grid, 2)};
    FOR_EACH(patch, patch_count(grid)) {
        DisplacementBounds own = patches[patch];
        u32 own_patch[3] = {patch % extent[0], patch / extent[0] % extent[1], patch / extent[0] / extent[1]};
        float longest2 = 0, worst2 = 0;
        for (int axis = 0; axis < 3; axis++) {
            float longest = __uint_as_float(max(own.bounds[axis][0], own.bounds[axis][1]));
            longest2 = fmaf(longest, longest, longest2);
        }
        // If two patches have closed in by a skin, one of them has moved half of it, and that one's thread
        // checks.
        if (longest2 <= half_skin2) continue;
#pragma unroll
        for (int around = 0; around < 27; around++) {
            int offset[3] = {around % 3 - 1, around / 3 % 3 - 1, around / 9 - 1};
            auto next = [&](int axis) {
                int at = own_patch[axis] + offset[axis];
                return at < 0 ? extent[axis] - 1 : at == extent[axis] ? 0 : at;
            };
            DisplacementBounds other = patches[patch_at(grid, next(0), next(1), next(2))];
            float closing2 = 0;
#pragma unroll
            for (int axis = 0; axis < 3; axis++) {
                auto towards = [&](int down) {
                    return __uint_as_float(own.bounds[axis][down]) +
                           __uint_as_float(other.bounds[axis][!down]);
                };
                float closing = offset[axis] ? towards(offset[axis] < 0) : fmaxf(towards(0), towards(1));
                closing2 = fmaf(closing, closing, closing2);
            }
            worst2 = fmaxf(worst2, closing2);
        }
        if (worst2 > 4 * half_skin2) space.status->stale = 1;
    }
}
