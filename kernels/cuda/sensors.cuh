// Pressure gauges, read at every step. Twin: `engine/src/sph/cpu/sensors.rs`.
//
// A block takes a sensor and walks the cells around it. Its threads' sums are added in a fixed order.
#pragma once
#include "around.cuh"
#include "sph.cuh"

struct Sensor {
    uint3 quanta;
    int3 winding;
    float3 head;
    float blend;
};
static_assert(sizeof(Sensor) == 40, "layout");

extern "C" __global__ void __launch_bounds__(27 * 32) sense(const __grid_constant__ Space space, const Sensor* sensors, float2* readings, u32 count) {
    __shared__ float2 parts[27];
    for (u32 which = blockIdx.x; which < count; which += gridDim.x) {
        Sensor sensor = sensors[which];
        float weights = 0, pressures = 0;
        for_each_around<true>(space, sensor.quanta, sensor.quanta, sensor.winding, [&](u32 index, uint4 p, float3 d) {
            float t = 1 - length(d);
            if (!is_fluid(p.w) || t <= 0) return;
            float weight = volume_of(p.w) * t * t * t * t * (5 - 4 * t);
            weights += weight;
            pressures += weight * (space.scalars[index] - dot(sensor.head, d));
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
        readings[which] = make_float2(last.x + sensor.blend * (weights - last.x), last.y + sensor.blend * (pressures - last.y));
    }
}
