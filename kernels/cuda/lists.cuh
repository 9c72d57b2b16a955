// Builds the neighbor lists. A block takes a tile, and a warp a group of 32 of its particles.
//
// A group's lists are `lines` of 512 bytes: 16 bytes a lane, eight 16-bit halo slots in each.
// The hardware serves a 16-byte shared-memory load eight lanes at a time, without conflict when
// their slots differ modulo 8. So entry e of lane l holds, wherever possible, a slot congruent to
// e + l. Each lane gets there by drafting its neighbors into eight columns, one a residue.
#pragma once
#include <cuda_fp16.h>

#include "halo.cuh"
#include "tile.cuh"

constexpr u32 LIST_THREADS = 256, LINE_BYTES = 512;

// The halo in half precision, for the search only. It lies in shared memory if it fits.
struct Candidates {
    __half *x, *y, *z;
    __half* active_x;  // what a passive particle searches: `x`, with the other passive ones far away
    bool* foreign;  // from another sheet of a folded torus than the tile's middle particle
    u64* sheets;    // always in global memory: read only when both of a pair are foreign

    DEVICE Candidates(char* memory, u32 capacity, bool has_passive, u64* sheets) : sheets(sheets) {
        x = reinterpret_cast<__half*>(memory);
        y = x + capacity;
        z = y + capacity;
        foreign = reinterpret_cast<bool*>(z + (has_passive ? 2 : 1) * capacity);
        active_x = z + capacity;
    }
};

// Particles that are close on the torus are close in space only if this is the same for both.
DEVICE u64 sheet_of(const Torus& torus, int3 winding, int wrap_x, int wrap_y, int wrap_z) {
    int sheets[3] = {winding.x - wrap_x, winding.y - wrap_y, winding.z - wrap_z};
    u64 packed = 0;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        int copies = torus.copies[axis], sheet = sheets[axis];
        if (copies) sheet = copies == 1 ? 0 : (sheet % copies + copies) % copies;
        packed = packed << 21 | (sheet & (2 * MAX_WINDING - 1));
    }
    return packed;
}

// The squared search radius, widened by the most that half precision can add to a distance.
DEVICE __half2 search_radius2(const Torus& torus, const Tile& tile) {
    float cells[3] = {float(tile.end_bin - tile.first_bin) / BINS_PER_CELL, float(tile.rows_y), float(tile.rows_z)};
    float error2 = 0;
#pragma unroll
    for (int c = 0; c < 3; c++) {
        float extent = 0;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            extent += fabsf(torus.to_length[axis][c]) * (cells[axis] / 2 + 1.001f) * float(1u << torus.bits[axis]);
        }
        float spacing = __uint_as_float(__float_as_uint(extent) & 0x7f800000) / 1024;
        error2 += spacing * spacing;
    }
    float radius = (torus.reach + sqrtf(error2)) * 1.0015f;
    return __half2half2(__float2half_ru(radius * radius));
}

// Returns whether the halo holds particles of more than one sheet, and sets `active` if it holds any that is
// not passive. Ends with a barrier.
DEVICE bool stage_candidates(const Space& space, const Tile& tile, const Candidates& candidates, bool& active) {
    const Torus& torus = space.torus;
    u64 home = torus.folded ? sheet_of(torus, space.windings[member(tile, tile.owned / 2).index], 0, 0, 0) : 0;
    bool mixed = false;
    for_each_in_halo(torus, tile, space.positions[space.status->parity],
                     [&](const Run& run, u32 slot, u32 index, int3 quanta, uint4 position) {
        float3 p = transform<float>(torus.to_length, quanta.x, quanta.y, quanta.z);
        candidates.x[slot] = __float2half_rn(p.x);
        candidates.y[slot] = __float2half_rn(p.y);
        candidates.z[slot] = __float2half_rn(p.z);
        bool passive = space.scalars && position.w & PASSIVE;
        if (space.scalars) candidates.active_x[slot] = __float2half_rn(passive ? FAR_AWAY : p.x);
        active |= !passive;
        if (!torus.folded) return;
        u64 sheet = sheet_of(torus, space.windings[index], run.wrap[0], run.wrap[1], run.wrap[2]);
        candidates.foreign[slot] = sheet != home;
        if (sheet != home) {
            candidates.sheets[slot] = sheet;
            mixed = true;
        }
    });
    for (u32 r = threadIdx.x; r < tile.run_count; r += blockDim.x) {
        u32 next = r + 1 < tile.run_count ? tile.runs[r + 1].slot : tile.slots;
        for (u32 slot = tile.runs[r].slot + tile.runs[r].count; slot < next; slot++) {
            candidates.x[slot] = candidates.y[slot] = candidates.z[slot] = __float2half_rn(FAR_AWAY);
            if (space.scalars) candidates.active_x[slot] = __float2half_rn(FAR_AWAY);
        }
    }
    active = __syncthreads_or(active);
    return __syncthreads_or(mixed);
}

// One lane's eight columns, all in its own bank. Line `depth` takes overflow, then the counts.
struct Draft {
    char* memory;
    u32 first, depth;

    DEVICE Draft(char* memory, u32 depth)
        : memory(memory), first(warp() * (depth + 1) * LINE_BYTES + lane() * 4), depth(depth) {}
    DEVICE u32 offset(u32 line) const { return first + line * LINE_BYTES; }
    DEVICE u16& at(u32 offset, u32 column) const {
        return *reinterpret_cast<u16*>(memory + offset + ((column >> 1) * 128 + (column & 1) * 2));
    }
    DEVICE u16& entry(u32 line, u32 column) const { return at(offset(line), column); }
    DEVICE u16& count(u32 column) const { return entry(depth, column); }
};

// What a lane needs to search for one particle. Lanes past the tile's end have no `rows`.
struct Seeker {
    u32 slot, first_row, rows, edge;
    bool passive;
};

// Drafts every candidate in reach. Returns false, in all lanes, if any lane's column overflowed.
DEVICE bool search(const Candidates& candidates, const HaloRows& rows, Seeker seeker, __half2 radius2, Draft draft) {
    for (u32 line = 0; line < draft.depth; line++) {
#pragma unroll
        for (u32 column = 0; column < 8; column += 2) {
            reinterpret_cast<u32&>(draft.entry(line, column)) = column | (column + 1) << 16;
        }
    }
    __half2 x = __half2half2(candidates.x[seeker.slot]);
    __half2 y = __half2half2(candidates.y[seeker.slot]);
    __half2 z = __half2half2(candidates.z[seeker.slot]);
    const __half* others_x = seeker.passive ? candidates.active_x : candidates.x;
    u32 next[8], full = draft.offset(draft.depth);
#pragma unroll
    for (u32 column = 0; column < 8; column++) next[column] = draft.first;
#pragma unroll 1
    for (u32 k = 0; k < seeker.rows; k++) {
        const u16* edges = rows.edge_slot[seeker.first_row + k / 3 * rows.across_y + k % 3] + seeker.edge;
        u32 end = edges[2 * BINS_PER_CELL + 1];
#pragma unroll 1
        for (u32 slot = edges[0] & ~7u; slot < end; slot += 8) {
            uint4 xs = *reinterpret_cast<const uint4*>(others_x + slot);
            uint4 ys = *reinterpret_cast<const uint4*>(candidates.y + slot);
            uint4 zs = *reinterpret_cast<const uint4*>(candidates.z + slot);
#pragma unroll
            for (u32 pair = 0; pair < 4; pair++) {
                __half2 dx = __hsub2(x, reinterpret_cast<__half2*>(&xs)[pair]);
                __half2 dy = __hsub2(y, reinterpret_cast<__half2*>(&ys)[pair]);
                __half2 dz = __hsub2(z, reinterpret_cast<__half2*>(&zs)[pair]);
                __half2 r2 = __hfma2(dz, dz, __hfma2(dy, dy, __hmul2(dx, dx)));
                u32 hit[2];
                asm("{.reg .pred p, q; setp.lt.f16x2 p|q, %2, %3; selp.u32 %0, 1, 0, p; selp.u32 %1, 1, 0, q;}"
                    : "=r"(hit[0]), "=r"(hit[1])
                    : "r"(reinterpret_cast<u32&>(r2)), "r"(reinterpret_cast<u32&>(radius2)));
#pragma unroll
                for (u32 column = 2 * pair; column < 2 * pair + 2; column++) {
                    if (hit[column & 1]) {
                        draft.at(next[column], column) = slot + column;
                        next[column] = min(next[column] + LINE_BYTES, full);
                    }
                }
            }
        }
    }
    bool fits = true;
#pragma unroll
    for (u32 column = 0; column < 8; column++) {
        draft.count(column) = (next[column] - draft.first) / LINE_BYTES;
        fits &= next[column] < full;
    }
    return __all_sync(ALL_LANES, fits);
}

// Strikes out the particle itself and, in a `mixed` halo, those that only the folding brought near.
DEVICE void strike_strangers(const Candidates& candidates, u32 self, bool mixed, Draft draft) {
    bool foreign = mixed && candidates.foreign[self];
    for (u32 column = mixed ? 0 : self & 7, end = mixed ? 8 : column + 1; column < end; column++) {
        u32 count = draft.count(column);
        for (u32 line = count; line--;) {
            u32 slot = draft.entry(line, column);
            bool stranger = slot == self;
            if (mixed) {
                stranger |= candidates.foreign[slot] != foreign ||
                            (foreign && candidates.sheets[slot] != candidates.sheets[self]);
            }
            if (stranger) {
                draft.entry(line, column) = draft.entry(--count, column);
                draft.entry(count, column) = column;
            }
        }
        draft.count(column) = count;
    }
}

// Moves the tails of long columns into the gaps of short ones. Returns the group's lines.
DEVICE u32 level_columns(Draft draft) {
    u32 total = 0;
#pragma unroll
    for (u32 column = 0; column < 8; column++) total += draft.count(column);
    u32 lines = (total + 7) / 8;
    for (u32 distance = 16; distance; distance /= 2) lines = max(lines, __shfl_xor_sync(ALL_LANES, lines, distance));

    u32 taker = 0, filled = draft.count(0);
#pragma unroll 1
    for (u32 column = 0; column < 8; column++) {
        for (u32 line = draft.count(column); line > lines;) {
            while (filled >= lines) filled = draft.count(++taker);
            draft.entry(filled++, taker) = draft.entry(--line, column);
        }
    }
    return lines;
}

// Lists one group. Returns false if the draft was too shallow; nothing is written then.
DEVICE bool list_group(const Space& space, const Candidates& candidates, const HaloRows& rows, Seeker seeker,
                       __half2 radius2, bool mixed, Draft draft, u32 group) {
    if (!search(candidates, rows, seeker, radius2, draft)) return false;
    if (seeker.rows) strike_strangers(candidates, seeker.slot, mixed, draft);
    u32 lines = level_columns(draft), first = 0;
    if (lane() == 0) {
        first = atomicAdd(&space.status->lines, lines);
        space.groups[group] = make_uint2(first, lines);
    }
    first = __shfl_sync(ALL_LANES, first, 0);
    // Counting goes on past a full buffer, so that the host learns the size it needs.
    if (u64(first) + lines > space.line_capacity) return true;
    for (u32 line = 0; line < lines; line++) {
        u32 words[4];
#pragma unroll
        for (u32 k = 0; k < 4; k++) {
            words[k] = draft.entry(line, (2 * k + lane()) & 7) | u32(draft.entry(line, (2 * k + 1 + lane()) & 7)) << 16;
        }
        space.lists[(u64(first) + line) * 32 + lane()] = make_uint4(words[0], words[1], words[2], words[3]);
    }
    return true;
}

// The path for halos or drafts that do not fit in shared memory. Kept out of line: it is rare.
__device__ __noinline__ void list_group_spilled(const Space& space, Candidates candidates, const HaloRows& rows,
                                                Seeker seeker, __half2 radius2, bool mixed, Draft draft, u32 group) {
    if (!list_group(space, candidates, rows, seeker, radius2, mixed, draft, group) && lane() == 0) {
        atomicOr(&space.status->too_deep, 1);
    }
}

DEVICE Seeker seeker_for(const Space& space, const Tile& tile, const HaloRows& rows, u32 rank) {
    if (rank >= tile.owned) return {tile.runs[0].slot, 0, 0, 0};
    const Torus& torus = space.torus;
    Member me = member(tile, rank);
    u32 bin = space.anchors[me.index].x >> (torus.bits[0] - BIN_BITS);
    bool passive = space.scalars && space.positions[space.status->parity][me.index].w & PASSIVE;
    u32 first_row = me.row / tile.rows_y * rows.across_y + me.row % tile.rows_y;
    return {me.slot, first_row, torus.dimensions == 3 ? 9u : 3u, bin - tile.first_bin, passive};
}

extern "C" __global__ void __launch_bounds__(LIST_THREADS) build_lists(const __grid_constant__ Space space) {
    extern __shared__ uint4 list_memory[];
    __shared__ HaloRows rows;
    __shared__ Tile tile;
    Status& status = *space.status;
    if (!rebuild_wanted(status)) return;

    u32 spilled_drafts = warps() * (space.spill_depth + 1) * LINE_BYTES;
    char* spill = space.spill + u64(blockIdx.x) * (spilled_drafts + 24 * space.spill_slots);
    u64* sheets = reinterpret_cast<u64*>(spill + spilled_drafts);
    char* shared = reinterpret_cast<char*>(list_memory);
    Draft near_draft(shared, space.shared_depth), far_draft(spill, space.spill_depth);
    u32 shared_drafts = space.shared_depth ? warps() * (space.shared_depth + 1) * LINE_BYTES : 0;
    Candidates near(shared + shared_drafts, space.shared_slots, space.scalars, sheets);
    Candidates far(reinterpret_cast<char*>(sheets + space.spill_slots), space.spill_slots, space.scalars, sheets);

    u32 tiles = status.tiles;
    for_each_tile(status, tiles <= space.tile_capacity ? tiles : 0, [&](u32 index) {
        u32* stored = reinterpret_cast<u32*>(space.tiles + index);
        if (warp() == 0) {
            if (lane() < offsetof(Tile, own_before) / 4) reinterpret_cast<u32*>(&tile)[lane()] = stored[lane()];
            __syncwarp();
            lay_out_rows(space, tile, rows);
        }
        __syncthreads();
        if (threadIdx.x == 0) atomicMax(&status.most_slots, tile.slots);
        if (tile.slots > space.spill_slots) return;
        for (u32 k = threadIdx.x; k < (offsetof(Tile, runs) + tile.run_count * sizeof(Run)) / 4; k += blockDim.x) {
            stored[k] = reinterpret_cast<u32*>(&tile)[k];
        }
        tabulate_edges(space, tile, rows);
        bool fits = tile.slots <= space.shared_slots, active = false;
        bool mixed = fits ? stage_candidates(space, tile, near, active) : stage_candidates(space, tile, far, active);
        if (!active) {
            for (u32 k = threadIdx.x; 32 * k < tile.owned; k += blockDim.x) space.groups[tile.first_group + k] = {};
            return;
        }
        __half2 radius2 = search_radius2(space.torus, tile);
        for (u32 first = 32 * warp(); first < tile.owned; first += blockDim.x) {
            Seeker seeker = seeker_for(space, tile, rows, first + lane());
            u32 group = tile.first_group + first / 32;
            if (fits && space.shared_depth && list_group(space, near, rows, seeker, radius2, mixed, near_draft, group)) continue;
            list_group_spilled(space, fits ? near : far, rows, seeker, radius2, mixed, far_draft, group);
        }
    });

    if (!is_last_block(status) || threadIdx.x) return;
    u32 most_slots = fresh(status.most_slots), fault = fresh(status.raised);
    if (most_slots > MAX_SLOTS) fault |= CROWDED;
    if (tiles > space.tile_capacity || most_slots > space.spill_slots || fresh(status.too_deep) ||
        fresh(status.lines) > space.line_capacity) {
        fault |= FULL;
    }
    status.next_tile = 0;
    status.fault = fault;
    if (!fault) {
        status.stale = 0;
        status.rebuilds++;
    }
}
