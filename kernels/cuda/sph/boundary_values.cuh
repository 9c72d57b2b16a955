// The boundary condition. CPU twin: `engine/src/sph/cpu/passes/boundary_values.rs`.
#pragma once
#include "sph/pass.cuh"

constexpr float KARMAN = 0.41f, CONTACT_LINE_DRAG = 0.5f, TWO_SIDED_OFFSET = 0.15f, WEDGE_COSINE = -0.15f;

// The shear stress of the wall law, in units of what the no-slip condition would give.
DEVICE float wall_drag(const SphParams& params, float roughness, float speed, float surface) {
    float drag = params.viscosity / params.wall_distance;
    if (speed > 100 * drag || (roughness > 0 && speed > 0)) {
        float laminar = sqrtf(drag * speed), friction_velocity = fmaxf(laminar, speed / 20);
        for (int iteration = 0; iteration < 2; iteration++) {
            float roughness_length = roughness / 30 + params.viscosity / (9 * friction_velocity) + 1e-20f;
            friction_velocity =
                fmaxf(laminar, KARMAN * speed / log1pf(params.wall_distance / roughness_length));
        }
        drag = friction_velocity * friction_velocity / speed;
    }
    float at_contact_line = CONTACT_LINE_DRAG * surface * sqrtf(params.capillary_suction / params.density);
    return fminf(fmaxf(drag, at_contact_line) / params.no_slip_drag, params.max_wall_drag);
}

// Extrapolates the pressure and the velocity of boundary particles (Adami, Hu and Adams 2012).
struct BoundaryValues : Pass {
    struct Sums {
        float weight, pressure, surface;
        float3 offset, velocity;
    };
    static constexpr u32 TILES = WITH_WALLS;
    DEVICE ParticleRecord record(float4 stored, float3 position, u32 kind) const {
        return {with_w(position, stored.w), with_w(xyz(stored), __uint_as_float(as_neighbor(kind)))};
    }
    DEVICE void add(const ParticleRecord&, const SphPair& pair, Sums& sums) const {
        u32 kind = __float_as_uint(pair.other.b.w);
        float w = volume_of(kind) * wendland(pair);
        sums.weight += w;
        sums.surface = fmaf(w, surface_weight(kind), sums.surface);
        sums.pressure = fmaf(w, pair.other.a.w, sums.pressure);
        sums.offset = add_scaled(sums.offset, pair.d, w);
        sums.velocity = add_scaled(sums.velocity, xyz(pair.other.b), w);
    }
    DEVICE void add_to_wall(u32 solid, u32 kind, float weight, float pressure, float shear_stress) const {
        WallSums& wall = fluid.reductions->walls[min(solid, WALL_SUMS - 1)];
        float area = volume_of(kind) * weight * MEAN_SCALE;
        accumulate(wall.area, area);
        accumulate(wall.pressure, area * pressure / params.bulk_modulus);
        accumulate(wall.friction_velocity, area * sqrtf(shear_stress * params.density / params.bulk_modulus));
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) const {
        float4 stored = {};
        u32 marker = 0;
        if (sums.weight > 1e-20f) {
            u32 solid = owner_of(index, p.w);
            const SphObject& owner = fluid.objects[solid];
            float3 arm = arm_of(index, owner);
            float hydrostatic = params.density * params.support_radius *
                                dot(params.hydrostatic_gravity - acceleration_at(owner, arm), sums.offset);
            float3 midway = add_scaled(arm, sums.offset, -params.support_radius / sums.weight / 2);
            float3 velocity = velocity_at(owner, midway),
                   slip = scaled(sums.velocity, 1 / sums.weight) - velocity, ghost = velocity - slip;
            float3 offset = scaled(sums.offset, 1 / sums.weight);
            float surface = fminf(sums.surface / sums.weight, 1);
            float shear_stress = 0;
            if (!(p.w & SLIP)) {
                float3 normal = unit_or_zero(offset),
                       tangential = add_scaled(slip, normal, -dot(slip, normal));
                float drag = wall_drag(params, owner.roughness, length(tangential), surface);
                ghost = add_scaled(ghost, tangential, 2 - 2 * drag);
                shear_stress = drag * params.no_slip_drag * length(tangential);
            }
            float pressure = (sums.pressure + hydrostatic) / sums.weight;
            if (owner.flags & FREE_BODY) {
                float3 to_fluid = add_scaled(arm, offset, -params.support_radius);
                float around = owner.seepage_pressure + params.density * dot(to_fluid, params.effective_gravity);
                auto find_wedge = [&](const SphObject& other, float3 other_arm, float) {
                    if (owner.shape.kind == SPHERE || other.shape.kind == SPHERE ||
                        dot(object_set().normal_at(owner, to_fluid, params.clearance),
                            object_set().normal_at(other, other_arm, params.clearance)) < WEDGE_COSINE)
                        marker = NARROW;
                };
                if (params.head > 0 && around > -params.head && params.advection > 0)
                    object_set().for_solids_within(params.support_radius, owner.center + to_fluid, solid, find_wedge);
            } else if (params.has_thin_solids && params.head > 0 && length(offset) < TWO_SIDED_OFFSET &&
                       sums.weight * params.kernel_norm >= 0.33f && sums.weight * params.kernel_norm < 0.6f) {
                marker = NARROW;
            }
            stored = with_w(ghost, fmaxf(fmaxf(pressure, (1 - surface) * pressure - params.capillary_suction),
                                         params.cavitation_pressure));
            if (params.sums_walls) add_to_wall(solid, p.w, sums.weight, stored.w, shear_stress);
        }
        *reinterpret_cast<float3*>(space.velocities + index) = xyz(stored);
        space.pressures[index] = {stored.w, 0};
        float3 inflow =
            params.first_tool < params.object_count
                ? inflow_at(object_set(), params.first_tool, params.object_count, world_position(index, p))
                : float3{};
        stage_boundary(index, p, inflow, marker);
    }
};
