// Reproducible sums over all particles: the result is the same whichever block takes whichever tile.
//
// A warp sums its 32 values in a fixed order, and splits that sum into three integer *limbs*, in units of
// 2⁻³⁴, 1 and 2³⁴. From there on all additions are of integers, so their order does not matter. A limb has
// room for the sums of 2²⁹ warps.
#pragma once
#include "common/space.cuh"

constexpr u32 LIMBS = 3, MAX_WARPS = 16; // in a block
constexpr double LIMB = 0x1p34;

DEVICE double join_limbs(const i64* limbs) {
    return double(load_volatile(limbs[2])) * LIMB + double(load_volatile(limbs[1])) +
           double(load_volatile(limbs[0])) / LIMB;
}

// `Count` running sums for one block, in shared memory. Lane k of each warp keeps that warp's part of sum k.
template <u32 Count>
struct Sums {
    i64 limbs[MAX_WARPS][Count][LIMBS];

    DEVICE void clear() {
        if (lane() >= Count) return;
        for (u32 limb = 0; limb < LIMBS; limb++) limbs[warp()][lane()][limb] = 0;
    }

    // Adds each thread's `values`. Every lane of the warp must call it.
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

    // Adds the block's sums to `totals` in global memory. Every thread of the block must call it.
    DEVICE void flush(i64 (*totals)[LIMBS]) {
        __syncthreads();
        for (u32 k = threadIdx.x; k < Count * LIMBS; k += blockDim.x) {
            i64 sum = 0;
            for (u32 w = 0; w < warps(); w++) sum += limbs[w][k / LIMBS][k % LIMBS];
            if (sum) atomicAdd(reinterpret_cast<u64*>(&totals[k / LIMBS][k % LIMBS]), u64(sum));
        }
    }
};
