// Each atom's own mass, charge, exclusions and constraints. `src/layout/atom_tables.rs` describes the layout.
#pragma once
#include "common/space.cuh"

constexpr u32 MAX_CLUSTER_ATOMS = 5, UNCONSTRAINED = ~0u, SATELLITE = ~1u, VIRTUAL_SITE = ~2u;

struct TemplateAtom {
    float mass, inverse_mass, charge;
    u32 cluster, first, first_active, end_excluded, end;
};

struct PairException {
    int offset;
    float pair_scale, coulomb_scale;
};

enum ClusterShape : u32 { STAR, BENT, LINEAR };

struct ConstraintCluster {
    double lengths[MAX_CLUSTER_ATOMS - 1];
    int offsets[MAX_CLUSTER_ATOMS - 1];
    u32 atoms, shape;
};

struct VirtualSite {
    u32 id, parents[3];
    float weights[3], distance;
};

struct MoleculeArgs {
    const ConstraintCluster* clusters;
    float4* forces;              // by atom index: the force, and in a measurement the energy
    float* net_force_correction; // the uniform acceleration that cancels PME's net force
    const uint2*
        centers; // each cluster's central atom and its index; also free atoms, unless `has_free_atoms`
    const VirtualSite* sites;
    const u32* family_starts;
    i64 edges[3];
    u32 center_count, has_free_atoms, site_count, family_count;
};

DEVICE const TemplateAtom& template_atom_of(const Space& space, u32 id) {
    return space.topology.template_atoms[space.topology.template_atom_of[id]];
}

// An atom's mass and its inverse.
DEVICE float2 mass_of(const Space& space, u32 id) {
    return __ldg(reinterpret_cast<const float2*>(&template_atom_of(space, id)));
}

DEVICE void add_force(const MoleculeArgs& molecules, u32 index, float3 force) {
    float4 sum = molecules.forces[index];
    molecules.forces[index] = make_float4(sum.x + force.x, sum.y + force.y, sum.z + force.z, sum.w);
}

// The minimum-image vector from one atom of a molecule to another, in units of the longest cutoff.
DEVICE double3 separation(const Space& space, const MoleculeArgs& molecules, const uint4* positions, u32 from,
                          u32 to) {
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
