//! External forces: gravity and Lennard-Jones 9-3 walls. CUDA twin: `kernels/cuda/md/external.cuh`.

use glam::{DMat3, DVec3, Vec3, Vec3A};
use meniscus_kernels::layout::{CellGrid, ExternalField, WallParams};

/// Adds the walls' forces on an atom at the fixed-point position `fixed`, and returns their energy.
/// Behind a wall the force is NaN, which stops the run.
#[inline(always)]
pub(crate) fn add_wall_forces(
    field: &ExternalField,
    walls: &[WallParams; 6],
    fixed: [i64; 3],
    force: &mut Vec3A,
) -> f32 {
    let mut energy = 0.0;
    for (side, wall) in walls.iter().enumerate().filter(|(side, _)| field.walled_sides >> side & 1 == 1) {
        let (axis, upper) = (side / 2, side % 2 == 1);
        let distance = if upper { field.box_upper[axis] - fixed[axis] } else { fixed[axis] } as f32
            * field.fixed_point_unit[axis];
        if distance >= wall.cutoff {
            continue;
        }
        let inverse = if distance > 0.0 { 1.0 / distance.max(0.01 * wall.sigma) } else { f32::NAN };
        let s3 = (wall.sigma * inverse).powi(3);
        let (repulsion, attraction) = (wall.repulsion * s3 * s3 * s3, wall.attraction * s3);
        energy += repulsion - attraction - wall.energy_shift;
        force[axis] += (9.0 * repulsion - 3.0 * attraction) * if upper { -inverse } else { inverse };
    }
    energy
}

/// The gravitational energy per unit mass, which is zero at the box's origin.
pub(crate) fn gravity_potential(cell_grid: &CellGrid, field: &ExternalField, fixed: [i64; 3]) -> f64 {
    let position =
        DMat3::from_cols_array_2d(&cell_grid.to_length_f64) * DVec3::from_array(fixed.map(|q| q as f64));
    -position.dot(Vec3::from_array(field.gravity).as_dvec3()) * f64::from(field.cutoff)
}
