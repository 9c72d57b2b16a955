//! Turns a crystal so that given lattice directions lie along the axes, and finds its smallest orthorhombic cell
//! in that orientation.
//!
//! A *direction* [u v w] is u a + v b + w c, where a, b and c are the vectors of the unit cell.

use glam::{DMat3, DVec3, IVec3};

use super::lattice::{BasisSite, Lattice};

pub(crate) const MAX_CELL_SITES: usize = 100_000;
/// A direction that is not given is looked for among indices up to this.
const LARGEST_INDEX: i32 = 30;
/// Users type √3/2 or 1/3 with five digits or so.
const TOLERANCE: f64 = 1e-4;

/// A crystal whose unit cell need not be orthorhombic.
pub(crate) struct UnitCell {
    /// The columns are its vectors, in lattice constants. In two dimensions the third is the unit vector along z.
    pub vectors: DMat3,
    pub basis: Vec<BasisSite>,
    pub dimensions: usize,
}

pub(crate) enum OrientationFault {
    /// The directions along these two axes.
    NotPerpendicular(usize, usize),
    LeftHanded,
    /// No short lattice direction lies along this axis.
    NoDirection(usize),
    TooManySites,
}

impl UnitCell {
    pub(crate) fn of(lattice: &Lattice) -> Self {
        Self {
            vectors: DMat3::from_diagonal(lattice.edges),
            basis: lattice.basis.clone(),
            dimensions: lattice.dimensions,
        }
    }

    fn cartesian(&self, direction: IVec3) -> DVec3 {
        self.vectors * direction.as_dvec3()
    }

    /// The shortest distance between two sites, in a cell that is not extremely skewed.
    pub(crate) fn spacing(&self) -> f64 {
        let images = indices(2, self.dimensions).map(|image| self.cartesian(image)).collect::<Vec<_>>();
        let pairs = (0..self.basis.len()).flat_map(|a| (0..=a).map(move |b| (a, b)));
        let distances = pairs.flat_map(|(a, b)| {
            let apart = self.basis[a].fraction - self.basis[b].fraction;
            let apart = self.vectors * (apart - apart.round());
            images
                .iter()
                .filter(move |&&image| a != b || image != DVec3::ZERO)
                .map(move |image| (apart + image).length())
        });
        distances.fold(f64::INFINITY, f64::min)
    }

    /// The shortest direction whose unit vector `suits`.
    fn shortest_direction(&self, suits: impl Fn(DVec3) -> bool) -> Option<IVec3> {
        let all = indices(LARGEST_INDEX, self.dimensions)
            .filter(|&own| own != IVec3::ZERO && suits(self.cartesian(own).normalize()));
        // Of equally short ones, this takes the first with the most positive indices.
        all.min_by_key(|&own| ((self.cartesian(own).length() / TOLERANCE).round() as i64, (-own).to_array()))
    }

    /// Completes the directions along the axes. Without any, the cell's vectors keep their own orientation.
    fn complete(&self, mut given: [Option<IVec3>; 3]) -> Result<[IVec3; 3], OrientationFault> {
        let is_unturned = given.iter().all(Option::is_none);
        if self.dimensions == 2 {
            given[2] = Some(IVec3::Z);
        }
        for axis in 0..3 {
            let [next, last] =
                [1, 2].map(|later| given[(axis + later) % 3].map(|own| self.cartesian(own).normalize()));
            let suits = |unit: DVec3| match (next, last) {
                _ if is_unturned => unit.distance(DVec3::AXES[axis]) < TOLERANCE,
                (Some(next), Some(last)) => unit.distance(next.cross(last)) < TOLERANCE,
                _ => next.or(last).is_some_and(|other| unit.dot(other).abs() < TOLERANCE),
            };
            if next.zip(last).is_some_and(|(next, last)| next.dot(last).abs() > TOLERANCE) {
                return Err(OrientationFault::NotPerpendicular((axis + 1) % 3, (axis + 2) % 3));
            }
            if given[axis].is_none() {
                given[axis] =
                    Some(self.shortest_direction(suits).ok_or(OrientationFault::NoDirection(axis))?);
            }
        }
        Ok(given.map(|direction| direction.expect("each was found above")))
    }

    /// The crystal with the `given` directions along the axes. Its cell is one period long along each.
    pub(crate) fn oriented(
        &self,
        name: &'static str,
        spacing: f64,
        given: [Option<IVec3>; 3],
    ) -> Result<Lattice, OrientationFault> {
        let directions = self.complete(given)?.map(|direction| direction / common_divisor(direction));
        let supercell =
            DMat3::from_cols_array_2d(&directions.map(|direction| direction.as_dvec3().to_array()));
        if (self.vectors * supercell).determinant() < 0.0 {
            return Err(OrientationFault::LeftHanded);
        }
        let low = directions.iter().map(|direction| direction.min(IVec3::ZERO)).sum::<IVec3>() - 1;
        let high = directions.iter().map(|direction| direction.max(IVec3::ZERO)).sum::<IVec3>();
        let candidates = (high - low + 1).as_dvec3().element_product() * self.basis.len() as f64;
        if supercell.determinant().abs() * self.basis.len() as f64 > MAX_CELL_SITES as f64 || candidates > 1e8
        {
            return Err(OrientationFault::TooManySites);
        }
        // A centered cell repeats after a part of some directions, as fcc does after half of [110].
        let parts = directions.map(|direction| {
            (1..=6).rfind(|&parts| self.repeats_after(direction.as_dvec3() / f64::from(parts))).unwrap_or(1)
        });
        let to_fraction = DMat3::from_diagonal(IVec3::from(parts).as_dvec3()) * supercell.inverse();
        let cells = (low.z..=high.z).flat_map(|z| {
            (low.y..=high.y).flat_map(move |y| (low.x..=high.x).map(move |x| IVec3::new(x, y, z)))
        });
        let sites = cells.flat_map(|cell| {
            self.basis.iter().map(move |site| BasisSite {
                fraction: to_fraction * (cell.as_dvec3() + site.fraction),
                ..*site
            })
        });
        // The margin keeps a site on a face from being taken twice, or not at all, through rounding.
        let is_inside = |site: &BasisSite| (site.fraction + 1.234e-7).floor() == DVec3::ZERO;
        let mut basis: Vec<_> = sites.filter(is_inside).collect();
        for axis in 0..self.dimensions {
            let planes = || basis.iter().map(|site| site.fraction[axis]);
            let shift = (1.0 - planes().fold(0.0, f64::max) - planes().fold(1.0, f64::min)) / 2.0;
            basis.iter_mut().for_each(|site| site.fraction[axis] += shift);
        }
        let edges = [0, 1, 2].map(|axis| self.cartesian(directions[axis]).length() / f64::from(parts[axis]));
        Ok(Lattice { name, dimensions: self.dimensions, edges: edges.into(), basis, spacing })
    }

    /// Whether a shift by these fractions of the cell puts every site onto one of its own sublattice.
    fn repeats_after(&self, shift: DVec3) -> bool {
        self.basis.iter().all(|site| {
            self.basis.iter().any(|other| {
                let apart = site.fraction + shift - other.fraction;
                other.sublattice == site.sublattice && (apart - apart.round()).abs().max_element() < 1e-9
            })
        })
    }
}

/// All integer vectors with components from −`largest` to `largest`.
fn indices(largest: i32, dimensions: usize) -> impl Iterator<Item = IVec3> {
    let depth = if dimensions == 3 { largest } else { 0 };
    (-depth..=depth).flat_map(move |z| {
        (-largest..=largest).flat_map(move |y| (-largest..=largest).map(move |x| IVec3::new(x, y, z)))
    })
}

fn common_divisor(direction: IVec3) -> i32 {
    (1..=direction.abs().max_element()).rfind(|&divisor| direction % divisor == IVec3::ZERO).unwrap_or(1)
}
