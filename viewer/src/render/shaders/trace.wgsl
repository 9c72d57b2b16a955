// Traces a ray to the next thing that it hits: the water's surface, a solid, the floor or the sky.

const SKY = 0u;
const WATER = 1u;
const SOLID = 2u;
const FLOOR = 3u;
const TILES = 4u;
const REFRACTIVE_INDEX = 1.333;
// The RGB extinction of water and dye, and the light that they scatter into a ray, over the length `u.depth`.
const WATER_EXTINCTION = vec3f(1.75, 0.46, 0.24);
const WATER_SCATTERING = vec3f(0.004, 0.065, 0.105);
const DYE_EXTINCTION = vec3f(0.0, 5.0, 2.2);
const DYE_SCATTERING = vec3f(0.95, 0.02, 0.30);

struct Hit {
    t: f32,
    kind: u32,
    solid_index: u32,
    normal: vec3f,
    // The transmittance of the water on the way to the hit, and the light that it scatters into the ray.
    transmittance: vec3f,
    scattered: vec3f,
    // Whether the surface reflects all light, at any angle.
    is_mirror: bool,
}

fn volume_fraction(water: vec4f) -> f32 {
    // The wide blur smooths the bulk, and the narrow one keeps sheets and jets.
    return max(mix(water.x, water.w, 0.6), 0.92 * water.x - 0.02);
}

fn volume_fraction_at(local: vec3f) -> f32 {
    return volume_fraction(water_at(local));
}

// The surface's outward normal, mostly from the wide blur, since reflections show every bump.
fn surface_normal(local: vec3f) -> vec3f {
    var slope = vec3f(0.0);
    for (var axis = 0; axis < 3; axis++) {
        var step = vec3f(0.0);
        step[axis] = u.cell;
        let change = water_at(max(local - step, u.low)) - water_at(min(local + step, u.high));
        let span = min(local[axis] + u.cell, u.high[axis]) - max(local[axis] - u.cell, u.low[axis]);
        slope[axis] = (change.w + 0.12 * change.x) / span;
    }
    return normalize(slope + vec3f(0.0, 0.0, 1e-9));
}

// Marches a ray through the volume. `dry` is what it would hit with no water in the way.
fn march(ray: Ray, is_inside: bool, dry: Hit) -> Hit {
    var hit = dry;
    let local = ray_to_box_frame(ray);
    let inverse = 1.0 / select(local.direction, vec3f(1e-9), abs(local.direction) < vec3f(1e-9));
    let entries = min((u.low - local.origin) * inverse, (u.high - local.origin) * inverse);
    let exits = max((u.low - local.origin) * inverse, (u.high - local.origin) * inverse);
    let entry = max(entries.x, max(entries.y, entries.z));
    let exit = min(exits.x, min(exits.y, exits.z));
    var t = max(entry, 0.0);
    if t >= min(exit, hit.t) {
        return hit;
    }
    var before = volume_fraction_at(along(local, t));
    if !is_inside && entry > 0.0 && before > SURFACE {
        let normal = -sign(local.direction) * step(vec3f(entry), entries);
        return Hit(t, WATER, 0, rotate(u.box_rotation, normalize(normal)), hit.transmittance, hit.scattered, false);
    }
    if exit <= hit.t * 1.0001 {
        let normal = sign(local.direction) * step(exits, vec3f(exit));
        if normal.z < 0.0 && (u.open_sides & 16) == 0 {
            hit = Hit(exit, TILES, 0, rotate(u.box_rotation, vec3f(0.0, 0.0, 1.0)), hit.transmittance, hit.scattered, false);
        } else if is_inside {
            // From within, the sides mirror the tank's floor at most angles. At the rest they would show the dark
            // ground outside, as a patch with a hard edge.
            let is_mirror = normal.z == 0.0 && local.direction.z < 0.0;
            hit = Hit(exit, WATER, 0, rotate(u.box_rotation, normalize(normal)), hit.transmittance, hit.scattered, is_mirror);
        }
    }
    let end = min(exit, hit.t);
    let stride = u.cell * sqrt(u.blur.x * u.blur.x + 1.0 / 3.0);
    for (var k = 0; k < 900 && t < end; k++) {
        var next = min(t + stride * select(0.8, 2.0, before < 0.004), end);
        let water = water_at(along(local, next));
        var after = volume_fraction(water);
        let has_crossed = (after > SURFACE) != is_inside;
        if has_crossed {
            var near = t;
            for (var round = 0; round < 4; round++) {
                let middle = (near + next) / 2.0;
                let here = volume_fraction_at(along(local, middle));
                if (here > SURFACE) == is_inside {
                    near = middle;
                    before = here;
                } else {
                    next = middle;
                    after = here;
                }
            }
            next = mix(near, next, saturate((SURFACE - before) / (after - before + 1e-9)));
        }
        if is_inside {
            let dye = smoothstep(0.1, 1.0, dye_of(water));
            let extinction = WATER_EXTINCTION + DYE_EXTINCTION * dye;
            let transmittance = exp(-extinction * (next - t) / u.depth);
            hit.scattered += hit.transmittance * (WATER_SCATTERING + DYE_SCATTERING * dye) / extinction * (1.0 - transmittance);
            hit.transmittance *= transmittance;
        }
        if has_crossed {
            return Hit(next, WATER, 0, rotate(u.box_rotation, surface_normal(along(local, next))), hit.transmittance, hit.scattered, false);
        }
        t = next;
        before = after;
    }
    return hit;
}

// What a ray hits if the water is ignored.
fn dry_hit(ray: Ray) -> Hit {
    var hit = Hit(FAR, SKY, 0, vec3f(0.0, 0.0, 1.0), vec3f(1.0), vec3f(0.0), false);
    if ray.direction.z < 0.0 && ray.origin.z > u.floor {
        hit.t = (u.floor - ray.origin.z) / ray.direction.z;
        hit.kind = FLOOR;
    }
    let solid = first_solid(ray, hit.t);
    if solid.t < hit.t {
        hit.t = solid.t;
        hit.kind = SOLID;
        hit.solid_index = solid.solid_index;
    }
    return hit;
}

fn next_hit(ray: Ray, is_inside: bool) -> Hit {
    return march(ray, is_inside, dry_hit(ray));
}

// The outcome of a ray at the water's surface: it is refracted, or totally reflected.
struct Crossing {
    ray: Ray,
    is_inside: bool,
    mirrored: vec3f,
    // The Fresnel reflectance: the fraction that goes in the direction `mirrored` instead of along `ray`.
    reflectance: f32,
}

fn cross_surface(ray: Ray, hit: Hit, is_inside: bool) -> Crossing {
    var normal = select(hit.normal, -hit.normal, is_inside);
    // At a silhouette the smoothed normal may face away.
    normal = normalize(normal - ray.direction * max(dot(normal, ray.direction) + 0.03, 0.0));
    let bent = refract(ray.direction, normal, select(1.0 / REFRACTIVE_INDEX, REFRACTIVE_INDEX, is_inside));
    let mirrored = reflect(ray.direction, normal);
    let nudge = normal * 0.04 * u.cell;
    if hit.is_mirror || all(bent == vec3f(0.0)) {
        return Crossing(Ray(along(ray, hit.t) + nudge, mirrored), true, mirrored, 0.0);
    }
    let cosine = saturate(-dot(normal, select(ray.direction, bent, is_inside)));
    // Schlick's approximation. It uses 6% where real water has 2%, since this sky is far dimmer than a real
    // one.
    let fresnel = 0.06 + 0.94 * pow(1.0 - cosine, 5.0);
    return Crossing(Ray(along(ray, hit.t) - nudge, bent), !is_inside, mirrored, fresnel);
}
