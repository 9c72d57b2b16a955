// The momentum equation, and particle shifting. CPU twin: `engine/src/sph/cpu/passes/momentum.rs`.
#pragma once
#include "sph/pass.cuh"

// What the fluid's forces and the loads on solids share.
// Velocities are staged times `monaghan`, which saves an instruction per pair.
struct MomentumTerms : Pass {
    float monaghan = -2.0f * (space.cell_grid.dimensions + 2) * params.monaghan_viscosity * params.density /
                     params.support_radius;
    float velocity_scale = monaghan < 0 ? monaghan : -1, radial = monaghan < 0;
    float morris = -2 * params.morris_viscosity * params.density / params.support_radius / velocity_scale;
    float3 hydrostatic_gradient = scaled(params.effective_gravity, (params.density * params.support_radius));

    struct PairTerms {
        float weight, divergence, drag;
        float3 relative_velocity;
    };

    DEVICE ParticleRecord record(float4 stored, float3 position, u32 kind) const {
        u32 word = is_fluid(kind) ? as_neighbor(kind) : kind & (VOLUME | PASSIVE) | (kind & SLIP) << 30;
        return {with_w(position, stored.w),
                with_w(scaled(xyz(stored), velocity_scale), __uint_as_float(word))};
    }
    DEVICE PairTerms of_pair(const ParticleRecord& self, const SphPair& pair) const {
        float3 dv = xyz(self.b) - xyz(pair.other.b);
        float with_sign = volume_of(__float_as_uint(pair.other.b.w)) * pair.t3;
        return {fabsf(with_sign), dot(dv, pair.d), fmaxf(with_sign, 0) * morris, dv};
    }
    // Adds Monaghan's viscosity to a pair's pressure. Only a full box can lack it, and that needs all terms.
    template <bool AllTerms>
    DEVICE float with_viscosity(float pressure, const PairTerms& terms, const SphPair& pair) const {
        float scale = pair.inverse_r * pair.inverse_r * (AllTerms ? radial : 1);
        return pair.other.b.w > 0 ? fmaf(terms.divergence, scale, pressure) : pressure;
    }
    DEVICE float mirrored(float pressure, float bulk) const {
        return fmaxf(pressure, bulk * pressure - params.capillary_suction);
    }
    DEVICE float3 acceleration(float3 sum) const {
        return scaled(sum, params.gradient_norm / (params.support_radius * params.density));
    }
};

// Kicks the fluid's velocities, and computes particle shifting. Without `AllTerms`, it leaves out Morris's
// viscosity, shifting along the free surface, and thin solids. `AlongZ` is for an effective gravity along z,
// which saves two instructions per pair.
template <bool AllTerms, bool AlongZ>
struct MomentumPass : MomentumTerms {
    struct Sums {
        float3 force, concentration_gradient, outward;
        // The kernel sum is 5 Σ V t⁴ − 4 Σ V t⁵.
        float t4, t5, strain2;
    };
    // A record whose pressure is less twice the reference pressure, and the gradient of that reference.
    struct Own : ParticleRecord {
        float3 reference_gradient;
        float pressure, bulk;
    };
    float max_speed2 = 0, max_acceleration2 = 0;

    DEVICE static float kernel_deficit(u32 word) {
        return fmaxf(low_byte(word) - 4 * (AT_SURFACE + DEFICIT_NOISE), 0);
    }
    DEVICE static float marked_volume(u32 kind, float marker) {
        return __uint_as_float(kind & VOLUME | u32(fminf(fmaxf(fmaf(MARKER_SCALE, marker, 0.5f), 0), 255)));
    }
    DEVICE float hydrostatic_share(u32 kind, float pressure) const {
        return bulk_weight(kind) * fminf(fabsf(pressure) / fmaxf(params.head, 1e-20f), 1);
    }
    DEVICE Own prepare(ParticleRecord self) const {
        u32 kind = __float_as_uint(self.b.w);
        float pressure = self.a.w, threshold = params.has_free_surface ? params.head : 0;
        self.a.w -=
            2 * bulk_weight(kind) * fminf(fmaxf((pressure - threshold) * REFERENCE_SLOPE, 0), pressure);
        return {self, scaled(hydrostatic_gradient, hydrostatic_share(kind, pressure)), pressure,
                bulk_weight(kind)};
    }
    DEVICE void add(const Own& self, const SphPair& pair, Sums& sums) const {
        auto terms = of_pair(self, pair);
        float3 g = self.reference_gradient;
        u32 other = __float_as_uint(pair.other.b.w);
        float other_pressure = AllTerms && params.has_thin_solids && !is_fluid(other)
                                   ? mirrored(self.pressure - dot(hydrostatic_gradient, pair.d), self.bulk)
                                   : pair.other.a.w;
        float weight = terms.weight, pressure = fmaf(g.z, pair.d.z, self.a.w + other_pressure);
        if (!AlongZ) pressure = fmaf(g.x, pair.d.x, fmaf(g.y, pair.d.y, pressure));
        sums.force = add_scaled(sums.force, pair.d, weight * with_viscosity<AllTerms>(pressure, terms, pair));
        sums.t4 = fmaf(weight, pair.t, sums.t4);
        sums.t5 = fmaf(weight, pair.t * pair.t, sums.t5);
        sums.concentration_gradient = add_scaled(sums.concentration_gradient, pair.d,
                                                 weight * fmaf(pair.t3, pair.t3, 1 / ANTI_PAIRING));
        sums.strain2 = fmaf(weight * terms.divergence, terms.divergence, sums.strain2);
        if (!AllTerms) return;
        sums.force = add_scaled(sums.force, terms.relative_velocity, terms.drag);
        if (is_fluid(other))
            sums.outward =
                add_scaled(sums.outward, pair.d,
                           weight * (kernel_deficit(__float_as_uint(self.b.w)) - kernel_deficit(other)));
    }
    DEVICE void add_to_buffer(const SphObject& buffer, u32 index, uint4 p, float pressure) const {
        if (buffer.inlet >= MAX_INLETS) return;
        float3 arm = minimum_image(world_position(index, p) - buffer.center, params.period);
        float weight = volume_of(p.w) * MEAN_SCALE,
              hydrostatic = params.density * dot(params.effective_gravity, arm);
        BufferPressure& sums = fluid.reductions->inlets[buffer.inlet];
        accumulate(sums.volume, weight);
        accumulate(sums.pressure, weight * (pressure - hydrostatic) / params.bulk_modulus);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) {
        if (p.w == REMOVED) return stage_boundary(index, p, {});
        float4 stored = fetch(index);
        p.w = as_neighbor(p.w);
        spare[index] = make_uint4(p.x, p.y, p.z, __float_as_uint(stored.w));
        float3 a = acceleration(sums.force) +
                   add_scaled(params.gravity, params.effective_gravity, -hydrostatic_share(p.w, stored.w));
        if (params.object_flags & DRAGS)
            a = a + rope_reaction(object_set(), params.support_radius, world_position(index, p));
        float3 v = add_scaled(xyz(stored), a, params.kick_dt);
        float3 before_tools = v;
        const SphObject* buffer = params.first_tool < params.object_count
                                      ? apply_tools(object_set(), params.first_tool, params.object_count,
                                                    world_position(index, p), params.kick_dt, v)
                                      : nullptr;
        float work = buffer ? 0 : dot(v - before_tools, v + xyz(stored));
        if (work != 0) accumulate(fluid.reductions->work, work * volume_of(p.w) * params.work_scale);
        if (dot(v, v) > params.speed_cap * params.speed_cap) v = scaled(v, params.speed_cap / length(v));
        if (!(dot(v, v) <= params.speed_limit2 && fabsf(stored.w) <= params.pressure_limit)) {
            atomicMin(&fluid.reductions->unstable_id, id_of(space.velocities[index]));
        }
        max_speed2 = fmaxf(max_speed2, dot(v, v));
        float kernel_sum = (fmaf(5, sums.t4, -4 * sums.t5) + volume_of(p.w)) * params.kernel_norm;
        float bulk = bulk_weight(p.w);
        float3 concentration_gradient =
            scaled(sums.concentration_gradient, params.gradient_norm * ANTI_PAIRING);
        float steepness = length(concentration_gradient);
        if (buffer) {
            bool is_open = (kernel_sum < PACKING_KERNEL_SUM || steepness > OPEN_BUFFER_GRADIENT) &&
                           buffer->inflow_speed > 0 && params.has_air;
            add_to_buffer(*buffer, index, p, stored.w);
            fluid.kicked_velocity[index] = with_w(v, is_open ? IN_OPEN_BUFFER : IN_INLET_BUFFER);
            fluid.transport[index] =
                with_w(v, marked_volume(p.w, is_open ? 5 * (SURFACE_KERNEL_SUM - kernel_sum) : 0));
            return;
        }
        max_acceleration2 = fmaxf(max_acceleration2, dot(a, a));

        bool is_loose = 1 - kernel_sum > fmaf(DEFICIT_PER_GRADIENT, steepness, LOOSE_DEFICIT);
        fluid.kicked_velocity[index] = with_w(v, is_loose ? -kernel_sum : kernel_sum);
        float relative_speed = __fdividef(sqrtf(params.gradient_norm * sums.strain2), -velocity_scale);
        float shift_length = params.shift_gain * relative_speed *
                                 __fdividef(MAX_SHIFTED_GRADIENT, fmaxf(steepness, MAX_SHIFTED_GRADIENT)) +
                             params.shift_floor;
        float3 shift = scaled(concentration_gradient, fminf(shift_length, params.shift_ceiling) * bulk);
        if (AllTerms) {
            float3 normal = unit_or_zero(sums.outward);
            shift = add_scaled(
                shift, add_scaled(concentration_gradient, normal, -dot(concentration_gradient, normal)),
                (1 - bulk) * params.surface_shift * ramp(kernel_sum, 0.55f, 0.7f));
        }
        shift =
            scaled(shift, __fdividef(params.max_shift, fmaxf(length(shift), params.max_shift) * params.dt));
        u32 level = surface_level(p.w);
        float marker = !params.has_air || level == CAVITATING ? 0
                       : params.advection == 0                ? 5 * (PACKING_KERNEL_SUM - kernel_sum)
                       : level == IN_BULK
                           ? 5 * (SEALED_KERNEL_SUM - kernel_sum)
                           : fmaxf(5 * (SURFACE_KERNEL_SUM - kernel_sum), steepness - SURFACE_GRADIENT);
        fluid.transport[index] = with_w(add_scaled(shift, v, params.advection), marked_volume(p.w, marker));
    }
};
