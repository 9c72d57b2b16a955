// Molecular dynamics: forces from the neighbor lists, fused with the integrator or with measuring.
//
// A block takes a tile and stages its halo as `float4`, relative to the tile's centre; a thread
// takes one particle and sums over its full list, so no force is written by two threads.
// New positions go to the spare column, because other blocks still read the old ones.
#pragma once
#include "bath.cuh"
#include "field.cuh"
#include "pair.cuh"
#include "random.cuh"
#include "sums.cuh"
#include "tile.cuh"

constexpr u32 MD_THREADS = 32 * MAX_WARPS, STEP_SUMS = 5, MEASURED_SUMS = 20;

struct Control {
    Status status;
    u32 done, wanted;
    u64 first_step;
    double chain[CHAIN];
    Pending pending;
    u32 largest_force;
    i64 sums[MEASURED_SUMS][LIMBS];
};
static_assert(sizeof(Control) == 600, "layout");

struct Motion {
    Bath bath;
    u64 seed;
    float dt, max_move2, half_skin2, force_cap;
};

struct Dynamics {
    PairLaw law;
    Field field;
    Motion motion;
    const float2* masses;  // by species: the mass and its inverse
    const Wall* walls;     // by species and side
    const Draw* draws;     // by step of the batch
};
static_assert(sizeof(Dynamics) == 208, "layout");

struct Descent {
    float keep, push, dt, max_speed;
};

// What acts on one particle. Pair energy and virial count each pair in full.
struct Load {
    float3 force;
    float virial[6];
    double energy, field_energy;
};

extern __shared__ float4 shared_halo[];

DEVICE Control& control_of(const Space& space) { return *reinterpret_cast<Control*>(space.status); }

// Measuring converts in double precision: a rounded scale would bias every energy alike.
template <bool Measured>
DEVICE void stage_halo(const Space& space, const Tile& tile, const uint4* positions, float4* halo) {
    if (threadIdx.x < FILLERS) halo[threadIdx.x] = make_float4(FAR_AWAY, FAR_AWAY, FAR_AWAY, 0);
    for_each_in_halo(space.torus, tile, positions, [](u32) { return 0; }, [&](const Run&, u32 slot, int3 q, uint4 p, int) {
        float3 r = Measured ? transform<double>(space.torus.exact, q.x, q.y, q.z)
                            : transform<float>(space.torus.to_length, q.x, q.y, q.z);
        halo[slot] = make_float4(r.x, r.y, r.z, __uint_as_float(species_of(p)));
    });
    __syncthreads();
}

template <class Law, bool Measured, class Column>
DEVICE Load pair_load(const PairLaw& pair_law, Column halo, u32 slot, const uint4* list, u32 lines) {
    uint4 next = lines ? __ldcs(list) : uint4{};
    float4 self = halo.at(slot, 0);
    Law law(pair_law, __float_as_uint(self.w));
    Load load = {};
#pragma unroll 1
    for (; lines; lines--) {
        u32 words[4] = {next.x, next.y, next.z, next.w};
        next = next_line(list, lines);
        // In a crystal every particle would round a long `float` sum the same way.
        float energy = 0;
#pragma unroll
        for (int entry = 0; entry < 8; entry++) {
            float4 other = halo.at(words[entry / 2], entry & 1);
            float3 d = make_float3(self.x - other.x, self.y - other.y, self.z - other.z);
            PairTerm term = law.template term<Measured>(dot(d, d), __float_as_uint(other.w));
            float factor = term.within ? term.force_over_r : 0;
            load.force = add_scaled(load.force, d, factor);
            if (Measured) {
                float3 f = scaled(d, factor);
                energy += term.within ? term.energy : 0;
                load.virial[0] = fmaf(f.x, d.x, load.virial[0]);
                load.virial[1] = fmaf(f.y, d.y, load.virial[1]);
                load.virial[2] = fmaf(f.z, d.z, load.virial[2]);
                load.virial[3] = fmaf(f.x, d.y, load.virial[3]);
                load.virial[4] = fmaf(f.x, d.z, load.virial[4]);
                load.virial[5] = fmaf(f.y, d.z, load.virial[5]);
            }
        }
        if (Measured) load.energy += energy;
    }
    return load;
}

template <bool Measured>
DEVICE void add_field(const Space& space, const Dynamics& dynamics, u32 index, uint4 p, float mass, Load& load) {
    const Field& field = dynamics.field;
    load.force = add_scaled(load.force, make_float3(field.gravity[0], field.gravity[1], field.gravity[2]), mass);
    bool falls = Measured && (field.gravity[0] != 0 || field.gravity[1] != 0 || field.gravity[2] != 0);
    if (!field.walled_sides && !falls) return;
    i64 quanta[3];
    unfold(space.torus, p, space.windings[index], quanta);
    load.field_energy = add_wall_forces(field, dynamics.walls + 6 * species_of(p), quanta, load.force);
    if (falls) load.field_energy += mass * gravity_potential(space.torus, field, quanta);
}

// Calls `finish(index, position, velocity, mass, load, values)` for every particle, and sums the `values`.
template <class Law, bool Measured, class Real, u32 Count, class Finish>
DEVICE void for_each_load(const Space& space, const Dynamics& dynamics, bool summed, Finish finish) {
    __shared__ Sums<Count> sums;
    Control& control = control_of(space);
    const uint4* positions = space.positions[control.status.parity];
    float inverse_cutoff = 1 / dynamics.field.cutoff;
    if (summed) sums.clear();
    for_each_tile(control.status, control.status.tiles, [&](u32 index) {
        const Tile& tile = space.tiles[index];
        bool fits = tile.slots <= space.shared_slots;
        float4* spilled = reinterpret_cast<float4*>(space.spill) + u64(blockIdx.x) * space.spill_slots;
        uint2 first = threadIdx.x < tile.owned ? space.groups[tile.first_group + warp()] : uint2{};
        prefetch_lines(space, first);
        if (fits) stage_halo<Measured>(space, tile, positions, shared_halo);
        else stage_halo<Measured>(space, tile, positions, spilled);

        for (u32 rank = threadIdx.x; rank - lane() < tile.owned; rank += blockDim.x) {
            Real values[Count] = {};
            if (rank < tile.owned) {
                uint2 group = space.groups[tile.first_group + rank / 32];
                const uint4* list = list_of(space, group);
                Member me = member(tile, rank);
                prefetch(space.velocities + me.index), prefetch(space.anchors + me.index);
                Load load = fits ? pair_load<Law, Measured>(dynamics.law, SharedColumn(shared_halo), me.slot, list, group.y)
                                 : pair_load<Law, Measured>(dynamics.law, SpilledColumn{spilled}, me.slot, list, group.y);
                load.force = scaled(load.force, inverse_cutoff);
                uint4 p = __ldg(positions + me.index);
                float4 velocity = space.velocities[me.index];
                float2 mass = __ldg(dynamics.masses + species_of(p));
                if (!is_frozen(p)) add_field<Measured>(space, dynamics, me.index, p, mass.x, load);
                finish(me.index, p, velocity, mass, load, values);
            }
            if (summed) sums.add(values);
        }
    });
    if (summed) sums.flush(control.sums);
}

// The velocity at the time of the positions: the last step's thermostat and closing kick, applied.
DEVICE float3 on_step(float3 v, float3 acceleration, const Pending& pending) {
    float3 offset = make_float3(pending.offset[0], pending.offset[1], pending.offset[2]);
    return add_scaled(add_scaled(v, add_scaled(offset, v, pending.gain), 1), acceleration, pending.kick);
}

DEVICE uint4 displaced(const Space& space, const Motion& motion, u32 index, uint4 p, float3 move) {
    float3 q = transform(space.torus.to_quanta, move.x, move.y, move.z);
    p = make_uint4(p.x + __float2int_rn(q.x), p.y + __float2int_rn(q.y), p.z + __float2int_rn(q.z), p.w);
    uint3 anchor = space.anchors[index];
    float3 gone = transform<float>(space.torus.to_length, int(p.x - anchor.x), int(p.y - anchor.y), int(p.z - anchor.z));
    if (dot(gone, gone) > motion.half_skin2) atomicOr(&space.status->moved_far, 1);
    return p;
}

// Ends a launch, in one thread of its last block. Returns whether all went well.
DEVICE bool conclude(Status& status) {
    status.next_tile = 0;
    status.fault = fresh(status.raised);
    if (!status.fault) status.stale = fresh(status.moved_far);
    status.moved_far = 0;
    return !status.fault;
}

// One step of velocity Verlet. Does nothing when the lists are stale or the batch is done.
template <class Law>
DEVICE void step_with(const Space& space, const Dynamics& dynamics) {
    Control& control = control_of(space);
    Status& status = control.status;
    if (status.stale || status.fault || control.done == control.wanted) return;
    const Motion& motion = dynamics.motion;
    const Bath& bath = motion.bath;
    uint4* moved = space.positions[status.parity ^ 1];
    float half = motion.dt / 2;

    for_each_load<Law, false, float, STEP_SUMS>(space, dynamics, bath.kind >= BUSSI,
        [&](u32 index, uint4 p, float4 stored, float2 mass, const Load& load, float (&values)[STEP_SUMS]) {
        if (is_frozen(p)) {
            moved[index] = p;
            return;
        }
        float3 a = scaled(load.force, mass.y), v = on_step(xyz(stored), a, control.pending);
        if (bath.kind == LANGEVIN) {
            float3 noise = normals(philox(motion.seed, control.first_step + control.done, id_of(stored), PURPOSE_LANGEVIN));
            if (space.torus.dimensions == 2) noise.z = 0;
            float loss = 1 - bath.decay, temperature = dynamics.draws[control.done].temperature;
            v = add_scaled(add_scaled(v, v, -loss), noise, sqrtf(loss * (2 - loss) * temperature * mass.y));
        }
        v = add_scaled(v, a, half);
        space.velocities[index] = make_float4(v.x, v.y, v.z, stored.w);
        float3 move = scaled(v, motion.dt);
        if (!(dot(move, move) <= motion.max_move2)) return raise(status, UNSTABLE, id_of(stored));
        moved[index] = displaced(space, motion, index, p, move);
        values[0] = mass.x * v.x;
        values[1] = mass.x * v.y;
        values[2] = mass.x * v.z;
        values[3] = mass.x / 2 * dot(v, v);
        values[4] = mass.x / 2 * dot(a, a) * half * half;
    });

    if (!is_last_block(status) || threadIdx.x) return;
    if (!conclude(status)) {
        // The old positions stand; taking back the kick gives their velocities.
        control.pending = {0, {}, -half};
        return;
    }
    Pending pending = {0, {}, half};
    if (bath.kind >= BUSSI) {
        double totals[STEP_SUMS];
#pragma unroll
        for (u32 k = 0; k < STEP_SUMS; k++) totals[k] = join_limbs(control.sums[k]);
#pragma unroll
        for (u32 k = 0; k < STEP_SUMS * LIMBS; k++) control.sums[k / LIMBS][k % LIMBS] = 0;
        double chain[CHAIN] = {control.chain[0], control.chain[1], control.chain[2]};
        couple(bath, dynamics.draws[control.done], totals, motion.dt, chain, pending);
#pragma unroll
        for (int link = 0; link < CHAIN; link++) control.chain[link] = chain[link];
    }
    control.pending = pending;
    control.done++;
    status.parity ^= 1;
}

// The force, shortened to at most `cap`, and its length before that.
DEVICE float3 capped(float3 force, float cap, float& length) {
    length = norm3df(force.x, force.y, force.z);
    return length > cap ? scaled(force, cap / length) : force;
}

// Sums what `layout::Totals` lists and leaves each force and pair energy in the spare column. Changes no state.
template <class Law>
DEVICE void measure_with(const Space& space, const Dynamics& dynamics) {
    Control& control = control_of(space);
    Status& status = control.status;
    if (status.stale || status.fault) return;
    float4* forces = reinterpret_cast<float4*>(space.positions[status.parity ^ 1]);
    float largest = 0;

    for_each_load<Law, true, double, MEASURED_SUMS>(space, dynamics, true,
        [&](u32 index, uint4 p, float4 stored, float2 mass, const Load& load, double (&values)[MEASURED_SUMS]) {
        forces[index] = make_float4(load.force.x, load.force.y, load.force.z, load.energy / 2);
        values[0] = load.energy / 2;
        values[1] = load.field_energy;
#pragma unroll
        for (int k = 0; k < 6; k++) values[2 + k] = load.virial[k] / 2;
        float length;
        float3 f = capped(load.force, dynamics.motion.force_cap, length);
        if (!isfinite(length)) raise(status, UNSTABLE, id_of(stored));
        if (is_frozen(p)) return;
        float3 v = on_step(xyz(stored), scaled(load.force, mass.y), control.pending);
        double px = double(mass.x) * v.x, py = double(mass.x) * v.y, pz = double(mass.x) * v.z;
        double rest[] = {px * v.x, py * v.y, pz * v.z, px * v.y, px * v.z, py * v.z, px, py, pz, dot(f, v), dot(f, f), dot(v, v)};
#pragma unroll
        for (int k = 0; k < 12; k++) values[8 + k] = rest[k];
        largest = fmaxf(largest, length);
    });

    for (u32 distance = 16; distance; distance /= 2) largest = fmaxf(largest, __shfl_xor_sync(ALL_LANES, largest, distance));
    if (lane() == 0 && __float_as_uint(largest) > fresh(control.largest_force)) {
        atomicMax(&control.largest_force, __float_as_uint(largest));
    }
    if (is_last_block(status) && threadIdx.x == 0) conclude(status);
}

// One move of the minimiser, along the forces that `measure` left. A thread a particle, in place.
extern "C" __global__ void descend(const __grid_constant__ Space space, const __grid_constant__ Dynamics dynamics, Descent descent) {
    Status& status = *space.status;
    uint4* positions = space.positions[status.parity];
    const float4* forces = reinterpret_cast<float4*>(space.positions[status.parity ^ 1]);
    FOR_EACH(i, space.count) {
        uint4 p = positions[i];
        if (is_frozen(p)) continue;
        float length;
        float4 stored = space.velocities[i];
        float3 f = capped(xyz(forces[i]), dynamics.motion.force_cap, length);
        float3 v = capped(add_scaled(scaled(xyz(stored), descent.keep), f, descent.push), descent.max_speed, length);
        space.velocities[i] = make_float4(v.x, v.y, v.z, stored.w);
        positions[i] = displaced(space, dynamics.motion, i, p, scaled(v, descent.dt));
    }
    if (is_last_block(status) && threadIdx.x == 0) conclude(status);
}

extern "C" __global__ void slow_down(const __grid_constant__ Space space, float3 factors) {
    FOR_EACH(i, space.count) {
        float4 v = space.velocities[i];
        space.velocities[i] = make_float4(v.x * factors.x, v.y * factors.y, v.z * factors.z, v.w);
    }
}

// Each law has a PTX file of its own, so that the driver compiles only what a run uses.
#define DEFINE_KERNELS(Law)                                                                 \
    extern "C" __global__ void __launch_bounds__(MD_THREADS, 4)                             \
    step(const __grid_constant__ Space space, const __grid_constant__ Dynamics dynamics) {  \
        step_with<Law>(space, dynamics);                                                    \
    }                                                                                       \
    extern "C" __global__ void __launch_bounds__(MD_THREADS, 4)                             \
    measure(const __grid_constant__ Space space, const __grid_constant__ Dynamics dynamics) { \
        measure_with<Law>(space, dynamics);                                                 \
    }
