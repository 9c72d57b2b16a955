// Moves particles, and decides whether the neighbor lists are still valid. The method and the layout of the bounds are
// those of `cuda/neighbor/displacement.cuh`, so that a checkpoint keeps them on either GPU back end.

fn patches() -> vec3u { return max(space.cells / 2u, vec3u(1u)); }

// The first of a patch's six bounds in `counters`: the largest displacements up and down each axis.
fn bounds_at(place: vec3u) -> u32 {
    return space.first_bound + 6u * ((place.z * patches().y + place.y) * patches().x + place.x);
}

// `down` is 0 or 1.
fn load_bounds(first: u32, down: u32) -> vec3f {
    let at = first + down;
    return bitcast<vec3f>(vec3u(atomicLoad(&counters[at]), atomicLoad(&counters[at + 2u]), atomicLoad(&counters[at + 4u])));
}

fn raise_bounds(first: u32, down: u32, bounds: vec3f) {
    let is_higher = bounds > load_bounds(first, down);
    if is_higher.x { atomicMax(&counters[first + down], bitcast<u32>(bounds.x)); }
    if is_higher.y { atomicMax(&counters[first + down + 2u], bitcast<u32>(bounds.y)); }
    if is_higher.z { atomicMax(&counters[first + down + 4u], bitcast<u32>(bounds.z)); }
}

// Moves a particle, and returns its new position. The lists must be valid now and half a drift later.
fn displace(index: u32, p: vec4u, by: vec3f) -> vec4u {
    let moved = vec4u(displaced(p.xyz, by), p.w);
    store(POSITIONS, index, moved);
    let reference = load(REFERENCES, index).xyz;
    let now = displacement_from(reference, moved.xyz);
    let ahead = now + by * (0.5 / params.support_radius);
    if max(squared(now), squared(ahead)) > params.half_skin2 { atomicStore(&control.status.past_half_skin, 1u); }
    let first = bounds_at(min(reference >> (space.bits + 1u), patches() - 1u));
    raise_bounds(first, 0u, max(now, ahead));
    raise_bounds(first, 1u, max(-now, -ahead));
    return moved;
}

// One thread per patch: marks the lists as stale if it and an adjacent patch may have closed in by a skin.
@compute @workgroup_size(THREADS)
fn check_displacements(@builtin(global_invocation_id) thread: vec3u) {
    let number = thread_index(thread);
    let extent = patches();
    let own = vec3u(number % extent.x, number / extent.x % extent.y, number / extent.x / extent.y);
    if own.z >= extent.z || atomicLoad(&control.status.past_half_skin) == 0u { return; }
    let up = load_bounds(bounds_at(own), 0u);
    let down = load_bounds(bounds_at(own), 1u);
    // If two patches have closed in by a skin, one of them has moved half of it, and that one's thread checks.
    if squared(max(up, down)) <= params.half_skin2 { return; }
    var worst2 = 0.0;
    for (var around = 0u; around < 27u; around++) {
        let place = vec3u(around % 3u, around / 3u % 3u, around / 9u);
        let other = bounds_at((own + place + extent - 1u) % extent);
        let upward = select(up + load_bounds(other, 1u), vec3f(), place == vec3u(0u));
        let downward = select(down + load_bounds(other, 0u), vec3f(), place == vec3u(2u));
        worst2 = max(worst2, squared(max(upward, downward)));
    }
    if worst2 > 4.0 * params.half_skin2 { atomicStore(&control.status.stale, 1u); }
}

// Moves boundary particles with their solids, and stages their velocities for the continuity pass.
@compute @workgroup_size(THREADS)
fn move_boundary(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    let p = own_particle(index);
    if !is_boundary(p.w) { return; }
    let owner = owner_of(index, p.w);
    if !has_flag(owner, MOVES) { return; }
    let arm = arm_of(index, owner);
    let velocity = velocity_at(owner, arm - cross(objects[owner].angular_velocity, arm) * (params.dt / 2.0));
    stage_midway(index, to_scaled(p.xyz), 0.0, velocity, load_record(MIDWAY, index).word);
    let by = minimum_image(objects[owner].center + arm - world_position(index, p), params.period);
    stage(index, displace(index, p, by), 0.0, vec3f());
}
