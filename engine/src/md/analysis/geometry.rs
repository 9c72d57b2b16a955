//! Time series of a single number: a distance, a dihedral angle, an RMSD, or the distance of an umbrella
//! window.

use glam::DVec3;

use super::output::AnalysisOutput;
use super::record::{AnalysisRecord, FrameSample};
use crate::api::frame::Frame;
use crate::md::forces::bonded::formulas;
use crate::md::selection::group::AtomGroup;
use crate::space::Domain;

/// The groups' centers of mass, each in the periodic image nearest to the one before it.
fn centers(groups: &[AtomGroup], frame: &Frame, domain: &Domain) -> Vec<DVec3> {
    let mut centers: Vec<DVec3> = groups.iter().map(|group| group.center(&group.positions(frame))).collect();
    (1..centers.len())
        .for_each(|k| centers[k] = centers[k - 1] + domain.minimum_image(centers[k] - centers[k - 1]));
    centers
}

pub(super) fn distance(groups: &[AtomGroup], frame: &Frame, domain: &Domain) -> f64 {
    let centers = centers(groups, frame, domain);
    domain.shortest_image(centers[1] - centers[0]).length()
}

/// `name` is that of the mean, and of the column of the table `table`.
pub(super) fn report_length(
    table: &str,
    name: &'static str,
    record: &AnalysisRecord,
    output: &mut AnalysisOutput,
) {
    output.value(
        &if table == name { name.into() } else { format!("{table}_{name}") },
        ["nm"; 2],
        record.blocks.estimates()[0],
    );
    output.table(table, &["time", name], record.series());
}

pub(super) fn sample_dihedral(groups: &[AtomGroup], frame: &Frame, domain: &Domain) -> FrameSample {
    let (angle, _) = formulas::dihedral(&centers(groups, frame, domain));
    FrameSample { values: vec![angle.sin(), angle.cos()], point: Some([frame.time, angle.to_degrees()]) }
}

/// The mean is the circular one. Blocks are taken relative to it, so that ±180° adds nothing to the error.
pub(super) fn report_dihedral(record: &AnalysisRecord, output: &mut AnalysisOutput) {
    let degrees = |sums: &[f64]| sums[0].atan2(sums[1]).to_degrees();
    let mean = degrees(&record.blocks.means());
    let near_mean = |sums: &[f64]| vec![mean + (degrees(sums) - mean + 180.0).rem_euclid(360.0) - 180.0];
    output.value("dihedral", ["°"; 2], record.blocks.estimate_derived(near_mean)[0]);
    output.table("dihedral", &["time", "dihedral"], record.series());
}
