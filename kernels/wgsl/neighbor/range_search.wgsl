// Finds the particles around a point by walking the bins of the last sort.

// Particles with consecutive indices. `wrap` is the grid periods that bring them next to the point.
struct Run {
    begin: u32,
    end: u32,
    wrap: vec3i,
}

fn bin_start(bin: u32) -> u32 { return atomicLoad(&counters[space.padded_bins + bin]); }

// Three rows along y and along z, each in two runs where it crosses the periodic boundary in x.
fn runs_around() -> u32 { return select(6u, 18u, space.dimensions == 3u); }

// Run `number` of those within a cell of `home`, which is on the grid. No particle is in two of them: along an axis of
// under three cells each cell is taken once. The grid is not folded along such an axis, so its `wrap` does not matter.
fn run_around(home: vec3u, number: u32) -> Run {
    let cells = vec3i(space.cells);
    let bins = cells.x * BINS_PER_CELL;
    let rank = vec2i(i32(number / 2u % 3u), i32(number / 6u));
    if any(rank >= cells.yz) { return Run(); }
    let row = select(vec2i(home.yz >> space.bits.yz) + rank - 1, rank, cells.yz < vec2i(3));
    let bin = i32(home.x >> (space.bits.x - BIN_BITS));
    let window = select(bin + vec2i(-BINS_PER_CELL, BINS_PER_CELL + 1), vec2i(0, bins), cells.x < 3);
    let wrap_x = i32(number % 2u) * select(1, -1, window.x < 0);
    let edges = clamp(window - wrap_x * bins, vec2i(0), vec2i(bins));
    if edges.x == edges.y { return Run(); }
    let wrap = vec2i(row >= cells.yz) - vec2i(row < vec2i(0));
    let inside = row - wrap * cells.yz;
    let first = (inside.y * cells.y + inside.x) * bins;
    return Run(bin_start(u32(first + edges.x)), bin_start(u32(first + edges.y)), vec3i(wrap_x, wrap));
}

// Whether a particle's image leads to the same grid copy as `image`. If not, it is an alias.
fn is_in_grid_copy(index: u32, image: vec3i) -> bool {
    let difference = vec3u(abs(image_of(index) - image));
    if all((difference == vec3u()) | (space.copies == vec3u(1u))) { return true; }
    return all(select(difference % max(space.copies, vec3u(1u)), difference, space.copies == vec3u()) == vec3u());
}
