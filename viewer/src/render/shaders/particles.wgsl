// Shades particles as lit spheres with ambient occlusion, on a dark background. One thread for each pixel.

fn particle_color(particle: RenderParticle) -> vec3f {
    // The lowest value marks an atom that is in no chain.
    if u.by_species == 1 || u.is_fluid == 0 && particle.value < -3e38 {
        return u.species[particle.tag % 64].rgb;
    }
    if u.is_categorical == 1 {
        return u.color_map[u32(particle.value) % 63].rgb;
    }
    let at = saturate((particle.value - u.range.x) / (u.range.y - u.range.x)) * 63.0;
    return mix(u.color_map[u32(at)].rgb, u.color_map[min(u32(at) + 1, 63)].rgb, fract(at));
}

// Screen-space ambient occlusion: the fraction of the sky that spheres within `radius` leave visible.
fn ambient_visibility(pixel: vec2f, point: vec3f, normal: vec3f, t: f32, radius: f32) -> f32 {
    let twist = 1.5708 * f32((u32(pixel.x) & 1) + 2 * (u32(pixel.y) & 1));
    var hidden = 0.0;
    for (var k = 0; k < 16; k++) {
        let angle = 2.39996 * f32(k) + twist;
        let other = pixel + vec2f(cos(angle), sin(angle)) * (f32(k) + 0.7) / 16.0 * radius / pixel_at(t);
        let offset = along(ray_through(floor(other) + 0.5), min(sphere_depth_at(other), 1e9)) - point;
        let far = length(offset) / radius;
        hidden += saturate(dot(offset, normal) / (far * radius + 1e-20) - 0.12) / (1.0 + 0.25 * far * far);
    }
    return saturate(1.0 - hidden / 16.0 * 1.7);
}

// The lights move with the camera.
fn lit(color: vec3f, normal: vec3f, direction: vec3f, open: f32) -> vec3f {
    let key = normalize(0.7 * u.up - 0.45 * u.right - 0.65 * u.forward);
    let sky = 0.42 + 0.16 * dot(normal, u.up);
    let gloss = pow(saturate(dot(normal, normalize(key - direction))), 48.0);
    return (color * (sky + 0.75 * saturate(dot(normal, key))) + 0.22 * gloss) * mix(0.1, 1.0, open);
}

// In two dimensions a solid is a flat shape behind the particles.
fn solid_behind(ray: Ray, limit: f32) -> SolidHit {
    if u.is_2d == 0 {
        return first_solid(ray, limit);
    }
    let hit = nearest_solid(along(ray, u.eye.z), u.spacing, ALL_ROLES);
    return SolidHit(select(limit, min(limit, u.eye.z), hit.t < 0.0), hit.solid_index);
}

@compute @workgroup_size(8, 8)
fn shade_particles(@builtin(global_invocation_id) id: vec3u) {
    let pixel = vec2f(id.xy) + 0.5;
    if any(pixel > u.size) {
        return;
    }
    let ray = ray_through(pixel);
    let sphere = sphere_depth_at(pixel);
    let solid = solid_behind(ray, sphere);
    let point = along(ray, min(solid.t, 1e9));
    var light = backdrop(pixel);
    if solid.t < FAR {
        var color = solid_color(solid.solid_index);
        var normal = -u.forward;
        if solid.t == sphere {
            color = particle_color(sphere_at(pixel));
            normal = normalize(point - nearest_on_axis(sphere_at(pixel), point));
        } else if u.is_2d == 0 {
            normal = solid_normal(solid.solid_index, point, ray.direction);
        }
        // A sphere of about a pixel would show a noisy normal, so its normal is blended toward the eye.
        let size = u.thinning_scale * u.spacing;
        normal = normalize(mix(-ray.direction, normal, saturate(size / pixel_at(solid.t) / 4.0)));
        let near = ambient_visibility(pixel, point, normal, solid.t, max(1.6 * size, 5.0 * pixel_at(solid.t)));
        let wide = ambient_visibility(pixel, point, -ray.direction, solid.t, max(5.0 * size, 0.12 * u.extent));
        light = lit(color, normal, ray.direction, near * mix(0.35, 1.0, wide));
    }
    finish(id.xy, mix(tone_map(light), vec3f(0.55, 0.62, 0.72), 0.55 * edge_cover(ray, solid.t)), solid.t);
}

// If the cursor misses every sphere, a spiral of nearby pixels is tried.
@compute @workgroup_size(1)
fn pick_particles() {
    let ray = ray_through(u.cursor);
    var t = sphere_depth_at(u.cursor);
    for (var k = 0; k < 12 && t == FAR; k++) {
        let angle = 2.39996 * f32(k);
        t = sphere_depth_at(u.cursor + vec2f(cos(angle), sin(angle)) * f32(k + 1) * 0.7 * u.line_width);
    }
    let solid = solid_behind(ray, t);
    let on = select(pick_code(solid.solid_index), ON_PARTICLES, solid.t == t);
    picked = select(vec4f(0.0), vec4f(along(ray, solid.t), on), solid.t < FAR);
}
