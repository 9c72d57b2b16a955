// Shades water in three dimensions: each pixel's ray is refracted through the volume, under a sky and over a
// tiled floor. One thread for each pixel.

const SUNSHINE = vec3f(0.72, 0.67, 0.59);
const SKYSHINE = vec3f(0.30, 0.35, 0.43);
const HAZE = vec3f(0.30, 0.40, 0.54);

fn sky(direction: vec3f) -> vec3f {
    let height = saturate(direction.z);
    let blue = mix(HAZE, vec3f(0.16, 0.36, 0.85), 1.0 - exp(-3.5 * height));
    let at = direction.xy / (height + 0.35) * 2.6;
    let billow = sin(at.x + 1.7 * sin(0.8 * at.y + 1.0)) * sin(1.3 * at.y + 1.3 * sin(0.9 * at.x)) + 0.35 * sin(2.9 * at.x + 2.0 * sin(3.1 * at.y));
    let cloud = smoothstep(-0.1, 0.9, billow) * smoothstep(0.02, 0.3, height);
    let sun = saturate(dot(direction, SUN));
    return mix(blue, vec3f(3.2, 3.1, 3.0), cloud) + SUNSHINE * (90.0 * pow(sun, 700.0) + 4.0 * pow(sun, 24.0));
}

// The fraction of a pixel that the lines between tiles cover. `edge` is a tile's size, `blur` the pixel's.
fn grout(point: vec2f, edge: f32, blur: f32) -> f32 {
    let width = 0.03;
    let soft = max(blur / edge, 0.01);
    let lines = saturate((width - abs(fract(point / edge + 0.5) - 0.5)) / soft + 0.5) * min(1.0, 2.0 * width / soft);
    return mix(max(lines.x, lines.y), 4.0 * width, saturate(2.0 * soft - 0.3));
}

// Foam scatters light far into itself, so its shaded side is bright too.
fn lit_foam(normal: vec3f) -> vec3f {
    return vec3f(1.12, 1.25, 1.3) * (SUNSHINE * saturate(0.5 + 0.5 * dot(normal, SUN)) + SKYSHINE * (0.8 + 0.3 * normal.z));
}

// Shades a hit on anything but water. `path` is the distance that the ray traveled before its last origin.
fn shade_dry(ray: Ray, hit: Hit, path: f32) -> vec3f {
    if hit.kind == SKY {
        return sky(ray.direction);
    }
    let point = along(ray, hit.t);
    if hit.kind == SOLID {
        let normal = solid_normal(hit.solid_index, point, ray.direction);
        let gloss = pow(saturate(dot(normal, normalize(SUN - ray.direction))), 40.0);
        let bounce = vec3f(0.26, 0.27, 0.28) * (0.6 - 0.4 * normal.z);
        return solid_color(hit.solid_index) * (SUNSHINE * saturate(dot(normal, SUN)) + SKYSHINE * (0.75 + 0.25 * normal.z) + bounce) + 0.15 * gloss;
    }
    let blur = pixel_at(path + hit.t) / max(abs(ray.direction.z), 0.2);
    let light = SKYSHINE * mix(0.55, 1.0, smoothstep(0.0, 0.08 * u.extent, nearest_solid(point, 0.08 * u.extent, RIGID_ROLES).t)) + SUNSHINE * SUN.z * sunlight_at(point.xy);
    if hit.kind == TILES {
        let edge = u.high.x / round(u.high.x / (0.075 * u.extent) + 0.5);
        return mix(vec3f(0.80, 0.84, 0.86), vec3f(0.30, 0.40, 0.48), grout(to_box_frame(point).xy, edge, blur)) * light;
    }
    let local = to_box_frame(point);
    let gap = box_distance(abs(local - (u.low + u.high) / 2.0) - (u.high - u.low) / 2.0);
    let contact = select(mix(0.62, 1.0, smoothstep(-0.01 * u.extent, 0.1 * u.extent, gap)), 1.0, (u.open_sides & 16) != 0);
    let ground = mix(vec3f(0.15, 0.18, 0.23), vec3f(0.125, 0.15, 0.195), grout(point.xy, 0.3 * u.extent, blur));
    let far = distance(local.xy, (u.low.xy + u.high.xy) / 2.0) / u.extent;
    return mix(ground * light * contact, HAZE, 1.0 - exp(-0.02 * far * far));
}

@compute @workgroup_size(8, 8)
fn shade_water(@builtin(global_invocation_id) id: vec3u) {
    let pixel = vec2f(id.xy) + 0.5;
    if any(pixel > u.size) {
        return;
    }
    let first_ray = ray_through(pixel);
    var ray = first_ray;
    let eye = to_box_frame(u.eye);
    var is_inside = all(eye > u.low) && all(eye < u.high) && volume_fraction_at(eye) > SURFACE;
    var light = vec3f(0.0);
    var transmittance = vec3f(1.0);
    var path = 0.0;
    var first = FAR;
    // Each iteration shades one dry hit: what the surface reflects, or what the ray ends on.
    for (var bounce = 0; bounce < 6; bounce++) {
        let hit = next_hit(ray, is_inside);
        first = select(first, hit.t, bounce == 0);
        light += transmittance * hit.scattered;
        transmittance *= hit.transmittance;
        var seen = ray;
        var dry = hit;
        var fraction = 1.0;
        if hit.kind == WATER {
            if !is_inside {
                let cover = foam_cover(to_box_frame(along(ray, hit.t)), pixel_at(path + hit.t));
                light += transmittance * cover * lit_foam(hit.normal);
                transmittance *= 1.0 - cover;
            }
            let crossing = cross_surface(ray, hit, is_inside);
            seen = Ray(along(ray, hit.t), crossing.mirrored);
            fraction = select(crossing.reflectance, 0.0, is_inside);
            if is_inside {
                light += transmittance * crossing.reflectance * WATER_SCATTERING / WATER_EXTINCTION;
                transmittance *= 1.0 - crossing.reflectance;
            } else {
                dry = dry_hit(seen);
            }
            path += hit.t;
            ray = crossing.ray;
            is_inside = crossing.is_inside;
        }
        if fraction > 0.0 {
            light += transmittance * fraction * shade_dry(seen, dry, path);
            transmittance *= 1.0 - fraction;
        }
        if max(transmittance.r, max(transmittance.g, transmittance.b)) < 0.01 {
            break;
        }
    }
    light += transmittance * WATER_SCATTERING / WATER_EXTINCTION;

    let spray = sphere_depth_at(pixel);
    if spray < first {
        let drop = sphere_at(pixel);
        let normal = normalize(along(first_ray, spray) - position_of(drop));
        let rim = pow(1.0 - saturate(-dot(normal, first_ray.direction)), 2.5);
        let drop_color = mix(vec3f(0.42, 0.74, 0.92), vec3f(0.9, 0.3, 0.55), saturate((drop.value - u.range.x) / (u.range.y - u.range.x)));
        let inner = mix(light, drop_color, 0.65) * (0.85 - 0.4 * normal.z);
        light = mix(inner, sky(reflect(first_ray.direction, normal)), 0.06 + 0.5 * rim);
        light = mix(light, lit_foam(normal), 0.8 * foam_of(drop));
        first = spray;
    }
    let vignette = 1.0 - 0.3 * smoothstep(0.25, 0.85, length(pixel / u.size - 0.5));
    finish(id.xy, mix(tone_map(light * vignette), vec3f(0.93, 0.97, 1.0), 0.5 * edge_cover(first_ray, first)), first);
}

// Every thread traces the same ray. Mesa's software driver ends the march of a lone thread before it finds the surface.
@compute @workgroup_size(8, 8)
fn pick_water(@builtin(local_invocation_index) thread: u32) {
    let ray = ray_through(u.cursor);
    let hit = next_hit(ray, false);
    var on = select(ON_NOTHING, ON_SOLID, hit.kind == TILES);
    on = select(on, pick_code(hit.solid_index), hit.kind == SOLID);
    if thread == 0 {
        picked = vec4f(along(ray, min(hit.t, 1e9)), select(on, ON_PARTICLES, hit.kind == WATER));
    }
}
