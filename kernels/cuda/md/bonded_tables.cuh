// The tables of bonded terms, exclusions, charges and constraints. Each struct has a Rust twin in
// `src/layout/molecule.rs`, which describes the layout, or in `src/md/molecules.rs`.
#pragma once
#include "common/space.cuh"

constexpr u32 SPECIES_MASK = 63, COULOMB_COEFFS = 18, FEW_COULOMB_COEFFS = 10, MAX_FAST_SPECIES = 16, MAX_CLUSTER_ATOMS = 5, UNCONSTRAINED = ~0u, SATELLITE = ~1u;

struct TemplateAtom {
    float charge;
    u32 first, first_active, first_bonded, end, cluster;
};

struct TermRef {
    int offsets[4];
    u32 term;
};

enum TermStyle : u32 { EXCLUDED_PAIR, HARMONIC, FENE, ANGLE, DIHEDRAL };

struct TermParams {
    u32 style;
    float values[4];
};

enum ClusterShape : u32 { STAR, BENT, LINEAR };

struct ConstraintCluster {
    double lengths[MAX_CLUSTER_ATOMS - 1];
    int offsets[MAX_CLUSTER_ATOMS - 1];
    u32 atoms, shape;
};

struct CoulombParams {
    float force[COULOMB_COEFFS], energy[COULOMB_COEFFS];
    float cutoff2, scale, shift, own;
};

struct MoleculeArgs {
    const TermParams* terms;
    const ConstraintCluster* clusters;
    float4* forces; // by atom index: the force, and in a measurement the energy
    float* net_force_correction; // the uniform acceleration that cancels PME's net force
    const u32* centers; // the ids of the constraint clusters' central atoms
    i64 edges[3];
    u32 center_count, has_free_atoms;
};

DEVICE const TemplateAtom& template_atom_of(const Space& space, u32 id) { return space.topology.template_atoms[space.topology.template_atom_of[id]]; }
// The charge in a halo's packed word, without the bits of the species.
DEVICE float charge_in(u32 word) { return __uint_as_float(word & ~SPECIES_MASK); }

// The minimum-image vector from one atom of a molecule to another, in units of the longest cutoff.
DEVICE double3 separation(const Space& space, const MoleculeArgs& molecules, const uint4* positions, u32 from, u32 to) {
    i64 start[3], end[3];
    unwrap_fixed(space.cell_grid, positions[from], space.images[from], start);
    unwrap_fixed(space.cell_grid, positions[to], space.images[to], end);
    double d[3] = {};
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        i64 fixed = end[axis] - start[axis], edge = molecules.edges[axis];
        if (edge && 2 * llabs(fixed) > edge) fixed -= edge * llrintf(float(fixed) / float(edge));
#pragma unroll
        for (int c = 0; c < 3; c++) d[c] = fma(double(fixed), space.cell_grid.to_length_f64[axis][c], d[c]);
    }
    return make_double3(d[0], d[1], d[2]);
}
