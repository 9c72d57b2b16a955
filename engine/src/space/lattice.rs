//! Crystal lattices, each as an orthorhombic unit cell with a basis.

use glam::DVec3;

#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    pub name: &'static str,
    pub dimensions: usize,
    /// The edge lengths of the unit cell, in lattice constants.
    edges: [f64; 3],
    /// The sites in fractional coordinates, offset so that none lies on a face of the cell.
    pub basis: &'static [[f64; 3]],
    /// The distance between nearest neighbors, in lattice constants.
    pub spacing: f64,
}

const ROOT_3: f64 = 1.732_050_807_568_877_2;
const ROOT_8_THIRDS: f64 = 1.632_993_161_855_452;

impl Lattice {
    pub(crate) const ALL: [Self; 6] = [
        Self {
            name: "fcc",
            dimensions: 3,
            edges: [1.0; 3],
            basis: &[[0.25, 0.25, 0.25], [0.75, 0.75, 0.25], [0.75, 0.25, 0.75], [0.25, 0.75, 0.75]],
            spacing: std::f64::consts::FRAC_1_SQRT_2,
        },
        Self {
            name: "bcc",
            dimensions: 3,
            edges: [1.0; 3],
            basis: &[[0.25; 3], [0.75; 3]],
            spacing: ROOT_3 / 2.0,
        },
        Self {
            name: "hcp",
            dimensions: 3,
            edges: [1.0, ROOT_3, ROOT_8_THIRDS],
            basis: &[
                [0.25, 1.0 / 12.0, 0.25],
                [0.75, 7.0 / 12.0, 0.25],
                [0.25, 5.0 / 12.0, 0.75],
                [0.75, 11.0 / 12.0, 0.75],
            ],
            spacing: 1.0,
        },
        Self { name: "simple_cubic", dimensions: 3, edges: [1.0; 3], basis: &[[0.5; 3]], spacing: 1.0 },
        Self { name: "square", dimensions: 2, edges: [1.0; 3], basis: &[[0.5, 0.5, 0.0]], spacing: 1.0 },
        Self {
            name: "hexagonal",
            dimensions: 2,
            edges: [1.0, ROOT_3, 1.0],
            basis: &[[0.25, 0.25, 0.0], [0.75, 0.75, 0.0]],
            spacing: 1.0,
        },
    ];

    /// The lattice constant that gives a number density.
    pub(crate) fn constant_for(&self, density: f64) -> f64 {
        let volume = self.basis.len() as f64 / density / self.edges.iter().product::<f64>();
        if self.dimensions == 3 { volume.cbrt() } else { volume.sqrt() }
    }

    /// The edge lengths of the unit cell for a lattice constant. In two dimensions the third is 1.
    pub(crate) fn cell(&self, constant: f64) -> DVec3 {
        let edges = DVec3::from_array(self.edges) * constant;
        if self.dimensions == 3 { edges } else { edges.with_z(1.0) }
    }
}
