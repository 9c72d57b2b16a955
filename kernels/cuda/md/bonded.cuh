// The force kernels of a system with bonds or charges: first the pair forces, then bonds, angles, dihedrals,
// 1-4 pairs and the corrections for excluded pairs. CPU twin: `engine/src/md/forces/bonded/styles.rs`.
//
// Forces accumulate in `MoleculeArgs::forces`, which `rattle.cu` then integrates. In the bonded kernel one
// thread takes one atom, evaluates every term that the atom is part of, and keeps only the force on that
// atom, so no two threads write the same force.
#pragma once
#define WARPS 12
#include "md/pair_forces.cuh"
#include "common/vector.cuh"

// The energy of a whole term, and its force on one of its atoms.
struct TermForce {
    float energy;
    float3 force;
};

// The FENE bond with its WCA repulsion (Kremer and Grest 1990, doi:10.1063/1.458541). `c` is k, the maximum
// length squared, ε and σ². At or beyond the maximum length the force is NaN, which stops a run. With
// `Measured` it stays finite, for the minimizer.
template <bool Measured>
DEVICE PairTerm fene(float r2, const float (&c)[4]) {
    float slack = 1 - r2 / c[1];
    slack = Measured ? fmaxf(slack, 1e-3f) : slack > 0 ? slack : __int_as_float(0x7fc00000);
    PairTerm term = {true, -c[0] * c[1] / 2 * logf(slack), -c[0] / slack};
    if (r2 >= 1.25992105f * c[3]) return term;
    r2 = fmaxf(r2, 1e-3f * c[3]);
    float s2 = c[3] / r2, s6 = s2 * s2 * s2;
    return {true, term.energy + c[2] * (4 * s6 * (s6 - 1) + 1), term.force_over_r + 24 * c[2] * s6 * (2 * s6 - 1) / r2};
}

// The harmonic angle, U = k (θ − θ₀)² / 2, with k and θ₀ in `c`. Returns the force on atom `own` of the
// three.
DEVICE TermForce angle(const float3 (&at)[4], u32 own, const float (&c)[4]) {
    float3 a = at[0] - at[1], b = at[2] - at[1], normal = cross(a, b);
    float area = sqrtf(dot(normal, normal)), deviation = atan2f(area, dot(a, b)) - c[1], scale = -c[0] * deviation / fmaxf(area, 1e-15f);
    float3 first = cross(a, normal) * (scale / dot(a, a)), last = cross(normal, b) * (scale / dot(b, b));
    return {c[0] / 2 * deviation * deviation, own == 0 ? first : own == 2 ? last : (first + last) * -1};
}

// The periodic dihedral, U = k (1 + cos(n φ − phase)), with k, n and the phase in `c`. The derivatives are
// those of Blondel and Karplus 1996, J. Comput. Chem. 17, 1132.
DEVICE TermForce dihedral(const float3 (&at)[4], u32 own, const float (&c)[4]) {
    float3 b1 = at[1] - at[0], b2 = at[2] - at[1], b3 = at[3] - at[2], m = cross(b1, b2), n = cross(b2, b3);
    float axis2 = dot(b2, b2), axis = sqrtf(axis2), sine, cosine;
    sincospif((c[1] * atan2f(axis * dot(b1, n), dot(m, n)) - c[2]) * 0.318309886f, &sine, &cosine);
    float torque = c[0] * c[1] * sine * axis;
    float3 first = m * (-torque / fmaxf(dot(m, m), 1e-20f)), last = n * (torque / fmaxf(dot(n, n), 1e-20f));
    float3 lever = first * (dot(b1, b2) / axis2) - last * (dot(b3, b2) / axis2);
    return {c[0] * (1 + cosine), own == 0 ? first : own == 1 ? (first + lever) * -1 : own == 2 ? lever - last : last};
}

// A pair that is excluded from the neighbor lists. `c[0]` scales the pair potential and `c[1]` the Coulomb
// 1/r; the Ewald or reaction-field correction applies in full, as it does to every other pair.
template <class Base, bool Charged, bool Measured>
DEVICE PairTerm scaled_pair(const Space& space, const PairParams& pair_style, const uint4* positions, u32 self, u32 other, float r2, const float (&c)[4]) {
    PairTerm term = {};
    if (c[0] != 0) {
        PairTerm unscaled = Base(pair_style, species_of(positions[self])).template term<Measured>(r2, species_of(positions[other]));
        if (unscaled.within) term = {true, c[0] * unscaled.energy, c[0] * unscaled.force_over_r};
    }
    if (!Charged) return term;
    PairTerm electrostatic = coulomb<true, COULOMB_COEFFS>(r2, pair_style.coulomb, c[1]);
    if (!electrostatic.within) electrostatic.energy = (c[1] - 1) / sqrtf(r2), electrostatic.force_over_r = electrostatic.energy / r2;
    float product = space.topology.charges[self] * space.topology.charges[other];
    return {true, fmaf(product, electrostatic.energy, term.energy), fmaf(product, electrostatic.force_over_r, term.force_over_r)};
}

template <class Base, bool Charged, bool Measured>
DEVICE void add_bonded(const Space& space, const MdArgs& md) {
    __shared__ Sums<FORCE_SUMS> sums;
    MdControl& control = control_of(space);
    if (!is_due(control, Measured)) return;
    const uint4* positions = space.positions[control.status.parity];
    const MoleculeArgs& molecules = md.molecules;
    if (Measured) sums.clear();
    FOR_EACH(self, (space.count + 31) & ~31u) {
        double values[FORCE_SUMS] = {};
        u32 id = self < space.count ? id_of(space.velocities[self]) : 0;
        TemplateAtom template_atom = self < space.count ? template_atom_of(space, id) : TemplateAtom{};
        float3 force = {};
        u32 first = Measured ? template_atom.first : template_atom.first_active;
        bool is_self_frozen = first < template_atom.end && is_frozen(positions[self]);
        for (u32 k = first; k < template_atom.end; k++) {
            TermRef term_ref = space.topology.term_refs[k];
            TermParams term = molecules.terms[term_ref.term];
            u32 atoms = term.style == DIHEDRAL ? 4 : term.style == ANGLE ? 3 : 2, own = 0, other = self;
            float3 at[4] = {};
            bool are_all_frozen = is_self_frozen;
#pragma unroll
            for (u32 a = 0; a < 4; a++) {
                if (a >= atoms) break;
                if (!term_ref.offsets[a]) own = a;
                else at[a] = to_float(separation(space, molecules, positions, self, other = space.topology.index_of[id + term_ref.offsets[a]]));
                are_all_frozen = are_all_frozen && is_frozen(positions[other]);
            }
            if (are_all_frozen) continue;
            TermForce term_force;
            if (atoms == 2) {
                float r2 = dot(at[1], at[1]), r = sqrtf(r2), stretch = r - term.values[1];
                PairTerm pair = term.style == EXCLUDED_PAIR   ? scaled_pair<Base, Charged, Measured>(space, md.pair_style, positions, self, other, r2, term.values)
                                : term.style == FENE ? fene<Measured>(r2, term.values)
                                                     : PairTerm{true, term.values[0] / 2 * stretch * stretch, -term.values[0] * stretch / r};
                term_force = {pair.energy, at[1] * -pair.force_over_r};
            } else {
                term_force = atoms == 3 ? angle(at, own, term.values) : dihedral(at, own, term.values);
            }
            force = force + term_force.force;
            if (!Measured) continue;
            values[0] += double(term_force.energy) / atoms;
            add_outer_product(values + 2, to_double(at[0] + at[1] + at[2] + at[3]) * (-1.0 / atoms), to_double(term_force.force));
        }
        if (first < template_atom.end) {
            float4 before = molecules.forces[self];
            force = add_scaled(xyz(before), force, 1 / md.field.cutoff);
            molecules.forces[self] = make_float4(force.x, force.y, force.z, before.w + values[0]);
        }
        if (Measured) sums.add(values);
    }
    if (Measured) sums.flush(control.sums);
}

// Computes the pair and external forces. It overwrites `MoleculeArgs::forces`, so it must run before the
// kernels that add to them.
template <class PairStyle, bool Measured>
DEVICE void add_pair_forces(const Space& space, const MdArgs& md) {
    MdControl& control = control_of(space);
    if (!is_due(control, Measured)) return;
    for_each_atom_force<PairStyle, Measured, double, FORCE_SUMS>(space, md, Measured,
        [&](u32 index, uint4 p, float4, float2, const AtomForce& atom_force, double (&values)[FORCE_SUMS]) {
        if (Measured) store_energy_and_virial(atom_force, values);
        if (Measured && PairStyle::CHARGED && !is_frozen(p)) values[0] += double(md.pair_style.coulomb.own) * space.topology.charges[index] * space.topology.charges[index];
        md.molecules.forces[index] = make_float4(atom_force.force.x, atom_force.force.y, atom_force.force.z, values[0]);
    });
    if (is_last_block(control.status) && threadIdx.x == 0) control.status.next_tile = 0;
}

// `Base` is the pair style without Coulomb. `PairStyle` is either `Base` or `WithCoulomb<Base>`.
#define DEFINE_KERNELS(Base, PairStyle)                                                                     \
    MD_KERNEL(step, 2) { add_pair_forces<PairStyle, false>(space, md); }                             \
    MD_KERNEL(measure, 2) { add_pair_forces<PairStyle, true>(space, md); }                           \
    MD_KERNEL(add_bonded_forces, 2) { add_bonded<Base, PairStyle::CHARGED, false>(space, md); }         \
    MD_KERNEL(measure_bonded, 2) { add_bonded<Base, PairStyle::CHARGED, true>(space, md); }
