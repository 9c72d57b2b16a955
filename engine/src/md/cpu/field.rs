//! Forces from outside the particles: gravity and 9-3 walls. Twin: `kernels/cuda/field.cuh`.

use glam::{DMat3, DVec3, Vec3, Vec3A};
use meniscus_kernels::layout::{Field, Torus, Wall};

/// Adds the walls' forces and returns their energy. Behind a wall the force is NaN, which stops the run.
#[inline(always)]
pub(super) fn add_wall_forces(field: &Field, walls: &[Wall; 6], quanta: [i64; 3], force: &mut Vec3A) -> f32 {
    let mut energy = 0.0;
    for (side, wall) in walls.iter().enumerate().filter(|(side, _)| field.walled_sides >> side & 1 == 1) {
        let (axis, upper) = (side / 2, side % 2 == 1);
        let distance = if upper { field.far_side[axis] - quanta[axis] } else { quanta[axis] } as f32
            * field.quantum[axis];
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

/// Zero at the box's origin.
pub(super) fn gravity_potential(torus: &Torus, field: &Field, quanta: [i64; 3]) -> f64 {
    let position = DMat3::from_cols_array_2d(&torus.exact) * DVec3::from_array(quanta.map(|q| q as f64));
    -position.dot(Vec3::from_array(field.gravity).as_dvec3()) * f64::from(field.cutoff)
}
