//! The analyses that a scene can ask for, with their checked settings.

use std::sync::Arc;

use glam::DVec3;
use meniscus_kernels::layout::SpeciesSet;
use meniscus_kernels::layout::analysis::SELECTED;

use crate::md::selection::group::AtomGroup;

#[derive(Clone)]
pub struct Analysis {
    /// Distinguishes it from other analyses of its kind in the stage.
    pub name: Option<String>,
    /// A sample is taken at each step that is a multiple of this.
    pub every: u64,
    pub atoms: AtomSet,
    pub kind: AnalysisKind,
}

/// The atoms that an analysis covers: those of some species, perhaps narrowed down by a selection.
#[derive(Clone)]
pub struct AtomSet {
    pub species: SpeciesSet,
    /// By id, as the back ends' queries take them. Empty without a selection.
    pub marks: Arc<[u8]>,
    /// With a selection: how many of its atoms can move.
    pub mobile_count: u64,
}

impl AtomSet {
    pub(crate) fn of_species(species: SpeciesSet) -> Self {
        Self { species, marks: Arc::default(), mobile_count: 0 }
    }

    pub(crate) fn contains(&self, id: usize, species: usize) -> bool {
        self.species.contains(species) && self.marks.get(id).is_none_or(|mark| mark & SELECTED != 0)
    }
}

/// Atoms whose positions are compared with the starting structure, after the best rotation and translation.
pub struct Superposition {
    /// The atoms that are measured, and those that are fitted.
    pub group: AtomGroup,
    /// By member: the starting position, and which of the two it is for.
    pub reference: Vec<DVec3>,
    pub is_measured: Vec<bool>,
    pub is_fitted: Vec<bool>,
    /// The name of the first column of a table by atom, and its value for each measured atom.
    pub abscissa: (&'static str, Vec<f64>),
}

#[derive(Clone)]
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
    Rmsd(Arc<Superposition>),
    Rmsf(Arc<Superposition>),
    /// Between the centers of mass of two groups.
    Distance(Arc<[AtomGroup]>),
    /// Of the centers of mass of four groups.
    Dihedral(Arc<[AtomGroup]>),
    /// The distance of the restraint with this index.
    Umbrella(usize),
    Structure,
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
    pub(crate) const NAMES: [&str; 15] = [
        "rdf",
        "diffusion",
        "pressure_tensor",
        "surface_tension",
        "viscosity",
        "profile",
        "clusters",
        "gyration",
        "contact_angle",
        "rmsd",
        "rmsf",
        "distance",
        "dihedral",
        "umbrella",
        "structure",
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
            Self::Rmsd(_) => 9,
            Self::Rmsf(_) => 10,
            Self::Distance(_) => 11,
            Self::Dihedral(_) => 12,
            Self::Umbrella(_) => 13,
            Self::Structure => 14,
        }]
    }
}

impl Analysis {
    /// The steps since a sample was last due. Time series of a structure count from the start of their stage,
    /// so that the steps of an earlier minimization do not put them between the trajectory's frames.
    pub(in crate::md) fn phase(&self, step: u64, stage_start: u64) -> u64 {
        let follows_structure = matches!(
            self.kind,
            AnalysisKind::Rmsd(_)
                | AnalysisKind::Rmsf(_)
                | AnalysisKind::Distance(_)
                | AnalysisKind::Dihedral(_)
                | AnalysisKind::Structure
        );
        (step - if follows_structure { stage_start } else { 0 }) % self.every
    }
}
