// Solids, drawn by sphere tracing the same signed distance functions that the SPH solver uses.

// `SolidRole::Free`.
const FREE = 2u;

// The signed distance to a box, given q = |point − center| − half edges.
fn box_distance(q: vec3f) -> f32 {
    return length(max(q, vec3f(0.0))) + min(max(q.x, max(q.y, q.z)), 0.0);
}

// A mesh solid: trilinear interpolation in its grid of signed distances.
fn grid_distance(solid_index: u32, p: vec3f) -> f32 {
    let nodes = u.solids[solid_index].nodes;
    let grid_point = clamp((p + u.solids[solid_index].size) / u.solids[solid_index].node_spacing, vec3f(0.0), vec3f(nodes - 1));
    let node = min(vec3u(grid_point), nodes - 2);
    let t = grid_point - vec3f(node);
    let a = u.solids[solid_index].first_node + (node.z * nodes.y + node.y) * nodes.x + node.x;
    let corners = vec4u(a, a + nodes.x, a + nodes.x * nodes.y, a + nodes.x * nodes.y + nodes.x);
    let near = vec4f(distances[corners.x], distances[corners.y], distances[corners.z], distances[corners.w]);
    let far = vec4f(distances[corners.x + 1], distances[corners.y + 1], distances[corners.z + 1], distances[corners.w + 1]);
    let edges = mix(near, far, t.x);
    let faces = mix(edges.xz, edges.yw, t.y);
    return mix(faces.x, faces.y, t.z) + length(max(abs(p) - u.solids[solid_index].size, vec3f(0.0)));
}

// The signed distance to a solid. The cases are a box, a sphere, a cylinder and a mesh.
fn unclipped_distance(solid_index: u32, point: vec3f) -> f32 {
    let p = rotate_inverse(u.solids[solid_index].rotation, point - u.solids[solid_index].position) - u.solids[solid_index].center;
    let size = u.solids[solid_index].size;
    // A slight bevel catches the light.
    let bevel = 0.15 * min(min(size.x, size.y), 0.03 * u.extent);
    switch u.solids[solid_index].kind {
        case 2u: { return box_distance(abs(p) - size + bevel) - bevel; }
        case 3u: { return length(p) - size.x; }
        case 4u: { return box_distance(vec3f(abs(p.x) - size.x, length(p.yz) - size.y, -FAR) + bevel) - bevel; }
        default: { return grid_distance(solid_index, p); }
    }
}

// The signed distance to a solid clipped to the box. Only free bodies are drawn outside the box.
fn solid_distance(solid_index: u32, point: vec3f) -> f32 {
    let outside = box_distance(abs(to_box_frame(point) - (u.low + u.high) / 2.0) - (u.high - u.low) / 2.0) - 1e-3 * u.extent;
    return max(unclipped_distance(solid_index, point), select(outside, -FAR, u.solids[solid_index].role == FREE));
}

fn solid_normal(solid_index: u32, point: vec3f) -> vec3f {
    let step = max(5e-4 * u.extent, 0.7 * u.solids[solid_index].node_spacing);
    var normal = vec3f(0.0);
    for (var k = 0u; k < 4; k++) {
        let corner = vec3f(vec3u((k + 3) >> 1, k >> 1, k) & vec3u(1)) * 2.0 - 1.0;
        normal += corner * solid_distance(solid_index, point + corner * step);
    }
    return normalize(normal + 1e-12);
}

struct SolidHit { t: f32, solid_index: u32 }

// The first solid that a ray hits before the distance `limit`; `t` is `limit` if it hits none.
fn first_solid(ray: Ray, limit: f32) -> SolidHit {
    var hit = SolidHit(limit, 0);
    for (var solid_index = 0u; solid_index < u.solid_count; solid_index++) {
        let offset = u.solids[solid_index].position - ray.origin;
        let middle = dot(offset, ray.direction);
        let half2 = u.solids[solid_index].bounding_radius * u.solids[solid_index].bounding_radius - dot(offset, offset) + middle * middle;
        var t = max(middle - sqrt(max(half2, 0.0)), 0.0);
        let end = select(-1.0, min(middle + sqrt(max(half2, 0.0)), hit.t), half2 > 0.0);
        for (var k = 0; k < 64 && t < end; k++) {
            let gap = solid_distance(solid_index, along(ray, t));
            if gap < 2e-4 * u.extent {
                hit = SolidHit(t, solid_index);
                break;
            }
            t += gap;
        }
    }
    return hit;
}

// The signed distance to the nearest solid, and that solid's index.
fn nearest_solid(point: vec3f) -> SolidHit {
    var hit = SolidHit(FAR, 0);
    for (var solid_index = 0u; solid_index < u.solid_count; solid_index++) {
        let gap = solid_distance(solid_index, point);
        if gap < hit.t {
            hit = SolidHit(gap, solid_index);
        }
    }
    return hit;
}

fn solid_color(solid_index: u32) -> vec3f {
    switch u.solids[solid_index].role {
        case 0u: { return vec3f(0.52, 0.53, 0.55); }
        case 1u: { return vec3f(0.13, 0.16, 0.21); }
        default: { return select(vec3f(0.95, 0.50, 0.05), vec3f(0.80, 0.12, 0.08), solid_index % 2 == 1); }
    }
}

fn pick_code(solid_index: u32) -> f32 {
    return select(ON_SOLID, ON_BODY, u.solids[solid_index].role == FREE);
}
