// The fused kernels of a system without bonds or charges: one launch computes the pair forces and then
// integrates or measures. Threads take the atoms as `pair_forces.cuh` describes.
#pragma once
#include "md/verlet.cuh"

// What a thread loads of its atom after the pair forces. The loads are issued together.
struct OwnAtom {
    uint4 position;
    float4 stored;
    uint3 reference;
    float2 mass; // and its inverse

    DEVICE OwnAtom(const Space& space, const MdArgs& md, const uint4* positions, u32 index)
        : position(__ldg(positions + index)),
          stored(space.velocities[index]),
          reference(space.reference_positions[index]),
          mass(__ldg(md.species_masses + species_of(position))) {}
};

// One step of velocity Verlet.
template <class PairStyle>
DEVICE void step_with(const Space& space, const MdArgs& md, u32 lane_bits) {
    MdControl& control = control_of(space);
    bool was_due = for_each_atom_force<PairStyle, Wanted::FORCES, StepSums<float>>(
        space, md, lane_bits, md.integrator.thermostat.kind >= BUSSI,
        [&](u32 index) { prefetch(space.velocities + index), prefetch(space.reference_positions + index); },
        [&](u32 index, AtomForce& atom_force, StepSums<float>& values) {
            uint4* moved = space.positions[control.status.parity ^ 1];
            auto [p, stored, reference, mass] =
                OwnAtom(space, md, space.positions[control.status.parity], index);
            if (is_frozen(p)) {
                moved[index] = moved_with_group(space, md, index, p);
                return;
            }
            add_external_forces<false>(space, md, index, p, mass.x, atom_force);
            float3 a = scaled(atom_force.force, mass.y);
            drift(space, md.integrator, moved, index, p, reference, id_of(stored), mass.x,
                  half_step_velocity(space, md, p, stored, a, mass.y), a, values);
        });
    if (was_due) end_step(control, md);
}

// Sums the fields of `layout::Totals`, and leaves each atom's force and pair energy in the spare position
// column. It does not change the trajectory.
template <class PairStyle>
DEVICE void measure_with(const Space& space, const MdArgs& md) {
    MdControl& control = control_of(space);
    float4* forces = reinterpret_cast<float4*>(space.positions[control.status.parity ^ 1]);
    float largest = 0;
    bool was_due = for_each_atom_force<PairStyle, Wanted::ALL, AtomSums>(
        space, md, space.shape.lane_bits, true, [&](u32 index) { prefetch(space.velocities + index); },
        [&](u32 index, AtomForce& atom_force, AtomSums& values) {
            auto [p, stored, reference, mass] =
                OwnAtom(space, md, space.positions[control.status.parity], index);
            if (!is_frozen(p)) add_external_forces<true>(space, md, index, p, mass.x, atom_force);
            forces[index] = make_float4(atom_force.force.x, atom_force.force.y, atom_force.force.z,
                                        float(atom_force.energy / 2) + atom_force.many_body_energy);
            store_energy_and_virial(atom_force, values);
            float length;
            float3 capped_force = capped(atom_force.force, md.integrator.force_cap, length);
            if (!isfinite(length)) raise_fault(control.status, UNSTABLE, id_of(stored));
            if (is_frozen(p)) return;
            add_kinetic_terms(values, mass.x,
                              on_step_velocity(xyz(stored), scaled(atom_force.force, mass.y),
                                               md.integrator.thermostat, control.pending),
                              capped_force);
            largest = fmaxf(largest, length);
        });
    if (was_due) end_measuring(control, md, largest);
}

// One step of the minimizer, along the forces that `measure` left. One thread per atom, in place.
extern "C" __global__ void minimize_step(const __grid_constant__ Space space,
                                         const __grid_constant__ MdArgs md, MinimizerStep minimizer_step) {
    KernelStatus& status = *space.status;
    uint4* positions = space.positions[status.parity];
    const float4* forces = reinterpret_cast<float4*>(space.positions[status.parity ^ 1]);
    FOR_EACH(i, space.count) {
        uint4 p = positions[i];
        if (is_frozen(p) || is_ghost(space, i)) continue;
        float length;
        float4 stored = space.velocities[i];
        float3 f = capped(xyz(forces[i]), md.integrator.force_cap, length);
        float3 v = capped(
            add_scaled(scaled(xyz(stored), minimizer_step.velocity_factor), f, minimizer_step.force_factor),
            minimizer_step.max_speed, length);
        space.velocities[i] = make_float4(v.x, v.y, v.z, stored.w);
        positions[i] =
            displaced(space, md.integrator, p, space.reference_positions[i], scaled(v, minimizer_step.dt));
    }
    if (is_last_block(status.finished_blocks) && threadIdx.x == 0) finish_launch(status);
}

// `crowded_step` is `shared_step` in fewer registers. An H100 then holds all tiles of 32,000 atoms at once,
// which saves an eighth of a step, but 4,000 atoms would lose a fourteenth.
#define DEFINE_KERNELS(PairStyle)                                                \
    MD_KERNEL(step, 64) { step_with<PairStyle>(space, md, 0); }                  \
    MD_KERNEL(shared_step, 64) { step_with<PairStyle>(space, md, SHARE_BITS); }  \
    MD_KERNEL(crowded_step, 48) { step_with<PairStyle>(space, md, SHARE_BITS); } \
    MD_KERNEL(measure, 64) { measure_with<PairStyle>(space, md); }
