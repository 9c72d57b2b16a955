//! The contact angle of a drop on the floor, computed on the host from a frame.
//!
//! At height z, a sphere of radius R centered at height c has a cross-section of radius² R² − (z − c)². Over
//! a disc of m dimensions, the mean r² is m / (m + 2) of that, where r is the distance from the drop's axis.
//! So y = r² (m + 2) / m + z² has the mean R² − c² + 2 c z, and a linear fit of y against z over the atoms
//! gives c and R. That needs neither bins nor a density threshold.

use glam::DVec3;

use super::output::AnalysisOutput;
use super::settings::{AtomSet, ContactAngle};
use crate::api::frame::Frame;
use crate::base::statistics::BlockAverages;
use crate::space::{Domain, SpatialHash};

/// In σ. Atoms this close to each other belong to one drop. Atoms this close to the surface lie in layers,
/// and are left out of the fit.
const NEAR: f64 = 1.5;
/// A drop of fewer atoms has no shape to fit.
const MIN_ATOMS: usize = 10;
/// In σ: the standard deviation of the heights in a cap that is 3σ high. Anything flatter is a bump on a
/// film.
const MIN_HEIGHT_SPREAD: f64 = 0.7;

impl ContactAngle {
    /// The means over the drop of 1, z, z², y and y z, where y is the fitted quantity. All are zero if there
    /// is a film or no drop.
    pub(super) fn sample(self, frame: &Frame, domain: &Domain, atoms: &AtomSet) -> Vec<f64> {
        let up = domain.dimensions - 1;
        let near = NEAR * self.size;
        let chosen = (0..frame.positions.len()).filter(|&id| atoms.contains(id, frame.species[id] as usize));
        let points: Vec<_> = chosen
            .map(|id| DVec3::from(frame.positions[id]))
            .filter(|point| point[up] > self.surface + near)
            .collect();
        let drop = largest_cluster(&points, domain, near);
        let (low, high) = drop
            .iter()
            .fold((DVec3::INFINITY, DVec3::NEG_INFINITY), |(low, high), &at| (low.min(at), high.max(at)));
        // A drop that spans a periodic axis is a cylinder along it.
        let is_curved =
            |&axis: &usize| !domain.is_periodic(axis) || (high - low)[axis] < domain.width(axis) - near;
        let curved: Vec<_> = (0..up).filter(is_curved).collect();
        let count = drop.len() as f64;
        let mut means = vec![0.0; 5];
        if curved.is_empty() || drop.len() < MIN_ATOMS {
            return means;
        }
        let middle = drop.iter().sum::<DVec3>() / count;
        let m = curved.len() as f64;
        for point in drop {
            let z = point[up] - self.surface;
            let r2 = curved.iter().map(|&axis| (point - middle)[axis].powi(2));
            let y = (m + 2.0) / m * r2.sum::<f64>() + z * z;
            means.iter_mut().zip([1.0, z, z * z, y, y * z]).for_each(|(mean, value)| *mean += value / count);
        }
        if means[2] - means[1] * means[1] < (MIN_HEIGHT_SPREAD * self.size).powi(2) {
            vec![0.0; 5]
        } else {
            means
        }
    }

    pub(super) fn report(blocks: &BlockAverages, output: &mut AnalysisOutput) {
        let mut angle = blocks.estimate_derived(|means| vec![Self::angle(means)])[0];
        if angle.mean.is_nan() {
            angle = output.unmeasured("the liquid is a film, or too thin for a fit");
        }
        output.value("contact_angle", ["°"; 2], angle);
    }

    /// The angle in degrees, from the mean of the samples. It is NaN if most samples were of a film, and 180
    /// for a drop that has left the surface.
    fn angle(means: &[f64]) -> f64 {
        if means[0] < 0.5 {
            return f64::NAN;
        }
        let [z, zz, y, yz] = [1, 2, 3, 4].map(|k| means[k] / means[0]);
        let center = (yz - y * z) / (zz - z * z).max(1e-12) / 2.0;
        let radius = (y - 2.0 * center * z + center * center).max(1e-12).sqrt();
        libm::acos((-center / radius).clamp(-1.0, 1.0)).to_degrees()
    }
}

/// The points of the largest cluster, unwrapped so that it is in one piece.
fn largest_cluster(points: &[DVec3], domain: &Domain, near: f64) -> Vec<DVec3> {
    let near = near.min(domain.narrowest_periodic().map_or(f64::INFINITY, |narrowest| narrowest.1 / 2.0));
    let index = SpatialHash::new(domain, near, points, 0);
    let mut is_taken = vec![false; points.len()];
    let mut largest = Vec::new();
    for first in 0..points.len() {
        if std::mem::replace(&mut is_taken[first], true) {
            continue;
        }
        let mut cluster = vec![points[first]];
        let mut next = 0;
        while let Some(&point) = cluster.get(next) {
            for (other, distance) in index.candidates_near(points, point) {
                if distance < near && !std::mem::replace(&mut is_taken[other], true) {
                    cluster.push(point + domain.minimum_image(points[other] - point));
                }
            }
            next += 1;
        }
        largest = std::cmp::max_by_key(largest, cluster, Vec::len);
    }
    largest
}
