// What the kernels of the many-body potentials share. They run before the pair kernel, which takes their
// forces from `MdArgs::many_body`. `src/layout/many_body.rs` describes the tables.
//
// Lengths are in units of the longest cutoff. An atom whose species the potential does not cover is staged far
// away, like the dummy slots, so that the loops over neighbors need not test for it.
#pragma once
#include "md/pair_forces.cuh"

constexpr u32 ELEMENT_BITS = 4, MAX_ELEMENTS = 1 << ELEMENT_BITS, NO_ELEMENT = 255;

// Rust twin, with the fields' meanings: `src/md/many_body.rs`.
struct ManyBodyArgs {
    const unsigned char* element_of;
    const float4 *embedding, *densities, *pairs;
    const float2* step_densities;
    const float4* step_slopes;
    float* embedding_slopes;
    const float* params;
    const double* precise_params;
    double inverse_density_step;
    float inverse_distance_step, step_scale, cutoff2, density_scale;
    u32 elements, density_intervals, distance_intervals, step_intervals;
};

#define MANY_BODY_KERNEL(name, registers) \
    MD_KERNEL(name, registers, const __grid_constant__ ManyBodyArgs term)

// The sums of one atom. Unlike those of `AtomForce`, the energy and the virial are the atom's own share.
struct ManyBodySums {
    float3 force;
    float virial[6];
    double energy;
};

DEVICE void add_virial(float (&virial)[6], float3 arm, float3 force) {
    float products[][2] = {{arm.x, force.x}, {arm.y, force.y}, {arm.z, force.z},
                           {arm.x, force.y}, {arm.x, force.z}, {arm.y, force.z}};
#pragma unroll
    for (int k = 0; k < 6; k++) virial[k] = fmaf(products[k][0], products[k][1], virial[k]);
}

// One pass over the atoms of the potential. A halo slot's `w` is `word(element, fetch(index))`.
// `sum(atom, halo, list)` walks a list, and `finish(index, sums)` gets the sums of all lanes of an atom. For an
// atom that the potential does not cover, those are zero.
template <Wanted What, class Fetch, class Word, class Sum, class Finish>
DEVICE void many_body_pass(const Space& space, const MdArgs& md, const ManyBodyArgs& term, Fetch fetch,
                           Word word, Sum sum, Finish finish) {
    using Values = std::conditional_t<What == Wanted::ALL, TermSums, VirialSums>;
    __shared__ FieldSums<Values> totals;
    MdControl& control = control_of(space);
    bool due = is_due(control, What != Wanted::FORCES);
    if (What != Wanted::FORCES) totals.clear();
    auto stage = [&](const Tile& tile, const uint4* positions, float4* halo) {
        if (threadIdx.x < DUMMY_SLOTS) halo[threadIdx.x] = make_float4(FAR_AWAY, FAR_AWAY, FAR_AWAY, 0);
        for_each_in_halo(space.cell_grid, tile, positions, fetch,
                         [&](const HaloRun&, u32 slot, int3 q, uint4 p, auto fetched) {
                             float3 r = What == Wanted::ALL
                                            ? transform<double>(space.cell_grid.to_length_f64, q.x, q.y, q.z)
                                            : transform<float>(space.cell_grid.to_length, q.x, q.y, q.z);
                             u32 element = term.element_of ? __ldg(term.element_of + species_of(p)) : 0;
                             bool is_covered = element != NO_ELEMENT;
                             halo[slot] =
                                 make_float4(is_covered ? r.x : FAR_AWAY, r.y, r.z,
                                             __uint_as_float(is_covered ? word(element, fetched) : 0));
                         });
    };
    for_each_listed_atom<ManyBodySums>(
        space, due, space.shape.lane_bits, stage,
        [&](OwnedParticle me, auto halo, AtomList list) {
            return halo.at(me.slot, 0).x == FAR_AWAY ? ManyBodySums{} : sum(me, halo, list);
        },
        [&](bool is_owner, u32 index, ManyBodySums& sums) {
            for (u32 distance = 1; distance >> space.shape.lane_bits == 0; distance *= 2) {
                auto join = [&](auto&... values) {
                    ((values += __shfl_xor_sync(ALL_LANES, values, distance)), ...);
                };
                join(sums.force.x, sums.force.y, sums.force.z);
                if (What == Wanted::ALL) join(sums.energy);
#pragma unroll
                for (int k = 0; k < 6 && What != Wanted::FORCES; k++) join(sums.virial[k]);
            }
            Values values = {};
            if (is_owner) {
                finish(index, sums);
#pragma unroll
                for (int k = 0; k < 6; k++) values.virial[k] = sums.virial[k];
                if constexpr (What == Wanted::ALL) {
                    values.interaction_energy = values.energies[MANY_BODY] = sums.energy;
                    add_atom_virial(md, index, sums.virial, 1);
                }
            }
            if (What != Wanted::FORCES) totals.add(values);
        });
    if (!due) return;
    if (What != Wanted::FORCES) totals.flush(control.sums);
    bool has_drawn = control.status.tiles > gridDim.x;
    if (has_drawn && is_last_block(control.status.finished_blocks, false) && threadIdx.x == 0)
        control.status.next_tile = 0;
}

DEVICE u32 element_in(float4 staged) { return __float_as_uint(staged.w) % MAX_ELEMENTS; }

DEVICE void raise_unstable(const Space& space, u32 index) {
    raise_fault(*space.status, UNSTABLE, id_of(space.velocities[index]));
}
