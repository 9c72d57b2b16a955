// The global thermostats, Bussi and Nosé-Hoover, which one thread runs at the end of a step.
// CPU twin, with the method and the references: `engine/src/md/integrate/thermostat.rs`.
//
// There is no double precision here, so each formula gives the scale factor minus 1, without forming the factor.

const LANGEVIN = 1u;
const BUSSI = 2u;

// `draw` is the target kT, a normal variate, and the sum of its square and the χ² variate.
fn bussi_change(draw: vec4f, kinetic: f32) -> f32 {
    let share = draw.x / (2.0 * kinetic);
    let change2 = md.loss * (share * draw.z - 1.0) + 2.0 * draw.y * sqrt((1.0 - md.loss) * md.loss * share);
    return change2 / (1.0 + sqrt(max(1.0 + change2, 0.0)));
}

fn exp_minus_one(x: f32) -> f32 {
    if abs(x) > 0.1 { return exp(x) - 1.0; }
    return x * (1.0 + x / 2.0 * (1.0 + x / 3.0 * (1.0 + x / 4.0 * (1.0 + x / 5.0))));
}

// `relative_kinetic` is the kinetic energy over its target.
fn advance_link(link: u32, relative_kinetic: f32) {
    var drive = md.coupling_rate2 * (relative_kinetic - 1.0);
    if link > 0u {
        let below = control.chain[link - 1u];
        drive = select(1.0, md.degrees_of_freedom, link == 1u) * below * below - md.coupling_rate2;
    }
    var drag = 0.0;
    if link < 2u { drag = exp_minus_one(-md.time_step / 4.0 * control.chain[link + 1u]); }
    let middle = control.chain[link] + (control.chain[link] * drag + md.time_step / 2.0 * drive);
    control.chain[link] = middle + middle * drag;
}

fn nose_hoover_change(temperature: f32, kinetic: f32) -> f32 {
    let relative_kinetic = 2.0 * kinetic / (md.degrees_of_freedom * temperature);
    for (var link = 3u; link > 0u; link--) { advance_link(link - 1u, relative_kinetic); }
    let change = exp_minus_one(-md.time_step * control.chain[0]);
    for (var link = 0u; link < 3u; link++) { advance_link(link, relative_kinetic * (1.0 + change) * (1.0 + change)); }
    return change;
}

// Leaves the scale factor for the next step to apply. `excess` is that of the half-step kinetic energy.
fn compute_thermostat_scale(draw: vec4f, momentum: vec3f, half_step_kinetic: f32, excess: f32) {
    let drift = momentum * md.inverse_free_mass;
    let thermal = half_step_kinetic - dot(drift, momentum) / 2.0;
    let kinetic = max(thermal - excess, thermal / 2.0);
    if kinetic <= 0.0 { return; }
    var change: f32;
    if md.thermostat == BUSSI { change = bussi_change(draw, kinetic); } else { change = nose_hoover_change(draw.x, kinetic); }
    let offset = -change * drift;
    control.pending.scale_minus_one = change;
    control.pending.offset = array(offset.x, offset.y, offset.z);
}
