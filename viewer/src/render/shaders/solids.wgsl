// Solids, drawn by sphere tracing the same signed distance functions that the SPH solver uses; and the
// triangles and segments of cloths and ropes. All are shapes in one tree, and "solid" here means any of them.

// Roles, and sets of them. From `FREE` on, a shape can be grabbed.
const FREE = 2u;
const ROPE = 3u;
const CLOTH = 4u;
const RIGID_ROLES = 7u;
const ALL_ROLES = 31u;
// Kinds of shape, after the solver's.
const TRIANGLE = 6u;
const SEGMENT = 7u;
const INNER = 0xffffffffu;

fn segment_distance(a: vec3f, b: vec3f, point: vec3f) -> f32 {
    return distance(point, mix(a, b, saturate(dot(point - a, b - a) / max(dot(b - a, b - a), 1e-30))));
}

// The barycentric weights of a point's projection onto a triangle.
fn triangle_weights(solid_index: u32, point: vec3f) -> vec3f {
    let a = shapes[solid_index].position - point;
    let b = shapes[solid_index].center - point;
    let c = shapes[solid_index].size - point;
    let normal = cross(b - a, c - a);
    return vec3f(dot(cross(b, c), normal), dot(cross(c, a), normal), dot(cross(a, b), normal)) / max(dot(normal, normal), 1e-36);
}

fn triangle_distance(solid_index: u32, point: vec3f) -> f32 {
    let a = shapes[solid_index].position;
    let b = shapes[solid_index].center;
    let c = shapes[solid_index].size;
    let weights = triangle_weights(solid_index, point);
    if all(weights > vec3f(0.0)) {
        return distance(point, a * weights.x + b * weights.y + c * weights.z);
    }
    return min(segment_distance(a, b, point), min(segment_distance(b, c, point), segment_distance(c, a, point)));
}

// The signed distance to a box, given q = |point − center| − half edges.
fn box_distance(q: vec3f) -> f32 {
    return length(max(q, vec3f(0.0))) + min(max(q.x, max(q.y, q.z)), 0.0);
}

// A mesh solid: trilinear interpolation in its grid of signed distances.
fn grid_distance(solid_index: u32, p: vec3f) -> f32 {
    let nodes = shapes[solid_index].nodes;
    let grid_point = clamp((p + shapes[solid_index].size) / shapes[solid_index].node_spacing, vec3f(0.0), vec3f(nodes - 1));
    let node = min(vec3u(grid_point), nodes - 2);
    let t = grid_point - vec3f(node);
    let a = shapes[solid_index].first_node + (node.z * nodes.y + node.y) * nodes.x + node.x;
    let corners = vec4u(a, a + nodes.x, a + nodes.x * nodes.y, a + nodes.x * nodes.y + nodes.x);
    let near = vec4f(distances[corners.x], distances[corners.y], distances[corners.z], distances[corners.w]);
    let far = vec4f(distances[corners.x + 1], distances[corners.y + 1], distances[corners.z + 1], distances[corners.w + 1]);
    let edges = mix(near, far, t.x);
    let faces = mix(edges.xz, edges.yw, t.y);
    return mix(faces.x, faces.y, t.z) + length(max(abs(p) - shapes[solid_index].size, vec3f(0.0)));
}

// The signed distance to a solid. The cases are a box, a sphere, a cylinder and a mesh.
fn unclipped_distance(solid_index: u32, point: vec3f) -> f32 {
    let p = rotate_inverse(shapes[solid_index].rotation, point - shapes[solid_index].position) - shapes[solid_index].center;
    let size = shapes[solid_index].size;
    // A slight bevel catches the light.
    let bevel = 0.15 * min(min(size.x, size.y), 0.03 * u.extent);
    switch shapes[solid_index].kind {
        case 2u: { return box_distance(abs(p) - size + bevel) - bevel; }
        case 3u: { return length(p) - size.x; }
        case 4u: { return box_distance(vec3f(abs(p.x) - size.x, length(p.yz) - size.y, -FAR) + bevel) - bevel; }
        default: { return grid_distance(solid_index, p); }
    }
}

// The signed distance to a solid clipped to the box. Only free bodies are drawn outside the box.
fn solid_distance(solid_index: u32, point: vec3f) -> f32 {
    if shapes[solid_index].kind == TRIANGLE {
        return triangle_distance(solid_index, point);
    }
    if shapes[solid_index].kind == SEGMENT {
        return segment_distance(shapes[solid_index].position, shapes[solid_index].center, point) - shapes[solid_index].radius;
    }
    let outside = box_distance(abs(to_box_frame(point) - (u.low + u.high) / 2.0) - (u.high - u.low) / 2.0) - 1e-3 * u.extent;
    return max(unclipped_distance(solid_index, point), select(outside, -FAR, shapes[solid_index].role == FREE));
}

// A triangle's normal faces the ray that comes along `direction`.
fn solid_normal(solid_index: u32, point: vec3f, direction: vec3f) -> vec3f {
    if shapes[solid_index].kind == TRIANGLE {
        let corners = shapes[solid_index].nodes;
        let normals = mat3x3f(unpack4x8snorm(corners.x).xyz, unpack4x8snorm(corners.y).xyz, unpack4x8snorm(corners.z).xyz);
        let a = shapes[solid_index].position;
        let facing = dot(cross(shapes[solid_index].center - a, shapes[solid_index].size - a), direction);
        return normalize(normals * triangle_weights(solid_index, point) + 1e-12) * select(1.0, -1.0, facing > 0.0);
    }
    let step = max(5e-4 * u.extent, 0.7 * shapes[solid_index].node_spacing);
    var normal = vec3f(0.0);
    for (var k = 0u; k < 4; k++) {
        let corner = vec3f(vec3u((k + 3) >> 1, k >> 1, k) & vec3u(1)) * 2.0 - 1.0;
        normal += corner * solid_distance(solid_index, point + corner * step);
    }
    return normalize(normal + 1e-12);
}

struct SolidHit { t: f32, solid_index: u32 }

// The distance at which a ray hits one shape between the distances `start` and `end`, or `FAR`.
fn hit_distance(solid_index: u32, ray: Ray, start: f32, end: f32) -> f32 {
    let position = shapes[solid_index].position;
    if shapes[solid_index].kind == TRIANGLE {
        let normal = cross(shapes[solid_index].center - position, shapes[solid_index].size - position);
        let t = dot(position - ray.origin, normal) / dot(ray.direction, normal);
        return select(FAR, t, t > 0.0 && t < end && all(triangle_weights(solid_index, along(ray, t)) > vec3f(-1e-3)));
    }
    var t = start;
    for (var k = 0; k < 64 && t < end; k++) {
        let gap = solid_distance(solid_index, along(ray, t));
        if gap < 2e-4 * u.extent {
            return t;
        }
        t += gap;
    }
    return FAR;
}

// The first solid that a ray hits before the distance `limit`; `t` is `limit` if it hits none.
fn first_solid(ray: Ray, limit: f32) -> SolidHit {
    var hit = SolidHit(limit, 0);
    let inverse = 1.0 / select(ray.direction, vec3f(1e-9), abs(ray.direction) < vec3f(1e-9));
    var index = 0u;
    while index < u.node_count {
        let node = tree[index];
        let entries = min((node.low - ray.origin) * inverse, (node.high - ray.origin) * inverse);
        let exits = max((node.low - ray.origin) * inverse, (node.high - ray.origin) * inverse);
        let start = max(max(entries.x, entries.y), max(entries.z, 0.0));
        let end = min(min(exits.x, exits.y), min(exits.z, hit.t));
        index = select(node.next, index + 1, start <= end);
        if start <= end && node.shape != INNER {
            let t = hit_distance(node.shape, ray, start, end);
            if t < hit.t {
                hit = SolidHit(t, node.shape);
            }
        }
    }
    return hit;
}

// The signed distance to the nearest solid that has one of the `roles`, and its index. `t` is `limit` if none is
// nearer than that.
fn nearest_solid(point: vec3f, limit: f32, roles: u32) -> SolidHit {
    var hit = SolidHit(limit, 0);
    var index = 0u;
    while index < u.node_count {
        let node = tree[index];
        let is_near = distance(point, clamp(point, node.low, node.high)) <= max(hit.t, 0.0);
        index = select(node.next, index + 1, is_near);
        if is_near && node.shape != INNER && (roles >> shapes[node.shape].role & 1) == 1 {
            let gap = solid_distance(node.shape, point);
            if gap < hit.t {
                hit = SolidHit(gap, node.shape);
            }
        }
    }
    return hit;
}

fn solid_color(solid_index: u32) -> vec3f {
    var toys = array(
        vec3f(0.95, 0.50, 0.05), vec3f(0.80, 0.12, 0.08), vec3f(0.92, 0.78, 0.08), vec3f(0.12, 0.55, 0.18),
        vec3f(0.85, 0.85, 0.82), vec3f(0.50, 0.14, 0.62), vec3f(0.08, 0.25, 0.80),
    );
    let color = shapes[solid_index].color;
    switch shapes[solid_index].role {
        case 0u: { return vec3f(0.52, 0.53, 0.55); }
        case 1u: { return vec3f(0.13, 0.16, 0.21); }
        case ROPE: { return vec3f(0.75, 0.62, 0.36); }
        case CLOTH: { return select(vec3f(0.82, 0.16, 0.22), vec3f(0.90, 0.72, 0.20), color % 2 == 1); }
        default: { return toys[color % 7]; }
    }
}

fn pick_code(solid_index: u32) -> f32 {
    return select(ON_SOLID, ON_BODY, shapes[solid_index].role >= FREE);
}
