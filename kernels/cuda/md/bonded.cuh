// The bonded force term: the corrections for exclusions, the scaled (1-4) pairs, and the bonded terms of
// every style. CPU twin: `engine/src/md/forces/bonded/term.rs`.
//
// An atom evaluates every term that it is part of, and keeps only the force on itself, so no two threads
// write the same force. It has `lanes` consecutive threads, which take its terms in turn. A term whose atoms
// are all frozen counts for nothing. `src/layout/force_field.rs` describes the arrays.
#pragma once
#include "md/bonded_styles.cuh"
#include "md/pair_forces.cuh"

constexpr u32 MAX_BONDED_STYLES = 16;

// The array of one style. Its pointers are null if the system does not use the style.
struct BondedArrayArgs {
    const u32* starts;
    const int* records;
    const float* params;
};

struct BondedArgs {
    BondedArrayArgs arrays[MAX_BONDED_STYLES];
    // If there are busy atoms, a step visits only those, and leaves their forces in
    // `MoleculeArgs::busy_forces`.
    const u32* busy_ids;
    // By id: the position and the charge. The position is a fraction of the box, so the difference of two
    // gives the minimum image. An axis that is not periodic counts as far longer than any bonded term.
    uint4* busy_atoms;
    InverseLength busy_inverse_edges[3];
    float busy_unit[3]; // the edges, in fixed-point units, over 2³²
    u32 busy_count, lanes, unused;
};

// One thread's atom, with the sums of its terms so far. With `Busy`, partners are read from `busy_atoms`.
template <bool Measured, bool Busy>
struct BondedAtom {
    const Space& space;
    const MdArgs& md;
    const uint4* positions;
    u32 own_lane, lanes, index, id, template_index;
    float3 force;
    TermSums sums;
    const uint4* busy_atoms;
    uint4 own_copy;
    float3 busy_unit;

    struct Partner {
        float3 vector;
        float charge;
        bool is_frozen;
    };

    // A step ignores the force on a frozen atom, so with `Busy` none needs to count as frozen.
    DEVICE Partner partner(int offset) const {
        if (Busy) {
            uint4 other = __ldg(busy_atoms + (id + offset));
            return {
                transform(space.cell_grid.to_length, int(other.x - own_copy.x) * busy_unit.x,
                          int(other.y - own_copy.y) * busy_unit.y, int(other.z - own_copy.z) * busy_unit.z),
                __uint_as_float(other.w), false};
        }
        u32 other = space.topology.index_of[id + offset];
        return {separation(space, md.molecules, positions, index, other), space.topology.charges[other],
                is_frozen(positions[other])};
    }

    // Adds a term's force, and the atom's share of its energy and virial. `position_sum` is the sum of the
    // positions of the term's atoms, relative to this one.
    DEVICE void add(const TermForce& term, u32 atoms, float3 position_sum) {
        force = force + term.force;
        if (!Measured) return;
        sums.interaction_energy += double(term.energy) / atoms;
        add_outer_product(sums.virial, to_double(position_sum) * (-1.0 / atoms), to_double(term.force));
    }

    // A pair that is not in the neighbor lists. Only the 1/r of its Coulomb term is scaled: the Ewald or
    // reaction-field correction applies in full, as it does to every other pair.
    template <class Base, bool Charged>
    DEVICE void add_exception(PairException exception) {
        Partner other = partner(exception.offset);
        float3 d = other.vector;
        if (other.is_frozen && is_frozen(positions[index])) return;
        float r2 = dot(d, d), energy = 0, force_over_r = 0;
        if (exception.pair_scale != 0) {
            PairTerm unscaled =
                Base(md.pair, species_of(positions[index]))
                    .template term<Measured>(
                        r2, species_of(positions[space.topology.index_of[id + exception.offset]]));
            if (unscaled.within)
                energy = exception.pair_scale * unscaled.energy,
                force_over_r = exception.pair_scale * unscaled.force_over_r;
            if (Measured) sums.energies[LJ_14] += double(energy) / 2;
        }
        if (Charged) {
            PairTerm unit = coulomb<true, COULOMB_COEFFS>(r2, md.pair.coulomb, exception.coulomb_scale);
            if (!unit.within)
                unit.energy = (exception.coulomb_scale - 1) / sqrtf(r2), unit.force_over_r = unit.energy / r2;
            float product = space.topology.charges[index] * other.charge;
            energy = fmaf(product, unit.energy, energy),
            force_over_r = fmaf(product, unit.force_over_r, force_over_r);
            if (Measured) {
                float direct = exception.coulomb_scale / sqrtf(fmaxf(r2, 1e-10f));
                sums.energies[COULOMB_14] += double(product * direct) / 2;
                sums.energies[COULOMB] += double(product * (unit.energy - direct)) / 2;
            }
        }
        add({energy, d * -force_over_r}, 2, d);
    }

    template <class Style>
    DEVICE void add_style(const BondedArrayArgs& array) {
        if (!array.starts) return;
        for (u32 k = array.starts[template_index] + own_lane, end = array.starts[template_index + 1]; k < end;
             k += lanes) {
            const int* record = array.records + u64(k) * (1 + Style::ATOMS);
            float3 at[Style::ATOMS] = {}, position_sum = {};
            u32 own = 0;
            bool are_all_frozen = !Busy && is_frozen(positions[index]);
#pragma unroll
            for (u32 atom = Style::ATOMS == 2; atom < Style::ATOMS; atom++) {
                if (Style::ATOMS > 2 && !record[1 + atom]) {
                    own = atom;
                    // Reading its own copy is cheaper for a busy atom than diverging from the other lanes.
                    if (!Busy) continue;
                }
                Partner other = partner(record[1 + atom]);
                at[atom] = other.vector;
                position_sum = position_sum + at[atom];
                are_all_frozen = are_all_frozen && other.is_frozen;
            }
            if (are_all_frozen) continue;
            TermForce term = Style::template force<Measured>(at, own, array.params + record[0]);
            add(term, Style::ATOMS, position_sum);
            if (Measured) sums.energies[Style::ENERGY] += double(term.energy) / Style::ATOMS;
        }
    }

    template <class... Styles>
    DEVICE void add_styles(const BondedArgs& bonded, StyleList<Styles...>) {
        static_assert(sizeof...(Styles) <= MAX_BONDED_STYLES, "the arguments have an array for each style");
        u32 style = 0;
        (add_style<Styles>(bonded.arrays[style++]), ...);
    }
};

// `Base` is the pair style without Coulomb, which the scaled pairs use.
template <class Base, bool Charged, bool Measured, bool Busy = false>
DEVICE void add_bonded(const Space& space, const MdArgs& md, const BondedArgs& bonded) {
    __shared__ FieldSums<TermSums> sums;
    MdControl& control = control_of(space);
    if (!is_due(control, Measured)) return;
    if (Measured) sums.clear();

    u32 count = Busy ? bonded.busy_count : space.count, lanes = bonded.lanes, lane_bits = __ffs(lanes) - 1;
    // A warp takes 32 / `lanes` atoms at a time.
    u32 per_warp = 32 >> lane_bits, atoms_per_launch = gridDim.x * (blockDim.x >> lane_bits);
    for (u32 first = (blockIdx.x * warps() + warp()) * per_warp; first < count; first += atoms_per_launch) {
        u32 number = first + (lane() >> lane_bits);
        BondedAtom<Measured, Busy> atom = {space, md, space.positions[control.status.parity],
                                           lane() & (lanes - 1), lanes};
        if (number < count) {
            atom.id = Busy ? bonded.busy_ids[number] : id_of(space.velocities[number]);
            atom.index = Busy ? space.topology.index_of[atom.id] : number;
            if (Busy) {
                atom.busy_atoms = bonded.busy_atoms, atom.own_copy = bonded.busy_atoms[atom.id];
                atom.busy_unit = make_float3(bonded.busy_unit[0], bonded.busy_unit[1], bonded.busy_unit[2]);
            }
            atom.template_index = space.topology.template_atom_of[atom.id];
            const TemplateAtom& own = space.topology.template_atoms[atom.template_index];
            for (u32 k = (Measured ? own.first : own.first_active) + atom.own_lane, end = own.end_excluded;
                 k < end; k += lanes) {
                atom.template add_exception<Base, Charged>(space.topology.exceptions[k]);
            }
            atom.add_styles(bonded, BondedStyles{});
        }
        float3 force = atom.force;
        double energy = atom.sums.interaction_energy;
        for (u32 distance = lanes / 2; distance; distance /= 2) {
            force = force + make_float3(__shfl_xor_sync(ALL_LANES, force.x, distance),
                                        __shfl_xor_sync(ALL_LANES, force.y, distance),
                                        __shfl_xor_sync(ALL_LANES, force.z, distance));
            if (Measured) energy += __shfl_xor_sync(ALL_LANES, energy, distance);
        }
        if (number < count && atom.own_lane == 0) {
            float4& sum = Busy ? md.molecules.busy_forces[atom.id] : md.molecules.forces[atom.index];
            float4 before = Busy ? float4{} : sum;
            force = add_scaled(xyz(before), force, 1 / md.field.cutoff);
            sum = make_float4(force.x, force.y, force.z, Measured ? float(before.w + energy) : 0);
        }
        if (Measured) sums.add(atom.sums);
    }
    if (Measured) sums.flush(control.sums);
}

MD_KERNEL(copy_busy_atoms, 64, const __grid_constant__ BondedArgs bonded) {
    if (!is_due(control_of(space), false)) return;
    FOR_EACH(number, bonded.busy_count) {
        u32 id = bonded.busy_ids[number], index = space.topology.index_of[id];
        i64 fixed[3];
        unwrap_fixed(space.cell_grid, space.positions[space.status->parity][index], space.images[index],
                     fixed);
        auto along = [&](int axis) { return fraction_of(fixed[axis], bonded.busy_inverse_edges[axis]); };
        bonded.busy_atoms[id] =
            make_uint4(along(0), along(1), along(2), __float_as_uint(space.topology.charges[index]));
    }
}
