// Measures a fluid: sums over all its particles, and a copy of those inside a gauge region.
// CPU twin: `engine/src/sph/measure.rs`.
//
// One thread per particle. The copies are appended in no fixed order, and the host sorts them. They are all
// counted even if the buffer is full, so that the host can grow it and launch again.
#pragma once
#include "sph/passes.cuh"
#include "common/sums.cuh"

// Keeps the sums of even the slowest flow above the resolution of the fixed-point accumulators.
constexpr double SUM_SCALE = 0x1p48;

struct GaugeRegion {
    float3 center, axis;
    float radius2, axial, radial;
};

struct GaugeParticle {
    uint4 position;
    float4 velocity, kicked_velocity;
    int3 image;
    u32 index;
};
static_assert(sizeof(GaugeParticle) == 64, "layout");

struct MeasuredSums {
    i64 totals[6][LIMBS];
    u32 max_speed2, gauge_particles;
};

// `kick_fraction` of the kick brings a velocity to the time of the positions.
extern "C" __global__ void __launch_bounds__(32 * MAX_WARPS)
    measure(const __grid_constant__ Space space, const __grid_constant__ SphArguments fluid,
            float kick_fraction, const GaugeRegion* regions, u32 region_count, MeasuredSums* found,
            GaugeParticle* gauge_particles, u32 capacity) {
    __shared__ Sums<6> sums;
    sums.clear();
    Pass pass = {space, fluid};
    float max_speed2 = 0;
    FOR_EACH(i, (space.count + 31) & ~31u) {
        uint4 p = i < space.count ? pass.positions[i] : make_uint4(0, 0, 0, REMOVED);
        double parts[6] = {};
        if (is_fluid(p.w) && !is_ghost(space, i)) {
            float4 stored = space.velocities[i], kicked_velocity = fluid.kicked_velocity[i];
            float3 change = xyz(kicked_velocity) - xyz(stored),
                   v = isfinite(dot(change, change)) ? add_scaled(xyz(stored), change, kick_fraction)
                                                     : xyz(stored);
            double volume = volume_of(p.w),
                   strain = double(space.pressures[i].value) / fluid.params.bulk_modulus;
            i64 q[3];
            unwrap_fixed(space.cell_grid, p, space.images[i], q);
            parts[0] = volume;
            parts[1] = volume * dot(v, v) * fluid.params.density / fluid.params.bulk_modulus * SUM_SCALE;
            parts[2] = volume * strain * strain * SUM_SCALE;
            for (int axis = 0; axis < 3; axis++) parts[3 + axis] = volume * q[axis];
            max_speed2 = fmaxf(max_speed2, dot(v, v));

            float3 position = pass.world_position(i, p);
            bool is_in_region = false;
            for (u32 k = 0; k < region_count; k++) {
                float3 arm = minimum_image(position - regions[k].center, fluid.params.period);
                float along = dot(arm, regions[k].axis);
                arm = add_scaled(arm, regions[k].axis, -along);
                is_in_region |=
                    regions[k].axial * along * along + regions[k].radial * dot(arm, arm) < regions[k].radius2;
            }
            u32 slot = is_in_region ? atomicAdd(&found->gauge_particles, 1) : capacity;
            if (slot < capacity) gauge_particles[slot] = {p, stored, kicked_velocity, space.images[i], i};
        }
        sums.add(parts);
    }
    sums.flush(found->totals);
    for (u32 distance = 16; distance; distance /= 2)
        max_speed2 = fmaxf(max_speed2, __shfl_xor_sync(ALL_LANES, max_speed2, distance));
    if (lane() == 0) atomicMax(&found->max_speed2, __float_as_uint(max_speed2));
}
