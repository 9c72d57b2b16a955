// Forces from outside the particles: gravity and 9-3 walls. Twin: `engine/src/md/cpu/field.rs`.
#pragma once
#include "space.cuh"

struct Wall {
    float sigma, repulsion, attraction, cutoff, energy_shift;
};

struct Field {
    i64 far_side[3];
    float gravity[3], quantum[3];
    u32 walled_sides;
    float cutoff;
};
static_assert(sizeof(Field) == 56, "layout");

// Adds the walls' forces and returns their energy. Behind a wall the force is NaN, which stops the run.
DEVICE float add_wall_forces(const Field& field, const Wall* walls, const i64 (&quanta)[3], float3& force) {
    float energy = 0, push[3] = {};
#pragma unroll
    for (int side = 0; side < 6; side++) {
        if (!(field.walled_sides >> side & 1)) continue;
        int axis = side / 2;
        Wall wall = walls[side];
        float distance = float(side & 1 ? field.far_side[axis] - quanta[axis] : quanta[axis]) * field.quantum[axis];
        if (distance >= wall.cutoff) continue;
        float inverse = distance > 0 ? 1 / fmaxf(distance, 0.01f * wall.sigma) : __int_as_float(0x7fc00000);
        float s = wall.sigma * inverse, s3 = s * s * s;
        float repulsion = wall.repulsion * s3 * s3 * s3, attraction = wall.attraction * s3;
        energy += repulsion - attraction - wall.energy_shift;
        push[axis] += (9 * repulsion - 3 * attraction) * (side & 1 ? -inverse : inverse);
    }
    force = add_scaled(force, make_float3(push[0], push[1], push[2]), 1);
    return energy;
}

// Zero at the box's origin.
DEVICE double gravity_potential(const Torus& torus, const Field& field, const i64 (&quanta)[3]) {
    double sum = 0;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        const double* step = torus.exact[axis];
        sum -= quanta[axis] * (step[0] * field.gravity[0] + step[1] * field.gravity[1] + step[2] * field.gravity[2]);
    }
    return sum * field.cutoff;
}
