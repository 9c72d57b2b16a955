//! What the renderer needs to know about a scene that is the same in every frame.

use std::sync::Arc;

use glam::{DMat3, DVec3};

use super::render_frame::atom_styles::{AtomStyles, NamedAtoms};
use super::render_frame::molecules::MAX_ATOMS_WITH_BONDS;
use super::{
    COLOR_BY_NAMES, ColorBy, RenderFrame, RenderPose, RenderRequest, RenderSolid, ViewConfig, applies_to,
    elements,
};
use crate::api::error::Result;
use crate::api::simulation::Simulation;
use crate::base::units::Units;
use crate::bodies::motion::Pose;
use crate::md::forces::pair::potential::PairPotential;
use crate::md::selection::atoms::StartingAtoms;
use crate::scene::{CheckedScene, RunSettings, SceneModel};
use crate::space::{BoundaryKind, Domain};
use crate::{md, sph};

#[derive(Clone)]
pub struct RenderSpecies {
    pub name: String,
    pub radius: f32,
    /// The color of the species' chemical element, if that was recognized.
    pub color: Option<[u8; 3]>,
}

impl RenderSpecies {
    /// `radius` maps the element's van der Waals radius, if known, to the drawn radius. Elements are
    /// recognized only in physical units. An unknown mass is NaN.
    pub(crate) fn new(name: &str, mass: f64, units: Units, radius: impl FnOnce(Option<f64>) -> f64) -> Self {
        let element = elements::recognize(name, mass).filter(|_| units == Units::Physical);
        Self {
            name: name.into(),
            radius: radius(element.map(|element| element.radius)) as f32,
            color: element.map(|element| element.color),
        }
    }
}

/// The symbols of a scene's units.
pub struct UnitNames {
    pub length: &'static str,
    pub time: &'static str,
    pub temperature: &'static str,
    pub acceleration: &'static str,
}

#[derive(Clone)]
pub struct SceneInfo {
    pub title: Option<String>,
    pub view_config: ViewConfig,
    pub is_fluid: bool,
    /// Whether it has the fluid solver's bodies, but no fluid.
    pub is_dry: bool,
    pub dimensions: usize,
    /// The initial origin of the box.
    pub origin: DVec3,
    /// The columns are the box's initial edge vectors.
    pub cell: DMat3,
    /// False if the box is only a bounding box of the particles.
    pub has_box: bool,
    /// By side (2 × axis, plus 1 for the upper side): whether particles can leave there.
    pub is_open: [bool; 6],
    /// A fluid's particle spacing, or the smallest atom diameter.
    pub spacing: f64,
    pub species: Vec<RenderSpecies>,
    /// Scales the radius of an atom whose bonds are drawn.
    pub ball_scale: f32,
    pub solids: Vec<RenderSolid>,
    /// The signed distance grids of all mesh solids, concatenated.
    pub distance_fields: Vec<f32>,
    /// The largest displacement of the box under its prescribed motion.
    pub max_box_displacement: f64,
    /// The quantities that the particles can be colored by.
    pub color_options: Vec<ColorBy>,
    /// For molecules: a characteristic temperature, which scales the temperature slider and the tools.
    pub temperature_scale: f64,
    /// For molecules: a characteristic acceleration, which scales the gravity slider.
    pub acceleration_scale: f64,
    /// Present if the atoms have names, or some are hidden.
    pub atom_styles: Option<Arc<AtomStyles>>,
    pub(crate) units: Units,
}

impl SceneInfo {
    pub fn of(CheckedScene { model, settings, .. }: &CheckedScene) -> Self {
        match model {
            SceneModel::Fluid(model) => Self {
                title: settings.title.clone(),
                view_config: settings.view_config,
                ..Self::from_sph(model)
            },
            SceneModel::Molecules(model) => Self::from_md_scene(model, settings, None),
        }
    }

    /// The present render frame of a simulation of this scene.
    pub fn render_frame(&self, simulation: &mut Simulation, request: &RenderRequest) -> Result<RenderFrame> {
        let request = RenderRequest { atom_styles: self.atom_styles.as_deref(), ..*request };
        simulation.solver.render_frame(&request).map(|frame| self.with_box_shift(frame))
    }

    pub(crate) fn from_domain(domain: &Domain, units: Units, spacing: f64) -> Self {
        let is_fluid = units == Units::Si;
        Self {
            title: None,
            view_config: ViewConfig::default(),
            is_fluid,
            is_dry: false,
            dimensions: domain.dimensions,
            origin: domain.origin,
            cell: domain.cell,
            has_box: domain.sized,
            is_open: std::array::from_fn(|side| domain.sides[side / 2][side % 2] == BoundaryKind::Open),
            spacing,
            species: vec![RenderSpecies { name: "fluid".into(), radius: spacing as f32 / 2.0, color: None }],
            ball_scale: if units == Units::Physical { 0.3 } else { 0.7 },
            solids: Vec::new(),
            distance_fields: Vec::new(),
            max_box_displacement: 0.0,
            color_options: COLOR_BY_NAMES
                .iter()
                .map(|&(_, color_by)| color_by)
                .filter(|&color_by| applies_to(color_by, is_fluid))
                .filter(|color_by| {
                    !matches!(
                        color_by,
                        ColorBy::Chain | ColorBy::Residue | ColorBy::Molecule | ColorBy::Stress
                    )
                })
                .filter(|color_by| {
                    domain.dimensions == 3
                        || !matches!(color_by, ColorBy::Structure | ColorBy::Centrosymmetry)
                })
                .collect(),
            temperature_scale: 1.0,
            acceleration_scale: 1.0,
            atom_styles: None,
            units,
        }
    }

    pub(crate) fn from_sph(model: &sph::SphModel) -> Self {
        let (low, high) = model.domain.bounds();
        let displacements = model.motion.iter().flat_map(|motion| {
            let poses = (0..400).map(|k| motion.at(f64::from(k) / 400.0 * model.duration().max(1.0)));
            poses.flat_map(|pose| [low, high].map(|corner| pose.apply(corner).distance(corner)))
        });
        Self {
            solids: model.solids.iter().map(RenderSolid::new).collect(),
            is_dry: model.is_dry,
            distance_fields: model.distances.clone(),
            max_box_displacement: displacements.fold(0.0, f64::max),
            ..Self::from_domain(&model.domain, Units::Si, model.fluid.spacing)
        }
    }

    pub(crate) fn from_md(model: &md::MdModel) -> Self {
        let scales = model.scales();
        let species = model.species.iter().enumerate().map(|(index, species)| {
            let size = model.pairs.get(index, index).contact / PairPotential::CONTACT_IN_SIGMA;
            // The atoms of a solid are a tenth farther apart than those of its dimer, and should look dense.
            let size = if model.many_body.iter().any(|own| own.covers(index)) { 1.25 * size } else { size };
            let radius =
                |own: Option<f64>| if size > 0.0 { size / 2.0 } else { own.unwrap_or(scales.length / 2.0) };
            RenderSpecies::new(&species.name, species.mass, model.units, radius)
        });
        let mut this = Self {
            species: species.collect(),
            temperature_scale: model.units.temperature(scales.energy),
            acceleration_scale: scales.energy / scales.length / model.species[0].mass,
            ..Self::from_domain(&model.domain, model.units, scales.length)
        };
        // Any back end that runs such a model can compute the stresses.
        if !model.many_body.is_empty() && model.has_atom_stresses()
            || model.per_atom.contains(&md::model::PerAtom::Stress)
        {
            this.color_options.push(ColorBy::Stress);
        }
        this
    }

    /// Like [`Self::from_md`], with the scene's `[view]` and the styles of its atoms. `written` has the atoms
    /// of a trajectory that holds only some.
    pub(crate) fn from_md_scene(
        model: &md::MdModel,
        settings: &RunSettings,
        written: Option<&[u32]>,
    ) -> Self {
        let mut this =
            Self { title: settings.title.clone(), view_config: settings.view_config, ..Self::from_md(model) };
        let selections: Vec<_> = settings.shown_atoms.as_deref().into_iter().chain(written).collect();
        let by_element = model.has_imported_topology();
        if by_element {
            // Hydrogen bonds hold a biomolecule together, and its Lennard-Jones ε is only about 100 K.
            this.temperature_scale = this.temperature_scale.max(200.0);
        }
        let has_few_molecules = || {
            model.templates().next().is_some()
                && md::memory_estimate(model, 0.0)
                    .is_ok_and(|estimate| estimate.particles < MAX_ATOMS_WITH_BONDS as f64)
        };
        if (by_element || !selections.is_empty() || has_few_molecules())
            && let Ok(atoms) = StartingAtoms::new(model)
        {
            let StartingAtoms { labels, positions, molecule_of, domain, .. } = &atoms;
            this.add_styles(&NamedAtoms { labels, positions, molecule_of, by_element }, domain, &selections);
        }
        this
    }

    /// Offers the colors that the names allow, and points the camera at a protein.
    pub(crate) fn add_styles(&mut self, named: &NamedAtoms, domain: &Domain, selections: &[&[u32]]) {
        let styles = AtomStyles::new(named, domain, selections);
        if named.by_element {
            let radius = |own: Option<f64>| own.unwrap_or(0.17);
            let species = |symbol: &&str| {
                RenderSpecies::new(
                    if symbol.is_empty() { "other" } else { symbol },
                    f64::NAN,
                    self.units,
                    radius,
                )
            };
            self.species = styles.elements.iter().map(species).collect();
        }
        self.color_options.extend((!named.molecule_of.is_empty()).then_some(ColorBy::Molecule));
        if styles.chain_count() > 0 {
            self.color_options.extend([ColorBy::Chain, ColorBy::Residue]);
            self.view_config.target.get_or_insert(domain.center() + styles.box_shift);
        }
        self.atom_styles = Some(Arc::new(styles));
    }

    /// Moves the box of a frame of molecules to where they are drawn.
    pub(crate) fn with_box_shift(&self, mut frame: RenderFrame) -> RenderFrame {
        frame.objects.box_pose.0 +=
            self.atom_styles.as_ref().map_or(DVec3::ZERO, |styles| styles.box_shift).as_vec3();
        frame
    }

    pub(crate) fn render_pose(&self, pose: Pose) -> RenderPose {
        pose.relative_to(self.origin)
    }

    pub fn unit_names(&self) -> UnitNames {
        let [length, time, temperature, acceleration] = match self.units {
            Units::Si => ["m", "s", "", "m/s²"],
            Units::Physical => ["nm", "ps", "K", "nm/ps²"],
            Units::Reduced => ["σ", "τ", "ε/k", "σ/τ²"],
        };
        UnitNames { length, time, temperature, acceleration }
    }

    /// The legend's label for a quantity, with its unit.
    pub fn caption(&self, color_by: ColorBy) -> String {
        let UnitNames { length, time, .. } = self.unit_names();
        let power = ["²", "³"][self.dimensions - 2];
        match (color_by, self.units) {
            (ColorBy::Dye, _) => "dye".into(),
            (ColorBy::Species, _) => "species".into(),
            (ColorBy::Chain, _) => "chain".into(),
            (ColorBy::Residue, _) => "residue".into(),
            (ColorBy::Molecule, _) => "molecule".into(),
            (ColorBy::Speed, _) => format!("speed, {length}/{time}"),
            (ColorBy::Pressure, _) => "pressure, Pa".into(),
            (ColorBy::Density, Units::Si) => "density, kg/m³".into(),
            (ColorBy::Density, _) => format!("density, 1/{length}{power}"),
            (ColorBy::Vorticity, _) => format!("vorticity, 1/{time}"),
            (ColorBy::Energy, Units::Si) => "energy, J/kg".into(),
            (ColorBy::Energy, Units::Physical) => "energy, kJ/mol".into(),
            (ColorBy::Energy, Units::Reduced) => "energy, ε".into(),
            (ColorBy::Coordination, _) => "nearest neighbors".into(),
            (ColorBy::Structure, _) => "crystal structure".into(),
            (ColorBy::Centrosymmetry, _) => format!("centrosymmetry, {length}²"),
            (ColorBy::Stress, Units::Reduced) => "von Mises stress × volume, ε".into(),
            (ColorBy::Stress, _) => "von Mises stress × volume, kJ/mol".into(),
        }
    }
}
