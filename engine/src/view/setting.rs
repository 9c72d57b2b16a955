//! What stays the same in every picture of a scene.

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::fluid::Form;

use super::{Framing, Placement, TINTS, Tint, elements, suits};
use crate::md::potential::Pair;
use crate::space::{Domain, Side};
use crate::sph::model::Nature;
use crate::sph::motion::Pose;
use crate::units::Units;
use crate::{md, sph};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Fixed,
    Driven,
    Free,
}

/// A solid, in its own frame.
#[derive(Clone, Copy)]
pub struct Shape {
    pub form: Form,
    /// Nothing of it is farther from that frame's origin.
    pub reach: f32,
    pub role: Role,
}

#[derive(Clone)]
pub struct Species {
    pub name: String,
    pub radius: f32,
    /// That of its element.
    pub color: Option<[u8; 3]>,
}

impl Species {
    /// `radius` is given that of its element, which only physical units can tell. A mass that is not known is NaN.
    pub(crate) fn new(
        (name, mass): (&str, f64),
        units: Units,
        radius: impl FnOnce(Option<f64>) -> f64,
    ) -> Self {
        let element = elements::recognize(name, mass).filter(|_| units == Units::Physical);
        Self {
            name: name.into(),
            radius: radius(element.map(|element| element.radius)) as f32,
            color: element.map(|element| element.color),
        }
    }
}

#[derive(Clone)]
pub struct Setting {
    pub title: Option<String>,
    pub framing: Framing,
    pub is_fluid: bool,
    pub dimensions: usize,
    /// The box as it lies at the start. Its edges are the columns.
    pub origin: DVec3,
    pub cell: DMat3,
    /// False if the box merely encloses the particles.
    pub has_box: bool,
    /// By side: whether particles can leave there.
    pub is_open: [bool; 6],
    /// A fluid's spacing, or the smallest atom's diameter.
    pub spacing: f64,
    pub species: Vec<Species>,
    /// The share of its radius that an atom keeps where its bonds are drawn.
    pub ball: f32,
    pub shapes: Vec<Shape>,
    /// Those of all meshes' grids.
    pub distances: Vec<f32>,
    /// How far the box's motion may take it from where it starts.
    pub sway: f64,
    pub tints: Vec<Tint>,
    /// For molecules: the temperature and the acceleration at which things begin to happen, in the scene's units.
    pub scales: [f64; 2],
    pub(crate) units: Units,
}

impl Setting {
    pub(crate) fn bare(domain: &Domain, units: Units, spacing: f64) -> Self {
        let is_fluid = units == Units::Si;
        Self {
            title: None,
            framing: Framing::default(),
            is_fluid,
            dimensions: domain.dimensions,
            origin: domain.origin,
            cell: domain.cell,
            has_box: domain.sized,
            is_open: std::array::from_fn(|side| domain.sides[side / 2][side % 2] == Side::Open),
            spacing,
            species: vec![Species { name: "fluid".into(), radius: spacing as f32 / 2.0, color: None }],
            ball: if units == Units::Physical { 0.3 } else { 0.7 },
            shapes: Vec::new(),
            distances: Vec::new(),
            sway: 0.0,
            tints: TINTS.iter().map(|tint| tint.1).filter(|&tint| suits(tint, is_fluid)).collect(),
            scales: [1.0; 2],
            units,
        }
    }

    pub(crate) fn of_fluid(model: &sph::Model) -> Self {
        let shape = |solid: &sph::model::Solid| Shape {
            form: solid.geometry.form,
            reach: solid.geometry.reach() as f32,
            role: match solid.nature {
                Nature::Fixed => Role::Fixed,
                Nature::Driven(_) => Role::Driven,
                Nature::Free { .. } => Role::Free,
            },
        };
        let (low, high) = model.domain.bounds();
        let sways = model.motion.iter().flat_map(|motion| {
            let poses = (0..400).map(|k| motion.at(f64::from(k) / 400.0 * model.duration().max(1.0)));
            poses.flat_map(|pose| [low, high].map(|corner| pose.apply(corner).distance(corner)))
        });
        Self {
            shapes: model.solids.iter().map(shape).collect(),
            distances: model.distances.clone(),
            sway: sways.fold(0.0, f64::max),
            ..Self::bare(&model.domain, Units::Si, model.fluid.spacing)
        }
    }

    pub(crate) fn of_molecules(model: &md::Model) -> Self {
        let scales = model.scales();
        let species = model.species.iter().enumerate().map(|(index, species)| {
            let size = model.pairs.get(index, index).contact / Pair::CONTACT_IN_SIGMA;
            let radius =
                |own: Option<f64>| if size > 0.0 { size / 2.0 } else { own.unwrap_or(scales.length / 2.0) };
            Species::new((&species.name, species.mass), model.units, radius)
        });
        Self {
            species: species.collect(),
            scales: [
                model.units.temperature(scales.energy),
                scales.energy / scales.length / model.species[0].mass,
            ],
            ..Self::bare(&model.domain, model.units, scales.length)
        }
    }

    pub(crate) fn place(&self, pose: Pose) -> Placement {
        pose.seen_from(self.origin)
    }

    /// The units of lengths, times, temperatures and accelerations.
    pub fn unit_names(&self) -> [&'static str; 4] {
        match self.units {
            Units::Si => ["m", "s", "", "m/s²"],
            Units::Physical => ["nm", "ps", "K", "nm/ps²"],
            Units::Reduced => ["σ", "τ", "ε/k", "σ/τ²"],
        }
    }

    /// What a legend calls a tint, with its unit.
    pub fn caption(&self, tint: Tint) -> String {
        let ([length, time, ..], power) = (self.unit_names(), ["²", "³"][self.dimensions - 2]);
        match (tint, self.units) {
            (Tint::Dye, _) => "dye".into(),
            (Tint::Species, _) => "species".into(),
            (Tint::Speed, _) => format!("speed, {length}/{time}"),
            (Tint::Pressure, _) => "pressure, Pa".into(),
            (Tint::Density, Units::Si) => "density, kg/m³".into(),
            (Tint::Density, _) => format!("density, 1/{length}{power}"),
            (Tint::Vorticity, _) => format!("vorticity, 1/{time}"),
            (Tint::Energy, Units::Si) => "energy, J/kg".into(),
            (Tint::Energy, Units::Physical) => "pair energy, kJ/mol".into(),
            (Tint::Energy, Units::Reduced) => "pair energy, ε".into(),
            (Tint::Coordination, _) => "nearest neighbors".into(),
        }
    }
}
