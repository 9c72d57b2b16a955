//! The columns that each gauge adds to `gauges.csv`.

use crate::bodies::joint::JointKind;
use crate::space::AXES;
use crate::sph::model::{Gauge, Loaded, SphModel};

/// What a column measures.
#[derive(Clone, Copy)]
pub(in crate::sph) enum Measured {
    Length,
    Angle,
    Pressure,
    Speed,
    AngularSpeed,
    Force,
    Torque,
    Impulse,
    Power,
    FlowRate,
}

/// In 2D a solid rotates only about z.
pub(super) fn first_rotation_axis(model: &SphModel) -> usize {
    if model.domain.dimensions == 3 { 0 } else { 2 }
}

/// For each of a gauge's columns: what follows the gauge's name, and what it measures.
pub(in crate::sph) fn of_gauge(model: &SphModel, gauge: &Gauge) -> Vec<(String, Measured)> {
    let named = |prefix: &str, names: &[&str], measured: Measured| -> Vec<_> {
        names.iter().map(|name| (format!(".{prefix}{name}"), measured)).collect()
    };
    let vector = |prefix, measured| named(prefix, &AXES[..model.domain.dimensions], measured);
    let axial = |prefix, measured| named(prefix, &AXES[first_rotation_axis(model)..], measured);
    let joint = |columns: [(&str, Measured); 3]| {
        columns
            .into_iter()
            .chain([("power", Measured::Power)])
            .map(|(name, measured)| (format!(".{name}"), measured))
            .collect()
    };
    match *gauge {
        Gauge::Height(_) | Gauge::RunUp(_) => vec![(String::new(), Measured::Length)],
        Gauge::Pressure(..) => vec![(String::new(), Measured::Pressure)],
        Gauge::Discharge(_) => vec![(String::new(), Measured::FlowRate)],
        Gauge::Velocity(_) => vector("", Measured::Speed),
        Gauge::Load(Loaded::Torque(..), _) => axial("", Measured::Torque),
        Gauge::Load(..) => vector("", Measured::Force),
        Gauge::Contact(..) => [vector("", Measured::Force), vector("impulse.", Measured::Impulse)].concat(),
        Gauge::Pose(_) => [vector("", Measured::Length), axial("r", Measured::Angle)].concat(),
        Gauge::Middle(_) => vector("", Measured::Length),
        Gauge::Tension(_) => named("", &["from", "to"], Measured::Force),
        Gauge::Joint(index) if model.joints[index].kind == JointKind::Slider => {
            joint([("position", Measured::Length), ("speed", Measured::Speed), ("force", Measured::Force)])
        }
        Gauge::Joint(_) => joint([
            ("angle", Measured::Angle),
            ("speed", Measured::AngularSpeed),
            ("torque", Measured::Torque),
        ]),
    }
}

/// The names of the columns of `gauges.csv`, after `time`.
pub(crate) fn columns(model: &SphModel) -> Vec<String> {
    let of = |(name, gauge): &(String, Gauge)| {
        of_gauge(model, gauge).into_iter().map(|(suffix, _)| format!("{name}{suffix}")).collect::<Vec<_>>()
    };
    model.gauges.iter().flat_map(of).collect()
}
