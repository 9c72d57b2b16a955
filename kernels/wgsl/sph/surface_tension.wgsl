// Surface tension: the normals, then the curvature and the kick. CPU twin:
// `engine/src/sph/cpu/passes/surface_tension.rs`.
//
// Until the momentum pass overwrites them, `MIDWAY` has the weight in the fit of the curvature and the surface's
// normal, and `KICKED` has minus the gradient of the kernel sum and the curvature to add to the fit.

const PROTRUDING_KERNEL_SUM = 0.62;
const PROTRUSION_CURVATURE = 5.0;
const MAX_TURN = 0.8;

struct NormalSums {
    gradient: vec3f,
    wall_gradient: vec3f,
    kernel: f32,
    wall_kernel: f32,
    contact_angle: f32,
}

fn add_normal_pair(sums: ptr<function, NormalSums>, own: Record, index: u32) {
    let pair = pair_with(own, RECORDS, index);
    let volume = abs(volume_of(pair.other.word));
    let gradient = pair.d * (volume * pair.t3);
    let w = volume * wendland(pair);
    (*sums).gradient += gradient;
    (*sums).kernel += w;
    if is_fluid(pair.other.word) { return; }
    (*sums).wall_gradient += gradient;
    (*sums).wall_kernel += w;
    (*sums).contact_angle += w * bitcast<f32>(tables[surface_level(pair.other.word)]);
}

// The fourth component is the curvature that stands for the rest of the turn.
fn normal_at_wall(normal: vec3f, pressure: f32, sums: NormalSums) -> vec4f {
    let wall_gradient = sums.wall_gradient * params.gradient_norm;
    let wall_normal = unit_or_zero(wall_gradient);
    let along_wall = normal - wall_normal * dot(normal, wall_normal);
    let contact_angle = sums.contact_angle / sums.wall_kernel;
    // The angle of two zeros is not defined on every GPU.
    let slope = select(2.0 * atan2(length(along_wall), dot(normal, wall_normal)), 0.0, all(normal == vec3f()));
    let angle = min(contact_angle, slope + MAX_TURN);
    let distance = clamp(0.167 - 0.155 * log(4.0 * sums.wall_kernel * params.kernel_norm), 0.0, 0.7);
    let tension = params.surface_tension * f32(space.dimensions - 1u);
    let curvature = clamp(0.7 * pressure * params.support_radius / tension, -0.8, 0.8);
    let cosine = clamp((cos(angle) + curvature * distance) / (1.0 - 0.2 * curvature), -1.0, 1.0);
    let wanted = unit_or_zero(along_wall) * sqrt(1.0 - cosine * cosine) + wall_normal * cosine;
    let nearness = ramp(length(wall_gradient), 0.0, 0.5);
    let weight = nearness * ramp(length(along_wall), 0.0, 0.2);
    return vec4f(unit_or_zero(normal + (wanted - normal) * weight), nearness * (contact_angle - angle));
}

@compute @workgroup_size(THREADS)
fn surface_normals(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    if !are_lists_valid() || index >= control.status.count { return; }
    if !is_fluid(load(POSITIONS, index).w) {
        store_record(MIDWAY, index, Record());
        return;
    }
    let own = load_record(RECORDS, index);
    var sums = NormalSums();
    let end = end_line(index);
    for (var at = first_line(index); at < end; at += 32u) {
        let line = lists[at];
        add_normal_pair(&sums, own, line.x);
        add_normal_pair(&sums, own, line.y);
        add_normal_pair(&sums, own, line.z);
        add_normal_pair(&sums, own, line.w);
    }
    let gradient = sums.gradient * params.gradient_norm;
    var normal = vec4f(unit_or_zero(gradient), 0.0);
    if sums.wall_kernel > 1e-12 { normal = normal_at_wall(normal.xyz, own.scalar, sums); }
    let volume = volume_of(own.word);
    let protrusion = PROTRUSION_CURVATURE * max(PROTRUDING_KERNEL_SUM - (sums.kernel + volume) * params.kernel_norm, 0.0);
    store_record(MIDWAY, index, Record(own.scaled, volume * squared(gradient), normal.xyz, 0u));
    store(KICKED, index, bitcast<vec4u>(vec4f(gradient, protrusion + normal.w)));
}

// A neighbor's terms of the numerator and the denominator of the fit.
fn fit_terms(own: Record, index: u32) -> vec2f {
    let pair = pair_with(own, MIDWAY, index);
    let height = dot(own.vector, pair.d);
    let numerator = height * dot(own.vector, pair.other.vector) - dot(pair.other.vector, pair.d);
    return vec2f(numerator, squared(pair.d) - height * height) * (pair.other.scalar * pair.t);
}

// Fits the curvature to the neighbors' normals, and kicks the stored velocity.
@compute @workgroup_size(THREADS)
fn surface_tension(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    let p = own_particle(index);
    if !is_fluid(p.w) { return; }
    let own = load_record(MIDWAY, index);
    var fit = vec2f();
    let end = end_line(index);
    for (var at = first_line(index); at < end; at += 32u) {
        let line = lists[at];
        fit += fit_terms(own, line.x) + fit_terms(own, line.y) + fit_terms(own, line.z) + fit_terms(own, line.w);
    }
    let gradient = bitcast<vec4f>(load(KICKED, index));
    let mean_curvature = clamp(fit.x / (fit.y + 1e-3) + gradient.w, -1.5, 1.5);
    let curvature = f32(space.dimensions - 1u) * mean_curvature / (1.0 + mean_curvature * params.curvature_depth)
        / params.support_radius;
    let scale = -2.0 * params.surface_tension * curvature / (params.density * params.support_radius) * params.kick_dt
        * ramp(length(gradient.xyz), 0.03, 0.1);
    let stored = load(VELOCITIES, index);
    let v = floats(stored) + gradient.xyz * scale;
    store(VELOCITIES, index, with_word(v, stored.w));
    stage(index, p, pressure_of(index).x, v);
}
