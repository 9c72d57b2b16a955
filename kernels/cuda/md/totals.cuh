// What the kernels of a step or a measurement sum over the atoms, and where those sums go.
//
// `MdControl::sums` has one reproducible sum (see `common/sums.cuh`) for each number of `Totals`. A kernel
// fills one of the structs below for each atom. Each has the layout of a stretch of `Totals`, from `FIRST`
// on.
#pragma once
#include <cstddef>

#include "common/sums.cuh"

enum EnergyTerm : u32 {
    BOND,
    ANGLE,
    UREY_BRADLEY,
    PROPER,
    IMPROPER,
    CMAP,
    LJ_14,
    COULOMB_14,
    LJ,
    COULOMB,
    RESTRAINT,
    MANY_BODY,
    ENERGY_TERMS
};
constexpr u32 MAX_RESTRAINTS = 8;

struct Totals {
    double energies[ENERGY_TERMS];
    double interaction_energy, external_energy, virial[6];
    double kinetic_tensor[6], momentum[3], power, force2, speed2;
    double restraint_distances[MAX_RESTRAINTS];
    double largest_force; // a maximum, which `MdControl` keeps apart from the sums
};

#define SUM_INDEX(field) (offsetof(Totals, field) / sizeof(double))
constexpr u32 TOTAL_SUMS = ENERGY_TERMS + 20 + MAX_RESTRAINTS;
static_assert(TOTAL_SUMS == SUM_INDEX(largest_force), "all fields before it are sums");

// What a force term adds to a measurement.
struct TermSums {
    using Real = double;
    static constexpr u32 FIRST = SUM_INDEX(energies);
    double energies[ENERGY_TERMS];
    double interaction_energy, external_energy, virial[6];
};

// What the pair term adds to a measurement of the pressure alone.
struct VirialSums {
    using Real = float;
    static constexpr u32 FIRST = SUM_INDEX(virial);
    float virial[6];
};

// What the last kernel of a measurement adds.
struct AtomSums {
    using Real = double;
    static constexpr u32 FIRST = SUM_INDEX(interaction_energy);
    double interaction_energy, external_energy, virial[6];
    double kinetic_tensor[6], momentum[3], power, force2, speed2;
};

// The sums that a global thermostat needs. A step computes no `Totals`, so these reuse its first entries.
// `kinetic` is the half-step kinetic energy, and `excess` its mean excess over the on-step value.
template <class Number>
struct StepSums {
    using Real = Number;
    static constexpr u32 FIRST = 0;
    Real momentum[3], kinetic, excess;
};

// A block's running sums of every field of `Values`.
template <class Values>
struct FieldSums {
    using Real = typename Values::Real;
    static constexpr u32 COUNT = sizeof(Values) / sizeof(Real);
    static_assert(COUNT <= 32, "a lane keeps one sum");
    Sums<COUNT> sums;

    DEVICE void clear() { sums.clear(); }
    DEVICE void add(const Values& values) { sums.add(reinterpret_cast<const Real(&)[COUNT]>(values)); }
    DEVICE void flush(i64 (*totals)[LIMBS]) { sums.flush(totals + Values::FIRST); }
};
