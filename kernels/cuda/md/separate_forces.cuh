// The kernels of the force terms that depend on the pair style, in a system with bonds or charges. Forces
// and integration are separate there: the terms accumulate in `MoleculeArgs::forces`, which `rattle.cu` then
// integrates.
#pragma once
#define WARPS 12
#include "md/bonded.cuh"

// Computes the pair and external forces, with threads as `pair_forces.cuh` describes. It overwrites
// `MoleculeArgs::forces`, so it must run before the kernels that add to them.
template <class PairStyle, bool Measured>
DEVICE void add_pair_forces(const Space& space, const MdArgs& md) {
    MdControl& control = control_of(space);
    if (!is_due(control, Measured)) return;
    // Only gravity needs the mass here.
    auto find_mass = [&](uint4, float4 velocity) {
        return has_gravity(md.field) ? mass_of(space, id_of(velocity)) : float2{};
    };
    for_each_atom_force<PairStyle, Measured, TermSums, true>(
        space, md, Measured, find_mass,
        [&](u32 index, uint4 p, float4, float2, const AtomForce& atom_force, TermSums& values) {
            if (Measured) {
                store_energy_and_virial(atom_force, values);
                values.energies[LJ] = (PairStyle::CHARGED ? atom_force.lj_energy : atom_force.energy) / 2;
            }
            if (Measured && PairStyle::CHARGED) {
                float charge = is_frozen(p) ? 0 : space.topology.charges[index];
                double self_energy = double(md.pair.coulomb.self_energy) * charge * charge;
                values.interaction_energy += self_energy;
                values.energies[COULOMB] = atom_force.coulomb_energy / 2 + self_energy;
            }
            md.molecules.forces[index] = make_float4(atom_force.force.x, atom_force.force.y,
                                                     atom_force.force.z, values.interaction_energy);
        });
    if (is_last_block(control.status) && threadIdx.x == 0) control.status.next_tile = 0;
}

// `Base` is the pair style without Coulomb. `PairStyle` is either `Base` or `WithCoulomb<Base>`.
#define DEFINE_KERNELS(Base, PairStyle)                                            \
    MD_KERNEL(step, 2) { add_pair_forces<PairStyle, false>(space, md); }           \
    MD_KERNEL(measure, 2) { add_pair_forces<PairStyle, true>(space, md); }         \
    MD_KERNEL(add_bonded_forces, 2, const __grid_constant__ BondedArgs bonded) {   \
        add_bonded<Base, PairStyle::CHARGED, false>(space, md, bonded);            \
    }                                                                              \
    MD_KERNEL(compute_busy_forces, 3, const __grid_constant__ BondedArgs bonded) { \
        add_bonded<Base, PairStyle::CHARGED, false, true>(space, md, bonded);      \
    }                                                                              \
    MD_KERNEL(measure_bonded, 2, const __grid_constant__ BondedArgs bonded) {      \
        add_bonded<Base, PairStyle::CHARGED, true>(space, md, bonded);             \
    }

// The launch bounds allow more threads than are launched. That limits the kernel to 64 registers per thread,
// which leaves enough for PME's FFT kernels to run beside it.
#define DEFINE_FAST_STEP(Switched)                                                          \
    extern "C" __global__ void __launch_bounds__(512, 2)                                    \
        fast_step(const __grid_constant__ Space space, const __grid_constant__ MdArgs md) { \
        FastLjCoulomb<Switched>::stage(md.pair);                                            \
        add_pair_forces<FastLjCoulomb<Switched>, false>(space, md);                         \
    }
