// Builds the full neighbor lists where each particle has one thread. A block takes a tile, and a warp 32 of
// its particles. `rebuild.cuh` has the layout of the lists.
//
// Entry e of lane l holds, wherever possible, a slot congruent to e + l. To get that order, each lane first
// collects its neighbors in a scratch list of eight columns.
#pragma once
#include "neighbor/candidates.cuh"
#include "neighbor/rebuild.cuh"

constexpr u32 SPILLED_SLOT_BYTES = 24;

// The halo's positions in half precision. They are in shared memory if they fit.
struct Candidates {
    __half *x, *y, *z;
    // A copy of `x` with the passive particles moved far away. Those search it, and so skip each other.
    __half* active_x;
    GridCopies grid_copies;

    DEVICE Candidates(char* memory, u32 capacity, bool has_passive, u64* copies) {
        x = reinterpret_cast<__half*>(memory);
        y = x + capacity;
        z = y + capacity;
        active_x = z + capacity;
        grid_copies = {reinterpret_cast<bool*>(z + (has_passive ? 2 : 1) * capacity), copies};
    }

    // Returns whether the halo holds more than one grid copy. Ends with a barrier.
    DEVICE bool stage(const Space& space, const Tile& tile) const {
        auto store = [&](u32 slot, float3 p, bool is_passive) {
            x[slot] = __float2half_rn(p.x), y[slot] = __float2half_rn(p.y), z[slot] = __float2half_rn(p.z);
            if (space.has_passive) active_x[slot] = __float2half_rn(is_passive ? FAR_AWAY : p.x);
        };
        return stage_candidates(space, tile, grid_copies, store, [&](u32 slot) {
            store(slot, make_float3(FAR_AWAY, FAR_AWAY, FAR_AWAY), true);
        });
    }
};

// One lane's scratch list: eight columns of `depth` entries, all in the lane's own shared-memory bank.
// An extra line absorbs overflow during the search, and afterwards holds the columns' lengths.
template <bool Shared>
struct ListScratch {
    char* memory;
    u32 first, depth; // in shared memory `first` is a whole address, which saves an addition for each hit

    DEVICE ListScratch(char* memory, u32 depth)
        : memory(memory),
          first((Shared ? __cvta_generic_to_shared(memory) : 0) + warp() * (depth + 1) * LINE_BYTES +
                lane() * 4),
          depth(depth) {}
    DEVICE u32 offset(u32 line) const { return first + line * LINE_BYTES; }
    DEVICE u16& at(u32 offset, u32 column) const {
        offset += (column >> 1) * 128 + (column & 1) * 2;
        return *static_cast<u16*>(Shared ? __cvta_shared_to_generic(offset) : memory + offset);
    }
    DEVICE u16& entry(u32 line, u32 column) const { return at(offset(line), column); }
    DEVICE u16& count(u32 column) const { return entry(depth, column); }
};

// What a lane needs to search for its particle: the first of the halo rows around it, their number, and its
// bin within the tile. A lane without a particle has no rows.
struct SearchLane {
    u32 slot, first_row, rows, edge;
    bool passive;
    u32 index;
};

// Adds every candidate within the list radius to the scratch list. Returns false, in all lanes, if a column
// of any lane overflowed.
template <class Scratch>
DEVICE bool search(const Candidates& candidates, const HaloRows& rows, SearchLane searcher, __half2 radius2,
                   Scratch scratch) {
    for (u32 line = 0; line < scratch.depth; line++) {
#pragma unroll
        for (u32 column = 0; column < 8; column += 2) {
            reinterpret_cast<u32&>(scratch.entry(line, column)) = column | (column + 1) << 16;
        }
    }
    __half2 x = __half2half2(candidates.x[searcher.slot]);
    __half2 y = __half2half2(candidates.y[searcher.slot]);
    __half2 z = __half2half2(candidates.z[searcher.slot]);
    const __half* others_x = searcher.passive ? candidates.active_x : candidates.x;

    u32 next[8], full = scratch.offset(scratch.depth);
#pragma unroll
    for (u32 column = 0; column < 8; column++) next[column] = scratch.first;
#pragma unroll 1
    for (u32 k = 0; k < searcher.rows; k++) {
        const u16* edges = rows.edge_slot[searcher.first_row + k / 3 * rows.rows_y + k % 3] + searcher.edge;
        u32 end = edges[2 * BINS_PER_CELL + 1];
        u32 slot = edges[0] & ~7u;

        auto load = [&](const __half* column, u32 slot) {
            return *reinterpret_cast<const uint4*>(column + slot);
        };
        // Loads run one group ahead. At the end of the halo they read into the next array, and are not used.
        uint4 ahead[3] = {load(others_x, slot), load(candidates.y, slot), load(candidates.z, slot)};
#pragma unroll 2
        for (; slot < end; slot += 8) {
            uint4 xs = ahead[0], ys = ahead[1], zs = ahead[2];
            ahead[0] = load(others_x, slot + 8);
            ahead[1] = load(candidates.y, slot + 8);
            ahead[2] = load(candidates.z, slot + 8);
#pragma unroll
            for (u32 pair = 0; pair < 4; pair++) {
                __half2 dx = __hsub2(x, reinterpret_cast<__half2*>(&xs)[pair]);
                __half2 dy = __hsub2(y, reinterpret_cast<__half2*>(&ys)[pair]);
                __half2 dz = __hsub2(z, reinterpret_cast<__half2*>(&zs)[pair]);
                __half2 r2 = __hfma2(dz, dz, __hfma2(dy, dy, __hmul2(dx, dx)));
                u32 hit[2];
                asm("{.reg .pred p, q; setp.lt.f16x2 p|q, %2, %3; selp.u32 %0, 1, 0, p; selp.u32 %1, 1, 0, "
                    "q;}"
                    : "=r"(hit[0]), "=r"(hit[1])
                    : "r"(reinterpret_cast<u32&>(r2)), "r"(reinterpret_cast<u32&>(radius2)));
#pragma unroll
                for (u32 column = 2 * pair; column < 2 * pair + 2; column++) {
                    if (hit[column & 1]) {
                        scratch.at(next[column], column) = slot + column;
                        next[column] = min(next[column] + LINE_BYTES, full);
                    }
                }
            }
        }
    }
    bool fits = true;
#pragma unroll
    for (u32 column = 0; column < 8; column++) {
        scratch.count(column) = (next[column] - scratch.first) / LINE_BYTES;
        fits &= next[column] < full;
    }
    return __all_sync(ALL_LANES, fits);
}

// Removes the particle from its own list, by a binary search: a column is still in ascending order.
template <class Scratch>
DEVICE void drop_self(u32 self, Scratch scratch) {
    u32 column = self & 7, last = --scratch.count(column), line = 0;
    for (u32 step = 1u << (31 - __clz(scratch.depth)); step; step /= 2) {
        if (line + step <= last && scratch.entry(line + step, column) <= self) line += step;
    }
    scratch.entry(line, column) = scratch.entry(last, column);
    scratch.entry(last, column) = column;
}

// Removes the particles of other grid copies, which are close only on the folded grid.
template <class Scratch>
DEVICE void drop_aliases(const Candidates& candidates, u32 self, Scratch scratch) {
    for (u32 column = 0; column < 8; column++) {
        u32 count = scratch.count(column);
        for (u32 line = count; line--;) {
            if (candidates.grid_copies.are_aliases(self, scratch.entry(line, column))) {
                scratch.entry(line, column) = scratch.entry(--count, column);
                scratch.entry(count, column) = column;
            }
        }
        scratch.count(column) = count;
    }
}

// Removes the atom's excluded partners.
template <class Scratch>
DEVICE void apply_exclusions(const Space& space, const Tile& tile, u32 self, Scratch scratch) {
    for_each_excluded_slot(space, tile, self, 0, 1, [&](u32 slot) {
        u32 column = slot & 7, count = scratch.count(column), found = count;
#pragma unroll 4
        for (u32 line = 0; line < count; line++) found = scratch.entry(line, column) == slot ? line : found;
        if (found == count) return;
        scratch.count(column) = --count;
        scratch.entry(found, column) = scratch.entry(count, column);
        scratch.entry(count, column) = column;
    });
}

// Moves the tails of long columns into the gaps of short ones, and returns the lines that the warp needs.
// Gaps are filled from the last line up, so that the moved entries cause bank conflicts in the fewest lines.
template <class Scratch>
DEVICE u32 level_columns(Scratch scratch) {
    u32 counts[8], total = 0;
#pragma unroll
    for (u32 column = 0; column < 8; column++) total += counts[column] = scratch.count(column);
    u32 lines = (total + 7) / 8;
    for (u32 distance = 16; distance; distance /= 2)
        lines = max(lines, __shfl_xor_sync(ALL_LANES, lines, distance));

    auto longer_than = [&](u32 length) {
        u32 columns = 0;
#pragma unroll
        for (u32 column = 0; column < 8; column++) columns |= (counts[column] > length) << column;
        return columns;
    };
    u32 long_columns = longer_than(lines), gaps = 0, gap_line = lines;
    while (long_columns) {
        u32 long_column = __ffs(long_columns) - 1, line = --scratch.count(long_column);
        if (line == lines) long_columns &= long_columns - 1;
        if (!gaps) gaps = longer_than(--gap_line) ^ 0xff;
        scratch.entry(gap_line, __ffs(gaps) - 1) = scratch.entry(line, long_column);
        gaps &= gaps - 1;
    }
    __syncwarp();
    return lines;
}

// Builds and stores the lists of one warp. Returns false, with nothing stored, if a scratch list overflowed.
template <class Scratch>
DEVICE bool build_warp_list(const Space& space, const Tile& tile, const Candidates& candidates,
                            const HaloRows& rows, SearchLane searcher, __half2 radius2, bool has_aliases,
                            Scratch scratch, u32 warp_list) {
    if (!search(candidates, rows, searcher, radius2, scratch)) return false;
    if (searcher.rows && !searcher.passive) drop_self(searcher.slot, scratch);
    if (searcher.rows && has_aliases) drop_aliases(candidates, searcher.slot, scratch);
    if (searcher.rows && space.topology.template_atoms)
        apply_exclusions(space, tile, searcher.index, scratch);
    u32 lines = level_columns(scratch);
    uint4* list = reserve_lines(space, warp_list, lines);
    if (!list) return true;
    for (u32 line = 0; line < lines; line++) {
        u32 words[4];
#pragma unroll
        for (u32 k = 0; k < 4; k++) {
            words[k] = scratch.entry(line, (2 * k + lane()) & 7) |
                       u32(scratch.entry(line, (2 * k + 1 + lane()) & 7)) << 16;
        }
        list[line * 32 + lane()] = make_uint4(words[0], words[1], words[2], words[3]);
    }
    return true;
}

// The path for halos or scratch lists that do not fit in shared memory. It is rare, so it is not inlined.
__device__ __noinline__ void build_warp_list_spilled(const Space& space, const Tile& tile,
                                                     Candidates candidates, const HaloRows& rows,
                                                     SearchLane searcher, __half2 radius2, bool has_aliases,
                                                     ListScratch<false> scratch, u32 warp_list) {
    bool fits =
        build_warp_list(space, tile, candidates, rows, searcher, radius2, has_aliases, scratch, warp_list);
    if (!fits && lane() == 0) {
        atomicOr(&space.status->scratch_overflow, 1);
    }
}

DEVICE SearchLane search_lane_for(const Space& space, const Tile& tile, const HaloRows& rows, u32 rank) {
    bool passive = space.lane_particles && rank >= first_passive_lane(tile);
    if (rank >= (!space.lane_particles ? tile.owned : passive ? lanes_used(tile) : tile.active)) {
        return {tile.runs[0].slot, 0, 0, 0};
    }
    LaneParticle particle;
    if (space.lane_particles) {
        particle = lane_particle_at(space, tile, rank);
    } else {
        OwnedParticle me = owned_particle(tile, rank);
        u32 bin = space.reference_positions[me.index].x >> (space.cell_grid.bits[0] - BIN_BITS);
        particle = {me.index, me.slot, me.row, bin - tile.first_bin};
        passive = space.has_passive && is_frozen(space.positions[space.status->parity][me.index]);
    }
    u32 first_row = particle.row / tile.rows_y * rows.rows_y + particle.row % tile.rows_y;
    u32 row_count = space.cell_grid.dimensions == 3 ? 9 : 3;
    return {particle.slot, first_row, row_count, particle.edge, passive, particle.index};
}

// The last kernel of a rebuild. All warps of a block stage the halo, but only the first `space.search_warps`
// have room for a scratch list and search it.
extern "C" __global__ void __launch_bounds__(LIST_THREADS) build_lists(const __grid_constant__ Space space) {
    extern __shared__ uint4 list_memory[];
    __shared__ u32 next_warp_list;
    if (!rebuild_wanted(*space.status)) return;

    u32 spilled_scratch_bytes = space.search_warps * (space.spill_depth + 1) * LINE_BYTES;
    char* spill =
        space.spill + u64(blockIdx.x) * (spilled_scratch_bytes + SPILLED_SLOT_BYTES * space.spill_slots);
    u64* grid_copies = reinterpret_cast<u64*>(spill + spilled_scratch_bytes);
    char* shared = reinterpret_cast<char*>(list_memory);
    ListScratch<true> shared_scratch(shared, space.shared_depth);
    ListScratch<false> spilled_scratch(spill, space.spill_depth);
    u32 shared_scratch_bytes =
        space.shared_depth ? space.search_warps * (space.shared_depth + 1) * LINE_BYTES : 0;
    Candidates shared_candidates(shared + shared_scratch_bytes, space.shared_slots, space.has_passive,
                                 grid_copies);
    Candidates spilled_candidates(reinterpret_cast<char*>(grid_copies + space.spill_slots), space.spill_slots,
                                  space.has_passive, grid_copies);

    build_each_tile(space, [&](const Tile& tile, HaloRows& rows) {
        if (threadIdx.x == 0) next_warp_list = space.search_warps;
        tabulate_edges(space, tile, rows);
        bool fits = tile.slots <= space.shared_slots;
        bool has_aliases =
            fits ? shared_candidates.stage(space, tile) : spilled_candidates.stage(space, tile);
        if (warp() >= space.search_warps) return;
        // The factor covers the rounding of the squared distance.
        float radius = search_radius(space.cell_grid, tile) * 1.0015f;
        __half2 radius2 = __half2half2(__float2half_ru(radius * radius));
        for (u32 k = warp(); 32 * k < (space.lane_particles ? lanes_used(tile) : tile.owned);) {
            SearchLane searcher = search_lane_for(space, tile, rows, 32 * k + lane());
            u32 warp_list = tile.first_warp_list + k;
            if (!(fits && space.shared_depth &&
                  build_warp_list(space, tile, shared_candidates, rows, searcher, radius2, has_aliases,
                                  shared_scratch, warp_list))) {
                build_warp_list_spilled(space, tile, fits ? shared_candidates : spilled_candidates, rows,
                                        searcher, radius2, has_aliases, spilled_scratch, warp_list);
            }
            k = __shfl_sync(ALL_LANES, lane() ? 0 : atomicAdd(&next_warp_list, 1), 0);
        }
    });
}
