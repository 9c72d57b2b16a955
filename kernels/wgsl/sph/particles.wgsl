// The bits of an SPH particle's kind, and its columns. `src/layout/fluid.rs` describes the kind.

const SLIP = 2u;
const EMERGING = 2u;
const VOLUME = 0xffffff00u;
const CAVITATING = 0u;
const IN_BULK = 1u;
const AT_SURFACE = 31u;
const MAX_SURFACE_LEVEL = 63u;
const SURFACE_LEVELS = f32(AT_SURFACE - IN_BULK);

const PRESSURES = EXTRA; // the value, and its damping part
const KICKED = 6u;       // the velocity without shifting, and the kernel sum, which is negative if loose
// Each of these two takes two columns: see `Record`.
const RECORDS = 7u;
const MIDWAY = 9u;

fn is_fluid(kind: u32) -> bool { return (kind & PASSIVE) == 0u; }
fn volume_of(kind: u32) -> f32 { return bitcast<f32>(kind & VOLUME); }
// A fluid particle's surface level, or a boundary particle's surface.
fn surface_level(kind: u32) -> u32 { return (kind >> 2u) & MAX_SURFACE_LEVEL; }
fn pressure_of(index: u32) -> vec2f { return bitcast<vec2f>(load(PRESSURES, index).xy); }

fn as_neighbor(kind: u32) -> u32 {
    if (kind & (PASSIVE | EMERGING)) != EMERGING { return kind; }
    return bitcast<u32>(volume_of(kind) * (f32(surface_level(kind)) * (1.0 / f32(MAX_SURFACE_LEVEL)))) & VOLUME;
}

fn low_byte(word: u32) -> f32 { return f32(word & 0xffu); }
fn surface_weight(kind: u32) -> f32 { return saturate((low_byte(kind) * 0.25 - f32(IN_BULK)) * (1.0 / SURFACE_LEVELS)); }
fn bulk_weight(kind: u32) -> f32 {
    return min(f32(AT_SURFACE - min(surface_level(kind), AT_SURFACE)) * (1.0 / SURFACE_LEVELS), 1.0);
}

// The minimum image of `d`. `period` is zero along an axis that is not periodic.
fn minimum_image(d: vec3f, period: vec3f) -> vec3f {
    return d - period * round(d / select(vec3f(1.0), period, period > vec3f()));
}

// The position in meters from the origin of the cell grid, within about one period of the box.
fn position_in_meters(index: u32, fixed: vec3u, fixed_point_unit: vec3f) -> vec3f {
    var image = image_of(index);
    if any(image != vec3i()) {
        let within = sign(image) * vec3i(vec3u(abs(image)) % max(space.copies, vec3u(1u)));
        image = select(within, image, space.copies == vec3u());
    }
    return unwrapped(fixed, image) * fixed_point_unit;
}
