// The continuity equation with density diffusion, at the middle of the drift; then the position update.
// CPU twin: `engine/src/sph/cpu/passes/continuity.rs`.

const LEAST_EMERGED = 0.02;
const LOOSE_RELAXATION = 5.0;
const CLOSED_KERNEL_SUM = 0.97;
const FULL_EXPOSURE = 6.0;
const VOLUME_TOLERANCE = 0.005;
const MAX_OVERPACKING = 0.05;
const ACOUSTIC_DAMPING = 0.2;

struct ContinuitySums {
    divergence: f32,
    diffusion: f32,
    exposure: f32,
}

fn add_continuity_pair(sums: ptr<function, ContinuitySums>, own: Record, index: u32) {
    let pair = pair_with(own, MIDWAY, index);
    let with_sign = volume_of(pair.other.word) * pair.t3;
    (*sums).divergence += abs(with_sign) * dot(own.vector - pair.other.vector, pair.d);
    (*sums).diffusion += max(with_sign, 0.0) * (pair.other.scalar - own.scalar + dot(hydrostatic_gradient(), pair.d));
    (*sums).exposure += pair.t * low_byte(pair.other.word);
}

fn continuity_sums(index: u32, own: Record) -> ContinuitySums {
    var sums = ContinuitySums(0.0, 0.0, low_byte(own.word));
    let end = end_line(index);
    var next = lists[first_line(index)];
    for (var at = first_line(index); at < end; at += 32u) {
        let line = next;
        if at + 32u < end { next = lists[at + 32u]; }
        add_continuity_pair(&sums, own, line.x);
        add_continuity_pair(&sums, own, line.y);
        add_continuity_pair(&sums, own, line.z);
        add_continuity_pair(&sums, own, line.w);
    }
    return sums;
}

fn volume_error(kind: u32, kernel_sum: f32, pressure: f32) -> f32 {
    let compression = pressure / params.bulk_modulus;
    if params.has_free_surface == 0u { return kernel_sum - 1.0 - compression; }
    return max(kernel_sum - 1.0 - VOLUME_TOLERANCE, 0.0)
        + bulk_weight(kind) * min(kernel_sum - 1.0 + VOLUME_TOLERANCE - min(compression, 0.0), 0.0);
}

// Unlike `clamp`, this keeps a NaN, which then stops the run.
fn limited_pressure(pressure: f32) -> f32 {
    let cap = params.density * params.speed_cap * params.speed_cap;
    return select(pressure, min(max(pressure, max(params.cavitation_pressure, -cap)), cap), is_finite(pressure));
}

// The pressure, and its damping part.
fn new_pressure(old: vec2f, kind: u32, signed_sum: f32, shift: vec3f, sums: ContinuitySums) -> vec2f {
    let kernel_sum = abs(signed_sum);
    let has_free_surface = params.has_free_surface == 1u;
    let dt = params.advection * params.dt;
    let scale = params.gradient_norm / params.support_radius * dt;
    let rise = -params.bulk_modulus * scale * sums.divergence;
    var pressure = old.x - old.y;
    var change = rise + 2.0 * params.diffusivity * scale / params.support_radius * sums.diffusion;
    if signed_sum == IN_OPEN_BUFFER && pressure + change < 0.0 { return vec2f(); }
    if signed_sum > IN_INLET_BUFFER {
        if has_free_surface && kernel_sum < SURFACE_KERNEL_SUM && surface_level(kind) == CAVITATING {
            return vec2f(params.cavitation_pressure, 0.0);
        }
        pressure += hydrostatic_pressure(shift);
        let per_volume_error = params.bulk_modulus * (params.volume_relaxation * dt);
        change += per_volume_error * volume_error(kind, kernel_sum, pressure);
        if signed_sum < 0.0 && has_free_surface {
            change -= min(LOOSE_RELAXATION * per_volume_error * (1.0 - kernel_sum), max(pressure, 0.0));
        }
        let overpacking = kernel_sum - 1.0 - VOLUME_TOLERANCE - MAX_OVERPACKING;
        if overpacking > 0.0 && params.advection > 0.0 { pressure = max(pressure, 0.5 * params.bulk_modulus * overpacking); }
    }
    let elastic = limited_pressure(pressure + change);
    let value = limited_pressure(elastic + old.y + ACOUSTIC_DAMPING * (rise - old.y));
    return vec2f(value, value - elastic);
}

fn new_surface_level(exposure: f32, kernel_sum: f32, is_cavitating: bool) -> u32 {
    let level = IN_BULK + u32(exposure * (SURFACE_LEVELS / FULL_EXPOSURE) + 0.5);
    if level == IN_BULK && is_cavitating { return CAVITATING; }
    if level < AT_SURFACE { return level; }
    return min(AT_SURFACE + u32(saturate(1.0 - kernel_sum) * 100.0), MAX_SURFACE_LEVEL);
}

fn remove_particle(index: u32, p: vec4u) {
    atomicAdd(&control.removed, 1u);
    accumulate(REMOVED_VOLUME, volume_of(p.w) * 0x1p24f);
    store(POSITIONS, index, vec4u(p.xyz, REMOVED));
    store_record(RECORDS, index, Record());
}

@compute @workgroup_size(THREADS)
fn continuity(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    let p = own_particle(index);
    if !is_fluid(p.w) { return; }
    let own = load_record(MIDWAY, index);
    let sums = continuity_sums(index, own);

    let kicked = bitcast<vec4f>(load(KICKED, index));
    var drift = Drift(world_position(index, p), own.vector * params.dt, kicked.xyz);
    let in_inlet_buffer = kicked.w <= IN_INLET_BUFFER;
    let kernel_sum = select(abs(kicked.w), 0.0, in_inlet_buffer);
    let shift = drift.displacement - kicked.xyz * (params.advection * params.dt);
    let pressure = new_pressure(pressure_of(index), p.w, kicked.w, shift, sums);
    let is_cavitating = pressure.x < 0.5 * params.cavitation_pressure
        || (surface_level(p.w) == CAVITATING && !in_inlet_buffer && kernel_sum < CLOSED_KERNEL_SUM);
    var state = new_surface_level(sums.exposure, kernel_sum, is_cavitating) << 2u;
    var emerged = 1.0;
    if in_inlet_buffer { emerged = emerge(&drift); }
    var has_left = emerged < LEAST_EMERGED;
    if emerged < 1.0 {
        state = (u32(max(emerged * f32(MAX_SURFACE_LEVEL) + 0.5, f32(IN_BULK))) << 2u) | EMERGING;
    } else {
        has_left = prevent_penetration(&drift, in_inlet_buffer);
    }
    if has_left {
        remove_particle(index, p);
        return;
    }
    store(PRESSURES, index, vec4u(bitcast<vec2u>(pressure), 0u, 0u));
    store(VELOCITIES, index, with_word(drift.velocity, id_of(index)));
    stage(index, displace(index, vec4u(p.xyz, (p.w & VOLUME) | state), drift.displacement), pressure.x, drift.velocity);
}
