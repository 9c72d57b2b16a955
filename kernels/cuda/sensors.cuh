// Pressure gauges, read at every step. Twin: `engine/src/sph/cpu/sensors.rs`.
//
// A warp takes a sensor and walks the cells around it. Its lanes' sums are added in a fixed order.
#pragma once
#include "sph.cuh"

struct Sensor {
    u32 quanta[3];
    int winding[3];
    float3 head;
    float blend;
};
static_assert(sizeof(Sensor) == 40, "layout");

extern "C" __global__ void sense(const __grid_constant__ Space space, const Sensor* sensors, float2* readings, u32 count) {
    const Torus& torus = space.torus;
    const uint4* positions = space.positions[space.status->parity];
    int bins = bins_per_row(torus), across = torus.cells[1], deep = torus.cells[2];
    for (u32 which = blockIdx.x; which < count; which += gridDim.x) {
        const Sensor& sensor = sensors[which];
        int bin = sensor.quanta[0] >> (torus.bits[0] - BIN_BITS);
        float weights = 0, pressures = 0;
        for (int around = 0; around < (torus.dimensions == 3 ? 27 : 9); around++) {
            int y = int(sensor.quanta[1] >> torus.bits[1]) + around / 3 % 3 - 1;
            int z = int(sensor.quanta[2] >> torus.bits[2]) + (torus.dimensions == 3 ? around / 9 - 1 : 0);
            int wrap[3] = {around % 3 - 1, y < 0 ? -1 : y >= across, z < 0 ? -1 : z >= deep};
            const u32* starts = space.bin_starts + u64((z - wrap[2] * deep) * across + y - wrap[1] * across) * bins;
            auto start = [&](int edge) { return starts[min(max(edge - wrap[0] * bins, 0), bins)]; };
            for (u32 index = start(bin - BINS_PER_CELL) + lane(); index < start(bin + BINS_PER_CELL + 1); index += 32) {
                uint4 p = positions[index];
                int3 turns = space.windings[index];
                bool counts = is_fluid(p.w);
                auto offset = [&](int axis, u32 quanta, int winding) {
                    int sheets = winding - wrap[axis] - sensor.winding[axis];
                    counts &= (torus.copies[axis] ? sheets % int(torus.copies[axis]) : sheets) == 0;
                    return int(quanta + wrap[axis] * period(torus, axis) - sensor.quanta[axis]) * torus.to_length[axis][axis];
                };
                float3 d = make_float3(offset(0, p.x, turns.x), offset(1, p.y, turns.y), offset(2, p.z, turns.z));
                float t = 1 - length(d);
                if (!counts || t <= 0) continue;
                float weight = volume_of(p.w) * t * t * t * t * (5 - 4 * t);
                weights += weight;
                pressures += weight * (space.scalars[index] - dot(sensor.head, d));
            }
        }
        for (u32 distance = 16; distance; distance /= 2) {
            weights += __shfl_xor_sync(ALL_LANES, weights, distance);
            pressures += __shfl_xor_sync(ALL_LANES, pressures, distance);
        }
        if (lane()) continue;
        float2 last = readings[which];
        readings[which] = make_float2(last.x + sensor.blend * (weights - last.x), last.y + sensor.blend * (pressures - last.y));
    }
}
