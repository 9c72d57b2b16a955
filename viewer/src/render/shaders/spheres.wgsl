// Finds the nearest sphere at each pixel in two passes: first its distance, then its particle index. Atomics
// do that faster than a rasterizer does with tiny quads. When water is drawn, only spray is drawn as spheres.

fn radius_of(particle: RenderParticle) -> f32 {
    if u.is_fluid == 1 {
        return u.thinning_scale * u.spacing * select(0.56, 0.42, u.is_water == 1);
    }
    if is_stick(particle) {
        return select(u.ribbon_radius, u.stick_radius, (particle.tag & 64) != 0);
    }
    return u.thinning_scale * u.species[particle.tag % 64].w * select(1.0, u.ball_scale, (particle.tag & 64) != 0);
}

// Foaming spray breaks up into this many droplets.
const DROPLETS = 4u;
// The widely blurred volume fraction below which water sheds droplets.
const THIN_WATER = 0.38;

// What is drawn as sphere `number`: a particle, or for water one of its droplets. The first droplet shrinks as the
// others grow and fly apart. `size` is relative to `radius_of`.
struct Sphere { particle: RenderParticle, size: f32 }

fn sphere_of(number: u32) -> Sphere {
    if u.is_water == 0 {
        return Sphere(particles[number], 1.0);
    }
    var particle = particles[number / DROPLETS];
    let speed = smoothstep(FOAMING_SPEEDS.x, FOAMING_SPEEDS.y, f32(particle.tag & 255) / SPEED_STEPS);
    if number % DROPLETS == 0 {
        return Sphere(particle, 1.0 - 0.45 * speed);
    }
    let random = hash(vec3f(f32(particle.id % 65536), f32(particle.id / 65536), f32(number % DROPLETS)));
    let offset = (2.0 * random - 1.0) * (1.6 * u.spacing * u.thinning_scale * speed);
    particle.x += offset.x;
    particle.y += offset.y;
    particle.z += offset.z * f32(1 - u.is_2d);
    return Sphere(particle, speed * (0.15 + 0.3 * fract(64.0 * random.x)));
}

// A stick is half a bond, starting at its atom, or a piece of a ribbon. The engine's
// `view/render_frame/molecules.rs` encodes the tags.
fn is_stick(particle: RenderParticle) -> bool {
    return u.is_fluid == 0 && (particle.tag & 128) != 0;
}

fn stick_of(particle: RenderParticle) -> vec3f {
    return select(vec3f(0.0), unpack4x8snorm(particle.tag).yzw * u.spacing, is_stick(particle));
}

// The point of a stick's axis that is nearest to `point`, or a sphere's center.
fn nearest_on_axis(particle: RenderParticle, point: vec3f) -> vec3f {
    let stick = stick_of(particle);
    return position_of(particle) + stick * saturate(dot(point - position_of(particle), stick) / max(dot(stick, stick), 1e-30));
}

// The distance along a ray to the side of a cylinder, or else to the sphere that caps its far end.
fn stick_distance(ray: Ray, start: vec3f, stick: vec3f, radius: f32) -> f32 {
    let middle = dot(start - ray.origin, ray.direction);
    let offset = along(ray, middle) - start;
    let along_axis = vec2f(dot(offset, stick), dot(ray.direction, stick)) / dot(stick, stick);
    let across = ray.direction - stick * along_axis.y;
    let projected = Ray(offset - stick * along_axis.x, normalize(across));
    let nearest = -dot(projected.origin, projected.direction);
    let half2 = radius * radius - dot(along(projected, nearest), along(projected, nearest));
    let t = (nearest - sqrt(max(half2, 0.0))) / length(across);
    let fraction = along_axis.x + t * along_axis.y;
    return select(sphere_distance(ray, start + stick, radius), middle + t, half2 > 0.0 && fraction >= 0.0 && fraction <= 1.0);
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
fn splat(thread: u32, stores_index: bool) {
    let index = thread / u.threads_per_sphere;
    if index >= u.sphere_count {
        return;
    }
    let sphere = sphere_of(index);
    if sphere.size < 0.05 {
        return;
    }
    let stick = stick_of(sphere.particle);
    let center = position_of(sphere.particle) + stick / 2.0;
    let seen = project(center);
    let own_radius = sphere.size * radius_of(sphere.particle);
    if dot(vec4f(position_of(sphere.particle), 1.0), u.slice) > 0.0 || seen.z < 2.0 * own_radius + 8.0 * length(stick) {
        return;
    }
    // A particle is drawn where the surface does not reach. Its other droplets also fly around thin sheets and jets.
    if u.is_water == 1 {
        let water = water_at(to_box_frame(position_of(particles[index / DROPLETS])));
        if water.x > SURFACE && (index % DROPLETS == 0 || water.w > THIN_WATER) {
            return;
        }
    }
    // The lower limit keeps a sphere from falling between pixels; the upper one bounds a thread's work.
    let radius = clamp(own_radius, 0.72 * pixel_at(seen.z), 80.0 * sqrt(f32(u.threads_per_sphere)) * pixel_at(seen.z));
    let pixel_radius = (radius + length(stick) / 2.0) / pixel_at(seen.z) * select(1.05 * distance(center, u.eye) / seen.z, 1.0, u.is_2d == 1);
    let low = vec2i(ceil(max(seen.xy - pixel_radius - 0.5, vec2f(0.0))));
    let high = vec2i(floor(min(seen.xy + pixel_radius - 0.5, u.size - 1.0)));
    for (var y = low.y + i32(thread % u.threads_per_sphere); y <= high.y; y += i32(u.threads_per_sphere)) {
        for (var x = low.x; x <= high.x; x++) {
            let ray = ray_through(vec2f(f32(x), f32(y)) + 0.5);
            var t = sphere_distance(ray, center, radius);
            if any(stick != vec3f(0.0)) {
                t = stick_distance(ray, center - stick / 2.0, stick, radius);
            }
            let slot = 2 * u32(y * i32(u.size.x) + x);
            let key = ~bitcast<u32>(t);
            if t > 0.0 && key >= atomicLoad(&nearest[slot]) {
                atomicMax(&nearest[slot + u32(stores_index)], select(key, index, stores_index));
            }
        }
    }
}

@compute @workgroup_size(64)
fn sphere_depths(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    splat(thread_index(id, groups), false);
}

@compute @workgroup_size(64)
fn sphere_indices(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    splat(thread_index(id, groups), true);
}

fn sphere_slot(pixel: vec2f) -> u32 {
    let within = vec2u(clamp(pixel, vec2f(0.0), u.size - 1.0));
    return 2 * (within.y * u32(u.size.x) + within.x);
}

fn sphere_depth_at(pixel: vec2f) -> f32 {
    let key = atomicLoad(&nearest[sphere_slot(pixel)]);
    return select(bitcast<f32>(~key), FAR, key == 0);
}

fn sphere_at(pixel: vec2f) -> RenderParticle {
    return sphere_of(atomicLoad(&nearest[sphere_slot(pixel) + 1])).particle;
}
