// The fused kernels of a system without bonds or charges: one launch computes the pair forces and then
// integrates or measures. One block takes one tile and one thread one atom, as `pair_forces.cuh` describes.
#pragma once
#include "md/verlet.cuh"

// Without bonds or charges, an atom has the mass of its species.
DEVICE auto species_mass(const MdArgs& md) {
    return [&md](uint4 position, float4) { return __ldg(md.species_masses + species_of(position)); };
}

// One step of velocity Verlet.
template <class PairStyle>
DEVICE void step_with(const Space& space, const MdArgs& md) {
    MdControl& control = control_of(space);
    if (!is_due(control, false)) return;
    uint4* moved = space.positions[control.status.parity ^ 1];
    for_each_atom_force<PairStyle, false, StepSums<float>>(
        space, md, md.integrator.thermostat.kind >= BUSSI, species_mass(md),
        [&](u32 index, uint4 p, float4 stored, float2 mass, const AtomForce& atom_force,
            StepSums<float>& values) {
            if (is_frozen(p)) {
                moved[index] = p;
                return;
            }
            float3 a = scaled(atom_force.force, mass.y);
            drift(space, md.integrator, moved, index, p, id_of(stored), mass.x,
                  half_step_velocity(space, md, stored, a, mass.y), a, values);
        });
    end_step(control, md);
}

// Sums the fields of `layout::Totals`, and leaves each atom's force and pair energy in the spare position
// column. It does not change the trajectory.
template <class PairStyle>
DEVICE void measure_with(const Space& space, const MdArgs& md) {
    MdControl& control = control_of(space);
    if (!is_due(control, true)) return;
    float4* forces = reinterpret_cast<float4*>(space.positions[control.status.parity ^ 1]);
    float largest = 0;
    for_each_atom_force<PairStyle, true, AtomSums>(
        space, md, true, species_mass(md),
        [&](u32 index, uint4 p, float4 stored, float2 mass, const AtomForce& atom_force, AtomSums& values) {
            forces[index] = make_float4(atom_force.force.x, atom_force.force.y, atom_force.force.z,
                                        atom_force.energy / 2);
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
    end_measuring(control, largest);
}

// One step of the minimizer, along the forces that `measure` left. One thread per atom, in place.
extern "C" __global__ void minimize_step(const __grid_constant__ Space space,
                                         const __grid_constant__ MdArgs md, MinimizerStep minimizer_step) {
    KernelStatus& status = *space.status;
    uint4* positions = space.positions[status.parity];
    const float4* forces = reinterpret_cast<float4*>(space.positions[status.parity ^ 1]);
    FOR_EACH(i, space.count) {
        uint4 p = positions[i];
        if (is_frozen(p)) continue;
        float length;
        float4 stored = space.velocities[i];
        float3 f = capped(xyz(forces[i]), md.integrator.force_cap, length);
        float3 v = capped(
            add_scaled(scaled(xyz(stored), minimizer_step.velocity_factor), f, minimizer_step.force_factor),
            minimizer_step.max_speed, length);
        space.velocities[i] = make_float4(v.x, v.y, v.z, stored.w);
        positions[i] = displaced(space, md.integrator, i, p, scaled(v, minimizer_step.dt));
    }
    if (is_last_block(status) && threadIdx.x == 0) finish_launch(status);
}

// Each pair style has its own PTX file, so that the driver compiles only the one that a run uses.
#define DEFINE_KERNELS(PairStyle)                           \
    MD_KERNEL(step, 4) { step_with<PairStyle>(space, md); } \
    MD_KERNEL(measure, 4) { measure_with<PairStyle>(space, md); }
