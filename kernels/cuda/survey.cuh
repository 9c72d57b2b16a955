// Measures a fluid: sums over its particles, and a copy of those that a gauge may see. Twin: `engine/src/sph/report.rs`.
//
// A thread a particle. The copies come out in no fixed order; the host sorts them.
#pragma once
#include "sph.cuh"
#include "sums.cuh"

// Keeps the slowest flow above the resolution of `Sums`.
constexpr double SURVEY_SCALE = 0x1p48;

struct Probe {
    float3 center, axis;
    float reach2;
};

struct Sighting {
    uint4 position;
    float4 velocity, kicked;
    int3 winding;
    u32 index;
};
static_assert(sizeof(Sighting) == 64, "layout");

struct Survey {
    i64 totals[6][LIMBS];
    u32 speed2, sightings;
};

// `share` of the kick brings a velocity to the time of the positions.
extern "C" __global__ void __launch_bounds__(32 * MAX_WARPS) survey(const __grid_constant__ Space space, const __grid_constant__ Fluid fluid, float share,
                                                                    const Probe* probes, u32 probe_count, Survey* found, Sighting* sightings, u32 room) {
    __shared__ Sums<6> sums;
    sums.clear();
    Pass pass = {space, fluid};
    float fastest = 0;
    FOR_EACH(i, (space.count + 31) & ~31u) {
        uint4 p = i < space.count ? pass.positions[i] : make_uint4(0, 0, 0, GONE);
        double parts[6] = {};
        if (is_fluid(p.w)) {
            float4 stored = space.velocities[i], kicked = fluid.kicked[i];
            float3 change = xyz(kicked) - xyz(stored), v = isfinite(dot(change, change)) ? add_scaled(xyz(stored), change, share) : xyz(stored);
            double volume = volume_of(p.w), strain = double(space.scalars[i]) / fluid.flow.stiffness;
            i64 q[3];
            unfold(space.torus, p, space.windings[i], q);
            parts[0] = volume;
            parts[1] = volume * dot(v, v) * fluid.flow.density / fluid.flow.stiffness * SURVEY_SCALE;
            parts[2] = volume * strain * strain * SURVEY_SCALE;
            for (int axis = 0; axis < 3; axis++) parts[3 + axis] = volume * q[axis];
            fastest = fmaxf(fastest, dot(v, v));

            float3 place = pass.place_of(i, p);
            bool is_seen = false;
            for (u32 k = 0; k < probe_count; k++) {
                float3 arm = nearest_image(place - probes[k].center, fluid.flow.period);
                arm = add_scaled(arm, probes[k].axis, -dot(arm, probes[k].axis));
                is_seen |= dot(arm, arm) < probes[k].reach2;
            }
            u32 slot = is_seen ? atomicAdd(&found->sightings, 1) : room;
            if (slot < room) sightings[slot] = {p, stored, kicked, space.windings[i], i};
        }
        sums.add(parts);
    }
    sums.flush(found->totals);
    for (u32 distance = 16; distance; distance /= 2) fastest = fmaxf(fastest, __shfl_xor_sync(ALL_LANES, fastest, distance));
    if (lane() == 0) atomicMax(&found->speed2, __float_as_uint(fastest));
}
