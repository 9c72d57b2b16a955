//! The analyses that a scene can ask for, with their checked settings.

use meniscus_kernels::layout::SpeciesSet;

#[derive(Clone)]
pub struct Analysis {
    /// Distinguishes it from other analyses of its kind in the stage.
    pub name: Option<String>,
    /// A sample is taken at each step that is a multiple of this.
    pub every: u64,
    /// A bit for each selected species.
    pub species: SpeciesSet,
    pub kind: AnalysisKind,
}

#[derive(Clone, Copy)]
pub enum AnalysisKind {
    Rdf(Rdf),
    /// A window has `lags` samples.
    Diffusion {
        lags: usize,
    },
    PressureTensor,
    SurfaceTension {
        normal: usize,
        interfaces: f64,
    },
    Viscosity(Viscosity),
    Profile(Profile),
    Clusters {
        distance: f64,
    },
    Gyration,
    ContactAngle(ContactAngle),
}

#[derive(Clone, Copy)]
pub struct Profile {
    /// The axis across the layers, or `None` for spherical shells.
    pub axis: Option<usize>,
    /// The thickness of all layers together, or the largest radius.
    pub extent: f64,
    pub bins: usize,
    /// Whether the profile is centered on the liquid, rather than on the box.
    pub follows_liquid: bool,
    /// Which quantities are reported besides the density.
    pub has_velocity: bool,
    pub has_temperature: bool,
}

#[derive(Clone, Copy)]
pub struct Rdf {
    /// A bit for each species that may be the second atom of a pair.
    pub partners: SpeciesSet,
    pub range: f64,
    pub bins: usize,
    /// Whether pairs that share a bonded term or an exclusion are counted.
    pub counts_bonded: bool,
}

#[derive(Clone, Copy)]
pub struct Viscosity {
    /// The number of lags of the finest level.
    pub lags: usize,
    /// Whether the scene sets `window`, the time that those lags span. The viscosity is then read from the
    /// integral no earlier than at that time.
    pub is_window_chosen: bool,
}

#[derive(Clone, Copy)]
pub struct ContactAngle {
    /// The height, along the last axis, of the plane at which the angle is taken.
    pub surface: f64,
    /// The atoms' diameter σ.
    pub size: f64,
}

impl AnalysisKind {
    pub(crate) const NAMES: [&str; 9] = [
        "rdf",
        "diffusion",
        "pressure_tensor",
        "surface_tension",
        "viscosity",
        "profile",
        "clusters",
        "gyration",
        "contact_angle",
    ];

    pub(crate) fn name(&self) -> &'static str {
        Self::NAMES[match self {
            Self::Rdf(_) => 0,
            Self::Diffusion { .. } => 1,
            Self::PressureTensor => 2,
            Self::SurfaceTension { .. } => 3,
            Self::Viscosity(_) => 4,
            Self::Profile(_) => 5,
            Self::Clusters { .. } => 6,
            Self::Gyration => 7,
            Self::ContactAngle(_) => 8,
        }]
    }
}
