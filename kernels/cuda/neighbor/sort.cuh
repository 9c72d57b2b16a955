// Sorts the particles by (bin, id), wraps them onto the cell grid, and drops those marked as removed.
//
// It is a counting sort. Atomics give out only provisional ranks; the final order does not depend on them.
// Each kernel returns at once unless the lists are stale, so the host can queue a rebuild without knowing
// whether one is due. CPU twin: `engine/src/neighbor/sort.rs`.
#pragma once
#include "neighbor/lanes.cuh"
#include "md/atom_tables.cuh"

constexpr u32 SORT_THREADS = 256, BINS_PER_THREAD = 8, CHUNK = SORT_THREADS * BINS_PER_THREAD, NO_BIN = ~0u;
// With up to this many chunks, `start_bins` sums the earlier ones itself, and `sum_chunks` is not launched.
constexpr u32 FEW_CHUNKS = 16;

// The sort's temporary arrays, 52 bytes a particle. They borrow the list buffer, whose contents are stale.
struct SortScratch {
    float4* velocities;
    uint2* bin_ranks; // by old index: the bin, and the provisional rank within it
    uint2* order;     // by provisional index: the old index, and the id
    Pressure* pressures;
    int3* images;

    DEVICE explicit SortScratch(const Space& space) {
        velocities = reinterpret_cast<float4*>(space.lists);
        bin_ranks = reinterpret_cast<uint2*>(velocities + space.count);
        order = bin_ranks + space.count;
        pressures = reinterpret_cast<Pressure*>(order + space.count);
        images = reinterpret_cast<int3*>(pressures + space.count);
    }
};

DEVICE u32 bin_of(const CellGrid& grid, uint4 p) {
    u32 row = (p.z >> grid.bits[2]) * grid.cells[1] + (p.y >> grid.bits[1]);
    return row * bins_per_row(grid) + (p.x >> (grid.bits[0] - BIN_BITS));
}

// Wraps a coordinate onto the grid and returns the change in its image.
DEVICE int wrap(const CellGrid& grid, int axis, u32& coordinate) {
    u32 cell = coordinate >> grid.bits[axis];
    int wraps = cell < grid.cells[axis] ? 0 : cell == grid.cells[axis] ? 1 : -1;
    coordinate -= wraps * period(grid, axis);
    return wraps;
}

// The sum of `value` over the threads before this one; `total` receives the sum over the block.
DEVICE u32 block_exclusive_sum(u32 value, u32& total) {
    __shared__ u32 warp_totals[SORT_THREADS / 32];
    u32 inclusive = warp_inclusive_sum(value);
    __syncthreads();
    if (lane() == 31) warp_totals[warp()] = inclusive;
    __syncthreads();
    u32 before = inclusive - value;
    total = 0;
    for (u32 w = 0; w < SORT_THREADS / 32; w++) {
        if (w < warp()) before += warp_totals[w];
        total += warp_totals[w];
    }
    return before;
}

// One thread per particle: wraps it onto the grid and counts it into its bin.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) count_bins(const __grid_constant__ Space space) {
    KernelStatus& status = *space.status;
    if (!rebuild_wanted(status)) return;
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        status.tiles = status.warp_lists = status.lines = status.max_slots = status.scratch_overflow = 0;
        for (u32 kind = 0; space.tile_queues && kind < TILE_QUEUES; kind++) space.tile_queues[kind] = 0;
    }
    const CellGrid& grid = space.cell_grid;
    uint4* positions = space.positions[status.parity];
    FOR_EACH(i, space.count) {
        uint4 p = positions[i];
        if (p.w == REMOVED) {
            SortScratch(space).bin_ranks[i].x = NO_BIN;
            continue;
        }
        int3 wraps = make_int3(wrap(grid, 0, p.x), wrap(grid, 1, p.y), wrap(grid, 2, p.z));
        if (wraps.x | wraps.y | wraps.z) {
            int3 old = space.images[i];
            int image[3] = {old.x + wraps.x, old.y + wraps.y, old.z + wraps.z};
            space.images[i] = make_int3(image[0], image[1], image[2]);
            positions[i] = p;
#pragma unroll
            for (int axis = 0; axis < 3; axis++) {
                if (!grid.copies[axis] && abs(image[axis]) >= MAX_IMAGE) {
                    raise_fault(status, ESCAPED, id_of(space.velocities[i]));
                }
            }
        }
        u32 bin = bin_of(grid, p);
        SortScratch(space).bin_ranks[i] = make_uint2(bin, atomicAdd(space.bin_counts + bin, 1));
    }
}

DEVICE u32 chunk_count(const Space& space) { return space.bins / CHUNK + 1; }

// The sum of this thread's counts in a chunk.
DEVICE u32 own_counts(const Space& space, u32 chunk) {
    const uint4* counts = reinterpret_cast<uint4*>(space.bin_counts + chunk * CHUNK) + 2 * threadIdx.x;
    uint4 a = counts[0], b = counts[1];
    return a.x + a.y + a.z + a.w + b.x + b.y + b.z + b.w;
}

// One block per chunk of bins: totals its counts. The last block turns the totals into a prefix sum.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) sum_chunks(const __grid_constant__ Space space) {
    if (!rebuild_wanted(*space.status)) return;
    u32 chunks = chunk_count(space), total;
    for (u32 chunk = blockIdx.x; chunk < chunks; chunk += gridDim.x) {
        block_exclusive_sum(own_counts(space, chunk), total);
        if (threadIdx.x == 0) space.chunk_starts[chunk] = total;
    }
    if (!is_last_block(space.status->finished_blocks)) return;
    for (u32 first = 0, carried = 0; first < chunks; first += SORT_THREADS, carried += total) {
        u32 chunk = first + threadIdx.x;
        u32 before =
            block_exclusive_sum(chunk < chunks ? load_volatile(space.chunk_starts[chunk]) : 0, total);
        if (chunk < chunks) space.chunk_starts[chunk] = carried + before;
    }
}

// One block per chunk of bins: writes each bin's first index.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) start_bins(const __grid_constant__ Space space) {
    if (!rebuild_wanted(*space.status)) return;
    for (u32 chunk = blockIdx.x; chunk < chunk_count(space); chunk += gridDim.x) {
        uint4* counts = reinterpret_cast<uint4*>(space.bin_counts + chunk * CHUNK) + 2 * threadIdx.x;
        uint4* starts = reinterpret_cast<uint4*>(space.bin_starts + chunk * CHUNK) + 2 * threadIdx.x;
        uint4 a = counts[0], b = counts[1];
        u32 total, first_four = a.x + a.y + a.z + a.w;
        u32 at = 0;
        if (chunk_count(space) > FEW_CHUNKS) {
            at = space.chunk_starts[chunk];
        } else {
            u32 earlier = 0;
#pragma unroll 4
            for (u32 other = 0; other < chunk; other++) earlier += own_counts(space, other);
            block_exclusive_sum(earlier, at);
        }
        at += block_exclusive_sum(first_four + b.x + b.y + b.z + b.w, total);
        starts[0] = make_uint4(at, at + a.x, at + a.x + a.y, at + a.x + a.y + a.z);
        at += first_four;
        starts[1] = make_uint4(at, at + b.x, at + b.x + b.y, at + b.x + b.y + b.z);
    }
}

// One thread per particle: enters it in its bin, at its provisional rank.
extern "C" __global__ void __launch_bounds__(SORT_THREADS)
    scatter_to_bins(const __grid_constant__ Space space) {
    if (!rebuild_wanted(*space.status)) return;
    SortScratch scratch(space);
    FOR_EACH(i, space.count) {
        uint2 bin_rank = scratch.bin_ranks[i];
        if (bin_rank.x == NO_BIN) continue;
        scratch.order[space.bin_starts[bin_rank.x] + bin_rank.y] = make_uint2(i, id_of(space.velocities[i]));
    }
}

// One thread per particle: ranks it by id within its bin and moves it there. Positions go to the spare
// column; velocities, images and pressures stay in the scratch space until `cut_tiles` copies them back.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) reorder(const __grid_constant__ Space space) {
    const KernelStatus& status = *space.status;
    if (!rebuild_wanted(status)) return;
    SortScratch scratch(space);
    u32 kept = space.bin_starts[space.bins];
    FOR_EACH(provisional, kept) {
        uint2 entry = scratch.order[provisional];
        uint4 p = space.positions[status.parity][entry.x];
        float4 velocity = space.velocities[entry.x];
        int3 image = space.images[entry.x];
        u32 bin = bin_of(space.cell_grid, p), first = space.bin_starts[bin], end = space.bin_starts[bin + 1];
        u32 target = first;
        for (u32 other = first; other < end; other++) target += scratch.order[other].y < entry.y;
        if (provisional == first) space.bin_counts[bin] = 0; // for the next rebuild
        space.positions[status.parity ^ 1][target] = p;
        space.reference_positions[target] = make_uint3(p.x, p.y, p.z);
        scratch.velocities[target] = velocity;
        scratch.images[target] = image;
        if (space.pressures) scratch.pressures[target] = space.pressures[entry.x];
        if (!space.topology.template_atoms) continue;
        space.topology.index_of[entry.y] = target;
        space.topology.charges[target] = template_atom_of(space, entry.y).charge;
    }
}
