// Sums over all particles that come out the same whichever block takes whichever tile.
//
// A group of 32 particles is summed in a fixed order, then split into three integer limbs, worth
// 2⁻³⁴, 1 and 2³⁴. Integer addition is associative, and 2²⁹ groups cannot overflow a limb.
#pragma once
#include "space.cuh"

// Of a block. Molecules have larger tiles.
#ifndef WARPS
#define WARPS 8
#endif

constexpr u32 LIMBS = 3, MAX_WARPS = WARPS;
constexpr double LIMB = 0x1p34;

DEVICE double join_limbs(const i64* limbs) {
    return double(fresh(limbs[2])) * LIMB + double(fresh(limbs[1])) + double(fresh(limbs[0])) / LIMB;
}

// Lives in shared memory. Lane k of each warp keeps that warp's share of sum k.
template <u32 Count>
struct Sums {
    i64 limbs[MAX_WARPS][Count][LIMBS];

    DEVICE void clear() {
        if (lane() >= Count) return;
        for (u32 limb = 0; limb < LIMBS; limb++) limbs[warp()][lane()][limb] = 0;
    }

    // For whole warps.
    template <class Real>
    DEVICE void add(const Real (&values)[Count]) {
        Real mine = 0;
#pragma unroll
        for (u32 k = 0; k < Count; k++) {
            Real sum = values[k];
#pragma unroll
            for (u32 distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, distance);
            if (lane() == k) mine = sum;
        }
        if (lane() >= Count) return;
        Real high = trunc(mine * Real(1 / LIMB)), rest = mine - high * Real(LIMB), middle = trunc(rest);
        i64* own = limbs[warp()][lane()];
        own[0] += llrint((rest - middle) * Real(LIMB));
        own[1] += i64(middle);
        own[2] += i64(high);
    }

    // For the whole block.
    DEVICE void flush(i64 (*totals)[LIMBS]) {
        __syncthreads();
        for (u32 k = threadIdx.x; k < Count * LIMBS; k += blockDim.x) {
            i64 sum = 0;
            for (u32 w = 0; w < warps(); w++) sum += limbs[w][k / LIMBS][k % LIMBS];
            if (sum) atomicAdd(reinterpret_cast<u64*>(&totals[k / LIMBS][k % LIMBS]), u64(sum));
        }
    }
};
