// The formulas of the bonded styles. Lengths are in units of the longest cutoff.
// CPU twins, with the parameters of each style: `engine/src/md/forces/bonded/formulas.rs`.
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
              scale = -k * deviation * reciprocal(fmaxf(area, 1e-15f));
        float3 first = cross(a, normal) * (scale * reciprocal(dot(a, a))),
               last = cross(normal, b) * (scale * reciprocal(dot(b, b)));
        return {k / 2 * deviation * deviation, own == 0 ? first : own == 2 ? last : (first + last) * -1};
    }
};

// The dihedral angle of the four atoms from `First` on, and the forces of a torque about their axis.
template <u32 First>
struct Dihedral {
    float angle;
    float3 first, last, lever;
    template <u32 Atoms>
    DEVICE Dihedral(const float3 (&at)[Atoms]) {
        float3 b1 = at[First + 1] - at[First], b2 = at[First + 2] - at[First + 1],
               b3 = at[First + 3] - at[First + 2], m = cross(b1, b2), n = cross(b2, b3);
        float axis2 = dot(b2, b2), inverse_axis2 = reciprocal(axis2), axis = axis2 * reciprocal_root(axis2);
        angle = atan2f(axis * dot(b1, n), dot(m, n));
        first = m * (-axis * reciprocal(fmaxf(dot(m, m), 1e-20f))),
        last = n * (axis * reciprocal(fmaxf(dot(n, n), 1e-20f)));
        lever = first * (dot(b1, b2) * inverse_axis2) - last * (dot(b3, b2) * inverse_axis2);
    }
    // The force on atom `own` of the term, if `torque` is minus the energy's derivative by the angle.
    DEVICE float3 force(u32 own, float torque) const {
        u32 k = own - First;
        float of_first = k == 0   ? torque
                         : k == 1 ? -torque
                                  : 0,
              of_last = k == 3   ? torque
                        : k == 2 ? -torque
                                 : 0;
        return add_scaled(add_scaled(first * of_first, last, of_last), lever,
                          k == 1   ? -torque
                          : k == 2 ? torque
                                   : 0);
    }
};

constexpr float INVERSE_PI = 0.318309886f, TAU = 6.28318531f;

struct CosineDihedral {
    static constexpr u32 ATOMS = 4, ENERGY = PROPER;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32 own, const float* c) {
        float k = c[0], multiplicity = c[1], phase = c[2], sine, cosine;
        Dihedral<0> dihedral(at);
        sincospif((multiplicity * dihedral.angle - phase) * INVERSE_PI, &sine, &cosine);
        return {k * (1 + cosine), dihedral.force(own, k * multiplicity * sine)};
    }
};

struct RyckaertBellemans {
    static constexpr u32 ATOMS = 4, ENERGY = PROPER;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32 own, const float* c) {
        Dihedral<0> dihedral(at);
        float sine, cosine, energy = c[5], slope = 0;
        sincospif(dihedral.angle * INVERSE_PI, &sine, &cosine);
#pragma unroll
        for (int power = 4; power >= 0; power--)
            slope = fmaf(slope, -cosine, energy), energy = fmaf(energy, -cosine, c[power]);
        return {energy, dihedral.force(own, -slope * sine)};
    }
};

struct CosineImproper {
    static constexpr u32 ATOMS = 4, ENERGY = IMPROPER;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32 own, const float* c) {
        return CosineDihedral::force<Measured>(at, own, c);
    }
};

struct HarmonicImproper {
    static constexpr u32 ATOMS = 4, ENERGY = IMPROPER;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32 own, const float* c) {
        Dihedral<0> dihedral(at);
        float k = c[0], is_unsigned = c[2],
              deviation = dihedral.angle - (is_unsigned != 0 ? copysignf(c[1], dihedral.angle) : c[1]);
        deviation -= TAU * rintf(deviation / TAU);
        return {k / 2 * deviation * deviation, dihedral.force(own, -k * deviation)};
    }
};

struct UreyBradley {
    static constexpr u32 ATOMS = 3, ENERGY = UREY_BRADLEY;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32 own, const float* c) {
        float3 ends[2] = {{}, at[2] - at[0]};
        TermForce spring = HarmonicBond::force<Measured>(ends, 0, c);
        return {spring.energy, spring.force * (1.0f - own)};
    }
};

// The cubic Hermite interpolation at `t` of `ends`, which are the value and the slope at 0 and then at 1.
// Returns the value and the slope.
DEVICE float2 hermite(float4 ends, float t) {
    float rise = ends.z - ends.x, square = 3 * rise - 2 * ends.y - ends.w, cube = ends.y + ends.w - 2 * rise;
    return {fmaf(t, fmaf(t, fmaf(t, cube, square), ends.y), ends.x),
            fmaf(t, fmaf(t, 3 * cube, 2 * square), ends.y)};
}

struct Cmap {
    static constexpr u32 ATOMS = 5, ENERGY = CMAP;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32 own, const float* c) {
        Dihedral<0> phi(at);
        Dihedral<1> psi(at);
        u32 size = c[0];
        float per_radian = size / TAU, x = fmaf(phi.angle, per_radian, 1.5f * size),
              y = fmaf(psi.angle, per_radian, 1.5f * size);
        u32 i = x, j = y;
        float2 value[2], slope[2]; // along ψ, at the two ends of the interval of φ
#pragma unroll
        for (u32 end = 0; end < 2; end++) {
            const float *row = c + 1 + 4 * size * ((i + end) % size), *a = row + 4 * (j % size),
                        *b = row + 4 * ((j + 1) % size);
            value[end] = hermite({a[0], a[2], b[0], b[2]}, y - j),
            slope[end] = hermite({a[1], a[3], b[1], b[3]}, y - j);
        }
        float2 along_phi = hermite({value[0].x, slope[0].x, value[1].x, slope[1].x}, x - i);
        float by_psi = hermite({value[0].y, slope[0].y, value[1].y, slope[1].y}, x - i).x;
        return {along_phi.x,
                phi.force(own, -along_phi.y * per_radian) + psi.force(own, -by_psi * per_radian)};
    }
};

struct LjPair {
    static constexpr u32 ATOMS = 2, ENERGY = LJ_14;
    template <bool Measured>
    DEVICE static TermForce force(const float3 (&at)[ATOMS], u32, const float* c) {
        float inv_r2 = 1 / fmaxf(dot(at[1], at[1]), 1e-4f), inv_r6 = inv_r2 * inv_r2 * inv_r2;
        float repulsion = c[0] * inv_r6 * inv_r6, attraction = c[1] * inv_r6;
        return {repulsion - attraction, at[1] * ((6 * attraction - 12 * repulsion) * inv_r2)};
    }
};

template <class... Styles>
struct StyleList {};
// In the order of the CPU's `BondedFormula::ALL`, which a test checks.
using BondedStyles = StyleList<HarmonicBond, FeneBond, HarmonicAngle, CosineDihedral, RyckaertBellemans,
                               CosineImproper, HarmonicImproper, UreyBradley, Cmap, LjPair>;
