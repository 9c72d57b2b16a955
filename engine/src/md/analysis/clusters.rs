//! Cluster analysis: the sizes of the sets of atoms that are linked by distances below a threshold.
//!
//! One sample is the number of clusters of each size from 1 on, and then the size of the largest cluster.

use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery};

use super::output::AnalysisOutput;
use super::record::AnalysisRecord;
use super::settings::AtomSet;
use crate::api::solver::Halt;
use crate::md::system::measurement::Measurement;

/// The largest cluster size in the histogram. Larger clusters are counted in its last bin.
const CLUSTER_SIZES: usize = 1000;
/// The time series drops every second entry when it reaches this length.
const MAX_HISTORY: usize = 2000;

fn largest_size(sample: &[f64]) -> f64 {
    sample[CLUSTER_SIZES]
}

fn cluster_count(sample: &[f64]) -> f64 {
    sample[..CLUSTER_SIZES].iter().sum()
}

pub(super) fn sample(
    measurement: &mut Measurement,
    atoms: &AtomSet,
    distance: f64,
    record: &mut AnalysisRecord,
) -> Result<(), Halt> {
    let params =
        AnalysisParams { bins: CLUSTER_SIZES as u32, ..measurement.query_params(atoms.species, distance) };
    let sample = measurement.query(AnalysisQuery::ClusterSizes, &params, &atoms.marks)?;
    record.add_to_series(
        vec![measurement.system().time(), largest_size(&sample), cluster_count(&sample)],
        MAX_HISTORY,
    );
    record.blocks.add(sample);
    Ok(())
}

pub(super) fn report(record: &AnalysisRecord, output: &mut AnalysisOutput) {
    let means = record.blocks.estimate_derived(|sample| vec![largest_size(sample), cluster_count(sample)]);
    output.value("largest_cluster", [""; 2], means[0]);
    output.value("clusters", [""; 2], means[1]);
    let sizes = (1..).map(f64::from).zip(record.blocks.estimates()).take(CLUSTER_SIZES);
    output.curve("cluster-sizes", ["size", "clusters"], sizes.filter(|(_, count)| count.mean != 0.0));
    output.table("clusters", &["time", "largest", "clusters"], record.series());
}
