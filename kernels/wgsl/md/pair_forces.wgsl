// The forces on an atom: those of the pair potential, the walls and gravity. One thread sums over the atom's full
// neighbor list. Lengths in the pair styles are in units of the longest cutoff.
// CUDA twins: `cuda/md/pair_styles.cuh` and `external.cuh`.

const TABLE_OCTAVES = 16u;
const TABLE_BITS = 7u;

// The values of `STYLE`.
const UNIFORM_LJ = 0u;
const MIXED_LJ = 1u;
const TABULATED = 2u;
override STYLE = UNIFORM_LJ;
override FORCE_SHIFTED = false;

@group(1) @binding(0) var<uniform> md: MdArguments;
// By species, the mass and its inverse; then the walls, the pairs of species and the spline intervals.
@group(1) @binding(1) var<storage> tables: array<vec4f>;

// The energy of a pair, and its force divided by the distance.
struct PairTerm {
    energy: f32,
    force_over_r: f32,
}

// `c` holds the repulsion, the attraction, the squared cutoff and the force's shift; `rest` the energy's shift and
// the least r² of a measurement.
fn lennard_jones(distance2: f32, c: vec4f, rest: vec4f, is_measured: bool) -> PairTerm {
    let r2 = select(distance2, max(distance2, rest.y), is_measured);
    let inv_r2 = 1.0 / r2;
    let inv_r6 = inv_r2 * inv_r2 * inv_r2;
    var force_over_r = fma(c.x, inv_r6, -c.y) * inv_r6 * inv_r2;
    var energy = fma(fma(0.5 * c.x, inv_r6, -c.y) * inv_r6, 1.0 / 6.0, -rest.x);
    if FORCE_SHIFTED {
        let inv_r = inverseSqrt(r2);
        force_over_r = fma(-c.w, inv_r, force_over_r);
        energy = fma(c.w, r2 * inv_r, energy);
    }
    return PairTerm(select(0.0, energy, distance2 < c.z), select(0.0, force_over_r, distance2 < c.z));
}

// `table` holds one over the squared cutoff, and the bits of the first interval's index.
fn tabulated(r2: f32, table: vec4f) -> PairTerm {
    const LOWEST = (127u - TABLE_OCTAVES) << 23u;
    let s = r2 * table.x;
    if s >= 1.0 { return PairTerm(); }
    let bits = max(bitcast<u32>(s), LOWEST);
    let c = tables[md.first_interval + bitcast<u32>(table.y) + ((bits - LOWEST) >> (23u - TABLE_BITS))];
    let t = bitcast<f32>(0x3f800000u | ((bits << TABLE_BITS) & 0x007fffffu)) - 1.0;
    let half_width = bitcast<f32>(bits & 0x7f800000u) / table.x / f32(2u << TABLE_BITS);
    let mean = fma(t, fma(t, c.z * (1.0 / 3.0), c.y * 0.5), c.x);
    return PairTerm(fma(-half_width * t, mean, c.w), fma(t, fma(t, c.z, c.y), c.x));
}

// `energy` and the virial count each pair in full, so the atom's share is half of them.
struct AtomForce {
    force: vec3f,
    // The sum of the leading 12 bits of each pair's energy, which is nearly exact, and that of the rest. In a crystal
    // every atom would round one long sum in the same way, so the errors would add up.
    energy: vec2f,
    // xx, yy and zz; then xy, xz and yz.
    virial_diagonal: vec3f,
    virial_across: vec3f,
}

// Three numbers between 0 and 1 that seem random.
fn dither_of(index: u32) -> vec3f {
    let bits = index * vec3u(0x9e3779b9u, 0x85ebca6bu, 0xc2b2ae35u);
    return vec3f((bits ^ (bits >> vec3u(15u))) * 0x2c1b3c6du) * 0x1p-32f;
}

// `offset_between`, for a measurement. In a crystal all pairs of a shell would be rounded alike, which would bias the
// energy. So each atom is moved by about one rounding error, and the scale factor's own error is made up for.
fn unbiased_offset(own: vec3u, other: vec3u, dither: vec3f) -> vec3f {
    let m = space.scaled_to_length;
    let unit = vec3f(m[0].x, m[1].y, m[2].z);
    let error = vec3f(bitcast<vec3i>(own - other)) * space.scaled_to_length_rest + dither * 0x1p-23f;
    let is_tiny = abs(unit) < vec3f(1e-20);
    let correction = select(round(error / select(unit, vec3f(1.0), is_tiny)), vec3f(), is_tiny);
    return offset_between(own + bitcast<vec3u>(vec3i(correction)), other);
}

// An atom, and where the column of staged positions starts.
struct OwnAtom {
    staged: vec4u,
    index: u32,
    column: u32,
}

fn add_pair(sums: ptr<function, AtomForce>, own: OwnAtom, index: u32, is_measured: bool) {
    let other = columns[own.column + index];
    var d = offset_between(own.staged.xyz, other.xyz);
    if is_measured { d = unbiased_offset(own.staged.xyz, other.xyz, dither_of(own.index) - dither_of(index)); }
    // No cutoff is longer than 1.
    let r2 = select(squared(d), 4.0, index == padding());
    let pair = species_of(own.staged.w) * md.species + species_of(other.w);
    var term: PairTerm;
    if STYLE == UNIFORM_LJ {
        term = lennard_jones(r2, md.uniform_pair[0], md.uniform_pair[1], is_measured);
    } else if STYLE == MIXED_LJ {
        term = lennard_jones(r2, tables[md.first_pair + 2u * pair], tables[md.first_pair + 2u * pair + 1u], is_measured);
    } else {
        term = tabulated(r2, tables[md.first_pair + pair]);
    }
    let force = d * term.force_over_r;
    (*sums).force += force;
    if is_measured {
        let leading = bitcast<f32>(bitcast<u32>(term.energy) & 0xfffff000u);
        (*sums).energy += vec2f(leading, term.energy - leading);
        (*sums).virial_diagonal += force * d;
        (*sums).virial_across += force.xxy * d.yzz;
    }
}

fn pair_forces(index: u32, is_measured: bool) -> AtomForce {
    let own = OwnAtom(load(current(STAGED), index), index, current(STAGED) * space.capacity);
    let end = end_line(index);
    var sums = AtomForce();
    var next = lists[first_line(index)];
    for (var at = first_line(index); at < end; at += 32u) {
        let line = next;
        if at + 32u < end { next = lists[at + 32u]; }
        add_pair(&sums, own, line.x, is_measured);
        add_pair(&sums, own, line.y, is_measured);
        add_pair(&sums, own, line.z, is_measured);
        add_pair(&sums, own, line.w, is_measured);
    }
    sums.force /= md.cutoff;
    return sums;
}

// The force of gravity and of the Lennard-Jones 9-3 walls, and their energy. Behind a wall an atom stops the run.
fn external_forces(index: u32, p: vec4u, mass: f32, is_measured: bool) -> vec4f {
    var sums = vec4f(md.gravity * mass, 0.0);
    if md.walled_sides == 0u && !is_measured { return sums; }
    let image = image_of(index);
    let from_lower = unwrapped(p.xyz, image);
    let to_upper = -unwrapped_from(p.xyz, image, md.upper_cells, md.upper_rest);
    sums.w = mass * dot(md.potential_per_unit, from_lower);
    for (var side = 0u; side < 6u; side++) {
        if ((md.walled_sides >> side) & 1u) == 0u { continue; }
        let axis = vec3f(vec3u(side / 2u) == vec3u(0u, 1u, 2u));
        let is_upper = side % 2u == 1u;
        let first = md.first_wall + 2u * (6u * species_of(p.w) + side);
        // σ, the repulsion, the attraction and the cutoff.
        let wall = tables[first];
        let distance = dot(select(from_lower, to_upper, is_upper) * md.fixed_point_unit, axis);
        if distance >= wall.w { continue; }
        if distance <= 0.0 { raise_fault(UNSTABLE, id_of(index)); }
        let inverse = 1.0 / max(distance, 0.01 * wall.x);
        let s = wall.x * inverse;
        let s3 = s * s * s;
        let repulsion = wall.y * s3 * s3 * s3;
        let attraction = wall.z * s3;
        let push = (9.0 * repulsion - 3.0 * attraction) * select(inverse, -inverse, is_upper);
        sums += vec4f(axis * push, repulsion - attraction - tables[first + 1u].x);
    }
    return sums;
}
