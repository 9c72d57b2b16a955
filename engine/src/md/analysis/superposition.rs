//! The root-mean-square deviation (RMSD) from the starting structure, and each atom's root-mean-square
//! fluctuation (RMSF) about its mean position. Both follow a least-squares fit in which all atoms weigh the
//! same.

use glam::{DMat3, DMat4, DQuat, DVec3};

use super::output::AnalysisOutput;
use super::settings::Superposition;
use crate::api::frame::Frame;
use crate::base::statistics::BlockAverages;

/// The rotation that best turns the first vector of each pair into the second. It is the leading eigenvector
/// of a symmetric matrix, as a quaternion (Horn 1987, J. Opt. Soc. Am. A 4, 629).
fn best_rotation(pairs: impl Iterator<Item = (DVec3, DVec3)>) -> DQuat {
    let products: DMat3 =
        pairs.map(|(from, to)| DMat3::from_cols(to * from.x, to * from.y, to * from.z)).sum();
    let [[xx, xy, xz], [yx, yy, yz], [zx, zy, zz]] = products.to_cols_array_2d();
    let horn = DMat4::from_cols_array_2d(&[
        [xx - yy - zz, xy + yx, zx + xz, yz - zy],
        [xy + yx, yy - xx - zz, yz + zy, zx - xz],
        [zx + xz, yz + zy, zz - xx - yy, xy - yx],
        [yz - zy, zx - xz, xy - yx, xx + yy + zz],
    ]);
    // The shift makes every eigenvalue positive. Repeated squaring then leaves only the leading eigenvector.
    let norm = |matrix: DMat4| matrix.to_cols_array().iter().map(|entry| entry * entry).sum::<f64>().sqrt();
    let shifted = horn + DMat4::IDENTITY * norm(horn).max(1e-100);
    let power = (0..50).fold(shifted, |matrix, _| (matrix / norm(matrix)) * (matrix / norm(matrix)));
    let column = (0..4).map(|k| power.col(k)).max_by(|a, b| a.length().total_cmp(&b.length()));
    DQuat::from_vec4(column.expect("there are four").normalize())
}

impl Superposition {
    /// How far each measured atom is from its starting position, after the fit.
    fn deviations(&self, frame: &Frame) -> Vec<DVec3> {
        let positions = self.group.positions(frame);
        let members = |flags: &[bool]| (0..positions.len()).filter(|&k| flags[k]).collect::<Vec<_>>();
        let fitted = members(&self.is_fitted);
        let [center, reference_center] = [&positions, &self.reference]
            .map(|all| fitted.iter().map(|&k| all[k]).sum::<DVec3>() / fitted.len() as f64);
        let pair = |k: usize| (positions[k] - center, self.reference[k] - reference_center);
        let rotation = best_rotation(fitted.iter().copied().map(pair));
        members(&self.is_measured)
            .into_iter()
            .map(pair)
            .map(|(own, reference)| rotation * own - reference)
            .collect()
    }

    pub(super) fn rmsd(&self, frame: &Frame) -> f64 {
        let deviations = self.deviations(frame);
        (deviations.iter().map(|deviation| deviation.length_squared()).sum::<f64>() / deviations.len() as f64)
            .sqrt()
    }

    /// For each atom, the three components of its deviation and then its square.
    pub(super) fn sample_fluctuations(&self, frame: &Frame) -> Vec<f64> {
        self.deviations(frame)
            .into_iter()
            .flat_map(|deviation| deviation.extend(deviation.length_squared()).to_array())
            .collect()
    }

    /// Every block's fluctuation is about the mean of the whole stage, so that slow motion shows in the
    /// error.
    pub(super) fn report_fluctuations(&self, blocks: &BlockAverages, output: &mut AnalysisOutput) {
        if blocks.samples < 2 {
            let none = output.unmeasured(
                "a fluctuation needs at least two samples; lengthen the stage, or shorten `every`",
            );
            return output.value("rmsf", ["nm"; 2], none);
        }
        let means = blocks.means();
        let mut estimates = blocks.estimate_derived(|sums| {
            let fluctuation = |(own, mean): (&[f64], &[f64])| {
                let center = DVec3::from_slice(mean);
                (own[3] - 2.0 * center.dot(DVec3::from_slice(own)) + center.length_squared()).max(0.0).sqrt()
            };
            let mut all: Vec<_> = sums.chunks(4).zip(means.chunks(4)).map(fluctuation).collect();
            all.push(all.iter().sum::<f64>() / all.len() as f64);
            all
        });
        output.value("rmsf", ["nm"; 2], estimates.pop().expect("the mean was added last"));
        output.curve("rmsf", [self.abscissa.0, "rmsf"], self.abscissa.1.iter().copied().zip(estimates));
    }
}
