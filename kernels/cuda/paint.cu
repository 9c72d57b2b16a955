// Turns particles into the dots that a renderer draws. Twin: `engine/src/sketch/paint.rs`.
//
// A thread a particle. Dots come out in no fixed order, which no picture depends on.
#include "around.cuh"

enum Tint : u32 { DYE, SPECIES, SPEED, PRESSURE, DENSITY, VORTICITY, ENERGY, COORDINATION };
constexpr u32 SAMPLES = 4096;

struct Dot {
    float3 place;
    float value;
    u32 tag;
};

struct Easel {
    double quantum[3][3];
    float3 offset, gravity;
    float cutoff, shell, density, compliance;
    u32 tint, periodic, first_id, kept, stride, most;
};
static_assert(sizeof(Easel) == 136, "layout");

struct Tally {
    u32 dots;
    float samples[SAMPLES];
};

DEVICE float3 place_of(const Space& space, const Easel& easel, u32 index, uint4 p) {
    i64 q[3];
    unfold(space.torus, p, space.windings[index], q);
    for (int axis = 0; axis < 3; axis++) {
        i64 edge = i64(period(space.torus, axis)) * space.torus.copies[axis];
        if (easel.periodic >> axis & 1 && u64(q[axis]) >= edge) q[axis] = (q[axis] % edge + edge) % edge;
    }
    return add_scaled(easel.offset, transform<double>(easel.quantum, q[0], q[1], q[2]), 1);
}

DEVICE float from_neighbors(const Space& space, const Easel& easel, u32 index, uint4 p, float3 v) {
    float count = 0, weights = 0, spread = 1e-9f;
    float3 curl = {};
    for_each_around<false>(space, space.anchors[index], make_uint3(p.x, p.y, p.z), space.windings[index], [&](u32 other, uint4 q, float3 d) {
        float r2 = dot(d, d);
        if (r2 >= 1 || (space.scalars && q.w & PASSIVE)) return;
        float t = 1 - sqrtf(r2), t3 = t * t * t;
        float3 u = add_scaled(xyz(space.velocities[other]), v, -1);
        count += r2 < easel.shell * easel.shell;
        weights += t3 * t * (5 - 4 * t);
        spread += t3 * r2;
        curl = add_scaled(curl, make_float3(d.y * u.z - d.z * u.y, d.z * u.x - d.x * u.z, d.x * u.y - d.y * u.x), t3);
    });
    if (easel.tint == COORDINATION) return count - 1;
    if (easel.tint == DENSITY) return weights * easel.density;
    return (space.torus.dimensions == 2 ? curl.z : sqrtf(dot(curl, curl))) * space.torus.dimensions / (spread * easel.cutoff);
}

// For atoms, the spare column must hold what `measure` left there.
extern "C" __global__ void paint(const __grid_constant__ Space space, const __grid_constant__ Easel easel, const float* dyes, Dot* dots, Tally* tally) {
    bool is_fluid = space.scalars;
    FOR_EACH(i, space.count) {
        uint4 p = space.positions[space.status->parity][i];
        if (is_fluid && p.w & PASSIVE) continue;
        float4 stored = space.velocities[i];
        u32 id = id_of(stored) - easel.first_id, hash = id * 0x9e3779b9u;
        if ((hash ^ hash >> 15) * 0x85ebca6bu > easel.kept) continue;
        float3 place = place_of(space, easel, i, p), v = xyz(stored);
        float value;
        if (easel.tint == DYE) value = dyes[id];
        else if (easel.tint == SPECIES) value = species_of(p);
        else if (easel.tint == SPEED) value = sqrtf(dot(v, v));
        else if (easel.tint == PRESSURE) value = space.scalars[i];
        else if (easel.tint == DENSITY && is_fluid) value = easel.density + easel.compliance * space.scalars[i];
        else if (easel.tint == ENERGY && is_fluid) value = dot(v, v) / 2 - dot(easel.gravity, place);
        else if (easel.tint == ENERGY) value = __uint_as_float(space.positions[space.status->parity ^ 1][i].w);
        else value = from_neighbors(space, easel, i, p, v);
        u32 slot = atomicAdd(&tally->dots, 1);
        if (slot < easel.most) dots[slot] = {place, value, is_fluid ? p.w & ~0xffu : species_of(p)};
        if (id % easel.stride == 0 && id / easel.stride < SAMPLES) tally->samples[id / easel.stride] = value;
    }
}
