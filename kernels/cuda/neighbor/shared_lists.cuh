// Builds the full neighbor lists where four lanes share an atom. A block takes a tile, which is a piece of
// one row of cells, and a warp eight of its atoms. `rebuild.cuh` has the layout of the lists.
//
// Such a tile is short, so an atom is simply tested against the whole halo, and the hits are kept as bits. A
// *span* is 256 consecutive slots, and so has a 32-bit *mask* for each column. Share s of an atom lists the
// columns 2s and 2s + 1 by turns, and the next atom starts with the other one. What a long column has beyond
// the length of the lists goes to the atom's *pool*, from which the short columns are filled up.
#pragma once
#include "neighbor/candidates.cuh"
#include "neighbor/rebuild.cuh"

constexpr u32 SPAN_SLOTS = 256, POOL_ENTRIES = 48;
// A span of the halo takes eight bytes a slot, and two more on a folded grid or with frozen atoms.
constexpr u32 SPAN_BYTES = 2048, SPAN_FLAG_BYTES = 512;
// A warp's scratch space has this much for each span, and the pools of its atoms.
constexpr u32 SPAN_MASK_BYTES = 384, POOL_BYTES = 2 * POOL_ENTRIES * SHARED_WARP_ATOMS;

// The halo's x, y, z and r² in half precision, ordered so that one load gives a lane its two columns in four
// groups of eight slots.
struct SpanCandidates {
    __half* values;
    GridCopies grid_copies;
    bool* is_passive;

    DEVICE __half& at(u32 slot, u32 value) const {
        return values[(slot & ~255u) * 4 + (slot & 96) * 8 + value * 64 + (slot & 128) / 4 + (slot & 6) * 4 +
                      (slot & 24) / 4 + (slot & 1)];
    }
    DEVICE float3 position(u32 slot) const {
        return make_float3(__half2float(at(slot, 0)), __half2float(at(slot, 1)), __half2float(at(slot, 2)));
    }

    // Returns whether the halo holds more than one grid copy. Ends with a barrier.
    DEVICE bool stage(const Space& space, const Tile& tile) const {
        auto pad = [&](u32 slot) {
            at(slot, 0) = at(slot, 1) = at(slot, 2) = __float2half_rn(0),
                     at(slot, 3) = __float2half_rn(FAR_AWAY);
        };
        for (u32 k = threadIdx.x; k < DUMMY_SLOTS + -tile.slots % SPAN_SLOTS; k += blockDim.x)
            pad(k < DUMMY_SLOTS ? k : tile.slots + k - DUMMY_SLOTS);
        auto store = [&](u32 slot, float3 exact, bool passive) {
            __half x = __float2half_rn(exact.x), y = __float2half_rn(exact.y), z = __float2half_rn(exact.z);
            float3 p = make_float3(__half2float(x), __half2float(y), __half2float(z));
            at(slot, 0) = x, at(slot, 1) = y, at(slot, 2) = z, at(slot, 3) = __float2half_rn(dot(p, p));
            if (space.has_passive) is_passive[slot] = passive;
        };
        return stage_candidates(space, tile, grid_copies, store, pad);
    }
};

// Tests |q − p|² < R² as |q|² − 2 p·q < R² − |p|², which takes three instructions for two candidates q.
struct SphereTest {
    __half2 x, y, z, limit;

    DEVICE SphereTest(float3 p, float radius) {
        x = __half2half2(__float2half_rn(-2 * p.x));
        y = __half2half2(__float2half_rn(-2 * p.y));
        z = __half2half2(__float2half_rn(-2 * p.z));
        // For a neighbor, |q|² and the three partial sums are below `farthest`², and each is rounded by 2⁻¹¹
        // at most.
        float farthest = sqrtf(dot(p, p)) + radius;
        limit = __half2half2(
            __float2half_ru(radius * radius - dot(p, p) + 4.1f * 0x1p-11f * farthest * farthest));
    }

    // Returns 16 ones for each of the two candidates that is inside.
    DEVICE u32 hits(const uint4 (&values)[4], u32 group) const {
        auto value = [&](u32 k) { return reinterpret_cast<const __half2*>(values + k)[group]; };
        __half2 sum = __hfma2(z, value(2), __hfma2(y, value(1), __hfma2(x, value(0), value(3))));
        u32 result;
        asm("set.lt.u32.f16x2 %0, %1, %2;"
            : "=r"(result)
            : "r"(reinterpret_cast<u32&>(sum)), "r"(reinterpret_cast<const u32&>(limit)));
        return result;
    }
};

// The lanes that read the same candidates are adjacent, which makes those loads twice as fast. So in this
// kernel the shares of an atom are four lanes apart.
DEVICE u32 own_atom() { return 2 * (lane() & 3) + lane() / 16; }
DEVICE u32 own_share() { return lane() / 4 & 3; }

// The sum of `value` over the earlier shares of the atom; `total` receives that over all four.
DEVICE u32 sum_over_shares(u32 value, u32& total) {
    u32 other = __shfl_xor_sync(ALL_LANES, value, 4),
        other_pair = __shfl_xor_sync(ALL_LANES, value + other, 8);
    total = value + other + other_pair;
    return (lane() & 4 ? other : 0) + (lane() & 8 ? other_pair : 0);
}

// One of a lane's two columns. It first has a mask for each span. `compact` then drops the empty ones, and
// notes the first slot of each other.
struct Column {
    char *masks, *first_slots;
    u32 residue, count, offset, mask, first_slot;

    DEVICE Column(char* scratch, u32 number)
        : masks(scratch + 4 * lane() + 128 * number),
          first_slots(scratch + 4 * lane() + 256 + 2 * number),
          residue(2 * own_share() + number),
          count(0),
          offset(0),
          mask(0),
          first_slot(0) {}
    DEVICE u32& mask_at(u32 offset) const { return *reinterpret_cast<u32*>(masks + offset); }
    DEVICE u16& first_slot_at(u32 offset) const { return *reinterpret_cast<u16*>(first_slots + offset); }

    // Keeps `hits` as the mask of `span`. The spans must come in order.
    DEVICE void compact(u32 span, u32 hits) {
        mask_at(offset) = hits, first_slot_at(offset) = span * SPAN_SLOTS + residue;
        count += __popc(hits);
        if (hits) offset += SPAN_MASK_BYTES;
    }

    // Takes the highest slot that is left. There must be one.
    DEVICE u32 take() {
        if (!mask) offset -= SPAN_MASK_BYTES, mask = mask_at(offset), first_slot = first_slot_at(offset);
        u32 bit;
        asm("bfind.u32 %0, %1;" : "=r"(bit) : "r"(mask));
        mask ^= 1u << bit;
        return first_slot + 8 * bit;
    }
};

// Fills the masks of a warp's atoms, whose slots run from `first` to `last`. A lane tests two atoms against
// half of each span, so that a load serves twice the arithmetic.
DEVICE void search_spans(const SpanCandidates& candidates, u32 spans, u32 first, u32 last, float radius,
                         const Column (&columns)[2]) {
    u32 slot = first + 2 * (lane() & 3), is_upper = lane() / 16;
    SphereTest tests[2] = {{candidates.position(min(slot, last)), radius},
                           {candidates.position(min(slot + 1, last)), radius}};
    const uint4* next = reinterpret_cast<const uint4*>(candidates.values) + lane() / 4;
#pragma unroll 1
    for (u32 span = 0; span < spans; span++, next += SPAN_BYTES / 16) {
        u32 hits[2] = {};
#pragma unroll
        for (u32 part = 0; part < 4; part++) {
            uint4 values[4] = {next[32 * part], next[32 * part + 8], next[32 * part + 16],
                               next[32 * part + 24]};
#pragma unroll
            for (u32 k = 0; k < 8; k++)
                hits[k % 2] |= tests[k % 2].hits(values, k / 2) & 0x10001u << (4 * part + k / 2);
        }
        u32 other = __shfl_xor_sync(ALL_LANES, is_upper ? hits[0] : hits[1], 16);
        u32 lower = is_upper ? other : hits[0], upper = is_upper ? hits[1] : other;
        columns[0].mask_at(span * SPAN_MASK_BYTES) = __byte_perm(lower, upper, 0x5410);
        columns[1].mask_at(span * SPAN_MASK_BYTES) = __byte_perm(lower, upper, 0x7632);
    }
}

// Writes the lists of a warp from its compacted columns. `pool` is that of the lane's atom.
DEVICE void write_columns(const Space& space, u32 warp_list, Column (&columns)[2], u16* pool) {
    u32 neighbors, pooled, all_gaps;
    sum_over_shares(columns[0].count + columns[1].count, neighbors);
    u32 lines = (neighbors + 31) / 32, full_lines = min(columns[0].count, columns[1].count) / 4;
    for (u32 distance = 16; distance; distance /= 2) {
        lines = max(lines, __shfl_xor_sync(ALL_LANES, lines, distance));
        full_lines = min(full_lines, __shfl_xor_sync(ALL_LANES, full_lines, distance));
    }
    // A line takes four entries from each column.
    auto excess = [&](u32 k) { return columns[k].count - min(columns[k].count, 4 * lines); };
    auto gaps = [&](u32 k) { return 4 * lines - min(columns[k].count, 4 * lines); };
    u32 place = sum_over_shares(excess(0) + excess(1), pooled);
    while (__any_sync(ALL_LANES, pooled > POOL_ENTRIES))
        lines++, place = sum_over_shares(excess(0) + excess(1), pooled);
    uint4* list = reserve_lines(space, warp_list, lines);
    if (!list) return;
#pragma unroll
    for (u32 k = 0; k < 2; k++) {
#pragma unroll 1
        for (u32 left = excess(k); left; left--) pool[place++] = columns[k].take();
    }
    place = sum_over_shares(gaps(0) + gaps(1), all_gaps);
    __syncwarp();

    list += SHARING_LANES * own_atom() + own_share();
    auto write_line = [&](u32 line, auto entry) {
        u32 words[4];
#pragma unroll
        for (u32 k = 0; k < 4; k++) {
            u32 even = entry(columns[0], 4 * line + k), odd = entry(columns[1], 4 * line + k);
            words[k] = __byte_perm(even, odd, own_atom() & 1 ? 0x1054 : 0x5410);
        }
        list[32 * line] = make_uint4(words[0], words[1], words[2], words[3]);
    };
#pragma unroll 1
    for (u32 line = 0; line < full_lines; line++)
        write_line(line, [](Column& column, u32) { return column.take(); });
#pragma unroll 1
    for (u32 line = full_lines; line < lines; line++) {
        write_line(line, [&](Column& column, u32 number) {
            u32 slot = column.residue;
            if (number >= column.count && place < pooled) slot = pool[place++];
            if (number < column.count) slot = column.take();
            return slot;
        });
    }
}

// Builds the lists of the tile's warp number `number`. `scratch` is the warp's own.
DEVICE void build_shared_warp_list(const Space& space, const Tile& tile, const SpanCandidates& candidates,
                                   bool has_aliases, float radius, u32 number, char* scratch) {
    u32 spans = (tile.slots + SPAN_SLOTS - 1) / SPAN_SLOTS, first = number * SHARED_WARP_ATOMS;
    u32 rank = first + own_atom(), self = tile.own_slot[0] + rank;
    bool is_real = rank < tile.owned;
    char* masks = scratch + POOL_BYTES;
    Column columns[2] = {{masks, 0}, {masks, 1}};
    search_spans(candidates, spans, tile.own_slot[0] + first, tile.own_slot[0] + tile.owned - 1, radius,
                 columns);
    __syncwarp();
    auto drop = [&](u32 slot) {
        char* mask = masks + slot / SPAN_SLOTS * SPAN_MASK_BYTES + (slot & 1) * 128 +
                     4 * (lane() & 19 | (slot & 6) * 2);
        atomicAnd(reinterpret_cast<u32*>(mask), ~(1u << slot / 8 % 32));
    };
    if (is_real && own_share() == 0) drop(self);
    if (is_real && space.topology.template_atoms)
        for_each_excluded_slot(space, tile, tile.own_source[0] + rank, own_share(), SHARING_LANES, drop);
    __syncwarp();

    bool is_passive = is_real && space.has_passive && candidates.is_passive[self];
    for (u32 span = 0; is_real && (has_aliases || is_passive) && span < spans; span++) {
#pragma unroll
        for (const Column& column : columns) {
            u32& mask = column.mask_at(span * SPAN_MASK_BYTES);
            for (u32 left = mask; left; left &= left - 1) {
                u32 slot = span * SPAN_SLOTS + 8 * (__ffs(left) - 1) + column.residue;
                if ((is_passive && candidates.is_passive[slot]) ||
                    (has_aliases && candidates.grid_copies.are_aliases(self, slot)))
                    mask &= ~(left & -left);
            }
        }
    }
#pragma unroll 2
    for (u32 span = 0; is_real && span < spans; span++) {
        u32 even = columns[0].mask_at(span * SPAN_MASK_BYTES),
            odd = columns[1].mask_at(span * SPAN_MASK_BYTES);
        columns[0].compact(span, even), columns[1].compact(span, odd);
    }
    write_columns(space, tile.first_warp_list + number, columns,
                  reinterpret_cast<u16*>(scratch) + POOL_ENTRIES * own_atom());
    __syncwarp();
}

// The last kernel of a rebuild. `memory` has room for the largest halo, and for `space.search_warps` warps to
// search it. `copies` is the block's part of `GridCopies::copies`.
DEVICE void build_shared_lists_in(const Space& space, char* memory, u64* copies) {
    if (!rebuild_wanted(*space.status)) return;
    u32 spans = (space.spill_slots + SPAN_SLOTS - 1) / SPAN_SLOTS,
        scratch_bytes = POOL_BYTES + spans * SPAN_MASK_BYTES;
    char* halo = memory + space.search_warps * scratch_bytes;
    bool* flags = reinterpret_cast<bool*>(halo + spans * SPAN_BYTES);
    SpanCandidates candidates = {
        reinterpret_cast<__half*>(halo), {flags, copies}, flags + spans * SPAN_SLOTS};
    build_each_tile(space, [&](const Tile& tile, HaloRows&) {
        bool has_aliases = candidates.stage(space, tile);
        if (warp() >= space.search_warps) return;
        float radius = search_radius(space.cell_grid, tile);
        for (u32 number = warp(); number * SHARED_WARP_ATOMS < tile.owned; number += space.search_warps)
            build_shared_warp_list(space, tile, candidates, has_aliases, radius, number,
                                   memory + warp() * scratch_bytes);
    });
}

// `spill` starts with each block's grid copies.
DEVICE u64* grid_copies_of(const Space& space, u32 block) {
    return reinterpret_cast<u64*>(space.spill) + u64(block) * space.spill_slots;
}

extern "C" __global__ void __launch_bounds__(LIST_THREADS, 2)
    build_shared_lists(const __grid_constant__ Space space) {
    extern __shared__ uint4 span_memory[];
    build_shared_lists_in(space, reinterpret_cast<char*>(span_memory), grid_copies_of(space, blockIdx.x));
}

// For halos that are too large for shared memory.
extern "C" __global__ void __launch_bounds__(LIST_THREADS)
    build_spilled_shared_lists(const __grid_constant__ Space space) {
    u32 spans = (space.spill_slots + SPAN_SLOTS - 1) / SPAN_SLOTS;
    u64 bytes =
        spans * (SPAN_BYTES + SPAN_FLAG_BYTES) + space.search_warps * (POOL_BYTES + spans * SPAN_MASK_BYTES);
    build_shared_lists_in(space,
                          reinterpret_cast<char*>(grid_copies_of(space, gridDim.x)) + blockIdx.x * bytes,
                          grid_copies_of(space, blockIdx.x));
}
