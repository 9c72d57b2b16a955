// How solids, outlets, inlet buffers and tools act on one fluid particle, apart from the pair sums.
// Twins: `kernels/src/layout/fluid.rs` for the structs, `engine/src/bodies/shape.rs` for the distances, and
// `engine/src/sph/boundaries/objects.rs` for the rest.
#pragma once
#include "common/space.cuh"

enum ShapeKind : u32 { NOTHING, HALF_SPACE, BOX, SPHERE, CYLINDER, GRID };
enum ObjectRole : u32 { SOLID, OUTLET, INLET_BUFFER, FORCING, DAMPING };
enum ObjectFlag : u32 {
    MOVES = 1,
    FREE_BODY = 2,
    PARABOLIC = 4,
    GAUGED = 8,
    COUPLED = 16,
    POINT = 32,
    DRAGS = 64,
    BUOYANT = 128,
    IN_HEAP = 256,
    DEEP = 512,
    HOLDS_WATER_BACK = 1024
};

struct SdfShape {
    u32 kind;
    float3 center, size;
    uint3 nodes;
    float node_spacing;
    u32 first_node;
};

struct SphObject {
    SdfShape shape;
    u32 role, flags;
    float3 center, axes[3], velocity, angular_velocity, acceleration, angular_acceleration;
    float range2, relaxation_rate, inward_rate;
    float seepage_pressure, openness, submergence, ambient_pressure, added_volume;
    u32 inlet;
    float inflow_speed, roughness;
    float3 reaction;
};
static_assert(sizeof(SphObject) == 208, "layout");

struct ObjectGrid {
    float3 origin, cells_per_length;
    uint3 counts, wraps;
};

// The indices of the objects near a point, in rising order.
struct ObjectList {
    const u32 *begin, *end;
};

DEVICE float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
DEVICE float3 operator-(float3 a, float3 b) { return make_float3(a.x - b.x, a.y - b.y, a.z - b.z); }
DEVICE float3 cross(float3 a, float3 b) {
    return make_float3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}
DEVICE float length(float3 a) { return sqrtf(dot(a, a)); }
DEVICE float3 at_least_zero(float3 a) { return make_float3(fmaxf(a.x, 0), fmaxf(a.y, 0), fmaxf(a.z, 0)); }
DEVICE float3 absolute(float3 a) { return make_float3(fabsf(a.x), fabsf(a.y), fabsf(a.z)); }
DEVICE float3 unit_or_zero(float3 a) { return scaled(a, dot(a, a) > 1e-30f ? 1 / length(a) : 0); }

// The minimum image of `d`. `period` is zero along an axis that is not periodic.
DEVICE float3 minimum_image(float3 d, float3 period) {
    auto along = [](float x, float edge) { return edge > 0 ? x - edge * rintf(x / edge) : x; };
    return make_float3(along(d.x, period.x), along(d.y, period.y), along(d.z, period.z));
}

DEVICE float3 to_local(const SphObject& o, float3 d) {
    return make_float3(dot(o.axes[0], d), dot(o.axes[1], d), dot(o.axes[2], d));
}
DEVICE float3 to_world(const SphObject& o, float3 p) {
    return add_scaled(add_scaled(scaled(o.axes[0], p.x), o.axes[1], p.y), o.axes[2], p.z);
}
DEVICE float3 velocity_at(const SphObject& o, float3 arm) {
    return o.velocity + cross(o.angular_velocity, arm);
}
DEVICE float3 acceleration_at(const SphObject& o, float3 arm) {
    return o.acceleration + cross(o.angular_acceleration, arm) +
           cross(o.angular_velocity, cross(o.angular_velocity, arm));
}

// The signed distance to a box, given the signed distance `q` to its nearer face along each axis.
DEVICE float box_distance(float3 q) {
    return length(at_least_zero(q)) + fminf(fmaxf(q.x, fmaxf(q.y, q.z)), 0);
}

DEVICE float grid_distance(const SdfShape& shape, const float* distances, float3 p) {
    auto locate = [&](float x, float half, u32 nodes, float& t) {
        float position = fminf(fmaxf((x + half) / shape.node_spacing, 0), nodes - 1);
        u32 node = min(u32(position), nodes - 2);
        t = position - node;
        return node;
    };
    float tx, ty, tz;
    u32 x = locate(p.x, shape.size.x, shape.nodes.x, tx), y = locate(p.y, shape.size.y, shape.nodes.y, ty);
    u32 z = locate(p.z, shape.size.z, shape.nodes.z, tz), row = shape.nodes.x, layer = row * shape.nodes.y;
    const float* at = distances + shape.first_node + z * layer + y * row + x;
    auto mix = [](float a, float b, float t) { return a + (b - a) * t; };
    auto face = [&](const float* f) { return mix(mix(f[0], f[1], tx), mix(f[row], f[row + 1], tx), ty); };
    return mix(face(at), face(at + layer), tz) + length(at_least_zero(absolute(p) - shape.size));
}

// The distance from a point, in the shape's frame, to its surface; negative inside.
__device__ __noinline__ float signed_distance(const SdfShape& shape, const float* distances, float3 point) {
    float3 p = point - shape.center;
    switch (shape.kind) {
        case HALF_SPACE:
            return dot(p, shape.size);
        case BOX:
            return box_distance(absolute(p) - shape.size);
        case SPHERE:
            return length(p) - shape.size.x;
        case CYLINDER:
            return box_distance(
                make_float3(fabsf(p.x) - shape.size.x, sqrtf(p.y * p.y + p.z * p.z) - shape.size.y, -1e30f));
        case GRID:
            return grid_distance(shape, distances, p);
        default:
            return 1e30f;
    }
}

DEVICE float3 outward_normal(const SdfShape& shape, const float* distances, float3 p, float step) {
    if (shape.kind == HALF_SPACE) return shape.size;
    auto slope = [&](float3 by) {
        return signed_distance(shape, distances, p + by) - signed_distance(shape, distances, p - by);
    };
    return unit_or_zero(make_float3(slope({step, 0, 0}), slope({0, step, 0}), slope({0, 0, step})));
}

// The velocity that an inlet buffer prescribes at `arm` from its center.
DEVICE float3 buffer_velocity(const SphObject& buffer, float3 arm) {
    float speed = buffer.inflow_speed;
    if (buffer.flags & PARABOLIC) {
        float3 local = to_local(buffer, arm);
        float y = local.y / buffer.shape.size.y, z = local.z / buffer.shape.size.z;
        speed *= buffer.shape.kind == CYLINDER ? fmaxf(1 - y * y - z * z, 0)
                                               : fmaxf(1 - y * y, 0) * fmaxf(1 - z * z, 0);
    }
    return add_scaled(velocity_at(buffer, arm), buffer.axes[0], speed);
}

constexpr u32 MAX_INLETS = 16;
constexpr float BUFFER_CLEARANCE = 0.02f;

struct ObjectSet {
    const SphObject* objects;
    const float* distances;
    float3 period;
    float dt;
    const ObjectGrid& grid;
    const u32* lists;

    DEVICE ObjectList list_at(float3 point) const {
        auto along = [](float x, float origin, float cells_per_length, int count, u32 wraps) {
            int row = __float2int_rd((x - origin) * cells_per_length);
            return count == 1 ? 0 : wraps ? (row % count + count) % count : min(max(row, 0), count - 1);
        };
        u32 x = along(point.x, grid.origin.x, grid.cells_per_length.x, grid.counts.x, grid.wraps.x),
            y = along(point.y, grid.origin.y, grid.cells_per_length.y, grid.counts.y, grid.wraps.y),
            z = along(point.z, grid.origin.z, grid.cells_per_length.z, grid.counts.z, grid.wraps.z);
        const u32* start = lists + (z * grid.counts.y + y) * grid.counts.x + x;
        return {lists + start[0], lists + start[1]};
    }

    // Calls `visit(solid, arm, width)` for the solids other than `own` that are within `range` of a point. `arm` is
    // from the solid's center to the point, and `width` is that of the gap.
    template <class Visit>
    DEVICE void for_solids_within(float range, float3 point, u32 own, Visit visit) const {
        ObjectList near = list_at(point);
#pragma unroll 1
        for (u32 rank = 0; rank < SIDES + u32(near.end - near.begin); rank++) {
            u32 index = rank < SIDES ? rank : near.begin[rank - SIDES];
            const SphObject& solid = objects[index];
            if (solid.flags & POINT) break;
            float3 arm = minimum_image(point - solid.center, period);
            if (index == own || solid.role != SOLID || length(arm) > sqrtf(solid.range2) + range) continue;
            float3 local = to_local(solid, arm);
            float width = solid.shape.kind == HALF_SPACE ? dot(local - solid.shape.center, solid.shape.size)
                                                         : signed_distance(solid.shape, distances, local);
            if (width < range) visit(solid, arm, width);
        }
    }

    DEVICE float3 normal_at(const SphObject& solid, float3 arm, float step) const {
        return to_world(solid, outward_normal(solid.shape, distances, to_local(solid, arm), step));
    }

    // From where a buffer's center will be at the end of the step, to `point`.
    DEVICE float3 arm_after_step(const SphObject& buffer, float3 point) const {
        return minimum_image(add_scaled(point - buffer.center, buffer.velocity, -dt), period);
    }
};

// Applies objects `first` to `end` to a particle's velocity. Returns the inlet buffer that it is in, or null.
DEVICE const SphObject* apply_tools(const ObjectSet& object_set, u32 first, u32 end, float3 position,
                                    float kick_dt, float3& v) {
    const SphObject* buffer = nullptr;
    for (u32 k = first; k < end; k++) {
        const SphObject& o = object_set.objects[k];
        float3 arm = minimum_image(position - o.center, object_set.period);
        if (dot(arm, arm) >= o.range2) continue;
        if (o.role == FORCING) {
            float relaxation = fminf(2 - 2 * dot(arm, arm) / o.range2, 1) * o.relaxation_rate * kick_dt;
            v = add_scaled(v, add_scaled(velocity_at(o, arm), arm, -o.inward_rate) - v,
                           relaxation / (1 + relaxation));
        } else if (o.role == DAMPING) {
            float depth = 0.5f + 0.5f * dot(arm, o.axes[0]) / o.shape.size.x;
            float relaxation = depth > 0 && depth <= 1 ? depth * depth * o.relaxation_rate * kick_dt : 0;
            v = add_scaled(v, velocity_at(o, arm) - v, relaxation / (1 + relaxation));
        } else if (signed_distance(o.shape, object_set.distances, to_local(o, arm)) < 0) {
            v = buffer_velocity(o, arm);
            buffer = &o;
        }
    }
    return buffer;
}

// The acceleration that the drag of ropes gives the fluid at `position`.
DEVICE float3 rope_reaction(const ObjectSet& object_set, float support_radius, float3 position) {
    float3 sum = {};
    ObjectList near = object_set.list_at(position);
#pragma unroll 1
    for (const u32* k = near.begin; k < near.end; k++) {
        const SphObject& o = object_set.objects[*k];
        if (!(o.flags & DRAGS)) continue;
        float t = fmaxf(1 - length(minimum_image(position - o.center, object_set.period)) / support_radius, 0);
        sum = add_scaled(sum, o.reaction, t * t * t);
    }
    return sum;
}

// The velocity that the continuity equation uses for a stationary boundary particle: zero, or the inflow
// velocity behind an inlet.
DEVICE float3 inflow_at(const ObjectSet& object_set, u32 first, u32 end, float3 position) {
    for (u32 k = first; k < end; k++) {
        const SphObject& o = object_set.objects[k];
        float3 arm = minimum_image(position - o.center, object_set.period);
        if (o.role == INLET_BUFFER && dot(arm, arm) < o.range2 &&
            signed_distance(o.shape, object_set.distances, to_local(o, arm)) < 0)
            return buffer_velocity(o, arm);
    }
    return {};
}

// While a particle's cell is partly behind an inlet's opening, moves it as the centroid of the part in front.
// Returns the share of that part: negative once it has flowed out, and 1 for any other particle.
DEVICE float emerge(const ObjectSet& object_set, u32 first, u32 end, float spacing, float3 position,
                    float3& move) {
    for (u32 k = first; k < end; k++) {
        const SphObject& o = object_set.objects[k];
        if (o.role != INLET_BUFFER || o.inlet >= MAX_INLETS) continue;
        float3 arm = object_set.arm_after_step(o, position + move), local = to_local(o, arm);
        if (dot(arm, arm) >= o.range2 || signed_distance(o.shape, object_set.distances, local) >= 0) continue;
        float advance = dot(buffer_velocity(o, arm) - velocity_at(o, arm), o.axes[0]) * object_set.dt,
              start = local.x - advance;
        float front = start + fminf(start, spacing / 2) + advance;
        move = add_scaled(move, o.axes[0], fmaxf(front / 2, front - spacing / 2) - local.x);
        if (front < spacing) return front / spacing;
    }
    return 1;
}

// A buffer is solid to all fluid but its own, except at its front while fluid flows out.
DEVICE void push_out_of_buffer(const ObjectSet& object_set, const SphObject& buffer, float clearance,
                               float3 position, float3& move, float3& v) {
    float3 arm = object_set.arm_after_step(buffer, position + move);
    if (dot(arm, arm) >= buffer.range2) return;
    float3 local = to_local(buffer, arm);
    float gap = signed_distance(buffer.shape, object_set.distances, local);
    if (gap >= BUFFER_CLEARANCE * clearance) return;
    float3 normal = outward_normal(buffer.shape, object_set.distances, local, clearance);
    if (buffer.inflow_speed < 0 && normal.x >= 0.5f) return;
    normal = to_world(buffer, normal);
    move = add_scaled(move, normal, BUFFER_CLEARANCE * clearance - gap);
    v = add_scaled(v, normal, -fminf(dot(v - buffer_velocity(buffer, arm), normal), 0));
}

// Moves the end point out of one solid, and removes the velocity into it. An outlet moves nothing, and returns
// whether the point is inside it.
DEVICE bool push_out_of(const ObjectSet& object_set, const SphObject& o, float clearance, float3 position,
                        float3& move, float3& v) {
    // In a concave corner, leaving one face can mean entering another.
#pragma unroll 1
    for (int round = 0; round < 3; round++) {
        float3 arm = minimum_image(position + move - o.center, object_set.period);
        if (dot(arm, arm) >= o.range2) break;
        float3 local = to_local(o, arm);
        float gap = o.shape.kind == HALF_SPACE ? dot(local - o.shape.center, o.shape.size)
                                               : signed_distance(o.shape, object_set.distances, local);
        if (o.role == OUTLET || gap > 0.99f * clearance) return gap < 0;
        float3 normal = to_world(o, outward_normal(o.shape, object_set.distances, local, clearance));
        move = add_scaled(move, normal, clearance - gap);
        v = add_scaled(v, normal, -fminf(dot(v - velocity_at(o, arm), normal), 0));
    }
    return false;
}

// Corrects `move` so that it ends outside the buffers from `first_tool` to `end`, the solids, and last the
// box's sides. Returns whether it ends in an outlet.
DEVICE bool prevent_penetration(const ObjectSet& object_set, const float (&sides)[SIDES][4], u32 first_tool,
                                u32 end, bool in_inlet_buffer, float clearance, float3 position, float3& move,
                                float3& v) {
    for (u32 k = end; k-- > first_tool;) {
        const SphObject& o = object_set.objects[k];
        if (o.role == INLET_BUFFER && !in_inlet_buffer)
            push_out_of_buffer(object_set, o, clearance, position, move, v);
    }
    bool is_in_outlet = false;
    ObjectList near = first_tool > SIDES ? object_set.list_at(position + move) : ObjectList{};
    for (u32 k = SIDES + u32(near.end - near.begin); k--;) {
        if (k == SIDES - 1) {
            float nearest = 1e30f;
#pragma unroll
            for (auto& side : sides)
                nearest =
                    fminf(nearest, dot(make_float3(side[0], side[1], side[2]), position + move) - side[3]);
            if (nearest >= 1.5f * clearance) break;
        }
        const SphObject& o = object_set.objects[k < SIDES ? k : near.begin[k - SIDES]];
        is_in_outlet |= push_out_of(object_set, o, clearance, position, move, v);
    }
    return is_in_outlet;
}
