// Shades a two-dimensional fluid: filled and colored by its dye, with a bright rim and outlined solids.
// One thread for each pixel.

// The signed distance to the box's outline, from a point in the box frame.
fn box_gap(local: vec3f) -> f32 {
    return box_distance(vec3f(abs(local.xy - (u.low.xy + u.high.xy) / 2.0) - (u.high.xy - u.low.xy) / 2.0, -FAR));
}

fn dyed(dye: f32) -> vec3f {
    let clear = vec3f(0.010, 0.135, 0.40);
    let between = vec3f(0.62, 0.10, 0.36);
    let full = vec3f(1.0, 0.50, 0.11);
    return mix(mix(clear, between, smoothstep(0.08, 0.55, dye)), full, smoothstep(0.45, 0.92, dye));
}

@compute @workgroup_size(8, 8)
fn shade_2d(@builtin(global_invocation_id) id: vec3u) {
    let pixel = vec2f(id.xy) + 0.5;
    if any(pixel > u.size) {
        return;
    }
    let ray = ray_through(pixel);
    let point = along(ray, u.eye.z);
    let local = to_box_frame(point);
    let water = water_at(local);
    let step = vec3f(u.cell, 0.0, 0.0);
    let slope = vec2f(water_at(local + step).x - water_at(local - step).x, water_at(local + step.yxz).x - water_at(local - step.yxz).x);
    // `depth` is the distance into the water in pixels; `inside` is the pixel's coverage by the box.
    let depth = (water.x - SURFACE) / max(length(slope) / (2.0 * u.cell), 0.02 / u.spacing) / pixel_at(0.0);
    let inside = saturate(0.5 - box_gap(local) / pixel_at(0.0));
    var light = backdrop(pixel) * (1.0 + 0.7 * inside);

    // Light fades with the amount of water above the point.
    let above = -rotate_inverse(u.box_rotation, -u.up);
    var cover = 0.0;
    for (var k = 0; k < 24; k++) {
        let higher = local + above * (f32(k) + 0.5) / 24.0 * 1.5 * u.depth;
        cover += min(water_at(clamp(higher, u.low, u.high)).w, 1.0) / 24.0;
    }
    let shallows = vec3f(0.05, 0.50, 0.72) * exp(-3.5 * cover) * (1.0 - dye_of(water));
    let rim = vec3f(0.45, 0.75, 0.85) * saturate(1.0 - depth / (2.0 * u.line_width));
    let foam = foam_cover(vec3f(local.xy, 0.0), pixel_at(0.0));
    light = mix(light, mix(dyed(dye_of(water)) + shallows + rim, vec3f(0.85, 0.93, 1.0), 0.8 * foam), saturate(depth + 0.5) * inside);
    if sphere_depth_at(pixel) < FAR {
        light = dyed((sphere_at(pixel).value - u.range.x) / (u.range.y - u.range.x)) + vec3f(0.2, 0.5, 0.6);
    }
    let solid = nearest_solid(point, 2.0 * pixel_at(0.0), ALL_ROLES);
    let within = -solid.t / pixel_at(0.0);
    let color = solid_color(solid.solid_index) * mix(1.25, 0.7, saturate(within - 1.5 * u.line_width)) + 0.02;
    light = mix(light, color, saturate(within + 0.5));
    finish(id.xy, mix(tone_map(light), vec3f(0.55, 0.62, 0.72), 0.7 * edge_cover(ray, FAR)), u.eye.z);
}

@compute @workgroup_size(1)
fn pick_2d() {
    let point = along(ray_through(u.cursor), u.eye.z);
    let solid = nearest_solid(point, 2.0 * pixel_at(0.0), ALL_ROLES);
    let on = select(select(ON_SOLID, ON_PARTICLES, water_at(to_box_frame(point)).w > 0.05), pick_code(solid.solid_index), solid.t < 0.0);
    picked = vec4f(point, select(ON_NOTHING, on, box_gap(to_box_frame(point)) < 0.0));
}
