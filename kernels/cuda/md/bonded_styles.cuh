// The formulas of the bonded styles. Lengths are in units of the longest cutoff.
// CPU twins, with the parameters of each style: `engine/src/md/forces/bonded/styles.rs`.
//
// A style says how many atoms a term has and under which name its energy is reported. Its `force` takes the
// atoms' positions `at`, the parameters `c`, and the number `own` of the atom whose force is wanted. In a
// two-atom term that is always atom 0, which is at the origin.
#pragma once
#include "common/vector.cuh"
#include "md/totals.cuh"

// The energy of a whole term, and its force on one of its atoms.
struct TermForce {
    float energy;
    float3 force;
};

struct HarmonicBond {
    static constexpr u32 ATOMS = 2, ENERGY = BOND;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32, const float* c) {
        float k = c[0], r = sqrtf(dot(at[1], at[1])), stretch = r - c[1];
        return {k / 2 * stretch * stretch, at[1] * (k * stretch / r)};
    }
};

// At or beyond the maximum length the force is NaN, which stops a run. With `Measured` it stays finite, for
// the minimizer.
struct FeneBond {
    static constexpr u32 ATOMS = 2, ENERGY = BOND;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32, const float* c) {
        float k = c[0], max_length2 = c[1], epsilon = c[2], sigma2 = c[3];
        float r2 = dot(at[1], at[1]), slack = 1 - r2 / max_length2;
        slack = Measured ? fmaxf(slack, 1e-3f) : slack > 0 ? slack : __int_as_float(0x7fc00000);
        float energy = -k * max_length2 / 2 * logf(slack), force_over_r = -k / slack;
        // The repulsion ends at r = 2^(1/6) σ.
        if (r2 < 1.25992105f * sigma2) {
            r2 = fmaxf(r2, 1e-3f * sigma2);
            float s2 = sigma2 / r2, s6 = s2 * s2 * s2;
            energy += epsilon * (4 * s6 * (s6 - 1) + 1);
            force_over_r += 24 * epsilon * s6 * (2 * s6 - 1) / r2;
        }
        return {energy, at[1] * -force_over_r};
    }
};

struct HarmonicAngle {
    static constexpr u32 ATOMS = 3, ENERGY = ANGLE;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32 own, const float* c) {
        float k = c[0], theta0 = c[1];
        float3 a = at[0] - at[1], b = at[2] - at[1], normal = cross(a, b);
        float area = sqrtf(dot(normal, normal)), deviation = atan2f(area, dot(a, b)) - theta0,
              scale = -k * deviation / fmaxf(area, 1e-15f);
        float3 first = cross(a, normal) * (scale / dot(a, a)), last = cross(normal, b) * (scale / dot(b, b));
        return {k / 2 * deviation * deviation, own == 0 ? first : own == 2 ? last : (first + last) * -1};
    }
};

struct CosineDihedral {
    static constexpr u32 ATOMS = 4, ENERGY = PROPER;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32 own, const float* c) {
        float k = c[0], multiplicity = c[1], phase = c[2];
        float3 b1 = at[1] - at[0], b2 = at[2] - at[1], b3 = at[3] - at[2], m = cross(b1, b2),
               n = cross(b2, b3);
        float axis2 = dot(b2, b2), axis = sqrtf(axis2), sine, cosine;
        sincospif((multiplicity * atan2f(axis * dot(b1, n), dot(m, n)) - phase) * 0.318309886f, &sine,
                  &cosine);
        float torque = k * multiplicity * sine * axis;
        float3 first = m * (-torque / fmaxf(dot(m, m), 1e-20f)),
               last = n * (torque / fmaxf(dot(n, n), 1e-20f));
        float3 lever = first * (dot(b1, b2) / axis2) - last * (dot(b3, b2) / axis2);
        return {k * (1 + cosine), own == 0   ? first
                                  : own == 1 ? (first + lever) * -1
                                  : own == 2 ? lever - last
                                             : last};
    }
};

template <class... Styles>
struct StyleList {};

// In the order of the CPU's `BondedFormula::ALL`, which a test checks.
using BondedStyles = StyleList<HarmonicBond, FeneBond, HarmonicAngle, CosineDihedral>;
