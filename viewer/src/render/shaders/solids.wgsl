// Solids, drawn by sphere tracing the same signed distance functions that the SPH solver uses.

// `SolidRole::Free`.
const FREE = 2u;

// The signed distance to a box, given q = |point − center| − half edges.
fn beyond(q: vec3f) -> f32 {
    return length(max(q, vec3f(0.0))) + min(max(q.x, max(q.y, q.z)), 0.0);
}

// A mesh solid: trilinear interpolation in its grid of signed distances.
fn grid_distance(which: u32, p: vec3f) -> f32 {
    let nodes = u.shape[which].nodes;
    let place = clamp((p + u.shape[which].size) / u.shape[which].step, vec3f(0.0), vec3f(nodes - 1));
    let node = min(vec3u(place), nodes - 2);
    let t = place - vec3f(node);
    let a = u.shape[which].first + (node.z * nodes.y + node.y) * nodes.x + node.x;
    let corners = vec4u(a, a + nodes.x, a + nodes.x * nodes.y, a + nodes.x * nodes.y + nodes.x);
    let near = vec4f(distances[corners.x], distances[corners.y], distances[corners.z], distances[corners.w]);
    let far = vec4f(distances[corners.x + 1], distances[corners.y + 1], distances[corners.z + 1], distances[corners.w + 1]);
    let edges = mix(near, far, t.x);
    let faces = mix(edges.xz, edges.yw, t.y);
    return mix(faces.x, faces.y, t.z) + length(max(abs(p) - u.shape[which].size, vec3f(0.0)));
}

// The signed distance to a solid. The cases are a box, a sphere, a cylinder and a mesh.
fn own_distance(which: u32, point: vec3f) -> f32 {
    let p = unturned(u.shape[which].turn, point - u.shape[which].place) - u.shape[which].center;
    let size = u.shape[which].size;
    // A slight bevel catches the light.
    let bevel = 0.15 * min(min(size.x, size.y), 0.03 * u.extent);
    switch u.shape[which].kind {
        case 2u: { return beyond(abs(p) - size + bevel) - bevel; }
        case 3u: { return length(p) - size.x; }
        case 4u: { return beyond(vec3f(abs(p.x) - size.x, length(p.yz) - size.y, -FAR) + bevel) - bevel; }
        default: { return grid_distance(which, p); }
    }
}

// The signed distance to a solid clipped to the box. Only free bodies are drawn outside the box.
fn shape_distance(which: u32, point: vec3f) -> f32 {
    let outside = beyond(abs(in_tank(point) - (u.low + u.high) / 2.0) - (u.high - u.low) / 2.0) - 1e-3 * u.extent;
    return max(own_distance(which, point), select(outside, -FAR, u.shape[which].role == FREE));
}

fn shape_normal(which: u32, point: vec3f) -> vec3f {
    let step = max(5e-4 * u.extent, 0.7 * u.shape[which].step);
    var normal = vec3f(0.0);
    for (var k = 0u; k < 4; k++) {
        let corner = vec3f(vec3u((k + 3) >> 1, k >> 1, k) & vec3u(1)) * 2.0 - 1.0;
        normal += corner * shape_distance(which, point + corner * step);
    }
    return normalize(normal + 1e-12);
}

struct SolidHit { t: f32, which: u32 }

// The first solid that a ray hits before the distance `limit`; `t` is `limit` if it hits none.
fn first_solid(ray: Ray, limit: f32) -> SolidHit {
    var hit = SolidHit(limit, 0);
    for (var which = 0u; which < u.shapes; which++) {
        let arm = u.shape[which].place - ray.origin;
        let middle = dot(arm, ray.direction);
        let half2 = u.shape[which].reach * u.shape[which].reach - dot(arm, arm) + middle * middle;
        var t = max(middle - sqrt(max(half2, 0.0)), 0.0);
        let end = select(-1.0, min(middle + sqrt(max(half2, 0.0)), hit.t), half2 > 0.0);
        for (var k = 0; k < 64 && t < end; k++) {
            let gap = shape_distance(which, along(ray, t));
            if gap < 2e-4 * u.extent {
                hit = SolidHit(t, which);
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
    for (var which = 0u; which < u.shapes; which++) {
        let gap = shape_distance(which, point);
        if gap < hit.t {
            hit = SolidHit(gap, which);
        }
    }
    return hit;
}

fn solid_color(which: u32) -> vec3f {
    switch u.shape[which].role {
        case 0u: { return vec3f(0.52, 0.53, 0.55); }
        case 1u: { return vec3f(0.13, 0.16, 0.21); }
        default: { return select(vec3f(0.95, 0.50, 0.05), vec3f(0.80, 0.12, 0.08), which % 2 == 1); }
    }
}

fn lies_on(which: u32) -> f32 {
    return select(ON_SCENERY, ON_BODY, u.shape[which].role == FREE);
}
