// The kernels of the force terms that depend on the pair style, in a system with bonds or charges. Forces
// and integration are separate there: the terms accumulate in `MoleculeArgs::forces`, which `rattle.cu` then
// integrates.
#pragma once

#include "md/bonded.cuh"

// Computes the pair and external forces, with threads as `pair_forces.cuh` describes. It overwrites
// `MoleculeArgs::forces`, so it must run before the kernels that add to them.
template <class PairStyle, Wanted What>
DEVICE void add_pair_forces(const Space& space, const MdArgs& md) {
    constexpr bool MEASURED = What == Wanted::ALL;
    using Values = std::conditional_t<MEASURED, TermSums, VirialSums>;
    for_each_atom_force<PairStyle, What, Values>(
        space, md, space.shape.lane_bits, What != Wanted::FORCES, [](u32) {},
        [&](u32 index, AtomForce& atom_force, Values& values) {
            uint4 p = {};
            const MechanicsParams& mechanics = md.integrator.mechanics;
            if (MEASURED || has_gravity(md.field) || md.field.walled_sides || mechanics.group_count ||
                mechanics.indenter.stiffness) {
                p = space.positions[space.status->parity][index];
                float mass = has_gravity(md.field) ? mass_of(space, id_of(space.velocities[index])).x : 0;
                if (!is_frozen(p)) add_external_forces<MEASURED>(space, md, index, p, mass, atom_force);
            }
            float energy = 0;
            if constexpr (MEASURED) {
                store_energy_and_virial(atom_force, values);
                values.energies[LJ] = (PairStyle::CHARGED ? atom_force.lj_energy : atom_force.energy) / 2;
                if (PairStyle::CHARGED) {
                    float charge = is_frozen(p) ? 0 : space.topology.charges[index];
                    double self_energy = double(md.pair.coulomb.self_energy) * charge * charge;
                    values.interaction_energy += self_energy;
                    values.energies[COULOMB] = atom_force.coulomb_energy / 2 + self_energy;
                }
                energy = float(values.interaction_energy) + atom_force.many_body_energy;
            } else {
                for (int k = 0; k < 6; k++) values.virial[k] = atom_force.virial[k] / 2;
            }
            md.molecules.forces[index] =
                make_float4(atom_force.force.x, atom_force.force.y, atom_force.force.z, energy);
        });
}

// `Base` is the pair style without Coulomb. `PairStyle` is either `Base` or `WithCoulomb<Base>`.
#define DEFINE_KERNELS(Base, PairStyle)                                             \
    MD_KERNEL(step, 64) { add_pair_forces<PairStyle, Wanted::FORCES>(space, md); }  \
    MD_KERNEL(measure, 80) { add_pair_forces<PairStyle, Wanted::ALL>(space, md); }  \
    MD_KERNEL(add_bonded_forces, 64, const __grid_constant__ BondedArgs bonded) {   \
        add_bonded<Base, PairStyle::CHARGED, false>(space, md, bonded);             \
    }                                                                               \
    MD_KERNEL(compute_busy_forces, 64, const __grid_constant__ BondedArgs bonded) { \
        add_bonded<Base, PairStyle::CHARGED, false, true>(space, md, bonded);       \
    }                                                                               \
    MD_KERNEL(measure_bonded, 128, const __grid_constant__ BondedArgs bonded) {     \
        add_bonded<Base, PairStyle::CHARGED, true>(space, md, bonded);              \
    }

// `fast_virial` is for a barostat, which needs no energies.
#define DEFINE_FAST_STEP(Switched)                                           \
    MD_KERNEL(fast_step, 64) {                                               \
        FastLjCoulomb<Switched>::stage(md.pair);                             \
        add_pair_forces<FastLjCoulomb<Switched>, Wanted::FORCES>(space, md); \
    }                                                                        \
    MD_KERNEL(fast_virial, 64) {                                             \
        FastLjCoulomb<Switched>::stage(md.pair);                             \
        add_pair_forces<FastLjCoulomb<Switched>, Wanted::VIRIAL>(space, md); \
    }
