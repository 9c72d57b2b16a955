// The uniforms and bindings of all passes, and the camera's rays. Twin: `render/uniforms.rs`, which describes
// the fields. Lengths are in the scene's units, from the box's initial origin. In three dimensions z is up.
// The "box frame" moves with the box, if the scene prescribes a motion for it.

// Twins: `render/shapes.rs`.
struct Shape {
    position: vec3f, radius: f32,
    rotation: vec4f,
    center: vec3f, node_spacing: f32,
    size: vec3f, role: u32,
    nodes: vec3u, first_node: u32,
    kind: u32, color: u32,
}
struct TreeNode { low: vec3f, next: u32, high: vec3f, shape: u32 }

struct Uniforms {
    eye: vec3f, is_2d: u32,
    right: vec3f, half_width: f32,
    up: vec3f, half_height: f32,
    forward: vec3f, extent: f32,
    size: vec2f, cursor: vec2f,
    box_position: vec3f, floor: f32,
    box_rotation: vec4f,
    edges: array<vec4f, 3>,
    low: vec3f, spacing: f32,
    high: vec3f, depth: f32,
    grid_origin: vec3f, cell: f32,
    grid: vec3u, particle_count: u32,
    blur: vec4f,
    slice: vec4f,
    range: vec2f, weight: f32, thinning_scale: f32,
    map_origin: vec2f, map_size: vec2f,
    texels: u32, photons: u32, node_count: u32, tool_count: u32,
    is_water: u32, is_fluid: u32, by_species: u32, threads_per_sphere: u32,
    has_box: u32, open_sides: u32, brush: f32, line_width: f32,
    ball_scale: f32, stick_radius: f32, ribbon_radius: f32, is_categorical: u32,
    tools: array<vec4f, 8>,
    color_map: array<vec4f, 64>,
    species: array<vec4f, 64>,
    cloth_gap: f32, time: f32, sphere_count: u32,
}

struct RenderParticle { x: f32, y: f32, z: f32, value: f32, tag: u32, id: u32 }
// The steps in 1 m/s of the speed in the last byte of a fluid particle's tag.
const SPEED_STEPS = 32.0;

@group(0) @binding(0) var<uniform> u: Uniforms;
@group(0) @binding(1) var<storage, read> particles: array<RenderParticle>;
// Three fixed-point words for each cell: fluid volume, that times dye, and that times foam.
const SUMS_PER_CELL = 3u;
@group(0) @binding(2) var<storage, read_write> sums: array<atomic<u32>>;
// x: the fluid's volume fraction. y: fraction times dye. z: fraction times foam. w: the fraction with a wide blur.
@group(0) @binding(3) var volume: texture_3d<f32>;
@group(0) @binding(4) var next_volume: texture_storage_3d<rgba16float, write>;
@group(0) @binding(5) var linear: sampler;
@group(0) @binding(6) var<storage, read> distances: array<f32>;
// Two words for each pixel: the inverted bits of the distance to the nearest sphere, so that atomicMax finds
// the nearest and 0 means none; and that sphere's particle index.
@group(0) @binding(7) var<storage, read_write> nearest: array<atomic<u32>>;
// Three fixed-point words for each texel of the light map: the RGB sunlight that reaches the floor.
@group(0) @binding(8) var<storage, read_write> flux: array<atomic<u32>>;
@group(0) @binding(9) var next_sunlight: texture_storage_2d<rgba16float, write>;
@group(0) @binding(10) var sunlight: texture_2d<f32>;
@group(0) @binding(11) var picture: texture_storage_2d<rgba8unorm, write>;
// The point under the cursor, and in w one of the ON_ constants.
@group(0) @binding(12) var<storage, read_write> picked: vec4f;
@group(0) @binding(13) var<storage, read> shapes: array<Shape>;
@group(0) @binding(14) var<storage, read> tree: array<TreeNode>;
// The picture before it is antialiased.
@group(0) @binding(15) var rough: texture_2d<f32>;
// By particle id: when its foam was, or would have been, at its fullest.
@group(0) @binding(16) var<storage, read_write> foam_times: array<f32>;

const FAR = 1e30;
// The volume fraction of the free surface. A little under a half, so that a sheet one particle thick shows.
const SURFACE = 0.42;
const ON_NOTHING = 0.0;
const ON_PARTICLES = 1.0;
const ON_BODY = 2.0;
const ON_SOLID = 3.0;

struct Ray { origin: vec3f, direction: vec3f }

fn along(ray: Ray, t: f32) -> vec3f {
    return ray.origin + ray.direction * t;
}

fn rotate(q: vec4f, v: vec3f) -> vec3f {
    return v + 2.0 * cross(q.xyz, cross(q.xyz, v) + q.w * v);
}

fn rotate_inverse(q: vec4f, v: vec3f) -> vec3f {
    return rotate(vec4f(-q.xyz, q.w), v);
}

fn to_box_frame(point: vec3f) -> vec3f {
    return rotate_inverse(u.box_rotation, point - u.box_position);
}

fn ray_to_box_frame(ray: Ray) -> Ray {
    return Ray(to_box_frame(ray.origin), rotate_inverse(u.box_rotation, ray.direction));
}

fn ray_through(pixel: vec2f) -> Ray {
    let at = pixel / u.size * 2.0 - 1.0;
    let across = u.right * at.x * u.half_width - u.up * at.y * u.half_height;
    if u.is_2d == 1 {
        return Ray(u.eye + across, u.forward);
    }
    return Ray(u.eye, normalize(u.forward + across));
}

// The length that a pixel covers at the distance `t` from the eye.
fn pixel_at(t: f32) -> f32 {
    return 2.0 * u.half_height / u.size.y * select(t, 1.0, u.is_2d == 1);
}

// A point's pixel, and its depth in front of the eye.
fn project(point: vec3f) -> vec3f {
    let offset = point - u.eye;
    let depth = dot(offset, u.forward);
    return vec3f(vec2f(dot(offset, u.right), -dot(offset, u.up)) / pixel_at(depth) + u.size / 2.0, depth);
}

// The linear index of a thread. Workgroups fill two dimensions, since one holds too few for all particles.
fn thread_index(id: vec3u, groups: vec3u) -> u32 {
    return id.x + id.y * groups.x * 64;
}

fn position_of(particle: RenderParticle) -> vec3f {
    return vec3f(particle.x, particle.y, particle.z);
}

// Samples the volume at a point in the box frame.
fn water_at(point: vec3f) -> vec4f {
    return textureSampleLevel(volume, linear, (point - u.grid_origin) / (u.cell * vec3f(u.grid)), 0.0);
}

fn dye_of(water: vec4f) -> f32 {
    return saturate(water.y / max(water.x, 0.02));
}

fn foam_in(water: vec4f) -> f32 {
    return saturate(water.z / max(water.x, 0.1));
}
