// A pass of the fluid solver over all pairs. Twin: `engine/src/sph/cpu/sweep.rs`.
//
// A block takes a tile and stages two `float4` for each particle of its halo; a thread takes one
// particle and sums over its list. A pass writes only columns that it does not stage.
#pragma once
#include "tile.cuh"

// `a` starts with the position, in kernel radii from the tile's centre. The rest is the pass's own.
struct Record {
    float4 a, b;
};

// A neighbor. `d` points from it to the particle, and t = 1 − |d| within the kernel, or else 0.
struct Pair {
    Record other;
    float3 d;
    float inverse_r, t, t3;
};

DEVICE float4 with_w(float3 v, float w) { return make_float4(v.x, v.y, v.z, w); }

extern __shared__ float4 shared_records[];

template <class Pass>
DEVICE void stage_records(const Space& space, const Tile& tile, const Pass& pass, float4* as, float4* bs) {
    if (threadIdx.x < FILLERS) {
        as[threadIdx.x] = make_float4(FAR_AWAY, FAR_AWAY, FAR_AWAY, 0);
        bs[threadIdx.x] = make_float4(0, 0, 0, 0);
    }
    const float (&scale)[3][3] = space.torus.to_length;
    for_each_in_halo(space.torus, tile, pass.staged_positions(), [&](const Run&, u32 slot, u32 index, int3 q, uint4 p) {
        Record record = pass.record(index, make_float3(q.x * scale[0][0], q.y * scale[1][1], q.z * scale[2][2]), p.w);
        as[slot] = record.a;
        bs[slot] = record.b;
    });
    __syncthreads();
}

template <class Pass>
DEVICE typename Pass::Sums sum_pairs(const Pass& pass, const float4* as, const float4* bs, u32 slot, const uint4* list, u32 lines) {
    uint4 next = __ldcs(list);
    Record self = {as[slot], bs[slot]};
    typename Pass::Sums sums = {};
#pragma unroll 1
    for (; lines; lines--) {
        u32 words[4] = {next.x, next.y, next.z, next.w};
        list += 32;
        if (lines > 1) next = __ldcs(list);
#pragma unroll
        for (int entry = 0; entry < 8; entry++) {
            u32 other = entry & 1 ? words[entry / 2] >> 16 : words[entry / 2] & 0xffff;
            Pair pair = {{as[other], bs[other]}};
            pair.d = make_float3(self.a.x - pair.other.a.x, self.a.y - pair.other.a.y, self.a.z - pair.other.a.z);
            // The small term keeps two particles at one place finite.
            float r2 = fmaf(pair.d.z, pair.d.z, fmaf(pair.d.y, pair.d.y, fmaf(pair.d.x, pair.d.x, 1e-8f)));
            pair.inverse_r = reciprocal_root(r2);
            pair.t = __saturatef(fmaf(-r2, pair.inverse_r, 1));
            pair.t3 = pair.t * pair.t * pair.t;
            pass.add(self, pair, sums);
        }
    }
    return sums;
}

// Calls `pass.finish` for every particle, with empty sums for those that it does not want or that have no neighbors.
template <class Pass>
DEVICE void sweep(const Space& space, Pass& pass) {
    Status& status = *space.status;
    const uint4* positions = space.positions[status.parity];
    for_each_tile(status, status.tiles, [&](u32 index) {
        const Tile& tile = space.tiles[index];
        bool wanted = false, fits = tile.slots <= space.shared_slots;
        for (u32 rank = threadIdx.x; rank < tile.owned; rank += blockDim.x) {
            wanted |= space.groups[tile.first_group + rank / 32].y && pass.wants(positions[member(tile, rank).index].w);
        }
        float4* spilled = reinterpret_cast<float4*>(space.spill) + u64(blockIdx.x) * 2 * space.spill_slots;
        if (__syncthreads_or(wanted)) {
            if (fits) stage_records(space, tile, pass, shared_records, shared_records + space.shared_slots);
            else stage_records(space, tile, pass, spilled, spilled + space.spill_slots);
        }
        for (u32 rank = threadIdx.x; rank < tile.owned; rank += blockDim.x) {
            uint2 group = space.groups[tile.first_group + rank / 32];
            const uint4* list = space.lists + u64(group.x) * 32 + lane();
            Member me = member(tile, rank);
            typename Pass::Sums sums = {};
            if (group.y && pass.wants(positions[me.index].w)) {
                sums = fits ? sum_pairs(pass, shared_records, shared_records + space.shared_slots, me.slot, list, group.y)
                            : sum_pairs(pass, spilled, spilled + space.spill_slots, me.slot, list, group.y);
            }
            pass.finish(me.index, positions[me.index], sums);
        }
    });
    if (is_last_block(status) && threadIdx.x == 0) status.next_tile = 0;
}
