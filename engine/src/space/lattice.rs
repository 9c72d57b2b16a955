//! Crystal lattices, each as an orthorhombic unit cell with a basis. `orientation.rs` turns them.

use std::f64::consts::FRAC_1_SQRT_2;

use glam::DVec3;

#[derive(Clone, Debug)]
pub struct Lattice {
    pub name: &'static str,
    pub dimensions: usize,
    /// The edge lengths of the unit cell, in lattice constants.
    pub edges: DVec3,
    pub basis: Vec<BasisSite>,
    /// The distance between nearest neighbors, in lattice constants.
    pub spacing: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct BasisSite {
    /// In a named lattice, these are offset so that no site lies on a face of the cell.
    pub fraction: DVec3,
    /// In a compound, each sublattice has its own species.
    pub sublattice: u16,
}

const ROOT_3: f64 = 1.732_050_807_568_877_2;
/// c/a of close-packed spheres, √(8/3).
pub(crate) const IDEAL_HCP_RATIO: f64 = 1.632_993_161_855_452;
const FCC: [[f64; 3]; 4] = [[0.25, 0.25, 0.25], [0.75, 0.75, 0.25], [0.75, 0.25, 0.75], [0.25, 0.75, 0.75]];

impl Lattice {
    pub(crate) fn all() -> [Self; 9] {
        let new = |name, dimensions, edges: [f64; 3], sites: &[[f64; 3]], spacing| {
            let basis =
                sites.iter().map(|&site| BasisSite { fraction: site.into(), sublattice: 0 }).collect();
            Self { name, dimensions, edges: edges.into(), basis, spacing }
        };
        // Two fcc lattices, each with its shift and its sublattice.
        let double_fcc = |name, parts: [(DVec3, u16); 2], spacing| {
            let part = |(shift, sublattice): (DVec3, u16)| {
                FCC.map(|site| BasisSite { fraction: (DVec3::from(site) + shift).fract(), sublattice })
            };
            Self { name, dimensions: 3, edges: DVec3::ONE, basis: parts.map(part).concat(), spacing }
        };
        let eighth = DVec3::splat(0.125);
        [
            new("fcc", 3, [1.0; 3], &FCC, FRAC_1_SQRT_2),
            new("bcc", 3, [1.0; 3], &[[0.25; 3], [0.75; 3]], ROOT_3 / 2.0),
            Self::hcp(IDEAL_HCP_RATIO),
            new("simple_cubic", 3, [1.0; 3], &[[0.5; 3]], 1.0),
            double_fcc("diamond", [(-eighth, 0), (eighth, 0)], ROOT_3 / 4.0),
            double_fcc("zincblende", [(-eighth, 0), (eighth, 1)], ROOT_3 / 4.0),
            double_fcc("rocksalt", [(DVec3::ZERO, 0), (DVec3::X / 2.0, 1)], 0.5),
            new("square", 2, [1.0; 3], &[[0.5, 0.5, 0.0]], 1.0),
            new("hexagonal", 2, [1.0, ROOT_3, 1.0], &[[0.25, 0.25, 0.0], [0.75, 0.75, 0.0]], 1.0),
        ]
    }

    pub(crate) fn hcp(c_over_a: f64) -> Self {
        let sites = [
            [0.25, 1.0 / 12.0, 0.25],
            [0.75, 7.0 / 12.0, 0.25],
            [0.25, 5.0 / 12.0, 0.75],
            [0.75, 11.0 / 12.0, 0.75],
        ];
        let between_layers =
            if c_over_a < IDEAL_HCP_RATIO { (1.0 / 3.0 + c_over_a * c_over_a / 4.0).sqrt() } else { 1.0 };
        Self {
            name: "hcp",
            dimensions: 3,
            edges: DVec3::new(1.0, ROOT_3, c_over_a),
            basis: sites.map(|site| BasisSite { fraction: site.into(), sublattice: 0 }).into(),
            spacing: between_layers.min(c_over_a),
        }
    }

    pub(crate) fn sublattice_count(&self) -> usize {
        self.basis.iter().map(|site| usize::from(site.sublattice) + 1).max().unwrap_or(1)
    }

    /// The lattice constant that gives a number density.
    pub(crate) fn constant_for(&self, density: f64) -> f64 {
        let volume = self.basis.len() as f64 / density / self.edges.element_product();
        if self.dimensions == 3 { volume.cbrt() } else { volume.sqrt() }
    }

    /// The edge lengths of the unit cell for a lattice constant. In two dimensions the third is 1.
    pub(crate) fn cell(&self, constant: f64) -> DVec3 {
        let edges = self.edges * constant;
        if self.dimensions == 3 { edges } else { edges.with_z(1.0) }
    }
}

/// A place for an atom in the box.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub point: DVec3,
    pub sublattice: u16,
    /// Whether it is in a polycrystal, and within the lattice spacing of its grain's boundary.
    pub is_at_grain_boundary: bool,
}
