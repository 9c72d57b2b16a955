// Finds the nearest sphere at each pixel in two passes: first its distance, then its particle index. Atomics
// do that faster than a rasterizer does with tiny quads. When water is drawn, only spray is drawn as spheres.

fn radius_of(dot: Dot) -> f32 {
    if u.is_fluid == 1 {
        return u.swell * u.spacing * select(0.56, 0.42, u.is_water == 1);
    }
    if is_stick(dot) {
        return u.bonded.y;
    }
    return u.swell * u.species[dot.tag % 64].w * select(1.0, u.bonded.x, (dot.tag & 64) != 0);
}

// A stick is half a bond, starting at its atom. The engine's `view/render_frame/bonds.rs` encodes the tags.
fn is_stick(dot: Dot) -> bool {
    return u.is_fluid == 0 && (dot.tag & 128) != 0;
}

fn stick_of(dot: Dot) -> vec3f {
    return select(vec3f(0.0), unpack4x8snorm(dot.tag).yzw * u.spacing, is_stick(dot));
}

// The point of a stick's axis that is nearest to `point`, or a sphere's center.
fn core_of(own: Dot, point: vec3f) -> vec3f {
    let way = stick_of(own);
    return place_of(own) + way * saturate(dot(point - place_of(own), way) / max(dot(way, way), 1e-30));
}

// The distance along a ray to the side of a cylinder, or else to the sphere that caps its far end.
fn stick_distance(ray: Ray, start: vec3f, way: vec3f, radius: f32) -> f32 {
    let middle = dot(start - ray.origin, ray.direction);
    let arm = along(ray, middle) - start;
    let shares = vec2f(dot(arm, way), dot(ray.direction, way)) / dot(way, way);
    let across = ray.direction - way * shares.y;
    let flat = Ray(arm - way * shares.x, normalize(across));
    let nearest = -dot(flat.origin, flat.direction);
    let half2 = radius * radius - dot(along(flat, nearest), along(flat, nearest));
    let t = (nearest - sqrt(max(half2, 0.0))) / length(across);
    let share = shares.x + t * shares.y;
    return select(sphere_distance(ray, start + way, radius), middle + t, half2 > 0.0 && share >= 0.0 && share <= 1.0);
}

// The distance along a ray to a sphere, or −1 if the ray misses it.
fn sphere_distance(ray: Ray, center: vec3f, radius: f32) -> f32 {
    let middle = dot(center - ray.origin, ray.direction);
    let aside = center - along(ray, middle);
    let half2 = radius * radius - dot(aside, aside);
    return select(-1.0, middle - sqrt(max(half2, 0.0)), half2 > 0.0);
}

// `threads_per_sphere` threads share the pixel rows of one sphere. If two spheres are exactly as near, the
// higher index wins.
fn splat(thread: u32, is_naming: bool) {
    let number = thread / u.split;
    if number >= u.dots {
        return;
    }
    let way = stick_of(dots[number]);
    let center = place_of(dots[number]) + way / 2.0;
    let seen = project(center);
    if dot(vec4f(place_of(dots[number]), 1.0), u.slice) > 0.0 || seen.z < 2.0 * radius_of(dots[number]) + 8.0 * length(way) {
        return;
    }
    if u.is_water == 1 && water_at(in_tank(center)).x > SURFACE {
        return;
    }
    // The lower limit keeps a sphere from falling between pixels; the upper one bounds a thread's work.
    let radius = clamp(radius_of(dots[number]), 0.72 * pixel_at(seen.z), 80.0 * sqrt(f32(u.split)) * pixel_at(seen.z));
    let reach = (radius + length(way) / 2.0) / pixel_at(seen.z) * select(1.05 * distance(center, u.eye) / seen.z, 1.0, u.is_flat == 1);
    let low = vec2i(ceil(max(seen.xy - reach - 0.5, vec2f(0.0))));
    let high = vec2i(floor(min(seen.xy + reach - 0.5, u.size - 1.0)));
    for (var y = low.y + i32(thread % u.split); y <= high.y; y += i32(u.split)) {
        for (var x = low.x; x <= high.x; x++) {
            let ray = ray_through(vec2f(f32(x), f32(y)) + 0.5);
            var t = sphere_distance(ray, center, radius);
            if any(way != vec3f(0.0)) {
                t = stick_distance(ray, center - way / 2.0, way, radius);
            }
            let slot = 2 * u32(y * i32(u.size.x) + x);
            let key = ~bitcast<u32>(t);
            if t > 0.0 && key >= atomicLoad(&nearest[slot]) {
                atomicMax(&nearest[slot + u32(is_naming)], select(key, number, is_naming));
            }
        }
    }
}

@compute @workgroup_size(64)
fn sphere_depths(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    splat(thread_number(id, groups), false);
}

@compute @workgroup_size(64)
fn sphere_names(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    splat(thread_number(id, groups), true);
}

fn sphere_slot(pixel: vec2f) -> u32 {
    let within = vec2u(clamp(pixel, vec2f(0.0), u.size - 1.0));
    return 2 * (within.y * u32(u.size.x) + within.x);
}

fn sphere_depth_at(pixel: vec2f) -> f32 {
    let key = atomicLoad(&nearest[sphere_slot(pixel)]);
    return select(bitcast<f32>(~key), FAR, key == 0);
}

fn sphere_at(pixel: vec2f) -> Dot {
    return dots[atomicLoad(&nearest[sphere_slot(pixel) + 1])];
}
