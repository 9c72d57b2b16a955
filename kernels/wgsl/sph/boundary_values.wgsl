// The boundary condition: extrapolates the pressure and the velocity of boundary particles into their records.
// CPU twin: `engine/src/sph/cpu/passes/boundary_values.rs`.

const KARMAN = 0.41;
const CONTACT_LINE_DRAG = 0.5;
const TWO_SIDED_OFFSET = 0.15;
const WEDGE_COSINE = -0.15;

fn log_one_plus(x: f32) -> f32 { return select(log(1.0 + x), x * (1.0 - x * (0.5 - x / 3.0)), x < 0.02); }

// The shear stress of the wall law, in units of what the no-slip condition would give.
fn wall_drag(roughness: f32, speed: f32, surface: f32) -> f32 {
    var drag = params.viscosity / params.wall_distance;
    if speed > 100.0 * drag || (roughness > 0.0 && speed > 0.0) {
        let laminar = sqrt(drag * speed);
        var friction_velocity = max(laminar, speed / 20.0);
        for (var iteration = 0; iteration < 2; iteration++) {
            let roughness_length = roughness / 30.0 + params.viscosity / (9.0 * friction_velocity) + 1e-20;
            friction_velocity = max(laminar, KARMAN * speed / log_one_plus(params.wall_distance / roughness_length));
        }
        drag = friction_velocity * friction_velocity / speed;
    }
    let at_contact_line = CONTACT_LINE_DRAG * surface * sqrt(params.capillary_suction / params.density);
    let stress = max(drag, at_contact_line);
    if stress >= params.max_wall_drag * params.no_slip_drag { return params.max_wall_drag; }
    return stress / params.no_slip_drag;
}

struct WallSums {
    weight: f32,
    pressure: f32,
    surface: f32,
    offset: vec3f,
    velocity: vec3f,
}

fn add_wall_pair(sums: ptr<function, WallSums>, own: Record, index: u32) {
    let pair = pair_with(own, RECORDS, index);
    let w = volume_of(pair.other.word) * wendland(pair);
    (*sums).weight += w;
    (*sums).surface += w * surface_weight(pair.other.word);
    (*sums).pressure += w * pair.other.scalar;
    (*sums).offset += pair.d * w;
    (*sums).velocity += pair.other.vector * w;
}

// Whether the fluid beside a boundary particle is in a gap. `offset` is its mean offset from that fluid.
fn is_narrow(solid: u32, arm: vec3f, offset: vec3f, weight: f32) -> bool {
    if params.head <= 0.0 { return false; }
    if !has_flag(solid, FREE_BODY) {
        let kernel_sum = weight * params.kernel_norm;
        return params.has_thin_solids == 1u && length(offset) < TWO_SIDED_OFFSET && kernel_sum >= 0.33 && kernel_sum < 0.6;
    }
    let to_fluid = arm - offset * params.support_radius;
    if objects[solid].seepage_pressure + hydrostatic_pressure(to_fluid) <= -params.head || params.advection == 0.0 { return false; }
    let point = objects[solid].center + to_fluid;
    let list = list_at(point);
    for (var rank = 0u; rank < nearby_count(list); rank++) {
        let other = nearby_object(list, rank);
        if other == solid || gap_to(other, point) >= params.support_radius { continue; }
        if objects[solid].shape.kind == SPHERE || objects[other].shape.kind == SPHERE { return true; }
        if dot(normal_at(solid, to_fluid), normal_at(other, arm_to(other, point))) < WEDGE_COSINE { return true; }
    }
    return false;
}

// Returns the particle's terms of `SphReductions::walls`.
fn extrapolate(index: u32, p: vec4u) -> Terms {
    var own = load_record(RECORDS, index);
    var sums = WallSums();
    let end = end_line(index);
    for (var at = first_line(index); at < end; at += 32u) {
        let line = lists[at];
        add_wall_pair(&sums, own, line.x);
        add_wall_pair(&sums, own, line.y);
        add_wall_pair(&sums, own, line.z);
        add_wall_pair(&sums, own, line.w);
    }
    // Nothing reads the records of a particle that is in no list.
    if end == first_line(index) { return Terms(); }
    var terms = Terms();
    var word = (p.w & VOLUME) | SIGN;
    own.scalar = 0.0;
    own.vector = vec3f();
    if sums.weight > 1e-20 {
        let solid = owner_of(index, p.w);
        let arm = arm_of(index, solid);
        let offset = sums.offset / sums.weight;
        let velocity = velocity_at(solid, arm - offset * (params.support_radius / 2.0));
        let slip = sums.velocity / sums.weight - velocity;
        let surface = min(sums.surface / sums.weight, 1.0);
        var shear_stress = 0.0;
        own.vector = velocity - slip;
        if (p.w & SLIP) == 0u {
            let normal = unit_or_zero(offset);
            let tangential = slip - normal * dot(slip, normal);
            let drag = wall_drag(objects[solid].roughness, length(tangential), surface);
            own.vector += tangential * (2.0 - 2.0 * drag);
            shear_stress = drag * params.no_slip_drag * length(tangential);
        }
        let gravity = params.hydrostatic_gravity - acceleration_at(solid, arm);
        let pressure = sums.pressure / sums.weight + params.density * params.support_radius * dot(gravity, offset);
        own.scalar = max(max(pressure, (1.0 - surface) * pressure - params.capillary_suction), params.cavitation_pressure);
        if is_narrow(solid, arm, offset, sums.weight) { word |= NARROW; }

        let area = volume_of(p.w) * sums.weight * MEAN_SCALE;
        terms.first = FIRST_WALL + 3u * min(solid, WALL_SUMS - 1u);
        terms.values[0] = area;
        terms.values[1] = area * own.scalar / params.bulk_modulus;
        terms.values[2] = area * sqrt(shear_stress * params.density / params.bulk_modulus);
    }
    store_record(RECORDS, index, own);
    var inflow = vec3f();
    if params.first_tool < params.object_count { inflow = inflow_at(world_position(index, p)); }
    stage_midway(index, own.scaled, 0.0, inflow, word);
    return terms;
}

@compute @workgroup_size(THREADS)
fn boundary_values(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = thread_index(id);
    let p = own_particle(index);
    var terms = Terms();
    if is_boundary(p.w) { terms = extrapolate(index, p); }
    if params.sums_walls == 1u { accumulate_together(thread, &terms, 3u); }
}
