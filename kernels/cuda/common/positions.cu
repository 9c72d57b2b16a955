// Writes the positions in the box's coordinates and in id order, so that the host has only to copy them.
// Twin: `GridMapping::to_box`, whose bits it gives.
//
// One thread for each particle, in a grid-stride loop. The ids must be 0 to `count` − 1, so no writes race.
#include "common/space.cuh"

struct BoxMapping {
    double fixed_point_unit[3][3];
    double origin[3];
    u32 periodic, unused;
};
static_assert(sizeof(BoxMapping) == 104, "layout");

extern "C" __global__ void gather_positions(const __grid_constant__ Space space,
                                            const __grid_constant__ BoxMapping box, double* positions) {
    FOR_EACH(i, space.count) {
        i64 q[3];
        wrap_fixed(space.cell_grid, box.periodic, space.positions[space.status->parity][i], space.images[i],
                   q);
        double* position = positions + 3 * u64(__float_as_uint(space.velocities[i].w));
        const auto& unit = box.fixed_point_unit;
        for (int k = 0; k < 3; k++)
            position[k] = box.origin[k] + (unit[0][k] * q[0] + unit[1][k] * q[1] + unit[2][k] * q[2]);
    }
}
