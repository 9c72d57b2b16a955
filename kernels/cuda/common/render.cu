// Makes the render particles that the viewer draws. Twin: `engine/src/view/render_frame/host.rs`.
// The structs are described in `kernels/src/layout/render.rs`.
//
// One thread for each particle, in a grid-stride loop. An atomic counter hands out the output slots, so the
// order of the output varies; no picture depends on it. Particles beyond `max_particles` are dropped.
#include "neighbor/range_search.cuh"

enum ColorBy : u32 { DYE, SPECIES, SPEED, PRESSURE, DENSITY, VORTICITY, ENERGY, COORDINATION };
constexpr u32 SAMPLES = 4096;
constexpr u32 TAG_SPECIES = 64;
constexpr float SPEED_STEPS = 32;

struct RenderParticle {
    float3 position;
    float value;
    u32 tag, id;
};

struct RenderSettings {
    double fixed_point_unit[3][3];
    float3 offset, gravity;
    float cutoff, shell_fraction, density, inverse_sound_speed2;
    u32 color_by, periodic, first_id, keep_threshold, sample_stride, max_particles;
};
static_assert(sizeof(RenderSettings) == 136, "layout");

// The number of render particles made, which may exceed `max_particles`, and a sample of their values.
struct RenderSummary {
    u32 particles;
    float samples[SAMPLES];
};

// A particle's position relative to the box's initial origin, wrapped along the periodic axes.
DEVICE float3 position_of(const Space& space, const RenderSettings& settings, u32 index, uint4 p) {
    i64 q[3];
    wrap_fixed(space.cell_grid, settings.periodic, p, space.images[index], q);
    return add_scaled(settings.offset, transform<double>(settings.fixed_point_unit, q[0], q[1], q[2]), 1);
}

// The coordination number, number density or vorticity of a particle. Offsets `d` are in units of the cutoff.
DEVICE float from_neighbors(const Space& space, const RenderSettings& settings, u32 index, uint4 p,
                            float3 v) {
    float count = 0, weights = 0, spread = 1e-9f;
    float3 curl = {};
    for_each_around<false>(
        space, space.reference_positions[index], make_uint3(p.x, p.y, p.z), space.images[index],
        [&](u32 other, uint4 q, float3 d) {
            float r2 = dot(d, d);
            if (r2 >= 1 || (space.pressures && q.w & PASSIVE)) return;
            float t = 1 - sqrtf(r2), t3 = t * t * t;
            float3 u = add_scaled(xyz(space.velocities[other]), v, -1);
            count += r2 < settings.shell_fraction * settings.shell_fraction;
            weights += t3 * t * (5 - 4 * t);
            spread += t3 * r2;
            curl = add_scaled(
                curl, make_float3(d.y * u.z - d.z * u.y, d.z * u.x - d.x * u.z, d.x * u.y - d.y * u.x), t3);
        });
    if (settings.color_by == COORDINATION) return count - 1;
    if (settings.color_by == DENSITY) return weights * settings.density;
    return (space.cell_grid.dimensions == 2 ? curl.z : sqrtf(dot(curl, curl))) * space.cell_grid.dimensions /
           (spread * settings.cutoff);
}

// To color atoms by energy, the `w` of the spare position buffer must hold the per-atom energies that the
// last measurement left there.
extern "C" __global__ void make_render_particles(const __grid_constant__ Space space,
                                                 const __grid_constant__ RenderSettings settings,
                                                 const float* dyes, RenderParticle* particles,
                                                 RenderSummary* summary, u32 dye_count) {
    bool is_fluid = space.pressures;
    FOR_EACH(i, space.count) {
        uint4 p = space.positions[space.status->parity][i];
        if (is_fluid && p.w & PASSIVE) continue;
        float4 stored = space.velocities[i];
        u32 id = id_of(stored) - settings.first_id, hash = id * 0x9e3779b9u;
        if ((hash ^ hash >> 15) * 0x85ebca6bu > settings.keep_threshold) continue;
        float3 position = position_of(space, settings, i, p), v = xyz(stored);
        float value;
        if (settings.color_by == DYE) value = id < dye_count ? dyes[id] : 0;
        else if (settings.color_by == SPECIES) value = species_of(p);
        else if (settings.color_by == SPEED) value = sqrtf(dot(v, v));
        else if (settings.color_by == PRESSURE) value = space.pressures[i].value;
        else if (settings.color_by == DENSITY && is_fluid)
            value = settings.density + settings.inverse_sound_speed2 * space.pressures[i].value;
        else if (settings.color_by == ENERGY && is_fluid)
            value = dot(v, v) / 2 - dot(settings.gravity, position);
        else if (settings.color_by == ENERGY)
            value = __uint_as_float(space.positions[space.status->parity ^ 1][i].w);
        else value = from_neighbors(space, settings, i, p, v);
        u32 slot = atomicAdd(&summary->particles, 1);
        u32 tag = is_fluid ? p.w & ~0xffu | min(u32(sqrtf(dot(v, v)) * SPEED_STEPS), 255) : species_of(p) % TAG_SPECIES;
        if (slot < settings.max_particles) particles[slot] = {position, value, tag, id};
        if (id % settings.sample_stride == 0 && id / settings.sample_stride < SAMPLES)
            summary->samples[id / settings.sample_stride] = value;
    }
}
