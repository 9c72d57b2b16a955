// Groups that are moved, pushed or thermostatted, and the indenter. `src/layout/mechanics.rs` describes the
// structs. CPU twin: `engine/src/md/mechanics/formulas.rs`.
#pragma once
#include "common/space.cuh"

constexpr u32 MAX_DRIVEN_GROUPS = 8, FIRST_GROUP_BIT = 12;

struct GroupSetting {
    i64 shift_per_step[3];
    float force[3], langevin_loss, temperature, temperature_change;
};

struct IndenterParams {
    i64 center[3], shift_per_step[3], edges[3];
    float radius, stiffness;
};

struct MechanicsParams {
    GroupSetting groups[MAX_DRIVEN_GROUPS];
    IndenterParams indenter;
    u64 first_step;
    u32 group_count, unused;
};

// Calls `visit(setting)` for each group that the atom at `p` belongs to.
template <class Visit>
DEVICE void for_each_group(const MechanicsParams& mechanics, uint4 p, Visit visit) {
    for (u32 groups = p.w >> FIRST_GROUP_BIT; groups; groups &= groups - 1)
        visit(mechanics.groups[__ffs(groups) - 1]);
}

// The whole fixed-point units that are covered in `steps` steps, at `rate` / 2³² of them in each.
DEVICE i64 travel(i64 rate, u64 steps) {
    return (rate >> 32) * i64(steps) + __umul64hi(u64(rate) << 32, steps);
}

DEVICE int3 group_shift(const MechanicsParams& mechanics, uint4 p, u64 step) {
    u64 steps = step - mechanics.first_step;
    int3 shift = {};
    for_each_group(mechanics, p, [&](const GroupSetting& group) {
        auto along = [&](int axis) {
            return int(travel(group.shift_per_step[axis], steps + 1) -
                       travel(group.shift_per_step[axis], steps));
        };
        shift = make_int3(shift.x + along(0), shift.y + along(1), shift.z + along(2));
    });
    return shift;
}

DEVICE float3 push_on(const MechanicsParams& mechanics, uint4 p) {
    float3 force = {};
    for_each_group(mechanics, p, [&](const GroupSetting& group) {
        force = add_scaled(force, make_float3(group.force[0], group.force[1], group.force[2]), 1);
    });
    return force;
}

// Replaces the stage's Langevin friction and kT by those of the atom's group, if that has a thermostat.
DEVICE void take_group_thermostat(const MechanicsParams& mechanics, uint4 p, u64 step, float& loss,
                                  float& temperature) {
    for_each_group(mechanics, p, [&](const GroupSetting& group) {
        if (!group.langevin_loss) return;
        loss = group.langevin_loss;
        float steps = to_float(step + 1 - mechanics.first_step);
        temperature = fmaxf(fmaf(group.temperature_change, steps, group.temperature), 0);
    });
}

// Adds the indenter's force on the atom at `fixed`, and returns its energy.
DEVICE float add_indenter_force(const CellGrid& grid, const MechanicsParams& mechanics, float cutoff,
                                u64 step, const i64 (&fixed)[3], float3& force) {
    const IndenterParams& indenter = mechanics.indenter;
    auto offset = [&](int axis) {
        i64 apart = fixed[axis] - indenter.center[axis] -
                    travel(indenter.shift_per_step[axis], step - mechanics.first_step);
        i64 edge = indenter.edges[axis];
        return to_float(edge ? apart - edge * __float2int_rn(to_float(apart) / to_float(edge)) : apart);
    };
    float3 d = scaled(transform(grid.to_length, offset(0), offset(1), offset(2)), cutoff);
    float distance = sqrtf(dot(d, d)), depth = indenter.radius - distance;
    if (depth <= 0 || distance == 0) return 0;
    float push = indenter.stiffness * depth * depth;
    force = add_scaled(force, d, push / distance);
    return push * depth / 3;
}
