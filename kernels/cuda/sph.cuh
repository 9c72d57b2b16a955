// The passes of a fluid step, in the order in which they run. `docs/fluid-physics.md` has the equations.
// Twins, with the reasons: `engine/src/sph/cpu/passes/`.
#pragma once
#include "objects.cuh"
#include "spread.cuh"
#include "sweep.cuh"

constexpr u32 SPH_THREADS = 512, SLIP = 2, VOLUME = ~0xffu, SIGN = 1u << 31;
constexpr float FULLNESS_UNIT = 0.005f, CROWDED_BY = 0.05f, CROWDING = 3, BARELY_EMPTY = 8, SURFACE = 40, EXPOSED = 6, BACKGROUND = 0.3f;
constexpr u32 FULLEST = 254, HELD = 255;

struct Flow {
    float3 gravity, borne_gravity, felt_gravity, quantum, period;
    float radius, density, stiffness, least_wall_pressure, sum_norm, gradient_norm;
    float radial_viscosity, plain_viscosity, diffusivity, tension, skin_depth;
    float shift_gain, shift_floor, shift_ceiling, longest_shift, surface_shift, restoring, carrying, speed_cap, clearance;
    float kick, dt, half_skin2, speed_limit2, pressure_limit, load_scale, work_scale;
    u32 has_surface, objects, first_tool, flags;
};

// The drift clears them for the next step, but for its own two, which run on.
struct Findings {
    u32 speed2, acceleration2, culprit, removed;
    u64 removed_volume, work, loads[64][8];
};
constexpr float RIM_SCALE = 1ull << 40;

struct Home {
    float3 place, facing;
};

struct Fluid {
    Findings* findings;
    const Object* objects;
    const Home* homes;
    const float* distances;
    Spread* spreads;
    float4* after;   // the velocity with shifting, then the volume and fullness, negative for a wall
    float4* kicked;  // the velocity without
    Flow flow;
    float sides[SIDES][4];
};
static_assert(sizeof(Fluid) == 336, "layout");

DEVICE bool is_fluid(u32 kind) { return !(kind & PASSIVE); }
DEVICE float volume_of(u32 kind) { return __uint_as_float(kind & VOLUME); }
DEVICE float ramp(float x, float from, float to) { return __saturatef((x - from) / (to - from)); }
DEVICE float weight(const Pair& pair) { return pair.t3 * pair.t * fmaf(-4, pair.t, 5); }

// A wall particle's velocity and pressure are as the fluid is to see them.
struct Pass {
    static constexpr u32 ROSTER = WITH_FLUID;
    const Space& space;
    const Fluid& fluid;
    const Flow& flow = fluid.flow;
    uint4* positions = space.positions[space.status->parity];
    uint4* spare = space.positions[space.status->parity ^ 1];

    DEVICE const uint4* staged_positions() const { return positions; }
    DEVICE float4 fetch(u32 index) const { return with_w(xyz(__ldg(space.velocities + index)), __ldg(space.scalars + index)); }
    DEVICE bool is_needed(const Tile&) const { return true; }
    DEVICE void expect(u32) const {}
    DEVICE void end_group() {}
    DEVICE Surroundings around() const { return {fluid.objects, fluid.distances, flow.period}; }

    // From the origin of the torus, within about one period of the box.
    DEVICE float3 place_of(u32 index, uint4 p) const {
        int3 winding = space.windings[index];
        auto within = [&](int axis, int turns) { return space.torus.copies[axis] ? turns % int(space.torus.copies[axis]) : turns; };
        i64 q[3];
        unfold(space.torus, p, make_int3(within(0, winding.x), within(1, winding.y), within(2, winding.z)), q);
        return make_float3(q[0] * flow.quantum.x, q[1] * flow.quantum.y, q[2] * flow.quantum.z);
    }

    DEVICE const Home& home_of(u32 index) const { return fluid.homes[id_of(space.velocities[index])]; }
    DEVICE float3 arm_of(u32 index, const Object& owner) const { return to_world(owner, home_of(index).place); }

    // Sets what the drift stages for a passive particle.
    DEVICE void show_wall(u32 index, uint4 p, float3 velocity) const {
        spare[index] = make_uint4(p.x, p.y, p.z, 0);
        fluid.after[index] = with_w(velocity, __uint_as_float(p.w & VOLUME | SIGN));
    }

    // The lists must hold now, and half a step on.
    DEVICE Moved displace(u32 index, uint4 p, uint3 anchor, float3 move) const {
        float3 q = transform(space.torus.to_quanta, move.x, move.y, move.z);
        p = make_uint4(p.x + __float2int_rn(q.x), p.y + __float2int_rn(q.y), p.z + __float2int_rn(q.z), p.w);
        positions[index] = p;
        float3 gone = transform<float>(space.torus.to_length, int(p.x - anchor.x), int(p.y - anchor.y), int(p.z - anchor.z));
        float3 ahead = add_scaled(gone, move, 0.5f / flow.radius);
        if (fmaxf(dot(gone, gone), dot(ahead, ahead)) > flow.half_skin2) space.status->moved_far = 1;
        return moved_between(space.torus, anchor, gone, ahead);
    }
};

struct Normals : Pass {
    typedef float3 Sums;
    DEVICE int fetch(u32) const { return 0; }
    DEVICE Record record(int, float3 place, u32 kind) const { return {with_w(place, volume_of(kind)), {}}; }
    DEVICE void add(const Record&, const Pair& pair, Sums& sum) const { sum = add_scaled(sum, pair.d, pair.other.a.w * pair.t3); }
    DEVICE void finish(u32 index, uint4, const Sums& sum) const {
        float3 fall = scaled(sum, flow.gradient_norm);
        fluid.after[index] = with_w(fall, length(fall));
    }
};

struct Tension : Pass {
    struct Sums {
        float turning, spread;
    };
    DEVICE float4 fetch(u32 index) const { return __ldg(fluid.after + index); }
    DEVICE Record record(float4 fall, float3 place, u32 kind) const {
        if (!is_fluid(kind)) fall = {};
        return {with_w(place, volume_of(kind) * fall.w * fall.w), with_w(scaled(xyz(fall), 1 / fmaxf(fall.w, 1e-20f)), 0)};
    }
    DEVICE void add(const Record& self, const Pair& pair, Sums& sums) const {
        float3 normal = xyz(self.b), other = xyz(pair.other.b);
        float weight = pair.other.a.w * pair.t, height = dot(normal, pair.d);
        sums.turning = fmaf(weight, height * dot(normal, other) - dot(other, pair.d), sums.turning);
        sums.spread = fmaf(weight, dot(pair.d, pair.d) - height * height, sums.spread);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) const {
        if (!is_fluid(p.w)) return;
        float4 fall = fluid.after[index], stored = space.velocities[index];
        float bend = fminf(fmaxf(sums.turning / (sums.spread + 1e-3f), -1.5f), 1.5f);
        float curvature = (space.torus.dimensions - 1) * bend / (1 + bend * flow.skin_depth) / flow.radius;
        float scale = -2 * flow.tension * curvature / (flow.density * flow.radius) * flow.kick * ramp(fall.w, 0.03f, 0.1f);
        space.velocities[index] = with_w(add_scaled(xyz(stored), xyz(fall), scale), stored.w);
    }
};

struct Walls : Pass {
    struct Sums {
        float weight, pressure;
        float3 offset, velocity;
    };
    static constexpr u32 ROSTER = WITH_WALLS;
    DEVICE Record record(float4 seen, float3 place, u32 kind) const { return {with_w(place, seen.w), with_w(xyz(seen), volume_of(kind))}; }
    DEVICE void add(const Record&, const Pair& pair, Sums& sums) const {
        float w = pair.other.b.w * weight(pair);
        sums.weight += w;
        sums.pressure = fmaf(w, pair.other.a.w, sums.pressure);
        sums.offset = add_scaled(sums.offset, pair.d, w);
        sums.velocity = add_scaled(sums.velocity, xyz(pair.other.b), w);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) const {
        float4 seen = {};
        if (sums.weight > 1e-20f) {
            const Object& owner = fluid.objects[owner_of(p.w)];
            float3 arm = arm_of(index, owner);
            float head = flow.density * flow.radius * dot(flow.borne_gravity - acceleration_at(owner, arm), sums.offset);
            float3 midway = add_scaled(arm, sums.offset, -flow.radius / sums.weight / 2);
            float3 ghost = add_scaled(scaled(velocity_at(owner, midway), 2), sums.velocity, -1 / sums.weight);
            seen = with_w(ghost, fmaxf((sums.pressure + head) / sums.weight, flow.least_wall_pressure));
        }
        *reinterpret_cast<float3*>(space.velocities + index) = xyz(seen);
        space.scalars[index] = seen.w;
        float3 inflow = flow.first_tool < flow.objects ? inflow_at(around(), flow.first_tool, flow.objects, place_of(index, p)) : float3{};
        show_wall(index, p, inflow);
    }
};

// Without `Plain` friction, a record's velocity is scaled by `radial` and its volume is bare: two instructions fewer a pair.
template <bool Plain>
struct Momentum : Pass {
    float radial = -2.0f * (space.torus.dimensions + 2) * flow.radial_viscosity * flow.density / flow.radius;
    float plain = -2 * flow.plain_viscosity * flow.density / flow.radius;

    DEVICE Record record(float4 seen, float3 place, u32 kind) const {
        u32 word = is_fluid(kind) ? kind : kind & (VOLUME | PASSIVE) | (kind & SLIP) << 30;
        return {with_w(place, seen.w), Plain ? with_w(xyz(seen), __uint_as_float(word)) : with_w(scaled(xyz(seen), radial), volume_of(word))};
    }
    // Returns the neighbor's V t³, and sets the rate at which it draws away.
    DEVICE float push(bool rubs, const Record& self, const Pair& pair, float3& sum, float& parting) const {
        float3 dv = xyz(self.b) - xyz(pair.other.b);
        float with_sign = (Plain ? volume_of(__float_as_uint(pair.other.b.w)) : pair.other.b.w) * pair.t3, viscous = rubs ? fmaxf(with_sign, 0) : 0;
        parting = dot(dv, pair.d);
        float along = parting * (pair.inverse_r * pair.inverse_r) * (Plain ? viscous * radial : viscous);
        sum = add_scaled(sum, pair.d, fmaf(self.a.w + pair.other.a.w, fabsf(with_sign), along));
        if (Plain) sum = add_scaled(sum, dv, viscous * plain);
        return fabsf(with_sign);
    }
    DEVICE float3 acceleration(float3 sum) const { return scaled(sum, flow.gradient_norm / (flow.radius * flow.density)); }
};

template <bool Shifts>
struct Forces : Momentum<Shifts> {
    using Pass::space, Pass::fluid, Pass::flow, Pass::spare, Pass::around, Pass::place_of;
    struct Sums {
        float3 push, imbalance, outward;
        float fullness, strain2, exposure, walls;
    };
    float speed2 = 0, acceleration2 = 0;

    DEVICE static float emptiness(u32 word) { return fmaxf(__uint_as_float(word & 0xff | 0x4b000000) - (8388608.0f + BARELY_EMPTY), 0); }
    DEVICE void add(const Record& self, const Pair& pair, Sums& sums) const {
        float parting, slope = this->push(true, self, pair, sums.push, parting), empty = emptiness(__float_as_uint(pair.other.b.w));
        sums.fullness = fmaf(slope * pair.t, fmaf(-4, pair.t, 5), sums.fullness);
        if (!Shifts) return;
        sums.imbalance = add_scaled(sums.imbalance, pair.d, fmaf(slope * pair.t3, pair.t3 * CROWDING, slope));
        sums.strain2 = fmaf(slope * parting, parting, sums.strain2);
        if (is_fluid(__float_as_uint(pair.other.b.w))) sums.outward = add_scaled(sums.outward, pair.d, slope * (emptiness(__float_as_uint(self.b.w)) - empty));
        else sums.walls += slope;
        sums.exposure = fmaf(pair.t, fmaxf(empty - SURFACE, 0), sums.exposure);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) {
        if (p.w == GONE) return this->show_wall(index, p, {});
        float4 seen = this->fetch(index);
        spare[index] = make_uint4(p.x, p.y, p.z, __float_as_uint(seen.w));
        float3 a = this->acceleration(sums.push) + flow.gravity, v = add_scaled(xyz(seen), a, flow.kick);
        float3 unaided = v;
        bool held = flow.first_tool < flow.objects && apply_tools(around(), flow.first_tool, flow.objects, place_of(index, p), flow.kick, v);
        float work = held ? 0 : dot(v - unaided, v + xyz(seen));
        if (work != 0) atomicAdd(&fluid.findings->work, u64(llrintf(work * volume_of(p.w) * flow.work_scale)));
        if (dot(v, v) > flow.speed_cap * flow.speed_cap) v = scaled(v, flow.speed_cap / length(v));
        if (!(dot(v, v) <= flow.speed_limit2 && fabsf(seen.w) <= flow.pressure_limit)) {
            atomicMin(&fluid.findings->culprit, id_of(space.velocities[index]));
        }
        speed2 = fmaxf(speed2, dot(v, v));
        fluid.kicked[index] = with_w(v, 0);
        if (held) {
            fluid.after[index] = with_w(v, __uint_as_float(p.w & VOLUME | HELD));
            return;
        }
        acceleration2 = fmaxf(acceleration2, dot(a, a));

        float fullness = (sums.fullness + volume_of(p.w)) * flow.sum_norm, empty = emptiness(p.w);
        float word = __uint_as_float(p.w & VOLUME | min(u32(fullness / FULLNESS_UNIT + 0.5f), FULLEST));
        if (!Shifts) {
            fluid.after[index] = with_w(scaled(v, flow.carrying), word);
            return;
        }
        float reach = flow.shift_gain * sqrtf(flow.gradient_norm * sums.strain2) + flow.shift_floor;
        float surface = fminf((sums.exposure + fmaxf(empty - SURFACE, 0)) / EXPOSED, 1);
        float3 imbalance = scaled(sums.imbalance, flow.gradient_norm), normal = unit_or_zero(sums.outward);
        float3 shift = scaled(imbalance, fminf(reach, flow.shift_ceiling) * (1 - surface));
        if (sums.walls == 0) {
            shift = add_scaled(shift, add_scaled(imbalance, normal, -dot(imbalance, normal)), surface * flow.surface_shift * ramp(fullness, 0.55f, 0.7f));
        }
        shift = scaled(shift, fminf(flow.longest_shift / fmaxf(length(shift), 1e-30f), 1) / flow.dt);
        fluid.after[index] = with_w(add_scaled(shift, v, flow.carrying), word);
    }
};

struct Loads : Momentum<true> {
    struct Sums {
        float3 push, wetted;
    };
    u64 (*loads)[8];

    static constexpr u32 ROSTER = WITH_WALLS;
    DEVICE bool wants(u32 kind) const { return fluid.objects[owner_of(kind)].flags & LOADED; }
    DEVICE bool is_needed(const Tile& tile) const {
        bool found = false;
        for (u32 rank = first_passive_seat(tile) + threadIdx.x; rank < end_of_seats(tile); rank += blockDim.x) {
            found |= wants(positions[seat_at(space, tile, rank).index].w);
        }
        return __syncthreads_or(found);
    }
    DEVICE void add(const Record& self, const Pair& pair, Sums& sums) const {
        float parting;
        sums.wetted = add_scaled(sums.wetted, pair.d, push(self.b.w > 0, self, pair, sums.push, parting));
    }
    DEVICE float3 seep(u32 index, u32 kind, float3 arm, float3 wetted) const {
        const Object& body = fluid.objects[owner_of(kind)];
        auto pressure_at = [&](float3 arm) { return fmaxf(fmaf(flow.density, dot(flow.felt_gravity, arm), body.seepage), flow.least_wall_pressure); };
        float3 rim = to_world(body, home_of(index).facing), dry = rim - wetted, sum = {};
        bool is_near = false;
        for (u32 k = 0; k < flow.first_tool; k++) {
            const Object& other = fluid.objects[k];
            if (k == owner_of(kind) || other.role != SOLID) continue;
            float3 local = to_local(other, nearest_image(body.center + arm - other.center, flow.period));
            float gap = distance(other.form, fluid.distances, local);
            if (gap >= flow.radius) continue;
            float3 normal = to_world(other, outward(other.form, fluid.distances, local, flow.clearance));
            sum = add_scaled(sum, normal, 2 * dot(dry, normal) * pressure_at(add_scaled(arm, normal, -gap)));
            dry = add_scaled(dry, normal, -dot(dry, normal));
            rim = add_scaled(rim, normal, -dot(rim, normal));
            is_near = true;
        }
        if (is_near) {
            float area = length(rim) * volume_of(kind) * RIM_SCALE;
            atomicAdd(&loads[owner_of(kind)][6], u64(llrintf(area)));
            atomicAdd(&loads[owner_of(kind)][7], u64(llrintf(area * (space.scalars[index] - pressure_at(arm)) / flow.stiffness)));
        }
        return sum;
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) const {
        if (!wants(p.w)) return;
        const Object& owner = fluid.objects[owner_of(p.w)];
        float3 arm = arm_of(index, owner), sum = owner.flags & FREE ? sums.push + seep(index, p.w, arm, sums.wetted) : sums.push;
        if (sum.x == 0 && sum.y == 0 && sum.z == 0) return;
        float3 force = scaled(acceleration(sum), volume_of(p.w) * flow.load_scale);
        float3 torque = scaled(cross(arm, force), 1 / flow.radius);
        float parts[6] = {force.x, force.y, force.z, torque.x, torque.y, torque.z};
#pragma unroll
        for (int k = 0; k < 6; k++) atomicAdd(&loads[owner_of(p.w)][k], u64(llrintf(parts[k])));
    }
};

struct Drift : Pass {
    struct Sums {
        float parting, diffusion;
    };
    Moved moved = {};

    DEVICE const uint4* staged_positions() const { return spare; }
    DEVICE float4 fetch(u32 index) const { return __ldg(fluid.after + index); }
    DEVICE Record record(float4 transport, float3 place, u32 pressure) const {
        place = add_scaled(place, xyz(transport), flow.dt / 2 / flow.radius);
        return {with_w(place, fmaf(-flow.density * flow.radius, dot(flow.felt_gravity, place), __uint_as_float(pressure))), transport};
    }
    DEVICE void add(const Record& self, const Pair& pair, Sums& sums) const {
        float with_sign = pair.other.b.w * pair.t3;
        sums.parting = fmaf(fabsf(with_sign), dot(xyz(self.b) - xyz(pair.other.b), pair.d), sums.parting);
        sums.diffusion = fmaf(fmaxf(with_sign, 0), pair.other.a.w - self.a.w, sums.diffusion);
    }
    DEVICE void finish(u32 index, uint4 p, const Sums& sums) {
        if (!is_fluid(p.w)) return;
        float4 transport = fluid.after[index];
        uint3 anchor = space.anchors[index];
        float3 place = place_of(index, p), v = xyz(fluid.kicked[index]), move = scaled(xyz(transport), flow.dt);
        u32 mark = __float_as_uint(transport.w) & 0xff;
        float pressure = space.scalars[index], scale = flow.gradient_norm / flow.radius, fullness = mark * FULLNESS_UNIT;
        float change = 2 * flow.diffusivity * scale / flow.radius * sums.diffusion;
        if (mark != HELD) {
            pressure += flow.density * dot(flow.felt_gravity, add_scaled(move, v, -flow.carrying * flow.dt));
            float excess = flow.has_surface ? fmaxf(fullness - 1 - FULLNESS_UNIT, 0) : fullness - 1 - pressure / flow.stiffness + (isfinite(flow.speed_cap) ? BACKGROUND : 0);
            float crowd = fullness - 1 - FULLNESS_UNIT - CROWDED_BY;
            if (crowd > 0) pressure = fmaxf(pressure, 0.5f * flow.stiffness * crowd);
            change += flow.stiffness * (flow.restoring * excess - scale * sums.parting);
            p.w = p.w & VOLUME | (flow.has_surface ? min(u32(fmaxf((1 - fullness) * 100, 0)), 63u) << 2 : 0);
        } else {
            p.w |= 63 << 2;
        }
        if (keep_out(around(), fluid.sides, flow.objects, mark == HELD, flow.clearance, place, move, v)) {
            atomicAdd(&fluid.findings->removed, 1);
            atomicAdd(&fluid.findings->removed_volume, u64(llrintf(volume_of(p.w) * (1 << 24))));
            positions[index].w = GONE;
            return;
        }
        float cap = flow.density * flow.speed_cap * flow.speed_cap, next = pressure + change * flow.carrying * flow.dt;
        space.scalars[index] = fabsf(next) > cap ? copysignf(cap, next) : next;
        *reinterpret_cast<float3*>(space.velocities + index) = v;
        moved = displace(index, p, anchor, move);
    }
    DEVICE void expect(u32 index) const {
        prefetch(positions + index), prefetch(fluid.kicked + index), prefetch(space.anchors + index);
        prefetch(space.windings + index), prefetch(space.scalars + index);
    }
    DEVICE void end_group() {
        note_moves(fluid.spreads, moved);
        moved = {};
    }
};

#define PASS_KERNEL(name) \
    extern "C" __global__ void __launch_bounds__(SPH_THREADS, 2) name(const __grid_constant__ Space space, const __grid_constant__ Fluid fluid)

// The passes before the drift do nothing while the lists are stale; the host then rebuilds and asks again.
template <class Kind>
DEVICE void plain_sweep(const Space& space, const Fluid& fluid) {
    if (space.status->stale || space.status->fault) return;
    Kind pass = {{space, fluid}};
    sweep(space, pass);
}

// After a rebuild. A thread a particle, and a patch.
extern "C" __global__ void start_afresh(const __grid_constant__ Space space, const __grid_constant__ Fluid fluid) {
    Pass pass = {space, fluid};
    if (blockIdx.x == 0 && threadIdx.x == 0) space.status->moved_far = 0;
    FOR_EACH(patch, patch_count(space.torus)) fluid.spreads[patch] = {};
    FOR_EACH(i, space.count) {
        uint4 p = pass.positions[i];
        if (!is_fluid(p.w)) pass.show_wall(i, p, {});
    }
}

PASS_KERNEL(normals) { plain_sweep<Normals>(space, fluid); }
PASS_KERNEL(tension) { plain_sweep<Tension>(space, fluid); }
PASS_KERNEL(walls) { plain_sweep<Walls>(space, fluid); }

template <bool Shifts>
DEVICE void sweep_forces(const Space& space, const Fluid& fluid) {
    if (space.status->stale || space.status->fault) return;
    Forces<Shifts> pass = {{{space, fluid}}};
    sweep(space, pass);
    for (u32 distance = 16; distance; distance /= 2) {
        pass.speed2 = fmaxf(pass.speed2, __shfl_xor_sync(ALL_LANES, pass.speed2, distance));
        pass.acceleration2 = fmaxf(pass.acceleration2, __shfl_xor_sync(ALL_LANES, pass.acceleration2, distance));
    }
    if (lane()) return;
    atomicMax(&fluid.findings->speed2, __float_as_uint(pass.speed2));
    atomicMax(&fluid.findings->acceleration2, __float_as_uint(pass.acceleration2));
}

PASS_KERNEL(forces) { sweep_forces<false>(space, fluid); }
PASS_KERNEL(forces_and_shifts) { sweep_forces<true>(space, fluid); }

PASS_KERNEL(loads) {
    __shared__ u64 gathered[64][8];
    if (space.status->stale || space.status->fault) return;
    for (u32 k = threadIdx.x; k < 64 * 8; k += blockDim.x) gathered[k / 8][k % 8] = 0;
    __syncthreads();
    Loads pass = {{{space, fluid}}, gathered};
    sweep(space, pass);
    for (u32 k = threadIdx.x; k < 64 * 8; k += blockDim.x) {
        if (gathered[k / 8][k % 8]) atomicAdd(&fluid.findings->loads[k / 8][k % 8], gathered[k / 8][k % 8]);
    }
}

// A thread a particle: moves wall particles with their objects, and tells the drift their velocity.
extern "C" __global__ void carry_walls(const __grid_constant__ Space space, const __grid_constant__ Fluid fluid) {
    Pass pass = {space, fluid};
    FOR_EACH(i, (space.count + 31) & ~31u) {
        uint4 p = i < space.count ? pass.positions[i] : uint4{};
        Moved moved = {};
        if (!is_fluid(p.w) && p.w != GONE && fluid.objects[owner_of(p.w)].flags & MOVES) {
            const Object& owner = fluid.objects[owner_of(p.w)];
            float3 arm = pass.arm_of(i, owner);
            pass.show_wall(i, p, velocity_at(owner, add_scaled(arm, cross(owner.spin, arm), -fluid.flow.dt / 2)));
            moved = pass.displace(i, p, space.anchors[i], nearest_image(owner.center + arm - pass.place_of(i, p), fluid.flow.period));
        }
        note_moves(fluid.spreads, moved);
    }
}

PASS_KERNEL(drift) {
    Findings& findings = *fluid.findings;
    FOR_EACH(k, 64 * 8) findings.loads[k / 8][k % 8] = 0;
    FOR_EACH(k, 1) findings.speed2 = findings.acceleration2 = findings.work = 0, findings.culprit = ~0u;
    Drift pass = {{space, fluid}};
    sweep(space, pass);
}
