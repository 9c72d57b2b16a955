// The light map of the floor: rays from the sun are traced through the water, one by each thread, and summed
// where they land. That gives both shadows and caustics.

const SUN = vec3f(-0.3805, 0.3305, 0.8637);
// The fixed-point value of a fully lit texel.
const PHOTON = 4096.0;

@compute @workgroup_size(8, 8)
fn send_photons(@builtin(global_invocation_id) id: vec3u) {
    let across = u.texels * u.photons;
    if any(id.xy >= vec2u(across)) {
        return;
    }
    let aim = vec3f(u.map_origin + (vec2f(id.xy) + 0.5) / f32(across) * u.map_size, u.floor);
    var ray = Ray(aim + SUN * 3.0 * u.extent, -SUN);
    var power = vec3f(PHOTON / f32(u.photons * u.photons));
    var is_inside = false;
    for (var bounce = 0; bounce < 5; bounce++) {
        let hit = next_hit(ray, is_inside);
        // Part of the light that water removes is only scattered, and still reaches the floor.
        power *= pow(hit.transmittance, vec3f(0.6));
        if hit.kind == FLOOR || hit.kind == TILES {
            deposit(along(ray, hit.t).xy, power);
        }
        if hit.kind != WATER {
            break;
        }
        let crossing = cross_surface(ray, hit, is_inside);
        ray = crossing.ray;
        is_inside = crossing.is_inside;
        power *= 1.0 - crossing.reflectance;
    }
}

// Adds a ray's power to the four nearest texels.
fn deposit(point: vec2f, power: vec3f) {
    let at = (point - u.map_origin) / u.map_size * f32(u.texels) - 0.5;
    for (var k = 0; k < 4; k++) {
        let corner = floor(at) + vec2f(f32(k & 1), f32(k >> 1));
        let fraction = (1.0 - abs(at.x - corner.x)) * (1.0 - abs(at.y - corner.y));
        if all(corner >= vec2f(0.0)) && all(corner < vec2f(f32(u.texels))) {
            for (var channel = 0u; channel < 3; channel++) {
                atomicAdd(&flux[3 * (u32(corner.y) * u.texels + u32(corner.x)) + channel], u32(power[channel] * fraction + 0.5));
            }
        }
    }
}

// Blurs the sums into the light map's texture. One thread for each texel.
@compute @workgroup_size(8, 8)
fn gather_sunlight(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= vec2u(u.texels)) {
        return;
    }
    var sum = vec4f(0.0);
    for (var y = -3; y <= 3; y++) {
        for (var x = -3; x <= 3; x++) {
            let texel = vec2u(clamp(vec2i(id.xy) + vec2i(x, y), vec2i(0), vec2i(i32(u.texels) - 1)));
            let slot = 3 * (texel.y * u.texels + texel.x);
            let power = vec3u(atomicLoad(&flux[slot]), atomicLoad(&flux[slot + 1]), atomicLoad(&flux[slot + 2]));
            sum += vec4f(vec3f(power) / PHOTON, 1.0) * exp(-0.25 * f32(x * x + y * y));
        }
    }
    textureStore(next_sunlight, id.xy, min(sum / sum.w, vec4f(4.0)));
}

fn sunlight_at(point: vec2f) -> vec3f {
    let at = (point - u.map_origin) / u.map_size;
    let within = smoothstep(0.02, 0.06, min(min(at.x, at.y), 1.0 - max(at.x, at.y)));
    return mix(vec3f(1.0), textureSampleLevel(sunlight, linear, at, 0.0).rgb, within);
}
