// Smooths the stair steps of a picture that was not supersampled. One thread for each pixel.
//
// A pixel on an edge is averaged along that edge, which hides the steps and keeps the edge sharp.

// Edges with less contrast than this are left alone.
const LEAST_CONTRAST = 0.03;
// The most pixels by which the average reaches to either side.
const LONGEST_STEP = 3.0;

fn rough_at(pixel: vec2f) -> vec3f {
    return textureSampleLevel(rough, linear, pixel / u.size, 0.0).rgb;
}

@compute @workgroup_size(8, 8)
fn antialias(@builtin(global_invocation_id) id: vec3u) {
    let pixel = vec2f(id.xy) + 0.5;
    if any(pixel > u.size) {
        return;
    }
    var color = rough_at(pixel);
    let falling = rough_at(pixel + 0.5) - rough_at(pixel - 0.5);
    let rising = rough_at(pixel + vec2f(0.5, -0.5)) - rough_at(pixel - vec2f(0.5, -0.5));
    let dx = falling + rising;
    let dy = falling - rising;
    // The structure tensor of the three channels also finds an edge between colors that are equally bright.
    let xx = dot(dx, dx);
    let yy = dot(dy, dy);
    if xx + yy > LEAST_CONTRAST * LEAST_CONTRAST {
        let across = 0.5 * atan2(2.0 * dot(dx, dy), xx - yy + 1e-9);
        let tangent = vec2f(-sin(across), cos(across));
        // The steps of an edge are longer, the nearer it is to an axis.
        let reach = tangent * min(1.0 / max(min(abs(tangent.x), abs(tangent.y)), 1e-3), LONGEST_STEP);
        let near = rough_at(pixel + reach / 3.0) + rough_at(pixel - reach / 3.0);
        color = 0.25 * color + 0.25 * near + 0.125 * (rough_at(pixel + reach) + rough_at(pixel - reach));
    }
    textureStore(picture, id.xy, vec4f(color, 1.0));
}
