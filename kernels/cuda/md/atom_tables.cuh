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

struct ClusterGeometry {
    float lengths[MAX_CLUSTER_ATOMS - 1];
    int offsets[MAX_CLUSTER_ATOMS - 1];
    u32 atoms, shape;
};

struct VirtualSite {
    u32 id, parents[3];
    float weights[3], distance;
};

struct MoleculeArgs {
    const ClusterGeometry* clusters;
    float4* forces; // by atom index: the force, and in a measurement the energy
    // In a step, the terms that run beside the pair term leave their forces apart. Either pointer may be
    // null.
    float4* pme_forces;          // by atom index
    float4* busy_forces;         // by id, up to `busy_ids_end`
    float* net_force_correction; // the uniform acceleration that cancels PME's net force
    const uint2*
        centers; // each cluster's central atom and its index; also free atoms, unless `has_free_atoms`
    const VirtualSite* sites;
    const u32* family_starts;
    i64 edges[3];
    float inverse_edges[3]; // both are zero along an axis that is not periodic
    u32 center_count, has_free_atoms, site_count, family_count, busy_ids_end;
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

// The sum of all terms' forces on an atom. In a measurement `w` is its energy.
template <bool Measured>
DEVICE float4 total_force(const MoleculeArgs& molecules, u32 index, u32 id) {
    float4 sum = molecules.forces[index];
    if (Measured) return sum;
    float4 pme = molecules.pme_forces ? molecules.pme_forces[index] : float4{};
    float4 busy = id < molecules.busy_ids_end ? molecules.busy_forces[id] : float4{};
    return make_float4(sum.x + pme.x + busy.x, sum.y + pme.y + busy.y, sum.z + pme.z + busy.z, 0);
}

// The shortest vector that equals `fixed` in the periodic box, in units of the longest cutoff.
DEVICE float3 shortest_vector(const CellGrid& grid, const MoleculeArgs& molecules, const i64 (&fixed)[3]) {
    float d[3];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        int boxes = __float2int_rn(to_float(fixed[axis]) * molecules.inverse_edges[axis]);
        d[axis] = to_float(fixed[axis] - boxes * molecules.edges[axis]);
    }
    return transform(grid.to_length, d[0], d[1], d[2]);
}

// The minimum-image vector from one atom of a molecule to another, in units of the longest cutoff.
DEVICE float3 separation(const Space& space, const MoleculeArgs& molecules, const uint4* positions, u32 from,
                         u32 to) {
    const CellGrid& grid = space.cell_grid;
    int3 wraps = {};
    if (grid.folded) {
        int3 a = space.images[from], b = space.images[to];
        wraps = make_int3(b.x - a.x, b.y - a.y, b.z - a.z);
    }
    i64 start[3], end[3];
    unwrap_fixed(grid, positions[from], {}, start);
    unwrap_fixed(grid, positions[to], wraps, end);
    return shortest_vector(grid, molecules, {end[0] - start[0], end[1] - start[1], end[2] - start[2]});
}
