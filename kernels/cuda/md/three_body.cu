// The Tersoff and Stillinger-Weber potentials. CPU twins, with the formulas: `bonds.rs`, `tersoff.rs` and
// `stillinger_weber.rs` in `engine/src/md/forces/many_body/`.
//
// One thread takes one atom, and computes the gradient of that atom's energy with respect to each of its
// bonds. It adds the forces to both ends of the bond as integers, so their order does not matter. A halo
// slot's `w` holds the atom's index and its element. A measurement of the energy is in double precision.
#include "md/many_body.cuh"

constexpr u32 MAX_BONDS = 64, THREE_BODY_PARAMS = 16;
// A measurement caps each force at this, so that the sums cannot overflow however deep the overlap.
constexpr float LARGEST_BOND_FORCE = 1e9;

template <class Real>
struct Bond {
    Real x, y, z; // the direction from the central atom
    Real r, inverse_r;
    u32 element;
};

// `slope` is that of the energy along the bond, and `weight` is what the style keeps for its angular terms.
template <class Real>
struct RadialTerm {
    Real energy, slope, weight;
};

// The slopes are with respect to the first bond's length, and to the cosine of the angle.
template <class Real>
struct AngularTerm {
    Real energy, slope, cosine_slope;
};

template <class Real>
DEVICE Real cosine_between(const Bond<Real>& a, const Bond<Real>& b) {
    return fma(a.z, b.z, fma(a.y, b.y, a.x * b.x));
}

DEVICE float inverse(float x) { return reciprocal(x); }
DEVICE double inverse(double x) { return 1 / x; }
DEVICE float inverse_root(float x) { return reciprocal_root(x); }
DEVICE double inverse_root(double x) { return rsqrt(x); }

// The parameters of the triplets that have one element at their center.
template <class Params, bool IsPure>
struct Triplets {
    const Params* __restrict__ first;
    u32 elements;
    DEVICE const Params& at(u32 j, u32 k) const { return first[IsPure ? 0 : j * elements + k]; }
};

template <class Real>
struct Tersoff {
    struct alignas(16) Params {
        Real bond_range2, cutoff, switch_start, inverse_width;
        Real gamma, c2_over_d2, d2, cos_theta0, lambda3, is_cubic;
        Real n, beta, lambda2, attraction, lambda1, repulsion;
    };
    struct Value {
        Real value, slope;
    };
    struct Zeta {
        Real value, by_bond, by_other, by_cosine;
    };

    static DEVICE Value cutoff_function(const Params& p, Real r) {
        if (r <= p.switch_start) return {1, 0};
        if (r >= p.cutoff) return {0, 0};
        Real sine, cosine;
        sincospi((r - p.switch_start) * p.inverse_width, &sine, &cosine);
        return {(1 + cosine) / 2, Real(-1.5707963267948966) * p.inverse_width * sine};
    }

    // What the bond `other` adds to ζ of `bond`.
    static DEVICE Zeta zeta(const Params& p, const Bond<Real>& bond, const Bond<Real>& other, Real cosine) {
        Value cutoff = cutoff_function(p, other.r);
        Real h = cosine - p.cos_theta0, share = inverse(fma(h, h, p.d2)),
             scale = p.gamma * p.c2_over_d2 * share;
        Real angular = fma(scale * h, h, p.gamma), angular_slope = 2 * scale * share * p.d2 * h;
        Real radial = 1, radial_slope = 0;
        if (p.lambda3 != 0) {
            Real x = p.lambda3 * (bond.r - other.r), square = p.is_cubic != 0 ? x * x : 1;
            radial = exp(fmin(x * square, Real(69)));
            radial_slope = radial * p.lambda3 * square * (p.is_cubic != 0 ? 3 : 1);
        }
        Real by_bond = cutoff.value * angular * radial_slope;
        return {cutoff.value * angular * radial, by_bond, fma(cutoff.slope * angular, radial, -by_bond),
                cutoff.value * angular_slope * radial};
    }

    template <class All, class Others>
    static DEVICE RadialTerm<Real> radial(All triplets, const Bond<Real>& bond, Others for_each_other) {
        const Params& p = triplets.at(bond.element, bond.element);
        if (bond.r >= p.cutoff) return {};
        Real sum = 0;
        for_each_other([&](const Bond<Real>& other) {
            sum += zeta(triplets.at(bond.element, other.element), bond, other, cosine_between(bond, other))
                       .value;
        });
        Real order = 1, order_slope = 0;
        if (p.beta * sum > Real(1e-30)) {
            Real power = p.n * log(p.beta * sum), small = exp(-fabs(power));
            order = exp(-(fmax(power, Real(0)) + log1p(small)) * inverse(2 * p.n));
            order_slope = -order * (power > 0 ? 1 : small) * inverse((1 + small) * 2 * sum);
        }
        Value cutoff = cutoff_function(p, bond.r);
        Real repulsion = p.repulsion / 2 * exp(-p.lambda1 * bond.r);
        Real attraction = p.attraction / 2 * exp(-p.lambda2 * bond.r),
             energy = repulsion - order * attraction;
        return {
            cutoff.value * energy,
            cutoff.slope * energy + cutoff.value * (p.lambda2 * order * attraction - p.lambda1 * repulsion),
            -cutoff.value * attraction * order_slope};
    }

    template <class All>
    static DEVICE AngularTerm<Real> angular(All triplets, const Bond<Real>& bond, const Bond<Real>& other,
                                            Real cosine, Real weight, Real other_weight) {
        Zeta own = zeta(triplets.at(bond.element, other.element), bond, other, cosine);
        Zeta theirs = zeta(triplets.at(other.element, bond.element), other, bond, cosine);
        return {0, fma(weight, own.by_bond, other_weight * theirs.by_other),
                fma(weight, own.by_cosine, other_weight * theirs.by_cosine)};
    }
};

template <class Real>
struct StillingerWeber {
    struct alignas(16) Params {
        Real bond_range2, range, sigma, gamma_sigma, pair_scale, b, p, q, strength, cos_theta0, unused[6];
    };

    template <class All, class Others>
    static DEVICE RadialTerm<Real> radial(All triplets, const Bond<Real>& bond, Others) {
        const Params& p = triplets.at(bond.element, bond.element);
        Real to_range = inverse(fmin(bond.r - p.range, Real(-1e-6))),
             logarithm = log(p.sigma * bond.inverse_r);
        Real repulsion = p.b * exp(p.p * logarithm), attraction = exp(p.q * logarithm);
        Real decay = p.pair_scale / 2 * exp(p.sigma * to_range), energy = (repulsion - attraction) * decay;
        return {energy,
                (p.q * attraction - p.p * repulsion) * bond.inverse_r * decay -
                    energy * p.sigma * to_range * to_range,
                exp(p.gamma_sigma * to_range)};
    }

    template <class All>
    static DEVICE AngularTerm<Real> angular(All triplets, const Bond<Real>& bond, const Bond<Real>& other,
                                            Real cosine, Real weight, Real other_weight) {
        const Params& pair = triplets.at(bond.element, bond.element);
        Real to_range = inverse(fmin(bond.r - pair.range, Real(-1e-6))), energy = 0, cosine_slope = 0;
        auto add_half = [&](const Params& p) {
            Real h = cosine - p.cos_theta0, factor = p.strength * weight * other_weight * h;
            energy += factor * h / 2, cosine_slope += factor;
        };
        add_half(triplets.at(bond.element, other.element));
        add_half(triplets.at(other.element, bond.element));
        return {energy, -energy * pair.gamma_sigma * to_range * to_range, cosine_slope};
    }
};

template <template <class> class StyleOf, Wanted What, bool IsPure>
DEVICE void add_three_body_forces(const Space& space, const MdArgs& md, const ManyBodyArgs& term) {
    constexpr bool MEASURED = What == Wanted::ALL;
    using Real = std::conditional_t<MEASURED, double, float>;
    using Style = StyleOf<Real>;
    using Params = typename Style::Params;
    static_assert(sizeof(Params) == THREE_BODY_PARAMS * sizeof(Real), "layout");
    auto add = [&](u32 index, u32 component, i64 value) {
        atomicAdd(reinterpret_cast<u64*>(md.many_body.three_body) + u64(component) * space.count + index,
                  u64(value));
    };
    auto sum = [&](OwnedParticle me, auto halo, AtomList list) {
        float4 self = halo.at(me.slot, 0);
        const Params* all =
            reinterpret_cast<const Params*>(MEASURED ? (const void*)term.precise_params : term.params);
        Triplets<Params, IsPure> triplets = {
            all + (IsPure ? 0 : element_in(self) * term.elements * term.elements), term.elements};
        u16 slots[MAX_BONDS];
        u32 count = 0;
        for_each_entry(
            list,
            [&](u32 word, u32 half) {
                float4 other = halo.at(word, half);
                float3 d = add_scaled(xyz(other), xyz(self), -1);
                if (dot(d, d) >= float(triplets.at(element_in(other), element_in(other)).bond_range2)) return;
                slots[min(count++, MAX_BONDS - 1)] = half ? word >> 16 : word;
            },
            [] {});
        if (count > MAX_BONDS) {
            raise_unstable(space, me.index);
            return ManyBodySums{};
        }
        auto bond_at = [&](u32 number) {
            float4 other = halo.at(slots[number], 0);
            Real x = other.x - self.x, y = other.y - self.y, z = other.z - self.z;
            Real r2 = fmax(fma(z, z, fma(y, y, x * x)), Real(1e-8)), inverse_r = inverse_root(r2);
            return Bond<Real>{x * inverse_r,  y * inverse_r, z * inverse_r,
                              r2 * inverse_r, inverse_r,     element_in(other)};
        };
        RadialTerm<Real> radial[MAX_BONDS];
#pragma unroll 1
        for (u32 j = 0; j < count; j++) {
            RadialTerm<Real> own = Style::radial(triplets, bond_at(j), [&](auto visit) {
#pragma unroll 1
                for (u32 k = 1; k < count; k++) visit(bond_at(k - (k <= j)));
            });
            radial[j].slope = own.slope, radial[j].weight = own.weight;
            if (MEASURED) radial[j].energy = own.energy;
        }
        ManyBodySums sums = {};
        i64 own[4] = {};
#pragma unroll 1
        for (u32 j = 0; j < count; j++) {
            Bond<Real> bond = bond_at(j);
            Real slope = radial[j].slope, weight = radial[j].weight, across[3] = {}, angular_energy = 0;
#pragma unroll 1
            for (u32 next = 1; next < count; next++) {
                u32 k = next - (next <= j);
                Bond<Real> other = bond_at(k);
                Real cosine = cosine_between(bond, other);
                AngularTerm<Real> part =
                    Style::angular(triplets, bond, other, cosine, weight, radial[k].weight);
                Real turn = part.cosine_slope * bond.inverse_r;
                slope += fma(-turn, cosine, part.slope);
                across[0] = fma(turn, other.x, across[0]);
                across[1] = fma(turn, other.y, across[1]);
                across[2] = fma(turn, other.z, across[2]);
                angular_energy += part.energy;
            }
            float3 force = make_float3(-fma(slope, bond.x, across[0]), -fma(slope, bond.y, across[1]),
                                       -fma(slope, bond.z, across[2]));
            float largest = fabsf(force.x) + fabsf(force.y) + fabsf(force.z);
            if (MEASURED ? !isfinite(largest) : !(largest < LARGEST_BOND_FORCE))
                raise_unstable(space, me.index);
            if (MEASURED && largest > LARGEST_BOND_FORCE) force = scaled(force, LARGEST_BOND_FORCE / largest);
            float given[4] = {force.x, force.y, force.z};
            if constexpr (MEASURED) {
                // Each angle is met twice. As in LAMMPS, its three atoms get a third of its energy each.
                double energy = radial[j].energy + angular_energy / 2;
                sums.energy += energy;
                own[3] += llrint(fmin(energy, double(LARGEST_BOND_FORCE)) * THREE_BODY_SCALE);
                given[3] = fminf(radial[j].energy / 2 + angular_energy / 3, LARGEST_BOND_FORCE);
            }
            u32 index = __float_as_uint(halo.at(slots[j], 0).w) >> ELEMENT_BITS;
#pragma unroll
            for (u32 component = 0; component < 3 + MEASURED; component++) {
                i64 value = __float2ll_rn(given[component] * THREE_BODY_SCALE);
                add(index, component, value);
                own[component] -= value;
            }
            if (What != Wanted::FORCES)
                add_virial(sums.virial, scaled(make_float3(bond.x, bond.y, bond.z), bond.r), force);
        }
#pragma unroll
        for (u32 component = 0; component < 3 + MEASURED; component++)
            add(me.index, component, own[component]);
        return sums;
    };
    many_body_pass<What>(
        space, md, term, [](u32 index) { return index; },
        [](u32 element, u32 index) { return index << ELEMENT_BITS | element; }, sum,
        [](u32, ManyBodySums&) {});
}

#define DEFINE_STYLE(name, Style)                                             \
    MANY_BODY_KERNEL(step_pure_##name, 64) {                                  \
        add_three_body_forces<Style, Wanted::FORCES, true>(space, md, term);  \
    }                                                                         \
    MANY_BODY_KERNEL(step_##name, 64) {                                       \
        add_three_body_forces<Style, Wanted::FORCES, false>(space, md, term); \
    }                                                                         \
    MANY_BODY_KERNEL(pressure_##name, 80) {                                   \
        add_three_body_forces<Style, Wanted::VIRIAL, false>(space, md, term); \
    }                                                                         \
    MANY_BODY_KERNEL(measure_##name, 128) {                                   \
        add_three_body_forces<Style, Wanted::ALL, false>(space, md, term);    \
    }

DEFINE_STYLE(tersoff, Tersoff)
DEFINE_STYLE(stillinger_weber, StillingerWeber)
