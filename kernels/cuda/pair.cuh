// The pair laws. Lengths are in units of the longest cutoff. Twins: `engine/src/md/cpu/law.rs`.
//
// `Measured` asks for the energy too, and for a force that stays finite however deep the overlap.
#pragma once
#include "space.cuh"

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
    const LennardJones& c;
    DEVICE UniformLaw(const PairLaw& law, u32) : c(law.uniform) {}
    template <bool Measured>
    DEVICE PairTerm term(float r2, u32) const { return lennard_jones<Measured, ForceShifted>(r2, c); }
};

template <bool ForceShifted>
struct MixedLaw {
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
