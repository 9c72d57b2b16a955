// The pair styles. Lengths are in units of the longest cutoff. CPU twins:
// `engine/src/md/forces/pair/simd.rs`.
//
// A thread constructs a style for its own atom and calls `term` for each neighbor. With `Measured`, the
// energy is valid too, and the force stays finite however deep the overlap.
#pragma once
#include "md/atom_tables.cuh"

struct LennardJones {
    float repulsion, attraction, cutoff2, force_shift;
    float energy_shift, min_r2, unused[2];
};

struct alignas(8) PairTableRef {
    float inverse_cutoff2;
    u32 first;
};

constexpr u32 TABLE_OCTAVES = 16, TABLE_BITS = 7;
constexpr u32 NARROW_SPECIES_MASK = 63, COULOMB_COEFFS = 18, FEW_COULOMB_COEFFS = 10, MAX_FAST_CLASSES = 32;

// How a charge and a species share one word of a halo. `src/layout/electrostatics.rs` has the two forms.
struct ChargePacking {
    u32 species_mask, shift, exponent;
    float offset;
};

// The word for a charge that the host has already rounded, with a species of 0.
DEVICE u32 pack_charge(const ChargePacking& packing, float charge) {
    return __float_as_uint(charge + packing.offset) << packing.shift;
}

DEVICE float charge_in(const ChargePacking& packing, u32 word) {
    return __uint_as_float(__funnelshift_r(word & ~packing.species_mask, packing.exponent, packing.shift)) -
           packing.offset;
}

struct CoulombParams {
    float force[COULOMB_COEFFS], energy[COULOMB_COEFFS];
    float cutoff2, scale, shift, self_energy;
    ChargePacking packing;
};

struct SwitchParams {
    float start, inverse_width, repulsion[2], attraction[2];
};

struct PairParams {
    LennardJones uniform;
    const LennardJones* coefficients;
    const PairTableRef* table_refs;
    const float4* intervals;
    u64 species;
    const u32* class_of; // for `FastLjCoulomb`
    const float2* class_coefficients;
    u64 classes;
    CoulombParams coulomb;
    SwitchParams switching;
};

// The energy of a pair, and its force divided by the distance. Both are meaningless unless `within` is set.
struct PairTerm {
    bool within;
    float energy, force_over_r;
    float lj_energy, coulomb_energy; // the two parts of `energy`, which only `WithCoulomb` sets
};

template <bool Measured, bool ForceShifted>
DEVICE PairTerm lennard_jones(float r2, const LennardJones& c) {
    bool within = r2 < c.cutoff2;
    if (Measured) r2 = fmaxf(r2, c.min_r2);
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

// Lennard-Jones with the same coefficients for every pair, which are read from constant memory.
template <bool ForceShifted>
struct UniformLj {
    static constexpr bool CHARGED = false;
    const LennardJones& c;
    DEVICE UniformLj(const PairParams& params, u32) : c(params.uniform) {}
    template <bool Measured>
    DEVICE PairTerm term(float r2, u32) const {
        return lennard_jones<Measured, ForceShifted>(r2, c);
    }
};

// Lennard-Jones with coefficients for each pair of species.
template <bool ForceShifted>
struct MixedLj {
    static constexpr bool CHARGED = false;
    const LennardJones* row;
    DEVICE MixedLj(const PairParams& params, u32 species)
        : row(params.coefficients + species * params.species) {}
    template <bool Measured>
    DEVICE PairTerm term(float r2, u32 other) const {
        const float4* parts = reinterpret_cast<const float4*>(row + other);
        float4 a = __ldg(parts), b = Measured ? __ldg(parts + 1) : float4{};
        return lennard_jones<Measured, ForceShifted>(r2, {a.x, a.y, a.z, a.w, b.x, b.y});
    }
};

// Applies a switching function to the plain Lennard-Jones `term`, whose energy must be valid.
DEVICE PairTerm switched(PairTerm term, float r2, float inv_r, float repulsion, float attraction,
                         const SwitchParams& s) {
    float t = fmaxf(fmaf(r2, inv_r, -s.start), 0);
    if (s.inverse_width != 0) {
        float x = t * s.inverse_width, x2 = x * x;
        float factor = fmaf(x2 * x, fmaf(x, fmaf(x, -6, 15), -10), 1),
              slope = x2 * fmaf(x, fmaf(x, -30, 60), -30) * s.inverse_width;
        return {term.within, term.energy * factor,
                fmaf(term.force_over_r, factor, -term.energy * slope * inv_r)};
    }
    float square = fmaf(repulsion, s.repulsion[0], -attraction * s.attraction[0]),
          cube = fmaf(repulsion, s.repulsion[1], -attraction * s.attraction[1]), t2 = t * t;
    return {term.within, fmaf(-t2 * t, fmaf(t * 0.25f, cube, square * (1.0f / 3)), term.energy),
            fmaf(fmaf(cube, t, square), t2 * inv_r, term.force_over_r)};
}

// Lennard-Jones with coefficients for each pair of species, and a switched potential or force.
struct SwitchedLj : MixedLj<false> {
    const SwitchParams& switching;
    DEVICE SwitchedLj(const PairParams& params, u32 species)
        : MixedLj<false>(params, species), switching(params.switching) {}
    template <bool Measured>
    DEVICE PairTerm term(float r2, u32 other) const {
        float2 c = __ldg(reinterpret_cast<const float2*>(row + other));
        return switched(MixedLj<false>::term<Measured>(r2, other), r2, reciprocal_root(fmaxf(r2, 1e-10f)),
                        c.x, c.y, switching);
    }
};

// Any potential, from a spline table indexed by the bits of s = (r / cutoff)². An interval holds a parabola
// for F/r and the energy at its start. `engine/src/md/forces/pair/table.rs` has the layout.
struct TabulatedPair {
    static constexpr bool CHARGED = false;
    const PairTableRef* row;
    const float4* intervals;
    DEVICE TabulatedPair(const PairParams& params, u32 species)
        : row(params.table_refs + species * params.species), intervals(params.intervals) {}
    template <bool Measured>
    DEVICE PairTerm term(float r2, u32 other) const {
        constexpr u32 FRACTION = 23 - TABLE_BITS, LOWEST = (127 - TABLE_OCTAVES) << 23;
        uint2 table_ref = __ldg(reinterpret_cast<const uint2*>(row + other));
        float inverse_cutoff2 = __uint_as_float(table_ref.x), s = r2 * inverse_cutoff2;
        bool within = s < 1;
        u32 bits = max(__float_as_uint(s), LOWEST);
        float4 c = {};
        if (within) c = __ldg(intervals + (table_ref.y + ((bits - LOWEST) >> FRACTION)));
        float t = __uint_as_float(0x3f800000 | ((bits << TABLE_BITS) & 0x007fffff)) - 1;
        float half_width =
            __fdividef(__uint_as_float(bits & 0x7f800000), inverse_cutoff2) / (2 << TABLE_BITS);
        float mean = fmaf(t, fmaf(t, c.z * (1.0f / 3), c.y * 0.5f), c.x);
        return {within, fmaf(-half_width * t, mean, c.w), fmaf(t, fmaf(t, c.z, c.y), c.x)};
    }
};

template <u32 Coeffs>
DEVICE float polynomial(const float (&coefficients)[COULOMB_COEFFS], float u) {
    float sum = coefficients[Coeffs - 1];
#pragma unroll
    for (int k = Coeffs - 2; k >= 0; k--) sum = fmaf(sum, u, coefficients[k]);
    return sum;
}

// The real-space Coulomb term for unit charges. `coulomb_scale` multiplies only 1/r: it is 1 for an ordinary
// pair, 0 for an exclusion, or the 1-4 scaling.
template <bool Measured, u32 Coeffs>
DEVICE PairTerm coulomb(float r2, const CoulombParams& c, float coulomb_scale) {
    bool within = r2 < c.cutoff2;
    if (Measured) r2 = fmaxf(r2, 1e-10f);
    float inv_r = reciprocal_root(r2), u = fmaf(r2, c.scale, -1);
    // The fast reciprocal square root is biased, which would show in a sum of many energies.
    if (Measured) inv_r = 1 / sqrtf(r2);
    float energy = fmaf(fmaf(c.shift, r2, coulomb_scale), inv_r, -polynomial<COULOMB_COEFFS>(c.energy, u));
    return {within, energy,
            fmaf(fmaf(coulomb_scale * inv_r, inv_r, -c.shift), inv_r, -polynomial<Coeffs>(c.force, u))};
}

// Adds real-space Coulomb to the style `Base`. In place of a species it takes a packed word, which holds the
// charge too (see `ChargePacking`).
template <class Base, u32 Coeffs>
struct WithCoulomb {
    static constexpr bool CHARGED = true;
    Base base;
    const CoulombParams& c;
    float charge;
    DEVICE WithCoulomb(const PairParams& params, u32 word)
        : base(params, word & params.coulomb.packing.species_mask),
          c(params.coulomb),
          charge(charge_in(c.packing, word)) {}
    DEVICE static u32 pack(const PairParams& params, u32 species, float charge) {
        return species | pack_charge(params.coulomb.packing, charge);
    }

    template <bool Measured>
    DEVICE PairTerm term(float r2, u32 word) const {
        PairTerm lj = base.template term<Measured>(r2, word & c.packing.species_mask);
        if (!lj.within) lj.energy = lj.force_over_r = 0;
        PairTerm unit = coulomb<Measured, Coeffs>(r2, c, 1);
        float product = charge * charge_in(c.packing, word);
        PairTerm sum = {true, lj.energy, lj.force_over_r, lj.energy, 0};
        if (unit.within)
            sum = {true, fmaf(product, unit.energy, lj.energy),
                   fmaf(product, unit.force_over_r, lj.force_over_r), lj.energy, product * unit.energy};
        return sum;
    }
};

// Lennard-Jones plus Coulomb, forces only, with a quarter fewer instructions per pair than `WithCoulomb`. It
// needs a single cutoff, and at most `MAX_FAST_CLASSES` classes of species with equal coefficients. A packed
// word holds the class, and is used as the charge without masking that out. This changes the charge by under
// four parts in a million, and in the same way for both atoms of a pair.
template <bool Switched>
struct FastLjCoulomb {
    static constexpr bool CHARGED = true;
    static constexpr u32 MASK = MAX_FAST_CLASSES - 1;
    // Four consecutive classes, such as those of a solvent, then have their coefficients in different banks.
    static constexpr u32 ROW = MAX_FAST_CLASSES + 4;
    const PairParams& params;
    u32 row; // an address in shared memory
    float charge;

    DEVICE static float2* table() {
        __shared__ float2 coefficients[MAX_FAST_CLASSES * ROW];
        return coefficients;
    }
    // Copies the coefficients to shared memory. The whole block must call it, and a barrier must follow.
    DEVICE static void stage(const PairParams& params) {
        for (u32 k = threadIdx.x, classes = params.classes; k < classes * classes; k += blockDim.x) {
            table()[k / classes * ROW + k % classes] = params.class_coefficients[k];
        }
    }
    DEVICE static u32 pack(const PairParams& params, u32 species, float charge) {
        return (__float_as_uint(charge) & ~MASK) | __ldg(params.class_of + species);
    }
    DEVICE FastLjCoulomb(const PairParams& params, u32 word)
        : params(params),
          row(__cvta_generic_to_shared(table() + (word & MASK) * ROW)),
          charge(__uint_as_float(word)) {}

    template <bool Measured>
    DEVICE PairTerm term(float r2, u32 word) const {
        static_assert(!Measured, "it has no energy");
        const CoulombParams& c = params.coulomb;
        float2 short_range;
        // Left to itself, the compiler computes the row's address again for every pair.
        asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];"
                     : "=f"(short_range.x), "=f"(short_range.y)
                     : "r"(row + 8 * (word & MASK)));
        float inv_r = reciprocal_root(r2), inv_r2 = inv_r * inv_r, inv_r4 = inv_r2 * inv_r2,
              inv_r6 = inv_r4 * inv_r2;
        float electrostatic =
            charge * __uint_as_float(word) *
            fmaf(inv_r2 - c.shift, inv_r, -polynomial<FEW_COULOMB_COEFFS>(c.force, fmaf(r2, 2, -1)));
        float lj = fmaf(short_range.x, inv_r6, -short_range.y);
        if (!Switched) return {r2 < 1, 0, fmaf(lj, inv_r4 * inv_r4, electrostatic)};
        PairTerm plain = {true, fmaf(0.5f * short_range.x, inv_r6, -short_range.y) * inv_r6 * (1.0f / 6),
                          lj * (inv_r4 * inv_r4)};
        return {r2 < 1, 0,
                switched(plain, r2, inv_r, short_range.x, short_range.y, params.switching).force_over_r +
                    electrostatic};
    }
};
