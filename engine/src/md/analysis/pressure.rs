//! The mean pressure tensor, and the surface tension that follows from its anisotropy (Kirkwood and Buff).

use meniscus_kernels::layout::Totals;

use super::output::AnalysisOutput;
use crate::base::statistics::BlockAverages;
use crate::md::observables::observables;
use crate::md::system::measurement::Measurement;
use crate::space::Domain;

pub(super) fn report_tensor(blocks: &BlockAverages, output: &mut AnalysisOutput) {
    let dimensions = output.domain.dimensions;
    let components = ["xx", "yy", "zz", "xy", "xz", "yz"].into_iter().zip(blocks.estimates());
    for (name, estimate) in components.filter(|(name, _)| dimensions == 3 || !name.ends_with('z')) {
        output.value(&format!("pressure_{name}"), ["bar nm", "bar"], estimate);
    }
}

/// The pressure tensor, scaled by the box's width along `normal` relative to that at the first sample.
pub(super) fn sample_surface_tension(
    measurement: &Measurement,
    normal: usize,
    first_domain: &Domain,
) -> Vec<f64> {
    let system = measurement.system();
    // Under a barostat, `totals.virial` treats frozen solids as rigid bodies, and so includes the stress
    // that they transmit. That is not part of the surface tension, so the atomic virial is used.
    let totals = Totals { virial: measurement.atomic_virial, ..measurement.totals };
    let pressure = observables(system, &totals).pressure_tensor.unwrap_or_default();
    pressure
        .map(|component| component * (system.model.domain.width(normal) / first_domain.width(normal)))
        .into()
}

/// γ = L (P_normal − P_tangential) / `interfaces`, where L is the box's width along `normal`.
pub(super) fn report_surface_tension(
    normal: usize,
    interfaces: f64,
    blocks: &BlockAverages,
    output: &mut AnalysisOutput,
) {
    let dimensions = output.domain.dimensions;
    let tension = |p: &[f64]| {
        let tangential = (p[..dimensions].iter().sum::<f64>() - p[normal]) / (dimensions - 1) as f64;
        vec![(p[normal] - tangential) * output.domain.width(normal) / interfaces]
    };
    output.value("surface_tension", ["bar nm²", "bar nm"], blocks.estimate_derived(tension)[0]);
}
