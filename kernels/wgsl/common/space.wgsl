// The cell grid, the particle columns and the neighbor lists, as every shader sees them.
//
// `cuda/common/space.cuh` defines cells, bins, images and grid copies, which are the same here. There are no tiles.
//
// column   `space.capacity` items of 16 bytes. All columns are in one buffer, so that eight buffers serve any shader.
// scaled   Coordinates that are stretched so that the grid's period is 2³². Integer subtraction then gives the minimum
//          image, exactly. No periodic box is narrower than two cutoffs, so no other image can interact.
// line     Four entries of a neighbor list. The lines of 32 consecutive particles are interleaved.
// padding  The last index of the columns, which no particle has. It fills the last line of a list.
//
// The structs that the host fills, such as `Space`, are generated from their Rust twins (`src/portable/twin.rs`).

const THREADS = 128u;
// A dispatch of more workgroups than this has several rows of them.
const GROUPS_PER_ROW = 32768u;
const BIN_BITS = 3u;
const BINS_PER_CELL = 8;
const PASSIVE = 1u;
const REMOVED = 0xffu;
const MAX_SPECIES = 512u;

// Bits of `Status::fault`.
const UNSTABLE = 1u;
const BUFFER_FULL = 2u;
const HALO_OVERFLOW = 4u;
const ESCAPED = 8u;

// The columns that both solvers have. The sort moves all but the staged positions and the references.
const POSITIONS = 0u;  // fixed-point coordinates, and the kind
const STAGED = 1u;     // scaled coordinates, and the kind's lowest bits with `AWAY`
const VELOCITIES = 2u; // with the id
const IMAGES = 3u;
const REFERENCES = 4u; // the fixed-point coordinates at the last rebuild, and the number of lines in the list
const EXTRA = 5u;      // a fluid's pressures, or the atoms' forces
// Atoms have a second pair of position columns, this far from the first. `Status::parity` says which is current.
const SECOND_POSITIONS = 6u;
// Set at a rebuild, for a particle with an image that is not zero.
const AWAY = 0x80000000u;

override TRICLINIC = false;

// Only single-thread shaders write the members that are not atomic.
struct Status {
    parity: u32,
    count: u32,
    fault: u32,
    rebuilds: u32,
    stale: atomic<u32>,
    past_half_skin: atomic<u32>,
    pending_faults: atomic<u32>,
    // The complement of the lowest id at fault, so that zero means none.
    inverted_fault_id: atomic<u32>,
    max_lines: atomic<u32>,
    // Hands out the slots of an output that is in no fixed order.
    appended: atomic<u32>,
}

@group(0) @binding(0) var<uniform> space: Space;
// Each program declares its own `Control`, which starts with the status.
@group(0) @binding(1) var<storage, read_write> control: Control;
@group(0) @binding(2) var<storage, read_write> columns: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> lists: array<vec4u>;
// The count of each bin, the first index of each bin, the sum of each chunk of bins, and a fluid's displacement bounds.
@group(0) @binding(4) var<storage, read_write> counters: array<atomic<u32>>;

fn thread_index(id: vec3u) -> u32 { return id.y * (GROUPS_PER_ROW * THREADS) + id.x; }

fn load(column: u32, index: u32) -> vec4u { return columns[column * space.capacity + index]; }
fn store(column: u32, index: u32, value: vec4u) { columns[column * space.capacity + index] = value; }
fn floats(bits: vec4u) -> vec3f { return bitcast<vec3f>(bits.xyz); }
fn with_word(vector: vec3f, word: u32) -> vec4u { return vec4u(bitcast<vec3u>(vector), word); }
fn current(column: u32) -> u32 { return column + control.status.parity * SECOND_POSITIONS; }
fn image_of(index: u32) -> vec3i { return bitcast<vec3i>(load(IMAGES, index).xyz); }
fn id_of(index: u32) -> u32 { return load(VELOCITIES, index).w; }
fn species_of(kind: u32) -> u32 { return (kind >> 1u) % MAX_SPECIES; }

fn padding() -> u32 { return space.capacity - 1u; }
fn first_line(index: u32) -> u32 { return (index & ~31u) * space.lines + (index & 31u); }
fn end_line(index: u32) -> u32 { return first_line(index) + 32u * load(REFERENCES, index).w; }

fn are_lists_valid() -> bool { return (atomicLoad(&control.status.stale) | control.status.fault) == 0u; }

fn raise_fault(fault: u32, id: u32) {
    atomicOr(&control.status.pending_faults, fault);
    atomicMax(&control.status.inverted_fault_id, ~id);
}

// By its bits, because Metal's compiler assumes that no number is NaN.
fn is_finite(x: f32) -> bool { return (bitcast<u32>(x) & 0x7f800000u) != 0x7f800000u; }
fn squared(v: vec3f) -> f32 { return dot(v, v); }

// Some drivers get the remainder of a negative number wrong.
fn positive_remainder(a: vec3i, b: vec3i) -> vec3i {
    return select(abs(a) % b, b - 1 - abs(a + 1) % b, a < vec3i());
}

// The upper word of a 64-bit product.
fn multiply_high(a: vec3u, b: vec3u) -> vec3u {
    let half = vec3u(16u);
    let mask = vec3u(0xffffu);
    let middle = (a >> half) * (b & mask) + (((a & mask) * (b & mask)) >> half);
    let other_middle = (a & mask) * (b >> half) + (middle & mask);
    return (a >> half) * (b >> half) + (middle >> half) + (other_middle >> half);
}

fn periods() -> vec3u { return space.cells << space.bits; }

// Between rebuilds a coordinate may lie up to a cell outside the grid, and a negative one has then wrapped around 2³².
fn signed_cells(fixed: vec3u) -> vec3i {
    let cell = fixed >> space.bits;
    return select(vec3i(cell), vec3i(-1), cell > space.cells);
}

// The grid periods by which a point lies outside the grid.
fn wraps_of(fixed: vec3u) -> vec3i {
    let cell = signed_cells(fixed);
    return vec3i(cell == vec3i(space.cells)) - vec3i(cell < vec3i(0));
}

fn wrapped(fixed: vec3u) -> vec3u { return fixed - bitcast<vec3u>(wraps_of(fixed)) * periods(); }

fn to_scaled(fixed: vec3u) -> vec3u {
    let inside = wrapped(fixed);
    let rounding = (inside * space.scale_fraction) >> vec3u(31u);
    return inside * space.scale_whole + multiply_high(inside, space.scale_fraction) + rounding;
}

// From `b` to `a`, which are scaled, in cutoffs.
fn offset_between(a: vec3u, b: vec3u) -> vec3f {
    let q = vec3f(bitcast<vec3i>(a - b));
    let m = space.scaled_to_length;
    if TRICLINIC { return m * q; }
    return q * vec3f(m[0].x, m[1].y, m[2].z);
}

// A point in fixed-point units, counted from the one that is `cells` and `rest` from the grid's origin. It is exact
// where it is small.
fn unwrapped_from(fixed: vec3u, image: vec3i, cells: vec3i, rest: vec3u) -> vec3f {
    let width = vec3u(1u) << space.bits;
    var whole = image * vec3i(space.cells) + signed_cells(fixed) - cells;
    let borrowed = vec3i(whole < vec3i(0)) - vec3i(whole > vec3i(0));
    whole += borrowed;
    let part = vec3i(fixed & (width - 1u)) - vec3i(rest) - borrowed * vec3i(width);
    return vec3f(whole) * vec3f(width) + vec3f(part);
}

fn unwrapped(fixed: vec3u, image: vec3i) -> vec3f { return unwrapped_from(fixed, image, vec3i(0), vec3u(0u)); }

fn displaced(fixed: vec3u, by: vec3f) -> vec3u { return fixed + bitcast<vec3u>(vec3i(round(space.to_fixed * by))); }

// In cutoffs.
fn displacement_from(reference: vec3u, fixed: vec3u) -> vec3f {
    return space.to_length * vec3f(bitcast<vec3i>(fixed - reference));
}
