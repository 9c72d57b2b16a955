// The counter-based generator Philox4x32-10 (Salmon et al. 2011, doi:10.1145/2063384.2063405). Its output
// depends only on the seed, the step, the particle's id and the purpose. CPU twin:
// `engine/src/base/random.rs`.
#pragma once
#include "common/space.cuh"

constexpr u32 PURPOSE_LANGEVIN = 0;

DEVICE uint4 philox(u64 seed, u64 step, u32 id, u32 purpose) {
    uint4 c = make_uint4(u32(step), u32(step >> 32), id, purpose);
    u32 k0 = u32(seed), k1 = u32(seed >> 32);
#pragma unroll
    for (int round = 0; round < 10; round++) {
        u64 a = u64(0xD2511F53u) * c.x, b = u64(0xCD9E8D57u) * c.z;
        c = make_uint4(u32(b >> 32) ^ c.y ^ k0, u32(b), u32(a >> 32) ^ c.w ^ k1, u32(a));
        k0 += 0x9E3779B9u;
        k1 += 0xBB67AE85u;
    }
    return c;
}

// Three standard normal variates, by the Box-Muller transform.
DEVICE float3 normals(uint4 bits) {
    auto radius = [](u32 b) { return sqrtf(fmaxf(-2 * __logf((float(b) + 0.5f) * 0x1p-32f), 0)); };
    auto angle = [](u32 b) { return float(int(b)) * (3.14159265f * 0x1p-31f); };
    float first = radius(bits.x), turn = angle(bits.y);
    return make_float3(first * __cosf(turn), first * __sinf(turn), radius(bits.z) * __cosf(angle(bits.w)));
}
