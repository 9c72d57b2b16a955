// How solids, outlets, inlet buffers and tools act on one fluid particle, apart from the pair sums.
// CUDA twin: `cuda/sph/objects.cuh`. Functions here take an object by its index.

const HALF_SPACE = 1u;
const BOX = 2u;
const SPHERE = 3u;
const CYLINDER = 4u;
const GRID = 5u;

const SOLID = 0u;
const OUTLET = 1u;
const INLET_BUFFER = 2u;
const FORCING = 3u;
const DAMPING = 4u;

const MOVES = 1u;
const FREE_BODY = 2u;
const PARABOLIC = 4u;
const GAUGED = 8u;
const POINT = 32u;
const DRAGS = 64u;
const BUOYANT = 128u;
const IN_HEAP = 256u;
const DEEP = 512u;
const HOLDS_WATER_BACK = 1024u;

const SIDES = 6u;
const MAX_INLETS = 16u;
const BUFFER_CLEARANCE = 0.02;
const NO_OBJECT = 0xffffffffu;

fn has_flag(k: u32, flag: u32) -> bool { return (objects[k].flags & flag) != 0u; }
fn unit_or_zero(a: vec3f) -> vec3f { return a * select(0.0, inverseSqrt(max(squared(a), 1e-30)), squared(a) > 1e-30); }
fn to_local(k: u32, d: vec3f) -> vec3f { return d * objects[k].axes; }
fn to_world(k: u32, p: vec3f) -> vec3f { return objects[k].axes * p; }
fn arm_to(k: u32, point: vec3f) -> vec3f { return minimum_image(point - objects[k].center, params.period); }
fn velocity_at(k: u32, arm: vec3f) -> vec3f { return objects[k].velocity + cross(objects[k].angular_velocity, arm); }

fn acceleration_at(k: u32, arm: vec3f) -> vec3f {
    let spin = objects[k].angular_velocity;
    return objects[k].acceleration + cross(objects[k].angular_acceleration, arm) + cross(spin, cross(spin, arm));
}

// The signed distance to a box, given the signed distance `q` to its nearer face along each axis.
fn box_distance(q: vec3f) -> f32 { return length(max(q, vec3f())) + min(max(q.x, max(q.y, q.z)), 0.0); }

fn grid_distance(k: u32, p: vec3f) -> f32 {
    let shape = objects[k].shape;
    let position = clamp((p + shape.size) / shape.node_spacing, vec3f(), vec3f(shape.nodes - 1u));
    let node = min(vec3u(position), shape.nodes - 2u);
    let t = position - vec3f(node);
    let row = shape.nodes.x;
    let layer = row * shape.nodes.y;
    let at = params.first_distance + shape.first_node + node.z * layer + node.y * row + node.x + vec4u(0u, row, layer, layer + row);
    let lower = bitcast<vec4f>(vec4u(tables[at.x], tables[at.y], tables[at.z], tables[at.w]));
    let upper = bitcast<vec4f>(vec4u(tables[at.x + 1u], tables[at.y + 1u], tables[at.z + 1u], tables[at.w + 1u]));
    let edges = lower + (upper - lower) * t.x;
    let faces = edges.xz + (edges.yw - edges.xz) * t.y;
    return faces.x + (faces.y - faces.x) * t.z + length(max(abs(p) - shape.size, vec3f()));
}

// The distance from a point, in the object's frame, to its surface; negative inside.
fn signed_distance(k: u32, point: vec3f) -> f32 {
    let p = point - objects[k].shape.center;
    let size = objects[k].shape.size;
    switch objects[k].shape.kind {
        case HALF_SPACE: { return dot(p, size); }
        case BOX: { return box_distance(abs(p) - size); }
        case SPHERE: { return length(p) - size.x; }
        case CYLINDER: { return box_distance(vec3f(abs(p.x) - size.x, length(p.yz) - size.y, -1e30)); }
        case GRID: { return grid_distance(k, p); }
        default: { return 1e30; }
    }
}

// In the object's frame.
fn outward_normal(k: u32, p: vec3f) -> vec3f {
    if objects[k].shape.kind == HALF_SPACE { return objects[k].shape.size; }
    var slope = vec3f();
    // The bound is 6. A compiler that cannot tell keeps one copy of `signed_distance`.
    for (var side = 0u; side < min(params.first_tool, 6u); side++) {
        let direction = vec3f(vec3u(side / 2u) == vec3u(0u, 1u, 2u)) * select(1.0, -1.0, side % 2u == 1u);
        slope += direction * signed_distance(k, p + direction * params.clearance);
    }
    return unit_or_zero(slope);
}

// In the world, at `arm` from the object's center.
fn normal_at(k: u32, arm: vec3f) -> vec3f { return to_world(k, outward_normal(k, to_local(k, arm))); }

// Where in `object_lists` the list of the objects near a point begins and ends.
fn list_at(point: vec3f) -> vec2u {
    let grid = params.object_grid;
    let counts = vec3i(grid.counts);
    let row = vec3i(floor(clamp((point - grid.origin) * grid.cells_per_length, vec3f(-1e6), vec3f(1e6))));
    var cell = clamp(row, vec3i(), counts - 1);
    if any((cell != row) & (grid.wraps == vec3u(1u))) {
        cell = select(cell, positive_remainder(row, counts), grid.wraps == vec3u(1u));
    }
    let start = (cell.z * counts.y + cell.y) * counts.x + cell.x;
    return vec2u(object_lists[start], object_lists[start + 1]);
}

// The sides of the box come first, and then the objects of the `list`.
fn nearby_count(list: vec2u) -> u32 { return SIDES + list.y - list.x; }
fn nearby_object(list: vec2u, rank: u32) -> u32 {
    if rank < SIDES { return rank; }
    return object_lists[list.x + rank - SIDES];
}

// The width of the gap from a point to object `k`, if that is a solid within a support radius; or else more than that.
fn gap_to(k: u32, point: vec3f) -> f32 {
    let arm = arm_to(k, point);
    if objects[k].role != SOLID || has_flag(k, POINT) || length(arm) > sqrt(objects[k].range2) + params.support_radius {
        return 1e30;
    }
    return signed_distance(k, to_local(k, arm));
}

// The velocity that an inlet buffer prescribes at `arm` from its center.
fn buffer_velocity(k: u32, arm: vec3f) -> vec3f {
    var speed = objects[k].inflow_speed;
    if has_flag(k, PARABOLIC) {
        let across = to_local(k, arm).yz / objects[k].shape.size.yz;
        let profiles = max(1.0 - across * across, vec2f());
        speed *= select(profiles.x * profiles.y, max(1.0 - dot(across, across), 0.0), objects[k].shape.kind == CYLINDER);
    }
    return velocity_at(k, arm) + objects[k].axes[0] * speed;
}

// From where a buffer's center will be at the end of the step, to `point`.
fn arm_after_step(k: u32, point: vec3f) -> vec3f { return arm_to(k, point - objects[k].velocity * params.dt); }

fn is_in_buffer(k: u32, arm: vec3f) -> bool {
    return objects[k].role == INLET_BUFFER && squared(arm) < objects[k].range2 && signed_distance(k, to_local(k, arm)) < 0.0;
}

fn relaxed(v: vec3f, towards: vec3f, relaxation: f32) -> vec3f { return v + (towards - v) * (relaxation / (1.0 + relaxation)); }

// Applies the tools, damping zones and inlet buffers to a particle's velocity. Returns the buffer that it is in.
fn apply_tools(position: vec3f, v: ptr<function, vec3f>) -> u32 {
    var buffer = NO_OBJECT;
    for (var k = params.first_tool; k < params.object_count; k++) {
        let arm = arm_to(k, position);
        if squared(arm) >= objects[k].range2 { continue; }
        let relaxation = objects[k].relaxation_rate * params.kick_dt;
        if objects[k].role == FORCING {
            let share = min(2.0 - 2.0 * squared(arm) / objects[k].range2, 1.0);
            *v = relaxed(*v, velocity_at(k, arm) - arm * objects[k].inward_rate, share * relaxation);
        } else if objects[k].role == DAMPING {
            let depth = 0.5 + 0.5 * dot(arm, objects[k].axes[0]) / objects[k].shape.size.x;
            if depth > 0.0 && depth <= 1.0 { *v = relaxed(*v, velocity_at(k, arm), depth * depth * relaxation); }
        } else if is_in_buffer(k, arm) {
            *v = buffer_velocity(k, arm);
            buffer = k;
        }
    }
    return buffer;
}

// The acceleration that the drag of ropes gives the fluid at `position`.
fn rope_reaction(position: vec3f) -> vec3f {
    var sum = vec3f();
    let list = list_at(position);
    for (var at = list.x; at < list.y; at++) {
        let k = object_lists[at];
        if !has_flag(k, DRAGS) { continue; }
        let t = max(1.0 - length(arm_to(k, position)) / params.support_radius, 0.0);
        sum += objects[k].reaction * (t * t * t);
    }
    return sum;
}

// The velocity that the continuity equation uses for a stationary boundary particle: zero, or the inflow velocity
// behind an inlet.
fn inflow_at(position: vec3f) -> vec3f {
    for (var k = params.first_tool; k < params.object_count; k++) {
        let arm = arm_to(k, position);
        if is_in_buffer(k, arm) { return buffer_velocity(k, arm); }
    }
    return vec3f();
}

// A fluid particle's way through one step.
struct Drift {
    position: vec3f,
    displacement: vec3f,
    velocity: vec3f,
}

// While a particle's cell is partly behind an inlet's opening, moves it as the centroid of the part in front.
// Returns the share of that part: negative once it has flowed out, and 1 for any other particle.
fn emerge(drift: ptr<function, Drift>) -> f32 {
    let spacing = params.spacing;
    for (var k = params.first_tool; k < params.object_count; k++) {
        let arm = arm_after_step(k, (*drift).position + (*drift).displacement);
        if objects[k].inlet >= MAX_INLETS || !is_in_buffer(k, arm) { continue; }
        let axis = objects[k].axes[0];
        let advance = dot(buffer_velocity(k, arm) - velocity_at(k, arm), axis) * params.dt;
        let start = dot(arm, axis) - advance;
        let front = start + min(start, spacing / 2.0) + advance;
        (*drift).displacement += axis * (max(front / 2.0, front - spacing / 2.0) - dot(arm, axis));
        if front < spacing { return front / spacing; }
    }
    return 1.0;
}

// Moves the end point by `depth` along `normal`, and removes the velocity into a surface that moves at `velocity`.
fn push_out(drift: ptr<function, Drift>, normal: vec3f, depth: f32, velocity: vec3f) {
    (*drift).displacement += normal * depth;
    (*drift).velocity -= normal * min(dot((*drift).velocity - velocity, normal), 0.0);
}

// A buffer is solid to all fluid but its own, except at its front while fluid flows out.
fn push_out_of_buffer(k: u32, drift: ptr<function, Drift>) {
    let arm = arm_after_step(k, (*drift).position + (*drift).displacement);
    if squared(arm) >= objects[k].range2 { return; }
    let depth = BUFFER_CLEARANCE * params.clearance - signed_distance(k, to_local(k, arm));
    if depth <= 0.0 { return; }
    let normal = outward_normal(k, to_local(k, arm));
    if objects[k].inflow_speed >= 0.0 || normal.x < 0.5 { push_out(drift, to_world(k, normal), depth, buffer_velocity(k, arm)); }
}

// An outlet moves nothing, and returns whether the end point is inside it.
fn push_out_of(k: u32, drift: ptr<function, Drift>) -> bool {
    // In a concave corner, leaving one face can mean entering another. The bound is 3: see `outward_normal`.
    for (var turn = 0u; turn < min(params.first_tool, 3u); turn++) {
        let arm = arm_to(k, (*drift).position + (*drift).displacement);
        if squared(arm) >= objects[k].range2 { break; }
        let local = to_local(k, arm);
        let gap = signed_distance(k, local);
        if objects[k].role == OUTLET || gap > 0.99 * params.clearance { return gap < 0.0; }
        push_out(drift, to_world(k, outward_normal(k, local)), params.clearance - gap, velocity_at(k, arm));
    }
    return false;
}

fn is_near_sides(point: vec3f) -> bool {
    var nearest = 1e30;
    for (var side = 0u; side < SIDES; side++) { nearest = min(nearest, dot(params.sides[side].xyz, point) - params.sides[side].w); }
    return nearest < 1.5 * params.clearance;
}

// Corrects the drift so that it ends outside the inlet buffers, the solids, and last the box's sides. Returns whether
// it ends in an outlet.
fn prevent_penetration(drift: ptr<function, Drift>, in_inlet_buffer: bool) -> bool {
    for (var k = params.object_count; k > params.first_tool && !in_inlet_buffer; k--) {
        if objects[k - 1u].role == INLET_BUFFER { push_out_of_buffer(k - 1u, drift); }
    }
    var list = vec2u();
    if params.first_tool > SIDES { list = list_at((*drift).position + (*drift).displacement); }
    var is_in_outlet = false;
    for (var left = nearby_count(list); left > 0u; left--) {
        if left == SIDES && !is_near_sides((*drift).position + (*drift).displacement) { break; }
        is_in_outlet = push_out_of(nearby_object(list, left - 1u), drift) || is_in_outlet;
    }
    return is_in_outlet;
}
