// Solids, drains, nozzles and brushes, as one fluid particle meets them.
// Twins: `src/layout/fluid.rs` for the structs, and `engine/src/sph/objects.rs`.
#pragma once
#include "space.cuh"

enum FormKind : u32 { NOTHING, HALF_SPACE, BOX, SPHERE, CYLINDER, GRID };
enum Use : u32 { SOLID, DRAIN, NOZZLE, BRUSH };
enum ObjectFlag : u32 { MOVES = 1, LOADED = 2, FREE = 4 };

struct Form {
    u32 kind;
    float3 center, size;
    uint3 nodes;
    float step;
    u32 first;
};

struct Object {
    Form form;
    u32 role, flags;
    float3 center, axes[3], velocity, spin, acceleration, spin_rate;
    float reach2, rate, inward, seepage;
};
static_assert(sizeof(Object) == 168, "layout");

DEVICE float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
DEVICE float3 operator-(float3 a, float3 b) { return make_float3(a.x - b.x, a.y - b.y, a.z - b.z); }
DEVICE float3 cross(float3 a, float3 b) {
    return make_float3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}
DEVICE float length(float3 a) { return sqrtf(dot(a, a)); }
DEVICE float3 at_least_zero(float3 a) { return make_float3(fmaxf(a.x, 0), fmaxf(a.y, 0), fmaxf(a.z, 0)); }
DEVICE float3 absolute(float3 a) { return make_float3(fabsf(a.x), fabsf(a.y), fabsf(a.z)); }
DEVICE float3 unit_or_zero(float3 a) { return scaled(a, dot(a, a) > 1e-30f ? 1 / length(a) : 0); }

// `period` is zero along an axis that does not repeat.
DEVICE float3 nearest_image(float3 d, float3 period) {
    auto along = [](float x, float edge) { return edge > 0 ? x - edge * rintf(x / edge) : x; };
    return make_float3(along(d.x, period.x), along(d.y, period.y), along(d.z, period.z));
}

DEVICE float3 to_local(const Object& o, float3 d) { return make_float3(dot(o.axes[0], d), dot(o.axes[1], d), dot(o.axes[2], d)); }
DEVICE float3 to_world(const Object& o, float3 p) { return add_scaled(add_scaled(scaled(o.axes[0], p.x), o.axes[1], p.y), o.axes[2], p.z); }
DEVICE float3 velocity_at(const Object& o, float3 arm) { return o.velocity + cross(o.spin, arm); }
DEVICE float3 acceleration_at(const Object& o, float3 arm) {
    return o.acceleration + cross(o.spin_rate, arm) + cross(o.spin, cross(o.spin, arm));
}

// `q` is by how much a point lies beyond each pair of faces.
DEVICE float beyond(float3 q) { return length(at_least_zero(q)) + fminf(fmaxf(q.x, fmaxf(q.y, q.z)), 0); }

DEVICE float grid_distance(const Form& form, const float* distances, float3 p) {
    auto locate = [&](float x, float half, u32 nodes, float& t) {
        float place = fminf(fmaxf((x + half) / form.step, 0), nodes - 1);
        u32 node = min(u32(place), nodes - 2);
        t = place - node;
        return node;
    };
    float tx, ty, tz;
    u32 x = locate(p.x, form.size.x, form.nodes.x, tx), y = locate(p.y, form.size.y, form.nodes.y, ty);
    u32 z = locate(p.z, form.size.z, form.nodes.z, tz), row = form.nodes.x, layer = row * form.nodes.y;
    const float* at = distances + form.first + z * layer + y * row + x;
    auto mix = [](float a, float b, float t) { return a + (b - a) * t; };
    auto face = [&](const float* f) { return mix(mix(f[0], f[1], tx), mix(f[row], f[row + 1], tx), ty); };
    return mix(face(at), face(at + layer), tz) + length(at_least_zero(absolute(p) - form.size));
}

// Negative inside.
__device__ __noinline__ float distance(const Form& form, const float* distances, float3 point) {
    float3 p = point - form.center;
    switch (form.kind) {
        case HALF_SPACE: return dot(p, form.size);
        case BOX: return beyond(absolute(p) - form.size);
        case SPHERE: return length(p) - form.size.x;
        case CYLINDER: return beyond(make_float3(fabsf(p.x) - form.size.x, sqrtf(p.y * p.y + p.z * p.z) - form.size.y, -1e30f));
        case GRID: return grid_distance(form, distances, p);
        default: return 1e30f;
    }
}

DEVICE float3 outward(const Form& form, const float* distances, float3 p, float step) {
    if (form.kind == HALF_SPACE) return form.size;
    auto slope = [&](float3 by) { return distance(form, distances, p + by) - distance(form, distances, p - by); };
    return unit_or_zero(make_float3(slope({step, 0, 0}), slope({0, step, 0}), slope({0, 0, step})));
}

struct Surroundings {
    const Object* objects;
    const float* distances;
    float3 period;
};

// Lets objects `first` to `end` act on the velocity at `place`. Returns whether a nozzle holds it.
DEVICE bool apply_tools(const Surroundings& around, u32 first, u32 end, float3 place, float kick, float3& v) {
    bool held = false;
    for (u32 k = first; k < end; k++) {
        const Object& o = around.objects[k];
        float3 arm = nearest_image(place - o.center, around.period);
        if (dot(arm, arm) >= o.reach2) continue;
        if (o.role == BRUSH) {
            float grip = fminf(2 - 2 * dot(arm, arm) / o.reach2, 1) * o.rate * kick;
            v = add_scaled(v, add_scaled(velocity_at(o, arm), arm, -o.inward) - v, grip / (1 + grip));
        } else if (distance(o.form, around.distances, to_local(o, arm)) < 0) {
            v = velocity_at(o, arm);
            held = true;
        }
    }
    return held;
}

// The velocity that continuity is to see in a wall particle that stands still.
DEVICE float3 inflow_at(const Surroundings& around, u32 first, u32 end, float3 place) {
    for (u32 k = first; k < end; k++) {
        const Object& o = around.objects[k];
        float3 arm = nearest_image(place - o.center, around.period);
        if (o.role == NOZZLE && dot(arm, arm) < o.reach2 && distance(o.form, around.distances, to_local(o, arm)) < 0) return o.velocity;
    }
    return {};
}

// Shortens `move` so that it ends outside the first `count` objects; the box's sides have the last
// word. Returns whether it ends in a drain.
DEVICE bool keep_out(const Surroundings& around, const float (&sides)[SIDES][4], u32 count, bool held, float clearance, float3 place, float3& move, float3& v) {
    bool drained = false;
    for (u32 k = count; k--;) {
        if (k == SIDES - 1) {
            float nearest = 1e30f;
#pragma unroll
            for (auto& side : sides) nearest = fminf(nearest, dot(make_float3(side[0], side[1], side[2]), place + move) - side[3]);
            if (nearest >= 1.5f * clearance) break;
        }
        const Object& o = around.objects[k];
        if (o.role == BRUSH || (o.role == NOZZLE && held)) continue;
        // In a hollow corner, leaving one face can mean entering another.
#pragma unroll 1
        for (int round = 0; round < 3; round++) {
            float3 arm = nearest_image(place + move - o.center, around.period);
            if (dot(arm, arm) >= o.reach2) break;
            float3 local = to_local(o, arm);
            float gap = o.form.kind == HALF_SPACE ? dot(local - o.form.center, o.form.size) : distance(o.form, around.distances, local);
            drained |= o.role == DRAIN && gap < 0;
            if (o.role == DRAIN || gap > 0.99f * clearance) break;
            float3 normal = to_world(o, outward(o.form, around.distances, local, clearance));
            move = add_scaled(move, normal, clearance - gap);
            v = add_scaled(v, normal, -fminf(dot(v - velocity_at(o, arm), normal), 0));
        }
    }
    return drained;
}
