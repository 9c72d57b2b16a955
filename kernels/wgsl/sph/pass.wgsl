// What the passes of an SPH step share. `docs/fluid-physics.md` has the equations. The CPU twins in
// `engine/src/sph/cpu/passes/` define the terms and the constants, and give the reasons.
//
// One thread takes one particle, and sums over its neighbor list. No thread writes a record that another reads
// through a list in the same pass. The passes before the drift do nothing while the lists are stale; the host then
// rebuilds them and runs the passes again.

const SIGN = 0x80000000u;
const NARROW = 0x80u;
const IN_INLET_BUFFER = -2.0;
const IN_OPEN_BUFFER = -3.0;
const SURFACE_KERNEL_SUM = 0.88;
const SITE_WORDS = 7u;

// Rust twin: `Status`, `SphReductions`, and a `FixedLoad` for each object. The host clears all but the status before
// each drift. The two maxima are the bits of non-negative floats.
struct Control {
    status: Status,
    max_speed2: atomic<u32>,
    max_acceleration2: atomic<u32>,
    inverted_unstable_id: atomic<u32>,
    removed: atomic<u32>,
    // See `fixed_sums.wgsl`.
    sums: array<atomic<u32>>,
}

@group(1) @binding(0) var<uniform> params: SphArguments;
// The contact angles, the boundary sites, the junctions and the distance grids of `StaticGeometry`.
@group(1) @binding(1) var<storage> tables: array<u32>;
@group(1) @binding(2) var<storage> objects: array<SphObject>;
@group(1) @binding(3) var<storage> object_lists: array<u32>;

// What a pass reads of a neighbor. In `RECORDS` these are its pressure, its velocity and its kind as a neighbor, with
// `SIGN` for free slip. In `MIDWAY` they are its pressure, its transport velocity, and its volume with the surface
// marker, with `SIGN` for a boundary particle. The record of the padding and of a removed particle is all zero.
struct Record {
    scaled: vec3u,
    scalar: f32,
    vector: vec3f,
    word: u32,
}

fn load_record(column: u32, index: u32) -> Record {
    let a = load(column, 2u * index);
    let b = load(column, 2u * index + 1u);
    return Record(a.xyz, bitcast<f32>(a.w), floats(b), b.w);
}

fn store_record(column: u32, index: u32, record: Record) {
    store(column, 2u * index, vec4u(record.scaled, bitcast<u32>(record.scalar)));
    store(column, 2u * index + 1u, with_word(record.vector, record.word));
}

// Writes a particle's record for the passes before the drift.
fn stage(index: u32, p: vec4u, pressure: f32, velocity: vec3f) {
    let word = select(p.w | ((p.w & SLIP) << 30u), as_neighbor(p.w), is_fluid(p.w));
    store_record(RECORDS, index, Record(to_scaled(p.xyz), pressure, velocity, word));
}

// Writes a particle's record for the continuity pass, at the middle of the drift.
fn stage_midway(index: u32, scaled: vec3u, pressure: f32, transport: vec3f, word: u32) {
    let half_drift = bitcast<vec3u>(vec3i(round(transport * params.half_drift_per_speed)));
    store_record(MIDWAY, index, Record(scaled + half_drift, pressure, transport, word));
}

// One neighbor. `d` points from it to the particle, in support radii, and t = max(1 − |d|, 0).
struct Pair {
    other: Record,
    d: vec3f,
    inverse_r: f32,
    t: f32,
    t3: f32,
}

fn pair_with(own: Record, column: u32, index: u32) -> Pair {
    let other = load_record(column, index);
    let d = offset_between(own.scaled, other.scaled);
    // The small term avoids a division by zero when two particles coincide.
    let r2 = fma(d.z, d.z, fma(d.y, d.y, fma(d.x, d.x, 1e-8)));
    let inverse_r = inverseSqrt(r2);
    let t = saturate(1.0 - r2 * inverse_r);
    return Pair(other, d, inverse_r, t, t * t * t);
}

fn wendland(pair: Pair) -> f32 { return pair.t3 * pair.t * (5.0 - 4.0 * pair.t); }
fn ramp(x: f32, low: f32, high: f32) -> f32 { return saturate((x - low) / (high - low)); }
fn world_position(index: u32, p: vec4u) -> vec3f { return position_in_meters(index, p.xyz, params.fixed_point_unit); }
fn hydrostatic_pressure(arm: vec3f) -> f32 { return params.density * dot(params.effective_gravity, arm); }
// The change of the hydrostatic pressure over one support radius along each axis.
fn hydrostatic_gradient() -> vec3f { return params.effective_gravity * (params.density * params.support_radius); }

// The particle that a thread takes, or a removed one if it has none or the lists are stale.
fn own_particle(index: u32) -> vec4u {
    if are_lists_valid() && index < control.status.count { return load(POSITIONS, index); }
    return vec4u(REMOVED);
}

fn is_boundary(kind: u32) -> bool { return !is_fluid(kind) && kind != REMOVED; }
fn vector_at(word: u32) -> vec3f { return bitcast<vec3f>(vec3u(tables[word], tables[word + 1u], tables[word + 2u])); }
// The first word of a boundary particle's `BoundarySite`.
fn site_of(index: u32) -> u32 { return params.first_site + SITE_WORDS * id_of(index); }
fn arm_of(index: u32, owner: u32) -> vec3f { return to_world(owner, vector_at(site_of(index))); }

// The index of the object that a boundary particle belongs to.
fn owner_of(index: u32, kind: u32) -> u32 {
    if surface_level(kind) < SIDES { return surface_level(kind); }
    return tables[site_of(index) + 6u];
}

// One thread per particle, after the particles have been sorted or uploaded.
@compute @workgroup_size(THREADS)
fn stage_particles(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    if index >= control.status.count { return; }
    let p = load(POSITIONS, index);
    if p.w == REMOVED {
        store_record(RECORDS, index, Record());
    } else {
        stage(index, p, pressure_of(index).x, floats(load(VELOCITIES, index)));
    }
}
