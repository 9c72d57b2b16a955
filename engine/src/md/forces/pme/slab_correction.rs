//! The slab correction of one wave vector in PME. `md/forces/electrostatics.rs` describes the method.
//! CUDA twin: `SlabCorrection` in `kernels/cuda/md/pme.cu`.

use std::f32::consts::PI;

use glam::{DVec3, Vec3A};
use meniscus_kernels::layout::PmeGrid;

use crate::md::reductions::add_outer_product;

/// All fields are zero in a box that is periodic along all three axes.
#[derive(Default)]
pub(crate) struct SlabCorrection {
    /// (−1)ⁿ exp(−k L / 2). The influence function is multiplied by 1 − `truncation`.
    pub truncation: f32,
    /// Half the grid's height, times 2π.
    half_height: f32,
    /// The wave number parallel to the slab, without the factor 2π.
    in_plane: f32,
    normal: usize,
}

impl SlabCorrection {
    /// `wave` is the wave vector of `point` in the spectrum, without the factor 2π.
    pub(crate) fn new(pme_grid: &PmeGrid, mut wave: Vec3A, point: [usize; 3]) -> Self {
        if pme_grid.normal == PmeGrid::NO_NORMAL {
            return Self::default();
        }
        let normal = pme_grid.normal as usize;
        wave[normal] = 0.0;
        let in_plane = wave.length();
        let half_height = PI / pme_grid.reciprocal[normal][normal];
        let sign = if point[normal] % 2 == 1 { -1.0 } else { 1.0 };
        Self { truncation: sign * (-half_height * in_plane).exp(), half_height, in_plane, normal }
    }

    /// Adds the virial that comes from the change of `truncation` under strain. `energy` is that of this wave
    /// vector, with the correction applied.
    pub(crate) fn add_virial(&self, wave: DVec3, energy: f64, virial: &mut [f64; 6]) {
        if self.in_plane == 0.0 {
            return;
        }
        let in_plane = f64::from(self.in_plane);
        let scale = energy * f64::from(self.truncation / (1.0 - self.truncation) * self.half_height);
        let along_normal = virial[self.normal] - scale * in_plane;
        add_outer_product(virial, wave * (scale / in_plane), wave);
        virial[self.normal] = along_normal;
    }
}
