// Surface tension: the normals, then the curvature and the kick. CPU twin:
// `engine/src/sph/cpu/passes/surface_tension.rs`.
#pragma once
#include "sph/pass.cuh"

constexpr float PROTRUDING_KERNEL_SUM = 0.62f, PROTRUSION_CURVATURE = 5, MAX_TURN = 0.8f;

// Until the momentum pass overwrites them, `transport` gets the surface's normal and the weight in the fit of
// the curvature, and `kicked_velocity` minus the gradient of the kernel sum, and the curvature to add to the
// fit.
struct SurfaceNormals : Pass {
    struct Sums {
        float3 gradient, wall_gradient;
        float kernel, wall_kernel, contact_angle;
    };
    DEVICE int fetch(u32) const { return 0; }
    DEVICE ParticleRecord record(int, float3 position, u32 kind) const {
        bool is_wall = !is_fluid(kind) && kind != REMOVED;
        return {with_w(position, volume_of(as_neighbor(kind))),
                make_float4(is_wall, is_wall ? fluid.contact_angles[surface_of(kind)] : 0, 0, 0)};
    }
    DEVICE void add(const ParticleRecord&, const SphPair& pair, Sums& sums) const {
        float weight = pair.other.a.w * pair.t3, w = pair.other.a.w * wendland(pair),
              is_wall = pair.other.b.x;
        sums.gradient = add_scaled(sums.gradient, pair.d, weight);
        sums.wall_gradient = add_scaled(sums.wall_gradient, pair.d, weight * is_wall);
        sums.kernel += w;
        sums.wall_kernel = fmaf(w, is_wall, sums.wall_kernel);
        sums.contact_angle = fmaf(w, pair.other.b.y, sums.contact_angle);
    }
    // The fourth component is the curvature that stands for the rest of the turn.
    DEVICE float4 normal_at_wall(float3 normal, float pressure, const Sums& sums) const {
        auto clamp = [](float x, float low, float high) { return fminf(fmaxf(x, low), high); };
        float3 wall_gradient = scaled(sums.wall_gradient, params.gradient_norm),
               wall_normal = unit_or_zero(wall_gradient);
        float3 along_wall = add_scaled(normal, wall_normal, -dot(normal, wall_normal));
        float contact_angle = sums.contact_angle / sums.wall_kernel;
        float slope = 2 * atan2f(length(along_wall), dot(normal, wall_normal));
        float angle = fminf(contact_angle, slope + MAX_TURN);
        float distance = clamp(0.167f - 0.155f * logf(4 * sums.wall_kernel * params.kernel_norm), 0, 0.7f);
        float tension = params.surface_tension * (space.cell_grid.dimensions - 1);
        float curvature = clamp(0.7f * pressure * params.support_radius / tension, -0.8f, 0.8f);
        float cos =
            clamp((cospif(angle * 0.318309886f) + curvature * distance) / (1 - 0.2f * curvature), -1, 1);
        float3 wanted = add_scaled(scaled(unit_or_zero(along_wall), sqrtf(1 - cos * cos)), wall_normal, cos);
        float nearness = ramp(length(wall_gradient), 0, 0.5f),
              weight = nearness * ramp(length(along_wall), 0, 0.2f);
        return with_w(unit_or_zero(add_scaled(normal, wanted - normal, weight)),
                      nearness * (contact_angle - angle));
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) const {
        float3 gradient = scaled(sums.gradient, params.gradient_norm);
        float4 normal = with_w(unit_or_zero(gradient), 0);
        if (sums.wall_kernel > 1e-12f)
            normal = normal_at_wall(xyz(normal), space.pressures[index].value, sums);
        float volume = volume_of(as_neighbor(p.w)), kernel_sum = (sums.kernel + volume) * params.kernel_norm;
        float protrusion = PROTRUSION_CURVATURE * fmaxf(PROTRUDING_KERNEL_SUM - kernel_sum, 0);
        fluid.transport[index] = with_w(xyz(normal), volume * dot(gradient, gradient));
        fluid.kicked_velocity[index] = with_w(gradient, protrusion + normal.w);
    }
};

// Fits the curvature to the neighbors' normals, and kicks the stored velocity.
struct SurfaceTension : Pass {
    struct Sums {
        float fit_numerator, fit_denominator;
    };
    DEVICE float4 fetch(u32 index) const { return __ldg(fluid.transport + index); }
    DEVICE ParticleRecord record(float4 normal, float3 position, u32 kind) const {
        if (!is_fluid(kind)) normal = {};
        return {with_w(position, normal.w), normal};
    }
    DEVICE void add(const ParticleRecord& self, const SphPair& pair, Sums& sums) const {
        float3 normal = xyz(self.b), other = xyz(pair.other.b);
        float weight = pair.other.a.w * pair.t, height = dot(normal, pair.d);
        sums.fit_numerator =
            fmaf(weight, height * dot(normal, other) - dot(other, pair.d), sums.fit_numerator);
        sums.fit_denominator = fmaf(weight, dot(pair.d, pair.d) - height * height, sums.fit_denominator);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) const {
        if (!is_fluid(p.w)) return;
        float4 gradient = fluid.kicked_velocity[index], stored = space.velocities[index];
        float mean_curvature =
            fminf(fmaxf(sums.fit_numerator / (sums.fit_denominator + 1e-3f) + gradient.w, -1.5f), 1.5f);
        float curvature = (space.cell_grid.dimensions - 1) * mean_curvature /
                          (1 + mean_curvature * params.curvature_depth) / params.support_radius;
        float scale = -2 * params.surface_tension * curvature / (params.density * params.support_radius) *
                      params.kick_dt * ramp(length(xyz(gradient)), 0.03f, 0.1f);
        space.velocities[index] = with_w(add_scaled(xyz(stored), xyz(gradient), scale), stored.w);
    }
};
