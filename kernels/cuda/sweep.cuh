// A pass of the fluid solver over all pairs. Twin: `engine/src/sph/cpu/sweep.rs`.
//
// A block takes a tile and stages two `float4` for each particle of its halo; a thread takes one
// particle and sums over its list. A pass writes nothing that a list leads it to.
#pragma once
#include "seats.cuh"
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
    for_each_in_halo(space.torus, tile, pass.staged_positions(), [&](u32 index) { return pass.fetch(index); },
                     [&](const Run&, u32 slot, int3 q, uint4 p, auto fetched) {
        Record record = pass.record(fetched, make_float3(q.x * scale[0][0], q.y * scale[1][1], q.z * scale[2][2]), p.w);
        as[slot] = record.a;
        bs[slot] = record.b;
    });
    __syncthreads();
}

template <class Pass, class Column>
DEVICE typename Pass::Sums sum_pairs(const Pass& pass, Column as, Column bs, u32 slot, const uint4* list, u32 lines) {
    uint4 next = __ldcs(list);
    Record self = {as.at(slot, 0), bs.at(slot, 0)};
    typename Pass::Sums sums = {};
#pragma unroll 1
    for (; lines; lines--) {
        u32 words[4] = {next.x, next.y, next.z, next.w};
        next = next_line(list, lines);
#pragma unroll
        for (int entry = 0; entry < 8; entry++) {
            Pair pair = {{as.at(words[entry / 2], entry & 1), bs.at(words[entry / 2], entry & 1)}};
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

// For one warp. Past the roster's end, the copy owns nothing.
DEVICE void copy_tile(const Space& space, Roster roster, u32 entry, Tile& copy) {
    if (entry >= *roster.count) {
        copy.owned = 0;
        return;
    }
    const u32* words = reinterpret_cast<const u32*>(space.tiles + roster.tiles[entry]);
#pragma unroll
    for (u32 first = 0; first < sizeof(Tile) / 4; first += 32) {
        if (first + lane() < sizeof(Tile) / 4) reinterpret_cast<u32*>(&copy)[first + lane()] = __ldg(words + first + lane());
    }
}

// Calls `pass.finish` for the active particles, or for the passive ones of the tiles `WITH_WALLS`.
// Blocks stay resident, and the warp that ends a tile first fetches the next.
template <class Pass>
DEVICE void sweep(const Space& space, Pass& pass) {
    __shared__ Tile tiles[2];
    __shared__ u32 warps_done;
    Status& status = *space.status;
    Roster roster(space, Pass::ROSTER);
    if (threadIdx.x == 0) warps_done = 0;
    if (warp() == 0) copy_tile(space, roster, blockIdx.x, tiles[0]);
    __syncthreads();
    for (u32 turn = 0; tiles[turn].owned; turn ^= 1) {
        const Tile& tile = tiles[turn];
        u32 first = Pass::ROSTER == WITH_WALLS ? first_passive_seat(tile) : 0;
        u32 end = Pass::ROSTER == WITH_WALLS ? end_of_seats(tile) : tile.active, busy = min((end - first + 31) / 32, warps());
        u32 rank = first + threadIdx.x;
        uint2 group = rank < end ? space.groups[tile.first_group + rank / 32] : uint2{};
        Seat seat = rank < end ? seat_at(space, tile, rank) : Seat{};
        if (pass.is_needed(tile)) {
            bool fits = tile.slots <= space.shared_slots;
            float4* spilled = reinterpret_cast<float4*>(space.spill) + u64(blockIdx.x) * 2 * space.spill_slots;
            prefetch_lines(space, group);
            if (fits) stage_records(space, tile, pass, shared_records, shared_records + space.shared_slots);
            else stage_records(space, tile, pass, spilled, spilled + space.spill_slots);
            for (; rank - lane() < end; rank += blockDim.x) {
                if (rank < end) {
                    if (rank - first >= blockDim.x) group = space.groups[tile.first_group + rank / 32], seat = seat_at(space, tile, rank);
                    pass.expect(seat.index);
                    typename Pass::Sums sums = {};
                    if (group.y && fits) {
                        sums = sum_pairs(pass, SharedColumn(shared_records), SharedColumn(shared_records + space.shared_slots), seat.slot, list_of(space, group), group.y);
                    } else if (group.y) {
                        sums = sum_pairs(pass, SpilledColumn{spilled}, SpilledColumn{spilled + space.spill_slots}, seat.slot, list_of(space, group), group.y);
                    }
                    pass.finish(seat.index, pass.positions[seat.index], sums);
                }
                pass.end_group();
            }
        }
        if (warp() < busy && __shfl_sync(ALL_LANES, lane() ? 0 : atomicInc(&warps_done, busy - 1), 0) == 0) {
            copy_tile(space, roster, gridDim.x + __shfl_sync(ALL_LANES, lane() ? 0 : atomicAdd(&status.next_tile, 1), 0), tiles[turn ^ 1]);
        }
        __syncthreads();
    }
    if (is_last_block(status) && threadIdx.x == 0) status.next_tile = 0;
}
