// The per-atom parts of velocity Verlet, of measuring and of minimizing, used both with and without
// constraints. CPU twin: `engine/src/md/integrate/verlet.rs`.
//
// A step writes new positions to the spare position column, because other blocks still read the old ones.
#pragma once
#include "md/pair_forces.cuh"
#include "common/random.cuh"

struct MinimizerStep {
    float velocity_factor, force_factor, dt, max_speed;
};

// The velocity at the same time as the positions: `v` with the last step's thermostat and closing kick
// applied.
DEVICE float3 on_step_velocity(float3 v, float3 acceleration, const ThermostatParams& thermostat,
                               const PendingUpdate& pending) {
    float3 offset = make_float3(pending.offset[0], pending.offset[1], pending.offset[2]);
    return add_scaled(
        add_scaled(v, add_scaled(offset, across_flow(thermostat, v), pending.scale_minus_one), 1),
        acceleration, pending.kick);
}

// The change that one step of the Langevin thermostat's friction and noise makes to the velocity `v`.
DEVICE float3 langevin_change(const Space& space, const MdArgs& md, uint4 p, float3 v, u32 id,
                              float inverse_mass) {
    const MdControl& control = control_of(space);
    const IntegratorParams& integrator = md.integrator;
    float3 noise = normals(philox(integrator.seed, step_of(control), id, PURPOSE_LANGEVIN));
    if (space.cell_grid.dimensions == 2) noise.z = 0;
    float loss = md.langevin_loss, temperature = md.langevin_temperatures[control.done];
    if (integrator.mechanics.group_count)
        take_group_thermostat(integrator.mechanics, p, step_of(control), loss, temperature);
    return across_flow(
        integrator.thermostat,
        add_scaled(scaled(v, -loss), noise, sqrtf(loss * (2 - loss) * temperature * inverse_mass)));
}

// The velocity in the middle of the coming step, for an atom without bonds or charges: the on-step velocity,
// then the Langevin thermostat's friction and noise if it is in use, then the opening half kick.
DEVICE float3 half_step_velocity(const Space& space, const MdArgs& md, uint4 p, float4 stored,
                                 float3 acceleration, float inverse_mass) {
    const IntegratorParams& integrator = md.integrator;
    float3 v = on_step_velocity(xyz(stored), acceleration, integrator.thermostat, control_of(space).pending);
    if (integrator.thermostat.kind == LANGEVIN)
        v = add_scaled(v, langevin_change(space, md, p, v, id_of(stored), inverse_mass), 1);
    return add_scaled(v, acceleration, integrator.dt / 2);
}

// Returns position `p` after a `shift` in fixed point, and flags a rebuild if it is then over half the skin
// from its reference.
DEVICE uint4 shifted(const Space& space, const IntegratorParams& integrator, uint4 p, uint3 reference,
                     int3 shift) {
    p = make_uint4(p.x + shift.x, p.y + shift.y, p.z + shift.z, p.w);
    float3 from_reference = transform<float>(space.cell_grid.to_length, int(p.x - reference.x),
                                             int(p.y - reference.y), int(p.z - reference.z));
    if (dot(from_reference, from_reference) > integrator.half_skin2) {
        atomicOr(&space.status->past_half_skin, 1);
        __threadfence();
    }
    return p;
}

// The same for a `move` in model units.
DEVICE uint4 displaced(const Space& space, const IntegratorParams& integrator, uint4 p, uint3 reference,
                       float3 move) {
    float3 q = transform(space.cell_grid.to_fixed, move.x, move.y, move.z);
    return shifted(space, integrator, p, reference,
                   make_int3(__float2int_rn(q.x), __float2int_rn(q.y), __float2int_rn(q.z)));
}

// The position of a frozen atom after this step. It changes only if the atom's group is moved.
DEVICE uint4 moved_with_group(const Space& space, const MdArgs& md, u32 index, uint4 p) {
    if (!md.integrator.mechanics.group_count) return p;
    int3 shift = group_shift(md.integrator.mechanics, p, step_of(control_of(space)));
    return shifted(space, md.integrator, p, space.reference_positions[index], shift);
}

// Stores an atom's half-step velocity, writes its new position to `moved`, and sets `values` to its terms of
// a global thermostat's sums. A move that is too long or not finite raises a fault instead.
DEVICE void drift(const Space& space, const IntegratorParams& integrator, uint4* moved, u32 index, uint4 p,
                  uint3 reference, u32 id, float mass, float3 v, float3 a, StepSums<float>& values) {
    space.velocities[index] = make_float4(v.x, v.y, v.z, __uint_as_float(id));
    float3 move = scaled(v, integrator.dt);
    if (!(dot(move, move) <= integrator.max_move2)) return raise_fault(*space.status, UNSTABLE, id);
    moved[index] = displaced(space, integrator, p, reference, move);
    float half = integrator.dt / 2;
    v = across_flow(integrator.thermostat, v), a = across_flow(integrator.thermostat, a);
    values = {{mass * v.x, mass * v.y, mass * v.z}, mass / 2 * dot(v, v), mass / 2 * dot(a, a) * half * half};
}

// Publishes the launch's faults and its request for a rebuild. Only one thread of the last block may call it.
// Returns whether there was no fault.
DEVICE bool finish_launch(KernelStatus& status) {
    u32 fault = load_volatile(status.pending_faults), is_stale = load_volatile(status.past_half_skin);
    status.next_tile = status.past_half_skin = 0;
    status.fault = fault;
    if (!fault) status.stale = is_stale;
    return !fault;
}

// Runs a global thermostat on the sums of the step, and clears them. It is the only double precision in a
// step, and one thread runs it.
__device__ __noinline__ void run_global_thermostat(MdControl& control, const MdArgs& md) {
    constexpr u32 COUNT = FieldSums<StepSums<float>>::COUNT;
    ThermostatDraw draw = md.thermostat_draws[control.done];
    double chain[NOSE_HOOVER_CHAIN] = {control.chain[0], control.chain[1], control.chain[2]};
    StepSums<double> totals;
#pragma unroll
    for (u32 k = 0; k < COUNT; k++) reinterpret_cast<double*>(&totals)[k] = join_limbs(control.sums[k]);
#pragma unroll
    for (u32 k = 0; k < COUNT * LIMBS; k++) control.sums[k / LIMBS][k % LIMBS] = 0;
    compute_thermostat_scale(md.integrator.thermostat, draw, totals, md.integrator.dt, chain,
                             control.pending);
#pragma unroll
    for (int link = 0; link < NOSE_HOOVER_CHAIN; link++) control.chain[link] = chain[link];
}

// Completes a step: the last block runs the global thermostat and swaps the position columns. Every thread of
// the launch must call it.
DEVICE void end_step(MdControl& control, const MdArgs& md) {
    KernelStatus& status = control.status;
    bool has_sums = md.integrator.thermostat.kind >= BUSSI;
    if (!is_last_block(status.finished_blocks, has_sums) || threadIdx.x) return;
    if (md.has_ghosts) {
        status.next_tile = 0;
        return;
    }
    u32 done = load_volatile(control.done), parity = load_volatile(status.parity);
    bool is_good = finish_launch(status);
    // After a fault the old positions are kept. A pending half kick backward recovers the velocities that go
    // with them.
    control.pending = {0, {}, md.integrator.dt / (is_good ? 2 : -2)};
    if (!is_good) return;
    if (has_sums) run_global_thermostat(control, md);
    control.done = done + 1;
    status.parity = parity ^ 1;
}

// Returns the force shortened to at most `cap`, and sets `length` to its original magnitude.
DEVICE float3 capped(float3 force, float cap, float& length) {
    length = norm3df(force.x, force.y, force.z);
    return length > cap ? scaled(force, cap / length) : force;
}

// Adds a mobile atom's kinetic tensor, momentum and minimizer sums.
DEVICE void add_kinetic_terms(AtomSums& values, float mass, float3 v, float3 capped_force) {
    double px = double(mass) * v.x, py = double(mass) * v.y, pz = double(mass) * v.z;
    double tensor[] = {px * v.x, py * v.y, pz * v.z, px * v.y, px * v.z, py * v.z};
#pragma unroll
    for (int k = 0; k < 6; k++) values.kinetic_tensor[k] += tensor[k];
    values.momentum[0] += px, values.momentum[1] += py, values.momentum[2] += pz;
    values.power += dot(capped_force, v);
    values.force2 += dot(capped_force, capped_force);
    values.speed2 += dot(v, v);
}

// Completes a measurement. Every thread of the launch must call it, with the largest force that it saw.
DEVICE void end_measuring(MdControl& control, const MdArgs& md, float largest) {
    for (u32 distance = 16; distance; distance /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(ALL_LANES, largest, distance));
    if (lane() == 0 && __float_as_uint(largest) > load_volatile(control.largest_force)) {
        atomicMax(&control.largest_force, __float_as_uint(largest));
    }
    if (!is_last_block(control.status.finished_blocks) || threadIdx.x) return;
    if (md.has_ghosts) control.status.next_tile = 0;
    else finish_launch(control.status);
}

// Scales each component of every velocity, for a barostat. One thread per atom.
extern "C" __global__ void scale_velocities(const __grid_constant__ Space space, float3 factors) {
    FOR_EACH(i, space.count) {
        float4 v = space.velocities[i];
        space.velocities[i] = make_float4(v.x * factors.x, v.y * factors.y, v.z * factors.z, v.w);
    }
}
