//! Guards the transport coefficients against a thermostat that would change them.

use meniscus_kernels::layout::ThermostatParams;

use super::settings::{Analysis, AnalysisKind};
use crate::base::diagnostic::{Diagnostic, Key};
use crate::md::model::{MdModel, MdStage};

/// Refuses to measure a transport coefficient under a Langevin thermostat with the default friction, in any
/// stage from `first` on.
pub(in crate::md) fn check_transport(model: &MdModel, first: usize) -> Result<(), Diagnostic> {
    for (index, stage) in model.stages.iter().enumerate().skip(first) {
        let Some(analysis) = stage.analyses.iter().find(|analysis| is_distorted(analysis, stage)) else {
            continue;
        };
        return Err(Key::new("stage").join(index).join("thermostat").join("langevin").diagnostic(
            format!(
                "the friction of a Langevin thermostat changes the {} that this stage measures",
                analysis.kind.name()
            ),
            "use `thermostat.bussi`, or none; if the friction stands for a solvent, give its `time`",
        ));
    }
    Ok(())
}

/// Whether the analysis measures diffusion or viscosity under a Langevin friction that the scene did not set.
pub(super) fn is_distorted(analysis: &Analysis, stage: &MdStage) -> bool {
    matches!(analysis.kind, AnalysisKind::Diffusion { .. } | AnalysisKind::Viscosity(_))
        && stage.thermostat().is_some_and(|thermostat| {
            thermostat.kind == ThermostatParams::LANGEVIN && !thermostat.is_time_chosen
        })
}
