// Spreads a fluid's particles onto a grid (one thread for each particle), and blurs it along each axis (one
// thread for each cell). The sums are fixed point, so the order of the particles cannot matter.

// The fixed-point value of a full cell.
const UNIT = 262144.0;

// Cubic B-spline weights of the four cells around a point, `f` of the way between the middle two.
fn spline(f: f32) -> vec4f {
    let g = 1.0 - f;
    return vec4f(g * g * g, 4.0 - 6.0 * f * f + 3.0 * f * f * f, 4.0 - 6.0 * g * g + 3.0 * g * g * g, f * f * f) / 6.0;
}

fn cell_index(cell: vec3u) -> u32 {
    return (cell.z * u.grid.y + cell.y) * u.grid.x + cell.x;
}

// Adds a particle's volume, times each of the `shares`, to the sums of the cells around it.
fn add_to_cells(particle: RenderParticle, shares: vec3f) {
    let at = (to_box_frame(position_of(particle)) - u.grid_origin) / u.cell - 0.5;
    let f = fract(at);
    var first = vec3i(floor(at)) - 1;
    let xs = spline(f.x);
    let ys = spline(f.y);
    var zs = spline(f.z);
    if u.is_2d == 1 {
        first.z = 0;
        zs = vec4f(1.0, 0.0, 0.0, 0.0);
    }
    let amount = bitcast<f32>(particle.tag & ~255u) * u.weight * UNIT;
    for (var z = 0; z < 4; z++) {
        for (var y = 0; y < 4; y++) {
            for (var x = 0; x < 4; x++) {
                let cell = vec3u(first + vec3i(x, y, z));
                let part = amount * xs[x] * ys[y] * zs[z];
                if all(cell < u.grid) && part >= 1.0 {
                    for (var k = 0u; k < SUMS_PER_CELL; k++) {
                        if shares[k] > 0.0 {
                            atomicAdd(&sums[SUMS_PER_CELL * cell_index(cell) + k], u32(part * shares[k] + 0.5));
                        }
                    }
                }
            }
        }
    }
}

@compute @workgroup_size(64)
fn spread(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let index = thread_index(id, groups);
    if index < u.particle_count {
        let dye = saturate((particles[index].value - u.range.x) / (u.range.y - u.range.x));
        add_to_cells(particles[index], vec3f(1.0, dye, 0.0));
    }
}

fn gaussian(offset: i32) -> vec4f {
    return exp(-0.5 * f32(offset * offset) / (u.blur * u.blur));
}

fn blur_radius() -> i32 {
    return i32(2.7 * u.blur.w) + 1;
}

@compute @workgroup_size(8, 8, 1)
fn blur_x(@builtin(global_invocation_id) id: vec3u) {
    if any(id >= u.grid) {
        return;
    }
    var sum = vec4f(0.0);
    var weights = vec4f(0.0);
    for (var k = -blur_radius(); k <= blur_radius(); k++) {
        let cell = vec3u(vec3i(id) + vec3i(k, 0, 0));
        weights += gaussian(k);
        if cell.x < u.grid.x {
            let first = SUMS_PER_CELL * cell_index(cell);
            let own = vec3u(atomicLoad(&sums[first]), atomicLoad(&sums[first + 1]), atomicLoad(&sums[first + 2]));
            sum += gaussian(k) * vec4f(own.xyzx);
        }
    }
    textureStore(next_volume, id, sum / weights / UNIT);
}

fn blurred(id: vec3u, axis: vec3i) -> vec4f {
    var sum = vec4f(0.0);
    var weights = vec4f(0.0);
    for (var k = -blur_radius(); k <= blur_radius(); k++) {
        let cell = vec3u(vec3i(id) + axis * k);
        weights += gaussian(k);
        if all(cell < u.grid) {
            sum += gaussian(k) * textureLoad(volume, cell, 0);
        }
    }
    return sum / weights;
}

@compute @workgroup_size(8, 8, 1)
fn blur_y(@builtin(global_invocation_id) id: vec3u) {
    if all(id < u.grid) {
        textureStore(next_volume, id, blurred(id, vec3i(0, 1, 0)));
    }
}

// The fraction of each channel's blur that falls on this side of a plane `gap` away. It approximates the
// normal distribution function within 0.001.
fn fraction_within(gap: f32) -> vec4f {
    let x = clamp(gap / (u.cell * sqrt(u.blur * u.blur + 1.0 / 3.0)), vec4f(-5.0), vec4f(5.0));
    return 1.0 / (1.0 + exp(-x * (1.5976 + 0.0706 * x * x)));
}

// The last blur also renormalizes for the part of the kernel that lies in walls and solids. Otherwise the
// surface would curve away from them.
@compute @workgroup_size(8, 8, 1)
fn blur_z(@builtin(global_invocation_id) id: vec3u) {
    if any(id >= u.grid) {
        return;
    }
    var water = blurred(id, vec3i(0, 0, i32(1 - u.is_2d)));
    if water.w > 0.0 {
        var point = u.grid_origin + (vec3f(id) + 0.5) * u.cell;
        point.z *= f32(1 - u.is_2d);
        let in_world = u.box_position + rotate(u.box_rotation, point);
        let reach = 4.0 * u.cell * (u.blur.w + 0.5);
        var open = fraction_within(nearest_solid(in_world, reach, RIGID_ROLES).t);
        if u.cloth_gap > 0.0 {
            // Fluid lies on either side of a cloth's layer.
            let gap = max(nearest_solid(in_world, reach, 1u << CLOTH).t, 0.0);
            open *= fraction_within(gap - u.cloth_gap) + fraction_within(-gap - u.cloth_gap);
        }
        for (var axis = 0u; axis < 3 - u.is_2d; axis++) {
            open *= fraction_within(point[axis] - u.low[axis]) * fraction_within(u.high[axis] - point[axis]);
        }
        water = min(water / max(open, vec4f(0.01)), vec4f(1.3));
    }
    textureStore(next_volume, id, water);
}
