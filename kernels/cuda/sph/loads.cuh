// The loads on solids. CPU twin: `engine/src/sph/cpu/passes/loads.rs`.
#pragma once
#include "sph/momentum.cuh"

// The loads on this many objects, the first ones, are summed in shared memory. They include the large solids,
// for whose sums many threads compete.
constexpr u32 SHARED_LOADS = 64;
constexpr float FACING = 0.3f, IN_AIR_SHARE = 0.2f;

DEVICE void accumulate_load(u64& sum, float term) {
    if (__isShared(&sum)) accumulate_shared(sum, term);
    else accumulate(sum, term);
}

// The force and torque on each solid, summed in fixed point.
struct SolidLoads : MomentumTerms {
    struct Sums {
        float3 own_pressure, fluid_pressure, viscous_force, wetted, hydrostatic, velocity;
        float weight, surface;
    };
    FixedLoad* block_loads;

    DEVICE FixedLoad& load_of(u32 solid) const { return (solid < SHARED_LOADS ? block_loads : fluid.loads)[solid]; }
    static constexpr u32 TILES = WITH_WALLS;
    DEVICE Junction junction_of(u32 index) const {
        u32 id = id_of(space.velocities[index]);
        return id < fluid.junction_count ? fluid.junctions[id] : Junction{};
    }
    DEVICE bool wants(u32 index, u32 kind) const {
        return kind != REMOVED && (fluid.objects[owner_of(index, kind)].flags & params.loaded_flag ||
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
        sums.own_pressure = add_scaled(sums.own_pressure, pair.d, pressure * weight);
        sums.fluid_pressure = add_scaled(sums.fluid_pressure, pair.d, pair.other.a.w * weight);
        sums.velocity = add_scaled(sums.velocity, xyz(pair.other.b), weight);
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
    struct Seepage {
        float3 force, withheld, in_air;
        bool is_open, holds_water_back;
    };
    DEVICE Seepage seepage_of(u32 index, u32 own, float3 arm, float3 wetted) const {
        const SphObject& body = fluid.objects[own];
        auto pressure_at = [&](const SphObject& body, float3 arm) {
            float pressure = body.seepage_pressure + hydrostatic_pressure(arm);
            return params.has_free_surface ? fmaxf(pressure, 0) : pressure;
        };
        float3 whole = to_world(body, boundary_site(index).wetted_gradient), dry = whole - wetted, sum = {}, withheld = {};
        bool is_near = false, is_open = true;
        auto add_gap = [&](const SphObject& other, float3 other_arm, float width) {
            float3 normal = object_set().normal_at(other, other_arm, params.clearance);
            float pressure = pressure_at(body, add_scaled(arm, normal, -width));
            if (other.flags & FREE_BODY) {
                pressure = fminf(pressure, pressure_at(other, add_scaled(other_arm, normal, -width)));
                if (((other.flags ^ body.flags) & BUOYANT) == 0) {
                    float acting = fmaxf(pressure, 0) * fminf(body.openness, other.openness);
                    withheld = add_scaled(withheld, normal, dot(dry, normal) * (pressure - acting));
                    pressure = acting;
                }
            }
            sum = add_scaled(sum, normal, dot(dry, normal) * pressure);
            dry = add_scaled(dry, normal, -dot(dry, normal));
            is_open &= dot(wetted, normal) < FACING * length(wetted);
            is_near = true;
        };
        object_set().for_solids_within(params.support_radius, body.center + arm, own, add_gap);
        float3 on_rest = scaled(dry, 2 * pressure_at(body, arm));
        float air = __saturatef(dot(dry, whole) / fmaxf(dot(whole, whole), 1e-20f) / IN_AIR_SHARE - 1);
        bool holds_water_back = !is_near && air == 1 && pressure_at(body, arm) > params.head;
        float water = __saturatef(length(wetted) / fmaxf(IN_AIR_SHARE * length(dry), 1e-20f));
        if (is_near) air *= body.flags & HOLDS_WATER_BACK ? 1 - water : 0;
        return {add_scaled(scaled(sum, 2), on_rest, is_near ? 1 - air : 0), scaled(withheld, 2), scaled(on_rest, air),
                is_open, holds_water_back};
    }
    DEVICE float3 free_body_terms(u32 index, u32 kind, u32 own, float3 arm, const Sums& sums) const {
        const SphObject& body = fluid.objects[own];
        FixedLoad& load = load_of(own);
        float hydrostatic = hydrostatic_pressure(arm);
        if (sums.weight > 0) accumulate_load(load.near_surface, sums.surface * (volume_of(kind) * MEAN_SCALE));
        auto in_still_water = [&](float at_center) {
            return scaled(sums.wetted, 2 * (at_center + hydrostatic)) - sums.hydrostatic;
        };
        float3 added_weight = scaled(hydrostatic_gradient, body.added_volume * sums.weight / params.gradient_norm);
        Seepage seepage = seepage_of(index, own, arm, sums.wetted);
        if (seepage.holds_water_back) accumulate_load(load.holding_back, 1);
        if (seepage.is_open && sums.weight > 0) {
            float area = sums.weight * (volume_of(kind) * MEAN_SCALE);
            accumulate_load(load.open, area);
            accumulate_load(load.open_pressure,
                            area * (space.pressures[index].value - hydrostatic) / params.bulk_modulus);
        }
        float unsubmerged = 1 - body.submergence;
        if (body.flags & IN_HEAP) {
            float3 given = in_still_water(body.seepage_pressure) + seepage.force + seepage.in_air + added_weight;
            float3 force = scaled(acceleration(body.flags & DEEP ? scaled(given, -1) : seepage.withheld),
                                  unsubmerged * volume_of(kind) * params.load_scale);
            accumulate_load(load.shortfall[0], force.x);
            accumulate_load(load.shortfall[1], force.y);
            accumulate_load(load.shortfall[2], force.z);
        }
        return add_scaled(scaled(seepage.force + added_weight, unsubmerged), in_still_water(body.ambient_pressure),
                          -body.submergence);
    }
    DEVICE float3 share_with_junction(u32 index, u32 kind, u32 own, float3 arm, float3 force) const {
        Junction junction = junction_of(index);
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
            apply(kind, own, arm, k, part);
            tangential = tangential - part;
        }
        if (junction.solid == 0) return normal_force;
        apply(kind, own, arm, junction.solid, add_scaled(tangential, normal_force, junction.share));
        return scaled(normal_force, 1 - junction.share);
    }
    DEVICE void apply(u32 kind, u32 own, float3 arm, u32 solid, float3 sum) const {
        if (sum.x == 0 && sum.y == 0 && sum.z == 0) return;
        float3 between_centers = fluid.objects[own].center - fluid.objects[solid].center;
        float3 force = scaled(acceleration(sum), volume_of(kind) * params.load_scale);
        float3 torque = scaled(cross(arm + between_centers, force), 1 / params.support_radius);
        float parts[6] = {force.x, force.y, force.z, torque.x, torque.y, torque.z};
#pragma unroll
        for (int k = 0; k < 6; k++) accumulate_load(words_of(&load_of(solid))[k], parts[k]);
    }
    DEVICE void finish_point(u32 index, u32 kind, u32 solid, float3 arm, const Sums& sums) const {
        float to_sheet = -fminf(hydrostatic_pressure(arm), fmaxf(space.pressures[index].value, 0));
        float3 sum = scaled(add_scaled(sums.own_pressure, sums.wetted, to_sheet), 2) + (kind & SLIP ? float3{} : sums.viscous_force);
        float3 force = scaled(acceleration(sum), volume_of(kind) * params.load_scale);
        float3 velocity = scaled(sums.velocity, MEAN_SCALE * sqrtf(params.density / params.bulk_modulus) / velocity_scale);
        float parts[6] = {force.x, force.y, force.z, velocity.x, velocity.y, velocity.z};
#pragma unroll
        for (int k = 0; k < 6; k++) accumulate(words_of(fluid.loads + solid)[k], parts[k]);
        accumulate(fluid.loads[solid].wetted, sums.weight * MEAN_SCALE);
    }
    DEVICE void apply_shear(u32 kind, u32 solid, float3 arm, const Sums& sums) const {
        float3 force = add_scaled(sums.viscous_force, cross(fluid.objects[solid].angular_velocity, sums.wetted),
                                  2 * params.density * params.morris_viscosity);
        float share = params.morris_viscosity / (params.morris_viscosity + params.monaghan_viscosity);
        apply(kind, solid, add_scaled(arm, sums.wetted, -share * params.support_radius / (2 * sums.weight)), solid, force);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) const {
        if (!wants(index, p.w)) return;
        u32 solid = owner_of(index, p.w), flags = fluid.objects[solid].flags;
        bool is_body = flags & FREE_BODY;
        if (sums.weight == 0 && !is_body) return;
        float3 arm = arm_of(index, fluid.objects[solid]), force = sums.own_pressure + sums.fluid_pressure;
        if (flags & POINT) return finish_point(index, p.w, solid, arm, sums);
        if (sums.weight > 0) {
            float area = sums.weight * (volume_of(p.w) * MEAN_SCALE);
            accumulate_load(load_of(solid).wetted, area);
            accumulate_load(load_of(solid).wetted_pressure,
                            area * (space.pressures[index].value - hydrostatic_pressure(arm)) / params.bulk_modulus);
        }
        if (is_body) force = force + free_body_terms(index, p.w, solid, arm, sums);
        else if (params.loaded_flag == GAUGED) force = share_with_junction(index, p.w, solid, arm, force);
        if (!(p.w & SLIP) && sums.weight > 0) {
            if (params.morris_viscosity > 0) apply_shear(p.w, solid, arm, sums);
            else force = force + sums.viscous_force;
        }
        apply(p.w, solid, arm, solid, force);
    }
};
