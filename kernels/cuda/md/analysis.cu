// The analysis queries that `src/layout/analysis.rs` documents. CPU twin: `engine/src/md/cpu/analysis.rs`.
//
// One thread per atom. Counts are integers and all other sums use `Sums`, so no result depends on the order
// in which threads run.
#include "common/sums.cuh"
#include "md/atom_tables.cuh"
#include "md/local_structure.cuh"

constexpr u32 THREADS = 256, MAX_BINS = 2000, NONE = ~0u;
// The threads that share an atom in `count_pairs`.
constexpr u32 PAIR_LANES = 8;

constexpr u32 SPECIES_WORDS = MAX_SPECIES / 64;

struct SpeciesSet {
    u64 words[SPECIES_WORDS];
};

struct AnalysisParams {
    SpeciesSet species, partner_species;
    const unsigned char* marks;
    double center[3], edges[3], span;
    float range;
    u32 search_cells, bins, axis, min_neighbors, skips_bonded;
};

#define QUERY_KERNEL(name, ...)                                                                  \
    extern "C" __global__ void __launch_bounds__(THREADS)                                        \
        name(const __grid_constant__ Space space, const __grid_constant__ AnalysisParams params, \
             u64* result, ##__VA_ARGS__)

DEVICE uint4 position_of(const Space& space, u32 index) {
    return space.positions[space.status->parity][index];
}
constexpr u32 SELECTED = 1, PARTNER = 2;

// Whether the atom is among those that the query covers (`SELECTED`), or among their partners (`PARTNER`).
DEVICE bool is_in(const Space& space, const AnalysisParams& params, u32 role, u32 index, uint4 p) {
    const SpeciesSet& set = role == SELECTED ? params.species : params.partner_species;
    return (set.words[species_of(p) / 64] >> species_of(p) % 64 & 1) &&
           (!params.marks || params.marks[id_of(space.velocities[index])] & role);
}

DEVICE int floor_divide(int value, int by) { return value / by - (value % by < 0); }

// Calls `visit(index, position, offset)` for every other atom within `params.range` of atom `self`. It
// searches the cells, not the neighbor lists, so the range may exceed the list radius. `Lanes` consecutive
// threads take the same atom, and share its candidates. Indices below `first` are skipped.
template <u32 Lanes = 1, class Visit>
DEVICE void for_each_within(const Space& space, const AnalysisParams& params, u32 self, Visit visit,
                            u32 first = 0) {
    const CellGrid& cell_grid = space.cell_grid;
    uint3 reference = space.reference_positions[self];
    int3 image = space.images[self];
    const uint4* positions = space.positions[space.status->parity];
    i64 from[3];
    unwrap_fixed(cell_grid, positions[self], {}, from);
    int search_cells = params.search_cells, search_cells_z = cell_grid.dimensions == 3 ? search_cells : 0,
        bins = bins_per_row(cell_grid), across = cell_grid.cells[1], deep = cell_grid.cells[2];
    int bin = reference.x >> (cell_grid.bits[0] - BIN_BITS), own_y = reference.y >> cell_grid.bits[1],
        own_z = reference.z >> cell_grid.bits[2];
    int low = bin - search_cells * BINS_PER_CELL, high = bin + search_cells * BINS_PER_CELL + 1;
    // Offsets fit 32 bits unless the search spans most of the grid, and are then twice as quick.
    bool is_short = u64(search_cells + 2) << max(max(cell_grid.bits[0], cell_grid.bits[1]),
                                                 search_cells_z ? cell_grid.bits[2] : 0) <=
                    1u << 31;
    for (int z = own_z - search_cells_z; z <= own_z + search_cells_z; z++) {
        for (int y = own_y - search_cells; y <= own_y + search_cells; y++) {
            int3 wrap = make_int3(floor_divide(low, bins), floor_divide(y, across), floor_divide(z, deep));
            const u32* starts =
                space.bin_starts + u64((z - wrap.z * deep) * across + y - wrap.y * across) * bins;
            for (; wrap.x * bins < high; wrap.x++) {
                i64 shift[3] = {i64(wrap.x) * period(cell_grid, 0) - from[0],
                                i64(wrap.y) * period(cell_grid, 1) - from[1],
                                i64(wrap.z) * period(cell_grid, 2) - from[2]};
                for (u32 other = max(starts[max(low - wrap.x * bins, 0)], first) + threadIdx.x % Lanes,
                         end = starts[min(high - wrap.x * bins, bins)];
                     other < end; other += Lanes) {
                    uint4 p = positions[other];
                    auto short_offset = [&](int axis, u32 fixed) {
                        return float(int(fixed + u32(shift[axis])));
                    };
                    auto long_offset = [&](int axis, u32 fixed) {
                        return to_float(signed_fixed(cell_grid, axis, fixed) + shift[axis]);
                    };
                    float3 q = is_short
                                   ? float3{short_offset(0, p.x), short_offset(1, p.y), short_offset(2, p.z)}
                                   : float3{long_offset(0, p.x), long_offset(1, p.y), long_offset(2, p.z)};
                    float3 d = transform(cell_grid.to_length, q.x, q.y, q.z);
                    if (dot(d, d) >= params.range * params.range || other == self) continue;
                    int3 wraps = cell_grid.folded ? space.images[other] : int3{};
                    auto agrees = [&](int axis, int grid_copies) {
                        return grid_copies == 0 ||
                               (cell_grid.copies[axis] && grid_copies % int(cell_grid.copies[axis]) == 0);
                    };
                    if (!cell_grid.folded ||
                        (agrees(0, wraps.x - image.x - wrap.x) && agrees(1, wraps.y - image.y - wrap.y) &&
                         agrees(2, wraps.z - image.z - wrap.z))) {
                        visit(other, p, d);
                    }
                }
            }
        }
    }
}

// Calls `body(index, position, counts)` for each atom of `params.species`, with a histogram in shared
// memory, and adds the histograms to `result`. `Lanes` consecutive threads take each atom.
template <u32 Lanes = 1, class Body>
DEVICE void make_histogram(const Space& space, const AnalysisParams& params, u64* result, Body body) {
    __shared__ u32 counts[MAX_BINS];
    for (u32 first = blockIdx.x * (THREADS / Lanes); first < space.count;
         first += gridDim.x * (THREADS / Lanes)) {
        for (u32 bin = threadIdx.x; bin < params.bins; bin += THREADS) counts[bin] = 0;
        __syncthreads();
        u32 i = first + threadIdx.x / Lanes;
        if (i < space.count && is_in(space, params, SELECTED, i, position_of(space, i)))
            body(i, position_of(space, i), counts);
        __syncthreads();
        for (u32 bin = threadIdx.x; bin < params.bins; bin += THREADS) {
            if (counts[bin]) atomicAdd(result + bin, u64(counts[bin]));
        }
    }
}

// Calls `body(index, fixed, parts)` for each mobile atom of `params.species`, and sums the `parts`.
template <u32 Count, class Body>
DEVICE void make_sums(const Space& space, const AnalysisParams& params, u64* result, Body body) {
    __shared__ Sums<Count> sums;
    sums.clear();
    FOR_EACH(i, (space.count + 31) & ~31u) {
        double parts[Count] = {};
        uint4 p = position_of(space, min(i, space.count - 1));
        if (i < space.count && is_in(space, params, SELECTED, i, p) && !is_frozen(p)) {
            i64 fixed[3];
            unwrap_fixed(space.cell_grid, p, space.images[i], fixed);
            body(i, fixed, parts);
        }
        sums.add(parts);
    }
    sums.flush(reinterpret_cast<i64(*)[LIMBS]>(result));
}

// Whether two atoms share a bonded term or an exclusion.
DEVICE bool are_bonded(const Space& space, u32 self, u32 other) {
    u32 id = id_of(space.velocities[self]);
    int offset = id_of(space.velocities[other]) - id;
    const TemplateAtom& template_atom = template_atom_of(space, id);
    for (u32 k = template_atom.first; k < template_atom.end; k++) {
        if (space.topology.exceptions[k].offset == offset) return true;
    }
    return false;
}

QUERY_KERNEL(count_pairs) {
    // Between a set of atoms and itself, each pair is found once and counted twice.
    bool is_symmetric = !params.marks;
    for (u32 k = 0; k < SPECIES_WORDS; k++)
        is_symmetric &= params.species.words[k] == params.partner_species.words[k];
    float bins_per_length = params.bins / params.range;
    make_histogram<PAIR_LANES>(space, params, result, [&](u32 i, uint4, u32* counts) {
        auto count = [&](u32 other, uint4 p, float3 offset) {
            float distance = sqrtf(dot(offset, offset));
            if (!is_in(space, params, PARTNER, other, p) ||
                (params.skips_bonded && space.topology.template_atoms && are_bonded(space, i, other)))
                return;
            atomicAdd(counts + min(u32(distance * bins_per_length), params.bins - 1), 1 + is_symmetric);
        };
        for_each_within<PAIR_LANES>(space, params, i, count, is_symmetric ? i : 0);
    });
}

// `msd_origins` is indexed by atom id.
QUERY_KERNEL(sum_displacements, i64 (*msd_origins)[3], u32 reset_origins) {
    make_sums<7>(space, params, result, [&](u32 i, const i64(&q)[3], double (&parts)[7]) {
        i64* origin = msd_origins[id_of(space.velocities[i])];
        float3 d = transform<double>(space.cell_grid.to_length_f64, q[0] - origin[0], q[1] - origin[1],
                                     q[2] - origin[2]);
        parts[0] = 1, parts[1] = d.x, parts[2] = d.y, parts[3] = d.z, parts[4] = parts[1] * d.x,
        parts[5] = parts[2] * d.y, parts[6] = parts[3] * d.z;
        if (reset_origins) origin[0] = q[0], origin[1] = q[1], origin[2] = q[2];
    });
}

QUERY_KERNEL(sum_dense_center) {
    make_sums<7>(space, params, result, [&](u32 i, const i64(&q)[3], double (&parts)[7]) {
        u32 neighbors = 0;
        for_each_within(space, params, i, [&](u32, uint4 p, float3) { neighbors += !is_frozen(p); });
        if (neighbors < params.min_neighbors) return;
        parts[0] = 1;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            parts[1 + 2 * axis] = q[axis];
            if (params.edges[axis] > 0)
                sincospi(2 * q[axis] / params.edges[axis], &parts[2 + 2 * axis], &parts[1 + 2 * axis]);
        }
    });
}

QUERY_KERNEL(count_density_profile) {
    make_histogram(space, params, result, [&](u32 i, uint4 p, u32* counts) {
        i64 q[3];
        unwrap_fixed(space.cell_grid, p, space.images[i], q);
        double offset[3], share = 0;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            offset[axis] = q[axis] - params.center[axis];
            if (params.edges[axis] > 0)
                offset[axis] -= params.edges[axis] * floor(offset[axis] / params.edges[axis] + 0.5);
            if (axis == params.axis) share = offset[axis] / params.span + 0.5;
        }
        float3 d = transform<double>(space.cell_grid.to_length_f64, offset[0], offset[1], offset[2]);
        if (params.axis == 3) share = sqrtf(dot(d, d)) / params.range;
        if (share >= 0 && share < 1) atomicAdd(counts + u32(share * params.bins), 1);
    });
}

// Clusters are found by a lock-free union-find, in which each atom points to a parent of lower index.
// `parents` starts as all `NONE`, which marks a root. The search shortens the paths that it follows.
DEVICE u32 root_of(volatile u32* parents, u32 index) {
    for (u32 parent; (parent = parents[index]) != NONE; index = parent) {
        u32 next = parents[parent];
        if (next != NONE) parents[index] = next;
    }
    return index;
}

QUERY_KERNEL(join_clusters, u32* parents, u32*) {
    FOR_EACH(i, space.count) {
        if (!is_in(space, params, SELECTED, i, position_of(space, i))) continue;
        for_each_within(space, params, i, [&](u32 other, uint4 p, float3) {
            if (other > i || !is_in(space, params, SELECTED, other, p)) return;
            for (u32 a = i, b = other; (a = root_of(parents, a)) != (b = root_of(parents, b));) {
                if (atomicCAS(parents + max(a, b), NONE, min(a, b)) == NONE) break;
            }
        });
    }
}

QUERY_KERNEL(size_clusters, u32* parents, u32* sizes) {
    FOR_EACH(i, space.count) {
        if (is_in(space, params, SELECTED, i, position_of(space, i)))
            atomicAdd(sizes + root_of(parents, i), 1);
    }
}

QUERY_KERNEL(count_clusters, u32*, u32* sizes) {
    make_histogram(space, params, result, [&](u32 i, uint4, u32* counts) {
        if (!sizes[i]) return;
        atomicAdd(counts + min(sizes[i], params.bins) - 1, 1);
        if (sizes[i] > load_volatile(result[params.bins])) atomicMax(result + params.bins, u64(sizes[i]));
    });
}

DEVICE NearestNeighbors nearest_neighbors(const Space& space, const AnalysisParams& params, u32 index) {
    NearestNeighbors nearest;
    for_each_within(space, params, index, [&](u32, uint4, float3 offset) { nearest.add(offset); });
    return nearest;
}

QUERY_KERNEL(count_structures) {
    make_histogram(space, params, result, [&](u32 index, uint4, u32* counts) {
        atomicAdd(counts + nearest_neighbors(space, params, index).structure(), 1);
    });
}

// Stores each atom's structure by id or, if `params.min_neighbors` is set, its centrosymmetry times `scale`.
QUERY_KERNEL(find_local_structure, float* values, float scale) {
    FOR_EACH(index, space.count) {
        NearestNeighbors nearest = nearest_neighbors(space, params, index);
        values[id_of(space.velocities[index])] =
            params.min_neighbors ? scale * nearest.centrosymmetry(params.min_neighbors) : nearest.structure();
    }
}
