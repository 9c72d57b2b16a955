// What the two kernels that build neighbor lists have in common: the loop over the tiles, the room for the
// lists, and the end of a rebuild.
//
// Layout. The lists of a warp's 32 lanes are interleaved in lines of 512 bytes: 16 bytes for each lane, which
// are eight 16-bit halo slots. All 32 have the same number of lines, and are padded with dummy slots.
//
// Order. The hardware serves a 16-byte shared-memory load eight lanes at a time, without bank conflicts if
// their slots differ modulo 8. A *column* is a particle's neighbors whose slots have the same residue modulo
// 8. The lists are ordered so that, wherever possible, those eight lanes read from eight different columns.
//
// Overflow. What does not fit in shared memory spills to global memory. If a global buffer is full, the
// kernel sets BUFFER_FULL, and the host grows it and repeats the rebuild.
#pragma once
#include "md/atom_tables.cuh"
#include "neighbor/halo.cuh"
#include "neighbor/lanes.cuh"
#include "neighbor/tile.cuh"

constexpr u32 LIST_THREADS = 512, LINE_BYTES = 512;

// Reserves the lines of a warp list, and returns the first. They are still counted when the buffer is full,
// so that the host learns the size that it needs; the result is then null. The whole warp must call it.
DEVICE uint4* reserve_lines(const Space& space, u32 warp_list, u32 lines) {
    u32 first = 0;
    if (lane() == 0) {
        first = atomicAdd(&space.status->lines, lines);
        space.warp_lists[warp_list] = make_uint2(first, lines);
    }
    first = __shfl_sync(ALL_LANES, first, 0);
    return u64(first) + lines > space.line_capacity ? nullptr : space.lists + u64(first) * 32;
}

// Calls `visit(slot)` wherever the halo holds an excluded partner of the atom with index `self`. That
// includes scaled 1-4 pairs, which the bonded terms compute. It takes every `stride`th partner from number
// `first` on.
template <class Visit>
DEVICE void for_each_excluded_slot(const Space& space, const Tile& tile, u32 self, u32 first, u32 stride,
                                   Visit visit) {
    u32 id = id_of(space.velocities[self]);
    const TemplateAtom& template_atom = template_atom_of(space, id);
    u32 end = template_atom.end_excluded;
    auto partner = [&](u32 k) {
        return k < end ? space.topology.index_of[id + space.topology.exceptions[k].offset] : 0;
    };
    for (u32 k = template_atom.first + first, next = partner(k); k < end; k += stride) {
        u32 other = next;
        next = partner(k + stride);
        // A small box may hold the partner in several runs. They are found first, so that the lanes visit
        // together.
        for (u32 first_run = 0; first_run < tile.run_count; first_run += 32) {
            u32 runs = 0;
#pragma unroll 4
            for (u32 r = first_run; r < min(first_run + 32, tile.run_count); r++)
                runs |= u32(other - tile.runs[r].source < tile.runs[r].count) << (r - first_run);
            for (; runs; runs &= runs - 1) {
                const HaloRun& run = tile.runs[first_run + __ffs(runs) - 1];
                visit(run.slot + other - run.source);
            }
        }
    }
}

// Lays out the halo of each of the block's tiles, stores that, and calls `build(tile, rows)`. The last block
// then marks the lists as current, or sets a fault.
template <class Build>
DEVICE void build_each_tile(const Space& space, Build build) {
    __shared__ HaloRows rows;
    __shared__ Tile tile;
    __shared__ u32 drawn;
    KernelStatus& status = *space.status;
    u32 tiles = status.tiles;
    TileQueue wet(space, WET);
    u32 entries = tiles > space.tile_capacity ? 0 : space.tile_queues ? *wet.count : tiles;
    for (u32 entry = blockIdx.x; entry < entries;) {
        Tile& stored = space.tiles[space.tile_queues ? wet.tiles[entry] : entry];
        if (threadIdx.x == blockDim.x - 1) drawn = draw_tile(status, entries);
        if (warp() == 0) lay_out_rows(space, stored, tile, rows);
        __syncthreads();
        entry = drawn;
        if (threadIdx.x == 0) atomicMax(&status.max_slots, tile.slots);
        if (tile.slots <= space.spill_slots) {
            for (u32 k = threadIdx.x; k < (offsetof(Tile, runs) + tile.run_count * sizeof(HaloRun)) / 4;
                 k += blockDim.x)
                reinterpret_cast<u32*>(&stored)[k] = reinterpret_cast<u32*>(&tile)[k];
            build(tile, rows);
        }
        __syncthreads();
    }

    if (!is_last_block(status.finished_blocks) || threadIdx.x) return;
    u32 max_slots = load_volatile(status.max_slots), fault = load_volatile(status.pending_faults);
    u32 scratch_overflow = load_volatile(status.scratch_overflow), lines = load_volatile(status.lines);
    u32 rebuilds = load_volatile(status.rebuilds);
    if (max_slots > MAX_SLOTS) fault |= HALO_OVERFLOW;
    if (tiles > space.tile_capacity || max_slots > space.spill_slots || scratch_overflow ||
        lines > space.line_capacity)
        fault |= BUFFER_FULL;
    status.next_tile = 0;
    status.fault = fault;
    if (!fault) {
        status.stale = 0;
        status.rebuilds = rebuilds + 1;
    }
}
