// The local structure around an atom: adaptive common-neighbor analysis, and the centrosymmetry parameter.
// CPU twin, with the methods and their sources: `engine/src/space/local_structure.rs`.
#pragma once
#include "common/space.cuh"

constexpr u32 MOST_NEAREST = 14;

enum CrystalStructure : u32 { OTHER, FCC, HCP, BCC, ICOSAHEDRAL, STRUCTURE_KINDS };

// The offsets of an atom's nearest neighbors, the nearest first.
struct NearestNeighbors {
    float3 offsets[MOST_NEAREST];
    u32 count = 0;

    DEVICE void add(float3 offset) {
        float r2 = dot(offset, offset);
        u32 place = count;
        for (; place && dot(offsets[place - 1], offsets[place - 1]) > r2; place--) {
            if (place < MOST_NEAREST) offsets[place] = offsets[place - 1];
        }
        if (place < MOST_NEAREST) offsets[place] = offset;
        count = min(count + 1, MOST_NEAREST);
    }

    // For each of the first `used`: its common neighbors with the atom, the bonds among those, and the most
    // bonds that are connected to each other. Returns how many have each signature, in fields of four bits:
    // 421, 422, 555, 444 and 666 from the lowest up.
    DEVICE u32 count_signatures(u32 used, float cutoff) const {
        u32 bonded[MOST_NEAREST], counts = 0;
        for (u32 a = 0; a < used; a++) {
            bonded[a] = 0;
            for (u32 b = 0; b < used; b++) {
                float3 d = add_scaled(offsets[a], offsets[b], -1);
                bonded[a] |= u32(a != b && dot(d, d) <= cutoff * cutoff) << b;
            }
        }
        for (u32 a = 0; a < used; a++) {
            u32 common = bonded[a], bonds = 0, longest = 0;
            for (u32 left = common; left;) {
                u32 reached = left & -left, visited = 0, ends = 0;
                for (u32 open; (open = reached & ~visited); visited |= open & -open) {
                    u32 partners = bonded[__ffs(open) - 1] & common;
                    reached |= partners, ends += __popc(partners);
                }
                left &= ~reached, bonds += ends / 2, longest = max(longest, ends / 2);
            }
            u32 signature = __popc(common) << 16 | bonds << 8 | longest;
            counts += (signature == 0x040201) | (signature == 0x040202) << 4 | (signature == 0x050505) << 8 |
                      (signature == 0x040404) << 12 | (signature == 0x060606) << 16;
        }
        return counts;
    }

    DEVICE CrystalStructure structure() const {
        constexpr float BETWEEN_SHELLS = 1.2071068f, BCC_EDGE = 1.1547005f;
        auto lengths = [&](u32 first, u32 end) {
            float sum = 0;
            for (u32 k = first; k < end; k++) sum += sqrtf(dot(offsets[k], offsets[k]));
            return sum;
        };
        if (count < 12) return OTHER;
        u32 counts = count_signatures(12, lengths(0, 12) / 12 * BETWEEN_SHELLS);
        if (counts == 0xc) return FCC;
        if (counts == 0x66) return HCP;
        if (counts == 0xc00) return ICOSAHEDRAL;
        if (count < 14) return OTHER;
        float edge = (lengths(0, 8) * BCC_EDGE + lengths(8, 14)) / 14;
        return count_signatures(14, edge * BETWEEN_SHELLS) == 0x86000 ? BCC : OTHER;
    }

    // The sum of the smallest `used` / 2 of |a + b|² over the pairs of the first `used` neighbors.
    DEVICE float centrosymmetry(u32 used) const {
        if (count < used) return 0;
        float smallest[MOST_NEAREST / 2], sum = 0;
#pragma unroll
        for (u32 k = 0; k < MOST_NEAREST / 2; k++) smallest[k] = FAR_AWAY;
        for (u32 a = 0; a < used; a++) {
            for (u32 b = 0; b < a; b++) {
                float3 both = add_scaled(offsets[a], offsets[b], 1);
                float value = dot(both, both);
#pragma unroll
                for (u32 k = 0; k < MOST_NEAREST / 2; k++) {
                    float lower = fminf(smallest[k], value);
                    value = fmaxf(smallest[k], value), smallest[k] = lower;
                }
            }
        }
#pragma unroll
        for (u32 k = 0; k < MOST_NEAREST / 2; k++) sum += k < used / 2 ? smallest[k] : 0;
        return sum;
    }
};
