// Lays out a tile's halo: the rows of bins around the tile, each copied to consecutive slots in order of x.
// Rows start on a multiple of eight slots, so that a search of eight at a time may overrun into padding.
#pragma once
#include "common/space.cuh"

constexpr int HALO_EDGES = MAX_TILE_BINS + 2 * BINS_PER_CELL + 1;

struct HaloRows {
    u32 count, rows_y;                        // with the margin of one cell on each side
    u32 first_bin[MAX_HALO_ROWS];             // of the grid row that each halo row copies
    u32 slot_offset[MAX_HALO_ROWS];           // added to `particles_before`, gives a slot
    u16 edge_slot[MAX_HALO_ROWS][HALO_EDGES]; // first slot of each bin, from a cell before the tile
};

// Copies the fields that `cut_tiles` wrote from `stored` to `tile`, and fills in the layout of its halo.
// One whole warp must call it: each lane takes a halo row.
DEVICE void lay_out_rows(const Space& space, const Tile& stored, Tile& tile, HaloRows& rows) {
    if (lane() < offsetof(Tile, own_before) / 4) {
        reinterpret_cast<u32*>(&tile)[lane()] = reinterpret_cast<const u32*>(&stored)[lane()];
    }
    __syncwarp();
    const CellGrid& grid = space.cell_grid;
    int margin_z = grid.dimensions == 3, rows_y = tile.rows_y + 2;
    int count = rows_y * (tile.rows_z + 2 * margin_z), row = min(int(lane()), count - 1);
    int dy = row % rows_y - 1, dz = row / rows_y - margin_z;
    int y = tile.first_y + dy, z = tile.first_z + dz;
    int cells_y = grid.cells[1], cells_z = grid.cells[2], bins = bins_per_row(grid);
    int wrap_y = y < 0 ? -1 : y >= cells_y, wrap_z = z < 0 ? -1 : z >= cells_z;
    u32 first_bin = ((z - wrap_z * cells_z) * cells_y + y - wrap_y * cells_y) * bins;
    const u32* starts = space.bin_starts + first_bin;
    bool real = lane() < count;
    bool own = real && dy >= 0 && dy < tile.rows_y && dz >= 0 && dz < tile.rows_z;

    // A row has up to three pieces: wrapped from the grid's upper end, in place, and wrapped from its lower
    // end.
    int low = tile.first_bin - BINS_PER_CELL, high = tile.end_bin + BINS_PER_CELL;
    u32 source[3], length[3], total = 0, pieces = 0;
#pragma unroll
    for (int piece = 0; piece < 3; piece++) {
        int from = max(low - (piece - 1) * bins, 0), to = min(high - (piece - 1) * bins, bins);
        source[piece] = from < to ? starts[from] : 0;
        length[piece] = real && from < to ? starts[to] - source[piece] : 0;
        total += length[piece];
        pieces += length[piece] > 0;
    }
    u32 own_source = starts[tile.first_bin] + tile.skipped,
        owned = own ? starts[tile.end_bin] - own_source : 0;
    u32 padded = (total + 7) & ~7u;
    u32 slot = DUMMY_SLOTS + warp_inclusive_sum(padded) - padded;
    u32 run = warp_inclusive_sum(pieces) - pieces;
    u32 own_before = warp_inclusive_sum(owned) - owned;
    u32 slot_offset = slot - particles_before(starts, bins, low);

    if (lane() == 31) {
        tile.slots = slot;
        tile.run_count = run;
        tile.origin[0] = u32(tile.first_bin + tile.end_bin) << (grid.bits[0] - BIN_BITS - 1);
        tile.origin[1] = u32(2 * tile.first_y + tile.rows_y) << (grid.bits[1] - 1);
        tile.origin[2] = u32(2 * tile.first_z + tile.rows_z) << (grid.bits[2] - 1);
        for (int r = tile.rows_y * tile.rows_z; r < MAX_OWN_ROWS; r++) tile.own_before[r] = ~0u;
        rows.count = count;
        rows.rows_y = rows_y;
    }
    if (own) {
        int r = dz * tile.rows_y + dy;
        tile.own_before[r] = own_before;
        tile.own_source[r] = own_source;
        tile.own_slot[r] = slot_offset + own_source;
    }
    if (!real) return;
    rows.first_bin[row] = first_bin;
    rows.slot_offset[row] = slot_offset;
#pragma unroll
    for (int piece = 0; piece < 3; piece++) {
        if (!length[piece]) continue;
        typedef signed char i8;
        tile.runs[run++] = {
            source[piece], u16(slot), u16(length[piece]), {i8(piece - 1), i8(wrap_y), i8(wrap_z), 0}};
        slot += length[piece];
    }
}

// Fills `rows.edge_slot`. The whole block must call it.
DEVICE void tabulate_edges(const Space& space, const Tile& tile, HaloRows& rows) {
    u32 edges = tile.end_bin - tile.first_bin + 2 * BINS_PER_CELL + 1;
    for (u32 k = threadIdx.x; k < rows.count * edges; k += blockDim.x) {
        u32 row = k / edges, edge = k % edges;
        u32 before = particles_before(space.bin_starts + rows.first_bin[row], bins_per_row(space.cell_grid),
                                      tile.first_bin - BINS_PER_CELL + int(edge));
        rows.edge_slot[row][edge] = rows.slot_offset[row] + before;
    }
}
