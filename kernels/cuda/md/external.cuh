// External forces: gravity and Lennard-Jones 9-3 walls. CPU twin: `engine/src/md/forces/external.rs`.
#pragma once
#include "common/space.cuh"

struct WallParams {
    float sigma, repulsion, attraction, cutoff, energy_shift;
};

struct ExternalField {
    i64 box_upper[3];
    float gravity[3], fixed_point_unit[3];
    u32 walled_sides;
    float cutoff;
};
static_assert(sizeof(ExternalField) == 56, "layout");

DEVICE bool has_gravity(const ExternalField& field) {
    return field.gravity[0] != 0 || field.gravity[1] != 0 || field.gravity[2] != 0;
}

// Adds the walls' forces and returns their energy. Behind a wall the force is NaN, which stops the run.
DEVICE float add_wall_forces(const ExternalField& field, const WallParams* walls, const i64 (&fixed)[3],
                             float3& force) {
    float energy = 0, push[3] = {};
#pragma unroll
    for (int side = 0; side < 6; side++) {
        if (!(field.walled_sides >> side & 1)) continue;
        int axis = side / 2;
        WallParams wall = walls[side];
        float distance = float(side & 1 ? field.box_upper[axis] - fixed[axis] : fixed[axis]) *
                         field.fixed_point_unit[axis];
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

// The gravitational energy per unit mass, which is zero at the box's origin.
DEVICE double gravity_potential(const CellGrid& cell_grid, const ExternalField& field,
                                const i64 (&fixed)[3]) {
    double sum = 0;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        const double* step = cell_grid.to_length_f64[axis];
        sum -= fixed[axis] *
               (step[0] * field.gravity[0] + step[1] * field.gravity[1] + step[2] * field.gravity[2]);
    }
    return sum * field.cutoff;
}
