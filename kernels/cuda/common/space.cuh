// The cell grid, its tiles, the particle columns and the neighbor lists, as every kernel sees them.
//
// cell       An element of the periodic `CellGrid`, at least one list radius (cutoff plus skin) wide.
// bin, row   A bin is an eighth of a cell along x. A row is all bins with the same cell indices in y and z.
// position   Three 32-bit fixed-point coordinates within the grid, and the particle's kind in `w`.
// image      The whole grid periods to add to a position.
// grid copy  A sparse or open box is covered by several copies of the grid (it is "folded"). Particles that
//            are close on the grid but in different copies are aliases, and are dropped from the lists.
// index      Where a particle is in the columns. Each rebuild sorts them by (bin, id); ids never change.
// tile       A box of a few rows and up to 64 bins, which owns the particles in it. One block takes it.
// halo       A tile's own particles and those within one cell around it. A block stages it in shared memory,
//            or if it is too large there, spills it to global memory with the same result.
// slot       A 16-bit index into the staged halo. Neighbor lists hold slots.
// warp list  The interleaved neighbor lists of the 32 particles that one warp takes (neighbor/lists.cuh).
// share      With long lists or few atoms, four consecutive lanes take one atom. Each has a list of its
//            own, of a quarter of the neighbors. That keeps more warps at work (neighbor/shared_lists.cuh).
// ghost      In a run over several ranks, a copy of a particle that another rank owns. It is listed as a
//            neighbor, but nothing is computed for it (neighbor/ghosts.cu).
// passive    SPH boundary particles and frozen atoms, which do not list each other. All others are active.
//
// The structs that the host fills have Rust twins of the same name, which describe their fields.
#pragma once

typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define DEVICE __device__ __forceinline__

constexpr u32 ALL_LANES = 0xffffffffu;
constexpr int BIN_BITS = 3, BINS_PER_CELL = 1 << BIN_BITS;
constexpr int MAX_TILE_BINS = 64, MAX_OWN_ROWS = 9, MAX_HALO_ROWS = 25;
constexpr u32 MAX_SLOTS = 65528;
constexpr u32 SHARE_BITS = 2, SHARING_LANES = 1 << SHARE_BITS, SHARED_WARP_ATOMS = 32 >> SHARE_BITS;
constexpr int MAX_IMAGE = 1 << 20;
constexpr u32 PASSIVE = 1, REMOVED = 0xff, SIDES = 6;

// Slots 0 to 7 of a halo hold dummy points that are out of every particle's range. They pad the lists, and
// there is one for each group of shared-memory banks.
constexpr u32 DUMMY_SLOTS = 8;
constexpr float FAR_AWAY = 3.0e4f;

enum Fault : u32 { UNSTABLE = 1, BUFFER_FULL = 2, HALO_OVERFLOW = 4, ESCAPED = 8 };

struct CellGrid {
    double to_length_f64[3][3];
    float to_length[3][3];
    float to_fixed[3][3];
    u32 cells[3], bits[3], copies[3];
    u32 dimensions, folded;
    float list_radius;
};
static_assert(sizeof(CellGrid) == 192, "layout");

struct TileShape {
    u32 rows_y, rows_z, max_bins, target, max_halo, lane_bits;
};

// Particles with consecutive indices, from `source` on, that fill consecutive slots of a halo.
// `wrap` is the grid periods to add along each axis to bring them next to the tile.
struct HaloRun {
    u32 source;
    u16 slot, count;
    signed char wrap[4];
};

// A tile and the layout of its halo. `origin` is its center in fixed point. For each of its own rows,
// `own_before` counts the owned particles in earlier rows, and `own_source` and `own_slot` give the index and
// the slot of the first. `active` and `passive` are set only for SPH, and leave out ghosts. Tiles of shared atoms
// may end within a bin, so that
// `skipped` particles of the first bin belong to other tiles.
struct alignas(16) Tile {
    u32 owned, skipped;
    u16 active, passive;
    u32 first_warp_list, slots, run_count;
    u32 origin[3];
    u16 first_bin, end_bin, first_y, rows_y, first_z, rows_z;
    u32 own_before[MAX_OWN_ROWS], own_source[MAX_OWN_ROWS], own_slot[MAX_OWN_ROWS];
    HaloRun runs[3 * MAX_HALO_ROWS];
};
constexpr u32 TILE_BYTES = 1056; // what the host allocates for each
static_assert(sizeof(Tile) == TILE_BYTES, "layout");

// Kernels test `stale` and `fault` on entry, so only the last block of a launch may change them.
// The other blocks report to `past_half_skin` and `pending_faults`.
struct KernelStatus {
    u32 parity, stale, fault, fault_id, past_half_skin, pending_faults;
    u32 next_tile, finished_blocks;
    u32 tiles, warp_lists, lines, max_slots, scratch_overflow, rebuilds;
};
static_assert(sizeof(KernelStatus) == 56, "layout");

struct TemplateAtom;
struct PairException;

// The tables that a rebuild reads to apply exclusions, and the two that it fills. All are null without
// molecules.
struct TopologyLookup {
    const u32* template_atom_of; // by id
    const TemplateAtom* template_atoms;
    const PairException* exceptions;
    u32* index_of;  // by id
    float* charges; // by index
};

struct alignas(8) Pressure {
    float value, damping;
};

// The first argument of every kernel.
struct Space {
    CellGrid cell_grid;
    TileShape shape;
    KernelStatus* status;
    // Two columns, of which `status->parity` is the current one. A velocity holds the id in `w`.
    uint4* positions[2];
    float4* velocities;
    uint3* reference_positions;
    int3* images;
    Pressure* pressures; // these two are null except for SPH
    uint2* lane_particles;
    u32* tile_queues; // null for atoms on one rank
    u32 *bin_counts, *bin_starts, *chunk_starts;
    Tile* tiles;
    // The first line in `lists`, and the number of lines, of each warp list.
    uint2* warp_lists;
    uint4* lists;
    char* spill; // for what does not fit in shared memory
    TopologyLookup topology;
    u32 count, bins, tile_capacity, line_capacity;
    u32 shared_slots, shared_depth, spill_slots, spill_depth;
    u32 has_passive, search_warps;
    u32 ghost_bit, unused;
};
static_assert(sizeof(Space) == 432, "layout");

DEVICE u32 lane() { return threadIdx.x & 31; }
DEVICE u32 warp() { return threadIdx.x >> 5; }
DEVICE u32 warps() { return blockDim.x >> 5; }

// A grid-stride loop.
#define FOR_EACH(i, count) \
    for (u32 i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

// An atom's `w` holds its species and its groups: see `AtomKind` in src/layout/species.rs.
constexpr u32 MAX_SPECIES = 512;
DEVICE u32 species_of(uint4 position) { return (position.w >> 1) % MAX_SPECIES; }
DEVICE bool is_frozen(uint4 position) { return position.w & 1; }
// The surface of an SPH boundary particle. The first `SIDES` are the walls of the box.
DEVICE u32 surface_of(u32 kind) { return kind >> 2 & 63; }
DEVICE u32 id_of(float4 velocity) { return __float_as_uint(velocity.w); }

constexpr u32 GHOST = 1u << 31;
DEVICE bool is_ghost(const Space& space, u32 index) {
    return space.ghost_bit && id_of(space.velocities[index]) & GHOST;
}
DEVICE u32 period(const CellGrid& grid, int axis) { return grid.cells[axis] << grid.bits[axis]; }
DEVICE u32 bins_per_row(const CellGrid& grid) { return grid.cells[0] << BIN_BITS; }

// The number of particles before bin boundary `edge` of a row, which is extended periodically by one period
// on each side. The count has an arbitrary offset, so only differences are meaningful.
DEVICE u32 particles_before(const u32* row_starts, int bins, int edge) {
    int wrap = edge < 0 ? -1 : edge > bins;
    u32 before = row_starts[edge - wrap * bins];
    return wrap ? before + wrap * (row_starts[bins] - row_starts[0]) : before;
}

// A fixed-point coordinate as a signed number. Between rebuilds it may lie up to a cell outside the grid,
// and a negative value has then wrapped around 2³².
DEVICE i64 signed_fixed(const CellGrid& grid, int axis, u32 coordinate) {
    bool below = coordinate >> grid.bits[axis] > grid.cells[axis];
    return below ? i64(int(coordinate)) : i64(coordinate);
}

// The fixed-point coordinates from the grid's origin, with the image added.
DEVICE void unwrap_fixed(const CellGrid& grid, uint4 p, int3 image, i64 (&fixed)[3]) {
    fixed[0] = i64(image.x) * period(grid, 0) + signed_fixed(grid, 0, p.x);
    fixed[1] = i64(image.y) * period(grid, 1) + signed_fixed(grid, 1, p.y);
    fixed[2] = i64(image.z) * period(grid, 2) + signed_fixed(grid, 2, p.z);
}

// The same, wrapped into the box along each axis that has its bit set in `periodic`.
DEVICE void wrap_fixed(const CellGrid& grid, u32 periodic, uint4 p, int3 image, i64 (&fixed)[3]) {
    unwrap_fixed(grid, p, image, fixed);
    for (int axis = 0; axis < 3; axis++) {
        i64 edge = i64(period(grid, axis)) * grid.copies[axis];
        if (periodic >> axis & 1 && u64(fixed[axis]) >= edge)
            fixed[axis] = (fixed[axis] % edge + edge) % edge;
    }
}

// A GeForce GPU converts a 64-bit integer as slowly as it computes in double precision, so this takes two
// halves.
DEVICE float to_float(i64 value) {
    int low = int(value);
    return fmaf(int((value - low) >> 32), 0x1p32f, low);
}

// Turns a fixed-point coordinate into a fraction of a length, with integers alone. The host gives the inverse
// of the length in units of 2⁻⁶⁴ and, for the rest, of 2⁻⁹⁶.
struct InverseLength {
    u64 high, low;
};

// The fractional part of `fixed` over the length, in units of 2⁻³².
DEVICE u32 fraction_of(i64 fixed, const InverseLength& inverse) {
    return (u64(fixed) * inverse.high + u64(fixed >> 32) * inverse.low +
            __umulhi(u32(fixed), u32(inverse.low))) >>
           32;
}

template <class Real>
DEVICE float3 transform(const Real (&m)[3][3], Real x, Real y, Real z) {
    return make_float3(fma(z, m[2][0], fma(y, m[1][0], x * m[0][0])),
                       fma(z, m[2][1], fma(y, m[1][1], x * m[0][1])),
                       fma(z, m[2][2], fma(y, m[1][2], x * m[0][2])));
}

DEVICE float3 xyz(float4 v) { return make_float3(v.x, v.y, v.z); }
DEVICE float dot(float3 a, float3 b) { return fmaf(a.z, b.z, fmaf(a.y, b.y, a.x * b.x)); }
DEVICE float3 scaled(float3 a, float s) { return make_float3(a.x * s, a.y * s, a.z * s); }
DEVICE float3 add_scaled(float3 a, float3 b, float s) {
    return make_float3(fmaf(b.x, s, a.x), fmaf(b.y, s, a.y), fmaf(b.z, s, a.z));
}

DEVICE float reciprocal(float x) {
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

DEVICE float reciprocal_root(float x) {
    float result;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

DEVICE u32 warp_inclusive_sum(u32 value) {
    for (u32 distance = 1; distance < 32; distance *= 2) {
        u32 below = __shfl_up_sync(ALL_LANES, value, distance);
        if (lane() >= distance) value += below;
    }
    return value;
}

DEVICE bool rebuild_wanted(const KernelStatus& status) { return (status.stale != 0) & (status.fault == 0); }

DEVICE void raise_fault(KernelStatus& status, Fault fault, u32 id) {
    atomicOr(&status.pending_faults, fault);
    atomicMin(&status.fault_id, id);
    __threadfence();
}

// True in the one block that finishes last, which sees all that the others wrote. All threads must call it.
// `finished` counts the blocks, and ends at zero again. Without `publishes`, the last block sees only the
// writes that their own threads have followed with a fence. That saves a small system a tenth of its step.
DEVICE bool is_last_block(u32& finished, bool publishes = true) {
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        if (publishes) __threadfence();
        last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
        if (last) __threadfence();
    }
    return __syncthreads_or(last);
}

// Reads a value that another block of this launch wrote, bypassing the caches that could hide it.
template <class T>
DEVICE T load_volatile(const T& value) {
    return *const_cast<const volatile T*>(&value);
}
