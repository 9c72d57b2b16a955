// The embedded-atom method, in two passes over the neighbor lists. CPU twin, with the formulas:
// `engine/src/md/forces/many_body/eam_pass.rs`.
//
// The first pass sums each atom's density, and stores the slope of its embedding energy. The second stages
// those slopes with the positions, and sums the forces. Each atom writes only its own results.
#include "md/many_body.cuh"

// With one element and step tables of this length, a block keeps the table in shared memory.
constexpr u32 SHORTEST_STEP_TABLE = 1024;

enum class Tables { SHARED, STEP, EXACT };

struct ValueAndSlope {
    float value, slope;
};

DEVICE ValueAndSlope cubic(float4 c, float t) {
    return {fmaf(fmaf(fmaf(c.w, t, c.z), t, c.y), t, c.x), fmaf(fmaf(3 * c.w, t, 2 * c.z), t, c.y)};
}

// Where a distance falls in a table: the interval, and the fraction `t` of it.
struct TablePoint {
    u32 interval;
    float t, inverse_r;
};

// Every distance beyond the cutoff falls in the last interval, which holds zeros.
template <Tables Kind>
DEVICE TablePoint locate(const ManyBodyArgs& term, float r2) {
    if (Kind == Tables::EXACT) {
        float r = sqrtf(fmaxf(r2, 1e-8f)), x = r * term.inverse_distance_step;
        u32 interval = min(u32(x), term.distance_intervals - 1);
        return {r2 < term.cutoff2 ? interval : term.distance_intervals, fminf(x - interval, 1), 1 / r};
    }
    float inverse_r = reciprocal_root(r2);
    float x = fminf(r2 * term.step_scale * inverse_r,
                    Kind == Tables::SHARED ? SHORTEST_STEP_TABLE : term.step_intervals);
    // Adding 2²³ leaves the whole part in the low bits, without the slow conversion to an integer.
    float whole = __fadd_rd(x, 0x1p23f);
    return {__float_as_uint(whole) - __float_as_uint(0x1p23f), x - (whole - 0x1p23f), inverse_r};
}

// The first interval of the table of what the element `source` gives to `target`.
template <Tables Kind>
DEVICE u32 table_of(const ManyBodyArgs& term, u32 source, u32 target) {
    return (source * term.elements + target) *
           ((Kind == Tables::EXACT ? term.distance_intervals : term.step_intervals) + 1);
}

// The barrier before the first halo is staged makes the copy visible.
template <Tables Kind, class Interval>
DEVICE const Interval* step_table(const Space& space, const Interval* table) {
    if constexpr (Kind != Tables::SHARED) return table;
    else {
        __shared__ Interval copy[SHORTEST_STEP_TABLE + 1];
        for (u32 k = threadIdx.x; k <= SHORTEST_STEP_TABLE && !space.status->stale; k += blockDim.x)
            copy[k] = __ldg(table + k);
        return copy;
    }
}

// The density travels in `force.x` of the sums, or in a measurement in `energy`.
template <Wanted What, Tables Kind>
DEVICE void embed(const Space& space, const MdArgs& md, const ManyBodyArgs& term) {
    const float2* table = step_table<Kind>(space, term.step_densities);
    auto sum = [&](OwnedParticle me, auto halo, AtomList list) {
        float4 self = halo.at(me.slot, 0);
        ManyBodySums sums = {};
        float& density = sums.force.x;
        for_each_entry(
            list,
            [&](u32 word, u32 half) {
                float4 other = halo.at(word, half);
                float3 d = add_scaled(xyz(self), xyz(other), -1);
                TablePoint at = locate<Kind>(term, dot(d, d));
                u32 k = at.interval;
                if (Kind != Tables::SHARED) k += table_of<Kind>(term, element_in(other), element_in(self));
                if (Kind == Tables::EXACT) {
                    density += cubic(__ldg(term.densities + k), at.t).value;
                } else {
                    float2 line = Kind == Tables::SHARED ? table[k] : __ldg(table + k);
                    density += fmaf(line.y, at.t, line.x);
                }
            },
            [&] {
                if (Kind == Tables::EXACT) sums.energy += density, density = 0;
            });
        return sums;
    };
    auto finish = [&](u32 index, ManyBodySums& sums) {
        using Real = std::conditional_t<Kind == Tables::EXACT, double, float>;
        u32 element = 0;
        if (term.element_of)
            element = term.element_of[species_of(space.positions[space.status->parity][index])];
        if (element != NO_ELEMENT) {
            Real x;
            if constexpr (Kind == Tables::EXACT) x = sums.energy * term.inverse_density_step;
            else x = sums.force.x * term.density_scale;
            u32 interval = min(u32(fmaxf(x, 0)), term.density_intervals - 1);
            float t = x - interval, beyond = fmaxf(t - 1, 0);
            if (beyond > 0 && !md.integrator.is_minimizing) raise_unstable(space, index);
            ValueAndSlope energy =
                cubic(__ldg(term.embedding + element * term.density_intervals + interval), fminf(t, 1));
            term.embedding_slopes[index] = energy.slope * term.density_scale;
            if (Kind == Tables::EXACT) sums.energy = fmaf(energy.slope, beyond, energy.value);
        }
        if (Kind == Tables::EXACT) md.many_body.embedded_atom[index].w = sums.energy;
    };
    many_body_pass<What>(
        space, md, term, [](u32) { return 0; }, [](u32 element, int) { return element; }, sum, finish);
}

template <Wanted What, Tables Kind>
DEVICE void sum_forces(const Space& space, const MdArgs& md, const ManyBodyArgs& term) {
    const float4* table = step_table<Kind>(space, term.step_slopes);
    // In an alloy the element takes the lowest bits of the slope, which changes that by under a millionth.
    auto word = [&](u32 element, float slope) {
        u32 bits = __float_as_uint(slope);
        return Kind == Tables::SHARED ? bits : (bits + MAX_ELEMENTS / 2) & ~(MAX_ELEMENTS - 1) | element;
    };
    auto sum = [&](OwnedParticle me, auto halo, AtomList list) {
        float4 self = halo.at(me.slot, 0);
        ManyBodySums sums = {};
        float energy = 0;
        for_each_entry(
            list,
            [&](u32 word, u32 half) {
                float4 other = halo.at(word, half);
                float3 d = add_scaled(xyz(self), xyz(other), -1);
                TablePoint at = locate<Kind>(term, dot(d, d));
                u32 inward = at.interval + table_of<Kind>(term, element_in(other), element_in(self));
                u32 outward = at.interval + table_of<Kind>(term, element_in(self), element_in(other));
                float slope;
                if (Kind == Tables::SHARED) {
                    float4 c = table[at.interval];
                    slope = fmaf(self.w + other.w, fmaf(c.y, at.t, c.x), fmaf(c.w, at.t, c.z));
                } else if (Kind == Tables::STEP) {
                    float4 c = __ldg(table + inward);
                    float2 given = inward == outward
                                       ? make_float2(c.x, c.y)
                                       : __ldg(reinterpret_cast<const float2*>(table + outward));
                    slope = self.w * fmaf(c.y, at.t, c.x) + other.w * fmaf(given.y, at.t, given.x) +
                            fmaf(c.w, at.t, c.z);
                } else {
                    ValueAndSlope times_r = cubic(__ldg(term.pairs + inward), at.t);
                    float pair = times_r.value * at.inverse_r;
                    slope = (self.w * cubic(__ldg(term.densities + inward), at.t).slope +
                             other.w * cubic(__ldg(term.densities + outward), at.t).slope +
                             times_r.slope * at.inverse_r) *
                                term.inverse_distance_step -
                            pair * at.inverse_r;
                    energy += pair;
                }
                float force_over_r = -slope * at.inverse_r;
                sums.force = add_scaled(sums.force, d, force_over_r);
                if (What != Wanted::FORCES) add_virial(sums.virial, d, scaled(d, force_over_r / 2));
            },
            [&] {
                if (Kind == Tables::EXACT) sums.energy += energy / 2, energy = 0;
            });
        return sums;
    };
    auto finish = [&](u32 index, ManyBodySums& sums) {
        float4& own = md.many_body.embedded_atom[index];
        float energy = 0;
        if constexpr (Kind == Tables::EXACT) energy = own.w + float(sums.energy);
        own = make_float4(sums.force.x, sums.force.y, sums.force.z, energy);
    };
    many_body_pass<What>(
        space, md, term, [&](u32 index) { return __ldg(term.embedding_slopes + index); }, word, sum, finish);
}

#define DEFINE_PASSES(name, registers, What, Kind)                                        \
    MANY_BODY_KERNEL(name##_densities, registers) { embed<What, Kind>(space, md, term); } \
    MANY_BODY_KERNEL(name##_forces, registers) { sum_forces<What, Kind>(space, md, term); }

DEFINE_PASSES(step_pure, 64, Wanted::FORCES, Tables::SHARED)
DEFINE_PASSES(step, 64, Wanted::FORCES, Tables::STEP)
DEFINE_PASSES(pressure, 64, Wanted::VIRIAL, Tables::STEP)
DEFINE_PASSES(measure, 128, Wanted::ALL, Tables::EXACT)
