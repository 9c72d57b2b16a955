// The passes of an SPH step, in the order in which they run. `docs/fluid-physics.md` has the equations. The
// CPU twins in `engine/src/sph/cpu/passes/` define the terms and the constants, and give the reasons.
//
// Each pass is a struct that `run_pass` (pair_loop.cuh) drives, with a block per tile and a thread per
// particle: `fetch` and `record` stage a particle of the halo, `add` sums one neighbor, and `finish` writes
// the particle's results. The Rust twin of `SphArguments` is in `kernels/src/sph/arguments.rs`, and those of
// its parts are in `kernels/src/layout/fluid.rs`.
#pragma once
#include "sph/objects.cuh"
#include "neighbor/displacement.cuh"
#include "sph/pair_loop.cuh"

constexpr u32 SPH_THREADS = 512, SLIP = 2, VOLUME = ~0xffu, SIGN = 1u << 31;
constexpr float KERNEL_SUM_UNIT = 0.005f, MAX_OVERPACKING = 0.05f, ANTI_PAIRING = 3, DEFICIT_NOISE = 8,
                DEFICIT_AT_SURFACE = 40, FULL_EXPOSURE = 6, BACKGROUND_PRESSURE = 0.3f;
constexpr u32 MAX_KERNEL_SUM = 254, IN_INLET_BUFFER = 255;

struct SphParams {
    float3 gravity, hydrostatic_gravity, effective_gravity, fixed_point_unit, period;
    float support_radius, density, bulk_modulus, min_boundary_pressure, kernel_norm, gradient_norm;
    float monaghan_viscosity, morris_viscosity, diffusivity, surface_tension, curvature_depth;
    float shift_gain, shift_floor, shift_ceiling, max_shift, surface_shift, volume_relaxation, advection,
        speed_cap, clearance;
    float kick_dt, dt, half_skin2, speed_limit2, pressure_limit, load_scale, work_scale;
    u32 has_free_surface, object_count, first_tool, object_flags;
};

struct FixedLoad {
    u64 force[3], torque[3], rim_area, rim_excess;
};
// The loads of all objects, as one array of sums.
constexpr u32 LOAD_WORDS = 64 * sizeof(FixedLoad) / sizeof(u64);
DEVICE u64* words_of(FixedLoad* loads) { return reinterpret_cast<u64*>(loads); }

// The continuity kernel clears these for the next step, except `removed` and `removed_volume`, which are
// running totals. The two maxima are the bits of non-negative floats.
struct SphReductions {
    u32 max_speed2, max_acceleration2, unstable_id, removed;
    u64 removed_volume, work;
    FixedLoad loads[64];
};
constexpr float RIM_SCALE = 1ull << 40;

struct BoundarySite {
    float3 position, wetted_gradient;
};

struct SphArguments {
    SphReductions* reductions;
    const SphObject* objects;
    const BoundarySite* boundary_sites;
    const float* distances;
    DisplacementBounds* displacement_bounds;
    float4* transport;       // transport velocity; w: V (negative for a boundary) and the kernel sum
    float4* kicked_velocity; // the velocity without shifting
    SphParams params;
    float sides[SIDES][4];
};
static_assert(sizeof(SphArguments) == 336, "layout");

DEVICE bool is_fluid(u32 kind) { return !(kind & PASSIVE); }
DEVICE float volume_of(u32 kind) { return __uint_as_float(kind & VOLUME); }
DEVICE float ramp(float x, float from, float to) { return __saturatef((x - from) / (to - from)); }
DEVICE float wendland(const SphPair& pair) { return pair.t3 * pair.t * fmaf(-4, pair.t, 5); }

// The base of all passes. After `BoundaryValues`, the velocity and pressure columns of a boundary particle
// hold its ghost velocity and extrapolated pressure.
struct Pass {
    static constexpr u32 TILES = WITH_FLUID;
    const Space& space;
    const SphArguments& fluid;
    const SphParams& params = fluid.params;
    uint4* positions = space.positions[space.status->parity];
    uint4* spare = space.positions[space.status->parity ^ 1];

    DEVICE const uint4* staged_positions() const { return positions; }
    DEVICE float4 fetch(u32 index) const {
        return with_w(xyz(__ldg(space.velocities + index)), __ldg(space.pressures + index));
    }
    DEVICE bool is_needed(const Tile&) const { return true; }
    DEVICE void prefetch_outputs(u32) const {}
    DEVICE void end_warp() {}
    DEVICE ObjectSet object_set() const { return {fluid.objects, fluid.distances, params.period}; }

    // The position in meters from the origin of the cell grid, within about one period of the box.
    DEVICE float3 world_position(u32 index, uint4 p) const {
        int3 image = space.images[index];
        auto within = [&](int axis, int wraps) {
            return space.cell_grid.copies[axis] ? wraps % int(space.cell_grid.copies[axis]) : wraps;
        };
        i64 q[3];
        unwrap_fixed(space.cell_grid, p,
                     make_int3(within(0, image.x), within(1, image.y), within(2, image.z)), q);
        return make_float3(q[0] * params.fixed_point_unit.x, q[1] * params.fixed_point_unit.y,
                           q[2] * params.fixed_point_unit.z);
    }

    DEVICE const BoundarySite& boundary_site(u32 index) const {
        return fluid.boundary_sites[id_of(space.velocities[index])];
    }
    DEVICE float3 arm_of(u32 index, const SphObject& owner) const {
        return to_world(owner, boundary_site(index).position);
    }

    // Writes what the continuity pass stages for a boundary particle.
    DEVICE void stage_boundary(u32 index, uint4 p, float3 velocity) const {
        spare[index] = make_uint4(p.x, p.y, p.z, 0);
        fluid.transport[index] = with_w(velocity, __uint_as_float(p.w & VOLUME | SIGN));
    }

    // Moves a particle. Returns bounds on its displacement since the last rebuild, now and half a drift
    // later, since the lists must be valid at both times.
    DEVICE ParticleDisplacement displace(u32 index, uint4 p, uint3 reference, float3 move) const {
        float3 q = transform(space.cell_grid.to_fixed, move.x, move.y, move.z);
        p = make_uint4(p.x + __float2int_rn(q.x), p.y + __float2int_rn(q.y), p.z + __float2int_rn(q.z), p.w);
        positions[index] = p;
        float3 displacement = transform<float>(space.cell_grid.to_length, int(p.x - reference.x),
                                               int(p.y - reference.y), int(p.z - reference.z));
        float3 ahead = add_scaled(displacement, move, 0.5f / params.support_radius);
        if (fmaxf(dot(displacement, displacement), dot(ahead, ahead)) > params.half_skin2)
            space.status->past_half_skin = 1;
        return displacement_between(space.cell_grid, reference, displacement, ahead);
    }
};

// Minus the gradient of the kernel sum. `transport` holds it until the momentum pass overwrites it.
struct SurfaceNormals : Pass {
    typedef float3 Sums;
    DEVICE int fetch(u32) const { return 0; }
    DEVICE ParticleRecord record(int, float3 position, u32 kind) const {
        return {with_w(position, volume_of(kind)), {}};
    }
    DEVICE void add(const ParticleRecord&, const SphPair& pair, Sums& sum) const {
        sum = add_scaled(sum, pair.d, pair.other.a.w * pair.t3);
    }
    DEVICE void finish(u32 index, uint4, const Sums& sum) const {
        float3 gradient = scaled(sum, params.gradient_norm);
        fluid.transport[index] = with_w(gradient, length(gradient));
    }
};

// Fits the curvature to the neighbors' normals, and kicks the stored velocity.
struct SurfaceTension : Pass {
    struct Sums {
        float fit_numerator, fit_denominator;
    };
    DEVICE float4 fetch(u32 index) const { return __ldg(fluid.transport + index); }
    DEVICE ParticleRecord record(float4 gradient, float3 position, u32 kind) const {
        if (!is_fluid(kind)) gradient = {};
        return {with_w(position, volume_of(kind) * gradient.w * gradient.w),
                with_w(scaled(xyz(gradient), 1 / fmaxf(gradient.w, 1e-20f)), 0)};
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
        float4 gradient = fluid.transport[index], stored = space.velocities[index];
        float mean_curvature = fminf(fmaxf(sums.fit_numerator / (sums.fit_denominator + 1e-3f), -1.5f), 1.5f);
        float curvature = (space.cell_grid.dimensions - 1) * mean_curvature /
                          (1 + mean_curvature * params.curvature_depth) / params.support_radius;
        float scale = -2 * params.surface_tension * curvature / (params.density * params.support_radius) *
                      params.kick_dt * ramp(gradient.w, 0.03f, 0.1f);
        space.velocities[index] = with_w(add_scaled(xyz(stored), xyz(gradient), scale), stored.w);
    }
};

// Extrapolates the pressure and the velocity of boundary particles (Adami, Hu and Adams 2012).
struct BoundaryValues : Pass {
    struct Sums {
        float weight, pressure;
        float3 offset, velocity;
    };
    static constexpr u32 TILES = WITH_WALLS;
    DEVICE ParticleRecord record(float4 stored, float3 position, u32 kind) const {
        return {with_w(position, stored.w), with_w(xyz(stored), volume_of(kind))};
    }
    DEVICE void add(const ParticleRecord&, const SphPair& pair, Sums& sums) const {
        float w = pair.other.b.w * wendland(pair);
        sums.weight += w;
        sums.pressure = fmaf(w, pair.other.a.w, sums.pressure);
        sums.offset = add_scaled(sums.offset, pair.d, w);
        sums.velocity = add_scaled(sums.velocity, xyz(pair.other.b), w);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) const {
        float4 stored = {};
        if (sums.weight > 1e-20f) {
            const SphObject& owner = fluid.objects[owner_of(p.w)];
            float3 arm = arm_of(index, owner);
            float hydrostatic = params.density * params.support_radius *
                                dot(params.hydrostatic_gravity - acceleration_at(owner, arm), sums.offset);
            float3 midway = add_scaled(arm, sums.offset, -params.support_radius / sums.weight / 2);
            float3 ghost = add_scaled(scaled(velocity_at(owner, midway), 2), sums.velocity, -1 / sums.weight);
            stored = with_w(ghost,
                            fmaxf((sums.pressure + hydrostatic) / sums.weight, params.min_boundary_pressure));
        }
        *reinterpret_cast<float3*>(space.velocities + index) = xyz(stored);
        space.pressures[index] = stored.w;
        float3 inflow =
            params.first_tool < params.object_count
                ? inflow_at(object_set(), params.first_tool, params.object_count, world_position(index, p))
                : float3{};
        stage_boundary(index, p, inflow);
    }
};

// The pressure and viscous forces. Without `Morris` viscosity, a record's velocity is premultiplied by
// `monaghan` and its volume carries no flag bits, which saves two instructions per pair.
template <bool Morris>
struct MomentumTerms : Pass {
    float monaghan = -2.0f * (space.cell_grid.dimensions + 2) * params.monaghan_viscosity * params.density /
                     params.support_radius;
    float morris = -2 * params.morris_viscosity * params.density / params.support_radius;

    DEVICE ParticleRecord record(float4 stored, float3 position, u32 kind) const {
        u32 word = is_fluid(kind) ? kind : kind & (VOLUME | PASSIVE) | (kind & SLIP) << 30;
        return {with_w(position, stored.w), Morris ? with_w(xyz(stored), __uint_as_float(word))
                                                   : with_w(scaled(xyz(stored), monaghan), volume_of(word))};
    }
    // Adds one neighbor's force to `sum`. Returns the neighbor's V t³, and sets `divergence` to Δv · d.
    DEVICE float add_force(bool is_no_slip, const ParticleRecord& self, const SphPair& pair, float3& sum,
                           float& divergence) const {
        float3 dv = xyz(self.b) - xyz(pair.other.b);
        float with_sign = (Morris ? volume_of(__float_as_uint(pair.other.b.w)) : pair.other.b.w) * pair.t3,
              viscous = is_no_slip ? fmaxf(with_sign, 0) : 0;
        divergence = dot(dv, pair.d);
        float along =
            divergence * (pair.inverse_r * pair.inverse_r) * (Morris ? viscous * monaghan : viscous);
        sum = add_scaled(sum, pair.d, fmaf(self.a.w + pair.other.a.w, fabsf(with_sign), along));
        if (Morris) sum = add_scaled(sum, dv, viscous * morris);
        return fabsf(with_sign);
    }
    DEVICE float3 acceleration(float3 sum) const {
        return scaled(sum, params.gradient_norm / (params.support_radius * params.density));
    }
};

// Kicks the fluid's velocities. With `Shifts`, also computes particle shifting.
template <bool Shifts>
struct MomentumPass : MomentumTerms<Shifts> {
    using Pass::space, Pass::fluid, Pass::params, Pass::spare, Pass::object_set, Pass::world_position;
    struct Sums {
        float3 force, concentration_gradient, outward;
        float kernel_sum, strain2, exposure, boundary_weight;
    };
    float max_speed2 = 0, max_acceleration2 = 0;

    DEVICE static float kernel_deficit(u32 word) {
        return fmaxf(__uint_as_float(word & 0xff | 0x4b000000) - (8388608.0f + DEFICIT_NOISE), 0);
    }
    DEVICE void add(const ParticleRecord& self, const SphPair& pair, Sums& sums) const {
        float divergence, weight = this->add_force(true, self, pair, sums.force, divergence),
                          deficit = kernel_deficit(__float_as_uint(pair.other.b.w));
        sums.kernel_sum = fmaf(weight * pair.t, fmaf(-4, pair.t, 5), sums.kernel_sum);
        if (!Shifts) return;
        sums.concentration_gradient = add_scaled(sums.concentration_gradient, pair.d,
                                                 fmaf(weight * pair.t3, pair.t3 * ANTI_PAIRING, weight));
        sums.strain2 = fmaf(weight * divergence, divergence, sums.strain2);
        if (is_fluid(__float_as_uint(pair.other.b.w)))
            sums.outward = add_scaled(sums.outward, pair.d,
                                      weight * (kernel_deficit(__float_as_uint(self.b.w)) - deficit));
        else sums.boundary_weight += weight;
        sums.exposure = fmaf(pair.t, fmaxf(deficit - DEFICIT_AT_SURFACE, 0), sums.exposure);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) {
        if (p.w == REMOVED) return this->stage_boundary(index, p, {});
        float4 stored = this->fetch(index);
        spare[index] = make_uint4(p.x, p.y, p.z, __float_as_uint(stored.w));
        float3 a = this->acceleration(sums.force) + params.gravity,
               v = add_scaled(xyz(stored), a, params.kick_dt);
        float3 before_tools = v;
        bool in_inlet_buffer = params.first_tool < params.object_count &&
                               apply_tools(object_set(), params.first_tool, params.object_count,
                                           world_position(index, p), params.kick_dt, v);
        float work = in_inlet_buffer ? 0 : dot(v - before_tools, v + xyz(stored));
        if (work != 0)
            atomicAdd(&fluid.reductions->work, u64(llrintf(work * volume_of(p.w) * params.work_scale)));
        if (dot(v, v) > params.speed_cap * params.speed_cap) v = scaled(v, params.speed_cap / length(v));
        if (!(dot(v, v) <= params.speed_limit2 && fabsf(stored.w) <= params.pressure_limit)) {
            atomicMin(&fluid.reductions->unstable_id, id_of(space.velocities[index]));
        }
        max_speed2 = fmaxf(max_speed2, dot(v, v));
        fluid.kicked_velocity[index] = with_w(v, 0);
        if (in_inlet_buffer) {
            fluid.transport[index] = with_w(v, __uint_as_float(p.w & VOLUME | IN_INLET_BUFFER));
            return;
        }
        max_acceleration2 = fmaxf(max_acceleration2, dot(a, a));

        float kernel_sum = (sums.kernel_sum + volume_of(p.w)) * params.kernel_norm,
              deficit = kernel_deficit(p.w);
        float word =
            __uint_as_float(p.w & VOLUME | min(u32(kernel_sum / KERNEL_SUM_UNIT + 0.5f), MAX_KERNEL_SUM));
        if (!Shifts) {
            fluid.transport[index] = with_w(scaled(v, params.advection), word);
            return;
        }
        float shift_length =
            params.shift_gain * sqrtf(params.gradient_norm * sums.strain2) + params.shift_floor;
        float surface = fminf((sums.exposure + fmaxf(deficit - DEFICIT_AT_SURFACE, 0)) / FULL_EXPOSURE, 1);
        float3 concentration_gradient = scaled(sums.concentration_gradient, params.gradient_norm),
               normal = unit_or_zero(sums.outward);
        float3 shift =
            scaled(concentration_gradient, fminf(shift_length, params.shift_ceiling) * (1 - surface));
        if (sums.boundary_weight == 0) {
            shift = add_scaled(
                shift, add_scaled(concentration_gradient, normal, -dot(concentration_gradient, normal)),
                surface * params.surface_shift * ramp(kernel_sum, 0.55f, 0.7f));
        }
        shift = scaled(shift, fminf(params.max_shift / fmaxf(length(shift), 1e-30f), 1) / params.dt);
        fluid.transport[index] = with_w(add_scaled(shift, v, params.advection), word);
    }
};

// The force and torque on each solid, summed in fixed point in shared memory.
struct SolidLoads : MomentumTerms<true> {
    struct Sums {
        float3 force, wetted;
    };
    FixedLoad* loads;

    static constexpr u32 TILES = WITH_WALLS;
    DEVICE bool wants(u32 kind) const { return fluid.objects[owner_of(kind)].flags & WANTS_LOAD; }
    DEVICE bool is_needed(const Tile& tile) const {
        bool found = false;
        for (u32 rank = first_passive_lane(tile) + threadIdx.x; rank < lanes_used(tile); rank += blockDim.x) {
            found |= wants(positions[lane_particle_at(space, tile, rank).index].w);
        }
        return __syncthreads_or(found);
    }
    DEVICE void add(const ParticleRecord& self, const SphPair& pair, Sums& sums) const {
        float divergence;
        sums.wetted =
            add_scaled(sums.wetted, pair.d, add_force(self.b.w > 0, self, pair, sums.force, divergence));
    }
    DEVICE float3 contact_pressure_force(u32 index, u32 kind, float3 arm, float3 wetted) const {
        const SphObject& body = fluid.objects[owner_of(kind)];
        auto pressure_at = [&](float3 arm) {
            return fmaxf(fmaf(params.density, dot(params.effective_gravity, arm), body.contact_pressure),
                         params.min_boundary_pressure);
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
            sum = add_scaled(sum, normal, 2 * dot(dry, normal) * pressure_at(add_scaled(arm, normal, -gap)));
            dry = add_scaled(dry, normal, -dot(dry, normal));
            rim = add_scaled(rim, normal, -dot(rim, normal));
            is_near = true;
        }
        if (is_near) {
            float area = length(rim) * volume_of(kind) * RIM_SCALE;
            atomicAdd(&loads[owner_of(kind)].rim_area, u64(llrintf(area)));
            atomicAdd(&loads[owner_of(kind)].rim_excess,
                      u64(llrintf(area * (space.pressures[index] - pressure_at(arm)) / params.bulk_modulus)));
        }
        return sum;
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) const {
        if (!wants(p.w)) return;
        const SphObject& owner = fluid.objects[owner_of(p.w)];
        float3 arm = arm_of(index, owner),
               sum = owner.flags & FREE_BODY
                         ? sums.force + contact_pressure_force(index, p.w, arm, sums.wetted)
                         : sums.force;
        if (sum.x == 0 && sum.y == 0 && sum.z == 0) return;
        float3 force = scaled(acceleration(sum), volume_of(p.w) * params.load_scale);
        float3 torque = scaled(cross(arm, force), 1 / params.support_radius);
        float parts[6] = {force.x, force.y, force.z, torque.x, torque.y, torque.z};
#pragma unroll
        for (int k = 0; k < 6; k++) atomicAdd(words_of(&loads[owner_of(p.w)]) + k, u64(llrintf(parts[k])));
    }
};

// The continuity equation with density diffusion, at the middle of the drift; then the position update.
struct Continuity : Pass {
    struct Sums {
        float divergence, diffusion;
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
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) {
        if (!is_fluid(p.w)) return;
        float4 transport = fluid.transport[index];
        uint3 reference = space.reference_positions[index];
        float3 position = world_position(index, p), v = xyz(fluid.kicked_velocity[index]),
               move = scaled(xyz(transport), params.dt);
        u32 packed_sum = __float_as_uint(transport.w) & 0xff;
        float pressure = space.pressures[index], scale = params.gradient_norm / params.support_radius,
              kernel_sum = packed_sum * KERNEL_SUM_UNIT;
        float change = 2 * params.diffusivity * scale / params.support_radius * sums.diffusion;
        if (packed_sum != IN_INLET_BUFFER) {
            pressure += params.density *
                        dot(params.effective_gravity, add_scaled(move, v, -params.advection * params.dt));
            float excess = params.has_free_surface
                               ? fmaxf(kernel_sum - 1 - KERNEL_SUM_UNIT, 0)
                               : kernel_sum - 1 - pressure / params.bulk_modulus +
                                     (isfinite(params.speed_cap) ? BACKGROUND_PRESSURE : 0);
            float overpacking = kernel_sum - 1 - KERNEL_SUM_UNIT - MAX_OVERPACKING;
            if (overpacking > 0) pressure = fmaxf(pressure, 0.5f * params.bulk_modulus * overpacking);
            change += params.bulk_modulus * (params.volume_relaxation * excess - scale * sums.divergence);
            p.w = p.w & VOLUME |
                  (params.has_free_surface ? min(u32(fmaxf((1 - kernel_sum) * 100, 0)), 63u) << 2 : 0);
        } else {
            p.w |= 63 << 2;
        }
        if (prevent_penetration(object_set(), fluid.sides, params.object_count, packed_sum == IN_INLET_BUFFER,
                                params.clearance, position, move, v)) {
            atomicAdd(&fluid.reductions->removed, 1);
            atomicAdd(&fluid.reductions->removed_volume, u64(llrintf(volume_of(p.w) * (1 << 24))));
            positions[index].w = REMOVED;
            return;
        }
        float cap = params.density * params.speed_cap * params.speed_cap,
              next = pressure + change * params.advection * params.dt;
        space.pressures[index] = fabsf(next) > cap ? copysignf(cap, next) : next;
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

#define PASS_KERNEL(name)                                        \
    extern "C" __global__ void __launch_bounds__(SPH_THREADS, 2) \
        name(const __grid_constant__ Space space, const __grid_constant__ SphArguments fluid)

// The passes before continuity do nothing while the lists are stale; the host then rebuilds and relaunches.
template <class Kind>
DEVICE void run_if_lists_valid(const Space& space, const SphArguments& fluid) {
    if (space.status->stale || space.status->fault) return;
    Kind pass = {{space, fluid}};
    run_pass(space, pass);
}

// Resets the displacement bounds and restages the boundary particles. One thread per patch and per particle.
extern "C" __global__ void reset_after_rebuild(const __grid_constant__ Space space,
                                               const __grid_constant__ SphArguments fluid) {
    Pass pass = {space, fluid};
    if (blockIdx.x == 0 && threadIdx.x == 0) space.status->past_half_skin = 0;
    FOR_EACH(patch, patch_count(space.cell_grid)) fluid.displacement_bounds[patch] = {};
    FOR_EACH(i, space.count) {
        uint4 p = pass.positions[i];
        if (!is_fluid(p.w)) pass.stage_boundary(i, p, {});
    }
}

PASS_KERNEL(surface_normals) { run_if_lists_valid<SurfaceNormals>(space, fluid); }
PASS_KERNEL(surface_tension) { run_if_lists_valid<SurfaceTension>(space, fluid); }
PASS_KERNEL(boundary_values) { run_if_lists_valid<BoundaryValues>(space, fluid); }

template <bool Shifts>
DEVICE void run_momentum(const Space& space, const SphArguments& fluid) {
    if (space.status->stale || space.status->fault) return;
    MomentumPass<Shifts> pass = {{{space, fluid}}};
    run_pass(space, pass);
    for (u32 distance = 16; distance; distance /= 2) {
        pass.max_speed2 = fmaxf(pass.max_speed2, __shfl_xor_sync(ALL_LANES, pass.max_speed2, distance));
        pass.max_acceleration2 =
            fmaxf(pass.max_acceleration2, __shfl_xor_sync(ALL_LANES, pass.max_acceleration2, distance));
    }
    if (lane()) return;
    atomicMax(&fluid.reductions->max_speed2, __float_as_uint(pass.max_speed2));
    atomicMax(&fluid.reductions->max_acceleration2, __float_as_uint(pass.max_acceleration2));
}

PASS_KERNEL(forces) { run_momentum<false>(space, fluid); }
PASS_KERNEL(forces_and_shifts) { run_momentum<true>(space, fluid); }

PASS_KERNEL(loads) {
    __shared__ FixedLoad block_loads[64];
    if (space.status->stale || space.status->fault) return;
    for (u32 k = threadIdx.x; k < LOAD_WORDS; k += blockDim.x) words_of(block_loads)[k] = 0;
    __syncthreads();
    SolidLoads pass = {{{space, fluid}}, block_loads};
    run_pass(space, pass);
    for (u32 k = threadIdx.x; k < LOAD_WORDS; k += blockDim.x) {
        if (words_of(block_loads)[k])
            atomicAdd(&words_of(fluid.reductions->loads)[k], words_of(block_loads)[k]);
    }
}

// Moves boundary particles with their solids, and stages their velocities for the continuity pass.
// One thread per particle, in whole warps.
extern "C" __global__ void move_boundary(const __grid_constant__ Space space,
                                         const __grid_constant__ SphArguments fluid) {
    Pass pass = {space, fluid};
    FOR_EACH(i, (space.count + 31) & ~31u) {
        uint4 p = i < space.count ? pass.positions[i] : uint4{};
        ParticleDisplacement moved = {};
        if (!is_fluid(p.w) && p.w != REMOVED && fluid.objects[owner_of(p.w)].flags & MOVES) {
            const SphObject& owner = fluid.objects[owner_of(p.w)];
            float3 arm = pass.arm_of(i, owner);
            pass.stage_boundary(i, p,
                                velocity_at(owner, add_scaled(arm, cross(owner.angular_velocity, arm),
                                                              -fluid.params.dt / 2)));
            moved = pass.displace(
                i, p, space.reference_positions[i],
                minimum_image(owner.center + arm - pass.world_position(i, p), fluid.params.period));
        }
        record_displacements(fluid.displacement_bounds, moved);
    }
}

PASS_KERNEL(continuity) {
    SphReductions& reductions = *fluid.reductions;
    FOR_EACH(k, LOAD_WORDS) words_of(reductions.loads)[k] = 0;
    FOR_EACH(k, 1)
    reductions.max_speed2 = reductions.max_acceleration2 = reductions.work = 0, reductions.unstable_id = ~0u;
    Continuity pass = {{space, fluid}};
    run_pass(space, pass);
}
