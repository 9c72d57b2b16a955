// Foam, where the water breaks. It is only drawn, and does not act on the flow.
//
// A particle turns to foam when it is fast and mostly in the air: in a crest, a thin sheet or a splash. It carries its
// foam along, into the water too, and loses it in about a second.

// Water starts to entrain air at about 1 m/s (Ervine et al., Proc. Inst. Civ. Eng. 69, 425, 1980).
const FOAMING_SPEEDS = vec2f(0.9, 1.8);
// The share of air around a particle, from which it starts to foam and at which it does so fully. A flat surface has up to 0.5.
const FOAMING_EXPOSURES = vec2f(0.62, 0.8);
const FOAM_LIFETIME = 0.6;
// Added to all times, so that a buffer of zeros means no foam.
const FOAM_EPOCH = 10.0;

fn foam_slot(particle: RenderParticle) -> u32 {
    return particle.id % arrayLength(&foam_times);
}

fn foam_of(particle: RenderParticle) -> f32 {
    return saturate(exp((foam_times[foam_slot(particle)] - u.time - FOAM_EPOCH) / FOAM_LIFETIME));
}

// The share of air at a point in the box frame, before the blur. Walls and solids hold none.
fn air_at(point: vec3f) -> f32 {
    let at = (point - u.grid_origin) / u.cell;
    let cell = vec3u(max(at, vec3f(0.0))) * vec3u(1, 1, 1 - u.is_2d);
    if any(point < u.low) || any(point > u.high) || any(cell >= u.grid) {
        return 0.0;
    }
    return 1.0 - saturate(f32(atomicLoad(&sums[SUMS_PER_CELL * cell_index(cell)])) / UNIT);
}

// The mean of `air_at` on a sphere or a circle around a particle.
fn exposure(particle: RenderParticle) -> f32 {
    let radius = 1.6 * u.spacing * u.thinning_scale;
    var air = 0.0;
    for (var k = 0; k < 16; k++) {
        let height = select((f32(k) - 7.5) / 8.0, 0.0, u.is_2d == 1);
        let angle = f32(k) * select(2.39996, 0.392699, u.is_2d == 1);
        let point = position_of(particle) + radius * vec3f(vec2f(cos(angle), sin(angle)) * sqrt(1.0 - height * height), height);
        let here = air_at(to_box_frame(point) + vec3f(0.0, 0.0, 0.5 * u.cell * f32(u.is_2d)));
        // A wall or a solid takes water from the cells beside it too.
        let margin = 0.5 * u.spacing;
        let local = to_box_frame(point);
        let is_beside_wall = any(local < u.low + margin) || any(local > u.high - margin);
        if here > 0.1 && !is_beside_wall && nearest_solid(point, u.spacing, ALL_ROLES).t > margin {
            air += here;
        }
    }
    return air / 16.0;
}

// One thread for each particle, after `spread`: renews its foam, and spreads that onto the grid.
@compute @workgroup_size(64)
fn raise_foam(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let index = thread_index(id, groups);
    if index >= u.particle_count {
        return;
    }
    let particle = particles[index];
    let speed = f32(particle.tag & 255) / SPEED_STEPS;
    var foam = foam_of(particle);
    if speed > FOAMING_SPEEDS.x {
        let made = smoothstep(FOAMING_SPEEDS.x, FOAMING_SPEEDS.y, speed) * smoothstep(FOAMING_EXPOSURES.x, FOAMING_EXPOSURES.y, exposure(particle));
        if made > foam {
            foam = made;
            foam_times[foam_slot(particle)] = u.time + FOAM_EPOCH + FOAM_LIFETIME * log(made);
        }
    }
    if foam > 0.02 {
        add_to_cells(particle, vec3f(0.0, 0.0, foam));
    }
}

fn hash(cell: vec3f) -> vec3f {
    var bits = bitcast<vec3u>(vec3i(cell)) * 1664525 + 1013904223;
    bits += bits.yzx * bits.zxy;
    bits ^= bits >> vec3u(16);
    bits += bits.yzx * bits.zxy;
    return vec3f(bits >> vec3u(8)) / 16777216.0;
}

// The distance to the nearest of some random points, one in each unit cube. It is high on the walls between bubbles.
fn bubble_walls(point: vec3f) -> f32 {
    var nearest = 1.0;
    for (var k = 0u; k < 8; k++) {
        let cell = floor(point - 0.5) + vec3f((vec3u(k) >> vec3u(0, 1, 2)) & vec3u(1));
        nearest = min(nearest, distance(point, cell + 0.2 + 0.6 * hash(cell)));
    }
    return nearest;
}

// The fraction of a pixel that foam covers, at a point of the surface in the box frame. Thin foam is a lace, which
// turns into an even veil where its bubbles would be smaller than the `pixel`.
fn foam_cover(local: vec3f, pixel: f32) -> f32 {
    let foam = foam_in(water_at(local));
    if foam < 0.02 {
        return 0.0;
    }
    let size = 0.02 * u.extent;
    let walls = 0.6 * bubble_walls(local / size) + 0.4 * bubble_walls(local / size * 2.3);
    let lace = smoothstep(-0.12, 0.2, walls - 0.88 + 1.1 * min(sqrt(foam), 0.42) * saturate(6.0 * foam));
    return 0.8 * mix(lace, smoothstep(0.02, 0.5, foam), saturate(3.0 * pixel / size - 0.5)) * smoothstep(0.02, 0.1, foam);
}
