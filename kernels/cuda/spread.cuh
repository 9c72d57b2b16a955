// Decides whether a fluid's lists still hold, once some particle has moved half a skin.
//
// A pair can be missing only if its particles have closed in by a whole skin. For each patch of 2³ cells we keep
// how far any of its particles has gone along each of the six directions, and compare neighboring patches.
// Patches that do not touch are two cells apart, which is out of reach while no particle has moved a skin.
#pragma once
#include "space.cuh"

// The bits of non-negative floats, in cutoffs: up and down each axis.
struct Spread {
    u32 bounds[3][2];
};

DEVICE u32 patches_along(const Torus& torus, int axis) { return max(torus.cells[axis] / 2, 1); }
DEVICE u32 patch_count(const Torus& torus) { return patches_along(torus, 0) * patches_along(torus, 1) * patches_along(torus, 2); }
DEVICE u32 patch_at(const Torus& torus, u32 x, u32 y, u32 z) { return (z * patches_along(torus, 1) + y) * patches_along(torus, 0) + x; }

// One particle's part. `patch` counts from 1, and is 0 if there is no particle.
struct Moved {
    u32 patch;
    float bounds[6];
};

DEVICE Moved moved_between(const Torus& torus, uint3 anchor, float3 a, float3 b) {
    auto along = [&](int axis, u32 quanta) { return min(quanta >> (torus.bits[axis] + 1), patches_along(torus, axis) - 1); };
    return {1 + patch_at(torus, along(0, anchor.x), along(1, anchor.y), along(2, anchor.z)),
            {fmaxf(a.x, b.x), fmaxf(-a.x, -b.x), fmaxf(a.y, b.y), fmaxf(-a.y, -b.y), fmaxf(a.z, b.z), fmaxf(-a.z, -b.z)}};
}

// For whole warps, which seldom span more than two patches. An atomic for each particle slows the drift by a sixth.
DEVICE void note_moves(Spread* spreads, const Moved& moved) {
    for (u32 left = __ballot_sync(ALL_LANES, moved.patch); left;) {
        u32 patch = __shfl_sync(ALL_LANES, moved.patch, __ffs(left) - 1);
        float mine = 0;
#pragma unroll
        for (u32 way = 0; way < 6; way++) {
            float bound = moved.patch == patch ? moved.bounds[way] : 0;
#pragma unroll
            for (u32 distance = 16; distance; distance /= 2) bound = fmaxf(bound, __shfl_xor_sync(ALL_LANES, bound, distance));
            if (lane() == way) mine = bound;
        }
        if (mine > 0) atomicMax(&spreads[patch - 1].bounds[lane() / 2][lane() % 2], __float_as_uint(mine));
        left &= ~__ballot_sync(ALL_LANES, moved.patch == patch);
    }
}

// A thread a patch.
extern "C" __global__ void judge_lists(const __grid_constant__ Space space, const Spread* __restrict__ spreads, float half_skin2) {
    const Torus& torus = space.torus;
    if (!space.status->moved_far) return;
    u32 across[3] = {patches_along(torus, 0), patches_along(torus, 1), patches_along(torus, 2)};
    FOR_EACH(patch, patch_count(torus)) {
        Spread own = spreads[patch];
        u32 place[3] = {patch % across[0], patch / across[0] % across[1], patch / across[0] / across[1]};
        float longest2 = 0, worst2 = 0;
        for (int axis = 0; axis < 3; axis++) {
            float longest = __uint_as_float(max(own.bounds[axis][0], own.bounds[axis][1]));
            longest2 = fmaf(longest, longest, longest2);
        }
        // Of two patches that close in by a skin, one has moved by half.
        if (longest2 <= half_skin2) continue;
#pragma unroll
        for (int around = 0; around < 27; around++) {
            int way[3] = {around % 3 - 1, around / 3 % 3 - 1, around / 9 - 1};
            auto next = [&](int axis) {
                int at = place[axis] + way[axis];
                return at < 0 ? across[axis] - 1 : at == across[axis] ? 0 : at;
            };
            Spread other = spreads[patch_at(torus, next(0), next(1), next(2))];
            float closing2 = 0;
#pragma unroll
            for (int axis = 0; axis < 3; axis++) {
                auto towards = [&](int down) { return __uint_as_float(own.bounds[axis][down]) + __uint_as_float(other.bounds[axis][!down]); };
                float closing = way[axis] ? towards(way[axis] < 0) : fmaxf(towards(0), towards(1));
                closing2 = fmaf(closing, closing, closing2);
            }
            worst2 = fmaxf(worst2, closing2);
        }
        if (worst2 > 4 * half_skin2) space.status->stale = 1;
    }
}
