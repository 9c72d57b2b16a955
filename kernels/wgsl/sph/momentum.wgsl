// The momentum equation, and particle shifting. CPU twin: `engine/src/sph/cpu/passes/momentum.rs`.

const OPEN_BUFFER_GRADIENT = 0.4;
const DEFICIT_PER_GRADIENT = 0.35;
const LOOSE_DEFICIT = 0.03;
const SEALED_KERNEL_SUM = 0.78;
const SURFACE_GRADIENT = 0.8;
const PACKING_KERNEL_SUM = 0.82;
const MAX_SHIFTED_GRADIENT = 0.03;
const MARKER_SCALE = 80.0;
const REFERENCE_SLOPE = 1.25;
const ANTI_PAIRING = 3.0;
const DEFICIT_NOISE = 2u;

// Without it, the pass leaves out Morris's viscosity, shifting along the free surface, and thin solids.
override ALL_TERMS = false;

// What the fluid's forces and the loads on solids share.
struct PairTerms {
    weight: f32,
    divergence: f32,
    // Monaghan's viscosity, as an addition to the pair's pressure.
    viscous_pressure: f32,
    // Morris's viscosity, as a factor on `relative_velocity`.
    drag: f32,
    relative_velocity: vec3f,
}

fn terms_of(own: Record, pair: Pair) -> PairTerms {
    let per_viscosity = -2.0 * params.density / params.support_radius;
    let monaghan = per_viscosity * f32(space.dimensions + 2u) * params.monaghan_viscosity;
    let dv = own.vector - pair.other.vector;
    let with_sign = volume_of(pair.other.word) * pair.t3;
    let divergence = dot(dv, pair.d);
    let viscous_pressure = select(0.0, monaghan * divergence * (pair.inverse_r * pair.inverse_r), with_sign > 0.0);
    return PairTerms(abs(with_sign), divergence, viscous_pressure, max(with_sign, 0.0) * (per_viscosity * params.morris_viscosity), dv);
}

fn mirrored(pressure: f32, bulk: f32) -> f32 { return max(pressure, bulk * pressure - params.capillary_suction); }
fn acceleration(sum: vec3f) -> vec3f { return sum * (params.gradient_norm / (params.support_radius * params.density)); }
fn kernel_deficit(word: u32) -> f32 { return max(low_byte(word) - f32(4u * (AT_SURFACE + DEFICIT_NOISE)), 0.0); }
fn marked_volume(kind: u32, marker: f32) -> u32 { return (kind & VOLUME) | u32(clamp(MARKER_SCALE * marker + 0.5, 0.0, 255.0)); }
fn hydrostatic_share(own: Record) -> f32 { return bulk_weight(own.word) * min(abs(own.scalar) / max(params.head, 1e-20), 1.0); }

struct MomentumSums {
    force: vec3f,
    concentration_gradient: vec3f,
    outward: vec3f,
    // The kernel sum is 5 Σ V t⁴ − 4 Σ V t⁵.
    t4: f32,
    t5: f32,
    strain2: f32,
}

// `reference` is the gradient of the reference pressure, then the particle's pressure less twice that reference.
fn add_momentum_pair(sums: ptr<function, MomentumSums>, own: Record, reference: vec4f, index: u32) {
    let pair = pair_with(own, RECORDS, index);
    let terms = terms_of(own, pair);
    let weight = terms.weight;
    var other_pressure = pair.other.scalar;
    if ALL_TERMS && params.has_thin_solids == 1u && !is_fluid(pair.other.word) {
        other_pressure = mirrored(own.scalar - dot(hydrostatic_gradient(), pair.d), bulk_weight(own.word));
    }
    let pressure = reference.w + other_pressure + dot(reference.xyz, pair.d);
    (*sums).force += pair.d * (weight * (pressure + terms.viscous_pressure));
    (*sums).t4 += weight * pair.t;
    (*sums).t5 += weight * (pair.t * pair.t);
    (*sums).concentration_gradient += pair.d * (weight * (pair.t3 * pair.t3 + 1.0 / ANTI_PAIRING));
    (*sums).strain2 += weight * terms.divergence * terms.divergence;
    if !ALL_TERMS { return; }
    (*sums).force += terms.relative_velocity * terms.drag;
    if is_fluid(pair.other.word) {
        (*sums).outward += pair.d * (weight * (kernel_deficit(own.word) - kernel_deficit(pair.other.word)));
    }
}

fn momentum_sums(index: u32, own: Record) -> MomentumSums {
    let threshold = select(0.0, params.head, params.has_free_surface == 1u);
    let reference_pressure = bulk_weight(own.word) * min(max((own.scalar - threshold) * REFERENCE_SLOPE, 0.0), own.scalar);
    let reference = vec4f(hydrostatic_gradient() * hydrostatic_share(own), own.scalar - 2.0 * reference_pressure);
    var sums = MomentumSums();
    let end = end_line(index);
    var next = lists[first_line(index)];
    for (var at = first_line(index); at < end; at += 32u) {
        let line = next;
        if at + 32u < end { next = lists[at + 32u]; }
        add_momentum_pair(&sums, own, reference, line.x);
        add_momentum_pair(&sums, own, reference, line.y);
        add_momentum_pair(&sums, own, reference, line.z);
        add_momentum_pair(&sums, own, reference, line.w);
    }
    return sums;
}

fn add_to_buffer(buffer: u32, position: vec3f, own: Record) {
    if objects[buffer].inlet >= MAX_INLETS { return; }
    let first = FIRST_INLET + 2u * objects[buffer].inlet;
    let weight = volume_of(own.word) * MEAN_SCALE;
    accumulate(first, weight);
    accumulate(first + 1u, weight * (own.scalar - hydrostatic_pressure(arm_to(buffer, position))) / params.bulk_modulus);
}

// The velocity of particle shifting.
fn shift_of(own: Record, sums: MomentumSums, gradient: vec3f, kernel_sum: f32) -> vec3f {
    let relative_speed = sqrt(params.gradient_norm * sums.strain2);
    let limiter = MAX_SHIFTED_GRADIENT / max(length(gradient), MAX_SHIFTED_GRADIENT);
    let bulk = bulk_weight(own.word);
    var shift = gradient * (min(params.shift_gain * relative_speed * limiter + params.shift_floor, params.shift_ceiling) * bulk);
    if ALL_TERMS {
        let normal = unit_or_zero(sums.outward);
        shift += (gradient - normal * dot(gradient, normal)) * ((1.0 - bulk) * params.surface_shift * ramp(kernel_sum, 0.55, 0.7));
    }
    return shift * (params.max_shift / (max(length(shift), params.max_shift) * params.dt));
}

// Positive for a particle at the free surface.
fn surface_marker(level: u32, kernel_sum: f32, steepness: f32) -> f32 {
    if params.has_air == 0u || level == CAVITATING { return 0.0; }
    if params.advection == 0.0 { return 5.0 * (PACKING_KERNEL_SUM - kernel_sum); }
    if level == IN_BULK { return 5.0 * (SEALED_KERNEL_SUM - kernel_sum); }
    return max(5.0 * (SURFACE_KERNEL_SUM - kernel_sum), steepness - SURFACE_GRADIENT);
}

// Kicks the fluid's velocities, and stages the particles for the continuity pass.
@compute @workgroup_size(THREADS)
fn forces(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    let p = own_particle(index);
    if p.w == REMOVED && index < control.status.count && are_lists_valid() { store_record(MIDWAY, index, Record()); }
    if !is_fluid(p.w) { return; }
    let own = load_record(RECORDS, index);
    let sums = momentum_sums(index, own);

    let has_ropes = (params.object_flags & DRAGS) != 0u;
    var position = vec3f();
    if has_ropes || params.first_tool < params.object_count { position = world_position(index, p); }
    var a = acceleration(sums.force) + (params.gravity - params.effective_gravity * hydrostatic_share(own));
    if has_ropes { a += rope_reaction(position); }
    let before_tools = own.vector + a * params.kick_dt;
    var v = before_tools;
    let buffer = apply_tools(position, &v);
    if buffer == NO_OBJECT && any(v != before_tools) {
        accumulate(WORK, dot(v - before_tools, v + own.vector) * volume_of(own.word) * params.work_scale);
    }
    if length(v) > params.speed_cap { v *= params.speed_cap / length(v); }
    let speed2 = squared(v);
    if !is_finite(speed2 + own.scalar) || speed2 > params.speed_limit2 || abs(own.scalar) > params.pressure_limit {
        atomicMax(&control.inverted_unstable_id, ~id_of(index));
    }
    if is_finite(speed2) && bitcast<u32>(speed2) > atomicLoad(&control.max_speed2) {
        atomicMax(&control.max_speed2, bitcast<u32>(speed2));
    }

    let kernel_sum = (5.0 * sums.t4 - 4.0 * sums.t5 + volume_of(own.word)) * params.kernel_norm;
    let gradient = sums.concentration_gradient * (params.gradient_norm * ANTI_PAIRING);
    let steepness = length(gradient);
    if buffer != NO_OBJECT {
        let is_open = (kernel_sum < PACKING_KERNEL_SUM || steepness > OPEN_BUFFER_GRADIENT)
            && objects[buffer].inflow_speed > 0.0 && params.has_air == 1u;
        add_to_buffer(buffer, position, own);
        store(KICKED, index, bitcast<vec4u>(vec4f(v, select(IN_INLET_BUFFER, IN_OPEN_BUFFER, is_open))));
        let marker = select(0.0, 5.0 * (SURFACE_KERNEL_SUM - kernel_sum), is_open);
        stage_midway(index, own.scaled, own.scalar, v, marked_volume(own.word, marker));
        return;
    }
    if is_finite(squared(a)) && bitcast<u32>(squared(a)) > atomicLoad(&control.max_acceleration2) {
        atomicMax(&control.max_acceleration2, bitcast<u32>(squared(a)));
    }
    let is_loose = 1.0 - kernel_sum > DEFICIT_PER_GRADIENT * steepness + LOOSE_DEFICIT;
    store(KICKED, index, bitcast<vec4u>(vec4f(v, select(kernel_sum, -kernel_sum, is_loose))));
    let transport = shift_of(own, sums, gradient, kernel_sum) + v * params.advection;
    let marker = surface_marker(surface_level(own.word), kernel_sum, steepness);
    stage_midway(index, own.scaled, own.scalar, transport, marked_volume(own.word, marker));
}
