// The kernels of an SPH step, in the order in which they run. `pass.cuh` says how a pass is driven.
#pragma once
#include "sph/surface_tension.cuh"
#include "sph/boundary_values.cuh"
#include "sph/momentum.cuh"
#include "sph/loads.cuh"
#include "sph/continuity.cuh"

#define PASS_KERNEL(name)                                        \
    extern "C" __global__ void __launch_bounds__(SPH_THREADS, 2) \
        name(const __grid_constant__ Space space, const __grid_constant__ SphArguments fluid)

// The passes before continuity do nothing while the lists are stale; the host then rebuilds and relaunches.
template <class Kind>
DEVICE void run_if_lists_valid(const Space& space, const SphArguments& fluid) {
    if (space.status->stale || space.status->fault) return;
    Kind pass = {{space, fluid}};
    run_pass(space, pass);
}

// Resets the displacement bounds and restages the boundary particles. One thread per patch and per particle.
extern "C" __global__ void reset_after_rebuild(const __grid_constant__ Space space,
                                               const __grid_constant__ SphArguments fluid) {
    Pass pass = {space, fluid};
    if (blockIdx.x == 0 && threadIdx.x == 0) space.status->past_half_skin = 0;
    FOR_EACH(patch, patch_count(space.cell_grid)) fluid.displacement_bounds[patch] = {};
    FOR_EACH(i, space.count) {
        uint4 p = pass.positions[i];
        if (!is_fluid(p.w)) pass.stage_boundary(i, p, {});
    }
}

PASS_KERNEL(surface_normals) { run_if_lists_valid<SurfaceNormals>(space, fluid); }
PASS_KERNEL(surface_tension) { run_if_lists_valid<SurfaceTension>(space, fluid); }
PASS_KERNEL(boundary_values) { run_if_lists_valid<BoundaryValues>(space, fluid); }

template <bool AllTerms, bool AlongZ>
DEVICE void run_momentum(const Space& space, const SphArguments& fluid) {
    if (space.status->stale || space.status->fault) return;
    MomentumPass<AllTerms, AlongZ> pass = {{{space, fluid}}};
    run_pass(space, pass);
    for (u32 distance = 16; distance; distance /= 2) {
        pass.max_speed2 = fmaxf(pass.max_speed2, __shfl_xor_sync(ALL_LANES, pass.max_speed2, distance));
        pass.max_acceleration2 =
            fmaxf(pass.max_acceleration2, __shfl_xor_sync(ALL_LANES, pass.max_acceleration2, distance));
    }
    if (lane()) return;
    atomicMax(&fluid.reductions->max_speed2, __float_as_uint(pass.max_speed2));
    atomicMax(&fluid.reductions->max_acceleration2, __float_as_uint(pass.max_acceleration2));
}

PASS_KERNEL(forces) { run_momentum<false, false>(space, fluid); }
PASS_KERNEL(forces_along_z) { run_momentum<false, true>(space, fluid); }
PASS_KERNEL(forces_with_all_terms) { run_momentum<true, false>(space, fluid); }

PASS_KERNEL(loads) {
    __shared__ FixedLoad block_loads[SHARED_LOADS];
    if (space.status->stale || space.status->fault) return;
    u32 words = min(fluid.params.first_tool, SHARED_LOADS) * LOAD_WORDS;
    for (u32 k = threadIdx.x; k < words; k += blockDim.x) words_of(block_loads)[k] = 0;
    __syncthreads();
    SolidLoads pass = {{{space, fluid}}, block_loads};
    run_pass(space, pass);
    for (u32 k = threadIdx.x; k < words; k += blockDim.x) {
        if (words_of(block_loads)[k]) atomicAdd(&words_of(fluid.loads)[k], words_of(block_loads)[k]);
    }
}

// Moves boundary particles with their solids, and stages their velocities for the continuity pass.
// One thread per particle, in whole warps.
extern "C" __global__ void move_boundary(const __grid_constant__ Space space,
                                         const __grid_constant__ SphArguments fluid) {
    Pass pass = {space, fluid};
    FOR_EACH(i, (space.count + 31) & ~31u) {
        uint4 p = i < space.count ? pass.positions[i] : uint4{};
        ParticleDisplacement moved = {};
        if (!is_fluid(p.w) && p.w != REMOVED && !is_ghost(space, i) &&
            fluid.objects[pass.owner_of(i, p.w)].flags & MOVES) {
            const SphObject& owner = fluid.objects[pass.owner_of(i, p.w)];
            float3 arm = pass.arm_of(i, owner);
            pass.stage_boundary(
                i, p,
                velocity_at(owner, add_scaled(arm, cross(owner.angular_velocity, arm), -fluid.params.dt / 2)),
                __float_as_uint(fluid.transport[i].w) & NARROW);
            moved = pass.displace(
                i, p, space.reference_positions[i],
                minimum_image(owner.center + arm - pass.world_position(i, p), fluid.params.period));
        }
        record_displacements(fluid.displacement_bounds, moved);
    }
}

PASS_KERNEL(continuity) {
    SphReductions& reductions = *fluid.reductions;
    FOR_EACH(k, fluid.params.first_tool * LOAD_WORDS) words_of(fluid.loads)[k] = 0;
    FOR_EACH(k, MAX_INLETS) reductions.inlets[k] = {};
    FOR_EACH(k, WALL_SUMS) reductions.walls[k] = {};
    FOR_EACH(k, 1)
    reductions.max_speed2 = reductions.max_acceleration2 = reductions.work = 0, reductions.unstable_id = ~0u;
    Continuity pass = {{space, fluid}};
    run_pass(space, pass);
}
