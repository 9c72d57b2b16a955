// The force and torque of the fluid on each solid. CPU twin: `engine/src/sph/cpu/passes/loads.rs`.

const FACING = 0.3;
const IN_AIR_SHARE = 0.2;
const JUNCTION_WORDS = 5u;

// Where the members of a `FixedLoad` start.
const LOAD_FORCE = 0u;
const LOAD_TORQUE = 3u;
const LOAD_WETTED = 6u;
const LOAD_WETTED_PRESSURE = 7u;
const LOAD_OPEN = 8u;
const LOAD_OPEN_PRESSURE = 9u;
const LOAD_NEAR_SURFACE = 10u;
const LOAD_SHORTFALL = 11u;
const LOAD_HOLDING_BACK = 14u;

struct LoadSums {
    own_pressure: vec3f,
    fluid_pressure: vec3f,
    viscous_force: vec3f,
    wetted: vec3f,
    hydrostatic: vec3f,
    velocity: vec3f,
    weight: f32,
    surface: f32,
}

// A boundary particle whose load is summed.
struct Loaded {
    index: u32,
    solid: u32,
    arm: vec3f,
    volume: f32,
    pressure: f32,
}

fn add_load_pair(sums: ptr<function, LoadSums>, own: Record, index: u32) {
    let pair = pair_with(own, RECORDS, index);
    let terms = terms_of(own, pair);
    let gradient = pair.d * terms.weight;
    let hydrostatic = dot(hydrostatic_gradient(), pair.d);
    let surface = surface_weight(pair.other.word);
    let pressure = select(own.scalar, mirrored(pair.other.scalar + hydrostatic, 1.0 - surface), params.has_thin_solids == 1u);
    (*sums).own_pressure += gradient * pressure;
    (*sums).fluid_pressure += gradient * pair.other.scalar;
    (*sums).velocity += pair.other.vector * terms.weight;
    (*sums).viscous_force += gradient * terms.viscous_pressure + terms.relative_velocity * terms.drag;
    (*sums).wetted += gradient;
    (*sums).hydrostatic += gradient * hydrostatic;
    (*sums).weight += terms.weight;
    (*sums).surface += terms.weight * surface;
}

fn add_vector(terms: ptr<function, Terms>, first: u32, vector: vec3f) {
    (*terms).values[first] += vector.x;
    (*terms).values[first + 1u] += vector.y;
    (*terms).values[first + 2u] += vector.z;
}

// A force in the units of the sums, in those of a `FixedLoad`.
fn fixed_force(own: Loaded, sum: vec3f) -> vec3f { return acceleration(sum) * (own.volume * params.load_scale); }

// Adds a force that acts at `arm` to the load on the particle's own solid.
fn apply(terms: ptr<function, Terms>, own: Loaded, arm: vec3f, sum: vec3f) {
    let force = fixed_force(own, sum);
    add_vector(terms, LOAD_FORCE, force);
    add_vector(terms, LOAD_TORQUE, cross(arm, force) / params.support_radius);
}

fn apply_to_other(own: Loaded, solid: u32, sum: vec3f) {
    let force = fixed_force(own, sum);
    let torque = cross(own.arm + (objects[own.solid].center - objects[solid].center), force) / params.support_radius;
    for (var axis = 0u; axis < 3u; axis++) {
        accumulate(FIRST_LOAD + solid * LOAD_WORDS + LOAD_FORCE + axis, force[axis]);
        accumulate(FIRST_LOAD + solid * LOAD_WORDS + LOAD_TORQUE + axis, torque[axis]);
    }
}

fn seepage_pressure_at(body: u32, arm: vec3f) -> f32 {
    let pressure = objects[body].seepage_pressure + hydrostatic_pressure(arm);
    return select(pressure, max(pressure, 0.0), params.has_free_surface == 1u);
}

struct Seepage {
    force: vec3f,
    withheld: vec3f,
    in_air: vec3f,
    is_open: bool,
    holds_water_back: bool,
}

fn seepage_of(own: Loaded, wetted: vec3f) -> Seepage {
    let body = own.solid;
    let point = objects[body].center + own.arm;
    let list = list_at(point);
    let whole = to_world(body, vector_at(site_of(own.index) + 3u));
    var dry = whole - wetted;
    var seepage = Seepage(vec3f(), vec3f(), vec3f(), true, false);
    var is_near = false;
    for (var rank = 0u; rank < nearby_count(list); rank++) {
        let other = nearby_object(list, rank);
        if other == body { continue; }
        let width = gap_to(other, point);
        if width >= params.support_radius { continue; }
        let other_arm = arm_to(other, point);
        let normal = normal_at(other, other_arm);
        let hidden = normal * dot(dry, normal);
        var pressure = seepage_pressure_at(body, own.arm - normal * width);
        if has_flag(other, FREE_BODY) {
            pressure = min(pressure, seepage_pressure_at(other, other_arm - normal * width));
            if has_flag(other, BUOYANT) == has_flag(body, BUOYANT) {
                let acting = max(pressure, 0.0) * min(objects[body].openness, objects[other].openness);
                seepage.withheld += hidden * (pressure - acting);
                pressure = acting;
            }
        }
        seepage.force += hidden * pressure;
        dry -= hidden;
        seepage.is_open = seepage.is_open && dot(wetted, normal) < FACING * length(wetted);
        is_near = true;
    }
    let on_rest = 2.0 * dry * seepage_pressure_at(body, own.arm);
    let dry_share = dot(dry, whole) / max(squared(whole), 1e-20);
    var air = saturate(dry_share / IN_AIR_SHARE - 1.0);
    let holds_water_back = !is_near && air == 1.0 && seepage_pressure_at(body, own.arm) > params.head;
    let water = saturate(length(wetted) / max(IN_AIR_SHARE * length(dry), 1e-20));
    if is_near { air *= select(0.0, 1.0 - water, has_flag(body, HOLDS_WATER_BACK)); }
    let force = 2.0 * seepage.force + select(vec3f(), on_rest * (1.0 - air), is_near);
    return Seepage(force, 2.0 * seepage.withheld, on_rest * air, seepage.is_open, holds_water_back);
}

// The sum of the pair pressures, if the water were at rest with this pressure at the body's center.
fn in_still_water(own: Loaded, sums: LoadSums, at_center: f32) -> vec3f {
    return sums.wetted * (2.0 * (at_center + hydrostatic_pressure(own.arm))) - sums.hydrostatic;
}

fn free_body_terms(terms: ptr<function, Terms>, own: Loaded, sums: LoadSums) -> vec3f {
    let body = own.solid;
    let submergence = objects[body].submergence;
    let added_weight = hydrostatic_gradient() * (objects[body].added_volume * sums.weight / params.gradient_norm);
    let seepage = seepage_of(own, sums.wetted);
    (*terms).values[LOAD_NEAR_SURFACE] = sums.surface * (own.volume * MEAN_SCALE);
    (*terms).values[LOAD_HOLDING_BACK] = f32(seepage.holds_water_back);
    if seepage.is_open {
        (*terms).values[LOAD_OPEN] = (*terms).values[LOAD_WETTED];
        (*terms).values[LOAD_OPEN_PRESSURE] = (*terms).values[LOAD_WETTED_PRESSURE];
    }
    if has_flag(body, IN_HEAP) {
        let given = in_still_water(own, sums, objects[body].seepage_pressure) + seepage.force + seepage.in_air + added_weight;
        let shortfall = select(seepage.withheld, -given, has_flag(body, DEEP));
        add_vector(terms, LOAD_SHORTFALL, fixed_force(own, shortfall * (1.0 - submergence)));
    }
    return (seepage.force + added_weight) * (1.0 - submergence)
        - in_still_water(own, sums, objects[body].ambient_pressure) * submergence;
}

// The first word of a boundary particle's `Junction`, or 0 if no solid is near it.
fn junction_of(index: u32) -> u32 {
    let first = params.first_junction + JUNCTION_WORDS * id_of(index);
    if first < params.first_distance && tables[first] != 0u { return first; }
    return 0u;
}

fn share_with_junction(own: Loaded, force: vec3f) -> vec3f {
    let junction = junction_of(own.index);
    if own.solid >= SIDES && junction == 0u { return force; }
    let normal = to_world(own.solid, select(objects[own.solid].shape.size, vector_at(junction + 2u), junction != 0u));
    let normal_force = normal * dot(force, normal);
    var tangential = (force - normal_force) / 2.0;
    for (var k = 0u; k < select(0u, own.solid & ~1u, own.solid < SIDES); k++) {
        let wall = objects[k].shape;
        let is_near = dot(to_local(k, own.arm) - wall.center, wall.size) < params.support_radius;
        if objects[k].role != SOLID || wall.kind != HALF_SPACE || !is_near { continue; }
        let wall_normal = to_world(k, wall.size);
        let part = wall_normal * dot(tangential, wall_normal);
        apply_to_other(own, k, part);
        tangential -= part;
    }
    if junction == 0u { return normal_force; }
    let share = bitcast<f32>(tables[junction + 1u]);
    apply_to_other(own, tables[junction], tangential + normal_force * share);
    return normal_force * (1.0 - share);
}

fn add_point_load(terms: ptr<function, Terms>, own: Loaded, has_shear: bool, sums: LoadSums) {
    let to_sheet = -min(hydrostatic_pressure(own.arm), max(own.pressure, 0.0));
    let sum = (sums.own_pressure + sums.wetted * to_sheet) * 2.0 + select(vec3f(), sums.viscous_force, has_shear);
    add_vector(terms, LOAD_FORCE, fixed_force(own, sum));
    add_vector(terms, LOAD_TORQUE, sums.velocity * (MEAN_SCALE * sqrt(params.density / params.bulk_modulus)));
    (*terms).values[LOAD_WETTED] = sums.weight * MEAN_SCALE;
}

fn add_morris_shear(terms: ptr<function, Terms>, own: Loaded, sums: LoadSums) {
    let turning = cross(objects[own.solid].angular_velocity, sums.wetted) * (2.0 * params.density * params.morris_viscosity);
    let share = params.morris_viscosity / (params.morris_viscosity + params.monaghan_viscosity);
    let offset = sums.wetted * (-share * params.support_radius / (2.0 * sums.weight));
    apply(terms, own, own.arm + offset, sums.viscous_force + turning);
}

fn load_of(index: u32, kind: u32) -> Terms {
    let solid = owner_of(index, kind);
    if !has_flag(solid, params.loaded_flag) && !(params.loaded_flag == GAUGED && junction_of(index) != 0u) { return Terms(); }
    let record = load_record(RECORDS, index);
    var sums = LoadSums();
    let end = end_line(index);
    for (var at = first_line(index); at < end; at += 32u) {
        let line = lists[at];
        add_load_pair(&sums, record, line.x);
        add_load_pair(&sums, record, line.y);
        add_load_pair(&sums, record, line.z);
        add_load_pair(&sums, record, line.w);
    }
    if sums.weight == 0.0 && !has_flag(solid, FREE_BODY) { return Terms(); }
    let own = Loaded(index, solid, arm_of(index, solid), volume_of(kind), record.scalar);
    let has_shear = (kind & SLIP) == 0u && sums.weight > 0.0;
    var terms = Terms();
    terms.first = FIRST_LOAD + solid * LOAD_WORDS;
    if has_flag(solid, POINT) {
        add_point_load(&terms, own, has_shear, sums);
        return terms;
    }
    let area = sums.weight * (own.volume * MEAN_SCALE);
    terms.values[LOAD_WETTED] = area;
    terms.values[LOAD_WETTED_PRESSURE] = area * (own.pressure - hydrostatic_pressure(own.arm)) / params.bulk_modulus;
    var force = sums.own_pressure + sums.fluid_pressure;
    if has_flag(solid, FREE_BODY) {
        force += free_body_terms(&terms, own, sums);
    } else if params.loaded_flag == GAUGED {
        force = share_with_junction(own, force);
    }
    if has_shear && params.morris_viscosity > 0.0 {
        add_morris_shear(&terms, own, sums);
    } else if has_shear {
        force += sums.viscous_force;
    }
    apply(&terms, own, own.arm, force);
    return terms;
}

@compute @workgroup_size(THREADS)
fn loads(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = thread_index(id);
    let kind = own_particle(index).w;
    var terms = Terms();
    if is_boundary(kind) { terms = load_of(index, kind); }
    accumulate_together(thread, &terms, LOAD_WORDS);
}
