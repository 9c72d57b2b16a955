// Sorts the particles by (bin, id), dropping those that are gone, and cuts the rows of bins into tiles.
//
// Each kernel returns at once unless the lists are stale, so the host can queue a rebuild without
// knowing whether one is due. Atomics hand out provisional places only; the final order does not
// depend on them. The list buffer, which is out of date here, serves as scratch space.
#pragma once
#include "seats.cuh"
#include "wiring.cuh"

constexpr u32 SORT_THREADS = 256, BINS_PER_THREAD = 8, CHUNK = SORT_THREADS * BINS_PER_THREAD, NO_BIN = ~0u;

// 48 bytes a particle.
struct Scratch {
    float4* velocities;
    uint2* places;    // by old index: bin, and arrival within it
    uint2* arrivals;  // by provisional index: old index, and id
    int3* windings;
    float* scalars;

    DEVICE explicit Scratch(const Space& space) {
        velocities = reinterpret_cast<float4*>(space.lists);
        places = reinterpret_cast<uint2*>(velocities + space.count);
        arrivals = places + space.count;
        windings = reinterpret_cast<int3*>(arrivals + space.count);
        scalars = reinterpret_cast<float*>(windings + space.count);
    }
};

DEVICE u32 bin_of(const Torus& torus, uint4 p) {
    u32 row = (p.z >> torus.bits[2]) * torus.cells[1] + (p.y >> torus.bits[1]);
    return row * bins_per_row(torus) + (p.x >> (torus.bits[0] - BIN_BITS));
}

// Brings a coordinate back onto the torus and returns the change in its winding number.
DEVICE int wrap(const Torus& torus, int axis, u32& coordinate) {
    u32 cell = coordinate >> torus.bits[axis];
    int turns = cell < torus.cells[axis] ? 0 : cell == torus.cells[axis] ? 1 : -1;
    coordinate -= turns * period(torus, axis);
    return turns;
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

// A thread a particle: wraps it onto the torus and counts it into its bin.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) count_bins(const __grid_constant__ Space space) {
    Status& status = *space.status;
    if (!rebuild_wanted(status)) return;
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        status.tiles = status.groups = status.lines = status.most_slots = status.too_deep = 0;
        for (u32 kind = 0; space.rosters && kind < ROSTERS; kind++) space.rosters[kind] = 0;
    }
    const Torus& torus = space.torus;
    uint4* positions = space.positions[status.parity];
    FOR_EACH(i, space.count) {
        uint4 p = positions[i];
        if (p.w == GONE) {
            Scratch(space).places[i].x = NO_BIN;
            continue;
        }
        int3 turns = make_int3(wrap(torus, 0, p.x), wrap(torus, 1, p.y), wrap(torus, 2, p.z));
        if (turns.x | turns.y | turns.z) {
            int3 old = space.windings[i];
            int winding[3] = {old.x + turns.x, old.y + turns.y, old.z + turns.z};
            space.windings[i] = make_int3(winding[0], winding[1], winding[2]);
            positions[i] = p;
#pragma unroll
            for (int axis = 0; axis < 3; axis++) {
                if (!torus.copies[axis] && abs(winding[axis]) >= MAX_WINDING) {
                    raise(status, ESCAPED, id_of(space.velocities[i]));
                }
            }
        }
        u32 bin = bin_of(torus, p);
        Scratch(space).places[i] = make_uint2(bin, atomicAdd(space.bin_counts + bin, 1));
    }
}

DEVICE u32 chunk_count(const Space& space) { return space.bins / CHUNK + 1; }

// A block a chunk of bins: totals it. The last block turns the totals into starts.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) sum_chunks(const __grid_constant__ Space space) {
    if (!rebuild_wanted(*space.status)) return;
    u32 chunks = chunk_count(space), total;
    for (u32 chunk = blockIdx.x; chunk < chunks; chunk += gridDim.x) {
        const uint4* counts = reinterpret_cast<uint4*>(space.bin_counts + chunk * CHUNK) + 2 * threadIdx.x;
        uint4 a = counts[0], b = counts[1];
        block_exclusive_sum(a.x + a.y + a.z + a.w + b.x + b.y + b.z + b.w, total);
        if (threadIdx.x == 0) space.chunk_starts[chunk] = total;
    }
    if (!is_last_block(*space.status)) return;
    for (u32 first = 0, carried = 0; first < chunks; first += SORT_THREADS, carried += total) {
        u32 chunk = first + threadIdx.x;
        u32 before = block_exclusive_sum(chunk < chunks ? fresh(space.chunk_starts[chunk]) : 0, total);
        if (chunk < chunks) space.chunk_starts[chunk] = carried + before;
    }
}

// A block a chunk of bins: writes each bin's start, and clears its count for the next rebuild.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) start_bins(const __grid_constant__ Space space) {
    if (!rebuild_wanted(*space.status)) return;
    for (u32 chunk = blockIdx.x; chunk < chunk_count(space); chunk += gridDim.x) {
        uint4* counts = reinterpret_cast<uint4*>(space.bin_counts + chunk * CHUNK) + 2 * threadIdx.x;
        uint4* starts = reinterpret_cast<uint4*>(space.bin_starts + chunk * CHUNK) + 2 * threadIdx.x;
        uint4 a = counts[0], b = counts[1];
        u32 total, first_four = a.x + a.y + a.z + a.w;
        u32 at = space.chunk_starts[chunk] + block_exclusive_sum(first_four + b.x + b.y + b.z + b.w, total);
        starts[0] = make_uint4(at, at + a.x, at + a.x + a.y, at + a.x + a.y + a.z);
        at += first_four;
        starts[1] = make_uint4(at, at + b.x, at + b.x + b.y, at + b.x + b.y + b.z);
        counts[0] = counts[1] = make_uint4(0, 0, 0, 0);
    }
}

// A thread a particle: enters it in its bin, in order of arrival.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) place_in_bins(const __grid_constant__ Space space) {
    if (!rebuild_wanted(*space.status)) return;
    Scratch scratch(space);
    FOR_EACH(i, space.count) {
        uint2 place = scratch.places[i];
        if (place.x == NO_BIN) continue;
        scratch.arrivals[space.bin_starts[place.x] + place.y] = make_uint2(i, id_of(space.velocities[i]));
    }
}

// A thread a particle: ranks it by id within its bin and moves it there. Positions go to the
// spare column; velocities and windings wait in the scratch space for `cut_tiles`.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) reorder(const __grid_constant__ Space space) {
    const Status& status = *space.status;
    if (!rebuild_wanted(status)) return;
    Scratch scratch(space);
    u32 kept = space.bin_starts[space.bins];
    FOR_EACH(provisional, kept) {
        uint2 arrival = scratch.arrivals[provisional];
        uint4 p = space.positions[status.parity][arrival.x];
        float4 velocity = space.velocities[arrival.x];
        int3 winding = space.windings[arrival.x];
        u32 bin = bin_of(space.torus, p), first = space.bin_starts[bin], end = space.bin_starts[bin + 1];
        u32 target = first;
        for (u32 other = first; other < end; other++) target += scratch.arrivals[other].y < arrival.y;
        space.positions[status.parity ^ 1][target] = p;
        space.anchors[target] = make_uint3(p.x, p.y, p.z);
        scratch.velocities[target] = velocity;
        scratch.windings[target] = winding;
        if (space.scalars) scratch.scalars[target] = space.scalars[arrival.x];
        if (!space.directory.roles) continue;
        space.directory.index_of[arrival.y] = target;
        space.directory.charges[target] = role_of(space, arrival.y).charge;
    }
}

// Calls `body(first_bin, end_bin, owned)` for each tile of a pencil whose running totals are `before`.
// Those of its halo are `around`, if the shape limits that.
template <class Body>
DEVICE void for_each_cut(const TileShape& shape, const u32* before, const u32* around, u32 bins, Body body) {
    auto last_such = [](u32 low, u32 high, auto holds) {
        while (low < high) {
            u32 middle = (low + high + 1) / 2;
            if (holds(middle)) low = middle;
            else high = middle - 1;
        }
        return low;
    };
    for (u32 first = 0; before[first] < before[bins];) {
        u32 start = before[first];
        if (before[first + 1] == start) first = last_such(first, bins, [&](u32 edge) { return before[edge] == start; });
        u32 outside = shape.halo ? particles_before(around, bins, int(first) - BINS_PER_CELL) : 0;
        u32 end = last_such(first + 1, min(first + shape.max_bins, bins), [&](u32 edge) {
            return before[edge] - start <= shape.target & (!shape.halo || particles_before(around, bins, edge + BINS_PER_CELL) - outside <= shape.halo);
        });
        body(first, end, before[end] - start);
        first = end;
    }
}

// A block a pencil (a bundle of rows along x): cuts it into tiles of up to `shape.target` particles.
// Also ends the sort. Tiles are numbered as they come, which no result depends on.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) cut_tiles(const __grid_constant__ Space space) {
    extern __shared__ u32 before[];
    Status& status = *space.status;
    if (!rebuild_wanted(status)) return;
    if (blockIdx.x == 0 && threadIdx.x == 0) status.parity ^= 1;

    const Torus& torus = space.torus;
    u32 bins = bins_per_row(torus), *around = before + bins + 1;
    u32 across_y = (torus.cells[1] + space.shape.rows_y - 1) / space.shape.rows_y;
    u32 across_z = (torus.cells[2] + space.shape.rows_z - 1) / space.shape.rows_z;
    for (u32 pencil = blockIdx.x; pencil < across_y * across_z; pencil += gridDim.x) {
        u32 py = pencil % across_y, pz = pencil / across_y;
        u32 first_y = py * torus.cells[1] / across_y, end_y = (py + 1) * torus.cells[1] / across_y;
        u32 first_z = pz * torus.cells[2] / across_z, end_z = (pz + 1) * torus.cells[2] / across_z;
        bool is_empty = true;
        for (u32 z = first_z; z < end_z; z++) {
            const u32* layer = space.bin_starts + z * torus.cells[1] * bins;
            is_empty &= layer[first_y * bins] == layer[end_y * bins];
        }
        if (is_empty) continue;
        for (u32 bin = threadIdx.x; bin <= bins; bin += SORT_THREADS) {
            u32 sum = 0;
            for (u32 z = first_z; z < end_z; z++) {
                for (u32 y = first_y; y < end_y; y++) sum += space.bin_starts[(z * torus.cells[1] + y) * bins + bin];
            }
            before[bin] = sum;
            if (!space.shape.halo) continue;
            u32 margin_z = torus.dimensions == 3;
            sum = 0;
            for (u32 z = torus.cells[2] + first_z - margin_z; z < torus.cells[2] + end_z + margin_z; z++) {
                for (u32 y = torus.cells[1] + first_y - 1; y <= torus.cells[1] + end_y; y++) {
                    sum += space.bin_starts[(z % torus.cells[2] * torus.cells[1] + y % torus.cells[1]) * bins + bin];
                }
            }
            around[bin] = sum;
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            u32 tiles = 0, groups = 0, padding = space.seats ? 63 : 31;
            for_each_cut(space.shape, before, around, bins, [&](u32, u32, u32 owned) {
                tiles++;
                groups += (owned + padding) / 32;
            });
            u32 next_tile = atomicAdd(&status.tiles, tiles), next_group = atomicAdd(&status.groups, groups);
            if (next_tile + tiles <= space.tile_capacity) {
                for_each_cut(space.shape, before, around, bins, [&](u32 first, u32 end, u32 owned) {
                    Tile& tile = space.tiles[next_tile++];
                    tile.owned = owned;
                    tile.first_group = next_group;
                    tile.first_bin = first;
                    tile.end_bin = end;
                    tile.first_y = first_y;
                    tile.rows_y = end_y - first_y;
                    tile.first_z = first_z;
                    tile.rows_z = end_z - first_z;
                    next_group += (owned + padding) / 32;
                });
            }
        }
        __syncthreads();
    }

    Scratch scratch(space);
    u32 kept = space.bin_starts[space.bins];
    FOR_EACH(i, kept) {
        space.velocities[i] = scratch.velocities[i];
        space.windings[i] = scratch.windings[i];
        if (space.scalars) space.scalars[i] = scratch.scalars[i];
    }
}
