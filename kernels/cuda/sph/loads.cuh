// The loads on solids. CPU twin: `engine/src/sph/cpu/passes/loads.rs`.
#pragma once
#include "sph/momentum.cuh"

// The force and torque on each solid, summed in fixed point in shared memory.
struct SolidLoads : MomentumTerms {
    struct Sums {
        float3 pressure_force, viscous_force, wetted, hydrostatic;
        float weight, surface;
    };
    FixedLoad* loads;

    static constexpr u32 TILES = WITH_WALLS;
    DEVICE Junction junction_of(u32 index) const {
        u32 id = id_of(space.velocities[index]);
        return id < fluid.junction_count ? fluid.junctions[id] : Junction{};
    }
    DEVICE bool wants(u32 index, u32 kind) const {
        return kind != REMOVED && (fluid.objects[owner_of(kind)].flags & params.loaded_flag ||
                                   (params.loaded_flag == GAUGED && junction_of(index).solid != 0));
    }
    DEVICE bool is_needed(const Tile& tile) const {
        bool found = false;
        for (u32 rank = first_passive_lane(tile) + threadIdx.x; rank < lanes_used(tile); rank += blockDim.x) {
            u32 index = lane_particle_at(space, tile, rank).index;
            found |= wants(index, positions[index].w);
        }
        return __syncthreads_or(found);
    }
    DEVICE void add(const ParticleRecord& self, const SphPair& pair, Sums& sums) const {
        PairTerms terms = of_pair(self, pair);
        float weight = terms.weight, hydrostatic = dot(hydrostatic_gradient, pair.d),
              surface = surface_weight(__float_as_uint(pair.other.b.w));
        float pressure =
            params.has_thin_solids ? mirrored(pair.other.a.w + hydrostatic, 1 - surface) : self.a.w;
        sums.pressure_force = add_scaled(sums.pressure_force, pair.d, (pressure + pair.other.a.w) * weight);
        float radial_drag = weight * with_viscosity<true>(0, terms, pair);
        sums.viscous_force = add_scaled(add_scaled(sums.viscous_force, pair.d, radial_drag),
                                        terms.relative_velocity, terms.drag);
        sums.wetted = add_scaled(sums.wetted, pair.d, weight);
        sums.hydrostatic = add_scaled(sums.hydrostatic, pair.d, weight * hydrostatic);
        sums.weight += weight;
        sums.surface = fmaf(weight, surface, sums.surface);
    }
    DEVICE float hydrostatic_pressure(float3 arm) const {
        return params.density * dot(params.effective_gravity, arm);
    }
    DEVICE float3 contact_pressure_force(u32 index, u32 kind, float3 arm, float3 wetted) const {
        const SphObject& body = fluid.objects[owner_of(kind)];
        auto pressure_at = [&](float3 arm) {
            float pressure = body.contact_pressure + hydrostatic_pressure(arm);
            return params.has_free_surface ? fmaxf(pressure, 0) : pressure;
        };
        float3 rim = to_world(body, boundary_site(index).wetted_gradient), dry = rim - wetted, sum = {};
        bool is_near = false;
        for (u32 k = 0; k < params.first_tool; k++) {
            const SphObject& other = fluid.objects[k];
            if (k == owner_of(kind) || other.role != SOLID) continue;
            float3 local = to_local(other, minimum_image(body.center + arm - other.center, params.period));
            float gap = signed_distance(other.shape, fluid.distances, local);
            if (gap >= params.support_radius) continue;
            float3 normal =
                to_world(other, outward_normal(other.shape, fluid.distances, local, params.clearance));
            float excess = (1 - body.submergence) * pressure_at(add_scaled(arm, normal, -gap));
            sum = add_scaled(sum, normal, 2 * dot(dry, normal) * excess);
            dry = add_scaled(dry, normal, -dot(dry, normal));
            rim = add_scaled(rim, normal, -dot(rim, normal));
            is_near = true;
        }
        if (is_near) {
            float area = length(rim) * volume_of(kind) * MEAN_SCALE;
            FixedLoad& load = loads[owner_of(kind)];
            accumulate_shared(load.rim_area, area);
            accumulate_shared(load.rim_excess,
                              area * (space.pressures[index].value - pressure_at(arm)) / params.bulk_modulus);
        }
        return sum;
    }
    DEVICE float3 free_body_terms(u32 index, u32 kind, float3 arm, const Sums& sums) const {
        const SphObject& body = fluid.objects[owner_of(kind)];
        FixedLoad& load = loads[owner_of(kind)];
        float hydrostatic = hydrostatic_pressure(arm), scale = volume_of(kind) * MEAN_SCALE,
              area = sums.weight * scale;
        if (area > 0) {
            accumulate_shared(load.near_surface, sums.surface * scale);
            accumulate_shared(load.wetted_pressure,
                              area * (space.pressures[index].value - hydrostatic) / params.bulk_modulus);
        }
        float3 ambient = scaled(sums.wetted, 2 * (body.ambient_pressure + hydrostatic)) - sums.hydrostatic;
        float3 added_weight = scaled(hydrostatic_gradient, body.added_volume * (1 - body.submergence) *
                                                               sums.weight / params.gradient_norm);
        return add_scaled(contact_pressure_force(index, kind, arm, sums.wetted), ambient, -body.submergence) +
               added_weight;
    }
    DEVICE float3 share_with_junction(u32 index, u32 kind, float3 arm, float3 force) const {
        Junction junction = junction_of(index);
        u32 own = owner_of(kind);
        if (own >= SIDES && junction.solid == 0) return force;
        auto along = [](float3 normal, float3 force) { return scaled(normal, dot(force, normal)); };
        const SphObject& base = fluid.objects[own];
        float3 normal_force =
                   along(to_world(base, junction.solid ? junction.normal : base.shape.size), force),
               tangential = scaled(force - normal_force, 0.5f);
        for (u32 k = 0; k < (own < SIDES ? own & ~1u : 0); k++) {
            const SphObject& wall = fluid.objects[k];
            if (wall.role != SOLID || wall.shape.kind != HALF_SPACE ||
                signed_distance(wall.shape, nullptr, to_local(wall, arm)) >= params.support_radius)
                continue;
            float3 part = along(to_world(wall, wall.shape.size), tangential);
            apply(kind, arm, k, part);
            tangential = tangential - part;
        }
        if (junction.solid == 0) return normal_force;
        apply(kind, arm, junction.solid, add_scaled(tangential, normal_force, junction.share));
        return scaled(normal_force, 1 - junction.share);
    }
    DEVICE void apply(u32 kind, float3 arm, u32 solid, float3 sum) const {
        if (sum.x == 0 && sum.y == 0 && sum.z == 0) return;
        float3 between_centers = fluid.objects[owner_of(kind)].center - fluid.objects[solid].center;
        float3 force = scaled(acceleration(sum), volume_of(kind) * params.load_scale);
        float3 torque = scaled(cross(arm + between_centers, force), 1 / params.support_radius);
        float parts[6] = {force.x, force.y, force.z, torque.x, torque.y, torque.z};
#pragma unroll
        for (int k = 0; k < 6; k++) accumulate_shared(words_of(loads + solid)[k], parts[k]);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) const {
        if (!wants(index, p.w) || (sums.weight == 0 && params.loaded_flag != FREE_BODY)) return;
        u32 solid = owner_of(p.w);
        float3 arm = arm_of(index, fluid.objects[solid]), force = sums.pressure_force;
        if (sums.weight > 0)
            accumulate_shared(loads[solid].wetted, sums.weight * (volume_of(p.w) * MEAN_SCALE));
        if (params.loaded_flag == FREE_BODY) force = force + free_body_terms(index, p.w, arm, sums);
        else force = share_with_junction(index, p.w, arm, force);
        apply(p.w, arm, solid, p.w & SLIP ? force : force + sums.viscous_force);
    }
};
