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
    /// That of the neighbor.
    pub element: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct RadialTerm {
    pub energy: f64,
    /// The derivative of the energy along the bond.
    pub slope: f64,
    /// What the style keeps for its angular terms.
    pub weight: f64,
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

    fn radial<'a>(
        triplets: &Triplets<Self>,
        bond: &Bond,
        others: impl Iterator<Item = &'a Bond>,
    ) -> RadialTerm;

    /// `weights` are those of the two bonds' radial terms.
    fn angular(triplets: &Triplets<Self>, bonds: [&Bond; 2], cosine: f64, weights: [f64; 2]) -> AngularTerm;
}

/// What one bond does to the neighbor at its end.
#[derive(Clone, Copy, Default)]
pub(super) struct BondForce {
    pub force: DVec3,
    /// The neighbor's share of the central atom's energy. As in LAMMPS, that is half of a radial term and a third
    /// of an angular one.
    pub energy: f64,
    weight: f64,
}

/// Returns the energy of the atom that has these bonds, and fills in `forces` for each.
#[inline(always)]
pub(super) fn site_energy<P: ThreeBodyStyle>(
    triplets: &Triplets<P>,
    bonds: &[Bond],
    forces: &mut [BondForce],
) -> f64 {
    let mut total = 0.0;
    for (j, (bond, force)) in bonds.iter().zip(&mut *forces).enumerate() {
        let RadialTerm { energy, slope, weight } =
            P::radial(triplets, bond, bonds[..j].iter().chain(&bonds[j + 1..]));
        *force = BondForce { force: bond.direction * -slope, energy: energy / 2.0, weight };
        total += energy;
    }
    for (j, k) in (0..bonds.len()).flat_map(|j| (0..j).map(move |k| (j, k))) {
        let cosine = bonds[j].direction.dot(bonds[k].direction);
        let term = P::angular(triplets, [&bonds[j], &bonds[k]], cosine, [forces[j].weight, forces[k].weight]);
        for (own, other, slope) in [(j, k, term.slopes[0]), (k, j, term.slopes[1])] {
            let turn = term.cosine_slope / bonds[own].r;
            forces[own].force -=
                bonds[own].direction * (slope - turn * cosine) + bonds[other].direction * turn;
            forces[own].energy += term.energy / 3.0;
        }
        total += term.energy;
    }
    total
}
