//! Puts the shader modules together. WGSL has no includes, so a module is a list of files and generated structs.

use super::md_arguments::MdArguments;
use super::render::RenderArguments;
use super::space::Space;
use super::sph::SphArguments;
use super::sph_measure::MeasureArguments;
use super::twin::TwinStruct;
use crate::layout::fluid::{GaugeRegion, ObjectGrid, PressureGauge, SdfShape, SphObject};

macro_rules! files {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../../wgsl/", $name, ".wgsl"))),*).to_owned() };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Module {
    Rebuild,
    Md,
    Sph,
    PressureGauges,
    SphMeasure,
    Render,
}

impl Module {
    pub const ALL: [Self; 6] =
        [Self::Rebuild, Self::Md, Self::Sph, Self::PressureGauges, Self::SphMeasure, Self::Render];

    pub fn source(self) -> String {
        let own = match self {
            Self::Rebuild => vec![files!("neighbor/range_search", "neighbor/sort", "neighbor/lists")],
            Self::Md => vec![
                MdArguments::declaration(),
                files!("common/group_sums", "common/random", "md/pair_forces", "md/thermostat", "md/verlet"),
            ],
            Self::Sph => vec![
                SdfShape::declaration(),
                SphObject::declaration(),
                ObjectGrid::declaration(),
                SphArguments::declaration(),
                files!("sph/particles", "sph/pass", "sph/objects", "sph/fixed_sums", "sph/displacement"),
                files!(
                    "sph/surface_tension",
                    "sph/boundary_values",
                    "sph/momentum",
                    "sph/loads",
                    "sph/continuity"
                ),
            ],
            Self::PressureGauges => vec![
                PressureGauge::declaration(),
                files!("common/group_sums", "neighbor/range_search", "sph/particles", "sph/pressure_gauges"),
            ],
            Self::SphMeasure => vec![
                GaugeRegion::declaration(),
                MeasureArguments::declaration(),
                files!("common/group_sums", "sph/particles", "sph/measure"),
            ],
            Self::Render => {
                vec![RenderArguments::declaration(), files!("neighbor/range_search", "common/render")]
            }
        };
        Space::declaration() + &files!("common/space") + &own.concat()
    }
}

/// The values of the shaders' `override` constants, which have these names in capitals. A shader is compiled once for
/// each set of values that it is run with.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Constants {
    pub triclinic: bool,
    pub style: u32,
    pub force_shifted: bool,
    pub has_global_thermostat: bool,
    pub all_terms: bool,
}

impl Constants {
    /// Those that a module declares.
    pub(super) fn values(self, module: Module) -> Vec<(&'static str, f64)> {
        let mut values = vec![("TRICLINIC", self.triclinic.into())];
        match module {
            Module::Md => values.extend([
                ("STYLE", self.style.into()),
                ("FORCE_SHIFTED", self.force_shifted.into()),
                ("HAS_GLOBAL_THERMOSTAT", self.has_global_thermostat.into()),
            ]),
            Module::Sph => values.push(("ALL_TERMS", self.all_terms.into())),
            _ => {}
        }
        values
    }
}
