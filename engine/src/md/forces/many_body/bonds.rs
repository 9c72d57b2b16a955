//! The form that the three-body potentials share. CUDA twin: `kernels/cuda/md/three_body.cu`.
//!
//! An atom's *bonds* join it to its neighbors within the cutoff. Its energy is a function of those bonds alone:
//! a radial term for each, and an angular term for each two. The gradient of that energy with respect to a bond
//! is a force on both of its ends.

use glam::DVec3;

#[derive(Clone, Copy, Default)]
pub(super) struct Bond {
    /// From the central atom.
    pub direction: DVec3,
    pub r: f64,
    pub inverse_r: f64,
    /// That of the neighbor.
    pub element: usize,
}

impl Bond {
    #[inline(always)]
    pub(super) fn new(offset: DVec3, r: f64, element: usize) -> Self {
        let inverse_r = r.recip();
        Self { direction: offset * inverse_r, r, inverse_r, element }
    }
}

pub(super) struct AngularTerm {
    pub energy: f64,
    /// The derivatives with respect to the lengths of the two bonds.
    pub slopes: [f64; 2],
    /// The derivative with respect to the cosine of the angle.
    pub cosine_slope: f64,
}

/// The parameters of the triplets that have one element at their center.
pub(super) struct Triplets<'a, P> {
    all: &'a [P],
    elements: usize,
}

impl<'a, P> Triplets<'a, P> {
    pub(super) fn around(all: &'a [P], elements: usize, center: usize) -> Self {
        Self { all: &all[center * elements * elements..], elements }
    }

    #[inline(always)]
    pub(super) fn at(&self, j: usize, k: usize) -> &'a P {
        &self.all[j * self.elements + k]
    }
}

pub(super) trait ThreeBodyStyle: Sized + Sync {
    /// In a triplet i, j, j: the distance within which j is a neighbor of i.
    fn bond_range(&self) -> f64;

    /// Returns the energy of the atom that has these bonds, and fills in `forces` for each.
    fn site_energy(triplets: &Triplets<Self>, bonds: &[Bond], forces: &mut [BondForce]) -> f64;
}

/// What one bond does to the neighbor at its end.
#[derive(Clone, Copy, Default)]
pub(super) struct BondForce {
    pub force: DVec3,
    /// The neighbor's share of the central atom's energy. As in LAMMPS, that is half of a radial term and a third
    /// of an angular one.
    pub energy: f64,
    /// What a style keeps from one of its loops for the next.
    pub kept: [f64; 4],
}

impl BondForce {
    /// `slope` is the derivative of the energy along the bond.
    #[inline(always)]
    pub(super) fn add_radial(&mut self, bond: &Bond, energy: f64, slope: f64) {
        self.force -= bond.direction * slope;
        self.energy += energy / 2.0;
    }
}

impl AngularTerm {
    #[inline(always)]
    pub(super) fn add_to(&self, forces: [&mut BondForce; 2], bonds: [&Bond; 2], cosine: f64) {
        let add = |force: &mut BondForce, own: usize| {
            let turn = self.cosine_slope * bonds[own].inverse_r;
            force.force -=
                bonds[own].direction * (self.slopes[own] - turn * cosine) + bonds[1 - own].direction * turn;
            force.energy += self.energy / 3.0;
        };
        let [first, second] = forces;
        add(first, 0);
        add(second, 1);
    }
}
