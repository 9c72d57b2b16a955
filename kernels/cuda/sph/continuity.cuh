// The continuity equation, and the position update. CPU twin: `engine/src/sph/cpu/passes/continuity.rs`.
#pragma once
#include "sph/pass.cuh"

// The continuity equation with density diffusion, at the middle of the drift; then the position update.
struct Continuity : Pass {
    struct Sums {
        float divergence, diffusion, exposure;
    };
    ParticleDisplacement moved = {};

    DEVICE const uint4* staged_positions() const { return spare; }
    DEVICE float4 fetch(u32 index) const { return __ldg(fluid.transport + index); }
    DEVICE ParticleRecord record(float4 transport, float3 position, u32 pressure) const {
        position = add_scaled(position, xyz(transport), params.dt / 2 / params.support_radius);
        return {with_w(position, fmaf(-params.density * params.support_radius,
                                      dot(params.effective_gravity, position), __uint_as_float(pressure))),
                transport};
    }
    DEVICE void add(const ParticleRecord& self, const SphPair& pair, Sums& sums) const {
        float with_sign = pair.other.b.w * pair.t3;
        sums.divergence =
            fmaf(fabsf(with_sign), dot(xyz(self.b) - xyz(pair.other.b), pair.d), sums.divergence);
        sums.diffusion = fmaf(fmaxf(with_sign, 0), pair.other.a.w - self.a.w, sums.diffusion);
        sums.exposure = fmaf(pair.t, low_byte(__float_as_uint(pair.other.b.w)), sums.exposure);
    }
    DEVICE float volume_error(u32 kind, float kernel_sum, float pressure) const {
        float compression = pressure / params.bulk_modulus;
        if (!params.has_free_surface) return kernel_sum - 1 - compression;
        return fmaxf(kernel_sum - 1 - VOLUME_TOLERANCE, 0) +
               bulk_weight(kind) * fminf(kernel_sum - 1 + VOLUME_TOLERANCE - fminf(compression, 0), 0);
    }
    DEVICE Pressure new_pressure(u32 index, u32 kind, float signed_sum, float3 shift,
                                 const Sums& sums) const {
        Pressure old = space.pressures[index];
        float kernel_sum = fabsf(signed_sum);
        float dt = params.advection * params.dt, scale = params.gradient_norm / params.support_radius * dt;
        float rise = -params.bulk_modulus * scale * sums.divergence, pressure = old.value - old.damping;
        float change = rise + 2 * params.diffusivity * scale / params.support_radius * sums.diffusion;
        if (signed_sum == IN_OPEN_BUFFER && pressure + change < 0) return {0, 0};
        if (signed_sum > IN_INLET_BUFFER) {
            if (params.has_free_surface && kernel_sum < SURFACE_KERNEL_SUM &&
                surface_level(kind) == CAVITATING)
                return {params.cavitation_pressure, 0};
            pressure += params.density * dot(params.effective_gravity, shift);
            float per_volume_error = params.bulk_modulus * (params.volume_relaxation * dt);
            change += per_volume_error * volume_error(kind, kernel_sum, pressure);
            if (signed_sum < 0 && params.has_free_surface)
                change -= fminf(LOOSE_RELAXATION * per_volume_error * (1 - kernel_sum), fmaxf(pressure, 0));
            float overpacking = kernel_sum - 1 - VOLUME_TOLERANCE - MAX_OVERPACKING;
            if (overpacking > 0 && params.advection > 0)
                pressure = fmaxf(pressure, 0.5f * params.bulk_modulus * overpacking);
        }
        float cap = params.density * params.speed_cap * params.speed_cap,
              lowest = fmaxf(params.cavitation_pressure, -cap);
        // Unlike `fminf`, this keeps a NaN, which then stops the run.
        auto limited = [&](float pressure) {
            return pressure > cap ? cap : pressure < lowest ? lowest : pressure;
        };
        float elastic = limited(pressure + change),
              value = limited(elastic + old.damping + ACOUSTIC_DAMPING * (rise - old.damping));
        return {value, value - elastic};
    }
    DEVICE static u32 new_surface_level(float exposure, float kernel_sum, bool is_cavitating) {
        u32 level = IN_BULK + u32(fmaf(exposure, SURFACE_LEVELS / FULL_EXPOSURE, 0.5f));
        if (level == IN_BULK && is_cavitating) return CAVITATING;
        return level < AT_SURFACE
                   ? level
                   : min(AT_SURFACE + u32(__saturatef(1 - kernel_sum) * 100), MAX_SURFACE_LEVEL);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) {
        if (!is_fluid(p.w)) return;
        float4 transport = fluid.transport[index], kicked = fluid.kicked_velocity[index];
        uint3 reference = space.reference_positions[index];
        float3 position = world_position(index, p), v = xyz(kicked), move = scaled(xyz(transport), params.dt);
        bool in_inlet_buffer = kicked.w <= IN_INLET_BUFFER;
        float kernel_sum = in_inlet_buffer ? 0 : fabsf(kicked.w);
        Pressure pressure =
            new_pressure(index, p.w, kicked.w, add_scaled(move, v, -params.advection * params.dt), sums);
        float exposure = sums.exposure + low_byte(__float_as_uint(transport.w));
        bool is_cavitating =
            pressure.value < 0.5f * params.cavitation_pressure ||
            (surface_level(p.w) == CAVITATING && !in_inlet_buffer && kernel_sum < CLOSED_KERNEL_SUM);
        p.w = p.w & VOLUME | new_surface_level(exposure, kernel_sum, is_cavitating) << 2;
        float emerged = in_inlet_buffer ? emerge(object_set(), params.first_tool, params.object_count,
                                                 params.spacing, position, move)
                                        : 1;
        if (emerged < 1)
            p.w = p.w & VOLUME | u32(fmaxf(fmaf(emerged, MAX_SURFACE_LEVEL, 0.5f), IN_BULK)) << 2 | EMERGING;
        if (emerged < 1 ? emerged < LEAST_EMERGED
                        : prevent_penetration(object_set(), fluid.sides, params.first_tool, params.object_count, in_inlet_buffer,
                                              params.clearance, position, move, v)) {
            atomicAdd(&fluid.reductions->removed, 1);
            atomicAdd(&fluid.reductions->removed_volume, u64(llrintf(volume_of(p.w) * (1 << 24))));
            positions[index].w = REMOVED;
            return;
        }
        space.pressures[index] = pressure;
        *reinterpret_cast<float3*>(space.velocities + index) = v;
        moved = displace(index, p, reference, move);
    }
    DEVICE void prefetch_outputs(u32 index) const {
        prefetch(positions + index), prefetch(fluid.kicked_velocity + index),
            prefetch(space.reference_positions + index);
        prefetch(space.images + index), prefetch(space.pressures + index);
    }
    DEVICE void end_warp() {
        record_displacements(fluid.displacement_bounds, moved);
        moved = {};
    }
};
