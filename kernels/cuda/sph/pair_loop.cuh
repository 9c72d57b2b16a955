// The loop of an SPH pass over the neighbor lists. CPU twin: `engine/src/sph/cpu/pair_loop.rs`.
//
// A block takes a tile and stages two `float4` for each particle of its halo: in shared memory, or in global
// memory if the halo does not fit. A thread takes one particle and sums over its list. No thread writes
// data that another uses through a list in the same pass, so nothing races.
#pragma once
#include "neighbor/lanes.cuh"
#include "neighbor/tile.cuh"

// `a` starts with the position, in support radii from the tile's center. Each pass defines the rest.
struct ParticleRecord {
    float4 a, b;
};

// One neighbor. `d` points from it to the particle, in support radii, and t = max(1 − |d|, 0).
// Unlike on the CPU, a particle is not its own neighbor.
struct SphPair {
    ParticleRecord other;
    float3 d;
    float inverse_r, t, t3;
};

DEVICE float4 with_w(float3 v, float w) { return make_float4(v.x, v.y, v.z, w); }

extern __shared__ float4 shared_records[];

template <class Pass>
DEVICE void stage_records(const Space& space, const Tile& tile, const Pass& pass, float4* as, float4* bs) {
    if (threadIdx.x < DUMMY_SLOTS) {
        as[threadIdx.x] = make_float4(FAR_AWAY, FAR_AWAY, FAR_AWAY, 0);
        bs[threadIdx.x] = make_float4(0, 0, 0, 0);
    }
    const float (&scale)[3][3] = space.cell_grid.to_length;
    for_each_in_halo(
        space.cell_grid, tile, pass.staged_positions(), [&](u32 index) { return pass.fetch(index); },
        [&](const HaloRun&, u32 slot, int3 q, uint4 p, auto fetched) {
            ParticleRecord record = pass.record(
                fetched, make_float3(q.x * scale[0][0], q.y * scale[1][1], q.z * scale[2][2]), p.w);
            as[slot] = record.a;
            bs[slot] = record.b;
        });
    __syncthreads();
}

template <class Pass, class Column>
DEVICE typename Pass::Sums sum_pairs(const Pass& pass, Column as, Column bs, u32 slot, const uint4* list,
                                     u32 lines) {
    uint4 next = __ldcs(list);
    auto self = pass.prepare(ParticleRecord{as.at(slot, 0), bs.at(slot, 0)});
    typename Pass::Sums sums = {};
#pragma unroll 1
    for (; lines; lines--) {
        u32 words[4] = {next.x, next.y, next.z, next.w};
        next = next_line(list, lines);
#pragma unroll
        for (int entry = 0; entry < 8; entry++) {
            SphPair pair = {{as.at(words[entry / 2], entry & 1), bs.at(words[entry / 2], entry & 1)}};
            pair.d =
                make_float3(self.a.x - pair.other.a.x, self.a.y - pair.other.a.y, self.a.z - pair.other.a.z);
            // The small term avoids a division by zero when two particles coincide.
            float r2 = fmaf(pair.d.z, pair.d.z, fmaf(pair.d.y, pair.d.y, fmaf(pair.d.x, pair.d.x, 1e-8f)));
            pair.inverse_r = reciprocal_root(r2);
            pair.t = __saturatef(fmaf(-r2, pair.inverse_r, 1));
            pair.t3 = pair.t * pair.t * pair.t;
            pass.add(self, pair, sums);
        }
    }
    return sums;
}

// One warp copies a tile's description. Past the end of the tile list, the copy owns no particles.
DEVICE void copy_tile(const Space& space, TileQueue queue, u32 entry, Tile& copy) {
    if (entry >= *queue.count) {
        copy.owned = 0;
        return;
    }
    copy_tile(space.tiles[queue.tiles[entry]], copy);
}

// Runs a pass for the fluid particles, or for the boundary particles if the pass asks for their tiles.
// Blocks are persistent: the first warp to finish a tile fetches the block's next one.
template <class Pass>
DEVICE void run_pass(const Space& space, Pass& pass) {
    __shared__ Tile tiles[2];
    __shared__ u32 warps_done;
    KernelStatus& status = *space.status;
    TileQueue queue(space, Pass::TILES);
    if (threadIdx.x == 0) warps_done = 0;
    if (warp() == 0) copy_tile(space, queue, blockIdx.x, tiles[0]);
    __syncthreads();
    for (u32 turn = 0; tiles[turn].owned; turn ^= 1) {
        const Tile& tile = tiles[turn];
        u32 first = Pass::TILES == WITH_WALLS ? first_passive_lane(tile) : 0;
        u32 end = Pass::TILES == WITH_WALLS ? lanes_used(tile) : tile.active,
            busy = min((end - first + 31) / 32, warps());
        u32 rank = first + threadIdx.x;
        uint2 warp_list = rank < end ? space.warp_lists[tile.first_warp_list + rank / 32] : uint2{};
        LaneParticle lane_particle = rank < end ? lane_particle_at(space, tile, rank) : LaneParticle{};
        if (pass.is_needed(tile)) {
            bool fits = tile.slots <= space.shared_slots;
            float4* spilled =
                reinterpret_cast<float4*>(space.spill) + u64(blockIdx.x) * 2 * space.spill_slots;
            prefetch_lines(space, warp_list);
            if (fits) stage_records(space, tile, pass, shared_records, shared_records + space.shared_slots);
            else stage_records(space, tile, pass, spilled, spilled + space.spill_slots);
            for (; rank - lane() < end; rank += blockDim.x) {
                if (rank < end) {
                    if (rank - first >= blockDim.x)
                        warp_list = space.warp_lists[tile.first_warp_list + rank / 32],
                        lane_particle = lane_particle_at(space, tile, rank);
                    pass.prefetch_outputs(lane_particle.index);
                    typename Pass::Sums sums = {};
                    if (warp_list.y && fits) {
                        sums = sum_pairs(pass, SharedColumn(shared_records),
                                         SharedColumn(shared_records + space.shared_slots),
                                         lane_particle.slot, list_of(space, warp_list), warp_list.y);
                    } else if (warp_list.y) {
                        sums = sum_pairs(pass, SpilledColumn{spilled},
                                         SpilledColumn{spilled + space.spill_slots}, lane_particle.slot,
                                         list_of(space, warp_list), warp_list.y);
                    }
                    pass.finish(lane_particle.index, pass.positions[lane_particle.index], sums);
                }
                pass.end_warp();
            }
        }
        if (warp() < busy && __shfl_sync(ALL_LANES, lane() ? 0 : atomicInc(&warps_done, busy - 1), 0) == 0) {
            copy_tile(space, queue,
                      gridDim.x + __shfl_sync(ALL_LANES, lane() ? 0 : atomicAdd(&status.next_tile, 1), 0),
                      tiles[turn ^ 1]);
        }
        __syncthreads();
    }
    if (is_last_block(status.finished_blocks, false) && threadIdx.x == 0) status.next_tile = 0;
}
