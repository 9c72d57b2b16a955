// The last steps of every render mode: the box's edges, the rings of the tools, tone mapping and the pixel's
// store.

// The fraction of a pixel that is covered by box edges nearer than `limit`.
fn edge_cover(ray: Ray, limit: f32) -> f32 {
    let local = ray_to_box_frame(ray);
    var cover = 0.0;
    for (var k = 0u; k < 12 * u.has_box; k++) {
        let axis = k / 4;
        let edge = u.edges[axis].xyz;
        let start = u.edges[(axis + 1) % 3].xyz * f32(k & 1) + u.edges[(axis + 2) % 3].xyz * f32((k >> 1) & 1) - local.origin;
        let across = edge - local.direction * dot(edge, local.direction);
        let closest = start + edge * saturate(-dot(start, across) / max(dot(across, across), 1e-30));
        let t = dot(closest, local.direction);
        let gap = length(closest - local.direction * t) / pixel_at(t);
        if t > 0.0 && t < limit + 4.0 * u.line_width * pixel_at(t) {
            cover = max(cover, saturate(0.5 * u.line_width + 0.5 - gap));
        }
    }
    return cover;
}

fn ring(gap: f32, width: f32) -> f32 {
    return saturate(width * u.line_width + 0.5 - abs(gap));
}

fn with_ring(color: vec3f, gap: f32, strength: f32) -> vec3f {
    let shaded = mix(color, vec3f(0.03, 0.06, 0.1), 0.3 * strength * ring(gap, 1.9));
    return mix(shaded, vec3f(1.0), strength * ring(gap, 0.9));
}

// Draws the brush and the tools over `color`, which is gamma-encoded, and stores the pixel.
// `t` is the distance to the surface that the pixel shows.
fn finish(pixel: vec2u, color: vec3f, t: f32) {
    var shown = color;
    let center = vec2f(pixel) + 0.5;
    if u.brush > 0.0 && picked.w != ON_NOTHING {
        let seen = project(picked.xyz);
        // On water the brush's ring lies on the surface. Among spheres that would be ragged, so it faces the
        // eye.
        let on_surface = (distance(along(ray_through(center), min(t, 1e9)), picked.xyz) - u.brush) / pixel_at(t);
        let facing = distance(center, seen.xy) - u.brush / pixel_at(seen.z);
        shown = with_ring(shown, select(facing, on_surface * 0.7, u.is_water == 1 && u.is_2d == 0 && t < 1e9), 0.75);
    }
    for (var k = 0u; k < u.tool_count; k++) {
        let seen = project(u.tools[k].xyz);
        let gap = distance(center, seen.xy);
        shown = with_ring(shown, gap - u.tools[k].w / pixel_at(seen.z), 0.85 * f32(seen.z > 0.0));
        shown = with_ring(shown, max(gap - 1.6 * u.line_width, 0.0), 0.9 * f32(seen.z > 0.0));
    }
    // Dithering by half an 8-bit step keeps gradients from banding.
    let noise = fract(52.9829189 * fract(dot(center, vec2f(0.06711056, 0.00583715)))) - 0.5;
    textureStore(picture, pixel, vec4f(shown + noise / 255.0, 1.0));
}

// Tone mapping, linear up to 0.5 and rolled off above, followed by gamma encoding.
fn tone_map(light: vec3f) -> vec3f {
    let over = max(light - 0.5, vec3f(0.0));
    return pow(max(min(light, vec3f(0.5)) + 0.5 * (1.0 - exp(-2.0 * over)), vec3f(0.0)), vec3f(1.0 / 2.2));
}

fn backdrop(pixel: vec2f) -> vec3f {
    let from_middle = (pixel - u.size * vec2f(0.5, 0.4)) / length(u.size) * 2.0;
    return mix(vec3f(0.022, 0.030, 0.046), vec3f(0.004, 0.006, 0.011), smoothstep(0.0, 1.1, length(from_middle)));
}
