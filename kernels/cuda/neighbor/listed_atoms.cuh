// The loop of a molecular kernel over the atoms and their neighbor lists.
//
// One block takes one tile at a time, and stages its halo in shared memory as `float4`, or in global memory if
// it does not fit. One thread takes one atom, or with `lane_bits` a share of its neighbors.
#pragma once
#include "neighbor/lanes.cuh"
#include "neighbor/tile.cuh"

extern __shared__ float4 shared_halo[];

// A lane's neighbor list: `count` lines of eight slots, of which the first is already loaded.
struct AtomList {
    const uint4* lines;
    u32 count;
    uint4 first;
};

// If the launch is `due`, calls `stage(tile, positions, halo)` for each tile and `sum(atom, halo, list)` for
// each lane that has an atom. Then all lanes of the warp call `finish(is_owner, index, sums)`, where
// `is_owner` is set in the first lane of each atom. The tile counter must be reset before the next launch.
// Ghosts are left out. With `space.tile_queues`, the launch takes only the tiles of the first queue.
template <class AtomSums, class Stage, class Sum, class Finish>
DEVICE void for_each_listed_atom(const Space& space, bool due, u32 lane_bits, Stage stage, Sum sum,
                                 Finish finish) {
    __shared__ Tile tiles[2];
    __shared__ u32 drawn;
    KernelStatus& status = *space.status;
    // The first tile is fetched together with the status, which saves a small system a wait for memory.
    TileQueue queue(space, 0);
    u32 tile_count = space.tile_queues ? *queue.count : status.tiles;
    auto tile_at = [&](u32 number) -> const Tile& {
        return space.tiles[space.tile_queues ? queue.tiles[number] : number];
    };
    const uint4* positions = space.positions[status.parity];
    if (warp() == 0) copy_tile(tile_at(blockIdx.x), tiles[0]);
    if (!due) return;
    // The shuffle keeps the address in a register, where the compiler would compute it again for every line.
    SharedColumn shared_column(shared_halo);
    shared_column.base = __shfl_sync(ALL_LANES, shared_column.base, 0);
    for (u32 number = blockIdx.x, turn = 0; number < tile_count; turn ^= 1) {
        __syncthreads();
        if (threadIdx.x == 0) number = draw_tile(status, tile_count);
        const Tile& tile = tiles[turn];
        bool fits = tile.slots <= space.shared_slots;
        float4* spilled = reinterpret_cast<float4*>(space.spill) + u64(blockIdx.x) * space.spill_slots;
        u32 lanes = tile.owned << lane_bits;
        auto warp_list_at = [&](u32 rank) {
            return rank < lanes ? space.warp_lists[tile.first_warp_list + rank / 32] : uint2{};
        };
        auto first_line = [&](uint2 warp_list) {
            prefetch_lines(space, warp_list);
            return warp_list.y ? __ldcs(list_of(space, warp_list)) : uint4{};
        };
        uint2 warp_list = warp_list_at(threadIdx.x);
        if (fits) stage(tile, positions, shared_halo);
        else stage(tile, positions, spilled);
        uint4 line = first_line(warp_list);
        if (threadIdx.x == 0) drawn = number;
        __syncthreads();
        number = drawn;
        if (number < tile_count && warp() == warps() - 1) copy_tile(tile_at(number), tiles[turn ^ 1]);
        for (u32 rank = threadIdx.x; rank - lane() < lanes; rank += blockDim.x) {
            if (rank >= blockDim.x) warp_list = warp_list_at(rank), line = first_line(warp_list);
            AtomSums sums = {};
            OwnedParticle me = {};
            bool has_atom = rank < lanes;
            if (has_atom) {
                AtomList list = {list_of(space, warp_list), warp_list.y, line};
                u32 along = rank >> lane_bits;
                me = lane_bits ? OwnedParticle{tile.own_source[0] + along, tile.own_slot[0] + along}
                               : owned_particle(tile, rank);
                has_atom = !is_ghost(space, me.index);
                if (has_atom)
                    sums = fits ? sum(me, shared_column, list) : sum(me, SpilledColumn{spilled}, list);
            }
            finish(has_atom && !(rank & ((1 << lane_bits) - 1)), me.index, sums);
        }
    }
}

// Calls `visit(word, half)` for each entry of a list, as a halo's `at` takes it, and `end_line()` after every
// eighth.
template <class Visit, class EndLine>
DEVICE void for_each_entry(AtomList list, Visit visit, EndLine end_line) {
#pragma unroll 1
    for (uint4 next = list.first; list.count; list.count--) {
        u32 words[4] = {next.x, next.y, next.z, next.w};
        next = next_line(list.lines, list.count);
#pragma unroll
        for (int entry = 0; entry < 8; entry++) visit(words[entry / 2], entry & 1);
        end_line();
    }
}
