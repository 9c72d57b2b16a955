// Pressure gauges, sampled at every step. CPU twin: `engine/src/sph/cpu/pressure_gauges.rs`.
//
// A block takes one gauge, and its warps the 27 cells around it. The threads' sums are added in a fixed
// order.
#pragma once
#include "neighbor/range_search.cuh"
#include "sph/passes.cuh"

struct PressureGauge {
    uint3 position;
    int3 image;
    float3 hydrostatic_gradient;
    float blend;
};
static_assert(sizeof(PressureGauge) == 40, "layout");

extern "C" __global__ void __launch_bounds__(27 * 32)
    sample_pressure(const __grid_constant__ Space space, const PressureGauge* gauges, float2* readings,
                    u32 count) {
    __shared__ float2 parts[27];
    for (u32 which = blockIdx.x; which < count; which += gridDim.x) {
        PressureGauge gauge = gauges[which];
        float weights = 0, pressures = 0;
        for_each_around<true>(
            space, gauge.position, gauge.position, gauge.image, [&](u32 index, uint4 p, float3 d) {
                float t = 1 - length(d);
                if (!is_fluid(p.w) || t <= 0 || is_ghost(space, index)) return;
                float weight = volume_of(p.w) * t * t * t * t * (5 - 4 * t);
                weights += weight;
                pressures += weight * (space.pressures[index].value - dot(gauge.hydrostatic_gradient, d));
            });
        for (u32 distance = 16; distance; distance /= 2) {
            weights += __shfl_xor_sync(ALL_LANES, weights, distance);
            pressures += __shfl_xor_sync(ALL_LANES, pressures, distance);
        }
        __syncthreads();
        if (lane() == 0) parts[warp()] = make_float2(weights, pressures);
        __syncthreads();
        if (threadIdx.x) continue;
        for (u32 other = 1; other < warps(); other++) weights += parts[other].x, pressures += parts[other].y;
        float2 last = readings[which];
        readings[which] = make_float2(last.x + gauge.blend * (weights - last.x),
                                      last.y + gauge.blend * (pressures - last.y));
    }
}
