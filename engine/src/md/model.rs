//! The model of a molecular scene: its box, species, potentials, fills and stages.
//!
//! The scene reader has checked every value and converted it to internal units (reduced, or else nm, ps,
//! g/mol and kJ/mol), so code that receives a model does not check it again. Temperatures are stored as kT.

use std::ops::Range;
use std::sync::Arc;

use glam::DVec3;
use meniscus_kernels::layout::{self, ThermostatParams};

use super::analysis::settings::{Analysis, AnalysisKind};
use super::forces::electrostatics::Electrostatics;
use super::forces::many_body::potential::ManyBodyPotential;
use super::forces::pair::potential::PairPotential;
use super::forces::restraint::settings::{Restraint, RestraintKind, Spring, UmbrellaWindow};
use super::integrate::barostat::Barostat;
use super::mechanics::settings::{DrivenGroup, Indenter, StageMechanics};
use super::topology::{AtomLabels, MoleculeTemplate, SpecialScaling};
use crate::base::diagnostic::Key;
use crate::base::units::Units;
use crate::ranks::Ranks;
use crate::space::{Domain, Lattice, Region};

pub(crate) const MAX_PARTICLES: f64 = 2e9;

pub struct MdModel {
    pub units: Units,
    pub seed: u64,
    /// The current box. A barostat changes it during the run.
    pub domain: Domain,
    pub gravity: DVec3,
    /// The force of a uniform electric field on an elementary charge.
    pub electric_field: DVec3,
    pub species: Vec<MdSpecies>,
    pub pairs: PairPotentials,
    /// At most one of each style, with any embedded-atom potential first.
    pub many_body: Vec<ManyBodyPotential>,
    pub electrostatics: Option<Electrostatics>,
    /// The exclusions, and the 1-4 scaling of the pair and Coulomb forces.
    pub pair_scaling: SpecialScaling,
    /// The longest cutoff of any potential, or of the real-space Coulomb term.
    pub cutoff: f64,
    /// The sources of atoms, in the order of their ids. An imported file comes first.
    pub fills: Vec<MdFill>,
    pub restraints: Vec<Restraint>,
    pub driven_groups: Vec<DrivenGroup>,
    pub indenter: Option<Indenter>,
    /// The ids of the atoms that the scene freezes by a selection.
    pub frozen_ids: Vec<u32>,
    /// With an imported topology: the σ of the most abundant atoms other than hydrogen. It is the model's
    /// typical length, since the smallest atoms of a force field are hydrogens that lie within larger ones.
    pub typical_diameter: Option<f64>,
    /// There is at least one stage.
    pub stages: Vec<MdStage>,
    /// Whether `thermo.csv` has a column for each part of the potential energy.
    pub writes_energy_terms: bool,
    /// The fields that frames get.
    pub per_atom: Vec<PerAtom>,
    /// The number of nearest neighbors in the centrosymmetry parameter.
    pub centrosymmetry_neighbors: u32,
    /// Whether the scene's script changes gravity.
    pub has_gravity_events: bool,
    /// Whether the model is only for the energy of its starting positions, which then stay exactly as given.
    pub is_single_point: bool,
}

/// A value that frames can have for each atom.
#[derive(Clone, Copy, PartialEq)]
pub enum PerAtom {
    Energy,
    Stress,
    Structure,
    Centrosymmetry,
}

impl PerAtom {
    pub(crate) const ALL: [Self; 4] = [Self::Energy, Self::Stress, Self::Structure, Self::Centrosymmetry];

    pub(crate) fn name(self) -> &'static str {
        ["energy", "stress", "structure", "centrosymmetry"][self as usize]
    }
}

pub struct MdSpecies {
    pub name: String,
    pub mass: f64,
    /// The charge of an atom of this species that no molecule or file gives a charge of its own.
    pub charge: f64,
    /// σ and ε, if the species has both. A checkpoint passes them on to a scene that imports it.
    pub lennard_jones: Option<[f64; 2]>,
    pub frozen: bool,
    /// The wall potential at each side of the box: x min, x max, y min and so on. A species that occurs only
    /// in molecules may feel no wall, since the molecule's other atoms hold it back.
    pub walls: [WallPotential; 6],
}

/// The 9-3 wall potential, U = ε [(2/15) (σ/z)⁹ − attraction (σ/z)³], shifted to zero at the cutoff.
#[derive(Clone, Copy, Default)]
pub struct WallPotential {
    pub sigma: f64,
    pub epsilon: f64,
    pub attraction: f64,
    pub cutoff: f64,
}

impl WallPotential {
    /// The distance from the wall that fills keep. The force there is 12 ε/σ, or 21 ε/σ without attraction.
    pub(crate) fn contact_distance(&self) -> f64 {
        0.75 * self.sigma
    }

    /// The energy without the shift at the cutoff.
    pub(crate) fn energy(&self, distance: f64) -> f64 {
        self.epsilon
            * (2.0 / 15.0 * (self.sigma / distance).powi(9)
                - self.attraction * (self.sigma / distance).powi(3))
    }

    pub(crate) fn to_params(self) -> layout::WallParams {
        layout::WallParams {
            sigma: self.sigma as f32,
            repulsion: (2.0 / 15.0 * self.epsilon) as f32,
            attraction: (self.attraction * self.epsilon) as f32,
            cutoff: self.cutoff as f32,
            energy_shift: self.energy(self.cutoff) as f32,
        }
    }
}

/// A potential for each unordered pair of species.
pub struct PairPotentials(Vec<PairPotential>);

impl PairPotentials {
    /// The unordered pairs of `count` species, in the order that [`Self::new`] expects their potentials.
    pub(crate) fn order(count: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..count).flat_map(|b| (0..=b).map(move |a| (a, b)))
    }

    pub(crate) fn new(pairs: Vec<PairPotential>) -> Self {
        Self(pairs)
    }

    pub(crate) fn index(&self, a: usize, b: usize) -> usize {
        a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
    }

    pub(crate) fn get(&self, a: usize, b: usize) -> &PairPotential {
        &self.0[self.index(a, b)]
    }

    pub(crate) fn longest_cutoff(&self) -> f64 {
        self.0.iter().map(|pair| pair.cutoff).fold(0.0, f64::max)
    }

    /// The potential of each unordered pair, once.
    pub(crate) fn distinct(&self) -> &[PairPotential] {
        &self.0
    }
}

/// A source of atoms: one `[[fill]]` of the scene, or its `[import]`.
pub struct MdFill {
    /// The key of its table in the scene, for messages.
    pub key: Key,
    /// Each species with its fraction of the atoms. Empty if the placement lists each atom's species.
    pub mixture: Vec<(usize, f64)>,
    pub placement: FillPlacement,
    /// The molecule to put at each point, or `None` for single atoms.
    pub molecule: Option<Molecule>,
    /// The bonds and charges of one repeat unit, which repeats over the fill's atoms.
    pub template: Option<Arc<MoleculeTemplate>>,
    pub region: Region,
    pub min_distance: Option<f64>,
    pub temperature: Option<f64>,
    /// A velocity that is added to every atom.
    pub drift: DVec3,
    pub frozen: bool,
}

impl MdFill {
    /// Whether any of its atoms has another mass than its species.
    pub(crate) fn has_own_masses(&self, all: &[MdSpecies]) -> bool {
        let species = match (&self.molecule, &self.placement) {
            (Some(molecule), _) => &molecule.species,
            (None, FillPlacement::ListedAtoms(listed)) => &listed.species,
            _ => return false,
        };
        let masses = self.template.iter().flat_map(|template| &template.masses);
        masses.zip(species).any(|(mass, &own)| (mass - all[usize::from(own)].mass).abs() > 1e-6)
    }

    /// The species of its atoms, possibly with repeats.
    pub(crate) fn species(&self) -> impl Iterator<Item = usize> {
        let listed = if let FillPlacement::ListedAtoms(listed) = &self.placement {
            &listed.species_in_use[..]
        } else {
            &[]
        };
        self.mixture.iter().map(|part| part.0).chain(listed.iter().map(|&species| species.into()))
    }
}

#[derive(Clone)]
pub struct Molecule {
    pub name: String,
    pub species: Vec<u16>,
    pub form: Conformation,
}

#[derive(Clone)]
pub enum Conformation {
    /// Each atom's position relative to the center of mass.
    Fixed(Vec<DVec3>),
    /// A random walk with this bond length, and optionally a fixed angle between bonds.
    Chain { step: f64, angle: Option<f64> },
}

pub enum FillPlacement {
    Lattice(LatticeBlock),
    Random(FillAmount),
    ListedAtoms(ListedAtoms),
}

/// A block of lattice cells. Cell (0, 0, 0) starts `offset` cells from the box's origin. Without `cells`,
/// the lattice is unbounded and only the fill's region limits it.
pub struct LatticeBlock {
    pub lattice: Lattice,
    pub constant: f64,
    /// Whether the lattice constant was derived from a density in the scene.
    pub is_by_density: bool,
    pub cells: Option<DVec3>,
    pub offset: DVec3,
    /// For a compound: the mixture of species on each sublattice. Empty if all sites take the fill's mixture.
    pub sublattices: Vec<Vec<(usize, f64)>>,
    pub vacancies: Option<Vacancies>,
    /// For a polycrystal: the number of its grains.
    pub grains: Option<u32>,
}

impl LatticeBlock {
    /// The number density of the sites.
    pub(crate) fn density(&self) -> f64 {
        self.lattice.basis.len() as f64 / self.lattice.cell(self.constant).element_product()
    }
}

/// How many sites are left empty, at random.
#[derive(Clone, Copy)]
pub enum Vacancies {
    Count(u64),
    Fraction(f64),
}

#[derive(Clone, Copy)]
pub enum FillAmount {
    Count(u64),
    Density(f64),
}

/// Atoms that the user gave one by one, in the scene or in a file. Any column but `positions` may be empty.
#[derive(Default)]
pub struct ListedAtoms {
    pub positions: Vec<DVec3>,
    pub velocities: Vec<DVec3>,
    pub species: Vec<u16>,
    /// The species that occur on any rank.
    pub species_in_use: Vec<u16>,
    /// The file's atom ids, for messages: the index and the id at which each run of consecutive ids starts. Every rank
    /// has all of them.
    pub id_runs: Vec<[u64; 2]>,
    /// Whether the file marks each atom as fixed.
    pub frozen: Vec<bool>,
    /// The names in the file, if it has any.
    pub labels: Option<Arc<AtomLabels>>,
    /// Whether to mix the velocities of neighboring atoms at random.
    pub shuffles_velocities: bool,
    /// For a fill's `positions`: their lowest and highest coordinates on all ranks.
    pub bounds: Option<(DVec3, DVec3)>,
    /// Whether they come from a file, of which several ranks would each read a part.
    pub is_from_file: bool,
    /// If they have done so: the number of atoms on all ranks.
    pub total: Option<usize>,
}

impl ListedAtoms {
    /// The number of atoms on all ranks.
    pub(crate) fn count(&self) -> usize {
        self.total.unwrap_or(self.positions.len())
    }

    /// The rows of the columns that this rank is to place.
    pub(crate) fn share(&self, ranks: &Ranks) -> Range<usize> {
        if self.total.is_some() { 0..self.positions.len() } else { ranks.share(self.positions.len()) }
    }

    /// The id in the file of the atom with this index there, if the file has ids.
    pub(crate) fn file_id(&self, index: usize) -> Option<u64> {
        let [first, id] =
            self.id_runs[..self.id_runs.partition_point(|run| run[0] <= index as u64)].last()?;
        Some(id.wrapping_add(index as u64 - first))
    }
}

#[derive(Clone)]
pub struct MdStage {
    pub name: Option<String>,
    /// How messages refer to the stage.
    pub label: String,
    /// The number of steps. A minimization stops earlier if it converges.
    pub steps: u64,
    pub method: StageMethod,
    pub barostat: Option<Barostat>,
    pub analyses: Vec<Analysis>,
    /// One for each of the model's restraints.
    pub springs: Vec<Spring>,
    pub mechanics: StageMechanics,
}

#[derive(Clone, Copy)]
pub enum StageMethod {
    /// Energy minimization, until no force exceeds the tolerance.
    Minimize {
        tolerance: Option<f64>,
    },
    Dynamics {
        dt: f64,
        thermostat: Option<ThermostatSettings>,
    },
}

#[derive(Clone, Copy)]
pub struct ThermostatSettings {
    /// Langevin, Bussi or Nosé–Hoover, as one of the constants that the kernels use.
    pub kind: u32,
    /// kT at the start and at the end of the stage, with a linear ramp between.
    pub temperature: [f64; 2],
    /// The coupling time.
    pub time: f64,
    /// Whether the scene sets the coupling time, rather than leaving it at its default.
    pub is_time_chosen: bool,
}

impl MdStage {
    pub fn minimizes(&self) -> bool {
        matches!(self.method, StageMethod::Minimize { .. })
    }

    /// The time step. It is zero for a minimization, in which no time passes.
    pub fn dt(&self) -> f64 {
        if let StageMethod::Dynamics { dt, .. } = self.method { dt } else { 0.0 }
    }

    pub(crate) fn thermostat(&self) -> Option<ThermostatSettings> {
        if let StageMethod::Dynamics { thermostat, .. } = self.method { thermostat } else { None }
    }

    pub fn thermostat_kind(&self) -> u32 {
        let of_groups = self.mechanics.has_group_thermostat() && !self.minimizes();
        let default = if of_groups { ThermostatParams::LANGEVIN } else { ThermostatParams::NONE };
        self.thermostat().map_or(default, |thermostat| thermostat.kind)
    }
}

/// A model's typical length and energy, like σ and ε for Lennard-Jones: the size of the smallest atom, and
/// the depth of the deepest well.
#[derive(Clone, Copy)]
pub(crate) struct ReferenceScales {
    pub length: f64,
    pub energy: f64,
}

impl MdModel {
    pub(crate) fn scales(&self) -> ReferenceScales {
        let interacting = || self.pairs.distinct().iter().filter(|pair| pair.interacts());
        let size = |pair: &PairPotential| {
            if pair.contact > 0.0 {
                pair.contact / PairPotential::CONTACT_IN_SIGMA
            } else {
                pair.cutoff / 2.0
            }
        };
        ReferenceScales {
            length: self
                .typical_diameter
                .or_else(|| interacting().map(size).reduce(f64::min))
                .unwrap_or(self.cutoff / 3.0)
                .min(self.cutoff)
                .max(self.cutoff / 10.0),
            energy: interacting()
                .map(|pair| pair.epsilon)
                .filter(|&epsilon| epsilon > 0.0)
                .reduce(f64::max)
                .unwrap_or(1.0),
        }
    }

    /// The diameter σ of the largest atoms, if any pair potential repels.
    pub(crate) fn largest_diameter(&self) -> Option<f64> {
        let contact = self.pairs.distinct().iter().map(|pair| pair.contact).fold(0.0, f64::max);
        (contact > 0.0).then(|| contact / PairPotential::CONTACT_IN_SIGMA)
    }

    /// [`Self::scales`], with the energy raised until the stiffest bond and the largest charge are no stiffer
    /// than a Lennard-Jones potential of that depth. The minimizer sizes its steps by these.
    pub(crate) fn stiff_scales(&self) -> ReferenceScales {
        let ReferenceScales { length, energy } = self.scales();
        let charged = self
            .electrostatics
            .map_or(0.0, |coulomb| coulomb.coulomb_constant * self.largest_charge().powi(2) / length / 30.0);
        ReferenceScales {
            length,
            energy: energy.max(charged).max(self.stiffest_bond() * length * length / 400.0),
        }
    }

    pub fn has_imported_topology(&self) -> bool {
        self.typical_diameter.is_some()
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &MoleculeTemplate> {
        self.fills.iter().filter_map(|fill| fill.template.as_deref())
    }

    pub(crate) fn largest_charge(&self) -> f64 {
        let own = self.templates().flat_map(|template| &template.topology.charges);
        own.chain(self.species.iter().map(|species| &species.charge))
            .fold(0.0, |most, charge| charge.abs().max(most))
    }

    /// The largest spring constant of any flexible bond at its rest length, or zero if there is none.
    fn stiffest_bond(&self) -> f64 {
        let types = self.templates().flat_map(|template| &template.topology.types);
        types.map(|kind| kind.style.stiffness()).fold(0.0, f64::max)
    }

    /// Whether there are forces besides the pair potentials: electrostatics, bonded terms or restraints.
    pub(crate) fn has_bonds_or_charges(&self) -> bool {
        self.electrostatics.is_some()
            || !self.restraints.is_empty()
            || self.templates().any(|template| !template.topology.terms.is_empty())
    }

    /// The number of PME grid points along each edge of the current box, or zeros without PME.
    /// `thickness` is the extent of a slab's charges along its normal.
    pub(crate) fn pme_grid_size(&self, thickness: f64) -> [u32; 3] {
        self.electrostatics.map_or([0; 3], |coulomb| coulomb.pme_grid_size(&self.domain, thickness))
    }

    /// The skin of the neighbor lists. The default, 0.4 σ, balances rebuilds against longer lists in a
    /// liquid. A protein's long steps favor 0.55 σ, unless a small box would then have fewer, wider cells. A many-body
    /// potential gets half the diameter of its largest atoms, about 1 Å.
    pub(crate) fn skin(&self, in_sigma: Option<f64>) -> f64 {
        if let Some(diameter) = self.largest_diameter().filter(|_| !self.many_body.is_empty()) {
            return in_sigma.unwrap_or(0.5) * diameter;
        }
        let [thin, thick] = [0.4, 0.55].map(|skin| in_sigma.unwrap_or(skin) * self.scales().length);
        let width = self.domain.narrowest_periodic().map_or(f64::INFINITY, |(_, width)| width);
        let [most, fewest] = [thin, thick].map(|skin| (width / (self.cutoff + skin)).floor());
        if self.has_imported_topology() && (most == fewest || most > 8.0) { thick } else { thin }
    }

    /// The farthest that an atom may move in one step. Beyond it, it could pass through another unnoticed.
    pub(crate) fn max_displacement(&self) -> f64 {
        self.cutoff / 2.0
    }

    /// A safe time step: 0.005 σ √(m/ε) for the lightest species, or less if a stiff bond needs that.
    pub(crate) fn default_dt(&self) -> f64 {
        let scales = self.scales();
        let mass = self
            .species
            .iter()
            .map(|species| species.mass)
            .filter(|&mass| mass > 0.0)
            .fold(f64::INFINITY, f64::min);
        (0.005 * scales.length * (mass / scales.energy).sqrt())
            .min(0.3 * (mass / self.stiffest_bond()).sqrt())
    }

    /// Whether the scene gives the system a net motion, by gravity or by a fill's `velocity`.
    pub(crate) fn has_drift(&self) -> bool {
        self.gravity != DVec3::ZERO || self.fills.iter().any(|fill| fill.drift != DVec3::ZERO)
    }

    /// Whether any fill's atoms start with the velocities from their file.
    pub fn imports_velocities(&self) -> bool {
        self.fills.iter().any(|fill| match &fill.placement {
            FillPlacement::ListedAtoms(listed) if fill.temperature.is_none() && !fill.frozen => {
                listed.velocities.iter().any(|&velocity| velocity != DVec3::ZERO)
            }
            _ => false,
        })
    }

    /// Whether the seed can affect the positions, the species, the velocities or a thermostat's noise.
    pub fn uses_seed(&self) -> bool {
        let is_random = |fill: &MdFill| {
            matches!(fill.placement, FillPlacement::Random(_))
                || fill.molecule.is_some()
                || fill.mixture.len() > 1
                || matches!(&fill.placement, FillPlacement::Lattice(block) if block.grains.is_some() || block.vacancies.is_some())
                || fill.temperature.is_some_and(|temperature| temperature > 0.0)
        };
        self.fills.iter().any(is_random)
            || self.stages.iter().any(|stage| stage.thermostat_kind() != ThermostatParams::NONE)
    }

    /// Whether the scene freezes all atoms of a fill.
    pub(crate) fn is_frozen(&self, fill: &MdFill) -> bool {
        fill.frozen || fill.species().all(|species| self.species[species].frozen)
    }

    /// The last stage that has an `umbrella` analysis.
    pub fn umbrella_window(&self) -> Option<UmbrellaWindow> {
        self.stages.iter().enumerate().rev().find_map(|(index, stage)| {
            let number = stage.analyses.iter().find_map(|analysis| {
                if let AnalysisKind::Umbrella(number) = analysis.kind { Some(number) } else { None }
            })?;
            let Spring { k, length: [length, _] } = stage.springs[number];
            let has_axis =
                matches!(self.restraints[number].kind, RestraintKind::Distance { axis: Some(_), .. });
            Some(UmbrellaWindow {
                stage: index,
                k,
                length,
                temperature: stage.thermostat()?.temperature[0],
                dimensions: if has_axis { 1 } else { self.domain.dimensions },
            })
        })
    }

    pub(crate) fn changes_box(&self) -> bool {
        self.stages.iter().any(|stage| {
            stage.barostat.is_some() || stage.mechanics.relaxation.is_some() || stage.mechanics.strains_box()
        })
    }

    /// Whether the scene has a many-body potential or a mechanical test. Its minimizations then give results, where
    /// others only prepare the atoms.
    pub(crate) fn studies_solid(&self) -> bool {
        let changes_box =
            |stage: &MdStage| stage.mechanics.strains_box() || stage.mechanics.relaxation.is_some();
        !self.many_body.is_empty() || self.drives_atoms() || self.stages.iter().any(changes_box)
    }

    /// Whether any stage acts on a group, or there is an indenter.
    pub(crate) fn drives_atoms(&self) -> bool {
        !self.driven_groups.is_empty() || self.indenter.is_some()
    }

    /// Frozen atoms usually ignore each other. But their many-body forces on mobile atoms depend on all their
    /// neighbors, and the force on a held group must include that of another.
    pub(crate) fn frozen_atoms_interact(&self) -> bool {
        !self.many_body.is_empty() || !self.driven_groups.is_empty()
    }

    /// Whether the whole virial can be shared out among the atoms.
    pub(crate) fn has_atom_stresses(&self) -> bool {
        self.electrostatics.is_none() && self.templates().all(|template| template.topology.terms.is_empty())
    }

    /// Whether many-body potentials are the only interaction. LAMMPS runs such a system in `metal` units.
    pub(crate) fn is_metal(&self) -> bool {
        !self.many_body.is_empty()
            && self.has_atom_stresses()
            && PairPotentials::order(self.species.len()).all(|(a, b)| self.pairs.get(a, b).terms.is_empty())
    }

    /// The names in the imported file, if it has any. Several ranks each have a part of them.
    pub(crate) fn imported_labels(&self) -> Option<&Arc<AtomLabels>> {
        let FillPlacement::ListedAtoms(listed) = &self.fills.first()?.placement else { return None };
        listed.labels.as_ref()
    }

    /// Appends a stage that keeps the time step, temperature and pressure with which the last stage ends.
    pub(crate) fn append_continuation_stage(&mut self, steps: u64) {
        let method = match self.stages.last().map(|stage| stage.method) {
            Some(StageMethod::Dynamics { dt, thermostat }) => {
                let held = |ramp: ThermostatSettings| ThermostatSettings {
                    temperature: [ramp.temperature[1]; 2],
                    ..ramp
                };
                StageMethod::Dynamics { dt, thermostat: thermostat.map(held) }
            }
            _ => StageMethod::Dynamics { dt: self.default_dt(), thermostat: None },
        };
        self.stages.push(MdStage {
            name: None,
            label: "the time after the last stage".into(),
            steps,
            method,
            barostat: self.stages.last().and_then(|stage| stage.barostat).map(Barostat::at_final_pressure),
            analyses: Vec::new(),
            springs: self
                .stages
                .last()
                .into_iter()
                .flat_map(|stage| &stage.springs)
                .map(|spring| spring.at_final_length())
                .collect(),
            mechanics: self
                .stages
                .last()
                .map(|last| last.mechanics.after(last.steps as f64 * last.dt()))
                .unwrap_or_default(),
        });
    }

    pub(crate) fn total_steps(&self) -> u64 {
        self.stages.iter().map(|stage| stage.steps).sum()
    }
}
