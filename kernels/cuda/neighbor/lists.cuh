// Builds the full neighbor lists. A block takes a tile, a warp 32 of its particles, and a thread one.
//
// Layout. The lists of a warp's 32 particles are interleaved in lines of 512 bytes: 16 bytes for each lane,
// which are eight 16-bit halo slots. All 32 have the same number of lines, and are padded with dummy slots.
//
// Order. The hardware serves a 16-byte shared-memory load eight lanes at a time, without bank conflicts if
// their slots differ modulo 8. So entry e of lane l holds, wherever possible, a slot congruent to e + l.
// To get that order, each lane first collects its neighbors in a scratch list of eight columns, one for each
// residue of the slot.
//
// Overflow. A halo or a scratch list that does not fit in shared memory spills to global memory. If a global
// buffer is full, the kernel sets BUFFER_FULL and the host grows it and repeats the rebuild.
#pragma once
#include "md/atom_tables.cuh"
#include "neighbor/candidates.cuh"
#include "neighbor/halo.cuh"
#include "neighbor/lanes.cuh"
#include "neighbor/tile.cuh"

constexpr u32 LIST_THREADS = 512, LINE_BYTES = 512, SPILLED_SLOT_BYTES = 24;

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
    // The scratch list of another of the `lanes` lanes that share this one's atom.
    DEVICE ListScratch of_share(u32 share, u32 lanes) const {
        ListScratch other = *this;
        other.first += 4 * (share - (lane() & (lanes - 1)));
        return other;
    }
};

// What a lane needs to search for its particle: the first of the halo rows around it, their number, and its
// bin within the tile. A lane without a particle has no rows.
struct SearchLane {
    u32 slot, first_row, rows, edge;
    bool passive;
    u32 index, lane_bits;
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
    u32 stride = 8 << searcher.lane_bits;
    u32 next[8], full = scratch.offset(scratch.depth);
#pragma unroll
    for (u32 column = 0; column < 8; column++) next[column] = scratch.first;
#pragma unroll 1
    for (u32 k = 0; k < searcher.rows; k++) {
        const u16* edges = rows.edge_slot[searcher.first_row + k / 3 * rows.rows_y + k % 3] + searcher.edge;
        u32 end = edges[2 * BINS_PER_CELL + 1];
        u32 slot = edges[0] & ~7u;
        slot += (8 * lane() - slot) & (stride - 1);
        auto load = [&](const __half* column, u32 slot) {
            return *reinterpret_cast<const uint4*>(column + slot);
        };
        // Loads run one group ahead. At the end of the halo they read into the next array, and are not used.
        uint4 ahead[3] = {load(others_x, slot), load(candidates.y, slot), load(candidates.z, slot)};
#pragma unroll 2
        for (; slot < end; slot += stride) {
            uint4 xs = ahead[0], ys = ahead[1], zs = ahead[2];
            ahead[0] = load(others_x, slot + stride);
            ahead[1] = load(candidates.y, slot + stride);
            ahead[2] = load(candidates.z, slot + stride);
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
    bool other_copy = candidates.other_copy[self];
    for (u32 column = 0; column < 8; column++) {
        u32 count = scratch.count(column);
        for (u32 line = count; line--;) {
            u32 slot = scratch.entry(line, column);
            if (candidates.other_copy[slot] != other_copy ||
                (other_copy && candidates.grid_copies[slot] != candidates.grid_copies[self])) {
                scratch.entry(line, column) = scratch.entry(--count, column);
                scratch.entry(count, column) = column;
            }
        }
        scratch.count(column) = count;
    }
}

// Removes the atom's excluded partners. That includes scaled 1-4 pairs, which the bonded terms compute. Lanes
// that share an atom take its partners in turn, and overwrite each with a dummy in the lane that has it.
template <class Scratch>
DEVICE void apply_exclusions(const Space& space, const Tile& tile, u32 self, Scratch own) {
    u32 id = id_of(space.velocities[self]), lanes = 1 << space.shape.lane_bits,
        own_lane = lane() & (lanes - 1);
    const TemplateAtom& template_atom = template_atom_of(space, id);
    auto partner = [&](u32 k) {
        return k < template_atom.end_excluded
                   ? space.topology.index_of[id + space.topology.exceptions[k].offset]
                   : 0;
    };
    u32 first = template_atom.first + own_lane, next = partner(first);
    for (u32 k = first; k < template_atom.end_excluded; k += lanes) {
        u32 other = next;
        next = partner(k + lanes);
        // A small box may hold the partner in several runs of the halo. The runs are found first, so that the
        // warp's lanes do not diverge during the scan of a column.
        for (u32 first_run = 0; first_run < tile.run_count; first_run += 32) {
            u32 runs = 0;
#pragma unroll 4
            for (u32 r = first_run; r < min(first_run + 32, tile.run_count); r++)
                runs |= u32(other - tile.runs[r].source < tile.runs[r].count) << (r - first_run);
            for (; runs; runs &= runs - 1) {
                const HaloRun& run = tile.runs[first_run + __ffs(runs) - 1];
                u32 slot = run.slot + other - run.source;
                Scratch scratch = own.of_share(slot / 8 & (lanes - 1), lanes);
                u32 column = slot & 7, count = scratch.count(column), found = count;
#pragma unroll 8
                for (u32 line = 0; line < count; line++)
                    found = scratch.entry(line, column) == slot ? line : found;
                if (found == count) continue;
                if (lanes == 1) {
                    scratch.count(column) = --count;
                    scratch.entry(found, column) = scratch.entry(count, column);
                    found = count;
                }
                scratch.entry(found, column) = column;
            }
        }
    }
}

// Evens out each column over the lanes that share an atom, because a warp pads every list to its longest.
// The lanes take the columns in turn.
template <class Scratch>
DEVICE void balance_shares(u32 lane_bits, Scratch own) {
    u32 lanes = 1 << lane_bits;
    for (u32 column = lane() & (lanes - 1); column < 8; column += lanes) {
        auto list = [&](u32 share) { return own.of_share(share, lanes); };
        u32 total = 0;
        for (u32 share = 0; share < lanes; share++) total += list(share).count(column);
        auto wanted = [&](u32 share) { return (total + ((share + column) & (lanes - 1))) >> lane_bits; };
        for (u32 from = 0, to = 0, left = list(0).count(column), filled = left;;) {
            if (left <= wanted(from)) {
                if (++from == lanes) break;
                left = list(from).count(column);
            }
            if (left <= wanted(from)) continue;
            while (filled >= wanted(to)) filled = list(++to).count(column);
            u16& moved = list(from).entry(--left, column);
            list(to).entry(filled++, column) = moved;
            moved = column;
        }
        for (u32 share = 0; share < lanes; share++) list(share).count(column) = wanted(share);
    }
    __syncwarp();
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
    bool has_self = !((searcher.slot / 8 ^ lane()) & ((1 << searcher.lane_bits) - 1));
    if (searcher.rows && !searcher.passive && has_self) drop_self(searcher.slot, scratch);
    if (searcher.rows && has_aliases) drop_aliases(candidates, searcher.slot, scratch);
    __syncwarp();
    if (searcher.rows && space.topology.template_atoms)
        apply_exclusions(space, tile, searcher.index, scratch);
    __syncwarp();
    if (space.shape.lane_bits) balance_shares(space.shape.lane_bits, scratch);
    u32 lines = level_columns(scratch), first = 0;
    if (lane() == 0) {
        first = atomicAdd(&space.status->lines, lines);
        space.warp_lists[warp_list] = make_uint2(first, lines);
    }
    first = __shfl_sync(ALL_LANES, first, 0);
    // Lines are still counted when the buffer is full, so that the host learns the size that it needs.
    if (u64(first) + lines > space.line_capacity) return true;
    for (u32 line = 0; line < lines; line++) {
        u32 words[4];
#pragma unroll
        for (u32 k = 0; k < 4; k++) {
            words[k] = scratch.entry(line, (2 * k + lane()) & 7) |
                       u32(scratch.entry(line, (2 * k + 1 + lane()) & 7)) << 16;
        }
        space.lists[(u64(first) + line) * 32 + lane()] = make_uint4(words[0], words[1], words[2], words[3]);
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
    return {particle.slot,        first_row, row_count, particle.edge, passive, particle.index,
            space.shape.lane_bits};
}

// The last kernel of a rebuild. All warps of a block stage the halo, but only the first `space.search_warps`
// have room for a scratch list and search it. The last block marks the lists as current, or sets a fault.
extern "C" __global__ void __launch_bounds__(LIST_THREADS) build_lists(const __grid_constant__ Space space) {
    extern __shared__ uint4 list_memory[];
    __shared__ HaloRows rows;
    __shared__ Tile tile;
    __shared__ u32 next_warp_list;
    KernelStatus& status = *space.status;
    if (!rebuild_wanted(status)) return;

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

    u32 tiles = status.tiles;
    TileQueue wet(space, WET);
    for_each_tile(
        status,
        tiles > space.tile_capacity ? 0
        : space.tile_queues         ? *wet.count
                                    : tiles,
        [&](u32 entry) {
            Tile& global_tile = space.tiles[space.tile_queues ? wet.tiles[entry] : entry];
            u32* stored = reinterpret_cast<u32*>(&global_tile);
            if (warp() == 0) lay_out_rows(space, global_tile, tile, rows);
            if (threadIdx.x == 0) next_warp_list = space.search_warps;
            __syncthreads();
            if (threadIdx.x == 0) atomicMax(&status.max_slots, tile.slots);
            if (tile.slots > space.spill_slots) return;
            for (u32 k = threadIdx.x; k < (offsetof(Tile, runs) + tile.run_count * sizeof(HaloRun)) / 4;
                 k += blockDim.x) {
                stored[k] = reinterpret_cast<u32*>(&tile)[k];
            }
            tabulate_edges(space, tile, rows);
            bool fits = tile.slots <= space.shared_slots;
            bool has_aliases = fits ? stage_candidates(space, tile, shared_candidates)
                                    : stage_candidates(space, tile, spilled_candidates);
            if (warp() >= space.search_warps) return;
            __half2 radius2 = search_radius2(space.cell_grid, tile);
            for (u32 k = warp();
                 32 * k < (space.lane_particles ? lanes_used(tile) : tile.owned << space.shape.lane_bits);) {
                SearchLane searcher =
                    search_lane_for(space, tile, rows, (32 * k + lane()) >> space.shape.lane_bits);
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

    if (!is_last_block(status) || threadIdx.x) return;
    u32 max_slots = load_volatile(status.max_slots), fault = load_volatile(status.pending_faults);
    if (max_slots > MAX_SLOTS) fault |= HALO_OVERFLOW;
    if (tiles > space.tile_capacity || max_slots > space.spill_slots ||
        load_volatile(status.scratch_overflow) || load_volatile(status.lines) > space.line_capacity) {
        fault |= BUFFER_FULL;
    }
    status.next_tile = 0;
    status.fault = fault;
    if (!fault) {
        status.stale = 0;
        status.rebuilds++;
    }
}
