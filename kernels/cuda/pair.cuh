// The pair laws. Lengths are in units of the longest cutoff. Twins: `engine/src/md/cpu/law.rs`.
//
// `Measured` asks for the energy too, and for a force that stays finite however deep the overlap.
#pragma once
#include "wiring.cuh"

struct LennardJones {
    float repulsion, attraction, cutoff2, force_shift;
    float energy_shift, floor2, unused[2];
};

struct alignas(8) TableLink {
    float inverse_cutoff2;
    u32 first;
};

constexpr u32 TABLE_OCTAVES = 16, TABLE_BITS = 7;

struct PairLaw {
    LennardJones uniform;
    const LennardJones* coefficients;
    const TableLink* links;
    const float4* intervals;
    u64 species;
    Coulomb coulomb;
};

// Meaningless unless `within`.
struct PairTerm {
    bool within;
    float energy, force_over_r;
};

template <bool Measured, bool ForceShifted>
DEVICE PairTerm lennard_jones(float r2, const LennardJones& c) {
    bool within = r2 < c.cutoff2;
    if (Measured) r2 = fmaxf(r2, c.floor2);
    float inv_r2 = reciprocal(r2), inv_r6 = inv_r2 * inv_r2 * inv_r2;
    float force_over_r = fmaf(c.repulsion, inv_r6, -c.attraction) * inv_r6 * inv_r2;
    float energy = fmaf(fmaf(0.5f * c.repulsion, inv_r6, -c.attraction) * inv_r6, 1.0f / 6, -c.energy_shift);
    if (ForceShifted) {
        float inv_r = reciprocal_root(r2);
        force_over_r = fmaf(-c.force_shift, inv_r, force_over_r);
        energy = fmaf(c.force_shift, r2 * inv_r, energy);
    }
    return {within, energy, force_over_r};
}

// One set of coefficients for every pair: they stay in the constant bank.
template <bool ForceShifted>
struct UniformLaw {
    static constexpr bool CHARGED = false;
    const LennardJones& c;
    DEVICE UniformLaw(const PairLaw& law, u32) : c(law.uniform) {}
    template <bool Measured>
    DEVICE PairTerm term(float r2, u32) const { return lennard_jones<Measured, ForceShifted>(r2, c); }
};

template <bool ForceShifted>
struct MixedLaw {
    static constexpr bool CHARGED = false;
    const LennardJones* row;
    DEVICE MixedLaw(const PairLaw& law, u32 species) : row(law.coefficients + species * law.species) {}
    template <bool Measured>
    DEVICE PairTerm term(float r2, u32 other) const {
        const float4* parts = reinterpret_cast<const float4*>(row + other);
        float4 a = __ldg(parts), b = Measured ? __ldg(parts + 1) : float4{};
        return lennard_jones<Measured, ForceShifted>(r2, {a.x, a.y, a.z, a.w, b.x, b.y});
    }
};

// The bits of s = (r / cutoff)² index the table, so intervals narrow towards the core, where
// potentials are steep. An interval holds a parabola for F/r and the energy at its start.
struct TabulatedLaw {
    static constexpr bool CHARGED = false;
    const TableLink* row;
    const float4* intervals;
    DEVICE TabulatedLaw(const PairLaw& law, u32 species) : row(law.links + species * law.species), intervals(law.intervals) {}
    template <bool Measured>
    DEVICE PairTerm term(float r2, u32 other) const {
        constexpr u32 FRACTION = 23 - TABLE_BITS, LOWEST = (127 - TABLE_OCTAVES) << 23;
        uint2 link = __ldg(reinterpret_cast<const uint2*>(row + other));
        float inverse_cutoff2 = __uint_as_float(link.x), s = r2 * inverse_cutoff2;
        bool within = s < 1;
        u32 bits = max(__float_as_uint(s), LOWEST);
        float4 c = {};
        if (within) c = __ldg(intervals + (link.y + ((bits - LOWEST) >> FRACTION)));
        float t = __uint_as_float(0x3f800000 | ((bits << TABLE_BITS) & 0x007fffff)) - 1;
        float half_width = __fdividef(__uint_as_float(bits & 0x7f800000), inverse_cutoff2) / (2 << TABLE_BITS);
        float mean = fmaf(t, fmaf(t, c.z * (1.0f / 3), c.y * 0.5f), c.x);
        return {within, fmaf(-half_width * t, mean, c.w), fmaf(t, fmaf(t, c.z, c.y), c.x)};
    }
};

template <u32 Terms>
DEVICE float polynomial(const float (&coefficients)[TERMS], float u) {
    float sum = coefficients[Terms - 1];
#pragma unroll
    for (int k = Terms - 2; k >= 0; k--) sum = fmaf(sum, u, coefficients[k]);
    return sum;
}

// For unit charges. `bare` is the share of 1/r that is kept.
template <bool Measured, u32 Terms>
DEVICE PairTerm coulomb(float r2, const Coulomb& c, float bare) {
    bool within = r2 < c.cutoff2;
    if (Measured) r2 = fmaxf(r2, 1e-10f);
    float inv_r = reciprocal_root(r2), u = fmaf(r2, c.scale, -1);
    // The approximation is biased, which a sum of many energies would show.
    if (Measured) inv_r = 1 / sqrtf(r2);
    float energy = fmaf(fmaf(c.shift, r2, bare), inv_r, -polynomial<TERMS>(c.energy, u));
    return {within, energy, fmaf(fmaf(bare * inv_r, inv_r, -c.shift), inv_r, -polynomial<Terms>(c.force, u))};
}

// Adds Coulomb's law to another. In place of a species it takes a word that has the charge too.
template <class Base, u32 Terms>
struct ChargedLaw {
    static constexpr bool CHARGED = true;
    Base base;
    const Coulomb& c;
    float charge;
    DEVICE ChargedLaw(const PairLaw& law, u32 word) : base(law, word & SPECIES_BITS), c(law.coulomb), charge(charge_in(word)) {}
    template <bool Measured>
    DEVICE PairTerm term(float r2, u32 word) const {
        PairTerm near = base.template term<Measured>(r2, word & SPECIES_BITS), far = coulomb<Measured, Terms>(r2, c, 1);
        if (!near.within) near.energy = near.force_over_r = 0;
        float product = charge * charge_in(word);
        if (far.within) near = {true, fmaf(product, far.energy, near.energy), fmaf(product, far.force_over_r, near.force_over_r)};
        return {true, near.energy, near.force_over_r};
    }
};

// The same for a step, if there are few species and all cutoffs are one. Its pairs take a quarter fewer instructions.
// A word stands for its charge as it is: a species changes that by under two parts in a million, alike for both atoms.
struct QuickLaw {
    static constexpr bool CHARGED = true;
    const Coulomb& c;
    const float2* row;
    float charge;

    DEVICE static float2* table() {
        __shared__ float2 coefficients[FEW_SPECIES * (FEW_SPECIES + 1)];
        return coefficients;
    }

    // For the whole block. A barrier must follow.
    DEVICE static void stage(const PairLaw& law) {
        for (u32 k = threadIdx.x, species = law.species; k < species * species; k += blockDim.x) {
            table()[k / species * (FEW_SPECIES + 1) + k % species] = make_float2(law.coefficients[k].repulsion, law.coefficients[k].attraction);
        }
    }

    DEVICE QuickLaw(const PairLaw& law, u32 word) : c(law.coulomb), row(table() + (word & SPECIES_BITS) * (FEW_SPECIES + 1)), charge(__uint_as_float(word)) {}
    template <bool Measured>
    DEVICE PairTerm term(float r2, u32 word) const {
        static_assert(!Measured, "it has no energy");
        float2 near = row[word & SPECIES_BITS];
        float inv_r = reciprocal_root(r2), inv_r2 = inv_r * inv_r, inv_r4 = inv_r2 * inv_r2;
        float far = fmaf(inv_r2 - c.shift, inv_r, -polynomial<FEW_TERMS>(c.force, fmaf(r2, 2, -1)));
        return {r2 < 1, 0, fmaf(fmaf(near.x, inv_r4 * inv_r2, -near.y), inv_r4 * inv_r4, charge * __uint_as_float(word) * far)};
    }
};
