// What the passes of an SPH step share. `docs/fluid-physics.md` has the equations. The
// CPU twins in `engine/src/sph/cpu/passes/` define the terms and the constants, and give the reasons.
//
// Each pass is a struct that `run_pass` (pair_loop.cuh) drives, with a block per tile and a thread per
// particle: `fetch` and `record` stage a particle of the halo, `prepare` turns its own record into what `add`
// needs, `add` sums one neighbor, and `finish` writes the particle's results. The Rust twin of `SphArguments`
// is in `kernels/src/sph/arguments.rs`, and those of its parts are in `kernels/src/layout/fluid.rs`.
#pragma once
#include "sph/objects.cuh"
#include "neighbor/displacement.cuh"
#include "sph/pair_loop.cuh"

constexpr u32 SPH_THREADS = 512, SLIP = 2, EMERGING = 2, VOLUME = ~0xffu, SIGN = 1u << 31;
constexpr float IN_INLET_BUFFER = -2.0f, IN_OPEN_BUFFER = -3.0f, OPEN_BUFFER_GRADIENT = 0.4f;
constexpr float LEAST_EMERGED = 0.02f;
constexpr float DEFICIT_PER_GRADIENT = 0.35f, LOOSE_DEFICIT = 0.03f, LOOSE_RELAXATION = 5;
constexpr float SURFACE_KERNEL_SUM = 0.88f, SEALED_KERNEL_SUM = 0.78f, SURFACE_GRADIENT = 0.8f,
                PACKING_KERNEL_SUM = 0.82f, CLOSED_KERNEL_SUM = 0.97f, MAX_SHIFTED_GRADIENT = 0.03f,
                MARKER_SCALE = 80, FULL_EXPOSURE = 6, VOLUME_TOLERANCE = 0.005f, MAX_OVERPACKING = 0.05f,
                REFERENCE_SLOPE = 1.25f, ANTI_PAIRING = 3, ACOUSTIC_DAMPING = 0.2f;
constexpr u32 DEFICIT_NOISE = 2, CAVITATING = 0, IN_BULK = 1, AT_SURFACE = 31, MAX_SURFACE_LEVEL = 63,
              NARROW = 0x80;
constexpr float SURFACE_LEVELS = AT_SURFACE - IN_BULK;

struct SphParams {
    float3 gravity, hydrostatic_gravity, effective_gravity, fixed_point_unit, period;
    float support_radius, density, bulk_modulus, cavitation_pressure, head, kernel_norm, gradient_norm;
    float monaghan_viscosity, morris_viscosity, viscosity, wall_distance, no_slip_drag, max_wall_drag,
        capillary_suction, diffusivity, surface_tension, curvature_depth;
    float shift_gain, shift_floor, shift_ceiling, max_shift, surface_shift, volume_relaxation, advection,
        speed_cap, clearance;
    float kick_dt, dt, half_skin2, speed_limit2, pressure_limit, load_scale, work_scale;
    u32 has_free_surface, has_air, object_count, first_tool, object_flags, loaded_flag, has_thin_solids;
    float spacing;
    u32 sums_walls;
    ObjectGrid object_grid;
};

struct FixedLoad {
    u64 force[3], torque[3], wetted, wetted_pressure, open, open_pressure, near_surface, shortfall[3], holding_back;
};
struct BufferPressure {
    u64 volume, pressure;
};
struct WallSums {
    u64 area, pressure, friction_velocity;
};
constexpr u32 WALL_SUMS = 64, LOAD_WORDS = 15;
static_assert(sizeof(FixedLoad) == LOAD_WORDS * sizeof(u64));
// Loads as one array of sums.
DEVICE u64* words_of(FixedLoad* loads) { return reinterpret_cast<u64*>(loads); }

// The continuity kernel clears these for the next step, except `removed` and `removed_volume`, which are
// running totals. The two maxima are the bits of non-negative floats.
struct SphReductions {
    u32 max_speed2, max_acceleration2, unstable_id, removed;
    u64 removed_volume, work;
    BufferPressure inlets[MAX_INLETS];
    WallSums walls[WALL_SUMS];
};
constexpr float MEAN_SCALE = 1ull << 36;
DEVICE void accumulate(u64& sum, float term) { atomicAdd(&sum, u64(llrintf(term))); }
// The same in shared memory, which has no 64-bit atomic addition. Its substitute is slow when threads
// compete.
DEVICE void accumulate_shared(u64& sum, float term) {
    u64 whole = llrintf(term);
    u32 *halves = reinterpret_cast<u32*>(&sum), low = whole, before = atomicAdd(halves, low);
    atomicAdd(halves + 1, u32(whole >> 32) + (before + low < before));
}

struct BoundarySite {
    float3 position, wetted_gradient;
    u32 owner;
};

struct Junction {
    u32 solid;
    float share;
    float3 normal;
};

struct SphArguments {
    SphReductions* reductions;
    FixedLoad* loads;
    const SphObject* objects;
    const u32* object_lists;
    const float* contact_angles;
    const BoundarySite* boundary_sites;
    const Junction* junctions;
    const float* distances;
    DisplacementBounds* displacement_bounds;
    float4* transport;       // transport velocity; w: V (negative for a boundary) and the surface marker
    float4* kicked_velocity; // the velocity without shifting; w: the kernel sum, negative if loose
    SphParams params;
    float sides[SIDES][4];
    u32 junction_count;
};
static_assert(sizeof(SphArguments) == 464, "layout");

DEVICE bool is_fluid(u32 kind) { return !(kind & PASSIVE); }
DEVICE float volume_of(u32 kind) { return __uint_as_float(kind & VOLUME); }
DEVICE float ramp(float x, float from, float to) { return __saturatef((x - from) / (to - from)); }
DEVICE float wendland(const SphPair& pair) { return pair.t3 * pair.t * fmaf(-4, pair.t, 5); }
DEVICE u32 surface_level(u32 kind) { return kind >> 2 & MAX_SURFACE_LEVEL; }
DEVICE u32 as_neighbor(u32 kind) {
    if ((kind & (PASSIVE | EMERGING)) != EMERGING) return kind;
    return __float_as_uint(volume_of(kind) * (surface_level(kind) * (1.0f / MAX_SURFACE_LEVEL))) & VOLUME;
}
DEVICE float low_byte(u32 word) { return __uint_as_float(word & 0xff | 0x4b000000) - 8388608.0f; }
DEVICE float surface_weight(u32 kind) {
    return __saturatef(fmaf(low_byte(kind), 0.25f, -float(IN_BULK)) * (1 / SURFACE_LEVELS));
}
DEVICE float bulk_weight(u32 kind) {
    return fminf((AT_SURFACE - min(surface_level(kind), AT_SURFACE)) * (1 / SURFACE_LEVELS), 1);
}

// The base of all passes. After `BoundaryValues`, the velocity and pressure columns of a boundary particle
// hold its ghost velocity and extrapolated pressure.
struct Pass {
    static constexpr u32 TILES = WITH_FLUID;
    const Space& space;
    const SphArguments& fluid;
    const SphParams& params = fluid.params;
    uint4* positions = space.positions[space.status->parity];
    uint4* spare = space.positions[space.status->parity ^ 1];

    DEVICE const uint4* staged_positions() const { return positions; }
    DEVICE float4 fetch(u32 index) const {
        return with_w(xyz(__ldg(space.velocities + index)), __ldg(&space.pressures[index].value));
    }
    DEVICE ParticleRecord prepare(const ParticleRecord& self) const { return self; }
    DEVICE bool is_needed(const Tile&) const { return true; }
    DEVICE void prefetch_outputs(u32) const {}
    DEVICE void end_warp() {}
    DEVICE ObjectSet object_set() const { return {fluid.objects, fluid.distances, params.period, params.dt, params.object_grid, fluid.object_lists}; }

    // The position in meters from the origin of the cell grid, within about one period of the box.
    DEVICE float3 world_position(u32 index, uint4 p) const {
        int3 image = space.images[index];
        auto within = [&](int axis, int wraps) {
            return space.cell_grid.copies[axis] ? wraps % int(space.cell_grid.copies[axis]) : wraps;
        };
        i64 q[3];
        unwrap_fixed(space.cell_grid, p,
                     make_int3(within(0, image.x), within(1, image.y), within(2, image.z)), q);
        return make_float3(q[0] * params.fixed_point_unit.x, q[1] * params.fixed_point_unit.y,
                           q[2] * params.fixed_point_unit.z);
    }

    DEVICE const BoundarySite& boundary_site(u32 index) const {
        return fluid.boundary_sites[id_of(space.velocities[index])];
    }
    // The index of the object that a boundary particle belongs to.
    DEVICE u32 owner_of(u32 index, u32 kind) const {
        return surface_of(kind) < SIDES ? surface_of(kind) : boundary_site(index).owner;
    }
    DEVICE float3 arm_of(u32 index, const SphObject& owner) const {
        return to_world(owner, boundary_site(index).position);
    }

    // Writes what the continuity pass stages for a boundary particle.
    DEVICE void stage_boundary(u32 index, uint4 p, float3 velocity, u32 marker = 0) const {
        spare[index] = make_uint4(p.x, p.y, p.z, 0);
        fluid.transport[index] = with_w(velocity, __uint_as_float(p.w & VOLUME | marker | SIGN));
    }

    // Moves a particle. Returns bounds on its displacement since the last rebuild, now and half a drift
    // later, since the lists must be valid at both times.
    DEVICE ParticleDisplacement displace(u32 index, uint4 p, uint3 reference, float3 move) const {
        float3 q = transform(space.cell_grid.to_fixed, move.x, move.y, move.z);
        p = make_uint4(p.x + __float2int_rn(q.x), p.y + __float2int_rn(q.y), p.z + __float2int_rn(q.z), p.w);
        positions[index] = p;
        float3 displacement = transform<float>(space.cell_grid.to_length, int(p.x - reference.x),
                                               int(p.y - reference.y), int(p.z - reference.z));
        float3 ahead = add_scaled(displacement, move, 0.5f / params.support_radius);
        if (fmaxf(dot(displacement, displacement), dot(ahead, ahead)) > params.half_skin2)
            space.status->past_half_skin = 1;
        return displacement_between(space.cell_grid, reference, displacement, ahead);
    }
};
