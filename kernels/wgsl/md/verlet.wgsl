// Velocity Verlet, measuring and minimizing, for atoms without bonds or charges. One thread per atom.
// CUDA twins: `cuda/md/verlet.cuh` and `fused_step.cuh`.
//
// A step writes its positions to the other pair of position columns, because other threads still read the old ones.
// `end_step` then swaps the pairs. The host queues steps ahead, so a step may find the lists stale, a fault raised or
// the batch complete, and then does nothing.

const FORCE_COLUMN = EXTRA;
// The items of `outputs` that a workgroup fills in a measurement.
const MEASURED_SUMS = 6u;

// Whether the thermostat scales all velocities by one factor.
override HAS_GLOBAL_THERMOSTAT = false;

struct PendingUpdate {
    scale_minus_one: f32,
    offset: array<f32, 3>,
    kick: f32,
}

// Rust twin: `Status`, then `Progress` in `src/portable/md.rs`.
struct Control {
    status: Status,
    first_step: vec2u,
    done: u32,
    batch_steps: u32,
    pending: PendingUpdate,
    chain: array<f32, 3>,
    largest_force: atomic<u32>,
}

// By step of the batch: see `bussi_change`.
@group(1) @binding(3) var<storage> draws: array<vec4f>;
// The sums of each workgroup.
@group(1) @binding(4) var<storage, read_write> outputs: array<vec4f>;

fn is_frozen(p: vec4u) -> bool { return (p.w & PASSIVE) != 0u; }
fn is_step_due() -> bool { return are_lists_valid() && control.done < control.batch_steps; }
fn group_count() -> u32 { return (control.status.count + THREADS - 1u) / THREADS; }

fn store_position(parity: u32, index: u32, p: vec4u) {
    store(POSITIONS + parity * SECOND_POSITIONS, index, p);
    store(STAGED + parity * SECOND_POSITIONS, index, vec4u(to_scaled(p.xyz), p.w));
}

// Moves an atom, and flags a rebuild if it is then over half the skin from its reference position.
fn displace(parity: u32, index: u32, p: vec4u, by: vec3f) {
    let fixed = displaced(p.xyz, by);
    store_position(parity, index, vec4u(fixed, p.w));
    if squared(displacement_from(load(REFERENCES, index).xyz, fixed)) > md.half_skin2 {
        atomicStore(&control.status.past_half_skin, 1u);
    }
}

// The velocity at the same time as the positions: `v` with the last step's thermostat and closing kick applied.
fn on_step_velocity(v: vec3f, acceleration: vec3f) -> vec3f {
    let pending = control.pending;
    let offset = vec3f(pending.offset[0], pending.offset[1], pending.offset[2]);
    return v + (v * md.across_flow * pending.scale_minus_one + offset) + acceleration * pending.kick;
}

// The change that one step of the Langevin thermostat's friction and noise makes to the velocity `v`.
fn langevin_change(v: vec3f, id: u32, inverse_mass: f32) -> vec3f {
    let low = control.first_step.x + control.done;
    let step = vec2u(low, control.first_step.y + u32(low < control.done));
    var noise = normals(philox(vec2u(md.seed_low, md.seed_high), step, id, PURPOSE_LANGEVIN));
    if space.dimensions == 2u { noise.z = 0.0; }
    let amplitude = sqrt(md.loss * (2.0 - md.loss) * draws[control.done].x * inverse_mass);
    return (noise * amplitude - v * md.loss) * md.across_flow;
}

// What an atom adds to the sums of a global thermostat.
struct StepSums {
    momentum: vec3f,
    kinetic: f32,
    excess: f32,
}

fn step_atom(index: u32) -> StepSums {
    let pair_force = pair_forces(index, false).force;
    let parity = control.status.parity ^ 1u;
    let p = load(current(POSITIONS), index);
    if is_frozen(p) {
        store_position(parity, index, p);
        return StepSums();
    }
    let stored = load(VELOCITIES, index);
    let mass = tables[species_of(p.w)];
    let a = (pair_force + external_forces(index, p, mass.x, false).xyz) * mass.y;
    var v = on_step_velocity(floats(stored), a);
    if md.thermostat == LANGEVIN { v += langevin_change(v, stored.w, mass.y); }
    let half_kick = a * (md.time_step / 2.0);
    v += half_kick;
    store(VELOCITIES, index, with_word(v, stored.w));
    let move2 = squared(v * md.time_step);
    if !is_finite(move2) || move2 > md.max_move2 {
        raise_fault(UNSTABLE, stored.w);
        return StepSums();
    }
    displace(parity, index, p, v * md.time_step);
    v *= md.across_flow;
    return StepSums(mass.x * v, mass.x / 2.0 * squared(v), mass.x / 2.0 * squared(half_kick * md.across_flow));
}

@compute @workgroup_size(THREADS)
fn take_step(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = thread_index(id);
    let is_due = is_step_due() && index < control.status.count;
    var own = StepSums();
    if is_due { own = step_atom(index); }
    if HAS_GLOBAL_THERMOSTAT {
        let first = sum_over_group(thread, vec4f(own.momentum, own.kinetic));
        let second = sum_over_group(thread, vec4f(own.excess));
        if is_due && thread == 0u {
            outputs[2u * (index / THREADS)] = first;
            outputs[2u * (index / THREADS) + 1u] = second;
        }
    }
}

// Publishes the faults of the last shader, and its request for a rebuild. Returns whether there was no fault.
fn publish_status() -> bool {
    control.status.fault = atomicLoad(&control.status.pending_faults);
    if control.status.fault != 0u { return false; }
    atomicStore(&control.status.stale, atomicLoad(&control.status.past_half_skin));
    return true;
}

// One workgroup: completes a step.
@compute @workgroup_size(THREADS)
fn end_step(@builtin(local_invocation_index) thread: u32) {
    var first = vec4f();
    var second = vec4f();
    if HAS_GLOBAL_THERMOSTAT {
        for (var group = thread; group < group_count(); group += THREADS) {
            first += outputs[2u * group];
            second += outputs[2u * group + 1u];
        }
        first = sum_over_group(thread, first);
        second = sum_over_group(thread, second);
    }
    if thread > 0u || !is_step_due() { return; }
    // After a fault the old positions are kept. A pending half kick backward recovers the velocities that go with them.
    let is_good = publish_status();
    control.pending = PendingUpdate(0.0, array<f32, 3>(), md.time_step * select(-0.5, 0.5, is_good));
    if !is_good { return; }
    if HAS_GLOBAL_THERMOSTAT { compute_thermostat_scale(draws[control.done], first.xyz, first.w, second.x); }
    control.done++;
    control.status.parity ^= 1u;
}

// The vector shortened to at most `cap`, and its original length. The square of that may be beyond single precision.
fn capped(vector: vec3f, cap: f32) -> vec4f {
    let is_long = any(abs(vector) > vec3f(0x1p60f));
    let shrunk = vector * select(1.0, 0x1p-70f, is_long);
    let magnitude = length(shrunk) * select(1.0, 0x1p70f, is_long);
    return vec4f(select(vector, shrunk * (cap / length(shrunk)), magnitude > cap), magnitude);
}

// An atom's terms of `layout::Totals`, in the order in which `src/portable/md.rs` reads them.
fn measure_atom(index: u32) -> array<vec4f, MEASURED_SUMS> {
    let pairs = pair_forces(index, true);
    let p = load(current(POSITIONS), index);
    let mass = tables[species_of(p.w)];
    var field = vec4f();
    if !is_frozen(p) { field = external_forces(index, p, mass.x, true); }
    let force = pairs.force + field.xyz;
    store(FORCE_COLUMN, index, bitcast<vec4u>(vec4f(force, (pairs.energy.x + pairs.energy.y) / 2.0)));
    var limited = capped(force, md.force_cap);
    if !is_finite(limited.w) { raise_fault(UNSTABLE, id_of(index)); }
    var v = on_step_velocity(floats(load(VELOCITIES, index)), force * mass.y);
    if is_frozen(p) {
        v = vec3f();
        limited = vec4f();
    }
    let largest = bitcast<u32>(limited.w);
    if largest > atomicLoad(&control.largest_force) { atomicMax(&control.largest_force, largest); }
    let momentum = mass.x * v;
    return array(
        vec4f(pairs.virial_diagonal, pairs.energy.x) / 2.0,
        vec4f(pairs.virial_across / 2.0, field.w),
        vec4f(momentum * v, dot(limited.xyz, v)),
        vec4f(momentum.xxy * v.yzz, squared(limited.xyz)),
        vec4f(momentum, squared(v)),
        vec4f(pairs.energy.y / 2.0),
    );
}

// Leaves each atom's force and pair energy in its column. It does not change the trajectory.
@compute @workgroup_size(THREADS)
fn measure(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = thread_index(id);
    let is_due = are_lists_valid() && index < control.status.count;
    var terms: array<vec4f, MEASURED_SUMS>;
    if is_due { terms = measure_atom(index); }
    for (var k = 0u; k < MEASURED_SUMS; k++) {
        let sum = sum_over_group(thread, terms[k]);
        if is_due && thread == 0u { outputs[MEASURED_SUMS * (index / THREADS) + k] = sum; }
    }
}

// One step of the minimizer, along the forces that `measure` left, in place.
@compute @workgroup_size(THREADS)
fn minimize_step(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    if index >= control.status.count { return; }
    let p = load(current(POSITIONS), index);
    if is_frozen(p) { return; }
    let stored = load(VELOCITIES, index);
    let force = capped(floats(load(FORCE_COLUMN, index)), md.force_cap).xyz;
    let v = capped(floats(stored) * md.velocity_factor + force * md.force_factor, md.max_speed).xyz;
    store(VELOCITIES, index, with_word(v, stored.w));
    displace(control.status.parity, index, p, v * md.dt);
}

@compute @workgroup_size(1)
fn end_minimize_step() { publish_status(); }

// Scales each component of every velocity, for a barostat.
@compute @workgroup_size(THREADS)
fn scale_velocities(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    if index >= control.status.count { return; }
    let stored = load(VELOCITIES, index);
    store(VELOCITIES, index, with_word(floats(stored) * md.velocity_scale, stored.w));
}

// Stages the positions that the host has uploaded.
@compute @workgroup_size(THREADS)
fn stage_atoms(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    if index < control.status.count { store_position(control.status.parity, index, load(current(POSITIONS), index)); }
}
