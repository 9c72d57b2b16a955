// Makes the render particles that the viewer draws. CUDA twin: `cuda/common/render.cu`.
//
// One thread for each particle. An atomic counter hands out the output slots, so their order varies.

const DYE = 0u;
const SPECIES = 1u;
const SPEED = 2u;
const PRESSURE = 3u;
const DENSITY = 4u;
const ENERGY = 6u;
const COORDINATION = 7u;
const SAMPLES = 4096u;
const TAG_SPECIES = 64u;
const SPEED_STEPS = 32.0;
const PARTICLE_WORDS = 6u;

struct Control { status: Status }

@group(1) @binding(0) var<uniform> settings: RenderArguments;
@group(1) @binding(3) var<storage> dyes: array<f32>;
// The render particles, then the complements of the sampled values' bits. A sample that is never written is NaN.
@group(1) @binding(4) var<storage, read_write> outputs: array<u32>;

// Relative to the box's initial origin, wrapped along the periodic axes.
fn position_of(index: u32, fixed: vec3u) -> vec3f {
    let image = image_of(index) + wraps_of(fixed);
    let copies = vec3i(max(space.copies, vec3u(1u)));
    let is_periodic = (vec3u(settings.periodic) & vec3u(1u, 2u, 4u)) != vec3u();
    let inside = select(image, positive_remainder(image, copies), is_periodic);
    return settings.offset + settings.fixed_point_unit * unwrapped(wrapped(fixed), inside);
}

// The coordination number, number density or vorticity of a particle.
fn from_neighbors(index: u32, fixed: vec3u, v: vec3f) -> f32 {
    let home = load(REFERENCES, index).xyz;
    let scaled = to_scaled(fixed);
    var count = 0.0;
    var weights = 0.0;
    var spread = 1e-9;
    var curl = vec3f();
    for (var k = 0u; k < runs_around(); k++) {
        let run = run_around(home, k);
        for (var other = run.begin; other < run.end; other++) {
            let p = load(current(POSITIONS), other);
            let d = offset_between(to_scaled(p.xyz), scaled);
            let r2 = squared(d);
            if r2 >= 1.0 || (settings.is_fluid == 1u && (p.w & PASSIVE) != 0u) { continue; }
            if !is_in_grid_copy(other, image_of(index) + run.wrap) { continue; }
            let t = 1.0 - sqrt(r2);
            let t3 = t * t * t;
            count += f32(r2 < settings.shell_fraction * settings.shell_fraction);
            weights += t3 * t * (5.0 - 4.0 * t);
            spread += t3 * r2;
            curl += cross(d, floats(load(VELOCITIES, other)) - v) * t3;
        }
    }
    if settings.color_by == COORDINATION { return count - 1.0; }
    if settings.color_by == DENSITY { return weights * settings.density; }
    return select(length(curl), curl.z, space.dimensions == 2u) * f32(space.dimensions) / (spread * settings.cutoff);
}

// To color atoms by energy, their forces must be those of the last measurement.
fn value_of(index: u32, p: vec4u, id: u32, position: vec3f) -> f32 {
    let v = floats(load(VELOCITIES, index));
    let extra = bitcast<vec4f>(load(EXTRA, index));
    let is_fluid = settings.is_fluid == 1u;
    let color_by = settings.color_by;
    if color_by == DYE {
        if id < settings.dye_count { return dyes[id]; }
        return 0.0;
    }
    if color_by == SPECIES { return f32(species_of(p.w)); }
    if color_by == SPEED { return length(v); }
    if color_by == PRESSURE { return extra.x; }
    if color_by == DENSITY && is_fluid { return settings.density + settings.inverse_sound_speed2 * extra.x; }
    if color_by == ENERGY { return select(extra.w, squared(v) / 2.0 - dot(settings.gravity, position), is_fluid); }
    return from_neighbors(index, p.xyz, v);
}

@compute @workgroup_size(THREADS)
fn make_render_particles(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    if index >= control.status.count { return; }
    let p = load(current(POSITIONS), index);
    let is_fluid = settings.is_fluid == 1u;
    let id = id_of(index) - settings.first_id;
    let hash = id * 0x9e3779b9u;
    if (is_fluid && (p.w & PASSIVE) != 0u) || (hash ^ (hash >> 15u)) * 0x85ebca6bu > settings.keep_threshold { return; }
    let position = position_of(index, p.xyz);
    let value = bitcast<u32>(value_of(index, p, id, position));
    let slot = atomicAdd(&control.status.appended, 1u);
    if slot < settings.max_particles {
        let first = slot * PARTICLE_WORDS;
        outputs[first] = bitcast<u32>(position.x);
        outputs[first + 1u] = bitcast<u32>(position.y);
        outputs[first + 2u] = bitcast<u32>(position.z);
        outputs[first + 3u] = value;
        let speed = u32(min(length(floats(load(VELOCITIES, index))) * SPEED_STEPS, 255.0));
        outputs[first + 4u] = select(species_of(p.w) % TAG_SPECIES, (p.w & ~0xffu) | speed, is_fluid);
        outputs[first + 5u] = id;
    }
    if id % settings.sample_stride == 0u && id / settings.sample_stride < SAMPLES {
        outputs[settings.max_particles * PARTICLE_WORDS + id / settings.sample_stride] = ~value;
    }
}
