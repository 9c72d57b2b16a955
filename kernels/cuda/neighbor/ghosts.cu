// The kernels of a run over several ranks: they hand particles to other ranks, and keep the ghosts up to date.
// `src/layout/ghosts.rs` defines the terms. CPU twin: `engine/src/neighbor/ghosts.rs`.
#include "neighbor/range_search.cuh"
#include "neighbor/sort.cuh"
#include "neighbor/tile.cuh"

struct FixedBox {
    i64 low[3], high[3];
};

struct SubdomainBounds {
    i64 edges[3];
    FixedBox own, inner, outer;
};

struct Migrant {
    uint4 position;
    float4 velocity;
    int3 image;
    float pressure[2];
    u32 unused[3];
};

struct WorkSample {
    i64 point[3];
    u64 work;
};

// `words` of every `stride` words of a column by index.
struct GhostColumn {
    u32* address;
    u32 stride, words;
};

constexpr u32 MAX_GHOST_COLUMNS = 4, PARTICLE_WORK = 16;

// A message has `words` words for each of `count` particles: those of the first column, then of the next.
struct GhostMessage {
    GhostColumn columns[MAX_GHOST_COLUMNS];
    const u32* indices;
    u32* contents;
    u32 count, words;
};

// A particle's coordinates in the box, in fixed point.
struct BoxPoint {
    i64 at[3];
    const SubdomainBounds& bounds;

    DEVICE BoxPoint(const Space& space, const SubdomainBounds& bounds, u32 index, uint4 p) : bounds(bounds) {
        u32 periodic = (bounds.edges[0] > 0) | (bounds.edges[1] > 0) << 1 | (bounds.edges[2] > 0) << 2;
        wrap_fixed(space.cell_grid, periodic, p, space.images[index], at);
    }

    DEVICE bool is_in(const FixedBox& box) const {
        bool is_inside = true;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            i64 offset = at[axis] - box.low[axis], edge = bounds.edges[axis];
            offset += offset < 0 ? edge : offset >= edge ? -edge : 0;
            is_inside &= offset >= 0 && offset < box.high[axis] - box.low[axis];
        }
        return is_inside;
    }
};

// Makes two lists of indices for each peer, in rising order: the owned particles within its outer box, and the
// ghosts within its own box. All lists of the first kind come first.
//
// Each warp takes a stretch of the particles, and has an entry in `counts` for each list. Without `indices` it
// counts into that entry. With them, the entry says where the warp starts to write within the list.
extern "C" __global__ void __launch_bounds__(SORT_THREADS)
    select_for_peers(const __grid_constant__ Space space, const __grid_constant__ SubdomainBounds bounds,
                     const SubdomainBounds* peers, u32 peer_count, u32* counts, const u32* list_starts,
                     u32* indices) {
    u32 stretches = gridDim.x * warps(), stretch = blockIdx.x * warps() + warp();
    u32 length = (space.count / stretches + 32) & ~31u;
    const uint4* positions = space.positions[space.status->parity];
    for (u32 first = stretch * length; first < min((stretch + 1) * length, space.count); first += 32) {
        u32 index = min(first + lane(), space.count - 1);
        uint4 p = positions[index];
        BoxPoint point(space, bounds, index, p);
        bool is_outer = first + lane() < space.count && p.w != REMOVED && !point.is_in(bounds.inner);
        bool is_copy = first + lane() < space.count && is_ghost(space, index);
        if (!__any_sync(ALL_LANES, is_outer || is_copy)) continue;
        auto append = [&](u32 list, bool is_member) {
            u32 members = __ballot_sync(ALL_LANES, is_member);
            if (!members) return;
            u32 at = lane() ? 0 : atomicAdd(counts + list * stretches + stretch, __popc(members));
            at = __shfl_sync(ALL_LANES, at, 0) + __popc(members & ((1u << lane()) - 1));
            if (indices && is_member) indices[list_starts[list] + at] = index;
        };
        for (u32 peer = 0; peer < peer_count; peer++) {
            append(peer, is_outer && !is_copy && point.is_in(peers[peer].outer));
            append(peer_count + peer, is_copy && point.is_in(peers[peer].own));
        }
    }
}

// One block per list: turns the counts of its stretches into a prefix sum, and stores the list's length.
extern "C" __global__ void __launch_bounds__(SORT_THREADS)
    sum_stretches(u32* counts, u32 stretches, u32* lengths) {
    u32* own = counts + blockIdx.x * stretches;
    u32 carried = 0, total;
    for (u32 first = 0; first < stretches; first += SORT_THREADS, carried += total) {
        u32 k = first + threadIdx.x, before = block_exclusive_sum(k < stretches ? own[k] : 0, total);
        if (k < stretches) own[k] = carried + before;
    }
    if (threadIdx.x == 0) lengths[blockIdx.x] = carried;
}

// One thread per selected particle.
extern "C" __global__ void pack_migrants(const __grid_constant__ Space space, const u32* indices, u32 count,
                                         Migrant* migrants) {
    FOR_EACH(k, count) {
        u32 index = indices[k];
        Pressure pressure = space.pressures ? space.pressures[index] : Pressure{};
        migrants[k] = {space.positions[space.status->parity][index],
                       space.velocities[index],
                       space.images[index],
                       {pressure.value, pressure.damping}};
    }
}

// One thread per particle that has arrived: appends it after the first `space.count`.
extern "C" __global__ void unpack_migrants(const __grid_constant__ Space space, const Migrant* migrants,
                                           u32 count) {
    FOR_EACH(k, count) {
        Migrant own = migrants[k];
        u32 index = space.count + k;
        space.positions[space.status->parity][index] = own.position;
        space.velocities[index] = own.velocity;
        space.images[index] = own.image;
        if (space.pressures) space.pressures[index] = {own.pressure[0], own.pressure[1]};
    }
}

// One thread per particle: removes the old ghosts, and makes each other particle owned, a ghost or removed.
// `removed` receives the number that the next sort will drop.
extern "C" __global__ void assign_owners(const __grid_constant__ Space space,
                                         const __grid_constant__ SubdomainBounds bounds, u32* removed) {
    uint4* positions = space.positions[space.status->parity];
    FOR_EACH(index, space.count) {
        uint4 p = positions[index];
        BoxPoint point(space, bounds, index, p);
        if (p.w == REMOVED || is_ghost(space, index) || !point.is_in(bounds.outer)) {
            positions[index].w = REMOVED;
            atomicAdd(removed, 1);
        } else if (!point.is_in(bounds.own)) {
            space.velocities[index].w = __uint_as_float(id_of(space.velocities[index]) | GHOST);
        }
    }
}

// One warp per tile: adds it to the queues of the inner tiles or to those of the border tiles. A tile of ghosts
// joins neither. Atoms have only the first queue of each.
extern "C" __global__ void split_tiles(const __grid_constant__ Space space,
                                       const __grid_constant__ SubdomainBounds bounds, u32* inner,
                                       u32* border) {
    const uint4* positions = space.positions[space.status->parity];
    for (u32 kind = WITH_FLUID; kind <= (space.tile_queues ? WITH_WALLS : WITH_FLUID); kind++) {
        TileQueue all(space, kind);
        u32 entries = space.tile_queues ? *all.count : space.status->tiles;
        for (u32 entry = blockIdx.x * warps() + warp(); entry < entries; entry += gridDim.x * warps()) {
            u32 number = space.tile_queues ? all.tiles[entry] : entry;
            const Tile& tile = space.tiles[number];
            u32 first = kind == WITH_WALLS ? first_passive_lane(tile) : 0;
            u32 end = kind == WITH_WALLS ? lanes_used(tile) : space.tile_queues ? tile.active : tile.owned;
            bool has_own = false, has_outer = false;
            for (u32 rank = first + lane(); rank < end; rank += 32) {
                u32 index = space.tile_queues ? lane_particle_at(space, tile, rank).index
                                              : owned_particle(tile, rank).index;
                if (is_ghost(space, index)) continue;
                has_own = true;
                has_outer |= !BoxPoint(space, bounds, index, positions[index]).is_in(bounds.inner);
            }
            has_own = __any_sync(ALL_LANES, has_own), has_outer = __any_sync(ALL_LANES, has_outer);
            u32* queues = has_outer ? border : inner;
            if (has_own && lane() == 0)
                queues[TILE_QUEUES + kind * space.tile_capacity + atomicAdd(queues + kind, 1)] = number;
        }
    }
}

// One thread per sample, which is every `stride`th particle. A ghost has no work.
extern "C" __global__ void sample_work(const __grid_constant__ Space space,
                                       const __grid_constant__ SubdomainBounds bounds, u32 stride, u32 count,
                                       WorkSample* samples) {
    FOR_EACH(k, count) {
        u32 index = k * stride;
        uint4 p = space.positions[space.status->parity][index];
        samples[k] = {};
        if (p.w == REMOVED || is_ghost(space, index)) continue;
        u32 unlisted = space.has_passive ? p.w & PASSIVE : 0, neighbors = 0;
        float radius2 = space.cell_grid.list_radius * space.cell_grid.list_radius;
        for_each_around<false>(
            space, space.reference_positions[index], make_uint3(p.x, p.y, p.z), space.images[index],
            [&](u32, uint4 other, float3 d) { neighbors += !(other.w & unlisted) && dot(d, d) < radius2; });
        BoxPoint point(space, bounds, index, p);
        samples[k] = {{point.at[0], point.at[1], point.at[2]}, PARTICLE_WORK + neighbors};
    }
}

// Calls `visit(word in its column, word in the message)`, with one thread per word.
template <class Visit>
DEVICE void for_each_word(const GhostMessage& message, Visit visit) {
    FOR_EACH(k, message.count * message.words) {
        u32 index = message.indices[k / message.words], word = k % message.words;
        const GhostColumn* column = message.columns;
        while (word >= column->words) word -= column++->words;
        visit(column->address[u64(index) * column->stride + word], message.contents[k]);
    }
}

extern "C" __global__ void pack_ghosts(const __grid_constant__ GhostMessage message) {
    for_each_word(message, [](u32& stored, u32& sent) { sent = stored; });
}

extern "C" __global__ void unpack_ghosts(const __grid_constant__ GhostMessage message) {
    for_each_word(message, [](u32& stored, u32& received) { stored = received; });
}

// Packs sums that were added to ghosts, and clears them.
extern "C" __global__ void pack_ghost_sums(const __grid_constant__ GhostMessage message) {
    for_each_word(message, [](u32& stored, u32& sent) { sent = stored, stored = 0; });
}

// Adds those sums, which are 64-bit integers, to their owners'. Several peers may have a ghost of one particle.
extern "C" __global__ void add_ghost_sums(const __grid_constant__ GhostMessage message) {
    for_each_word(message, [&](u32& stored, u32& received) {
        if ((&received - message.contents) % 2 == 0)
            atomicAdd(reinterpret_cast<u64*>(&stored), reinterpret_cast<u64&>(received));
    });
}
